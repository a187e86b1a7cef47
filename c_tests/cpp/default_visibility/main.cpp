// A host and a plugin that export every symbol that they can.
// test-flags: -fvisibility=default
#include <dlfcn.h>

#include "check.h"
#include "shared.hpp"

using tessera::Entity;
using tessera::World;

static void* load(Plugin& plugin) {
    void* library = dlopen("./plugin.so", RTLD_NOW | RTLD_GLOBAL);
    CHECK(library != nullptr);
    reinterpret_cast<void (*)(Plugin*)>(dlsym(library, "describe"))(&plugin);
    return library;
}

TEST(a_plugin_sees_its_hosts_components) {
    Plugin plugin{};
    load(plugin);
    World world;
    world.spawn(Depth{1});
    const Entity entity = world.spawn(Depth{2});
    CHECK(countDepths(world, entity) == 2 && plugin.countDepths(world, entity) == 2);
    CHECK(world.typeIds().size() == 1);
}

TEST(what_a_plugin_adds_is_its_own_and_goes_with_it) {
    Plugin plugin{};
    void* library = load(plugin);
    World elsewhere;
    tessera::Commands commands = elsewhere.makeCommands();
    CHECK(commands.emplace<Note>(elsewhere.create()) && elsewhere.apply(commands));

    World world;
    const Entity entity = world.spawn(Depth{0});
    const tessera::SparseSet<Note> notes = world.getSparseSet<Note>();
    CHECK(world.addSystem<Sink>({"ours"}));
    for (int round = 1; round <= 2; ++round) {
        plugin.install(world, entity);
        CHECK(world.update(1) && world.get<Depth>(entity)->metres == 2 * round);
        CHECK(notes.contains(entity) && world.getSystem<Sink>("theirs") == nullptr);
        CHECK(world.detachModule(plugin.module));
        CHECK(!notes && !world.findSystem("theirs") && world.findSystem("ours"));
    }
    CHECK(dlclose(library) == 0 && dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) == nullptr);
}
