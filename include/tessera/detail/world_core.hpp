// The part of World that owns the handle, knows its types, and calls the core.
#ifndef TESSERA_DETAIL_WORLD_CORE_HPP
#define TESSERA_DETAIL_WORLD_CORE_HPP

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "../entity.hpp"
#include "../result.hpp"
#include "../save/world_methods.hpp"
#include "../systems/world_methods.hpp"
#include "build.hpp"
#include "likely_id.hpp"
#include "take.hpp"

#ifdef TESSERA_STRICT
#include "strict.hpp"
#endif

namespace tessera {

struct WorldOptions {
    /// A hint: the number of entities to make room for.
    std::size_t capacity = 0;
    /// The host's allocator. All zeros is the system's.
    tsr_memory memory{};
    /// The generation that each index starts at.
    std::uint32_t firstGeneration = 1;
};

namespace detail {

/// What follows the registration of a type.
struct TypeSetUp {
    tsr_save_desc saves;
    AddPhases addPhases;
};

/// All that registering a type takes, as data.
struct TypeRecord {
    tsr_type_desc desc;
    Tag tag;
    tsr_type* likelyId;
    const TypeSetUp& (*setUp)() noexcept;
};

/// A function, so that it is compiled last, and sees what is declared after the type's first use.
template <class T, class Self>
TESSERA_LOCAL const TypeSetUp& setUpOf() noexcept {
#ifdef TESSERA_STRICT
    static_assert(strict::checkHooks<T>());
#endif
    if constexpr (compiles<TraitsName, T>) {
        static_cast<void>(&namedType<T>);
    }
    static constexpr TypeSetUp setUp{
        describeForSaves<T, Self>(),
        adderOf<T, PreUpdatePhase, UpdatePhase, LateUpdatePhase, RenderPhase, LateRenderPhase>()};
    return setUp;
}

template <class T, class Self>
TESSERA_LOCAL inline constexpr TypeRecord typeRecord{describeComponent<T, Self>(), &identityOf<T>,
                                                     &likelyId<T>, &setUpOf<T, Self>};

/// `Self` is `World`.
template <class Self>
class WorldCore {
public:
    WorldCore(const WorldCore&) = delete;
    WorldCore& operator=(const WorldCore&) = delete;

    /// The world for the C interface. It is null once moved from; every call is then refused.
    tsr_world* native() noexcept { return handle_; }
    const tsr_world* native() const noexcept { return handle_; }

    /// Registers `T` ahead of its first use. Saves need the name, and modules share `T` by it.
    template <class T>
    TESSERA_LOCAL_MEMBER Outcome registerComponent(const char* name = nullptr) {
        tsr_error error{};
        const Result<TypeId> type =
            registerType(typeRecord<std::remove_cv_t<T>, Self>, name, &error);
        return type || error.status == TSR_OK ? Outcome(type.status()) : Outcome(error);
    }

    /// The id of `T`, or `TSR_NO_TYPE` if the world has not seen it.
    template <class T>
    TESSERA_INLINE TypeId typeId() const noexcept {
        constexpr const void* key = &typeTag<std::remove_cv_t<T>>;
        const tsr_view_key* slot = homeOf(view_, TESSERA_KEY(key));
        return TESSERA_LIKELY(slot->key == TESSERA_KEY(key))
                   ? slot->bound.id
                   : findTypeSlowly(handle_, view_, &identityOf<std::remove_cv_t<T>>);
    }

    /// The id of `T`, which is registered if need be.
    template <class T>
    TESSERA_LOCAL_MEMBER Result<TypeId> useComponent() {
        return use(typeRecord<std::remove_cv_t<T>, Self>);
    }

protected:
    TESSERA_LOCAL WorldCore() noexcept = default;
    ~WorldCore() = default;

    TESSERA_LOCAL void open(const WorldOptions& given) {
        tsr_world_options options{};
        options.struct_size = sizeof options;
        options.memory = withSanitizer(given.memory);
        options.capacity = given.capacity;
        options.first_generation = given.firstGeneration;
        tsr_world* made = nullptr;
        [[maybe_unused]] const tsr_status status = tsr_world_new(&options, &made);
#if TESSERA_EXCEPTIONS
        if (status == TSR_ERR_OUT_OF_MEMORY) {
            outOfMemory();
        }
        BoolResult(static_cast<Status>(status)).throwIfFailed();
#endif
        attach(made, true);
    }

