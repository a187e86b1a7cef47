//! Entity slots, in blocks of 256 that belong to a kind.
//!
//! Creating an entity has two steps: `plan` picks an index and does all that can fail, without
//! changing what later calls will hand out; `take` cannot fail.

mod records;

use std::alloc::Layout;
use std::ptr;

use super::kinds::{Kinds, MAX_STRAYS};
use super::{BARE, Entity, KindId, TypeId};
use crate::error::{Error, Result, require};
use crate::memory::{BitSet, Buf, Heap, Mask, PAGE, Piece, Slabs};
use crate::view::BlockView;

pub(crate) const MAX_ENTITIES: usize = 1 << 31;

/// Another kind may take over a block that has fallen to this many entities.
const ADOPTABLE_AT: u16 = PAGE as u16 / 4;
const UNOWNED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Block {
    /// Alive, still reserved after death, or retired because its generations ran out.
    taken: Mask,
    /// Alive, and in the middle of being destroyed.
    dying: Mask,
    owner: u32,
    /// The number of taken slots that are not retired.
    in_use: u16,
    /// The generation of every slot, while the block has no array of them.
    floor: u32,
    slab: u32,
}

/// An index that `take` can fill.
#[derive(Clone, Copy)]
pub(crate) struct Vacancy {
    pub(crate) index: usize,
    /// The kind that will own the block.
    pub(crate) owner: KindId,
    kind: KindId,
}

/// The lab's order: 0, 1, 2..., and the last freed first.
struct Counting {
    next: usize,
    freed: Buf<u32>,
}

pub(crate) struct Entities {
    views: Buf<BlockView>,
    blocks: Buf<Block>,
    /// Blocks from here up are prepared, and have never been used.
    started: usize,
    generations: Slabs,
    kinds: Kinds,
    unowned: BitSet,
    adoptable: BitSet,
    alive: usize,
    first_generation: u32,
    counting: Option<Counting>,
}

impl Entities {
    pub(crate) fn new(heap: &Heap, first_generation: u32, counting: bool) -> Result<Self> {
        Ok(Self {
            views: Buf::new(heap),
            blocks: Buf::new(heap),
            started: 0,
            generations: Slabs::new(heap, Layout::new::<[u32; PAGE]>()),
            kinds: Kinds::new(heap)?,
            unowned: BitSet::new(heap),
            adoptable: BitSet::new(heap),
            alive: 0,
            first_generation: first_generation.max(1),
            counting: counting.then(|| Counting { next: 0, freed: Buf::new(heap) }),
        })
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.alive
    }

    #[inline(always)]
    pub(crate) fn views(&self) -> &Buf<BlockView> {
        &self.views
    }

    /// The number of blocks that have ever held an entity.
    #[inline]
    pub(crate) fn block_count(&self) -> usize {
        self.started
    }

    #[inline(always)]
    pub(crate) fn alive_in(&self, block: usize) -> Mask {
        self.views.get(block).map_or(Mask::EMPTY, |view| Mask(view.alive))
    }

    /// The living entity at `index`, which may be any number.
    #[inline(always)]
    pub(crate) fn at(&self, index: usize) -> Option<Entity> {
        let view = self.views.get(index / PAGE).filter(|view| Mask::is_set(&view.alive, index))?;
        // SAFETY: a block with a living entity has its 256 generations.
        Some(Entity::new(index, unsafe { *view.generations.add(index % PAGE) }))
    }

    #[inline(always)]
    pub(crate) fn is_alive(&self, entity: Entity) -> bool {
        self.at(entity.index()).is_some_and(|found| found.generation() == entity.generation())
    }

    #[inline(always)]
    pub(crate) fn check(&self, entity: Entity) -> Result {
        require(self.is_alive(entity), Error::Stale)
    }

    /// The living entity with the lowest index that is at least `start`.
    pub(crate) fn next_alive(&self, start: usize) -> Option<Entity> {
        (start / PAGE..self.started).find_map(|block| {
            let ahead = Mask::starting_at(start.saturating_sub(block * PAGE));
            self.at(block * PAGE + (self.alive_in(block) & ahead).first()?)
        })
    }

    #[inline(always)]
    fn generations(&self, block: usize) -> Option<&[u32; PAGE]> {
        // SAFETY: the pointer is null or an initialised piece that this block owns.
        unsafe { self.views[block].generations.cast::<[u32; PAGE]>().as_ref() }
    }

