//! When each entity was created, so that a loop can tell newcomers without writing anything.

use std::ptr::NonNull;

use crate::base::{Boxed, Buf, Heap, Mask, PAGE, Result, prefetch};

#[derive(Default)]
struct BlockTicks {
    latest: u64,
    lower: Option<Boxed<[u32; PAGE]>>,
    /// Allocated once a tick may pass 32 bits.
    upper: Option<Boxed<[u32; PAGE]>>,
}

impl BlockTicks {
    #[inline(always)]
    fn at(&self, offset: usize) -> u64 {
        let half =
            |half: &Option<Boxed<[u32; PAGE]>>| half.as_ref().map_or(0, |it| it[offset % PAGE]);
        u64::from(half(&self.upper)) << 32 | u64::from(half(&self.lower))
    }

    /// The offsets whose tick is later than `time`, as that of `newest` is known to be.
    #[inline(never)]
    fn after(&self, time: u64, newest: Option<usize>) -> Mask {
        // In this form, a compiler compares several at once.
        let bits_of = |ticks: &[u32; 32], time: u32| {
            (0..32).fold(0u32, |bits, at| bits | u32::from(ticks[at] > time) << at)
        };
        let mut mask = newest.map_or(Mask::EMPTY, Mask::of);
        if let (Some(lower), None, Ok(time)) = (&self.lower, &self.upper, u32::try_from(time)) {
            for (half, ticks) in lower.as_chunks().0.iter().enumerate() {
                mask.0[half / 2] |= u64::from(bits_of(ticks, time)) << (half % 2 * 32);
            }
        } else {
            (0..PAGE).filter(|&offset| self.at(offset) > time).for_each(|offset| mask.set(offset));
        }
        mask
    }
}

/// The clock never goes back, so a tick left from before a load or a restore is just old.
pub(crate) struct SpawnTicks {
    clock: u64,
    /// Invariant: it is in the `lower` of one of `blocks`, and is due to get the clock's lower half. That
    /// waits for the next tick, since a write to a cold line would hold up all that follow it.
    unwritten: Option<NonNull<u32>>,
    blocks: Buf<BlockTicks>,
}

