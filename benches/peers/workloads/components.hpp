// The components and systems of an ordinary game.
//
// Workloads reach a library through two adapters, which each contestant supplies.
//   A world:  Entity, declare<Ts...>(), create(), spawn(values...), add(e, value), remove<T>(e),
//             destroy(e), alive(e), has<T>(e), and read<T>(e) for a component that is there.
//   A loop:   Loop<Owns, Ts...>, made from a world and kept between frames, with each(body).
#pragma once

#include "workloads/data.hpp"

namespace bench {

// Which of a loop's components an EnTT group may own: no two groups can own the same.
enum class Owns : std::uint8_t { All, First, Second };

// Every component has an `id` below this.
inline constexpr std::size_t typeLimit = 200;

struct Position {
    static constexpr std::size_t id = 0;
    float x, y, z;
    BENCH_INLINE static Position of(Slot s) { return {float(s & 1023U), float(s >> 10U), 1}; }
};

struct Velocity {
    static constexpr std::size_t id = 1;
    float x, y, z;
    BENCH_INLINE static Velocity of(Slot s) { return {float(s & 7U), float(s & 31U), -1}; }
};

struct Health {
    static constexpr std::size_t id = 2;
    int current, most;
    BENCH_INLINE static Health of(Slot s) { return {int(s & 63U) + 1, 100}; }
};

struct Damage {
    static constexpr std::size_t id = 3;
    int amount, armour;
    BENCH_INLINE static Damage of(Slot s) { return {int(s & 7U) + 2, int(s & 1U)}; }
};

struct Sprite {
    static constexpr std::size_t id = 4;
    float x, y;
    std::uint32_t texture, frame;
    BENCH_INLINE static Sprite of(Slot s) { return {0, 0, s, 0}; }
};

struct Burning {
    static constexpr std::size_t id = 5;
    float heat;
    BENCH_INLINE static Burning of(Slot s) { return {float(s & 3U) + 1}; }
};

struct Light {
    static constexpr std::size_t id = 6;
    float red, green, blue, range, intensity, flicker, phase, angle;
    BENCH_INLINE static Light of(Slot s) { return {1, 1, 1, float(s), 0, 2, 0, 0}; }
};

// A power of two keeps products exact, so fused multiply-adds cannot change a checksum.
inline constexpr float timeStep = 1.0F / 64;

struct Move {
    void operator()(Position& p, const Velocity& v) const {
        p.x += v.x * timeStep;
        p.y += v.y * timeStep;
        p.z += v.z * timeStep;
    }
};

struct Hurt {
    void operator()(Health& h, const Damage& d) const {
        const int left = h.current - (d.amount - d.armour);
        h.current = left > 0 ? left : h.most;
    }
};

struct Animate {
    void operator()(Sprite& s, const Position& p) const {
        s.x = p.x;
        s.y = p.y;
        ++s.frame;
    }
};

struct Burn {
    void operator()(Health& h, const Burning& b) const { h.current -= static_cast<int>(b.heat); }
};

struct Flicker {
    void operator()(Light& light) const { light.intensity += light.flicker * timeStep; }
};

// The inner loop of every contestant that hands out whole arrays.
template <class Body, class... Ts>
BENCH_INLINE void visitArrays(const Body& body, std::size_t count, Ts*... arrays) {
    for (std::size_t i = 0; i < count; ++i) {
        body(arrays[i]...);
    }
}

// What random reads add up: an integer sum is exact, and too quick to hide the reads' cost.
BENCH_INLINE std::uint32_t sample(const Position& p) {
    return static_cast<std::uint32_t>(static_cast<int>(p.x));
}

BENCH_INLINE std::uint32_t sample(const Light& light) {
    return static_cast<std::uint32_t>(static_cast<int>(light.range));
}

} // namespace bench
