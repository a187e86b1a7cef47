//! Creating entities, bare or with their components.

use std::ptr;

use super::{State, World};
use crate::entity::{BARE, Entity, KindId, TypeId, Vacancy};
use crate::error::{Error, Result, require};
use crate::memory::PAGE;

pub(crate) const MAX_SPAWN_TYPES: usize = 256;

impl State {
    #[inline(never)]
    fn plan(&mut self, kind: KindId) -> Result<Vacancy> {
        require(self.clearing == 0, Error::Busy)?;
        let planned = self.contents.entities.plan(kind);
        if self.view.block_count != self.entities().views().len() {
            self.publish_tables();
        }
        let vacancy = planned?;
        self.births.prepare(vacancy.index / PAGE)?;
        Ok(vacancy)
    }

    #[inline(never)]
    fn take(&mut self, vacancy: Vacancy) -> Entity {
        self.births.record(vacancy.index);
        self.contents.entities.take(vacancy)
    }

    #[inline(always)]
    pub(crate) fn create(&mut self) -> Result<Entity> {
        let vacancy = self.plan(BARE)?;
        Ok(self.take(vacancy))
    }

    /// After this, `count` calls of `create` allocate nothing.
    fn reserve_entities(&mut self, count: usize) -> Result {
        let births = &mut self.births;
        let reserved = self.contents.entities.reserve(count, |block| births.prepare(block));
        self.publish_tables();
        reserved
    }

    /// Makes room for `total` entities, and sizes the page tables of types used from now on.
    pub(crate) fn hint_capacity(&mut self, total: usize) -> Result {
        self.reserve_entities(total.saturating_sub(self.entities().len()))?;
        self.contents.expected_blocks = self.contents.expected_blocks.max(total.div_ceil(PAGE));
        Ok(())
    }

    /// Creates `count` entities, or none.
    pub(crate) fn create_many(&mut self, count: usize, mut made: impl FnMut(Entity)) -> Result {
        require(self.clearing == 0, Error::Busy)?;
        self.reserve_entities(count)?;
        (0..count).for_each(|_| made(self.create().expect("room was reserved")));
        Ok(())
    }

    /// Creates an entity with a slot for each of `types`, which `found` is told of in order. The
    /// caller shows or holds them.
    #[inline(always)]
    fn place(&mut self, types: &[TypeId], mut found: impl FnMut(*mut u8)) -> Result<Entity> {
        require(types.len() <= MAX_SPAWN_TYPES, Error::Limit)?;
        let kind = self.contents.entities.kind_of(types)?;
        let vacancy = self.plan(kind)?;
        for (done, &id) in types.iter().enumerate() {
            match self.contents.occupy(id, vacancy.index, vacancy.owner == kind) {
                Ok(value) => found(value),
                Err(error) => return Err(self.undo_place(vacancy.index, &types[..done], error)),
            }
        }
        Ok(self.take(vacancy))
    }

    #[cold]
    fn undo_place(&mut self, index: usize, types: &[TypeId], error: Error) -> Error {
        for &id in types {
            self.storage_mut(id).unstage(index);
            self.contents.vacate(id, index);
        }
        error
    }

    /// Creates an entity with components whose bytes the caller will write before its next call.
    #[inline(always)]
    pub(crate) fn spawn_unset(
        &mut self,
        types: &[TypeId],
        found: impl FnMut(*mut u8),
    ) -> Result<Entity> {
        types.iter().try_for_each(|&id| self.check_instant_add(id))?;
        let entity = self.place(types, found)?;
        for &id in types {
            self.storage_mut(id).show(entity.index());
            self.touch(id);
        }
        Ok(entity)
    }

    /// Creates an entity, and reserves a slot for each of `types`.
    pub(crate) fn spawn_reserve(
        &mut self,
        types: &[TypeId],
        found: impl FnMut(*mut u8),
    ) -> Result<Entity> {
        for &id in types {
            self.checked_type(id)?;
            self.prepare_add(id)?;
        }
        self.building.reserve(types.len().min(MAX_SPAWN_TYPES))?;
        let entity = self.place(types, found)?;
        types.iter().for_each(|&id| self.begin_building(entity, id));
        Ok(entity)
    }
}

impl World<'_> {
    /// As `commit`, except that the entity goes too if its components cannot be added.
    pub(crate) fn spawn_commit(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        self.end_building(entity, types)?;
        self.install(entity, types).map_err(|error| self.abandon(entity, error))?;
        self.announce_adds(entity, types)
    }

    pub(crate) fn spawn_cancel(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        self.cancel(entity, types)?;
        self.abandon(entity, Error::Callback);
        Ok(())
    }

    fn abandon(&mut self, entity: Entity, error: Error) -> Error {
        // A callback may have destroyed it already, and `error` matters more than a hook's.
        let _ = self.destroy(entity);
        error
    }

    /// Creates an entity with a copy of each source. `made` is told of it before any hook runs.
    ///
    /// # Safety
    /// Each source is null or a built value of its type.
    pub(crate) unsafe fn spawn(
        &mut self,
        types: &[TypeId],
        sources: &[*const u8],
        made: impl FnOnce(Entity),
    ) -> Result {
        for (&id, &source) in types.iter().zip(sources) {
            self.copyable_source(id, source)?;
        }
        if types.iter().all(|&id| self.info(id).instant_add) {
            let entity = self.spawn_unset(types, drop)?;
            for (&id, &source) in types.iter().zip(sources) {
                let storage = self.storage(id);
                // SAFETY: a fresh slot of a bytewise type, and the caller's value of it.
                unsafe { ptr::copy(source, storage.value(entity.index()), storage.shape.size) };
            }
            made(entity);
            return Ok(());
        }
        let entity = self.spawn_reserve(types, drop)?;
        self.end_building(entity, types)?;
        // One type's copy callback must not move another's source by removing its neighbour.
        self.while_all_pinned(types, |world| {
            // SAFETY: the caller's promise, and each site is the slot reserved for that type.
            world.build_each(entity, types, |world, position, site| unsafe {
                world.copy_value(types[position], site, sources[position])
            })
        })
        .and_then(|()| self.install(entity, types))
        .map_err(|error| self.abandon(entity, error))?;
        made(entity);
        self.announce_adds(entity, types)
    }
}
