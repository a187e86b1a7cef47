//! A batch of matches, in the forms that a caller can loop over fastest.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use super::offsets::{OffsetRoom, expand};
use super::runs::Run;
use crate::base::{Mask, PAGE, Processor};
use crate::store::Entity;

pub(crate) const SPAN_RUN: u32 = 0;
pub(crate) const SPAN_DENSE: u32 = 1;
pub(crate) const SPAN_LIST: u32 = 2;
pub(crate) const SPAN_ROWS: u32 = 3;

const SPANS: usize = 64;
const CELLS: usize = 1024;
/// Runs beat a list of offsets from this average length up.
const WORTHWHILE_RUN: usize = 24;
pub(super) const LIST_CELLS: usize = size_of::<OffsetRoom>() / size_of::<Cell>();
/// How many matches a new block span can gain, at the least, before it must move.
const SPARE_MATCHES: usize = 3;

/// The cells that come before the arrays of a list. Its offsets take a byte each, and writing them scribbles
/// on one cell more, which is the first array's if there is one.
#[inline(always)]
pub(super) fn list_cells(count: usize, value_count: usize) -> usize {
    count.div_ceil(size_of::<Cell>()) + usize::from(value_count == 0)
}

/// Whether a block's `count` matches are better as runs than as a list.
#[inline(always)]
pub(super) fn suits_runs(mask: Mask, count: usize) -> bool {
    // Scattered matches have too many runs in their first word alone.
    let first_runs = (mask.0[0] & !(mask.0[0] << 1)).count_ones() as usize;
    first_runs <= 1.max(count / WORTHWHILE_RUN) && {
        let runs = mask.edges().count().div_ceil(2);
        (runs == 1) | (count >= runs * WORTHWHILE_RUN)
    }
}

/// An entry of a span's `cells`.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Cell {
    /// The entity that starts a row.
    pub entity: u64,
    /// A component or an array of them; null where an optional term finds none.
    pub value: *mut c_void,
}

impl Cell {
    /// That of the entity at an index.
    ///
    /// # Safety
    /// `generations` are the 256 of the index's block. A block with matches has them.
    #[inline(always)]
    pub(super) unsafe fn of_entity(index: usize, generations: *const u32) -> Self {
        // SAFETY: the caller's promise.
        Self { entity: Entity::new(index, unsafe { *generations.add(index % PAGE) }).0 }
    }
}

/// Some entities that match, in visiting order. Its `shape` says how to find the i-th of them;
/// "array k" is `cells[k].value`, where k counts the terms that have a value.
///
/// - `TSR_SPAN_RUN`: index `first + i`, generation `generations[i]`, element i of each array.
/// - `TSR_SPAN_DENSE`: entity `entities[i]`, element i of each array.
/// - `TSR_SPAN_LIST`: with j = `offsets[i]`: index `first + j`, generation `generations[j]`,
///   element j of each array.
/// - `TSR_SPAN_ROWS`: `cells` holds a row for each entity: the entity, then each of its values.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span {
    /// One of the `TSR_SPAN_` shapes.
    pub shape: u32,
    /// The entity index that a run or a list counts from. For other shapes it is the library's.
    pub first: u32,
    /// The number of entities, never zero.
    pub count: usize,
    /// The arrays, or the rows.
    pub cells: *const Cell,
    /// For a run or a list.
    pub generations: *const u32,
    /// For a list.
    pub offsets: *const u8,
    /// For a dense span.
    pub entities: *const u64,
}

/// Spans, and the cells and offsets that they point at. It must not move while they are in use.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Batch {
    spans: [MaybeUninit<Span>; SPANS],
    cells: [MaybeUninit<Cell>; CELLS],
}

impl Batch {
    /// Where the spans of a batch at this address are.
    pub(crate) fn spans(batch: *const Self) -> *const Span {
        batch.cast()
    }
}

impl Span {
    #[inline(always)]
    pub(super) fn new(shape: u32, first: usize, count: usize) -> Self {
        let (cells, generations, offsets, entities) =
            (ptr::null(), ptr::null(), ptr::null(), ptr::null());
        Self { shape, first: first as u32, count, cells, generations, offsets, entities }
    }

    /// The `first` of a block span of rows: its block, and how many rows it has room for before its own.
    /// Callers may tell a list by its `offsets`, so those stay null.
    #[inline(always)]
    pub(super) fn first_of_rows(block: usize, spare_rows: usize) -> usize {
        debug_assert!(1 + spare_rows < PAGE);
        block * PAGE + 1 + spare_rows
    }

    /// For a block span of rows.
    #[inline(always)]
    pub(super) fn spare_rows(&self) -> usize {
        self.first as usize % PAGE - 1
    }

    /// Whether it is of rows that may be of several blocks.
    #[inline(always)]
    pub(super) fn is_shared_rows(&self) -> bool {
        self.shape == SPAN_ROWS && self.first == 0
    }

    /// How many `cells` it has, where a row has `width`.
    #[inline(always)]
    pub(super) fn cell_count(&self, width: usize) -> usize {
        if self.shape == SPAN_ROWS { self.count * width } else { width - 1 }
    }