    #[inline(always)]
    fn generations_mut(&mut self, block: usize) -> &mut [u32; PAGE] {
        // SAFETY: as in `generations`, and `self` is exclusive.
        unsafe { self.views[block].generations.cast::<[u32; PAGE]>().as_mut() }
            .expect("the block was prepared")
    }

    #[inline(always)]
    pub(crate) fn kind_of(&mut self, types: &[TypeId]) -> Result<KindId> {
        self.kinds.find_or_add(types)
    }

    #[inline(always)]
    pub(crate) fn find_kind(&self, types: &[TypeId]) -> Option<KindId> {
        self.kinds.find(types)
    }

    /// The lowest free index in the kind's own blocks, which `fill` can take with no plan.
    #[inline(always)]
    pub(crate) fn free_index_of(&self, kind: KindId) -> Option<usize> {
        let block = self.kinds.all.get(kind)?.blocks_with_room.first()?;
        Some(block * PAGE + self.blocks.get(block)?.taken.first_unset())
    }

    /// In the lab's order: the next index, if `take` needs nothing prepared for it.
    #[inline(always)]
    pub(crate) fn next_counted(&self) -> Option<Vacancy> {
        let counting = self.counting.as_ref()?;
        let index = counting.freed.last().map_or(counting.next, |&index| index as usize);
        let in_use = self.blocks.get(index / PAGE)?.in_use != 0;
        (in_use && index < counting.freed.capacity()).then_some(Vacancy {
            index,
            owner: BARE,
            kind: BARE,
        })
    }

    #[inline(always)]
    pub(crate) fn plan(&mut self, kind: KindId) -> Result<Vacancy> {
        match self.free_index_of(kind) {
            Some(index) => Ok(Vacancy { index, owner: kind, kind }),
            None => self.plan_elsewhere(kind),
        }
    }

    #[inline(always)]
    fn lowest_free(&self, block: usize) -> usize {
        block * PAGE + self.blocks[block].taken.first_unset()
    }

    #[inline(never)]
    fn plan_elsewhere(&mut self, kind: KindId) -> Result<Vacancy> {
        if let Some(counting) = &mut self.counting {
            let index = counting.freed.last().map_or(counting.next, |&index| index as usize);
            counting.freed.reserve((index + 1).saturating_sub(counting.freed.len()))?;
            self.prepare_block(index / PAGE)?;
            return Ok(Vacancy { index, owner: BARE, kind: BARE });
        }
        if kind != BARE && self.kinds.all[kind].block_count == 0 {
            let empty = Buf::new(self.views.heap());
            let mut strays = std::mem::replace(&mut self.kinds.all[kind].strays, empty);
            strays.retain(|&stray| self.is_alive(stray));
            self.kinds.all[kind].strays = strays;
            if self.kinds.all[kind].strays.len() < MAX_STRAYS {
                self.kinds.all[kind].strays.reserve(1)?;
                return Ok(Vacancy { kind, ..self.plan(BARE)? });
            }
        }
        let block = self.unowned.first().or(self.adoptable.first()).unwrap_or(self.started);
        self.prepare_block(block)?;
        self.kinds.all[kind].blocks_with_room.cover(block + 1)?;
        Ok(Vacancy { index: self.lowest_free(block), owner: kind, kind })
    }

    #[inline]
    fn prepare_block(&mut self, block: usize) -> Result {
        match self.views.get(block) {
            Some(view) if !view.generations.is_null() => Ok(()),
            _ => self.allocate_block(block),
        }
    }

    #[cold]
    fn allocate_block(&mut self, block: usize) -> Result {
        if block == self.blocks.len() {
            require(block < MAX_ENTITIES / PAGE, Error::Limit)?;
            self.unowned.cover(block + 1)?;
            self.adoptable.cover(block + 1)?;
            self.blocks.reserve(1)?;
            self.views.push(BlockView { alive: [0; 4], generations: ptr::null_mut() })?;
            let (floor, taken, dying) = (self.first_generation, Mask::EMPTY, Mask::EMPTY);
            let fresh = Block { taken, dying, owner: UNOWNED, in_use: 0, floor, slab: 0 };
            self.blocks.push_reserved(fresh);
        }
        self.attach_generations(block, &[self.blocks[block].floor; PAGE])
    }

