//! The primitives of every change to components: a slot is occupied, attached, detached and vacated.

use std::hint::cold_path;
use std::ops::{Deref, DerefMut};

use super::column::{Cause, PageRecord, Place};
use super::{Changes, Claim, Directory, Entities, Entity, Flags, Store, TypeId};
use crate::base::{Mask, PAGE, Result, ValueDesc, prefetch};

/// How many bytes past a new value are fetched for the values that may follow it.
const PREFETCH_DISTANCE: usize = 256;

/// How much a call that changes a store at once takes on. It leaves the rest to a fuller one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Only what takes no call and cannot panic, and so needs no stack frame.
    Leaf,
    /// Pools, crowded blocks and destructors too.
    Usual,
}

/// A place in a column, with all else that a change to it must keep up to date.
pub(super) struct Slot<'a> {
    place: Place<'a>,
    changes: &'a mut Changes,
    pending: &'a mut usize,
    entities: &'a mut Entities,
    directory: &'a mut Directory,
}

/// The caller's latest reservation, while that is open and was made at once. Else `id` is no type.
#[derive(Clone, Copy, Default)]
pub(super) struct Reservation {
    entity: Entity,
    id: TypeId,
    value: *mut u8,
}

impl<'a> Deref for Slot<'a> {
    type Target = Place<'a>;

    #[inline(always)]
    fn deref(&self) -> &Place<'a> {
        &self.place
    }
}

impl DerefMut for Slot<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.place
    }
}

impl Slot<'_> {
    /// Whether the column has none of `flags`. The code for those drops out of all that is inlined
    /// after this, so after a no, the slot must not be used.
    #[must_use]
    #[inline(always)]
    pub(super) fn rule_out(&mut self, flags: Flags) -> bool {
        let had = self.flags.intersects(flags);
        self.flags.remove(flags);
        !had
    }

    /// As `rule_out`, for a type that is known to be of the usual sort. Gives its callbacks too.
    #[inline(always)]
    pub(super) fn known_usual(mut self) -> (Self, ValueDesc) {
        debug_assert!(!self.flags.intersects(Flags::SPECIAL_ERASE));
        self.flags.remove(Flags::SPECIAL_ERASE);
        let ops = **self.ops;
        (self, ops)
    }

    /// Gives a free index a slot, for which there is room. With a claim it stays unseen; without one
    /// it is attached at once.
    #[inline(always)]
    fn occupy(&mut self, claim: Option<Claim>) -> *mut u8 {
        // The bits go first, which frees their registers for the rest.
        match claim {
            Some(claim) => self.claim(claim),
            None => self.show(),
        }
        if self.is_crowded() {
            self.directory.set(self.place.index, *self.place.rank, true);
        }
        let value = self.place.occupy(claim.is_none());
        // New entities fill slots in a row, and a write to a cold line holds up all that follow it.
        prefetch(value.wrapping_add(PREFETCH_DISTANCE));
        value
    }

    #[inline(always)]
    pub(super) fn claim(&mut self, claim: Claim) {
        let index = self.index;
        self.claims(claim).set(index);
        *self.pending += 1;
    }

    #[inline(always)]
    pub(super) fn unclaim(&mut self, claim: Claim) {
        let index = self.index;
        debug_assert!(self.claims(claim).has(index));
        self.claims(claim).unset(index);
        *self.pending -= 1;
    }

    #[inline(always)]
    fn show(&mut self) {
        let index = self.index;
        self.place.set_live(true);
        if self.flags.intersects(Flags::CLEANUP) {
            // SAFETY: a block with an open page exists.
            unsafe { self.entities.mark_for_cleanup_unchecked(index) };
        }
        let cause = if self.changes.newest() == index { Cause::Lifetime } else { Cause::Edit };
        self.place.touch(self.changes.note_at(index), cause);
    }

    #[inline(always)]
    fn hide(&mut self, cause: Cause) {
        self.place.set_live(false);
        self.place.touch(self.changes.note_at(self.place.index), cause);
    }

    /// Makes the value of an occupied index a component.
    #[inline(always)]
    pub(super) fn attach(&mut self) {
        self.show();
        self.place.update_ticket(true);
    }

    /// Makes a component unseen. Its index stays occupied.
    #[inline(always)]
    pub(super) fn detach(&mut self, cause: Cause) {
        self.hide(cause);
        self.place.update_ticket(false);
    }

    /// Detaches a component that is not packed, and holds its slot for its value to be destroyed.
    #[inline(always)]
    pub(super) fn hold_unseen(&mut self, cause: Cause) -> *mut u8 {
        self.claim(Claim::Held);
        self.detach(cause);
        self.value()
    }

    /// Detaches and vacates a component in one go. It answers as `vacate` does.
    #[must_use]
    #[inline(always)]
    pub(super) fn remove(mut self, cause: Cause) -> bool {
        self.hide(cause);
        self.vacate(true)
    }

    /// Frees an index as `Place::vacate` does, and says whether that left its page empty.
    #[must_use]
    #[inline(always)]
    pub(super) fn vacate(mut self, was_live: bool) -> bool {
        if self.is_crowded() {
            self.directory.set(self.place.index, *self.place.rank, false);
        }
        self.place.vacate(was_live);
        self.page().occupied == 0
    }

    /// The same, with one test for a plain page in place of those for a crowd and a pool.
    #[must_use]
    #[inline(always)]
    pub(super) fn vacate_likely_plain(mut self, was_live: bool) -> bool {
        // Each call is compiled with the answer known.
        if self.is_plain() {
            return self.vacate(was_live);
        }
        cold_path();
        self.vacate(was_live)
    }
}

