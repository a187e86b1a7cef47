// The part of World that updates values, and that tells observers and readers of changes.
#ifndef TESSERA_DETAIL_CHANGES_HPP
#define TESSERA_DETAIL_CHANGES_HPP

#include <cstddef>
#include <type_traits>
#include <utility>

#include "../observer.hpp"
#include "../removals.hpp"
#include "hierarchy.hpp"

namespace tessera::detail {

/// `T` is void for an observer of entities.
template <class T, class Callback>
TESSERA_LOCAL tsr_status notify(tsr_world* world, tsr_entity entity, [[maybe_unused]] void* value,
                                void* closure) noexcept {
    return calledBack(world, [&] {
        Callback& callback = static_cast<Closure<Callback>*>(closure)->value;
        if constexpr (std::is_void_v<T>) {
            callback(Entity(entity));
        } else {
            callback(Entity(entity), *static_cast<T*>(value));
        }
        return TSR_OK;
    });
}

/// `Self` is `World`.
template <class Self>
class ChangeMethods : public HierarchyMethods<Self> {
public:
    // Updates. Each marks the component as changed, and calls the observers of its updates. Those
    // that give a pointer give null if the component is not there, before or after.

    /// Move-assigns a new value to a component. A value of more than 16 KiB is built in the world's
    /// memory, so a lack of that refuses the call.
    template <class T, class... Args>
    TESSERA_INLINE T* replace(Entity entity, Args&&... args) {
        return valueOf<T>(entity) != nullptr ? assign<T>(entity, static_cast<Args&&>(args)...)
                                             : nullptr;
    }

    /// As `replace` if the entity has the component, and else as `emplace`.
    template <class T, class... Args>
    TESSERA_INLINE T* set(Entity entity, Args&&... args) {
        return valueOf<T>(entity) != nullptr ? assign<T>(entity, static_cast<Args&&>(args)...)
                                             : static_cast<Self*>(this)->template emplace<T>(
                                                   entity, static_cast<Args&&>(args)...);
    }

    /// Calls `change(T&)`. If that throws, the component is still marked.
    template <class T, class Change>
    TESSERA_INLINE_MEMBER T* patch(Entity entity, Change&& change) {
        T* value = valueOf<T>(entity);
        if (value == nullptr) {
            return nullptr;
        }
        OnFailure partly([&] { markQuietly(entity, this->template typeId<T>()); });
        static_cast<void>(change(*value));
        partly.dismiss();
        return noteWritten<T>(entity);
    }
    template <class T>
    TESSERA_INLINE T* patch(Entity entity) {
        return noteWritten<T>(entity);
    }

    /// For a write through a pointer. Readers see a change even if the type is compared.
    template <class T>
    TESSERA_INLINE bool markChanged(Entity entity) {
        return markChanged(entity, this->template typeId<T>());
    }
    TESSERA_INLINE bool markChanged(Entity entity, TypeId type) {
        return this->happened(callDirectly(this->binding_, tsr_world_mark_changed, this->handle_,
                                           entity.bits(), type));
    }

    /// A reader of the removals of `T` from now on. It holds `backlog` unread ones, plus one for
    /// each of the most components that there have been at once since it was last empty.
    template <class T>
    TESSERA_LOCAL_MEMBER Removals removals(std::size_t backlog = TSR_DEFAULT_BACKLOG) {
        tsr_removals* made = nullptr;
        tsr_removals_new(this->handle_, this->template usedId<T>(), backlog, &made);
        return Removals(made);
    }

    // Observers

    /// Calls `callback(Entity, T&)` after each add of `T`.
    template <class T, class Callback>
    TESSERA_LOCAL_MEMBER Observer onAdd(Callback&& callback) {
        return observe<T>(&tsr_observer_desc::on_add, std::forward<Callback>(callback));
    }

    /// Calls `callback(Entity, T&)` after each update of `T`.
    template <class T, class Callback>
    TESSERA_LOCAL_MEMBER Observer onUpdate(Callback&& callback) {
        return observe<T>(&tsr_observer_desc::on_update, std::forward<Callback>(callback));
    }

    /// Calls `callback(Entity, T&)` before each removal of `T`, except when the world itself goes.
    template <class T, class Callback>
    TESSERA_LOCAL_MEMBER Observer onRemove(Callback&& callback) {
        return observe<T>(&tsr_observer_desc::on_remove, std::forward<Callback>(callback));
    }

