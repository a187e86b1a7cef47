// Component types with every kind of field, and helpers for writing them as JSON.
#ifndef TESSERA_TESTS_SCENE_VALUES_HPP
#define TESSERA_TESTS_SCENE_VALUES_HPP

#include <array>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include "saved_values.hpp"

enum class Team : std::uint8_t { Red, Blue = 5 };
TESSERA_ENUM(Team, Red, Blue);

struct Point {
    float x = 0;
    float y = 1;
};
TESSERA_FIELDS(Point, x, y);

struct Item {
    std::string name;
    int count = 1;
    Entity maker;
};
TESSERA_FIELDS(Item, name, count, maker);

struct Dialogue {
    std::string line;
    std::vector<Dialogue> replies;
};
TESSERA_FIELDS(Dialogue, line, replies);

struct Hero {
    Team team = Team::Red;
    char tag[8] = "new";
    std::array<Point, 2> corners{};
    std::vector<Item> items;
    std::vector<float> weights{1, 2};
    std::list<std::deque<bool>> grid;
    std::optional<Entity> target;
    std::optional<std::optional<int>> maybe;
    std::pair<int, std::string> badge;
    std::variant<std::monostate, int, Point, std::vector<Entity>> order;
    std::map<std::string, int> scores;
    std::unordered_map<Entity, float> threat;
    std::map<std::pair<int, int>, Team> cells;
    std::unordered_map<Team, std::set<std::int64_t>> marks;
    std::unordered_set<Entity> friends;
    Dialogue talk;
};
TESSERA_FIELDS(Hero, team, tag, corners, items, weights, grid, target, maybe, badge, order, scores,
               threat, cells, marks, friends, talk);

/// Fills every field, and each that can hold a handle with `other`.
inline Hero heroKnowing(Entity other) {
    Hero hero{Team::Blue,
              "ace",
              {{{1, 2}, {3, 4}}},
              {{"sword", 2, other}, {"rope", 3, {}}},
              {0.1F},
              {{true, false}, {}},
              other,
              {},
              {7, "gold"},
              std::vector<Entity>{other},
              {{"bob", 3}, {"al", -1}},
              {{other, 0.5F}},
              {{{2, -1}, Team::Blue}},
              {{Team::Blue, {-5, 9}}},
              {other},
              {"hello", {{"hi", {{"bye", {}}}}}}};
    hero.maybe.emplace();
    return hero;
}

/// Whether each of its handles is `other`, and the rest is as `heroKnowing` made it.
inline bool knows(const Hero& hero, Entity other) {
    const std::size_t keyed = other ? 1 : 0;
    return hero.team == Team::Blue && std::string(hero.tag) == "ace" && hero.corners[1].y == 4 &&
           hero.items.size() == 2 && hero.items[0].maker == other && hero.items[1].name == "rope" &&
           hero.weights == std::vector<float>{0.1F} && hero.grid == heroKnowing({}).grid &&
           hero.target == other && hero.maybe && !*hero.maybe && hero.badge.second == "gold" &&
           std::get<3>(hero.order) == std::vector<Entity>{other} &&
           hero.scores == heroKnowing({}).scores && hero.threat.size() == keyed &&
           hero.threat.count(other) == keyed && hero.cells.at({2, -1}) == Team::Blue &&
           hero.marks == heroKnowing({}).marks && hero.friends.size() == keyed &&
           hero.friends.count(other) == keyed &&
           hero.talk.replies.at(0).replies.at(0).line == "bye";
}

template <>
struct tessera::ComponentTraits<Hero> {
    static constexpr const char* name = "Hero";
};
template <>
struct tessera::ComponentTraits<Point> {
    static constexpr const char* name = "Point";
};

inline std::string json(const World& world) {
    std::ostringstream out;
    CHECK_DONE(world.saveJson(out));
    return out.str();
}

template <class... Callbacks>
tessera::Outcome loadJson(World& world, const std::string& text,
                          const tessera::LoadOptions& options = {}, Callbacks... callbacks) {
    std::istringstream in(text);
    return world.loadJson(in, options, callbacks...);
}

/// A world with one component, under a name of the test's choosing.
template <class T>
World worldWith(const char* name, T value) {
    World world;
    CHECK_DONE(world.registerComponent<T>(name));
    world.spawn(std::move(value));
    return world;
}

#endif
