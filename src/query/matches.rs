//! The kept matches of one list of terms, and the loans of them to loops.
//!
//! An update rewrites the matches where they lie, since a loop asks after a change whether they still
//! hold. But one that is told yes goes on with them even if they are stale, and so *pins* them. An update
//! then works on a copy, and leaves the pinned buffers alone until a further change. A loop may take its
//! pin back at its end, to spare that copy.

#![allow(unsafe_code, reason = "threads share the matches")]

use std::array::from_fn;
use std::cell::{Cell, UnsafeCell};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::kept::Kept;
use super::keys::MAX_KEYED_TERMS;
use super::{Span, Term};
use crate::base::{Buf, Heap, Result, note_acquire, note_release};
use crate::store::{Store, storage_offset};

/// The low bits of a version, which say who has pinned it: how many loops, and a system's pass. A count
/// that has reached its limit stays there.
pub(super) const BY_LOOPS: u64 = 0b0111;
const BY_PASS: u64 = 0b1000;
pub(super) const PINS: u64 = BY_LOOPS | BY_PASS;

/// The matches of one list of terms. Not part of the stable ABI.
///
/// A caller may take them as a cursor's only batch. It then fills in the cursor, whose `state` starts with
/// zero, `version`, the world's `spawn_clock`, and pointers to the world and to this. The cursor's next
/// call is `tsr_cursor_resume`.
#[repr(C)]
pub struct MatchesView {
    /// The key that is bound to them, or zero.
    pub(super) key: AtomicU64,
    /// For each term, the bytes from the world's `storages` to its type's, or zero if it has no type.
    offsets: [u32; 8],
    /// The rest holds while none of those has a `changed_at` from here up. Read it with acquire order.
    pub(super) stale_from: AtomicU64,
    /// Goes up before the matches are rewritten, which clears its pins.
    version: AtomicU64,
    /// The matches, in visiting order.
    spans: Cell<*const Span>,
    /// The number of spans.
    span_count: Cell<usize>,
}

/// The view comes first, so that a pointer to this is one to its view.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Matches {
    pub(super) view: MatchesView,
    pub(super) next: *mut Matches,
    pub(super) terms: Buf<Term>,
    pub(super) kept: UnsafeCell<Kept>,
    pub(super) history: UnsafeCell<History>,
}

pub(super) struct History {
    /// The cache's count of updates at the last of this one.
    pub(super) updated_at: u64,
    /// How many updates to leave out, after one that found no room.
    pub(super) pause: u8,
    /// The buffers that were last pinned, and the count of changes when they were set aside.
    pub(super) retired: Kept,
    pub(super) retired_at: u64,
}

/// Kept matches as a loop was given them. It may be zeroed, and then has none.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    matches: *const Matches,
    /// With this loop's own pin, if it has one.
    version: u64,
    pub(crate) spans: *const Span,
    pub(crate) span_count: usize,
}

impl Loan {
    pub(crate) const NONE: Self =
        Self { matches: ptr::null(), version: 0, spans: ptr::null(), span_count: 0 };

    /// One whose spans a caller has taken from the view, when that had this version.
    pub(crate) fn taken(matches: *const MatchesView, version: u64) -> Self {
        Self { matches: matches.cast(), version: version & !PINS, ..Self::NONE }
    }

    #[inline(always)]
    pub(crate) fn is_some(&self) -> bool {
        !self.matches.is_null()
    }

    /// Keeps its spans in place until the world next changes, unless they are gone. Says which.
    ///
    /// # Safety
    /// The world exists, and has not been shrunk since the loan was made.
    #[inline(always)]
    pub(crate) unsafe fn pin(&mut self) -> bool {
        // SAFETY: the caller's promise; nothing else frees an entry.
        let Some(matches) = (unsafe { self.matches.as_ref() }) else { return true };
        let holds = matches.count_loop(self.version, (self.version & PINS == 0).into());
        self.version |= u64::from(holds);
        holds
    }

    /// Takes back its pin, if it has one.
    ///
    /// # Safety
    /// As for `pin`. Neither its spans nor any copy of it are used again.
    pub(crate) unsafe fn release(self) {
        // SAFETY: as in `pin`.
        if let Some(matches) = unsafe { self.matches.as_ref() }.filter(|_| self.version & PINS != 0)
        {
            note_release(matches);
            matches.count_loop(self.version, -1);
        }
    }
}

