//! Shrinking, copying and checking the entity slots.

use std::ptr;

use super::{ADOPTABLE_AT, BARE, Entities, NO_NEWEST, PAGE, UNOWNED};
use crate::base::{Buf, Mask, Piece, Result};
use crate::store::validate::{Validity, invariant};

impl Entities {
    /// Frees the generations of an empty block if they are all the same, so that none is lost.
    pub(super) fn drop_equal_generations(&mut self, number: usize) {
        if let (0, &[floor @ 1..=u32::MAX]) =
            (self.blocks[number].in_use, self.generations_in(number))
            && !self.views[number].generations.is_null()
        {
            self.blocks[number].floor = floor;
            let start = std::mem::take(&mut self.views[number].generations).cast();
            // SAFETY: the block's own array. With nothing in use it has no page in use, and the
            // store has closed those that were parked.
            unsafe { self.generations.give_back(Piece { start, slab: self.blocks[number].slab }) };
        }
    }

    /// It changes no handle that comes later.
    pub(in crate::store) fn shrink(&mut self) {
        (0..self.blocks.len()).for_each(|number| self.drop_equal_generations(number));
        self.generations.shrink();
        self.chosen.shrink();
        self.blocks.truncate(self.started);
        self.views.truncate(self.started);
        self.blocks.shrink();
        self.views.shrink();
        self.unowned.shrink_to(self.started);
        self.adoptable.shrink_to(self.started);
        self.kinds.all[BARE].blocks_with_room.shrink_to(self.started);
        // Without the memory to renumber them, the kinds stay.
        let _ = self.drop_unused_kinds();
    }

    fn drop_unused_kinds(&mut self) -> Result {
        let mut kept = Buf::new(self.views.heap());
        (0..self.kind_count())
            .filter(|&it| self.is_kind_in_use(it))
            .try_for_each(|it| kept.push(it))?;
        for block in self.blocks.iter_mut().filter(|block| block.owner != UNOWNED) {
            block.owner = kept.partition_point(|&kind| kind < block.owner as usize) as u32;
        }
        self.kinds.keep_only(&kept);
        Ok(())
    }

    /// Becomes a copy of `source`, reusing buffers. After a failure it is fit only for another try.
    pub(in crate::store) fn copy_from(&mut self, source: &Self) -> Result {
        self.newest = NO_NEWEST;
        self.generations.reset();
        self.views.assign(&source.views[..source.started])?;
        self.views.iter_mut().for_each(|view| view.generations = ptr::null_mut());
        self.blocks.assign(&source.blocks[..source.started])?;
        for block in 0..source.started {
            if let Some(generations) = source.generations(block) {
                self.attach_generations(block, generations)?;
            }
        }
        self.kinds.copy_from(&source.kinds)?;
        self.chosen.copy_from(&source.chosen)?;
        self.unowned.assign(&source.unowned)?;
        self.adoptable.assign(&source.adoptable)?;
        (self.started, self.alive) = (source.started, source.alive);
        self.first_generation = source.first_generation;
        Ok(())
    }

    pub(in crate::store) fn allocated_bytes(&self) -> usize {
        self.views.allocated_bytes()
            + self.blocks.allocated_bytes()
            + self.generations.allocated_bytes()
            + self.kinds.allocated_bytes()
            + self.chosen.allocated_bytes()
            + self.unowned.allocated_bytes()
            + self.adoptable.allocated_bytes()
    }

    pub(in crate::store) fn dying_count(&self) -> usize {
        self.blocks.iter().map(|block| block.dying.count()).sum()
    }

    pub(in crate::store) fn validate(&self) -> Validity {
        let blocks = || self.blocks.iter().zip(self.views.iter()).enumerate();
        invariant(self.blocks.len() == self.views.len(), "each block has a view")?;
        let alive: usize = self.views.iter().map(|view| Mask(view.alive).count()).sum();
        invariant(alive == self.alive, "the count of entities is that of their bits")?;
        for (number, (block, view)) in blocks() {
            let (alive, has_room) = (Mask(view.alive), block.taken != Mask::FULL);
            let generation = |offset| self.generations(number).map_or(0, |all| all[offset]);
            let mut reserved = Mask::EMPTY;
            if !self.reserved_ranges().is_empty() {
                (number * PAGE..(number + 1) * PAGE)
                    .filter(|&it| self.chosen.is_reserved(it))
                    .for_each(|it| reserved.set(it));
            }
            let used = block.taken & !reserved | alive | block.dying;
            let in_use = used.offsets().filter(|&offset| generation(offset) != 0).count();
            let is_kept = (reserved & !block.taken | reserved & alive & !block.cleanup).is_empty();
            invariant(is_kept, "a reserved index stays taken")?;
            let skipped = &block.taken.0[..block.first_word.into()];
            invariant(skipped.iter().all(|&word| word == u64::MAX), "no free index is skipped")?;
            invariant((alive & !block.taken).is_empty(), "a living entity's index is taken")?;
            invariant(alive.offsets().all(|it| generation(it) != 0), "an entity has a generation")?;
            invariant(
                (block.dying & !(alive & block.cleanup | block.taken & !alive)).is_empty(),
                "a dying entity is being cleaned up, or has kept its index",
            )?;
            // A dead entity whose generations ran out is in use until its last slot is freed.
            let possible = in_use..=block.taken.count();
            invariant(
                possible.contains(&(block.in_use as usize)),
                "a block counts its taken slots",
            )?;
            invariant(
                number < self.started || block.taken.is_empty(),
                "only started blocks are used",
            )?;
            if number >= self.started {
                continue;
            }
            let owner = self.kinds.all.get(block.owner as usize);
            invariant(owner.is_some() == (block.in_use != 0), "a block in use has an owner")?;
            let offered = owner.map_or(&self.unowned, |kind| &kind.blocks_with_room);
            invariant(offered.has(number) == has_room, "a block with room is on offer")?;
            let may_adopt = has_room && (1..=ADOPTABLE_AT).contains(&block.in_use);
            invariant(
                may_adopt || !self.adoptable.has(number),
                "only a sparse block is adoptable",
            )?;
        }
        for (id, kind) in self.kinds.all.iter().enumerate() {
            let is_own = |block: usize| self.blocks[block].owner as usize == id;
            invariant(kind.blocks_with_room.members().all(is_own), "a kind offers its own blocks")?;
            invariant(kind.types.is_sorted(), "a kind's types are sorted")?;
            let is_found = kind.types.is_empty() || self.kinds.find(&kind.types) == Some(id);
            invariant(is_found, "a kind is found by its types")?;
        }
        let is_back = |(index, next): (u32, u32)| {
            let index = index as usize;
            self.at(index).map_or(self.is_dying(index), |it| {
                it.generation() < next && self.needs_cleanup(index)
            })
        };
        invariant(self.next_generations().all(is_back), "only an old handle skips generations")?;
        invariant(self.newest == NO_NEWEST || self.is_alive(self.newest), "the newest is alive")?;
        let owned = self.blocks.iter().filter(|block| block.owner != UNOWNED).count();
        let counted: usize = self.kinds.all.iter().map(|kind| kind.block_count).sum();
        invariant(owned == counted, "the kinds count their blocks")
    }
}
