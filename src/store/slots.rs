//! The primitives of every change: entities come and go, and slots are occupied, attached, detached
//! and vacated.

use std::hint::cold_path;

use super::column::PageId;
use super::{Claim, Entity, Flags, Receipt, Store, TypeId, Vacancy};
use crate::base::{Error, Mask, PAGE, Result, require};

impl Store {
    /// Picks the index for an entity with these types, and changes nothing that can be seen.
    #[inline(always)]
    pub(crate) fn find_vacancy(&mut self, types: &[TypeId]) -> Result<Vacancy> {
        let found = self.entities.find_vacancy(types);
        if !found.is_ok_and(Vacancy::is_ready)
            && self.view.block_count != self.entities.views().len()
        {
            self.publish_tables();
        }
        let vacancy = found?;
        // The lab has no loops, so nobody asks when its entities were created.
        if vacancy.is_ready() || !self.entities.is_counting() {
            self.spawn_ticks.prepare(vacancy.index / PAGE)?;
        }
        Ok(vacancy)
    }

    #[inline(always)]
    pub(crate) fn create_at(&mut self, vacancy: Vacancy) -> Entity {
        if vacancy.is_ready() || !self.entities.is_counting() {
            self.spawn_ticks.record(vacancy.index);
        }
        self.entities.take(vacancy)
    }

    /// Undoes the creation of the newest entity, which nobody has seen. Its slots are only held.
    #[cold]
    pub(crate) fn take_back(&mut self, entity: Entity, receipt: Receipt) {
        while let Some(id) = self.first_claimed(entity.index()) {
            self.give_up(id, entity.index());
        }
        self.entities.take_back(receipt);
    }

    pub(super) fn prepare_entities(&mut self, count: usize) -> Result {
        let (ticks, is_counting) = (&mut self.spawn_ticks, self.entities.is_counting());
        let prepare = |block| if is_counting { Ok(()) } else { ticks.prepare(block) };
        let reserved = self.entities.reserve(count, prepare);
        self.publish_tables();
        reserved
    }

    /// After this, `count` bare entities need no allocation. A failure keeps nothing that it took.
    pub(crate) fn reserve_entities(&mut self, count: usize) -> Result {
        self.prepare_entities(count).inspect_err(|_| self.trim_entities())
    }

    /// Makes room for `total` entities in all.
    pub(crate) fn hint_capacity(&mut self, total: usize) -> Result {
        self.reserve_entities(total.saturating_sub(self.entities.len()))?;
        self.capacity_hint = self.capacity_hint.max(total);
        Ok(())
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
        let page = match self.column(id).open_page_in(index / PAGE) {
            Some(page) => page,
            None => self.open_page(id, index / PAGE, expected)?,
        };
        let column = &mut self.columns[id.wrapping_sub(1) as usize];
        let value = match column.occupy(page, index) {
            Ok(value) => value,
            Err(error) => return Err(self.undo_open_page(id, index / PAGE, error)),
        };
        if column.page_at(page).crowded {
            self.directory.set(index, column.rank, true);
        }
        if column.flags.contains(Flags::SANITIZED) {
            column.sanitize(page, index, true);
        }
        match claim {
            Some(claim) => {
                column.claims_of(page, claim).set(index);
                self.pending += 1;
            }
            None => self.attach(id, page, index),
        }
        Ok(value)
    }

    #[cold]
    #[inline(never)]
    fn open_page(&mut self, id: TypeId, block: usize, expected: bool) -> Result<PageId> {
        let (generations, blocks) =
            (self.entities.generations_address(block), self.entities.block_count());
        let opened = self.column_mut(id).open_page(block, generations, expected, blocks);
        let listed = opened.and_then(|page| {
            let listed = self.directory.add_type(block, id, &mut self.columns);
            listed.map(|()| page).inspect_err(|_| self.column_mut(id).close_page(block))
        });
        listed.inspect_err(|_| self.trim_column(id))
    }

    #[cold]
    #[inline(never)]
    fn undo_open_page(&mut self, id: TypeId, block: usize, error: Error) -> Error {
        if self.column(id).occupied_in(block).is_empty() {
            self.close_page(id, block);
            self.trim_column(id);
        }
        error
    }

    #[cold]
    #[inline(never)]
    fn close_page(&mut self, id: TypeId, block: usize) {
        self.column_mut(id).close_page(block);
        self.directory.remove_type(block, id);
    }

    /// Makes the value of an occupied index a component.
    #[inline(always)]
    pub(super) fn attach(&mut self, id: TypeId, page: PageId, index: usize) {
        let column = &mut self.columns[id.wrapping_sub(1) as usize];
        column.show(page, index);
        self.changes += 1;
        column.changed_at = self.changes;
        if column.flags.intersects(Flags::CLEANUP | Flags::SIDE_DATA) {
            if column.flags.contains(Flags::SIDE_DATA) {
                self.side.attach(id, index);
            }
            if column.flags.intersects(Flags::CLEANUP) {
                self.mark_for_cleanup(index);
            }
        }
    }

    /// Makes a component unseen. Its index stays occupied.
    #[inline(always)]
    pub(super) fn detach(&mut self, id: TypeId, page: PageId, index: usize) {
        let column = &mut self.columns[id.wrapping_sub(1) as usize];
        column.hide(page, index);
        self.changes += 1;
        column.changed_at = self.changes;
        if column.flags.contains(Flags::SIDE_DATA) {
            self.detach_side_data(id, index);
        }
    }

