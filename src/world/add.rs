//! Adding components: at once, or by reserving a slot, building in it and committing.

use super::{State, World, slot_key};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, require};
use crate::memory::{Bytes, array_layout};
use crate::value::{Move, ValueOps};

impl State {
    #[inline(never)]
    fn check_addable(&self, entity: Entity, id: TypeId) -> Result {
        self.entities().check(entity)?;
        require(!self.storage(id).is_live(entity.index()), Error::AlreadyPresent)?;
        if self.unsettled != 0 {
            self.check_changeable(entity)?;
            require(self.clearing == 0 && !self.storage(id).is_held(entity.index()), Error::Busy)?;
        }
        Ok(())
    }

    /// Refuses a type whose adds need a commit.
    #[inline(always)]
    pub(super) fn check_instant_add(&self, id: TypeId) -> Result {
        match self.types.get(id as usize) {
            Some(info) if info.instant_add => Ok(()),
            _ => self.checked_type(id).and(Err(Error::NeedsCommit)),
        }
    }

    /// Adds a component whose bytes the caller will write before its next call.
    pub(crate) fn add_unset(&mut self, entity: Entity, id: TypeId) -> Result<*mut u8> {
        if let Some(value) = self.add_quickly::<true>(entity, id) {
            return Ok(value);
        }
        self.check_instant_add(id)?;
        self.check_addable(entity, id)?;
        let value = self.contents.occupy(id, entity.index(), false)?;
        self.storage_mut(id).show(entity.index());
        self.touch(id);
        Ok(value)
    }

    /// Sets a slot aside, unseen, for the caller to build a value in.
    pub(crate) fn reserve(&mut self, entity: Entity, id: TypeId) -> Result<*mut u8> {
        self.checked_type(id)?;
        self.check_addable(entity, id)?;
        self.prepare_add(id)?;
        self.building.reserve(1)?;
        let site = self.contents.occupy(id, entity.index(), false)?;
        self.begin_building(entity, id);
        Ok(site)
    }

    pub(super) fn begin_building(&mut self, entity: Entity, id: TypeId) {
        self.hold(id, entity.index());
        self.building.insert_reserved(slot_key(id, entity.index()), entity);
    }

    /// The entity, alive or not, for which a slot at this index is reserved.
    pub(crate) fn building_at(&self, index: usize, id: TypeId) -> Result<Entity> {
        let reserved = self.building.get(slot_key(id, index)).filter(|it| it.index() == index);
        reserved.copied().ok_or(Error::InvalidArgument)
    }

    /// Ends the reservations of `types`, or none if one of them is not open.
    pub(super) fn end_building(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        for (done, &id) in types.iter().enumerate() {
            let key = slot_key(id, entity.index());
            let known = self.checked_type(id).map(drop);
            if known.is_err() || self.building.get(key) != Some(&entity) {
                for &id in &types[..done] {
                    self.building.insert_reserved(slot_key(id, entity.index()), entity);
                }
                return known.and(Err(Error::InvalidArgument));
            }
            self.building.remove(key);
        }
        Ok(())
    }

    /// Gives up reservations in which nothing is built.
    pub(crate) fn cancel(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        self.end_building(entity, types)?;
        types.iter().for_each(|&id| self.free_building_site(id, entity.index()));
        Ok(())
    }

    pub(super) fn free_building_site(&mut self, id: TypeId, index: usize) {
        self.storage_mut(id).unstage(index);
        self.free_held(id, index);
    }

    pub(crate) fn set_enabled(&mut self, entity: Entity, id: TypeId, enabled: bool) -> Result {
        self.get(entity, id)?;
        let storage = self.storage_mut(id);
        if storage.is_disabled(entity.index()) == enabled {
            storage.prepare_disable(entity.index())?;
            storage.set_disabled(entity.index(), !enabled);
            self.choose_paths(id);
            self.touch(id);
        }
        Ok(())
    }
}

