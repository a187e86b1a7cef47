//! The components of one type that one reader has yet to see, as a bit for each.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::base::{Buf, Heap, Mask, PAGE, Result, ones};

/// Bits that threads may set while the world is frozen.
#[derive(Default)]
struct SharedMask([AtomicU64; 4]);

impl SharedMask {
    fn get(&self) -> Mask {
        Mask(self.0.each_ref().map(|word| word.load(Relaxed)))
    }

    #[inline(always)]
    fn unset(&mut self, index: usize) {
        *self.0[index / 64 % 4].get_mut() &= !(1 << (index % 64));
    }
}

/// Threads mostly find the bit set, and then leave its cache line shared.
fn set_shared(word: &AtomicU64, bit: usize) {
    if word.load(Relaxed) >> (bit % 64) & 1 == 0 {
        word.fetch_or(1 << (bit % 64), Relaxed);
    }
}

#[derive(Default)]
struct Block {
    unread: Mask,
    /// Marked while the world was frozen.
    deferred: SharedMask,
    /// By the system or the parallel section that is running.
    visited: SharedMask,
}

/// Of 64 blocks, with a bit for each.
#[derive(Default)]
struct Summary {
    /// For each word of a mask, the blocks that have anything unread in it.
    unread: [u64; 4],
    /// Those that may have anything in their other masks.
    touched: AtomicU64,
}

impl Summary {
    #[inline(always)]
    fn any_unread(&self) -> u64 {
        self.unread.iter().fold(0, |all, word| all | word)
    }
}

/// Where the bits of one index are.
pub(super) struct Place<'a> {
    block: &'a mut Block,
    summary: &'a mut Summary,
    index: usize,
}

impl Place<'_> {
    #[inline(always)]
    fn block_bit(&self) -> u64 {
        1 << (self.index / PAGE % 64)
    }

    #[inline(always)]
    pub(super) fn mark(&mut self) {
        self.block.unread.set(self.index);
        self.summary.unread[self.index / 64 % 4] |= self.block_bit();
    }

    #[inline(always)]
    pub(super) fn unmark(&mut self) {
        self.block.unread.unset(self.index);
        self.block.deferred.unset(self.index);
        let word = self.index / 64 % 4;
        let is_read = self.block.unread.0[word] == 0;
        self.summary.unread[word] &= !(u64::from(is_read) << (self.index / PAGE % 64));
    }

    #[inline(always)]
    pub(super) fn note_visit(&mut self) {
        *self.block.visited.0[self.index / 64 % 4].get_mut() |= 1 << (self.index % 64);
        *self.summary.touched.get_mut() |= self.block_bit();
    }
}

/// Invariant: every block has its summary.
pub(super) struct Marks {
    blocks: Buf<Block>,
    summaries: Buf<Summary>,
}

impl Marks {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { blocks: Buf::new(heap), summaries: Buf::new(heap) }
    }

    pub(super) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Every method that takes an index needs its block covered.
    #[inline(always)]
    pub(super) fn cover(&mut self, block_count: usize) -> Result {
        self.summaries.grow_to(block_count.div_ceil(64), Summary::default)?;
        self.blocks.grow_to(block_count, Block::default)
    }

    pub(super) fn clear(&mut self) {
        self.blocks.clear();
        self.summaries.clear();
    }

    /// The block and the summary of an index, if it is covered.
    #[inline(always)]
    pub(super) fn at(&mut self, index: usize) -> Option<Place<'_>> {
        let block = self.blocks.get_mut(index / PAGE)?;
        // SAFETY: the invariant.
        let summary = unsafe { self.summaries.get_unchecked_mut(index / PAGE / 64) };
        Some(Place { block, summary, index })
    }

    #[inline(always)]
    pub(super) fn mark(&mut self, index: usize) {
        self.covered(index).mark();
    }

    #[inline(always)]
    pub(super) fn covered(&mut self, index: usize) -> Place<'_> {
        self.at(index).expect("the block is covered")
    }

    pub(super) fn mark_all(&mut self, block: usize, indices: Mask) {
        self.blocks[block].unread = self.blocks[block].unread | indices;
        for (summary, word) in self.summaries[block / 64].unread.iter_mut().zip(indices.0) {
            *summary |= u64::from(word != 0) << (block % 64);
        }
    }

    pub(super) fn forget(&mut self, index: usize) {
        self.covered(index).unmark();
        self.blocks[index / PAGE].visited.unset(index);
    }

    fn touch(&self, mask: &SharedMask, index: usize) {
        set_shared(&mask.0[index / 64 % 4], index);
        set_shared(&self.summaries[index / PAGE / 64].touched, index / PAGE);
    }

    pub(super) fn defer(&self, index: usize) {
        self.touch(&self.blocks[index / PAGE].deferred, index);
    }

    pub(super) fn note_shared_visit(&self, index: usize) {
        self.touch(&self.blocks[index / PAGE].visited, index);
    }

    pub(super) fn visited_in(&self, block: usize) -> Mask {
        self.blocks[block].visited.get()
    }

    /// The first block from `start` on that may have visits or deferred marks.
    pub(super) fn next_touched(&self, start: usize) -> Option<usize> {
        (start / 64..self.summaries.len()).find_map(|word| {
            let touched = ones(self.summaries[word].touched.load(Relaxed));
            touched.map(|bit| word * 64 + bit).find(|&block| block >= start)
        })
    }

    /// Makes the deferred marks ordinary ones. Unless it `keeps_visits`, those are forgotten.
    pub(super) fn settle(&mut self, keeps_visits: bool) {
        for word in 0..self.summaries.len() {
            let touched = self.summaries[word].touched.get_mut();
            for bit in ones(if keeps_visits { *touched } else { std::mem::take(touched) }) {
                let Block { deferred, visited, .. } = &mut self.blocks[word * 64 + bit];
                if !keeps_visits {
                    *visited = SharedMask::default();
                }
                let deferred = std::mem::take(deferred).get();
                self.mark_all(word * 64 + bit, deferred);
            }
        }
    }

    /// Of 64 blocks, those that may have anything unread.
    #[inline(always)]
    pub(super) fn candidates(&self, word: usize) -> u64 {
        self.summaries.get(word).map_or(0, |it| it.any_unread() | it.touched.load(Relaxed))
    }

    #[inline(always)]
    pub(super) fn unread_in(&self, block: usize, with_deferred: bool) -> Mask {
        match self.blocks.get(block) {
            Some(block) if with_deferred => block.unread | block.deferred.get(),
            Some(block) => block.unread,
            None => Mask::EMPTY,
        }
    }

    /// The lowest unread index that is at least `start`.
    pub(super) fn next_unread(&self, start: usize) -> Option<usize> {
        let words = start / PAGE / 64..self.summaries.len();
        let blocks = words.flat_map(|word| {
            ones(self.summaries[word].any_unread()).map(move |bit| word * 64 + bit)
        });
        blocks.filter(|&block| block >= start / PAGE).find_map(|block| {
            let ahead = Mask::starting_at(start.saturating_sub(block * PAGE));
            Some(block * PAGE + (self.blocks[block].unread & ahead).first()?)
        })
    }

    /// The blocks from `end` up have no components.
    pub(super) fn shrink(&mut self, end: usize) {
        self.settle(false);
        self.blocks.truncate(end);
        self.summaries.truncate(end.div_ceil(64));
        self.blocks.shrink();
        self.summaries.shrink();
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.blocks.allocated_bytes() + self.summaries.allocated_bytes()
    }
}
