// What a load, a merge and a restore do to a world that is in use.
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <vector>

#include "saved_values.hpp"

using tessera::Snapshot;

namespace {

struct Static {
    int value;
};
const tessera::RegisterClass<Static> staticClass("Static");

int ticks = 0;
const tessera::RegisterDynamicSystem<> tick({"tick", 0, 1.0F}, [] { ++ticks; });
const tessera::RegisterDynamicSystem<> tock({"tock"}, [] {});

struct alignas(4096) Aligned {
    Aligned() { CHECK(reinterpret_cast<std::uintptr_t>(this) % 4096 == 0); }
    Aligned(const Aligned& other) : Aligned() { value = other.value; }
    int value = 0;
};
TESSERA_FIELDS(Aligned, value);

struct Rooted {
    Rooted() = default;
    Rooted(const Rooted&) = delete;
    int value = 0;
};
TESSERA_FIELDS(Rooted, value);

struct Parting {
    World* world = nullptr;
    Entity entity;
    static inline int count = 0;

    ~Parting() {
        if (world != nullptr) {
            CHECK(world->singleton<Position>() != nullptr && !world->create());
            CHECK(world->get<Parting>(entity) != this);
            ++count;
        }
    }
};

} // namespace

TEST(a_load_runs_remove_hooks_and_then_add_hooks_on_complete_entities) {
    World from = worldOfSavedTypes();
    const Entity loaded = from.spawn(Position{1, 2}, Unit{"new", 1, false, {}});
    World world = worldOfSavedTypes();
    world.spawn(Position{5, 6}, Unit{"old", 1, false, {}});
    std::string log;
    world.onRemove<Position>([&](Entity entity, Position&) {
        log += "-" + world.get<Unit>(entity)->name;
        CHECK(!world.create());
    });
    world.onAdd<Position>([&](Entity entity, Position&) {
        log += "+" + world.get<Unit>(entity)->name;
        CHECK(world.spawn(Frozen{}));
    });
    world.onAdd<Frozen>([&](Entity, Frozen&) { log += "*"; });
    CHECK_DONE(load(world, saved(from)));
    CHECK_STR_EQ(log.c_str(), "-old+new*");

    const Snapshot snapshot = world.snapshot();
    CHECK(world.restore(snapshot) && log == "-old+new*" && world.isValid(loaded));
}

TEST(thin_blocks_and_young_kinds_give_the_same_handles_after_a_load) {
    World original = worldOfSavedTypes();
    std::vector<Entity> entities(1100);
    for (Entity& entity : entities) {
        entity = original.spawn(Position{});
    }
    // Block 1 falls to a quarter, block 2 stays just above, and block 3 empties.
    const std::uint32_t kept[] = {256, 64, 65, 0, 256, 256};
    for (const Entity entity : entities) {
        CHECK(entity.index() % 256 < kept[entity.index() / 256] || original.destroy(entity));
    }
    for (int at = 0; at < 10; ++at) {
        original.spawn(Depth{});
    }
    World copy = worldOfSavedTypes();
    CHECK_DONE(load(copy, saved(original)));
    for (int at = 0; at < 1000; ++at) {
        CHECK(copy.spawn(Depth{}) == original.spawn(Depth{}));
    }
    CHECK(copy.has<Depth>(copy.handle(256 + 64)) && !copy.handle(512 + 65));
}

TEST(a_hook_that_throws_leaves_the_load_standing) {
    World from = worldOfSavedTypes();
    from.spawn(Position{});
    from.spawn(Position{});
    World world = worldOfSavedTypes();
    int calls = 0;
    world.onAdd<Position>(
        [&](Entity, Position&) { throw std::runtime_error(std::to_string(++calls)); });
    CHECK_THROWS(std::runtime_error, load(world, saved(from)));
    CHECK(calls == 2 && world.count<Position>() == 2);
}

TEST(load_and_restore_are_refused_inside_a_callback_an_update_or_a_constructor) {
    static World world = worldOfSavedTypes();
    static const std::string bytes = saved(world);
    static const Snapshot snapshot = world.snapshot();
    static int refusals = 0;
    static const auto attempt = [] {
        CHECK(load(world, bytes).status() == Status::Busy);
        CHECK(merge(world, bytes).status() == Status::Busy);
        CHECK(world.restore(snapshot).status() == Status::Busy);
        ++refusals;
    };
    struct Builder {
        Builder() {
            attempt();
            CHECK(world.snapshot().outcome().status() == Status::Busy);
        }
        ~Builder() {} // NOLINT(modernize-use-equals-default): makes it need a reservation
    };
    world.onAdd<Position>([](Entity, Position&) { attempt(); });
    CHECK(world.addSystem({"attempt"}, [] { attempt(); }));
    CHECK(world.emplace<Builder>(world.spawn(Position{})) && world.update(1));
    CHECK(refusals == 3 && world.entityCount() == 1);
}

