// Instances, copies of worlds, saved subtrees, and a restore that runs hooks.
#include <memory>
#include <stdexcept>

#include "scene_values.hpp"

namespace {

std::vector<Entity> childrenOf(const World& world, Entity parent) {
    std::vector<Entity> children;
    for (Entity child = world.firstChild(parent); child; child = world.nextSibling(child)) {
        children.push_back(child);
    }
    return children;
}

/// A root whose children, out of index order, know a sibling, the root and an outsider.
struct Prefab {
    World world = worldOfSavedTypes();
    Entity outsider = world.create();
    Entity root = world.spawn(Point{1, 2});
    Entity third = world.spawn(heroKnowing(outsider), Depth{3});
    Entity second = world.spawn(heroKnowing(root), Depth{2}, Cache{1});
    Entity first = world.spawn(heroKnowing(second), Frozen{});

    Prefab() {
        world.setParent(root, outsider);
        for (const Entity child : {first, second, third}) {
            world.setParent(child, root);
        }
        CHECK(world.disable<Depth>(second) && world.setActive(third, false));
    }
};

void checkInstance(const World& world, Entity root, Entity outsider) {
    const std::vector<Entity> children = childrenOf(world, root);
    CHECK(children.size() == 3 && world.at<Point>(root).y == 2 && world.has<Frozen>(children[0]));
    CHECK(knows(world.at<Hero>(children[0]), children[1]) &&
          knows(world.at<Hero>(children[1]), root));
    CHECK(knows(world.at<Hero>(children[2]), outsider) && world.at<Depth>(children[2]).value == 3);
    CHECK(!world.isEnabled<Depth>(children[1]) && !world.has<Cache>(children[1]));
    CHECK(world.isActive(children[1]) && !world.isActive(children[2]));
    CHECK_DONE(world.validate());
}

/// Its copy throws once the fuse has burnt down.
struct Fragile {
    static inline int fuse = -1;
    static inline int alive = 0;
    Fragile() { ++alive; }
    Fragile(const Fragile&) {
        if (fuse-- == 0) {
            throw std::runtime_error("copy");
        }
        ++alive;
    }
    ~Fragile() { --alive; }
    int unused = 0;
};

struct Spinner {
    int turns = 0;
    int initialized = 0;
    void Initialize(World*) { ++initialized; }
    void Update(float) { ++turns; }
};

} // namespace

TEST(inner_handles_follow_an_instance_and_outer_ones_stay_or_become_null) {
    Prefab prefab;
    const Entity copy = *prefab.world.instantiate(prefab.world, prefab.root);
    CHECK(copy != prefab.root && !prefab.world.parent(copy));
    checkInstance(prefab.world, copy, prefab.outsider);
    World other;
    other.create();
    checkInstance(other, *other.instantiate(prefab.world, prefab.root), Entity());
    CHECK(other.entityCount() == 5 && other.typeNamed("Depth") == other.typeId<Depth>());
}

struct Unlisted {
    std::string name;
    Entity leader;
    std::vector<Entity> followers;
};

TEST(handles_of_an_aggregate_without_fields_follow_an_instance) {
    World world;
    const Entity root = world.create();
    world.emplace<Unlisted>(root, "a name that is allocated", root, std::vector<Entity>{root});
    const Entity copy = *world.instantiate(world, root);
    CHECK(world.at<Unlisted>(copy).leader == copy && world.at<Unlisted>(copy).followers[0] == copy);
}

TEST(an_instance_may_go_inside_its_original) {
    Prefab prefab;
    const Entity copy = *prefab.world.instantiate(prefab.world, prefab.root, prefab.first);
    CHECK(prefab.world.parent(copy) == prefab.first && prefab.world.entityCount() == 9);
    checkInstance(prefab.world, copy, prefab.outsider);
}

TEST(a_copy_that_fails_half_way_leaves_nothing) {
    Prefab prefab;
    for (const Entity entity : {prefab.root, prefab.first, prefab.third}) {
        prefab.world.emplace<Fragile>(entity);
    }
    World world;
    World twin;
    const Entity parent = world.spawn(Point{});
    twin.spawn(Point{});
    world.onAdd<Hero>([](Entity, Hero&) { CHECK(false); });
    world.onDestroy([](Entity) { CHECK(false); });
    for (int fuse = 0; fuse < 3; ++fuse) {
        Fragile::fuse = fuse;
        CHECK_THROWS(std::runtime_error,
                     static_cast<void>(world.instantiate(prefab.world, prefab.root, parent)));
        Fragile::fuse = fuse;
        CHECK_THROWS(std::runtime_error, static_cast<void>(world.copyFrom(prefab.world)));
        CHECK(Fragile::alive == 3 && world.checksum() == twin.checksum());
        CHECK_DONE(world.validate());
    }
    CHECK(world.create() == twin.create());
}