    fn attach_generations(&mut self, block: usize, generations: &[u32; PAGE]) -> Result {
        let piece = self.generations.take()?;
        // SAFETY: the piece is ours alone, and has the layout of this array.
        unsafe { piece.start.cast::<[u32; PAGE]>().copy_from_nonoverlapping(generations, 1) };
        self.views[block].generations = piece.start.cast();
        self.blocks[block].slab = piece.slab;
        Ok(())
    }

    /// Allocates all that the next `count` bare entities need. `also` prepares each of their blocks.
    pub(crate) fn reserve(
        &mut self,
        count: usize,
        mut also: impl FnMut(usize) -> Result,
    ) -> Result {
        require(count <= MAX_ENTITIES - self.alive, Error::Limit)?;
        if let Some(counting) = &mut self.counting {
            let total = self.alive + count;
            counting.freed.reserve_total(total)?;
            return (0..total.div_ceil(PAGE))
                .try_for_each(|block| self.prepare_block(block).and_then(|()| also(block)));
        }
        // The sources of blocks, in the order in which `plan` draws on them.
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
    pub(crate) fn take(&mut self, Vacancy { index, owner, kind }: Vacancy) -> Entity {
        let number = index / PAGE;
        if self.blocks[number].owner as usize != owner {
            self.hand_over(number, owner);
        }
        if let Some(counting) = &mut self.counting
            && counting.freed.pop().is_none()
        {
            counting.next += 1;
        }
        let entity = self.fill(owner, index);
        if kind != owner {
            self.kinds.all[kind].strays.push_reserved(entity);
        }
        entity
    }

    /// Brings a free index of one of `owner`'s blocks to life.
    #[inline(always)]
    pub(crate) fn fill(&mut self, owner: KindId, index: usize) -> Entity {
        let (block, view) = (&mut self.blocks[index / PAGE], &mut self.views[index / PAGE]);
        block.taken.set(index);
        block.in_use += 1;
        Mask::set_in(&mut view.alive, index);
        // SAFETY: a block that has an owner has its 256 generations.
        let entity = Entity::new(index, unsafe { *view.generations.add(index % PAGE) });
        self.alive += 1;
        if block.in_use == ADOPTABLE_AT + 1 || block.taken.0[index / 64 % 4] == u64::MAX {
            self.withdraw(owner, index / PAGE);
        }
        entity
    }

    /// Stops offering a block that may have filled, or risen above a quarter.
    #[inline(never)]
    fn withdraw(&mut self, owner: KindId, number: usize) {
        let block = &self.blocks[number];
        // Word by word: a wider load would wait for the store just made, and all before it.
        let full = block.taken.has(block.taken.first_unset());
        if block.in_use == ADOPTABLE_AT + 1 || full && block.in_use <= ADOPTABLE_AT {
            self.adoptable.remove(number);
        }
        if full {
            self.kinds.all[owner].blocks_with_room.remove(number);
        }
    }

    #[cold]
    fn hand_over(&mut self, block: usize, owner: KindId) {
        self.started = self.started.max(block + 1);
        self.disown(block);
        self.blocks[block].owner = owner as u32;
        self.unowned.remove(block);
        let kind = &mut self.kinds.all[owner];
        kind.block_count += 1;
        if self.counting.is_none() {
            kind.blocks_with_room.insert(block);
        }
    }

    fn disown(&mut self, block: usize) {
        let owner = std::mem::replace(&mut self.blocks[block].owner, UNOWNED);
        self.adoptable.remove(block);
        if let Some(kind) = self.kinds.all.get_mut(owner as usize) {
            kind.blocks_with_room.remove(block);
            kind.block_count -= 1;
        }
    }

    #[inline]
    pub(crate) fn is_dying(&self, index: usize) -> bool {
        self.blocks[index / PAGE].dying.has(index)
    }

    pub(crate) fn set_dying(&mut self, index: usize, dying: bool) {
        let mask = &mut self.blocks[index / PAGE].dying;
        if dying { mask.set(index) } else { mask.unset(index) }
    }

    /// Makes the entity's handle stale. Its index stays reserved until `release`.
    pub(crate) fn kill(&mut self, index: usize) {
        self.advance(index);
    }

    /// Returns the slot's next generation.
    #[inline(always)]
    fn advance(&mut self, index: usize) -> u32 {
        let view = &mut self.views[index / PAGE];
        assert!(Mask::is_set(&view.alive, index));
        Mask::unset_in(&mut view.alive, index);
        self.alive -= 1;
        // SAFETY: a block with a living entity has its 256 generations, and `self` is exclusive.
        let generation = unsafe { &mut *view.generations.add(index % PAGE) };
        *generation = generation.wrapping_add(1);
        *generation
    }

    #[inline(always)]
    pub(crate) fn kill_and_release(&mut self, index: usize) {
        let retired = self.advance(index) == 0;
        self.free_slot(index, retired);
    }

    pub(crate) fn release(&mut self, index: usize) {
        let retired = self.generations_mut(index / PAGE)[index % PAGE] == 0;
        self.free_slot(index, retired);
    }

    #[inline(always)]
    fn free_slot(&mut self, index: usize, retired: bool) {
        let number = index / PAGE;
        if self.counting.is_some() {
            return self.release_counted(index);
        }
        let block = &mut self.blocks[number];
        block.in_use -= 1;
        if !retired {
            if block.taken.0[index / 64 % 4] == u64::MAX {
                self.kinds.all[block.owner as usize].blocks_with_room.insert(number);
            }
            block.taken.unset(index);
        }
        if block.in_use == 0 || block.in_use == ADOPTABLE_AT {
            self.offer(number);
        }
    }

    /// Counted ids carry no generation, so their slots are never retired.
    #[inline(never)]
    fn release_counted(&mut self, index: usize) {
        let generation = &mut self.generations_mut(index / PAGE)[index % PAGE];
        *generation = (*generation).max(1);
        let block = &mut self.blocks[index / PAGE];
        block.in_use -= 1;
        block.taken.unset(index);
        if let Some(counting) = &mut self.counting {
            counting.freed.push_reserved(index as u32);
        }
    }

    /// Lets other kinds have a block that is empty, or has fallen to a quarter.
    #[cold]
    fn offer(&mut self, number: usize) {
        let Block { taken, in_use, .. } = self.blocks[number];
        if in_use == 0 {
            self.disown(number);
        }
        if taken != Mask::FULL {
            if in_use == 0 { &mut self.unowned } else { &mut self.adoptable }.insert(number);
        }
    }

    fn detach_generations(&mut self, number: usize) {
        if let Some(generations) = self.generations(number) {
            self.blocks[number].floor = generations.iter().copied().fold(0, u32::max);
            let start = std::mem::take(&mut self.views[number].generations).cast();
            self.generations.give_back(Piece { start, slab: self.blocks[number].slab });
        }
    }

    /// Frees the generations of empty blocks, whose slots all move up to the highest among them.
    pub(crate) fn shrink(&mut self) {
        for number in 0..self.blocks.len() {
            if self.blocks[number].taken.is_empty() {
                self.detach_generations(number);
            }
        }
        self.generations.shrink();
        self.blocks.truncate(self.started);
        self.views.truncate(self.started);
        self.blocks.shrink();
        self.views.shrink();
    }

    /// Becomes a copy of `source`, reusing buffers. After a failure it is fit only for another try.
    pub(crate) fn mirror(&mut self, source: &Self) -> Result {
        self.generations.reset();
        self.views.assign(&source.views[..source.started])?;
        self.views.iter_mut().for_each(|view| view.generations = ptr::null_mut());
        self.blocks.assign(&source.blocks[..source.started])?;
        for block in 0..source.started {
            if let Some(generations) = source.generations(block) {
                self.attach_generations(block, generations)?;
            }
        }
        self.kinds.mirror(&source.kinds)?;
        self.unowned.assign(&source.unowned)?;
        self.adoptable.assign(&source.adoptable)?;
        if let (Some(counting), Some(original)) = (&mut self.counting, &source.counting) {
            counting.freed.reserve_total(original.next)?;
            counting.freed.assign(&original.freed)?;
            counting.next = original.next;
        }
        (self.started, self.alive) = (source.started, source.alive);
        self.first_generation = source.first_generation;
        Ok(())
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.views.allocated_bytes()
            + self.blocks.allocated_bytes()
            + self.generations.allocated_bytes()
            + self.kinds.allocated_bytes()
            + self.unowned.allocated_bytes()
            + self.adoptable.allocated_bytes()
            + self.counting.as_ref().map_or(0, |counting| counting.freed.allocated_bytes())
    }
}
