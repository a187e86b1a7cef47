//! A world's kept matches, found by their terms.
//!
//! Loops on several threads may use and update them at once, since those all only read the world:
//! matches that are current are never written, and stale ones only under the lock.
//!
//! A loop may go on with stale matches for as long as the changes leave them good, and checks that
//! again after each change. So an update leaves the last matches where they are, and their buffer is
//! used again only after a further change.

#![allow(unsafe_code, reason = "threads share the matches")]

use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

use super::kept::Kept;
use super::tree::Trees;
use super::{Matcher, Rows, Span, Term};
use crate::base::{
    Boxed, Buf, Error, HASH_FACTOR, Heap, Result, note_acquire, note_release, require,
};
use crate::store::Store;

const BUCKET_BITS: u32 = 6;
/// Kept matches take at most this much, and `BYTES_PER_ENTITY` for each living entity.
const BASE_BYTES: usize = 1 << 18;
const BYTES_PER_ENTITY: usize = 192;
/// When room runs out, stale matches go if this many updates have passed them by.
const MAX_IDLE_UPDATES: u64 = 1024;

/// When a loop may update the matches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    Never,
    /// If its terms have been seen before, so that a loop which runs once costs no more for it.
    IfRepeated,
    Always,
}

/// The matches of one list of terms.
pub(crate) struct Matches {
    next: *mut Matches,
    terms: Buf<Term>,
    /// They are current while no term's type has a `changed_at` from here up.
    stale_from: AtomicU64,
    /// Goes up each time the buffers change places. Its low bit says which has the matches.
    version: AtomicU64,
    buffers: [UnsafeCell<Kept>; 2],
    history: UnsafeCell<History>,
}

#[derive(Clone, Copy, Default)]
struct History {
    /// The count of changes when the buffers last changed places.
    swapped_at: Option<u64>,
    /// The cache's count of updates at the last of this one.
    updated_at: u64,
    /// How many updates to leave out, after one that found no room.
    pause: u8,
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

    #[inline(always)]
    pub(crate) fn is_some(&self) -> bool {
        !self.matches.is_null()
    }

    /// Whether its spans will stay in place until the world next changes.
    ///
    /// # Safety
    /// The world exists, and has not been shrunk since the loan was made.
    #[inline(always)]
    pub(crate) unsafe fn lasts(&self) -> bool {
        // SAFETY: the caller's promise; nothing else frees an entry.
        unsafe { self.matches.as_ref() }
            .is_none_or(|it| it.version.load(Ordering::Relaxed) == self.version)
    }
}

impl Matches {
    /// The matches, if they are current.
    #[inline(always)]
    fn lend(&self, store: &Store) -> Option<Loan> {
        let stale_from = self.stale_from.load(Ordering::Acquire);
        let holds = |term: &Term| {
            store.find_column(term.type_id).is_none_or(|it| it.changed_at() < stale_from)
        };
        if stale_from <= store.changes() && !self.terms.iter().all(holds) {
            return None;
        }
        note_acquire(self);
        let version = self.version.load(Ordering::Relaxed);
        // SAFETY: current matches are not written.
        let spans = unsafe { &*self.buffers[version as usize % 2].get() }.spans();
        Some(Loan { matches: self, version, spans: spans.as_ptr(), span_count: spans.len() })
    }

