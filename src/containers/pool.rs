//! A packed array of fixed capacity, looked up by entity. It allocates only when it is made.

#![allow(unsafe_code, reason = "it keeps raw values")]

use crate::base::{Access, Buf, Error, Heap, Move, Result, ValueOps, require};
use crate::store::{Entity, MAX_ENTITIES, Packed};

const ABSENT: u32 = u32::MAX;

pub(crate) struct Pool {
    packed: Packed,
    ops: ValueOps,
    capacity: usize,
    /// By entity index.
    positions: Buf<u32>,
    /// The entity whose value is being built in the slot after the last.
    inserting: Option<Entity>,
}

impl Pool {
    pub(crate) fn new(heap: &Heap, ops: ValueOps, capacity: usize, indices: usize) -> Result<Self> {
        require(ops.is_movable(), Error::InvalidArgument)?;
        require(capacity.max(indices) <= MAX_ENTITIES, Error::Limit)?;
        let (mut packed, mut positions) = (Packed::new(heap, ops.shape), Buf::new(heap));
        // One slot more, to build a replacement in when the pool is full.
        packed.replace_array(capacity + 1)?;
        positions.grow_to(indices, || ABSENT)?;
        Ok(Self { packed, ops, capacity, positions, inserting: None })
    }

    /// The position of whichever generation has this entity's index.
    fn occupant(&self, entity: Entity) -> Result<Option<usize>> {
        require(entity.generation() != 0, Error::Stale)?;
        let position = *self.positions.get(entity.index()).ok_or(Error::OutOfRange)?;
        Ok((position != ABSENT).then_some(position as usize))
    }

    fn position(&self, entity: Entity) -> Result<usize> {
        let is_this = |&position: &usize| self.packed.entities()[position] == entity;
        self.occupant(entity)?.filter(is_this).ok_or(Error::Absent)
    }

    /// The values, and the entity of each.
    pub(crate) fn arrays(&self) -> (*mut u8, &[Entity]) {
        (self.packed.slot(0), self.packed.entities())
    }

    pub(crate) fn get(&self, entity: Entity) -> Result<*mut u8> {
        Ok(self.packed.slot(self.position(entity)?))
    }

    pub(crate) fn begin_insert(&mut self, entity: Entity) -> Result<*mut u8> {
        require(self.inserting.is_none(), Error::Busy)?;
        let has_room = self.packed.entities().len() < self.capacity;
        require(self.occupant(entity)?.is_some() || has_room, Error::Full)?;
        self.inserting = Some(entity);
        Ok(self.packed.upcoming_slot())
    }

    pub(crate) fn cancel_insert(&mut self) -> Result {
        self.inserting.take().map(drop).ok_or(Error::InvalidArgument)
    }
}

/// The pool is frozen during every callback, since any change would move values under it.
impl Access<'_, Pool> {
    /// Hides the value at `position` and destroys it.
    fn destroy_at(&mut self, position: usize) {
        let (ops, value) = (self.ops, self.packed.slot(position));
        let index = self.packed.entities()[position].index();
        self.positions[index] = ABSENT;
        // SAFETY: the value is built, and no lookup leads to it any more.
        self.call_out_frozen(|| unsafe { ops.destroy(value, 1) });
    }

    /// # Safety
    /// `moved` is of a built value to a free slot.
    unsafe fn move_into(&mut self, entity: Entity, position: usize, moved: Move) {
        let ops = self.ops;
        self.positions[entity.index()] = ABSENT;
        // SAFETY: the type is movable, and the caller's promise.
        self.call_out_frozen(|| unsafe { ops.relocate(moved) });
        self.positions[entity.index()] = position as u32;
    }

    /// # Safety
    /// If an insertion has begun, its value is built.
    pub(crate) unsafe fn commit_insert(&mut self) -> Result<*mut u8> {
        let entity = self.inserting.take().ok_or(Error::InvalidArgument)?;
        if let Some(position) = self.occupant(entity)? {
            self.destroy_at(position);
            self.packed.set_entity(position, entity);
            let (from, to) = (self.packed.upcoming_slot(), self.packed.slot(position));
            // SAFETY: the value that was just built, and the slot that was just emptied.
            unsafe { self.move_into(entity, position, Move::one(from, to)) };
        } else {
            self.positions[entity.index()] = self.packed.push(entity) as u32;
        }
        self.get(entity)
    }

    /// # Safety
    /// `source` is null or a built value of the type.
    pub(crate) unsafe fn insert(&mut self, entity: Entity, source: *const u8) -> Result<*mut u8> {
        let ops = self.ops;
        ops.shape.check_source(source)?;
        let site = self.begin_insert(entity)?;
        // SAFETY: the caller's promise, and the spare slot.
        let copied = self.call_out_frozen(|| unsafe { ops.copy(site, source, 1) });
        copied.inspect_err(|_| self.inserting = None)?;
        // SAFETY: the value was just built.
        unsafe { self.commit_insert() }
    }

    pub(crate) fn remove(&mut self, entity: Entity) -> Result {
        require(self.inserting.is_none(), Error::Busy)?;
        let (position, old_len) = (self.position(entity)?, self.packed.entities().len());
        self.destroy_at(position);
        self.packed.punch_hole(position);
        if let Some((last, position, moved)) = self.packed.fill_hole() {
            // SAFETY: the last value, and the hole.
            unsafe { self.move_into(last, position, moved) };
        }
        self.packed.poison_tail(old_len);
        Ok(())
    }

    pub(crate) fn tear_down(&mut self) -> Result {
        self.inserting = None;
        while let Some(&last) = self.packed.entities().last() {
            self.remove(last)?;
        }
        Ok(())
    }
}
