// What debugging tools are made of: differences, checksums after each system, pausing, calls after
// an update, and types that only a save knows.
#include <memory>
#include <stdexcept>

#include "scene_values.hpp"

namespace {

World sample() {
    World world = worldOfSavedTypes();
    const Entity root = world.spawn(Position{1, 2}, Depth{1}, Journal{"day one"});
    for (int at = 0; at < 3; ++at) {
        world.setParent(world.spawn(heroKnowing(root), Depth{at}, Unit{"unit", at, false, root}),
                        root);
    }
    world.spawn(Frozen{});
    world.emplaceSingleton<Point>();
    return world;
}

std::string textOf(const tessera::Differences& found) {
    std::string text;
    for (const tessera::Difference& it : found) {
        text += (it.entity ? std::to_string(it.entity.index()) : "-") + " " + it.type + " " +
                it.field + ": " + it.before + " > " + it.after + "\n";
    }
    return text;
}

} // namespace

TEST(a_difference_is_named_to_the_field) {
    using Change = void (*)(World&, Entity);
    const std::pair<Change, const char*> changes[] = {
        {[](World& w, Entity e) { w.emplace<Cache>(e); }, ""},
        {[](World& w, Entity e) { w.at<Unit>(e).health = 9; }, "1 Unit health: 0 > 9\n"},
        {[](World& w, Entity e) { w.at<Unit>(e).name = "a\n\x1b"; },
         "1 Unit name: \"unit\" > \"a\\n\\x1b\"\n"},
        {[](World& w, Entity e) { w.at<Hero>(e).team = Team::Red; }, "1 Hero team: Blue > Red\n"},
        {[](World& w, Entity e) { w.at<Hero>(e).items[1].maker = e; },
         "1 Hero items[1].maker: null > 1v1\n"},
        {[](World& w, Entity e) { w.at<Hero>(e).items.pop_back(); },
         "1 Hero items[1]: {\"rope\", 3, null} > absent\n"},
        {[](World& w, Entity e) { w.at<Hero>(e).scores["ann"] = 2; },
         "1 Hero scores[\"ann\"]: absent > 2\n"},
        {[](World& w, Entity e) { w.at<Hero>(e).order = 4; },
         "1 Hero order: {list: {0v1}} > {int32: 4}\n"},
        {[](World& w, Entity e) { w.at<Hero>(e).target.reset(); },
         "1 Hero target.value: 0v1 > absent\n"},
        {[](World& w, Entity) { w.singleton<Point>()->x = -0.0F; }, "- Point x: 0.0 > -0.0\n"},
        {[](World& w, Entity) { w.removeSingleton<Point>(); }, "- Point : present > absent\n"},
        {[](World& w, Entity) { w.at<Position>(w.handle(0)).y = 4; },
         "0 Position byte 6: 00 > 80\n"},
        {[](World& w, Entity) { w.at<Journal>(w.handle(0)).text = "day two"; },
         "0 Journal byte 6: 6f6e65 > 74776f\n"},
        {[](World& w, Entity e) { w.at<Depth>(e).value = 1; }, "1 Depth byte 0: 00 > 01\n"},
        {[](World& w, Entity e) { w.emplace<Frozen>(e); }, "1 Frozen : absent > present\n"},
        {[](World& w, Entity e) { w.disable<Unit>(e); }, "1 Unit (enabled): true > false\n"},
        {[](World& w, Entity) { CHECK(w.setActive(w.handle(0), false)); },
         "0  active: true > false\n"},
        {[](World& w, Entity e) { w.setParent(e, w.handle(0)); },
         "1  next sibling: 2v1 > null\n3  next sibling: null > 1v1\n"},
        {[](World& w, Entity) { w.setParent(w.handle(4), w.handle(3)); },
         "4  parent: null > 3v1\n"},
        {[](World& w, Entity) { w.create(); }, "5  alive: false > true\n"},
        {[](World& w, Entity) { w.destroy(w.create()); }, "5  next generation: 1 > 2\n"},
        {[](World& w, Entity) { CHECK(w.reserveIndices(300, 1)); }, "-  slots: 256 > 512\n"},
        {[](World& w, Entity) {
             w.sort<Depth>([](const Depth& a, const Depth& b) { return a.value < b.value; });
         },
         "- Depth (sorted): false > true\n0 Depth (position): 0 > 1\n1 Depth (position): 1 > 0\n"},
    };
    const World before = sample();
    for (const auto& [change, expected] : changes) {
        World after = sample();
        const tessera::Snapshot snapshot = after.snapshot();
        change(after, after.handle(1));
        CHECK_STR_EQ(textOf(tessera::diff(before, after)).c_str(), expected);
        CHECK_STR_EQ(textOf(tessera::diff(after, &snapshot, nullptr)).c_str(), expected);
        CHECK(tessera::diff(after, before).empty() == (before.checksum() == after.checksum()));
    }
}