    /// Has `fill` write the spare buffer, given the last matches, and makes that the one in use.
    ///
    /// # Safety
    /// The caller holds the lock, and the matches are stale.
    unsafe fn replace(
        &self,
        usage: &mut Usage,
        store: &Store,
        fill: impl FnOnce(&mut Kept, &Kept, usize) -> Result,
    ) -> Result {
        let (version, now) = (self.version.load(Ordering::Relaxed) as usize, store.changes());
        // SAFETY: the caller's promise.
        let history = unsafe { &mut *self.history.get() };
        require(history.swapped_at != Some(now), Error::Busy)?;
        // SAFETY: loops have let go of the spare buffer at the change since, and only read the other.
        let (spare, last) = unsafe {
            (&mut *self.buffers[(version + 1) % 2].get(), &*self.buffers[version % 2].get())
        };
        usage.bytes -= spare.allocated_bytes();
        let filled = fill(spare, last, usage.bytes);
        if filled.is_err() {
            *spare = Kept::new(self.terms.heap());
        }
        usage.bytes += spare.allocated_bytes();
        filled?;
        history.swapped_at = Some(now);
        store.latest_changes().make_loops_ask();
        self.version.store(version as u64 + 1, Ordering::Relaxed);
        Ok(())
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
    buckets: [AtomicPtr<Matches>; 1 << BUCKET_BITS],
    is_locked: AtomicBool,
    usage: UnsafeCell<Usage>,
}

impl Cache {
    pub(crate) fn new() -> Self {
        Self {
            buckets: [const { AtomicPtr::new(ptr::null_mut()) }; _],
            is_locked: false.into(),
            usage: UnsafeCell::default(),
        }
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
        let bits = |term: Option<&Term>| term.map_or(0, |term| u64::from(term.type_id));
        let hash =
            (bits(terms.first()) ^ bits(terms.last()).rotate_left(16)).wrapping_mul(HASH_FACTOR);
        &self.buckets[(hash >> (64 - BUCKET_BITS)) as usize]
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

    /// The matches of any terms, if they are kept and current. It writes nothing.
    #[inline(always)]
    pub(crate) fn lend(&self, store: &Store, terms: &[Term]) -> Option<Loan> {
        self.find(terms)?.lend(store)
    }

    /// As `lend`, after an update if one is due and can be had. A loop works as well without.
    pub(crate) fn update_and_lend(&self, matcher: &Matcher, keep: Keep) -> Option<Loan> {
        let Matcher { store, terms, .. } = *matcher;
        // Without a required type any entity could matter, and with an unknown one none does.
        let mut required = terms.iter().filter(|term| term.is_required()).peekable();
        let can_keep = keep != Keep::Never
            && !matcher.reads_changes
            && required.peek().is_some()
            && required.all(|term| term.component().is_some());
        let current = self.lend(store, terms);
        if current.is_some() || !can_keep || !self.try_lock() {
            return current;
        }
        // SAFETY: the lock was just taken.
        let _ = unsafe { self.update(matcher, keep) };
        self.unlock();
        self.lend(store, terms)
    }

    /// # Safety
    /// The caller holds the lock.
    unsafe fn update(&self, matcher: &Matcher, keep: Keep) -> Result {
        let Matcher { store, terms, .. } = *matcher;
        // SAFETY: the caller's promise.
        let usage = unsafe { &mut *self.usage.get() };
        let (limit, now) = (limit_for(store), store.changes());
        usage.updates += 1;
        let entry = match self.find(terms) {
            Some(entry) if entry.lend(store).is_some() => return Ok(()),
            Some(entry) => entry,
            None => {
                let bytes = size_of::<(Matches, Heap)>() + size_of_val(terms);
                require(usage.bytes + bytes <= limit, Error::Limit)?;
                let entry = self.add(store, terms).inspect(|_| usage.bytes += bytes)?;
                require(keep == Keep::Always, Error::Done).map(|()| entry)?
            }
        };
        // SAFETY: the caller's promise, and the matches are stale. No borrow of the history lasts.
        unsafe {
            let History { pause, updated_at, .. } = &mut *entry.history.get();
            *updated_at = usage.updates;
            if *pause != 0 {
                *pause -= 1;
                return Err(Error::Limit);
            }
            // Other threads only read the buffer in use.
            let in_use = &*entry.buffers[entry.version.load(Ordering::Relaxed) as usize % 2].get();
            let update = |spare: &mut Kept, last: &Kept, others| {
                spare.update(matcher, last, limit.saturating_sub(others))
            };
            let outcome = if in_use.still_holds(matcher) {
                Ok(())
            } else {
                entry.replace(usage, store, update)
            };
            if outcome == Err(Error::Limit) {
                (*entry.history.get()).pause = 63;
                self.evict(store, usage);
            }
            note_release(entry);
            outcome.map(|()| entry.stale_from.store(now + 1, Ordering::Release))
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

    fn add(&self, store: &Store, terms: &[Term]) -> Result<&Matches> {
        let (heap, bucket) = (store.heap(), self.bucket(terms));
        let entry = Matches {
            next: bucket.load(Ordering::Relaxed),
            terms: Buf::from_slice(heap, terms)?,
            stale_from: 0.into(),
            version: 0.into(),
            buffers: [Kept::new(heap).into(), Kept::new(heap).into()],
            history: UnsafeCell::default(),
        };
        bucket.store(Boxed::new(heap, entry)?.into_raw(), Ordering::Release);
        Ok(Self::entries(bucket).next().expect("it was just listed"))
    }

    /// Frees one buffer of each entry that has long been stale.
    ///
    /// # Safety
    /// The caller holds the lock.
    #[cold]
    unsafe fn evict(&self, store: &Store, usage: &mut Usage) {
        for entry in
            self.buckets.iter().flat_map(Self::entries).filter(|it| it.lend(store).is_none())
        {
            let empty = |spare: &mut Kept, _: &Kept, _| {
                *spare = Kept::new(store.heap());
                Ok(())
            };
            // SAFETY: the caller's promise, and the matches are stale.
            unsafe {
                if usage.updates - (*entry.history.get()).updated_at > MAX_IDLE_UPDATES {
                    // If it is too soon, a later call gets to it.
                    let _ = entry.replace(usage, store, empty);
                }
            }
        }
    }

    /// Frees all. The caller has made a general change, after which no loop looks at its loan.
    pub(crate) fn clear(&mut self) {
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
