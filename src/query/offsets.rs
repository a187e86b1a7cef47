//! Turning a page's mask into the list of its offsets, with no branch on any one bit.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::mem::MaybeUninit;

use crate::base::{Mask, PAGE};

/// Words with no more bits than this are expanded a bit at a time, and others a byte at a time.
const FEW_BITS: u32 = 4;

/// A page's offsets, and the eight bytes that expanding them may write past the end.
pub(super) type OffsetRoom = [MaybeUninit<u8>; PAGE + 8];

/// For each byte, the positions of its set bits, packed into the low bytes of a word.
static BIT_POSITIONS: [u64; 256] = {
    let mut table = [0; 256];
    let mut byte = 1;
    while byte < 256 {
        table[byte] = table[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
        byte += 1;
    }
    table
};

/// `room` has at least eight bytes more than the mask has bits.
#[inline(always)]
pub(super) fn expand(mask: Mask, room: &mut [MaybeUninit<u8>]) -> &[u8] {
    assert!(mask.count() + 8 <= room.len());
    let start = room.as_mut_ptr().cast::<u8>();
    let mut written = 0;
    let few = mask.0.iter().fold(true, |few, word| few & (word.count_ones() <= FEW_BITS));
    // SAFETY: `written` never passes the count, and no step writes more than eight bytes from there.
    // Each step's spare bytes are overwritten by the next, so the first `written` are the offsets.
    unsafe {
        for (number, mut word) in (0..).zip(mask.0) {
            if few {
                let ones = word.count_ones() as usize;
                for step in 0..FEW_BITS as usize {
                    start.add(written + step).write((number * 64 + word.trailing_zeros()) as u8);
                    word &= word.wrapping_sub(1);
                }
                written += ones;
            } else {
                for (position, byte) in (u64::from(number) * 8..).zip(word.to_le_bytes()) {
                    let offsets =
                        BIT_POSITIONS[usize::from(byte)] + position * 0x0808_0808_0808_0808;
                    start.add(written).cast::<u64>().write_unaligned(offsets.to_le());
                    written += byte.count_ones() as usize;
                }
            }
        }
        room[..written].assume_init_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thin_thick_and_full_masks_give_their_offsets() {
        let thick = Mask([0xF0F0_1234_0000_0001, 0, u64::MAX, 1 << 63]);
        for mask in [Mask::EMPTY, Mask([0b1111, 0, 1, 1 << 63]), thick, Mask::FULL] {
            let expected: Vec<u8> = mask.offsets().map(|offset| offset as u8).collect();
            assert_eq!(expand(mask, &mut [MaybeUninit::uninit(); PAGE + 8]), expected);
        }
    }
}
