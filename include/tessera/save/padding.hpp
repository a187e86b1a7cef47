// Finding the padding of a trivially copyable type, which saves and checksums must not read.
#ifndef TESSERA_SAVE_PADDING_HPP
#define TESSERA_SAVE_PADDING_HPP

#include <cstddef>
#include <cstring>
#include <type_traits>

#include "../traits.hpp"

#ifdef __has_builtin
#define TESSERA_HAS_BUILTIN(name) __has_builtin(name)
#else
#define TESSERA_HAS_BUILTIN(name) 0
#endif

namespace tessera::detail {

#if TESSERA_HAS_BUILTIN(__builtin_clear_padding)

template <class T>
void findPadding(tsr_save_desc& desc) noexcept {
    desc.clear_padding = [](void* bytes, void* /*user*/) noexcept {
        __builtin_clear_padding(static_cast<T*>(bytes));
    };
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
void findPadding(tsr_save_desc& desc) noexcept {
    // Larger types would slow the compiler down.
    if constexpr (sizeof(T) <= 4096) { // NOLINT(bugprone-sizeof-expression)
        if constexpr (compiles<KnownPadding, T>) {
            desc.clear_padding = [](void* bytes, void* /*user*/) noexcept {
                constexpr auto mask = valueBytes<T>();
                std::memcpy(bytes, mask.bytes, sizeof mask.bytes);
            };
        }
    }
}

#else

template <class T>
void findPadding(tsr_save_desc& /*desc*/) noexcept {}

#endif

#undef TESSERA_HAS_BUILTIN

} // namespace tessera::detail

#endif
