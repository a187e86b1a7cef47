//! All the matches of some terms, as spans that are brought up to date block by block.

#![allow(unsafe_code, reason = "spans hold raw pointers to their cells")]

use std::mem::MaybeUninit;
use std::ops::Range;

use super::blocks::prefetch_pages;
use super::late_rows::LateRows;
use super::runs::Run;
use super::since::{Moment, Since};
use super::splice::Splice;
use super::{Cell, Matcher, Progress, Span};
use crate::base::{Buf, Error, Heap, PAGE, Result, prefetch, require};

/// The least that the buffers start with, and that they keep beyond what they need.
const SPARE_SPANS: usize = 8;
const SPARE_CELLS: usize = 64;

/// Up to an average of so many cells a block, matching a block again costs no more than splicing around it.
const CHEAP_CELLS: usize = 40;

/// How many cells are fetched before a splice: 64 KiB, which stay in the caches until it needs them.
const PREFETCHED_CELLS: usize = 8192;
const CELLS_PER_LINE: usize = 8;

/// What must be matched again.
pub(super) enum Due {
    Nothing,
    Blocks(Since),
    All,
}

/// The first `span_count` spans are written, and have the `used` cells.
pub(super) struct Kept {
    spans: Buf<MaybeUninit<Span>>,
    cells: Buf<MaybeUninit<Cell>>,
    span_count: usize,
    used: Range<usize>,
    /// Whether most of the blocks that were last matched have block spans.
    has_block_spans: bool,
    /// When its spans were matched, if they can be replaced block by block.
    matched_at: Option<Moment>,
}

impl Kept {
    pub(super) fn new(heap: &Heap) -> Self {
        let (spans, cells) = (Buf::new(heap), Buf::new(heap));
        Self { spans, cells, span_count: 0, used: 0..0, has_block_spans: false, matched_at: None }
    }

    #[inline(always)]
    pub(super) fn spans(&self) -> (*const Span, usize) {
        (self.spans.start().cast(), self.span_count)
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.spans.allocated_bytes() + self.cells.allocated_bytes()
    }

    #[inline(always)]
    pub(super) fn update_due(&self, matcher: &Matcher) -> Due {
        let Some(then) = self.matched_at else { return Due::All };
        let Some(since) = Since::new(matcher, then) else { return Due::Nothing };
        let blocks = matcher.store.entities().block_count();
        let is_cheap = self.used.len() <= blocks * CHEAP_CELLS;
        // A lone block that has changed leaves nothing to keep.
        if !self.has_block_spans && (blocks <= 1 || is_cheap && since.covers_half(matcher)) {
            Due::All
        } else {
            Due::Blocks(since)
        }
    }

    /// Becomes a copy of `other`, fit only for an `update`. `room` is as for that.
    pub(super) fn copy_from(&mut self, other: &Self, room: usize) -> Result {
        (self.span_count, self.used, self.matched_at) = (0, 0..0, None);
        self.resize(other.spans.len(), other.cells.len(), room)?;
        let (span_count, used) = (other.span_count, other.used.clone());
        self.spans[..span_count].copy_from_slice(&other.spans[..span_count]);
        self.cells[used.clone()].copy_from_slice(&other.cells[used.clone()]);
        (self.span_count, self.used, self.matched_at) = (span_count, used, other.matched_at);
        self.has_block_spans = other.has_block_spans;
        self.follow_cells(other.cells.start().addr());
        Ok(())
    }

    /// Matches the blocks that have changed again, or all without `since`. It answers `Limit` rather
    /// than take more than `room` bytes in all. After a failure it is fit only to be dropped.
    #[inline(always)]
    pub(super) fn update(
        &mut self,
        matcher: &Matcher,
        since: Option<&Since>,
        room: usize,
    ) -> Result {
        let lacked =
            if self.spans.is_empty() { Some((true, true)) } else { self.rewrite(matcher, since) };
        lacked.map_or(Ok(()), |lacked| self.grow(matcher, lacked, room))
    }

    /// Starts again in ever larger buffers, and then cuts them down to what it needs.
    #[cold]
    fn grow(&mut self, matcher: &Matcher, mut lacked: (bool, bool), room: usize) -> Result {
        let had = (self.spans.len(), self.cells.len());
        // The first guess is a run in each block.
        let words =
            0..if had.0 == 0 { matcher.store.entities().block_count().div_ceil(64) } else { 0 };
        let runs: usize = words.map(|word| matcher.candidates(word).count_ones() as usize).sum();
        let least = (runs + SPARE_SPANS, runs * matcher.value_count + SPARE_CELLS);
        loop {
            let doubled = |has: usize, lacks, least: usize| least.max(has << u32::from(lacks));
            let spans = doubled(self.spans.len(), lacked.0, least.0);
            self.resize(spans, doubled(self.cells.len(), lacked.1, least.1), room)?;
            let Some(again) = self.rewrite(matcher, None) else { break };
            lacked = again;
        }
        // A buffer that has grown stays larger than it was, so that the same update fits next time.
        let enough = |has: usize, needs: usize, more| has.min(needs + needs / 16 + more);
        let spans = enough(self.spans.len(), self.span_count.max(had.0), SPARE_SPANS);
        let cells = enough(self.cells.len(), self.used.end.max(had.1), SPARE_CELLS);
        if (spans, cells) == (self.spans.len(), self.cells.len()) {
            return Ok(());
        }
        let old = self.cells.start().addr();
        self.resize(spans, cells, room).map(|()| self.follow_cells(old))
    }

