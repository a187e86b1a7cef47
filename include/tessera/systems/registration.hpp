// Static objects that make types and systems known to every world of their module.
#ifndef TESSERA_SYSTEMS_REGISTRATION_HPP
#define TESSERA_SYSTEMS_REGISTRATION_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "../detail/component.hpp"
#include "system.hpp"

namespace tessera {
namespace detail {

class Registration;

struct Registrations {
    Registration* first;
    Registration* last;
    /// Goes up with each that is added.
    uint64_t version;
};

// Constant-initialised, and so ready before any static object's constructor runs.
TESSERA_PER_MODULE inline Registrations registrations{};

/// An entry of a module's list, for as long as it lives: a type's if it has a key, else a system's.
class Registration {
public:
    Registration(const Registration&) = delete;
    Registration& operator=(const Registration&) = delete;

    const Registration* next() const noexcept { return next_; }

    const void* typeKey = nullptr;
    Result<TypeId> (*useType)(World& world) = nullptr;
    tsr_status (*describeType)(const Registration& self, World& world, TypeId type) = nullptr;

    /// The name is this object's own copy, and is that of the type or of the system.
    SystemParameters parameters;
    Outcome (*addSystem)(const Registration& self, World& world) = nullptr;
    void* body = nullptr;
    void (*deleteBody)(void* body) = nullptr;

    TESSERA_LOCAL Registration(Registrations& list, const SystemParameters& given)
        : parameters(given), list_(list), previous_(list.last) {
        if (given.name != nullptr) {
            const std::size_t size = std::strlen(given.name) + 1;
            parameters.name = static_cast<char*>(std::memcpy(new char[size], given.name, size));
        }
        (previous_ != nullptr ? previous_->next_ : list.first) = this;
        list.last = this;
        ++list.version;
    }

    ~Registration() {
        (previous_ != nullptr ? previous_->next_ : list_.first) = next_;
        (next_ != nullptr ? next_->previous_ : list_.last) = previous_;
        delete[] parameters.name;
        if (deleteBody != nullptr) {
            deleteBody(body);
        }
    }

private:
    Registrations& list_;
    Registration* previous_;
    Registration* next_ = nullptr;
};

/// Tells a world what the list says about one type.
TESSERA_LOCAL TESSERA_NOINLINE inline tsr_status
describeRegistered(const Registrations& list, World& world, const void* key, TypeId type) {
    tsr_status status = TSR_OK;
    for (const Registration* at = list.first; at != nullptr && status == TSR_OK; at = at->next()) {
        status = at->typeKey == key ? at->describeType(*at, world, type) : TSR_OK;
    }
    return status;
}

/// The first system of that name in the list from `at` on, or null.
inline const Registration* findRegistered(const Registration* at, const char* name) noexcept {
    for (; at != nullptr && name != nullptr; at = at->next()) {
        if (at->addSystem != nullptr && at->parameters.name != nullptr &&
            std::strcmp(at->parameters.name, name) == 0) {
            return at;
        }
    }
    return nullptr;
}

template <class Base, class Child>
using Downcast = decltype(static_cast<Child*>(std::declval<Base*>()));

template <class Base, class Child, class Self>
TESSERA_LOCAL tsr_status linkChild(Self& world, TypeId child, tsr_error* error) {
    static_assert(std::is_base_of_v<Base, Child> && !std::is_same_v<Base, Child>,
                  "a child class must derive from its base");
    static_assert(std::is_convertible_v<Child*, Base*> &&
                      sizeof(Downcast<Base, Child>) != 0, // NOLINT(bugprone-sizeof-expression)
                  "the base must be public, unambiguous and not virtual");
    // Converting to a base that is not virtual reads nothing, so any aligned address will do.
    constexpr std::uintptr_t anywhere = std::uintptr_t{1} << 20;
    const Base* part = reinterpret_cast<const Child*>(anywhere);
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(part) - anywhere;
    const Result<TypeId> base = world.template useComponent<Base>();
    return base ? tsr_world_register_child_type(world.native(), *base, child, offset, error)
                : static_cast<tsr_status>(base.status());
}

template <class T, class Self = World>
TESSERA_LOCAL Result<TypeId> useRegistered(Self& world) {
    return world.template useComponent<T>();
}

template <class T, class Self = World>
TESSERA_LOCAL tsr_status nameRegistered(const Registration& entry, Self& world, TypeId type) {
    const char* known = world.typeInfo(type).name;
    if (known != nullptr && *known != '\0') {
        return TSR_OK;
    }
    tsr_type_desc desc = keyed(describeComponent<T, Self>(), &identityOf<T>);
    desc.user_data = world.native();
    desc.name = entry.parameters.name != nullptr ? entry.parameters.name : desc.spelling;
    return tsr_world_register_type(world.native(), &desc, &type, nullptr);
}

} // namespace detail

/// Lets a world load `T` before it has used it. Unless `T` has a name already, it gets this one, or
/// else the compiler's spelling.
template <class T>
class RegisterClass {
public:
    TESSERA_LOCAL explicit RegisterClass(const char* name = nullptr)
        : entry_(detail::registrations, {name}) {
        entry_.typeKey = &detail::typeTag<T>;
        entry_.useType = &detail::useRegistered<T>;
        entry_.describeType = &detail::nameRegistered<T>;
    }

private:
    detail::Registration entry_;
};

/// As `World::registerChildClass`, for every world that uses `Child`.
template <class Base, class Child>
class RegisterChildClass {
public:
    TESSERA_LOCAL RegisterChildClass() : entry_(detail::registrations, {}) {
        entry_.typeKey = &detail::typeTag<Child>;
        entry_.useType = &detail::useRegistered<Child>;
        entry_.describeType = [](const detail::Registration& /*self*/, World& world, TypeId child) {
            return detail::linkChild<Base, Child>(world, child, nullptr);
        };
    }

private:
    detail::Registration entry_;
};

/// Lets `World::addSystem(name)` add a class system.
template <class System>
class RegisterSystem {
public:
    TESSERA_LOCAL explicit RegisterSystem(const SystemParameters& parameters)
        : entry_(detail::registrations, parameters) {
        entry_.addSystem = [](const detail::Registration& self, World& world) {
            return detail::addClassSystem<System>(world, self.parameters, TSR_SYSTEM_REGISTERED);
        };
    }

private:
    detail::Registration entry_;
};

/// Lets `World::addSystem(name)` add a function system, with its own copy of `body`.
template <class... Terms>
class RegisterDynamicSystem {
public:
    template <class Body>
    TESSERA_LOCAL_MEMBER RegisterDynamicSystem(const SystemParameters& parameters, Body body)
        : entry_(detail::registrations, parameters) {
        entry_.body = new Body(std::move(body));
        entry_.deleteBody = [](void* kept) { delete static_cast<Body*>(kept); };
        entry_.addSystem = [](const detail::Registration& self, World& world) {
            return detail::addFunctionSystem<Terms...>(world, self.parameters,
                                                       TSR_SYSTEM_REGISTERED,
                                                       *static_cast<const Body*>(self.body));
        };
    }

private:
    detail::Registration entry_;
};

} // namespace tessera

#include "../detail/macros_restore.hpp"

#endif
