// Fields that form a tree: in saves and the checksum, as types change, and by path.
#include <fstream>
#include <memory>

#include "scene_values.hpp"

TEST(every_kind_of_field_survives_a_save) {
    World world;
    const Entity other = world.create();
    const Entity hero = world.spawn(heroKnowing(other));
    world.emplaceSingleton<Hero>(heroKnowing(hero));
    World loaded;
    CHECK_DONE(load(loaded, saved(world)));
    CHECK(knows(loaded.at<Hero>(hero), other) && knows(*loaded.singleton<Hero>(), hero));
    CHECK(loaded.checksum() == world.checksum() && saved(loaded) == saved(world));
    CHECK(saved(world)[8] == 2);
}

/// What version-2.tsr was saved from: a tree of each kind of node, and every extension.
World sampleWorld() {
    World world;
    const Entity old = world.create();
    world.destroy(old);
    world.destroy(world.create());
    CHECK(world.createAt(old) && world.reserveIndices(10, 5) && world.setFixedStep(0.25F) &&
          world.update(0.625F));
    CHECK(world.setActive(world.spawn(heroKnowing(old)), false));
    return world;
}

TEST(the_sample_of_version_2_loads_whole) {
    const std::string here = __FILE__;
    std::ifstream in(here.substr(0, here.rfind('/')) + "/version-2.tsr", std::ios::binary);
    World world;
    CHECK_DONE(world.load(in));
    CHECK(knows(world.at<Hero>(world.handle(1)), world.handle(0)) &&
          saved(world) == saved(sampleWorld()));
    CHECK(world.checksum().value() == 0xa9eeec7708a1790aULL && world.fixedAlpha() == 0.5F);
}

TEST(a_merge_remaps_handles_inside_containers) {
    World scene;
    const Entity other = scene.create();
    const Entity dead = scene.create();
    scene.spawn(heroKnowing(other));
    scene.spawn(heroKnowing(dead));
    scene.destroy(dead);
    World world;
    world.create();
    std::vector<Entity> made;
    std::istringstream in(saved(scene));
    CHECK_DONE(world.merge(in, {}, [&](Entity, Entity created) { made.push_back(created); }));
    CHECK(made.size() == 3 && made[0] != other);
    CHECK(knows(world.at<Hero>(made[1]), made[0]) && knows(world.at<Hero>(made[2]), Entity()));
}

TEST(a_queued_stand_in_is_resolved_inside_containers) {
    World world;
    tessera::Commands commands = world.makeCommands();
    commands.spawn(heroKnowing(commands.spawn(Point{})));
    CHECK(world.apply(commands));
    world.each<Hero>([&](Hero& hero) {
        CHECK(world.has<Point>(hero.items[0].maker) && knows(hero, hero.items[0].maker));
    });
    CHECK(world.count<Hero>() == 1);
}

struct Hashed {
    std::unordered_map<std::string, std::unordered_set<int>> groups;
};
TESSERA_FIELDS(Hashed, groups);

TEST(a_hash_map_filled_in_two_orders_gives_one_save_and_checksum) {
    Hashed rising;
    Hashed falling;
    falling.groups.reserve(5000);
    for (int at = 0; at < 300; ++at) {
        rising.groups[std::to_string(at % 40)].insert(at - 150);
        falling.groups[std::to_string((299 - at) % 40)].insert(149 - at);
    }
    CHECK(rising.groups == falling.groups &&
          rising.groups.begin()->first != falling.groups.begin()->first);
    const World first = worldWith("Hashed", rising);
    const World second = worldWith("Hashed", falling);
    CHECK(saved(first) == saved(second) && json(first) == json(second) &&
          first.checksum() == second.checksum());
}

enum class Bare : std::uint8_t { Red, Blue = 5 };
struct Unnamed {
    Bare team;
    int rank;
};
TESSERA_FIELDS(Unnamed, team, rank);
struct Labelled {
    Team team;
    int rank;
};
TESSERA_FIELDS(Labelled, team, rank);

TEST(naming_an_enum_changes_no_checksum_and_old_saves_load) {
    World before = worldWith("T", Unnamed{Bare::Blue, 3});
    World after = worldWith("T", Labelled{Team::Blue, 3});
    const std::string newer = saved(after);
    CHECK(before.checksum() == after.checksum() && saved(before)[8] == 1);
    CHECK_DONE(load(after, saved(before)));
    CHECK_DONE(load(before, newer));
    CHECK(after.at<Labelled>(after.handle(0)).team == Team::Blue &&
          before.checksum() == after.checksum());
    CHECK(after.typeFields(after.typeId<Labelled>())[0].kind == TSR_FIELD_UINT8);
}

