// Running a body, inlined, over the pass that the core gives a system or a slice.
#ifndef TESSERA_SYSTEMS_PASS_HPP
#define TESSERA_SYSTEMS_PASS_HPP

#include "../detail/macros_hide.hpp"

#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>

#include "../detail/consume.hpp"
#include "commands.hpp"

namespace tessera::detail {

/// How a pass is visited: a combination of the following.
using PassMode = unsigned;
inline constexpr PassMode ownTypes = 0;
/// Child types stand in for the terms' own, after those.
inline constexpr PassMode withChildren = 1;
/// The changes that it visits stay unread.
inline constexpr PassMode peeking = 2;

/// Steps through a pass with a cursor, which is built only if it is needed.
class TESSERA_LOCAL PassWalk {
public:
    PassWalk() noexcept {} // NOLINT(clang-analyzer-optin.cplusplus.UninitializedObject)

    /// The next span or null, given how the visit of the last one ended. The first call follows the
    /// pass's own spans, if it has any.
    TESSERA_NOINLINE const tsr_span* next(const tsr_pass& pass, Visited last) noexcept {
        if (walk_ == nullptr && last != stopped) {
            const Entity after =
                last != wholeSpan ? Entity(static_cast<uint32_t>(last), 1) : Entity();
            walk_ = ::new (static_cast<void*>(room_)) Walk;
            walk_->began(tsr_pass_begin(&walk_->cursor, &pass, after.bits()));
            last = wholeSpan;
            left_ = 0;
        }
        if (last != wholeSpan || left_ == 0) {
            if (last == stopped || !walk_->advance(last)) {
                return nullptr;
            }
            left_ = walk_->batch.span_count;
        }
        return walk_->batch.spans + (walk_->batch.span_count - left_--);
    }

    /// Null while the pass's own spans are being followed.
    TESSERA_INLINE Walk* walk() const noexcept { return walk_; }

private:
    Walk* walk_ = nullptr;
    /// The spans of its batch that are still to come.
    std::size_t left_;
    alignas(Walk) unsigned char room_[sizeof(Walk)];
};

template <class Values, class Indices = decltype(indicesOf(Values{}))>
struct Arguments;

template <class... Values, std::size_t... K>
struct Arguments<List<Values...>, std::index_sequence<K...>> {
    template <class Body, class... Leading>
    using FitsValues = std::is_invocable<Body&, Leading..., typename Values::Argument...>;

    /// Whether `Body` takes `Leading`, perhaps an entity, and then the values.
    template <class Body, class... Leading>
    using Fits =
        std::disjunction<FitsValues<Body, Leading...>, FitsValues<Body, Leading..., Entity>>;

    /// Calls `body` with `leading`, and then the visit's values.
    template <class Body, class... Leading>
    static TESSERA_INLINE decltype(auto) call(Body&& body, [[maybe_unused]] const tsr_visit& visit,
                                              Leading... leading) {
        return body(leading..., typename Values::Array{
                                    static_cast<typename Values::Pointer>(visit.values[K])}[0]...);
    }
};

template <class Values, class Body>
TESSERA_LOCAL TESSERA_NOINLINE tsr_status visitChildren(const tsr_pass& pass, uint32_t flags,
                                                        Body& body) {
    using Given = Arguments<Values>;
    const auto visitOne = [&body](auto&&... args) { return proceed(body, args...); };
    tsr_visit visit;
    tsr_status status = tsr_visit_begin(&visit, &pass, flags | TSR_VISIT_CHILDREN_ONLY);
    bool proceeds = status == TSR_OK;
    while (proceeds && (status = tsr_visit_next(&visit)) == TSR_OK) {
        if constexpr (Given::template FitsValues<Body>::value) {
            proceeds = Given::call(visitOne, visit);
        } else {
            proceeds = Given::call(visitOne, visit, Entity(visit.entity));
        }
        if (tsr_visit_consume(&visit) == TSR_ERR_CALLBACK) {
            rethrowFrom(pass.world);
        }
    }
    return status == TSR_DONE ? TSR_OK : status;
}

/// Says whether the body would go on.
template <class... Terms, class Body>
TESSERA_INLINE bool visitOwnTypes(const tsr_pass& pass, Body&& body) {
    static_assert(sizeof...(Terms) <= TSR_MAX_TERMS, "a loop has at most 32 terms");
    using Values = ValueTerms<Terms...>;
    using Spans =
        EntityVisitor<std::remove_reference_t<Body>, Values, decltype(indicesOf(Values{}))>;
    const tsr_changes* changes = pass.changes;
    const tsr_span* span = pass.spans;
    // How many of the pass's own spans are left; zero once a cursor has taken over.
    std::size_t left = pass.span_count;
    PassWalk walk;
    Visited last = wholeSpan;
    if (!TESSERA_LIKELY(left != 0)) {
        span = span == nullptr ? walk.next(pass, last) : nullptr;
    }
    while (left != 0 || span != nullptr) {
        last = Spans::template visit<(isPacked<ComponentOf<Terms>> || ...)>(*span, changes,
                                                                            walk.walk(), body);
        if (!TESSERA_LIKELY(last == wholeSpan && left != 0)) {
            span = walk.next(pass, last);
            left = 0;
        } else if (TESSERA_LIKELY(--left == 0)) {
            break;
        } else {
            ++span;
        }
    }
    return last != stopped;
}

template <PassMode Mode, class... Terms, class Body>
TESSERA_INLINE tsr_status visitMatches(const tsr_pass& pass, Body&& body) {
    using Values = ValueTerms<Terms...>;
    [[maybe_unused]] bool proceeds = false;
    if constexpr (readsChanges<Terms...> && (Mode & peeking) == 0) {
        using Wrapped =
            Consuming<EntityVisitor, std::remove_reference_t<Body>, PassConsumer, Values>;
        proceeds = visitOwnTypes<Terms...>(pass, Wrapped{body, {&pass}});
    } else {
        proceeds = visitOwnTypes<Terms...>(pass, body);
    }
    if constexpr ((Mode & withChildren) != 0) {
        if (pass.has_children && proceeds) {
            return visitChildren<Values>(pass, (Mode & peeking) != 0 ? TSR_VISIT_PEEK : 0U, body);
        }
    }
    return TSR_OK;
}

/// A body with its first argument filled in. `Leading` is a value or a reference.
template <class Body, class Leading>
struct Prefixed {
    Body& body;
    Leading leading;

