// The limit for a snapshot: one memcpy for each type, of the components alone.
#include "workloads/saves.hpp"

#include <tuple>

namespace bench {
namespace {

template <class T>
struct Column {
    std::vector<T> values;
    // For the checksum, and never copied: where the value of each entity lies.
    std::vector<std::size_t> places;
};

constexpr std::size_t absent = SIZE_MAX;

using Columns = std::tuple<Column<Position>, Column<Velocity>, Column<Health>, Column<Damage>,
                           Column<Sprite>, Column<Burning>, Column<Light>>;

struct Payload {
    using Entity = std::size_t;
    Columns columns;
    Entity made = 0;

    template <class... Ts>
    void declare() {}

    template <class... Ts>
    Entity spawn(const Ts&... values) {
        (append(std::get<Column<Ts>>(columns), values), ...);
        return made++;
    }

    template <class T>
    void append(Column<T>& column, const T& value) const {
        column.places.resize(made, absent);
        column.places.push_back(column.values.size());
        column.values.push_back(value);
    }

    bool alive(Entity entity) const { return entity < made; }

    template <class T>
    bool has(Entity entity) const {
        const auto& places = std::get<Column<T>>(columns).places;
        return entity < places.size() && places[entity] != absent;
    }

    template <class T>
    const T& read(Entity entity) const {
        const auto& column = std::get<Column<T>>(columns);
        return column.values[column.places[entity]];
    }

    void disturb() {
        std::vector<Position>& positions = std::get<Column<Position>>(columns).values;
        visitArrays(Nudge{}, positions.size(), positions.data());
    }
};

struct MemcpyKeeper {
    Columns kept;

    void keep(const Payload& world) { copyAll(world.columns, kept); }
    void bringBack(Payload& world) const { copyAll(kept, world.columns); }

    template <class... Cs>
    static void copyAll(const std::tuple<Cs...>& from, std::tuple<Cs...>& to) {
        (copy(std::get<Cs>(from).values, std::get<Cs>(to).values), ...);
    }

    template <class T>
    static void copy(const std::vector<T>& from, std::vector<T>& to) {
        to.resize(from.size());
        if (!from.empty()) {
            std::memcpy(to.data(), from.data(), from.size() * sizeof(T));
        }
    }
};

const Entries entries([] {
    const Contestant who{"memcpy", Side::Reference};
    enter<CopyTrial<Payload, MemcpyKeeper, Way::Out>>("snapshot", who);
    enter<CopyTrial<Payload, MemcpyKeeper, Way::Back>>("restore", who);
});

} // namespace
} // namespace bench
