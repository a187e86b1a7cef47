// A block that passes sixteen types keeps a set of types for each entity from then on.
#include <utility>

#include "world_values.hpp"

namespace {

template <int Number>
struct Filler {
    int number;
};

template <int... Numbers>
bool fill(World& world, Entity entity, std::integer_sequence<int, Numbers...> /*numbers*/) {
    return (world.emplace<Filler<Numbers>>(entity, Numbers) && ...);
}

} // namespace

TEST(a_destructor_may_crowd_the_block_of_its_entity) {
    using Last = Filler<15>;
    World world;
    const Entity doomed = world.create();
    const Entity neighbour = world.create();
    // So that adding it again allocates no table.
    CHECK(world.emplace<Last>(neighbour, 0) && world.remove<Last>(neighbour));
    CHECK(fill(world, neighbour, std::make_integer_sequence<int, 14>()));
    CHECK(world.emplace<Filler<14>>(doomed, 0));
    CHECK(world.emplace<LastWord>(doomed, [&] { CHECK(world.emplace<Last>(neighbour, 0)); }));

    CHECK(world.destroy(doomed) && world.has<Last>(neighbour));
    CHECK(world.validate() && world.count<Filler<14>>() == 0);
    CHECK(world.shrink() && world.destroy(world.create()) && world.validate());
}
