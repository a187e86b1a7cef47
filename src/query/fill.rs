//! Matching many entities at once, into a batch.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::mem::MaybeUninit;

use super::batch::{CELLS, Writer};
use super::runs::SHORT_BATCHES;
use super::{Batch, Cell, Matcher, Progress, Term};
use crate::base::{Error, Mask, PAGE, Result, ones};
use crate::store::Column;

/// The rows of an ordered batch that stand for one page of an unordered one.
const ROWS_PER_PAGE: usize = 32;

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
            self.write_values(entity.index(), &mut row[1..]);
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
        if cfg!(target_arch = "x86_64") {
            // Few processors get here, so they are not worth a second set of unrolled copies.
            self.fill_any(progress, out, pages);
        } else {
            self.fill_in_index_order(progress, out, pages);
        }
    }

    #[inline(always)]
    fn fill_in_index_order(&self, progress: &mut Progress, out: &mut Writer, pages: usize) {
        // Most loops are a few plain terms. With their number known, the work on them unrolls.
        if self.store.spawn_ticks().now() == progress.began_at {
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
    fn plain_lanes<const N: usize>(&self) -> Option<[&Column; N]> {
        let terms = <[Term; N]>::try_from(self.terms).ok()?;
        let is_plain = |&term: &Term| {
            term.flags().is_empty()
                && term.component().is_some_and(|id| !self.store.has_disabled(id))
        };
        terms.iter().all(is_plain).then(|| terms.map(|term| self.store.column(term.type_id)))
    }

    #[inline(always)]
    fn fill_plain<const N: usize>(
        &self,
        lanes: [&Column; N],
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
                let mask = found.iter().fold(Mask::FULL, |mask, page| mask & page.live());
                let mask = progress.clip(block, mask);
                let resume_at = if mask.is_empty() {
                    continue;
                } else if found.iter().all(|page| !page.values().is_null()) {
                    let starts = |out: &mut Writer, offset: usize| {
                        for (page, lane) in found.iter().zip(lanes) {
                            let start = page.values().wrapping_add(offset * lane.size());
                            out.cell(Cell { value: start.cast() });
                        }
                    };
                    out.arrays(block, mask, found[0].generations(), N, starts)
                } else {
                    out.block_rows(block, mask, found[0].generations(), N, |index, cells| {
                        for lane in 0..N {
                            let value = lanes[lane].value_in(found[lane], index);
                            cells[lane].write(Cell { value: value.cast() });
                        }
                    })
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
            let mask = self.store.spawn_ticks().without_newer(block, mask, progress.began_at);
            let generations = self.store.entities().generations_address(block);
            let resume_at = if mask.is_empty() {
                PAGE
            } else if self.is_arrayed(block, mask) {
                let starts =
                    |out: &mut Writer, offset| self.write_array_starts(out, block, mask, offset);
                out.arrays(block, mask, generations, self.value_count, starts)
            } else {
                out.block_rows(block, mask, generations, self.value_count, |index, cells| {
                    self.write_values(index, cells)
                })
            };
            pages -= usize::from(!mask.is_empty());
            if !progress.advance(block, resume_at) || pages == 0 {
                return;
            }
        }
        progress.position = progress.end;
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
