// Finding the padding of a trivially copyable type, which saves and checksums must not read.
#ifndef TESSERA_SAVE_PADDING_HPP
#define TESSERA_SAVE_PADDING_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "../traits.hpp"
#include "initializers.hpp"

#ifdef __has_builtin
#define TESSERA_HAS_BUILTIN(name) __has_builtin(name)
#else
#define TESSERA_HAS_BUILTIN(name) 0
#endif

namespace tessera::detail {

// `findPadding<T>` is a `tsr_save_desc::find_padding`, for a type of which `canFindPadding` holds.

#if TESSERA_HAS_BUILTIN(__builtin_clear_padding) && !defined(__clang__)

// GCC's builtin goes through a long array of structs with a loop, and then clears all later padding
// at too low an offset (GCC bug 115527). Inside a union it makes no loop, and is right. It then
// writes one store for each gap, which only an unoptimised function compiles quickly.

/// How much of each end of a large value the union exposes, which bounds the number of stores.
inline constexpr std::size_t exposedEnd = 32768;

template <class T>
inline constexpr bool isPartlyHidden = sizeof(T) >
                                       2 * exposedEnd; // NOLINT(bugprone-sizeof-expression)

template <class T, bool = isPartlyHidden<T>>
union Exposed {
    T value;
};
template <class T>
union Exposed<T, true> {
    struct Gap {};
    struct Cover {
        Gap start[exposedEnd];
        unsigned char middle[sizeof(T) - 2 * exposedEnd];
    };

    T value;
    Cover cover;
};

template <class T>
__attribute__((optimize("O0"))) void clearGaps(void* bytes) noexcept {
    __builtin_clear_padding(static_cast<T*>(bytes));
}

/// Tries the method on a layout that is known, and that GCC gets wrong without the union.
template <class Word = unsigned>
bool isBuiltinSound() noexcept {
    struct Pair {
        unsigned char small;
        Word large;
    };
    struct Known {
        Pair first, many[9], last;
    };
    alignas(Known) unsigned char mask[sizeof(Known)];
    std::memset(mask, 0xFF, sizeof mask);
    clearGaps<Exposed<Known>>(mask);
    for (std::size_t at = 0; at < sizeof mask; ++at) {
        const bool isGap = at % sizeof(Pair) != 0 && at % sizeof(Pair) < offsetof(Pair, large);
        if (mask[at] != (isGap ? 0 : 0xFF)) {
            return false;
        }
    }
    return true;
}

/// Whether the plain builtin gets through `T` without a slip, as a gap after it shows.
template <class T>
TESSERA_PER_MODULE bool neverSlips() noexcept {
    struct Followed {
        T value;
        unsigned char before;
        alignas(2) unsigned char after;
    };
    static const bool answer = [] {
        alignas(Followed) static unsigned char mask[sizeof(Followed)];
        unsigned char* end = mask + sizeof(T);
        std::memset(end, 0xFF, 3);
        clearGaps<Followed>(mask);
        return end[0] == 0xFF && end[1] == 0 && end[2] == 0xFF;
    }();
    return answer;
}

/// `exact` sees only the ends of a value. A slip of `fast` moves every later gap to a lower offset,
/// so it did no harm if both find the same last gap, and the same gaps at the start.
inline bool clearLarge(unsigned char* mask, std::size_t size, void (*exact)(void*),
                       void (*fast)(void*)) noexcept {
    const auto summarise = [&](void (*clear)(void*)) {
        std::memset(mask, 0xFF, size);
        clear(mask);
        std::size_t end = size;
        while (end != 0 && mask[end - 1] == 0xFF) {
            --end;
        }
        std::uint64_t hash = 0;
        for (std::size_t at = 0; at < exposedEnd; ++at) {
            hash = (hash ^ mask[at]) * 0x100000001B3U;
        }
        return std::pair(end, hash);
    };
    const auto expected = summarise(exact);
    return summarise(fast) == expected;
}

/// Stands for any member that is not itself a struct with members.
struct Leaf {
    template <class U, class = std::enable_if_t<!std::is_aggregate_v<U> || std::is_empty_v<U>>>
    operator U() &&;
};

/// The builtin is a compile error for a struct that ends in `data[]`. Only such a struct has room
/// for more initializers than it has bits of bit-fields or bytes, and yet cannot be built from
/// them. Having room shows as an ambiguous call.
template <class T>
struct Endless {
    struct Anything {
        template <class... Values>
        Anything(Values...);
    };
    static void take(T);
    static void take(Anything);