    TESSERA_LOCAL void attach(tsr_world* handle, bool owned) noexcept {
        // No field has this type, and a debugger's printers look for it.
        [[maybe_unused]] const tsr_view_page* const forDebuggers = nullptr;
        handle_ = handle;
        owned_ = owned;
        viewed_ = tsr_view_of_world(handle, viewVersion, &view_) == TSR_OK;
        if (!viewed_) {
            view_ = &noWorldView;
        }
        binding_.world = nullptr;
        if (bindingOf(handle) == nullptr) {
            binding_.world = static_cast<Self*>(this);
            tsr_world_set_binding(handle, &binding_);
        }
    }

    /// Lets go of the handle without freeing it.
    TESSERA_LOCAL tsr_world* letGo() noexcept {
        if (bindingOf(handle_) == &binding_) {
            tsr_world_set_binding(handle_, nullptr);
        }
        binding_.pending = nullptr;
        view_ = &noWorldView;
        viewed_ = false;
        return detail::take(handle_);
    }

    TESSERA_LOCAL void close() noexcept {
        // Destructors may still use this object while the world is being freed.
        if (owned_ && tsr_world_free(handle_) == TSR_OK) {
            handle_ = nullptr;
        }
        letGo();
    }

    /// As `useComponent`. A failure gives `TSR_NO_TYPE`, which every call refuses.
    template <class T>
    TESSERA_INLINE TypeId usedId() {
        constexpr const void* key = &typeTag<std::remove_cv_t<T>>;
        const tsr_view_key* slot = homeOf(view_, TESSERA_KEY(key));
        return TESSERA_LIKELY(slot->key == TESSERA_KEY(key))
                   ? foreseen(slot->bound.id, likelyId<std::remove_cv_t<T>>)
                   : usedIdSlowly(typeRecord<std::remove_cv_t<T>, Self>);
    }

    /// Adds a `T`. The slot's value is the component, or null.
    template <class T, class... Args>
    TESSERA_INLINE tsr_slot build(tsr_entity entity, Args&&... args) {
        if constexpr (isCopiedIn<T, Args...>) {
            const tsr_view_key* key = homeOf(view_, TESSERA_KEY(&typeTag<T>));
            if (TESSERA_LIKELY(key->key == TESSERA_KEY(&typeTag<T>))) {
                const tsr_slot slot =
                    tsr_world_add_unset_slot(handle_, entity, foreseen(key->bound.id, likelyId<T>));
                if (TESSERA_LIKELY(slot.status == TSR_OK)) {
                    return {::new (slot.value) T(static_cast<Args&&>(args)...), TSR_OK};
                }
            }
            // With its address never taken, a small argument need not be in memory at all.
            std::conditional_t<sizeof(T) <= 64, T, const T&> source(static_cast<Args&&>(args)...);
            return addCopySlowly(typeRecord<T, Self>, entity, __builtin_addressof(source));
        } else if constexpr (isInert<T, Args...>) {
            const TypeId type = usedId<T>();
            const tsr_slot slot = tsr_world_add_unset_slot(handle_, entity, type);
            if (TESSERA_LIKELY(slot.status == TSR_OK)) {
                return {construct<T>(slot.value, static_cast<Args&&>(args)...), TSR_OK};
            }
            return slot.status != TSR_ERR_NEEDS_COMMIT
                       ? slot
                       : buildAside<T>(binding_, handle_, entity, type,
                                       static_cast<Args&&>(args)...);
        } else if constexpr (isFilledBy<T, Args...>()) {
            alignas(T) unsigned char bytes[sizeof(T)];
            const T& filled = *construct<T>(bytes, static_cast<Args&&>(args)...);
            return build<T>(entity, filled);
        } else {
            return buildInPlace<T>(binding_, handle_, entity, usedId<T>(),
                                   static_cast<Args&&>(args)...);
        }
    }

    /// For calls that a hook's failure does not stop.
    static TESSERA_INLINE bool happened(tsr_status status) noexcept {
        return status == TSR_OK || status == TSR_ERR_CALLBACK;
    }

    TESSERA_LOCAL bool sortBy(TypeId type, tsr_less_fn less, void* data) {
        return Call(handle_).settle(tsr_world_sort(handle_, type, less, data)) == TSR_OK;
    }

    /// The result of a read, which is zero if it is refused.
    template <class Answer, class Function, class... Args>
    Answer ask(Function call, Args... args) const noexcept {
        Answer answer{};
        call(handle_, args..., &answer);
        return answer;
    }