namespace before {
enum class Mood : std::uint8_t { Calm, Angry, Gone };
TESSERA_ENUM(Mood, Calm, Angry, Gone);
struct Entry {
    std::int16_t count;
    std::map<int, std::string> dropped;
    Mood mood;
};
TESSERA_FIELDS(Entry, count, dropped, mood);
struct Bag {
    std::vector<Entry> entries;
    std::set<int> keys;
    std::variant<int, std::string, Point> choice;
    std::vector<Dialogue> gone;
};
TESSERA_FIELDS(Bag, entries, keys, choice, gone);
} // namespace before

namespace after {
enum class Mood { Sleepy, Angry = 7, Calm = 2 };
TESSERA_ENUM(Mood, Sleepy, Angry, Calm);
struct Entry {
    Mood mood = Mood::Sleepy;
    std::optional<int> added = 4;
    double count = 0;
};
TESSERA_FIELDS(Entry, mood, added, count);
struct Bag {
    std::variant<std::int64_t, Point> choice;
    std::vector<std::int64_t> keys;
    std::deque<Entry> entries;
};
TESSERA_FIELDS(Bag, choice, keys, entries);
} // namespace after

TEST(fields_inside_containers_can_be_added_removed_and_widened) {
    before::Bag old{{{-3, {{1, "a"}}, before::Mood::Angry}, {4, {}, before::Mood::Calm}},
                    {9, -2},
                    Point{5, 6},
                    {{"x", {{"y", {}}}}}};
    World world = worldWith("Bag", after::Bag{});
    std::string skipped;
    std::istringstream in(saved(worldWith("Bag", old)));
    CHECK_DONE(
        world.load(in, {}, [&](const tsr_skipped& it) { skipped += std::string(it.field) + " "; }));
    const auto& bag = world.at<after::Bag>(world.handle(0));
    CHECK(bag.entries.size() == 2 && bag.entries[0].count == -3 && bag.entries[0].added == 4);
    CHECK(bag.entries[0].mood == after::Mood::Angry && bag.entries[1].mood == after::Mood::Calm);
    CHECK(bag.keys == std::vector<std::int64_t>{-2, 9} && std::get<Point>(bag.choice).y == 6);
    CHECK_STR_EQ(skipped.c_str(), "entries[].dropped gone ");

    old.choice = 8;
    CHECK_DONE(load(world, saved(worldWith("Bag", old))));
    CHECK(std::get<0>(world.at<after::Bag>(world.handle(0)).choice) == 8);
    old.choice = "text";
    CHECK_REFUSED(load(world, saved(worldWith("Bag", old))), Status::Mismatch,
                  "alternative \"string\", which is gone");
    old.entries[1].mood = before::Mood::Gone;
    CHECK_REFUSED(load(world, saved(worldWith("Bag", old))), Status::Mismatch,
                  "enumerator \"Gone\", which is gone");
}

TEST(an_unknown_type_with_containers_is_skipped) {
    World world;
    world.spawn(Point{3, 4});
    CHECK_DONE(world.registerComponent<before::Bag>("Unknown"));
    world.spawn(before::Bag{{{1, {{1, "a"}}, {}}}, {1}, "text", {{"x", {{"y", {}}}}}});
    World other;
    CHECK_DONE(load(other, saved(world), {true}));
    CHECK(other.entityCount() == 2 && other.count<Point>() == 1);
}

TEST(values_nested_past_the_limit_are_refused_and_those_below_it_load) {
    for (const int depth : {49, 50, 51}) {
        Dialogue root;
        Dialogue* last = &root;
        for (int level = 0; level < depth; ++level) {
            last = &last->replies.emplace_back();
        }
        World world = worldWith("Dialogue", root);
        std::ostringstream out;
        if (depth <= 50) {
            CHECK_DONE(load(world, saved(world)));
            CHECK_DONE(loadJson(world, json(world)));
        } else {
            CHECK_REFUSED(world.save(out), Status::Limit, "nested more than 100 deep");
            CHECK_REFUSED(world.saveJson(out), Status::Limit, "nested more than 100 deep");
        }
    }
}

TEST(elements_count_against_the_memory_limit) {
    Hero hero;
    hero.weights.resize(100000);
    World world;
    world.spawn(hero);
    CHECK_REFUSED(load(world, saved(world), {false, 300000}), Status::Limit, "more than the limit");
    CHECK_DONE(load(world, saved(world), {false, 600000}));
    CHECK(world.at<Hero>(world.handle(0)).weights.size() == 100000);
}

/// As other libraries have them.
class Vector3 {
public:
    float& operator[](int at) { return values_[at]; }

private:
    float values_[3] = {};
};
template <class T>
class Array {
public:
    int Num() const { return static_cast<int>(items_.size()); }
    void SetNum(int count) { items_.resize(static_cast<std::size_t>(count)); }
    T* GetData() { return items_.data(); }

private:
    std::vector<T> items_;
};
enum Key : short { Escape = -1, Enter = 300 };

