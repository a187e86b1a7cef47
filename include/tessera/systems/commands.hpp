// Commands: changes to make to a world later.
#ifndef TESSERA_SYSTEMS_COMMANDS_HPP
#define TESSERA_SYSTEMS_COMMANDS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>

#include "../detail/binding.hpp"
#include "../detail/identity.hpp"
#include "../detail/take.hpp"
#include "../entity.hpp"
#include "../result.hpp"

namespace tessera {

/// How many commands were `applied`, and how many `skipped` because the world refused them.
using CommandReport = tsr_command_report;

namespace detail {

/// How to build one queued value. The exception is the recording thread's own.
struct Recipe {
    void (*build)(void* slot, const void* builder);
    const void* builder;
    std::exception_ptr* failure;
};

TESSERA_LOCAL inline tsr_status followRecipe(void* slot, const void* source, std::size_t /*count*/,
                                             void* /*user*/) noexcept {
    const Recipe& recipe = *static_cast<const Recipe*>(source);
    return guarded(*recipe.failure, [&] {
        recipe.build(slot, recipe.builder);
        return TSR_OK;
    });
}

template <class Builder>
TESSERA_LOCAL Recipe recipeOf(const Builder& builder, std::exception_ptr& failure) noexcept {
    return {[](void* slot, const void* self) { (*static_cast<const Builder*>(self))(slot); },
            &builder, &failure};
}

/// For a move that may throw, as when it is really a copy.
template <class T>
TESSERA_LOCAL tsr_status tryMove(tsr_world* world, void* to, void* from, void* /*user*/) noexcept {
    return calledBack(world, [&] {
        ::new (to) T(std::move(*static_cast<T*>(from)));
        return TSR_OK;
    });
}

template <class T>
TESSERA_LOCAL tsr_status moveAssign(tsr_world* world, void* to, void* from,
                                    void* /*user*/) noexcept {
    return calledBack(world, [&] {
        *static_cast<T*>(to) = std::move(*static_cast<T*>(from));
        return TSR_OK;
    });
}

/// Its address tells a type that is queued for `set` from the same one without an assignment.
template <class T>
TESSERA_PER_MODULE inline char assignedTag = 0;

template <class T, class Self = World>
TESSERA_LOCAL tsr_status findQueuedType(tsr_world* handle, tsr_type* type,
                                        void* /*user*/) noexcept {
    Self visitor = Self::borrow(handle);
    return calledBack(handle, [&] {
        const Result<TypeId> used = visitor.template useComponent<T>();
        *type = used.valueOr(TSR_NO_TYPE);
        return static_cast<tsr_status>(used.status());
    });
}

} // namespace detail

/// A command buffer. One thread uses it at a time, and each call says whether it was recorded.
/// Values are built at once and moved into the world later, so their types must be movable.
class Commands {
public:
    /// Records nothing. `World::makeCommands` gives one that does.
    Commands() noexcept = default;
    Commands(Commands&& other) noexcept
        : handle_(detail::take(other.handle_)), owned_(other.owned_) {}
    Commands& operator=(Commands&& other) noexcept {
        Commands taken(std::move(other));
        detail::trade(handle_, taken.handle_);
        detail::trade(owned_, taken.owned_);
        return *this;
    }
    ~Commands() {
        if (owned_) {
            tsr_commands_free(handle_);
        }
    }

    /// Wraps a buffer that something else owns.
    static Commands borrow(tsr_commands* commands) noexcept { return {commands, false}; }
    /// Takes over one from `tsr_commands_new`.
    static Commands adopt(tsr_commands* commands) noexcept { return {commands, true}; }

    explicit operator bool() const noexcept { return handle_ != nullptr; }
    tsr_commands* native() noexcept { return handle_; }

    /// Gives a stand-in, which means the new entity in this buffer's later commands, and wherever a
    /// merge would remap it in their values.
    template <class... Values>
    TESSERA_LOCAL Entity spawn(Values&&... values) {
        return spawnWith<std::decay_t<Values>...>([&](void* slot) {
            detail::construct<std::decay_t<Values>>(slot, std::forward<Values>(values));
        }...);
    }

    template <class T, class... Args>
    TESSERA_LOCAL bool emplace(Entity entity, Args&&... args) {
        return queue<T>(tsr_commands_add, entity, declare<T, Use::Adding>(),
                        std::forward<Args>(args)...);
    }

