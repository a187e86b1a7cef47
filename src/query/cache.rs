//! A world's kept matches, found by their terms.
//!
//! Loops on several threads may use and update them at once, since those all only read the world:
//! matches that are current are never written, and stale ones only under the lock.
//!
//! An update rewrites the matches where they lie, since a loop asks after a change whether they still
//! hold. But one that is told yes goes on with them even if they are stale, and so *pins* them. An update
//! then works on a copy, and leaves the pinned buffers alone until a further change.

#![allow(unsafe_code, reason = "threads share the matches")]

use std::array::from_fn;
use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

use super::kept::Kept;
use super::keys::{Keys, MAX_KEYED_TERMS};
use super::since::Since;
use super::tree::Trees;
use super::{Matcher, Rows, Span, Term};
use crate::base::{
    Boxed, Buf, Error, Heap, Result, has_race_detector, note_acquire, note_release, require,
};
use crate::store::{Store, storage_offset};

const BUCKETS: usize = 64;
/// Kept matches take at most this much, and `BYTES_PER_ENTITY` for each living entity.
const BASE_BYTES: usize = 1 << 18;
const BYTES_PER_ENTITY: usize = 192;
/// When room runs out, stale matches go if this many updates have passed them by.
const MAX_IDLE_UPDATES: u64 = 1024;

/// The low bits of a version, which say who has pinned it: a loop, and a system's pass.
const BY_LOOP: u64 = 1;
const BY_PASS: u64 = 2;
const PINS: u64 = BY_LOOP | BY_PASS;

/// When a loop may update the matches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    Never,
    /// If its terms have been seen before, so that a loop which runs once costs no more for it. In a
    /// world of one block it costs less to keep them at once than to match them twice.
    IfRepeated,
    Always,
}

/// The matches of one list of terms. Not part of the stable ABI.
///
/// A caller may take them as a cursor's only batch. It then fills in the cursor, whose `state` starts with
/// zero, `version`, the world's `spawn_clock`, and pointers to the world and to this. The cursor's next
/// call is `tsr_cursor_resume`.
#[repr(C)]
pub struct MatchesView {
    /// The key that is bound to them, or zero.
    pub(super) key: AtomicU64,
    /// The terms.
    terms: *const Term,
    /// For each, the bytes from the world's `storages` to its type's, or zero if it has no type.
    offsets: [u32; 8],
    /// The rest holds while none of those has a `changed_at` from here up. Read it with acquire order.
    stale_from: AtomicU64,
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
    next: *mut Matches,
    terms: Buf<Term>,
    kept: UnsafeCell<Kept>,
    history: UnsafeCell<History>,
}

struct History {
    /// The cache's count of updates at the last of this one.
    updated_at: u64,
    /// How many updates to leave out, after one that found no room.
    pause: u8,
    /// The buffers that were last pinned, and the count of changes when they were set aside.
    retired: Kept,
    retired_at: u64,
}

/// Kept matches as a loop was given them. It may be zeroed, and then has none.
#[derive(Clone, Copy)]
pub(crate) struct Loan {
    matches: *const Matches,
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
    pub(crate) unsafe fn pin(&self) -> bool {
        // SAFETY: the caller's promise; nothing else frees an entry.
        unsafe { self.matches.as_ref() }.is_none_or(|it| it.pin(self.version, BY_LOOP))
    }
}

impl Matches {
    #[inline(always)]
    fn is_current(&self, store: &Store) -> bool {
        self.is_current_by(store, &self.terms)
    }

    /// The same for a caller that has its terms at hand.
    #[inline(always)]
    fn is_current_by(&self, store: &Store, terms: &[Term]) -> bool {
        let stale_from = self.view.stale_from.load(Ordering::Acquire);
        let holds = |term: &Term| {
            store.find_column(term.type_id).is_none_or(|it| it.changed_at() < stale_from)
        };
        stale_from > store.changes() || terms.iter().rev().all(holds)
    }

    /// # Safety
    /// The matches are current, so that no thread writes them.
    #[inline(always)]
    unsafe fn lend(&self) -> Loan {
        let (spans, span_count) = (self.view.spans.get(), self.view.span_count.get());
        let version = self.view.version.load(Ordering::Relaxed) & !PINS;
        Loan { matches: self, version, spans, span_count }
    }

