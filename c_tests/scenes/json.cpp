// Scenes as JSON: what is written, what editors and people make of it, and what is refused.
#include <cmath>
#include <cstring>
#include <limits>

#include "scene_values.hpp"

namespace {

struct Layer {
    int z = 0;
    static bool SortCompare(const Layer& a, const Layer& b) { return a.z < b.z; }
};
TESSERA_FIELDS(Layer, z);

World sceneWorld() {
    World world;
    CHECK(world.registerComponent<Unit>("Unit") && world.registerComponent<Frozen>("Frozen") &&
          world.registerComponent<Layer>("Layer"));
    return world;
}

std::string replaced(std::string text, const std::string& old, const std::string& with) {
    for (std::size_t at = text.find(old); at != std::string::npos;
         at = text.find(old, at + with.size())) {
        text.replace(at, old.size(), with);
    }
    return text;
}

std::vector<std::string> linesOf(const std::string& text) {
    std::vector<std::string> lines;
    std::istringstream in(text);
    for (std::string line; std::getline(in, line);) {
        lines.push_back(line);
    }
    return lines;
}

const char* const smallScene = R"({
  "tessera": 1,
  "entities": [
    {
      "id": 0,
      "components": {
        "Point": {
          "x": 0.1,
          "y": 2.0
        }
      }
    },
    {
      "id": 1,
      "parent": 0,
      "active": false,
      "disabled": [
        "Frozen"
      ],
      "components": {
        "Frozen": {},
        "Unit": {
          "name": "Zoë",
          "health": 100,
          "flying": false,
          "target": 0
        }
      }
    }
  ]
}
)";

} // namespace

TEST(a_scene_is_indented_text) {
    World world = sceneWorld();
    const Entity root = world.spawn(Point{0.1F, 2});
    const Entity child = world.spawn(Unit{"Zoë", 100, false, root}, Frozen{}, Cache{});
    CHECK(world.setParent(child, root) && world.disable<Frozen>(child) &&
          world.setActive(child, false));
    CHECK_STR_EQ(json(world).c_str(), smallScene);
}

TEST(a_loaded_scene_saves_as_the_same_text_and_one_value_is_one_line) {
    World world = sceneWorld();
    std::vector<Entity> all;
    all.reserve(600);
    for (int at = 0; at < 600; ++at) {
        all.push_back(world.spawn(Layer{at % 17}));
    }
    world.emplace<Hero>(all[5], heroKnowing(all[3]));
    world.emplace<Hero>(all[6], heroKnowing(all[4]));
    world.emplaceSingleton<Point>();
    world.destroy(all[3]);
    world.destroy(&all[300], 300);
    world.setParent(all[9], world.spawn(Unit{}));
    world.setParent(all[2], world.parent(all[9]));
    CHECK(world.reserveIndices(900, 10) && world.createAt(all[400]) && world.sort<Layer>());
    const std::string text = json(world);
    World loaded = sceneWorld();
    CHECK_DONE(loadJson(loaded, text));
    CHECK_DONE(loaded.validate());
    CHECK(json(loaded) == text && loaded.checksum() == world.checksum() &&
          knows(loaded.at<Hero>(all[5]), all[3]));
    CHECK_CONTAINS(text.c_str(), "\"team\": \"Blue\"");

    loaded.at<Hero>(all[6]).scores["bob"] = 4;
    const std::vector<std::string> before = linesOf(text);
    const std::vector<std::string> after = linesOf(json(loaded));
    CHECK(before.size() == after.size());
    int changed = 0;
    for (std::size_t at = 0; at < before.size(); ++at) {
        changed += before[at] != after[at] ? 1 : 0;
    }
    CHECK(changed == 1);

    // An edit of a value that the order depends on is noticed.
    CHECK_DONE(loadJson(loaded, replaced(text, "\"z\": 0", "\"z\": 99")));
    loaded.update(0);
    CHECK(loaded.eachInOrder<Layer>(
        [last = 0](Layer& layer) mutable { CHECK(std::exchange(last, layer.z) <= layer.z); }));
}

