// Which copy of an inline function a file gets.
//
// Linkers keep one copy for each symbol, though each module has types and callbacks of its own, and
// flags change what a function does. So a function that can throw, that asks for a view or reads
// one, or that calls one marked here, is marked too. The public classes are not: they have one name
// and one layout in every build.
#ifndef TESSERA_DETAIL_LINKAGE_HPP
#define TESSERA_DETAIL_LINKAGE_HPP

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define TESSERA_EXCEPTIONS 1
#else
#define TESSERA_EXCEPTIONS 0
#endif

// Only the Itanium ABI's names are of use.
#if defined(__GXX_RTTI) && !defined(_MSC_VER)
#define TESSERA_RTTI 1
#else
#define TESSERA_RTTI 0
#endif

#if defined(__SANITIZE_ADDRESS__)
#define TESSERA_ASAN 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define TESSERA_ASAN 1
#endif
#endif

#if TESSERA_EXCEPTIONS
#define TESSERA_EXCEPTIONS_TAG "e"
#else
#define TESSERA_EXCEPTIONS_TAG ""
#endif

#if TESSERA_RTTI
#define TESSERA_RTTI_TAG "r"
#else
#define TESSERA_RTTI_TAG ""
#endif

#ifdef TESSERA_ASAN
#define TESSERA_ASAN_TAG "a"
#else
#define TESSERA_ASAN_TAG ""
#endif

#ifdef TESSERA_NO_VIEW
#define TESSERA_VIEW_TAG "n"
#else
#define TESSERA_VIEW_TAG ""
#endif

// From C++20 on, an aggregate is built with parentheses.
#if __cplusplus > 201703L
#define TESSERA_STANDARD_TAG "20"
#else
#define TESSERA_STANDARD_TAG "17"
#endif

// One copy for each combination of those flags. The number after the "t" goes up with each release.
#if defined(__GNUC__)
#define TESSERA_PER_BUILD                                                                          \
    __attribute__((abi_tag("t2c" TESSERA_STANDARD_TAG TESSERA_EXCEPTIONS_TAG TESSERA_RTTI_TAG      \
                               TESSERA_ASAN_TAG TESSERA_VIEW_TAG)))
#else
#define TESSERA_PER_BUILD
#endif

// One copy for each executable or shared library.
#if defined(__GNUC__) && !defined(_WIN32)
#define TESSERA_PER_MODULE __attribute__((visibility("hidden")))
#else
#define TESSERA_PER_MODULE
#endif

// Both: for functions, and for data that points at them. The containers' members are only per
// build, so that a library can export an explicit instantiation.
#define TESSERA_LOCAL TESSERA_PER_MODULE TESSERA_PER_BUILD

// For a member template of a class template, whose visibility Clang ignores (LLVM issue 103477).
#if defined(__clang__)
#define TESSERA_LOCAL_MEMBER __attribute__((internal_linkage)) TESSERA_PER_BUILD
#else
#define TESSERA_LOCAL_MEMBER TESSERA_LOCAL
#endif

#endif
