//! A world's entities, components and singletons, kept outside it.

use super::{CopyPlan, LINKS, State, Watch};
use crate::entity::{Entities, TypeId};
use crate::error::{Error, Quoted, Result, Why, require};
use crate::memory::{Buf, Bytes, Heap, Shared, array_layout};
use crate::storage::{Contents, Storage, ValueCursor};
use crate::value::{Move, ValueOps};

/// Its methods that copy or end values run foreign code, and are for use on a frozen world.
/// Dropping it frees memory only: `end_values` comes first.
pub(crate) struct Image {
    pub(crate) contents: Contents,
    /// The types whose components are all built.
    pub(super) built: Buf<(TypeId, ValueOps)>,
    /// The singletons that are built, oldest first.
    pub(super) singletons: Buf<(TypeId, ValueOps)>,
    /// Memory for a singleton, by type.
    pub(super) rooms: Buf<Option<Bytes>>,
    /// The watches on its entities and components.
    pub(super) watches: Buf<Shared<Watch>>,
    plan: CopyPlan,
}

/// # Safety
/// Every live value is built, `ops` is the type's, and nothing will use the values again.
pub(super) unsafe fn destroy_all(storage: &Storage, ops: ValueOps) {
    let mut cursor = ValueCursor::default();
    while ops.destroy.is_some()
        && let Some((values, count)) = storage.next_value_run(&mut cursor)
    {
        // SAFETY: the caller's promise.
        unsafe { ops.destroy(values, count) };
    }
}

impl State {
    /// Refuses while a value is being built or removed, or a packed array has holes.
    pub(crate) fn check_at_rest(&self, why: &mut Why) -> Result {
        if self.is_settled() && !self.contents.storages.iter().any(|it| it.packed.has_holes()) {
            return Ok(());
        }
        Err(why.because(Error::Busy, format_args!("a component is being added or removed")))
    }

    /// The types with a component or a singleton that saves and snapshots must keep.
    pub(crate) fn lasting_types(&self) -> impl Iterator<Item = TypeId> {
        let in_use = |&id: &TypeId| self.storage(id).len() != 0 || self.singleton(id).is_ok();
        self.type_ids().filter(|&id| !self.info(id).transient).filter(in_use)
    }

    fn check_copyable(&self, id: TypeId, why: &mut Why) -> Result {
        let label = Quoted(self.info(id).label());
        require(self.info(id).ops.is_copyable(), Error::NotCopyable).map_err(|error| {
            why.because(error, format_args!("type {label} cannot be copied, and is not transient"))
        })
    }
}

impl Image {
    pub(crate) fn new(heap: &Heap) -> Result<Self> {
        Ok(Self {
            contents: Contents::new(heap, Entities::new(heap, 1, false)?),
            built: Buf::new(heap),
            singletons: Buf::new(heap),
            rooms: Buf::new(heap),
            watches: Buf::new(heap),
            plan: CopyPlan::new(heap),
        })
    }

    /// The types of which it holds values.
    pub(crate) fn types(&self) -> impl Iterator<Item = TypeId> {
        self.built.iter().chain(self.singletons.iter()).map(|&(id, _)| id)
    }

    /// Memory for the type's singleton.
    pub(crate) fn room(&mut self, id: TypeId, ops: ValueOps) -> Result<*mut u8> {
        self.singletons.reserve(1)?;
        self.rooms.grow_to(id as usize + 1, || None)?;
        if self.rooms[id as usize].is_none() {
            let layout = array_layout(ops.shape.size, ops.shape.align, 1)?;
            self.rooms[id as usize] = Some(Bytes::new(self.rooms.heap(), layout)?);
        }
        Ok(self.singleton(id))
    }

    fn singleton(&self, id: TypeId) -> *mut u8 {
        self.rooms[id as usize].as_ref().expect("the singleton has a room").as_ptr()
    }

    /// # Safety
    /// A value has just been built in the type's `room`.
    pub(crate) unsafe fn own_singleton(&mut self, id: TypeId, ops: ValueOps) {
        self.singletons.push_reserved((id, ops));
    }

