//! Writing the matches of whole blocks, each in the shape that suits it.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ptr;

use super::batch::Writer;
use super::late_rows::LateRows;
use super::offsets::{OffsetRoom, expand};
use super::{Cell, Matcher, Progress, Term};
use crate::base::{Mask, PAGE, ones};
use crate::store::{Column, Reader, Store};

/// So few matches in a block are better added to a span of rows, unless they are one run in a word.
const FEW: usize = 12;
/// Up to so many rows are quicker to write late.
const FEW_ROWS: usize = 20;

/// The number of 64 blocks, and a bit for each that is meant.
type Blocks = (usize, u64);

type Out<'a> = (&'a mut Writer, &'a mut LateRows);

/// The matches of a block that come before the offset `end`, and the room that they must leave.
struct Share {
    mask: Mask,
    end: usize,
    cells_left: Option<usize>,
}

/// The code for one matcher. It may need processor features that this one has.
#[derive(Clone, Copy)]
pub(super) struct BlockWriter {
    write: unsafe fn(&Matcher, &Progress, Out, Blocks) -> Option<usize>,
    finish: unsafe fn(&Matcher, &mut LateRows),
}

impl BlockWriter {
    /// `N` is the number of terms if they are all plain, and else zero.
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
            // Few processors lack those, so they are not worth a second set of unrolled copies.
            if processor.is_wide() {
                Self { write: write::<N>, finish: finish::<N> }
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

    #[inline(always)]
    pub(super) fn finish(self, matcher: &Matcher, late: &mut LateRows) {
        if !late.is_empty() {
            // SAFETY: as in `write`.
            unsafe { (self.finish)(matcher, late) }
        }
    }
}

impl<'a> Matcher<'a> {
    /// Most loops are a few plain terms. With their number known, the work on them unrolls.
    #[inline(always)]
    pub(super) fn block_writer(&self) -> BlockWriter {
        let is_plain = |term: &Term| {
            term.is_plain() && term.component().is_some_and(|id| !self.store.has_disabled(id))
        };
        let are_plain = self.terms.iter().all(is_plain);
        match self.terms.len() {
            1 if are_plain => BlockWriter::for_this_processor::<1>(self.store),
            2 if are_plain => BlockWriter::for_this_processor::<2>(self.store),
            3 if are_plain => BlockWriter::for_this_processor::<3>(self.store),
            _ => BlockWriter::for_this_processor::<0>(self.store),
        }
    }

    #[inline(always)]
    fn plain_columns<const N: usize>(&self) -> [&'a Column; N] {
        from_fn(|position| self.store.column(self.terms[position].type_id))
    }

    #[inline(always)]
    fn write_blocks<const N: usize>(
        &self,
        progress: &Progress,
        (out, late): Out,
        (word, blocks): Blocks,
        finish: impl Fn(&Self, &mut LateRows),
    ) -> Option<usize> {
        let columns = self.plain_columns::<N>();
        let mut readers = [None; N];
        if self.reads_changes {
            readers = from_fn(|position| self.reader_of(self.terms[position]));
        }
        for block in ones(blocks).map(|bit| word * 64 + bit) {
            if !out.has_room_for_rows(0) {
                return Some(block * PAGE);
            }
            let mut mask;
            if N == 0 {
                mask = self.matches_in(block, progress);
            } else {
                let live = |mask, column: &&Column| mask & column.live_in(block);
                mask = progress.clip(block, columns.iter().fold(Mask::FULL, live));
                mask = self.active_among(block, mask);
                if self.reads_changes {
                    let unread = |mask, it: &Reader| it.unread_among(self.store, block, mask);
                    mask = readers.into_iter().flatten().fold(mask, unread);
                }
            }
            mask = self.store.spawn_ticks().without_newer(block, mask, progress.began_at);
            if late.is_full() {
                finish(self, late);
            }
            let resume_at = self.write_block(columns, (out, late), block, mask);
            if resume_at != PAGE {
                return Some(block * PAGE + resume_at);
            }
        }
        None
    }

