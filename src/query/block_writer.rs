//! Choosing the code that writes a matcher's blocks, by its terms and by the processor.

#![allow(unsafe_code, reason = "the code may need processor features")]

use super::block_spans::BlockSpans;
use super::blocks::{Blocks, Out};
use super::late_rows::LateRows;
use super::{Matcher, Progress};
use crate::store::Store;

/// The code for one matcher. It may need processor features that this one has.
#[derive(Clone, Copy)]
pub(super) struct BlockWriter {
    write: unsafe fn(&Matcher, &Progress, Out, Blocks) -> Option<usize>,
    finish: unsafe fn(&Matcher, &mut LateRows),
    update: unsafe fn(&Matcher, &mut BlockSpans, Blocks, u64) -> u64,
}

impl BlockWriter {
    /// `N` is as in `blocks`.
    #[inline(always)]
    fn for_this_processor<const N: usize>(store: &Store) -> Self {
        #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
        let processor = store.processor();
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,lzcnt")]
            fn write<const N: usize>(
                this: &Matcher,
                progress: &Progress,
                out: Out,
                blocks: Blocks,
            ) -> Option<usize> {
                this.write_blocks::<N>(progress, out, blocks, |this, late| finish::<N>(this, late))
            }
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,lzcnt")]
            #[inline(never)]
            fn finish<const N: usize>(this: &Matcher, late: &mut LateRows) {
                this.write_late_rows::<N>(late)
            }
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,lzcnt")]
            fn update<const N: usize>(
                this: &Matcher,
                spans: &mut BlockSpans,
                blocks: Blocks,
                all: u64,
            ) -> u64 {
                this.update_block_spans::<N>(spans, blocks, all)
            }
            // Few processors lack those, so they are not worth a second set of unrolled copies.
            if processor.is_wide() {
                Self { write: write::<N>, finish: finish::<N>, update: update::<N> }
            } else {
                Self::portable::<0>()
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self::portable::<N>()
    }

    fn portable<const N: usize>() -> Self {
        Self {
            write: |this, progress, out, blocks| {
                this.write_blocks::<N>(progress, out, blocks, |this, late| {
                    this.write_late_rows::<N>(late)
                })
            },
            finish: |this, late| this.write_late_rows::<N>(late),
            update: |this, spans, blocks, all| this.update_block_spans::<N>(spans, blocks, all),
        }
    }

    /// Writes the matches of some of the matcher's candidates. If not all fit, it gives the index to go
    /// on from. `finish` must follow before the cells are read or moved.
    #[inline(always)]
    pub(super) fn write(
        self,
        matcher: &Matcher,
        progress: &Progress,
        out: Out,
        blocks: Blocks,
    ) -> Option<usize> {
        // SAFETY: the processor has the features that the function was chosen for.
        unsafe { (self.write)(matcher, progress, out, blocks) }
    }

    /// Updates the block spans of some of the matcher's `candidates`, and says for which blocks it could.
    #[inline(always)]
    pub(super) fn update(
        self,
        matcher: &Matcher,
        spans: &mut BlockSpans,
        blocks: Blocks,
        candidates: u64,
    ) -> u64 {
        // SAFETY: as in `write`.
        unsafe { (self.update)(matcher, spans, blocks, candidates) }
    }

    #[inline(always)]
    pub(super) fn finish(self, matcher: &Matcher, late: &mut LateRows) {
        if !late.is_empty() {
            // SAFETY: as in `write`.
            unsafe { (self.finish)(matcher, late) }
        }
    }
}

impl Matcher<'_> {
    /// Most loops take a few values, none of them optional. With their number known, the work on them unrolls.
    #[inline(always)]
    pub(super) fn block_writer(&self) -> BlockWriter {
        let are_sure = self.value_terms().all(|it| it.is_required() && it.component().is_some());
        match self.value_count {
            1 if are_sure => BlockWriter::for_this_processor::<1>(self.store),
            2 if are_sure => BlockWriter::for_this_processor::<2>(self.store),
            3 if are_sure => BlockWriter::for_this_processor::<3>(self.store),
            _ => BlockWriter::for_this_processor::<0>(self.store),
        }
    }
}
