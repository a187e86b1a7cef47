// Loop bodies that tell the core of each visit, for terms that read changes.
#ifndef TESSERA_DETAIL_CONSUME_HPP
#define TESSERA_DETAIL_CONSUME_HPP

#include <cstddef>
#include <cstdint>

#include "binding.hpp"
#include "loop.hpp"

namespace tessera::detail {

/// Null once the query's world has gone.
inline tsr_world* worldOf(const tsr_query* query) noexcept {
    tsr_world* world = nullptr;
    tsr_query_world(query, &world);
    return world;
}

// Consuming copies a value whose type is compared, and that copy may throw.

struct TESSERA_LOCAL CursorConsumer {
    const tsr_query* query;
    const tsr_cursor* cursor;

    TESSERA_INLINE void operator()(tsr_entity entity) const {
        if (!TESSERA_LIKELY(tsr_cursor_consume(cursor, entity) != TSR_ERR_CALLBACK)) {
            rethrowFrom(worldOf(query));
        }
    }
};

struct TESSERA_LOCAL PassConsumer {
    const tsr_pass* pass;

    TESSERA_INLINE void operator()(tsr_entity entity) const {
        if (!TESSERA_LIKELY(tsr_pass_consume(pass, entity) != TSR_ERR_CALLBACK)) {
            rethrowFrom(pass->world);
        }
    }
};

/// A body for a `Visitor` that calls the user's, and then consumes what that was given. An
/// exception leaves it unread.
template <template <class, class, class> class Visitor, class Body, class Consumer, class Values>
struct Consuming;

template <class Body, class Consumer, class... Values>
struct Consuming<EntityVisitor, Body, Consumer, List<Values...>> {
    using Plain = EntityVisitor<Body, List<Values...>, std::index_sequence_for<Values...>>;

    Body& body;
    Consumer consume;

    TESSERA_INLINE bool operator()(Entity entity, typename Values::Argument... values) const {
        bool proceeds = false;
        if constexpr (Plain::takesValuesAlone) {
            proceeds = proceed(body, values...);
        } else {
            proceeds = proceed(body, Entity(entity), values...);
        }
        consume(entity.bits());
        return proceeds;
    }
};

template <class Body, class Consumer, class... Values>
struct Consuming<RunVisitor, Body, Consumer, List<Values...>> {
    using Plain = RunVisitor<Body, List<Values...>, std::index_sequence_for<Values...>>;

    Body& body;
    Consumer consume;

    TESSERA_INLINE bool operator()(EntityRun run, typename Values::Pointer... values) const {
        // The body may end the use of the run. With these terms, its indices are neighbours.
        const uint64_t first = run[0].index();
        const bool proceeds = Plain::call(body, run, values...);
        for (std::size_t at = 0; at < run.size(); ++at) {
            consume(atIndex(first + at));
        }
        return proceeds;
    }
};

/// As `run`, on a query's terms, whose changes it consumes if they read any.
template <template <class, class, class> class Visitor, class... Terms, class Body>
TESSERA_INLINE void runConsuming([[maybe_unused]] const tsr_query* query, Walk& walk,
                                 tsr_status status, Body& body) {
    if constexpr (readsChanges<Terms...>) {
        Consuming<Visitor, Body, CursorConsumer, ValueTerms<Terms...>> consuming{
            body, {query, &walk.cursor}};
        run<Visitor, Terms...>(walk, walk.given(status), consuming);
    } else {
        run<Visitor, Terms...>(walk, walk.given(status), body);
    }
}

} // namespace tessera::detail

#endif