    #[inline(always)]
    fn pin(&self, version: u64, by: u64) -> bool {
        let pinned = |found: u64| (found & (by | !PINS) == version).then_some(found | by);
        let outcome = self.view.version.fetch_update(Ordering::AcqRel, Ordering::Acquire, pinned);
        outcome.unwrap_or_else(|found| found) & !PINS == version
    }

    /// Takes the matches back from every loop, and has `write` change them. It is told whether they
    /// have been retired instead, for one of `pins`.
    ///
    /// # Safety
    /// The caller holds the lock, and the matches are stale. No pin but those is in use.
    #[inline(always)]
    unsafe fn rewrite(
        &self,
        (usage, store): (&mut Usage, &Store),
        pins: u64,
        write: impl FnOnce(&mut Kept, &mut History, bool, usize) -> Result,
    ) -> Result {
        // SAFETY: the caller's promise.
        let (kept, history) = unsafe { (&mut *self.kept.get(), &mut *self.history.get()) };
        let next = (self.view.version.load(Ordering::Relaxed) | PINS) + 1;
        let is_pinned = self.view.version.swap(next, Ordering::AcqRel) & pins != 0;
        if is_pinned {
            // These were current once, so there has been a change since the last were retired.
            std::mem::swap(kept, &mut history.retired);
            history.retired_at = store.changes();
            store.latest_changes().make_loops_ask();
        }
        let others = usage.bytes - kept.allocated_bytes() - history.retired.allocated_bytes();
        let room = limit_for(store).saturating_sub(usage.bytes - kept.allocated_bytes());
        let written = write(kept, history, is_pinned, room);
        if written.is_err() {
            *kept = Kept::new(store.heap());
        }
        let (spans, span_count) = kept.spans();
        self.view.spans.set(spans);
        self.view.span_count.set(span_count);
        usage.bytes = others + kept.allocated_bytes() + history.retired.allocated_bytes();
        written
    }
}

#[derive(Default)]
struct Usage {
    bytes: usize,
    updates: u64,
    trees: Option<Trees>,
}

fn limit_for(store: &Store) -> usize {
    BASE_BYTES + BYTES_PER_ENTITY * store.entities().len()
}

pub(crate) struct Cache {
    /// Lists that only grow, at the front, until `clear`.
    buckets: [AtomicPtr<Matches>; BUCKETS],
    keys: Keys,
    is_locked: AtomicBool,
    usage: UnsafeCell<Usage>,
}

impl Cache {
    pub(crate) fn new() -> Self {
        Self {
            buckets: [const { AtomicPtr::new(ptr::null_mut()) }; _],
            keys: Keys::new(),
            is_locked: false.into(),
            usage: UnsafeCell::default(),
        }
    }

    /// For callers that find matches themselves.
    pub(crate) fn published_keys(&self) -> *const *const c_void {
        self.keys.published()
    }

    /// Makes `key` a shortcut to the kept matches of some terms, if they have any and it can.
    pub(crate) fn bind_key(&self, key: usize, terms: &[Term]) {
        // A race detector must be told of each use of the matches.
        if terms.len() <= MAX_KEYED_TERMS
            && !has_race_detector()
            && let Some(entry) = self.find(terms)
            && entry.view.key.load(Ordering::Relaxed) == 0
            && self.try_lock()
        {
            // SAFETY: the lock was just taken, and `clear` unbinds the keys before it frees any entry.
            unsafe { self.keys.bind(key as u64, entry) };
            self.unlock();
        }
    }

    pub(crate) fn unbind_keys(&mut self) {
        self.keys.clear();
    }

    fn try_lock(&self) -> bool {
        let is_taken = !self.is_locked.swap(true, Ordering::Acquire);
        note_acquire(self);
        is_taken
    }

    fn unlock(&self) {
        note_release(self);
        self.is_locked.store(false, Ordering::Release);
    }

    #[inline(always)]
    fn bucket(&self, terms: &[Term]) -> &AtomicPtr<Matches> {
        // The ends tell most lists apart, and take no loop.
        let (first, last) = match terms {
            [] => (0, 0),
            [first, ..] => (first.type_id, terms[terms.len() - 1].type_id),
        };
        // A small loop waits for this, and ids are dense enough to need no scattering.
        &self.buckets[first.wrapping_add(last.wrapping_mul(8)) as usize % BUCKETS]
    }

    #[inline(always)]
    fn entries(bucket: &AtomicPtr<Matches>) -> impl Iterator<Item = &Matches> {
        // SAFETY: an entry is whole before it is listed, and stays until the cache is exclusive.
        let at = |entry: *mut Matches| unsafe { entry.as_ref() };
        std::iter::successors(at(bucket.load(Ordering::Acquire)), move |entry| at(entry.next))
    }

