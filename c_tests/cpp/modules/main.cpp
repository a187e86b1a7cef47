// A host and a plugin, both built with hidden visibility, that share one world.
#include <dlfcn.h>

#include <memory>
#include <sstream>

#include "check.h"
#include "shared.hpp"

using tessera::Entity;
using tessera::Status;
using tessera::World;

namespace {

struct State {
    int value;
};

struct Body {
    float x, y;
};

class Loaded {
public:
    Loaded() : library_(dlopen("./plugin.so", RTLD_NOW)) {
        CHECK(library_ != nullptr);
        table_ = reinterpret_cast<const Plugin* (*)()>(dlsym(library_, "plugin"))();
    }

    const Plugin* operator->() const { return table_; }

    /// After this, any pointer into the plugin that the world kept would crash.
    void unload(World& world) {
        CHECK(world.detachModule(table_->module));
        CHECK(dlclose(library_) == 0);
        CHECK(dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) == nullptr);
    }

private:
    void* library_;
    const Plugin* table_;
};

} // namespace

TEST(types_first_used_in_opposite_orders_are_shared) {
    const Loaded plugin;
    World world;
    const Entity ours = world.create();
    const Entity theirs = world.create();
    CHECK(plugin->module != tessera::thisModule());
    CHECK(plugin->readMass(world, ours) == -1);
    world.emplace<Mass>(ours, 3);
    CHECK(plugin->readMass(world, ours) == 3);

    plugin->addShared(world, theirs);
    CHECK(world.get<Label>(theirs)->text.size() == 47);
    world.emplace<Label>(ours, "ours");
    CHECK(world.get<Mass>(theirs)->grams == 7);
    CHECK(world.count<Mass>() == 2 && world.count<Label>() == 2 && world.typeIds().size() == 2);
}

TEST(private_types_of_one_name_stay_apart) {
    const Loaded plugin;
    World world;
    const Entity entity = world.create();
    plugin->addPrivate(world, entity, 1);
    CHECK(!world.has<State>(entity));
    CHECK(world.emplace<State>(entity, 2)->value == 2);
    CHECK(world.componentTypeIds(entity).size() == 2);
}

TEST(one_name_with_two_sizes_is_an_error_that_gives_both) {
    const Loaded plugin;
    World world;
    CHECK(world.registerComponent<Body>("Body"));
    const tessera::Outcome clash = plugin->registerBody(world);
    CHECK(clash.status() == Status::Conflict);
    CHECK_CONTAINS(clash.message(), "\"Body\"");
    CHECK_CONTAINS(clash.message(), "size 8, alignment 4");
    CHECK_CONTAINS(clash.message(), "size 24, alignment 8");
    CHECK(world.typeIds().size() == 1);
}

TEST(a_detached_plugin_leaves_nothing_behind) {
    Loaded plugin;
    World world;
    Tally tally;
    int ticks = 0;
    const Entity entity = world.create();
    // The plugin is first to use Label, so its callbacks are the ones to be replaced.
    plugin->addShared(world, entity);
    plugin->install(world, entity, tally);
    CHECK(world.registerComponent<Label>() && world.registerComponent<Mass>("Mass"));
    world.get<Label>(entity)->ticks = &ticks;
    world.spawn(Mass{1});
    CHECK(world.update(1.f));
    CHECK(tally.systemRuns == 1 && tally.observed == 1 && ticks == 1);
    tessera::TypeId spark = TSR_NO_TYPE;
    CHECK(tsr_world_type_named(world.native(), "Spark", &spark) == TSR_OK);

    plugin.unload(world);
    CHECK(tally.hooksRun == 1 && tally.destroyed == 2);
    CHECK(!world.has(entity, spark) && !world.findSystem("score"));
    CHECK(tsr_world_type_named(world.native(), "Spark", &spark) == TSR_ERR_UNKNOWN_TYPE);

    const Entity copy = world.spawn(Mass{2});
    CHECK(world.update(1.f) && world.clone(entity, copy));
    CHECK(tally.systemRuns == 1 && tally.observed == 1 && ticks == 2);
    CHECK(world.get<Label>(copy)->text.size() == 47);
    const tessera::Snapshot snapshot = world.snapshot();
    CHECK(world.restore(snapshot) && world.remove<Label>(entity));
    std::ostringstream out;
    CHECK(world.remove<Label>(copy) && world.save(out));
    CHECK(world.shrink() && world.clear());
}

TEST(a_reloaded_plugin_takes_over_its_persistent_components) {
    World world;
    Tally tally;
    const Entity entity = world.create();
    for (int load = 1; load <= 3; ++load) {
        Loaded plugin;
        plugin->install(world, entity, tally);
        CHECK(world.update(1.f));
        CHECK(plugin->score(world, entity) == load);
        plugin.unload(world);
        CHECK(world.componentTypeIds(entity).size() == 1);
    }
    CHECK(tally.destroyed == 6);
}

TEST(what_is_released_by_a_detach_cannot_snapshot_or_add) {
    struct Parting {
        World* world;
        int* refusals;
        ~Parting() { *refusals += !world->snapshot() && !world->spawn(Mass{1}); }
    };
    World world;
    int refusals = 0;
    world.spawn(Mass{2});
    CHECK(world.addSystem({"parting"}, [held = std::unique_ptr<Parting>(
                                            new Parting{&world, &refusals})] { (void)held; }));
    CHECK(world.detachModule(tessera::thisModule()) && refusals == 1);
    CHECK(world.spawn(Mass{3}) && world.count<Mass>() == 1);
}

TEST(detaching_waits_for_snapshots_updates_and_callbacks) {
    Loaded plugin;
    World world;
    Tally tally;
    const Entity entity = world.create();
    plugin->install(world, entity, tally);
    {
        const tessera::Snapshot snapshot = world.snapshot();
        const tessera::Outcome refused = world.detachModule(plugin->module);
        CHECK(refused.status() == Status::Busy);
        CHECK_CONTAINS(refused.message(), "snapshot");
    }
    int refusals = 0;
    const auto tryToDetach = [&] {
        refusals += world.detachModule(plugin->module).status() == Status::Busy;
    };
    CHECK(world.addSystem<>({"detach"}, tryToDetach));
    world.onAdd<Mass>([&](Entity, Mass&) { tryToDetach(); });
    CHECK(world.update(1.f) && world.emplace<Mass>(entity, 1) != nullptr);
    CHECK(refusals == 2 && plugin->score(world, entity) == 1);
    CHECK(world.detachModule(nullptr).status() == Status::NullPointer);
    plugin.unload(world);
}
