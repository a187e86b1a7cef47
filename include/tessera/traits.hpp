// How a type is stored and treated as a component.
#ifndef TESSERA_TRAITS_HPP
#define TESSERA_TRAITS_HPP

#include "detail/macros_hide.hpp"

#include <cstdint>
#include <type_traits>
#include <utility>

#include "detail/values.hpp"

namespace tessera {

enum class Layout : std::uint32_t {
    /// Indexed or pooled, chosen page by page. Values never move.
    Auto = TSR_LAYOUT_AUTO,
    /// At the entity's index: for types that most entities have. Values never move.
    Indexed = TSR_LAYOUT_INDEXED,
    /// In a pool: for rare or large types. Values never move.
    Pooled = TSR_LAYOUT_POOLED,
    /// In one array that can be sorted. Any add or removal of the type may move its values.
    Packed = TSR_LAYOUT_PACKED,
};

/// Specialise it, before the type's first use, with any of these `static constexpr` members:
///
///     Layout layout        Auto, or Packed if the type has SortCompare
///     const char* name     the name that modules share and saves store; none
///     bool copyable        whether clones and snapshots may copy it; std::is_copy_constructible
///     bool transient       left out of saves and snapshots; false
///     bool persistent      its values outlive its module; false
///     bool detectHooks     whether members such as Initialize and Update mean anything; true
///     bool compareChanges  whether Changed<T> finds any write, by comparing values; false
template <class T>
struct ComponentTraits {};

namespace detail {

template <template <class> class Expression, class T, class = void>
inline constexpr bool compiles = false;
template <template <class> class Expression, class T>
inline constexpr bool compiles<Expression, T, std::void_t<Expression<T>>> = true;

#define TESSERA_TRAIT(variable, Type, member, fallback)                                            \
    template <class T, class = void>                                                               \
    inline constexpr Type variable = fallback;                                                     \
    template <class T>                                                                             \
    inline constexpr Type variable<T, std::void_t<decltype(ComponentTraits<T>::member)>> =         \
        ComponentTraits<T>::member

TESSERA_TRAIT(detectsHooks, bool, detectHooks, true);

/// Whether `T` has a member that the world is to call.
template <template <class> class Expression, class T, bool = detectsHooks<T>, class = void>
inline constexpr bool hasHook = false;
template <template <class> class Expression, class T>
inline constexpr bool hasHook<Expression, T, true, std::void_t<Expression<T>>> = true;

template <class T>
using MemberSortCompare =
    decltype(std::declval<T&>().SortCompare(std::declval<const T&>(), std::declval<const T&>()));
template <class T>
using FreeSortCompare = decltype(SortCompare(std::declval<const T&>(), std::declval<const T&>()));

template <class T>
inline constexpr bool isSorted = hasHook<MemberSortCompare, T> || hasHook<FreeSortCompare, T>;

TESSERA_TRAIT(layoutOf, Layout, layout, (isSorted<T> ? Layout::Packed : Layout::Auto));
TESSERA_TRAIT(declaredName, const char*, name, nullptr);
TESSERA_TRAIT(isCopyable, bool, copyable, __is_constructible(T, const T&));
TESSERA_TRAIT(isTransient, bool, transient, false);
TESSERA_TRAIT(isPersistent, bool, persistent, false);
TESSERA_TRAIT(comparesChanges, bool, compareChanges, false);

#undef TESSERA_TRAIT

template <class T>
inline constexpr bool isPacked = layoutOf<T> == Layout::Packed;

/// Whether a world copies and moves `T` as bytes.
template <class T>
inline constexpr bool isPlain = isBytewise<T>&& isCopyable<T>;

} // namespace detail
} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
