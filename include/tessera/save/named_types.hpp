// The types that a module's ComponentTraits name, so that a load can register those that it needs.
#ifndef TESSERA_SAVE_NAMED_TYPES_HPP
#define TESSERA_SAVE_NAMED_TYPES_HPP

#include "../detail/macros_hide.hpp"

#include <cstring>
#include <type_traits>

#include "../detail/component.hpp"
#include "../systems/defaults.hpp"
#include "describe.hpp"

namespace tessera::detail {

/// An entry of the module's list. It needs no destructor, as the list ends with the module.
struct NamedType {
    NamedType(const NamedType*& list, const char* given, const void* tag,
              Result<TypeId> (*user)(World&)) noexcept
        : name(given), key(tag), use(user), next(list) {
        list = this;
    }

    const char* name;
    /// Tells types apart, should files that were built differently each have an entry for one.
    const void* key;
    Result<TypeId> (*use)(World& world);
    const NamedType* next;
};

TESSERA_PER_MODULE inline const NamedType* namedTypes = nullptr;

template <class T, class Self = World>
TESSERA_LOCAL Result<TypeId> useNamed(Self& world) {
    return world.template useComponent<T>();
}

/// Joins the list when the module starts, if its address is taken anywhere.
template <class T>
TESSERA_LOCAL inline const NamedType namedType(namedTypes, declaredName<T>, &typeTag<T>,
                                               &useNamed<T>);

/// Null unless exactly one type has the name: a load does not guess.
TESSERA_LOCAL inline const NamedType* findNamedType(const char* name) noexcept {
    const NamedType* found = nullptr;
    for (const NamedType* at = namedTypes; at != nullptr; at = at->next) {
        if (at->name != nullptr && std::strcmp(at->name, name) == 0) {
            if (found != nullptr && found->key != at->key) {
                return nullptr;
            }
            found = at;
        }
    }
    return found;
}

template <class T, template <class> class... Hooks>
inline constexpr bool hasAnyHook = (hasHook<Hooks, T> || ...);

/// For a type that the module may only be reading. It is left out if registering it would refer to
/// constructors or hooks, which a plugin may have no way to link to.
template <class T>
constexpr void offerToLoads(Mention<T> /*type*/) noexcept {
    if constexpr ((isPlain<T> || std::is_aggregate_v<T>)&&!isSorted<T>) {
        if constexpr (!hasAnyHook<T, InitializeHook, InitializeEntityHook, InitializeByReference,
                                  RemoveHook, CloneHook, SerializeHook, DeserializeHook,
                                  PreUpdatePhase::Call, UpdatePhase::Call, LateUpdatePhase::Call,
                                  RenderPhase::Call, LateRenderPhase::Call>) {
            static_cast<void>(&namedType<T>);
        }
    }
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
