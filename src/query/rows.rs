//! Filling in rows: an entity, and then a pointer to each of its values.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::array::from_fn;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ptr;

use super::blocks::open_pages;
use super::late_rows::LateRows;
use super::{Cell, Matcher};
use crate::base::{Mask, PAGE, prefetch};
use crate::store::{Column, Page};

impl Matcher<'_> {
    #[inline(always)]
    pub(super) fn row_width<const N: usize>(&self) -> usize {
        1 + if N == 0 { self.value_count } else { N }
    }

    /// Writes a row for each of `offsets`, which are of matches in a block.
    #[inline(never)]
    pub(super) fn write_rows<const N: usize>(
        &self,
        columns: [&Column; N],
        block: usize,
        offsets: &[u8],
        rows: &mut [MaybeUninit<Cell>],
    ) {
        let pages = open_pages(columns, block);
        let generations = self.generations_in(pages, block);
        let values = from_fn::<_, N, _>(|term| columns[term].values_in(pages[term]));
        for (row, &offset) in rows.chunks_exact_mut(self.row_width::<N>()).zip(offsets) {
            let index = block * PAGE + usize::from(offset);
            // SAFETY: the block has matches.
            row[0].write(unsafe { Cell::of_entity(index, generations) });
            for term in 0..N {
                row[1 + term].write(Cell { value: values[term](offset.into()).cast() });
            }
        }
        if N == 0 {
            self.write_value_columns(block, offsets, (rows, 1));
        }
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

    /// Starts to fetch most of what the rows of a block's few matches are made from.
    #[inline(always)]
    pub(super) fn prefetch_rows<const N: usize>(
        &self,
        pages: [&Page; N],
        block: usize,
        mask: Mask,
    ) {
        let generations = self.generations_in(pages, block);
        for (number, bits) in mask.0.into_iter().enumerate() {
            let offset = number * 64 + bits.trailing_zeros() as usize % 64;
            prefetch(generations.wrapping_add(offset).cast());
        }
        pages.iter().for_each(|page| page.prefetch_thin_map());
    }

    #[inline(always)]
    pub(super) fn write_late_rows<const N: usize>(&self, late: &mut LateRows) {
        let columns = self.value_columns::<N>();
        late.write(
            self.row_width::<N>(),
            #[inline(always)]
            |index, row| {
                let pages = open_pages(columns, index / PAGE);
                let generations = self.generations_in(pages, index / PAGE);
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

    /// Those of a match.
    #[inline(always)]
    pub(super) fn write_values(&self, index: usize, cells: &mut [MaybeUninit<Cell>]) {
        for (cell, value) in cells.iter_mut().zip(self.values_at(index)) {
            cell.write(Cell { value: value.cast() });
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
