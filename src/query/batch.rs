//! Matching many entities at once, in the forms that a caller can loop over fastest.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use super::runs::{RESTLESS_BATCHES, Run};
use super::{Matcher, Progress, Term};
use crate::entity::Entity;
use crate::error::{Error, Result};
use crate::memory::{Mask, PAGE, ones};
use crate::storage::Storage;

pub(crate) const SPAN_RUN: u32 = 0;
pub(crate) const SPAN_DENSE: u32 = 1;
pub(crate) const SPAN_LIST: u32 = 2;
pub(crate) const SPAN_ROWS: u32 = 3;

const SPANS: usize = 64;
const CELLS: usize = 1024;
/// Runs beat a list of offsets from this average length up.
const WORTHWHILE_RUN: usize = 24;
/// Words with no more bits than this are expanded a bit at a time, and others a byte at a time.
const FEW_BITS: u32 = 4;
/// The rows of an ordered batch that stand for one page of an unordered one.
const RESTLESS_ROWS: usize = 32;
/// A page's offsets, and the eight bytes that expanding them may write past the end.
const LIST_CELLS: usize = PAGE / 8 + 1;

/// An entry of a span's `cells`.
#[derive(Clone, Copy)]
#[repr(C)]
pub union Cell {
    /// The entity that starts a row.
    pub entity: u64,
    /// A component or an array of them; null where an optional term finds none.
    pub value: *mut c_void,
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
    /// The entity index that a run or a list counts from.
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

/// For each byte, the positions of its set bits, packed into the low bytes of a word.
static BIT_POSITIONS: [u64; 256] = {
    let mut table = [0; 256];
    let mut byte = 1;
    while byte < 256 {
        table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
        byte += 1;
    }
    table
};

/// Writes through raw pointers, since spans point back into the same batch.
struct Writer {
    spans: *mut Span,
    cells: *mut Cell,
    span_count: usize,
    cell_count: usize,
    /// Whether the last span is of rows, and so can take more.
    rows_open: bool,
}

impl Writer {
    #[inline(always)]
    fn has_room(&self, spans: usize, cells: usize) -> bool {
        self.span_count + spans <= SPANS && self.cell_count + cells <= CELLS
    }

    #[inline(always)]
    fn cell(&mut self, cell: Cell) {
        assert!(self.cell_count < CELLS);
        // SAFETY: inside the batch's cells, as just checked.
        unsafe { self.cells.add(self.cell_count).write(cell) };
        self.cell_count += 1;
    }

    #[inline(always)]
    fn values(&mut self, values: impl Iterator<Item = *mut u8>) {
        for value in values {
            self.cell(Cell { value: value.cast() });
        }
    }

    /// Starts a span whose cells are written next.
    #[inline(always)]
    fn span(&mut self, shape: u32, first: usize, count: usize) -> &mut Span {
        assert!(self.span_count < SPANS);
        let cells = self.cells.wrapping_add(self.cell_count);
        let (generations, offsets, entities) = (ptr::null(), ptr::null(), ptr::null());
        let span =
            Span { shape, first: first as u32, count, cells, generations, offsets, entities };
        self.rows_open = shape == SPAN_ROWS;
        self.span_count += 1;
        // SAFETY: inside the batch's spans, as just checked.
        unsafe {
            let slot = self.spans.add(self.span_count - 1);
            slot.write(span);
            &mut *slot
        }
    }

    #[inline(always)]
    fn run(&mut self, run: &Run) {
        match *run {
            Run::Indices { first, count, generations } => {
                self.span(SPAN_RUN, first, count).generations = generations;
            }
            Run::Listed(entities) => {
                self.span(SPAN_DENSE, 0, entities.len()).entities = entities.as_ptr().cast();
            }
        }
    }