TEST(what_cannot_be_copied_is_refused_by_name) {
    Prefab prefab;
    World world;
    tessera::Outcome why;
    CHECK(world.instantiate(prefab.world, Entity()).status() == Status::Stale);
    CHECK(world.instantiate(prefab.world, prefab.root, prefab.root).status() == Status::Stale);
    prefab.world.emplace<std::unique_ptr<int>>(prefab.third);
    CHECK(!world.instantiate(prefab.world, prefab.root, {}, &why));
    CHECK_REFUSED(why, Status::NotCopyable, "unique_ptr");
    CHECK_REFUSED(world.copyFrom(prefab.world), Status::NotCopyable, "unique_ptr");
    CHECK(world.entityCount() == 0);

    World clashing;
    CHECK_DONE(clashing.registerComponent<Position>("Depth"));
    prefab.world.remove<std::unique_ptr<int>>(prefab.third);
    CHECK_REFUSED(clashing.copyFrom(prefab.world), Status::Conflict, "\"Depth\"");
}

TEST(a_type_that_arrives_has_its_hooks_and_default_systems_and_outlives_its_source) {
    auto source = std::make_unique<World>();
    const Entity original = source->spawn(Spinner{}, heroKnowing({}));
    World instanced;
    World copied;
    const Entity instance = *instanced.instantiate(*source, original);
    CHECK_DONE(copied.copyFrom(*source));
    source.reset();
    for (const auto& [world, entity] :
         {std::pair{&instanced, instance}, std::pair{&copied, original}}) {
        world->update(1);
        CHECK(world->at<Spinner>(entity).turns == 1 && world->at<Spinner>(entity).initialized == 2);
        CHECK(world->restore(world->snapshot()) && world->instantiate(*world, entity));
        CHECK_DONE(world->setField(entity, world->typeNamed("Hero"), "badge.second", "x"));
    }
}

TEST(a_system_or_a_hook_may_instantiate) {
    Prefab prefab;
    World world;
    int depth = 0;
    world.onAdd<Depth>([&](Entity, Depth&) {
        if (++depth < 40) {
            CHECK(world.instantiate(prefab.world, prefab.second));
        }
    });
    world.spawn(Point{});
    world.addSystem<Point>({"spawner"}, [&](Entity entity, Point&) {
        CHECK(world.instantiate(prefab.world, prefab.root, entity));
    });
    world.update(1);
    CHECK(world.count<Point>() == 2 && world.count<Depth>() == 41);
    CHECK_DONE(world.validate());
}

TEST(a_copy_has_the_same_handles_now_and_next_whatever_its_type_ids) {
    World editing = worldOfSavedTypes();
    std::vector<Entity> all;
    all.reserve(900);
    for (int at = 0; at < 900; ++at) {
        all.push_back(at % 3 == 0   ? editing.spawn(Point{}, Depth{at})
                      : at % 3 == 1 ? editing.spawn(Unit{})
                                    : editing.spawn(Frozen{}, Cache{}));
    }
    for (std::size_t at = 7; at < all.size(); at += 7) {
        editing.destroy(all[at]);
    }
    editing.setParent(all[1], all[2]);
    CHECK(editing.disable<Unit>(all[1]) && editing.setActive(all[2], false));
    editing.emplaceSingleton<Hero>(heroKnowing(all[1]));
    World play;
    play.spawn(Journal{}, Depth{}, Unit{});
    play.emplaceSingleton<Cache>(5);
    auto changed = play.query<tessera::Changed<const Unit>>();
    for (int round = 0; round < 3; ++round) {
        CHECK_DONE(play.copyFrom(editing));
        CHECK_DONE(play.validate());
        CHECK(play.checksum() == editing.checksum() && tessera::diff(play, editing).empty());
        CHECK(play.count<Cache>() == 0 && play.singleton<Cache>()->hits == 5 &&
              changed.count() == editing.query<Unit>().count());
        for (int at = 0; at < 200; ++at) {
            CHECK(play.spawn(Unit{}) == editing.spawn(Unit{}) &&
                  play.spawn(Depth{}, Point{}) == editing.spawn(Point{}, Depth{}));
            CHECK(play.create() == editing.create() &&
                  play.spawn(Frozen{}, Cache{}) == editing.spawn(Frozen{}, Cache{}));
        }
    }
    CHECK(play.copyFrom(play) && play.checksum() == editing.checksum());
}

