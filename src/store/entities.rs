//! Entity slots, in blocks of 256 that belong to a kind.

mod chosen;
mod kinds;
mod placement;
mod records;
mod upkeep;

use std::alloc::Layout;

use chosen::Chosen;
use kinds::Kinds;
pub(crate) use kinds::{BARE, KindId, SavedName};
pub(crate) use placement::{Receipt, Vacancy};

use super::{BlockView, Entity};
use crate::base::{BitSet, Buf, Error, Heap, Mask, PAGE, Result, Slabs, require};

pub(crate) const MAX_ENTITIES: usize = 1 << 31;

/// Another kind may take over a block that has fallen to this many entities.
const ADOPTABLE_AT: u32 = PAGE as u32 / 4;
/// A world of no more blocks than this is taken to lie in the processor's caches.
const CACHED_BLOCKS: usize = 32;
const UNOWNED: u32 = u32::MAX;
/// No world has its block.
const NO_NEWEST: Entity = Entity(u64::MAX);

#[derive(Clone, Copy)]
struct Block {
    /// Alive, still claimed after death, reserved, or retired because its generations ran out.
    taken: Mask,
    /// In the middle of being destroyed: alive, or kept by a claim on one of its slots.
    dying: Mask,
    /// Destroying these may take more than clearing their bits. A bit may be set without need.
    cleanup: Mask,
    owner: u32,
    /// The number of taken slots that are neither retired nor merely reserved.
    in_use: u32,
    /// The words of `taken` before this one are full. It saves a search that each create would wait for.
    first_word: u8,
    /// The generation of every slot, while the block has no array of them.
    floor: u32,
    slab: u32,
}

impl Block {
    #[inline(always)]
    fn free(&mut self, index: usize) {
        self.taken.unset(index);
        self.first_word = self.first_word.min((index / 64 % 4) as u8);
    }

    /// Takes a dead entity's index out of use. Says whether the block is then to be offered to other kinds.
    #[inline(always)]
    fn release(&mut self, index: usize, retired: bool, kinds: &mut Kinds) -> bool {
        let in_use = self.in_use - 1;
        self.in_use = in_use;
        if !retired {
            let may_be_full = self.taken.0[index / 64 % 4] == u64::MAX;
            self.free(index);
            if may_be_full {
                kinds.all[self.owner as usize].blocks_with_room.insert(index / PAGE);
            }
        }
        in_use == 0 || in_use == ADOPTABLE_AT
    }
}

/// How an entity ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// It needed no cleanup.
    Plain,
    Cleaned,
    /// It has had its cleanup, and a claim on one of its slots keeps its index until `release`.
    Claimed,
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
    /// The entity that was created last, unless any has ended since.
    newest: Entity,
    first_generation: u32,
    chosen: Chosen,
}

impl Entities {
    pub(super) fn new(heap: &Heap, first_generation: u32) -> Result<Self> {
        Ok(Self {
            views: Buf::new(heap),
            blocks: Buf::new(heap),
            started: 0,
            generations: Slabs::new(heap, Layout::new::<[u32; PAGE]>()),
            kinds: Kinds::new(heap)?,
            unowned: BitSet::new(heap),
            adoptable: BitSet::new(heap),
            alive: 0,
            newest: NO_NEWEST,
            first_generation: first_generation.max(1),
            chosen: Chosen::new(heap),
        })
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.alive
    }

    #[inline(always)]
    pub(super) fn views(&self) -> &Buf<BlockView> {
        &self.views
    }

    /// The number of blocks that have ever held an entity.
    #[inline]
    pub(crate) fn block_count(&self) -> usize {
        self.started
    }

