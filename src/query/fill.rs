//! Matching many entities at once, into a batch.

use super::batch::Writer;
use super::late_rows::LateRows;
use super::{Cell, Matcher, Progress};
use crate::base::{Error, PAGE, Result, require};

impl Matcher<'_> {
    /// Writes the next spans, of which there is at least one. `out` is empty, and has room for a span
    /// of any shape that it takes.
    pub(super) fn fill(&self, progress: &mut Progress, out: &mut Writer) -> Result {
        require(!progress.is_over(self.store), Error::Done)?;
        if self.leading_entries(progress).is_some() {
            let run = self.next_run(progress, usize::MAX)?;
            out.run(&run);
            out.values(self.values_at(run.entity(0).index()));
            return Ok(());
        }
        // While the world keeps changing, more would be matched only to be thrown away.
        let most = 1 << (2 * progress.batches_since_change.min(3));
        out.limit(most, self.value_count);
        progress.batches_since_change = progress.batches_since_change.saturating_add(1);
        if progress.follows_array() {
            self.fill_in_array_order(progress, out)?;
        } else {
            self.fill_in_index_order(progress, out, most);
        }
        require(out.span_count != 0, Error::Done)
    }

    fn fill_in_array_order(&self, progress: &mut Progress, out: &mut Writer) -> Result {
        let followed = self.followed(progress)?;
        let width = 1 + self.value_count;
        for _ in 0..out.cell_room / width {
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

    /// Unless `most` is 64, it takes so many blocks at a time, until those have a match.
    fn fill_in_index_order(&self, progress: &mut Progress, out: &mut Writer, most: usize) {
        let below = |count: usize| !u64::MAX.unbounded_shl(count.min(64) as u32);
        let (writer, late) = (self.block_writer(), &mut LateRows::new());
        let (start, end) = (progress.position / PAGE, self.end_of(progress).div_ceil(PAGE));
        let left_at = (start / 64..end.div_ceil(64)).find_map(|word| {
            let ahead = below(end - word * 64) & !below(start.saturating_sub(word * 64));
            let mut blocks = self.candidates(word) & ahead;
            while blocks != 0 {
                let stop = 64.min(blocks.trailing_zeros() as usize + most);
                let left_at =
                    writer.write(self, progress, (out, late), (word, blocks & below(stop)));
                if left_at.is_some() || most < 64 && out.span_count != 0 {
                    return left_at.or(Some((word * 64 + stop) * PAGE));
                }
                blocks &= !below(stop);
            }
            None
        });
        progress.advance(left_at.unwrap_or(progress.end));
        writer.finish(self, late);
    }
}