    /// Writes a block as runs or as a list, and returns `PAGE`; or 0, if it does not fit. `starts`
    /// writes the `value_count` arrays from an offset on.
    #[inline(always)]
    fn arrays(
        &mut self,
        block: usize,
        mask: Mask,
        generations: *const u32,
        value_count: usize,
        starts: impl Fn(&mut Self, usize),
    ) -> usize {
        if (!mask).is_empty() && self.has_room(1, value_count) {
            self.span(SPAN_RUN, block * PAGE, PAGE).generations = generations;
            starts(self, 0);
            return PAGE;
        }
        let (count, edges) = (mask.count(), mask.edges());
        let runs = edges.count().div_ceil(2);
        if runs == 1 || count >= runs * WORTHWHILE_RUN {
            if !self.has_room(runs, runs * value_count) {
                return 0;
            }
            let mut edges = edges.offsets();
            while let Some(start) = edges.next() {
                let count = edges.next().unwrap_or(PAGE) - start;
                let span = self.span(SPAN_RUN, block * PAGE + start, count);
                span.generations = generations.wrapping_add(start);
                starts(self, start);
            }
        } else {
            if !self.has_room(1, LIST_CELLS + value_count) {
                return 0;
            }
            let offsets = self.offsets(mask, count);
            let span = self.span(SPAN_LIST, block * PAGE, count);
            (span.generations, span.offsets) = (generations, offsets);
            starts(self, 0);
        }
        PAGE
    }

    /// Adds to the open span of rows, or starts one, and returns their uninitialised cells.
    #[inline(always)]
    fn rows(&mut self, count: usize, width: usize) -> &mut [MaybeUninit<Cell>] {
        if !self.rows_open {
            self.span(SPAN_ROWS, 0, 0);
        }
        assert!(self.has_room(0, count * width));
        let start = self.cell_count;
        self.cell_count += count * width;
        // SAFETY: the last span is written, and the cells are inside the batch, as just checked.
        unsafe {
            (*self.spans.add(self.span_count - 1)).count += count;
            std::slice::from_raw_parts_mut(self.cells.add(start).cast(), count * width)
        }
    }

    /// Writes the offsets of the `count` set bits, with no branch on any one of them.
    #[inline(always)]
    fn offsets(&mut self, mask: Mask, count: usize) -> *const u8 {
        assert!(self.has_room(0, LIST_CELLS));
        let start = self.cells.wrapping_add(self.cell_count).cast::<u8>();
        let mut next = start;
        // SAFETY: at most 256 offsets are written, and eight spare bytes; room was checked.
        unsafe {
            if mask.0.iter().all(|word| word.count_ones() <= FEW_BITS) {
                for (number, mut word) in (0..).zip(mask.0) {
                    let ones = word.count_ones() as usize;
                    for step in 0..FEW_BITS as usize {
                        next.add(step).write((number * 64 + word.trailing_zeros()) as u8);
                        word &= word.wrapping_sub(1);
                    }
                    next = next.add(ones);
                }
            } else {
                for (number, word) in (0..).zip(mask.0) {
                    for (position, byte) in (number * 8..).zip(word.to_le_bytes()) {
                        let offsets =
                            BIT_POSITIONS[usize::from(byte)] + position * 0x0808_0808_0808_0808;
                        next.cast::<u64>().write_unaligned(offsets.to_le());
                        next = next.add(byte.count_ones() as usize);
                    }
                }
            }
        }
        self.cell_count += count.div_ceil(size_of::<Cell>());
        start
    }
}

impl Matcher<'_> {
    /// Fills `batch` and returns its number of spans, which is at least one.
    ///
    /// # Safety
    /// `batch` is valid for writes.
    pub(crate) unsafe fn next_batch(
        &self,
        progress: &mut Progress,
        batch: *mut Batch,
    ) -> Result<usize> {
        // SAFETY: the caller's promise.
        let (spans, cells) =
            unsafe { ((&raw mut (*batch).spans).cast(), (&raw mut (*batch).cells).cast()) };
        let mut out = Writer { spans, cells, span_count: 0, cell_count: 0, rows_open: false };
        if progress.is_over(self.state) {
            return Err(Error::Done);
        }
        if progress.calm < RESTLESS_BATCHES || self.leading_entries(progress).is_some() {
            let run = self.next_run(progress, usize::MAX)?;
            out.run(&run);
            out.values(self.values_at(run.entity(0).index()));
            return Ok(1);
        }
        let pages = 1 << (progress.calm - RESTLESS_BATCHES).min(20);
        progress.calm = progress.calm.saturating_add(1);
        if progress.follows_array() {
            self.fill_in_array_order(progress, &mut out, pages * RESTLESS_ROWS)?;
        } else {
            self.fill_with_best_instructions(progress, &mut out, pages);
        }
        if out.span_count == 0 { Err(Error::Done) } else { Ok(out.span_count) }
    }

