//! A hash table from non-zero 64-bit keys. A key may repeat, and removal never allocates.

use std::mem;

use super::Result;
use super::{Buf, Heap};

/// A key's home slot is `(key * HASH_FACTOR >> shift) & mask`; collisions take the next free slot.
pub(crate) const HASH_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

/// A non-zero key for a text. Equal keys do not prove equal texts.
pub(crate) fn hash_bytes(bytes: &[u8]) -> u64 {
    // The high half of the product brings a word's last bytes down, where tables look.
    let mix = |hash: u64, word: u64| {
        let product = u128::from(hash ^ word) * u128::from(HASH_FACTOR);
        product as u64 ^ (product >> 64) as u64
    };
    let (words, rest) = bytes.as_chunks();
    let last = rest.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
    let hash = words.iter().fold(HASH_FACTOR, |hash, &word| mix(hash, u64::from_le_bytes(word)));
    mix(mix(hash, last), bytes.len() as u64) | 1
}

/// cbindgen:ignore
#[derive(Default)]
#[repr(C)]
pub(crate) struct Slot<V> {
    key: u64,
    value: V,
}

pub(crate) struct Table<V> {
    slots: Buf<Slot<V>>,
    len: usize,
    shift: u32,
}

impl<V: Default> Table<V> {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self { slots: Buf::new(heap), len: 0, shift: 32 }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The slots, the shift and the index mask, for readers that probe the table themselves.
    pub(crate) fn raw_slots(&self) -> (*const Slot<V>, u32, usize) {
        (self.slots.start(), self.shift, self.mask())
    }

    #[inline]
    fn mask(&self) -> usize {
        self.slots.len().wrapping_sub(1)
    }

    #[inline]
    fn home(&self, key: u64) -> usize {
        (key.wrapping_mul(HASH_FACTOR) >> self.shift) as usize & self.mask()
    }

    #[inline]
    fn positions(&self, key: u64) -> impl Iterator<Item = usize> {
        (self.home(key)..)
            .map(|position| position & self.mask())
            .take_while(|&position| self.slots.get(position).is_some_and(|slot| slot.key != 0))
            .filter(move |&position| self.slots[position].key == key)
    }

    #[inline]
    pub(crate) fn all(&self, key: u64) -> impl Iterator<Item = &V> {
        self.positions(key).map(|position| &self.slots[position].value)
    }

