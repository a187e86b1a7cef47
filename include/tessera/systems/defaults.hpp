// The systems that a component gets for having a member such as Update.
#ifndef TESSERA_SYSTEMS_DEFAULTS_HPP
#define TESSERA_SYSTEMS_DEFAULTS_HPP

#include "../detail/macros_hide.hpp"

#include <utility>

#include "system.hpp"

namespace tessera::detail {

// `*&` accepts only a static interval. Drawing follows a packed type's order; updating does not,
// since that would refuse adds of the type.
#define TESSERA_PHASE(Member, number, followsOrder, argument)                                      \
    struct Member##Phase {                                                                         \
        static constexpr uint32_t phase = number;                                                  \
        static constexpr bool inOrder = followsOrder;                                              \
        template <class T>                                                                         \
        static TESSERA_INLINE auto call([[maybe_unused]] float dt, T& value)                       \
            -> decltype(void(value.Member(argument))) {                                            \
            static_cast<void>(value.Member(argument));                                             \
        }                                                                                          \
        template <class T>                                                                         \
        using Call = decltype(call(0.F, std::declval<T&>()));                                      \
        template <class T>                                                                         \
        static auto interval(int) -> decltype(static_cast<float>(*&T::Member##Interval)) {         \
            return static_cast<float>(T::Member##Interval);                                        \
        }                                                                                          \
        template <class T>                                                                         \
        static float interval(long) {                                                              \
            return 0;                                                                              \
        }                                                                                          \
    }

TESSERA_PHASE(PreUpdate, TSR_PHASE_PRE_UPDATE, false, dt);
TESSERA_PHASE(Update, TSR_PHASE_UPDATE, false, dt);
TESSERA_PHASE(LateUpdate, TSR_PHASE_LATE_UPDATE, false, dt);
TESSERA_PHASE(Render, TSR_PHASE_RENDER, true, );
TESSERA_PHASE(LateRender, TSR_PHASE_LATE_RENDER, true, );

#undef TESSERA_PHASE

template <class T, class Phase>
TESSERA_LOCAL tsr_status runPhase(const tsr_pass& pass, void* /*data*/) {
    return visitMatches<withChildren, T>(
        pass, [dt = pass.delta_time](T& value) { Phase::call(dt, value); });
}

template <class T, class Phase>
TESSERA_LOCAL tsr_status addPhase([[maybe_unused]] tsr_world* world,
                                  [[maybe_unused]] tsr_type type) {
    if constexpr (hasHook<Phase::template Call, T>) {
        const tsr_term term{type, 0};
        const Execution execution =
            Phase::inOrder && isPacked<T> ? Execution::InOrder : Execution::Serial;
        tsr_system_desc desc =
            describeSystem({nullptr, 0, Phase::template interval<T>(0), execution});
        desc.phase = Phase::phase;
        desc.terms = &term;
        desc.term_count = 1;
        desc.run = &runGuarded<&runPhase<T, Phase>>;
        desc.module = &moduleTag;
        return tsr_world_add_system(world, &desc, nullptr);
    } else {
        return TSR_OK;
    }
}

using AddPhases = tsr_status (*)(tsr_world* world, tsr_type type);

template <class T, class... Phases>
TESSERA_LOCAL tsr_status addPhases(tsr_world* world, tsr_type type) {
    tsr_status status = TSR_OK;
    ((status = status != TSR_OK ? status : addPhase<T, Phases>(world, type)), ...);
    return status;
}

/// Null for a type without such members: most have none, and are spared six functions.
template <class T, class... Phases>
TESSERA_INLINE constexpr AddPhases adderOf() noexcept {
    if constexpr ((hasHook<Phases::template Call, T> || ...)) {
        return &addPhases<T, Phases...>;
    } else {
        return nullptr;
    }
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