TEST(a_scene_edited_by_hand_loads_with_defaults) {
    const char* text = R"({"entities": [
        {"components": {"Unit": {"target": "boss", "health": 7.0}}, "parent": "boss", "id": "minion"},
        {"id": "boss", "components": {"Point": {"x": 1}, "Hero": {"team": 5, "corners": [{"x": 1e1}], "target": 0}}},
        {"id": 0}, {}]})";
    World world = sceneWorld();
    std::map<std::string, Entity> named;
    const auto note = [&](const char* name, Entity entity) { named[name] = entity; };
    CHECK_DONE(loadJson(world, text, {}, note));
    for (const std::size_t count : {4U, 8U}) {
        const Unit& minion = world.at<Unit>(named.at("minion"));
        const Hero& boss = world.at<Hero>(minion.target);
        CHECK(world.entityCount() == count && minion.health == 7 &&
              minion.target == named.at("boss") && world.parent(named["minion"]) == minion.target);
        CHECK(world.at<Point>(minion.target).x == 1 && world.at<Point>(minion.target).y == 1 &&
              boss.weights.size() == 2);
        CHECK(boss.team == Team::Blue && boss.corners[0].x == 10 && boss.corners[1].y == 1 &&
              world.isValid(boss.target.value_or(Entity())));
        std::istringstream in(text);
        in.exceptions(std::ios::failbit | std::ios::badbit);
        CHECK_DONE(world.mergeJson(in, {}, note));
    }
}

TEST(a_file_as_editors_save_it_loads_like_a_clean_one) {
    const std::string clean = smallScene;
    std::string little = "\xFF\xFE";
    std::string big = "\xFE\xFF";
    for (const char letter : replaced(clean, "ë", "\xEB")) {
        little += {letter, '\0'};
        big += {'\0', letter};
    }
    for (const std::string& text :
         {"\xEF\xBB\xBF" + clean, replaced(clean, "\n", "\r\n"), replaced(clean, "  ", "\t"),
          clean.substr(0, clean.size() - 1), little, big, replaced(clean, "ë", "\\u00eb")}) {
        World world = sceneWorld();
        CHECK_DONE(loadJson(world, text));
        CHECK_STR_EQ(json(world).c_str(), smallScene);
    }
    World world = sceneWorld();
    CHECK_REFUSED(
        loadJson(world, replaced(clean, "ë", "\xEB")), Status::Corrupt,
        "line 23, column 22, at entities[1].components.Unit.name: these bytes are not UTF-8");
    CHECK_REFUSED(loadJson(world, little.substr(0, little.size() - 1)), Status::Corrupt,
                  "not UTF-16LE");
    CHECK_REFUSED(loadJson(world, replaced(little.substr(2), "\xEB", "e")), Status::Corrupt,
                  "byte order mark");
    CHECK_REFUSED(loadJson(world, saved(world)), Status::Corrupt, "a binary save");
}

