// EntityManager<Ts...>: entities named by index, and a registry for each component type.
#ifndef TESSERA_LAB_ENTITY_MANAGER_H
#define TESSERA_LAB_ENTITY_MANAGER_H

#include "../tessera/detail/macros_hide.hpp"

#include "../tessera/detail/lab.hpp"
#include "pack.h"
#include "registry.h"

using EntityID = size_t;

template <class... ComponentTypes>
class EntityManager;

namespace tessera {
namespace detail {

struct ManagedTickets {
    const tsr_manager* manager = nullptr;
    size_t typeIndex = 0;

    TESSERA_LOCAL tsr_status view(const tsr_view_registry** found) const noexcept {
        return tsr_view_of_manager_registry(manager, viewVersion, typeIndex, found);
    }
    tsr_status get(size_t ticket, void** value) const noexcept {
        return tsr_manager_registry_get(manager, typeIndex, ticket, value);
    }
    tsr_status next(size_t start, size_t* ticket) const noexcept {
        return tsr_manager_registry_next(manager, typeIndex, start, ticket);
    }
    size_t size() const noexcept {
        size_t count = 0;
        tsr_manager_registry_size(manager, typeIndex, &count);
        return count;
    }
};

template <class T>
struct Named {
    using Type = T;
};

} // namespace detail

/// One type's registry inside an `EntityManager`: `operator[]`, `valid`, `size`, `begin` and `end`.
/// Only the manager stores and removes.
template <class T>
class ManagedRegistry : public detail::TicketAccess<T, detail::ManagedTickets> {
    template <class...>
    friend class ::EntityManager;

    // Keeps the layout of the first release, whose code takes this for an empty view.
    [[maybe_unused]] const void* unused_ = &detail::noRegistryView;
};

} // namespace tessera

/// Ids go 0, 1, 2..., and the last freed is reused first. Components never move. An invalid
/// entity, a missing component or a second add stops the program with a message, and a failed
/// allocation throws `std::bad_alloc`.
template <class... ComponentTypes>
class EntityManager {
public:
    // Not defaulted, so that a const one needs no initialiser.
    TESSERA_PER_BUILD EntityManager() noexcept {}

    TESSERA_PER_BUILD EntityManager(const EntityManager& other) {
        if (other.handle_ != nullptr) {
            const tsr_copy_fn copiers[] = {tessera::detail::labCopier<ComponentTypes>()...,
                                           nullptr};
            std::exception_ptr pending;
            tsr_manager* copy = nullptr;
            const tsr_status status = tsr_manager_clone(other.handle_, copiers, &pending, &copy);
            tessera::detail::rethrow(pending);
            check(status, "EntityManager::EntityManager", 0);
            attach(copy);
        }
    }

    /// Leaves `other` empty and usable.
    TESSERA_PER_BUILD EntityManager(EntityManager&& other) noexcept { swap(other); }

    TESSERA_PER_BUILD EntityManager& operator=(const EntityManager& other) {
        if (this != &other) {
            EntityManager(other).swap(*this);
        }
        return *this;
    }

    TESSERA_PER_BUILD EntityManager& operator=(EntityManager&& other) noexcept {
        EntityManager(std::move(other)).swap(*this);
        return *this;
    }

    ~EntityManager() { tsr_manager_free(handle_); }

    TESSERA_PER_BUILD EntityID createEntity() {
        EntityID id = 0;
        check(tsr_manager_create(handle(), &id), "EntityManager::createEntity", 0);
        return id;
    }

    /// Destroys the entity's components before it returns.
    TESSERA_PER_BUILD void removeEntity(EntityID id) {
        check(unlessLeaving(tsr_manager_destroy(handle_, id)), "EntityManager::removeEntity", id);
    }

    /// Takes any number.
    TESSERA_PER_BUILD bool validEntity(EntityID id) const noexcept {
        bool valid = isViewed(id);
        if (!viewed_) {
            tsr_manager_is_valid(handle_, id, &valid);
        }
        return valid;
    }

    size_t entityCount() const noexcept {
        size_t count = 0;
        tsr_manager_entity_count(handle_, &count);
        return count;
    }

    /// Makes room for this many entities in all.
    TESSERA_PER_BUILD void reserve(size_t capacity) {
        check(tsr_manager_reserve(handle(), capacity), "EntityManager::reserve", capacity);
    }