    /// How many cells it has before `cells`, unless it is of shared rows. Its pointers may dangle.
    #[inline(always)]
    pub(super) fn cells_before(&self, width: usize) -> usize {
        match self.shape {
            SPAN_LIST => (self.cells.addr() - self.offsets.addr()) / size_of::<Cell>(),
            SPAN_ROWS => self.spare_rows() * width,
            _ => 0,
        }
    }

    /// Follows its cells, of which the one that was at `old` is now at `new`.
    #[inline(always)]
    pub(super) fn follow_cells(&mut self, old: usize, new: *const Cell) {
        self.cells = new.wrapping_byte_add(self.cells.addr() - old);
        if !self.offsets.is_null() {
            self.offsets = new.cast::<u8>().wrapping_add(self.offsets.addr() - old);
        }
    }
}

/// Writes through raw pointers, since spans point back into the same memory.
pub(super) struct Writer {
    pub(super) spans: *mut Span,
    pub(super) cells: *mut Cell,
    pub(super) span_room: usize,
    pub(super) cell_room: usize,
    pub(super) span_count: usize,
    pub(super) cell_count: usize,
    /// The first block that may get a list or a block span, which point at more than their cells.
    pub(super) whole_from: usize,
    /// Whether the spans will be kept, and so may be block spans.
    pub(super) is_kept: bool,
    /// How many lists and block spans it has written.
    pub(super) whole_count: usize,
    /// Whether the last span is of rows, and so can take more.
    pub(super) rows_open: bool,
    /// Whether something was left out for want of spans, and of cells.
    pub(super) lacked: (bool, bool),
}

