// Worlds at the ends of the scale: growing to a million, falling from there, and tiny.
#pragma once

#include "workloads/population.hpp"

#include <chrono>
#include <limits>
#include <string>

namespace bench {

// A library's spikes fall on the same spawn every time, and the system's interruptions do not. So
// each spawn counts with its best time out of three growths, and the figure is the worst of those.
template <class World>
class SlowestSpawnTrial : public FreshWorldTrial<World> {
public:
    explicit SlowestSpawnTrial(std::size_t entities)
        : FreshWorldTrial<World>(entities), kinds(drawKinds(entities)) {}

    void prepare() override { best.assign(this->size, std::numeric_limits<float>::max()); }

    void run() override {
        for (int growth = 0; growth < 3; ++growth) {
            FreshWorldTrial<World>::release();
            FreshWorldTrial<World>::prepare();
            grow(*this->population);
        }
    }

    double ownFigure() const override { return *std::max_element(best.begin(), best.end()); }

private:
    void grow(Population<World>& growing) {
        using Clock = std::chrono::steady_clock;
        Clock::time_point last = Clock::now();
        for (Slot slot = 0; slot < this->size; ++slot) {
            growing.handles[slot] = makeOfKind<Build::Spawned>(growing.world, kinds[slot], slot);
            const Clock::time_point now = Clock::now();
            const std::chrono::duration<float, std::nano> took = now - last;
            best[slot] = std::min(best[slot], took.count());
            last = now;
        }
    }

    std::vector<std::uint32_t> kinds;
    std::vector<float> best;
};

// The survivors are drawn at random, and nobody is asked to shrink.
template <class World>
class DeclineTrial : public FreshWorldTrial<World> {
public:
    explicit DeclineTrial(std::size_t peak)
        : FreshWorldTrial<World>(peak), kinds(drawKinds(peak)), doomed(doomedSlots(peak)) {}

    void run() override {
        this->population->template fill<Build::Spawned>(kinds);
        for (const Slot slot : doomed) {
            this->population->world.destroy(this->population->handles[slot]);
        }
    }

private:
    std::vector<std::uint32_t> kinds;
    std::vector<Slot> doomed;
};

// Many containers of three values each. `Tiny` fills itself when it is made, and has checksum().
// A contestant too heavy for the full count makes only one in `thinning`.
template <class Tiny, std::size_t thinning = 1>
class TinyTrial : public Trial {
public:
    explicit TinyTrial(std::size_t count) : all(repeatsFor(count, thinning)) {}

    void run() override {
        for (std::unique_ptr<Tiny>& tiny : all) {
            tiny = std::make_unique<Tiny>();
        }
    }

    void release() override {
        for (std::unique_ptr<Tiny>& tiny : all) {
            tiny.reset();
        }
    }

    std::size_t operations() const override { return all.size(); }

    std::uint64_t checksum() override {
        const std::uint64_t first = all.front()->checksum();
        for (std::unique_ptr<Tiny>& tiny : all) {
            require(tiny->checksum() == first, "fill every tiny container alike");
        }
        return first;
    }

private:
    std::vector<std::unique_ptr<Tiny>> all;
};

inline constexpr Slot tinyCount = 3;

template <class World>
class TinyWorld {
public:
    TinyWorld() {
        world.template declare<Position, Velocity>();
        for (Slot slot = 0; slot < tinyCount; ++slot) {
            handles[slot] = makeEntity<Build::Spawned, Position, Velocity>(world, slot);
        }
    }

    std::uint64_t checksum() {
        std::uint64_t sum = 0;
        for (Slot slot = 0; slot < tinyCount; ++slot) {
            sum += digestOf<Position>(world, handles[slot], slot) +
                   digestOf<Velocity>(world, handles[slot], slot);
        }
        return sum;
    }

private:
    World world;
    std::array<typename World::Entity, tinyCount> handles{};
};

// Enters a row that is timed, and its twin that is weighed.
template <class T>
void enterWithMemory(const std::string& row, Contestant who) {
    enter<T>(row.c_str(), who);
    enter<T>(("memory-" + row).c_str(), who);
}

template <class World, std::size_t tinyThinning = 1>
void enterGrowth(Contestant who) {
    enter<SlowestSpawnTrial<World>>("slowest-spawn", who);
    enterWithMemory<DeclineTrial<World>>("decline", who);
    enterWithMemory<TinyTrial<TinyWorld<World>, tinyThinning>>("tiny-worlds", who);
}

} // namespace bench