    #[inline(always)]
    fn find(&self, terms: &[Term]) -> Option<&Matches> {
        Self::entries(self.bucket(terms)).find(|entry| Term::are_same(&entry.terms, terms))
    }

    /// The matches of any terms, if they are current and first in their bucket. It makes no call.
    #[inline(always)]
    pub(crate) fn lend_at_once(&self, store: &Store, terms: &[Term]) -> Option<Loan> {
        let entry = Self::entries(self.bucket(terms)).next()?;
        if has_race_detector()
            || !Term::are_same(&entry.terms, terms)
            || !entry.is_current_by(store, terms)
        {
            std::hint::cold_path();
            return None;
        }
        // SAFETY: they are current.
        Some(unsafe { entry.lend() })
    }

    /// The matches of any terms, after an update if one is due and `keep` allows it. A loop works as
    /// well without. It writes nothing if they are current, and else checks the terms.
    #[inline(always)]
    pub(crate) fn lend(&self, store: &Store, terms: &[Term], keep: Keep) -> Result<Loan> {
        // SAFETY: it respects every pin, and gives only an entry that is current.
        unsafe { Ok(self.current(store, terms, keep, PINS)?.map_or(Loan::NONE, |it| it.lend())) }
    }

    /// As `lend`, for a system's pass, which goes on after a change without asking.
    ///
    /// # Safety
    /// No pass is running.
    pub(crate) unsafe fn lend_to_pass(&self, store: &Store, terms: &[Term]) -> Loan {
        // SAFETY: the caller's promise.
        let entry = unsafe { self.current(store, terms, Keep::IfRepeated, BY_LOOP) };
        entry.unwrap_or(None).map_or(Loan::NONE, |entry| {
            // SAFETY: they are current.
            let loan = unsafe { entry.lend() };
            entry.pin(loan.version, BY_PASS);
            loan
        })
    }

    /// # Safety
    /// No pin but `pins` is in use.
    #[inline(always)]
    unsafe fn current(
        &self,
        store: &Store,
        terms: &[Term],
        keep: Keep,
        pins: u64,
    ) -> Result<Option<&Matches>> {
        let entry = match self.find(terms) {
            Some(entry) if entry.is_current(store) => Some(entry),
            // SAFETY: the caller's promise.
            stale => unsafe { self.refresh(store, terms, stale, keep, pins) }?,
        };
        Ok(entry.inspect(|&entry| note_acquire(entry)))
    }

