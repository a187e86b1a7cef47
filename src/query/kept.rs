//! All the matches of some terms, as spans that are brought up to date block by block.

#![allow(unsafe_code, reason = "spans hold raw pointers to their cells")]

use std::mem::MaybeUninit;
use std::ops::Range;

use super::batch::Writer;
use super::runs::Run;
use super::{Cell, Matcher, Progress, SPAN_LIST, SPAN_ROWS, Span};
use crate::base::{Buf, Error, Heap, PAGE, Result, ones, require};
use crate::store::{Column, Entity};

/// The first `span_count` spans are written, and point into the first `cell_count` cells.
pub(super) struct Kept {
    spans: Buf<MaybeUninit<Span>>,
    cells: Buf<MaybeUninit<Cell>>,
    span_count: usize,
    cell_count: usize,
    /// When its spans were matched, if they can be replaced block by block.
    matched_at: Option<Moment>,
}

#[derive(Clone, Copy)]
struct Moment {
    changes: u64,
    /// The index of the newest entity, which may not have had all its components yet.
    newest: usize,
}

/// Finds the blocks in which matches may have changed.
///
/// An entity that matches has every required type, so its creation and its destruction show in each.
/// The rarest is asked about those, and the others only if they have had edits.
struct Since<'a> {
    matcher: &'a Matcher<'a>,
    changes: u64,
    /// Nothing while an entity may be half destroyed.
    rarest: Option<&'a Column>,
    /// The block of an entity that may have had the rarest type then, and got the others since.
    unfinished: Option<usize>,
}

impl<'a> Since<'a> {
    fn new(matcher: &'a Matcher<'a>, Moment { changes, newest }: Moment) -> Self {
        let required = matcher.terms.iter().filter(|term| term.is_required());
        let rarest = required.filter_map(|&term| matcher.column(term)).min_by_key(|it| it.len());
        let rarest = rarest.filter(|_| matcher.store.is_idle());
        let unfinished = rarest.filter(|it| it.is_live(newest)).map(|_| newest / PAGE);
        Self { matcher, changes, rarest, unfinished }
    }

    #[inline(always)]
    fn columns_to_ask(&self) -> impl Iterator<Item = &Column> {
        let columns = self.matcher.terms.iter().filter_map(|&term| self.matcher.column(term));
        columns.filter(|&column| match self.rarest {
            Some(rarest) if !std::ptr::eq(rarest, column) => column.edited_at() > self.changes,
            _ => column.changed_at() > self.changes,
        })
    }

    /// Of 64 blocks.
    #[inline(always)]
    fn changed_blocks(&self, word: usize) -> u64 {
        let unfinished = self.unfinished.filter(|block| block / 64 == word);
        let now = self.matcher.store.changes();
        self.columns_to_ask()
            .fold(unfinished.map_or(0, |block| 1 << (block % 64)), |bits, column| {
                bits | column.changed_blocks(word, self.changes, now)
            })
    }
}

impl Kept {
    pub(super) fn new(heap: &Heap) -> Self {
        let (spans, cells) = (Buf::new(heap), Buf::new(heap));
        Self { spans, cells, span_count: 0, cell_count: 0, matched_at: None }
    }

    #[inline(always)]
    pub(super) fn spans(&self) -> &[Span] {
        // SAFETY: that many are written.
        unsafe { std::slice::from_raw_parts(self.spans.start().cast(), self.span_count) }
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.spans.allocated_bytes() + self.cells.allocated_bytes()
    }

    /// Whether the changes since have only created and destroyed entities that do not match.
    pub(super) fn still_holds(&self, matcher: &Matcher) -> bool {
        self.matched_at.map(|moment| Since::new(matcher, moment)).is_some_and(|since| {
            since.unfinished.is_none() && since.columns_to_ask().next().is_none()
        })
    }

    /// Becomes the matches, with those of `last` for the blocks that have not changed since. It
    /// answers `Limit` rather than take more than `room` bytes in all.
    pub(super) fn update(&mut self, matcher: &Matcher, last: &Self, room: usize) -> Result {
        (self.span_count, self.cell_count, self.matched_at) = (0, 0, None);
        let (mut spans, mut cells) = (last.span_count + 1, last.cell_count + matcher.value_count);
        loop {
            self.grow(spans, cells, room)?;
            // SAFETY: the buffers stay in place until the writer's spans are next replaced.
            let mut out = unsafe { Writer::over(&raw mut *self.spans, &raw mut *self.cells) };
            let outcome = matcher.write_all(last, &mut out);
            if let Ok(is_by_block) = outcome {
                (self.span_count, self.cell_count) = (out.span_count, out.cell_count);
                let latest = matcher.store.latest_changes();
                let now = Moment { changes: latest.count(), newest: latest.newest() };
                self.matched_at = is_by_block.then_some(now);
                return Ok(());
            }
            // Spans point into the buffers, so it starts again in larger ones.
            spans = if out.lacked.0 { self.spans.len() * 2 } else { spans };
            cells = if out.lacked.1 { self.cells.len() * 2 + 8 } else { cells };
        }
    }

