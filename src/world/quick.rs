//! Shortcuts for the commonest calls. `None` means that nothing was done, for whatever reason, and
//! that the general call will do the work or say why not.

use super::State;
use crate::entity::{BARE, Entity, KindId, TypeId};

impl State {
    /// The count that a quick change will have, if the world allows one now.
    #[inline(always)]
    fn next_change(&self) -> Option<u64> {
        self.is_settled().then_some(self.changes + 1)
    }

    #[inline(always)]
    fn ready_index(&self, kind: KindId) -> Option<usize> {
        self.entities().free_index_of(kind).filter(|&index| self.births.is_prepared(index))
    }

    #[inline(always)]
    fn take_ready(&mut self, kind: KindId, index: usize) -> Entity {
        self.births.record(index);
        self.contents.entities.fill(kind, index)
    }

    #[inline(always)]
    pub(crate) fn create_quickly(&mut self) -> Option<Entity> {
        self.next_change()?;
        Some(self.take_ready(BARE, self.ready_index(BARE)?))
    }

    #[inline(always)]
    pub(crate) fn create_counted_quickly(&mut self) -> Option<Entity> {
        self.next_change()?;
        // The manager has no loops, so nobody asks when its entities were born.
        Some(self.contents.entities.take(self.entities().next_counted()?))
    }

    #[inline(always)]
    pub(crate) fn spawn_quickly(
        &mut self,
        types: &[TypeId],
        found: impl FnMut(*mut u8),
    ) -> Option<Entity> {
        let (now, kind) = (self.next_change()?, self.entities().find_kind(types)?);
        let index = self.ready_index(kind)?;
        self.contents.fill_quickly(index, types, now, found)?;
        self.changes = now;
        Some(self.take_ready(kind, index))
    }

    #[inline(always)]
    pub(crate) fn add_quickly<const POOLED: bool>(
        &mut self,
        entity: Entity,
        id: TypeId,
    ) -> Option<*mut u8> {
        let now = self.next_change()?;
        self.contents.add_quickly::<POOLED>(entity, id, now).inspect(|_| self.changes = now)
    }

    #[inline(always)]
    pub(crate) fn remove_quickly<const POOLED: bool>(
        &mut self,
        entity: Entity,
        id: TypeId,
    ) -> Option<()> {
        let now = self.next_change()?;
        self.contents.remove_quickly::<POOLED>(entity, id, now).inspect(|()| self.changes = now)
    }

    #[inline(always)]
    pub(crate) fn destroy_quickly(&mut self, entity: Entity) -> Option<()> {
        let now = self.next_change()?;
        if !self.entities().is_alive(entity) {
            return None;
        }
        self.contents.empty_quickly(entity.index(), self.careful_types, now)?;
        self.changes = now;
        self.contents.entities.kill_and_release(entity.index());
        Some(())
    }
}
