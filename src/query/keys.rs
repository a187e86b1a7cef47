//! Shortcuts to kept matches, by an address that stands for their terms.
//!
//! A caller that has one need not look up any type. So they all go when a lookup might find another.

#![allow(unsafe_code, reason = "threads share the shortcuts")]

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::MatchesView;
use super::matches::Matches;
use crate::base::ones;

/// The most terms that a key can stand for.
pub(super) const MAX_KEYED_TERMS: usize = 8;
const SLOTS: usize = u64::BITS as usize;

/// How many slots a key may try. A caller looks only in the first, and asks for the others.
const TRIES: usize = 8;

/// The first key to want a slot has it, and so has the first to want some matches.
pub(super) struct Keys {
    slots: [AtomicPtr<MatchesView>; SLOTS],
    /// A bit for each slot that is not null.
    used: AtomicU64,
}

impl Keys {
    pub(super) fn new() -> Self {
        Self { slots: [const { AtomicPtr::new(ptr::null_mut()) }; _], used: 0.into() }
    }

    pub(super) fn published(&self) -> *const *const c_void {
        self.slots.as_ptr().cast()
    }

    /// The slot that has a key, or else the one that it would get, with what that holds.
    #[inline(always)]
    fn look_up(&self, key: u64) -> Option<(usize, Option<&Matches>)> {
        let home = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOTS.ilog2())) as usize;
        (home..home + TRIES).map(|slot| slot % SLOTS).find_map(|slot| {
            // SAFETY: `bind` stored a pointer to a whole entry, and was promised that it stays.
            let entry = unsafe { self.slots[slot].load(Acquire).cast::<Matches>().as_ref() };
            entry.is_none_or(|it| it.view.key.load(Relaxed) == key).then_some((slot, entry))
        })
    }

    #[inline(always)]
    pub(super) fn find(&self, key: u64) -> Option<&Matches> {
        self.look_up(key)?.1
    }

    /// The slot in which `bind` would put them, if any.
    pub(super) fn slot_for(&self, key: u64, entry: &Matches) -> Option<usize> {
        let (slot, taken) = self.look_up(key)?;
        (taken.is_none() && entry.view.key.load(Relaxed) == 0).then_some(slot)
    }

    /// # Safety
    /// No other thread is binding, and `entry` stays in place until `clear`.
    pub(super) unsafe fn bind(&self, key: u64, entry: &Matches) {
        if let Some(slot) = self.slot_for(key, entry) {
            entry.view.key.store(key, Relaxed);
            self.used.fetch_or(1 << slot, Relaxed);
            // A loop hands this back as a pointer to the whole entry.
            self.slots[slot].store(ptr::from_ref(entry).cast_mut().cast(), Release);
        }
    }

    pub(super) fn clear(&mut self) {
        for slot in ones(std::mem::take(self.used.get_mut())) {
            // SAFETY: the promise made to `bind`.
            unsafe { &*std::mem::take(self.slots[slot].get_mut()) }.key.store(0, Relaxed);
        }
    }
}