    template <class... Args>
    TESSERA_INLINE auto operator()(Args&&... args) const
        -> decltype(body(leading, static_cast<Args&&>(args)...)) {
        return body(leading, static_cast<Args&&>(args)...);
    }
};

/// Runs a body that takes `Commands&`, or not, ahead of what a loop's takes. Without terms, it is
/// called once.
template <PassMode Mode, class... Terms, class Body>
TESSERA_INLINE tsr_status runPass(const tsr_pass& pass, Body&& body) {
    using Given = Arguments<ValueTerms<Terms...>>;
    using Plain = std::remove_reference_t<Body>;
    if constexpr (std::conjunction_v<std::negation<typename Given::template Fits<Plain>>,
                                     typename Given::template Fits<Plain, Commands&>>) {
        Commands commands = Commands::borrow(pass.commands);
        return runPass<Mode, Terms...>(pass, Prefixed<Plain, Commands&>{body, commands});
    } else if constexpr (sizeof...(Terms) == 0) {
        body();
        return TSR_OK;
    } else {
        return visitMatches<Mode, Terms...>(pass, body);
    }
}

/// As `runPass`, for a body that may take `float dt` before all that.
template <class... Terms, class Body>
TESSERA_INLINE tsr_status runSystemBody(const tsr_pass& pass, Body& body) {
    using Given = Arguments<ValueTerms<Terms...>>;
    if constexpr (std::disjunction_v<typename Given::template Fits<Body>,
                                     typename Given::template Fits<Body, Commands&>>) {
        return runPass<withChildren, Terms...>(pass, body);
    } else {
        static_assert(std::disjunction_v<typename Given::template Fits<Body, float>,
                                         typename Given::template Fits<Body, float, Commands&>>,
                      "a system takes each term's value, after any of: float dt, "
                      "tessera::Commands& and tessera::Entity, in that order");
        return runPass<withChildren, Terms...>(pass,
                                               Prefixed<Body, const float>{body, pass.delta_time});
    }
}

/// The work of a pass, which may throw.
using PassWork = tsr_status (*)(const tsr_pass& pass, void* data);

/// A system's callback on the updating thread. Unlike `calledBack`, it is free until it catches.
template <PassWork Work>
TESSERA_LOCAL tsr_status runGuarded(const tsr_pass* pass, void* data) noexcept {
#if TESSERA_EXCEPTIONS
    try {
        return Work(*pass, data);
    } catch (...) {
        std::exception_ptr thrown = std::current_exception();
        keep(pass->world, thrown);
        return TSR_ERR_CALLBACK;
    }
#else
    std::exception_ptr thrown;
    const tsr_status status = guarded(thrown, [=] { return Work(*pass, data); });
    if (thrown) {
        keep(pass->world, thrown);
    }
    return status;
#endif
}

} // namespace tessera::detail

#include "../detail/macros_restore.hpp"

#endif
