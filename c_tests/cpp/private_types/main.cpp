// Types that only look alike never share storage.
#include "states.hpp"

TEST(two_files_keep_their_private_types_apart) {
    World world;
    const Entity entity = world.create();
    CHECK(addStatesOfOtherFile(world, entity));
    CHECK(!world.has<State<Layout::Auto>>(entity) && world.get<Shared>(entity)->number == 7);
    CHECK(addPrivateStates(world, entity) && !addPrivateStates(world, entity));
    CHECK(world.componentTypeIds(entity).size() == 19);
}

/// Clang spells this type and the next alike.
int* stateOfOneFunction(World& world, Entity entity) {
    struct State {
        int number;
    };
    return &world.emplaceOrGet<State>(entity, 1)->number;
}

int* stateOfAnotherFunction(World& world, Entity entity) {
    struct State {
        int number;
    };
    return &world.emplaceOrGet<State>(entity, 2)->number;
}

TEST(two_functions_keep_their_local_types_apart) {
    World world;
    const Entity entity = world.create();
    const int* one = stateOfOneFunction(world, entity);
    CHECK(*stateOfAnotherFunction(world, entity) == 2 && *one == 1);
    CHECK(stateOfOneFunction(world, entity) == one && world.typeIds().size() == 2);
}
