// World: entities, their components, and the loops over them.
#ifndef TESSERA_WORLD_HPP
#define TESSERA_WORLD_HPP

#include "detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "detail/changes.hpp"
#include "query.hpp"
#include "reference.hpp"
#include "sparse_set.hpp"

namespace tessera {

/// Stands for one executable or shared library.
using Module = const void*;

/// The module whose code calls this.
TESSERA_LOCAL inline Module thisModule() noexcept {
    return &detail::moduleTag;
}

/// A refused call returns null or false, and changes nothing. The only exceptions that leave a
/// member are those of the user's own code. Any number of threads may use a const world at once.
class World : public detail::ChangeMethods<World>,
              public detail::SystemMethods<World>,
              public detail::SaveMethods<World> {
public:
    /// Throws `std::bad_alloc` if there is no memory; without exceptions, `native()` is then null.
    TESSERA_LOCAL World() { open({}); }
    TESSERA_LOCAL explicit World(const WorldOptions& options) { open(options); }
    TESSERA_LOCAL explicit World(std::size_t capacity) { open({capacity, {}, 1}); }

    /// Components, references and queries stay good; pointers to the old `World` object do not.
    TESSERA_LOCAL World(World&& other) noexcept { attach(other.letGo(), other.owned_); }
    TESSERA_LOCAL World& operator=(World&& other) noexcept {
        if (this != &other) {
            close();
            attach(other.letGo(), other.owned_);
        }
        return *this;
    }
    TESSERA_LOCAL ~World() { close(); }

    /// Wraps a world that C code owns. The wrapper must not outlive it. Of several wrappers, the
    /// first must go last: it is the one that hooks are given, and that holds their exceptions.
    TESSERA_LOCAL static World borrow(tsr_world* world) noexcept { return {world, Borrowed{}}; }

    // Entities

    TESSERA_INLINE Entity create() noexcept { return Entity(tsr_world_create_or_null(handle_)); }

    /// Creates `count` entities, or none.
    bool create(Entity* entities, std::size_t count) noexcept {
        return tsr_world_create_many(handle_, reinterpret_cast<tsr_entity*>(entities), count) ==
               TSR_OK;
    }

    /// Creates an entity with this very handle, which may be one that was destroyed. `create` still
    /// never repeats a handle.
    [[nodiscard]] Result<Entity> createAt(Entity handle) noexcept {
        const tsr_status status = tsr_world_create_at(handle_, handle.bits());
        return status == TSR_OK ? Result<Entity>(handle) : static_cast<Status>(status);
    }

    /// Keeps these indices for `createAt`: no other call gives them to a new entity.
    [[nodiscard]] Outcome reserveIndices(std::size_t first, std::size_t count) noexcept {
        return Outcome(static_cast<Status>(tsr_world_reserve_indices(handle_, first, count)));
    }

    /// Has those two refuse indices from `limit` up. It starts at 2^24, and is at most 2^31.
    [[nodiscard]] Outcome setIndexLimit(std::size_t limit) noexcept {
        return Outcome(static_cast<Status>(tsr_world_set_index_limit(handle_, limit)));
    }

    /// Creates an entity with these components, or nothing. Entities spawned with the same types
    /// are neighbours, which makes loops over them fastest.
    template <class... Values>
    TESSERA_INLINE Entity spawn(Values&&... values) {
        if constexpr (sizeof...(Values) == 0) {
            return create();
        } else {
            const TypeId types[] = {usedId<std::decay_t<Values>>()...};
            return detail::spawn(binding_, handle_, types, static_cast<Values&&>(values)...);
        }
    }

    /// Destroys an entity and its descendants.
    TESSERA_INLINE bool destroy(Entity entity) {
        return happened(detail::callDirectly(binding_, tsr_world_destroy, handle_, entity.bits()));
    }

    /// Destroys those of `entities` that are alive, and counts them.
    TESSERA_LOCAL std::size_t destroy(const Entity* entities, std::size_t count) {
        std::size_t destroyed = 0;
        detail::Call(handle_).settle(tsr_world_destroy_many(
            handle_, reinterpret_cast<const tsr_entity*>(entities), count, &destroyed));
        return destroyed;
    }

    TESSERA_INLINE bool isValid(Entity entity) const noexcept {
        if (const tsr_view_block* block = detail::liveBlock(view_, entity.index())) {
            return block->generations[entity.index() % detail::pageSize] == entity.generation();
        }
        return !viewed_ && entity && handle(entity.index()) == entity;
    }

    /// The living entity with this index, or null.
    Entity handle(std::uint32_t index) const noexcept {
        return Entity(ask<tsr_entity>(tsr_world_handle, index));
    }

    /// The living entity with the lowest index from this one up, or null.
    Entity firstEntityFrom(std::uint32_t index) const noexcept {
        return Entity(ask<tsr_entity>(tsr_world_first_entity_from, index));
    }

    std::size_t entityCount() const noexcept { return ask<std::size_t>(tsr_world_entity_count); }

    /// Gives `target` a copy of each component of `source` whose type it lacks, or of none.
    TESSERA_LOCAL Outcome clone(Entity source, Entity target) {
        tsr_error error;
        detail::Call(handle_).settle(
            tsr_world_clone(handle_, source.bits(), target.bits(), &error));
        return Outcome(error);
    }

    // Components

    /// Builds a `T` in place. Null if that is refused, or if an add hook removed it again.
    template <class T, class... Args>
    TESSERA_INLINE T* emplace(Entity entity, Args&&... args) {
        return static_cast<T*>(
            build<std::remove_cv_t<T>>(entity.bits(), static_cast<Args&&>(args)...).value);
    }

    /// As `emplace`, and says why not.
    template <class T, class... Args>
    TESSERA_LOCAL Result<T*> tryEmplace(Entity entity, Args&&... args) {
        const Result<TypeId> type = useComponent<T>();
        if (!type) {
            return type.status();
        }
        const tsr_slot made =
            build<std::remove_cv_t<T>>(entity.bits(), std::forward<Args>(args)...);
        if (made.status != TSR_OK || made.value == nullptr) {
            return made.status != TSR_OK ? static_cast<Status>(made.status) : Status::Absent;
        }
        return static_cast<T*>(made.value);
    }

    template <class T, class... Args>
    TESSERA_LOCAL T* emplaceOrGet(Entity entity, Args&&... args) {
        T* existing = get<T>(entity);
        return existing != nullptr ? existing : emplace<T>(entity, std::forward<Args>(args)...);
    }

    /// The component, enabled or not. The pointer is good until it is removed, unless `T` is
    /// packed.
    template <class T>
    TESSERA_INLINE T* get(Entity entity) noexcept {
        return static_cast<T*>(detail::findValue(handle_, view_, entity.bits(),
                                                 &detail::identityOf<std::remove_cv_t<T>>));
    }
    template <class T>
    TESSERA_INLINE const T* get(Entity entity) const noexcept {
        return static_cast<const T*>(detail::findValue(handle_, view_, entity.bits(),
                                                       &detail::identityOf<std::remove_cv_t<T>>));
    }

    /// A pointer for each type: `auto [position, velocity] = world.get<Position,
    /// Velocity>(entity)`.
    template <class A, class B, class... Others>
    TESSERA_INLINE std::tuple<A*, B*, Others*...> get(Entity entity) noexcept {
        return {get<A>(entity), get<B>(entity), get<Others>(entity)...};
    }
    template <class A, class B, class... Others>
    TESSERA_INLINE std::tuple<const A*, const B*, const Others*...>
    get(Entity entity) const noexcept {
        return {get<A>(entity), get<B>(entity), get<Others>(entity)...};
    }

    /// As `get`, for a component that must be there: else it fails as `Result::value` does.
    template <class T>
    TESSERA_INLINE T& at(Entity entity) {
        return const_cast<T&>(std::as_const(*this).at<T>(entity));
    }
    template <class T>
    TESSERA_INLINE const T& at(Entity entity) const {
        const T* value = get<T>(entity);
        if (!TESSERA_LIKELY(value != nullptr)) {
            detail::failToFind(handle_, entity.bits(), &detail::identityOf<std::remove_cv_t<T>>);
        }
        return *value;
    }
    template <class A, class B, class... Others>
    TESSERA_INLINE std::tuple<A&, B&, Others&...> at(Entity entity) {
        return {at<A>(entity), at<B>(entity), at<Others>(entity)...};
    }
    template <class A, class B, class... Others>
    TESSERA_INLINE std::tuple<const A&, const B&, const Others&...> at(Entity entity) const {
        return {at<A>(entity), at<B>(entity), at<Others>(entity)...};
    }

    /// Whether the entity has all of these.
    template <class T, class... Others>
    TESSERA_INLINE bool has(Entity entity) const noexcept {
        return ((get<T>(entity) != nullptr) && ... && (get<Others>(entity) != nullptr));
    }

    template <class T, class... Others>
    TESSERA_INLINE bool hasAny(Entity entity) const noexcept {
        return (has<T>(entity) || ... || has<Others>(entity));
    }

    /// False if the component is not there, or its `onRemove` said no.
    template <class T>
    TESSERA_INLINE bool remove(Entity entity) {
        return remove(entity, detail::foreseen(typeId<T>(), detail::likelyId<std::remove_cv_t<T>>));
    }

    /// Removes each in turn, and counts those that went.
    template <class A, class B, class... Others>
    TESSERA_LOCAL std::size_t remove(Entity entity) {
        std::size_t removed = remove<A>(entity);
        removed += remove<B>(entity);
        ((removed += remove<Others>(entity)), ...);
        return removed;
    }

    /// A disabled component keeps its value, and is absent only to loops.
    template <class T>
    TESSERA_LOCAL bool enable(Entity entity, bool enabled = true) noexcept {
        return enable(entity, typeId<T>(), enabled);
    }
    template <class T>
    TESSERA_LOCAL bool disable(Entity entity) noexcept {
        return enable<T>(entity, false);
    }
    template <class T>
    TESSERA_LOCAL bool isEnabled(Entity entity) const noexcept {
        return isEnabled(entity, typeId<T>());
    }

    template <class T>
    TESSERA_LOCAL Reference<T> reference(Entity entity) noexcept {
        return Reference<T>(has<T>(entity) ? detail::Share(handle_, entity, typeId<T>())
                                           : detail::Share());
    }

    // Components, by run-time type id

    bool has(Entity entity, TypeId type) const noexcept { return raw(entity, type) != nullptr; }
    void* raw(Entity entity, TypeId type) noexcept {
        return ask<void*>(tsr_world_get, entity.bits(), type);
    }
    const void* raw(Entity entity, TypeId type) const noexcept {
        return ask<void*>(tsr_world_get, entity.bits(), type);
    }
    TESSERA_INLINE bool remove(Entity entity, TypeId type) {
        return detail::callDirectly(binding_, tsr_world_remove, handle_, entity.bits(), type) ==
               TSR_OK;
    }
    bool enable(Entity entity, TypeId type, bool enabled = true) noexcept {
        return tsr_world_set_enabled(handle_, entity.bits(), type, enabled) == TSR_OK;
    }
    bool disable(Entity entity, TypeId type) noexcept { return enable(entity, type, false); }
    bool isEnabled(Entity entity, TypeId type) const noexcept {
        return ask<bool>(tsr_world_is_enabled, entity.bits(), type);
    }

    template <class Ids = std::vector<TypeId>>
    TESSERA_LOCAL Ids componentTypeIds(Entity entity) const {
        return list<Ids, tsr_type>(tsr_world_component_types, entity.bits());
    }

    /// Every type that the world has seen.
    template <class Ids = std::vector<TypeId>>
    TESSERA_LOCAL Ids typeIds() const {
        return list<Ids, tsr_type>(tsr_world_types);
    }

    /// A type's names, layout, count and memory use. It is all zeros for an unknown id.
    tsr_type_info typeInfo(TypeId type) const noexcept {
        tsr_type_info info{};
        info.struct_size = sizeof info;
        return tsr_world_type_info(handle_, type, &info) == TSR_OK ? info : tsr_type_info{};
    }

    // Loops

    /// Calls `body` with each term's value, after the `Entity` if it takes one, for every entity
    /// that matches, in index order. It may change the world, and stops the loop by returning
    /// false.
    template <class... Terms, class Body>
    TESSERA_INLINE void each(Body&& body) {
        detail::runOnWorld<detail::EntityVisitor, Terms...>(handle_, view_, true,
                                                            static_cast<Body&&>(body));
    }
    template <class... Terms, class Body>
    TESSERA_INLINE void each(Body&& body) const {
        detail::runOnWorld<detail::EntityVisitor, typename detail::ReadOnly<Terms>::Type...>(
            handle_, view_, false, static_cast<Body&&>(body));
    }

    /// Calls `body` with a count (or an `EntityRun`) and an array for each term. A change to the
    /// world is noticed when the body returns, and ends the use of what it was given.
    template <class... Terms, class Body>
    TESSERA_INLINE void eachRun(Body&& body) {
        detail::runOnWorld<detail::RunVisitor, Terms...>(handle_, view_, true,
                                                         static_cast<Body&&>(body));
    }
    template <class... Terms, class Body>
    TESSERA_INLINE void eachRun(Body&& body) const {
        detail::runOnWorld<detail::RunVisitor, typename detail::ReadOnly<Terms>::Type...>(
            handle_, view_, false, static_cast<Body&&>(body));
    }

    /// As `each`, in the order of the first term, which is packed. Meanwhile, adds and sorts of
    /// that type are refused. It is false if it could not run, as in a parallel section.
    template <class... Terms, class Body>
    TESSERA_LOCAL bool eachInOrder(Body&& body) {
        static_assert(detail::checkOneOff<Terms...>());
        return detail::runInOrder<Terms...>(handle_, nullptr, body);
    }

    template <class... Terms>
    TESSERA_LOCAL Query<Terms...> query() {
        bool known = true;
        [[maybe_unused]] const auto idOf = [&known](Result<TypeId> type) {
            known = known && type;
            return type.valueOr(TSR_NO_TYPE);
        };
        const tsr_term terms[] = {
            {idOf(useComponent<detail::ComponentOf<Terms>>()), detail::TermTraits<Terms>::flags}...,
            {}};
        tsr_query* made = nullptr;
        if (known) {
            tsr_query_new(handle_, terms, sizeof...(Terms), &made);
        }
        return Query<Terms...>(made);
    }

    // One type as a whole

    template <class T>
    TESSERA_LOCAL SparseSet<T> getSparseSet() noexcept {
        return {handle_, typeId<T>()};
    }
    template <class T>
    TESSERA_LOCAL SparseSet<const T> getSparseSet() const noexcept {
        return {handle_, typeId<T>()};
    }

    template <class T>
    TESSERA_LOCAL std::size_t count() const noexcept {
        return ask<std::size_t>(tsr_world_component_count, typeId<T>());
    }

    /// Removes every component of each type. Their `onRemove` hooks run, and have no veto.
    template <class T, class... Others>
    TESSERA_LOCAL bool clear() {
        // A type that the world has not seen has nothing to remove.
        const auto clearOne = [this](TypeId type) { return type == TSR_NO_TYPE || clear(type); };
        return (clearOne(typeId<T>()) && ... && clearOne(typeId<Others>()));
    }
    TESSERA_LOCAL bool clear(TypeId type) {
        return happened(detail::Call(handle_).settle(tsr_world_remove_all(handle_, type)));
    }

    /// Sorts a packed type, stably. If `less` throws, the order stays as it was.
    template <class T, class Less>
    TESSERA_LOCAL bool sort(Less less) {
        return sortBy(packedId<T>(), &detail::compareWith<T, Less>, &less);
    }

    /// Sorts by the type's `SortCompare`, as `update` does.
    template <class T>
    TESSERA_LOCAL bool sort() {
        static_assert(detail::isSorted<T>, "sort needs a comparator, or a type with SortCompare");
        return sortBy(packedId<T>(), nullptr, nullptr);
    }

    template <class T>
    TESSERA_LOCAL bool markDirty() {
        return tsr_world_mark_dirty(handle_, packedId<T>()) == TSR_OK;
    }

    /// Puts packed types in a common order. Until one of them changes, a loop over exactly these
    /// types runs at array speed.
    template <class T, class... Others>
    TESSERA_LOCAL bool arrange() {
        const TypeId types[] = {packedId<T>(), packedId<Others>()...};
        return tsr_world_arrange(handle_, types, 1 + sizeof...(Others)) == TSR_OK;
    }

    // Singletons: at most one of each type. They never move, run no hooks, and are destroyed last.

    template <class T, class... Args>
    TESSERA_LOCAL T* emplaceSingleton(Args&&... args) {
        const TypeId type = usedId<T>();
        void* slot = nullptr;
        if (tsr_world_singleton_reserve(handle_, type, &slot) != TSR_OK) {
            return nullptr;
        }
        detail::OnFailure undo([&] { tsr_world_singleton_cancel(handle_, type); });
        T* value = detail::construct<T>(slot, std::forward<Args>(args)...);
        undo.dismiss();
        tsr_world_singleton_commit(handle_, type);
        return value;
    }

    template <class T>
    TESSERA_LOCAL T* singleton() noexcept {
        return static_cast<T*>(ask<void*>(tsr_world_singleton_get, typeId<T>()));
    }
    template <class T>
    TESSERA_LOCAL const T* singleton() const noexcept {
        return static_cast<const T*>(ask<void*>(tsr_world_singleton_get, typeId<T>()));
    }

    template <class T>
    TESSERA_LOCAL bool removeSingleton() noexcept {
        return tsr_world_singleton_remove(handle_, typeId<T>()) == TSR_OK;
    }

    // The world as a whole

    /// A hint: makes room for this many entities in all.
    bool reserve(std::size_t capacity) noexcept {
        return tsr_world_reserve_entities(handle_, capacity) == TSR_OK;
    }

    /// Destroys every entity, and ends running loops. Observers, systems and singletons stay.
    TESSERA_LOCAL bool clear() {
        return happened(detail::Call(handle_).settle(tsr_world_clear(handle_)));
    }

    /// Forgets a module, so that it can be unloaded: its systems and observers, and the components
    /// of the types that only it has registered, unless they are persistent.
    TESSERA_LOCAL Outcome detachModule(Module module) {
        tsr_error error;
        detail::Call(handle_).settle(tsr_world_detach_module(handle_, module, &error));
        return Outcome(error);
    }

    /// Gives back the memory that is not in use. Only packed values move.
    bool shrink() noexcept { return tsr_world_shrink(handle_) == TSR_OK; }

    /// Checks all of the world's bookkeeping. A failure means that something wrote over it.
    [[nodiscard]] TESSERA_LOCAL Outcome validate() const noexcept {
        tsr_error error;
        tsr_world_validate(handle_, &error);
        return Outcome(error);
    }

    /// All that the world's allocator has handed out, or the part that one type's components take.
    std::size_t memoryUse() const noexcept { return ask<std::size_t>(tsr_world_memory_use); }
    template <class T>
    TESSERA_LOCAL std::size_t memoryUse() const noexcept {
        return typeInfo(typeId<T>()).memory_use;
    }

private:
    struct Borrowed {};

    TESSERA_LOCAL World(tsr_world* world, Borrowed /*tag*/) noexcept { attach(world, false); }
};

} // namespace tessera

#include "detail/macros_restore.hpp"

#endif
