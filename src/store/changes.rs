//! The count of structural changes, and enough about the latest for a loop to tell that they have
//! left its matches alone.

use std::sync::atomic::Ordering::Relaxed;

use super::view::{ChangesView, VIEW_VERSION};

const NO_INDEX: u32 = u32::MAX;

/// The view comes first, so that a pointer to this is one to its view.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Changes {
    view: ChangesView,
    /// The count after the latest change that was to no type in particular.
    general_at: u64,
    /// The count after the first change since a type was last registered.
    registered_at: u64,
    /// The index of the entity that was created last. What it is given counts as part of that.
    newest: u32,
}

impl Changes {
    pub(super) fn new() -> Self {
        let view = ChangesView {
            count: 0,
            index: NO_INDEX,
            version: VIEW_VERSION,
            streak_began: 0,
            ask_before: 0.into(),
        };
        Self { view, general_at: 0, registered_at: 0, newest: NO_INDEX }
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> u64 {
        self.view.count
    }

    /// Records a change to one entity that has moved no other's values. Returns the new count.
    #[inline(always)]
    pub(super) fn note_at(&mut self, index: usize) -> u64 {
        if self.view.index != index as u32 {
            (self.view.index, self.view.streak_began) = (index as u32, self.view.count);
        }
        self.view.count += 1;
        self.view.count
    }

    /// Records a change to any number of entities.
    pub(super) fn note(&mut self) -> u64 {
        self.note_at(NO_INDEX as usize)
    }

    /// For a free index that is about to get an entity. It may be that of the one that last changed.
    #[inline(always)]
    pub(super) fn note_birth(&mut self, index: usize) {
        (self.view.index, self.view.streak_began, self.newest) =
            (index as u32, self.view.count, index as u32);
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
        self.registered_at = self.view.count + 1;
    }

    /// Whether a change since the count was `seen` may have been to a type that did not exist then.
    #[inline(always)]
    pub(crate) fn may_have_new_types(&self, seen: u64) -> bool {
        self.registered_at > seen
    }

    /// After the next change, no running loop goes on by `ChangesView` alone.
    pub(crate) fn make_loops_ask(&self) {
        self.view.ask_before.store(self.view.count + 1, Relaxed);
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
        (self.view.streak_began <= seen && self.view.index != NO_INDEX)
            .then_some(self.view.index as usize)
    }
}
