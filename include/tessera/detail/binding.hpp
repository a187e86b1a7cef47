// The way back from the core's callbacks to a World and its caller.
#ifndef TESSERA_DETAIL_BINDING_HPP
#define TESSERA_DETAIL_BINDING_HPP

#include <exception>
#include <type_traits>
#include <utility>

#include "values.hpp"

namespace tessera {

class World;

namespace detail {

/// What a world's binding points at.
struct Binding {
    World* world = nullptr;
    std::exception_ptr pending;
};

inline Binding* bindingOf(const tsr_world* world) noexcept {
    void* binding = nullptr;
    tsr_world_binding(world, &binding);
    return static_cast<Binding*>(binding);
}

/// Runs `work`, which returns a status, in a callback. An exception becomes `TSR_ERR_CALLBACK`.
template <class Work>
tsr_status calledBack(const tsr_world* world, Work&& work) noexcept {
    Binding* binding = bindingOf(world);
    std::exception_ptr unclaimed;
    return guarded(binding != nullptr ? binding->pending : unclaimed, work);
}

TESSERA_NOINLINE TESSERA_COLD void rethrowFrom(const tsr_world* world) {
    if (Binding* binding = bindingOf(world)) {
        rethrow(binding->pending);
    }
}

/// Passes on the status of a call that may have run callbacks, or the exception of one.
TESSERA_INLINE tsr_status settle(const tsr_world* world, tsr_status status) {
    if (!TESSERA_LIKELY(status != TSR_ERR_CALLBACK)) {
        rethrowFrom(world);
    }
    return status;
}

/// A callback's user data, in the world's own memory.
template <class Value>
struct Closure {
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
