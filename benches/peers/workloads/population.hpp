// A world of ordinary components, with the handles of its entities.
#pragma once

#include "workloads/components.hpp"
#include "workloads/fresh.hpp"

namespace bench {

enum class Build : std::uint8_t {
    // Position and Velocity on everybody, given at once.
    Uniform,
    // Eight kinds at random, given at once.
    Spawned,
    // The same kinds, added one by one to a bare entity.
    Scattered,
};

inline constexpr std::size_t kindCount = 8;

inline std::vector<std::uint32_t> drawKinds(std::size_t size) {
    return Random(3).draws(size, kindCount);
}

template <Build build, class... Ts, class World>
BENCH_INLINE typename World::Entity makeEntity(World& world, Slot slot) {
    if constexpr (build == Build::Scattered) {
        const typename World::Entity entity = world.create();
        (world.add(entity, Ts::of(slot)), ...);
        return entity;
    } else {
        return world.spawn(Ts::of(slot)...);
    }
}

template <Build build, class World>
typename World::Entity makeOfKind(World& world, std::uint32_t kind, Slot slot) {
    switch (build == Build::Uniform ? 0 : kind) {
    case 0:
        return makeEntity<build, Position, Velocity>(world, slot);
    case 1:
        return makeEntity<build, Position, Velocity, Sprite>(world, slot);
    case 2:
        return makeEntity<build, Position, Velocity, Health, Damage>(world, slot);
    case 3:
        return makeEntity<build, Position, Velocity, Health, Damage, Sprite>(world, slot);
    case 4:
        return makeEntity<build, Position>(world, slot);
    case 5:
        return makeEntity<build, Position, Sprite>(world, slot);
    case 6:
        return makeEntity<build, Position, Health>(world, slot);
    default:
        return makeEntity<build, Position, Health, Damage, Sprite>(world, slot);
    }
}

template <class T, class World>
std::uint64_t digestOf(World& world, typename World::Entity entity, Slot slot) {
    return world.template has<T>(entity) ? digest(slot, world.template read<T>(entity)) : 0;
}

template <class World>
struct Population {
    World world;
    std::vector<typename World::Entity> handles;

    // Starts without entities.
    explicit Population(std::size_t size) : handles(size) {
        world.template declare<Position, Velocity, Health, Damage, Sprite, Burning, Light>();
    }

    template <Build build>
    void fill(const std::vector<std::uint32_t>& kinds) {
        for (Slot slot = 0; slot < handles.size(); ++slot) {
            handles[slot] = makeOfKind<build>(world, kinds[slot], slot);
        }
    }

    template <Build build>
    void fill() {
        fill<build>(drawKinds(handles.size()));
    }

    std::vector<typename World::Entity> handlesOf(const std::vector<Slot>& slots) const {
        std::vector<typename World::Entity> chosen;
        chosen.reserve(slots.size());
        for (const Slot slot : slots) {
            chosen.push_back(handles[slot]);
        }
        return chosen;
    }

    std::uint64_t checksum() {
        return checksumOf<Position, Velocity, Health, Damage, Sprite, Burning, Light>();
    }

private:
    template <class... Ts>
    std::uint64_t checksumOf() {
        std::uint64_t sum = 0;
        for (Slot slot = 0; slot < handles.size(); ++slot) {
            if (world.alive(handles[slot])) {
                sum += (digestOf<Ts>(world, handles[slot], slot) + ...);
            }
        }
        return sum;
    }
};

template <class World>
using FreshWorldTrial = FreshTrial<Population<World>>;

} // namespace bench