    /// Calls `callback(Entity)` before each entity is destroyed, while it has its components,
    /// except when the world itself goes.
    template <class Callback>
    TESSERA_LOCAL_MEMBER Observer onDestroy(Callback&& callback) {
        return observe<void>(&tsr_observer_desc::on_destroy, std::forward<Callback>(callback));
    }

    /// Calls `callback(Entity child)` after each entity has got another parent, or none.
    template <class Callback>
    TESSERA_LOCAL_MEMBER Observer onReparent(Callback&& callback) {
        return observe<void>(&tsr_observer_desc::on_reparent, std::forward<Callback>(callback));
    }

    bool detach(Observer observer) noexcept {
        return tsr_world_unobserve(this->handle_, observer.id) == TSR_OK;
    }

protected:
    TESSERA_LOCAL ChangeMethods() noexcept = default;
    ~ChangeMethods() = default;

private:
    template <class T>
    TESSERA_INLINE T* valueOf(Entity entity) noexcept {
        return static_cast<Self*>(this)->template get<T>(entity);
    }

    template <class T, class... Args>
    TESSERA_INLINE_MEMBER T* assign(Entity entity, Args&&... args) {
        if constexpr (isLarge<T>) {
            tsr_world* world = this->handle_;
            void* room = nullptr;
            if (tsr_world_allocate(world, sizeof(T), alignof(T), &room) != TSR_OK) {
                return nullptr;
            }
            const OnFailure always(
                [=] { tsr_world_deallocate(world, room, sizeof(T), alignof(T)); });
            return assignFrom<T>(room, entity, static_cast<Args&&>(args)...);
        } else {
            alignas(T) unsigned char room[sizeof(T)]; // NOLINT(bugprone-sizeof-expression)
            return assignFrom<T>(room, entity, static_cast<Args&&>(args)...);
        }
    }

    /// Builds a `T` in `room`, and moves it to the entity's. The constructor, the assignment and
    /// the destructor may each remove or move the component.
    template <class T, class... Args>
    TESSERA_INLINE_MEMBER T* assignFrom(void* room, Entity entity, Args&&... args) {
        T* value = nullptr;
        {
            T* fresh = construct<T>(room, static_cast<Args&&>(args)...);
            const OnFailure always([fresh] { fresh->~T(); });
            value = valueOf<T>(entity);
            if (value == nullptr) {
                return nullptr;
            }
            *value = std::move(*fresh);
        }
        const bool stays = std::is_trivially_copyable_v<T> && !isTracked<T>(this->view_);
        return TESSERA_LIKELY(stays) ? value : noteWritten<T>(entity);
    }

    template <class T>
    TESSERA_INLINE T* noteWritten(Entity entity) {
        if (isTracked<T>(this->view_)) {
            callDirectly(this->binding_, tsr_world_mark_written, this->handle_, entity.bits(),
                         this->template typeId<T>());
        }
        return valueOf<T>(entity);
    }

    /// While another exception is on its way, an observer's has nowhere to go.
    TESSERA_LOCAL TESSERA_NOINLINE void markQuietly(Entity entity, TypeId type) noexcept {
        Call call(this->handle_);
        tsr_world_mark_written(this->handle_, entity.bits(), type);
        call.end();
    }

    template <class T, class Callback>
    TESSERA_LOCAL_MEMBER Observer observe(tsr_hook_fn tsr_observer_desc::*hook,
                                          Callback&& callback) {
        using Kept = Closure<std::decay_t<Callback>>;
        TypeId type = TSR_NO_TYPE;
        if constexpr (!std::is_void_v<T>) {
            type = this->template usedId<T>();
        }
        tsr_observer_desc desc{};
        desc.struct_size = sizeof desc;
        desc.*hook = &notify<T, std::decay_t<Callback>>;
        desc.release = &Kept::release;
        desc.user_data = Kept::make(this->handle_, std::forward<Callback>(callback));
        desc.module = &moduleTag;
        Observer observer;
        if (desc.user_data != nullptr &&
            tsr_world_observe(this->handle_, type, &desc, &observer.id) != TSR_OK) {
            Kept::release(desc.user_data);
        }
        return observer;
    }
};

} // namespace tessera::detail

#endif
