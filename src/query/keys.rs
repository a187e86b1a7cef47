//! Shortcuts to kept matches, by an address that stands for their terms.
//!
//! A caller that has one need not look up any type. So they all go when a lookup might find another.

#![allow(unsafe_code, reason = "threads share the shortcuts")]

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use super::MatchesView;
use super::matches::Matches;
use crate::base::ones;

/// The most terms that a key can stand for.
pub(super) const MAX_KEYED_TERMS: usize = 8;
const SLOTS: usize = u64::BITS as usize;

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

    /// # Safety
    /// No other thread is binding, and `entry` stays in place until `clear`.
    pub(super) unsafe fn bind(&self, key: u64, entry: &Matches) {
        let slot = (key.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOTS.ilog2())) as usize;
        if self.slots[slot].load(Relaxed).is_null() && entry.view.key.load(Relaxed) == 0 {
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
