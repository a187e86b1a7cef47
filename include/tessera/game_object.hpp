// Entities that know their world: EntityRef, and GameObject, which owns one.
#ifndef TESSERA_GAME_OBJECT_HPP
#define TESSERA_GAME_OBJECT_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <tuple>
#include <utility>

#include "detail/take.hpp"
#include "world.hpp"

namespace tessera {
namespace detail {

/// The calls of `World` that concern one entity, for a `Self` that has `world()` and `entity()`.
template <class Self>
class EntityMethods {
public:
    TESSERA_LOCAL bool isValid() const noexcept {
        return on([](World& world, Entity entity) { return world.isValid(entity); });
    }
    TESSERA_LOCAL explicit operator bool() const noexcept { return isValid(); }

    template <class T, class... Args>
    TESSERA_LOCAL_MEMBER T* emplace(Args&&... args) const {
        return on([&](World& world, Entity entity) {
            return world.emplace<T>(entity, std::forward<Args>(args)...);
        });
    }
    template <class T, class... Args>
    TESSERA_LOCAL_MEMBER T* emplaceOrGet(Args&&... args) const {
        return on([&](World& world, Entity entity) {
            return world.emplaceOrGet<T>(entity, std::forward<Args>(args)...);
        });
    }
    template <class T, class... Args>
    TESSERA_LOCAL_MEMBER T* replace(Args&&... args) const {
        return on([&](World& world, Entity entity) {
            return world.replace<T>(entity, std::forward<Args>(args)...);
        });
    }
    template <class T>
    TESSERA_LOCAL_MEMBER T* get() const noexcept {
        return on([](World& world, Entity entity) { return world.get<T>(entity); });
    }
    template <class A, class B, class... Others>
    TESSERA_LOCAL_MEMBER std::tuple<A*, B*, Others*...> get() const noexcept {
        return {get<A>(), get<B>(), get<Others>()...};
    }
    template <class T>
    TESSERA_LOCAL_MEMBER T& at() const {
        const Self& self = static_cast<const Self&>(*this);
        if (self.world() == nullptr) {
            failToFind(nullptr, self.entity().bits(), &identityOf<std::remove_cv_t<T>>);
        }
        return self.world()->template at<T>(self.entity());
    }
    template <class A, class B, class... Others>
    TESSERA_LOCAL_MEMBER std::tuple<A&, B&, Others&...> at() const {
        return {at<A>(), at<B>(), at<Others>()...};
    }
    template <class T, class... Others>
    TESSERA_LOCAL_MEMBER bool has() const noexcept {
        return on([](World& world, Entity entity) { return world.has<T, Others...>(entity); });
    }
    template <class T, class... Others>
    TESSERA_LOCAL_MEMBER bool hasAny() const noexcept {
        return on([](World& world, Entity entity) { return world.hasAny<T, Others...>(entity); });
    }
    template <class T>
    TESSERA_LOCAL_MEMBER bool remove() const {
        return on([](World& world, Entity entity) { return world.remove<T>(entity); });
    }
    template <class A, class B, class... Others>
    TESSERA_LOCAL_MEMBER std::size_t remove() const {
        return on(
            [](World& world, Entity entity) { return world.remove<A, B, Others...>(entity); });
    }
    template <class T, class... Args>
    TESSERA_LOCAL_MEMBER T* set(Args&&... args) const {
        return on([&](World& world, Entity entity) {
            return world.set<T>(entity, std::forward<Args>(args)...);
        });
    }
    template <class T, class... Change>
    TESSERA_LOCAL_MEMBER T* patch(Change&&... change) const {
        return on([&](World& world, Entity entity) { return world.patch<T>(entity, change...); });
    }
    template <class T>
    TESSERA_LOCAL_MEMBER bool markChanged() const {
        return on([](World& world, Entity entity) { return world.markChanged<T>(entity); });
    }
    TESSERA_LOCAL bool setActive(bool active) const noexcept {
        return on([=](World& world, Entity entity) { return world.setActive(entity, active); });
    }
    TESSERA_LOCAL bool isActive() const noexcept {
        return on([](World& world, Entity entity) { return world.isActive(entity); });
    }
    TESSERA_LOCAL bool isActiveSelf() const noexcept {
        return on([](World& world, Entity entity) { return world.isActiveSelf(entity); });
    }
    template <class T>
    TESSERA_LOCAL_MEMBER bool enable(bool enabled = true) const noexcept {
        return on([=](World& world, Entity entity) { return world.enable<T>(entity, enabled); });
    }
    template <class T>
    TESSERA_LOCAL_MEMBER bool disable() const noexcept {
        return enable<T>(false);
    }
    template <class T>
    TESSERA_LOCAL_MEMBER bool isEnabled() const noexcept {
        return on([](World& world, Entity entity) { return world.isEnabled<T>(entity); });
    }
    template <class T>
    TESSERA_LOCAL_MEMBER Reference<T> reference() const noexcept {
        return on([](World& world, Entity entity) { return world.reference<T>(entity); });
    }
    TESSERA_LOCAL bool destroy() const {
        return on([](World& world, Entity entity) { return world.destroy(entity); });
    }

private:
    /// Without a world, the result is null or false.
    template <class Call>
    TESSERA_LOCAL_MEMBER std::invoke_result_t<Call, World&, Entity> on(Call call) const {
        const Self& self = static_cast<const Self&>(*this);
        if (World* world = self.world()) {
            return call(*world, self.entity());
        }
        return {};
    }
};

} // namespace detail

/// An entity and a pointer to its `World`, which must stay in place while this is used.
class EntityRef : public detail::EntityMethods<EntityRef> {
public:
    EntityRef() noexcept = default;
    EntityRef(World& world, Entity entity) noexcept : world_(&world), entity_(entity) {}

