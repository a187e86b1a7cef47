// Adding values to a world: straight into their slots, with no exception crossing the core.
#ifndef TESSERA_DETAIL_BUILD_HPP
#define TESSERA_DETAIL_BUILD_HPP

#include <cstddef>
#include <type_traits>
#include <utility>

#include "component.hpp"

namespace tessera::detail {

/// The slot's value is the component, or null.
template <class T, class... Args>
TESSERA_INLINE tsr_slot buildInPlace(const Binding& own, tsr_world* world, tsr_entity entity,
                                     tsr_type type, Args&&... args) {
    const tsr_slot slot = tsr_world_reserve_slot(world, entity, type);
    if (!TESSERA_LIKELY(slot.status == TSR_OK)) {
        return slot;
    }
    OnFailure undo([=] { tsr_world_cancel(world, entity, type); });
    construct<T>(slot.value, std::forward<Args>(args)...);
    undo.dismiss();
    void* value = nullptr;
    const tsr_status status = callDirectly(own, tsr_world_commit, world, entity, type, &value);
    return {value, status};
}

/// For the rare call, whose code is better kept out of its caller's loop.
template <class T, class... Args>
TESSERA_LOCAL TESSERA_NOINLINE tsr_slot buildAside(const Binding& own, tsr_world* world,
                                                   tsr_entity entity, tsr_type type,
                                                   Args&&... args) {
    return buildInPlace<T>(own, world, entity, type, std::forward<Args>(args)...);
}

/// Whether `T()` is a constant, as with most default member initialisers.
template <class T, class = void>
inline constexpr bool hasConstantDefault = false;
template <class T>
inline constexpr bool hasConstantDefault<T, std::enable_if_t<(static_cast<void>(T()), true)>> =
    true;

/// Whether building a `T` can neither fail nor look at the world, and so can follow the add.
template <class T, class... Args>
constexpr bool buildsInertly() {
    constexpr bool canBeUnset = isPlain<T> && !isPacked<T>;
    constexpr bool isTrivial = __is_trivially_constructible(T, Args...);
    if constexpr (canBeUnset && !isTrivial && sizeof...(Args) == 0 && sizeof(T) <= 1024) {
        return hasConstantDefault<T>;
    } else {
        return canBeUnset && isTrivial;
    }
}

template <class T, class... Args>
inline constexpr bool isInert = buildsInertly<T, Args...>();

/// Whether the one argument is a `T` whose bytes can be copied in.
template <class T, class... Args>
inline constexpr bool isCopiedIn = false;
template <class T, class Arg>
inline constexpr bool isCopiedIn<T, Arg> = std::is_same_v<std::decay_t<Arg>, T>&& isInert<T, Arg>;

/// Whether the values fit their fields, so that none is larger than what it fills.
template <class Void, class T, class... Args>
inline constexpr bool fitsFields = false;
template <class T, class... Args>
inline constexpr bool fitsFields<std::void_t<decltype(T{std::declval<Args>()...})>, T, Args...> =
    true;

/// Whether `T` is a small aggregate that these numbers fill, so that it can be built on the stack
/// and copied in: no default member initialiser is left to take its address.
template <class T, class... Args>
constexpr bool isFilledBy() {
    if constexpr (isPlain<T> && std::is_aggregate_v<T> && isInert<T, const T&>) {
        constexpr std::size_t given = (sizeof(Args) + ... + 0);
        return sizeof(T) <= 128 && (std::is_arithmetic_v<std::remove_reference_t<Args>> && ...) &&
               (__is_trivially_constructible(T) ||
                (given == sizeof(T) && fitsFields<void, T, Args...>));
    } else {
        return false;
    }
}

/// The values of a spawn that have been built so far.
class TESSERA_LOCAL Spawning {
public:
    Spawning(tsr_world* world, tsr_entity entity, const tsr_type* types, void* const* slots,
             const tsr_destroy_fn* destructors, std::size_t count) noexcept
        : world_(world), entity_(entity), types_(types), slots_(slots), destructors_(destructors),
          count_(count) {}
    Spawning(const Spawning&) = delete;
    Spawning& operator=(const Spawning&) = delete;

    /// Undoes the spawn, unless every value was built.
    ~Spawning() {
        if (built_ != count_) {
            while (built_-- != 0) {
                destructors_[built_](slots_[built_], 1, nullptr);
            }
            tsr_world_spawn_cancel(world_, entity_, types_, count_);
        }
    }

    template <class Value>
    void add(Value&& value) {
        construct<std::decay_t<Value>>(slots_[built_], std::forward<Value>(value));
        ++built_;
    }

private:
    tsr_world* world_;
    tsr_entity entity_;
    const tsr_type* types_;
    void* const* slots_;
    const tsr_destroy_fn* destructors_;
    std::size_t count_;
    std::size_t built_ = 0;
};

template <class... Values>
TESSERA_LOCAL TESSERA_NOINLINE Entity spawnInPlace(const Binding& own, tsr_world* world,
                                                   const tsr_type* types, Values&&... values) {
    constexpr std::size_t count = sizeof...(Values);
    void* slots[count];
    tsr_entity entity = TSR_NULL_ENTITY;
    if (tsr_world_spawn_reserve(world, types, slots, count, &entity) != TSR_OK) {
        return {};
    }
    const tsr_destroy_fn destructors[] = {&destroyValues<std::decay_t<Values>>...};
    Spawning spawning(world, entity, types, slots, destructors, count);
    (spawning.add(std::forward<Values>(values)), ...);
    const tsr_status status =
        callDirectly(own, tsr_world_spawn_commit, world, entity, types, count);
    return status == TSR_OK || status == TSR_ERR_CALLBACK ? Entity(entity) : Entity();
}

/// Creates an entity with one value or more. It is null if that is refused.
template <class... Values>
TESSERA_INLINE Entity spawn(const Binding& own, tsr_world* world, const tsr_type* types,
                            Values&&... values) {
    if constexpr ((isInert<std::decay_t<Values>, Values> && ...)) {
        void* slots[sizeof...(Values)];
        tsr_entity entity = TSR_NULL_ENTITY;
        const tsr_status status =
            tsr_world_spawn_unset(world, types, slots, sizeof...(Values), &entity);
        if (TESSERA_LIKELY(status == TSR_OK)) {
            void** slot = slots;
            (construct<std::decay_t<Values>>(*slot++, static_cast<Values&&>(values)), ...);
        }
        if (TESSERA_LIKELY(status != TSR_ERR_NEEDS_COMMIT)) {
            return Entity(entity);
        }
    }
    return spawnInPlace(own, world, types, static_cast<Values&&>(values)...);
}

} // namespace tessera::detail

#endif
