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

inline constexpr std::size_t maxKeyedTerms = sizeof(tsr_view_matches::offsets) / sizeof(uint32_t);

/// A handle for a cursor's calls, to which only the index matters. The generation may be gone.
TESSERA_INLINE tsr_entity atIndex(uint64_t index) noexcept {
    return uint64_t{1} << 32 | index;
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

/// A loop's first spans, and the counter that says whether they hold.
struct FirstBatch {
    const tsr_span* spans;
    std::size_t count;
    const tsr_changes* changes;
};

/// Steps through a cursor's spans. It is the part of every loop that is not a template.
class TESSERA_LOCAL Walk {
public:
    tsr_cursor cursor;
    tsr_batch batch;

    /// The cursor is for the caller to begin, and to report to `began`. The batch needs no
    /// initialising.
    Walk() noexcept {} // NOLINT(clang-analyzer-optin.cplusplus.UninitializedObject)
    Walk(const Walk&) = delete;
    Walk& operator=(const Walk&) = delete;

    /// For a cursor whose terms are the caller's own, of types that the world may not have yet, and
    /// that a visit may be the first to use.
    TESSERA_INLINE void watch(const tsr_world* world, const TermSpec* specs) noexcept {
        world_ = world;
        specs_ = specs;
    }

    /// Notes the status of the call that began the cursor.
    TESSERA_INLINE void began(tsr_status status) noexcept {
        next_ = status == TSR_OK ? Next::Batch : Next::Nothing;
    }

    /// What the call that began the cursor gave, with this status.
    TESSERA_INLINE FirstBatch given(tsr_status status) noexcept {
        began(status);
        return {batch.spans, batch.span_count, cursor.changes};
    }

    /// Begins a loop over `Count` terms. Where the world has kept their matches, that takes no
    /// call, and the rest of the cursor is written only if the body changes the world.
    template <std::size_t Count>
    TESSERA_INLINE FirstBatch begin(const tsr_world* world, const tsr_view_world* view,
                                    const TermSpec* specs, bool keep) noexcept {
        watch(world, specs);
        if constexpr (readsKeptMatches && Count - 1 < maxKeyedTerms) {
            const tsr_view_matches* kept = matchesAt(view, specs);
            if (TESSERA_LIKELY(kept != nullptr) &&
                TESSERA_LIKELY(kept->key == TESSERA_KEY(specs)) &&
                TESSERA_LIKELY(areCurrent(view, kept, std::make_index_sequence<Count>()))) {
                return take(view, kept);
            }
        }
        beginWithCall(view, Count, keep);
        return {batch.spans, batch.span_count, cursor.changes};
    }

    /// Whether `advance` would have nothing to do after whole spans.
    TESSERA_INLINE bool isOver() const noexcept { return next_ == Next::Nothing; }

    /// Has `batch` hold the spans that follow, given how the visit of the last one ended. Says
    /// whether there are any.
    TESSERA_NOINLINE bool advance(Visited last) noexcept {
        // A body that stops the loop may have done away with the world.
        if (last == stopped) {
            return false;
        }
        const bool wasLast = next_ != Next::Batch;
        if constexpr (readsKeptMatches) {
            if (next_ == Next::Release) {
                tsr_view_release_matches(&cursor);
            }
        }
        next_ = Next::Batch;
        if (last == wholeSpan && wasLast) {
            return false;
        }
        if (last != wholeSpan) {
            tsr_cursor_rewind(&cursor, atIndex(last));
            findNewTypes(world_, specs_, const_cast<tsr_term*>(cursor.terms),
                         specs_ != nullptr ? cursor.term_count : 0);
        }
        return tsr_cursor_next_batch(&cursor, &batch) == TSR_OK;
    }

    /// As `tsr_cursor_resume`. Without a walk, the answer is no.
    static TESSERA_NOINLINE bool askToResume(Walk* walk, uint64_t seen, uint64_t index) noexcept {
        if (walk == nullptr) {
            return false;
        }
        if (walk->cursor.state[0] == 0) {
            walk->finishCursor();
        }
        walk->cursor.seen = seen;
        if (tsr_cursor_resume(&walk->cursor, atIndex(index)) != TSR_OK) {
            return false;
        }
        // Kept spans come as a last batch.
        walk->next_ = walk->next_ == Next::Batch ? Next::Batch : Next::Release;
        return true;
    }

private:
    /// What follows the batch that is being visited.
    enum class Next : uint32_t { Nothing, Batch, Release };

    /// Gives the cursor its terms, and says whether this module has registered any of their types.
    bool findTerms(const tsr_view_world* view) noexcept {
        bool hasOwn = false;
        cursor.terms = terms_;
        for (cursor.term_count = 0; specs_[cursor.term_count].tag != nullptr; ++cursor.term_count) {
            const TermSpec spec = specs_[cursor.term_count];
            const tsr_view_type* bound = boundType(view, TESSERA_KEY(spec.tag->key));
            terms_[cursor.term_count] = {bound != nullptr ? bound->id : findType(world_, spec.tag),
                                         spec.flags};
            hasOwn = hasOwn || bound != nullptr;
        }
        return hasOwn;
    }

    /// Begins the loop on kept matches that are current.
    TESSERA_INLINE FirstBatch take(const tsr_view_world* view,
                                   const tsr_view_matches* kept) noexcept {
        view_ = view;
        kept_ = kept;
        cursor.state[0] = 0;
        if constexpr (readsKeptMatches) {
            cursor.state[1] = loadAcquire(kept->version);
        }
        cursor.state[2] = *view->loops.spawn_clock;
        return {kept->spans, kept->span_count,
                reinterpret_cast<const tsr_changes*>(view->loops.changes)};
    }

    TESSERA_NOINLINE void beginWithCall(const tsr_view_world* view, std::size_t count,
                                        bool keep) noexcept {
        const bool mayHaveKey =
            readsKeptMatches && count - 1 < maxKeyedTerms && view->loops.changes != nullptr;
        const tsr_view_matches* kept = nullptr;
        if (mayHaveKey && tsr_view_find_matches(world_, specs_, keep, &kept) == TSR_OK &&
            kept != nullptr) {
            const FirstBatch first = take(view, kept);
            batch.spans = first.spans;
            batch.span_count = first.count;
            cursor.changes = first.changes;
            return;
        }
        // A module that has registered nothing may be unloaded without being detached.
        const bool binds = findTerms(view) && mayHaveKey && keep;
        const tsr_status status =
            tsr_cursor_first_batch(&cursor, world_, terms_, count, keep, &batch);
        if (binds && status == TSR_DONE) {
            tsr_view_bind_matches(world_, specs_, terms_, count);
        }
        began(status);
    }

    /// The kept matches may be gone by now. A type that is new since then has only changes.
    void finishCursor() noexcept {
        findTerms(view_);
        cursor.changes = reinterpret_cast<const tsr_changes*>(view_->loops.changes);
        const void* const pointers[] = {world_, kept_};
        std::memcpy(cursor.state + 3, pointers, sizeof pointers);
    }

    Next next_ = Next::Nothing;
    const TermSpec* specs_ = nullptr;
    const tsr_world* world_ = nullptr;
    const tsr_view_world* view_;
    const tsr_view_matches* kept_;
    tsr_term terms_[TSR_MAX_TERMS];
};

/// As `plainlyResumes`, and asks if it is not plain. `walk` is the one that gave the spans, if any.
TESSERA_INLINE bool resumes(const tsr_changes* changes, Walk* walk, uint64_t seen,
                            uint64_t index) noexcept {
    return plainlyResumes(changes, walk != nullptr ? &walk->cursor : nullptr, seen, index) ||
           Walk::askToResume(walk, seen, index);
}

} // namespace tessera::detail

#endif
