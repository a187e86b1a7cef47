//! Which types occur in each block, so that destroying an entity need not ask every type.

use super::{Column, Flags, Store, TypeId, Validity, invariant};
use crate::base::{Buf, Heap, PAGE, Result, ones};

/// A block with more types than this is crowded, and keeps a set of types for each entity.
const LISTED: usize = 15;

struct Entry {
    /// The number of types with an open page here.
    type_count: u16,
    /// Those types by rank, unless the block is crowded.
    listed: [u16; LISTED],
    /// In a crowded block, an equal number of words for each entity, with a bit for each rank that
    /// it occupies. Otherwise empty.
    sets: Buf<u64>,
}

impl Entry {
    #[inline(always)]
    fn words_per_entity(&self) -> usize {
        self.sets.len() / PAGE
    }

    #[inline(always)]
    fn set(&mut self, index: usize, rank: u16, present: bool) {
        let at = index % PAGE * self.words_per_entity() + usize::from(rank / 64);
        self.sets[at] = self.sets[at] & !(1 << (rank % 64)) | u64::from(present) << (rank % 64);
    }

    /// Makes each entity's set long enough for `rank`.
    fn widen(&mut self, rank: u16) -> Result {
        let old_words = self.words_per_entity();
        if usize::from(rank / 64) >= old_words {
            let words = usize::from(rank / 64 + 1).max(old_words + old_words / 2);
            let mut sets = Buf::new(self.sets.heap());
            sets.grow_to(words * PAGE, || 0)?;
            for (set, old) in sets.chunks_mut(words).zip(self.sets.chunks(old_words.max(1))) {
                set[..old_words].copy_from_slice(old);
            }
            self.sets = sets;
        }
        Ok(())
    }

    /// Enters all that a column occupies in a crowded block.
    fn enter(&mut self, block: usize, column: &mut Column) {
        column.mark_crowded(block);
        column.occupied_in(block).offsets().for_each(|offset| self.set(offset, column.rank, true));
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
        let fresh = || Entry { type_count: 0, listed: [0; LISTED], sets: Buf::new(&heap) };
        self.entries.grow_to(block_count, fresh)
    }

    /// Records the page that was just opened for `id`. A failure changes nothing.
    pub(super) fn add_type(&mut self, block: usize, id: TypeId, columns: &mut [Column]) -> Result {
        self.cover(block + 1)?;
        let (entry, id) = (&mut self.entries[block], id as u16);
        debug_assert!(!columns[usize::from(id) - 1].flags.contains(Flags::DORMANT));
        let rank = |id: u16| columns[usize::from(id) - 1].rank;
        let count = usize::from(entry.type_count);
        if !entry.sets.is_empty() {
            entry.widen(rank(id))?;
            entry.enter(block, &mut columns[usize::from(id) - 1]);
        } else if count == LISTED {
            entry.widen(rank(id).max(rank(entry.listed[LISTED - 1])))?;
            for id in entry.listed.into_iter().chain([id]) {
                entry.enter(block, &mut columns[usize::from(id) - 1]);
            }
        } else {
            let position = entry.listed[..count].partition_point(|&it| rank(it) < rank(id));
            entry.listed.copy_within(position..count, position + 1);
            entry.listed[position] = id;
        }
        entry.type_count += 1;
        Ok(())
    }

    pub(super) fn remove_type(&mut self, block: usize, id: TypeId) {
        let entry = &mut self.entries[block];
        let count = usize::from(entry.type_count);
        if entry.sets.is_empty() {
            let position = entry.listed.iter().position(|&it| TypeId::from(it) == id);
            let position = position.expect("the type is listed");
            entry.listed.copy_within(position + 1..count, position);
        } else if count == 1 {
            entry.sets.take();
        }
        entry.type_count -= 1;
    }

    /// For crowded blocks only.
    #[inline]
    pub(super) fn set(&mut self, index: usize, rank: u16, present: bool) {
        self.entries[index / PAGE].set(index, rank, present);
    }

    /// Forgets a column's pages.
    pub(super) fn remove_column(&mut self, id: TypeId, column: &Column) {
        for (block, live) in column.live_pages() {
            if self.is_crowded(block) {
                live.indices(block).for_each(|index| self.set(index, column.rank, false));
            }
            self.remove_type(block, id);
        }
    }

    #[inline(always)]
    pub(super) fn is_crowded(&self, block: usize) -> bool {
        self.entries.get(block).is_some_and(|entry| !entry.sets.is_empty())
    }

    /// The types of a block by rank, or none if it is crowded.
    #[inline(always)]
    pub(super) fn listed(&self, block: usize) -> &[u16] {
        let entry = self.entries.get(block).filter(|entry| entry.sets.is_empty());
        entry.map_or(&[], |entry| &entry.listed[..usize::from(entry.type_count).min(LISTED)])
    }

    /// The ranks from `start` up that an index of a crowded block occupies.
    #[inline(always)]
    fn ranks(&self, index: usize, start: usize) -> impl Iterator<Item = usize> {
        let set = self.entries.get(index / PAGE).map_or(&[][..], |entry| {
            &entry.sets[index % PAGE * entry.words_per_entity()..][..entry.words_per_entity()]
        });
        (start / 64..set.len()).flat_map(move |word| {
            let ahead = u64::MAX << start.saturating_sub(word * 64);
            ones(set[word] & ahead).map(move |bit| word * 64 + bit)
        })
    }

