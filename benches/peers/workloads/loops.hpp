// One loop, repeated over a world that does not change.
#pragma once

#include "workloads/population.hpp"

namespace bench {

// The loop is made before the entities, as an engine's systems are.
template <class World, template <Owns, class...> class Loop, class Body, class... Ts>
class LoopTrial : public Trial {
public:
    explicit LoopTrial(std::size_t size) : population(size), loop(population.world) {}

    void prepare() override {
        if (matches == 0) {
            loop.each([this](Ts&...) { ++matches; });
            require(matches > 0, "find anything to loop over");
            passes = std::min<std::size_t>(repeatsFor(2'000'000, matches), 1'000);
        }
        pass();
    }

    void run() override {
        for (std::size_t i = 0; i < passes; ++i) {
            pass();
        }
    }

    std::size_t operations() const override { return passes * matches; }

    std::uint64_t checksum() override {
        std::uint64_t sum = 0;
        loop.each([&sum](Ts&... values) { sum += scramble((digest(0, values) + ...)); });
        return sum;
    }

protected:
    Population<World> population;

private:
    __attribute__((noinline)) void pass() {
        loop.each(Body{});
        clobberMemory();
    }

    Loop<Owns::All, Ts...> loop;
    std::size_t matches = 0;
    std::size_t passes = 0;
};

template <class World, template <Owns, class...> class Loop, Build build>
class MoveTrial : public LoopTrial<World, Loop, Move, Position, const Velocity> {
public:
    explicit MoveTrial(std::size_t size) : MoveTrial::LoopTrial(size) {
        this->population.template fill<build>();
    }
};

template <class World, template <Owns, class...> class Loop>
class RareTrial : public LoopTrial<World, Loop, Flicker, Light> {
public:
    explicit RareTrial(std::size_t size) : RareTrial::LoopTrial(size) {
        this->population.template fill<Build::Spawned>();
        const std::vector<Slot> slots = shuffledSlots(size);
        for (std::size_t i = 0; i < size / 100; ++i) {
            this->population.world.add(this->population.handles[slots[i]], Light::of(slots[i]));
        }
    }
};

template <class World, template <Owns, class...> class Loop>
void enterLoops(Contestant who) {
    enter<MoveTrial<World, Loop, Build::Uniform>>("loop-all", who);
    enter<MoveTrial<World, Loop, Build::Spawned>>("loop-spawned", who);
    enter<MoveTrial<World, Loop, Build::Scattered>>("loop-scattered", who);
    enter<RareTrial<World, Loop>>("loop-rare", who);
    // Only Tessera has to be asked to put components in a common order.
    if (who.side != Side::Tessera) {
        enter<MoveTrial<World, Loop, Build::Scattered>>("loop-arranged", who);
    }
}

} // namespace bench