    /// The first of `all(key)` that is `wanted`.
    #[inline(always)]
    pub(crate) fn find(&self, key: u64, wanted: impl Fn(&V) -> bool) -> Option<&V> {
        let mut position = self.home(key);
        loop {
            let slot = self.slots.get(position).filter(|slot| slot.key != 0)?;
            if slot.key == key && wanted(&slot.value) {
                return Some(&slot.value);
            }
            position = (position + 1) & self.mask();
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: u64) -> Option<&V> {
        self.find(key, |_| true)
    }

    pub(crate) fn get_mut(&mut self, key: u64) -> Option<&mut V> {
        let position = self.positions(key).next()?;
        Some(&mut self.slots[position].value)
    }

    /// Makes room for `extra` more entries, keeping the table at most half full.
    #[inline]
    pub(crate) fn reserve(&mut self, extra: usize) -> Result {
        let needed = (self.len + extra) * 2;
        if needed <= self.slots.len() {
            Ok(())
        } else {
            self.rehash(needed.next_power_of_two(), self.shift)
        }
    }

    #[cold]
    #[inline(never)]
    fn rehash(&mut self, slot_count: usize, shift: u32) -> Result {
        let mut slots = Buf::new(self.slots.heap());
        slots.grow_to(slot_count, Slot::default)?;
        let mut old = mem::replace(&mut self.slots, slots);
        (self.len, self.shift) = (0, shift);
        for slot in old.iter_mut().filter(|slot| slot.key != 0) {
            self.insert_reserved(slot.key, mem::take(&mut slot.value));
        }
        Ok(())
    }

    /// Looks for a shift, and if need be a larger table, that leaves every key in its home slot.
    /// It tries only while the table is small, and does nothing if it finds none or no memory.
    pub(crate) fn spread(&mut self) {
        const MOST_SLOTS: usize = 1024;
        // Lower bits of the product depend on too few of the key, and higher ones are too few.
        const SHIFTS: std::ops::RangeInclusive<u32> = 12..=48;
        let keys = || self.slots.iter().map(|slot| slot.key).filter(|&key| key != 0);
        let separates = |slot_count: usize, shift: u32| {
            let mut used = [0u64; MOST_SLOTS / 64];
            keys().all(|key| {
                let home = (key.wrapping_mul(HASH_FACTOR) >> shift) as usize % slot_count;
                let before = used[home / 64];
                used[home / 64] |= 1 << (home % 64);
                used[home / 64] != before
            })
        };
        if self.slots.len() > MOST_SLOTS || separates(self.slots.len(), self.shift) {
            return;
        }
        let sizes = (0..4).map(|doublings| self.slots.len() << doublings);
        let found = sizes
            .filter(|&slot_count| slot_count <= MOST_SLOTS.min(self.len * 16))
            .find_map(|slot_count| {
                let shift = SHIFTS.rev().find(|&shift| separates(slot_count, shift))?;
                Some((slot_count, shift))
            });
        if let Some((slot_count, shift)) = found {
            let _ = self.rehash(slot_count, shift);
        }
    }

    pub(crate) fn insert(&mut self, key: u64, value: V) -> Result {
        self.reserve(1)?;
        self.insert_reserved(key, value);
        Ok(())
    }

    #[inline]
    pub(crate) fn insert_reserved(&mut self, key: u64, value: V) {
        assert!(key != 0 && self.len + 1 < self.slots.len(), "room was reserved");
        let mut position = self.home(key);
        while self.slots[position].key != 0 {
            position = (position + 1) & self.mask();
        }
        self.slots[position] = Slot { key, value };
        self.len += 1;
    }

    #[inline]
    pub(crate) fn remove(&mut self, key: u64) -> Option<V> {
        self.remove_where(key, |_| true)
    }

    /// Removes the first of `all(key)` that is `wanted`.
    pub(crate) fn remove_where(&mut self, key: u64, wanted: impl Fn(&V) -> bool) -> Option<V> {
        let position = self.positions(key).find(|&at| wanted(&self.slots[at].value))?;
        Some(self.remove_at(position))
    }

    /// Closes the gap with later entries of the probe sequence, so that no tombstone is needed.
    fn remove_at(&mut self, mut gap: usize) -> V {
        let removed = mem::take(&mut self.slots[gap]);
        let mask = self.mask();
        let mut position = (gap + 1) & mask;
        while self.slots[position].key != 0 {
            let displacement = position.wrapping_sub(self.home(self.slots[position].key)) & mask;
            if displacement >= position.wrapping_sub(gap) & mask {
                self.slots.swap(gap, position);
                gap = position;
            }
            position = (position + 1) & mask;
        }
        self.len -= 1;
        removed.value
    }

    /// `keep` may be asked twice about an entry that it keeps.
    #[inline(never)]
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(u64, &V) -> bool) {
        for position in 0..self.slots.len() {
            while self.slots[position].key != 0
                && !keep(self.slots[position].key, &self.slots[position].value)
            {
                self.remove_at(position);
            }
        }
    }

    pub(crate) fn clear(&mut self) {
        self.slots.fill_with(Slot::default);
        self.len = 0;
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (u64, &V)> {
        self.slots.iter().filter(|slot| slot.key != 0).map(|slot| (slot.key, &slot.value))
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.entries().map(|(_, value)| value)
    }

    /// Gives back spare room, unless the smaller allocation cannot be had.
    pub(crate) fn shrink(&mut self) {
        let slot_count = if self.len == 0 { 0 } else { (self.len * 2).next_power_of_two() };
        if slot_count < self.slots.len() {
            let _ = self.rehash(slot_count, self.shift);
        }
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.slots.allocated_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_survive_the_removal_of_their_neighbours() {
        let mut table = Table::new(&Heap::default());
        for key in 1..=1000u64 {
            table.insert(key * key, key).unwrap();
        }
        table.retain(|_, value| value % 3 != 0);
        for key in 1..=1000u64 {
            assert_eq!(table.remove(key * key), (key % 3 != 0).then_some(key));
        }
        assert_eq!(table.len(), 0);
    }
}
