// flecs behind the workloads' adapters.
#pragma once

#include "workloads/components.hpp"

#include <flecs.h>

#include <utility>

namespace bench {

class FlecsWorld {
public:
    using Entity = flecs::entity_t;
    flecs::world world;

    template <class... Ts>
    void declare() {
        (world.component<Ts>(), ...);
    }
    BENCH_INLINE Entity create() const { return ecs_new(raw); }

    // Straight into the kind's table, with no moves on the way.
    template <class... Ts>
    BENCH_INLINE Entity spawn(const Ts&... values) {
        const flecs::entity entity(raw, ecs_new_w_table(raw, tableOf<Ts...>()));
        ((entity.get_mut<Ts>() = values), ...);
        return entity;
    }

    template <class T>
    BENCH_INLINE void add(Entity e, const T& value) {
        flecs::entity(raw, e).set<T>(value);
    }
    template <class T>
    BENCH_INLINE void remove(Entity e) {
        flecs::entity(raw, e).remove<T>();
    }
    BENCH_INLINE void destroy(Entity e) const { ecs_delete(raw, e); }
    BENCH_INLINE bool alive(Entity e) const { return ecs_is_alive(raw, e); }
    template <class T>
    BENCH_INLINE bool has(Entity e) {
        return flecs::entity(raw, e).has<T>();
    }
    template <class T>
    BENCH_INLINE const T& read(Entity e) {
        return flecs::entity(raw, e).get<T>();
    }

private:
    template <class... Ts>
    ecs_table_t* tableOf() {
        static const std::size_t kind = kindsSeen++;
        if (kind >= tables.size()) {
            tables.resize(kind + 1);
        }
        ecs_table_t*& table = tables[kind];
        if (table == nullptr) {
            ((table = ecs_table_add_id(raw, table, world.id<Ts>())), ...);
        }
        return table;
    }

    static inline std::size_t kindsSeen = 0;
    flecs::world_t* raw = world.c_ptr();
    std::vector<ecs_table_t*> tables;
};

// Keeps Burning out of the tables, as flecs offers for a component that comes and goes.
class FlecsSparseWorld : public FlecsWorld {
public:
    FlecsSparseWorld() { world.component<Burning>().add(flecs::DontFragment); }
};

template <Owns, class... Ts>
class FlecsEach {
public:
    explicit FlecsEach(FlecsWorld& owner)
        : query(owner.world.query_builder<Ts...>().cached().build()) {}

    template <class Body>
    BENCH_INLINE void each(Body body) {
        query.each(body);
    }

protected:
    flecs::query<Ts...> query;
};

// A table at a time, over bare arrays.
template <Owns owns, class... Ts>
class FlecsRun : FlecsEach<owns, Ts...> {
public:
    using FlecsEach<owns, Ts...>::FlecsEach;

    template <class Body>
    BENCH_INLINE void each(Body body) {
        this->query.run([body](flecs::iter& it) {
            while (it.next()) {
                visitTable(it, body, std::index_sequence_for<Ts...>{});
            }
        });
    }

private:
    template <class Body, std::size_t... field>
    BENCH_INLINE static void visitTable(flecs::iter& it, Body body,
                                        std::index_sequence<field...> /*fields*/) {
        visitArrays(body, it.count(), &it.field<Ts>(field)[0]...);
    }
};

inline constexpr Contestant flecsPlain{"flecs", Side::Peer};
inline constexpr Contestant flecsEach{"flecs each", Side::Peer};
inline constexpr Contestant flecsRun{"flecs run", Side::Peer};
inline constexpr Contestant flecsSparse{"flecs sparse", Side::Peer};

} // namespace bench
