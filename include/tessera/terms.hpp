// What a loop can ask for, beyond a plain component type.
#ifndef TESSERA_TERMS_HPP
#define TESSERA_TERMS_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <type_traits>

#include "detail/identity.hpp"

namespace tessera {

/// The entity must have `T`, which the body is not given.
template <class T>
struct With {};

/// The entity must lack `T`.
template <class T>
struct Without {};

/// The body is given a `T*`, which is null where the entity lacks it.
template <class T>
struct Optional {};

/// Makes a term count a disabled component as present. Other terms count it as absent.
template <class Term>
struct IncludeDisabled {};

/// Makes the whole loop take in inactive entities, which it would skip otherwise.
template <class Term>
struct IncludeInactive {};

/// The entity's `T` must have been added or changed since this query or system last visited it.
template <class T>
struct Changed {};

/// The entity's `T` must have been added since this query or system last visited it.
template <class T>
struct Added {};

namespace detail {

/// The values of an optional term, indexed like an array.
template <class T>
struct MaybeArray {
    T* first;

    TESSERA_INLINE T* operator[](std::size_t at) const noexcept {
        return first != nullptr ? first + at : nullptr;
    }
};

template <class T>
struct TermTraits {
    static_assert(!std::is_reference_v<T>, "a loop's terms are types such as T and const T");
    using Component = std::remove_cv_t<T>;
    using Pointer = T*;
    using Array = T*;
    using Argument = T&;
    static constexpr uint32_t flags = 0;
};

inline constexpr uint32_t changeFlags = TSR_TERM_CHANGED | TSR_TERM_ADDED;

/// A term has one role at most: it excludes, is optional, or asks for changes or for adds.
template <class Term, uint32_t Role>
constexpr uint32_t withRole() noexcept {
    constexpr uint32_t had = TermTraits<Term>::flags;
    constexpr uint32_t roles = (had | Role) & (changeFlags | TSR_TERM_WITHOUT | TSR_TERM_OPTIONAL);
    static_assert((roles & changeFlags) == 0 || roles == Role,
                  "Changed and Added combine neither with each other nor with Without or Optional");
    return had | Role;
}

template <class T>
struct TermTraits<With<T>> : TermTraits<T> {
    static constexpr uint32_t flags = TermTraits<T>::flags | TSR_TERM_NO_VALUE;
};

template <class T>
struct TermTraits<Without<T>> : TermTraits<T> {
    static constexpr uint32_t flags = withRole<T, TSR_TERM_WITHOUT>();
};

template <class T>
struct TermTraits<Optional<T>> : TermTraits<T> {
    using Argument = typename TermTraits<T>::Pointer;
    using Array = MaybeArray<std::remove_pointer_t<Argument>>;
    static constexpr uint32_t flags = withRole<T, TSR_TERM_OPTIONAL>();
};

template <class Term>
struct TermTraits<IncludeDisabled<Term>> : TermTraits<Term> {
    static constexpr uint32_t flags = TermTraits<Term>::flags | TSR_TERM_INCLUDE_DISABLED;
};

template <class Term>
struct TermTraits<IncludeInactive<Term>> : TermTraits<Term> {
    static constexpr uint32_t flags = TermTraits<Term>::flags | TSR_TERM_INCLUDE_INACTIVE;
};

template <class T>
struct TermTraits<Changed<T>> : TermTraits<T> {
    static constexpr uint32_t flags = withRole<T, TSR_TERM_CHANGED>();
};

template <class T>
struct TermTraits<Added<T>> : TermTraits<T> {
    static constexpr uint32_t flags = withRole<T, TSR_TERM_ADDED>();
};

// `const Changed<T>` would otherwise be a component that nothing has.
template <class T>
struct TermTraits<const Changed<T>> : TermTraits<Changed<const T>> {};
template <class T>
struct TermTraits<const Added<T>> : TermTraits<Added<const T>> {};

template <class... Terms>
inline constexpr bool readsChanges = ((TermTraits<Terms>::flags | ... | 0U) & changeFlags) != 0;

/// For a loop that has no query or system behind it.
template <class... Terms>
constexpr bool checkOneOff() noexcept {
    static_assert(!readsChanges<Terms...>,
                  "Changed and Added need something that remembers what it has seen: keep a "
                  "world.query<...>() and call its each, or add a system");
    return true;
}

template <class Term>
using ComponentOf = typename TermTraits<Term>::Component;

template <class Term>
inline constexpr bool hasValue = (TermTraits<Term>::flags &
                                  (TSR_TERM_WITHOUT | TSR_TERM_NO_VALUE)) == 0;

/// The same term, as a const world offers it.
template <class Term>
struct ReadOnly {
    using Type = const Term;
};
template <class T>
struct ReadOnly<With<T>> {
    using Type = With<T>;
};
template <class T>
struct ReadOnly<Without<T>> {
    using Type = Without<T>;
};
template <class T>
struct ReadOnly<Optional<T>> {
    using Type = Optional<typename ReadOnly<T>::Type>;
};
template <class T>
struct ReadOnly<IncludeDisabled<T>> {
    using Type = IncludeDisabled<typename ReadOnly<T>::Type>;
};

template <class T>
struct ReadOnly<IncludeInactive<T>> {
    using Type = IncludeInactive<typename ReadOnly<T>::Type>;
};

template <class... Types>
struct List {};

template <class Kept, class... Terms>
struct KeepValues {
    using Type = Kept;
};
template <class... Kept, class Term, class... Rest>
struct KeepValues<List<Kept...>, Term, Rest...>
    : KeepValues<std::conditional_t<hasValue<Term>, List<Kept..., TermTraits<Term>>, List<Kept...>>,
                 Rest...> {};

/// The traits of the terms that have a value, in order.
template <class... Terms>
using ValueTerms = typename KeepValues<List<>, Terms...>::Type;

/// A term before its type has been looked up in a world.
struct TermSpec {
    Tag tag;
    uint32_t flags;
};

} // namespace detail
} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
