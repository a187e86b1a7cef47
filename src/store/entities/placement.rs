//! Which index a new entity gets.
//!
//! Creating one has two steps: `find_vacancy` picks an index and does all that can fail, without
//! changing what later calls will hand out; `take` cannot fail.

use std::num::NonZeroU64;
use std::ptr;

use super::kinds::MAX_IN_SHARED_BLOCKS;
use super::{ADOPTABLE_AT, BARE, Block, Entities, KindId, MAX_ENTITIES, NO_NEWEST, UNOWNED};
use crate::base::{Error, Mask, PAGE, Result, require};
use crate::store::{BlockView, Entity, TypeId};

/// An index that `take` can fill.
#[derive(Clone, Copy)]
pub(crate) struct Vacancy {
    /// Apart, so that looking up the block's pages need not wait for the offset.
    block: u32,
    offset: u8,
    /// The kind that will own the block.
    owner: KindId,
    kind: KindId,
    /// Whether the block is the kind's already, so that only the slot is left to fill.
    is_ready: bool,
}

/// How things stood before a vacancy was taken.
#[derive(Clone, Copy)]
pub(crate) struct Receipt {
    vacancy: Vacancy,
    owner: u32,
    was_adoptable: bool,
    started: usize,
}

impl Vacancy {
    pub(super) fn at(index: usize, owner: KindId) -> Self {
        Self {
            block: (index / PAGE) as u32,
            offset: index as u8,
            owner,
            kind: owner,
            is_ready: false,
        }
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.block as usize * PAGE + usize::from(self.offset)
    }

    #[inline(always)]
    pub(in crate::store) fn is_ready(self) -> bool {
        self.is_ready
    }

    /// Whether its neighbours are likely to have the same types.
    #[inline(always)]
    pub(crate) fn is_among_its_kind(self) -> bool {
        self.owner == self.kind
    }
}

impl Entities {
    #[inline(always)]
    pub(in crate::store) fn find_vacancy(&mut self, types: &[TypeId]) -> Result<Vacancy> {
        let kind = self.kinds.find_or_add(types)?;
        self.vacancy_for(kind)
    }

    /// The lowest free index in the kind's own blocks, if they have one.
    #[inline(always)]
    fn vacancy_for(&mut self, kind: KindId) -> Result<Vacancy> {
        let Some(block) = self.kinds.all[kind].blocks_with_room.first() else {
            return self.vacancy_elsewhere(kind);
        };
        Ok(Vacancy { is_ready: true, ..self.lowest_free(block, kind) })
    }

    #[inline(always)]
    fn lowest_free(&self, block: usize, owner: KindId) -> Vacancy {
        Vacancy {
            offset: self.blocks[block].taken.first_unset() as u8,
            ..Vacancy::at(block * PAGE, owner)
        }
    }

    #[inline(never)]
    fn vacancy_elsewhere(&mut self, kind: KindId) -> Result<Vacancy> {
        if kind != BARE && self.kinds.all[kind].block_count == 0 {
            let mut sharing = self.kinds.all[kind].in_shared_blocks.take();
            sharing.retain(|&entity| self.is_alive(entity));
            self.kinds.all[kind].in_shared_blocks = sharing;
            if self.kinds.all[kind].in_shared_blocks.len() < MAX_IN_SHARED_BLOCKS {
                self.kinds.all[kind].in_shared_blocks.reserve(1)?;
                return Ok(Vacancy { kind, is_ready: false, ..self.vacancy_for(BARE)? });
            }
        }
        let block = self.unowned.first().or(self.adoptable.first()).unwrap_or(self.started);
        self.prepare_block(block)?;
        self.kinds.all[kind].blocks_with_room.cover(block + 1)?;
        Ok(self.lowest_free(block, kind))
    }

    #[inline]
    pub(super) fn prepare_block(&mut self, block: usize) -> Result {
        match self.views.get(block) {
            Some(view) if !view.generations.is_null() => Ok(()),
            _ => self.allocate_block(block),
        }
    }

    #[cold]
    fn allocate_block(&mut self, block: usize) -> Result {
        if block == self.blocks.len() {
            self.add_block()?;
        }
        self.attach_generations(block, &[self.blocks[block].floor; PAGE])
    }

