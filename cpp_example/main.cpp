// Rockets climb, burst into sparks when their fuses run out, and the sparks fall to the ground.
#include <tessera.hpp>

#include <cstdio>
#include <string>

namespace {

struct Position {
    float x, y;
};

struct Velocity {
    float x, y;
};

struct Fuse {
    int framesLeft;
    int sparks;
    std::string colour;
};

constexpr float frameTime = 1.0f / 16;
constexpr float gravity = 10;

void move(tessera::World& world) {
    world.each<Position, Velocity>([](Position& position, Velocity& velocity) {
        velocity.y -= gravity * frameTime;
        position.x += velocity.x * frameTime;
        position.y += velocity.y * frameTime;
    });
}

// A loop may spawn and destroy as it goes. `position` and `fuse` stay put while the sparks appear.
void burst(tessera::World& world, int frame) {
    world.each<const Position, Fuse>(
        [&](tessera::Entity rocket, const Position& position, Fuse& fuse) {
            if (--fuse.framesLeft > 0) {
                return;
            }
            for (int spark = 0; spark < fuse.sparks; ++spark) {
                const auto spread = static_cast<float>(spark % 21 - 10);
                world.spawn(position, Velocity{spread, static_cast<float>(spark % 8)});
            }
            std::printf("frame %d: the %s rocket bursts into %d sparks, %.0f m up\n", frame,
                        fuse.colour.c_str(), fuse.sparks, position.y);
            world.destroy(rocket);
        });
}

// Returns how many things are still in the air.
int land(tessera::World& world) {
    int flying = 0;
    world.each<const Position>([&](tessera::Entity entity, const Position& position) {
        if (position.y < 0) {
            world.destroy(entity);
        } else {
            ++flying;
        }
    });
    return flying;
}

} // namespace

int main() {
    tessera::World world;
    const tessera::Entity first =
        world.spawn(Position{0, 0}, Velocity{0, 30}, Fuse{32, 500, "red"});
    world.spawn(Position{20, 0}, Velocity{-2, 40}, Fuse{56, 1000, "green"});

    int frame = 0;
    do {
        ++frame;
        move(world);
        burst(world, frame);
    } while (land(world) > 0);

    std::printf("frame %d: the last spark lands\n", frame);
    std::printf("the first rocket is %s\n", world.isValid(first) ? "still there" : "gone");
}