    template <class ComponentType>
    TESSERA_PER_BUILD void addComponent(EntityID id, ComponentType&& component) {
        add<Plain<ComponentType>>(id, std::forward<ComponentType>(component));
    }

    /// For `addComponent<T>(id, lvalue)`.
    template <class ComponentType, std::enable_if_t<!std::is_reference_v<ComponentType>, int> = 0>
    TESSERA_PER_BUILD void
    addComponent(EntityID id,
                 const typename tessera::detail::Named<ComponentType>::Type& component) {
        add<Plain<ComponentType>>(id, component);
    }

    template <class ComponentType>
    TESSERA_PER_BUILD void removeComponent(EntityID id) {
        const tsr_status status = tsr_manager_remove(handle_, id, indexOf<ComponentType>());
        check(unlessLeaving(status), "EntityManager::removeComponent", id, nameOf<ComponentType>());
    }

    template <class ComponentType>
    TESSERA_PER_BUILD bool hasComponent(EntityID id) const {
        if (TESSERA_LIKELY(isViewed(id))) {
            return isTicket(cellOf<ComponentType>(id));
        }
        return hasComponent(id, indexOf<ComponentType>());
    }

    template <class ComponentType>
    TESSERA_PER_BUILD ComponentType& getComponent(EntityID id) {
        return *find<Plain<ComponentType>>(id);
    }
    template <class ComponentType>
    TESSERA_PER_BUILD const ComponentType& getComponent(EntityID id) const {
        return *find<Plain<ComponentType>>(id);
    }

    /// By the type's position in the list. One past its end stops the program too.
    TESSERA_PER_BUILD bool hasComponent(EntityID id, size_t typeIndex) const {
        bool present = false;
        check(tsr_manager_has(handle_, id, typeIndex, &present), "EntityManager::hasComponent", id,
              nameAt(typeIndex));
        return present;
    }
    TESSERA_PER_BUILD void* getComponent(EntityID id, size_t typeIndex) {
        return findByCall(id, typeIndex);
    }
    TESSERA_PER_BUILD const void* getComponent(EntityID id, size_t typeIndex) const {
        return findByCall(id, typeIndex);
    }

    /// The component's ticket in `getRegistry<ComponentType>()`.
    template <class ComponentType>
    TESSERA_PER_BUILD size_t componentTicket(EntityID id) const {
        size_t ticket = 0;
        check(tsr_manager_ticket(handle_, id, indexOf<ComponentType>(), &ticket),
              "EntityManager::componentTicket", id, nameOf<ComponentType>());
        return ticket;
    }

    template <class ComponentType>
    auto& getRegistry() noexcept {
        return std::get<indexOf<ComponentType>()>(registries_);
    }
    template <class ComponentType>
    const auto& getRegistry() const noexcept {
        return std::get<indexOf<ComponentType>()>(registries_);
    }

private:
    template <class T>
    using Plain = std::remove_cv_t<std::remove_reference_t<T>>;

    template <class T>
    static constexpr size_t indexOf() noexcept {
        constexpr int index = Pack<ComponentTypes...>::template index<Plain<T>>;
        static_assert(index >= 0, "EntityManager: this type is not one of its component types");
        return index >= 0 ? static_cast<size_t>(index) : 0;
    }

    template <class T>
    static const char* nameOf() noexcept {
        return tessera::detail::spelling<Plain<T>>.letters;
    }

    static const char* nameAt(size_t typeIndex) noexcept {
        const char* const names[] = {nameOf<ComponentTypes>()..., nullptr};
        return names[typeIndex < sizeof...(ComponentTypes) ? typeIndex : sizeof...(ComponentTypes)];
    }

    TESSERA_PER_BUILD static void check(tsr_status status, const char* call, EntityID id,
                                        const char* type = nullptr) {
        if (!TESSERA_LIKELY(status == TSR_OK)) {
            tessera::detail::labFailure(status, call, "entity", id, type);
        }
    }

    /// A destructor may ask for a removal that is under way already.
    static tsr_status unlessLeaving(tsr_status status) noexcept {
        return status == TSR_ERR_BUSY ? TSR_OK : status;
    }

