// Component types that are saved in each of the three ways, and helpers for saving them.
#ifndef TESSERA_TESTS_SAVED_VALUES_HPP
#define TESSERA_TESTS_SAVED_VALUES_HPP

#include <cstddef>
#include <sstream>
#include <string>

#include "world_values.hpp"

/// Saved as bytes.
struct Position {
    float x, y;
};

/// Saved by its fields.
struct Unit {
    std::string name;
    int health = 100;
    bool flying = false;
    Entity target;
};
TESSERA_FIELDS(Unit, name, health, flying, target);

/// Saved by its own members.
struct Journal {
    std::string text;

    void Serialize(std::ostream& out) const { out << text.size() << ' ' << text; }
    void Deserialize(std::istream& in) {
        std::size_t size = 0;
        in >> size;
        text.resize(size);
        in.ignore().read(text.data(), static_cast<std::streamsize>(size));
    }
};

struct Frozen {};

struct Depth {
    int value;
};
template <>
struct tessera::ComponentTraits<Depth> {
    static constexpr Layout layout = Layout::Packed;
};

struct Cache {
    int hits;
};
template <>
struct tessera::ComponentTraits<Cache> {
    static constexpr bool transient = true;
};

inline void registerSavedTypes(World& world) {
    CHECK(world.registerComponent<Position>("Position"));
    CHECK(world.registerComponent<Unit>("Unit"));
    CHECK(world.registerComponent<Journal>("Journal"));
    CHECK(world.registerComponent<Frozen>("Frozen"));
    CHECK(world.registerComponent<Depth>("Depth"));
}

inline World worldOfSavedTypes() {
    World world;
    registerSavedTypes(world);
    return world;
}

inline std::string saved(const World& world) {
    std::ostringstream out(std::ios::binary);
    CHECK_STR_EQ(world.save(out).message(), "");
    return out.str();
}

inline tessera::Outcome load(World& world, const std::string& bytes,
                             const tessera::LoadOptions& options = {}) {
    std::istringstream in(bytes, std::ios::binary);
    return world.load(in, options);
}

inline tessera::Outcome merge(World& world, const std::string& bytes) {
    std::istringstream in(bytes, std::ios::binary);
    return world.merge(in);
}

#define CHECK_DONE(outcome) CHECK_STR_EQ((outcome).message(), "")

#define CHECK_REFUSED(outcome, expected, words)                                                    \
    do {                                                                                           \
        const tessera::Outcome refusal = (outcome);                                                \
        CHECK_CONTAINS(refusal.message(), words);                                                  \
        CHECK(refusal.status() == (expected));                                                     \
    } while (false)

#endif