TEST(bad_input_gets_its_place_and_changes_nothing) {
    const struct {
        const char* old;
        const char* with;
        Status status;
        const char* message;
    } edits[] = {
        {"\"Point\"", "\"Piont\"", Status::UnknownType,
         "line 7, column 9, at entities[0].components.Piont: type \"Piont\" is not registered"},
        {"health", "helth", Status::Mismatch,
         "line 24, column 11, at entities[1].components.Unit.helth: type \"Unit\" has no field "
         "\"helth\""},
        {"\"health", "                                        \"helth", Status::Mismatch,
         "line 24, column 51, at entities[1].components.Unit.helth"},
        {"health\"", "health", Status::Corrupt,
         "line 24, column 23, at entities[1].components.Unit"},
        {"\"y\"", "\"x\"", Status::Mismatch,
         "line 9, column 11, at entities[0].components.Point.x: this key is repeated"},
        {"\"Frozen\": {}", "\"Unit\": {}", Status::Mismatch,
         "line 22, column 9, at entities[1].components.Unit: this key is repeated"},
        {"\"id\": 1", "\"id\": 0", Status::Mismatch,
         "line 14, column 13, at entities[1].id: this id is repeated"},
        {"\"id\": 1", "\"id\": 2000000000", Status::Limit,
         "at entities[1].id: this is past the world's limit"},
        {"100", "2147483648", Status::Mismatch,
         "line 24, column 21, at entities[1].components.Unit.health: \"2147483648\" is out of the "
         "range of int32"},
        {"100", "1.5", Status::Mismatch, "out of the range of int32"},
        {"0.1", "1e39", Status::Mismatch, "out of the range of float"},
        {"0.1", "-Infinity", Status::Corrupt, "Point.x: NaN and Infinity need quotes"},
        {"\"x\"", "'x'", Status::Corrupt, "JSON strings take double quotes"},
        {"0.1", "[]", Status::Mismatch, "Point.x: expected float, and found an array"},
        {"\"target\": 0", "\"target\": \"bob\"", Status::Mismatch,
         "line 26, column 21, at entities[1].components.Unit.target: no entity of the scene has "
         "the id \"bob\""},
        {"\"id\": 0,", "\"id\": 0, \"parent\": 1,", Status::Cycle,
         "at entities[1].parent: this makes the entity its own ancestor"},
        {"\"active\"", "\"activ\"", Status::Mismatch, "at entities[1].activ: this key is none of"},
        {"\"Frozen\"\n", "\"Point\"\n", Status::Mismatch,
         "at entities[1].disabled[0]: the entity has no such component"},
        {"\"Frozen\": {}", "\"Hero\": {\"team\": \"Bleu\"}", Status::Mismatch,
         "Hero.team: the enum has no enumerator \"Bleu\""},
        {"\"Frozen\": {}", "\"Hero\": {\"scores\": {\"a\": 1, \"a\": 2}}", Status::Mismatch,
         "column 37, at entities[1].components.Hero.scores.a: this key is repeated"},
        {"\"Frozen\": {}", "\"Hero\": {\"order\": {\"Pt\": {}}}", Status::Mismatch,
         "no alternative \"Pt\""},
        {"\"Frozen\": {}", "\"Hero\": {\"tag\": \"123456789\"}", Status::Mismatch,
         "Hero.tag: this is too long"},
        {"\"Frozen\": {}", "\"Hero\": {\"corners\": [{}, {}, {}]}", Status::Mismatch,
         "corners[2]: the array has only 2"},
        {"Zoë", "\\ud800", Status::Corrupt, "Unit.name: this string has half of a surrogate pair"},
        {"0.1,", "\"\\u\"1,2", Status::Corrupt, "entities[0].components.Point: invalid escape"},
        {"2.0", "2.0,", Status::Corrupt,
         "line 10, column 9, at entities[0].components.Point: JSON allows no trailing comma"},
        {"\"Frozen\"\n", "\"Frozen\",\n", Status::Corrupt, "JSON allows no trailing comma"},
        {"2.0", "2.0 // two", Status::Corrupt,
         "line 9, column 20, at entities[0].components.Point: JSON has no comments"},
        {"0.1", "/* x */ 0.1", Status::Corrupt,
         "line 8, column 16, at entities[0].components.Point.x: JSON has no comments"},
        {"{\n  \"tessera", "// mine\n{\"tessera", Status::Corrupt,
         "line 1, column 1, at the top: JSON has no comments"},
        {"0.1,", "0.1", Status::Corrupt,
         "line 9, column 11, at entities[0].components.Point: expected `,` or `}`"},
        {"  ]\n}\n", "", Status::Corrupt, "at entities[2]: the input ends too soon"},
        {"\"tessera\": 1", "\"more\": 0, \"tessera\": 2", Status::NewerVersion,
         "the scene has format 2"},
    };
    World world = sceneWorld();
    world.spawn(heroKnowing({}));
    const std::string before = saved(world);
    for (const auto& edit : edits) {
        const std::string text = replaced(smallScene, edit.old, edit.with);
        CHECK_REFUSED(loadJson(world, text), edit.status, edit.message);
        std::istringstream in(text);
        CHECK(world.mergeJson(in).status() == edit.status && saved(world) == before);
    }
    CHECK_REFUSED(loadJson(world, " \n"), Status::Corrupt, "the input is empty");
    CHECK_REFUSED(loadJson(world, "{}"), Status::Mismatch, "a scene needs \"entities\"");
    CHECK_REFUSED(loadJson(world, std::string(1000000, '[')), Status::Limit,
                  "line 1, column 201, at [0][0]");
    CHECK_REFUSED(loadJson(world, smallScene, {false, 1000}), Status::Limit,
                  "more than the limit of 1000 bytes");
}

