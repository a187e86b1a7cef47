//! When each entity was created, so that a loop can tell newcomers without writing anything.

use crate::error::Result;
use crate::memory::{Boxed, Buf, Heap, Mask, PAGE};

#[derive(Default)]
struct BlockBirths {
    latest: u64,
    stamps: Option<Boxed<[u64; PAGE]>>,
}

/// The clock never goes back, so a stamp left from before a load or a restore is just old.
pub(crate) struct Births {
    clock: u64,
    blocks: Buf<BlockBirths>,
}

impl Births {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self { clock: 0, blocks: Buf::new(heap) }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.clock
    }

    #[inline(always)]
    pub(crate) fn is_prepared(&self, index: usize) -> bool {
        self.blocks.get(index / PAGE).is_some_and(|block| block.stamps.is_some())
    }

    #[inline(always)]
    pub(crate) fn prepare(&mut self, block: usize) -> Result {
        if self.is_prepared(block * PAGE) { Ok(()) } else { self.allocate(block) }
    }

    #[cold]
    fn allocate(&mut self, block: usize) -> Result {
        self.blocks.grow_to(block + 1, BlockBirths::default)?;
        self.blocks[block].stamps = Some(Boxed::new(self.blocks.heap(), [0; PAGE])?);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn record(&mut self, index: usize) {
        self.clock += 1;
        let block = &mut self.blocks[index / PAGE];
        block.latest = self.clock;
        block.stamps.as_mut().expect("the block was prepared")[index % PAGE] = self.clock;
    }

    #[inline(always)]
    fn stamps_if_newer(&self, block: usize, time: u64) -> Option<&[u64; PAGE]> {
        self.blocks.get(block).filter(|block| block.latest > time)?.stamps.as_deref()
    }

    #[inline(always)]
    pub(crate) fn is_newer(&self, index: usize, time: u64) -> bool {
        self.clock != time
            && self.stamps_if_newer(index / PAGE, time).is_some_and(|it| it[index % PAGE] > time)
    }

    /// `mask` without the entities born after `time`.
    #[inline(always)]
    pub(crate) fn without_newer(&self, block: usize, mut mask: Mask, time: u64) -> Mask {
        if self.clock != time
            && let Some(stamps) = self.stamps_if_newer(block, time)
        {
            mask.offsets().filter(|&offset| stamps[offset] > time).for_each(|it| mask.unset(it));
        }
        mask
    }

    pub(crate) fn shrink(&mut self, has_entities: impl Fn(usize) -> bool) {
        for (number, block) in self.blocks.iter_mut().enumerate() {
            if !has_entities(number) {
                block.stamps = None;
            }
        }
        let kept = self.blocks.iter().rposition(|block| block.stamps.is_some());
        self.blocks.truncate(kept.map_or(0, |last| last + 1));
        self.blocks.shrink();
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        let stamped = self.blocks.iter().filter(|block| block.stamps.is_some()).count();
        self.blocks.allocated_bytes() + stamped * size_of::<[u64; PAGE]>()
    }
}
