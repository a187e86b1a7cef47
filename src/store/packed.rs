//! Values in one array without gaps, beside the list of their entities.

use super::Entity;
use crate::base::{Buf, Bytes, Heap, Move, Result, Shape};

const FIRST_CAPACITY: usize = 4;

/// An array and its lists, allocated and still empty.
struct Room {
    values: Bytes,
    capacity: usize,
    entities: Buf<Entity>,
    holes: Buf<u32>,
}

pub(crate) struct Packed {
    shape: Shape,
    values: Bytes,
    capacity: usize,
    /// A removed value leaves a hole until `fill_hole`: its index, with generation zero.
    entities: Buf<Entity>,
    holes: Buf<u32>,
    /// Arrays that were outgrown while a callback was using a value in them.
    outgrown: Buf<Bytes>,
    /// What a full array will grow into. Allocating it early lets a call fail before it moves values.
    next: Option<Room>,
    pub(super) sorted: bool,
    pub(super) change_id: u64,
}

impl Packed {
    pub(crate) fn new(heap: &Heap, shape: Shape) -> Self {
        Self {
            shape,
            values: shape.allocate(heap, 0).expect("no bytes need no allocation"),
            capacity: 0,
            entities: Buf::new(heap),
            holes: Buf::new(heap),
            outgrown: Buf::new(heap),
            next: None,
            sorted: true,
            change_id: 0,
        }
    }

    /// Holes included.
    #[inline]
    pub(crate) fn entities(&self) -> &Buf<Entity> {
        &self.entities
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    #[inline]
    pub(crate) fn has_holes(&self) -> bool {
        !self.holes.is_empty()
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.entities.len() == self.capacity
    }

    #[inline(always)]
    pub(crate) fn slot(&self, position: usize) -> *mut u8 {
        self.values.as_ptr().wrapping_add(position * self.shape.size)
    }

    /// Whether it is as its last sort left it, and a number that goes up with each change since.
    pub(crate) fn sort_state(&self) -> (bool, u64) {
        (self.sorted, self.change_id)
    }

    pub(super) fn mark_dirty(&mut self) {
        self.sorted = false;
        self.change_id += 1;
    }

    fn allocate_room(&self, capacity: usize) -> Result<Room> {
        let heap = self.entities.heap();
        let values = self.shape.allocate(heap, capacity)?;
        let (mut entities, mut holes) = (Buf::new(heap), Buf::new(heap));
        entities.reserve_total(capacity)?;
        holes.reserve_total(capacity)?;
        Ok(Room { values, capacity, entities, holes })
    }

    fn move_lists_into(&mut self, mut room: Room) -> Bytes {
        assert!(room.capacity >= self.entities.len());
        let reserved = room.entities.extend(&self.entities).and(room.holes.extend(&self.holes));
        reserved.expect("room was reserved");
        (self.entities, self.holes, self.capacity) = (room.entities, room.holes, room.capacity);
        self.next = None;
        std::mem::replace(&mut self.values, room.values)
    }

    /// Switches to an array of `capacity` slots, and returns the old one, which has the values.
    /// A failure changes nothing.
    pub(crate) fn replace_array(&mut self, capacity: usize) -> Result<Bytes> {
        self.allocate_room(capacity).map(|room| self.move_lists_into(room))
    }

    /// Allocates all that `grow` and `keep_outgrown` need, and moves nothing.
    #[cold]
    pub(super) fn prepare_growth(&mut self) -> Result {
        self.prepare_to_keep_outgrown()?;
        if self.next.is_none() {
            self.next = Some(self.allocate_room((self.capacity * 2).max(FIRST_CAPACITY))?);
        }
        Ok(())
    }

    /// As `replace_array`, with the array that was prepared.
    pub(super) fn grow(&mut self) -> Bytes {
        let room = self.next.take().expect("growth was prepared");
        self.move_lists_into(room)
    }

    pub(super) fn cancel_growth(&mut self) {
        self.next = None;
        self.outgrown.shrink();
    }

    /// The next values from `position` on that are still in the `old` array, and where they end.
    pub(super) fn next_move_from(&self, old: *mut u8, position: usize) -> Option<(Move, usize)> {
        let is_hole = |entity: &Entity| entity.generation() == 0;
        let first = position + self.entities[position..].iter().position(|it| !is_hole(it))?;
        let rest = &self.entities[first..];
        let hole = if self.has_holes() { rest.iter().position(is_hole) } else { None };
        let (from, count) = (old.wrapping_add(first * self.shape.size), hole.unwrap_or(rest.len()));
        Some((Move { from, to: self.slot(first), count }, first + count))
    }

    pub(super) fn prepare_to_keep_outgrown(&mut self) -> Result {
        self.outgrown.reserve(1)
    }

    pub(super) fn keep_outgrown(&mut self, old: Bytes) {
        self.outgrown.push_reserved(old);
    }

    pub(super) fn free_outgrown(&mut self) {
        self.outgrown.clear();
    }

    /// The slot that `push` will give, made ready for writing.
    pub(crate) fn upcoming_slot(&self) -> *mut u8 {
        assert!(!self.is_full(), "room was reserved");
        let slot = self.slot(self.entities.len());
        self.entities.heap().unpoison(slot, self.shape.size);
        slot
    }

    /// Appends an entity, whose value belongs in the `upcoming_slot`, and returns its position.
    pub(crate) fn push(&mut self, entity: Entity) -> usize {
        self.entities.push_reserved(entity);
        self.mark_dirty();
        self.entities.len() - 1
    }

    pub(crate) fn set_entity(&mut self, position: usize, entity: Entity) {
        self.entities[position] = entity;
    }

    pub(crate) fn punch_hole(&mut self, position: usize) {
        self.entities[position] = Entity::new(self.entities[position].index(), 0);
        self.holes.push_reserved(position as u32);
        self.mark_dirty();
    }

    /// Gives a hole to the last value: its entity, its new position, and the move to carry out.
    /// Without a hole left to fill, only trims the end.
    pub(crate) fn fill_hole(&mut self) -> Option<(Entity, usize, Move)> {
        while self.entities.last().is_some_and(|last| last.generation() == 0) {
            self.entities.pop();
        }
        let hole = std::iter::from_fn(|| self.holes.pop())
            .map(|hole| hole as usize)
            .find(|&hole| hole < self.entities.len())?;
        let last = self.entities.pop().expect("a value follows the hole");
        self.entities[hole] = last;
        let moved = Move::one(self.slot(self.entities.len()), self.slot(hole));
        Some((last, hole, moved))
    }

    /// Tells the sanitizer that the array used to reach `old_len`.
    pub(crate) fn poison_tail(&self, old_len: usize) {
        let len = self.entities.len();
        self.entities.heap().poison(self.slot(len), (old_len - len) * self.shape.size);
    }

    pub(super) fn clear(&mut self) {
        self.entities.clear();
        self.holes.clear();
        self.sorted = true;
    }

    /// Takes the entities of `source`, which has no holes, with nothing built in their slots.
    pub(super) fn copy_from(&mut self, source: &Self) -> Result {
        assert!(!source.has_holes());
        if self.capacity < source.entities.len() {
            self.replace_array(source.capacity.min(2 * source.entities.len()))?;
        }
        self.entities.assign(&source.entities)?;
        self.entities.heap().unpoison(self.values.as_ptr(), self.values.len());
        Ok(())
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        let slot_bytes = self.shape.size + size_of::<Entity>() + size_of::<u32>();
        (self.capacity + self.next.as_ref().map_or(0, |room| room.capacity)) * slot_bytes
    }
}