TEST(a_diff_fails_where_the_checksum_does_and_never_passes_for_empty) {
    World world = sample();
    CHECK(tessera::diff(World(), world, 2).size() == 2);
    const tessera::Snapshot never;
    CHECK(!tessera::diff(world, &never, nullptr).outcome());
    world.spawn(std::make_shared<int>());
    const tessera::Differences found = tessera::diff(sample(), world);
    CHECK(found.outcome().status() == Status::NotSavable);
    CHECK_STR_EQ(found.outcome().message(), world.checksum().outcome().message());
    CHECK_THROWS(tessera::Error, static_cast<void>(found.empty()));
}

TEST(checksums_after_each_system_name_the_first_that_diverged) {
    World peers[2];
    for (World& world : peers) {
        world.spawn(Point{});
        world.addSystem<Point>({"move", 1}, [](Point& point) { point.x += 1; });
        world.addSystem<Point>({"drift", 2}, [&, runs = 0](Point& point) mutable {
            point.y += &world == peers && ++runs == 5 ? 1.0F : 0.0F;
        });
        world.addSystem<Point>({"later", 3}, [](Point&) {});
        world.update(1);
        world.update(1);
        CHECK_THROWS(tessera::Error, world.systemChecksums());
        CHECK_DONE(world.recordChecksums());
    }
    std::string report;
    for (int frame = 3; frame <= 5; ++frame) {
        peers[0].update(1);
        peers[1].update(1);
        const auto first = peers[0].systemChecksums();
        const auto second = peers[1].systemChecksums();
        CHECK(first.size() == 4 && first.back().checksum == peers[0].checksum().value());
        for (std::size_t at = 0; at < first.size(); ++at) {
            report += first[at].checksum != second[at].checksum
                          ? std::to_string(frame) + first[at].system
                          : "";
        }
    }
    CHECK_STR_EQ(report.c_str(), "5drift5later");
    peers[0].spawn(std::make_shared<int>());
    CHECK(peers[0].update(1));
    CHECK_THROWS(tessera::Error, peers[0].systemChecksums());
}

TEST(a_paused_world_runs_only_the_systems_that_ask_to) {
    World world;
    std::string ran;
    world.spawn(Point{});
    world.addSystem<Point>({"move", 1}, [&](Point&) { ran += 'm'; });
    CHECK(world.addFixedSystem<Point>({"step", 2}, [&](Point&) { ran += 's'; }) &&
          world.setFixedStep(1));
    world.addSystem<Point>({"tools", 3},
                           [&](Point&) { ran += world.runWhilePaused() ? 't' : '?'; });
    world.addSystem<Point>({"draw", 4}, [&](Point&) { ran += 'd'; });
    CHECK(world.runWhilePaused("draw") && !world.runWhilePaused("nobody") &&
          !world.runWhilePaused());
    for (int frame = 0; frame < 3; ++frame) {
        world.update(1);
    }
    const std::string before = saved(world);
    CHECK(world.setPaused(true) && world.isPaused() && world.update(1) && world.update(1));
    CHECK(saved(world) == before && load(world, before) && world.isPaused());
    CHECK(world.setPaused(false) && world.update(1));
    CHECK_STR_EQ(ran.c_str(), "mstdmstdmstdtdtdmstd");
    CHECK(tsr_world_set_paused(nullptr, true) == TSR_ERR_NULL_POINTER &&
          tsr_world_is_paused(world.native(), nullptr) == TSR_ERR_NULL_POINTER);
}

