//! The rules of a world.
//!
//! Methods of [`State`] never run foreign code. Methods of [`World`] may, through `call_out`, and
//! afterwards assume only what they have held or pinned.

mod add;
mod clone;
mod copy;
mod destroy;
mod hierarchy;
mod hooks;
mod identity;
mod image;
mod inspect;
mod merge;
mod module;
mod packing;
mod quick;
mod remove;
mod singleton;
mod sort;
mod spawn;
mod switch;
mod types;
mod watch;

use std::ffi::c_void;
use std::ptr;

pub(crate) use copy::CopyPlan;
pub(crate) use hooks::{CloneFn, HookFn, Hooks, LessFn, ObserverSpec, ReleaseFn};
pub(crate) use identity::{MAX_NAME_LEN, TypeSpec};
pub(crate) use image::Image;
pub(crate) use inspect::Seek;
pub(crate) use spawn::MAX_SPAWN_TYPES;
pub(crate) use types::{LINKS, MAX_TYPES, Provider, TypeInfo};
pub(crate) use watch::Watch;

use crate::entity::{Births, Entities, Entity, TypeId};
use crate::error::{Error, Result, require};
use crate::gate::Access;
use crate::memory::{Buf, Heap, Shared, Table};
use crate::storage::{Contents, Storage};
use crate::view::{BoundType, WorldView};

pub(crate) type World<'a> = Access<'a, State>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings {
    pub(crate) first_generation: u32,
    /// Hands out indices in the lab's order, rather than by kind and lowest first.
    pub(crate) counting: bool,
}

pub(crate) struct State {
    pub(crate) view: WorldView,
    /// Goes up with every change that could make a loop's batch wrong.
    pub(crate) changes: u64,
    /// Goes up when every running loop must end.
    pub(crate) epoch: u64,
    /// Held slots, dying entities and clears in progress. While it is zero, the fast paths need
    /// not look for any of them.
    unsettled: usize,
    /// Clears in progress. They refuse creates and adds, so that they come to an end.
    clearing: usize,
    /// The filter bits of the types that `destroy_quickly` must not meet.
    careful_types: u64,
    pub(crate) contents: Contents,
    pub(crate) births: Births,
    types: Buf<TypeInfo>,
    keys: Table<BoundType>,
    /// Candidate types, by key address and by the hash of a name or a spelling.
    identities: Table<TypeId>,
    /// The entity of each reservation, by `slot_key`.
    building: Table<Entity>,
    /// By `slot_key`; those under `LINKS` watch the entity itself.
    watches: Table<Option<Shared<Watch>>>,
    own_watch: Option<Shared<Watch>>,
    /// The types that have a singleton, oldest first.
    singletons: Buf<TypeId>,
    last_observer: u64,
    /// What callbacks are given as the world.
    pub(crate) handle: *mut c_void,
}

#[inline]
fn slot_key(id: TypeId, index: usize) -> u64 {
    1 << 63 | u64::from(id) << 32 | u64::from(index as u32)
}

impl State {
    pub(crate) fn new(heap: &Heap, settings: Settings) -> Result<Self> {
        let entities = Entities::new(heap, settings.first_generation, settings.counting)?;
        let mut state = Self {
            view: WorldView::default(),
            changes: 0,
            epoch: 0,
            unsettled: 0,
            clearing: 0,
            careful_types: 0,
            contents: Contents::new(heap, entities),
            births: Births::new(heap),
            types: Buf::new(heap),
            keys: Table::new(heap),
            identities: Table::new(heap),
            building: Table::new(heap),
            watches: Table::new(heap),
            own_watch: None,
            singletons: Buf::new(heap),
            last_observer: 0,
            handle: ptr::null_mut(),
        };
        // Readers probe the table of keys without asking whether it has slots.
        state.keys.reserve(4)?;
        state.add_links_type()?;
        Ok(state)
    }

