// A cannon defends a town against carriers and their escorts. It prints three frames and a
// summary; with --animate it plays in the terminal.
#define TESSERA_STRICT 1 // An ignored failure or a misspelt hook does not compile.
#include <tessera.hpp>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace {

using tessera::Changed;
using tessera::Commands;
using tessera::Entity;
using tessera::With;
using tessera::World;

constexpr int width = 60;
constexpr int height = 13;
constexpr float ground = height - 1;
constexpr float shellSpeed = 16;
// Speeds are whole numbers and this is a power of two, so no sum is ever rounded.
constexpr float stepTime = 1.0f / 16;

// Components are plain structs. Positions are in characters, from the top left.

struct Position {
    float x, y;
};

struct Velocity {
    float x, y;
};

// Where a child is, from its parent.
struct Offset {
    float x, y;
};

enum class Layer { Stars, Town, Ships, Clouds, Fire };

struct Sprite {
    std::string art;
    Layer layer;

    // The world keeps a type that has this member sorted.
    static bool SortCompare(const Sprite& a, const Sprite& b) { return a.layer < b.layer; }
};

struct Lifetime {
    float secondsLeft;
};

struct Hull {
    int strength;
};

struct Carrier {
    std::string name;
};

struct Shell {};
struct Cannon {};

// The last two are singletons.

struct Report {
    int shells = 0;
    int hits = 0;
    std::vector<std::string> events;
};

class Screen {
public:
    void clear() { rows_.assign(height, std::string(width, ' ')); }

    // Centres `art` on `at`.
    void draw(const std::string& art, Position at) {
        const int y = static_cast<int>(std::floor(at.y));
        int x = static_cast<int>(std::floor(at.x)) - static_cast<int>(art.size() / 2);
        for (const char letter : art) {
            if (letter != ' ' && x >= 0 && x < width && y >= 0 && y < height) {
                rows_[static_cast<std::size_t>(y)][static_cast<std::size_t>(x)] = letter;
            }
            ++x;
        }
    }

    void print(int frame, std::size_t entities) const {
        std::string title =
            "- frame " + std::to_string(frame) + ", " + std::to_string(entities) + " entities ";
        title.resize(width, '-');
        std::printf("+%s+\n", title.c_str());
        for (const std::string& row : rows_) {
            std::printf("|%s|\n", row.c_str());
        }
        std::printf("+%s+\n", std::string(width, '-').c_str());
    }

private:
    std::vector<std::string> rows_;
};

// A system that keeps state can be a class. This one sends in a carrier at each of its turns.
class Raid : public tessera::SystemBase {
public:
    Raid(const tessera::SystemParameters& parameters, std::vector<std::string> names)
        : SystemBase(parameters), names_(std::move(names)) {}

    void Execute() override {
        World& world = GetWorld();
        const bool fromLeft = launched_ % 2 == 0;
        const Position start{fromLeft ? -8.0f : width + 8.0f, fromLeft ? 1.0f : 4.0f};
        const Entity carrier =
            world.spawn(Carrier{names_[launched_]}, start, Velocity{fromLeft ? 8.0f : -8.0f, 0},
                        Hull{3}, Sprite{"<=[O]=>", Layer::Ships}, Lifetime{10});
        for (const Offset offset : {Offset{-6, 1}, Offset{0, 2}, Offset{6, 1}}) {
            const Entity escort = world.spawn(start, offset, Hull{1}, Sprite{"\\o/", Layer::Ships});
            world.setParent(escort, carrier);
        }
        if (++launched_ == names_.size()) {
            world.removeSystem(GetParameters().name).throwIfFailed();
        }
    }

private:
    std::vector<std::string> names_;
    std::size_t launched_ = 0;
};

void followParents(World& world) {
    world.eachParentsFirst({}, [&](Entity entity) {
        if (const Offset* offset = world.get<Offset>(entity)) {
            const Position& parent = world.at<Position>(world.parent(entity));
            world.set<Position>(entity, parent.x + offset->x, parent.y + offset->y);
        }
    });
}

// Drives towards where a shell would meet the first carrier in sight, and fires from there.
void aim(World& world, const Position& cannon, Velocity& drive) {
    drive.x = 0;
    world.each<const Position, const Velocity, With<Carrier>>(
        [&](const Position& ship, const Velocity& course) {
            const float meeting = ship.x + course.x * (cannon.y - ship.y) / shellSpeed;
            if (meeting < 2 || meeting > width - 2) {
                return true; // On to the next.
            }
            const float gap = meeting - cannon.x;
            drive.x = std::abs(gap) < 1 ? course.x : std::copysign(12.0f, gap);
            if (std::abs(gap) < 8) {
                world.spawn(Shell{}, cannon, Velocity{0, -shellSpeed}, Sprite{"|", Layer::Fire},
                            Lifetime{1});
                ++world.singleton<Report>()->shells;
            }
            return false;
        });
}

void explode(World& world, Entity ship, const Position& at) {
    // `at` points into the world, and stays good however many entities are spawned.
    for (const Velocity velocity : {Velocity{-8, -2}, Velocity{8, -2}, Velocity{-10, 1},
                                    Velocity{10, 1}, Velocity{-4, 3}, Velocity{4, 3}}) {
        world.spawn(at, velocity, Sprite{"*", Layer::Fire}, Lifetime{0.75f});
    }
    if (const Carrier* carrier = world.get<Carrier>(ship)) {
        world.singleton<Report>()->events.push_back(
            carrier->name +
            " is shot down; escorts lost with it: " + std::to_string(world.children(ship).size()));
    }
    world.destroy(ship); // Its children go too.
}