    /// The container is a parameter so that only its users pay for compiling it.
    template <class Container, class Item, class Function, class... Args>
    TESSERA_LOCAL_MEMBER Container list(Function call, Args... args) const {
        static_assert(sizeof(typename Container::value_type) == sizeof(Item));
        Container items(ask<std::size_t>(call, args..., nullptr, std::size_t{0}));
        ask<std::size_t>(call, args..., reinterpret_cast<Item*>(items.data()), items.size());
        return items;
    }

    template <class T>
    TESSERA_LOCAL_MEMBER TypeId packedId() {
        static_assert(isPacked<T>, "only a packed type has an order");
        return usedId<T>();
    }

    const tsr_view_world* view_ = &noWorldView;
    tsr_world* handle_ = nullptr;
    bool viewed_ = false;
    bool owned_ = false;
    Binding binding_;

private:
    TESSERA_LOCAL TESSERA_NOINLINE TypeId usedIdSlowly(const TypeRecord& type) {
        return use(type).valueOr(TSR_NO_TYPE);
    }

    /// One call for all that is rare keeps the code of each `emplace` short.
    TESSERA_LOCAL TESSERA_NOINLINE tsr_slot addCopySlowly(const TypeRecord& type, tsr_entity entity,
                                                          const void* source) {
        const std::uint64_t key = TESSERA_KEY(type.tag->key);
        const tsr_view_type* bound = boundType(view_, key);
        const TypeId id = bound != nullptr ? bound->id : usedIdSlowly(type);
        // A key that has collided with another comes here every time.
        if (bound != nullptr && bound != &homeOf(view_, key)->bound) {
            const tsr_slot slot = tsr_world_add_unset_slot(handle_, entity, id);
            if (slot.status == TSR_OK) {
                const bool isEmpty = (type.desc.flags & TSR_TYPE_EMPTY) != 0;
                return {std::memcpy(slot.value, source, isEmpty ? 0 : type.desc.size), TSR_OK};
            }
        }
        void* value = nullptr;
        const tsr_status status =
            callDirectly(binding_, tsr_world_add, handle_, entity, id, source, &value);
        return {value, status};
    }

    TESSERA_LOCAL Result<TypeId> use(const TypeRecord& type) {
        if (const tsr_view_type* bound = boundType(view_, TESSERA_KEY(type.tag->key))) {
            return bound->id;
        }
        TypeId id = TSR_NO_TYPE;
        if (tsr_world_type_of_key(handle_, type.tag->key, &id) == TSR_OK) {
            return id;
        }
        return registerType(type, nullptr, nullptr);
    }

    /// Sets a type up in a world that its values are copied to, as its first use there would.
    TESSERA_LOCAL static TESSERA_COLD tsr_status registerIn(tsr_world* handle, const char* name,
                                                            tsr_type* id, void* type) noexcept {
        Self visitor = Self::borrow(handle);
        return calledBack(handle, [&] {
            const Result<TypeId> made =
                visitor.registerType(*static_cast<TypeRecord*>(type), name, nullptr);
            *id = made.valueOr(TSR_NO_TYPE);
            return static_cast<tsr_status>(made.status());
        });
    }

    TESSERA_LOCAL TESSERA_NOINLINE Result<TypeId> registerType(const TypeRecord& type,
                                                               const char* name, tsr_error* error) {
        tsr_type_desc desc = keyed(type.desc, type.tag);
        desc.name = name != nullptr ? name : desc.name;
        desc.user_data = handle_;
        desc.register_in = &registerIn;
        desc.register_data = const_cast<TypeRecord*>(&type);
        TypeId id = TSR_NO_TYPE;
        tsr_status status = tsr_world_register_type(handle_, &desc, &id, error);
        setLikely(*type.likelyId, id);
        tsr_save_desc saves = type.setUp().saves;
        saves.user_data = handle_;
        status = status != TSR_OK ? status : tsr_world_describe_saves(handle_, id, &saves, error);
        status = status != TSR_OK ? status
                                  : addDefaultSystems(static_cast<Self&>(*this), handle_, desc.key,
                                                      id, type.setUp().addPhases);
        status = status != TSR_OK ? status : tsr_world_bind_key(handle_, desc.key);
        return status == TSR_OK ? Result<TypeId>(id) : static_cast<Status>(status);
    }
};

} // namespace detail
} // namespace tessera

#endif
