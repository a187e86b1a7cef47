// EnTT behind the workloads' adapters.
#pragma once

#include "workloads/components.hpp"

#include <entt/entity/registry.hpp>

namespace bench {

// Every call goes through the registry, which looks the type's storage up in a hash map.
struct ThroughRegistry {
    template <class T>
    BENCH_INLINE auto& storage(entt::registry& registry) {
        return registry.storage<T>();
    }
};

// Each storage is looked up once and then held, which is EnTT's quickest way.
template <std::size_t typeCount>
struct HeldStorage {
    // NOLINTNEXTLINE(*-avoid-c-arrays): std::array would cost a call at -O0.
    entt::sparse_set* held[typeCount] = {};

    template <class T>
    BENCH_INLINE auto& storage(entt::registry& registry) {
        static_assert(T::id < typeCount);
        if (held[T::id] == nullptr) {
            held[T::id] = &registry.storage<T>();
        }
        return static_cast<entt::storage_for_t<T>&>(*held[T::id]);
    }
};

template <class Access>
struct EnttWorldBy : Access {
    using Entity = entt::entity;
    entt::registry registry;

    template <class... Ts>
    void declare() {}
    BENCH_INLINE Entity create() { return registry.create(); }

    template <class... Ts>
    BENCH_INLINE Entity spawn(const Ts&... values) {
        const Entity entity = create();
        (add(entity, values), ...);
        return entity;
    }

    template <class T>
    BENCH_INLINE void add(Entity e, const T& value) {
        of<T>().emplace(e, value);
    }
    template <class T>
    BENCH_INLINE void remove(Entity e) {
        of<T>().erase(e);
    }
    BENCH_INLINE void destroy(Entity e) { registry.destroy(e); }
    BENCH_INLINE bool alive(Entity e) const { return registry.valid(e); }
    template <class T>
    BENCH_INLINE bool has(Entity e) {
        return of<T>().contains(e);
    }
    template <class T>
    BENCH_INLINE const T& read(Entity e) {
        return of<T>().get(e);
    }

private:
    template <class T>
    BENCH_INLINE auto& of() {
        return this->template storage<T>(registry);
    }
};

using EnttRegistryWorld = EnttWorldBy<ThroughRegistry>;
using EnttWorld = EnttWorldBy<HeldStorage<Light::id + 1>>;
using EnttWideWorld = EnttWorldBy<HeldStorage<typeLimit>>;

template <Owns, class... Ts>
class EnttView {
public:
    template <class World>
    explicit EnttView(World& world) : registry(&world.registry) {}

    // A new view each time, so that it leads with the storage that is smallest now.
    template <class Body>
    BENCH_INLINE void each(Body body) {
        registry->view<Ts...>().each(body);
    }

private:
    entt::registry* registry;
};

template <Owns owns, class First, class... Rest>
auto makeGroup(entt::registry& registry) {
    if constexpr (owns == Owns::All) {
        return registry.group<First, Rest...>();
    } else if constexpr (owns == Owns::First) {
        return registry.group<First>(entt::get<Rest...>);
    } else {
        return registry.group<Rest...>(entt::get<First>);
    }
}

template <Owns owns, class... Ts>
class EnttGroup {
public:
    template <class World>
    explicit EnttGroup(World& world) : group(makeGroup<owns, Ts...>(world.registry)) {}

    template <class Body>
    BENCH_INLINE void each(Body body) {
        if constexpr (owns == Owns::Second) {
            // A group passes what it owns first.
            group.each([body](auto& second, auto& first) { body(first, second); });
        } else {
            group.each(body);
        }
    }

private:
    decltype(makeGroup<owns, Ts...>(std::declval<entt::registry&>())) group;
};

// A group of one type would be the same as its view.
template <Owns owns, class T>
class EnttGroup<owns, T> : public EnttView<owns, T> {
public:
    using EnttView<owns, T>::EnttView;
};

inline constexpr Contestant enttPlain{"EnTT", Side::Peer};
inline constexpr Contestant enttRegistry{"EnTT registry", Side::Peer};
inline constexpr Contestant enttStorage{"EnTT storage", Side::Peer};
inline constexpr Contestant enttView{"EnTT view", Side::Peer};
inline constexpr Contestant enttGroup{"EnTT group", Side::Peer};

} // namespace bench
