// Finding a C++ type in a world, without changing the world.
#ifndef TESSERA_DETAIL_IDENTITY_HPP
#define TESSERA_DETAIL_IDENTITY_HPP

#include <cstring>

#include "../traits.hpp"
#include "../type_name.hpp"
#include "view.hpp"

namespace tessera::detail {

// Only their addresses are used. They are not const, so that no linker merges them.
template <class T>
TESSERA_PER_MODULE inline char typeTag = 0;
TESSERA_PER_MODULE inline char moduleTag = 0;

/// Whether a spelling is that of a type in an unnamed namespace or a function. Clang does not
/// show the function.
inline bool isLocalSpelling(const char* spelling) noexcept {
    const char* const signs[] = {"{anonymous}", "(anonymous", "`",   "<unnamed", "(unnamed",
                                 "<lambda",     "(lambda",    ")::", " const::", "&::"};
    bool local = false;
    if (std::strpbrk(spelling, "{(`<") != nullptr) {
        for (const char* sign : signs) {
            local = local || std::strstr(spelling, sign) != nullptr;
        }
    }
    return local;
}

/// Adds what tells `T` from other types to a description of its values.
template <class T>
void addIdentity(tsr_type_desc& desc) noexcept {
    constexpr uint32_t flags = (std::is_empty_v<T> && isPlain<T> ? TSR_TYPE_EMPTY : 0U) |
                               (isCopyable<T> ? 0U : TSR_TYPE_NOT_COPYABLE) |
                               (isTransient<T> ? TSR_TYPE_TRANSIENT : 0U) |
                               (isPersistent<T> ? TSR_TYPE_PERSISTENT : 0U);
    desc.spelling = spelling<T>.letters;
    desc.flags |= flags | (isLocalSpelling(desc.spelling) ? TSR_TYPE_LOCAL : 0U);
    desc.layout = static_cast<uint32_t>(layoutOf<T>);
    desc.name = declaredName<T>;
    desc.key = &typeTag<T>;
    desc.module = &moduleTag;
}

using Identify = tsr_type_desc (*)();

template <class T>
tsr_type_desc identify() noexcept {
    tsr_type_desc desc = describeShape<T>();
    addIdentity<T>(desc);
    return desc;
}

/// Also finds a type that only another module has registered.
TESSERA_NOINLINE TESSERA_PURE inline tsr_type findType(const tsr_world* world, const void* key,
                                                       Identify identity) noexcept {
    tsr_type id = TSR_NO_TYPE;
    if (tsr_world_type_of_key(world, key, &id) == TSR_ERR_UNKNOWN_TYPE) {
        const tsr_type_desc desc = identity();
        tsr_world_find_type(world, &desc, &id, nullptr);
    }
    return id;
}

TESSERA_NOINLINE TESSERA_PURE TESSERA_COLD void*
getByCall(const tsr_world* world, tsr_entity entity, const void* key, Identify identity) noexcept {
    void* value = nullptr;
    tsr_world_get(world, entity, findType(world, key, identity), &value);
    return value;
}

} // namespace tessera::detail

#endif