impl Matches {
    pub(super) fn new(heap: &Heap, terms: &[Term], next: *mut Self) -> Result<Self> {
        let history = History { updated_at: 0, pause: 0, retired: Kept::new(heap), retired_at: 0 };
        let terms = Buf::from_slice(heap, terms)?;
        Ok(Self {
            view: MatchesView {
                key: 0.into(),
                offsets: from_fn::<_, MAX_KEYED_TERMS, _>(|position| {
                    terms.get(position).map_or(0, |term| storage_offset(term.type_id))
                }),
                stale_from: 0.into(),
                version: 0.into(),
                spans: ptr::null::<Span>().into(),
                span_count: 0.into(),
            },
            next,
            terms,
            kept: Kept::new(heap).into(),
            history: history.into(),
        })
    }

    #[inline(always)]
    pub(super) fn is_current(&self, store: &Store) -> bool {
        self.is_current_by(store, &self.terms)
    }

    /// The same for a caller that has its terms at hand.
    #[inline(always)]
    pub(super) fn is_current_by(&self, store: &Store, terms: &[Term]) -> bool {
        let stale_from = self.view.stale_from.load(Ordering::Acquire);
        let holds = |term: &Term| {
            store.find_column(term.type_id).is_none_or(|it| it.changed_at() < stale_from)
        };
        stale_from > store.changes() || terms.iter().rev().all(holds)
    }

    /// # Safety
    /// The matches are current, so that no thread writes them.
    #[inline(always)]
    pub(super) unsafe fn lend(&self) -> Loan {
        let (spans, span_count) = (self.view.spans.get(), self.view.span_count.get());
        let version = self.view.version.load(Ordering::Relaxed) & !PINS;
        Loan { matches: self, version, spans, span_count }
    }

    /// Counts one loop more or fewer, or none, if the matches still have this version. Says whether.
    #[inline(always)]
    fn count_loop(&self, version: u64, by: i64) -> bool {
        let holds = |found: u64| found | PINS == version | PINS;
        let counted = |found: u64| {
            let count = (found & BY_LOOPS).checked_add_signed(by)?;
            (by != 0 && holds(found) && found & BY_LOOPS != BY_LOOPS)
                .then_some(found & !BY_LOOPS | count)
        };
        let outcome = self.view.version.fetch_update(Ordering::AcqRel, Ordering::Acquire, counted);
        holds(outcome.unwrap_or_else(|found| found))
    }

    /// For matches that are current.
    #[inline(always)]
    pub(super) fn pin_for_pass(&self) {
        if self.view.version.load(Ordering::Relaxed) & BY_PASS == 0 {
            self.view.version.fetch_or(BY_PASS, Ordering::AcqRel);
        }
    }

    /// Takes the matches back from every loop, and has `write` change them. It is told whether they
    /// have been retired instead, for one of `pins`. `bytes` are those of all kept matches.
    ///
    /// # Safety
    /// The caller holds the lock, and the matches are stale. No pin but those is in use.
    #[inline(always)]
    pub(super) unsafe fn rewrite(
        &self,
        store: &Store,
        (bytes, limit): (&mut usize, usize),
        pins: u64,
        write: impl FnOnce(&mut Kept, &mut History, bool, usize) -> Result,
    ) -> Result {
        // SAFETY: the caller's promise.
        let (kept, history) = unsafe { (&mut *self.kept.get(), &mut *self.history.get()) };
        let next = (self.view.version.load(Ordering::Relaxed) | PINS) + 1;
        let is_pinned = self.view.version.swap(next, Ordering::AcqRel) & pins != 0;
        note_acquire(self);
        if is_pinned {
            // These were current once, so there has been a change since the last were retired.
            std::mem::swap(kept, &mut history.retired);
            history.retired_at = store.changes();
            store.latest_changes().make_loops_ask();
        }
        let others = *bytes - kept.allocated_bytes() - history.retired.allocated_bytes();
        let room = limit.saturating_sub(*bytes - kept.allocated_bytes());
        let written = write(kept, history, is_pinned, room);
        if written.is_err() {
            *kept = Kept::new(store.heap());
        }
        let (spans, span_count) = kept.spans();
        self.view.spans.set(spans);
        self.view.span_count.set(span_count);
        *bytes = others + kept.allocated_bytes() + history.retired.allocated_bytes();
        written
    }
}
