//! Rewriting kept spans where they lie.
//!
//! New cells are written a little before the old ones, which are taken as that gap moves through them.
//! So the cells drift towards the start of their buffer, and now and then go back to its end. The spans
//! go to the end of theirs each time. A span's cells follow those of the span before, so an old span's
//! pointers are never read: they may dangle, and are worked out anew.

#![allow(unsafe_code, reason = "spans hold raw pointers to their cells")]

use std::mem::MaybeUninit;
use std::ops::Range;

use super::batch::Writer;
use super::{Cell, SPAN_LIST, SPAN_ROWS, Span};
use crate::base::{Error, PAGE, Result, require};
use crate::store::Entity;

/// The gap starts as this part of the spare cells, and no narrower than `LEAST_GAP` if that many are spare.
const GAP_DIVISOR: usize = 8;
const LEAST_GAP: usize = 64;

/// Invariant: the old spans run from the writer's room for spans to `span_end`, and their cells from
/// its room for cells to `cell_end`. The new ones come before both.
pub(super) struct Splice {
    pub(super) out: Writer,
    /// Where the new cells start.
    pub(super) first_cell: usize,
    span_end: usize,
    cell_end: usize,
    cell_capacity: usize,
    /// The cells of a row.
    width: usize,
}

impl Splice {
    /// # Safety
    /// The buffers have so many spans at their start, and these cells, as a `Writer` left them for rows
    /// of `width`. They are valid for as long as the result is used.
    #[inline(always)]
    pub(super) unsafe fn open(
        (spans, span_count): (*mut [MaybeUninit<Span>], usize),
        (cells, used): (*mut [MaybeUninit<Cell>], Range<usize>),
        width: usize,
    ) -> Self {
        // SAFETY: the caller's promise.
        let mut out = unsafe { Writer::over(spans, cells) };
        (out.span_room, out.cell_room) = (spans.len() - span_count, used.start);
        // SAFETY: likewise, and they stay inside their buffer.
        unsafe { out.spans.copy_to(out.spans.add(out.span_room), span_count) };
        let (span_end, cell_end, cell_capacity) = (spans.len(), used.end, cells.len());
        let mut this = Self { out, first_cell: 0, span_end, cell_end, cell_capacity, width };
        let spare = cell_capacity - used.len();
        let gap = if used.is_empty() { spare } else { LEAST_GAP.max(spare / GAP_DIVISOR) };
        if used.start < gap {
            this.widen();
        }
        this.first_cell = this.out.cell_room.saturating_sub(gap);
        this.out.cell_count = this.first_cell;
        this
    }

    /// Moves the new cells to the start of their buffer and the old ones to its end. Says whether that
    /// made the gap any wider.
    #[inline(never)]
    pub(super) fn widen(&mut self) -> bool {
        let (out, down, up) = (&mut self.out, self.first_cell, self.cell_capacity - self.cell_end);
        // SAFETY: the invariant, and the new spans are written. Both parts stay inside the buffer.
        unsafe {
            out.cells.add(down).copy_to(out.cells, out.cell_count - down);
            for span in std::slice::from_raw_parts_mut(out.spans, out.span_count) {
                span.cells = span.cells.wrapping_sub(down);
                if span.shape == SPAN_LIST {
                    span.offsets = span.offsets.wrapping_sub(down * size_of::<Cell>());
                }
            }
            let old = out.cells.add(out.cell_room);
            old.copy_to(old.add(up), self.cell_end - out.cell_room);
        }
        (out.cell_count, out.cell_room) = (out.cell_count - down, out.cell_room + up);
        (self.first_cell, self.cell_end) = (0, self.cell_capacity);
        down + up != 0
    }

    /// Takes the next old span, or its first rows, if they are of blocks below `end`. Also gives the
    /// number of cells that its offsets take.
    #[inline(always)]
    fn take_below(&mut self, end: usize) -> Option<(Span, usize)> {
        let Self { out, width, .. } = self;
        if out.span_room == self.span_end {
            return None;
        }
        // SAFETY: the invariant.
        let old = unsafe { &mut *out.spans.add(out.span_room) };
        let (mut span, mut offset_cells) = (*old, 0);
        if span.shape == SPAN_ROWS {
            let rows = out.cells.wrapping_add(out.cell_room);
            // SAFETY: the invariant, and a row starts with its entity.
            let is_below = |row| Entity(unsafe { (*rows.add(row * *width)).entity }).block() < end;
            span.count = Some(count_while(old.count, is_below)).filter(|&count| count != 0)?;
            old.count -= span.count;
            out.span_room += usize::from(old.count == 0);
            out.cell_room += span.count * *width;
        } else if span.first as usize / PAGE < end {
            if span.shape == SPAN_LIST {
                offset_cells = span.count.div_ceil(size_of::<Cell>());
            }
            out.span_room += 1;
            out.cell_room += offset_cells + *width - 1;
        } else {
            return None;
        }
        debug_assert!(out.cell_room <= self.cell_end);
        Some((span, offset_cells))
    }

    /// Drops the old matches of the blocks below `end`.
    #[inline(always)]
    pub(super) fn drop_below(&mut self, end: usize) {
        while self.take_below(end).is_some() {}
    }

    /// Keeps them instead. It fails with `Full` if a span of rows must be split, and cannot. All
    /// must then be matched again.
    #[inline(never)]
    pub(super) fn keep_below(&mut self, end: usize) -> Result {
        let (from, to) = (self.out.cell_room, self.out.cell_count);
        while let Some((mut span, offset_cells)) = self.take_below(end) {
            let out = &mut self.out;
            if span.shape == SPAN_LIST {
                span.offsets = out.cells.wrapping_add(out.cell_count).cast();
                out.cell_count += offset_cells;
            }
            require(out.rejoin(span), Error::Full)?;
            out.cell_count = out.cell_room - (from - to);
        }
        if from != to {
            let cells = self.out.cells;
            // SAFETY: the cells that were just taken, which move down across the gap.
            unsafe { cells.add(from).copy_to(cells.add(to), self.out.cell_room - from) };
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
