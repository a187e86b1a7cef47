// One type has one storage and two types have two, however the compiler spells them.
#include <dlfcn.h>

#include <string>

#include "check.h"
#include "shared.hpp"

using tessera::Entity;
using tessera::World;

static Plugin load(const char* path = "./plugin.so") {
    Plugin plugin{};
    void* library = dlopen(path, RTLD_NOW);
    CHECK(library != nullptr);
    reinterpret_cast<void (*)(Plugin*)>(dlsym(library, "describe"))(&plugin);
    return plugin;
}

TEST(a_default_argument_that_is_written_out_makes_no_other_type) {
    World world;
    const Entity entity = world.create();
    CHECK(load().ring(world, entity) && world.has<Ring<int>>(entity));
    CHECK(!load().ring(world, world.spawn(Ring<int>{})) && world.typeIds().size() == 1);
}

TEST(a_type_keeps_the_compilers_spelling) {
    World world;
    world.spawn(Ring<int>{});
    const std::string name(tessera::typeName<Ring<int>>());
    CHECK_STR_EQ(world.typeInfo(world.typeId<Ring<int>>()).spelling, name.c_str());
}

TEST(arguments_of_different_types_make_different_types) {
    World world;
    CHECK(load().unsignedFlag(world, world.spawn(Flag<1>{})));
    CHECK(world.count<Flag<1>>() == 1 && world.count<Flag<1U>>() == 1);
}

TEST(what_is_private_to_a_function_or_a_file_is_never_shared) {
    World world;
    const Entity entity = world.create();
    CHECK(addPrivateTypes(world, entity) && load().privateTypes(world, entity));
    CHECK(world.typeIds().size() == 6);
}

TEST(a_name_that_only_looks_private_is_shared) {
    World world;
    CHECK(!load().lookalike(world, world.spawn(Lookalike{})));
}

TEST(a_module_without_rtti_shares_by_spelling) {
    World world;
    const Plugin lean = load("./plugin-lean.so");
    const Entity entity = world.spawn(Ring<int>{}, Lookalike{});
    CHECK(!lean.lookalike(world, entity));
    // The other plugin teaches the world the second spelling.
    CHECK(load().ring(world, world.create()) && !lean.ring(world, entity));
}

TEST(each_file_gets_a_whole_name) {
    constexpr std::string_view here = tessera::typeName<Ring<char>>();
    const std::string_view there = ringNameElsewhere();
    CHECK(here.substr(0, 9) == "Ring<char" && here.back() == '>');
    CHECK(there.substr(0, 9) == "Ring<char" && there.back() == '>');
}
