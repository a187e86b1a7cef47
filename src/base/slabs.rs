//! Equal pieces of memory, cut from larger allocations so that a loop over them reads in a line.

use std::alloc::Layout;

use super::Result;
use super::{BitSet, Buf, Bytes, Heap, array_layout};

/// A usual slab stays below the size at which common allocators map fresh pages for every request.
const MAX_SLAB_BYTES: usize = 96 * 1024;
const MAX_SLAB_PIECES: usize = 32;
/// It is this fraction of what is in use, which bounds the waste.
const GROWTH_DIVISOR: usize = 8;
/// Up to this size it is a third of what is in use, which saves many allocations.
const SMALL_SLAB_BYTES: usize = 8 * 1024;
/// The most that an allowance buys.
const MAX_LONG_SLAB_BYTES: usize = 1 << 20;
const PLAIN_ALIGN: usize = 16;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub(crate) start: *mut u8,
    pub(crate) slab: u32,
}

struct Slab {
    memory: Option<Bytes>,
    /// A bit for each free piece; in a record without memory, the next such record.
    free: u128,
}

impl Slab {
    /// A bit for each piece, if it has memory. The room for aligning them is less than one.
    fn all(&self, piece: Layout) -> Option<u128> {
        self.memory.as_ref().map(|memory| u128::MAX >> (128 - memory.len() / piece.size()))
    }
}

pub(crate) struct Slabs {
    /// The bytes that a new slab may take if that makes it longer than usual. The processor's prefetching
    /// starts over at each.
    pub(crate) allowance: usize,
    piece: Layout,
    slabs: Buf<Slab>,
    with_room: BitSet,
    taken: usize,
    first_unused_record: u32,
    /// The last slab to empty is kept until another does, so that churn at its edge is free.
    spare: u32,
}

impl Slabs {
    pub(crate) fn new(heap: &Heap, piece: Layout) -> Self {
        Self {
            allowance: 0,
            piece,
            slabs: Buf::new(heap),
            with_room: BitSet::new(heap),
            taken: 0,
            first_unused_record: NONE,
            spare: NONE,
        }
    }

    /// The number of pieces that are out.
    pub(crate) fn taken(&self) -> usize {
        self.taken
    }

    pub(crate) fn take(&mut self) -> Result<Piece> {
        let number = match self.with_room.first() {
            Some(number) => number,
            None => self.add_slab()?,
        };
        let slab = &mut self.slabs[number];
        let offset = slab.free.trailing_zeros() as usize * self.piece.size();
        slab.free &= slab.free - 1;
        if slab.free == 0 {
            self.with_room.remove(number);
        }
        self.taken += 1;
        let memory = slab.memory.as_ref().expect("a slab with room has memory");
        let padding = memory.as_ptr().addr().wrapping_neg() % self.piece.align();
        Ok(Piece { start: memory.as_ptr().wrapping_add(padding + offset), slab: number as u32 })
    }

    fn pieces_in_next_slab(&self) -> usize {
        let (taken, size) = (self.taken, self.piece.size());
        let small = (taken / 3).min(SMALL_SLAB_BYTES / size);
        let most = (MAX_SLAB_BYTES / size).clamp(1, MAX_SLAB_PIECES);
        let usual = (taken / GROWTH_DIVISOR).max(small).clamp(1, most);
        let long = (self.allowance.min(MAX_LONG_SLAB_BYTES) / size).min(taken / 2);
        long.clamp(usual, u128::BITS as usize)
    }

    fn add_slab(&mut self) -> Result<usize> {
        let pieces = self.pieces_in_next_slab();
        // Asking an allocator for a wide alignment is several times slower than leaving room for it.
        let align = self.piece.align().min(PLAIN_ALIGN);
        let size =
            array_layout(self.piece.size(), align, pieces)?.size() + self.piece.align() - align;
        let layout = array_layout(size, align, 1)?;
        let free = u128::MAX >> (128 - pieces);
        let slab = Slab { memory: Some(Bytes::new(self.slabs.heap(), layout)?), free };
        let number = if self.first_unused_record == NONE {
            self.with_room.cover(self.slabs.len() + 1)?;
            self.slabs.push(slab)?;
            self.slabs.len() - 1
        } else {
            let number = self.first_unused_record as usize;
            self.first_unused_record = std::mem::replace(&mut self.slabs[number], slab).free as u32;
            number
        };
        self.with_room.insert(number);
        Ok(number)
    }

