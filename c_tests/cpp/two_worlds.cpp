// Optimised code guesses a type's id from the last world that registered it. No result may show
// that.
// test-flags: -O2
#include <string>
#include <tessera.hpp>

#include "check.h"

namespace {

using tessera::Entity;
using tessera::World;

struct Plain {
    int number;
};
struct Owning {
    std::string text;
};

} // namespace

TEST(worlds_that_number_their_types_differently_each_change_the_right_one) {
    World first;
    World second;
    CHECK(first.emplace<Plain>(first.create(), 0) && first.emplace<Owning>(first.create()));
    CHECK(second.emplace<Owning>(second.create()) && second.emplace<Plain>(second.create(), 0));
    CHECK(first.typeId<Plain>() == second.typeId<Owning>());

    for (World* world : {&first, &second, &first}) {
        const Entity entity = world->create();
        CHECK(world->emplace<Plain>(entity, 7) && !world->has<Owning>(entity));
        CHECK(world->emplace<Owning>(entity, "seven"));
        CHECK(world->remove<Plain>(entity) && !world->has<Plain>(entity));
        CHECK(world->get<Owning>(entity)->text == "seven");

        const Entity spawned = world->spawn(Plain{8}, Owning{"eight"});
        CHECK(world->remove<Owning>(spawned) && world->get<Plain>(spawned)->number == 8);
    }
}

TEST(a_type_that_only_another_world_has_is_not_removed_in_place_of_its_own) {
    World owner;
    World other;
    CHECK(owner.emplace<Plain>(owner.create(), 1));
    const Entity entity = other.create();
    CHECK(other.emplace<Owning>(entity, "kept"));
    CHECK(owner.typeId<Plain>() == other.typeId<Owning>());
    CHECK(!other.remove<Plain>(entity) && other.get<Owning>(entity)->text == "kept");
}
