//! Matching many entities at once, into a batch.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::mem::MaybeUninit;

use super::batch::{CELLS, Writer};
use super::offsets::expand;
use super::runs::SHORT_BATCHES;
use super::{Batch, Cell, Matcher, Progress, Term};
use crate::base::{Error, Mask, PAGE, Result, ones};

/// The rows of an ordered batch that stand for one page of an unordered one.
const ROWS_PER_PAGE: usize = 32;

/// So few matches in a block are better added to a span of rows, unless they are one run.
const FEW: usize = 12;

/// Writes as many of a block's matches as fit, and gives the offset to go on from. It gives nothing
/// if the block has none. It may need processor features that this one has.
#[derive(Clone, Copy)]
pub(super) struct BlockWriter(unsafe fn(&Matcher, &Progress, &mut Writer, usize) -> Option<usize>);

impl BlockWriter {
    /// `N` is the number of terms if they are all plain, and else zero.
    #[inline(always)]
    fn for_this_processor<const N: usize>() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx2,bmi1,bmi2,popcnt,lzcnt")]
            fn wide<const N: usize>(
                this: &Matcher,
                progress: &Progress,
                out: &mut Writer,
                block: usize,
            ) -> Option<usize> {
                this.write_block::<N>(progress, out, block)
            }
            let is_wide = is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt")
                && is_x86_feature_detected!("lzcnt");
            // Few processors lack those, so they are not worth a second set of unrolled copies.
            Self(if is_wide {
                wide::<N>
            } else {
                |this: &Matcher, progress: &Progress, out: &mut Writer, block| {
                    this.write_block::<0>(progress, out, block)
                }
            })
        }
        #[cfg(not(target_arch = "x86_64"))]
        Self(|this, progress, out, block| this.write_block::<N>(progress, out, block))
    }

    /// `block` is one of the matcher's candidates.
    #[inline(always)]
    pub(super) fn call(
        self,
        matcher: &Matcher,
        progress: &Progress,
        out: &mut Writer,
        block: usize,
    ) -> Option<usize> {
        // SAFETY: the processor has the features that the function was chosen for.
        unsafe { self.0(matcher, progress, out, block) }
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
        let mut out = unsafe { Writer::new(batch) };
        if progress.is_over(self.store) {
            return Err(Error::Done);
        }
        if progress.batches_since_change < SHORT_BATCHES || self.leading_entries(progress).is_some()
        {
            let run = self.next_run(progress, usize::MAX)?;
            out.run(&run);
            out.values(self.values_at(run.entity(0).index()));
            return Ok(1);
        }
        let pages = 1 << (progress.batches_since_change - SHORT_BATCHES).min(20);
        progress.batches_since_change = progress.batches_since_change.saturating_add(1);
        if progress.follows_array() {
            self.fill_in_array_order(progress, &mut out, pages * ROWS_PER_PAGE)?;
        } else {
            self.fill_in_index_order(progress, &mut out, pages);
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
            self.write_values(entity.index(), &mut row[1..]);
            progress.position = position + 1;
        }
        Ok(())
    }

    fn fill_in_index_order(&self, progress: &mut Progress, out: &mut Writer, mut pages: usize) {
        let (write_block, end) =
            (self.block_writer(progress), self.end_of(progress).div_ceil(PAGE));
        for word in progress.position / PAGE / 64..end.div_ceil(64) {
            let ahead = u64::MAX << (progress.position / PAGE).saturating_sub(word * 64).min(63);
            for block in ones(self.candidates(word) & ahead)
                .map(|bit| word * 64 + bit)
                .take_while(|&it| it < end)
            {
                let Some(resume_at) = write_block.call(self, progress, out, block) else {
                    continue;
                };
                pages -= 1;
                if !progress.advance(block, resume_at) || pages == 0 {
                    return;
                }
            }
        }
        progress.position = progress.end;
    }

    /// Most loops are a few plain terms. With their number known, the work on them unrolls.
    pub(super) fn block_writer(&self, progress: &Progress) -> BlockWriter {
        let is_plain = |term: &Term| {
            term.is_plain() && term.component().is_some_and(|id| !self.store.has_disabled(id))
        };
        let are_plain =
            self.store.spawn_ticks().now() == progress.began_at && self.terms.iter().all(is_plain);
        match self.terms.len() {
            1 if are_plain => BlockWriter::for_this_processor::<1>(),
            2 if are_plain => BlockWriter::for_this_processor::<2>(),
            3 if are_plain => BlockWriter::for_this_processor::<3>(),
            _ => BlockWriter::for_this_processor::<0>(),
        }
    }

    #[inline(always)]
    fn write_block<const N: usize>(
        &self,
        progress: &Progress,
        out: &mut Writer,
        block: usize,
    ) -> Option<usize> {
        if N == 0 {
            return self.write_any_block(progress, out, block);
        }
        let columns =
            <[Term; N]>::try_from(self.terms).ok()?.map(|term| self.store.column(term.type_id));
        let pages = columns.map(|column| column.page(block).expect("the page is open"));
        let mask =
            progress.clip(block, pages.iter().fold(Mask::FULL, |mask, page| mask & page.live()));
        let mask = self.unread_among(block, self.active_among(block, mask));
        if mask.is_empty() {
            return None;
        }
        let generations = pages[0].generations();
        let is_indexed = pages.iter().all(|page| !page.values().is_null());
        let mut room = [MaybeUninit::uninit(); _];
        let offsets = if is_indexed && mask.count() > FEW { &[] } else { expand(mask, &mut room) };
        let is_arrayed = match *offsets {
            [] => true,
            [first, ..] => {
                is_indexed
                    & (offsets.len() > 1)
                    & (usize::from(offsets[offsets.len() - 1] - first) < offsets.len())
            }
        };
        if is_arrayed {
            return Some(out.arrays(
                block,
                mask,
                generations,
                N,
                #[inline(always)]
                |out, offset| {
                    for (page, column) in pages.iter().zip(columns) {
                        out.cell(Cell {
                            value: page.values().wrapping_add(offset * column.size()).cast(),
                        });
                    }
                },
            ));
        }
        // The two parts of a thin map would otherwise arrive one after the other.
        pages.iter().for_each(|page| page.prefetch_slot(offsets[0].into()));
        let values: [_; N] = std::array::from_fn(|term| columns[term].values_in(pages[term]));
        Some(out.block_rows(
            block,
            offsets,
            generations,
            N,
            #[inline(always)]
            |index, cells| {
                for term in 0..N {
                    cells[term].write(Cell { value: values[term](index).cast() });
                }
            },
        ))
    }

    #[inline(always)]
    fn write_any_block(
        &self,
        progress: &Progress,
        out: &mut Writer,
        block: usize,
    ) -> Option<usize> {
        let mask = self.matches_in(block, progress);
        let mask = self.store.spawn_ticks().without_newer(block, mask, progress.began_at);
        if mask.is_empty() {
            return None;
        }
        let generations = self.store.entities().generations_address(block);
        Some(if self.is_arrayed(block, mask) {
            let starts =
                |out: &mut Writer, offset| self.write_array_starts(out, block, mask, offset);
            out.arrays(block, mask, generations, self.value_count, starts)
        } else {
            let mut room = [MaybeUninit::uninit(); _];
            out.block_rows(
                block,
                expand(mask, &mut room),
                generations,
                self.value_count,
                |index, cells| self.write_values(index, cells),
            )
        })
    }

    #[inline(always)]
    fn write_values(&self, index: usize, cells: &mut [MaybeUninit<Cell>]) {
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
