// Running a loop's body, inlined, over the batches that the core matches.
#ifndef TESSERA_DETAIL_LOOP_HPP
#define TESSERA_DETAIL_LOOP_HPP

#include <cstddef>
#include <type_traits>
#include <utility>

#include "../entity.hpp"
#include "../terms.hpp"
#include "walk.hpp"

namespace tessera {
namespace detail {
template <class Body, class Values, class Indices>
struct RunVisitor;
}

/// The entities of one run of `eachRun`.
class EntityRun {
public:
    TESSERA_INLINE std::size_t size() const noexcept { return size_; }

    TESSERA_INLINE Entity operator[](std::size_t at) const noexcept {
        return listed_ != nullptr ? Entity(listed_[at])
                                  : Entity(first_ + static_cast<uint32_t>(at), generations_[at]);
    }

private:
    template <class Body, class Values, class Indices>
    friend struct detail::RunVisitor;

    TESSERA_INLINE EntityRun(std::size_t size, uint32_t first, const uint32_t* generations,
                             const tsr_entity* listed) noexcept
        : size_(size), first_(first), generations_(generations), listed_(listed) {}

    std::size_t size_;
    uint32_t first_;
    const uint32_t* generations_;
    const tsr_entity* listed_;
};

namespace detail {

// Only the library writes what a loop reads. Read as types of their own, these are seen not to be
// the integers that a body writes, which can then stay in registers.
enum class Count : uint64_t {};
enum class Bits : uint64_t {};
enum class Generation : uint32_t {};
enum class Offset : uint8_t {};
using Address = void*;

// A macro, so that an unoptimised build pays for no call.
#define TESSERA_AS(Type, pointer) static_cast<const Type*>(static_cast<const void*>(pointer))

/// Calls a body, and says whether the loop goes on: a body stops it by returning false.
template <class Body, class... Args>
TESSERA_INLINE bool proceed(Body& body, Args&&... args) {
    if constexpr (std::is_same_v<decltype(body(static_cast<Args&&>(args)...)), bool>) {
        return body(static_cast<Args&&>(args)...);
    } else {
        body(static_cast<Args&&>(args)...);
        return true;
    }
}

// Macros, so that an unoptimised build pays for no call and reads no entity that is not wanted.
#define TESSERA_VISIT(entity, ...)                                                                 \
    if constexpr (!takesValuesAlone) {                                                             \
        if (!proceed(body, entity, __VA_ARGS__)) {                                                 \
            return stopped;                                                                        \
        }                                                                                          \
    } else if constexpr (std::is_same_v<decltype(body(__VA_ARGS__)), bool>) {                      \
        if (!body(__VA_ARGS__)) {                                                                  \
            return stopped;                                                                        \
        }                                                                                          \
    } else {                                                                                       \
        body(__VA_ARGS__);                                                                         \
    }

// Reading the count anew for each visit changes nothing. But if the body cannot change the world,
// an optimiser then sees that two reads are one, and is left a plain loop.
#if defined(__OPTIMIZE__) || !defined(__GNUC__)
#define TESSERA_BEFORE_VISIT seen = *TESSERA_AS(Count, changes);
#else
#define TESSERA_BEFORE_VISIT
#endif

#define TESSERA_VALUE(array, at)                                                                   \
    typename Values::Array{static_cast<typename Values::Pointer>(array)}[at]

// Runs a step for each `at`. `index` is that of its entity, from what the step has read.
#define TESSERA_STEP(index, ...)                                                                   \
    Count seen = *TESSERA_AS(Count, changes);                                                      \
    for (std::size_t at = 0; at < count; ++at) {                                                   \
        TESSERA_BEFORE_VISIT                                                                       \
        __VA_ARGS__                                                                                \
        if (*TESSERA_AS(Count, changes) != seen) {                                                 \
            if (!resumes(changes, walk, static_cast<uint64_t>(seen), index)) {                     \
                return index;                                                                      \
            }                                                                                      \
            seen = *TESSERA_AS(Count, changes);                                                    \
        }                                                                                          \
    }                                                                                              \
    return wholeSpan;

/// Visits one entity at a time. After each, it reads nothing of the span until it has seen that
/// the span still holds. `walk` is the one that gave the span, if any did.
template <class Body, class Values, class Indices>
struct EntityVisitor;

template <class Body, class... Values, std::size_t... K>
struct EntityVisitor<Body, List<Values...>, std::index_sequence<K...>> {
    static constexpr bool takesValuesAlone =
        std::is_invocable_v<Body&, typename Values::Argument...>;
    static_assert(
        std::disjunction_v<std::bool_constant<takesValuesAlone>,
                           std::is_invocable<Body&, Entity, typename Values::Argument...>>,
        "a loop's body takes each term's value, after an optional tessera::Entity");

