//! Rewriting kept spans where they lie.
//!
//! The old spans and cells are moved to the end of their buffers, and the new ones are written from
//! the start, into the gap. A span's cells follow those of the span before, so its pointers are
//! worked out anew as it is kept.

#![allow(unsafe_code, reason = "spans hold raw pointers to their cells")]

use std::mem::MaybeUninit;

use super::batch::Writer;
use super::{Cell, SPAN_LIST, SPAN_ROWS, Span};
use crate::base::{Error, PAGE, Result, require};
use crate::store::Entity;

/// Invariant: the old spans run from the writer's room for spans to `span_end`, and their cells from
/// its room for cells to `cell_end`.
pub(super) struct Splice {
    pub(super) out: Writer,
    span_end: usize,
    cell_end: usize,
    /// The cells of a row.
    width: usize,
}

impl Splice {
    /// Keeps the matches of the blocks below `first`, whose cells stay in place, and opens the gap.
    ///
    /// # Safety
    /// The buffers start with so many spans and cells, as a `Writer` left them for rows of `width`.
    /// They are valid for as long as the result is used.
    #[inline(always)]
    pub(super) unsafe fn open(
        (spans, span_count): (*mut [MaybeUninit<Span>], usize),
        (cells, cell_count): (*mut [MaybeUninit<Cell>], usize),
        width: usize,
        first: usize,
    ) -> (Self, Result) {
        // SAFETY: the caller's promise. Both moves stay inside their buffers.
        unsafe {
            let mut out = Writer::over(spans, cells);
            (out.span_room, out.cell_room) = (spans.len() - span_count, 0);
            out.spans.copy_to(out.spans.add(out.span_room), span_count);
            let mut this = Self { out, span_end: spans.len(), cell_end: cell_count, width };
            let kept = this.keep_below(first);
            let (rest, left) =
                (this.out.cells.add(this.out.cell_room), cell_count - this.out.cell_room);
            (this.out.cell_room, this.cell_end) = (cells.len() - left, cells.len());
            rest.copy_to(this.out.cells.add(this.out.cell_room), left);
            (this, kept)
        }
    }

    /// Takes the next old span, or its first rows, if they are of blocks below `end`. Gives the cells
    /// that hold its offsets too.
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

    /// Keeps them instead. It fails with `Full` if a span of rows must be split, and cannot.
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
