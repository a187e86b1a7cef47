//! Reordering packed arrays. The new order is worked out first and applied after, so a comparator
//! that fails or contradicts itself loses nothing.

use super::column::Arrangement;
use super::{Entity, Store, StoreAccess, TypeId};
use crate::base::{Buf, Bytes, Callback, Error, Heap, LessFn, Move, Result, Shape};
use crate::base::{callback_result, merge_sort, require};

/// For each position, the position whose value belongs there; and room for one value in transit.
struct Reordering {
    sources: Buf<u32>,
    transit: Bytes,
}

impl Reordering {
    fn identity(heap: &Heap, shape: Shape, len: usize) -> Result<Self> {
        let mut sources = Buf::new(heap);
        sources.reserve_total(len)?;
        (0..len as u32).for_each(|position| sources.push_reserved(position));
        Ok(Self { sources, transit: shape.allocate(heap, 1)? })
    }
}

impl Store {
    /// A packed type that nothing has pinned, and so has no holes.
    pub(crate) fn check_reorderable(&self, id: TypeId) -> Result {
        require(!self.packed_column(id)?.is_pinned(), Error::Busy)
    }

    pub(crate) fn mark_dirty(&mut self, id: TypeId) -> Result {
        self.packed_column(id)?;
        self.column_mut(id).packed.mark_dirty();
        Ok(())
    }

    /// A packed type's values and entities. While it has holes, they are not contiguous.
    pub(crate) fn packed_arrays(&self, id: TypeId) -> Result<(*mut u8, &[Entity])> {
        let column = self.packed_column(id)?;
        require(column.packed.entities().len() == column.len(), Error::Busy)?;
        Ok((column.packed.slot(0), column.packed.entities()))
    }
}

impl StoreAccess<'_> {
    pub(crate) fn sort(&mut self, id: TypeId, less: Callback<LessFn>) -> Result {
        self.check_reorderable(id)?;
        let ((less, user), column) = (less.parts(), self.column(id));
        let (handle, heap) = (self.handle, self.heap().clone());
        let (values, shape) = (column.packed.slot(0), column.ops.shape);
        let len = column.packed.entities().len();
        let mut less = |left: u32, right: u32| {
            let value = |position: u32| values.wrapping_add(position as usize * shape.size).cast();
            let mut result = 0u8;
            // SAFETY: both positions hold built values, which stay put while the world is frozen.
            let status =
                unsafe { less(handle, value(left), value(right), (&raw mut result).cast(), user) };
            callback_result(status).map(|()| result != 0)
        };
        let reordering = self.call_out_frozen(|| {
            let mut position = 1;
            while position < len && !less(position as u32, position as u32 - 1)? {
                position += 1;
            }
            if position >= len {
                return Ok(None);
            }
            let mut reordering = Reordering::identity(&heap, shape, len)?;
            let mut scratch = Buf::new(&heap);
            scratch.grow_to(len / 2, || 0)?;
            merge_sort(&mut reordering.sources, &mut scratch, &mut less)?;
            Ok(Some(reordering))
        })?;
        if let Some(reordering) = reordering {
            self.reorder(id, reordering);
        }
        self.column_mut(id).packed.sorted = true;
        Ok(())
    }

    /// Puts the entities that have all of `types` at the front of each array, in index order.
    pub(crate) fn arrange(&mut self, types: &[TypeId]) -> Result {
        require(!types.is_empty(), Error::InvalidArgument)?;
        for (position, &id) in types.iter().enumerate() {
            self.check_reorderable(id)?;
            require(!types[..position].contains(&id), Error::InvalidArgument)?;
        }
        let first = self.column(types[0]).arrangement;
        let holds = |&id: &TypeId| {
            self.column(id).arrangement == first && self.column(id).changed_at() == first.at
        };
        if first.type_count == types.len() && types.iter().all(holds) {
            return Ok(());
        }
        let shared = self.shared_indices(types)?;
        let mut reorderings = Buf::new(self.heap());
        for &id in types.iter().rev() {
            reorderings.push(self.shared_first(id, types, &shared)?)?;
        }
        for &id in types {
            if self.reorder(id, reorderings.pop().expect("one for each type")) {
                self.column_mut(id).packed.mark_dirty();
            }
        }
        let at = self.changes.note();
        for &id in types {
            self.column_mut(id).touch_all(at);
            self.column_mut(id).arrangement =
                Arrangement { at, len: shared.len(), type_count: types.len() };
        }
        Ok(())
    }

    fn shared_indices(&self, types: &[TypeId]) -> Result<Buf<u32>> {
        let mut shared = Buf::new(self.heap());
        for index in self.column(types[0]).live_indices() {
            if types.iter().all(|&id| self.column(id).is_live(index)) {
                shared.push(index as u32)?;
            }
        }
        Ok(shared)
    }

    fn shared_first(&self, id: TypeId, types: &[TypeId], shared: &[u32]) -> Result<Reordering> {
        let column = self.column(id);
        let entities = column.packed.entities();
        let is_shared =
            |entity: Entity| types.iter().all(|&id| self.column(id).is_live(entity.index()));
        let leading = shared.iter().map(|&index| column.slot(index as usize));
        let rest = (0..entities.len()).filter(|&position| !is_shared(entities[position]));
        let mut reordering = Reordering::identity(self.heap(), column.ops.shape, entities.len())?;
        for (source, position) in reordering.sources.iter_mut().zip(leading.chain(rest)) {
            *source = position as u32;
        }
        Ok(reordering)
    }

    /// Walks each cycle of the permutation once, and says whether anything moved.
    fn reorder(&mut self, id: TypeId, Reordering { mut sources, transit }: Reordering) -> bool {
        let values = self.column(id).packed.slot(0);
        let size = self.column(id).size();
        let slot = |position: usize| values.wrapping_add(position * size);
        let mut moved_any = false;
        for start in 0..sources.len() {
            if sources[start] as usize == start {
                continue;
            }
            // First, so that a loop in a move callback is not lent the old addresses.
            if !std::mem::replace(&mut moved_any, true) {
                self.touch(id);
            }
            let displaced = self.column(id).packed.entities()[start];
            // SAFETY: a value of an array without holes, and the free room in transit.
            unsafe { self.relocate(id, Move::one(slot(start), transit.as_ptr())) };
            let mut position = start;
            loop {
                let source = std::mem::replace(&mut sources[position], position as u32) as usize;
                let (entity, from) = match source == start {
                    true => (displaced, transit.as_ptr()),
                    false => (self.column(id).packed.entities()[source], slot(source)),
                };
                // SAFETY: `sources` is a permutation, so this is the slot that was just left.
                unsafe { self.relocate(id, Move::one(from, slot(position))) };
                self.column_mut(id).set_position(entity, position);
                if source == start {
                    break;
                }
                position = source;
            }
        }
        moved_any
    }
}
