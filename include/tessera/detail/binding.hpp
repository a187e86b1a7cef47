// The way back from the core's callbacks to a World and its caller.
#ifndef TESSERA_DETAIL_BINDING_HPP
#define TESSERA_DETAIL_BINDING_HPP

#include <cstdint>
#include <exception>
#include <type_traits>
#include <utility>

#include "take.hpp"
#include "values.hpp"

namespace tessera {

class World;

namespace detail {

/// What a world's binding points at. Modules built with any release's headers share its layout.
struct Binding {
    /// Null in a second wrapper of a world, which is not bound.
    World* world = nullptr;
    /// A callback's exception, until the call that ran the callback takes it.
    std::exception_ptr pending;
};

inline Binding* bindingOf(const tsr_world* world) noexcept {
    void* binding = nullptr;
    tsr_world_binding(world, &binding);
    return static_cast<Binding*>(binding);
}

inline bool isActive(const tsr_world* world, std::uint32_t activity) noexcept {
    std::uint32_t found = 0;
    tsr_world_activity(world, &found);
    return (found & activity) != 0;
}

/// Leaves a callback's exception for the call that ran the callback.
TESSERA_LOCAL TESSERA_NOINLINE inline void keep(const tsr_world* world,
                                                std::exception_ptr& thrown) noexcept {
    if (Binding* binding = bindingOf(world)) {
        binding->pending = std::move(thrown);
    }
}

/// Runs `work`, which returns a status, in a callback. An exception becomes `TSR_ERR_CALLBACK`.
template <class Work>
TESSERA_LOCAL tsr_status calledBack(const tsr_world* world, Work&& work) noexcept {
    Binding* binding = bindingOf(world);
    std::exception_ptr unclaimed;
    std::exception_ptr& pending = binding != nullptr ? binding->pending : unclaimed;
    // An earlier callback's exception is out of the way of the calls that this one makes.
    std::exception_ptr thrown = pending ? detail::take(pending) : nullptr;
    const tsr_status status = guarded(thrown, work);
    if (thrown || pending) {
        pending = std::move(thrown);
    }
    return status;
}

/// One call into the core that may run callbacks: `Call(world).settle(tsr_world_...(world))`.
///
/// An exception that is pending already is not this call's. It is an outer call's, or else that of
/// a call that could only return a status, as one from C.
class TESSERA_LOCAL Call {
public:
    explicit Call(const tsr_world* world) noexcept : world_(world) {
        Binding* binding = bindingOf(world);
        if (binding != nullptr && binding->pending) {
            setAside(*binding);
        }
    }

    /// Ends the call, and gives its exception if it has one.
    TESSERA_NOINLINE std::exception_ptr end() noexcept {
        Binding* binding = bindingOf(world_);
        const bool writes = binding != nullptr && (binding->pending || outer_) &&
                            !isActive(world_, TSR_ACTIVITY_FROZEN);
        return writes ? std::exchange(binding->pending, std::move(outer_)) : nullptr;
    }

    /// Ends the call, and passes on its status or its exception. The status is that of the first
    /// failure, which need not be a callback's.
    tsr_status settle(tsr_status status) {
        if (status != TSR_OK || outer_) {
            std::exception_ptr thrown = end();
            if (status != TSR_OK) {
                rethrow(thrown);
            }
        }
        return status;
    }

private:
    TESSERA_NOINLINE void setAside(Binding& binding) noexcept {
        // A frozen world refuses the call, and other threads may be here too.
        if (!isActive(world_, TSR_ACTIVITY_FROZEN)) {
            outer_ = detail::take(binding.pending);
            if (!isActive(world_, TSR_ACTIVITY_CALLBACK)) {
                outer_ = nullptr;
            }
        }
    }

    const tsr_world* world_;
    std::exception_ptr outer_;
};

TESSERA_LOCAL TESSERA_NOINLINE TESSERA_COLD void rethrowFrom(const tsr_world* world) {
    if (Binding* binding = bindingOf(world)) {
        rethrow(binding->pending);
    }
}

// Not marked cold: with two cold calls in it, GCC moves part of a caller's loop out of line.
template <class Function, class... Args>
TESSERA_LOCAL TESSERA_NOINLINE tsr_status callAside(Function function, tsr_world* world,
                                                    Args... args) {
    return Call(world).settle(function(world, args...));
}

/// A `Call` for the hot paths, whose only failure after a callback is `TSR_ERR_CALLBACK`. `own` is
/// the calling World's binding, which saves asking the core whether anything is pending.
template <class Function, class... Args>
TESSERA_INLINE tsr_status callDirectly(const Binding& own, Function function,
                                       tsr_world* const& world, Args... args) {
    if (!TESSERA_LIKELY(!own.pending) || !TESSERA_LIKELY(own.world != nullptr)) {
        return callAside(function, world, args...);
    }
    const tsr_status status = function(world, args...);
    if (!TESSERA_LIKELY(status != TSR_ERR_CALLBACK)) {
        rethrowFrom(world);
    }
    return status;
}

/// A callback's user data, in the world's own memory.
template <class Value>
struct TESSERA_LOCAL Closure {
    const tsr_world* world;
    Value value;

    /// Null if there is no memory.
    template <class... Args>
    static Closure* make(const tsr_world* world, Args&&... args) {
        void* memory = nullptr;
        if (tsr_world_allocate(world, sizeof(Closure), alignof(Closure), &memory) != TSR_OK) {
            return nullptr;
        }
        OnFailure undo(
            [&] { tsr_world_deallocate(world, memory, sizeof(Closure), alignof(Closure)); });
        auto* made = ::new (memory) Closure{world, Value(std::forward<Args>(args)...)};
        undo.dismiss();
        return made;
    }

    static void release(void* memory) noexcept {
        auto* closure = static_cast<Closure*>(memory);
        const tsr_world* owner = closure->world;
        closure->~Closure();
        tsr_world_deallocate(owner, memory, sizeof(Closure), alignof(Closure));
    }
};

} // namespace detail
} // namespace tessera

#endif
