#include "workloads/engine.hpp"

#include <flecs.h>

#include <any>
#include <deque>

namespace bench::engine {
namespace {

class Adapter {
public:
    using Entity = flecs::entity_t;

    template <class... Ts>
    void declare() {
        (world.component<Ts>(), ...);
    }
    Entity create() { return ecs_new(raw); }
    void destroy(Entity e) { ecs_delete(raw, e); }
    template <class T>
    void emplace(Entity e, T value) {
        flecs::entity(raw, e).set<T>(std::move(value));
    }
    template <class T>
    void remove(Entity e) {
        flecs::entity(raw, e).remove<T>();
    }
    template <class T>
    const T* find(Entity e) {
        return flecs::entity(raw, e).try_get<T>();
    }
    template <class... Ts, class Body>
    void each(Body body) {
        cached<Ts...>().each(body);
    }
    template <class... Ts, class Body>
    void edit(Body body) {
        const flecs::query<Ts...>& query = cached<Ts...>();
        world.defer_begin();
        query.each([&body](flecs::entity e, Ts&... values) { body(e.id(), values...); });
        world.defer_end();
    }

    void setParent(Entity child, Entity parent) { flecs::entity(raw, child).child_of(parent); }
    void propagate() {
        if (!cascade) {
            auto builder = world.query_builder<const Global, Global, const Local>();
            cascade = builder.term_at(0).parent().cascade().cached().build();
        }
        cascade.each(Follow{});
    }

private:
    // A flecs program keeps its queries: making one on the spot costs far more than the loop.
    template <class... Ts>
    const flecs::query<Ts...>& cached() {
        static const std::size_t number = queryKinds++;
        if (number >= queries.size()) {
            queries.resize(number + 1);
        }
        std::any& query = queries[number];
        if (!query.has_value()) {
            query = world.query_builder<Ts...>().cached().build();
        }
        return *std::any_cast<flecs::query<Ts...>>(&query);
    }

    static inline std::size_t queryKinds = 0;
    flecs::world world;
    flecs::world_t* raw = world.c_ptr();
    std::deque<std::any> queries;
    flecs::query<const Global, Global, const Local> cascade;
};

const Entries entries([] { enterAll<Adapter>({"flecs", Side::Peer}); });

} // namespace
} // namespace bench::engine