template <>
struct tessera::FieldTraits<Vector3> {
    using As = float[3];
};
template <class T>
struct tessera::FieldTraits<Array<T>> {
    using Element = T;
    static std::size_t size(const Array<T>& array) { return static_cast<std::size_t>(array.Num()); }
    static void resize(Array<T>& array, std::size_t size) { array.SetNum(static_cast<int>(size)); }
    static T* data(Array<T>& array) { return array.GetData(); }
};
template <>
struct tessera::FieldTraits<Key> {
    static constexpr tsr_enumerator enumerators[] = {{"Escape", Escape}, {"Enter", Enter}};
};

struct Route {
    Array<Vector3> stops;
    Key key = Escape;
};
TESSERA_FIELDS(Route, stops, key);

TEST(types_of_other_libraries_can_be_described) {
    Route route;
    route.stops.SetNum(2);
    route.stops.GetData()[1][2] = 7;
    World world = worldWith("Route", route);
    CHECK_CONTAINS(json(world).c_str(), "\"key\": \"Escape\"");
    CHECK_DONE(load(world, saved(world)));
    CHECK_DONE(loadJson(world, json(world)));
    CHECK_DONE(world.eraseField(world.handle(0), world.typeId<Route>(), "stops[0]"));
    auto& loaded = world.at<Route>(world.handle(0));
    CHECK(loaded.stops.Num() == 1 && loaded.stops.GetData()[0][2] == 7 && loaded.key == Escape);
}

struct Tuned {
    int level = 3;
};
struct Built {
    Built() : level(std::rand() % 1 + 3) {}
    int level;
};

TEST(a_type_is_found_by_name_and_added_with_its_defaults) {
    World world;
    const Entity entity = world.create();
    int added = 0;
    CHECK(std::as_const(world).typeNamed("Hero") == TSR_NO_TYPE &&
          world.typeNamed("Nobody") == TSR_NO_TYPE);
    const tessera::TypeId type = world.typeNamed(std::string("Hero"));
    world.onAdd<Hero>([&](Entity, Hero&) { ++added; });
    CHECK(world.emplaceDefault(entity, type) == world.get<Hero>(entity));
    CHECK(world.at<Hero>(entity).weights.size() == 2 && added == 1);
    CHECK(world.tryEmplaceDefault(entity, type).status() == Status::AlreadyPresent);
    CHECK(world.emplaceDefault(entity, TSR_NO_TYPE) == nullptr &&
          world.emplaceDefault({}, type) == nullptr);

    CHECK(world.emplaceDefault(entity, *world.useComponent<Tuned>()) &&
          world.at<Tuned>(entity).level == 3);
    CHECK(world.emplaceDefault(entity, *world.useComponent<Frozen>()) &&
          world.emplaceDefault(entity, *world.useComponent<Depth>()));
    CHECK_REFUSED(world.tryEmplaceDefault(entity, *world.useComponent<Built>()),
                  Status::Unsupported, "has no default value");
}

TEST(fields_are_read_and_written_by_path) {
    World world;
    const Entity other = world.create();
    const Entity entity = world.spawn(heroKnowing(other));
    const tessera::TypeId type = world.typeNamed("Hero");
    const Hero& hero = world.at<Hero>(entity);
    int updates = 0;
    world.onUpdate<Hero>([&](Entity, Hero&) { ++updates; });

    CHECK(*world.getField<double>(entity, type, "corners[1].x") == 3 &&
          *world.getField<int>(entity, type, "scores[al]") == -1);
    CHECK(*world.getField<Entity>(entity, type, "order.list[0]") == other &&
          *world.getField<Team>(entity, type, "cells[{2, -1}]") == Team::Blue);
    CHECK(*world.getField<std::string_view>(entity, type, "team") == "Blue" &&
          *world.getField<std::string_view>(entity, type, "tag") == "ace");
    CHECK(*world.fieldLength(entity, type, "marks[Blue]") == 2 &&
          *world.getField<float>(entity, type, "threat[0v1]") == 0.5F);

    CHECK_DONE(world.setField(entity, type, "weights[0]", 0.3));
    CHECK_DONE(world.setField(entity, type, "items[1].name", "long enough to be allocated"));
    CHECK_DONE(world.setField(entity, type, "items[1].count", "12"));
    CHECK_DONE(world.setField(entity, type, "team", "Red"));
    CHECK_DONE(world.setField(entity, type, "tag", "7 chars"));
    CHECK_DONE(world.setField(entity, type, "target.value", entity));
    CHECK_DONE(world.setField(entity, type, "order", "Point"));
    CHECK_DONE(world.setField(entity, type, "order.Point.x", 2));
    CHECK_DONE(world.resizeField(entity, type, "items", 3));
    CHECK_DONE(world.eraseField(entity, type, "items[0]"));
    CHECK_DONE(world.insertField(entity, type, R"(scores["a\"]\xff"])"));
    CHECK_DONE(world.eraseField(entity, type, "marks[Blue][-5]"));
    CHECK(updates == 12 && hero.weights[0] == 0.3F && hero.items.size() == 2 &&
          hero.items[0].count == 12 && hero.items[1].count == 1);
    CHECK(hero.team == Team::Red && hero.target == entity && std::get<Point>(hero.order).x == 2 &&
          std::string(hero.tag) == "7 chars");
    CHECK(hero.scores.count("a\"]\xff") == 1 &&
          hero.marks.at(Team::Blue) == std::set<std::int64_t>{9});

    world.emplaceSingleton<Point>();
    CHECK_DONE(world.setField(tessera::singletonOwner, world.typeNamed("Point"), "x", 4));
    CHECK(world.singleton<Point>()->x == 4);
}

