// Systems as classes, and what every system is given when it is added.
#ifndef TESSERA_SYSTEMS_SYSTEM_HPP
#define TESSERA_SYSTEMS_SYSTEM_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <exception>
#include <tuple>
#include <type_traits>
#include <utility>

#include "../query.hpp"

namespace tessera {

/// The threads and the order in which a function system visits its entities.
enum class Execution {
    /// On the updating thread, by entity index.
    Serial,
    /// On several threads, as `eachParallel`.
    Parallel,
    /// On the updating thread, as `eachInOrder`.
    InOrder,
};

struct SystemParameters {
    /// Unique in a world. It is copied.
    const char* name = nullptr;
    /// Lower orders run first, and equal ones in the order added.
    int order = 0;
    /// The seconds between runs. Zero is every update.
    float interval = 0;
    Execution execution = Execution::Serial;
};

using SystemInfo = tsr_system_info;
using FixedClock = tsr_fixed_clock;

namespace detail {

template <class System, class Self>
struct ClassSystem;

template <class... Terms>
class VisitIterator {
public:
    /// `flags` are those of `tsr_visit_begin`.
    TESSERA_LOCAL VisitIterator(const tsr_query* query, uint32_t flags) noexcept {
        const tsr_world* world = worldOf(query);
        const FoundTerms<Terms...> found(world, query);
        tsr_pass pass;
        found.whole(world, pass);
        tsr_visit_begin(&visit_, &pass, flags);
        ++*this;
    }

    auto operator*() const noexcept { return tupleOf(ValueTerms<Terms...>{}); }

    VisitIterator& operator++() noexcept {
        tsr_visit_next(&visit_);
        return *this;
    }

    bool operator==(QueryEnd /*end*/) const noexcept { return visit_.entity == TSR_NULL_ENTITY; }
    bool operator!=(QueryEnd end) const noexcept { return !(*this == end); }

protected:
    tsr_visit visit_;

private:
    template <class... Values>
    auto tupleOf(List<Values...> /*values*/) const noexcept {
        using Tuple = std::tuple<Entity, typename Values::Argument...>;
        return Arguments<List<Values...>>::call([](auto&&... args) { return Tuple(args...); },
                                                visit_, Entity(visit_.entity));
    }
};

/// As `ConsumingIterator`, for a loop that takes in child types.
template <class... Terms>
class ConsumingVisitIterator : public VisitIterator<Terms...> {
public:
    TESSERA_LOCAL explicit ConsumingVisitIterator(const tsr_query* query) noexcept
        : VisitIterator<Terms...>(query, 0), query_(query) {}
    ConsumingVisitIterator(const ConsumingVisitIterator&) = delete;
    ConsumingVisitIterator& operator=(const ConsumingVisitIterator&) = delete;

    TESSERA_LOCAL ~ConsumingVisitIterator() {
        const tsr_world* world = *this != QueryEnd() ? worldOf(query_) : nullptr;
        if (world != nullptr && std::uncaught_exceptions() == exceptions_) {
            Call call(world);
            tsr_visit_consume(&this->visit_);
            call.end();
        }
    }

    TESSERA_LOCAL ConsumingVisitIterator& operator++() {
        if (tsr_visit_consume(&this->visit_) == TSR_ERR_CALLBACK) {
            rethrowFrom(worldOf(query_));
        }
        VisitIterator<Terms...>::operator++();
        return *this;
    }

private:
    const tsr_query* query_;
    int exceptions_ = std::uncaught_exceptions();
};

} // namespace detail

/// A class system's query. `each`, `eachParallel`, `count`, `empty` and a range `for` take in child
/// types; the other calls work on the terms' own types, and leave them out.
template <class... Terms>
class SystemView : public Query<Terms...> {
public:
    SystemView() noexcept = default;
    explicit SystemView(Query<Terms...>&& query) noexcept : Query<Terms...>(std::move(query)) {}

    template <class Body>
    TESSERA_LOCAL_MEMBER BoolResult each(Body&& body) {
        return visit<detail::withChildren>(body);
    }
    template <class Body>
    TESSERA_LOCAL_MEMBER BoolResult each(Body&& body) const {
        return visit<detail::withChildren | detail::peeking>(body);
    }

