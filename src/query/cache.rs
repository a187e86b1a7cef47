//! A world's kept matches, found by their terms.
//!
//! Loops on several threads may use and update them at once, since those all only read the world:
//! matches that are current are never written, and stale ones only under the lock.

#![allow(unsafe_code, reason = "threads share the matches")]

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use super::kept::{Due, Kept};
use super::keys::{Keys, MAX_KEYED_TERMS};
use super::matches::{BY_LOOPS, History, Matches, PINS};
use super::tree::Trees;
use super::{Loan, Matcher, Rows, Term};
use crate::base::{
    Boxed, Error, HASH_FACTOR, Heap, Mask, Result, has_race_detector, note_acquire, note_release,
    require,
};
use crate::store::Store;

const BUCKETS: usize = 64;
/// Kept matches take at most this much, and `BYTES_PER_ENTITY` for each living entity.
const BASE_BYTES: usize = 1 << 18;
const BYTES_PER_ENTITY: usize = 192;
/// When room runs out, stale matches go if this many updates have passed them by.
const MAX_IDLE_UPDATES: u64 = 1024;

/// When a loop may update the matches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keep {
    Never,
    /// If its terms seem to have come twice before, since keeping them costs about as much as those two
    /// loops did. In a world of one block it costs less to keep them at once than to match them again.
    IfRepeated,
    Always,
}

#[derive(Default)]
struct Usage {
    bytes: usize,
    updates: u64,
    /// A bit for the hash of each list of terms that has come once, and twice.
    seen: [Mask; 2],
    trees: Option<Trees>,
}

impl Usage {
    fn budget(&mut self, store: &Store) -> (&mut usize, usize) {
        (&mut self.bytes, limit_for(store))
    }

    /// Notes some terms, and says whether they may have come twice before.
    fn see(&mut self, terms: &[Term]) -> bool {
        let hash = terms.iter().fold(0u64, |hash, term| {
            (hash ^ u64::from(term.type_id) ^ u64::from(term.flags) << 32).wrapping_mul(HASH_FACTOR)
        });
        let bit = (hash >> 56) as usize;
        let unset = self.seen.iter_mut().find(|seen| !seen.has(bit));
        unset.map(|seen| seen.set(bit)).is_none()
    }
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

    /// Makes `key` a shortcut to the kept matches of some terms, if those are current and it can.
    pub(crate) fn bind_key(&self, store: &Store, key: usize, terms: &[Term]) {
        // A race detector must be told of each use of the matches.
        if terms.len() <= MAX_KEYED_TERMS
            && !has_race_detector()
            && let Some(entry) = self.find(terms)
            // Stale ones may be of a type that has gone.
            && entry.is_current(store)
            && self.keys.slot_for(key as u64, entry).is_some()
            && self.try_lock()
        {
            // SAFETY: the lock was just taken, and `clear` unbinds the keys before it frees any entry.
            unsafe { self.keys.bind(key as u64, entry) };
            self.unlock();
        }
    }

    /// The matches that a key is bound to, if they are current or `keep` lets an update make them so.
    #[inline(always)]
    pub(crate) fn current_by_key(&self, store: &Store, key: usize, keep: bool) -> Option<&Matches> {
        let entry = self.keys.find(key as u64)?;
        if entry.is_current(store) {
            return Some(entry);
        }
        if !keep || !self.try_lock() {
            return None;
        }
        // A key goes before any of its types does.
        let matcher = Matcher::of_checked(store, &entry.terms);
        // SAFETY: the lock was just taken, the entry was stale, and every pin is respected.
        let is_current = unsafe { self.update(&mut *self.usage.get(), entry, &matcher, PINS) };
        self.unlock();
        is_current.then_some(entry)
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
        let entry = unsafe { self.current(store, terms, Keep::IfRepeated, BY_LOOPS) };
        entry.unwrap_or(None).map_or(Loan::NONE, |entry| {
            entry.pin_for_pass();
            // SAFETY: they are current.
            unsafe { entry.lend() }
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
        let entry = stale.or_else(|| self.find(terms)).or_else(|| {
            let is_due =
                keep == Keep::Always || store.entities().block_count() <= 1 || usage.see(terms);
            is_due.then(|| self.add(usage, store, terms).ok())?
        });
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
    #[inline(never)]
    unsafe fn update(
        &self,
        usage: &mut Usage,
        entry: &Matches,
        matcher: &Matcher,
        pins: u64,
    ) -> bool {
        let store = matcher.store;
        usage.updates += 1;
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
            let outcome = match (*entry.kept.get()).update_due(matcher) {
                Due::Nothing => Ok(()),
                due => entry.rewrite(
                    store,
                    usage.budget(store),
                    pins,
                    |kept, history, is_retired, room| {
                        let Due::Blocks(since) = &due else {
                            return kept.update(matcher, None, room);
                        };
                        if is_retired {
                            kept.copy_from(&history.retired, room)?;
                        }
                        kept.update(matcher, Some(since), room)
                    },
                ),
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
        let trees = usage.trees.get_or_insert_with(|| Trees::new(store.heap()));
        usage.bytes -= trees.allocated_bytes();
        let rows = trees.rows(matcher);
        if rows.is_ok() && usage.bytes + trees.allocated_bytes() <= limit_for(store) {
            usage.bytes += trees.allocated_bytes();
        } else {
            usage.trees = None;
        }
        self.unlock();
        rows
    }

    #[cold]
    fn add(&self, usage: &mut Usage, store: &Store, terms: &[Term]) -> Result<&Matches> {
        let (heap, bucket) = (store.heap(), self.bucket(terms));
        let bytes = size_of::<(Matches, Heap)>() + size_of_val(terms);
        require(usage.bytes + bytes <= limit_for(store), Error::Limit)?;
        let entry = Matches::new(heap, terms, bucket.load(Ordering::Relaxed))?;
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
                    let _ = entry.rewrite(store, usage.budget(store), PINS, free);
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
