//! Handles that the caller chooses: creating an entity at one, and keeping indices from `create`.

use super::{BARE, Entities, MAX_ENTITIES, UNOWNED, Vacancy};
use crate::base::{Buf, Error, Heap, Mask, PAGE, Result, Table, require};
use crate::store::Entity;

/// A reserved index counts as taken while it is free. An entity that any of this concerns is marked
/// for cleanup, so that its end comes to `after_release`.
pub(super) struct Chosen {
    /// The first index of each reserved range, and its end. They rise, and have gaps between them.
    ranges: Buf<(u32, u32)>,
    /// By index plus one, where an old handle is back: the generation that comes after it.
    next_generations: Table<u32>,
}

impl Chosen {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { ranges: Buf::new(heap), next_generations: Table::new(heap) }
    }

    pub(super) fn is_reserved(&self, index: usize) -> bool {
        let position = self.ranges.partition_point(|&(_, end)| end as usize <= index);
        self.ranges.get(position).is_some_and(|&(first, _)| first as usize <= index)
    }

    /// There is room for one more range.
    fn add_range(&mut self, mut first: u32, mut end: u32) {
        let position = self.ranges.partition_point(|&(_, other)| other < first);
        while let Some(&other) = self.ranges.get(position).filter(|other| other.0 <= end) {
            (first, end) = (first.min(other.0), end.max(other.1));
            self.ranges.remove(position);
        }
        self.ranges.insert_reserved(position, (first, end));
    }

    pub(super) fn copy_from(&mut self, source: &Self) -> Result {
        self.next_generations.clear();
        self.next_generations.reserve(source.next_generations.len())?;
        source
            .next_generations
            .entries()
            .for_each(|(key, &it)| self.next_generations.insert_reserved(key, it));
        self.ranges.assign(&source.ranges)
    }

    pub(super) fn shrink(&mut self) {
        self.ranges.shrink();
        self.next_generations.shrink();
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.ranges.allocated_bytes() + self.next_generations.allocated_bytes()
    }
}

impl Entities {
    pub(crate) fn reserved_ranges(&self) -> &[(u32, u32)] {
        &self.chosen.ranges
    }

    /// Each index at which an old handle is back, with the generation that comes after it.
    pub(crate) fn next_generations(&self) -> impl Iterator<Item = (u32, u32)> {
        self.chosen.next_generations.entries().map(|(key, &next)| (key as u32 - 1, next))
    }

    /// For a load. `Corrupt` unless an older entity lives there, and this is news.
    pub(crate) fn set_next_generation(&mut self, index: usize, next: u32) -> Result {
        let is_new = self.chosen.next_generations.get(index as u64 + 1).is_none();
        require(is_new && self.at(index).is_some_and(|it| it.generation() < next), Error::Corrupt)?;
        self.cleanup_in(index / PAGE).set(index);
        self.chosen.next_generations.insert(index as u64 + 1, next)
    }

    /// Makes the blocks below `count`, as ones that have never been used.
    fn prepare_to_start(&mut self, count: usize) -> Result {
        self.blocks.reserve(count.saturating_sub(self.blocks.len()))?;
        self.views.reserve(count.saturating_sub(self.views.len()))?;
        (self.blocks.len()..count).try_for_each(|_| self.add_block())
    }

    fn start(&mut self, count: usize) {
        (self.started..count).for_each(|block| self.unowned.insert(block));
        self.started = self.started.max(count);
    }

    /// Takes free indices of a block, and stops offering it if that fills it.
    fn set_aside(&mut self, number: usize, indices: Mask) {
        let block = &mut self.blocks[number];
        block.taken = block.taken | indices;
        if block.taken == Mask::FULL {
            self.unowned.remove(number);
            self.adoptable.remove(number);
            self.kinds
                .all
                .get_mut(block.owner as usize)
                .into_iter()
                .for_each(|kind| kind.blocks_with_room.remove(number));
        }
    }

    /// Keeps `create` and `spawn` from these indices. Entities that have one of them stay.
    pub(in crate::store) fn reserve_indices(&mut self, first: usize, end: usize) -> Result {
        assert!(first < end && end <= MAX_ENTITIES);
        self.chosen.ranges.reserve(1)?;
        self.prepare_to_start(end.div_ceil(PAGE))?;
        self.start(end.div_ceil(PAGE));
        self.chosen.add_range(first as u32, end as u32);
        for number in first / PAGE..end.div_ceil(PAGE) {
            let bound = |index: usize| Mask::starting_at(index.saturating_sub(number * PAGE));
            let (indices, alive) = (bound(first) & !bound(end), self.alive_in(number));
            self.blocks[number].cleanup = self.blocks[number].cleanup | indices & alive;
            self.set_aside(number, indices);
        }
        Ok(())
    }

    /// Does all that `take_chosen` could fail at. The handle's index is below `MAX_ENTITIES`.
    pub(in crate::store) fn prepare_chosen(&mut self, entity: Entity) -> Result {
        let (index, number) = (entity.index(), entity.block());
        require(self.at(index).is_none(), Error::AlreadyPresent)?;
        self.prepare_to_start(number + 1)?;
        require(!self.is_dying(index), Error::Busy)?;
        self.prepare_block(number)?;
        let next = self.generations_mut(number)[index % PAGE];
        // Its generations have run out.
        require(next != 0, Error::Limit)?;
        self.kinds.all[BARE].blocks_with_room.cover(number + 1)?;
        self.chosen.next_generations.reserve((entity.generation() < next).into())
    }

    pub(in crate::store) fn take_chosen(&mut self, entity: Entity) {
        let (index, number) = (entity.index(), entity.block());
        self.start(number + 1);
        let next =
            std::mem::replace(&mut self.generations_mut(number)[index % PAGE], entity.generation());
        if entity.generation() < next {
            self.chosen.next_generations.insert_reserved(index as u64 + 1, next);
            // Dead ones leave those lists lazily, and this one must not come back to life in one.
            self.kinds
                .all
                .iter_mut()
                .for_each(|kind| kind.in_shared_blocks.retain(|&it| it != entity));
        }
        let block = &mut self.blocks[number];
        block.free(index);
        block.cleanup.set(index);
        let owner = if block.owner == UNOWNED { BARE } else { block.owner as usize };
        self.take(Vacancy::at(index, owner));
    }

    /// To be called when the index of an entity that needed cleanup may have been freed.
    #[inline(always)]
    pub(in crate::store) fn after_release(&mut self, index: usize) {
        if self.chosen.next_generations.len() + self.chosen.ranges.len() != 0 {
            std::hint::cold_path();
            self.restore_chosen(index);
        }
    }

    #[inline(never)]
    fn restore_chosen(&mut self, index: usize) {
        if self.is_dying(index) {
            return;
        }
        if let Some(next) = self.chosen.next_generations.remove(index as u64 + 1) {
            self.generations_mut(index / PAGE)[index % PAGE] = next;
        }
        if self.chosen.is_reserved(index) {
            self.set_aside(index / PAGE, Mask::of(index));
        }
    }
}
