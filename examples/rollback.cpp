// Rollback: a game guesses the other player's input, and when the real one arrives eight frames
// late, it rewinds and replays. It ends in the state of a game that knew every input in time.
#include <array>
#include <cstddef>
#include <cstdio>

#define TESSERA_STRICT 1
#include <tessera.hpp>

namespace {

struct Position {
    int x, y;
};

struct Ship {
    std::size_t player;
    int hits;
};

struct Shot {
    int step;
};

struct Input {
    int move = 0;
    bool fire = false;
};

using Inputs = std::array<Input, 2>;

constexpr std::size_t frameCount = 60;
constexpr std::size_t lag = 8;
constexpr int width = 6;

void setUp(tessera::World& world) {
    world.spawn(Position{0, 0}, Ship{0, 0});
    world.spawn(Position{width, 0}, Ship{1, 0});
}

void advance(tessera::World& world, const Inputs& inputs) {
    world.each<Position, const Ship>([&](Position& at, const Ship& ship) {
        at.y += inputs[ship.player].move;
        if (inputs[ship.player].fire) {
            world.spawn(Position{at}, Shot{ship.player == 0 ? 1 : -1});
        }
    });
    world.each<Position, const Shot>([&](tessera::Entity entity, Position& at, const Shot& shot) {
        at.x += shot.step;
        world.each<const Position, Ship>([&](const Position& target, Ship& ship) {
            ship.hits += target.x == at.x && target.y == at.y ? 1 : 0;
        });
        if (at.x <= 0 || at.x >= width) {
            world.destroy(entity);
        }
    });
}

Inputs realInputs(std::size_t frame) {
    return {{{frame % 4 < 2 ? 1 : -1, frame % 3 == 0}, {frame % 6 < 3 ? 1 : -1, frame % 5 == 0}}};
}

const char* compare(const tessera::World& a, const tessera::World& b) {
    return a.checksum() == b.checksum() ? "equal" : "different";
}

} // namespace

int main() {
    tessera::World reference;
    setUp(reference);
    for (std::size_t frame = 0; frame < frameCount; ++frame) {
        advance(reference, realInputs(frame));
    }

    tessera::World world;
    setUp(world);
    // The state at the start of each of the last frames. Taking one again reuses its memory.
    std::array<tessera::Snapshot, lag> history;
    const auto play = [&](std::size_t frame, const Inputs& inputs) {
        world.snapshot(history[frame % lag]).throwIfFailed();
        advance(world, inputs);
    };

    const std::size_t firstLate = frameCount - lag;
    for (std::size_t frame = 0; frame < frameCount; ++frame) {
        Inputs inputs = realInputs(frame);
        if (frame >= firstLate) {
            inputs[1] = Input{}; // Not here yet: guess that the other player does nothing.
        }
        play(frame, inputs);
    }
    std::printf("with %zu frames guessed, the checksums are %s\n", lag, compare(world, reference));

    world.restore(history[firstLate % lag]).throwIfFailed();
    for (std::size_t frame = firstLate; frame < frameCount; ++frame) {
        play(frame, realInputs(frame));
    }
    std::printf("rewound and replayed, the checksums are %s\n", compare(world, reference));
}
