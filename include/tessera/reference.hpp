// Reference<T>: a pointer to a component that knows when the component is gone.
#ifndef TESSERA_REFERENCE_HPP
#define TESSERA_REFERENCE_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <utility>

#include "detail/take.hpp"
#include "entity.hpp"

namespace tessera {

class World;

namespace detail {

/// One share of a `tsr_reference`, or of none.
class Share {
public:
    Share() noexcept = default;
    Share(tsr_world* world, Entity entity, TypeId type) noexcept {
        tsr_reference_new(world, entity.bits(), type, &reference_);
    }
    Share(const Share& other) noexcept : reference_(other.reference_) {
        tsr_reference_retain(reference_);
    }
    Share(Share&& other) noexcept : reference_(detail::take(other.reference_)) {}
    Share& operator=(Share other) noexcept {
        detail::trade(reference_, other.reference_);
        return *this;
    }
    ~Share() { tsr_reference_free(reference_); }

    struct Owner {
        tsr_world* world = nullptr;
        tsr_entity entity = TSR_NULL_ENTITY;
    };

    /// Both are null once the thing referred to is gone.
    Owner owner() const noexcept {
        Owner found;
        tsr_reference_owner(reference_, &found.world, &found.entity);
        return found;
    }

    void* value() const noexcept {
        void* found = nullptr;
        tsr_reference_get(reference_, &found);
        return found;
    }

private:
    tsr_reference* reference_ = nullptr;
};

} // namespace detail

/// Follows one component through moves. It is null once that component has been removed, even if
/// another has been added in its place, and once the world is gone.
template <class T>
class Reference {
public:
    Reference() noexcept = default;
    Reference(std::nullptr_t /*null*/) noexcept {}

    T* get() const noexcept { return static_cast<T*>(share_.value()); }
    T* operator->() const noexcept { return get(); }
    T& operator*() const noexcept { return *get(); }
    explicit operator bool() const noexcept { return get() != nullptr; }

    friend bool operator==(const Reference& a, const Reference& b) noexcept {
        return a.get() == b.get() && a.entity() == b.entity();
    }
    friend bool operator!=(const Reference& a, const Reference& b) noexcept { return !(a == b); }

    /// The component's entity, or null.
    Entity entity() const noexcept { return Entity(share_.owner().entity); }

private:
    friend class World;

    explicit Reference(detail::Share share) noexcept : share_(std::move(share)) {}

    detail::Share share_;
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
