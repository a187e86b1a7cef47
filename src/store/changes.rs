//! The count of structural changes, and enough about the latest for a loop to tell that they have
//! left its matches alone.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::view::{ChangesView, VIEW_VERSION};

const NO_INDEX: u32 = u32::MAX;

/// It starts as a `ChangesView` does.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Changes {
    count: u64,
    /// Every change after `streak_began` was to the entity at this index alone.
    index: u32,
    version: u32,
    streak_began: u64,
    /// A loop that has not seen this count must ask whether it may go on.
    ask_before: AtomicU64,
    /// The count after the latest change that was to no type in particular.
    general_at: u64,
    /// The count after the first change since a type was last registered.
    registered_at: u64,
    /// The index of the entity that was created last. What it is given counts as part of that.
    newest: u32,
}

const _: () = {
    assert!(offset_of!(Changes, index) == offset_of!(ChangesView, index));
    assert!(offset_of!(Changes, version) == offset_of!(ChangesView, version));
    assert!(offset_of!(Changes, streak_began) == offset_of!(ChangesView, streak_began));
    assert!(offset_of!(Changes, ask_before) == offset_of!(ChangesView, ask_before));
};

impl Changes {
    pub(super) fn new() -> Self {
        Self {
            count: 0,
            version: VIEW_VERSION,
            index: NO_INDEX,
            streak_began: 0,
            ask_before: 0.into(),
            general_at: 0,
            registered_at: 0,
            newest: NO_INDEX,
        }
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// Records a change to one entity that has moved no other's values. Returns the new count.
    #[inline(always)]
    pub(super) fn note_at(&mut self, index: usize) -> u64 {
        if self.index != index as u32 {
            (self.index, self.streak_began) = (index as u32, self.count);
        }
        self.count += 1;
        self.count
    }

    /// Records a change to any number of entities.
    pub(super) fn note(&mut self) -> u64 {
        self.note_at(NO_INDEX as usize)
    }

    /// For a free index that is about to get an entity. It may be that of the one that last changed.
    #[inline(always)]
    pub(super) fn note_birth(&mut self, index: usize) {
        (self.index, self.streak_began, self.newest) = (index as u32, self.count, index as u32);
    }

    /// It may be any number.
    #[inline(always)]
    pub(crate) fn newest(&self) -> usize {
        self.newest as usize
    }

    /// Records a change to no type in particular.
    pub(super) fn note_general(&mut self) {
        self.make_loops_ask();
        self.general_at = self.note();
    }

    /// A loop may have a term for the new type that says "no such type".
    pub(super) fn note_registration(&mut self) {
        self.make_loops_ask();
        self.registered_at = self.count + 1;
    }

    /// Whether a change since the count was `seen` may have been to a type that did not exist then.
    #[inline(always)]
    pub(crate) fn may_have_new_types(&self, seen: u64) -> bool {
        self.registered_at > seen
    }

    /// After the next change, no running loop goes on by `ChangesView` alone.
    pub(crate) fn make_loops_ask(&self) {
        self.ask_before.store(self.count + 1, Relaxed);
    }

    /// Whether each change since the count was `seen` shows in some column's `changed_at`, or is
    /// the end of an entity.
    #[inline(always)]
    pub(crate) fn are_specific(&self, seen: u64) -> bool {
        self.general_at <= seen
    }

    /// The index, if they were all to one entity.
    #[inline(always)]
    pub(crate) fn only_index(&self, seen: u64) -> Option<usize> {
        (self.streak_began <= seen && self.index != NO_INDEX).then_some(self.index as usize)
    }
}