    /// Whether it is worth asking for their memory ahead of its use.
    #[inline(always)]
    pub(crate) fn outgrow_caches(&self) -> bool {
        self.started > CACHED_BLOCKS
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

    /// As `is_alive` for any entity whose block exists, and quicker for one that is being set up.
    #[inline(always)]
    pub(super) fn is_newest_or_alive(&self, entity: Entity) -> bool {
        self.newest == entity || self.is_alive(entity)
    }

    #[inline(always)]
    pub(crate) fn check(&self, entity: Entity) -> Result {
        require(self.is_alive(entity), Error::Stale)
    }

    /// The generations of a block that has an entity, or has been prepared for one.
    #[inline(always)]
    pub(crate) fn generations_address(&self, block: usize) -> *const u32 {
        self.views[block].generations
    }

    /// The entity at a taken index: the living one, or else the last to have lived there.
    #[inline(always)]
    pub(super) fn occupant(&self, index: usize) -> Entity {
        self.at(index).unwrap_or_else(|| {
            let generations = self.generations(index / PAGE).expect("the index is taken");
            Entity::new(index, generations[index % PAGE].wrapping_sub(1))
        })
    }

    /// The living entity with the lowest index that is at least `start`.
    #[inline]
    pub(crate) fn next_alive(&self, start: usize) -> Option<Entity> {
        // Word by word: a wider load would wait for the store that has just ended a neighbour.
        let (mut word, mut ahead) = (start / 64, u64::MAX << (start % 64));
        loop {
            match self.views.get(word / 4)?.alive[word % 4] & ahead {
                0 => (word, ahead) = (word + 1, u64::MAX),
                bits => return self.at(word * 64 + bits.trailing_zeros() as usize),
            }
        }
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

    pub(super) fn is_taken(&self, index: usize) -> bool {
        self.blocks[index / PAGE].taken.has(index)
    }

    /// Whether the entity at an index has died, and a claim on one of its slots has kept the index.
    #[inline(always)]
    pub(super) fn is_orphaned(&self, index: usize) -> bool {
        self.is_dying(index) && self.at(index).is_none()
    }

    #[inline]
    pub(crate) fn is_dying(&self, index: usize) -> bool {
        self.blocks[index / PAGE].dying.has(index)
    }

    /// Sets both that the entity is dying and that it needs cleanup.
    #[inline(always)]
    pub(super) fn begin_cleanup(&mut self, index: usize) {
        let block = &mut self.blocks[index / PAGE];
        block.dying.set(index);
        block.cleanup.set(index);
    }

    #[inline(always)]
    pub(super) fn needs_cleanup(&self, index: usize) -> bool {
        self.blocks[index / PAGE].cleanup.has(index)
    }

    #[inline(always)]
    pub(super) fn cleanup_in(&mut self, block: usize) -> &mut Mask {
        &mut self.blocks[block].cleanup
    }

    /// # Safety
    /// The index's block exists.
    #[inline(always)]
    pub(super) unsafe fn mark_for_cleanup_unchecked(&mut self, index: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.blocks.get_unchecked_mut(index / PAGE) }.cleanup.set(index);
    }

    /// Makes the entity's handle stale. Says whether its block is empty then.
    #[must_use]
    #[inline(always)]
    pub(super) fn kill(&mut self, index: usize, end: End) -> bool {
        let (view, block) = (&mut self.views[index / PAGE], &mut self.blocks[index / PAGE]);
        assert!(Mask::is_set(&view.alive, index));
        Mask::unset_in(&mut view.alive, index);
        (self.alive, self.newest) = (self.alive - 1, NO_NEWEST);
        // SAFETY: a block with a living entity has its 256 generations, and `self` is exclusive.
        let generation = unsafe { &mut *view.generations.add(index % PAGE) };
        *generation = generation.wrapping_add(1);
        let retired = *generation == 0;
        if end != End::Plain {
            block.cleanup.unset(index);
        }
        if end == End::Cleaned {
            block.dying.unset(index);
        }
        end != End::Claimed
            && block.release(index, retired, &mut self.kinds)
            && self.offer(index / PAGE)
    }

    /// Frees the index of an entity that ended `Claimed`. Answers as `kill` does.
    #[must_use]
    pub(super) fn release(&mut self, index: usize) -> bool {
        debug_assert!(self.at(index).is_none() && self.is_taken(index));
        let retired = self.generations_mut(index / PAGE)[index % PAGE] == 0;
        let block = &mut self.blocks[index / PAGE];
        block.dying.unset(index);
        let is_empty = block.release(index, retired, &mut self.kinds) && self.offer(index / PAGE);
        self.after_release(index);
        is_empty
    }

    /// Lets other kinds have a block that is empty, or has fallen to a quarter. Says whether it is empty.
    #[cold]
    fn offer(&mut self, number: usize) -> bool {
        let Block { taken, in_use, .. } = self.blocks[number];
        if in_use == 0 {
            self.disown(number);
        }
        if taken != Mask::FULL {
            if in_use == 0 { &mut self.unowned } else { &mut self.adoptable }.insert(number);
        }
        in_use == 0
    }

    fn disown(&mut self, block: usize) {
        let owner = std::mem::replace(&mut self.blocks[block].owner, UNOWNED);
        self.adoptable.remove(block);
        if let Some(kind) = self.kinds.all.get_mut(owner as usize) {
            kind.blocks_with_room.remove(block);
            kind.block_count -= 1;
        }
    }
}
