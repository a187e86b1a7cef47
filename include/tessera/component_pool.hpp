// ComponentPool<T, Nc, Ne>: a standalone packed array of fixed capacity.
#ifndef TESSERA_COMPONENT_POOL_HPP
#define TESSERA_COMPONENT_POOL_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <type_traits>
#include <utility>
#include <vector> // For the iterator tags: <iterator> brings the streams with it.

// Only std::reference_wrapper is needed, and the whole of <functional> is slow to compile.
#if defined(__GLIBCXX__) && __has_include(<bits/refwrap.h>)
#include <bits/refwrap.h>
#else
#include <functional>
#endif

#include "detail/take.hpp"
#include "detail/values.hpp"
#include "entity.hpp"
#include "result.hpp"

namespace tessera {

inline constexpr std::size_t kMaxEntities = 4096;

/// What can be asked of a pool without knowing its type.
class IComponentPool {
public:
    virtual ~IComponentPool() = default;

    virtual bool Contains(Entity entity) const noexcept = 0;
    virtual BoolResult Remove(Entity entity) noexcept = 0;
    virtual std::size_t Size() const noexcept = 0;
    virtual Span<const Entity> Entities() const noexcept = 0;
};

/// Up to `Nc` values, side by side, for entities whose index is below `Ne`. It allocates only when
/// it is made. An entity of another generation is absent. A moved-from pool is empty, and refuses
/// inserts.
template <class T, std::size_t Nc = kMaxEntities, std::size_t Ne = kMaxEntities>
class ComponentPool final : public IComponentPool {
    static_assert(Nc <= std::size_t{1} << 31 && Ne <= std::size_t{1} << 31,
                  "a pool has at most 2^31 values and indices");

    template <class Value>
    class Iterator {
    public:
        using iterator_category = std::input_iterator_tag;
        using difference_type = std::ptrdiff_t;
        using value_type = std::pair<Entity, Value&>;
        using reference = value_type;
        using pointer = void;

        Iterator() noexcept = default;
        Iterator(const Entity* entity, Value* value) noexcept : entity_(entity), value_(value) {}

        std::pair<Entity, Value&> operator*() const noexcept { return {*entity_, *value_}; }
        Iterator& operator++() noexcept {
            ++entity_;
            ++value_;
            return *this;
        }
        Iterator operator++(int) noexcept { return {entity_++, value_++}; }
        bool operator==(const Iterator& other) const noexcept { return entity_ == other.entity_; }
        bool operator!=(const Iterator& other) const noexcept { return entity_ != other.entity_; }

    private:
        const Entity* entity_ = nullptr;
        Value* value_ = nullptr;
    };

public:
    using iterator = Iterator<T>;
    using const_iterator = Iterator<const T>;
    using component_ref = std::reference_wrapper<T>;
    using const_component_ref = std::reference_wrapper<const T>;

    /// Throws `std::bad_alloc` if there is no memory.
    TESSERA_PER_BUILD ComponentPool() : ComponentPool(tsr_memory{}) {}

    /// Takes its memory from the host's allocator.
    TESSERA_PER_BUILD explicit ComponentPool(const tsr_memory& memory) {
        const tsr_type_desc desc = detail::describeValue<T, true>();
        const tsr_container_options options{sizeof options, detail::withSanitizer(memory)};
        tsr_error error;
        if (tsr_pool_new(&desc, Nc, Ne, &options, &handle_, &error) == TSR_ERR_OUT_OF_MEMORY) {
            detail::outOfMemory();
        }
        Outcome(error).throwIfFailed();
    }
    ComponentPool(const ComponentPool&) = delete;
    ComponentPool& operator=(const ComponentPool&) = delete;
    ComponentPool(ComponentPool&& other) noexcept : handle_(detail::take(other.handle_)) {}
    ComponentPool& operator=(ComponentPool&& other) noexcept {
        ComponentPool taken(std::move(other));
        detail::trade(handle_, taken.handle_);
        return *this;
    }
    ~ComponentPool() override { tsr_pool_free(handle_); }

    /// Replaces any value at the entity's index. Fails with `Full` or `OutOfRange`.
    TESSERA_PER_BUILD Result<component_ref>
    Insert(Entity entity, std::conditional_t<detail::isLarge<T>, T&&, T> component) {
        return put(entity, std::move(component));
    }
    /// A large value is not passed by value, which would copy it to the stack.
    template <class Large = T, std::enable_if_t<detail::isLarge<Large>, int> = 0>
    TESSERA_PER_BUILD Result<component_ref> Insert(Entity entity, const T& component) {
        return put(entity, component);
    }

    /// Fails with `Absent` or `OutOfRange`.
    Result<component_ref> Get(Entity entity) noexcept { return find<T>(entity); }
    Result<const_component_ref> Get(Entity entity) const noexcept { return find<const T>(entity); }

    bool Contains(Entity entity) const noexcept override { return static_cast<bool>(Get(entity)); }

    /// Moves the last value into the gap.
    BoolResult Remove(Entity entity) noexcept override {
        return static_cast<Status>(tsr_pool_remove(handle_, entity.bits()));
    }

    std::size_t Size() const noexcept override { return arrays().count; }
    Span<const Entity> Entities() const noexcept override { return detail::entitiesOf(arrays()); }

    /// `for (auto [entity, value] : pool)`. An `Insert` or a `Remove` ends the use of iterators.
    iterator begin() noexcept { return at<T>(0); }
    iterator end() noexcept { return at<T>(Size()); }
    const_iterator begin() const noexcept { return at<const T>(0); }
    const_iterator end() const noexcept { return at<const T>(Size()); }

private:
    template <class Given>
    TESSERA_PER_BUILD Result<component_ref> put(Entity entity, Given&& component) {
        void* value = nullptr;
        const tsr_status status = tsr_pool_insert_reserve(handle_, entity.bits(), &value);
        if (status != TSR_OK) {
            return static_cast<Status>(status);
        }
        detail::OnFailure undo([this] { tsr_pool_insert_cancel(handle_); });
        detail::construct<T>(value, std::forward<Given>(component));
        undo.dismiss();
        return wrap<T>(tsr_pool_insert_commit(handle_, &value), value);
    }

    tsr_packed_arrays arrays() const noexcept {
        tsr_packed_arrays found{};
        tsr_pool_arrays(handle_, &found);
        return found;
    }

    template <class Value>
    Iterator<Value> at(std::size_t position) const noexcept {
        const tsr_packed_arrays found = arrays();
        return {detail::entitiesOf(found).data() + position,
                static_cast<Value*>(found.values) + position};
    }

    template <class Value>
    Result<std::reference_wrapper<Value>> find(Entity entity) const noexcept {
        void* value = nullptr;
        return wrap<Value>(tsr_pool_get(handle_, entity.bits(), &value), value);
    }

    /// `value` is a reference, since the call that gives `status` writes it.
    template <class Value>
    static Result<std::reference_wrapper<Value>> wrap(tsr_status status,
                                                      void* const& value) noexcept {
        if (status != TSR_OK) {
            return static_cast<Status>(status);
        }
        return std::reference_wrapper<Value>(*static_cast<Value*>(value));
    }

    tsr_pool* handle_ = nullptr;
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
