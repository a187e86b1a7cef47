// Tessera behind the workloads' adapters.
#pragma once

#include "workloads/components.hpp"

#include <tessera.hpp>

namespace bench {

struct TesseraWorld {
    using Entity = tessera::Entity;
    tessera::World world;

    template <class... Ts>
    void declare() {}
    BENCH_INLINE Entity create() { return world.create(); }
    template <class... Ts>
    BENCH_INLINE Entity spawn(const Ts&... values) {
        return world.spawn(values...);
    }
    template <class T>
    BENCH_INLINE void add(Entity e, const T& value) {
        world.emplace<T>(e, value);
    }
    template <class T>
    BENCH_INLINE void remove(Entity e) {
        world.remove<T>(e);
    }
    BENCH_INLINE void destroy(Entity e) { world.destroy(e); }
    BENCH_INLINE bool alive(Entity e) const { return world.isValid(e); }
    template <class T>
    BENCH_INLINE bool has(Entity e) {
        return world.has<T>(e);
    }

    // A compiler drops the checks of a lookup whose null is dereferenced anyway: keep them honest.
    template <class T>
    BENCH_INLINE const T& read(Entity e) {
        const T* value = world.get<T>(e);
        if (value == nullptr) {
            __builtin_trap();
        }
        return *value;
    }
};

template <Owns, class... Ts>
class TesseraEach {
public:
    explicit TesseraEach(TesseraWorld& owner) : world(&owner.world) {}

    template <class Body>
    BENCH_INLINE void each(Body body) {
        world->each<Ts...>(body);
    }

protected:
    tessera::World* world;
};

template <Owns, class... Ts>
class TesseraEachRun {
public:
    explicit TesseraEachRun(TesseraWorld& owner) : query(owner.world.query<Ts...>()) {}

    template <class Body>
    BENCH_INLINE void each(Body body) {
        query.eachRun(
            [body](std::size_t count, Ts*... arrays) { visitArrays(body, count, arrays...); });
    }

private:
    tessera::Query<Ts...> query;
};

} // namespace bench
