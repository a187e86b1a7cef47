//! Marking components as changed, finding the marks, and consuming them.
//!
//! A visit consumes its marks when it ends, so what a body does to the entity that it is given does
//! not wake its own reader. A frozen world only notes marks and visits, and settles them later.

use std::sync::atomic::Ordering::Relaxed;

use super::{Activity, Interest, Reader, ReaderId};
use crate::base::{Error, Mask, PAGE, Result};
use crate::store::{Entity, Reach, Store, StoreAccess, TypeId};

impl Reader {
    /// A reader that compares finds a write by itself, unless the mark is `forced`.
    #[inline(always)]
    fn takes_mark(&self, forced: bool) -> bool {
        self.interest == Interest::Changes && (forced || self.copies.is_none())
    }

    /// Says whether the index is covered.
    #[inline(always)]
    fn end_visit(&mut self, index: usize, by_system: bool) -> bool {
        let Some(mut place) = self.marks.at(index) else { return false };
        place.unmark();
        if by_system {
            place.note_visit();
            self.owner.is_simulated.store(true, Relaxed);
        }
        true
    }

    /// Of 64 blocks, those in which it may have anything to see.
    #[inline(always)]
    pub(crate) fn candidates(&self, word: usize) -> u64 {
        if self.copies.is_some() { u64::MAX } else { self.marks.candidates(word) }
    }

    /// Those of some live components of a block that it has yet to see.
    #[inline(always)]
    pub(crate) fn unread_among(&self, store: &Store, block: usize, among: Mask) -> Mask {
        // What slices find must not depend on how far the others have come.
        let readers = &store.side.readers;
        let with_deferred = readers.is_touched.load(Relaxed) && !readers.activity.in_section;
        let marked = among & self.marks.unread_in(block, with_deferred);
        match &self.copies {
            Some(copies) => {
                marked | copies.differing(store.column(self.id), block, among & !marked)
            }
            None => marked,
        }
    }
}

impl Store {
    #[inline(always)]
    pub(in crate::store) fn has_readers(&self) -> bool {
        !self.side.readers.all.is_empty()
    }

    /// The reader of a type's adds or changes: that one, or its stand-in for a child type.
    #[inline(always)]
    pub(crate) fn reader_for(&self, number: ReaderId, id: TypeId) -> Option<(ReaderId, &Reader)> {
        match self.side.readers.get(number).filter(|it| it.sees_adds())? {
            reader if reader.id == id => Some((number, reader)),
            _ => self.reader_of_child(number, id),
        }
    }

    #[inline(never)]
    fn reader_of_child(&self, base: ReaderId, id: TypeId) -> Option<(ReaderId, &Reader)> {
        self.side.readers.of_type(id).find(|(_, it)| it.base == base)
    }

    /// As `mark`, unless commands are being applied or the type's updates are observed. Says whether
    /// it has marked all that it should. A leaf marks for one reader only, which saves it many registers.
    #[inline(always)]
    pub(crate) fn mark_at_once(
        &mut self,
        entity: Entity,
        id: TypeId,
        forced: bool,
        reach: Reach,
    ) -> bool {
        let holds = self.find_column(id).is_some_and(|column| column.holds(entity));
        let readers = &mut self.side.readers;
        if !holds || readers.activity.in_commands {
            return false;
        }
        let mut next = readers.first_of(id);
        while let Some(reader) = readers.get_mut(next) {
            if reader.takes_mark(forced) {
                let Some(mut place) = reader.marks.at(entity.index()) else { return false };
                place.mark();
            } else if reader.interest == Interest::DeferredUpdates {
                return false;
            }
            next = reader.next;
            if reach == Reach::Leaf {
                return next == 0;
            }
        }
        true
    }