// Loops nest, and may spawn and destroy as they go.
void strike(World& world, Entity shell, Position at) {
    world.each<const Position, const Sprite, With<Hull>>(
        [&](Entity ship, const Position& centre, const Sprite& sprite) {
            const float reach = static_cast<float>(sprite.art.size()) / 2;
            if (at.y != centre.y || std::abs(at.x - centre.x) > reach) {
                return true;
            }
            ++world.singleton<Report>()->hits;
            world.destroy(shell);
            world.patch<Hull>(ship, [](Hull& hull) { --hull.strength; });
            return false;
        });
}

// Shows how much a ship can still take, or blows it up.
void showDamage(World& world, Entity ship, const Hull& hull, const Position& at) {
    if (hull.strength <= 0) {
        explode(world, ship, at);
    } else if (world.has<Carrier>(ship)) {
        world.at<Sprite>(ship).art[3] = ".oO"[hull.strength - 1];
    }
}

void must(const tessera::Outcome& outcome) {
    outcome.throwIfFailed();
}

// Each system has a name, a place in the order and, if it does not run every time, an interval.
// These are fixed: they run once for each step, so the game plays the same at any frame rate.
void addRules(World& world) {
    must(world.setFixedStep(stepTime));
    must(world.addFixedSystem<Lifetime>({"age", 0},
                                        [](float dt, Lifetime& life) { life.secondsLeft -= dt; }));
    must(world.addFixedSystem<Raid>(
        {"raid", 10, 2.0f}, std::vector<std::string>{"Albatross", "Buzzard", "Condor", "Dunlin"}));
    must(world.addFixedSystem<const Position, Velocity, With<Cannon>>(
        {"aim", 20, 0.375f}, [&](const Position& at, Velocity& drive) { aim(world, at, drive); }));
    must(world.addFixedSystem<Position, const Velocity>(
        {"move", 30}, [](float dt, Position& at, const Velocity& velocity) {
            at.x += velocity.x * dt;
            at.y += velocity.y * dt;
        }));
    must(world.addFixedSystem({"follow", 40}, [&] { followParents(world); }));
    must(world.addFixedSystem<const Position, With<Shell>>(
        {"strike", 50}, [&](Entity shell, const Position& at) { strike(world, shell, at); }));

    // It visits only the ships that are new, or have been hit since its last turn.
    must(world.addFixedSystem<Changed<const Hull>, const Position>(
        {"damage", 55}, [&](Entity ship, const Hull& hull, const Position& at) {
            showDamage(world, ship, hull, at);
        }));

    // Commands wait until their system has ended, which is how one on several threads makes
    // changes.
    must(world.addFixedSystem<const Lifetime>(
        {"expire", 60}, [](Commands& commands, Entity entity, const Lifetime& life) {
            if (life.secondsLeft <= 0) {
                commands.destroy(entity);
            }
        }));
}

// These run once in each frame.
void addDrawing(World& world) {
    Screen& screen = *world.singleton<Screen>();
    must(world.addSystem({"prepare", 70}, [&] { screen.clear(); }));
    must(world.addSystem<const Sprite, const Position>(
        {"draw", 80, 0, tessera::Execution::InOrder},
        [&](const Sprite& sprite, const Position& at) { screen.draw(sprite.art, at); }));
}

void addScenery(World& world) {
    world.spawn(Cannon{}, Position{30, ground}, Velocity{}, Sprite{"[=A=]", Layer::Ships});
    world.spawn(Position{14, 5}, Velocity{1, 0}, Sprite{"(~~~~~~~)", Layer::Clouds});
    world.spawn(Position{52, 2}, Velocity{-1, 0}, Sprite{"(~~~~~)", Layer::Clouds});
    world.spawn(Position{30, ground}, Sprite{std::string(width, '_'), Layer::Stars});
    for (const float x : {5.0f, 13.0f, 44.0f, 54.0f}) {
        world.spawn(Position{x, ground - 1}, Sprite{"/^^^\\", Layer::Town});
        world.spawn(Position{x, ground}, Sprite{"|_n_|", Layer::Town});
    }
    std::minstd_rand random; // The same sky every time
    for (int star = 0; star < 14; ++star) {
        const Position at{static_cast<float>(random() % width), static_cast<float>(random() % 9)};
        world.spawn(at, Sprite{".", Layer::Stars});
    }
}

} // namespace

int main(int argc, char** argv) {
    const bool animate = argc == 2 && std::string(argv[1]) == "--animate";
    if (argc > 1 && !animate) {
        std::fprintf(stderr, "usage: %s [--animate]\n", argv[0]);
        return 2;
    }

    World world;
    const Screen& screen = *world.emplaceSingleton<Screen>();
    const Report& report = *world.emplaceSingleton<Report>();
    addScenery(world);
    addRules(world);
    addDrawing(world);

    int frame = 0;
    while (world.findSystem("raid") || world.count<Lifetime>() > 0) {
        must(world.update(stepTime)); // A real game passes the time that the frame took.
        ++frame;
        if (animate) {
            std::printf("\x1b[H\x1b[J"); // Clears the terminal.
            screen.print(frame, world.entityCount());
            std::fflush(stdout);
            std::this_thread::sleep_for(std::chrono::duration<float>(stepTime));
        } else if (frame == 64 || frame == 108 || frame == 147) {
            screen.print(frame, world.entityCount());
        }
    }

    for (const std::string& event : report.events) {
        std::puts(event.c_str());
    }
    std::printf("%d frames, %d shells, %d hits, %zu entities left\n", frame, report.shells,
                report.hits, world.entityCount());
}