    /// Checks the terms, and gives their entry if it could make that current.
    ///
    /// # Safety
    /// `stale` is their entry, if they had one just now. No pin but `pins` is in use.
    #[inline(never)]
    unsafe fn refresh<'a>(
        &'a self,
        store: &Store,
        terms: &[Term],
        stale: Option<&'a Matches>,
        keep: Keep,
        pins: u64,
    ) -> Result<Option<&'a Matches>> {
        let matcher = Matcher::new(store, terms)?;
        if keep == Keep::Never || stale.is_none() && !matcher.can_be_kept() || !self.try_lock() {
            return Ok(None);
        }
        // SAFETY: the lock was just taken.
        let usage = unsafe { &mut *self.usage.get() };
        usage.updates += 1;
        let is_due = keep == Keep::Always || store.entities().block_count() <= 1;
        let entry = stale
            .or_else(|| self.find(terms))
            .or_else(|| self.add(usage, store, terms).ok().filter(|_| is_due));
        // SAFETY: likewise, and the caller's promise.
        let current = entry.filter(|entry| unsafe { self.update(usage, entry, &matcher, pins) });
        self.unlock();
        Ok(current)
    }

    /// Says whether the entry is current then.
    ///
    /// # Safety
    /// The caller holds the lock, and has seen no current entry for the matcher's terms, whose entry
    /// this is. No pin but `pins` is in use.
    #[inline(always)]
    unsafe fn update(
        &self,
        usage: &mut Usage,
        entry: &Matches,
        matcher: &Matcher,
        pins: u64,
    ) -> bool {
        let store = matcher.store;
        // Another thread may have been quicker.
        if entry.view.stale_from.load(Ordering::Acquire) > store.changes() {
            return true;
        }
        // SAFETY: the caller's promise, and the matches are stale. No borrow of the history lasts.
        unsafe {
            let History { pause, updated_at, .. } = &mut *entry.history.get();
            *updated_at = usage.updates;
            if *pause != 0 {
                *pause -= 1;
                return false;
            }
            let outcome = match (*entry.kept.get()).matched_at.map(|then| Since::new(matcher, then))
            {
                Some(None) => Ok(()),
                since => entry.rewrite((usage, store), pins, |kept, history, is_retired, room| {
                    if is_retired {
                        kept.copy_from(&history.retired, room)?;
                    }
                    kept.update(matcher, since.flatten().as_ref(), room)
                }),
            };
            note_release(entry);
            match outcome {
                Ok(()) => entry.view.stale_from.store(store.changes() + 1, Ordering::Release),
                Err(Error::Limit) => {
                    (*entry.history.get()).pause = 63;
                    self.evict(store, usage);
                }
                Err(_) => {}
            }
            outcome.is_ok()
        }
    }

    /// The matches in parents-first order. Without `keep`, it writes nothing of the world's.
    pub(crate) fn tree_rows(&self, matcher: &Matcher, keep: bool) -> Result<Rows> {
        let store = matcher.store;
        matcher.check_for_tree()?;
        if !keep || !self.try_lock() {
            return Trees::new(store.heap()).rows(matcher);
        }
        // SAFETY: the lock was just taken.
        let usage = unsafe { &mut *self.usage.get() };
        let mut trees = usage.trees.take().unwrap_or_else(|| Trees::new(store.heap()));
        usage.bytes -= trees.allocated_bytes();
        let rows = trees.rows(matcher);
        if rows.is_ok() && usage.bytes + trees.allocated_bytes() <= limit_for(store) {
            usage.bytes += trees.allocated_bytes();
            usage.trees = Some(trees);
        }
        self.unlock();
        rows
    }

    #[cold]
    fn add(&self, usage: &mut Usage, store: &Store, terms: &[Term]) -> Result<&Matches> {
        let (heap, bucket) = (store.heap(), self.bucket(terms));
        let bytes = size_of::<(Matches, Heap)>() + size_of_val(terms);
        require(usage.bytes + bytes <= limit_for(store), Error::Limit)?;
        let history = History { updated_at: 0, pause: 0, retired: Kept::new(heap), retired_at: 0 };
        let terms = Buf::from_slice(heap, terms)?;
        let entry = Matches {
            view: MatchesView {
                key: 0.into(),
                terms: terms.start(),
                offsets: from_fn::<_, MAX_KEYED_TERMS, _>(|position| {
                    terms.get(position).map_or(0, |term| storage_offset(term.type_id))
                }),
                stale_from: 0.into(),
                version: 0.into(),
                spans: ptr::null::<Span>().into(),
                span_count: 0.into(),
            },
            next: bucket.load(Ordering::Relaxed),
            terms,
            kept: Kept::new(heap).into(),
            history: history.into(),
        };
        bucket.store(Boxed::new(heap, entry)?.into_raw(), Ordering::Release);
        usage.bytes += bytes;
        Ok(Self::entries(bucket).next().expect("it was just listed"))
    }

    /// Frees the matches that have long been stale.
    ///
    /// # Safety
    /// The caller holds the lock.
    #[cold]
    unsafe fn evict(&self, store: &Store, usage: &mut Usage) {
        let entries = self.buckets.iter().flat_map(Self::entries);
        for entry in entries.filter(|it| !it.is_current(store)) {
            let free = |kept: &mut Kept, history: &mut History, _, _| {
                *kept = Kept::new(store.heap());
                // If it is too soon, a later call gets to it.
                if history.retired_at != store.changes() {
                    history.retired = Kept::new(store.heap());
                }
                Ok(())
            };
            // SAFETY: the caller's promise, and the matches are stale.
            unsafe {
                if usage.updates - (*entry.history.get()).updated_at > MAX_IDLE_UPDATES {
                    let _ = entry.rewrite((usage, store), PINS, free);
                }
            }
        }
    }

    /// Frees all. The caller has made a general change, after which no loop looks at its loan.
    pub(crate) fn clear(&mut self) {
        self.unbind_keys();
        for bucket in &mut self.buckets {
            let mut next = std::mem::take(bucket.get_mut());
            while !next.is_null() {
                // SAFETY: `add` made it, and it is no longer listed.
                next = unsafe { Boxed::from_raw(next) }.next;
            }
        }
        *self.usage.get_mut() = Usage::default();
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.clear();
    }
}
