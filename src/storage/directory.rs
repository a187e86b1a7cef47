//! Which types occur in each block, so that destroying an entity need not ask every type.

use super::Storage;
use crate::entity::TypeId;
use crate::error::Result;
use crate::memory::{Buf, Heap, PAGE};

/// A block with more types than this is crowded, and keeps a set of types for each entity.
const LISTED: usize = 15;

/// The bit that every block's filter has.
pub(crate) const ANY_BLOCK: u64 = 1 << 63;

/// A type's bit in a filter, which other types may share.
pub(crate) fn filter_bit(id: TypeId) -> u64 {
    1 << (id % 63)
}

struct Entry {
    /// The number of types with an open page here, which with the links can reach 65,536.
    type_count: u32,
    /// Those types in rising order, unless the block is crowded.
    listed: [u16; LISTED],
    /// In a crowded block, an equal number of words for each entity. Otherwise empty.
    sets: Buf<u64>,
    /// The `filter_bit` of each listed type, and `ANY_BLOCK`.
    filter: u64,
}

impl Entry {
    fn update_filter(&mut self) {
        let listed = self.listed.iter().take(self.type_count as usize);
        self.filter = listed.fold(ANY_BLOCK, |bits, &id| bits | filter_bit(id.into()));
    }

    #[inline(always)]
    fn words_per_entity(&self) -> usize {
        self.sets.len() / PAGE
    }

    #[inline(always)]
    fn word(&mut self, index: usize, id: TypeId) -> &mut u64 {
        let start = index % PAGE * self.words_per_entity();
        &mut self.sets[start + id as usize / 64]
    }
}

pub(super) struct Directory {
    entries: Buf<Entry>,
}

impl Directory {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { entries: Buf::new(heap) }
    }

    fn cover(&mut self, block_count: usize) -> Result {
        let heap = self.entries.heap().clone();
        let fresh = || Entry {
            type_count: 0,
            listed: [0; LISTED],
            sets: Buf::new(&heap),
            filter: ANY_BLOCK,
        };
        self.entries.grow_to(block_count, fresh)
    }

    /// Records the page that was just opened for `id`, to occupy `index`. A failure changes nothing.
    pub(super) fn add_type(&mut self, index: usize, id: TypeId, all: &mut [Storage]) -> Result {
        let block = index / PAGE;
        self.cover(block + 1)?;
        let entry = &mut self.entries[block];
        let (count, words) = (entry.type_count as usize, entry.words_per_entity());
        if words == 0 && count < LISTED {
            let position = entry.listed[..count].partition_point(|&it| TypeId::from(it) < id);
            entry.listed.copy_within(position..count, position + 1);
            entry.listed[position] = id as u16;
        } else {
            if id as usize / 64 >= words {
                Self::widen(entry, index, all)?;
            }
            all[id as usize].mark_crowded(block);
        }
        entry.type_count += 1;
        entry.update_filter();
        Ok(())
    }

    /// Gives every entity of the block a set that can hold all the world's types.
    fn widen(entry: &mut Entry, index: usize, all: &mut [Storage]) -> Result {
        let (old_words, words) = (entry.words_per_entity(), all.len().div_ceil(64));
        let mut sets = Buf::new(entry.sets.heap());
        sets.grow_to(words * PAGE, || 0)?;
        let old = std::mem::replace(&mut entry.sets, sets);
        if old_words != 0 {
            for (set, old_set) in entry.sets.chunks_mut(words).zip(old.chunks(old_words)) {
                set[..old_words].copy_from_slice(old_set);
            }
            return Ok(());
        }
        let block = index / PAGE;
        for id in entry.listed {
            let storage = &mut all[usize::from(id)];
            storage.mark_crowded(block);
            let mut occupied = storage.occupied_in(block);
            // A spawn occupies all its slots before it shows or holds any.
            if storage.page(block).is_some_and(|page| usize::from(page.occupied) > occupied.count())
            {
                occupied.set(index);
            }
            for offset in occupied.offsets() {
                *entry.word(offset, id.into()) |= 1 << (id % 64);
            }
        }
        Ok(())
    }

    pub(super) fn remove_type(&mut self, block: usize, id: TypeId) {
        let entry = &mut self.entries[block];
        let count = entry.type_count as usize;
        if entry.sets.is_empty() {
            let position = entry.listed[..count].partition_point(|&it| TypeId::from(it) < id);
            entry.listed.copy_within(position + 1..count, position);
        } else if count == 1 {
            entry.sets = Buf::new(entry.sets.heap());
        }
        entry.type_count -= 1;
        entry.update_filter();
    }

    /// For crowded blocks only.
    #[inline]
    pub(super) fn set(&mut self, index: usize, id: TypeId, present: bool) {
        let word = self.entries[index / PAGE].word(index, id);
        *word = *word & !(1 << (id % 64)) | u64::from(present) << (id % 64);
    }

    /// The block's types, unless it is crowded or its filter has one of the `unwanted` bits.
    #[inline(always)]
    pub(super) fn listed_unless(&self, block: usize, unwanted: u64) -> Option<&[u16]> {
        let entry = self.entries.get(block)?;
        let wanted = entry.filter & unwanted == 0 && entry.sets.is_empty();
        entry.listed.get(..entry.type_count as usize).filter(|_| wanted)
    }

    /// The lowest type from `start` up that the entity at `index` might have.
    #[inline]
    pub(super) fn next_candidate(&self, index: usize, start: TypeId) -> Option<TypeId> {
        let entry = self.entries.get(index / PAGE)?;
        let words = entry.words_per_entity();
        if words == 0 {
            let listed = entry.listed[..entry.type_count as usize].iter();
            return listed.map(|&id| TypeId::from(id)).find(|&id| id >= start);
        }
        let set = &entry.sets[index % PAGE * words..][..words];
        let mut ahead = u64::MAX << (start % 64);
        (start as usize / 64..words).find_map(|word| {
            let bits = set[word] & std::mem::replace(&mut ahead, u64::MAX);
            (bits != 0).then(|| word as TypeId * 64 + bits.trailing_zeros())
        })
    }

    pub(super) fn shrink(&mut self) {
        let last = self.entries.iter().rposition(|entry| entry.type_count != 0);
        self.entries.truncate(last.map_or(0, |last| last + 1));
        self.entries.shrink();
    }

    pub(super) fn mirror(&mut self, source: &Self) -> Result {
        self.entries.truncate(source.entries.len());
        self.cover(source.entries.len())?;
        for (entry, original) in self.entries.iter_mut().zip(source.entries.iter()) {
            entry.sets.assign(&original.sets)?;
            (entry.type_count, entry.listed) = (original.type_count, original.listed);
            entry.filter = original.filter;
        }
        Ok(())
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let sets = self.entries.iter().map(|entry| entry.sets.allocated_bytes());
        self.entries.allocated_bytes() + sets.sum::<usize>()
    }
}
