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

template <class T>
TESSERA_INLINE std::uint64_t keyOf() noexcept {
    return reinterpret_cast<std::uintptr_t>(&typeTag<T>);
}

// The two below take over where a key is not in its home slot. Keeping them out of line is what
// lets a compiler lift the usual lookup out of a loop.

template <class T>
TESSERA_NOINLINE TESSERA_PURE tsr_type findTypeSlowly(const tsr_world* world,
                                                      const tsr_view_world* view) noexcept {
    const tsr_view_type* bound = boundType(view, keyOf<T>());
    return bound != nullptr ? bound->id : findType(world, &typeTag<T>, &identify<T>);
}

template <class T>
TESSERA_NOINLINE TESSERA_PURE void*
findValueSlowly(const tsr_world* world, const tsr_view_world* view, tsr_entity entity) noexcept {
    if (const tsr_view_type* bound = boundType(view, keyOf<T>())) {
        const tsr_view_page* page = livePage(bound->storage, static_cast<std::uint32_t>(entity));
        // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
        return page != nullptr ? valueIn(page, bound->storage, entity, sizeof(T)) : nullptr;
    }
    void* value = nullptr;
    tsr_world_get(world, entity, findType(world, &typeTag<T>, &identify<T>), &value);
    return value;
}

/// The entity's `T`, or null.
template <class T>
TESSERA_INLINE void* findValue(const tsr_world* world, const tsr_view_world* view,
                               tsr_entity entity) noexcept {
    // Nothing up to the first branch depends on the entity or can fail, so a loop does it once.
    const tsr_view_key* slot = homeOf(view, keyOf<T>());
    const tsr_view_storage* storage = slot->bound.storage;
    const tsr_view_page* pages = storage->pages;
    const bool atHome = slot->key == keyOf<T>();
    const std::size_t pageCount = storage->page_count & (std::size_t{0} - atHome);
    const std::size_t number = static_cast<std::uint32_t>(entity) / pageSize;
    if (TESSERA_LIKELY(number < pageCount)) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
        return valueIn(pages + number, storage, entity, sizeof(T));
    }
    return atHome ? nullptr : findValueSlowly<T>(world, view, entity);
}

} // namespace tessera::detail

#endif
