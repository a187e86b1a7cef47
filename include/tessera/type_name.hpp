// A type's name and id at compile time, without RTTI.
#ifndef TESSERA_TYPE_NAME_HPP
#define TESSERA_TYPE_NAME_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "detail/config.hpp"

namespace tessera {
namespace detail {

template <class T>
constexpr const char* signature() {
#if defined(_MSC_VER) && !defined(__clang__)
    return __FUNCSIG__;
#else
    return __PRETTY_FUNCTION__;
#endif
}

// What surrounds the type in a signature is learnt from one whose spelling is known.
inline constexpr std::string_view knownSignature = signature<double>();
inline constexpr std::size_t signaturePrefix = knownSignature.rfind("double");
inline constexpr std::size_t signatureExtra = knownSignature.size() - (sizeof "double" - 1);

template <std::size_t Size>
struct Text {
    char letters[Size + 1] = {};

    constexpr explicit Text(const char* from) {
        for (std::size_t at = 0; at < Size; ++at) {
            letters[at] = from[at];
        }
    }
};

/// The compiler's spelling, with a zero byte after it.
template <class T>
constexpr auto spell() {
    constexpr std::string_view whole = signature<T>();
    return Text<whole.size() - signatureExtra>(whole.data() + signaturePrefix);
}

// Hidden, since an exported variable of this kind would keep a plugin from being unloaded.
template <class T>
TESSERA_PER_MODULE inline constexpr auto spelling = spell<T>();

// GCC spells a template as the file first wrote it, and the linker keeps one file's `spelling`.
// With the length in its symbol, this one is as long as each file takes it to be.
template <class T, std::size_t Size = sizeof spelling<T>.letters - 1>
TESSERA_PER_MODULE inline constexpr Text<Size> sizedSpelling = spelling<T>;

} // namespace detail

/// The compiler's name for `T`. It differs between compilers, so saves use a declared name.
template <class T>
constexpr std::string_view typeName() noexcept {
    return {detail::sizedSpelling<T>.letters, sizeof detail::sizedSpelling<T>.letters - 1};
}

/// The 32-bit FNV-1a hash of `typeName<T>()`. Two types may share one; a world never relies on it.
template <class T>
constexpr std::uint32_t typeHash() noexcept {
    std::uint32_t hash = 2166136261U;
    for (const char letter : typeName<T>()) {
        hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
    }
    return hash;
}

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
