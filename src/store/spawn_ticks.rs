//! When each entity was created, so that a loop can tell newcomers without writing anything.

use crate::base::{Boxed, Buf, Heap, Mask, PAGE, Result};

#[derive(Default)]
struct BlockTicks {
    latest: u64,
    ticks: Option<Boxed<[u64; PAGE]>>,
}

/// The clock never goes back, so a tick left from before a load or a restore is just old.
pub(crate) struct SpawnTicks {
    clock: u64,
    blocks: Buf<BlockTicks>,
}

impl SpawnTicks {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { clock: 0, blocks: Buf::new(heap) }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.clock
    }

    #[inline(always)]
    fn is_prepared(&self, index: usize) -> bool {
        self.blocks.get(index / PAGE).is_some_and(|block| block.ticks.is_some())
    }

    #[inline(always)]
    pub(super) fn prepare(&mut self, block: usize) -> Result {
        if self.is_prepared(block * PAGE) { Ok(()) } else { self.allocate(block) }
    }

    #[cold]
    #[inline(never)]
    fn allocate(&mut self, block: usize) -> Result {
        self.blocks.grow_to(block + 1, BlockTicks::default)?;
        self.blocks[block].ticks = Some(Boxed::new(self.blocks.heap(), [0; PAGE])?);
        Ok(())
    }

    /// Says whether it could, which it can if the block was prepared.
    #[must_use]
    #[inline(always)]
    pub(super) fn try_record(&mut self, block: usize, offset: usize) -> bool {
        let Some(BlockTicks { latest, ticks: Some(ticks) }) = self.blocks.get_mut(block) else {
            return false;
        };
        let now = self.clock + 1;
        (self.clock, *latest, ticks[offset % PAGE]) = (now, now, now);
        true
    }

    #[inline(always)]
    pub(super) fn record(&mut self, index: usize) {
        assert!(self.try_record(index / PAGE, index), "the block was prepared");
    }

    #[inline(always)]
    fn ticks_if_newer(&self, block: usize, time: u64) -> Option<&[u64; PAGE]> {
        self.blocks.get(block).filter(|block| block.latest > time)?.ticks.as_deref()
    }

    #[inline(always)]
    pub(crate) fn is_newer(&self, index: usize, time: u64) -> bool {
        self.clock != time
            && self.ticks_if_newer(index / PAGE, time).is_some_and(|it| it[index % PAGE] > time)
    }

    /// `mask` without the entities created after `time`.
    #[inline(always)]
    pub(crate) fn without_newer(&self, block: usize, mut mask: Mask, time: u64) -> Mask {
        if self.clock != time
            && let Some(ticks) = self.ticks_if_newer(block, time)
        {
            mask.offsets().filter(|&offset| ticks[offset] > time).for_each(|it| mask.unset(it));
        }
        mask
    }

    pub(super) fn shrink(&mut self, has_entities: impl Fn(usize) -> bool) {
        for (number, block) in self.blocks.iter_mut().enumerate() {
            if !has_entities(number) {
                block.ticks = None;
            }
        }
        let kept = self.blocks.iter().rposition(|block| block.ticks.is_some());
        self.blocks.truncate(kept.map_or(0, |last| last + 1));
        self.blocks.shrink();
    }
}
