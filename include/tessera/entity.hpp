// Entity handles, type ids and spans.
#ifndef TESSERA_ENTITY_HPP
#define TESSERA_ENTITY_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <typeindex> // The lightest header that declares std::hash.

#if __cplusplus >= 202002L || (defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#include <string_view> // The lightest that declares std::ranges::enable_borrowed_range.
#endif

#include "detail/config.hpp"

namespace tessera {

/// An index and a generation. The default is null, which is never an entity.
class Entity {
public:
    constexpr Entity() noexcept = default;
    TESSERA_INLINE constexpr explicit Entity(tsr_entity bits) noexcept : bits_(bits) {}
    TESSERA_INLINE constexpr Entity(std::uint32_t index, std::uint32_t generation) noexcept
        : bits_(tsr_entity{generation} << 32 | index) {}

    TESSERA_INLINE constexpr std::uint32_t index() const noexcept {
        return static_cast<std::uint32_t>(bits_);
    }
    TESSERA_INLINE constexpr std::uint32_t generation() const noexcept {
        return static_cast<std::uint32_t>(bits_ >> 32);
    }
    /// The handle as C has it.
    TESSERA_INLINE constexpr tsr_entity bits() const noexcept { return bits_; }

    /// Whether it is not null. Only `World::isValid` knows whether it is alive.
    constexpr explicit operator bool() const noexcept { return bits_ != TSR_NULL_ENTITY; }

    friend constexpr bool operator==(Entity a, Entity b) noexcept { return a.bits_ == b.bits_; }
    friend constexpr bool operator!=(Entity a, Entity b) noexcept { return a.bits_ != b.bits_; }
    friend constexpr bool operator<(Entity a, Entity b) noexcept { return a.bits_ < b.bits_; }

private:
    tsr_entity bits_ = TSR_NULL_ENTITY;
};

/// A component type's id in one world, the same as in C. No type has `TSR_NO_TYPE`.
using TypeId = tsr_type;

/// Values that lie side by side. In C++20 it converts to `std::span`.
template <class T>
class Span {
public:
    constexpr Span() noexcept = default;
    constexpr Span(T* data, std::size_t size) noexcept : data_(data), size_(size) {}

    constexpr T* data() const noexcept { return data_; }
    constexpr std::size_t size() const noexcept { return size_; }
    constexpr bool empty() const noexcept { return size_ == 0; }
    constexpr T* begin() const noexcept { return data_; }
    constexpr T* end() const noexcept { return data_ + size_; }
    constexpr T& operator[](std::size_t position) const noexcept { return data_[position]; }

private:
    T* data_ = nullptr;
    std::size_t size_ = 0;
};

namespace detail {

static_assert(sizeof(Entity) == sizeof(tsr_entity), "the library reads and writes arrays of these");

inline Span<const Entity> entitiesOf(const tsr_packed_arrays& arrays) noexcept {
    return {reinterpret_cast<const Entity*>(arrays.entities), arrays.count};
}

} // namespace detail
} // namespace tessera

#if defined(__cpp_lib_ranges)
template <class T>
inline constexpr bool std::ranges::enable_borrowed_range<tessera::Span<T>> = true;
#endif

template <>
struct std::hash<tessera::Entity> {
    std::size_t operator()(tessera::Entity entity) const noexcept {
        return static_cast<std::size_t>(entity.bits() ^ entity.bits() >> 32);
    }
};

#include "detail/macros_restore.hpp"

#endif
