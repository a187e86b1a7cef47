// Components as engines write them: with default member initialisers, owning things, or large.
//
// The engine rows reach a library through one adapter, whose calls are the obvious ones:
//   Entity, declare<Ts...>(), create(), destroy(e), emplace(e, value), remove<T>(e),
//   find<T>(e) for a component that may be absent, each<Ts...>(body),
//   edit<Ts...>(body), whose body takes the entity first and may change the world,
//   setParent(child, parent), and propagate(), which calls Follow on children after their parents.
#pragma once

#include "workloads/data.hpp"

#include <memory>
#include <string>

namespace bench::engine {

struct Label {
    std::string text;
};

struct Pose {
    std::array<float, 3> position{};
    std::array<float, 4> rotation{0, 0, 0, 1};
    float scale = 1;
};

struct Bounds {
    std::array<float, 3> least{};
    std::array<float, 3> most{};
    std::array<float, 4> sphere{};
};

struct Motion {
    std::array<float, 3> velocity{};
    float mass = 1;
};

struct Asset {
    std::uint32_t triangles = 0;
};

struct Model {
    std::shared_ptr<const Asset> asset;
    std::uint32_t layer = 0;
};

struct Skeleton {
    std::array<float, 48> joints{};
    std::uint32_t tick = 0;
};

struct Route {
    std::vector<Slot> stops;
    std::uint32_t steps = 0;
    std::uint32_t ahead = 0;
};

struct Shield {
    int framesLeft = 6;
};

struct Lifetime {
    int framesLeft = 0;
};

struct Speaker {
    std::array<float, 3> heardAt{};
    std::array<float, 6> filter{};
    float volume = 1;
};

struct Local {
    float x = 0, y = 0;
};

struct Global {
    float x = 0, y = 0;
};

// A sum of whole numbers is the same in any order.
BENCH_INLINE std::uint64_t whole(float value) {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
}

struct Follow {
    void operator()(const Global& parent, Global& own, const Local& local) const {
        own = {parent.x + local.x, parent.y + local.y};
    }
};

} // namespace bench::engine