impl World<'_> {
    /// Makes built values visible, all together, and then runs their add hooks. If they cannot be
    /// added after all, they are destroyed.
    pub(crate) fn commit(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        self.end_building(entity, types)?;
        self.install(entity, types)?;
        self.announce_adds(entity, types)
    }

    /// The part of `commit` that succeeds or is undone.
    pub(super) fn install(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        let index = entity.index();
        let alive = self.check_changeable(entity).map_err(|_| Error::Stale);
        if let Err(error) =
            alive.and_then(|()| types.iter().try_for_each(|&id| self.prepare_add(id)))
        {
            self.destroy_built(index, types);
            return Err(error);
        }
        for &id in types {
            if self.storage(id).is_packed() {
                self.make_room(id);
                let (moved, ticket) = self.storage_mut(id).enqueue_packed(entity);
                self.relocate(id, moved);
                self.storage_mut(id).tickets.release(ticket);
            }
            self.unhold(id, index);
            self.storage_mut(id).show(index);
            self.touch(id);
        }
        Ok(())
    }

    /// Destroys values that were built and never shown, the last first, and frees their slots.
    pub(super) fn destroy_built(&mut self, index: usize, types: &[TypeId]) {
        for &id in types.iter().rev() {
            let (ops, site) = (self.info(id).ops, self.storage(id).building_site(index));
            // SAFETY: the value is built, and its held slot is out of everyone else's reach.
            self.call_out(|| unsafe { ops.destroy(site, 1) });
            self.free_building_site(id, index);
        }
    }

    /// Builds a copy in each reserved slot of `entity`, whose reservations have been ended.
    /// `build` is given the position in `types` and the slot. A failure frees them all.
    pub(super) fn build_each(
        &mut self,
        entity: Entity,
        types: &[TypeId],
        mut build: impl FnMut(&mut Self, usize, *mut u8) -> Result,
    ) -> Result {
        for (position, &id) in types.iter().enumerate() {
            let site = self.storage(id).building_site(entity.index());
            if let Err(error) = build(self, position, site) {
                self.destroy_built(entity.index(), &types[..position]);
                types[position..]
                    .iter()
                    .for_each(|&id| self.free_building_site(id, entity.index()));
                return Err(error);
            }
        }
        Ok(())
    }

    /// # Safety
    /// `source` is a built value of the type, and `site` is separate room for one.
    pub(super) unsafe fn copy_value(
        &mut self,
        id: TypeId,
        site: *mut u8,
        source: *const u8,
    ) -> Result {
        let ops = self.info(id).ops;
        if ops.shape.size == 0 && ops.is_bytewise() {
            return Ok(());
        }
        // SAFETY: the caller's promise. The pin keeps a packed source from being overwritten.
        self.while_pinned(id, |world| world.call_out(|| unsafe { ops.copy(site, source, 1) }))
    }

    /// Adds a copy of `source`.
    ///
    /// # Safety
    /// `source` is null or a built value of the type.
    pub(crate) unsafe fn add(&mut self, entity: Entity, id: TypeId, source: *const u8) -> Result {
        let ops = self.copyable_source(id, source)?;
        if self.info(id).instant_add {
            let value = self.add_unset(entity, id)?;
            // SAFETY: a fresh slot of a bytewise type; `source` has at least its size, or it is 0.
            unsafe { value.copy_from(source, ops.shape.size) };
            return Ok(());
        }
        self.reserve(entity, id)?;
        self.end_building(entity, &[id])?;
        // SAFETY: the caller's promise, and the site is the slot just reserved.
        self.build_each(entity, &[id], |world, _, site| unsafe {
            world.copy_value(id, site, source)
        })?;
        self.install(entity, &[id])?;
        self.announce_adds(entity, &[id])
    }

    pub(super) fn copyable_source(&self, id: TypeId, source: *const u8) -> Result<ValueOps> {
        let info = self.checked_type(id)?;
        info.ops.shape.check_source(source)?;
        require(info.ops.is_copyable(), Error::NotCopyable)?;
        Ok(info.ops)
    }

    /// Gives a component a copy of `source` as its value, at the same address. No hook runs.
    ///
    /// # Safety
    /// `source` is null or a built value of the type.
    pub(crate) unsafe fn replace(
        &mut self,
        entity: Entity,
        id: TypeId,
        source: *const u8,
    ) -> Result {
        let ops = self.copyable_source(id, source)?;
        let value = self.get(entity, id)?;
        if ops.is_bytewise() {
            // SAFETY: both are values of this bytewise type, and may be the same one.
            unsafe { value.copy_from(source, ops.shape.size) };
            return Ok(());
        }
        require(ops.is_movable(), Error::Unsupported)?;
        let scratch = Bytes::new(self.heap(), array_layout(ops.shape.size, ops.shape.align, 2)?)?;
        let (new, old) = (scratch.as_ptr(), scratch.as_ptr().wrapping_add(ops.shape.size));
        // SAFETY: the caller's promise, and `new` is room for one value.
        unsafe { self.copy_value(id, new, source) }?;
        // The copy callback may have removed or moved the component.
        let found = self.get(entity, id);
        if let Ok(value) = found {
            self.relocate(id, Move { from: value, to: old, count: 1 });
            self.relocate(id, Move { from: new, to: value, count: 1 });
        }
        let leftover = if found.is_ok() { old } else { new };
        // SAFETY: that half of the scratch memory holds the one value that is left over.
        self.call_out(|| unsafe { ops.destroy(leftover, 1) });
        found.map(drop)
    }
}