    /// Frees an index that is neither live nor claimed any more.
    #[inline(always)]
    pub(super) fn vacate(&mut self, id: TypeId, page: PageId, index: usize) {
        let column = &mut self.columns[id.wrapping_sub(1) as usize];
        if column.flags.contains(Flags::SANITIZED) {
            column.sanitize(page, index, false);
        }
        column.vacate(page, index);
        let page = column.page_at(page);
        if page.crowded {
            self.directory.set(index, column.rank, false);
        }
        if page.occupied == 0 {
            self.close_page(id, index / PAGE);
        }
    }

    /// Detaches and vacates a component whose value needs neither destroying nor moving.
    #[inline(always)]
    pub(super) fn remove_plain(&mut self, id: TypeId, page: PageId, index: usize) {
        debug_assert!(!self.column(id).flags.intersects(Flags::DESTRUCTOR | Flags::PACKED));
        self.detach(id, page, index);
        self.vacate(id, page, index);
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

    /// Detaches and vacates all of an entity's components, none of which needs cleanup.
    #[inline(always)]
    fn detach_all(&mut self, index: usize) {
        let (block, now) = (index / PAGE, self.changes);
        let mut has_more = self.directory.is_crowded(block);
        for &id in self.directory.listed(block) {
            let column = &mut self.columns[usize::from(id) - 1];
            has_more |= column.free_if_live(index, now);
        }
        if has_more {
            self.detach_the_rest(index);
        }
    }

    #[inline(never)]
    fn detach_the_rest(&mut self, index: usize) {
        let mut next = Some(0);
        while let Some(rank) = next {
            let types = self.types_from(index, rank);
            types.ids().for_each(|id| self.remove_plain(id, self.column(id).page_of(index), index));
            next = types.next_rank();
        }
    }

    /// Ends a living entity, and those of its components that are left, which need no cleanup. Its
    /// index stays taken while any of its slots is claimed.
    #[inline(always)]
    pub(crate) fn destroy(&mut self, index: usize) {
        assert!(!self.entities.needs_cleanup(index));
        self.changes += 1;
        self.detach_all(index);
        self.entities.kill(index, self.pending == 0 || self.first_claimed(index).is_none());
    }

    #[inline(always)]
    pub(crate) fn needs_cleanup(&self, index: usize) -> bool {
        self.entities.needs_cleanup(index)
    }

    #[inline(always)]
    pub(crate) fn mark_for_cleanup(&mut self, index: usize) {
        self.entities.cleanup_in(index / PAGE).set(index);
    }

    /// Until `end_cleanup`, the entity refuses changes.
    #[inline(always)]
    pub(crate) fn begin_cleanup(&mut self, index: usize) {
        debug_assert!(!self.entities.is_dying(index));
        self.mark_for_cleanup(index);
        self.entities.set_dying(index, true);
        self.pending += 1;
    }

    /// Says that the entity has only plain components left, and takes it out of the side tables.
    #[inline(always)]
    pub(crate) fn end_cleanup(&mut self, index: usize) {
        self.side.erase(index);
        self.entities.set_dying(index, false);
        self.entities.cleanup_in(index / PAGE).unset(index);
        self.pending -= 1;
    }

    /// Checks that `entity` is alive, and that nothing is taking it apart.
    #[inline(always)]
    pub(crate) fn check_changeable(&self, entity: Entity) -> Result {
        self.entities.check(entity)?;
        require(self.pending == 0 || !self.entities.is_dying(entity.index()), Error::Busy)
    }

    /// Passes a claimed slot between the caller and the call in progress.
    #[inline(always)]
    pub(crate) fn pass_claim(&mut self, id: TypeId, index: usize, from: Claim, to: Claim) {
        let column = self.column_mut(id);
        let page = column.page_of(index);
        debug_assert!(column.claim(index) == Some(from));
        column.claims_of(page, from).unset(index);
        column.claims_of(page, to).set(index);
    }

    /// The entity, alive or not, for which the caller has reserved a slot at this index.
    #[inline(always)]
    pub(crate) fn reserved_for(&self, id: TypeId, index: usize) -> Result<Entity> {
        let is_reserved = self.checked_column(id)?.claim(index) == Some(Claim::Reserved);
        require(is_reserved, Error::InvalidArgument).map(|()| self.entities.occupant(index))
    }

    /// Gives up a slot in which nothing is built: one that is held, or was attached unset.
    #[cold]
    pub(crate) fn give_up(&mut self, id: TypeId, index: usize) {
        let column = self.column_mut(id);
        let page = column.page_of(index);
        if column.is_live(index) {
            return self.remove_plain(id, page, index);
        }
        if column.is_packed() {
            column.tickets.release(column.slot(index));
        }
        self.detach_side_data(id, index);
        self.free_held(id, index);
    }

    /// Frees a held slot whose value is gone, and its index too if the entity died meanwhile.
    #[inline(always)]
    pub(super) fn free_held(&mut self, id: TypeId, index: usize) {
        let column = self.column_mut(id);
        let page = column.page_of(index);
        debug_assert!(column.claim(index) == Some(Claim::Held));
        column.claims_of(page, Claim::Held).unset(index);
        self.pending -= 1;
        self.vacate(id, page, index);
        if self.entities.at(index).is_none() {
            cold_path();
            if self.entities.is_taken(index) && self.first_claimed(index).is_none() {
                self.entities.release(index);
            }
        }
    }
}
