// Two fleets fight it out, beside the inspector. Pause, drag the slider back, change something, and
// resume. With `--frames N` it ends after that many, and prints what is left.
#define TESSERA_STRICT 1
#include <tessera/imgui.hpp>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "window.hpp"

using tessera::Commands;
using tessera::Entity;
using tessera::World;

enum class Fleet { Amber, Teal };
TESSERA_ENUM(Fleet, Amber, Teal);

struct Vector {
    float x = 0;
    float y = 0;
};
TESSERA_FIELDS(Vector, x, y);

struct Body {
    Vector position;
    Vector velocity;
};
TESSERA_FIELDS(Body, position, velocity);

struct Ship {
    std::string name = "Stranger";
    Fleet fleet = Fleet::Amber;
    int hull = 12;
    std::optional<Entity> target;
    std::vector<std::string> cargo;
};
TESSERA_FIELDS(Ship, name, fleet, hull, target, cargo);

/// It circles its parent, and fires at that one's target.
struct Turret {
    std::string name = "Turret";
    float angle = 0;
    float reload = 0;
};
TESSERA_FIELDS(Turret, name, angle, reload);

struct Shot {
    Fleet fleet = Fleet::Amber;
    float secondsLeft = 2;
};
TESSERA_FIELDS(Shot, fleet, secondsLeft);

struct Score {
    std::map<Fleet, int> hits;
};
TESSERA_FIELDS(Score, hits);