    /// Adds the component, or replaces the one that is there by then.
    template <class T, class... Args>
    TESSERA_LOCAL bool set(Entity entity, Args&&... args) {
        return queue<T>(tsr_commands_set, entity, declare<T, Use::Setting>(),
                        std::forward<Args>(args)...);
    }

    template <class T>
    TESSERA_LOCAL bool remove(Entity entity) noexcept {
        return tsr_commands_remove(handle_, entity.bits(), declare<T, Use::Naming>()) == TSR_OK;
    }

    template <class T>
    TESSERA_LOCAL bool enable(Entity entity, bool enabled = true) noexcept {
        return tsr_commands_set_enabled(handle_, entity.bits(), declare<T, Use::Naming>(),
                                        enabled) == TSR_OK;
    }
    template <class T>
    TESSERA_LOCAL bool disable(Entity entity) noexcept {
        return enable<T>(entity, false);
    }

    bool destroy(Entity entity) noexcept {
        return tsr_commands_destroy(handle_, entity.bits()) == TSR_OK;
    }

    bool setParent(Entity child, Entity parent) noexcept {
        return tsr_commands_set_parent(handle_, child.bits(), parent.bits()) == TSR_OK;
    }

    bool setActive(Entity entity, bool active) noexcept {
        return tsr_commands_set_active(handle_, entity.bits(), active) == TSR_OK;
    }

    std::size_t size() const noexcept {
        std::size_t count = 0;
        tsr_commands_count(handle_, &count);
        return count;
    }

    /// Forgets the commands, and destroys their values.
    bool clear() noexcept { return tsr_commands_clear(handle_) == TSR_OK; }

private:
    enum class Use { Naming, Adding, Setting };

    Commands(tsr_commands* handle, bool owned) noexcept : handle_(handle), owned_(owned) {}

    /// The world may not have seen the type, and cannot be told in a parallel section.
    template <class Qualified, Use For>
    TESSERA_LOCAL tsr_type declare() noexcept {
        using T = std::remove_cv_t<Qualified>;
        tsr_command_type_desc desc{};
        desc.struct_size = sizeof desc;
        desc.size = sizeof(T); // NOLINT(bugprone-sizeof-expression): T may be a pointer
        desc.alignment = alignof(T);
        desc.find = &detail::findQueuedType<T>;
        desc.module = &detail::moduleTag;
        if constexpr (For != Use::Naming) {
            static_assert(std::is_move_constructible_v<T>, "a queued value must be movable");
            desc.user_data = &detail::typeTag<T>;
            desc.build = &detail::followRecipe;
            if constexpr (!detail::isBytewise<T>) {
                desc.destroy = &detail::destroyValues<T>;
                if constexpr (std::is_nothrow_move_constructible_v<T>) {
                    desc.relocate = &detail::relocateValues<T>;
                } else {
                    desc.try_move = &detail::tryMove<T>;
                }
            }
        }
        if constexpr (For == Use::Setting) {
            desc.user_data = &detail::assignedTag<T>;
            desc.assign = &detail::moveAssign<T>;
        }
        tsr_type type = TSR_NO_TYPE;
        tsr_commands_declare_type(handle_, &desc, &type);
        return type;
    }

    template <class T, class Record, class... Args>
    TESSERA_LOCAL bool queue(Record record, Entity entity, tsr_type type, Args&&... args) {
        const auto builder = [&](void* slot) {
            detail::construct<T>(slot, std::forward<Args>(args)...);
        };
        std::exception_ptr failure;
        const detail::Recipe recipe = detail::recipeOf(builder, failure);
        const tsr_status status = record(handle_, entity.bits(), type, &recipe);
        detail::rethrow(failure);
        return status == TSR_OK;
    }

    template <class... Ts, class... Builders>
    TESSERA_LOCAL Entity spawnWith(const Builders&... builders) {
        std::exception_ptr failure;
        const tsr_type types[] = {declare<Ts, Use::Adding>()..., TSR_NO_TYPE};
        const detail::Recipe recipes[] = {detail::recipeOf(builders, failure)..., {}};
        const void* sources[sizeof...(Ts) + 1];
        for (std::size_t at = 0; at <= sizeof...(Ts); ++at) {
            sources[at] = &recipes[at];
        }
        tsr_entity standIn = TSR_NULL_ENTITY;
        tsr_commands_spawn(handle_, types, sources, sizeof...(Ts), &standIn);
        detail::rethrow(failure);
        return Entity(standIn);
    }

    tsr_commands* handle_ = nullptr;
    bool owned_ = false;
};

} // namespace tessera

#include "../detail/macros_restore.hpp"

#endif