    template <bool MayBeDense>
    static TESSERA_INLINE Visited visit(const tsr_span& span, const tsr_changes* changes,
                                        Walk* walk, Body& body) {
        const std::size_t count = span.count;
        const tsr_cell* cells = span.cells;
        if (span.shape == TSR_SPAN_ROWS) {
            TESSERA_STEP(static_cast<uint32_t>(entity),
                         const tsr_cell* row = cells + at * (1 + sizeof...(K));
                         const auto entity = static_cast<tsr_entity>(*TESSERA_AS(Bits, row));
                         TESSERA_VISIT(Entity(entity),
                                       TESSERA_VALUE(*TESSERA_AS(Address, row + 1 + K), 0)...))
        }
        [[maybe_unused]] const Address arrays[] = {cells[K].value..., nullptr};
        const uint32_t first = span.first;
        [[maybe_unused]] const Generation* generations = TESSERA_AS(Generation, span.generations);
        if (span.shape == TSR_SPAN_RUN) {
            TESSERA_STEP(first + at, TESSERA_VISIT(Entity(static_cast<uint32_t>(first + at),
                                                          static_cast<uint32_t>(generations[at])),
                                                   TESSERA_VALUE(arrays[K], at)...))
        }
        if constexpr (MayBeDense) {
            if (span.shape == TSR_SPAN_DENSE) {
                const Bits* entities = TESSERA_AS(Bits, span.entities);
                TESSERA_STEP(static_cast<uint32_t>(entity),
                             const auto entity = static_cast<tsr_entity>(entities[at]);
                             TESSERA_VISIT(Entity(entity), TESSERA_VALUE(arrays[K], at)...))
            }
        }
        const Offset* offsets = TESSERA_AS(Offset, span.offsets);
        TESSERA_STEP(first + offset, const auto offset = static_cast<std::size_t>(offsets[at]);
                     TESSERA_VISIT(Entity(static_cast<uint32_t>(first + offset),
                                          static_cast<uint32_t>(generations[offset])),
                                   TESSERA_VALUE(arrays[K], offset)...))
    }
};

#undef TESSERA_AS
#undef TESSERA_BEFORE_VISIT
#undef TESSERA_STEP
#undef TESSERA_VALUE
#undef TESSERA_VISIT

/// Visits a run at a time. Entities that are not neighbours are runs of one.
template <class Body, class... Values, std::size_t... K>
struct RunVisitor<Body, List<Values...>, std::index_sequence<K...>> {
    static constexpr bool takesCount =
        std::is_invocable_v<Body&, std::size_t, typename Values::Pointer...>;
    static_assert(
        std::disjunction_v<std::bool_constant<takesCount>,
                           std::is_invocable<Body&, EntityRun, typename Values::Pointer...>>,
        "the body of eachRun takes a size_t or a tessera::EntityRun, then a pointer for each term");

    static TESSERA_INLINE bool call(Body& body, EntityRun run, typename Values::Pointer... values) {
        if constexpr (takesCount) {
            return proceed(body, run.size(), values...);
        } else {
            return proceed(body, run, values...);
        }
    }

    /// Calls the body, and gives `wholeSpan` if the rest of the span is still to be visited.
    static TESSERA_INLINE Visited step(const tsr_changes* changes, Walk* walk, Body& body,
                                       Visited last, EntityRun run,
                                       typename Values::Pointer... values) {
        const uint64_t seen = changes->count;
        if (!call(body, run, values...)) {
            return stopped;
        }
        const bool holds = changes->count == seen || resumes(changes, walk, seen, last);
        return holds ? wholeSpan : last;
    }

    template <bool MayBeDense>
    static TESSERA_INLINE Visited visit(const tsr_span& span, const tsr_changes* changes,
                                        Walk* walk, Body& body) {
        const std::size_t count = span.count;
        if (span.shape != TSR_SPAN_ROWS) {
            return arrays(span, changes, walk, body,
                          static_cast<typename Values::Pointer>(span.cells[K].value)...);
        }
        const tsr_cell* row = span.cells;
        for (std::size_t at = 0; at < count; ++at, row += 1 + sizeof...(K)) {
            const tsr_entity entity = row->entity;
            const Visited ended = step(changes, walk, body, static_cast<uint32_t>(entity),
                                       EntityRun(1, 0, nullptr, &entity),
                                       static_cast<typename Values::Pointer>(row[1 + K].value)...);
            if (ended != wholeSpan) {
                return ended;
            }
        }
        return wholeSpan;
    }

