//! Takes the indentation out of a text, in place, while it is being listed. That is half of a scene,
//! and serde_json would pass over it a byte at a time.

use crate::base::{Buf, Result};

/// Most lines are shorter, and a copy of a fixed size takes no call.
const SHORT_LINE: usize = 32;

pub(super) struct Margins<'a> {
    /// The spaces that each line after the first has lost. Without it, nothing is taken out.
    widths: Option<&'a mut Buf<u8>>,
    /// The bytes from here on are where they were.
    unmoved: usize,
    removed: usize,
}

impl<'a> Margins<'a> {
    pub(super) fn new(widths: Option<&'a mut Buf<u8>>) -> Self {
        Self { widths, unmoved: 0, removed: 0 }
    }

    /// Where a byte of the present line will be.
    #[inline(always)]
    pub(super) fn place_of(&self, offset: usize) -> u32 {
        (offset - self.removed) as u32
    }

    /// Takes out the spaces at the `start` of a line, of which there are at most 255.
    #[inline(always)]
    pub(super) fn remove(&mut self, text: &mut [u8], start: usize, spaces: usize) -> Result {
        let Some(widths) = &mut self.widths else { return Ok(()) };
        widths.push(spaces as u8)?;
        let from = self.unmoved;
        // What it copies past the line's end lands in the gap.
        if start - from <= SHORT_LINE
            && self.removed >= SHORT_LINE
            && from + SHORT_LINE <= text.len()
        {
            text.copy_within(from..from + SHORT_LINE, from - self.removed);
        } else {
            text.copy_within(from..start, from - self.removed);
        }
        (self.unmoved, self.removed) = (start + spaces, self.removed + spaces);
        Ok(())
    }

    /// Closes the gap, and gives the text's new length.
    pub(super) fn finish(self, text: &mut [u8]) -> usize {
        text.copy_within(self.unmoved.., self.unmoved - self.removed);
        text.len() - self.removed
    }
}