    template <class Body>
    TESSERA_LOCAL_MEMBER Result<CommandReport> eachParallel(Body&& body) {
        return detail::eachParallel<detail::withChildren, Terms...>(this->world(), this->native(),
                                                                    body);
    }

    TESSERA_LOCAL std::size_t count() const noexcept {
        std::size_t matches = 0;
        static_cast<void>(each([&matches](auto&&... /*values*/) { ++matches; }));
        return matches;
    }

    TESSERA_LOCAL bool empty() const noexcept { return begin() == this->end(); }

    TESSERA_LOCAL auto begin() noexcept {
        if constexpr (detail::readsChanges<Terms...>) {
            return detail::ConsumingVisitIterator<Terms...>(this->native());
        } else {
            return std::as_const(*this).begin();
        }
    }
    TESSERA_LOCAL auto begin() const noexcept {
        return detail::VisitIterator<Terms...>(this->native(), TSR_VISIT_PEEK);
    }

private:
    template <detail::PassMode Mode, class Body>
    TESSERA_LOCAL_MEMBER BoolResult visit(Body& body) const {
        const detail::FoundTerms<Terms...> found(this->world(), this->native());
        tsr_pass pass;
        const tsr_status status = found.whole(this->world(), pass);
        return static_cast<Status>(
            status != TSR_OK ? status : detail::visitMatches<Mode, Terms...>(pass, body));
    }
};

class SystemBase {
public:
    explicit SystemBase(const SystemParameters& parameters) noexcept : parameters_(parameters) {}
    SystemBase(const SystemBase&) = delete;
    SystemBase& operator=(const SystemBase&) = delete;
    virtual ~SystemBase() = default;

    /// Runs once the system is in its world, and has its view.
    virtual void Initialize() {}
    /// Runs in each update in which the system is due.
    virtual void Execute() = 0;

    /// The seconds since its last run.
    float GetDeltaTime() const noexcept { return deltaTime_; }
    const SystemParameters& GetParameters() const noexcept { return parameters_; }
    /// For `Initialize` and `Execute`.
    World& GetWorld() const noexcept { return *detail::bindingOf(world_)->world; }
    /// For `Execute`, after which they are applied.
    Commands& GetCommands() noexcept { return commands_; }

private:
    template <class System, class Self>
    friend struct detail::ClassSystem;

    SystemParameters parameters_;
    const tsr_world* world_ = nullptr;
    Commands commands_;
    float deltaTime_ = 0;
};

template <class... Terms>
class BindingSystem : public SystemBase {
public:
    using SystemBase::SystemBase;

    SystemView<Terms...>& GetTypeBinding() noexcept { return view_; }

private:
    SystemView<Terms...> view_;
};

template <class T>
class ViewSystem : public BindingSystem<T> {
public:
    using BindingSystem<T>::BindingSystem;

    SystemView<T>& GetTypeView() noexcept { return this->GetTypeBinding(); }
};

namespace detail {

/// The callbacks of a class system. `Self` is `World`.
template <class System, class Self>
struct ClassSystem {
    static System& of(void* closure) noexcept {
        return static_cast<Closure<System>*>(closure)->value;
    }

    TESSERA_LOCAL static tsr_status initialize(const tsr_pass& pass, void* closure) {
        Self visitor = Self::borrow(pass.world);
        SystemBase& base = of(closure);
        base.world_ = pass.world;
        base.parameters_.name = pass.system;
        if (!giveView(&of(closure), visitor)) {
            return TSR_ERR_OUT_OF_MEMORY;
        }
        base.Initialize();
        return TSR_OK;
    }

    TESSERA_LOCAL static tsr_status execute(const tsr_pass& pass, void* closure) {
        // A world made in C may have no World of its own.
        const Self visitor = Self::borrow(pass.world);
        SystemBase& base = of(closure);
        base.deltaTime_ = pass.delta_time;
        base.commands_ = Commands::borrow(pass.commands);
        const OnFailure always([&base] { base.commands_ = Commands(); });
        base.Execute();
        return TSR_OK;
    }

private:
    static bool giveView(SystemBase* /*system*/, Self& /*world*/) noexcept { return true; }

