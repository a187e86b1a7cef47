//! Turning a page's mask into the list of its offsets, with no branch on any one bit.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::mem::MaybeUninit;

use crate::base::{Mask, PAGE, Processor};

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

/// `room` has at least eight bytes more than the mask has set bits.
#[inline(always)]
pub(super) fn expand(mask: Mask, room: &mut [MaybeUninit<u8>], processor: Processor) -> &[u8] {
    let (count, start) = (mask.count(), room.as_mut_ptr().cast::<u8>());
    assert!(count + 8 <= room.len());
    // SAFETY: there is room, as just checked, and the processor can run the one that it gets. Each
    // writes the `count` offsets.
    unsafe {
        match processor {
            #[cfg(target_arch = "x86_64")]
            _ if processor.compresses() => {
                let [first, second, third, fourth] = mask.0;
                compress(start, first, second, third, fourth)
            }
            _ => look_up(mask, start),
        }
        room[..count].assume_init_ref()
    }
}

/// Writes a mask's offsets on any processor.
///
/// # Safety
/// `start` has room for them and eight bytes more.
#[inline(always)]
unsafe fn look_up(mask: Mask, start: *mut u8) {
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
    }
}

/// As `look_up`, 32 bits at a time. Wider vectors would slow the caller's code on some processors. The
/// words come apart so as to stay in registers.
///
/// # Safety
/// `start` has room for the offsets.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512vbmi2,avx512vl,avx512bw,bmi2,popcnt")]
unsafe fn compress(mut start: *mut u8, first: u64, second: u64, third: u64, fourth: u64) {
    use std::arch::x86_64::{
        _bzhi_u32, _mm256_loadu_epi8, _mm256_mask_storeu_epi8, _mm256_maskz_compress_epi8,
    };
    let all: [u8; PAGE] = const {
        let (mut all, mut offset) = ([0; PAGE], 0);
        while offset < PAGE {
            all[offset] = offset as u8;
            offset += 1;
        }
        all
    };
    let halves = [first, second, third, fourth].map(|word| [word as u32, (word >> 32) as u32]);
    for (&bits, offsets) in halves.as_flattened().iter().zip(all.as_chunks::<32>().0) {
        let count = bits.count_ones();
        // SAFETY: the load is of 32 bytes, and the store of one for each bit, for which there is room.
        unsafe {
            let chosen =
                _mm256_maskz_compress_epi8(bits, _mm256_loadu_epi8(offsets.as_ptr().cast()));
            _mm256_mask_storeu_epi8(start.cast(), _bzhi_u32(u32::MAX, count), chosen);
            start = start.add(count as usize);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_of_every_density_give_their_offsets_within_their_room() {
        let every = |step: usize| {
            let mut mask = Mask::EMPTY;
            (step / 2..PAGE).step_by(step).for_each(|offset| mask.set(offset));
            [mask, !mask]
        };
        let uneven = [[0b1111, 0, 1, 1 << 63], [0xF0F0_1234_0000_0001, 0, u64::MAX, 1 << 63]];
        for mask in (1..=PAGE).flat_map(every).chain(uneven.map(Mask)) {
            let expected: Vec<u8> = mask.offsets().map(|offset| offset as u8).collect();
            for processor in [Processor::PLAIN, Processor::detect()] {
                let mut bytes = [MaybeUninit::new(0xAA); 2 * PAGE];
                let (room, beyond) = bytes.split_at_mut(expected.len() + 8);
                assert_eq!(expand(mask, room, processor), expected);
                // SAFETY: all were written at the start.
                assert!(unsafe { beyond.assume_init_ref() }.iter().all(|&byte| byte == 0xAA));
            }
        }
    }
}