    fn fill_in_array_order(
        &self,
        progress: &mut Progress,
        out: &mut Writer,
        most: usize,
    ) -> Result {
        let followed = self.followed(progress)?;
        let width = 1 + self.value_count;
        for _ in 0..most.min(CELLS / width) {
            let next = (progress.position..followed.len()).find(|&at| self.matches(followed[at]));
            let Some(position) = next else {
                progress.position = progress.end;
                break;
            };
            let (entity, row) = (followed[position], out.rows(1, width));
            row[0].write(Cell { entity: entity.0 });
            for (cell, value) in row[1..].iter_mut().zip(self.values_at(entity.index())) {
                cell.write(Cell { value: value.cast() });
            }
            progress.position = position + 1;
        }
        Ok(())
    }

    fn fill_with_best_instructions(&self, progress: &mut Progress, out: &mut Writer, pages: usize) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("lzcnt")
        {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,lzcnt")]
            fn wide(this: &Matcher, progress: &mut Progress, out: &mut Writer, pages: usize) {
                this.fill_in_index_order(progress, out, pages);
            }
            // SAFETY: the processor has every feature that `wide` is compiled for.
            return unsafe { wide(self, progress, out, pages) };
        }
        self.fill_in_index_order(progress, out, pages);
    }

    #[inline(always)]
    fn fill_in_index_order(&self, progress: &mut Progress, out: &mut Writer, pages: usize) {
        // Most loops are a few plain terms. With their number known, the work on them unrolls.
        if self.state.births.now() == progress.began_at {
            if let Some(lanes) = self.plain_lanes::<2>() {
                return self.fill_plain(lanes, progress, out, pages);
            } else if let Some(lanes) = self.plain_lanes::<1>() {
                return self.fill_plain(lanes, progress, out, pages);
            } else if let Some(lanes) = self.plain_lanes::<3>() {
                return self.fill_plain(lanes, progress, out, pages);
            }
        }
        self.fill_any(progress, out, pages);
    }

    #[inline(always)]
    fn plain_lanes<const N: usize>(&self) -> Option<[&Storage; N]> {
        let terms = <[Term; N]>::try_from(self.terms).ok()?;
        let is_plain = |&term: &Term| {
            term.flags == 0 && self.storage(term).is_some_and(|storage| !storage.has_disabled())
        };
        terms.iter().all(is_plain).then(|| terms.map(|term| self.state.storage(term.type_id)))
    }

    #[inline(always)]
    fn fill_plain<const N: usize>(
        &self,
        lanes: [&Storage; N],
        progress: &mut Progress,
        out: &mut Writer,
        mut pages: usize,
    ) {
        for word in progress.position / PAGE / 64..self.end_of(progress).div_ceil(PAGE * 64) {
            let ahead = u64::MAX << (progress.position / PAGE).saturating_sub(word * 64).min(63);
            for bit in
                ones(lanes.iter().fold(ahead, |all, lane| all & lane.open_pages().word(word)))
            {
                let block = word * 64 + bit;
                let found = lanes.map(|lane| lane.page(block).expect("the page is open"));
                let mask = found.iter().fold(Mask::FULL, |mask, page| mask & Mask(page.live));
                let mask = progress.clip(block, mask);
                let resume_at = if mask.is_empty() {
                    continue;
                } else if found.iter().all(|page| !page.values.is_null()) {
                    let starts = |out: &mut Writer, offset: usize| {
                        for (page, lane) in found.iter().zip(lanes) {
                            let start = page.values.wrapping_add(offset * lane.shape.size);
                            out.cell(Cell { value: start.cast() });
                        }
                    };
                    out.arrays(block, mask, found[0].generations, N, starts)
                } else {
                    self.write_rows(out, block, mask)
                };
                pages -= 1;
                if !progress.advance(block, resume_at) || pages == 0 {
                    return;
                }
            }
        }
        progress.position = progress.end;
    }

    #[inline(always)]
    fn fill_any(&self, progress: &mut Progress, out: &mut Writer, mut pages: usize) {
        while let Some((block, mask)) = self.next_block(progress) {
            let mask = self.state.births.without_newer(block, mask, progress.began_at);
            let resume_at = if mask.is_empty() {
                PAGE
            } else if self.is_arrayed(block, mask) {
                let generations = self.state.entities().views()[block].generations;
                let starts =
                    |out: &mut Writer, offset| self.write_array_starts(out, block, mask, offset);
                out.arrays(block, mask, generations, self.value_count, starts)
            } else {
                self.write_rows(out, block, mask)
            };
            pages -= usize::from(!mask.is_empty());
            if !progress.advance(block, resume_at) || pages == 0 {
                return;
            }
        }
        progress.position = progress.end;
    }

    /// Whether every term's values for these matches lie in one indexed page, or are all absent.
    #[inline(always)]
    pub(super) fn is_arrayed(&self, block: usize, mask: Mask) -> bool {
        self.value_terms().all(|term| {
            let page = self.storage(term).and_then(|storage| storage.page(block));
            let indexed = page.is_some_and(|page| !page.values.is_null());
            if term.is_required() {
                return indexed;
            }
            let found = self.found_in(term, block) & mask;
            found.is_empty() || indexed && found == mask
        })
    }

    /// For an arrayed block: each term's array from `offset` on.
    #[inline(always)]
    fn write_array_starts(&self, out: &mut Writer, block: usize, mask: Mask, offset: usize) {
        for term in self.value_terms() {
            let found = term.is_required() || !(self.found_in(term, block) & mask).is_empty();
            let start = self.storage(term).filter(|_| found).and_then(|storage| {
                Some(storage.page(block)?.values.wrapping_add(offset * storage.shape.size))
            });
            out.cell(Cell { value: start.unwrap_or_default().cast() });
        }
    }

    /// Writes as many rows as fit, a column at a time, and returns the offset to go on from.
    #[inline(always)]
    fn write_rows(&self, out: &mut Writer, block: usize, mut mask: Mask) -> usize {
        let width = 1 + self.value_count;
        let mut count = mask.count();
        let mut resume_at = PAGE;
        if !out.has_room(1, count * width) {
            count = if out.has_room(1, 0) { (CELLS - out.cell_count) / width } else { 0 };
            resume_at = mask.offsets().nth(count).expect("not all of them fit");
            mask = mask & !Mask::starting_at(resume_at);
            if count == 0 {
                return resume_at;
            }
        }
        let mut offsets = [MaybeUninit::<u8>::uninit(); PAGE];
        let mut written = 0;
        mask.offsets().for_each(|offset| {
            offsets[written % PAGE].write(offset as u8);
            written += 1;
        });
        // SAFETY: one offset was written for each of the `count` set bits.
        let offsets = unsafe { offsets[..count].assume_init_ref() };
        let rows = out.rows(count, width);
        let generations = self.state.entities().views()[block].generations;
        for (row, &offset) in rows.chunks_exact_mut(width).zip(offsets) {
            // SAFETY: a block with matches has its 256 generations.
            let generation = unsafe { *generations.add(offset.into()) };
            let entity = Entity::new(block * PAGE + usize::from(offset), generation);
            row[0].write(Cell { entity: entity.0 });
        }
        for (column, term) in (1..).zip(self.value_terms()) {
            let rows = rows.chunks_exact_mut(width).zip(offsets);
            let storage = self.storage(term).filter(|_| term.is_required());
            match storage.and_then(|storage| Some((storage, storage.page(block)?))) {
                Some((storage, page)) => rows.for_each(|(row, &offset)| {
                    row[column].write(Cell { value: storage.value_in(page, offset.into()).cast() });
                }),
                None => rows.for_each(|(row, &offset)| {
                    let value = self.value_at(term, block * PAGE + usize::from(offset));
                    row[column].write(Cell { value: value.cast() });
                }),
            }
        }
        resume_at
    }
}
