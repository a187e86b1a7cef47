//! The count of structural changes, and enough about the latest for a loop to tell that they have
//! left its matches alone.

const NO_INDEX: usize = usize::MAX;

/// The count comes first, since loops read it through a pointer.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Changes {
    count: u64,
    /// Every change after `streak_began` was to the entity at this index alone.
    index: usize,
    streak_began: u64,
    /// The count after the latest change that was to no type in particular.
    general_at: u64,
}

impl Changes {
    pub(super) fn new() -> Self {
        Self { count: 0, index: NO_INDEX, streak_began: 0, general_at: 0 }
    }

    #[inline(always)]
    pub(crate) fn count(&self) -> u64 {
        self.count
    }

    /// Records a change to one entity that has moved no other's values. Returns the new count.
    #[inline(always)]
    pub(super) fn note_at(&mut self, index: usize) -> u64 {
        if self.index != index {
            (self.index, self.streak_began) = (index, self.count);
        }
        self.count += 1;
        self.count
    }

    /// Records a change to any number of entities.
    pub(super) fn note(&mut self) -> u64 {
        self.note_at(NO_INDEX)
    }

    /// For a new entity, which may have the index of the one that last changed.
    #[inline(always)]
    pub(super) fn end_streak(&mut self) {
        self.index = NO_INDEX;
    }

    /// Has the next change count as one to no type in particular.
    pub(super) fn expect_general(&mut self) {
        self.general_at = self.count + 1;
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
        (self.streak_began <= seen && self.index != NO_INDEX).then_some(self.index)
    }
}
