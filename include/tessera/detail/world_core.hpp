// The part of World that owns the handle, and knows its types.
#ifndef TESSERA_DETAIL_WORLD_CORE_HPP
#define TESSERA_DETAIL_WORLD_CORE_HPP

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "../entity.hpp"
#include "../result.hpp"
#include "../save/world_methods.hpp"
#include "../systems/world_methods.hpp"
#include "component.hpp"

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

/// All that registering a type takes, as data.
struct TypeRecord {
    tsr_type_desc desc;
    Tag tag;
    tsr_status (*setUp)(World& world, tsr_type type, tsr_error* error);
};

template <class T, class Self>
tsr_status setUpType(Self& world, tsr_type type, tsr_error* error) {
    const tsr_status status = describeForSaves<T>(world, type, error);
    return status != TSR_OK ? status : addDefaultSystems<T>(world, type);
}

template <class T, class Self>
TESSERA_PER_MODULE inline constexpr TypeRecord typeRecord{describeComponent<T, Self>(), &typeTag<T>,
                                                          &setUpType<T, Self>};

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
    Outcome registerComponent(const char* name = nullptr) {
        tsr_error error{};
        const Result<TypeId> type =
            registerType(typeRecord<std::remove_cv_t<T>, Self>, name, &error);
        return type || error.status == TSR_OK ? Outcome(type.status()) : Outcome(error);
    }

    /// The id of `T`, or `TSR_NO_TYPE` if the world has not seen it.
    template <class T>
    TESSERA_INLINE TypeId typeId() const noexcept {
        constexpr Tag tag = &typeTag<std::remove_cv_t<T>>;
        const tsr_view_key* slot = homeOf(view_, TESSERA_KEY(tag));
        return TESSERA_LIKELY(slot->key == TESSERA_KEY(tag)) ? slot->bound.id
                                                             : findTypeSlowly(handle_, view_, tag);
    }

    /// The id of `T`, which is registered if need be.
    template <class T>
    Result<TypeId> useComponent() {
        return use(typeRecord<std::remove_cv_t<T>, Self>);
    }

protected:
    WorldCore() noexcept = default;
    ~WorldCore() = default;

    void open(const WorldOptions& given) {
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

    void attach(tsr_world* handle, bool owned) noexcept {
        handle_ = handle;
        owned_ = owned;
        viewed_ = tsr_view_of_world(handle, viewVersion, &view_) == TSR_OK;
        if (!viewed_) {
            view_ = &noWorldView;
        }
        binding_.world = static_cast<Self*>(this);
        if (bindingOf(handle) == nullptr) {
            tsr_world_set_binding(handle, &binding_);
        }
    }

    /// Lets go of the handle without freeing it.
    tsr_world* letGo() noexcept {
        if (bindingOf(handle_) == &binding_) {
            tsr_world_set_binding(handle_, nullptr);
        }
        binding_.pending = nullptr;
        view_ = &noWorldView;
        viewed_ = false;
        return std::exchange(handle_, nullptr);
    }

    void close() noexcept {
        // Destructors may still use this object while the world is being freed.
        if (owned_ && tsr_world_free(handle_) == TSR_OK) {
            handle_ = nullptr;
        }
        letGo();
    }

    TESSERA_INLINE bool succeeded(tsr_status status) {
        return settle(handle_, status) == TSR_OK;
    }

    /// As `useComponent`. A failure gives `TSR_NO_TYPE`, which every call refuses.
    template <class T>
    TESSERA_INLINE TypeId usedId() {
        constexpr Tag tag = &typeTag<std::remove_cv_t<T>>;
        const tsr_view_key* slot = homeOf(view_, TESSERA_KEY(tag));
        return TESSERA_LIKELY(slot->key == TESSERA_KEY(tag))
                   ? slot->bound.id
                   : usedIdSlowly(typeRecord<std::remove_cv_t<T>, Self>);
    }

    const tsr_view_world* view_ = &noWorldView;
    tsr_world* handle_ = nullptr;
    bool viewed_ = false;
    bool owned_ = false;

private:
    TESSERA_PER_MODULE TESSERA_NOINLINE TypeId usedIdSlowly(const TypeRecord& type) {
        return use(type).valueOr(TSR_NO_TYPE);
    }

    TESSERA_PER_MODULE Result<TypeId> use(const TypeRecord& type) {
        if (const tsr_view_type* bound = boundType(view_, TESSERA_KEY(type.tag))) {
            return bound->id;
        }
        TypeId id = TSR_NO_TYPE;
        if (tsr_world_type_of_key(handle_, type.tag, &id) == TSR_OK) {
            return id;
        }
        return registerType(type, nullptr, nullptr);
    }

    TESSERA_PER_MODULE TESSERA_NOINLINE Result<TypeId>
    registerType(const TypeRecord& type, const char* name, tsr_error* error) {
        tsr_type_desc desc = keyed(type.desc, type.tag);
        desc.name = name != nullptr ? name : desc.name;
        desc.user_data = handle_;
        TypeId id = TSR_NO_TYPE;
        tsr_status status = tsr_world_register_type(handle_, &desc, &id, error);
        status = status != TSR_OK ? status : type.setUp(static_cast<Self&>(*this), id, error);
        status = status != TSR_OK ? status : tsr_world_bind_key(handle_, desc.key);
        return status == TSR_OK ? Result<TypeId>(id) : static_cast<Status>(status);
    }

    Binding binding_;
};

} // namespace detail
} // namespace tessera

#endif
