// An ordinary solution of the lab on std::vector, with the assertions that the lab asks for.
#include "workloads/lab.hpp"

#include <tuple>

#undef NDEBUG
#include <cassert>

namespace bench {
namespace {

// Hands out 0, 1, 2..., and the last freed first.
class Tickets {
public:
    std::size_t take() {
        if (freed.empty()) {
            live.push_back(true);
            return live.size() - 1;
        }
        const std::size_t ticket = freed.back();
        freed.pop_back();
        live[ticket] = true;
        return ticket;
    }

    void giveBack(std::size_t ticket) {
        live[ticket] = false;
        freed.push_back(ticket);
    }

    bool valid(std::size_t ticket) const { return ticket < live.size() && live[ticket]; }

private:
    std::vector<bool> live;
    std::vector<std::size_t> freed;
};

template <class T>
class VectorRegistry {
public:
    std::size_t store(const T& value) {
        const std::size_t ticket = tickets.take();
        if (ticket == values.size()) {
            values.push_back(value);
        } else {
            values[ticket] = value;
        }
        return ticket;
    }

    void remove(std::size_t ticket) {
        assert(valid(ticket));
        values[ticket] = T{};
        tickets.giveBack(ticket);
    }

    bool valid(std::size_t ticket) const { return tickets.valid(ticket); }
    const T& operator[](std::size_t ticket) const {
        assert(valid(ticket));
        return values[ticket];
    }

private:
    Tickets tickets;
    std::vector<T> values;
};

template <class... Ts>
class VectorManager {
public:
    std::size_t createEntity() {
        const std::size_t entity = entities.take();
        if (entity == std::get<0>(columns).ticketOf.size()) {
            (std::get<Column<Ts>>(columns).ticketOf.push_back(none), ...);
        }
        return entity;
    }

    void removeEntity(std::size_t entity) {
        assert(validEntity(entity));
        (removeFrom(std::get<Column<Ts>>(columns), entity), ...);
        entities.giveBack(entity);
    }

    bool validEntity(std::size_t entity) const { return entities.valid(entity); }

    template <class T>
    bool hasComponent(std::size_t entity) const {
        assert(validEntity(entity));
        return std::get<Column<T>>(columns).ticketOf[entity] != none;
    }

    template <class T>
    void addComponent(std::size_t entity, const T& value) {
        assert(!hasComponent<T>(entity));
        auto& column = std::get<Column<T>>(columns);
        column.ticketOf[entity] = column.registry.store(value);
    }

    template <class T>
    const T& getComponent(std::size_t entity) const {
        assert(hasComponent<T>(entity));
        const auto& column = std::get<Column<T>>(columns);
        return column.registry[column.ticketOf[entity]];
    }

private:
    static constexpr std::size_t none = SIZE_MAX;

    template <class T>
    struct Column {
        VectorRegistry<T> registry;
        std::vector<std::size_t> ticketOf;
    };

    template <class T>
    static void removeFrom(Column<T>& column, std::size_t entity) {
        if (column.ticketOf[entity] != none) {
            column.registry.remove(column.ticketOf[entity]);
            column.ticketOf[entity] = none;
        }
    }

    Tickets entities;
    std::tuple<Column<Ts>...> columns;
};

const Entries entries([] {
    enterLab<VectorRegistry, VectorManager>({"std::vector", Side::Reference});
});

} // namespace
} // namespace bench
