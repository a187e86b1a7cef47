//! Matching many entities at once, into a batch.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use super::batch::{CELLS, Writer};
use super::late_rows::LateRows;
use super::runs::SHORT_BATCHES;
use super::{Batch, Cell, Matcher, Progress};
use crate::base::{Error, PAGE, Result};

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

    /// Covers the first `pages` blocks from one that has a match, or more if that is above 64.
    fn fill_in_index_order(&self, progress: &mut Progress, out: &mut Writer, pages: usize) {
        let below = |count: usize| !u64::MAX.unbounded_shl(count.min(64) as u32);
        let (writer, late) = (self.block_writer(progress), &mut LateRows::new());
        let end = self.end_of(progress).div_ceil(PAGE);
        let mut fill = || {
            for word in progress.position / PAGE / 64..end.div_ceil(64) {
                let behind = below((progress.position / PAGE).saturating_sub(word * 64));
                let mut blocks = self.candidates(word) & !behind & below(end - word * 64);
                while blocks != 0 {
                    let stop = (blocks.trailing_zeros() as usize + pages).min(64);
                    let chosen = (word, blocks & below(stop));
                    if let Some(index) = writer.write(self, progress, (out, late), chosen) {
                        return index;
                    }
                    if pages <= 64 && out.span_count != 0 {
                        return (word * 64 + stop) * PAGE;
                    }
                    blocks &= !below(stop);
                }
            }
            progress.end
        };
        let index = fill();
        progress.advance(index);
        writer.finish(self, late);
    }
}