    /// As `consume`, if that only takes a bit or two. Says whether it did.
    #[inline(always)]
    pub(crate) fn consume_at_once(&mut self, number: ReaderId, id: TypeId, index: usize) -> bool {
        let Activity { in_system, in_commands, .. } = self.side.readers.activity;
        // The first visit in a system has more to do.
        if in_system && (in_commands || !self.has_unsettled_marks() || !self.is_live(id, index)) {
            return false;
        }
        let Some(reader) = self.side.readers.get_mut(number) else { return false };
        let is_simple = reader.id == id && reader.sees_adds() && reader.copies.is_none();
        is_simple && reader.end_visit(index, in_system)
    }

    #[inline(always)]
    fn is_live(&self, id: TypeId, index: usize) -> bool {
        self.find_column(id).is_some_and(|column| column.is_live(index))
    }

    /// Marks a live component of a frozen world. Several threads may at once.
    pub(crate) fn defer_mark(&self, id: TypeId, index: usize, forced: bool) {
        for (_, reader) in self.side.readers.of_type(id) {
            if reader.takes_mark(forced) || reader.interest == Interest::DeferredUpdates {
                reader.marks.defer(index);
                self.touch_readers();
            }
        }
    }

    fn touch_readers(&self) {
        if !self.side.readers.is_touched.load(Relaxed) {
            self.side.readers.is_touched.store(true, Relaxed);
        }
    }

    /// As `consume`, in a frozen world. Outside a parallel section it does nothing.
    pub(crate) fn defer_visit(&self, number: ReaderId, id: TypeId, index: usize) {
        if let Some((_, reader)) = self.reader_for(number, id)
            && self.side.readers.activity.in_section
            && self.column(id).is_live(index)
        {
            reader.marks.note_shared_visit(index);
            self.touch_readers();
        }
    }

    /// Whether any reader has visits or marks to settle.
    #[inline(always)]
    pub(crate) fn has_unsettled_marks(&self) -> bool {
        self.side.readers.is_touched.load(Relaxed)
    }

    /// Makes deferred marks ordinary ones, and forgets which entities were visited.
    #[inline(always)]
    pub(crate) fn settle_marks(&mut self) {
        if self.has_unsettled_marks() {
            self.side.readers.all.iter_mut().flatten().for_each(|it| it.marks.settle(false));
            *self.side.readers.is_touched.get_mut() = false;
        }
    }

    /// Says whether a system's code is running. Returns what it said before.
    #[inline(always)]
    pub(crate) fn set_in_system(&mut self, in_system: bool) -> bool {
        std::mem::replace(&mut self.side.readers.activity.in_system, in_system)
    }

    /// While it is set, a mark leaves out the readers that have just visited its entity. Returns what
    /// it was before.
    pub(crate) fn set_in_commands(&mut self, in_commands: bool) -> bool {
        std::mem::replace(&mut self.side.readers.activity.in_commands, in_commands)
    }

    pub(crate) fn begin_section(&mut self) {
        self.settle_marks();
        self.side.readers.activity.in_section = true;
    }

    /// Takes the update with the lowest index from `start` on, of a reader of deferred ones.
    pub(crate) fn take_deferred_update(
        &mut self,
        number: ReaderId,
        start: usize,
    ) -> Option<Entity> {
        let reader = self
            .side
            .readers
            .get_mut(number)
            .filter(|it| it.interest == Interest::DeferredUpdates)?;
        let index = reader.marks.next_unread(start)?;
        reader.marks.covered(index).unmark();
        self.entities.at(index)
    }

    fn reader_of_removals(&self, number: ReaderId) -> Result<&Reader> {
        self.side
            .readers
            .get(number)
            .filter(|it| it.interest == Interest::Removals)
            .ok_or(Error::Stale)
    }

    /// How many removals are unread, and how many were lost.
    pub(crate) fn removal_counts(&self, number: ReaderId) -> Result<(usize, u64)> {
        self.reader_of_removals(number).map(|it| (it.removals.len(), it.removals.lost))
    }

    /// The oldest is at position zero.
    pub(crate) fn removal_at(&self, number: ReaderId, position: usize) -> Result<Entity> {
        self.reader_of_removals(number)?.removals.get(position).ok_or(Error::OutOfRange)
    }

