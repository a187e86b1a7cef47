// SparseSet<T>: direct access to all the components of one type.
#ifndef TESSERA_SPARSE_SET_HPP
#define TESSERA_SPARSE_SET_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector> // For the iterator tags: <iterator> brings the streams with it.

#include "detail/identity.hpp"
#include "entity.hpp"
#include "traits.hpp"

namespace tessera {

class World;
template <class... Terms>
class Query;

/// Whether a packed type is as its last sort left it.
enum class DataFlag { Sorted, Dirty };

/// A light handle on one type's components, disabled ones included; it must not outlive the world.
/// It is used like a pointer, which is null until the world has seen the type. Positions are in
/// array order for a packed type and in index order for any other, so removals shift them: to
/// change the world while looping, use `each`.
template <class T>
class SparseSet {
public:
    /// Steps through stretches of values that lie side by side, and asks for the next stretch
    /// when one ends or the world has changed.
    class Iterator {
    public:
        using iterator_category = std::forward_iterator_tag;
        using difference_type = std::ptrdiff_t;
        using value_type = std::remove_cv_t<T>;
        using reference = T&;
        using pointer = T*;

        /// The end.
        Iterator() noexcept = default;

        T& operator*() const noexcept { return *value_; }
        T* operator->() const noexcept { return value_; }
        TESSERA_INLINE Iterator& operator++() noexcept {
            if (TESSERA_LIKELY(++place_ != stretchEnd_ && cursor_.changes->count == cursor_.seen)) {
                ++value_;
            } else {
                nextStretch();
            }
            return *this;
        }
        TESSERA_LOCAL Iterator operator++(int) noexcept {
            const Iterator before = *this;
            ++*this;
            return before;
        }
        // Values of an empty type may share an address, so the place counts too.
        bool operator==(const Iterator& other) const noexcept {
            return value_ == other.value_ && (value_ == nullptr || place_ == other.place_);
        }
        bool operator!=(const Iterator& other) const noexcept { return !(*this == other); }

    private:
        friend class SparseSet;

        TESSERA_LOCAL explicit Iterator(const SparseSet& set) noexcept
            : set_(set), term_{set.type_, TSR_TERM_INCLUDE_DISABLED} {
            if (tsr_cursor_begin(&cursor_, set.world_, &term_, 1) == TSR_OK) {
                nextStretch();
            }
        }

        TESSERA_LOCAL TESSERA_NOINLINE void nextStretch() noexcept {
            if constexpr (detail::isPacked<value_type>) {
                cursor_.seen = cursor_.changes->count;
                const Span<T> values = set_.values();
                // While the array has holes there is no span, and each value is looked up.
                const bool inSpan = place_ < values.size();
                value_ = inSpan ? values.data() + place_ : set_.get(set_.entityAt(place_));
                stretchEnd_ = inSpan ? values.size() : place_ + 1;
            } else {
                cursor_.terms = &term_; // This may be a copy.
                if (place_ != stretchEnd_) {
                    tsr_cursor_rewind(&cursor_,
                                      Entity(static_cast<uint32_t>(place_ - 1), 1).bits());
                }
                tsr_run run;
                value_ = nullptr;
                if (tsr_cursor_next_run(&cursor_, &run) == TSR_OK) {
                    value_ = static_cast<T*>(run.values[0]);
                    place_ = Entity(run.entities[0]).index();
                    stretchEnd_ = place_ + run.count;
                }
            }
        }

        SparseSet set_;
        tsr_term term_{};
        tsr_cursor cursor_{};
        T* value_ = nullptr;
        /// A position in a packed type's array, or else an entity index.
        std::size_t place_ = 0;
        std::size_t stretchEnd_ = 0;
    };

    SparseSet() noexcept = default;

    TESSERA_LOCAL explicit operator bool() const noexcept { return currentType() != TSR_NO_TYPE; }
    const SparseSet* operator->() const noexcept { return this; }
    SparseSet operator*() const noexcept { return *this; }

    TESSERA_LOCAL std::size_t size() const noexcept {
        std::size_t count = 0;
        ask([&](TypeId type) { return tsr_world_component_count(world_, type, &count); });
        return count;
    }
    TESSERA_LOCAL bool empty() const noexcept { return size() == 0; }

    /// Null past the end. Rising positions take constant time, because the handle remembers its
    /// place: give each thread a copy.
    TESSERA_LOCAL Entity entityAt(std::size_t position) const noexcept {
        tsr_entity entity = TSR_NULL_ENTITY;
        ask([&](TypeId type) {
            return tsr_world_entity_at(world_, type, position, &seek_, &entity);
        });
        return Entity(entity);
    }

    TESSERA_LOCAL bool contains(Entity entity) const noexcept { return get(entity) != nullptr; }

    TESSERA_LOCAL T* get(Entity entity) const noexcept {
        void* value = nullptr;
        ask([&](TypeId type) { return tsr_world_get(world_, entity.bits(), type, &value); });
        return static_cast<T*>(value);
    }

    TESSERA_LOCAL Iterator begin() const noexcept {
        return Iterator(SparseSet(world_, currentType()));
    }
    Iterator end() const noexcept { return {}; }

    /// A packed type's values. Empty while a loop in its order has left holes among them.
    TESSERA_LOCAL Span<T> values() const noexcept {
        const tsr_packed_arrays found = arrays();
        return {static_cast<T*>(found.values), found.count};
    }

    /// The entity of each of `values()`.
    TESSERA_LOCAL Span<const Entity> entities() const noexcept {
        return detail::entitiesOf(arrays());
    }

    /// A packed type is dirty once it has been added to, removed from or marked, until its next
    /// sort.
    TESSERA_LOCAL DataFlag getDataFlag() const noexcept {
        return sortState().sorted ? DataFlag::Sorted : DataFlag::Dirty;
    }

    /// Goes up each time a packed type is made dirty.
    TESSERA_LOCAL std::uint64_t getDataFlagId() const noexcept { return sortState().changeId; }

private:
    friend class World;
    template <class... Terms>
    friend class Query;

    struct SortState {
        bool sorted = true;
        std::uint64_t changeId = 0;
    };

    SparseSet(const tsr_world* world, TypeId type) noexcept : world_(world), type_(type) {}

    TESSERA_LOCAL TypeId currentType() const noexcept {
        return detail::findType(world_, &detail::identityOf<std::remove_cv_t<T>>);
    }

    /// Says whether `read(type)` succeeded. The type may have been first used since the handle was
    /// taken, or have come back with its module. The new id is not kept, since reads write nothing.
    template <class Read>
    TESSERA_INLINE bool ask(Read read) const noexcept {
        const tsr_status status = read(type_);
        return (status != TSR_ERR_UNKNOWN_TYPE ? status : read(currentType())) == TSR_OK;
    }

    TESSERA_LOCAL tsr_packed_arrays arrays() const noexcept {
        static_assert(detail::isPacked<std::remove_cv_t<T>>,
                      "only a packed type's values are contiguous");
        tsr_packed_arrays found{};
        ask([&](TypeId type) { return tsr_world_packed_arrays(world_, type, &found); });
        return found;
    }

    TESSERA_LOCAL SortState sortState() const noexcept {
        static_assert(detail::isPacked<std::remove_cv_t<T>>, "only a packed type has an order");
        SortState state;
        const bool known = ask([&](TypeId type) {
            return tsr_world_sort_state(world_, type, &state.sorted, &state.changeId);
        });
        return known ? state : SortState();
    }

    const tsr_world* world_ = nullptr;
    TypeId type_ = TSR_NO_TYPE;
    mutable tsr_seek seek_{};
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
