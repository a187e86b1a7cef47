//! Writing the matches of whole blocks, each in the shape that suits it.
//!
//! `N` is the number of terms that have a value if those are all required, and else zero.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::array::from_fn;
use std::mem::MaybeUninit;
use std::ptr;

use super::batch::Writer;
use super::late_rows::LateRows;
use super::offsets::{OffsetRoom, expand};
use super::{Cell, Matcher, Progress, Term};
use crate::base::{Mask, PAGE, ones, prefetch};
use crate::store::{Column, Page, Reader};

/// So few matches in a block are better added to a span of rows, unless they are one run in a word.
pub(super) const FEW: usize = 12;
/// Up to so many rows are quicker to write late.
pub(super) const FEW_ROWS: usize = 20;
/// From so many up, a block's kept rows repay a span of their own.
const MANY_ROWS: usize = 32;

/// The number of 64 blocks, and a bit for each that is meant.
pub(super) type Blocks = (usize, u64);

pub(super) type Out<'a> = (&'a mut Writer, &'a mut LateRows);

/// The matches of a block that come before the offset `end`, and the room that they must leave.
struct Share {
    mask: Mask,
    end: usize,
    cells_left: Option<usize>,
}

impl<'a> Matcher<'a> {
    #[inline(always)]
    pub(super) fn value_columns<const N: usize>(&self) -> [&'a Column; N] {
        let terms = self.terms.try_into().unwrap_or_else(|_| {
            let mut terms = self.value_terms();
            from_fn(|_| terms.next().expect("so many have a value"))
        });
        terms.map(|term: Term| self.store.column(term.type_id))
    }

    /// Whether all its terms are those `N`, and their pages alone say what each finds.
    #[inline(always)]
    pub(super) fn is_plain<const N: usize>(&self) -> bool {
        N != 0 && self.terms.len() == N && !self.terms[..N].iter().any(|&it| self.skips_some(it))
    }

    #[inline(always)]
    pub(super) fn write_blocks<const N: usize>(
        &self,
        progress: &Progress,
        (out, late): Out,
        (word, blocks): Blocks,
        finish: impl Fn(&Self, &mut LateRows),
    ) -> Option<usize> {
        let (columns, is_plain) = (self.value_columns::<N>(), self.is_plain::<N>());
        let mut readers = [None; N];
        prefetch_pages(columns, (word, blocks));
        if is_plain && self.reads_changes {
            readers = from_fn(|position| self.reader_of(self.terms[position]));
        }
        for block in ones(blocks).map(|bit| word * 64 + bit) {
            if !out.has_room_for_rows(0) {
                return Some(block * PAGE);
            }
            let pages = open_pages(columns, block);
            let mut mask = self.matches_among((pages, is_plain), block, progress);
            if is_plain && self.reads_changes {
                let unread = |mask, it: &Reader| it.unread_among(self.store, block, mask);
                mask = readers.into_iter().flatten().fold(mask, unread);
            }
            mask = self.store.spawn_ticks().without_newer(block, mask, progress.began_at);
            if late.is_full() {
                finish(self, late);
            }
            let resume_at = self.write_block((columns, pages), (out, late), block, mask);
            if resume_at != PAGE {
                return Some(block * PAGE + resume_at);
            }
        }
        None
    }

    /// As `matches_in`. Where `is_plain` has said yes, it asks only the pages, and leaves the readers to the caller.
    #[inline(always)]
    pub(super) fn matches_among<const N: usize>(
        &self,
        (pages, is_plain): ([&Page; N], bool),
        block: usize,
        progress: &Progress,
    ) -> Mask {
        if !is_plain {
            return self.matches_in(block, progress);
        }
        let live = pages.iter().fold(Mask::FULL, |mask, page| mask & page.live());
        progress.clip(block, self.active_among(block, live))
    }