    World* world() const noexcept { return world_; }
    Entity entity() const noexcept { return entity_; }
    operator Entity() const noexcept { return entity_; }

    friend bool operator==(EntityRef a, EntityRef b) noexcept {
        return a.world_ == b.world_ && a.entity_ == b.entity_;
    }
    friend bool operator!=(EntityRef a, EntityRef b) noexcept { return !(a == b); }

private:
    World* world_ = nullptr;
    Entity entity_;
};

/// Owns an entity, and destroys it when it goes. It is empty once that entity has been destroyed
/// in any other way, or the world is gone.
class GameObject : public detail::EntityMethods<GameObject> {
public:
    GameObject() noexcept = default;

    /// Creates an entity.
    explicit GameObject(World& world) noexcept {
        const Entity created = world.create();
        share_ = detail::Share(world.native(), created, TSR_NO_TYPE);
        if (!entity()) {
            tsr_world_destroy(world.native(), created.bits());
        }
    }

    /// Takes over an entity.
    GameObject(World& world, Entity owned) noexcept : share_(world.native(), owned, TSR_NO_TYPE) {}

    GameObject(GameObject&&) noexcept = default;
    TESSERA_LOCAL GameObject& operator=(GameObject&& other) noexcept {
        GameObject taken(std::move(other));
        detail::trade(share_, taken.share_);
        return *this;
    }

    /// An exception from a remove hook has nowhere to go from here, and is dropped.
    TESSERA_LOCAL ~GameObject() {
        const detail::Share::Owner owner = share_.owner();
        if (owner.world != nullptr) {
            detail::Call call(owner.world);
            tsr_world_destroy_owned(owner.world, owner.entity);
            call.end();
        }
    }

    World* world() const noexcept {
        const detail::Binding* binding = detail::bindingOf(share_.owner().world);
        return binding != nullptr ? binding->world : nullptr;
    }
    Entity entity() const noexcept { return Entity(share_.owner().entity); }
    operator Entity() const noexcept { return entity(); }

    /// Gives the entity up without destroying it.
    Entity release() noexcept { return Entity(detail::take(share_).owner().entity); }

private:
    detail::Share share_;
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
