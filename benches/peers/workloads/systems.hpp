// The cost of a scheduler, and the gain from threads.
//
// The world adapter also has addSystem<Ts...>(name, body) and update(dt).
#pragma once

#include "workloads/population.hpp"

#include <cmath>
#include <string>

namespace bench {

// Systems over Light, which one entity has, or nobody. flecs leaves a system out of its schedule
// until it first matches, so only the former shows what running one costs.
template <class World, bool idle>
class SystemTrial : public Trial {
public:
    explicit SystemTrial(std::size_t size) : population(size) {
        population.template fill<Build::Spawned>();
        for (std::size_t i = 0; i < systemCount; ++i) {
            population.world.template addSystem<Light>("flicker" + std::to_string(i), Flicker{});
        }
        if (!idle) {
            giveLight(0);
        }
    }

    void run() override {
        for (std::size_t i = 0; i < updateCount; ++i) {
            population.world.update(timeStep);
        }
    }

    std::size_t operations() const override { return systemCount * updateCount; }

    // Gives the systems something to match, to show that every one of them was being run.
    std::uint64_t checksum() override {
        giveLight(1);
        population.world.update(timeStep);
        return population.checksum();
    }

private:
    void giveLight(Slot slot) { population.world.add(population.handles[slot], Light::of(slot)); }

    static constexpr std::size_t systemCount = 100;
    static constexpr std::size_t updateCount = 200;
    Population<World> population;
};

template <class World>
void enterSystems(Contestant who) {
    enter<SystemTrial<World, false>>("empty-system", who);
    enter<SystemTrial<World, true>>("idle-system", who);
}

// A chain of square roots: all arithmetic, and hardly any memory traffic.
struct Steer {
    void operator()(Position& p, const Velocity& v) const {
        float x = p.x;
        for (int i = 0; i < 24; ++i) {
            x = std::sqrt(x + v.x + 1);
        }
        p.x = x;
        p.y += x;
    }
};

// `Loop` decides how many threads share the work.
template <class World, template <Owns, class...> class Loop>
class ParallelTrial : public Trial {
public:
    explicit ParallelTrial(std::size_t size) : population(size), loop(population.world) {
        population.template fill<Build::Uniform>();
    }

    void run() override { loop.each(Steer{}); }
    std::size_t operations() const override { return population.handles.size(); }
    std::uint64_t checksum() override { return population.checksum(); }

private:
    Population<World> population;
    Loop<Owns::All, Position, const Velocity> loop;
};

} // namespace bench