TEST(a_call_after_the_update_may_replace_the_world_but_not_end_it) {
    World world;
    const tessera::Snapshot empty = world.snapshot();
    const auto held = std::make_shared<std::string>();
    world.addSystem({"first", 1}, [&] {
        world.create();
        CHECK(world.afterUpdate([held](World&) { throw std::runtime_error(*held += "a"); }));
        CHECK(world.afterUpdate([held, &empty](World& given) {
            *held += given.restore(empty) ? "b" : "?";
            CHECK(given.update(1).status() == Status::Busy &&
                  tsr_world_free(given.native()) == TSR_ERR_BUSY);
            CHECK(given.detachModule(tessera::thisModule()).status() == Status::Busy);
        }));
    });
    world.addSystem({"second", 2}, [&] { *held += "2"; });
    CHECK_THROWS(std::runtime_error, world.update(1));
    CHECK(world.afterUpdate([held](World&) { *held += "c"; }));
    CHECK(*held == "2abc" && world.entityCount() == 0 && held.use_count() == 1);
    int released = 0;
    const auto release = [](void* count) { ++*static_cast<int*>(count); };
    CHECK(tsr_world_after_update(world.native(), nullptr, &released, release) ==
              TSR_ERR_NULL_POINTER &&
          released == 1);
}

TEST(the_first_entity_from_an_index_passes_over_free_slots) {
    World world;
    const Entity far = *world.createAt(Entity(std::uint64_t{1} << 32 | 70000));
    CHECK(world.firstEntityFrom(0) == far && world.firstEntityFrom(70000) == far &&
          !world.firstEntityFrom(70001) && !world.firstEntityFrom(UINT32_MAX));
}

struct Path {
    Point stops[3];
    Point end;
    std::string names[2];
};
TESSERA_FIELDS(Path, stops, end, names);

namespace {

World opened(const std::string& bytes, std::uint32_t expectedVersion) {
    World tool;
    std::uint32_t version = 0;
    tsr_error error;
    tsr_world_define_types(tool.native(), bytes.data(), bytes.size(), 0, &version, &error);
    CHECK_STR_EQ(error.message, "");
    CHECK(version == expectedVersion);
    CHECK(tsr_world_load_memory(tool.native(), bytes.data(), bytes.size(), nullptr, &error) ==
          TSR_OK);
    return tool;
}

} // namespace

TEST(a_save_can_be_read_without_its_types) {
    World world = sample();
    const World tool = opened(saved(world), 2);
    CHECK(tool.checksum() == world.checksum() && tessera::diff(tool, world).empty() &&
          saved(tool) == saved(world));
    CHECK_CONTAINS(json(tool).c_str(), R"("Position": {"bytes": "0000803f00000040"})");
    world.at<Hero>(world.handle(2)).cells[{2, -1}] = Team::Red;
    CHECK_STR_EQ(textOf(tessera::diff(tool, opened(saved(world), 2))).c_str(),
                 "2 Hero cells[{2, -1}]: Blue > Red\n");

    const World flat = worldWith("Path", Path{{{1, 2}, {3, 4}, {5, 6}}, {7, 8}, {"a", "b"}});
    CHECK_STR_EQ(json(opened(saved(flat), 1)).c_str(), json(flat).c_str());
    World heroes;
    heroes.spawn(heroKnowing(heroes.create()));
    CHECK_STR_EQ(json(opened(saved(heroes), 2)).c_str(), json(heroes).c_str());
}
