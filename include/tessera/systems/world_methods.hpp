// The members of World that run systems.
#ifndef TESSERA_SYSTEMS_WORLD_METHODS_HPP
#define TESSERA_SYSTEMS_WORLD_METHODS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <type_traits>
#include <utility>
#include <vector>

#include "defaults.hpp"
#include "registration.hpp"

namespace tessera::detail {

template <class... Types>
inline constexpr bool isSystemClass = false;
template <class T>
inline constexpr bool isSystemClass<T> = std::is_base_of_v<SystemBase, T>;

template <class Held, class Self>
TESSERA_LOCAL tsr_status runAfterUpdate(tsr_world* handle, void* held) noexcept {
    // A world made in C may have no World of its own.
    Self visitor = Self::borrow(handle);
    return calledBack(handle, [&] {
        static_cast<Held*>(held)->value(*static_cast<Self*>(bindingOf(handle)->world));
        return TSR_OK;
    });
}

/// `Self` is `World`.
template <class Self>
class SystemMethods {
public:
    // Systems

    /// Sorts the types that have `SortCompare`, then runs each system that is due: once at most,
    /// unless it is fixed. A system's exception ends the update, and is thrown from here.
    TESSERA_LOCAL Outcome update(float deltaTime) {
        return updateRange(deltaTime, INT32_MIN, INT32_MAX);
    }

    /// As `update`, for the systems with orders from `firstOrder` to `lastOrder`. No time goes by
    /// for the others. The range must have all the fixed systems, or none.
    [[nodiscard]] TESSERA_LOCAL Outcome updateRange(float deltaTime, int firstOrder,
                                                    int lastOrder) {
        if (seenList_ != &registrations || seenVersion_ != registrations.version) {
            if (const Status status = applyRegistrations(registrations, false);
                status != Status::Ok) {
                return Outcome(status);
            }
        }
        tsr_error error;
        Call(core()).settle(
            tsr_world_update_range(core(), deltaTime, firstOrder, lastOrder, &error));
        return Outcome(error);
    }

    bool isUpdating() const noexcept {
        bool updating = false;
        tsr_world_is_updating(core(), &updating);
        return updating;
    }

    /// Calls `call(World&)` when the update in progress has ended, or at once if there is none. It
    /// may load, restore or snapshot the world. Its exception is thrown from `update`, or from
    /// here.
    template <class Function>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome afterUpdate(Function&& call) {
        using Held = Closure<std::decay_t<Function>>;
        Held* held = Held::make(core(), std::forward<Function>(call));
        const tsr_status status =
            held == nullptr ? TSR_ERR_OUT_OF_MEMORY
                            : Call(core()).settle(tsr_world_after_update(
                                  core(), &runAfterUpdate<Held, Self>, held, &Held::release));
        return Outcome(static_cast<Status>(status));
    }

    /// From the next update on, only the systems that `runWhilePaused` has chosen run, and no fixed
    /// step is taken. Saves and snapshots do not keep this.
    [[nodiscard]] Outcome setPaused(bool paused) noexcept {
        return Outcome(static_cast<Status>(tsr_world_set_paused(core(), paused)));
    }
    bool isPaused() const noexcept {
        bool paused = false;
        tsr_world_is_paused(core(), &paused);
        return paused;
    }
    /// For the system of that name, or else the one that is running.
    [[nodiscard]] BoolResult runWhilePaused(const char* name = nullptr, bool runs = true) noexcept {
        return static_cast<Status>(tsr_world_run_while_paused(core(), name, runs));
    }

    /// Adds a function, which is called as the body of `each` is, or without terms once. Ahead of
    /// the `Entity` and the values it may take `float dt`, then `Commands&`.
    template <class... Terms, class Body, std::enable_if_t<!isSystemClass<Terms...>, int> = 0>
    TESSERA_LOCAL_MEMBER Outcome addSystem(const SystemParameters& parameters, Body&& body) {
        return addFunctionSystem<Terms...>(self(), parameters, 0, std::forward<Body>(body));
    }

    /// Adds a `System(parameters, args...)`, and calls its `Initialize`.
    template <class System, class... Args, std::enable_if_t<isSystemClass<System>, int> = 0>
    TESSERA_LOCAL_MEMBER Outcome addSystem(const SystemParameters& parameters, Args&&... args) {
        return addClassSystem<System>(self(), parameters, 0, std::forward<Args>(args)...);
    }

    /// Adds what this module's `RegisterSystem` or `RegisterDynamicSystem` of that name describes.
    TESSERA_LOCAL Outcome addSystem(const char* name) {
        const Registration* found = findRegistered(registrations.first, name);
        if (found != nullptr && findRegistered(found->next(), name) == nullptr) {
            return found->addSystem(*found, self());
        }
        return Outcome(name == nullptr    ? Status::NullPointer
                       : found == nullptr ? Status::UnknownName
                                          : Status::DuplicateName);
    }

    /// Whether this module has registered a system of that name.
    TESSERA_LOCAL static bool isSystemRegistered(const char* name) noexcept {
        return findRegistered(registrations.first, name) != nullptr;
    }

