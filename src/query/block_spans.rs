//! Kept spans that are updated where they lie, with no splice.
//!
//! Most changes to a block add or remove a match or two. So a kept list, and the kept rows of a block that has
//! many, are a *block span*: all of one block's matches, with room for a few more. That room comes
//! before its `cells`, whose end never moves.

#![allow(unsafe_code, reason = "spans hold raw pointers to their cells")]

use std::mem::MaybeUninit;
use std::slice;

use super::batch::{list_cells, suits_runs};
use super::blocks::{Blocks, FEW, FEW_ROWS, open_pages, prefetch_pages};
use super::offsets::{OffsetRoom, expand};
use super::{Cell, Matcher, Progress, SPAN_LIST, SPAN_ROWS, Span};
use crate::base::{Mask, PAGE, Processor, ones};
use crate::store::{Column, Page};

/// Finds the block spans among kept spans, for blocks in rising order.
pub(super) struct BlockSpans<'a> {
    ahead: &'a mut [Span],
}

impl<'a> BlockSpans<'a> {
    /// # Safety
    /// The spans are kept ones, the block spans among them point at their cells, and nothing else uses
    /// those meanwhile. Only the matcher that they were written for updates them.
    #[inline(always)]
    pub(super) unsafe fn among(spans: &'a mut [Span]) -> Self {
        Self { ahead: spans }
    }

    /// How many spans it has yet to pass.
    #[inline(always)]
    pub(super) fn left(&self) -> usize {
        self.ahead.len()
    }

    /// That of a block, if it has one. It first looks `guess` spans ahead.
    #[inline(always)]
    fn find(&mut self, block: usize, guess: usize) -> Option<BlockSpan<'_>> {
        const STRIDE: usize = 16;
        let (spans, first) = (std::mem::take(&mut self.ahead), (block * PAGE) as u32);
        let is_it = |span: &Span| {
            let is_block_span =
                matches!(span.shape, SPAN_LIST | SPAN_ROWS) && !span.is_shared_rows();
            is_block_span && span.first as usize / PAGE == block
        };
        if spans.get(guess).is_some_and(is_it) {
            self.ahead = &mut spans[guess..];
            return self.ahead.first_mut().map(BlockSpan);
        }
        let mut at = 0;
        while spans.get(at + STRIDE).is_some_and(|it| !it.is_shared_rows() && it.first < first) {
            at += STRIDE;
        }
        while spans.get(at).is_some_and(|it| it.is_shared_rows() || it.first < first) {
            at += 1;
        }
        self.ahead = &mut spans[at..];
        self.ahead.first_mut().filter(|span| is_it(span)).map(BlockSpan)
    }
}

struct BlockSpan<'a>(&'a mut Span);

impl<'a> BlockSpan<'a> {
    /// If it is a list with room for the `count` bits of `mask`, it takes them, and gives its
    /// `value_count` arrays, which must be written again.
    #[inline(always)]
    fn into_list(
        self,
        (mask, count): (Mask, usize),
        generations: *const u32,
        (value_count, processor): (usize, Processor),
    ) -> Option<&'a mut [MaybeUninit<Cell>]> {
        let span = Some(self.0).filter(|span| span.shape == SPAN_LIST)?;
        let room = span.cells_before(1 + value_count);
        if list_cells(count, value_count) > room {
            return None;
        }
        (span.count, span.generations) = (count, generations);
        let bytes = (room + value_count) * size_of::<Cell>();
        // SAFETY: by the promise made to `among`, these are the span's own cells. The first slice is
        // done with before the second is made.
        unsafe {
            expand(
                mask,
                slice::from_raw_parts_mut(span.offsets.cast_mut().cast(), bytes),
                processor,
            );
            Some(slice::from_raw_parts_mut(span.cells.cast_mut().cast(), value_count))
        }
    }

    /// If it is of rows, with room for `count` of them, it becomes that many, which must be written.
    #[inline(always)]
    fn into_rows(self, count: usize, width: usize) -> Option<&'a mut [MaybeUninit<Cell>]> {
        let span = Some(self.0).filter(|span| span.shape == SPAN_ROWS)?;
        let spare = (span.spare_rows() + span.count).checked_sub(count)?;
        span.cells = span.cells.wrapping_add(span.count * width).wrapping_sub(count * width);
        (span.first, span.count) =
            (Span::first_of_rows(span.first as usize / PAGE, spare) as u32, count);
        // SAFETY: by the promise made to `among`, these are the span's own cells: they start inside its
        // room, and end where the old rows did.
        Some(unsafe { slice::from_raw_parts_mut(span.cells.cast_mut().cast(), count * width) })
    }
}

impl Matcher<'_> {
    /// Updates the spans of those `blocks` whose matches still suit them and fit, and says which those are.
    #[inline(always)]
    pub(super) fn update_block_spans<const N: usize>(
        &self,
        spans: &mut BlockSpans,
        (word, blocks): Blocks,
        mut candidates: u64,
    ) -> u64 {
        let (columns, progress) = (self.value_columns::<N>(), Progress::by_index(self.store));
        let is_plain = self.is_plain::<N>();
        // A copy stays in registers.
        let (mut ahead, mut updated) = (BlockSpans { ahead: std::mem::take(&mut spans.ahead) }, 0);
        prefetch_pages(columns, (word, blocks));
        for bit in ones(blocks) {
            let (block, passed) = (word * 64 + bit, candidates & !(u64::MAX << bit));
            candidates ^= passed;
            // Most often, each candidate has one span.
            if let Some(span) = ahead.find(block, passed.count_ones() as usize) {
                let pages = open_pages(columns, block);
                let mask = self.matches_among((pages, is_plain), block, &progress);
                let outcome = self.update_block_span((columns, pages), span, (block, mask));
                updated |= u64::from(outcome.is_some()) << bit;
            }
        }
        *spans = ahead;
        updated
    }

    #[inline(always)]
    fn update_block_span<const N: usize>(
        &self,
        (columns, pages): ([&Column; N], [&Page; N]),
        span: BlockSpan,
        (block, mask): (usize, Mask),
    ) -> Option<()> {
        let count = mask.count();
        let (width, processor) = (self.row_width::<N>(), self.store.processor());
        if self.has_arrays(pages, block, mask) {
            if count <= FEW || suits_runs(mask, count) {
                return None;
            }
            let generations = self.generations_in(pages, block);
            let mut arrays =
                span.into_list((mask, count), generations, (width - 1, processor))?.iter_mut();
            self.array_starts((columns, pages), (block, mask), 0, |start| {
                arrays.next().expect("each term has a cell").write(start);
            });
        } else {
            // This also keeps the spare rows few enough for `first`.
            if count <= FEW_ROWS {
                return None;
            }
            let rows = span.into_rows(count, width)?;
            let room: &mut OffsetRoom = &mut [MaybeUninit::uninit(); _];
            self.write_rows(columns, block, expand(mask, room, processor), rows);
        }
        Some(())
    }
}