    pub(super) fn shrink(&mut self) {
        let last = self.entries.iter().rposition(|entry| entry.type_count != 0);
        self.entries.truncate(last.map_or(0, |last| last + 1));
        self.entries.shrink();
        self.entries.iter_mut().for_each(|entry| entry.sets.shrink());
    }

    pub(super) fn copy_from(&mut self, source: &Self) -> Result {
        self.entries.truncate(source.entries.len());
        self.cover(source.entries.len())?;
        for (entry, original) in self.entries.iter_mut().zip(source.entries.iter()) {
            entry.sets.assign(&original.sets)?;
            (entry.type_count, entry.listed) = (original.type_count, original.listed);
        }
        Ok(())
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let sets = self.entries.iter().map(|entry| entry.sets.allocated_bytes());
        self.entries.allocated_bytes() + sets.sum::<usize>()
    }
}

/// Some of an entity's types, by rank. It borrows nothing, so callbacks can run meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct TypeList {
    ids: [u16; LISTED + 1],
    len: usize,
    /// The flags that any of them had.
    flags: Flags,
    next_rank: Option<usize>,
}

impl TypeList {
    #[inline(always)]
    pub(crate) fn ids(&self) -> impl Iterator<Item = TypeId> {
        self.ids[..self.len].iter().map(|&id| id.into())
    }

    /// Where to go on, if the entity may have more.
    #[inline(always)]
    pub(crate) fn next_rank(&self) -> Option<usize> {
        self.next_rank
    }

    /// Whether the entity may have a type with one of these flags.
    #[inline(always)]
    pub(crate) fn may_have(&self, flags: Flags) -> bool {
        self.flags.intersects(flags) || self.next_rank.is_some()
    }
}

impl Store {
    /// The types that `index` might occupy, by rank.
    fn candidates(&self, index: usize) -> impl Iterator<Item = TypeId> {
        let listed = self.directory.listed(index / PAGE).iter().map(|&id| id.into());
        listed.chain(self.directory.ranks(index, 0).map(|rank| self.by_rank[rank]))
    }

    /// The types of an entity's components, by rank.
    pub(crate) fn types_at(&self, index: usize) -> impl Iterator<Item = TypeId> {
        self.candidates(index).filter(move |&id| self.column(id).is_live(index))
    }

    #[cold]
    pub(super) fn first_claimed(&self, index: usize) -> Option<TypeId> {
        self.candidates(index).find(|&id| self.column(id).claim(index).is_some())
    }

    /// As many of `types_at` as a list holds. `rank` is zero, or the last list's `next_rank`.
    #[inline]
    pub(crate) fn types_from(&self, index: usize, rank: usize) -> TypeList {
        let mut list = TypeList { ids: [0; _], len: 0, flags: Flags::empty(), next_rank: None };
        let offer = |list: &mut TypeList, id: TypeId| {
            let column = self.column(id);
            let is_live = column.is_live(index);
            list.ids[list.len % (LISTED + 1)] = id as u16;
            list.len += usize::from(is_live);
            list.flags |= std::hint::select_unpredictable(is_live, column.flags, Flags::empty());
        };
        if self.directory.is_crowded(index / PAGE) {
            for rank in self.directory.ranks(index, rank) {
                if list.len == list.ids.len() {
                    list.next_rank = Some(rank);
                    break;
                }
                offer(&mut list, self.by_rank[rank]);
            }
        } else if rank == 0 {
            self.directory.listed(index / PAGE).iter().for_each(|&id| offer(&mut list, id.into()));
        }
        list
    }

    pub(super) fn validate_directory(&self) -> Validity {
        let (mut pages, mut crowded_slots) = (0, 0);
        for (id, column) in (1..).zip(self.columns.iter()) {
            for block in column.open_pages().members() {
                let is_crowded = self.directory.is_crowded(block);
                let knows = column.page(block).is_some_and(|page| page.crowded == is_crowded);
                invariant(knows, "a page knows whether its block is crowded")?;
                let is_listed = is_crowded || self.directory.listed(block).contains(&id);
                invariant(is_listed, "a block lists the types with a page in it")?;
                pages += 1;
                for index in column.occupied_in(block).indices(block).filter(|_| is_crowded) {
                    let found = self.directory.ranks(index, column.rank()).next();
                    invariant(found == Some(column.rank()), "an entity's set has its types")?;
                    crowded_slots += 1;
                }
            }
        }
        let entries = || self.directory.entries.iter();
        let counted: usize = entries().map(|entry| usize::from(entry.type_count)).sum();
        invariant(counted == pages, "a block counts its types")?;
        let bits: u32 = entries().flat_map(|it| it.sets.iter()).map(|it| it.count_ones()).sum();
        invariant(bits == crowded_slots, "an entity's set has no other types")?;
        let is_by_rank = |block| {
            self.directory.listed(block).is_sorted_by_key(|&id| self.column(id.into()).rank)
        };
        invariant((0..entries().len()).all(is_by_rank), "a block lists its types by rank")
    }
}
