// ComponentManager<T>: a standalone container. It needs neither a World nor the library.
#ifndef TESSERA_COMPONENT_MANAGER_HPP
#define TESSERA_COMPONENT_MANAGER_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "detail/linkage.hpp"
#include "detail/stack.hpp"

namespace tessera {

/// One `std::optional<Component>` slot per entity index, in a `std::vector`. As with any vector,
/// growth moves the values and invalidates references and iterators.
template <class Component>
class ComponentManager {
public:
    using valueType = std::optional<Component>;
    using referenceType = valueType&;
    using constReferenceType = const valueType&;
    using containerT = std::vector<valueType>;
    using sizeType = typename containerT::size_type;
    using iterator = typename containerT::iterator;
    using constIterator = typename containerT::const_iterator;

    /// What `getIndex` answers for a slot that is not this manager's.
    static constexpr sizeType npos = static_cast<sizeType>(-1);

    /// The slot at an index below `size()`. Any other index stops the program with a message.
    TESSERA_PER_BUILD referenceType operator[](std::size_t index) { return slots_[checked(index)]; }
    TESSERA_PER_BUILD constReferenceType operator[](std::size_t index) const {
        return slots_[checked(index)];
    }

    /// Iteration covers every slot, the empty ones too.
    iterator begin() noexcept { return slots_.begin(); }
    constIterator begin() const noexcept { return slots_.begin(); }
    constIterator cbegin() const noexcept { return slots_.cbegin(); }
    iterator end() noexcept { return slots_.end(); }
    constIterator end() const noexcept { return slots_.end(); }
    constIterator cend() const noexcept { return slots_.cend(); }

    /// The number of slots, full or empty.
    sizeType size() const noexcept { return slots_.size(); }

    /// Adds empty slots until `position` is one. A position that no vector can have throws
    /// `std::length_error`, or without exceptions stops the program with a message.
    TESSERA_PER_BUILD void ensureSize(sizeType position) {
        if (position < slots_.size()) {
            return;
        }
        if (position >= slots_.max_size()) {
#if TESSERA_EXCEPTIONS
            slots_.reserve(npos); // The vector throws, which spares every user <stdexcept>.
#else
            stop("is too large", position);
#endif
        }
        slots_.resize(position + 1);
    }

    /// Puts a value in the slot, in place of any that is there. See `emplaceAt`.
    TESSERA_PER_BUILD referenceType insertAt(sizeType position, const Component& component) {
        return emplaceAt(position, component);
    }
    TESSERA_PER_BUILD referenceType insertAt(sizeType position, Component&& component) {
        return emplaceAt(position, std::move(component));
    }

    /// Constructs a value in the slot, in place of any that is there; aggregates work. The
    /// arguments may refer to this manager's values, even to the one being replaced. If the
    /// constructor throws, nothing has changed.
    template <class... Params>
    TESSERA_PER_BUILD referenceType emplaceAt(sizeType position, Params&&... arguments) {
        if (position < slots_.size() && !slots_[position]) {
            construct(slots_[position], std::forward<Params>(arguments)...);
        } else {
            // Growing or emptying the slot could destroy an argument, so use them first.
            const auto buildIn = [&](valueType& spare) {
                construct(spare, std::forward<Params>(arguments)...);
                ensureSize(position);
                slots_[position].emplace(std::move(*spare));
            };
            if constexpr (detail::isLarge<Component>) {
                buildIn(containerT(1).front());
            } else {
                valueType spare;
                buildIn(spare);
            }
        }
        return slots_[position];
    }

    /// Empties the slot, which stays. Does nothing if it is empty or does not exist.
    void erase(sizeType position) noexcept {
        if (position < slots_.size()) {
            slots_[position].reset();
        }
    }

    /// The index of a slot, given a reference to it; `npos` for any other optional.
    sizeType getIndex(const valueType& slot) const noexcept {
        // As integers, since pointers into different objects have no order.
        const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(__builtin_addressof(slot)) -
                                      reinterpret_cast<std::uintptr_t>(slots_.data());
        const sizeType index = offset / sizeof(valueType);
        return index < slots_.size() && offset % sizeof(valueType) == 0 ? index : npos;
    }

private:
    template <class... Params>
    TESSERA_PER_BUILD static void construct(valueType& slot, Params&&... arguments) {
        if constexpr (std::is_constructible_v<Component, Params...>) {
            slot.emplace(std::forward<Params>(arguments)...);
        } else if constexpr (detail::isLarge<Component>) {
            struct Box {
                Component value;
            };
            struct Owner {
                Box* box;
                ~Owner() { delete box; }
            } const owner{new Box{Component{std::forward<Params>(arguments)...}}};
            slot.emplace(std::move(owner.box->value));
        } else {
            slot.emplace(Component{std::forward<Params>(arguments)...});
        }
    }

    sizeType checked(sizeType index) const noexcept {
        if (index >= slots_.size()) {
            stop("is out of range", index);
        }
        return index;
    }

    [[noreturn]] static void stop(const char* complaint, sizeType index) noexcept {
        std::fprintf(stderr, "tessera::ComponentManager: index %zu %s\n", index, complaint);
        std::abort();
    }

    containerT slots_;
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
