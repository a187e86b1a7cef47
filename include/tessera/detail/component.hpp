// Describing a C++ type to a world: its values, and the hooks found on it.
#ifndef TESSERA_DETAIL_COMPONENT_HPP
#define TESSERA_DETAIL_COMPONENT_HPP

#include <exception>
#include <type_traits>
#include <utility>

#include "../entity.hpp"
#include "../save/padding.hpp"
#include "binding.hpp"
#include "identity.hpp"

namespace tessera::detail {

/// Converts to a `World*` and no further: `Initialize(bool)` and `Initialize(void*)` are no hooks.
struct WorldPointer {
    template <class T, class = std::enable_if_t<std::is_same_v<const T, const World>>>
    operator T*() const noexcept;
};

template <class T>
using InitializeHook = decltype(std::declval<T&>().Initialize(WorldPointer()));
template <class T>
using InitializeEntityHook = decltype(std::declval<T&>().Initialize(WorldPointer(), Entity()));
template <class T>
using InitializeByReference = decltype(std::declval<T&>().Initialize(std::declval<World&>()));
template <class T>
using RemoveHook = decltype(std::declval<T&>().onRemove());
template <class T>
using CloneHook = decltype(std::declval<T&>().onClone(std::declval<const T&>()));

/// `Self` is `World`, named late because it is not complete here.
template <class T, class Self>
TESSERA_LOCAL tsr_status initialize(tsr_world* handle, tsr_entity entity, void* value,
                                    void* /*user*/) noexcept {
    // A world made in C may have no World of its own.
    Self visitor = Self::borrow(handle);
    World* world = bindingOf(handle)->world;
    return calledBack(handle, [&] {
        if constexpr (compiles<InitializeEntityHook, T>) {
            static_cast<T*>(value)->Initialize(world, Entity(entity));
        } else {
            static_cast<T*>(value)->Initialize(world);
        }
        return TSR_OK;
    });
}

template <class T>
TESSERA_LOCAL tsr_status askToRemove(tsr_world* world, tsr_entity /*entity*/, void* value,
                                     void* /*user*/) noexcept {
    return calledBack(world, [&] {
        if constexpr (std::is_void_v<RemoveHook<T>>) {
            static_cast<T*>(value)->onRemove();
            return TSR_OK;
        } else {
            return static_cast<T*>(value)->onRemove() ? TSR_OK : TSR_ERR_VETOED;
        }
    });
}

template <class T>
TESSERA_LOCAL tsr_status finishClone(tsr_world* world, void* value, const void* source,
                                     void* /*user*/) noexcept {
    return calledBack(world, [&] {
        static_cast<T*>(value)->onClone(*static_cast<const T*>(source));
        return TSR_OK;
    });
}

/// A type's user data is its world.
template <class T>
TESSERA_LOCAL tsr_status copyComponents(void* to, const void* from, std::size_t count,
                                        void* world) noexcept {
    std::exception_ptr thrown;
    const tsr_status status = guarded(thrown, [&] { return copyValues<T>(to, from, count); });
    // Only a C call records through this copy. It gets the status, and may be one of several.
    if (thrown && !isActive(static_cast<tsr_world*>(world), TSR_ACTIVITY_RECORDING)) {
        keep(static_cast<tsr_world*>(world), thrown);
    }
    return status;
}

template <class T, class Less>
TESSERA_LOCAL tsr_status compare(tsr_world* world, const void* left, const void* right,
                                 bool* isLess, Less&& less) noexcept {
    return calledBack(world, [&] {
        *isLess = less(*static_cast<const T*>(left), *static_cast<const T*>(right));
        return TSR_OK;
    });
}

template <class T>
TESSERA_LOCAL tsr_status compareBySortCompare(tsr_world* world, const void* left, const void* right,
                                              bool* isLess, void* /*user*/) noexcept {
    return compare<T>(world, left, right, isLess, [](const T& a, const T& b) {
        if constexpr (compiles<MemberSortCompare, T>) {
            // The member may be neither static nor const.
            return const_cast<T&>(a).SortCompare(a, b);
        } else {
            return SortCompare(a, b);
        }
    });
}

template <class T, class Less>
TESSERA_LOCAL tsr_status compareWith(tsr_world* world, const void* left, const void* right,
                                     bool* isLess, void* less) noexcept {
    return compare<T>(world, left, right, isLess, *static_cast<Less*>(less));
}

template <class T>
using Equality = decltype(static_cast<bool>(std::declval<const T&>() == std::declval<const T&>()));

/// Values whose comparison throws count as different.
template <class T>
TESSERA_LOCAL bool areEqual(const void* left, const void* right, void* /*user*/) noexcept {
    std::exception_ptr dropped;
    return guarded(dropped, [=] {
               return *static_cast<const T*>(left) == *static_cast<const T*>(right)
                          ? TSR_OK
                          : TSR_ERR_MISMATCH;
           }) == TSR_OK;
}

/// Whether `T` is its bytes, and it is known which of those are padding. Clang can be asked that
/// only of a plain type.
template <class T>
constexpr bool hasKnownBytes() noexcept {
    if constexpr (isPlain<T> && !std::has_unique_object_representations_v<T>) {
        return canFindPadding<T>();
    } else {
        return isPlain<T>;
    }
}

template <class T>
constexpr void describeComparison(tsr_type_desc& desc) noexcept {
    static_assert(isCopyable<T>, "compareChanges needs a type that can be copied");
    static_assert(isPlain<T> || compiles<Equality, T>,
                  "compareChanges needs a type that is trivially copyable, or has operator==");
    desc.flags |= TSR_TYPE_COMPARE_CHANGES;
    if constexpr (!hasKnownBytes<T>()) {
        if constexpr (compiles<Equality, T>) {
            desc.equal = &areEqual<T>;
        }
    } else if constexpr (!std::has_unique_object_representations_v<T>) {
        desc.find_padding = &findPadding<T>;
    }
}

template <class T, class Self>
constexpr tsr_type_desc describeComponent() noexcept {
    static_assert(isPacked<T> || !isSorted<T>, "a type with SortCompare must be packed");
    static_assert(isPlain<T> || !isPersistent<T>, "a persistent type must be trivially copyable");
    tsr_type_desc desc = describeValue<T, isPacked<T>>();
    if constexpr (isCopyable<T> && !isBytewise<T>) {
        desc.flags = 0;
        desc.copy = &copyComponents<T>;
    }
    if constexpr (isPacked<T> && !isPlain<T>) {
        desc.relocate = &relocateValues<T>;
    }
    if constexpr (hasHook<InitializeHook, T> || hasHook<InitializeEntityHook, T>) {
        desc.on_add = &initialize<T, Self>;
    } else {
        static_assert(!hasHook<InitializeByReference, T>,
                      "Initialize takes a tessera::World*, not a reference");
    }
    if constexpr (hasHook<RemoveHook, T>) {
        desc.on_remove = &askToRemove<T>;
    }
    if constexpr (hasHook<CloneHook, T>) {
        desc.on_clone = &finishClone<T>;
    }
    if constexpr (isSorted<T>) {
        desc.less = &compareBySortCompare<T>;
    }
    if constexpr (comparesChanges<T>) {
        describeComparison<T>(desc);
    }
    return withIdentity<T>(desc);
}

} // namespace tessera::detail

#endif