    TESSERA_PER_BUILD void attach(tsr_manager* manager) noexcept {
        handle_ = manager;
        viewed_ = tsr_view_of_manager_rows(manager, tessera::detail::viewVersion, &view_) == TSR_OK;
        if (!viewed_) {
            view_ = &tessera::detail::noManagerView;
        }
        std::apply(
            [&](auto&... registries) {
                [[maybe_unused]] size_t typeIndex = 0;
                (registries.attach({manager, typeIndex++}), ...);
            },
            registries_);
    }

    TESSERA_PER_BUILD void swap(EntityManager& other) noexcept {
        tsr_manager* mine = handle_;
        attach(other.handle_);
        other.attach(mine);
    }

    TESSERA_PER_BUILD tsr_manager* handle() { return TESSERA_LIKELY(handle_) ? handle_ : open(); }

    TESSERA_PER_BUILD TESSERA_NOINLINE tsr_manager* open() {
        const tsr_type_desc types[] = {tessera::detail::describeValue<ComponentTypes>()..., {}};
        const tsr_container_options options = tessera::detail::containerOptions();
        tsr_manager* made = nullptr;
        check(tsr_manager_new(types, sizeof...(ComponentTypes), &options, &made, nullptr),
              "EntityManager::createEntity", 0);
        attach(made);
        return made;
    }

    template <class T, class Arg>
    TESSERA_PER_BUILD void add(EntityID id, Arg&& value) {
        constexpr size_t index = indexOf<T>();
        constexpr const char* call = "EntityManager::addComponent";
        if constexpr (tessera::detail::storesAsBytes<T, Arg>) {
            const tsr_slot slot = tsr_manager_add_unset_slot(handle_, id, index);
            check(static_cast<tsr_status>(slot.status), call, id, nameOf<T>());
            ::new (slot.value) T(std::forward<Arg>(value));
        } else {
            void* slot = nullptr;
            check(tsr_manager_add_reserve(handle_, id, index, &slot), call, id, nameOf<T>());
            tessera::detail::OnFailure undo([&] { tsr_manager_add_cancel(handle_, id, index); });
            ::new (slot) T(std::forward<Arg>(value));
            undo.dismiss();
            check(tsr_manager_add_commit(handle_, id, index), call, id, nameOf<T>());
        }
    }

    static constexpr size_t rowWidth = 1 + sizeof...(ComponentTypes);

    /// Whether the view shows the id to be valid.
    TESSERA_INLINE bool isViewed(EntityID id) const noexcept {
        return id < view_->id_end && view_->rows[id * rowWidth] >= 0xFFFFFFFEU;
    }

    template <class T>
    TESSERA_INLINE std::uint32_t cellOf(EntityID id) const noexcept {
        return view_->rows[id * rowWidth + 1 + indexOf<T>()];
    }

    static TESSERA_INLINE bool isTicket(std::uint32_t cell) noexcept { return cell < 0x80000000U; }

    template <class T>
    TESSERA_INLINE T* find(EntityID id) const {
        // An id that is not valid has no tickets.
        if (TESSERA_LIKELY(id < view_->id_end && isTicket(cellOf<T>(id)))) {
            return getRegistry<T>().atLive(cellOf<T>(id));
        }
        return static_cast<T*>(findByCall(id, indexOf<T>()));
    }

    TESSERA_INLINE void* findByCall(EntityID id, size_t typeIndex) const {
        void* value = valueOrNull(id, typeIndex);
        if (value == nullptr) {
            explainMissing(id, typeIndex);
        }
        return value;
    }

    // Pure, so that a loop of reads loads the view once.
    TESSERA_NOINLINE TESSERA_PURE void* valueOrNull(EntityID id, size_t typeIndex) const noexcept {
        void* value = nullptr;
        tsr_manager_get(handle_, id, typeIndex, &value);
        return value;
    }

    [[noreturn]] TESSERA_PER_BUILD TESSERA_NOINLINE void explainMissing(EntityID id,
                                                                        size_t typeIndex) const {
        void* value = nullptr;
        tessera::detail::labFailure(tsr_manager_get(handle_, id, typeIndex, &value),
                                    "EntityManager::getComponent", "entity", id, nameAt(typeIndex));
    }

    tsr_manager* handle_ = nullptr;
    const tsr_view_manager* view_ = &tessera::detail::noManagerView;
    bool viewed_ = false;
    std::tuple<tessera::ManagedRegistry<ComponentTypes>...> registries_;
};

#include "../tessera/detail/macros_restore.hpp"

#endif