    /// Writes as many of a block's matches as fit, and gives the offset to go on from.
    #[inline(always)]
    fn write_block<const N: usize>(
        &self,
        columns: [&Column; N],
        (out, late): Out,
        block: usize,
        mask: Mask,
    ) -> usize {
        let (count, width) = (mask.count(), self.row_width::<N>());
        if count == 0 {
            return PAGE;
        }
        let pages = columns.map(|column| column.page(block).expect("the page is open"));
        let generations = || match pages.first() {
            Some(page) => page.generations(),
            None => self.store.entities().generations_address(block),
        };
        let is_arrayed = || match N {
            0 => self.is_arrayed(block, mask),
            _ => pages.iter().all(|page| !page.values().is_null()),
        };
        // Nearly the same as to be one run, and much quicker to find out.
        let folded = mask.0.iter().fold(0, |all, word| all | word);
        let is_run = (folded >> folded.trailing_zeros()).trailing_ones() as usize == count;
        if (count > FEW) | (count > 1) & is_run
            && let Some(share) = self.share_of_batch(out, mask, width)
            && is_arrayed()
            && let Some(resume_at) = out.arrays(
                (block, share.mask),
                generations(),
                (width - 1, self.store.processor()),
                #[inline(always)]
                |out, offset| {
                    if N == 0 {
                        self.write_array_starts(out, block, mask, offset);
                    }
                    for term in 0..N {
                        let start =
                            pages[term].values().wrapping_add(offset * columns[term].size());
                        out.cell(Cell { value: start.cast() });
                    }
                },
            )
        {
            if let Some(cells) = share.cells_left {
                out.cell_room = out.cell_count + cells;
            }
            return resume_at.min(share.end);
        }
        if count <= FEW_ROWS && out.has_room_for_rows(count * width) {
            // SAFETY: the cells of those rows, which nothing reads or moves before `finish`.
            unsafe { late.push((block, mask), out.rows(count, count * width).as_mut_ptr(), width) };
            return PAGE;
        }
        let room: &mut OffsetRoom = &mut [MaybeUninit::uninit(); _];
        let offsets = expand(mask, room, self.store.processor());
        let (rows, offsets, resume_at) = out.block_rows(offsets, width);
        let (generations, values) =
            (generations(), from_fn::<_, N, _>(|term| columns[term].values_in(pages[term])));
        for (row, &offset) in rows.chunks_exact_mut(width).zip(offsets) {
            // SAFETY: the block has matches.
            row[0]
                .write(unsafe { Cell::of_entity(block * PAGE + usize::from(offset), generations) });
            for term in 0..N {
                row[1 + term].write(Cell { value: values[term](offset.into()).cast() });
            }
        }
        if N == 0 {
            self.write_value_columns(block, offsets, (rows, 1));
        }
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
    fn row_width<const N: usize>(&self) -> usize {
        1 + if N == 0 { self.value_count } else { N }
    }

    /// Fills in the values of a block's rows, a term at a time. They start at cell `first` of each.
    #[inline(never)]
    pub(super) fn write_value_columns(
        &self,
        block: usize,
        offsets: &[u8],
        (rows, first): (&mut [MaybeUninit<Cell>], usize),
    ) {
        let cell = |value: *mut u8| Cell { value: value.cast() };
        for (position, term) in (first..).zip(self.value_terms()) {
            let (rows, found) =
                ((&mut *rows, first + self.value_count), self.found_in(term, block));
            let Some(column) = self.column(term).filter(|_| !found.is_empty()) else {
                write_column(rows, position, offsets, |_| cell(ptr::null_mut()));
                continue;
            };
            let page = column.page(block).expect("the page is open");
            let (values, size, value) = (page.values(), column.size(), column.values_in(page));
            let indexed = |offset: usize| values.wrapping_add(offset * size);
            match (values.is_null(), term.is_required()) {
                (false, true) => write_column(rows, position, offsets, |at| cell(indexed(at))),
                (true, true) => write_column(rows, position, offsets, |at| cell(value(at))),
                (false, false) => write_column(rows, position, offsets, |at| {
                    cell(select_unpredictable(found.has(at), indexed(at), ptr::null_mut()))
                }),
                (true, false) => write_column(rows, position, offsets, |at| {
                    cell(if found.has(at) { value(at) } else { ptr::null_mut() })
                }),
            }
        }
    }

    #[inline(always)]
    fn write_late_rows<const N: usize>(&self, late: &mut LateRows) {
        let columns = self.plain_columns::<N>();
        late.write(
            self.row_width::<N>(),
            #[inline(always)]
            |index, row| {
                let pages = columns.map(|it| it.page(index / PAGE).expect("the page is open"));
                let generations = match pages.first() {
                    Some(page) => page.generations(),
                    None => self.store.entities().generations_address(index / PAGE),
                };
                // SAFETY: the block has matches.
                row[0].write(unsafe { Cell::of_entity(index, generations) });
                if N == 0 {
                    self.write_values(index, &mut row[1..]);
                }
                for term in 0..N {
                    let value = columns[term].value_in(pages[term], index);
                    row[1 + term].write(Cell { value: value.cast() });
                }
            },
        )
    }

    #[inline(always)]
    pub(super) fn write_values(&self, index: usize, cells: &mut [MaybeUninit<Cell>]) {
        for (cell, value) in cells.iter_mut().zip(self.values_at(index)) {
            cell.write(Cell { value: value.cast() });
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

    /// For an arrayed block: each term's array from `offset` on.
    #[inline(always)]
    fn write_array_starts(&self, out: &mut Writer, block: usize, mask: Mask, offset: usize) {
        for term in self.value_terms() {
            let found = term.is_required() || !(self.found_in(term, block) & mask).is_empty();
            let start = self.column(term).filter(|_| found).and_then(|column| {
                Some(column.page(block)?.values().wrapping_add(offset * column.size()))
            });
            out.cell(Cell { value: start.unwrap_or_default().cast() });
        }
    }
}

/// Writes one cell of each row, of which there is one for each offset.
#[inline(always)]
fn write_column(
    (rows, width): (&mut [MaybeUninit<Cell>], usize),
    position: usize,
    offsets: &[u8],
    cell: impl Fn(usize) -> Cell,
) {
    assert!(position < width && rows.len() == offsets.len() * width);
    for (row, &offset) in offsets.iter().enumerate() {
        // SAFETY: inside the rows, as just checked.
        unsafe { rows.get_unchecked_mut(row * width + position) }.write(cell(offset.into()));
    }
}