TEST(each_world_keeps_its_systems_and_a_copy_takes_their_state) {
    World editing;
    World play;
    int runs = 0;
    editing.addSystem<Point>({"gizmos"}, [](Point&) { CHECK(false); });
    editing.addSystem<Point>({"shared"}, [](Point&) {});
    play.addSystem<Point>({"shared"}, [](Point&) { CHECK(false); });
    play.addSystem<Point>({"physics"}, [&](Point&) {
        ++runs;
        CHECK(play.copyFrom(editing).status() == Status::Busy);
    });
    editing.pauseSystem("shared");
    editing.spawn(Point{});
    CHECK_DONE(play.copyFrom(editing));
    play.update(1);
    CHECK(runs == 1);
}

TEST(with_hooks_on_every_add_has_had_its_removal) {
    World editing;
    std::set<Entity> index;
    int links = 0;
    World world;
    world.onAdd<Point>([&](Entity entity, Point&) {
        CHECK(index.insert(entity).second && world.emplace<Cache>(entity));
    });
    world.onRemove<Point>([&](Entity entity, Point&) { CHECK(index.erase(entity) == 1); });
    world.onReparent([&](Entity) { ++links; });
    const Entity kept = editing.spawn(Point{});
    editing.setParent(kept, editing.spawn(Point{}));
    const auto play = [&] {
        world.destroy(kept);
        world.spawn(Point{});
        world.spawn(Point{});
    };
    CHECK_DONE(world.copyFrom(editing));
    const std::set<Entity> atStart = index;
    const tessera::Snapshot snapshot = world.snapshot();
    play();
    tessera::RestoreOptions options;
    options.runHooks = true;
    CHECK_DONE(world.restore(snapshot, options));
    CHECK(index == atStart && index.size() == 2 && world.count<Cache>() == 2);
    play();
    CHECK_DONE(world.copyFrom(editing));
    CHECK(index == atStart && links == 3);
    CHECK(world.copyFrom(World(), {false}) && index == atStart && world.entityCount() == 0);
}

TEST(a_saved_subtree_merges_as_an_instance_and_loads_with_its_handles) {
    Prefab prefab;
    prefab.world.emplaceSingleton<Point>();
    std::stringstream binary;
    std::stringstream text;
    prefab.world.emplace<Journal>(prefab.outsider);
    CHECK_DONE(prefab.world.save(binary, prefab.root));
    World world = worldOfSavedTypes();
    world.create();
    std::map<Entity, Entity> made;
    const auto note = [&](Entity saved, Entity created) { made[saved] = created; };
    CHECK_DONE(world.merge(binary, {}, note));
    checkInstance(world, made.at(prefab.root), Entity());

    CHECK_DONE(load(world, binary.str()));
    checkInstance(world, prefab.root, prefab.outsider);
    CHECK(world.entityCount() == 4 && !world.parent(prefab.root) && !world.singleton<Point>() &&
          world.create() != prefab.outsider);
    CHECK(prefab.world.save(binary, Entity()).status() == Status::Stale);

    CHECK_DONE(prefab.world.saveJson(text, prefab.first));
    CHECK_DONE(world.mergeJson(text, {}, note));
    CHECK(knows(world.at<Hero>(made.at(prefab.first)), Entity()));
}

TEST(an_observer_that_a_hook_adds_during_a_copy_hears_of_its_links) {
    World editing;
    const Entity child = editing.create();
    CHECK(editing.setParent(child, editing.spawn(Point{})));
    std::vector<Entity> heard;
    World world;
    world.onAdd<Point>(
        [&](Entity, Point&) { world.onReparent([&](Entity entity) { heard.push_back(entity); }); });
    CHECK_DONE(world.copyFrom(editing));
    CHECK(heard == std::vector<Entity>{child});
}