    static TESSERA_INLINE Visited arrays(const tsr_span& span, const tsr_changes* changes,
                                         Walk* walk, Body& body,
                                         typename Values::Pointer... values) {
        const std::size_t count = span.count;
        const uint32_t first = span.first;
        const uint32_t* generations = span.generations;
        if (span.shape != TSR_SPAN_LIST) {
            const EntityRun run(count, first, generations, span.entities);
            const Visited last =
                span.entities != nullptr ? run[count - 1].index() : first + count - 1;
            return step(changes, walk, body, last, run, values...);
        }
        const uint8_t* offsets = span.offsets;
        for (std::size_t at = 0; at < count; ++at) {
            const uint32_t offset = offsets[at];
            const EntityRun run(1, first + offset, generations + offset, nullptr);
            const Visited ended =
                step(changes, walk, body, first + offset, run, advance<Values>(values, offset)...);
            if (ended != wholeSpan) {
                return ended;
            }
        }
        return wholeSpan;
    }

    template <class Value>
    static TESSERA_INLINE typename Value::Pointer advance(typename Value::Pointer values,
                                                          std::size_t by) noexcept {
        return (Value::flags & TSR_TERM_OPTIONAL) != 0 && values == nullptr ? nullptr : values + by;
    }
};

template <class... Values>
std::index_sequence_for<Values...> indicesOf(List<Values...>);

/// Runs `body` over a walk on `Terms`.
template <template <class, class, class> class Visitor, class... Terms, class Body>
TESSERA_INLINE void run(Walk& walk, FirstBatch batch, Body& body) {
    static_assert(sizeof...(Terms) <= TSR_MAX_TERMS, "a loop has at most 32 terms");
    using Values = ValueTerms<Terms...>;
    using Spans = Visitor<Body, Values, decltype(indicesOf(Values{}))>;
    for (;;) {
        Visited last = wholeSpan;
        for (; batch.count != 0 && last == wholeSpan; --batch.count) {
            // A long loop pushes its own spans out of the caches, and reads them too seldom for the
            // processor to see a pattern.
            TESSERA_PREFETCH(batch.spans, 3);
            TESSERA_PREFETCH(batch.spans->cells, 8);
            last = Spans::template visit<(isPacked<ComponentOf<Terms>> || ...)>(
                *batch.spans++, batch.changes, &walk, body);
        }
        if (TESSERA_LIKELY(last == wholeSpan && walk.isOver()) || !walk.advance(last)) {
            return;
        }
        batch.spans = walk.batch.spans;
        batch.count = walk.batch.span_count;
    }
}

/// How a loop holds its body. A small temporary is copied, so that its captures can stay in
/// registers even where the compiler must assume that writing a component might change them.
template <class Body>
using Nearby =
    std::conditional_t<!std::is_reference_v<Body> && __is_trivially_constructible(Body, Body&&) &&
                           sizeof(std::decay_t<Body>) <= 64,
                       Body, Body&&>;

/// What a world sees of a term.
template <class T, uint32_t Flags>
struct Spec {
    using Component = T;
    static constexpr uint32_t flags = Flags;
};

/// It ends with a null tag. Its address is the key of the terms' kept matches.
template <class... Specs>
TESSERA_LOCAL inline constexpr TermSpec specList[] = {
    {&identityOf<typename Specs::Component>, Specs::flags}..., {}};

template <class Term>
using SpecOf = Spec<ComponentOf<Term>, TermTraits<Term>::flags>;

/// The terms as a world knows them, without registering any. Those that read changes are a query's.
template <class... Terms>
struct TESSERA_LOCAL FoundTerms {
    tsr_term terms[sizeof...(Terms) + 1];

    FoundTerms([[maybe_unused]] const tsr_world* world,
               [[maybe_unused]] const tsr_query* query) noexcept
        : terms{{findType(world, &identityOf<ComponentOf<Terms>>), TermTraits<Terms>::flags}...,
                {}} {
        if constexpr (readsChanges<Terms...>) {
            const tsr_term* own = nullptr;
            std::size_t count = 0;
            tsr_query_terms(query, &own, &count);
            for (std::size_t at = 0; at < count; ++at) {
                terms[at] = own[at];
            }
        }
    }

    tsr_status whole(const tsr_world* world, tsr_pass& pass) const noexcept {
        return tsr_world_pass(world, terms, sizeof...(Terms), &pass);
    }
};

/// Runs `body` over the matches of `Terms` in index order. With `keep`, the world may keep those.
template <template <class, class, class> class Visitor, class... Terms, class Body>
TESSERA_LOCAL void runOnWorld(const tsr_world* world, const tsr_view_world* view, bool keep,
                              Body&& given) {
    static_assert(checkOneOff<Terms...>());
    Nearby<Body> body(static_cast<Body&&>(given));
    Walk walk;
    run<Visitor, Terms...>(
        walk, walk.begin<sizeof...(Terms)>(world, view, specList<SpecOf<Terms>...>, keep), body);
}

} // namespace detail
} // namespace tessera

#endif