    /// Makes the type's components its own to destroy, once `build` has built them all.
    ///
    /// # Safety
    /// `build` builds every live value of the storage, or fails and leaves none built.
    pub(crate) unsafe fn build_type(
        &mut self,
        id: TypeId,
        ops: ValueOps,
        build: impl FnOnce(&Storage) -> Result,
    ) -> Result {
        self.built.reserve(1)?;
        build(self.contents.storage(id))?;
        self.built.push_reserved((id, ops));
        Ok(())
    }

    /// Becomes a copy of the world, less what is transient. It holds no values beforehand, nor
    /// after a failure.
    pub(crate) fn copy_world(&mut self, state: &State, why: &mut Why) -> Result {
        state.check_at_rest(why)?;
        state.lasting_types().try_for_each(|id| state.check_copyable(id, why))?;
        state.list_watches(&mut self.watches)?;
        self.copy(state, &state.contents, state.lasting_singletons())
    }

    /// As `copy_world`, from an image of the same world.
    pub(crate) fn copy_image(&mut self, state: &State, source: &Self, why: &mut Why) -> Result {
        for id in source.types() {
            if state.checked_type(id).is_err() {
                let label = Quoted(state.info(id).label());
                let explanation = format_args!("type {label} is no longer registered");
                return Err(why.because(Error::UnknownType, explanation));
            }
            state.check_copyable(id, why)?;
        }
        self.watches.clear();
        for watch in source.watches.iter().filter(|watch| !state.info(watch.id).transient) {
            self.watches.push(watch.clone())?;
        }
        let lasting = source.singletons.iter().filter(|&&(id, _)| !state.info(id).transient);
        self.copy(state, &source.contents, lasting.map(|&(id, _)| (id, source.singleton(id))))
    }

    fn copy(
        &mut self,
        state: &State,
        source: &Contents,
        singletons: impl Iterator<Item = (TypeId, *mut u8)>,
    ) -> Result {
        assert!(self.types().next().is_none());
        self.plan.clear();
        let copied = self.plan_copy(state, source, singletons).and_then(|()| self.plan.carry_out());
        copied.inspect_err(|_| self.forget_values())
    }

    fn plan_copy(
        &mut self,
        state: &State,
        source: &Contents,
        singletons: impl Iterator<Item = (TypeId, *mut u8)>,
    ) -> Result {
        for (id, from) in singletons {
            let ops = state.info(id).ops;
            let to = self.room(id, ops)?;
            self.singletons.push_reserved((id, ops));
            // SAFETY: a built singleton that the frozen world keeps in place, and room for one.
            unsafe { self.plan.add(ops, Move { from, to, count: 1 }) }?;
        }
        self.contents.mirror_without(source, |id| state.info(id).transient)?;
        for id in 0..source.storages.len() as TypeId {
            if self.contents.storage(id).len() != 0 {
                let ops = state.info(id).ops;
                if id != LINKS {
                    self.built.push((id, ops))?;
                }
                // SAFETY: just mirrored, and the frozen world changes neither.
                unsafe { self.plan.add_type(&self.contents, source, id, ops) }?;
            }
        }
        Ok(())
    }

    /// Destroys its values, singletons last, and keeps its memory.
    pub(crate) fn end_values(&mut self) {
        for &(id, ops) in self.built.iter() {
            // SAFETY: the type is listed as built, and is forgotten below.
            unsafe { destroy_all(self.contents.storage(id), ops) };
        }
        for &(id, ops) in self.singletons.iter().rev() {
            // SAFETY: likewise.
            unsafe { ops.destroy(self.singleton(id), 1) };
        }
        self.forget_values();
    }

    /// For when its values were never built, or belong to the world now.
    pub(super) fn forget_values(&mut self) {
        self.built.clear();
        self.singletons.clear();
        self.watches.clear();
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.contents.allocated_bytes()
            + self.rooms.iter().flatten().map(Bytes::len).sum::<usize>()
            + self.watches.allocated_bytes()
    }
}