TEST(load_and_restore_end_running_loops_and_queries_carry_on) {
    World world = worldOfSavedTypes();
    for (int at = 0; at < 600; ++at) {
        world.spawn(Position{}, Depth{at});
    }
    auto query = world.query<Position>();
    const auto matches = [&] {
        int count = 0;
        query.each([&](Position&) { ++count; });
        return count;
    };
    const std::string bytes = saved(world);
    const Snapshot snapshot = world.snapshot();
    int visits = 0;
    world.each<Position>([&](Position&) { CHECK(++visits == 1 && load(world, bytes)); });
    world.each<Position>([&](Position&) { CHECK(++visits == 2 && world.restore(snapshot)); });
    CHECK(world.eachInOrder<Depth>([&](Entity entity, Depth&) {
        CHECK(++visits == 3 && world.destroy(entity) && matches() == 599);
        CHECK(world.snapshot().outcome().status() == Status::Busy);
        CHECK(merge(world, bytes).status() == Status::Busy);
        CHECK_DONE(world.restore(snapshot));
    }));
    CHECK(visits == 3 && matches() == 600 && saved(world) == bytes);
}

TEST(transient_components_go_and_transient_singletons_stay) {
    World world = worldOfSavedTypes();
    const Entity entity = world.spawn(Position{}, Cache{1});
    const Cache* singleton = world.emplaceSingleton<Cache>(2);
    const auto reference = world.reference<Cache>(entity);
    const std::string bytes = saved(world);
    const Snapshot snapshot = world.snapshot();
    for (const bool loads : {false, true}) {
        CHECK(world.emplaceOrGet<Cache>(entity) && world.emplaceSingleton<Position>());
        CHECK_DONE(loads ? load(world, bytes) : world.restore(snapshot));
        CHECK(world.has<Position>(entity) && world.count<Cache>() == 0 && !reference);
        CHECK(world.singleton<Cache>() == singleton && world.singleton<Position>() == nullptr);
    }
}

TEST(a_load_brings_the_registered_systems_into_line) {
    World from;
    CHECK(from.spawn(Static{3}) && from.addSystem("tick") && from.update(0.5F));
    CHECK(from.addSystem({"own"}, [] {}) && from.pauseSystem("own"));
    CHECK(from.addSystem({"only there"}, [] {}));
    World world;
    CHECK(world.addSystem("tock") && world.addSystem({"own"}, [] { CHECK(false); }));
    CHECK_DONE(load(world, saved(from)));
    CHECK(world.count<Static>() == 1 && !world.findSystem("tock"));
    CHECK(world.findSystem("own") && !world.findSystem("only there"));
    CHECK(world.update(0.5F) && ticks == 1);
}

TEST(an_unknown_registered_system_is_an_error_or_is_skipped) {
    std::string bytes;
    {
        const tessera::RegisterDynamicSystem<> passing({"passing"}, [] {});
        World from;
        CHECK(from.create() && from.addSystem("passing"));
        bytes = saved(from);
    }
    World world;
    CHECK_REFUSED(load(world, bytes), Status::UnknownName, "system \"passing\"");
    CHECK(world.entityCount() == 0 && load(world, bytes, {true}) && world.entityCount() == 1);
}

TEST(a_scene_merged_twice_has_its_references_remapped_once) {
    World scene = worldOfSavedTypes();
    const Entity gone = scene.create();
    const Entity leader = scene.spawn(Unit{"leader", 1, false, gone}, Depth{2});
    const Entity follower = scene.spawn(Unit{"follower", 1, false, leader}, Depth{1}, Frozen{});
    CHECK(scene.destroy(gone) && scene.setParent(follower, leader) && scene.disable<Unit>(leader));
    CHECK(scene.sort<Depth>([](Depth a, Depth b) { return a.value < b.value; }));
    CHECK(scene.emplaceSingleton<Position>(1.0F, 1.0F) && scene.addSystem("tock"));

    World world = worldOfSavedTypes();
    world.create();
    // Its own handle and its reference are both handles of the scene too.
    const Entity resident = world.spawn(Unit{"resident", 1, false, leader}, Depth{7});
    const auto reference = world.reference<Unit>(resident);
    const Unit* address = reference.get();
    int hooks = 0;
    world.onAdd<Unit>([&](Entity entity, Unit& unit) {
        CHECK(world.has<Depth>(entity) && unit.target == world.parent(entity));
        ++hooks;
    });
    for (int round = 1; round <= 2; ++round) {
        std::istringstream in(saved(scene));
        Entity made[3];
        CHECK_DONE(world.merge(in, {}, [&](Entity was, Entity is) { made[was.index()] = is; }));
        const Entity newLeader = made[leader.index()];
        const Entity newFollower = made[follower.index()];
        CHECK(!made[gone.index()] && newLeader != leader && hooks == 2 * round);
        CHECK(world.get<Unit>(newFollower)->target == newLeader &&
              !world.get<Unit>(newLeader)->target);
        CHECK(world.get<Unit>(newLeader)->name == "leader" && world.has<Frozen>(newFollower));
        CHECK(!world.isEnabled<Unit>(newLeader) && world.isEnabled<Unit>(newFollower));
    }
    std::vector<int> depths;
    world.eachInOrder<Depth>([&](const Depth& depth) { depths.push_back(depth.value); });
    CHECK(depths == std::vector<int>({7, 1, 2, 1, 2}) && world.entityCount() == 6);
    CHECK(reference.get() == address && address->target == leader);
    CHECK(world.singleton<Position>() == nullptr && !world.findSystem("tock"));
}

