// A world as wide as a real game's: 200 types, 100 kinds of entity, 50 systems.
#pragma once

#include "workloads/population.hpp"

#include <utility>

// So many types take minutes to compile. A build that is not for measuring can ask for a tenth.
#ifndef BENCH_WIDE_DIVISOR
#define BENCH_WIDE_DIVISOR 1
#endif

namespace bench {

inline constexpr std::size_t wideTypeCount = typeLimit / BENCH_WIDE_DIVISOR;
inline constexpr std::size_t wideKindCount = 100 / BENCH_WIDE_DIVISOR;
inline constexpr std::size_t wideSystemCount = 50 / BENCH_WIDE_DIVISOR;
// The first few types are on half of all kinds or more, like a transform.
inline constexpr std::size_t commonTypeCount = 4;

// From 4 to 128 bytes, most of them small.
inline constexpr std::array<std::size_t, 16> wideWordCounts{3, 4, 1,  2, 4, 6,  2, 8,
                                                            1, 3, 12, 4, 2, 16, 6, 32};

template <std::size_t number>
struct Wide {
    static constexpr std::size_t id = number;
    std::array<std::uint32_t, wideWordCounts[number % wideWordCounts.size()]> words;

    static Wide of(Slot slot) { return {{slot}}; }
};

struct WideKind {
    std::array<std::uint32_t, 12> types{};
    std::size_t count = 0;

    constexpr void include(std::uint32_t type) {
        for (std::size_t i = 0; i < count; ++i) {
            if (types[i] == type) {
                return;
            }
        }
        types[count++] = type;
    }
};

// Type 0, each other common type by the toss of a coin, and 3 to 8 more. Low numbers are likelier.
constexpr WideKind wideKind(std::size_t number) {
    Random random(1000 + number);
    WideKind kind;
    for (std::uint32_t type = 0; type < commonTypeCount; ++type) {
        if (type == 0 || random.below(2) == 0) {
            kind.include(type);
        }
    }
    constexpr std::size_t others = wideTypeCount - commonTypeCount;
    const std::size_t wanted = kind.count + 3 + random.below(6);
    while (kind.count < wanted) {
        const std::size_t range = random.below(3) == 0 ? wideSystemCount : others;
        kind.include(static_cast<std::uint32_t>(commonTypeCount) + random.below(range));
    }
    return kind;
}

// Turns the numbers of types and kinds into calls on a world.
template <class World>
class WideCalls {
public:
    using Entity = typename World::Entity;

    static void declare(World& world) { declareAll(world, Types{}); }

    static Entity spawn(World& world, std::size_t kind, Slot slot) {
        static constexpr auto table = spawners(std::make_index_sequence<wideKindCount>{});
        return table[kind](world, slot);
    }

    static Entity scatter(World& world, const WideKind& kind, Slot slot) {
        static constexpr auto table = adders(Types{});
        const Entity entity = world.create();
        for (std::size_t i = 0; i < kind.count; ++i) {
            table[kind.types[i]](world, entity, slot);
        }
        return entity;
    }

    static std::uint64_t checksum(World& world, Entity entity, const WideKind& kind, Slot slot) {
        static constexpr auto table = digesters(Types{});
        std::uint64_t sum = 0;
        for (std::size_t i = 0; i < kind.count; ++i) {
            sum += table[kind.types[i]](world, entity, slot);
        }
        return sum;
    }

private:
    using Types = std::make_index_sequence<wideTypeCount>;

    template <std::size_t... type>
    static void declareAll(World& world, std::index_sequence<type...> /*types*/) {
        world.template declare<Wide<type>...>();
    }

    template <class T>
    static void add(World& world, Entity entity, Slot slot) {
        world.add(entity, T::of(slot));
    }

    template <std::size_t kind, std::size_t... i>
    static Entity spawnKind(World& world, Slot slot) {
        return world.spawn(Wide<wideKind(kind).types[i]>::of(slot)...);
    }

    template <std::size_t kind, std::size_t... i>
    static constexpr auto spawner(std::index_sequence<i...> /*places*/) {
        return &spawnKind<kind, i...>;
    }

    template <std::size_t... kind>
    static constexpr auto spawners(std::index_sequence<kind...> /*kinds*/) {
        return std::array{spawner<kind>(std::make_index_sequence<wideKind(kind).count>{})...};
    }

    template <std::size_t... type>
    static constexpr auto adders(std::index_sequence<type...> /*types*/) {
        return std::array{&add<Wide<type>>...};
    }

    template <std::size_t... type>
    static constexpr auto digesters(std::index_sequence<type...> /*types*/) {
        return std::array{&digestOf<Wide<type>, World>...};
    }
};

class WideSystem {
public:
    WideSystem() = default;
    WideSystem(const WideSystem&) = delete;
    WideSystem& operator=(const WideSystem&) = delete;
    virtual ~WideSystem() = default;
    virtual void run() = 0;
};

// Writes a type of its own from one of the common types.
template <class World, template <Owns, class...> class Loop, std::size_t number>
class NumberedSystem : public WideSystem {
public:
    explicit NumberedSystem(World& world) : loop(world) {}

    static std::unique_ptr<WideSystem> make(World& world) {
        return std::make_unique<NumberedSystem>(world);
    }

    void run() override {
        loop.each([](Written& to, const Read& from) { to.words[0] += from.words[0] + 1; });
    }

private:
    using Written = Wide<commonTypeCount + number>;
    using Read = Wide<number % commonTypeCount>;
    Loop<Owns::First, Written, const Read> loop;
};

template <class World, template <Owns, class...> class Loop>
class WideWorld {
public:
    World world;

    WideWorld() {
        WideCalls<World>::declare(world);
        addSystems(std::make_index_sequence<wideSystemCount>{});
    }

    void runSystems() {
        for (const std::unique_ptr<WideSystem>& system : systems) {
            system->run();
        }
    }

private:
    template <std::size_t... number>
    void addSystems(std::index_sequence<number...> /*numbers*/) {
        for (const auto make : {&NumberedSystem<World, Loop, number>::make...}) {
            systems.push_back(make(world));
        }
    }

    std::vector<std::unique_ptr<WideSystem>> systems;
};

} // namespace bench
