// The checks of TESSERA_STRICT on a component's members: none may nearly be a hook.
#ifndef TESSERA_DETAIL_STRICT_HPP
#define TESSERA_DETAIL_STRICT_HPP

#include <iosfwd>
#include <type_traits>
#include <utility>

#include "../save/describe.hpp"
#include "../systems/defaults.hpp"
#include "component.hpp"

namespace tessera::detail::strict {

/// A class that derives from `T` and from `Decoy`, in which a name that both have is ambiguous.
/// That finds overloads, templates and private members too.
template <class T, class Decoy>
struct Probe : T, Decoy {
    Probe() = delete;
};

template <class T>
inline constexpr bool canBeProbed =
    std::is_class_v<T> && !std::is_final_v<T> && !std::is_polymorphic_v<T>;

#define TESSERA_CALLS(name) compiles<name##Call, T>
#define TESSERA_SPELLING(name, ...)                                                                \
    template <class T>                                                                             \
    using name##Call = decltype(std::declval<T&>().name(__VA_ARGS__));

// `isHook` says that the world calls the member. The rest are the arguments that it gives.
#define TESSERA_HOOK(Name, isHook, signature, second, third, fourth, ...)                          \
    TESSERA_SPELLING(second, __VA_ARGS__)                                                          \
    TESSERA_SPELLING(third, __VA_ARGS__)                                                           \
    TESSERA_SPELLING(fourth, __VA_ARGS__)                                                          \
    struct Name##Decoy {                                                                           \
        int Name;                                                                                  \
    };                                                                                             \
    template <class T>                                                                             \
    using Name##Address = decltype(&T::Name);                                                      \
    template <class T>                                                                             \
    constexpr bool has##Name() {                                                                   \
        if constexpr (compiles<Name##Address, T>) {                                                \
            return !std::is_member_object_pointer_v<Name##Address<T>>;                             \
        } else if constexpr (canBeProbed<T>) {                                                     \
            return !compiles<Name##Address, Probe<T, Name##Decoy>>;                                \
        } else {                                                                                   \
            return false;                                                                          \
        }                                                                                          \
    }                                                                                              \
    template <class T>                                                                             \
    constexpr bool check##Name() {                                                                 \
        if constexpr (!(isHook)) {                                                                 \
            static_assert(!has##Name<T>() && !TESSERA_CALLS(second) && !TESSERA_CALLS(third) &&    \
                              !TESSERA_CALLS(fourth),                                              \
                          "a member nearly matches the hook " signature                            \
                          ", which must be public. If it is none, set detectHooks = false in the " \
                          "type's tessera::ComponentTraits");                                      \
        }                                                                                          \
        return true;                                                                               \
    }

#define TESSERA_PHASE(Name, signature, second, third, fourth, ...)                                 \
    TESSERA_HOOK(Name, (compiles<Name##Phase::template Call, T>), signature, second, third,        \
                 fourth, __VA_ARGS__)

TESSERA_HOOK(Initialize, (compiles<InitializeHook, T> || compiles<InitializeEntityHook, T>),
             "Initialize(World*)", initialize, Initialise, initialise, WorldPointer())
TESSERA_HOOK(onRemove, (compiles<RemoveHook, T>), "onRemove()", OnRemove, on_remove, onRemoved, )
TESSERA_HOOK(onClone, (compiles<CloneHook, T>), "onClone(const T&)", OnClone, on_clone, onCloned,
             std::declval<const T&>())
TESSERA_HOOK(SortCompare, isSorted<T>, "SortCompare(const T&, const T&)", sortCompare, sort_compare,
             Sortcompare, std::declval<const T&>(), std::declval<const T&>())
TESSERA_HOOK(Serialize, (compiles<SerializeHook, T>), "Serialize(std::ostream&)", serialize,
             Serialise, serialise, std::declval<std::ostream&>())
TESSERA_HOOK(Deserialize, (compiles<DeserializeHook, T>), "Deserialize(std::istream&)", deserialize,
             Deserialise, DeSerialize, std::declval<std::istream&>())
TESSERA_PHASE(PreUpdate, "PreUpdate(float)", preUpdate, pre_update, Preupdate, 0.F)
TESSERA_PHASE(Update, "Update(float)", update, OnUpdate, onUpdate, 0.F)
TESSERA_PHASE(LateUpdate, "LateUpdate(float)", lateUpdate, late_update, Lateupdate, 0.F)
TESSERA_PHASE(Render, "Render()", render, OnRender, onRender, )
TESSERA_PHASE(LateRender, "LateRender()", lateRender, late_render, Laterender, )

#undef TESSERA_PHASE
#undef TESSERA_HOOK
#undef TESSERA_SPELLING
#undef TESSERA_CALLS

template <class T>
constexpr bool checkHooks() {
    if constexpr (detectsHooks<T> && std::is_class_v<T>) {
        return checkInitialize<T>() && checkonRemove<T>() && checkonClone<T>() &&
               checkSortCompare<T>() && checkSerialize<T>() && checkDeserialize<T>() &&
               checkPreUpdate<T>() && checkUpdate<T>() && checkLateUpdate<T>() &&
               checkRender<T>() && checkLateRender<T>();
    } else {
        return true;
    }
}

} // namespace tessera::detail::strict

#endif
