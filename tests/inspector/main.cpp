// The inspector, driven by mouse and keyboard. `.ci/run inspector` builds and runs it.
#include <tessera/imgui.hpp>

#include <memory>

#include "scene_values.hpp"
#include "screen.hpp"

namespace {

struct Name {
    std::string text;
};
TESSERA_FIELDS(Name, text);

/// A world that is updated and then inspected in each frame, or else inspected from a system.
struct Game {
    explicit Game(tessera::InspectorOptions options = {}, bool drawsInSystem = false)
        : inspector(std::move(options)) {
        CHECK(world.registerComponent<Name>("Name") && world.registerComponent<Unit>("Unit"));
        hero = world.spawn(Name{"Hero"}, Unit{"ann", 100, false, {}});
        world.spawn(Name{"Cart"});
        if (drawsInSystem) {
            world.addSystem({"inspect"}, [this] { inspector.draw(world); });
        }
        world.addSystem<Point>({"walk"}, [](Point& point) { point.x += 1; });
        screen = std::make_unique<Screen>([this, drawsInSystem] {
            CHECK_DONE(world.update(1));
            if (!drawsInSystem) {
                inspector.draw(world);
            }
        });
    }

    World world;
    tessera::Inspector inspector;
    Entity hero;
    std::unique_ptr<Screen> screen;
};

ImVec2 beside(ImVec2 point, float right, float down = 0) {
    return {point.x + right, point.y + down};
}

} // namespace

TEST(selecting_and_editing_counts_as_a_change) {
    Game game;
    Screen& screen = *game.screen;
    int updates = 0;
    game.world.onUpdate<Unit>([&](Entity, Unit&) { ++updates; });
    screen.click("0v1  Hero");
    CHECK(game.inspector.selected() == game.hero);
    const Unit& unit = game.world.at<Unit>(game.hero);
    screen.doubleClick(screen.at("100"));
    screen.type("42");
    CHECK(unit.health == 42 && updates > 0);
    screen.click(screen.valueOf("flying"));
    screen.click(beside(screen.at("ann"), 100));
    screen.type("e");
    screen.click(screen.valueOf("target"));
    screen.type("1");
    CHECK(unit.flying && unit.name == "anne" && unit.target == game.world.handle(1));
    screen.doubleClick(screen.at("42"));
    screen.type("3000000000");
    CHECK(screen.shows("the int32 \"health\" cannot hold that value") &&
          unit.health != -1294967296);
    screen.click("-> Cart");
    CHECK(game.inspector.selected() == unit.target);
}

TEST(enums_are_lists_and_containers_grow_and_shrink) {
    Game game;
    Screen& screen = *game.screen;
    const Entity entity = game.world.spawn(Hero{});
    const Hero& hero = game.world.at<Hero>(entity);
    game.inspector.select(entity);
    screen.run(2);
    screen.click("Red");
    screen.click("Blue");
    screen.click(screen.valueOf("order"));
    screen.click("Point");
    screen.click(screen.valueOf("target"));
    screen.click(screen.valueOf("weights"));
    screen.click(screen.valueOf("scores"));
    screen.type("bob");
    CHECK(hero.team == Team::Blue && hero.order.index() == 2 && hero.target &&
          hero.weights.size() == 3 && hero.scores.count("bob") == 1);
    screen.click("weights");
    screen.click(screen.valueOf("[0]"));
    CHECK(hero.weights == std::vector<float>{2, 0});
    game.world.at<Hero>(entity).weights.resize(100000);
    screen.run(2);
    CHECK(screen.shows("100000 items") && screen.shows("[9]") && !screen.shows("[50]"));
}

TEST(entities_and_components_come_and_go) {
    Game game;
    Screen& screen = *game.screen;
    World& world = game.world;
    screen.drag(screen.at("1v1  Cart"), screen.at("0v1  Hero"));
    CHECK(world.parent(world.handle(1)) == game.hero && !screen.shows("1v1  Cart"));
    screen.click("0v1  Hero");
    screen.click("Clone");
    const Entity clone = game.inspector.selected();
    CHECK(clone != game.hero && world.entityCount() == 4 &&
          world.at<Name>(world.firstChild(clone)).text == "Cart");
    screen.click("New child");
    const Entity child = game.inspector.selected();
    screen.click("Add component");
    screen.click("Unit");
    screen.click("Add component");
    screen.type("Hero");
    CHECK(world.parent(child) == clone && world.at<Unit>(child).health == 100 &&
          world.has<Hero>(child));
    screen.click(ImVec2{Screen::rightEdge, screen.at("Unit").y});
    screen.click(beside(screen.at("Parent"), 70));
    screen.type("null");
    CHECK(!world.has<Unit>(child) && !world.parent(child));
    screen.click("Destroy");
    CHECK(!world.isValid(child) && screen.shows("Entity 4v1 is gone."));
    screen.click("New");
    CHECK(world.isValid(game.inspector.selected()) && world.entityCount() == 5);
}

TEST(a_search_finds_handles_names_and_components_in_a_large_world) {
    for (const auto& [typed, expected] :
         {std::pair{"needle", "Needle"}, {"poi", "Dot"}, {"1v1", "Cart"}}) {
        Game game;
        for (int at = 0; at < 50000; ++at) {
            game.world.spawn(Name{"Hay"});
        }
        game.world.spawn(Name{"Needle"});
        game.world.spawn(Name{"Dot"}, Point{});
        Screen& screen = *game.screen;
        screen.click("handle, name or component");
        screen.type(typed, false);
        screen.run(10);
        screen.click(beside(screen.at("Singletons"), 40, 17));
        CHECK(game.world.at<Name>(game.inspector.selected()).text == expected &&
              !screen.shows("0v1  Hero"));
    }
}

