// A game that uses all that a save can hold. Release 1af2da0 ran it to write 1af2da0.tsr and
// main.expected, and every release has to be able to build it. Do not change what it does.
//
//   program write FILE   plays, saves, and prints the world and how it goes on
//   program open FILE    loads, and prints the same
//   program              does both, without a file to write and with 1af2da0.tsr to open
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "transcript.hpp"

using tessera::Entity;
using tessera::World;

namespace {

/// What the systems have been called with.
std::string turns;

void noteTurn(const char* system, float dt) {
    turns += std::string(" ") + system + '(' + std::to_string(dt) + ')';
}

// The program that opens the save does not add this one: the load does.
const tessera::RegisterDynamicSystem<Heat> cool({"cool", 5, 0.875F}, [](float dt, Heat& heat) {
    heat.degrees -= static_cast<std::int32_t>(dt * 8);
});

template <class Result>
void require(const Result& result) {
    if (!result) {
        throw std::runtime_error("a call was refused");
    }
}

void prepare(World& world) {
    require(world.registerComponent<Position>("Position"));
    require(world.registerComponent<Heat>("Heat"));
    require(world.registerComponent<Cargo>("Cargo"));
    require(world.registerComponent<Padded>("Padded"));
    require(world.registerComponent<Enemy>("Enemy"));
    require(world.registerComponent<Unit>("Unit"));
    require(world.registerComponent<Sprite>("Sprite"));
    require(world.registerComponent<Weather>("Weather"));
    require(world.registerComponent<Inventory>("Inventory"));
    require(world.registerComponent<Ticket>("Ticket"));
    require(world.registerComponent<Fuse>("Fuse"));
    require(world.registerComponent<Cache>("Cache"));
    require(world.registerComponent<Dice>("Dice"));
    require(world.addSystem({"slow", 1, 1.125F}, [](float dt) { noteTurn("slow", dt); }));
    require(world.addSystem({"paused", 2, 0.75F}, [](float dt) { noteTurn("paused", dt); }));
    require(world.addSystem<Position, const Heat>(
        {"rise", 3, 0.375F, tessera::Execution::Parallel},
        [](float dt, tessera::Commands& commands, Position& position, const Heat& heat) {
            position.y += dt;
            if (heat.degrees % 97 == 0) {
                commands.spawn(Fuse{position.x});
            }
        }));
}

/// A living entity, or null. Each roll is a statement of its own, here and below, since the order
/// of a call's arguments is the compiler's choice.
Entity pick(World& world, Dice& dice) {
    return world.handle(dice.roll(2048));
}

Entity spawnAny(World& world, Dice& dice) {
    const std::uint32_t number = dice.roll(1000);
    const Entity other = pick(world, dice);
    const auto small = static_cast<std::int16_t>(number);
    const Position position{static_cast<float>(number), -0.5F};
    switch (dice.roll(8)) {
    case 0:
        return world.create();
    case 1:
        return world.spawn(Sprite{small % 16, std::string(number % 40, 's')}, position);
    case 2:
        return world.spawn(Unit{"unit \xC3\xA9" + std::to_string(number),
                                other,
                                static_cast<Mood>(number % 3),
                                number % 2 == 0,
                                {{{small, 0.25}, {-7, number * 1.5}}},
                                -5000000000 * small},
                           Enemy{});
    case 3:
        return world.spawn(Ticket{number}, Cache{1});
    case 4:
        // So rare a kind that it gets no blocks of its own.
        return number < 20 ? world.spawn(Padded{3, number}, Enemy{}) : world.spawn(position);
    default:
        return world.spawn(position, Heat{small});
    }
}

/// Many of these are refused, as when the entity lacks the component. The transcript shows which.
void changeAny(World& world, Dice& dice) {
    const Entity entity = pick(world, dice);
    const Entity other = pick(world, dice);
    const std::uint32_t number = dice.roll(1000);
    switch (dice.roll(10)) {
    case 0:
        world.emplace<Inventory>(entity, std::vector<int>(number % 5, static_cast<int>(number)));
        break;
    case 1:
        if (Cargo* cargo = world.emplace<Cargo>(entity, Cargo{})) {
            cargo->slots[number % 40] = number;
        }
        break;
    case 2:
        world.emplace<Padded>(entity, Padded{static_cast<std::uint8_t>(number), dice.state});
        world.emplace<Ticket>(other, number);
        break;
    case 3:
        world.remove<Ticket>(entity);
        world.remove<Position>(other);
        break;
    case 4:
        world.disable<Position>(entity);
        world.disable<Enemy>(entity);
        world.disable<Ticket>(entity);
        world.disable<Inventory>(entity);
        world.enable<Position>(other);
        break;
    case 5:
        world.setParent(entity, other, world.firstChild(other));
        break;
    case 6:
        world.setParent(entity, world.parent(other));
        break;
    default:
        world.destroy(entity);
    }
}

void playFrame(World& world, std::ostream& out) {
    Dice& dice = *world.singleton<Dice>();
    std::ostringstream spawned;
    for (int step = 0; step < 150; ++step) {
        spawned << ' ' << spawnAny(world, dice);
        for (int change = 0; change < 3; ++change) {
            changeAny(world, dice);
        }
    }
    turns.clear();
    world.update(0.25F).throwIfFailed();
    summarise(out, "spawned", spawned.str());
    out << "checksum " << std::hex << world.checksum().value() << std::dec << turns << '\n';
}

std::string goOn(World& world) {
    std::ostringstream out;
    describe(out, world);
    for (int frame = 0; frame < 10; ++frame) {
        if (frame == 4) {
            require(world.resumeSystem("paused"));
        }
        playFrame(world, out);
    }
    describe(out, world);
    return out.str();
}

std::string playAndSave(std::ostream& save) {
    World world;
    prepare(world);
    require(world.addSystem("cool"));
    require(world.emplaceSingleton<Weather>("light rain", std::uint16_t{40000}));
    require(world.emplaceSingleton<Dice>(2024U));
    require(world.emplaceSingleton<Inventory>(std::vector<int>{4, -5, 6}));
    std::ostringstream unused;
    for (int frame = 0; frame < 23; ++frame) {
        if (frame == 8) {
            require(world.pauseSystem("paused"));
        }
        playFrame(world, unused);
    }
    // Leaves one block empty and another sparse, for other kinds to take after the load.
    for (std::uint32_t index = 256; index < 768; ++index) {
        if (index < 512 || index % 8 != 0) {
            world.destroy(world.handle(index));
        }
    }
    require(world.sort<Sprite>());
    world.save(save).throwIfFailed();
    return goOn(world);
}

std::string openSave(const std::string& path) {
    World world;
    prepare(world);
    std::ifstream save(path, std::ios::binary);
    world.load(save).throwIfFailed();
    return goOn(world);
}

} // namespace

int main(int count, char** arguments) {
    const std::string command = count == 3 ? arguments[1] : "";
    if (command == "write") {
        std::ofstream save(arguments[2], std::ios::binary);
        std::cout << playAndSave(save);
        return 0;
    }
    if (command == "open") {
        std::cout << openSave(arguments[2]);
        return 0;
    }
    const std::string source = __FILE__;
    const std::string opened = openSave(source.substr(0, source.rfind('/')) + "/1af2da0.tsr");
    std::ostringstream save;
    const std::string played = playAndSave(save);
    std::cout << opened;
    if (played != opened) {
        std::cerr << "played from the start, it goes otherwise:\n" << played;
        return 1;
    }
}
