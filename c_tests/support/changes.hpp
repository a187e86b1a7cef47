// Types and short loops for testing readers of changes.
#ifndef TESSERA_TESTS_CHANGES_HPP
#define TESSERA_TESTS_CHANGES_HPP

#include <sstream>
#include <stdexcept>
#include <vector>

#include "world_values.hpp"

using tessera::Added;
using tessera::Changed;
using tessera::Commands;
using Entities = std::vector<Entity>;

struct Score {
    int points;
};
template <>
struct tessera::ComponentTraits<Score> {
    static constexpr const char* name = "Score";
};

/// The entities that one loop over a query or a reader of removals visits.
template <class Reader>
Entities read(Reader& reader) {
    Entities seen;
    reader.each([&seen](Entity entity, const auto&... /*values*/) { seen.push_back(entity); });
    return seen;
}

template <class T>
Entities spawnMany(World& world, int count) {
    Entities made;
    for (int number = 0; number < count; ++number) {
        made.push_back(world.create());
        CHECK(world.emplace<T>(made.back(), number));
    }
    return made;
}

inline std::string bytesOf(const World& world) {
    std::ostringstream out(std::ios::binary);
    CHECK_STR_EQ(world.save(out).message(), "");
    return out.str();
}

inline void loadBytes(World& world, const std::string& bytes) {
    std::istringstream in(bytes, std::ios::binary);
    CHECK_STR_EQ(world.load(in).message(), "");
}

#endif
