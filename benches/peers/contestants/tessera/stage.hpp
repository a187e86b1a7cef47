// Tessera behind the stage of workloads/scenes.hpp.
#pragma once

#include "workloads/scenes.hpp"

#include <tessera.hpp>

namespace bench::scene {

TESSERA_FIELDS(Transform, x, y, z);
TESSERA_FIELDS(Stats, health, armour);
TESSERA_FIELDS(Image, width, height, texture, frame);

struct TesseraStage {
    using Entity = tessera::Entity;
    tessera::World world;

    explicit TesseraStage(const tessera::WorldOptions& options = {}) : world(options) {
        world.registerComponent<Transform>("Transform");
        world.registerComponent<Stats>("Stats");
        world.registerComponent<Image>("Image");
    }

    Entity create() { return world.create(); }
    template <class T>
    void add(Entity e, const T& value) {
        world.emplace<T>(e, value);
    }
    template <class T, class Body>
    void each(Body body) {
        world.each<const T>(body);
    }
    std::uint64_t linkCount() {
        std::uint64_t count = 0;
        world.each<const Transform>(
            [&](Entity e, const Transform&) { count += world.parent(e) ? 1 : 0; });
        return count;
    }
};

} // namespace bench::scene