    /// Takes the oldest removal. When none is left it answers `Done`, or once `Full` if any were lost.
    pub(crate) fn take_removal(&mut self, number: ReaderId) -> Result<Entity> {
        let components = self.column(self.reader_of_removals(number)?.id).len();
        let in_system = self.side.readers.activity.in_system;
        let Reader { owner, removals, .. } =
            self.side.readers.get_mut(number).expect("it was just found");
        if in_system {
            owner.is_simulated.store(true, Relaxed);
        }
        let end =
            |lost: &mut u64| if std::mem::take(lost) == 0 { Error::Done } else { Error::Full };
        removals.pop(components).ok_or_else(|| end(&mut removals.lost))
    }
}

impl StoreAccess<'_> {
    /// Marks a live component of a tracked type.
    pub(crate) fn mark(&mut self, id: TypeId, index: usize, forced: bool) {
        if self.side.readers.activity.in_commands {
            return self.reborrow().mark_for_command(id, index, forced);
        }
        self.side.readers.each_of_type(id, |reader| {
            if reader.takes_mark(forced) {
                reader.marks.mark(index);
            }
        });
    }

    #[inline(never)]
    fn mark_for_command(mut self, id: TypeId, index: usize, forced: bool) {
        let mut next = self.side.readers.first_of(id);
        while let Some(reader) = self.side.readers.get_mut(next) {
            let number = std::mem::replace(&mut next, reader.next);
            if reader.interest == Interest::Changes
                && reader.marks.visited_in(index / PAGE).has(index)
            {
                // Without the copy, it only sees the value once more.
                let _ = self.remember(number, id, index);
            } else if reader.takes_mark(forced) {
                reader.marks.mark(index);
            }
        }
    }

    /// Has a reader that compares take a component's value as seen.
    fn remember(&mut self, number: ReaderId, id: TypeId, index: usize) -> Result {
        self.with_copies(number, |copies, store| {
            copies.remember(store.column(id), &store.entities, index)
        })
        .unwrap_or(Ok(()))
    }

    /// Ends a visit: the reader has seen the component as it is now. After a failure to copy it, the
    /// reader sees it again.
    pub(crate) fn consume(&mut self, number: ReaderId, id: TypeId, index: usize) -> Result {
        let found = self.reader_for(number, id).filter(|_| self.column(id).is_live(index));
        let Some((number, _)) = found else { return Ok(()) };
        let store = &mut **self;
        let activity = store.side.readers.activity;
        let notes_visit = activity.in_system && !activity.in_commands;
        if notes_visit && !std::mem::replace(store.side.readers.is_touched.get_mut(), true) {
            // That ends a series of cached dispatches, so that the visits are settled after this system.
            store.changes.note_at(index);
        }
        let reader = store.side.readers.get_mut(number).expect("it was just found");
        reader.end_visit(index, notes_visit);
        if reader.copies.is_some() { self.remember(number, id, index) } else { Ok(()) }
    }

    /// Settles the marks made in a parallel section, and consumes its visits if it `succeeded`. They
    /// count as visited until `settle_marks`.
    pub(crate) fn end_section(&mut self, succeeded: bool) -> Result {
        self.side.readers.activity.in_section = false;
        let mut outcome = Ok(());
        let count = if self.has_unsettled_marks() { self.side.readers.all.len() } else { 0 };
        for number in 1..=count as ReaderId {
            let Some(reader) = self.side.readers.get_mut(number) else { continue };
            reader.marks.settle(succeeded);
            let (id, mut start) = (reader.id, 0);
            while let Some(marks) = self.side.readers.get(number).map(|it| &it.marks)
                && let Some(block) = marks.next_touched(start)
            {
                for index in marks.visited_in(block).indices(block) {
                    outcome = outcome.and(self.consume(number, id, index));
                }
                start = block + 1;
            }
        }
        outcome
    }
}
