// Finding the values that have changed, and the everyday calls that write and read by entity.
//
// The world adapter also has set(e, value). A watcher is made from an empty world, and has
// patch(e, change) for a Position, and each(body) over the positions that may have changed.
#pragma once

#include "workloads/population.hpp"

namespace bench {

struct Shift {
    void operator()(Position& p) const { p.z += 1; }
};

// What a reader does with a change. Seeing an unchanged value again, as in the whole tables that
// flecs gives, does not alter the result.
struct NoteHighest {
    int* highest;
    void operator()(const Position& p) const {
        *highest = std::max(*highest, static_cast<int>(p.z));
    }
};

// In each frame, so many values in a thousand are patched at random, and then the changes are read.
template <class World, class Watcher, std::size_t perMille>
class ChangeTrial : public Trial {
public:
    explicit ChangeTrial(std::size_t size)
        : population(size), watcher(population.world), patches(size * perMille / 1000) {
        population.template fill<Build::Uniform>();
        read();
    }

    void prepare() override {
        chosen = population.handlesOf(random.draws(frames * patches, population.handles.size()));
        // The other contestants have had the caches since the last round.
        for (const auto entity : population.handles) {
            total += sample(population.world.template read<Position>(entity));
        }
    }

    void run() override {
        const auto* next = chosen.data();
        for (std::size_t frame = 0; frame < frames; ++frame) {
            for (std::size_t i = 0; i < patches; ++i) {
                watcher.patch(*next++, Shift{});
            }
            read();
            clobberMemory();
        }
    }

    std::size_t operations() const override { return frames * std::max<std::size_t>(patches, 1); }
    std::uint64_t checksum() override { return population.checksum() + total; }

private:
    void read() {
        watcher.each(NoteHighest{&highest});
        total += static_cast<std::uint64_t>(highest);
    }

    static constexpr std::size_t frames = 50;
    Population<World> population;
    Watcher watcher;
    std::size_t patches;
    Random random{7};
    std::vector<typename World::Entity> chosen;
    int highest = 0;
    std::uint64_t total = 0;
};

// `Finder` is made with so many values, and its count() says how many differ from when it last
// looked. Nothing is written, so it has to compare them all.
template <class Finder>
class ComparisonTrial : public Trial {
public:
    explicit ComparisonTrial(std::size_t values) : size(values), finder(values) {}

    void prepare() override { found += finder.count(); }
    void run() override {
        for (std::size_t i = 0; i < repeats; ++i) {
            found += finder.count();
            clobberMemory();
        }
    }

    std::size_t operations() const override { return repeats * size; }

    // Shows that it would have found a write.
    std::uint64_t checksum() override {
        finder.last().z += 1;
        return found * 2 + finder.count();
    }

private:
    static constexpr std::size_t repeats = 20;
    std::size_t size;
    Finder finder;
    std::size_t found = 0;
};

// Half of the entities have the component already.
template <class World>
class SetTrial : public FreshWorldTrial<World> {
public:
    using FreshTrial<Population<World>>::FreshTrial;

    void prepare() override {
        FreshWorldTrial<World>::prepare();
        this->population->template fill<Build::Spawned>();
        chosen = this->population->handlesOf(shuffledSlots(this->size));
    }

    void run() override {
        Slot slot = 0;
        for (const auto entity : chosen) {
            this->population->world.set(entity, Velocity::of(slot++));
        }
    }

private:
    std::vector<typename World::Entity> chosen;
};

// Everybody gains Burning in a random order and loses it again. The world counts both in observers,
// as `heard`.
template <class World>
class ObservedTrial : public Trial {
public:
    explicit ObservedTrial(std::size_t size) : population(size) {
        population.template fill<Build::Spawned>();
        order = population.handlesOf(shuffledSlots(size));
    }

    void run() override {
        Slot turn = 0;
        for (const auto entity : order) {
            population.world.add(entity, Burning::of(turn++));
        }
        for (const auto entity : order) {
            population.world.template remove<Burning>(entity);
        }
    }

    std::size_t operations() const override { return order.size(); }
    std::uint64_t checksum() override { return population.checksum() + population.world.heard; }

private:
    Population<World> population;
    std::vector<typename World::Entity> order;
};

// `View` is made from a world, and has move(), which goes through the entities that have a Position
// and a Velocity, and looks both up.
template <class World, class View>
class ViewTrial : public Trial {
public:
    explicit ViewTrial(std::size_t size) : population(size), view(population.world) {
        population.template fill<Build::Spawned>();
        for (const auto entity : population.handles) {
            matches += population.world.template has<Velocity>(entity) ? 1U : 0U;
        }
    }

    void prepare() override { view.move(); }
    void run() override {
        for (std::size_t i = 0; i < repeats; ++i) {
            view.move();
            clobberMemory();
        }
    }

    std::size_t operations() const override { return repeats * matches; }
    std::uint64_t checksum() override { return population.checksum(); }

private:
    static constexpr std::size_t repeats = 10;
    Population<World> population;
    View view;
    std::size_t matches = 0;
};

} // namespace bench