    /// Leaves some room to spare, since matches come and go.
    fn grow(&mut self, spans: usize, cells: usize, room: usize) -> Result {
        let enough = |has: usize, needs: usize| if has < needs { needs + needs / 8 } else { has };
        let (spans, cells) = (enough(self.spans.len(), spans), enough(self.cells.len(), cells));
        require(spans * size_of::<Span>() + cells * size_of::<Cell>() <= room, Error::Limit)?;
        self.spans.reserve_total(spans).and_then(|()| self.cells.reserve_total(cells))?;
        self.spans.grow_to(spans, MaybeUninit::uninit)?;
        self.cells.grow_to(cells, MaybeUninit::uninit)
    }
}

/// What is left of the last matches, in index order.
struct Leftover<'a> {
    spans: &'a [Span],
    /// The rows of the first span that are dealt with.
    rows_done: usize,
    width: usize,
}

impl Leftover<'_> {
    /// Copies the matches of some blocks, and drops those before. Having none to copy reads nothing.
    #[inline(never)]
    fn copy(&mut self, blocks: Range<usize>, out: &mut Writer) -> Result {
        if blocks.is_empty() {
            return Ok(());
        }
        self.take_until(blocks.start, None)?;
        self.take_until(blocks.end, Some(out))
    }

    /// Takes the spans and rows of the blocks below `end`, and copies them to `out` if there is one.
    #[inline(always)]
    fn take_until(&mut self, end: usize, mut out: Option<&mut Writer>) -> Result {
        while let Some((span, rest)) = self.spans.split_first() {
            if span.shape == SPAN_ROWS {
                // SAFETY: a kept span of rows has `width` cells for each entity, which comes first.
                let (rows, block_of) = unsafe {
                    let all = std::slice::from_raw_parts(span.cells, span.count * self.width);
                    (&all[self.rows_done * self.width..], |cell: &Cell| Entity(cell.entity).block())
                };
                let count = count_while(span.count - self.rows_done, |row| {
                    block_of(&rows[row * self.width]) < end
                });
                if let Some(out) = out.as_deref_mut().filter(|_| count != 0) {
                    require(out.copy_rows(&rows[..count * self.width], count), Error::Full)?;
                }
                self.rows_done += count;
                if self.rows_done < span.count {
                    break;
                }
            } else if span.first as usize / PAGE >= end {
                break;
            } else if let Some(out) = out.as_deref_mut() {
                // SAFETY: a kept run or list has a cell for each value, and a list its offsets.
                let (values, offsets) = unsafe {
                    let listed = if span.shape == SPAN_LIST {
                        std::slice::from_raw_parts(span.offsets, span.count)
                    } else {
                        &[]
                    };
                    (std::slice::from_raw_parts(span.cells, self.width - 1), listed)
                };
                require(out.copy_arrays(span, values, offsets), Error::Full)?;
            }
            (self.spans, self.rows_done) = (rest, 0);
        }
        Ok(())
    }
}

/// How many of `len` items, which are sorted by it, pass a test. Few take few steps.
#[inline(always)]
fn count_while(len: usize, holds: impl Fn(usize) -> bool) -> usize {
    const STRIDE: usize = 16;
    let mut count = 0;
    while count + STRIDE <= len && holds(count + STRIDE - 1) {
        count += STRIDE;
    }
    while count < len && holds(count) {
        count += 1;
    }
    count
}

impl Matcher<'_> {
    /// Fails with `Full` if `out` is too small. Says whether it went by blocks.
    fn write_all(&self, last: &Kept, out: &mut Writer) -> Result<bool> {
        let progress = Progress::by_index(self.store);
        if let Some(leading) = self.leading_entries(&progress) {
            if let Some(first) = leading.first() {
                out.run(&Run::Listed(leading));
                out.values(self.values_at(first.index()));
            }
            return Ok(false);
        }
        let write_block = self.block_writer(&progress);
        let spans = if last.matched_at.is_some() { last.spans() } else { &[] };
        let mut leftover = Leftover { spans, rows_done: 0, width: 1 + self.value_count };
        let since = last.matched_at.map(|moment| Since::new(self, moment));
        let (block_count, mut done) = (self.store.entities().block_count(), 0);
        for word in 0..block_count.div_ceil(64) {
            let candidates = self.candidates(word);
            let mut changed = since.as_ref().map_or(candidates, |since| since.changed_blocks(word));
            // Stretches of changed blocks, between which the last matches hold.
            while changed != 0 {
                let start = changed.trailing_zeros() as usize;
                let stretch = changed & !changed.wrapping_add(1 << start);
                changed &= !stretch;
                leftover.copy(done..word * 64 + start, out)?;
                done = word * 64 + 64 - stretch.leading_zeros() as usize;
                for bit in ones(stretch & candidates) {
                    let resume_at = write_block.call(self, &progress, out, word * 64 + bit);
                    require(resume_at.is_none_or(|offset| offset == PAGE), Error::Full)?;
                }
            }
        }
        // A restore or a load may have left fewer blocks than the last matches had.
        leftover.copy(done..block_count, out).map(|()| true)
    }
}
