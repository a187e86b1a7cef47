//! Each value as one reader last saw it, for a type whose changes are found by comparing.

use std::slice;

use crate::base::{Boxed, Buf, Comparison, Heap, Mask, PAGE, Result, ValueOps, assume_written};
use crate::store::{Column, Entities};

/// Runs of values are compared this many bytes at a time.
const CHUNK: usize = 64;

pub(super) struct Copies {
    pub(super) values: Boxed<Column>,
    /// The bits of some values that are not padding, and then of a chunk more. Empty if all count.
    significant: Buf<u8>,
}

impl Copies {
    /// Nothing for a type that is not compared.
    pub(super) fn new(heap: &Heap, column: &Column) -> Result<Option<Self>> {
        let (ops, size) = (column.ops, column.data_size());
        let Some(comparison) = ops.comparison.filter(|_| size != 0) else { return Ok(None) };
        let mut significant = Buf::new(heap);
        if let Comparison::Bytes(Some(find_padding)) = comparison {
            let probe = ops.shape.allocate(heap, 1)?;
            // SAFETY: room for one value, all written here, which is what the callback expects.
            let (is_known, bits) = unsafe {
                probe.as_ptr().write_bytes(u8::MAX, size);
                (
                    find_padding(probe.as_ptr().cast(), ops.user),
                    slice::from_raw_parts(probe.as_ptr(), size),
                )
            };
            if is_known && bits.iter().any(|&byte| byte != u8::MAX) {
                let mut repeated = bits.iter().copied().cycle();
                significant.grow_to(CHUNK.next_multiple_of(size) + CHUNK, || {
                    repeated.next().unwrap_or(0)
                })?;
            }
        }
        Ok(Some(Self { values: Column::of_records(heap, ops)?, significant }))
    }

    /// Runs foreign code: the copy's destructor, if there is a copy.
    pub(super) fn forget(&mut self, index: usize) {
        if self.values.is_live(index) {
            // SAFETY: a built copy, whose record goes next.
            unsafe { self.values.ops.destroy(self.values.value(index), 1) };
            self.values.remove_record(index);
        }
    }

    /// Copies a live component of `column`, or after a failure has no copy of it. It runs foreign code.
    pub(super) fn remember(
        &mut self,
        column: &Column,
        entities: &Entities,
        index: usize,
    ) -> Result {
        let ops: ValueOps = self.values.ops;
        let is_indexed = column.page(index / PAGE).is_some_and(|page| !page.values().is_null());
        // SAFETY: a record is a built copy, or else fresh room for one, which a failure gives up.
        unsafe {
            let room = if self.values.is_live(index) {
                ops.destroy(self.values.value(index), 1);
                self.values.value(index)
            } else {
                self.values.add_record(index, entities, is_indexed)?
            };
            ops.copy(room, column.value(index), 1).inspect_err(|_| self.values.remove_record(index))
        }
    }

    /// Those of some live components of a block that differ from their copies, or have none.
    #[inline(never)]
    pub(super) fn differing(&self, column: &Column, block: usize, among: Mask) -> Mask {
        let (Some(page), Some(old)) = (column.page(block), self.values.page(block)) else {
            return among;
        };
        let (known, size) = (among & old.live(), column.size());
        let mut found = among & !known;
        let value_at = |offset| (column.value_in(page, offset), self.values.value_in(old, offset));
        if let Some(Comparison::With(equal)) = column.ops.comparison {
            for offset in known.offsets() {
                let (value, copy) = value_at(offset);
                // SAFETY: two built values of the callback's type.
                if !unsafe { equal(value.cast(), copy.cast(), column.ops.user) } {
                    found.set(offset);
                }
            }
            return found;
        }
        let mut compare = |start: usize, count: usize| {
            let (values, copies) = value_at(start);
            assume_written(values);
            assume_written(copies);
            // SAFETY: that many built values lie side by side in both, and nothing writes them meanwhile.
            let [values, copies] =
                [values, copies].map(|it| unsafe { slice::from_raw_parts(it, count * size) });
            self.compare_run((values, copies), size, |at| found.set(start + at));
        };
        if page.values().is_null() || old.values().is_null() {
            known.offsets().for_each(|offset| compare(offset, 1));
        } else {
            let mut edges = known.edges().offsets();
            while let Some(start) = edges.next() {
                compare(start, edges.next().unwrap_or(PAGE) - start);
            }
        }
        found
    }

    /// Tells `differs` the position of each value that is not the same as its copy.
    #[inline(always)]
    fn compare_run(
        &self,
        (values, copies): (&[u8], &[u8]),
        size: usize,
        mut differs: impl FnMut(usize),
    ) {
        let mut start = 0;
        while let Some(offset) = self.first_difference(&values[start..], &copies[start..]) {
            let position = (start + offset) / size;
            differs(position);
            start = (position + 1) * size;
        }
    }

    /// Both start with a value.
    #[inline(always)]
    fn first_difference(&self, values: &[u8], copies: &[u8]) -> Option<usize> {
        let (mut start, mut phase) = (0, 0);
        let chunks = values.as_chunks::<CHUNK>().0.iter().zip(copies.as_chunks::<CHUNK>().0);
        if self.significant.is_empty() {
            start = CHUNK * chunks.take_while(|(a, b)| are_same(a, b, &[u8::MAX; CHUNK])).count();
        } else {
            let period = self.significant.len() - CHUNK;
            for (a, b) in chunks {
                if !are_same(a, b, self.significant[phase..].first_chunk()?) {
                    break;
                }
                start += CHUNK;
                phase = if phase + CHUNK < period { phase + CHUNK } else { phase + CHUNK - period };
            }
        }
        // The difference, if there is one, lies within a chunk of here.
        let (values, copies) = (&values[start..], &copies[start..]);
        let bits = self.significant.get(phase..phase + CHUNK).unwrap_or(&[u8::MAX; CHUNK]);
        let word = |bytes: &[u8], at: usize| {
            bytes.get(at..).and_then(<[u8]>::first_chunk).map(|it| u32::from_le_bytes(*it))
        };
        let mut at = 0;
        while let (Some(a), Some(b), Some(bits)) =
            (word(values, at), word(copies, at), word(bits, at))
        {
            if (a ^ b) & bits != 0 {
                return Some(start + at + ((a ^ b) & bits).trailing_zeros() as usize / 8);
            }
            at += 4;
        }
        (at..values.len().min(CHUNK))
            .find(|&at| (values[at] ^ copies[at]) & bits[at] != 0)
            .map(|at| start + at)
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        size_of::<Column>() + self.values.allocated_bytes() + self.significant.allocated_bytes()
    }
}

#[inline(always)]
fn are_same(a: &[u8; CHUNK], b: &[u8; CHUNK], bits: &[u8; CHUNK]) -> bool {
    let word = |bytes: &[u8; CHUNK], at: usize| u64::from_ne_bytes(bytes.as_chunks().0[at]);
    (0..CHUNK / 8).fold(0, |all, at| all | (word(a, at) ^ word(b, at)) & word(bits, at)) == 0
}
