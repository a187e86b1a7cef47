// A level editor's work, without its window: it loads a scene that was edited by hand, places
// prefabs, changes a field by name, deletes and undoes, plays on a copy, stops, and saves.
#define TESSERA_STRICT 1
#include <tessera.hpp>

#include <cstdio>
#include <iostream>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

using tessera::Entity;
using tessera::World;

enum class Stance { Idle, Patrol };
TESSERA_ENUM(Stance, Idle, Patrol);

struct Place {
    float x = 0;
    float y = 0;
};
TESSERA_FIELDS(Place, x, y);

struct Guard {
    Stance stance = Stance::Idle;
    int health = 100;
    std::optional<Entity> weapon;
    std::vector<float> stops;
};
TESSERA_FIELDS(Guard, stance, health, weapon, stops);

struct Label {
    std::string text;
};
TESSERA_FIELDS(Label, text);

namespace {

// Ids may be names, and whatever is left out has its default.
const char* const levelText = R"({"entities": [
  {"id": "gate", "components": {"Label": {"text": "North gate"}, "Place": {"x": 4}}}
]})";

const char* const prefabText = R"({"entities": [
  {"id": "guard", "components": {"Place": {}, "Guard": {"weapon": "spear", "stops": [2, 6]}}},
  {"id": "spear", "parent": "guard", "components": {"Label": {"text": "Spear"}}}
]})";

std::map<std::string, Entity> open(World& world, const char* text) {
    world.registerComponent<Place>("Place").throwIfFailed();
    world.registerComponent<Guard>("Guard").throwIfFailed();
    world.registerComponent<Label>("Label").throwIfFailed();
    std::istringstream in(text);
    std::map<std::string, Entity> ids;
    world.loadJson(in, {}, [&](const char* id, Entity entity) { ids[id] = entity; })
        .throwIfFailed();
    return ids;
}

// The game's own code. The editor below knows nothing of these types but their names.
void addGameSystems(World& world) {
    world
        .addSystem<Guard, Place>({"patrol"},
                                 [](Guard& guard, Place& place) {
                                     place.x = guard.stance == Stance::Patrol ? guard.stops.back()
                                                                              : place.x;
                                     guard.health -= 10;
                                 })
        .throwIfFailed();
}

void report(const char* when, World& world, Entity guard) {
    std::printf("%-14s %zu entities, x %g, health %d\n", when, world.entityCount(),
                world.getField<double>(guard, world.typeNamed("Place"), "x").valueOr(0),
                world.getField<int>(guard, world.typeNamed("Guard"), "health").valueOr(0));
}

} // namespace

int main() {
    World prefabs;
    World level;
    const Entity prefab = open(prefabs, prefabText).at("guard");
    const Entity gate = open(level, levelText).at("gate");

    // Each copy's weapon is its own child.
    const Entity first = level.instantiate(prefabs, prefab, gate).value();
    const Entity second = level.instantiate(prefabs, prefab, gate).value();
    report("placed", level, first);

    const tessera::TypeId guard = level.typeNamed("Guard");
    level.setField(first, guard, "stance", "Patrol").throwIfFailed();
    level.setField(first, guard, "stops[1]", 9.5).throwIfFailed();
    std::printf("a slip:        %s\n", level.setField(first, guard, "helth", 5).message());

    // A snapshot brings back the same handles, so whatever refers to them is right again.
    const tessera::Snapshot undo = level.snapshot();
    static_cast<void>(level.destroy(gate));
    report("deleted", level, first);
    level.restore(undo, {/*runHooks*/ true}).throwIfFailed();
    report("undone", level, first);

    {
        World play;
        addGameSystems(play);
        play.copyFrom(level).throwIfFailed();
        play.update(1).throwIfFailed();
        report("playing", play, first);
    }
    report("stopped", level, first);

    static_cast<void>(level.destroy(second));
    level.saveJson(std::cout).throwIfFailed();
}
