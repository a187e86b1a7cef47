//! Turning a page's mask into the list of its offsets, with no branch on any one bit.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::mem::MaybeUninit;

use crate::base::{Mask, PAGE, Processor};

/// A page's offsets, and the eight bytes that expanding them may write past the end.
pub(super) type OffsetRoom = [MaybeUninit<u8>; PAGE + 8];

/// For each byte, the positions of its set bits, and how many there are.
#[repr(align(64))]
struct Bytes {
    positions: [u64; 256],
    counts: [u8; 256],
}

static BYTES: Bytes = {
    let mut table = Bytes { positions: [0; 256], counts: [0; 256] };
    let mut byte = 1;
    while byte < 256 {
        table.positions[byte] =
            table.positions[byte & (byte - 1)] << 8 | byte.trailing_zeros() as u64;
        table.counts[byte] = byte.count_ones() as u8;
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
            _ => look_up(&mask, start),
        }
        room[..count].assume_init_ref()
    }
}

/// Writes a mask's offsets on any processor.
///
/// # Safety
/// `start` has room for them and eight bytes more.
#[inline(never)]
unsafe fn look_up(mask: &Mask, mut start: *mut u8) {
    let bytes = mask.0.map(u64::to_le_bytes);
    for (number, &byte) in (0..).zip(bytes.as_flattened()) {
        let offsets = BYTES.positions[usize::from(byte)] + number * 0x0808_0808_0808_0808;
        // SAFETY: `start` moves on by one for each bit, so eight bytes from it are inside the room. Each
        // step's spare bytes are overwritten by the next.
        unsafe {
            start.cast::<u64>().write_unaligned(offsets.to_le());
            start = start.add(BYTES.counts[usize::from(byte)].into());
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
