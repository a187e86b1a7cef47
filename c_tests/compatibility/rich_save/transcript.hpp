// Writes down all that a program can see of the rich save's world.
#ifndef TESSERA_TESTS_RICH_SAVE_TRANSCRIPT_HPP
#define TESSERA_TESTS_RICH_SAVE_TRANSCRIPT_HPP

#include <sstream>

#include "types.hpp"

inline std::ostream& operator<<(std::ostream& out, tessera::Entity entity) {
    return out << entity.index() << 'v' << entity.generation();
}
inline std::ostream& operator<<(std::ostream& out, const Position& value) {
    return out << value.x << ',' << value.y;
}
inline std::ostream& operator<<(std::ostream& out, const Heat& value) {
    return out << value.degrees;
}
inline std::ostream& operator<<(std::ostream& out, const Cargo& value) {
    for (const std::uint32_t slot : value.slots) {
        out << slot << ',';
    }
    return out;
}
inline std::ostream& operator<<(std::ostream& out, const Padded& value) {
    return out << +value.level << ',' << value.score;
}
inline std::ostream& operator<<(std::ostream& out, const Enemy& /*value*/) {
    return out << "enemy";
}
inline std::ostream& operator<<(std::ostream& out, const Unit& value) {
    out << value.name << ',' << value.target << ',' << static_cast<int>(value.mood) << ','
        << value.veteran << ',' << value.gold;
    for (const Waypoint& point : value.path) {
        out << ',' << point.x << ',' << point.y;
    }
    return out;
}
inline std::ostream& operator<<(std::ostream& out, const Sprite& value) {
    return out << value.depth << ',' << value.image;
}
inline std::ostream& operator<<(std::ostream& out, const Inventory& value) {
    value.Serialize(out);
    return out;
}
inline std::ostream& operator<<(std::ostream& out, const Ticket& value) {
    return out << value.number;
}
inline std::ostream& operator<<(std::ostream& out, const Fuse& value) {
    return out << value.burnt;
}

/// Writes a long text as its length, its FNV-1a hash and its start.
inline void summarise(std::ostream& out, const std::string& title, const std::string& text) {
    std::uint64_t hash = 14695981039346656037U;
    for (const char character : text) {
        hash = (hash ^ static_cast<unsigned char>(character)) * 1099511628211U;
    }
    out << title << ": " << text.size() << " bytes, " << std::hex << hash << std::dec << ','
        << text.substr(0, 40) << "...\n";
}

template <class T>
void describeType(std::ostream& out, tessera::World& world, const std::string& name) {
    std::ostringstream visits;
    visits.precision(17);
    world.each<tessera::IncludeDisabled<const T>>([&](tessera::Entity entity, const T& value) {
        visits << ' ' << entity << (world.isEnabled<T>(entity) ? '=' : '~') << value;
    });
    summarise(out, std::to_string(world.count<T>()) + ' ' + name, visits.str());
}

template <class T>
void describeOrder(std::ostream& out, tessera::World& world, const std::string& name) {
    std::ostringstream visits;
    world.eachInOrder<T>([&](tessera::Entity entity, T&) { visits << ' ' << entity; });
    summarise(out, name + " in order", visits.str());
}

inline void describe(std::ostream& out, tessera::World& world) {
    out << world.entityCount() << " entities, checksum " << std::hex << world.checksum().value()
        << std::dec << '\n';
    describeType<Position>(out, world, "Position");
    describeType<Heat>(out, world, "Heat");
    describeType<Cargo>(out, world, "Cargo");
    describeType<Padded>(out, world, "Padded");
    describeType<Enemy>(out, world, "Enemy");
    describeType<Unit>(out, world, "Unit");
    describeType<Sprite>(out, world, "Sprite");
    describeType<Inventory>(out, world, "Inventory");
    describeType<Ticket>(out, world, "Ticket");
    describeType<Fuse>(out, world, "Fuse");
    describeOrder<Sprite>(out, world, "Sprite");
    describeOrder<Ticket>(out, world, "Ticket");

    std::ostringstream all;
    world.each<tessera::Optional<const Heat>>(
        [&](tessera::Entity entity, const Heat*) { all << ' ' << entity; });
    summarise(out, "handles", all.str());
    std::ostringstream links;
    world.eachParentsFirst(tessera::Entity(), [&](tessera::Entity entity) {
        links << ' ' << entity << '<' << world.parent(entity);
    });
    summarise(out, "links", links.str());

    const Weather& weather = *world.singleton<Weather>();
    out << "singletons: " << weather.sky << ", " << weather.wind << ", "
        << world.singleton<Dice>()->state << ", " << *world.singleton<Inventory>() << "\nsystems:";
    for (const tessera::SystemInfo& system : world.systems()) {
        out << ' ' << system.name << (system.paused ? '~' : '=') << system.elapsed;
    }
    out << '\n';
}

#endif
