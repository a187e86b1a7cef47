//! Shared records that say whether one particular component, entity or world still exists.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{LINKS, State, slot_key};
use crate::entity::{Entity, TypeId};
use crate::error::Result;
use crate::memory::{Buf, Shared};

pub(crate) struct Watch {
    /// The world's handle, or null once the watched thing is gone.
    world: AtomicPtr<c_void>,
    pub(crate) entity: Entity,
    /// `LINKS` if the entity itself is watched.
    pub(crate) id: TypeId,
}

impl Watch {
    pub(crate) fn world(&self) -> *mut c_void {
        self.world.load(Ordering::Acquire)
    }

    fn end(&self) {
        self.world.store(ptr::null_mut(), Ordering::Release);
    }
}

impl State {
    fn new_watch(&self, entity: Entity, id: TypeId) -> Result<Shared<Watch>> {
        Shared::new(self.heap(), Watch { world: AtomicPtr::new(self.handle), entity, id })
    }

    /// Watches a component, or with `LINKS` the entity.
    pub(crate) fn watch(&mut self, entity: Entity, id: TypeId) -> Result<Shared<Watch>> {
        if id == LINKS { self.entities().check(entity) } else { self.get(entity, id).map(drop) }?;
        let key = slot_key(id, entity.index());
        if let Some(Some(existing)) = self.watches.get(key) {
            return Ok(existing.clone());
        }
        let watch = self.new_watch(entity, id)?;
        self.watches.insert(key, Some(watch.clone()))?;
        self.info_mut(id).watch_count += 1;
        self.choose_paths(id);
        Ok(watch)
    }

    pub(crate) fn watch_world(&mut self) -> Result<Shared<Watch>> {
        let watch = match self.own_watch.take() {
            Some(existing) => existing,
            None => self.new_watch(Entity::NULL, LINKS)?,
        };
        Ok(self.own_watch.insert(watch).clone())
    }

    pub(super) fn is_watched(&self, id: TypeId, index: usize) -> bool {
        self.info(id).watch_count != 0 && self.watches.get(slot_key(id, index)).is_some()
    }

    pub(super) fn end_watch(&mut self, id: TypeId, index: usize) {
        if self.info(id).watch_count != 0
            && let Some(Some(watch)) = self.watches.remove(slot_key(id, index))
        {
            watch.end();
            self.info_mut(id).watch_count -= 1;
            self.choose_paths(id);
        }
    }

    /// Lists the watches that someone has, other than those on transient components.
    pub(crate) fn list_watches(&self, list: &mut Buf<Shared<Watch>>) -> Result {
        list.clear();
        let wanted = |watch: &&Shared<Watch>| !watch.is_unique() && !self.info(watch.id).transient;
        self.watches.values().flatten().filter(wanted).try_for_each(|it| list.push(it.clone()))
    }

    pub(super) fn end_all_watches(&mut self) {
        self.watches.retain(|_, watch| {
            watch.iter().for_each(|watch| watch.end());
            false
        });
        self.types.iter_mut().for_each(|info| info.watch_count = 0);
        self.choose_all_paths();
    }

    /// Brings back a watch whose subject is back. The table has room for it.
    pub(super) fn revive_watch(&mut self, watch: Shared<Watch>) {
        let id = watch.id;
        watch.world.store(self.handle, Ordering::Release);
        self.watches.insert_reserved(slot_key(id, watch.entity.index()), Some(watch));
        self.info_mut(id).watch_count += 1;
        self.choose_paths(id);
    }

    /// Forgets the watches that only the world still has.
    pub(super) fn drop_unused_watches(&mut self) {
        let types = &mut self.types;
        self.watches.retain(|_, watch| match watch {
            Some(watch) if watch.is_unique() => {
                types[watch.id as usize].watch_count -= 1;
                false
            }
            _ => true,
        });
        self.watches.shrink();
        (0..self.types.len() as TypeId).for_each(|id| self.choose_paths(id));
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.watches.values().chain([&self.own_watch]).flatten().for_each(|watch| watch.end());
    }
}
