// Finding a C++ type in a world, without changing the world.
#ifndef TESSERA_DETAIL_IDENTITY_HPP
#define TESSERA_DETAIL_IDENTITY_HPP

#include <cstdlib>
#include <cstring>
#include <typeinfo>

#include "../traits.hpp"
#include "../type_name.hpp"
#include "view.hpp"

namespace tessera::detail {

template <class T>
using TraitsName = decltype(ComponentTraits<T>::name);

template <class T>
struct Mention {};

/// save/named_types.hpp has a better match, for the files that can load.
constexpr void offerToLoads(...) noexcept {}

/// A description of `T`'s values, with what tells it from other types.
template <class T>
constexpr tsr_type_desc withIdentity(tsr_type_desc desc) noexcept {
    desc.flags |= (std::is_empty_v<T> && isPlain<T> ? TSR_TYPE_EMPTY : 0U) |
                  (isCopyable<T> ? 0U : TSR_TYPE_NOT_COPYABLE) |
                  (isTransient<T> ? TSR_TYPE_TRANSIENT : 0U) |
                  (isPersistent<T> ? TSR_TYPE_PERSISTENT : 0U);
    desc.layout = static_cast<uint32_t>(layoutOf<T>);
    if constexpr (compiles<TraitsName, T>) {
        offerToLoads(Mention<T>());
    }
    desc.name = declaredName<T>;
    desc.spelling = spelling<T>.letters;
    return desc;
}

// Their addresses are the keys of a type and of this module. Nothing writes them: they are not
// const only so that no linker merges them.
template <class T>
TESSERA_PER_MODULE inline tsr_type_desc typeTag = withIdentity<T>(describeShape<T>());
TESSERA_PER_MODULE inline char moduleTag = 0;

/// What it takes to find a type. It is data, so that no slow path is a template.
struct Identity {
    const tsr_type_desc* key;
    /// Null without RTTI.
    const std::type_info* mangled;
    /// The key's, as a constant.
    std::size_t size;
};

using Tag = const Identity*;

// A function type's RTTI does not refer to that of `T`, which a library may have been built
// without. Modules compare these names, so every release must ask for the same one.
// NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer
#if TESSERA_RTTI
template <class T>
TESSERA_LOCAL inline constexpr Identity identityOf{&typeTag<T>, &typeid(void(T*)), sizeof(T)};
#else
template <class T>
TESSERA_LOCAL inline constexpr Identity identityOf{&typeTag<T>, nullptr, sizeof(T)};
#endif
// NOLINTEND(bugprone-sizeof-expression)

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

/// Whether `text` holds the first `length` letters of `word`, which may have fewer.
inline bool mentions(const char* text, const char* word, std::size_t length) noexcept {
    while (*text != '\0' && std::strncmp(text, word, length) != 0) {
        ++text;
    }
    return *text != '\0' && length <= std::strlen(word);
}

/// Whether a mangled name has what a spelling may hide: a function that a type is declared in,
/// or a static variable. Either is a `Z`, followed by its name.
inline bool isLocalMangling(const char* mangled, const char* spelling) noexcept {
    if (std::strchr(mangled, 'Z') == nullptr) {
        return false;
    }
    for (const char* at = mangled; *at != '\0';) {
        char* name = nullptr;
        const bool isNumber = *at >= '1' && *at <= '9';
        const std::size_t length = isNumber ? std::strtoul(at, &name, 10) : 0;
        // A number is a value, or else the length of an identifier that the spelling has too.
        if (isNumber && mentions(spelling, name, length)) {
            at = name + length;
        } else if (std::strncmp(at, "L_Z", 3) == 0 && at[3] != 'L') {
            at += 3; // The address of something that every module can name.
        } else if (*at == 'Z' && std::strspn(at + 1, "123456789LN") != 0) {
            return true;
        } else {
            ++at;
        }
    }
    return false;
}

TESSERA_INLINE void addKeys(tsr_type_desc& desc, Tag tag) noexcept {
    desc.mangled_name = tag->mangled != nullptr ? tag->mangled->name() : "";
    desc.key = tag->key;
    desc.module = &moduleTag;
}

inline bool isLocal(const tsr_type_desc& desc) noexcept {
    return isLocalSpelling(desc.spelling) || isLocalMangling(desc.mangled_name, desc.spelling);
}

/// Fills in what cannot be known at compile time.
TESSERA_LOCAL inline tsr_type_desc keyed(tsr_type_desc desc, Tag tag) noexcept {
    addKeys(desc, tag);
    desc.flags |= isLocal(desc) ? TSR_TYPE_LOCAL : 0U;
    return desc;
}

/// Also finds a type that only another module has registered.
TESSERA_LOCAL TESSERA_NOINLINE TESSERA_PURE inline tsr_type findType(const tsr_world* world,
                                                                     Tag tag) noexcept {
    tsr_type id = TSR_NO_TYPE;
    if (tsr_world_type_of_key(world, tag->key, &id) == TSR_ERR_UNKNOWN_TYPE) {
        tsr_type_desc desc = *tag->key;
        addKeys(desc, tag);
        // Being local only narrows the search, so a miss need not pay for finding that out.
        if (tsr_world_find_type(world, &desc, &id, nullptr) == TSR_OK && isLocal(desc)) {
            desc.flags |= TSR_TYPE_LOCAL;
            tsr_world_find_type(world, &desc, &id, nullptr);
        }
    }
    return id;
}

// A macro, so that an unoptimised build pays for no call.
#define TESSERA_KEY(key) reinterpret_cast<std::uintptr_t>(key)

// The two below take over where a key is not in its home slot. Keeping them out of line is what
// lets a compiler lift the usual lookup out of a loop.

TESSERA_LOCAL TESSERA_NOINLINE TESSERA_PURE inline tsr_type
findTypeSlowly(const tsr_world* world, const tsr_view_world* view, Tag tag) noexcept {
    const tsr_view_type* bound = boundType(view, TESSERA_KEY(tag->key));
    return bound != nullptr ? bound->id : findType(world, tag);
}

TESSERA_LOCAL TESSERA_NOINLINE TESSERA_PURE inline void* findValueSlowly(const tsr_world* world,
                                                                         const tsr_view_world* view,
                                                                         tsr_entity entity,
                                                                         Tag tag) noexcept {
    if (const tsr_view_type* bound = boundType(view, TESSERA_KEY(tag->key))) {
        const tsr_view_storage* storage = TESSERA_VIEW_AT(view->storages, bound->offset);
        const tsr_view_page* page = livePage(storage, static_cast<std::uint32_t>(entity));
        return page != nullptr ? valueIn(page, storage, entity, tag->size) : nullptr;
    }
    void* value = nullptr;
    tsr_world_get(world, entity, findType(world, tag), &value);
    return value;
}

/// The entity's component, or null. Being no template, it is compiled once for all types.
TESSERA_INLINE void* findValue(const tsr_world* world, const tsr_view_world* view,
                               tsr_entity entity, Tag tag) noexcept {
    // Nothing up to the first branch depends on the entity or can fail, so a loop does it once.
    const std::uint64_t key = TESSERA_KEY(tag->key);
    const tsr_view_key* slot = homeOf(view, key);
    const tsr_view_storage* storage = TESSERA_VIEW_AT(view->storages, slot->bound.offset);
    const tsr_view_entry* entries = storage->entries;
    const bool atHome = slot->key == key;
    const std::size_t pageCount = storage->page_count & (std::size_t{0} - atHome);
    const std::size_t number = static_cast<std::uint32_t>(entity) / pageSize;
    if (TESSERA_LIKELY(number < pageCount)) {
        return valueIn(TESSERA_PAGE_OF(entries, number), storage, entity, tag->size);
    }
    return atHome ? nullptr : findValueSlowly(world, view, entity, tag);
}

/// False only if nothing is to hear of an update of a `T`, which then takes no call.
template <class T>
TESSERA_INLINE bool isTracked(const tsr_view_world* view) noexcept {
    constexpr const void* key = &typeTag<std::remove_cv_t<T>>;
    const tsr_view_key* slot = homeOf(view, TESSERA_KEY(key));
    return slot->key != TESSERA_KEY(key) ||
           TESSERA_VIEW_AT(view->storages, slot->bound.offset)->is_tracked;
}

} // namespace tessera::detail

#endif