    /// # Safety
    /// The piece came from these slabs, and is not used again.
    pub(crate) unsafe fn give_back(&mut self, piece: Piece) {
        let slab = &mut self.slabs[piece.slab as usize];
        let memory = slab.memory.as_ref().expect("the piece came from this slab");
        let first = memory.as_ptr().addr().next_multiple_of(self.piece.align());
        slab.free |= 1 << ((piece.start.addr() - first) / self.piece.size());
        self.with_room.insert(piece.slab as usize);
        self.taken -= 1;
        if slab.all(self.piece) == Some(slab.free) && self.spare != piece.slab {
            let previous = std::mem::replace(&mut self.spare, piece.slab);
            self.release_if_empty(previous as usize);
        }
    }

    fn release_if_empty(&mut self, number: usize) {
        let Some(slab) = self.slabs.get_mut(number) else { return };
        if slab.all(self.piece) == Some(slab.free) {
            *slab = Slab { memory: None, free: self.first_unused_record.into() };
            self.first_unused_record = number as u32;
            self.with_room.remove(number);
        }
    }

    /// Takes back every piece at once, and keeps the memory.
    pub(crate) fn reset(&mut self) {
        for (number, slab) in self.slabs.iter_mut().enumerate() {
            if let Some(all) = slab.all(self.piece) {
                slab.free = all;
                self.with_room.insert(number);
            }
        }
        self.taken = 0;
    }

    pub(crate) fn shrink(&mut self) {
        if self.taken == 0 {
            *self = Self::new(self.slabs.heap(), self.piece);
        }
        for number in 0..self.slabs.len() {
            self.release_if_empty(number);
        }
        let used = self.slabs.iter().rposition(|slab| slab.memory.is_some());
        self.slabs.truncate(used.map_or(0, |last| last + 1));
        self.slabs.shrink();
        self.first_unused_record = NONE;
        for (number, slab) in self.slabs.iter_mut().enumerate().rev() {
            if slab.memory.is_none() {
                slab.free = std::mem::replace(&mut self.first_unused_record, number as u32).into();
            }
        }
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        let slabs = self.slabs.iter().filter_map(|slab| slab.memory.as_ref());
        slabs.map(Bytes::len).sum::<usize>()
            + self.slabs.allocated_bytes()
            + self.with_room.allocated_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many stretches a thousand pieces lie in, and the most that was spare for each of a page's values.
    fn stretches_and_waste(size: usize, bytes_per_value: usize) -> (usize, usize) {
        let layout = Layout::from_size_align(256 * size, 4).unwrap();
        let mut slabs = Slabs::new(&Heap::default(), layout);
        let (mut pieces, mut waste) = (Vec::new(), 0);
        for count in 1..=1000 {
            pieces.push(slabs.take().unwrap());
            slabs.allowance = 256 * count * bytes_per_value;
            waste = waste.max(slabs.allocated_bytes() / (256 * count) - size);
        }
        let follows = |a: &Piece, b: &Piece| a.start.wrapping_add(layout.size()) == b.start;
        let stretches = pieces.chunk_by(follows).count();
        // SAFETY: each came from these slabs, and is given back once.
        pieces.iter().for_each(|&piece| unsafe { slabs.give_back(piece) });
        slabs.shrink();
        assert_eq!(slabs.allocated_bytes(), 0);
        (stretches, waste)
    }

    #[test]
    fn an_allowance_halves_the_slabs_and_bounds_their_waste() {
        for size in [4, 12, 64] {
            let (usual, long) = (stretches_and_waste(size, 0), stretches_and_waste(size, 4));
            assert!(long.0 * 2 <= usual.0 && long.1 <= usual.1.max(4), "{usual:?} {long:?}");
        }
    }
}