TEST(a_type_that_cannot_move_or_be_copied_loads_but_is_refused_a_merge_or_a_snapshot) {
    World world;
    CHECK(world.registerComponent<Rooted>("Rooted"));
    Snapshot snapshot = world.snapshot();
    const Entity entity = world.create();
    world.emplace<Rooted>(entity)->value = 4;
    CHECK(load(world, saved(world)) && world.get<Rooted>(entity)->value == 4);
    CHECK_REFUSED(merge(world, saved(world)), Status::Unsupported, "\"Rooted\" cannot be moved");
    CHECK_REFUSED(world.snapshot(snapshot), Status::NotCopyable, "\"Rooted\" cannot be copied");
    CHECK_REFUSED(world.snapshot().outcome(), Status::NotCopyable, "\"Rooted\"");
    CHECK(world.entityCount() == 1 && world.restore(snapshot) && world.entityCount() == 0);
}

TEST(a_restore_brings_back_every_layout_and_destroys_each_value_once) {
    forEveryType([](World& world, auto named) {
        using T = TYPE_OF(named);
        std::vector<Entity> entities;
        for (int at = 0; at < 700; ++at) {
            entities.push_back(world.create());
            if (at < 300 ? at % 3 != 0 : at % 50 == 0) {
                world.emplace<T>(entities.back(), at);
            }
        }
        CHECK(world.emplaceSingleton<T>(-5) && world.remove<T>(entities[1]));
        const std::size_t count = world.count<T>();
        Snapshot snapshot;
        for (int round = 0; round < 3; ++round) {
            CHECK_DONE(world.snapshot(snapshot));
            CHECK(world.clear() && world.removeSingleton<T>() && world.spawn(T{9}));
            CHECK_DONE(world.restore(snapshot));
            CHECK(world.count<T>() == count && world.singleton<T>()->value() == -5);
            world.each<T>([&](Entity entity, const T& value) {
                CHECK(entity == entities[static_cast<std::size_t>(value.value())]);
            });
        }
    });
}

TEST(a_reference_from_the_abandoned_future_reaches_nothing) {
    World world = worldOfSavedTypes();
    const Entity old = world.spawn(Position{1, 1});
    const auto past = world.reference<Position>(old);
    const Snapshot snapshot = world.snapshot();

    const Entity doomed = world.spawn(Position{2, 2});
    const auto future = world.reference<Position>(doomed);
    auto object = std::make_unique<tessera::GameObject>(world);
    const Entity owned = object->entity();
    CHECK(world.remove<Position>(old) && world.emplace<Position>(old, 3.0F, 3.0F) && !past);
    const auto successor = world.reference<Position>(old);
    const Snapshot later = world.snapshot();

    CHECK(world.restore(snapshot) && past->x == 1 && !successor);
    CHECK(world.spawn(Position{4, 4}) == doomed && world.create() == owned);
    CHECK(!future && !object->isValid());

    CHECK(world.restore(later) && future->x == 2 && successor->x == 3 && !past &&
          object->isValid());
    CHECK(world.restore(snapshot) && world.create() && world.create() == owned);
    object.reset();
    CHECK(world.isValid(owned));
    CHECK(world.destroy(old) && !past);
}

TEST(a_load_ends_every_reference) {
    World world = worldOfSavedTypes();
    const Entity entity = world.spawn(Position{});
    const auto reference = world.reference<Position>(entity);
    CHECK(load(world, saved(world)) && world.has<Position>(entity) && !reference);
}

TEST(a_restore_rewinds_system_timers_and_forgets_later_types) {
    World world;
    const Entity entity = world.spawn(Depth{1});
    CHECK(world.addSystem("tick") && world.update(0.75F));
    const Snapshot snapshot = world.snapshot();
    CHECK(world.update(0.5F) && ticks == 1);
    CHECK(world.emplace<Unit>(entity) && world.emplaceSingleton<Journal>());
    CHECK(world.restore(snapshot) && !world.has<Unit>(entity) && !world.singleton<Journal>());
    CHECK(world.update(0.25F) && ticks == 2 && world.emplace<Unit>(entity));
}

