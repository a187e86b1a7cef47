// flecs behind the stage of workloads/scenes.hpp.
#pragma once

#include "workloads/scenes.hpp"

#include <flecs.h>

// This is compiled against two configurations of flecs, which must not share a name.
#ifdef BENCH_FLECS_JSON
#define BENCH_FLECS_BUILD with_json
#else
#define BENCH_FLECS_BUILD lean
#endif

namespace bench::scene {
inline namespace BENCH_FLECS_BUILD {

struct FlecsStage {
    using Entity = flecs::entity_t;
    flecs::world world;

    FlecsStage() {
        world.component<Transform>("Transform");
        world.component<Stats>("Stats");
        world.component<Image>("Image");
    }

    template <class T>
    void add(Entity e, const T& value) {
        flecs::entity(world, e).set<T>(value);
    }
    template <class T, class Body>
    void each(Body body) {
        world.query<const T>().each(body);
    }
    std::uint64_t linkCount() const {
        const auto children =
            world.query_builder<const Transform>().with(flecs::ChildOf, flecs::Wildcard).build();
        return static_cast<std::uint64_t>(children.count());
    }
};

} // namespace BENCH_FLECS_BUILD
} // namespace bench::scene
