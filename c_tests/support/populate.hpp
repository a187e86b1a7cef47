// Filling a World with one type of component.
#ifndef TESSERA_TESTS_POPULATE_HPP
#define TESSERA_TESTS_POPULATE_HPP

#include <vector>

#include "world_values.hpp"

/// Entity number i has T{i}.
template <class T>
std::vector<Entity> populate(World& world, int count) {
    std::vector<Entity> entities(static_cast<std::size_t>(count));
    CHECK(world.create(entities.data(), entities.size()));
    int number = 0;
    for (const Entity entity : entities) {
        CHECK(world.emplace<T>(entity, number++));
    }
    return entities;
}

#endif
