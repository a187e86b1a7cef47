// The limit: no entities, only an array for each type that holds just the values a row touches.
#pragma once

#include "workloads/components.hpp"

#include <tuple>
#include <type_traits>

namespace bench {

template <class T, class... Ts>
inline constexpr bool isAmong = (std::is_same_v<T, Ts> || ...);

// Keeps the `Kept` components of entities that have them all, and drops everything else.
template <class... Kept>
struct Arrays {
    using Entity = std::uint32_t;
    std::tuple<std::vector<Kept>...> arrays;
    Entity made = 0;

    template <class... Ts>
    void declare() {}

    template <class... Ts>
    Entity spawn(const Ts&... values) {
        if constexpr ((isAmong<Kept, Ts...> && ...)) {
            (add(made, values), ...);
        }
        return made++;
    }

    template <class T>
    void add(Entity /*entity*/, const T& value) {
        if constexpr (isAmong<T, Kept...>) {
            of<T>().push_back(value);
        }
    }

    // Only for a type that everybody has.
    template <class T>
    const T& read(Entity entity) {
        return of<T>()[entity];
    }

    template <class T>
    auto& of() {
        return std::get<std::vector<std::remove_const_t<T>>>(arrays);
    }
};

template <Owns, class First, class... Rest>
class ArrayLoop {
public:
    using World = Arrays<First, std::remove_const_t<Rest>...>;

    explicit ArrayLoop(World& owner) : world(&owner) {}

    template <class Body>
    void each(Body body) {
        std::vector<First>& first = world->template of<First>();
        visitArrays(body, first.size(), first.data(), world->template of<Rest>().data()...);
    }

private:
    World* world;
};

inline constexpr Contestant plainArrays{"arrays", Side::Reference};

} // namespace bench
