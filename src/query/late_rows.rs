//! The rows of blocks that have few matches.
//!
//! They get their room block by block, and are written later, all in one loop. A loop for each block
//! would end where no processor can predict, and would wait for that block's memory alone.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::mem::MaybeUninit;

use super::Cell;
use crate::base::{Mask, PAGE};

const WORDS: usize = 64;

/// Those of 64 indices whose rows are yet to be written, and where the first of those goes.
struct Word {
    bits: u64,
    first_index: usize,
    row: *mut MaybeUninit<Cell>,
}

/// Invariant: the first `len` words are written, have bits, and have room for their rows.
pub(super) struct LateRows {
    len: usize,
    words: [MaybeUninit<Word>; WORDS],
}

impl LateRows {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { len: 0, words: [const { MaybeUninit::uninit() }; _] }
    }

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.len > WORDS - 4
    }

    /// Takes on a block's matches, unless it is full.
    ///
    /// # Safety
    /// `rows` has `width` cells for each, and stays valid for writes until `write` is called with that
    /// width, if it ever is.
    #[inline(always)]
    pub(super) unsafe fn push(
        &mut self,
        (block, mask): (usize, Mask),
        mut rows: *mut MaybeUninit<Cell>,
        width: usize,
    ) {
        let room: &mut [_; 4] = self.words[self.len..].first_chunk_mut().expect("it is not full");
        let mut count = 0;
        for (number, bits) in mask.0.into_iter().enumerate() {
            // An empty word is written over by the next.
            room[count].write(Word { bits, first_index: block * PAGE + number * 64, row: rows });
            count += usize::from(bits != 0);
            rows = rows.wrapping_add(bits.count_ones() as usize * width);
        }
        self.len += count;
    }

    /// Has `fill` write the row of each index.
    #[inline(always)]
    pub(super) fn write(&mut self, width: usize, fill: impl Fn(usize, &mut [MaybeUninit<Cell>])) {
        let (words, mut at) = (&mut self.words[..std::mem::take(&mut self.len)], 0);
        while let Some(word) = words.get_mut(at) {
            // SAFETY: the invariant.
            let Word { bits, first_index, row } = unsafe { word.assume_init_mut() };
            let (index, start) = (*first_index + bits.trailing_zeros() as usize, *row);
            (*bits, *row) = (*bits & (*bits - 1), start.wrapping_add(width));
            at += usize::from(*bits == 0);
            // SAFETY: the invariant, and the promise made to `push`.
            fill(index, unsafe { std::slice::from_raw_parts_mut(start, width) });
        }
    }
}