impl SpawnTicks {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { clock: 0, unwritten: None, blocks: Buf::new(heap) }
    }

    #[inline]
    pub(crate) fn now(&self) -> u64 {
        self.clock
    }

    pub(super) fn clock_address(&self) -> *const u64 {
        &raw const self.clock
    }

    /// Makes room for any of the next `count` ticks to be in a block.
    #[inline(always)]
    pub(super) fn prepare(&mut self, block: usize, count: usize) -> Result {
        let is_wide = self.clock + count as u64 > u32::MAX.into();
        let has_room = |it: &BlockTicks| it.lower.is_some() && (!is_wide || it.upper.is_some());
        if self.blocks.get(block).is_some_and(has_room) {
            Ok(())
        } else {
            self.allocate(block, is_wide)
        }
    }

    #[cold]
    #[inline(never)]
    fn allocate(&mut self, block: usize, is_wide: bool) -> Result {
        self.blocks.grow_to(block + 1, BlockTicks::default)?;
        let (heap, BlockTicks { lower, upper, .. }) =
            (self.blocks.heap().clone(), &mut self.blocks[block]);
        for half in [lower, upper].into_iter().take(1 + usize::from(is_wide)) {
            if half.is_none() {
                *half = Some(Boxed::new(&heap, [0; PAGE])?);
            }
        }
        Ok(())
    }

    /// Says whether it could, which it can if the block was prepared and the tick fits 32 bits.
    #[must_use]
    #[inline(always)]
    pub(super) fn try_record(&mut self, block: usize, offset: usize) -> bool {
        self.clock < u32::MAX.into() && self.record_lower(block, offset)
    }

    #[inline(always)]
    fn record_lower(&mut self, block: usize, offset: usize) -> bool {
        let Some(BlockTicks { latest, lower: Some(lower), .. }) = self.blocks.get_mut(block) else {
            return false;
        };
        let place = lower.as_ptr().cast::<u32>().wrapping_add(offset % PAGE);
        prefetch(place.cast());
        *latest = self.clock + 1;
        self.catch_up();
        (self.clock, self.unwritten) = (self.clock + 1, NonNull::new(place));
        true
    }

    #[inline(always)]
    fn catch_up(&mut self) {
        if let Some(place) = self.unwritten.take() {
            // SAFETY: the invariant, and `self` is exclusive.
            unsafe { place.write(self.clock as u32) };
        }
    }

    /// The offset of the latest tick, if that is in this block and is not written yet.
    #[inline(always)]
    fn unwritten_in(&self, ticks: &BlockTicks) -> Option<usize> {
        let bytes =
            self.unwritten?.addr().get().wrapping_sub(ticks.lower.as_ref()?.as_ptr().addr());
        Some(bytes / size_of::<u32>()).filter(|&offset| offset < PAGE)
    }

    #[inline(always)]
    pub(super) fn record(&mut self, index: usize) {
        assert!(self.record_lower(index / PAGE, index), "the block was prepared");
        if self.clock > u32::MAX.into() {
            std::hint::cold_path();
            let upper = self.blocks[index / PAGE].upper.as_mut().expect("the block was prepared");
            upper[index % PAGE] = (self.clock >> 32) as u32;
        }
    }

    #[inline(always)]
    fn ticks_if_newer(&self, block: usize, time: u64) -> Option<&BlockTicks> {
        self.blocks.get(block).filter(|block| block.latest > time)
    }

    #[inline(always)]
    pub(crate) fn is_newer(&self, index: usize, time: u64) -> bool {
        self.clock != time
            && self.ticks_if_newer(index / PAGE, time).is_some_and(|it| {
                self.unwritten_in(it) == Some(index % PAGE) || it.at(index) > time
            })
    }

    /// `mask` without the entities created after `time`.
    #[inline(always)]
    pub(crate) fn without_newer(&self, block: usize, mut mask: Mask, time: u64) -> Mask {
        if self.clock != time
            && let Some(ticks) = self.ticks_if_newer(block, time)
        {
            mask = mask & !ticks.after(time, self.unwritten_in(ticks));
        }
        mask
    }

    pub(super) fn shrink(&mut self, has_entities: impl Fn(usize) -> bool) {
        self.catch_up();
        for (number, block) in self.blocks.iter_mut().enumerate() {
            if !has_entities(number) {
                *block = BlockTicks::default();
            }
        }
        let kept = self.blocks.iter().rposition(|block| block.lower.is_some());
        self.blocks.truncate(kept.map_or(0, |last| last + 1));
        self.blocks.shrink();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_stay_in_order_past_32_bits() {
        let mut ticks = SpawnTicks::new(&Heap::default());
        let mut times = Vec::new();
        for (index, clock) in
            [0, 1 << 31, (1 << 32) - 2, (1 << 32) - 1, 5 << 32].into_iter().enumerate()
        {
            ticks.catch_up();
            ticks.clock = clock;
            times.push(ticks.now());
            ticks.prepare(0, 1).unwrap();
            ticks.record(index);
        }
        for (first, &time) in times.iter().enumerate() {
            let newer: Vec<_> = (0..PAGE).filter(|&index| ticks.is_newer(index, time)).collect();
            assert_eq!(newer, Vec::from_iter(first..times.len()));
            assert_eq!(
                Vec::from_iter((!ticks.without_newer(0, Mask::FULL, time)).offsets()),
                newer
            );
        }
        // A block that was prepared long ago is prepared again.
        ticks.blocks[0].upper = None;
        assert!(!ticks.try_record(0, 9) && ticks.prepare(0, 1).is_ok());
        ticks.record(9);
        assert!(ticks.is_newer(9, 5 << 32));
    }

    #[test]
    fn the_latest_tick_counts_before_it_is_written_and_outlasts_a_shrink() {
        let mut ticks = SpawnTicks::new(&Heap::default());
        let newer = |ticks: &SpawnTicks, time| {
            let one_by_one = Vec::from_iter((0..3 * PAGE).filter(|&at| ticks.is_newer(at, time)));
            let in_block = |block| (!ticks.without_newer(block, Mask::FULL, time)).indices(block);
            assert_eq!(one_by_one, Vec::from_iter((0..3).flat_map(in_block)));
            one_by_one
        };
        for index in [3, 2 * PAGE + 5, PAGE - 1] {
            ticks.prepare(index / PAGE, 1).unwrap();
            ticks.record(index);
            assert_eq!(newer(&ticks, ticks.now() - 1), [index]);
        }
        assert_eq!(newer(&ticks, 0), [3, PAGE - 1, 2 * PAGE + 5]);
        ticks.shrink(|block| block == 0);
        assert_eq!((newer(&ticks, 2), newer(&ticks, 3)), (vec![PAGE - 1], vec![]));
    }

    #[test]
    fn room_for_many_covers_the_step_past_32_bits() {
        let mut ticks = SpawnTicks::new(&Heap::default());
        ticks.clock = (1 << 32) - 3;
        ticks.prepare(0, 3).unwrap();
        (0..3).for_each(|index| ticks.record(index));
        assert!(ticks.is_newer(2, u32::MAX.into()) && !ticks.is_newer(1, u32::MAX.into()));
    }
}
