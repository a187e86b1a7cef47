//! Which entities loops skip: those that were deactivated, and their descendants.

use super::{Copying, Output, Section, SideTable, SideTables};
use crate::base::{Buf, Heap, Mask, PAGE, Result};
use crate::store::{Column, Entity, Store, Validity, invariant};

#[derive(Clone, Copy, Default)]
struct Block {
    deactivated: Mask,
    /// Those, and their descendants.
    inactive: Mask,
}

pub(super) struct Inactive {
    blocks: Buf<Block>,
    /// How many entities are deactivated.
    count: usize,
}

impl Inactive {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { blocks: Buf::new(heap), count: 0 }
    }

    #[inline(always)]
    fn block(&self, block: usize) -> Block {
        self.blocks.get(block).copied().unwrap_or_default()
    }

    fn deactivated(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().enumerate().flat_map(|(number, block)| block.deactivated.indices(number))
    }
}

impl SideTable for Inactive {
    #[inline(always)]
    fn erase(&mut self, index: usize) {
        if let Some(Block { deactivated, inactive }) = self.blocks.get_mut(index / PAGE) {
            std::hint::cold_path();
            self.count -= usize::from(deactivated.has(index));
            deactivated.unset(index);
            inactive.unset(index);
        }
    }

    fn copy_from(&mut self, source: &SideTables, _: &Copying) -> Result {
        self.count = source.inactive.count;
        self.blocks.assign(&source.inactive.blocks)
    }

    /// The number of deactivated entities, and their indices.
    fn save(&self, section: Section, out: Output) -> Result {
        let Section::Deactivated = section else { return Ok(()) };
        [self.count]
            .into_iter()
            .chain(self.deactivated())
            .try_for_each(|it| out(&(it as u32).to_le_bytes()))
    }

    fn shrink(&mut self, _: &[Column]) {
        self.blocks.truncate(
            self.blocks.iter().rposition(|it| !it.inactive.is_empty()).map_or(0, |it| it + 1),
        );
        self.blocks.shrink();
    }

    fn allocated_bytes(&self) -> usize {
        self.blocks.allocated_bytes()
    }

    fn validate(&self, store: &Store) -> Validity {
        invariant(self.deactivated().count() == self.count, "deactivated entities are counted")?;
        for block in 0..self.blocks.len().max(store.entities.block_count()) {
            let (Block { deactivated, inactive }, alive) =
                (self.block(block), store.entities.alive_in(block));
            invariant(
                ((deactivated | inactive) & !alive).is_empty(),
                "an inactive entity is alive",
            )?;
            let is_right = |index| inactive.has(index) == store.should_be_inactive(index);
            invariant(
                alive.indices(block).all(is_right),
                "descendants are inactive, and no others",
            )?;
            invariant(
                inactive.indices(block).all(|it| store.needs_cleanup(it)),
                "they need cleanup",
            )?;
        }
        Ok(())
    }
}

impl Store {
    #[inline(always)]
    pub(crate) fn has_inactive(&self) -> bool {
        self.side.inactive.count != 0
    }

    #[inline(always)]
    pub(crate) fn inactive_in(&self, block: usize) -> Mask {
        self.side.inactive.block(block).inactive
    }

    pub(crate) fn is_deactivated(&self, index: usize) -> bool {
        self.side.inactive.block(index / PAGE).deactivated.has(index)
    }

    pub(crate) fn deactivated(&self) -> impl Iterator<Item = usize> {
        self.side.inactive.deactivated()
    }

    #[inline(always)]
    pub(crate) fn is_inactive(&self, index: usize) -> bool {
        self.side.inactive.blocks.get(index / PAGE).is_some_and(|block| block.inactive.has(index))
    }

    /// After this, `set_active` cannot fail for the entities that exist.
    pub(crate) fn prepare_deactivation(&mut self) -> Result {
        self.side.inactive.blocks.grow_to(self.entities.block_count(), Block::default)
    }

    /// Makes room for whatever may become a child of `parent`.
    pub(super) fn prepare_to_inherit(&mut self, parent: Entity) -> Result {
        if self.is_inactive(parent.index()) { self.prepare_deactivation() } else { Ok(()) }
    }

    /// The entity at the index is alive.
    pub(crate) fn set_active(&mut self, index: usize, active: bool) -> Result {
        if self.is_deactivated(index) != active {
            return Ok(());
        }
        if active {
            self.side.inactive.blocks[index / PAGE].deactivated.unset(index);
            self.side.inactive.count -= 1;
        } else {
            self.prepare_deactivation()?;
            self.side.inactive.blocks[index / PAGE].deactivated.set(index);
            self.side.inactive.count += 1;
            self.mark_for_cleanup(index);
        }
        self.update_activity(index);
        Ok(())
    }

    fn should_be_inactive(&self, index: usize) -> bool {
        let parent = self.entities.at(index).and_then(|entity| self.parent_of(entity));
        self.is_deactivated(index) || parent.is_some_and(|parent| self.is_inactive(parent.index()))
    }

    /// After a change to an entity's own flag or its parent. There is room for what it deactivates.
    pub(super) fn update_activity(&mut self, root: usize) {
        let mut next = (!self.side.inactive.blocks.is_empty()).then_some(root);
        while let Some(index) = next {
            let inactive = self.should_be_inactive(index);
            let differs = inactive != self.is_inactive(index);
            if differs {
                let mask = &mut self.side.inactive.blocks[index / PAGE].inactive;
                if inactive {
                    mask.set(index)
                } else {
                    mask.unset(index)
                }
                self.changes.note_at(index);
                let mut types = self.walk_types(index);
                while let Some(id) = types.next(self) {
                    self.touch_at(id, index);
                }
            }
            next = self.side.links.next_in_subtree(root, index, differs);
        }
    }
}