    /// For spans whose cells were copied from a buffer at `old`.
    fn follow_cells(&mut self, old: usize) {
        let new = self.cells.raw_items().cast::<Cell>();
        for span in &mut self.spans[..self.span_count] {
            // SAFETY: the invariant.
            unsafe { span.assume_init_mut() }.follow_cells(old, new);
        }
    }

    fn resize(&mut self, spans: usize, cells: usize, room: usize) -> Result {
        fn resize<T>(buffer: &mut Buf<MaybeUninit<T>>, len: usize) -> Result {
            buffer.truncate(len);
            buffer.shrink();
            buffer.reserve_total(len).and_then(|()| buffer.grow_to(len, MaybeUninit::uninit))
        }
        require(spans * size_of::<Span>() + cells * size_of::<Cell>() <= room, Error::Limit)?;
        resize(&mut self.spans, spans).and_then(|()| resize(&mut self.cells, cells))
    }

    #[inline(always)]
    fn open(&mut self, matcher: &Matcher) -> Splice {
        // Spans that stay in place keep the pointers of an earlier update.
        let (spans, cells) = (self.spans.raw_items(), self.cells.raw_items());
        let width = 1 + matcher.value_count;
        // SAFETY: the invariant, and the caller is done with it before the buffers next change.
        unsafe { Splice::open((spans, self.span_count), (cells, self.used.clone()), width) }
    }

    #[inline(always)]
    fn close(&mut self, splice: &Splice) {
        (self.span_count, self.used) =
            (splice.out.span_count, splice.first_cell..splice.out.cell_count);
    }

    /// A splice searches rows in strides, each of which would wait for memory in its turn.
    fn prefetch_cells(&self) {
        for cell in self.used.clone().take(PREFETCHED_CELLS).step_by(CELLS_PER_LINE) {
            prefetch(self.cells.start().wrapping_add(cell).cast());
        }
    }

    /// If it fails, it says whether it lacked spans, and cells.
    fn rewrite(&mut self, matcher: &Matcher, since: Option<&Since>) -> Option<(bool, bool)> {
        let mut progress = Progress::by_index(matcher.store);
        let leading = matcher.leading_entries(&progress);
        let since = since.filter(|_| leading.is_none());
        if since.is_none() {
            (self.span_count, self.used, self.has_block_spans) = (0, 0..0, false);
        }
        let has_many_changes = since.is_some_and(|it| !it.first.1.is_power_of_two());
        if has_many_changes && !self.has_block_spans && matcher.store.entities().outgrow_caches() {
            self.prefetch_cells();
        }
        let mut splice = self.open(matcher);
        let written = match leading {
            None => matcher.write_changed(
                &mut progress,
                (since, &mut self.has_block_spans),
                &mut splice,
            ),
            Some([]) => Ok(()),
            Some(leading @ [first, ..]) => {
                require(splice.out.has_room(1, matcher.value_count), Error::Full).map(|()| {
                    splice.out.run(&Run::Listed(leading));
                    splice.out.values(matcher.values_at(first.index()));
                })
            }
        };
        self.close(&splice);
        self.matched_at = leading.is_none().then(|| Moment::now(matcher.store));
        written.is_err().then_some(splice.out.lacked)
    }
}

impl Matcher<'_> {
    /// Fails with `Full` if the buffers are too small.
    #[inline(always)]
    fn write_changed(
        &self,
        progress: &mut Progress,
        (since, has_block_spans): (Option<&Since>, &mut bool),
        splice: &mut Splice,
    ) -> Result {
        let (writer, late) = (self.block_writer(), &mut LateRows::new());
        let block_count = self.store.entities().block_count();
        let mut spans_left = if *has_block_spans { usize::MAX } else { 0 };
        let (mut matched, mut in_place) = (0, 0);
        for word in since.map_or(0, |since| since.first.0)..block_count.div_ceil(64) {
            let mut changed = since.map_or(u64::MAX, |since| since.changed_blocks(self, word));
            let candidates = if changed == 0 { 0 } else { self.candidates(word) };
            let count = (changed & candidates).count_ones() as usize;
            matched += count;
            if spans_left != 0 && changed & candidates != 0 {
                let mut spans = splice.old_block_spans(spans_left);
                let updated =
                    writer.update(self, &mut spans, (word, changed & candidates), candidates);
                (changed, spans_left) = (changed ^ updated, spans.left());
                in_place += updated.count_ones() as usize;
            }
            // The writer looks ahead only within a stretch, and these are mostly of one block.
            if count > 1 && since.is_some() && self.store.entities().outgrow_caches() {
                for column in self.terms.iter().filter_map(|&term| self.column(term)) {
                    prefetch_pages([column], (word, changed & candidates));
                }
            }
            // Stretches of changed blocks, between which the old matches hold.
            while changed != 0 {
                let start = changed.trailing_zeros() as usize;
                let stretch = changed & !changed.wrapping_add(1 << start);
                changed &= !stretch;
                splice.keep_below(word * 64 + start)?;
                splice.drop_below(word * 64 + 64 - stretch.leading_zeros() as usize);
                let mut blocks = stretch & candidates;
                while blocks != 0
                    && let Some(index) =
                        writer.write(self, progress, (&mut splice.out, late), (word, blocks))
                {
                    writer.finish(self, late);
                    require(splice.widen(), Error::Full)?;
                    progress.advance(index);
                    // A block span must have all of its block's matches.
                    splice.out.whole_from = progress.position.div_ceil(PAGE);
                    blocks &= u64::MAX << (index / PAGE % 64);
                }
            }
        }
        // One block without such a span says little about the others.
        let credit = usize::from(*has_block_spans && block_count > 1);
        *has_block_spans = 2 * (in_place + splice.out.whole_count + credit) > matched;
        writer.finish(self, late);
        splice.keep_rest(block_count)
    }
}