    template <std::size_t... All>
    static auto overflows(std::index_sequence<All...>)
        -> decltype(take({(void(All), Leaf())...}), std::true_type());
    static std::false_type overflows(...);
};

template <class T>
constexpr bool isEndless() noexcept {
    if constexpr (std::is_aggregate_v<T> && sizeof(T) <= 4096) {
        // Rounded up, so that types share their lists.
        constexpr std::size_t count = (sizeof(T) / 16 + 1) * 16;
        if constexpr (!decltype(Endless<T>::overflows(Indices<count>()))::value) {
            return !fitsFlat<T, count>;
        }
    }
    return false;
}

template <class T>
bool findPadding(void* bytes, void* /*user*/) noexcept {
    if constexpr (isPartlyHidden<T>) {
        const bool agree = clearLarge(static_cast<unsigned char*>(bytes), sizeof(T),
                                      &clearGaps<Exposed<T>>, &clearGaps<T>);
        return (agree || neverSlips<T>()) && isBuiltinSound();
    } else {
        clearGaps<Exposed<T>>(bytes);
        return isBuiltinSound();
    }
}

template <class T>
constexpr bool canFindPadding() noexcept {
    return !isEndless<T>();
}

#elif TESSERA_HAS_BUILTIN(__builtin_bit_cast) && defined(__clang__)

template <std::size_t Size>
struct RawBytes {
    unsigned char bytes[Size];
};

/// At compile time, the bytes of padding have no value after a trip through `T`. This is no
/// constant for a type with a pointer, a union or a bit-field.
template <class T, class Raw = RawBytes<sizeof(T)>> // NOLINT(bugprone-sizeof-expression)
constexpr Raw valueBytes() noexcept {
    const Raw travelled = __builtin_bit_cast(Raw, __builtin_bit_cast(T, Raw{}));
    // The bytes that came back must be enough for a whole `T`.
    static_cast<void>(__builtin_bit_cast(Raw, __builtin_bit_cast(T, travelled)));
    Raw mask{};
    for (std::size_t at = 0; at < sizeof mask.bytes; ++at) {
        mask.bytes[at] = __builtin_constant_p(travelled.bytes[at] + 0) ? 0xFF : 0;
    }
    return mask;
}

template <class T>
using KnownPadding = std::bool_constant<valueBytes<T>().bytes[0] == 0>;

template <class T>
bool findPadding(void* bytes, void* /*user*/) noexcept {
    constexpr auto mask = valueBytes<T>();
    std::memcpy(bytes, mask.bytes, sizeof mask.bytes);
    return true;
}

template <class T>
constexpr bool canFindPadding() noexcept {
    // Larger types would slow the compiler down.
    if constexpr (sizeof(T) <= 4096) { // NOLINT(bugprone-sizeof-expression)
        return compiles<KnownPadding, T>;
    } else {
        return false;
    }
}

#else

template <class T>
bool findPadding(void* bytes, void* user) noexcept;

template <class T>
constexpr bool canFindPadding() noexcept {
    return false;
}

#endif

/// Zeroes the padding of one value, if it is known.
template <class T>
void zeroPadding([[maybe_unused]] unsigned char* value) noexcept {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a pointer
    constexpr std::size_t size = sizeof(T);
    if constexpr (!std::has_unique_object_representations_v<T> && size <= 65536 &&
                  canFindPadding<T>()) {
        alignas(T) unsigned char mask[size];
        std::memset(mask, 0xFF, size);
        if (findPadding<T>(mask, nullptr)) {
            for (std::size_t at = 0; at < size; ++at) {
                value[at] &= mask[at];
            }
        }
    }
}

#undef TESSERA_HAS_BUILTIN

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