    pub(crate) fn heap(&self) -> &Heap {
        self.types.heap()
    }

    #[inline(always)]
    pub(crate) fn entities(&self) -> &Entities {
        &self.contents.entities
    }

    #[inline(always)]
    pub(crate) fn storage(&self, id: TypeId) -> &Storage {
        self.contents.storage(id)
    }

    #[inline(always)]
    fn storage_mut(&mut self, id: TypeId) -> &mut Storage {
        self.contents.storage_mut(id)
    }

    /// Whether no reservation, removal or clear is in progress.
    #[inline(always)]
    pub(crate) fn is_settled(&self) -> bool {
        self.unsettled == 0
    }

    /// Records a change that a loop over this type must notice.
    #[inline(always)]
    fn touch(&mut self, id: TypeId) {
        self.changes += 1;
        self.contents.storage_mut(id).changed_at = self.changes;
    }

    /// After a change to everything: makes every loop and every query's cache match again.
    #[inline(never)]
    pub(crate) fn touch_all(&mut self) {
        (0..self.types.len() as TypeId).for_each(|id| self.touch(id));
        self.choose_all_paths();
    }

    /// Brings the view up to date after a table may have moved.
    #[inline(never)]
    pub(crate) fn publish(&mut self) {
        self.publish_tables();
        let storages = self.contents.storages.start();
        for bound in self.keys.values_mut() {
            bound.storage = Storage::view_address(storages.wrapping_add(bound.id as usize));
        }
    }

    fn publish_tables(&mut self) {
        let ((keys, key_factor, key_mask), blocks) =
            (self.keys.raw_slots(), self.entities().views());
        let (blocks, block_count) = (blocks.start(), blocks.len());
        self.view = WorldView { keys: keys.cast(), key_factor, key_mask, blocks, block_count };
    }

    /// Checks that `entity` is alive, and that nothing is taking it apart.
    #[inline]
    fn check_changeable(&self, entity: Entity) -> Result {
        self.entities().check(entity)?;
        require(self.unsettled == 0 || !self.entities().is_dying(entity.index()), Error::Busy)
    }

    fn hold(&mut self, id: TypeId, index: usize) {
        self.storage_mut(id).set_held(index, true);
        self.unsettled += 1;
    }

    fn unhold(&mut self, id: TypeId, index: usize) {
        self.storage_mut(id).set_held(index, false);
        self.unsettled -= 1;
    }

    /// Frees a held slot whose value is gone, and its index too if the entity died meanwhile.
    fn free_held(&mut self, id: TypeId, index: usize) {
        self.unhold(id, index);
        self.contents.vacate(id, index);
        if self.entities().at(index).is_none() {
            self.release_unless_held(index);
        }
    }

    fn release_unless_held(&mut self, index: usize) {
        if self.contents.next_type(index, 0).is_none() {
            self.contents.entities.release(index);
        }
    }
}

impl World<'_> {
    /// Runs `work`, which may call foreign code, on the frozen world. That code can only read it,
    /// which is what makes it sound for `work` to keep its shared reference meanwhile.
    pub(crate) fn while_frozen<R>(&mut self, work: impl FnOnce(&State) -> R) -> R {
        let state = self.gate().as_ptr();
        // SAFETY: this `Access` is borrowed, and no other can be made until the gate thaws.
        self.call_out_frozen(|| work(unsafe { &*state }))
    }

    /// Gives back the memory that is not in use. Only packed values move.
    #[cold]
    pub(crate) fn shrink(&mut self) -> Result {
        require(self.is_settled(), Error::Busy)?;
        for id in 0..self.types.len() as TypeId {
            self.shrink_packed(id);
        }
        self.drop_unused_watches();
        self.building.shrink();
        let State { contents, births, .. } = &mut **self;
        contents.shrink();
        births.shrink(|block| !contents.entities.alive_in(block).is_empty());
        self.touch_all();
        self.publish();
        Ok(())
    }
}