    /// Writes as many of a block's matches as fit, and gives the offset to go on from.
    #[inline(always)]
    fn write_block<const N: usize>(
        &self,
        (columns, pages): ([&Column; N], [&Page; N]),
        (out, late): Out,
        block: usize,
        mask: Mask,
    ) -> usize {
        let (count, width) = (mask.count(), self.row_width::<N>());
        if count == 0 {
            return PAGE;
        }
        // Nearly the same as to be one run, and much quicker to find out.
        let folded = mask.0.iter().fold(0, |all, word| all | word);
        let is_run = (folded >> folded.trailing_zeros()).trailing_ones() as usize == count;
        if (count > FEW) | (count > 1) & is_run
            && let Some(share) = self.share_of_batch(out, mask, width)
            && self.has_arrays(pages, block, mask)
            && let Some(resume_at) = out.arrays(
                (block, share.mask),
                self.generations_in(pages, block),
                (width - 1, self.store.processor()),
                #[inline(always)]
                |out, offset| {
                    self.array_starts(
                        (columns, pages),
                        (block, mask),
                        offset,
                        #[inline(always)]
                        |it| out.cell(it),
                    )
                },
            )
        {
            if let Some(cells) = share.cells_left {
                out.cell_room = out.cell_count + cells;
            }
            return resume_at.min(share.end);
        }
        if count <= FEW_ROWS && out.has_room_for_rows(count * width) {
            if out.is_kept && self.store.entities().outgrow_caches() {
                self.prefetch_rows(pages, block, mask);
            }
            // SAFETY: the cells of those rows, which nothing reads or moves before `finish`.
            unsafe { late.push((block, mask), out.rows(count, count * width).as_mut_ptr(), width) };
            return PAGE;
        }
        let room: &mut OffsetRoom = &mut [MaybeUninit::uninit(); _];
        let offsets = expand(mask, room, self.store.processor());
        let (rows, offsets, resume_at) =
            if out.is_kept && block >= out.whole_from && count >= MANY_ROWS {
                let Some(rows) = out.block_span_of_rows(block, count, width) else { return 0 };
                (rows, offsets, PAGE)
            } else {
                out.rows_that_fit(offsets, width)
            };
        self.write_rows(columns, block, offsets, rows);
        resume_at
    }

    /// What of a block's matches may be written as arrays.
    ///
    /// A loop sees a mark that is made past its batch. For runs to repeat, where a batch of changes
    /// ends must not depend on layouts, so its arrays take as much room as rows would.
    #[inline(always)]
    fn share_of_batch(&self, out: &Writer, mask: Mask, width: usize) -> Option<Share> {
        if !self.reads_changes {
            return Some(Share { mask, end: PAGE, cells_left: None });
        }
        let spare = out.spare_for_any_shape(width - 1)?;
        let (mask, end) = match mask.nth(spare / width) {
            Some(end) => (mask & !Mask::starting_at(end), end),
            None => (mask, PAGE),
        };
        Some(Share { mask, end, cells_left: Some(spare - mask.count() * width) })
    }

    #[inline(always)]
    pub(super) fn generations_in<const N: usize>(
        &self,
        pages: [&Page; N],
        block: usize,
    ) -> *const u32 {
        match pages.first() {
            Some(page) => page.generations(),
            None => self.store.entities().generations_address(block),
        }
    }

    /// As `is_arrayed`, which required terms can tell from their pages.
    #[inline(always)]
    pub(super) fn has_arrays<const N: usize>(
        &self,
        pages: [&Page; N],
        block: usize,
        mask: Mask,
    ) -> bool {
        match N {
            0 => self.is_arrayed(block, mask),
            _ => pages.iter().all(|page| !page.values().is_null()),
        }
    }

    /// Whether every term's values for these matches lie in one indexed page, or are all absent.
    #[inline(always)]
    pub(super) fn is_arrayed(&self, block: usize, mask: Mask) -> bool {
        self.value_terms().all(|term| {
            let page = self.column(term).and_then(|column| column.page(block));
            let indexed = page.is_some_and(|page| !page.values().is_null());
            if term.is_required() {
                return indexed;
            }
            let found = self.found_in(term, block) & mask;
            found.is_empty() || indexed && found == mask
        })
    }

    /// For an arrayed block: hands `put` each term's array from `offset` on.
    #[inline(always)]
    pub(super) fn array_starts<const N: usize>(
        &self,
        (columns, pages): ([&Column; N], [&Page; N]),
        (block, mask): (usize, Mask),
        offset: usize,
        mut put: impl FnMut(Cell),
    ) {
        let start =
            |column: &Column, page: &Page| page.values().wrapping_add(offset * column.size());
        for term in 0..N {
            put(Cell { value: start(columns[term], pages[term]).cast() });
        }
        if N == 0 {
            for term in self.value_terms() {
                let found = term.is_required() || !(self.found_in(term, block) & mask).is_empty();
                let column = self.column(term).filter(|_| found);
                let start = column.and_then(|column| Some(start(column, column.page(block)?)));
                put(Cell { value: start.unwrap_or_default().cast() });
            }
        }
    }
}

/// The pages of a block that is a candidate.
#[inline(always)]
pub(super) fn open_pages<const N: usize>(columns: [&Column; N], block: usize) -> [&Page; N] {
    columns.map(|column| column.page(block).expect("the page is open"))
}

/// A block takes too many instructions for the processor to look past it to the next one's pages.
#[inline(always)]
pub(super) fn prefetch_pages<const N: usize>(columns: [&Column; N], (word, blocks): Blocks) {
    for bit in ones(blocks & blocks.wrapping_sub(1)) {
        for page in columns.iter().filter_map(|column| column.page(word * 64 + bit)) {
            prefetch(ptr::from_ref(page).cast());
        }
    }
}
