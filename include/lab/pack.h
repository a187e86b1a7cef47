// Pack<Ts...>: compile-time questions about a list of types.
#ifndef TESSERA_LAB_PACK_H
#define TESSERA_LAB_PACK_H

#include "../tessera/detail/macros_hide.hpp"

// Lab programs count on these arriving with any of the lab's headers.
#include <array>
#include <cassert>
#include <cstddef>
#include <limits>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

// For plain size_t. `using std::size_t` would change how GCC spells it, which breaks flecs.h.
#include <stddef.h>

namespace tessera::detail {

template <class T, class... Ts>
constexpr int firstIndexOf() {
    // The last entry ends the search, and keeps the array from being empty.
    constexpr bool matches[] = {std::is_same_v<T, Ts>..., true};
    int position = 0;
    while (!matches[position]) {
        ++position;
    }
    return position == static_cast<int>(sizeof...(Ts)) ? -1 : position;
}

template <int I, class... Ts>
struct PackElement {
    static_assert(I >= 0 && I < static_cast<int>(sizeof...(Ts)), "Pack: the index is out of range");
    using type = std::tuple_element_t<static_cast<std::size_t>(I), std::tuple<Ts...>>;
};

} // namespace tessera::detail

namespace pack_detail {

template <class... Ts>
inline constexpr int packSize = static_cast<int>(sizeof...(Ts));

template <int I, class... Ts>
using packIndexToType = typename tessera::detail::PackElement<I, Ts...>::type;

template <class T, class... Ts>
inline constexpr int packTypeToIndex = tessera::detail::firstIndexOf<T, Ts...>();

} // namespace pack_detail

/// A list of types, which may be empty or have repeats. `const` and `&` make a different type.
template <class... Ts>
struct Pack {
    static constexpr int size = pack_detail::packSize<Ts...>;

    /// The position of the first `T`, or -1 if there is none.
    template <class T>
    static constexpr int index = pack_detail::packTypeToIndex<T, Ts...>;

    /// The type at position `I`.
    template <int I>
    using type = pack_detail::packIndexToType<I, Ts...>;

    template <class T>
    static constexpr bool contains = index<T> != -1;
};

#include "../tessera/detail/macros_restore.hpp"

#endif
