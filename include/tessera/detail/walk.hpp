// Starting a loop, stepping through its batches, and going on after its body has changed the world.
#ifndef TESSERA_DETAIL_WALK_HPP
#define TESSERA_DETAIL_WALK_HPP

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "../terms.hpp"

namespace tessera::detail {

/// How the visit of a span ended: in one of these two ways, or else in a change to the world by
/// the visit of the entity with this index.
using Visited = uint64_t;
inline constexpr Visited wholeSpan = ~Visited{0};
inline constexpr Visited stopped = wholeSpan - 1;

/// A handle for a cursor's calls, to which only the index matters. The generation may be gone.
TESSERA_INLINE tsr_entity atIndex(uint64_t index) noexcept {
    return uint64_t{1} << 32 | index;
}

TESSERA_LOCAL TESSERA_NOINLINE inline bool askToResume(tsr_cursor* cursor, uint64_t seen,
                                                       uint64_t index) noexcept {
    if (cursor != nullptr) {
        cursor->seen = seen;
    }
    return tsr_cursor_resume(cursor, atIndex(index)) == TSR_OK;
}

/// Whether it is plain without a call that a loop goes on as it was, after the visit of `index` has
/// changed the world. Its spans held when the count was `seen`.
TESSERA_INLINE bool plainlyResumes(const tsr_changes* changes, const tsr_cursor* cursor,
                                   uint64_t seen, uint64_t index) noexcept {
    const auto* view = reinterpret_cast<const tsr_view_changes*>(changes);
    return TESSERA_LIKELY((cursor != nullptr ? cursor->state[0] : view->version) == viewVersion) &&
           TESSERA_LIKELY(view->index == static_cast<uint32_t>(index)) &&
           TESSERA_LIKELY(view->streak_began <= seen) && TESSERA_LIKELY(view->ask_before <= seen);
}

/// A body may have been the first to use a type that a term excludes or allows.
TESSERA_LOCAL inline void findNewTypes(const tsr_world* world, const TermSpec* specs,
                                       tsr_term* terms, std::size_t count) noexcept {
    for (std::size_t at = 0; at < count; ++at) {
        if (terms[at].type_id == TSR_NO_TYPE) {
            terms[at].type_id = findType(world, specs[at].tag);
        }
    }
}

/// Steps through a cursor's spans. It is the part of every loop that is not a template.
class TESSERA_LOCAL Walk {
public:
    tsr_cursor cursor;
    tsr_batch batch;

    /// The cursor is for the caller to begin. The batch needs no initialising.
    Walk() noexcept {} // NOLINT(clang-analyzer-optin.cplusplus.UninitializedObject)
    Walk(const Walk&) = delete;
    Walk& operator=(const Walk&) = delete;

    /// For terms whose types the world may not have yet, and that a visit may be the first to use.
    TESSERA_INLINE void watch(const tsr_world* world, const TermSpec* specs,
                              tsr_term* terms) noexcept {
        world_ = world;
        specs_ = specs;
        terms_ = terms;
    }

    /// Has `batch` hold the spans that follow, given how the visit of the last one ended. Says
    /// whether there are any.
    TESSERA_NOINLINE bool advance(Visited last) noexcept {
        if (last == stopped) {
            return false;
        }
        if (last != wholeSpan) {
            tsr_cursor_rewind(&cursor, atIndex(last));
            findNewTypes(world_, specs_, terms_, specs_ != nullptr ? cursor.term_count : 0);
        }
        return tsr_cursor_next_batch(&cursor, &batch) == TSR_OK;
    }

private:
    const TermSpec* specs_ = nullptr;
    const tsr_world* world_ = nullptr;
    tsr_term* terms_ = nullptr;
};

/// What a loop on kept matches begins its walk from, once it has changed the world. Until then it
/// makes no call, so a compiler drops all this where the body can change nothing.
struct LateStart {
    const tsr_view_matches* kept;
    uint64_t version;
    uint64_t beganAt;
    const tsr_changes* changes;
    const tsr_world* world;
    const TermSpec* specs;
    tsr_term* terms;
    std::size_t termCount;
};

struct TESSERA_LOCAL LateCursor {
    Walk* walk;
    const LateStart* start;
};

TESSERA_LOCAL TESSERA_NOINLINE inline bool askToResume(LateCursor late, uint64_t seen,
                                                       uint64_t index) noexcept {
    tsr_cursor& cursor = late.walk->cursor;
    if (cursor.state[0] == 0) {
        const LateStart& start = *late.start;
        const void* const pointers[] = {start.world, start.kept};
        cursor = {
            start.changes, seen, start.terms, start.termCount, {0, start.version, start.beganAt}};
        std::memcpy(cursor.state + 3, pointers, sizeof pointers);
        late.walk->watch(start.world, start.specs, start.terms);
    }
    return askToResume(&cursor, seen, index);
}

/// As `plainlyResumes`, and asks if it is not plain.
TESSERA_INLINE bool resumes(const tsr_changes* changes, tsr_cursor* cursor, uint64_t seen,
                            uint64_t index) noexcept {
    return plainlyResumes(changes, cursor, seen, index) || askToResume(cursor, seen, index);
}
TESSERA_INLINE bool resumes(const tsr_changes* changes, LateCursor late, uint64_t seen,
                            uint64_t index) noexcept {
    return plainlyResumes(changes, &late.walk->cursor, seen, index) ||
           askToResume(late, seen, index);
}

/// A loop's first spans, and what it needs to go on from them.
template <class Cursor>
struct TESSERA_LOCAL FirstBatch {
    const tsr_span* spans;
    std::size_t count;
    bool hasMore;
    const tsr_changes* changes;
    Cursor cursor;
};

/// Takes the first batch from the kept matches of the `given` terms, and says whether it could.
/// `terms` is the loop's own copy of those.
template <class... Given>
TESSERA_INLINE bool
startOnKept([[maybe_unused]] FirstBatch<LateCursor>& first, [[maybe_unused]] LateStart& start,
            [[maybe_unused]] const tsr_world* world, [[maybe_unused]] const tsr_view_world* view,
            [[maybe_unused]] const TermSpec* specs, [[maybe_unused]] tsr_term* terms,
            [[maybe_unused]] Given... given) noexcept {
    if constexpr (readsKeptMatches && sizeof...(Given) != 0) {
        const auto* kept = keptMatches(view, given...);
        if (TESSERA_LIKELY(kept != nullptr)) {
            first.spans = kept->spans;
            first.count = kept->span_count;
            first.changes = reinterpret_cast<const tsr_changes*>(view->loops.changes);
            first.cursor.walk->cursor.state[0] = 0;
            start = {kept,
                     loadAcquire(kept->version),
                     *view->loops.spawn_clock,
                     first.changes,
                     world,
                     specs,
                     terms,
                     sizeof...(Given)};
            return true;
        }
    }
    return false;
}

} // namespace tessera::detail

#endif
