// Adding values to a world: straight into their slots, with no exception crossing the core.
#ifndef TESSERA_DETAIL_BUILD_HPP
#define TESSERA_DETAIL_BUILD_HPP

#include <cstddef>
#include <type_traits>
#include <utility>

#include "component.hpp"

namespace tessera::detail {

template <class T, class... Args>
TESSERA_INLINE tsr_status buildInPlace(const Binding& own, tsr_world* world, tsr_entity entity,
                                       tsr_type type, void*& value, Args&&... args) {
    const tsr_slot slot = tsr_world_reserve_slot(world, entity, type);
    if (!TESSERA_LIKELY(slot.status == TSR_OK)) {
        return static_cast<tsr_status>(slot.status);
    }
    OnFailure undo([=] { tsr_world_cancel(world, entity, type); });
    construct<T>(slot.value, std::forward<Args>(args)...);
    undo.dismiss();
    return callDirectly(own, tsr_world_commit, world, entity, type, &value);
}

/// For the rare call, whose code is better kept out of its caller's loop.
template <class T, class... Args>
TESSERA_LOCAL TESSERA_NOINLINE tsr_status buildAside(const Binding& own, tsr_world* world,
                                                     tsr_entity entity, tsr_type type, void*& value,
                                                     Args&&... args) {
    return buildInPlace<T>(own, world, entity, type, value, std::forward<Args>(args)...);
}

/// What follows an unset add that was `refused`.
TESSERA_LOCAL TESSERA_NOINLINE inline tsr_status
addCopyIfAllowed(tsr_status refused, const Binding& own, tsr_world* world, tsr_entity entity,
                 tsr_type type, const void* source, void*& value) {
    return refused != TSR_ERR_NEEDS_COMMIT
               ? refused
               : callDirectly(own, tsr_world_add, world, entity, type, source, &value);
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
    constexpr bool isTrivial = std::is_trivially_constructible_v<T, Args...>;
    if constexpr (canBeUnset && !isTrivial && sizeof...(Args) == 0 && sizeof(T) <= 1024) {
        return hasConstantDefault<T>;
    } else {
        return canBeUnset && isTrivial;
    }
}

template <class T, class... Args>
inline constexpr bool isInert = buildsInertly<T, Args...>();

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
               (std::is_trivially_default_constructible_v<T> ||
                (given == sizeof(T) && fitsFields<void, T, Args...>));
    } else {
        return false;
    }
}

/// Adds a `T`, and sets `value`, which is null, to where it is.
template <class T, class... Args>
TESSERA_INLINE tsr_status build(const Binding& own, tsr_world* world, tsr_entity entity,
                                tsr_type type, void*& value, Args&&... args) {
    if constexpr (isInert<T, Args...>) {
        const tsr_slot slot = tsr_world_add_unset_slot(world, entity, type);
        const auto status = static_cast<tsr_status>(slot.status);
        if (TESSERA_LIKELY(status == TSR_OK)) {
            value = construct<T>(slot.value, static_cast<Args&&>(args)...);
            return status;
        }
        // Apart, so that `value` need not be in memory.
        void* added = nullptr;
        tsr_status outcome = status;
        if constexpr (sizeof...(Args) == 1 && (std::is_same_v<std::decay_t<Args>, T> && ...)) {
            // With its address never taken, a small argument need not be in memory at all.
            using Source = std::conditional_t<sizeof(T) <= 64, T, const T&>;
            Source source(static_cast<Args&&>(args)...);
            outcome = addCopyIfAllowed(status, own, world, entity, type,
                                       __builtin_addressof(source), added);
        } else if (status == TSR_ERR_NEEDS_COMMIT) {
            outcome = buildAside<T>(own, world, entity, type, added, static_cast<Args&&>(args)...);
        }
        value = added;
        return outcome;
    } else if constexpr (isFilledBy<T, Args...>()) {
        alignas(T) unsigned char bytes[sizeof(T)];
        const T& filled = *construct<T>(bytes, static_cast<Args&&>(args)...);
        return build<T>(own, world, entity, type, value, filled);
    } else {
        return buildInPlace<T>(own, world, entity, type, value, static_cast<Args&&>(args)...);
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