TEST(a_bad_path_or_value_gets_a_message_and_changes_nothing) {
    World world;
    const Entity entity = world.spawn(heroKnowing({}), Position{});
    const tessera::TypeId type = world.typeNamed("Hero");
    const tessera::Checksum before = world.checksum();
    world.onUpdate<Hero>([](Entity, Hero&) { CHECK(false); });
    CHECK_REFUSED(world.setField(entity, type, "items[0].cuont", 1), Status::UnknownName,
                  "the struct \"items[0]\" has no \".cuont\"");
    CHECK_REFUSED(world.setField(entity, type, "items[2].count", 1), Status::Absent,
                  "does not hold \"[2].count\"");
    CHECK_REFUSED(world.setField(entity, type, "items[x]", 1), Status::InvalidArgument, "no sense");
    CHECK_REFUSED(world.setField(entity, type, "items[0].count", 1.5), Status::OutOfRange,
                  "cannot hold");
    CHECK_REFUSED(world.setField(entity, type, "weights[0]", 1e300), Status::OutOfRange,
                  "cannot hold");
    CHECK_REFUSED(world.setField(entity, type, "tag", "8 chars."), Status::OutOfRange,
                  "cannot hold");
    CHECK_REFUSED(world.setField(entity, type, "team", "Green"), Status::UnknownName,
                  "no such name");
    CHECK_REFUSED(world.setField(entity, type, "target", entity), Status::Mismatch, "\"value\"");
    CHECK_REFUSED(world.setField(entity, type, "order.Point.x", 1), Status::Absent,
                  "does not hold");
    CHECK_REFUSED(world.setField(entity, type, "marks[Blue][9]", 1), Status::Unsupported,
                  "is in a key");
    CHECK_REFUSED(world.insertField(entity, type, "scores[al]"), Status::AlreadyPresent,
                  "there already");
    CHECK_REFUSED(world.insertField(entity, type, "marks[Red][1]"), Status::Absent,
                  "does not hold");
    CHECK_REFUSED(world.resizeField(entity, type, "target", 2), Status::OutOfRange, "length");
    CHECK_REFUSED(world.eraseField(entity, type, "corners[0]"), Status::Mismatch, "in no list");
    CHECK_REFUSED(world.setField(entity, world.typeId<Position>(), "x", 1), Status::Unsupported,
                  "lists no fields");
    CHECK(world.getField<std::uint8_t>(entity, type, "scores[al]").status() == Status::OutOfRange);
    CHECK(world.getField<int>({}, type, "team").status() == Status::Stale &&
          world.checksum() == before);
}

TEST(a_walk_reaches_every_field_by_the_path_that_it_is_given) {
    World world;
    const Entity entity = world.spawn(heroKnowing(world.create()));
    const tessera::TypeId type = world.typeNamed("Hero");
    std::string leaves;
    for (std::vector<std::string> open{""}; !open.empty();) {
        const std::string path = open.back();
        open.pop_back();
        CHECK_DONE(world.eachField(entity, type, path, [&](const tsr_field_info& field) {
            CHECK(*world.fieldLength(entity, type, field.path) == field.length ||
                  field.kind == TSR_FIELD_STRING);
            leaves +=
                std::string(field.path) + "=" + field.text.bytes + (field.is_key ? "! " : " ");
            open.insert(open.end(), field.length != 0 ? 1 : 0, field.path);
        }));
    }
    for (const char* leaf :
         {"team=Blue ", "tag=ace ", "grid[0][1]=false ", "maybe.value= ", "order=list ",
          "scores[\"al\"]=-1 scores[\"bob\"]=3", "friends[0v1]=0v1! ", "cells[{2, -1}]=Blue",
          "talk.replies[0].replies[0].line=bye", "weights[0]=0.1 "}) {
        CHECK_CONTAINS(leaves.c_str(), leaf);
    }
}