    /// The system may be the one that is running.
    BoolResult removeSystem(const char* name) noexcept {
        return static_cast<Status>(tsr_world_remove_system(core(), name));
    }

    /// While a system is paused, no time goes by for it.
    BoolResult pauseSystem(const char* name, bool paused = true) noexcept {
        return static_cast<Status>(tsr_world_pause_system(core(), name, paused));
    }
    BoolResult resumeSystem(const char* name) noexcept { return pauseSystem(name, false); }

    Result<SystemInfo> findSystem(const char* name) const noexcept {
        SystemInfo info{};
        info.struct_size = sizeof info;
        const tsr_status status = tsr_world_find_system(core(), name, &info);
        return status == TSR_OK ? Result<SystemInfo>(info) : static_cast<Status>(status);
    }

    /// The object, if this module added the system of that name as exactly a `System`.
    template <class System>
    TESSERA_LOCAL_MEMBER System* getSystem(const char* name) noexcept {
        const SystemInfo info = findSystem(name).valueOr({});
        return info.key == &typeTag<System> ? &ClassSystem<System, Self>::of(info.user_data)
                                            : nullptr;
    }

    /// All of them, in execution order.
    template <class Infos = std::vector<SystemInfo>>
    TESSERA_LOCAL_MEMBER Infos systems() const {
        std::size_t count = 0;
        tsr_world_system_count(core(), &count);
        Infos infos(count);
        for (std::size_t at = 0; at < count; ++at) {
            infos[at].struct_size = sizeof(SystemInfo);
            tsr_world_system_at(core(), at, &infos[at]);
        }
        return infos;
    }

    /// While it is on, updates fill in each system's `last_seconds` and `total_seconds`.
    bool setProfiling(bool enabled) noexcept {
        return tsr_world_set_profiling(core(), enabled) == TSR_OK;
    }

    // Fixed steps

    /// Sets the seconds of a step, and the most steps in one update. They start as 1/60 and 8.
    [[nodiscard]] Outcome setFixedStep(float seconds, std::uint32_t maxSteps = 8) noexcept {
        tsr_error error;
        tsr_world_set_fixed_step(core(), seconds, maxSteps, &error);
        return Outcome(error);
    }

    /// As `addSystem`, for one that runs once in each fixed step, whose length is its `dt`.
    template <class... Terms, class Body, std::enable_if_t<!isSystemClass<Terms...>, int> = 0>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome addFixedSystem(const SystemParameters& parameters,
                                                              Body&& body) {
        return addFunctionSystem<Terms...>(self(), parameters, TSR_SYSTEM_FIXED,
                                           std::forward<Body>(body));
    }
    template <class System, class... Args, std::enable_if_t<isSystemClass<System>, int> = 0>
    [[nodiscard]] TESSERA_LOCAL_MEMBER Outcome addFixedSystem(const SystemParameters& parameters,
                                                              Args&&... args) {
        return addClassSystem<System>(self(), parameters, TSR_SYSTEM_FIXED,
                                      std::forward<Args>(args)...);
    }

    /// How far the present lies between the last step and the next: at least 0, and below 1.
    float fixedAlpha() const noexcept { return fixedClock().alpha; }

    /// The step, the count of steps, and the time that the cap has dropped.
    FixedClock fixedClock() const noexcept {
        FixedClock clock{};
        clock.struct_size = sizeof clock;
        tsr_world_fixed_clock(core(), &clock);
        return clock;
    }

    // Child classes

    /// From now on, systems over `Base` and over its own bases run on each `Child` too.
    template <class Base, class Child>
    TESSERA_LOCAL_MEMBER Outcome registerChildClass() {
        tsr_error error{};
        const Result<TypeId> child = self().template useComponent<Child>();
        const Status status =
            child ? static_cast<Status>(linkChild<Base, Child>(self(), *child, &error))
                  : child.status();
        return error.status != TSR_OK ? Outcome(error) : Outcome(status);
    }

    /// Registers the type of each of this module's `RegisterClass` and `RegisterChildClass`.
    TESSERA_LOCAL BoolResult addRegisteredTypes() {
        return applyRegistrations(registrations, true);
    }

    /// The entity's `Base`, or else that part of its component of a child class, or null.
    template <class Base>
    TESSERA_LOCAL_MEMBER Base* getAs(Entity entity) noexcept {
        return const_cast<Base*>(std::as_const(*this).template getAs<Base>(entity));
    }
    template <class Base>
    TESSERA_LOCAL_MEMBER const Base* getAs(Entity entity) const noexcept {
        void* value = nullptr;
        tsr_world_get_as(core(), entity.bits(), self().template typeId<Base>(), &value);
        return static_cast<const Base*>(value);
    }

    /// As `dynamic_cast<To*>`, among registered child classes, for a component of `entity`.
    template <class To, class From>
    TESSERA_LOCAL_MEMBER To* cast(Entity entity, From* value) const noexcept {
        static_assert(std::is_const_v<To> || !std::is_const_v<From>, "a cast must keep const");
        void* result = nullptr;
        tsr_world_cast(core(), entity.bits(), value, self().template typeId<From>(),
                       self().template typeId<To>(), &result);
        return static_cast<To*>(result);
    }