TEST(a_snapshot_belongs_to_one_world_and_may_outlive_it) {
    Snapshot snapshot;
    World other;
    CHECK(!snapshot && other.restore(snapshot).status() == Status::NullPointer);
    {
        World world;
        world.spawn(Owner<Layout::Auto>(1));
        const Snapshot earlier = world.snapshot();
        snapshot = world.snapshot();
        CHECK(snapshot && snapshot.memoryUse() > 0 && liveOwners == 3);
        CHECK_REFUSED(other.restore(snapshot), Status::Mismatch, "another world");
        CHECK_REFUSED(other.snapshot(snapshot), Status::Mismatch, "another world");
    }
    CHECK(liveOwners == 0 && snapshot.memoryUse() == 0);
    CHECK(other.restore(snapshot).status() == Status::Mismatch);
    CHECK(!snapshot && snapshot.outcome().status() == Status::Stale);
    const Entity kept = other.spawn(Owner<Layout::Auto>(2));
    CHECK(other.snapshot(snapshot) && snapshot && other.destroy(kept));
    CHECK(other.restore(snapshot) && other.isValid(kept));
    other = World();
    CHECK(!snapshot && liveOwners == 0);
}

TEST(destructors_of_copies_and_of_replaced_values_cannot_change_the_world) {
    World world;
    const Entity entity = world.create();
    CHECK(world.emplaceSingleton<Position>() && world.emplace<Parting>(entity, &world, entity));
    {
        const Snapshot snapshot = world.snapshot();
        CHECK(world.restore(snapshot) && Parting::count == 1);
    }
    CHECK(Parting::count == 2 && world.entityCount() == 1);
}

TEST(a_copy_that_throws_harms_neither_the_world_nor_the_snapshot) {
    static int left = -1;
    struct Touchy {
        explicit Touchy(int number) : owned(number) {}
        Touchy(const Touchy& other) : owned(other.owned) {
            if (left-- == 0) {
                throw std::runtime_error("no copies left");
            }
        }
        Owner<Layout::Auto> owned;
    };
    World world;
    for (int at = 0; at < 20; ++at) {
        world.emplace<Touchy>(world.create(), at);
    }
    Snapshot snapshot = world.snapshot();
    CHECK(world.destroy(world.handle(0)));
    left = 15;
    CHECK_THROWS(std::runtime_error, world.snapshot(snapshot));
    left = 15;
    CHECK_THROWS(std::runtime_error, world.restore(snapshot));
    CHECK(liveOwners == 39 && world.entityCount() == 19);
    CHECK(world.restore(snapshot) && world.entityCount() == 20 && liveOwners == 40);
}

TEST(over_aligned_values_stay_aligned) {
    World world;
    CHECK(world.registerComponent<Aligned>("Aligned") && world.emplaceSingleton<Aligned>());
    for (int at = 0; at < 9; ++at) {
        world.emplace<Aligned>(world.create())->value = at;
    }
    CHECK(world.restore(world.snapshot()) && load(world, saved(world)) &&
          merge(world, saved(world)));
    CHECK(world.count<Aligned>() == 18 && world.get<Aligned>(world.handle(8))->value == 8);
}

TEST(snapshots_reuse_their_buffers_and_survive_running_out_of_memory) {
    HostMemory host;
    World world(host.options());
    registerSavedTypes(world);
    for (int at = 0; at < 2000; ++at) {
        world.spawn(Position{}, Depth{at}, Unit{}, Cache{});
    }
    const auto reference = world.reference<Unit>(world.handle(5));
    CHECK(world.emplaceSingleton<Unit>() && world.addSystem("tick"));
    const std::string bytes = saved(world);
    Snapshot snapshot;
    for (const bool restores : {false, true}) {
        for (long allowance = 0, done = 0; done == 0; ++allowance) {
            host.allowance = allowance;
            const tessera::Outcome outcome =
                restores ? world.restore(snapshot) : world.snapshot(snapshot);
            host.allowance = -1;
            done = outcome ? 1 : 0;
            CHECK(outcome || outcome.status() == Status::OutOfMemory);
            CHECK(saved(world) == bytes && reference);
        }
    }
    for (int round = 0; round < 12; ++round) {
        host.allowance = round < 6 ? -1 : 0;
        CHECK(world.snapshot(snapshot) && world.restore(snapshot));
    }
    host.allowance = -1;
    const std::size_t before = world.memoryUse();
    CHECK(world.shrink() && world.memoryUse() < before - snapshot.memoryUse() / 2);
}