namespace {

constexpr Vector centre{260, 275};

Vector towards(Vector from, Vector to, float length) {
    const float distance = std::max(std::hypot(to.x - from.x, to.y - from.y), 1.0F);
    return {(to.x - from.x) / distance * length, (to.y - from.y) / distance * length};
}

float distance(const Body& a, const Body& b) {
    return std::hypot(a.position.x - b.position.x, a.position.y - b.position.y);
}

void populate(World& world) {
    for (const tessera::Outcome& named :
         {world.registerComponent<Body>("Body"), world.registerComponent<Ship>("Ship"),
          world.registerComponent<Turret>("Turret"), world.registerComponent<Shot>("Shot"),
          world.registerComponent<Score>("Score")}) {
        named.throwIfFailed();
    }
    static_cast<void>(world.emplaceSingleton<Score>());
    int count = 0;
    for (const char* name :
         {"Kestrel", "Narwhal", "Merlin", "Orca", "Harrier", "Marlin", "Osprey", "Manta"}) {
        const float angle = static_cast<float>(count) * 0.785F;
        const float radius = 120 + 14 * static_cast<float>(count);
        const Body body{{centre.x + radius * std::cos(angle), centre.y + radius * std::sin(angle)},
                        {-60 * std::sin(angle), 60 * std::cos(angle)}};
        const Entity ship =
            world.spawn(Ship{name, Fleet(count++ % 2), 40, {}, {"fuel", "spare parts"}}, body);
        for (const float side : {0.0F, 3.14F}) {
            static_cast<void>(world.setParent(
                world.spawn(Turret{side == 0 ? "Port turret" : "Starboard turret", side, side / 4},
                            body),
                ship));
        }
    }
}

void addSystems(World& world) {
    const auto aim = [&world](Ship& ship, const Body& body) {
        float nearest = 260;
        ship.target.reset();
        world.each<const Ship, const Body>([&](Entity other, const Ship& rival, const Body& there) {
            if (rival.fleet != ship.fleet && distance(body, there) < nearest) {
                nearest = distance(body, there);
                ship.target = other;
            }
        });
    };
    const auto steer = [](float dt, const Ship&, Body& body) {
        const Vector pull = towards(body.position, centre, 24 * dt);
        body.velocity = {body.velocity.x + pull.x, body.velocity.y + pull.y};
    };
    const auto move = [](float dt, Body& body) {
        body.position = {body.position.x + body.velocity.x * dt,
                         body.position.y + body.velocity.y * dt};
    };
    const auto fire = [&world](float dt, Commands& commands, Entity entity, Turret& turret,
                               Body& body) {
        const auto [ship, hull] = world.get<Ship, Body>(world.parent(entity));
        if (ship == nullptr || hull == nullptr) {
            return;
        }
        turret.angle += dt;
        turret.reload = std::max(turret.reload - dt, 0.0F);
        body = {{hull->position.x + 20 * std::cos(turret.angle),
                 hull->position.y + 20 * std::sin(turret.angle)},
                {}};
        if (const Body* target = world.get<Body>(ship->target.value_or(Entity()));
            target != nullptr && turret.reload == 0) {
            turret.reload = 0.8F;
            static_cast<void>(
                commands.spawn(Shot{ship->fleet},
                               Body{body.position, towards(body.position, target->position, 220)}));
        }
    };
    const auto hit = [&world](float dt, Commands& commands, Entity entity, Shot& shot,
                              const Body& body) {
        shot.secondsLeft -= dt;
        world.each<Ship, const Body>([&](Entity victim, Ship& ship, const Body& there) {
            if (ship.fleet != shot.fleet && shot.secondsLeft > 0 && distance(body, there) < 12) {
                shot.secondsLeft = 0;
                ++world.singleton<Score>()->hits[shot.fleet];
                static_cast<void>(--ship.hull <= 0 && commands.destroy(victim));
            }
        });
        static_cast<void>(shot.secondsLeft <= 0 && commands.destroy(entity));
    };
    for (const tessera::Outcome& added :
         {world.addFixedSystem<Ship, const Body>({"aim", 1}, aim),
          world.addFixedSystem<const Ship, Body>({"steer", 2}, steer),
          world.addFixedSystem<Body>({"move", 3}, move),
          world.addFixedSystem<Turret, Body>({"fire", 4}, fire),
          world.addFixedSystem<Shot, const Body>({"hit", 5}, hit)}) {
        added.throwIfFailed();
    }
}

void drawBattle(const World& world, Entity selected) {
    ImDrawList& canvas = *ImGui::GetBackgroundDrawList();
    const auto colorOf = [](Fleet fleet) {
        return fleet == Fleet::Amber ? IM_COL32(255, 184, 76, 255) : IM_COL32(72, 214, 200, 255);
    };
    world.each<Body>([&](Entity entity, const Body& body) {
        const ImVec2 at(body.position.x, body.position.y);
        if (const Ship* ship = world.get<Ship>(entity)) {
            const Vector nose = towards({}, body.velocity, 8);
            canvas.AddTriangleFilled({at.x + 2 * nose.x, at.y + 2 * nose.y},
                                     {at.x - nose.x - nose.y, at.y - nose.y + nose.x},
                                     {at.x - nose.x + nose.y, at.y - nose.y - nose.x},
                                     colorOf(ship->fleet));
            canvas.AddText({at.x - 22, at.y + 26}, IM_COL32(170, 180, 200, 255),
                           ship->name.c_str());
        } else {
            const Shot* shot = world.get<Shot>(entity);
            canvas.AddCircleFilled(at, shot != nullptr ? 2 : 3,
                                   shot != nullptr ? colorOf(shot->fleet)
                                                   : IM_COL32(130, 140, 160, 255));
        }
        if (entity == selected) {
            canvas.AddCircle(at, 27, IM_COL32_WHITE);
        }
    });
}

} // namespace

int main(int count, char** arguments) try {
    const long frames =
        count == 3 && std::string(arguments[1]) == "--frames" ? std::atol(arguments[2]) : -1;
    Window window("Tessera", 1206, 566);
    World world;
    populate(world);
    addSystems(world);
    tessera::InspectorOptions options;
    options.record = true;
    tessera::Inspector inspector(options);

    Uint32 before = SDL_GetTicks();
    for (long frame = 0; frame != frames; ++frame) {
        const Uint32 now = SDL_GetTicks();
        const float seconds = frames < 0
                                  ? static_cast<float>(now - std::exchange(before, now) + 1) / 1000
                                  : 1 / 60.0F;
        if (!window.beginFrame(seconds)) {
            break;
        }
        world.update(seconds).throwIfFailed();
        drawBattle(world, inspector.selected());
        ImGui::SetNextWindowPos({520, 10}, ImGuiCond_FirstUseEver);
        inspector.draw(world);
        window.endFrame();
    }
    std::printf("%zu ships are left, and %zu frames were recorded\n", world.count<Ship>(),
                inspector.recordedFrames());
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
