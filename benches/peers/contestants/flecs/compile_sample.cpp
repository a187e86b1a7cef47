#include "workloads/compile_sample.hpp"

#include <flecs.h>

int sample::withFlecs() {
    const flecs::world world;
    const flecs::entity entity = world.entity();
    int sum = 0;
#define USE_PAIR(n)                                                                                \
    world.component<State##n>();                                                                   \
    world.component<Rate##n>();                                                                    \
    entity.set(State##n{n, 0});                                                                    \
    entity.set(Rate##n{n});                                                                        \
    world.query<State##n, const Rate##n>().each(SAMPLE_BODY(n));                                   \
    sum += entity.get<State##n>().value;
    SAMPLE_PAIRS(USE_PAIR)
    return sum;
}
