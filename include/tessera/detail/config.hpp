// What differs between compilers and builds.
#ifndef TESSERA_DETAIL_CONFIG_HPP
#define TESSERA_DETAIL_CONFIG_HPP

#include "../../tessera.h"
#include "linkage.hpp"

#if defined(__GNUC__)
#define TESSERA_INLINE TESSERA_LOCAL inline __attribute__((always_inline))
// For a member template with a lambda in it, which is not inlined with it.
#define TESSERA_INLINE_MEMBER TESSERA_LOCAL_MEMBER inline __attribute__((always_inline))
#define TESSERA_COLD inline __attribute__((cold))
#define TESSERA_NOINLINE __attribute__((noinline))
// Writes nothing, so that a loop around the call may keep what it has loaded.
#define TESSERA_PURE __attribute__((pure))
#define TESSERA_LIKELY(condition) __builtin_expect(static_cast<bool>(condition), 1)
// The sum may lie past the array, so it is no pointer arithmetic.
#define TESSERA_PREFETCH(array, at)                                                                \
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(array) +          \
                                                     (at) * sizeof *(array)))
#else
#define TESSERA_INLINE inline
#define TESSERA_INLINE_MEMBER inline
#define TESSERA_COLD inline
#define TESSERA_NOINLINE
#define TESSERA_PURE
#define TESSERA_LIKELY(condition) (condition)
#define TESSERA_PREFETCH(array, at)
#endif

// The error is for the rest of the including file, which is where a result would be ignored.
#ifdef TESSERA_STRICT
#define TESSERA_CHECKED [[nodiscard]]
#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic error "-Wunused-result"
#elif defined(_MSC_VER)
#pragma warning(error : 4834)
#endif
#else
#define TESSERA_CHECKED
#endif

#ifdef TESSERA_ASAN
extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizer's own interface
void __asan_poison_memory_region(void const volatile* start, size_t size);
void __asan_unpoison_memory_region(void const volatile* start, size_t size);
// NOLINTEND(bugprone-reserved-identifier)
}
#endif

namespace tessera::detail {

#ifdef TESSERA_NO_VIEW
// No library has this version, so every read takes the path of a header that is refused.
inline constexpr uint32_t viewVersion = 0;
#else
inline constexpr uint32_t viewVersion = TSR_VIEW_VERSION;
#endif

/// Under AddressSanitizer, makes the use of a removed value an error.
TESSERA_LOCAL inline tsr_memory withSanitizer(tsr_memory memory) {
#ifdef TESSERA_ASAN
    // The runtime's own functions, which outlive any plugin. They differ by a `volatile`.
    using Any = void (*)();
    using Marker = void (*)(const void*, size_t);
    memory.poison = reinterpret_cast<Marker>(reinterpret_cast<Any>(&__asan_poison_memory_region));
    memory.unpoison =
        reinterpret_cast<Marker>(reinterpret_cast<Any>(&__asan_unpoison_memory_region));
#endif
    return memory;
}

TESSERA_LOCAL inline tsr_container_options containerOptions() {
    return {sizeof(tsr_container_options), withSanitizer({})};
}

} // namespace tessera::detail

#endif
