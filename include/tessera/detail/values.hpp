// Building values in place, and the callbacks through which the core handles them.
#ifndef TESSERA_DETAIL_VALUES_HPP
#define TESSERA_DETAIL_VALUES_HPP

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <type_traits>
#include <utility>

#include "exceptions.hpp"
#include "stack.hpp"

namespace tessera::detail {

// Where every type is tested, it is with a compiler's built-in: the standard traits that wrap those
// are slow to instantiate.

/// Whether copying the bytes is copying the value.
template <class T>
inline constexpr bool isBytewise = __is_trivially_copyable(T) && __is_constructible(T, const T&);

#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic push
// An aggregate may be given fewer values than it has fields, and needs no inner braces.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"
// Its values convert as a constructor's arguments do, which is the rule from C++20 on.
#pragma GCC diagnostic ignored "-Wnarrowing"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wfloat-conversion"
#pragma GCC diagnostic ignored "-Wsign-conversion"
#elif defined(_MSC_VER)
#pragma warning(push)
#pragma warning(disable : 4244 4267 4305 4838)
#endif
template <class T, class... Args>
TESSERA_INLINE T* construct(void* slot, Args&&... args) {
    if constexpr (__is_constructible(T, Args...)) {
        return ::new (slot) T(static_cast<Args&&>(args)...);
    } else {
        return ::new (slot) T{static_cast<Args&&>(args)...};
    }
}
#if defined(__GNUC__) || defined(__clang__)
#pragma GCC diagnostic pop
#elif defined(_MSC_VER)
#pragma warning(pop)
#endif

/// Calls `undo` unless it is dismissed: the way to clean up that also compiles without exceptions.
template <class Undo>
class TESSERA_LOCAL OnFailure {
public:
    explicit OnFailure(Undo undo) noexcept : undo_(undo) {}
    OnFailure(const OnFailure&) = delete;
    OnFailure& operator=(const OnFailure&) = delete;
    ~OnFailure() {
        if (armed_) {
            undo_();
        }
    }

    void dismiss() noexcept { armed_ = false; }

private:
    Undo undo_;
    bool armed_ = true;
};

template <class T>
TESSERA_LOCAL void destroyValues(void* values, std::size_t count, void* /*user*/) noexcept {
    // Most calls are for one value, which need not pay for setting up the loop.
    if (TESSERA_LIKELY(count == 1)) {
        static_cast<T*>(values)->~T();
        return;
    }
    for (std::size_t at = 0; at < count; ++at) {
        static_cast<T*>(values)[at].~T();
    }
}

template <class T>
TESSERA_LOCAL void relocateValues(void* to, void* from, std::size_t count,
                                  void* /*user*/) noexcept {
    for (std::size_t at = 0; at < count; ++at) {
        T& source = static_cast<T*>(from)[at];
        ::new (static_cast<void*>(static_cast<T*>(to) + at)) T(std::move(source));
        source.~T(); // NOLINT(bugprone-use-after-move)
    }
}

/// If a copy throws, none is left.
template <class T>
TESSERA_LOCAL tsr_status copyValues(void* to, const void* from, std::size_t count) {
    std::size_t built = 0;
    OnFailure undo([&] { destroyValues<T>(to, built, nullptr); });
    for (; built < count; ++built) {
        // A struct that holds a vector of unique_ptr claims a copy that fails to compile here.
        // In a World, give its tessera::ComponentTraits `static constexpr bool copyable = false;`.
        ::new (static_cast<void*>(static_cast<T*>(to) + built))
            T(static_cast<const T*>(from)[built]);
    }
    undo.dismiss();
    return TSR_OK;
}

/// The size and alignment of `T`, and whether it is bytewise. It instantiates none of its members.
template <class T>
constexpr tsr_type_desc describeShape() noexcept {
    tsr_type_desc desc{};
    desc.struct_size = sizeof desc;
    desc.size = sizeof(T); // NOLINT(bugprone-sizeof-expression): T may be a pointer
    desc.alignment = alignof(T);
    desc.flags = isBytewise<T> ? 0U : TSR_TYPE_NOT_COPYABLE;
    return desc;
}

/// With its destructor, and its move if `Moves`. Copies are for each container to add.
template <class T, bool Moves = false>
constexpr tsr_type_desc describeValue() noexcept {
    // The outer tests spare most types the inner ones, which are slow to compile.
    if constexpr (!std::is_class_v<T>) {
        static_assert(std::is_object_v<T> && !std::is_array_v<T>,
                      "a component must be an object type, and not an array: wrap one in a struct");
    }
    tsr_type_desc desc = describeShape<T>();
    if constexpr (!isBytewise<T>) {
        if constexpr (!std::is_trivially_destructible_v<T>) {
            desc.destroy = &destroyValues<T>;
        }
    }
    if constexpr (Moves && !isBytewise<T>) {
        static_assert(std::is_move_constructible_v<T>, "a packed type must be move-constructible");
        desc.relocate = &relocateValues<T>;
    }
    return desc;
}

/// Throws `std::bad_alloc`, or in a build without exceptions stops the program.
[[noreturn]] TESSERA_LOCAL TESSERA_COLD void outOfMemory() {
#if TESSERA_EXCEPTIONS
    throw std::bad_alloc();
#else
    std::fputs("tessera: out of memory\n", stderr);
    std::abort();
#endif
}

} // namespace tessera::detail

#endif
