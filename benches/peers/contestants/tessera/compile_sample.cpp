#include "workloads/compile_sample.hpp"

#include <tessera.hpp>

int sample::withTessera() {
    tessera::World world;
    const tessera::Entity entity = world.create();
    int sum = 0;
#define USE_PAIR(n)                                                                                \
    world.emplace<State##n>(entity, State##n{n, 0});                                               \
    world.emplace<Rate##n>(entity, Rate##n{n});                                                    \
    world.each<State##n, const Rate##n>(SAMPLE_BODY(n));                                           \
    sum += world.get<State##n>(entity)->value;
    SAMPLE_PAIRS(USE_PAIR)
    return sum;
}
