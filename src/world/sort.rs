//! Reordering packed arrays. The new order is worked out first and applied after, so a comparator
//! that fails or contradicts itself loses nothing.

use std::ffi::c_void;

use super::types::Arrangement;
use super::{LessFn, State, World};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, callback_result, require};
use crate::memory::{Buf, Bytes, Heap, array_layout};
use crate::value::{Move, Shape};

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
        Ok(Self { sources, transit: Bytes::new(heap, array_layout(shape.size, shape.align, 1)?)? })
    }
}

/// The first position at which `before` is false, if it is true up to some point and false after.
fn boundary(items: &[u32], mut before: impl FnMut(u32) -> Result<bool>) -> Result<usize> {
    let (mut low, mut high) = (0, items.len());
    while low < high {
        let middle = low.midpoint(high);
        if before(items[middle])? { low = middle + 1 } else { high = middle }
    }
    Ok(low)
}

/// A stable merge sort that leaves alone what is in order, and so is near-linear on nearly sorted
/// input. Unlike the standard one it never allocates, and accepts any comparator.
fn merge_sort(
    items: &mut [u32],
    scratch: &mut [u32],
    less: &mut impl FnMut(u32, u32) -> Result<bool>,
) -> Result {
    let middle = items.len() / 2;
    if middle == 0 {
        return Ok(());
    }
    merge_sort(&mut items[..middle], scratch, less)?;
    merge_sort(&mut items[middle..], scratch, less)?;
    let lowest_right = items[middle];
    if !less(lowest_right, items[middle - 1])? {
        return Ok(());
    }
    let mut out = boundary(&items[..middle - 1], |item| Ok(!less(lowest_right, item)?))?;
    let mut left = &mut scratch[..middle - out];
    left.copy_from_slice(&items[out..middle]);
    let mut right = middle;
    while let Some(&next) = left.first() {
        if right < items.len() && less(items[right], next)? {
            items[out] = items[right];
            right += 1;
        } else {
            items[out] = next;
            left = &mut left[1..];
        }
        out += 1;
    }
    Ok(())
}

impl State {
    /// A packed type that nothing has pinned, and so has no holes.
    fn check_reorderable(&self, id: TypeId) -> Result {
        self.packed_storage(id)?;
        require(self.info(id).pins == 0, Error::Busy)
    }

    fn sorts_itself(&self, id: TypeId) -> bool {
        self.info(id).hooks.less.is_some() && self.check_reorderable(id).is_ok()
    }

    pub(crate) fn mark_dirty(&mut self, id: TypeId) -> Result {
        self.packed_storage(id)?;
        self.storage_mut(id).packed.mark_dirty();
        Ok(())
    }
}

