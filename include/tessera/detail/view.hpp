// Reads, inlined over the views that the core publishes.
#ifndef TESSERA_DETAIL_VIEW_HPP
#define TESSERA_DETAIL_VIEW_HPP

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "config.hpp"

namespace tessera::detail {

inline constexpr std::size_t pageSize = 256;
inline constexpr std::size_t thinSlots = 32;

// What a handle without a view reads: every lookup misses, and falls back to a call.
TESSERA_LOCAL inline constexpr tsr_view_storage noStorageView{};
TESSERA_LOCAL inline constexpr tsr_view_key noKeys{};
TESSERA_LOCAL inline constexpr const void* noMatches[64]{};
TESSERA_LOCAL inline constexpr tsr_view_world noWorldView{
    &noKeys, 0, 0, nullptr, 0, nullptr, &noStorageView, {noMatches, nullptr, nullptr}};
TESSERA_PER_MODULE inline constexpr tsr_view_registry noRegistryView{};
TESSERA_LOCAL inline constexpr tsr_view_manager noManagerView{};

TESSERA_INLINE bool hasBit(const std::uint64_t* words, std::size_t bit) noexcept {
    return (words[bit / 64] >> bit % 64 & 1) != 0;
}

TESSERA_INLINE void* pooledValue(const std::size_t* chunks, std::size_t ticket,
                                 std::size_t size) noexcept {
    // The exponent of a double, and its first three digits.
    const auto number = static_cast<double>(static_cast<std::int64_t>(ticket + 8));
    std::uint64_t bits = 0;
    std::memcpy(&bits, &number, sizeof bits);
    const auto step = static_cast<std::size_t>((bits >> 49) - (1023 + 3) * std::uint64_t{8});
    return reinterpret_cast<void*>(chunks[step] + ticket * size);
}

TESSERA_INLINE bool hasTicket(const tsr_view_registry* view, std::size_t ticket) noexcept {
    return ticket < view->ticket_end && hasBit(view->live, ticket);
}

// What lies so many bytes after `first`. A macro, so that an unoptimised build pays for no call.
#define TESSERA_VIEW_AT(first, offset)                                                             \
    static_cast<decltype(+(first))>(                                                               \
        static_cast<const void*>(reinterpret_cast<const unsigned char*>(first) + (offset)))

// The page of a block that has an entry, likewise.
#define TESSERA_PAGE_OF(entries, number)                                                           \
    static_cast<const tsr_view_page*>(                                                             \
        static_cast<const void*>(TESSERA_VIEW_AT(entries, (entries)[number].offset)))

/// The page in which `index` has a component, or null.
TESSERA_INLINE const tsr_view_page* livePage(const tsr_view_storage* view,
                                             std::size_t index) noexcept {
    if (TESSERA_LIKELY(index / pageSize < view->page_count)) {
        const tsr_view_page* page = TESSERA_PAGE_OF(view->entries, index / pageSize);
        if (TESSERA_LIKELY((page->live[index % pageSize / 64] >> index % 64 & 1) != 0)) {
            return page;
        }
    }
    return nullptr;
}

/// The slot of a live index of a thin page. Inlined in each read, it would take long to compile.
TESSERA_PURE TESSERA_NOINLINE TESSERA_LOCAL inline std::size_t
thinSlot(const std::uint32_t* map, std::size_t offset) noexcept {
#if defined(__GNUC__) && defined(__SSE2__)
    // The header of the intrinsics would take longer to compile than this whole file.
    using Bytes = char __attribute__((vector_size(thinSlots / 2), may_alias));
    const auto* halves = static_cast<const Bytes*>(static_cast<const void*>(map));
    const auto wanted = static_cast<char>(offset);
    const auto low = static_cast<unsigned>(__builtin_ia32_pmovmskb128(Bytes(halves[0] == wanted)));
    const auto high = static_cast<unsigned>(__builtin_ia32_pmovmskb128(Bytes(halves[1] == wanted)));
    const auto position = static_cast<std::size_t>(__builtin_ctz(high << 16 | low));
#else
    const auto* offsets = reinterpret_cast<const unsigned char*>(map);
    std::size_t position = 0;
    while (offsets[position] != offset) {
        ++position;
    }
#endif
    return map[thinSlots / sizeof *map + position];
}

/// The value of a live index of a page that is not indexed.
TESSERA_INLINE void* mappedValue(const tsr_view_page* page, const tsr_view_storage* view,
                                 std::size_t offset, std::size_t size) noexcept {
    const std::size_t slot = page->thin ? thinSlot(page->slots, offset) : page->slots[offset];
    return view->packed != nullptr ? view->packed + slot * size
                                   : pooledValue(view->chunks, slot, size);
}

/// The entity's component in its page, or null.
TESSERA_INLINE void* valueIn(const tsr_view_page* page, const tsr_view_storage* view,
                             tsr_entity entity, std::size_t size) noexcept {
    const std::size_t offset = entity % pageSize;
    if (!TESSERA_LIKELY((page->live[offset / 64] >> entity % 64 & 1) != 0 &&
                        page->generations[offset] == static_cast<std::uint32_t>(entity >> 32))) {
        return nullptr;
    }
    return TESSERA_LIKELY(page->values != nullptr) ? page->values + offset * size
                                                   : mappedValue(page, view, offset, size);
}

/// The block in which `index` is alive, or null.
TESSERA_INLINE const tsr_view_block* liveBlock(const tsr_view_world* view,
                                               std::size_t index) noexcept {
    const std::size_t number = index / pageSize;
    const bool alive =
        number < view->block_count && hasBit(view->blocks[number].alive, index % pageSize);
    return alive ? view->blocks + number : nullptr;
}

/// The entity's parent, or the null entity.
TESSERA_INLINE tsr_entity parentIn(const tsr_view_world* view, tsr_entity entity) noexcept {
    const auto index = static_cast<std::uint32_t>(entity);
    const tsr_view_page* page = view->links != nullptr ? livePage(view->links, index) : nullptr;
    const void* links =
        page != nullptr ? valueIn(page, view->links, entity, 5 * sizeof index) : nullptr;
    const std::uint32_t parent = links != nullptr ? *static_cast<const std::uint32_t*>(links) : ~0U;
    const tsr_view_block* block = liveBlock(view, parent);
    return block != nullptr ? tsr_entity{block->generations[parent % pageSize]} << 32 | parent
                            : TSR_NULL_ENTITY;
}

/// Where a key is, unless it collided with another or is not bound.
TESSERA_INLINE const tsr_view_key* homeOf(const tsr_view_world* view, std::uint64_t key) noexcept {
    // With a fixed factor, the product need not wait for the view to be loaded.
    const auto hash = static_cast<std::size_t>(key * 0x9E3779B97F4A7C15U >> view->key_shift);
    return TESSERA_VIEW_AT(view->keys, hash & view->key_mask);
}

/// The type that a key is bound to, or null.
TESSERA_LOCAL inline const tsr_view_type* boundType(const tsr_view_world* view,
                                                    std::uint64_t key) noexcept {
    const tsr_view_key* slot = homeOf(view, key);
    while (slot->key != key) {
        if (slot->key == 0) {
            return nullptr;
        }
        slot = slot == TESSERA_VIEW_AT(view->keys, view->key_mask) ? view->keys : slot + 1;
    }
    return &slot->bound;
}

#ifdef __GNUC__
// A file without views may still be given a world that has them.
inline constexpr bool readsKeptMatches = viewVersion != 0;

template <class T>
TESSERA_INLINE T loadAcquire(const T& shared) noexcept {
    return __atomic_load_n(&shared, __ATOMIC_ACQUIRE);
}
#else
// Without that built-in, every loop makes its call.
inline constexpr bool readsKeptMatches = false;

template <class T>
T loadAcquire(const T& shared) noexcept;
#endif

/// The kept matches that a key is bound to, or those of another key, or null.
TESSERA_INLINE const tsr_view_matches* matchesAt(const tsr_view_world* view,
                                                 const void* key) noexcept {
    const std::uint64_t address = reinterpret_cast<std::uintptr_t>(key);
    return static_cast<const tsr_view_matches*>(
        loadAcquire(view->loops.kept[address * 0x9E3779B97F4A7C15U >> 58]));
}

/// Whether kept matches of so many terms still hold.
template <std::size_t... K>
TESSERA_INLINE bool areCurrent(const tsr_view_world* view, const tsr_view_matches* kept,
                               std::index_sequence<K...> /*terms*/) noexcept {
    const std::uint64_t staleFrom = loadAcquire(kept->stale_from);
    return ((TESSERA_VIEW_AT(view->storages, kept->offsets[K])->changed_at < staleFrom) && ...);
}

} // namespace tessera::detail

#endif