    pub(super) fn add_block(&mut self) -> Result {
        let count = self.blocks.len() + 1;
        require(count <= MAX_ENTITIES / PAGE, Error::Limit)?;
        self.unowned.cover(count)?;
        self.adoptable.cover(count)?;
        self.blocks.reserve(1)?;
        self.views.push(BlockView { alive: [0; 4], generations: ptr::null_mut() })?;
        let (floor, [taken, dying, cleanup]) = (self.first_generation, [Mask::EMPTY; 3]);
        self.blocks.push_reserved(Block {
            taken,
            dying,
            cleanup,
            owner: UNOWNED,
            in_use: 0,
            first_word: 0,
            floor,
            slab: 0,
        });
        Ok(())
    }

    pub(super) fn attach_generations(&mut self, block: usize, generations: &[u32; PAGE]) -> Result {
        let piece = self.generations.take()?;
        // SAFETY: the piece is ours alone, and has the layout of this array.
        unsafe { piece.start.cast::<[u32; PAGE]>().copy_from_nonoverlapping(generations, 1) };
        self.views[block].generations = piece.start.cast();
        self.blocks[block].slab = piece.slab;
        Ok(())
    }

    /// Allocates all that the next `count` bare entities need. `also` prepares each of their blocks.
    pub(in crate::store) fn reserve(
        &mut self,
        count: usize,
        mut also: impl FnMut(usize) -> Result,
    ) -> Result {
        require(count <= MAX_ENTITIES - self.alive, Error::Limit)?;
        // The sources of blocks, in the order in which `find_vacancy` draws on them.
        let sources: [fn(&Self, usize) -> Option<usize>; 4] = [
            |this, from| this.kinds.all[BARE].blocks_with_room.next_from(from),
            |this, from| this.unowned.next_from(from),
            |this, from| {
                let next = |from| this.adoptable.next_from(from);
                std::iter::successors(next(from), |block| next(block + 1))
                    .find(|&block| this.blocks[block].owner as usize != BARE)
            },
            |this, from| Some(from.max(this.started)),
        ];
        let mut room = 0;
        for source in sources {
            let mut from = 0;
            while room < count
                && let Some(block) = source(self, from)
            {
                self.prepare_block(block)?;
                self.kinds.all[BARE].blocks_with_room.cover(block + 1)?;
                also(block)?;
                room += PAGE - self.blocks[block].taken.count();
                from = block + 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(in crate::store) fn take(&mut self, vacancy: Vacancy) -> Entity {
        let (Vacancy { owner, kind, is_ready, .. }, index) = (vacancy, vacancy.index());
        if is_ready {
            return self.fill(owner, index);
        }
        let number = index / PAGE;
        if self.blocks[number].owner as usize != owner {
            self.hand_over(number, owner);
        }
        let entity = self.fill(owner, index);
        if kind != owner {
            self.kinds.all[kind].in_shared_blocks.push_reserved(entity);
        }
        entity
    }

    pub(crate) fn receipt_for(&self, vacancy: Vacancy) -> Receipt {
        let number = vacancy.index() / PAGE;
        let (owner, was_adoptable) = (self.blocks[number].owner, self.adoptable.has(number));
        Receipt { vacancy, owner, was_adoptable, started: self.started }
    }

    /// Undoes the latest `take` that has not been undone, so that the same handles come again.
    pub(in crate::store) fn take_back(&mut self, receipt: Receipt) {
        let Receipt { vacancy, owner, was_adoptable, started } = receipt;
        let (index, kind) = (vacancy.index(), vacancy.kind);
        let (number, block) = (index / PAGE, &mut self.blocks[index / PAGE]);
        assert!(Mask::is_set(&self.views[number].alive, index));
        Mask::unset_in(&mut self.views[number].alive, index);
        block.free(index);
        block.cleanup.unset(index);
        block.in_use -= 1;
        (self.alive, self.newest) = (self.alive - 1, NO_NEWEST);
        if !vacancy.is_among_its_kind() {
            self.kinds.all[kind].in_shared_blocks.pop();
        }
        if owner != UNOWNED {
            self.hand_over(number, owner as usize);
        } else {
            self.disown(number);
            if number < started {
                self.unowned.insert(number);
            }
        }
        if was_adoptable {
            self.adoptable.insert(number);
        }
        self.started = started;
    }

    /// Brings a free index of one of `owner`'s blocks to life.
    #[inline(always)]
    fn fill(&mut self, owner: KindId, index: usize) -> Entity {
        self.try_fill(owner, index / PAGE, |_| Some(index % PAGE)).expect("the block exists")
    }

    /// As `take` of a ready vacancy of the kind's, if one is found at once and `accepts` its block and
    /// offset. It cannot panic.
    #[inline(always)]
    pub(in crate::store) fn take_ready(
        &mut self,
        kind: KindId,
        accepts: impl FnMut(usize, usize) -> bool,
    ) -> Option<Entity> {
        // It is usually beside the newest. Past a predicted branch, the rest need not wait for the search.
        let (block, word) = (self.newest.block(), self.newest.index() / 64 % 4);
        let number = self.kinds.all.get(kind)?.blocks_with_room.first()?;
        if number == block && usize::from(self.blocks.get(block)?.first_word) == word {
            return self.take_in_word(kind, (block, word), accepts);
        }
        let word = usize::from(self.blocks.get(number)?.first_word) % 4;
        self.take_in_word(kind, (number, word), accepts)
    }

    /// As `take_ready`, for the lowest free index among 64 of a block's.
    #[inline(always)]
    fn take_in_word(
        &mut self,
        kind: KindId,
        (number, word): (usize, usize),
        mut accepts: impl FnMut(usize, usize) -> bool,
    ) -> Option<Entity> {
        self.try_fill(
            kind,
            number,
            #[inline(always)]
            |taken| {
                let free = NonZeroU64::new(!taken.0[word])?;
                let offset = word * 64 + free.trailing_zeros() as usize;
                accepts(number, offset).then_some(offset)
            },
        )
    }

    /// As `fill`, if there is such a block and `choose` gives an offset in it that is not taken. Nothing
    /// fails after that.
    #[inline(always)]
    fn try_fill(
        &mut self,
        owner: KindId,
        number: usize,
        choose: impl FnOnce(&Mask) -> Option<usize>,
    ) -> Option<Entity> {
        let (block, view) = (self.blocks.get_mut(number)?, self.views.get_mut(number)?);
        let offset = choose(&block.taken)?;
        debug_assert!(!block.taken.has(offset) && block.owner as usize == owner);
        block.taken.set(offset);
        block.in_use += 1;
        let is_due = block.in_use == ADOPTABLE_AT + 1 || block.taken.0[offset / 64 % 4] == u64::MAX;
        Mask::set_in(&mut view.alive, offset);
        self.alive += 1;
        // SAFETY: a block that has an owner has its 256 generations.
        let generation = unsafe { *view.generations.add(offset % PAGE) };
        let made = Entity::new(number * PAGE + offset, generation);
        self.newest = made;
        if is_due {
            std::hint::cold_path();
            return Some(self.withdraw(number));
        }
        Some(made)
    }

    /// Stops offering a block that may have filled, or risen above a quarter. It gives the newest entity,
    /// so that a leaf can end by jumping here.
    #[inline(never)]
    fn withdraw(&mut self, number: usize) -> Entity {
        let Some(block) = self.blocks.get_mut(number) else { return self.newest };
        // Word by word: a wider load would wait for the store just made, and all before it.
        let lowest = block.taken.first_unset();
        let full = block.taken.has(lowest);
        block.first_word = (lowest / 64) as u8;
        if block.in_use == ADOPTABLE_AT + 1 || full && block.in_use <= ADOPTABLE_AT {
            self.adoptable.remove(number);
        }
        if full && let Some(owner) = self.kinds.all.get_mut(block.owner as usize) {
            owner.blocks_with_room.remove(number);
        }
        self.newest
    }

    #[cold]
    pub(super) fn hand_over(&mut self, block: usize, owner: KindId) {
        self.started = self.started.max(block + 1);
        self.disown(block);
        self.blocks[block].owner = owner as u32;
        self.unowned.remove(block);
        let kind = &mut self.kinds.all[owner];
        kind.block_count += 1;
        kind.blocks_with_room.insert(block);
    }
}
