#include "workloads/compile_sample.hpp"

#include <entt/entity/registry.hpp>

int sample::withEntt() {
    entt::registry registry;
    const entt::entity entity = registry.create();
    int sum = 0;
#define USE_PAIR(n)                                                                                \
    registry.emplace<State##n>(entity, State##n{n, 0});                                            \
    registry.emplace<Rate##n>(entity, Rate##n{n});                                                 \
    registry.view<State##n, const Rate##n>().each(SAMPLE_BODY(n));                                 \
    sum += registry.get<State##n>(entity).value;
    SAMPLE_PAIRS(USE_PAIR)
    return sum;
}