    // Commands

    /// A buffer of the caller's own. It tests as false if it could not be made.
    Commands makeCommands() noexcept {
        tsr_commands* made = nullptr;
        tsr_commands_new(core(), &made);
        return Commands::adopt(made);
    }

    /// Carries out the commands in the order recorded, skips those that are refused, and empties
    /// the buffer. A hook's exception is thrown once the rest are done.
    TESSERA_LOCAL Result<CommandReport> apply(Commands& commands) {
        CommandReport report{};
        const tsr_status status =
            Call(core()).settle(tsr_world_apply(core(), commands.native(), &report));
        return reportOf(status, report);
    }

    /// Of all the commands applied to this world, those of systems included.
    CommandReport commandTotals() const noexcept {
        CommandReport totals{};
        tsr_world_command_totals(core(), &totals);
        return totals;
    }

    // Threads

    /// As `each`, on several threads at once. The world refuses changes meanwhile; `body` may take
    /// `Commands&` first, and those are applied afterwards in entity order. An exception discards
    /// them, and is thrown from here. Returning false ends only one slice.
    template <class... Terms, class Body>
    TESSERA_LOCAL_MEMBER Result<CommandReport> eachParallel(Body&& body) {
        static_assert(checkOneOff<Terms...>());
        return detail::eachParallel<ownTypes, Terms...>(core(), nullptr, body);
    }

    /// Opens a section whose slices the host runs, with `Query::eachInSlice`.
    TESSERA_LOCAL ParallelSection beginParallel(std::size_t sliceCount) noexcept {
        return {core(), sliceCount};
    }

    /// The threads that share a parallel loop, with the calling one. Zero is one for each core.
    BoolResult setThreadCount(std::size_t count) noexcept {
        return static_cast<Status>(tsr_world_set_thread_count(core(), count));
    }

    /// Sends parallel loops to `executor(count, Task task)`, which calls `task(n)` for each n below
    /// `count` on any threads, and waits for them all.
    template <class Executor>
    TESSERA_LOCAL_MEMBER BoolResult setExecutor(Executor&& executor) {
        using Kept = Closure<std::decay_t<Executor>>;
        tsr_executor_desc desc{};
        desc.struct_size = sizeof desc;
        desc.run = [](tsr_task_fn task, void* data, std::size_t count, void* closure) noexcept {
            Kept& kept = *static_cast<Kept*>(closure);
            return calledBack(kept.world, [&] {
                kept.value(count, Task(task, data));
                return TSR_OK;
            });
        };
        desc.release = &Kept::release;
        desc.module = &moduleTag;
        desc.user_data = Kept::make(core(), std::forward<Executor>(executor));
        if (desc.user_data == nullptr) {
            return core() != nullptr ? Status::OutOfMemory : Status::NullPointer;
        }
        const tsr_status status = tsr_world_set_executor(core(), &desc);
        if (status != TSR_OK) {
            Kept::release(desc.user_data);
        }
        return static_cast<Status>(status);
    }

    /// Goes back to the world's own threads.
    BoolResult resetExecutor() noexcept {
        return static_cast<Status>(tsr_world_set_executor(core(), nullptr));
    }

private:
    Self& self() noexcept { return static_cast<Self&>(*this); }
    const Self& self() const noexcept { return static_cast<const Self&>(*this); }
    tsr_world* core() noexcept { return self().native(); }
    const tsr_world* core() const noexcept { return self().native(); }

    /// A type's first use applies its entries. This catches up with those made after that.
    TESSERA_LOCAL Status applyRegistrations(const Registrations& list, bool addsTypes) {
        for (const Registration* at = list.first; at != nullptr; at = at->next()) {
            TypeId type = TSR_NO_TYPE;
            if (at->typeKey != nullptr && addsTypes) {
                const Result<TypeId> used = at->useType(self());
                if (!used) {
                    return used.status();
                }
                type = *used;
            } else if (at->typeKey == nullptr ||
                       tsr_world_type_of_key(core(), at->typeKey, &type) != TSR_OK) {
                continue;
            }
            if (const tsr_status status = at->describeType(*at, self(), type); status != TSR_OK) {
                return static_cast<Status>(status);
            }
        }
        seenList_ = &list;
        seenVersion_ = list.version;
        return Status::Ok;
    }

    /// Only compared: its module may be gone.
    const void* seenList_ = nullptr;
    uint64_t seenVersion_ = 0;
};

/// Runs when a module first uses a type in a world, and again at its next use if it fails.
TESSERA_LOCAL inline tsr_status addDefaultSystems(World& world, tsr_world* handle, const void* key,
                                                  tsr_type type, AddPhases add) {
    tsr_type bound = TSR_NO_TYPE;
    if (tsr_world_type_of_key(handle, key, &bound) == TSR_OK) {
        // Only a new name: default systems that were removed stay so.
        return TSR_OK;
    }
    const tsr_status status = describeRegistered(registrations, world, key, type);
    return status != TSR_OK || add == nullptr ? status : add(handle, type);
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
