// The components and systems of the rich save.
#ifndef TESSERA_TESTS_RICH_SAVE_TYPES_HPP
#define TESSERA_TESTS_RICH_SAVE_TYPES_HPP

#include <array>
#include <cstdint>
#include <istream>
#include <ostream>
#include <string>
#include <vector>

#include <tessera.hpp>

// Saved as bytes.
struct Position {
    float x, y;
};
struct Heat {
    std::int32_t degrees;
};
struct Cargo {
    std::uint32_t slots[40];
};
struct Padded {
    std::uint8_t level;
    std::uint64_t score;
};
struct Enemy {};

// Saved as fields.
enum class Mood : std::uint8_t { Calm, Angry, Afraid };
struct Waypoint {
    std::int16_t x;
    double y;
};
TESSERA_FIELDS(Waypoint, x, y);
struct Unit {
    std::string name;
    tessera::Entity target;
    Mood mood = Mood::Calm;
    bool veteran = false;
    std::array<Waypoint, 2> path{};
    std::int64_t gold = 0;
};
TESSERA_FIELDS(Unit, name, target, mood, veteran, path, gold);
struct Sprite {
    std::int32_t depth = 0;
    std::string image;

    static bool SortCompare(const Sprite& a, const Sprite& b) { return a.depth < b.depth; }
};
TESSERA_FIELDS(Sprite, depth, image);
struct Weather {
    std::string sky;
    std::uint16_t wind = 0;
};
TESSERA_FIELDS(Weather, sky, wind);

// Saved by its own members.
struct Inventory {
    std::vector<int> items;

    void Serialize(std::ostream& out) const {
        out << items.size();
        for (const int item : items) {
            out << ' ' << item;
        }
    }
    void Deserialize(std::istream& in) {
        std::size_t count = 0;
        in >> count;
        for (int item = 0; items.size() < count && in >> item;) {
            items.push_back(item);
        }
    }
};

/// Packed, in an order that only its history explains.
struct Ticket {
    std::uint32_t number;
};

/// Has a default system with a timer.
struct Fuse {
    float burnt;

    static constexpr float UpdateInterval = 0.625F;
    void Update(float dt) { burnt += dt; }
};

/// Not saved, but part of a spawn kind.
struct Cache {
    int hits;
};

/// The state of the game's random numbers, as a singleton.
struct Dice {
    std::uint64_t state;

    std::uint32_t roll(std::uint32_t sides) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        return static_cast<std::uint32_t>(state >> 33) % sides;
    }
};

template <>
struct tessera::ComponentTraits<Heat> {
    static constexpr Layout layout = Layout::Indexed;
};
template <>
struct tessera::ComponentTraits<Inventory> {
    static constexpr Layout layout = Layout::Pooled;
};
template <>
struct tessera::ComponentTraits<Ticket> {
    static constexpr Layout layout = Layout::Packed;
};
template <>
struct tessera::ComponentTraits<Fuse> {
    static constexpr const char* name = "Fuse";
};
template <>
struct tessera::ComponentTraits<Cache> {
    static constexpr bool transient = true;
};

#endif
