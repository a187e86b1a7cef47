//! Which components are disabled: there, but absent to loops.

use super::{Copying, Output, Section, SideTable, SideTables};
use crate::base::{Buf, Heap, Mask, PAGE, Result, Table};
use crate::store::{Column, Entity, Flags, Store, TypeId, Validity, invariant};

/// By type id, and then by `key`. No mask is empty.
pub(super) struct Disabled(Buf<Table<Mask>>);

fn key(block: usize) -> u64 {
    block as u64 + 1
}

impl Disabled {
    pub(super) fn new(heap: &Heap) -> Self {
        Self(Buf::new(heap))
    }

    fn cover(&mut self, len: usize) -> Result {
        let heap = self.0.heap().clone();
        self.0.grow_to(len, || Table::new(&heap))
    }

    #[inline]
    fn mask(&self, id: TypeId, block: usize) -> Mask {
        self.0.get(id as usize).and_then(|masks| masks.get(key(block))).copied().unwrap_or_default()
    }

    fn insert(&mut self, id: TypeId, index: usize) -> Result {
        self.cover(id as usize + 1)?;
        let masks = &mut self.0[id as usize];
        if masks.get(key(index / PAGE)).is_none() {
            masks.insert(key(index / PAGE), Mask::EMPTY)?;
        }
        masks.get_mut(key(index / PAGE)).expect("it was just added").set(index);
        Ok(())
    }
}

impl SideTable for Disabled {
    fn covers(&self, id: TypeId) -> bool {
        self.0.get(id as usize).is_some_and(|masks| masks.len() != 0)
    }

    fn detach(&mut self, id: TypeId, index: usize, _: Option<Entity>) {
        let Some(masks) = self.0.get_mut(id as usize) else { return };
        let Some(mask) = masks.get_mut(key(index / PAGE)) else { return };
        mask.unset(index);
        if mask.is_empty() {
            masks.remove(key(index / PAGE));
        }
    }

    fn copy_from(&mut self, source: &SideTables, copy: &Copying) -> Result {
        self.0.iter_mut().for_each(Table::clear);
        for (id, originals) in (0..).zip(source.disabled.0.iter()) {
            if originals.len() != 0 && (copy.keeps)(id) {
                let own = copy.renumbering.map_or(id, |ids| ids[id as usize]) as usize;
                self.cover(own + 1)?;
                let masks = &mut self.0[own];
                masks.reserve(originals.len())?;
                originals.entries().for_each(|(key, &mask)| masks.insert_reserved(key, mask));
            }
        }
        Ok(())
    }

    /// A flag, and if it is set, the mask.
    fn save(&self, section: Section, out: Output) -> Result {
        let Section::Page(id, block) = section else { return Ok(()) };
        match self.mask(id, block) {
            Mask::EMPTY => out(&[0]),
            mask => out(&[1]).and_then(|()| out(mask.0.map(u64::to_le_bytes).as_flattened())),
        }
    }

    fn shrink(&mut self, _: &[Column]) {
        self.0.truncate(self.0.iter().rposition(|masks| masks.len() != 0).map_or(0, |it| it + 1));
        self.0.shrink();
        self.0.iter_mut().for_each(Table::shrink);
    }

    fn allocated_bytes(&self) -> usize {
        self.0.allocated_bytes() + self.0.iter().map(Table::allocated_bytes).sum::<usize>()
    }

    fn validate(&self, store: &Store) -> Validity {
        for (id, masks) in (0..).zip(self.0.iter()) {
            for (block, &mask) in masks.entries().map(|(key, mask)| (key as usize - 1, mask)) {
                let (column, others) =
                    (store.column(id), mask & !store.column(id).occupied_in(block));
                invariant(!mask.is_empty() && others.is_empty(), "only a component is disabled")?;
                let is_marked = |index| store.needs_cleanup(index);
                let live = mask & column.live_in(block);
                invariant(live.indices(block).all(is_marked), "its entity needs cleanup")?;
            }
        }
        Ok(())
    }
}

impl Store {
    #[inline(always)]
    pub(crate) fn disabled_in(&self, id: TypeId, block: usize) -> Mask {
        let has_any = self.column(id).flags.contains(Flags::SIDE_DATA);
        if has_any { self.side.disabled.mask(id, block) } else { Mask::EMPTY }
    }

    #[inline(always)]
    pub(crate) fn has_disabled(&self, id: TypeId) -> bool {
        self.column(id).flags.contains(Flags::SIDE_DATA) && self.side.disabled.covers(id)
    }

    pub(crate) fn is_enabled(&self, entity: Entity, id: TypeId) -> Result<bool> {
        self.get(entity, id).map(|_| !self.disabled_in(id, entity.block()).has(entity.index()))
    }

    pub(crate) fn set_enabled(&mut self, entity: Entity, id: TypeId, enabled: bool) -> Result {
        match (self.is_enabled(entity, id)?, enabled) {
            (true, false) => return self.disable(id, entity.index()),
            (false, true) => self.side.disabled.detach(id, entity.index(), None),
            _ => return Ok(()),
        }
        self.update_side_flag(id);
        self.touch_at(id, entity.index());
        Ok(())
    }

    /// Disables the component at an occupied index, which may have yet to be attached.
    pub(crate) fn disable(&mut self, id: TypeId, index: usize) -> Result {
        self.side.disabled.insert(id, index)?;
        self.update_side_flag(id);
        self.mark_for_cleanup(index);
        self.touch_at(id, index);
        Ok(())
    }
}
