// Single operations on entities: create, get, add and remove, destroy.
#pragma once

#include "workloads/population.hpp"

namespace bench {

template <class World>
class CreateTrial : public FreshWorldTrial<World> {
public:
    using FreshTrial<Population<World>>::FreshTrial;

    void run() override {
        World& world = this->population->world;
        Slot slot = 0;
        for (auto& handle : this->population->handles) {
            handle = makeEntity<Build::Scattered, Position, Velocity>(world, slot++);
        }
    }
};

// Weighed, not timed. The empty world is left out, and so is the payload.
template <class World>
class OverheadTrial : public FreshWorldTrial<World> {
public:
    using FreshTrial<Population<World>>::FreshTrial;

    void run() override { this->population->template fill<Build::Uniform>(); }
    std::size_t payloadBytes() const override {
        return this->size * (sizeof(Position) + sizeof(Velocity));
    }
};

// Reads a component for each of `keys`, through `Reader::read`.
template <class Reader, class Key>
class RandomReadTrial : public Trial {
public:
    explicit RandomReadTrial(std::size_t size) : passes(repeatsFor(500'000, size)) {}

    void prepare() override { readAll(); }

    void run() override {
        for (std::size_t pass = 0; pass < passes; ++pass) {
            readAll();
            clobberMemory();
        }
    }

    std::size_t operations() const override { return passes * keys.size(); }
    std::uint64_t checksum() override { return total; }

protected:
    std::vector<Key> keys;

private:
    void readAll() {
        std::uint64_t sum = 0;
        for (const Key key : keys) {
            sum += sample(static_cast<Reader*>(this)->read(key));
        }
        total += sum;
    }

    std::size_t passes;
    std::uint64_t total = 0;
};

template <class World>
class GetTrial : public RandomReadTrial<GetTrial<World>, typename World::Entity> {
public:
    explicit GetTrial(std::size_t size) : GetTrial::RandomReadTrial(size), population(size) {
        population.template fill<Build::Spawned>();
        this->keys = population.handlesOf(shuffledSlots(size));
    }

    const Position& read(typename World::Entity entity) {
        return population.world.template read<Position>(entity);
    }

private:
    Population<World> population;
};

// Reads the Light of one entity in 32, at random.
template <class World>
class RareGetTrial : public RandomReadTrial<RareGetTrial<World>, typename World::Entity> {
public:
    explicit RareGetTrial(std::size_t size)
        : RareGetTrial::RandomReadTrial(size), population(size) {
        population.template fill<Build::Spawned>();
        std::vector<Slot> owners = shuffledSlots(size);
        owners.resize(1 + size / 32);
        for (const Slot slot : owners) {
            population.world.add(population.handles[slot], Light::of(slot));
        }
        for (const std::uint32_t turn : Random(9).draws(size, owners.size())) {
            this->keys.push_back(population.handles[owners[turn]]);
        }
    }

    const Light& read(typename World::Entity entity) {
        return population.world.template read<Light>(entity);
    }

private:
    Population<World> population;
};

// Everybody gains Burning in one random order, and all but 1% lose it in another. With `isNew`,
// each round has a world that has never held one.
template <class World, bool isNew>
class AddRemoveTrial : public FreshWorldTrial<World> {
public:
    using FreshTrial<Population<World>>::FreshTrial;

    void prepare() override {
        if (this->population == nullptr) {
            FreshWorldTrial<World>::prepare();
            this->population->template fill<Build::Spawned>();
            gainers = this->population->handlesOf(shuffledSlots(this->size));
            losers = this->population->handlesOf(doomedSlots(this->size));
        }
    }

    void run() override {
        World& world = this->population->world;
        Slot turn = 0;
        for (const auto entity : gainers) {
            world.add(entity, Burning::of(turn++));
        }
        for (const auto entity : losers) {
            world.template remove<Burning>(entity);
        }
    }

    void release() override {
        if (isNew) {
            FreshWorldTrial<World>::release();
            return;
        }
        World& world = this->population->world;
        for (const auto entity : this->population->handles) {
            if (world.template has<Burning>(entity)) {
                world.template remove<Burning>(entity);
            }
        }
    }

private:
    std::vector<typename World::Entity> gainers;
    std::vector<typename World::Entity> losers;
};

// A mark passes from one entity to another at random, so that only a few have it at a time.
template <class World>
class PassOnTrial : public Trial {
public:
    explicit PassOnTrial(std::size_t size) : population(size) {
        population.template fill<Build::Spawned>();
        order = population.handlesOf(shuffledSlots(size));
        for (Slot turn = 0; turn < holders; ++turn) {
            population.world.add(order[turn], Burning::of(turn));
        }
    }

    void run() override {
        World& world = population.world;
        for (Slot turn = 0; turn < order.size(); ++turn) {
            const Slot next = turn + holders < order.size() ? turn + holders
                                                            : turn + holders - Slot(order.size());
            world.template remove<Burning>(order[turn]);
            world.add(order[next], Burning::of(next));
        }
    }

    std::size_t operations() const override { return order.size(); }
    std::uint64_t checksum() override { return population.checksum(); }

private:
    static constexpr Slot holders = 8;
    Population<World> population;
    std::vector<typename World::Entity> order;
};

template <class World>
void enterOperations(Contestant who) {
    enter<CreateTrial<World>>("create", who);
    enter<GetTrial<World>>("get", who);
    enter<RareGetTrial<World>>("get-rare", who);
    enter<AddRemoveTrial<World, false>>("add-remove", who);
    enter<AddRemoveTrial<World, true>>("add-remove-new", who);
    enter<PassOnTrial<World>>("add-remove-rare", who);
    using Filled = Population<World>;
    enter<DestroyTrial<Filled, &Filled::template fill<Build::Spawned>>>("destroy", who);
    enter<OverheadTrial<World>>("memory-overhead", who);
}

} // namespace bench