impl Writer {
    /// # Safety
    /// `batch` is valid for writes for as long as the writer is used.
    #[inline(always)]
    pub(super) unsafe fn new(batch: *mut Batch) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::over(&raw mut (*batch).spans, &raw mut (*batch).cells) }
    }

    /// # Safety
    /// As for `new`, of both.
    #[inline(always)]
    pub(super) unsafe fn over(
        spans: *mut [MaybeUninit<Span>],
        cells: *mut [MaybeUninit<Cell>],
    ) -> Self {
        let (span_room, cell_room, lacked) = (spans.len(), cells.len(), (false, false));
        Self {
            spans: spans.cast(),
            cells: cells.cast(),
            span_room,
            cell_room,
            span_count: 0,
            cell_count: 0,
            whole_from: 0,
            is_kept: false,
            whole_count: 0,
            rows_open: false,
            lacked,
        }
    }

    /// Leaves it the room of so many spans, whatever their shape.
    pub(super) fn limit(&mut self, spans: usize, value_count: usize) {
        self.span_room = self.span_room.min(spans);
        self.cell_room = self.cell_room.min(spans * (LIST_CELLS + value_count));
    }

    /// The cells that are left, if there is room for a block of any shape and a span after it.
    #[inline(always)]
    pub(super) fn spare_for_any_shape(&self, value_count: usize) -> Option<usize> {
        let cells = self.cell_room - self.cell_count;
        let has_spans = self.span_room - self.span_count > PAGE / WORTHWHILE_RUN;
        (has_spans && cells >= LIST_CELLS + value_count).then_some(cells)
    }

    /// As `has_room`, for cells that join the open rows or start a span.
    #[inline(always)]
    pub(super) fn has_room_for_rows(&mut self, cells: usize) -> bool {
        self.has_room(usize::from(!self.rows_open), cells)
    }

    #[inline(always)]
    pub(super) fn has_room(&mut self, spans: usize, cells: usize) -> bool {
        let lacks =
            (self.span_count + spans > self.span_room, self.cell_count + cells > self.cell_room);
        if lacks.0 || lacks.1 {
            std::hint::cold_path();
            self.lacked = (self.lacked.0 | lacks.0, self.lacked.1 | lacks.1);
        }
        !lacks.0 && !lacks.1
    }

    #[inline(always)]
    pub(super) fn cell(&mut self, cell: Cell) {
        assert!(self.cell_count < self.cell_room);
        // SAFETY: inside the cells, as just checked.
        unsafe { self.cells.add(self.cell_count).write(cell) };
        self.cell_count += 1;
    }

    #[inline(always)]
    pub(super) fn values(&mut self, values: impl Iterator<Item = *mut u8>) {
        for value in values {
            self.cell(Cell { value: value.cast() });
        }
    }

    /// Starts a span whose cells are written next.
    #[inline(always)]
    fn span(&mut self, span: Span) {
        assert!(self.span_count < self.span_room);
        let cells = self.cells.wrapping_add(self.cell_count);
        // SAFETY: inside the spans, as just checked.
        unsafe { self.spans.add(self.span_count).write(Span { cells, ..span }) };
        self.rows_open = span.is_shared_rows();
        self.span_count += 1;
    }

    #[inline(always)]
    pub(super) fn run(&mut self, run: &Run) {
        self.span(run.span());
    }

    /// Adds a span whose cells come next, and says whether it fitted. Rows join those before them.
    #[inline(always)]
    pub(super) fn rejoin(&mut self, span: Span) -> bool {
        if span.is_shared_rows() && self.rows_open {
            // SAFETY: the last span is written.
            unsafe { (*self.spans.add(self.span_count - 1)).count += span.count };
            return true;
        }
        let fits = self.has_room(1, 0);
        if fits {
            self.span(span);
        }
        fits
    }

    /// Writes as much of a block as fits, as runs or as a list, and gives the offset to go on from. It
    /// gives nothing for a list that it does not take. `starts` writes the `value_count` arrays from an
    /// offset on.
    #[inline(always)]
    pub(super) fn arrays(
        &mut self,
        (block, mask): (usize, Mask),
        generations: *const u32,
        (value_count, processor): (usize, Processor),
        starts: impl Fn(&mut Self, usize),
    ) -> Option<usize> {
        if (!mask).is_empty() && self.has_room(1, value_count) {
            self.span(Span { generations, ..Span::new(SPAN_RUN, block * PAGE, PAGE) });
            starts(self, 0);
            return Some(PAGE);
        }
        let count = mask.count();
        let before = list_cells(count + if self.is_kept { SPARE_MATCHES } else { 0 }, value_count);
        if suits_runs(mask, count) {
            let mut edges = mask.edges().offsets();
            while let Some(start) = edges.next() {
                if !self.has_room(1, value_count) {
                    return Some(start);
                }
                let count = edges.next().unwrap_or(PAGE) - start;
                let generations = generations.wrapping_add(start);
                self.span(Span { generations, ..Span::new(SPAN_RUN, block * PAGE + start, count) });
                starts(self, start);
            }
        } else if block < self.whole_from {
            return None;
        } else if self.has_room(1, before + value_count) {
            let offsets = self.offsets(mask, (before, value_count), processor);
            self.span(Span { generations, offsets, ..Span::new(SPAN_LIST, block * PAGE, count) });
            starts(self, 0);
        } else {
            return Some(0);
        }
        Some(PAGE)
    }

    /// Adds `count` rows to the open span of them, or starts one, and returns their `cells`, unwritten.
    #[inline(always)]
    pub(super) fn rows(&mut self, count: usize, cells: usize) -> &mut [MaybeUninit<Cell>] {
        if !self.rows_open {
            self.span(Span::new(SPAN_ROWS, 0, 0));
        }
        assert!(self.has_room(0, cells));
        let start = self.cell_count;
        self.cell_count += cells;
        // SAFETY: the last span is written, and the cells are inside the batch, as just checked.
        unsafe {
            (*self.spans.add(self.span_count - 1)).count += count;
            std::slice::from_raw_parts_mut(self.cells.add(start).cast(), cells)
        }
    }

    /// Adds a block span of `count` rows if they fit, and returns them unwritten.
    #[inline(always)]
    pub(super) fn block_span_of_rows(
        &mut self,
        block: usize,
        count: usize,
        width: usize,
    ) -> Option<&mut [MaybeUninit<Cell>]> {
        if !self.has_room(1, (count + SPARE_MATCHES) * width) {
            return None;
        }
        self.cell_count += SPARE_MATCHES * width;
        let start = self.cell_count;
        self.span(Span::new(SPAN_ROWS, Span::first_of_rows(block, SPARE_MATCHES), count));
        (self.cell_count, self.whole_count) = (start + count * width, self.whole_count + 1);
        // SAFETY: the cells are inside the batch, as just checked.
        Some(unsafe { std::slice::from_raw_parts_mut(self.cells.add(start).cast(), count * width) })
    }

    /// Writes the cells that come `before` a list's arrays, and may scribble on those.
    #[inline(always)]
    fn offsets(
        &mut self,
        mask: Mask,
        (before, value_count): (usize, usize),
        processor: Processor,
    ) -> *const u8 {
        assert!(self.has_room(0, before + value_count));
        let start = self.cells.wrapping_add(self.cell_count);
        let bytes = (before + value_count) * size_of::<Cell>();
        // SAFETY: these cells are inside the batch, as just checked, and nothing else uses them.
        expand(mask, unsafe { std::slice::from_raw_parts_mut(start.cast(), bytes) }, processor);
        (self.cell_count, self.whole_count) = (self.cell_count + before, self.whole_count + 1);
        start.cast()
    }

    /// Adds as many of a block's rows as fit, unwritten. Gives those rows and their offsets, and the
    /// offset to go on from.
    #[inline(always)]
    pub(super) fn rows_that_fit<'a>(
        &mut self,
        mut offsets: &'a [u8],
        width: usize,
    ) -> (&mut [MaybeUninit<Cell>], &'a [u8], usize) {
        let mut resume_at = PAGE;
        if !self.has_room_for_rows(offsets.len() * width) {
            let spare =
                if self.has_room_for_rows(0) { self.cell_room - self.cell_count } else { 0 };
            (resume_at, offsets) = (offsets[spare / width].into(), &offsets[..spare / width]);
        }
        if offsets.is_empty() {
            return (&mut [], offsets, resume_at);
        }
        (self.rows(offsets.len(), offsets.len() * width), offsets, resume_at)
    }
}
