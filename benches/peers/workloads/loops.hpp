// One loop, repeated over a world that stands still, or that changes a little between passes.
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
            change();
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
    virtual void change() {}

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

// Before each pass, a random entity loses its `T` and gets it back. That is timed too.
template <class World, class T, class Still>
class LiveTrial : public Still {
public:
    explicit LiveTrial(std::size_t size) : Still(size) {
        for (const auto entity : this->population.handles) {
            if (this->population.world.template has<T>(entity)) {
                owners.push_back(entity);
            }
        }
    }

private:
    void change() override {
        World& world = this->population.world;
        const auto entity = owners[random.below(owners.size())];
        const T value = world.template read<T>(entity);
        world.template remove<T>(entity);
        world.add(entity, value);
    }

    std::vector<typename World::Entity> owners;
    Random random{8};
};

// About fifty instructions: a damped spring that pulls an entity towards its light's colour.
struct Swing {
    void operator()(Position& p, Velocity& v, const Light& light) const {
        const float x = light.red - p.x;
        const float y = light.green - p.y;
        const float z = light.blue - p.z;
        const float pull = light.flicker / (x * x + y * y + z * z + light.range + 1);
        const float kept = 1 - light.intensity * timeStep;
        v = {v.x * kept + (x + light.phase * z) * pull, v.y * kept + y * pull,
             v.z * kept + (z - light.angle * x) * pull};
        Move{}(p, v);
    }
};

template <class World, template <Owns, class...> class Loop>
class HeavyTrial : public LoopTrial<World, Loop, Swing, Position, Velocity, const Light> {
public:
    explicit HeavyTrial(std::size_t size) : HeavyTrial::LoopTrial(size) {
        for (Slot slot = 0; slot < size; ++slot) {
            makeEntity<Build::Spawned, Position, Velocity, Light>(this->population.world, slot);
        }
    }
};

template <class World, template <Owns, class...> class Loop>
void enterLoops(Contestant who) {
    enter<MoveTrial<World, Loop, Build::Uniform>>("loop-all", who);
    enter<MoveTrial<World, Loop, Build::Spawned>>("loop-spawned", who);
    enter<MoveTrial<World, Loop, Build::Scattered>>("loop-scattered", who);
    enter<RareTrial<World, Loop>>("loop-rare", who);
    enter<LiveTrial<World, Velocity, MoveTrial<World, Loop, Build::Uniform>>>("live-all", who);
    enter<LiveTrial<World, Velocity, MoveTrial<World, Loop, Build::Spawned>>>("live-spawned", who);
    enter<LiveTrial<World, Light, RareTrial<World, Loop>>>("live-rare", who);
    // Only Tessera has to be asked to put components in a common order.
    if (who.side != Side::Tessera) {
        enter<MoveTrial<World, Loop, Build::Scattered>>("loop-arranged", who);
    }
}

} // namespace bench
