//! Rewriting kept spans where they lie.
//!
//! New spans and cells take the place of the old ones that they replace. While they are of the same size,
//! nothing else moves. Otherwise a gap opens before the old ones, which are taken as it passes through
//! them. A span's cells follow those of the span before, so its pointers can always be worked out anew.

#![allow(unsafe_code, reason = "spans hold raw pointers to their cells")]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use super::batch::Writer;
use super::block_spans::BlockSpans;
use super::{Cell, Span};
use crate::base::{Error, PAGE, Result, require};
use crate::store::Entity;

/// A gap opens by this part of the spare cells, and by no fewer than `LEAST_GAP` if that many are spare.
const GAP_DIVISOR: usize = 8;
const LEAST_GAP: usize = 64;

/// Invariant: the old spans run from the writer's room for spans to `span_end`, and their cells from
/// its room for cells to `cell_end`. The new ones come before both.
pub(super) struct Splice {
    pub(super) out: Writer,
    /// Where the new cells start.
    pub(super) first_cell: usize,
    span_end: usize,
    span_capacity: usize,
    cell_end: usize,
    cell_capacity: usize,
    /// The cells of a row.
    width: usize,
    /// Whether the old spans' pointers are all wrong by the same amount, and must not be followed.
    dangle: bool,
    has_widened: bool,
}

impl Splice {
    /// # Safety
    /// The buffers have so many spans at their start, and these cells, as a `Writer` left them for rows
    /// of `width`, and the spans point at them. The buffers are valid for as long as the result is used.
    #[inline(always)]
    pub(super) unsafe fn open(
        (spans, span_count): (*mut [MaybeUninit<Span>], usize),
        (cells, used): (*mut [MaybeUninit<Cell>], Range<usize>),
        width: usize,
    ) -> Self {
        // SAFETY: the caller's promise.
        let mut out = Writer { is_kept: true, ..unsafe { Writer::over(spans, cells) } };
        let (span_capacity, cell_capacity) = (spans.len(), cells.len());
        let (mut span_end, mut cell_end) = (span_capacity, cell_capacity);
        if span_count != 0 {
            (out.span_room, span_end) = (0, span_count);
            (out.cell_count, out.cell_room, cell_end) = (used.start, used.start, used.end);
        }
        let first_cell = out.cell_count;
        Self {
            out,
            first_cell,
            span_end,
            span_capacity,
            cell_end,
            cell_capacity,
            width,
            dangle: false,
            has_widened: false,
        }
    }