TEST(unknown_types_and_fields_can_be_skipped) {
    World world = sceneWorld();
    std::string skipped;
    const std::string text = replaced(replaced(smallScene, "Frozen", "Thawed"), "health", "mana");
    CHECK_DONE(loadJson(world, text, {true}, [&](const tsr_skipped& it) {
        skipped += std::string(it.name) + "." + it.field + " ";
    }));
    CHECK(world.count<Unit>() == 1 && skipped == "Thawed. Unit.mana ");
}

struct Awkward {
    std::array<float, 7> floats;
    std::array<double, 4> doubles;
    std::int64_t lowest;
    std::uint64_t highest;
    std::vector<std::string> texts;
    std::map<std::string, std::optional<Entity>> keys;
};
TESSERA_FIELDS(Awkward, floats, doubles, lowest, highest, texts, keys);

TEST(awkward_values_are_valid_json_and_come_back_with_the_same_bits) {
    using Float = std::numeric_limits<float>;
    const Awkward awkward{
        {Float::quiet_NaN(), -std::nanf("5"), Float::infinity(), -Float::infinity(), -0.0F,
         Float::denorm_min(), 7.038531e-26F},
        {std::nan("7"), -0.0, 1.7976931348623157e308, 0.1 + 0.2},
        INT64_MIN,
        (1ULL << 53) + 1,
        {"\"quoted\"\n\t\\", "caf\xE9 \xFF\xFE", std::string("a\0b", 3), "NaN", "\xED\xA0\x80", ""},
        {{"\xFF", Entity()}, {"fine", std::nullopt}}};
    World world = worldWith("a \"name\"\n", awkward);
    const std::string text = json(world);
    for (const char* part :
         {R"("a \"name\"\n": {)", "\"NaN\"", "\"-Infinity\"", "-0.0", "\"9007199254740993\"",
          R"(["caf", 233, " ", 255, 254])", R"("a\u0000b")"}) {
        CHECK_CONTAINS(text.c_str(), part);
    }
    const tessera::Checksum before = world.checksum();
    CHECK_DONE(loadJson(world, text));
    CHECK(world.checksum() == before && json(world) == text);
}

TEST(a_type_that_json_cannot_hold_is_refused_before_a_byte_is_written) {
    std::ostringstream out;
    CHECK_REFUSED(worldWith("Position", Position{}).saveJson(out), Status::NotSavable,
                  "\"Position\" is not transient, but lists no fields");
    CHECK_REFUSED(worldWith("Journal", Journal{}).saveJson(out), Status::NotSavable,
                  "\"Journal\" is not transient, but has a serializer");
    CHECK_REFUSED(worldWith(nullptr, Unit{}).saveJson(out), Status::NotSavable,
                  "has no registered name");
    CHECK_REFUSED(worldWith("\xFF", Unit{}).saveJson(out), Status::NotSavable, "not UTF-8");
    CHECK(out.str().empty());
}

TEST(loading_a_scene_leaves_systems_alone) {
    World world = sceneWorld();
    int runs = 0;
    world.addSystem<Point>({"count"}, [&](Point&) { ++runs; });
    CHECK_DONE(loadJson(world, smallScene));
    world.update(1);
    CHECK(runs == 1);
}