impl Store {
    /// Nothing if there is no such type, or the index's page is closed or, for a leaf, not plain.
    #[inline(always)]
    fn find_slot(&mut self, id: TypeId, index: usize, reach: Reach) -> Option<Slot<'_>> {
        let Self { columns, changes, pending, entities, directory, .. } = self;
        let place = columns.get_mut(id.wrapping_sub(1) as usize)?.place_within(index, reach)?;
        Some(Slot { place, changes, pending, entities, directory })
    }

    /// As `find_slot`, with `flags` ruled out. For a leaf so are `more`.
    #[inline(always)]
    pub(super) fn slot_within(
        &mut self,
        (id, index): (TypeId, usize),
        reach: Reach,
        (flags, more): (Flags, Flags),
    ) -> Option<Slot<'_>> {
        let flags = if reach == Reach::Leaf { flags | more } else { flags };
        // First, so that a type which is refused spends nothing on finding its page.
        self.find_column(id).filter(|column| !column.flags.intersects(flags))?;
        let mut slot = self.find_slot(id, index, reach)?;
        slot.rule_out(flags).then_some(slot)
    }

    /// As `slot`, without the search.
    ///
    /// # Safety
    /// `record` is where the type's open page for the index is now.
    #[inline(always)]
    pub(super) unsafe fn slot_at(
        &mut self,
        id: TypeId,
        record: *mut PageRecord,
        index: usize,
    ) -> Slot<'_> {
        let Self { columns, changes, pending, entities, directory, .. } = self;
        // SAFETY: the caller's promise, so the type exists.
        let place = unsafe { columns.get_unchecked_mut(id as usize - 1).place_at(record, index) };
        Slot { place, changes, pending, entities, directory }
    }

    /// The slot of an index whose page is open.
    #[inline(always)]
    pub(super) fn slot(&mut self, id: TypeId, index: usize) -> Slot<'_> {
        self.find_slot(id, index, Reach::Usual).expect("the page is open")
    }

    /// Gives a living entity a slot if that is all there is to it: nothing is pending, the type is
    /// of the usual sort, and the memory is there. `claim` is as for `occupy`.
    ///
    /// # Safety
    /// As for `occupy`, except that the type may be any.
    #[inline(always)]
    pub(crate) unsafe fn occupy_at_once(
        &mut self,
        entity: Entity,
        id: TypeId,
        claim: Option<Claim>,
        reach: Reach,
    ) -> Option<*mut u8> {
        let refused = if claim.is_none() { Flags::NEEDS_COMMIT } else { Flags::empty() };
        let cleanup = if claim.is_none() { Flags::CLEANUP } else { Flags::empty() };
        if !self.is_idle() || !self.entities.is_newest_or_alive(entity) {
            return None;
        }
        let ruled_out = (Flags::UNUSUAL | refused, cleanup);
        let mut slot = self.slot_within((id, entity.index()), reach, ruled_out)?;
        if !slot.can_be_set() || !slot.has_room() {
            return None;
        }
        let value = slot.occupy(claim);
        if claim == Some(Claim::Reserved) {
            self.reservation = Reservation { entity, id, value };
        }
        Some(value)
    }

    /// Attaches the value in the caller's reserved slot if nothing else is pending, and the type is
    /// of the usual sort. For a leaf it has no add hooks; otherwise the caller runs those.
    ///
    /// # Safety
    /// If the slot is reserved, its value is built.
    #[inline(always)]
    pub(crate) unsafe fn commit_at_once(
        &mut self,
        entity: Entity,
        id: TypeId,
        reach: Reach,
    ) -> Option<*mut u8> {
        let Reservation { entity: owner, id: reserved, value } = self.reservation;
        // The end of the entity would be pending too.
        if self.pending != 1 || (owner, reserved) != (entity, id) {
            return None;
        }
        let ruled_out = (Flags::UNUSUAL, Flags::ADD_HOOKS);
        let mut slot = self.slot_within((id, entity.index()), reach, ruled_out)?;
        slot.unclaim(Claim::Reserved);
        slot.attach();
        self.reservation.id = 0;
        Some(value)
    }

    /// Gives a free index of a prepared block a slot. With a claim it stays unseen; without one it
    /// is attached at once. `expected` says that the block's kind has this type. A failure changes
    /// nothing.
    ///
    /// # Safety
    /// Without a claim the type is bytewise, and the value is written before anything reads it.
    #[inline(always)]
    pub(crate) unsafe fn occupy(
        &mut self,
        id: TypeId,
        index: usize,
        expected: bool,
        claim: Option<Claim>,
    ) -> Result<*mut u8> {
        if let Some(mut slot) = self.find_slot(id, index, Reach::Usual)
            && slot.rule_out(Flags::UNUSUAL)
            && slot.has_room()
        {
            return Ok(slot.occupy(claim));
        }
        self.make_room_and_occupy(id, index, expected, claim)
    }

    #[inline(never)]
    fn make_room_and_occupy(
        &mut self,
        id: TypeId,
        index: usize,
        expected: bool,
        claim: Option<Claim>,
    ) -> Result<*mut u8> {
        let block = index / PAGE;
        self.make_room_for_side_data(id, index)?;
        self.open_page(id, block, expected)?;
        let made = self.column_mut(id).make_room(block);
        made.inspect_err(|_| self.undo_open_page(id, block))?;
        let value = self.slot(id, index).occupy(claim);
        if claim.is_none() {
            self.attach_side_data(id, index);
        }
        Ok(value)
    }

    /// Makes the value in a held slot a component.
    #[inline(always)]
    pub(super) fn attach_held(&mut self, id: TypeId, index: usize) {
        let mut slot = self.slot(id, index);
        slot.unclaim(Claim::Held);
        slot.attach();
        self.attach_side_data(id, index);
    }

    pub(super) fn cause_of_removal(&self, index: usize) -> Cause {
        if self.entities.is_dying(index) { Cause::Lifetime } else { Cause::Edit }
    }

    /// Detaches and vacates a component whose value needs neither destroying nor moving.
    #[inline(never)]
    pub(super) fn remove_plain(&mut self, id: TypeId, index: usize, was_seen: bool) {
        debug_assert!(!self.column(id).flags.intersects(Flags::DESTRUCTOR | Flags::PACKED));
        let cause = self.cause_of_removal(index);
        if self.slot(id, index).remove(cause) {
            self.leave_page(id, index);
        }
        self.detach_side_data(id, index, was_seen);
    }

    /// Detaches and vacates all of a type's components in a block, if that takes only their bits. Says
    /// whether it did.
    pub(crate) fn remove_page_at_once(&mut self, id: TypeId, block: usize) -> bool {
        let (is_idle, ruled_out) = (self.is_idle(), (Flags::SPECIAL_ERASE, Flags::DESTRUCTOR));
        let found = self.slot_within((id, block * PAGE), Reach::Leaf, ruled_out);
        // A loop is told the index of a lone change, and must be told it in every layout.
        let found = found.filter(|slot| is_idle && slot.place.page().occupied > 1);
        let Some(mut slot) = found else { return false };
        slot.place.vacate_page();
        slot.place.touch(slot.changes.note(), Cause::Edit);
        self.park_or_close_page(id, block);
        true
    }

    /// Gives living entities of one block a component each, with nothing built. It is for a store
    /// that nobody uses yet, and a type that is not packed and has nothing in the block.
    pub(super) fn attach_all(&mut self, id: TypeId, block: usize, indices: Mask) -> Result {
        let has_type = |kind| self.entities.types_of_kind(kind).binary_search(&id).is_ok();
        let expected = self.entities.owner_of(block).is_some_and(has_type);
        let column = &mut self.columns[id as usize - 1];
        column.fill_page(block, indices, (&self.entities, expected))?;
        self.directory.add_type(block, id, &mut self.columns)
    }

    /// Passes a claimed slot between the caller and the call in progress.
    #[inline(always)]
    pub(crate) fn pass_claim(&mut self, id: TypeId, index: usize, from: Claim, to: Claim) {
        self.reservation.id = 0;
        let mut slot = self.slot(id, index);
        slot.unclaim(from);
        slot.claim(to);
    }

    /// Holds the slot that the caller has reserved for an entity, alive or not. Says whether there is one.
    #[inline(always)]
    pub(crate) fn take_reservation(&mut self, id: TypeId, entity: Entity) -> bool {
        let Some(mut slot) = self.find_slot(id, entity.index(), Reach::Usual) else { return false };
        let is_reserved = slot.claims(Claim::Reserved).has(entity.index())
            && (slot.entities.is_newest_or_alive(entity)
                || slot.entities.occupant(entity.index()) == entity);
        if is_reserved {
            slot.unclaim(Claim::Reserved);
            slot.claim(Claim::Held);
            self.reservation.id = 0;
        }
        is_reserved
    }

    /// Gives up a slot in which nothing is built: one that is held, or was attached unset.
    #[cold]
    pub(crate) fn give_up(&mut self, id: TypeId, index: usize) {
        let column = self.column_mut(id);
        if column.is_live(index) {
            self.remove_plain(id, index, false);
        } else {
            if column.is_packed() {
                column.tickets.release(column.slot(index));
            }
            self.detach_side_data(id, index, false);
            self.free_held(id, index, Flags::empty());
            self.release_if_orphaned(index);
        }
        self.close_if_parked(id, index / PAGE);
    }

    /// Frees a held slot whose value is gone. Its column has none of `ruled_out`.
    #[inline(always)]
    pub(super) fn free_held(&mut self, id: TypeId, index: usize, ruled_out: Flags) {
        let mut slot = self.slot(id, index);
        debug_assert!(!slot.flags.intersects(ruled_out));
        slot.flags.remove(ruled_out);
        slot.unclaim(Claim::Held);
        if slot.vacate(false) {
            cold_path();
            self.leave_page(id, index);
        }
    }

    /// Frees the index of an entity that died while slots of it were claimed, once none is.
    #[inline(always)]
    pub(super) fn release_if_orphaned(&mut self, index: usize) {
        if self.entities.is_orphaned(index) && self.first_claimed(index).is_none() {
            if self.entities.release(index) {
                self.close_parked_pages_in(index / PAGE);
            }
            self.pending -= 1;
        }
    }
}
