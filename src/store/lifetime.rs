//! Entities come and go.

use std::hint::cold_path;

use super::entities::{BARE, End};
use super::{Entity, MAX_ENTITIES, Receipt, Store, TypeId, Vacancy};
use crate::base::{Error, PAGE, Result, prefetch, require};

impl Store {
    /// Picks the index for an entity with these types, and changes nothing that can be seen.
    #[inline(always)]
    pub(crate) fn find_vacancy(&mut self, types: &[TypeId]) -> Result<Vacancy> {
        let found = self.entities.find_vacancy(types);
        if !found.is_ok_and(Vacancy::is_ready)
            && self.view.block_count != self.entities.views().len()
        {
            self.publish();
        }
        let vacancy = found?;
        // It is read last, and so would wait for its memory after the pages have waited for theirs.
        let generations = self.entities.generations_address(vacancy.index() / PAGE);
        prefetch(generations.wrapping_add(vacancy.index() % PAGE).cast());
        self.changes.note_birth(vacancy.index());
        self.spawn_ticks.prepare(vacancy.index() / PAGE, 1).map(|()| vacancy)
    }

    #[inline(always)]
    pub(crate) fn create_at(&mut self, vacancy: Vacancy) -> Entity {
        self.spawn_ticks.record(vacancy.index());
        self.entities.take(vacancy)
    }

    /// Creates an entity without components if a leaf can: nothing is pending, and a block is ready.
    #[inline(always)]
    pub(crate) fn create_as_leaf(&mut self) -> Option<Entity> {
        let Self { entities, spawn_ticks, changes, pending: 0, .. } = self else { return None };
        entities.take_ready(
            BARE,
            #[inline(always)]
            |block, offset| {
                let is_recorded = spawn_ticks.try_record(block, offset);
                if is_recorded {
                    changes.note_birth(block * PAGE + offset);
                }
                is_recorded
            },
        )
    }

    /// Refuses indices that would take more memory than the caller has agreed to.
    pub(crate) fn check_index_limit(&self, end: usize) -> Result {
        require(end <= self.index_limit.max(self.entities.block_count() * PAGE), Error::Limit)
    }

    pub(crate) fn set_index_limit(&mut self, limit: usize) -> Result {
        require(limit <= MAX_ENTITIES, Error::Limit).map(|()| self.index_limit = limit)
    }

    /// Gives back what a call on the entities took before it failed.
    fn publish_or_trim(&mut self, outcome: Result) -> Result {
        self.publish();
        outcome.inspect_err(|&error| {
            if error == Error::OutOfMemory {
                self.trim_entities()
            }
        })
    }

    /// Creates an entity with this very handle.
    pub(crate) fn create_chosen(&mut self, entity: Entity) -> Result {
        require(entity.generation() != 0, Error::InvalidArgument)?;
        self.check_index_limit(entity.index().saturating_add(1))?;
        let prepared = self
            .entities
            .prepare_chosen(entity)
            .and_then(|()| self.spawn_ticks.prepare(entity.block(), 1));
        self.publish_or_trim(prepared)?;
        self.spawn_ticks.record(entity.index());
        self.changes.note_birth(entity.index());
        self.entities.take_chosen(entity);
        Ok(())
    }

    pub(crate) fn reserve_indices(&mut self, first: usize, count: usize) -> Result {
        let end = first.saturating_add(count);
        self.check_index_limit(end)?;
        let reserved = if count == 0 { Ok(()) } else { self.entities.reserve_indices(first, end) };
        self.publish_or_trim(reserved)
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
        let reserved = self.entities.reserve(count, |block| self.spawn_ticks.prepare(block, count));
        self.publish();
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

    #[inline(always)]
    fn kill(&mut self, index: usize, end: End) {
        if self.entities.kill(index, end) {
            self.close_parked_pages_in(index / PAGE);
        }
    }

    /// Ends a living entity that needs no cleanup, while nothing is pending.
    #[inline(always)]
    pub(crate) fn destroy_at_once(&mut self, index: usize) {
        debug_assert!(self.is_idle() && !self.entities.needs_cleanup(index));
        // In this order, it shares its lookups with the caller's checks.
        self.kill(index, End::Plain);
        self.detach_all(index);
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
        self.entities.begin_cleanup(index);
        self.pending += 1;
    }

    /// Takes an entity that has no components left out of the side tables, and ends it. Its index stays
    /// taken, and its end pending, while any of its slots is claimed. So many `others` of the
    /// pending operations are known to be no claims.
    #[inline(always)]
    pub(crate) fn end_cleanup(&mut self, index: usize, others: usize) {
        debug_assert!(self.types_at(index).next().is_none());
        self.side.erase(index);
        if self.pending != others + 1 {
            cold_path();
            if self.first_claimed(index).is_some() {
                return self.kill(index, End::Claimed);
            }
        }
        self.pending -= 1;
        self.kill(index, End::Cleaned);
        self.entities.after_release(index);
    }

    /// Checks that `entity` is alive, and that nothing is taking it apart.
    #[inline(always)]
    pub(crate) fn check_changeable(&self, entity: Entity) -> Result {
        self.entities.check(entity)?;
        require(self.pending == 0 || !self.entities.is_dying(entity.index()), Error::Busy)
    }
}