impl World<'_> {
    /// Sorts by `comparator` and its user data, or else by the type's own.
    pub(crate) fn sort(&mut self, id: TypeId, comparator: Option<(LessFn, *mut c_void)>) -> Result {
        self.check_reorderable(id)?;
        let own = self.info(id).hooks.less.map(|less| (less, self.info(id).ops.user));
        let (less, user) = comparator.or(own).ok_or(Error::NullPointer)?;
        let (handle, heap, storage) = (self.handle, self.heap().clone(), self.storage(id));
        let (values, shape) = (storage.packed.slot(0), storage.shape);
        let len = storage.packed.entities().len();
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
        self.storage_mut(id).packed.sorted = true;
        Ok(())
    }

    /// Sorts every type that has a comparator of its own, unless it is pinned.
    pub(crate) fn sort_all(&mut self) -> Result {
        let mut outcome = Ok(());
        for id in 0..self.types.len() as TypeId {
            if self.sorts_itself(id) {
                outcome = outcome.and(self.sort(id, None));
            }
        }
        outcome
    }

    /// As `sort_all`, for one type, and only if it is dirty.
    pub(crate) fn sort_if_dirty(&mut self, id: TypeId) -> Result {
        if self.sorts_itself(id) && !self.storage(id).packed.sorted {
            self.sort(id, None)
        } else {
            Ok(())
        }
    }

    /// Puts the entities that have all of `types` at the front of each array, in index order.
    pub(crate) fn arrange(&mut self, types: &[TypeId]) -> Result {
        require(!types.is_empty(), Error::InvalidArgument)?;
        for (position, &id) in types.iter().enumerate() {
            self.check_reorderable(id)?;
            require(!types[..position].contains(&id), Error::InvalidArgument)?;
        }
        let first = self.info(types[0]).arrangement;
        let holds = |&id: &TypeId| {
            self.info(id).arrangement == first && self.storage(id).changed_at == first.at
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
                self.storage_mut(id).packed.mark_dirty();
            }
        }
        self.changes += 1;
        let at = self.changes;
        for &id in types {
            self.storage_mut(id).changed_at = at;
            self.info_mut(id).arrangement =
                Arrangement { at, len: shared.len(), type_count: types.len() };
        }
        Ok(())
    }

    fn shared_indices(&self, types: &[TypeId]) -> Result<Buf<u32>> {
        let (mut shared, mut start) = (Buf::new(self.heap()), 0);
        while let Some(index) = self.storage(types[0]).next_live(start) {
            if types.iter().all(|&id| self.storage(id).is_live(index)) {
                shared.push(index as u32)?;
            }
            start = index + 1;
        }
        Ok(shared)
    }

    fn shared_first(&self, id: TypeId, types: &[TypeId], shared: &[u32]) -> Result<Reordering> {
        let storage = self.storage(id);
        let entities = storage.packed.entities();
        let is_shared =
            |entity: Entity| types.iter().all(|&id| self.storage(id).is_live(entity.index()));
        let leading = shared.iter().map(|&index| storage.slot(index as usize));
        let rest = (0..entities.len()).filter(|&position| !is_shared(entities[position]));
        let mut reordering = Reordering::identity(self.heap(), storage.shape, entities.len())?;
        for (source, position) in reordering.sources.iter_mut().zip(leading.chain(rest)) {
            *source = position as u32;
        }
        Ok(reordering)
    }

    /// Walks each cycle of the permutation once, and says whether anything moved.
    fn reorder(&mut self, id: TypeId, Reordering { mut sources, transit }: Reordering) -> bool {
        let values = self.storage(id).packed.slot(0);
        let size = self.storage(id).shape.size;
        let slot = |position: usize| values.wrapping_add(position * size);
        let mut moved_any = false;
        for start in 0..sources.len() {
            if sources[start] as usize == start {
                continue;
            }
            moved_any = true;
            let displaced = self.storage(id).packed.entities()[start];
            self.relocate(id, Move { from: slot(start), to: transit.as_ptr(), count: 1 });
            let mut position = start;
            loop {
                let source = std::mem::replace(&mut sources[position], position as u32) as usize;
                let (entity, from) = match source == start {
                    true => (displaced, transit.as_ptr()),
                    false => (self.storage(id).packed.entities()[source], slot(source)),
                };
                self.relocate(id, Move { from, to: slot(position), count: 1 });
                self.storage_mut(id).set_position(entity, position);
                if source == start {
                    break;
                }
                position = source;
            }
        }
        if moved_any {
            self.touch(id);
        }
        moved_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sort_counting(keys: &[u32]) -> (Vec<u32>, usize) {
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        let mut comparisons = 0;
        let mut less = |left: u32, right: u32| {
            comparisons += 1;
            Ok(keys[left as usize] < keys[right as usize])
        };
        merge_sort(&mut order, &mut vec![0; keys.len() / 2], &mut less).unwrap();
        (order, comparisons)
    }

    #[test]
    fn equal_keys_keep_their_order() {
        let keys: Vec<u32> = (0..1000u32).map(|it| it.wrapping_mul(2_654_435_761) % 17).collect();
        let mut expected: Vec<u32> = (0..1000).collect();
        expected.sort_by_key(|&position| keys[position as usize]);
        assert_eq!(sort_counting(&keys).0, expected);
    }

    #[test]
    fn nearly_sorted_input_takes_few_comparisons() {
        let mut keys: Vec<u32> = (0..100_000).collect();
        (0..99_990).step_by(100).for_each(|position| keys.swap(position, position + 7));
        assert!(sort_counting(&keys).1 < 2 * keys.len());
    }
}