    /// The block spans among the last `most` old spans, or none if their cells have moved.
    #[inline(always)]
    pub(super) fn old_block_spans(&mut self, most: usize) -> BlockSpans<'_> {
        let count = if self.dangle { 0 } else { most.min(self.span_end - self.out.span_room) };
        // SAFETY: the invariant, and they do not dangle. The borrow keeps the writer from their cells.
        unsafe {
            BlockSpans::among(slice::from_raw_parts_mut(
                self.out.spans.add(self.span_end - count),
                count,
            ))
        }
    }

    /// Makes more room of a sort that the writer has lacked. Says whether it could.
    #[inline(never)]
    pub(super) fn widen(&mut self) -> bool {
        let (spans, cells) = self.out.lacked;
        let is_wider = (spans && self.widen_for_spans()) | (cells && self.widen_for_cells());
        if is_wider {
            self.out.lacked = (false, false);
        }
        is_wider
    }

    /// Moves the old spans to the end of their buffer.
    fn widen_for_spans(&mut self) -> bool {
        let (out, up) = (&mut self.out, self.span_capacity - self.span_end);
        // SAFETY: the invariant, and they stay inside the buffer.
        unsafe {
            let old = out.spans.add(out.span_room);
            old.copy_to(old.add(up), self.span_end - out.span_room);
        }
        (out.span_room, self.span_end) = (out.span_room + up, self.span_capacity);
        up != 0
    }

    /// Moves the new cells down or the old ones up, whichever are fewer and have room. The second time
    /// takes all the room there is, so that they move only a few times.
    fn widen_for_cells(&mut self) -> bool {
        let Writer { cell_count, cell_room, .. } = self.out;
        let (below, above) = (self.first_cell, self.cell_capacity - self.cell_end);
        let (new, old) = (cell_count - below, self.cell_end - cell_room);
        let share = if self.has_widened { below + above } else { (below + above) / GAP_DIVISOR };
        let wanted = LEAST_GAP.max(share);
        self.has_widened = true;
        if below >= wanted && (new <= old || above < wanted) {
            self.move_new_cells(below - wanted);
        } else if above != 0 {
            self.move_old_cells(above);
            // The next updates then find room below.
            if above > wanted && new <= old {
                self.move_new_cells(below + above - wanted);
            }
        } else {
            self.move_new_cells(0);
        }
        below + above != 0
    }

    /// Moves the old cells up, into spare room.
    fn move_old_cells(&mut self, up: usize) {
        assert!(up <= self.cell_capacity - self.cell_end);
        let out = &mut self.out;
        // SAFETY: the invariant, and they stay inside the buffer, as just checked.
        unsafe {
            let old = out.cells.add(out.cell_room);
            old.copy_to(old.add(up), self.cell_end - out.cell_room);
        }
        (out.cell_room, self.cell_end, self.dangle) =
            (out.cell_room + up, self.cell_end + up, true);
    }

    /// Moves the new cells to `start`, from where they must not reach the old ones.
    fn move_new_cells(&mut self, start: usize) {
        let out = &mut self.out;
        let len = out.cell_count - self.first_cell;
        assert!(start + len <= out.cell_room);
        // SAFETY: the invariant, and the new spans are written. The cells stay inside the buffer, as just
        // checked.
        unsafe {
            let (old, new) = (out.cells.add(self.first_cell), out.cells.add(start));
            old.copy_to(new, len);
            for span in slice::from_raw_parts_mut(out.spans, out.span_count) {
                span.follow_cells(old.addr(), new);
            }
        }
        (self.first_cell, out.cell_count) = (start, start + len);
    }

    /// Takes the next old span, or its first rows, if they are of blocks below `end`. Also gives the
    /// number of cells that it has before its `cells`.
    #[inline(always)]
    fn take_below(&mut self, end: usize) -> Option<(Span, usize)> {
        let Self { out, width, .. } = self;
        if out.span_room == self.span_end {
            return None;
        }
        // SAFETY: the invariant.
        let old = unsafe { &mut *out.spans.add(out.span_room) };
        let (mut span, mut before) = (*old, 0);
        if span.is_shared_rows() {
            let rows = out.cells.wrapping_add(out.cell_room);
            // SAFETY: the invariant, and a row starts with its entity.
            let is_below = |row| Entity(unsafe { (*rows.add(row * *width)).entity }).block() < end;
            span.count = Some(count_while(old.count, is_below)).filter(|&count| count != 0)?;
            old.count -= span.count;
            out.span_room += usize::from(old.count == 0);
            out.cell_room += span.count * *width;
        } else if span.first as usize / PAGE < end {
            before = span.cells_before(*width);
            out.span_room += 1;
            out.cell_room += before + span.cell_count(*width);
        } else {
            return None;
        }
        debug_assert!(out.cell_room <= self.cell_end);
        Some((span, before))
    }

    /// Drops the old matches of the blocks below `end`.
    #[inline(always)]
    pub(super) fn drop_below(&mut self, end: usize) {
        while self.take_below(end).is_some() {}
    }

    /// Keeps them instead. It fails with `Full` if a span of rows must be split, and cannot. All
    /// must then be matched again.
    #[inline(always)]
    pub(super) fn keep_below(&mut self, end: usize) -> Result {
        let out = &mut self.out;
        if out.span_room == self.span_end {
            return Ok(());
        }
        if !self.dangle && (out.span_count, out.cell_count) == (out.span_room, out.cell_room) {
            // SAFETY: the invariant.
            let old = unsafe {
                slice::from_raw_parts(out.spans.add(out.span_room), self.span_end - out.span_room)
            };
            // Rows stay too where they lie between two spans that do. Others may be split or joined.
            let stays =
                |at: usize| !old[at].is_shared_rows() && old[at].first as usize / PAGE < end;
            let count = if stays(0) { count_while(old.len(), stays) } else { 0 };
            if let Some(last) = old[..count].last() {
                let cell = (last.cells.addr() - out.cells.addr()) / size_of::<Cell>()
                    + last.cell_count(self.width);
                (out.cell_count, out.cell_room, out.rows_open) = (cell, cell, false);
                (out.span_count, out.span_room) = (out.span_count + count, out.span_room + count);
            }
            if old.get(count).is_none_or(|next| !next.is_shared_rows()) {
                return Ok(());
            }
        }
        self.move_below(end)
    }

    /// As `keep_below`, for all that are left. It closes the gap from the side that has fewer cells.
    #[inline(always)]
    pub(super) fn keep_rest(&mut self, block_count: usize) -> Result {
        let Writer { cell_count, cell_room, .. } = self.out;
        let len = cell_count - self.first_cell;
        if cell_count != cell_room && len < self.cell_end - cell_room {
            self.move_new_cells(cell_room - len);
        }
        self.keep_below(block_count)
    }

    /// As `keep_below`, across a gap.
    #[inline(never)]
    fn move_below(&mut self, end: usize) -> Result {
        let (from, to) = (self.out.cell_room, self.out.cell_count);
        while let Some((mut span, before)) = self.take_below(end) {
            let out = &mut self.out;
            if !span.offsets.is_null() {
                span.offsets = out.cells.wrapping_add(out.cell_count).cast();
            }
            out.cell_count += before;
            if !out.rejoin(span) {
                require(self.widen_for_spans() && self.out.rejoin(span), Error::Full)?;
                self.out.lacked.0 = false;
            }
            self.out.cell_count = self.out.cell_room - (from - to);
        }
        if from != to {
            let cells = self.out.cells;
            // SAFETY: the cells that were just taken, which move down across the gap.
            unsafe { cells.add(from).copy_to(cells.add(to), self.out.cell_room - from) };
        }
        Ok(())
    }
}

/// How many of `len` items, which are at least one, pass a test. It takes strides, so unless they are sorted
/// by the test, it knows only that the last one counted passes and the next fails. Few take few steps.
#[inline(always)]
fn count_while(len: usize, holds: impl Fn(usize) -> bool) -> usize {
    const STRIDE: usize = 16;
    if holds(len - 1) {
        return len;
    }
    let mut count = 0;
    while count + STRIDE <= len && holds(count + STRIDE - 1) {
        count += STRIDE;
    }
    while count < len && holds(count) {
        count += 1;
    }
    count
}