TEST(a_rewind_goes_back_shows_the_changes_and_resumes_from_there) {
    for (const bool drawsInSystem : {false, true}) {
        tessera::InspectorOptions options;
        options.record = true;
        Game game(options, drawsInSystem);
        Screen& screen = *game.screen;
        game.world.emplace<Point>(game.hero);
        const auto position = [&] { return game.world.at<Point>(game.hero).x; };
        screen.run(20);
        screen.click("Pause");
        const float paused = position();
        const std::size_t frames = game.inspector.recordedFrames();
        screen.run(5);
        CHECK(position() == paused && game.inspector.recordedFrames() == frames);
        screen.click("Step");
        CHECK(position() == paused + 1 && game.inspector.recordedFrames() == frames + 1);
        screen.click("Back");
        screen.click("Back");
        CHECK(position() == paused - 1);
        screen.click("Changes");
        CHECK(screen.shows("Point") &&
              screen.shows(std::to_string(static_cast<int>(paused) - 2) + ".0"));
        screen.click(beside(screen.at("frame ..."), 200));
        const float scrubbed = position();
        CHECK(scrubbed > 0 && scrubbed < paused - 5);
        screen.click("Resume");
        CHECK(position() == scrubbed + 2 &&
              game.inspector.recordedFrames() ==
                  frames - static_cast<std::size_t>(paused - position()));
    }
}

TEST(history_keeps_to_its_budget_and_says_what_cannot_be_recorded) {
    tessera::InspectorOptions options;
    options.historyBudget = 200000;
    Game game(options);
    Screen& screen = *game.screen;
    const std::size_t before = game.world.memoryUse();
    screen.click("Record");
    screen.run(200);
    CHECK(game.inspector.recordedFrames() > 2 && game.inspector.recordedFrames() < 100 &&
          game.world.memoryUse() < before + 260000);
    const Entity owner = game.world.spawn(std::make_unique<int>());
    screen.run(3);
    CHECK(screen.shows("Cannot record: type \"std::unique_ptr<int..."));
    game.world.destroy(owner);
    for (int at = 0; at < 20000; ++at) {
        game.world.spawn(Unit{});
    }
    screen.click("Record");
    CHECK(screen.shows("Cannot record: one frame takes..."));
}

TEST(a_load_a_detached_module_and_another_world_are_harmless) {
    tessera::InspectorOptions options;
    options.record = true;
    Game game(options);
    Screen& screen = *game.screen;
    screen.click("0v1  Hero");
    CHECK_DONE(load(game.world, saved(World())));
    screen.run(2);
    CHECK(screen.shows("Entity 0v1 is gone.") &&
          game.world.detachModule(tessera::thisModule()).status() == Status::Busy);
    game.inspector.clearHistory();
    CHECK_DONE(game.world.detachModule(tessera::thisModule()));
    screen.run(2);
    game.world = World();
    game.world.spawn(Point{});
    screen.run(2);
    CHECK(screen.shows("Point") && game.inspector.recordedFrames() == 2);
}

TEST(types_and_systems_are_listed_and_a_system_can_be_paused) {
    Game game;
    Screen& screen = *game.screen;
    game.world.spawn(Point{}, Depth{}, Frozen{});
    screen.click("Types");
    CHECK(screen.shows("Depth") && screen.shows("packed") && screen.shows("tag"));
    screen.click("Systems");
    screen.click(ImVec2{screen.at("Paused").x + 4, screen.at("walk").y});
    CHECK(game.world.findSystem("walk")->paused &&
          game.world.findSystem("walk")->total_seconds > 0);
}

enum class Odd { First, Second };
template <>
struct tessera::FieldTraits<Odd> {
    static constexpr tsr_enumerator enumerators[] = {{"%s##one", 0}, {"%n###two", 1}};
};
struct Oddities {
    Odd odd = Odd::First;
    std::map<std::string, int> keys{{"a###%s", 1}, {"b###%s", 2}};
};
TESSERA_FIELDS(Oddities, odd, keys);

TEST(a_name_with_a_format_or_a_hidden_id_is_shown_as_it_is) {
    Game game;
    Screen& screen = *game.screen;
    CHECK_DONE(game.world.registerComponent<Oddities>("T%s##x"));
    game.world.addSystem({"S%d##y"}, [] {});
    game.world.at<Name>(game.hero).text = "%s%s##hero";
    game.world.at<Unit>(game.hero).target = game.hero;
    screen.run(2);
    screen.click("0v1  %s%s##hero");
    screen.click("Add component");
    screen.click("T%s##x");
    screen.click("%s##one");
    screen.click("%n###two");
    screen.click("keys");
    screen.click(screen.valueOf("[\"b###%s\"]"));
    const Oddities& oddities = game.world.at<Oddities>(game.hero);
    CHECK(oddities.odd == Odd::Second && oddities.keys.size() == 1 &&
          oddities.keys.begin()->second == 1);
    CHECK(screen.shows("T%s##x") && screen.shows("-> %s%s##hero") && screen.shows("%n###two"));
    screen.click("Types");
    CHECK(screen.shows("T%s##x"));
    screen.click("Systems");
    CHECK(screen.shows("S%d##y"));
}