    template <class... Terms>
    TESSERA_LOCAL_MEMBER static bool giveView(BindingSystem<Terms...>* system, Self& world) {
        system->GetTypeBinding() = SystemView<Terms...>(world.template query<Terms...>());
        return static_cast<bool>(system->GetTypeBinding());
    }
};

/// The callbacks of a function system.
template <class Body, class... Terms>
struct TESSERA_LOCAL FunctionSystem {
    static TESSERA_INLINE tsr_status serial(const tsr_pass& pass, void* closure) {
        return runSystemBody<Terms...>(pass, static_cast<Closure<Body>*>(closure)->value);
    }

    static tsr_status slice(const tsr_pass& pass, void* closure) { return serial(pass, closure); }

    static tsr_status parallel(const tsr_pass& pass, void* closure) {
        return static_cast<tsr_status>(runSlices(pass, &slice, closure).status());
    }
};

inline tsr_system_desc describeSystem(const SystemParameters& parameters) noexcept {
    tsr_system_desc desc{};
    desc.struct_size = sizeof desc;
    desc.name = parameters.name;
    desc.order = parameters.order;
    desc.interval = parameters.interval;
    desc.flags = parameters.execution == Execution::Parallel  ? TSR_SYSTEM_PARALLEL
                 : parameters.execution == Execution::InOrder ? TSR_SYSTEM_IN_ORDER
                                                              : 0U;
    return desc;
}

/// Adds a system whose user data has just been made, or frees that.
TESSERA_LOCAL inline Outcome addDescribedSystem(tsr_world* world, const tsr_system_desc& desc) {
    if (desc.user_data == nullptr) {
        return Outcome(world != nullptr ? Status::OutOfMemory : Status::NullPointer);
    }
    tsr_error error;
    OnFailure undo([&desc] { desc.release(desc.user_data); });
    if (Call(world).settle(tsr_world_add_system(world, &desc, &error)) == TSR_OK) {
        undo.dismiss();
    }
    return Outcome(error);
}

template <class System, class Self, class... Args>
TESSERA_LOCAL Outcome addClassSystem(Self& world, const SystemParameters& parameters,
                                     uint32_t flags, Args&&... args) {
    using Callbacks = ClassSystem<System, Self>;
    tsr_system_desc desc = describeSystem(parameters);
    desc.flags |= flags;
    desc.run = &runGuarded<&Callbacks::execute>;
    desc.initialize = &runGuarded<&Callbacks::initialize>;
    desc.release = &Closure<System>::release;
    desc.key = &typeTag<System>;
    desc.module = &moduleTag;
    desc.user_data = Closure<System>::make(world.native(), parameters, std::forward<Args>(args)...);
    return addDescribedSystem(world.native(), desc);
}

template <class... Terms, class Self, class Body>
TESSERA_LOCAL Outcome addFunctionSystem(Self& world, const SystemParameters& parameters,
                                        uint32_t flags, Body&& body) {
    using Kept = std::decay_t<Body>;
    using Callbacks = FunctionSystem<Kept, Terms...>;
    Status status = Status::Ok;
    [[maybe_unused]] const auto idOf = [&status](Result<TypeId> type) {
        status = type ? status : type.status();
        return type.valueOr(TSR_NO_TYPE);
    };
    const tsr_term terms[] = {
        {idOf(world.template useComponent<ComponentOf<Terms>>()), TermTraits<Terms>::flags}..., {}};
    if (status != Status::Ok) {
        return Outcome(status);
    }
    tsr_system_desc desc = describeSystem(parameters);
    desc.run = &runGuarded<&Callbacks::serial>;
    if (parameters.execution == Execution::Parallel && sizeof...(Terms) != 0) {
        // It starts the slices itself, so as to collect their exceptions.
        desc.flags = 0;
        desc.run = &runGuarded<&Callbacks::parallel>;
    }
    desc.flags |= flags;
    desc.terms = terms;
    desc.term_count = sizeof...(Terms);
    desc.release = &Closure<Kept>::release;
    desc.module = &moduleTag;
    desc.user_data = Closure<Kept>::make(world.native(), std::forward<Body>(body));
    return addDescribedSystem(world.native(), desc);
}

} // namespace detail
} // namespace tessera

#include "../detail/macros_restore.hpp"

#endif
