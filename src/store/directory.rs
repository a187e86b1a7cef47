//! Which types occur in each block, so that destroying an entity need not ask every type.

use std::mem::offset_of;

use super::teardown::Pages;
use super::{Column, Flags, Store, TypeId, Validity, invariant};
use crate::base::{Buf, Heap, PAGE, Result, ones};

/// A block with more types than this is crowded, and keeps a set of types for each entity.
pub(super) const LISTED: usize = 16;

/// What `destroy` reads comes first, and seldom passes two cache lines.
/// cbindgen:ignore
#[repr(C, align(64))]
struct Entry {
    /// The store's `layout_changes` for which `pages` is good. In a crowded block it is `NEVER`.
    pages_at: u64,
    /// A shortcut to the listed types' pages.
    pages: Pages,
    /// The number of types with an open page here.
    type_count: u16,
    /// Those types by rank, unless the block is crowded.
    listed: [u16; LISTED],
    /// In a crowded block, an equal number of words for each entity, with a bit for each rank that
    /// it occupies. Otherwise empty.
    sets: Buf<u64>,
}

const NEVER: u64 = u64::MAX;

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

    #[cold]
    fn find_pages(&mut self, block: usize, columns: &[Column], layout_changes: u64) {
        (self.pages, self.pages_at) = (Pages::NONE, layout_changes);
        for has_destructor in [false, true] {
            for &id in &self.listed[..usize::from(self.type_count)] {
                let column = &columns[usize::from(id) - 1];
                if column.flags.contains(Flags::DESTRUCTOR) == has_destructor {
                    self.pages.push(id.into(), column, block);
                }
            }
        }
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
        column.set_crowded(block, true);
        column.occupied_in(block).offsets().for_each(|offset| self.set(offset, column.rank, true));
    }
}

pub(super) struct Directory {
    entries: Buf<Entry>,
    /// Goes up when a page opens, and when an entry's `pages` are written or may have moved.
    rewrites: u64,
}

impl Directory {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { entries: Buf::new(heap), rewrites: 0 }
    }

    fn cover(&mut self, block_count: usize) -> Result {
        let heap = self.entries.heap().clone();
        let fresh = || Entry {
            type_count: 0,
            listed: [0; LISTED],
            sets: Buf::new(&heap),
            pages: Pages::NONE,
            pages_at: NEVER,
        };
        self.entries.grow_to(block_count, fresh)
    }

    /// Records the page that was just opened for `id`. A failure changes nothing.
    pub(super) fn add_type(&mut self, block: usize, id: TypeId, columns: &mut [Column]) -> Result {
        // The page may have taken the record of one that has closed, and is still in another block's list.
        self.rewrites += 1;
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
        (entry.type_count, entry.pages_at) = (entry.type_count + 1, NEVER);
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
        (entry.type_count, entry.pages_at) = (entry.type_count - 1, NEVER);
    }

    /// For crowded blocks only.
    #[inline(always)]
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

    /// An entity's set of ranks, which is empty unless its block is crowded.
    #[inline(always)]
    pub(super) fn set_of(&self, index: usize) -> &[u64] {
        self.entries.get(index / PAGE).map_or(&[], |entry| {
            &entry.sets[index % PAGE * entry.words_per_entity()..][..entry.words_per_entity()]
        })
    }

    /// Empties that set.
    #[inline(always)]
    pub(super) fn clear_set(&mut self, index: usize) {
        let Some(entry) = self.entries.get_mut(index / PAGE) else { return };
        match entry.words_per_entity() {
            // Most sets are one word, which is not worth a call.
            1 => entry.sets[index % PAGE] = 0,
            words => entry.sets[index % PAGE * words..][..words].fill(0),
        }
    }

    /// The ranks from `start` up that an index of a crowded block occupies.
    fn ranks(&self, index: usize, start: usize) -> impl Iterator<Item = usize> {
        let set = self.set_of(index);
        (start / 64..set.len()).flat_map(move |word| {
            let ahead = u64::MAX << start.saturating_sub(word * 64);
            ones(set[word] & ahead).map(move |bit| word * 64 + bit)
        })
    }

    /// For a directory that goes to another store, whose count of layout changes is its own.
    pub(super) fn forget_pages(&mut self) {
        self.entries.iter_mut().for_each(|entry| entry.pages_at = NEVER);
    }

    pub(super) fn shrink(&mut self) {
        let last = self.entries.iter().rposition(|entry| entry.type_count != 0);
        self.entries.truncate(last.map_or(0, |last| last + 1));
        self.entries.shrink();
        self.rewrites += 1;
        self.entries.iter_mut().for_each(|entry| entry.sets.shrink());
    }

    /// Forgets every page, and keeps the memory.
    pub(super) fn clear(&mut self) {
        for entry in self.entries.iter_mut() {
            entry.sets.clear();
            (entry.type_count, entry.pages_at) = (0, NEVER);
        }
    }

    pub(super) fn copy_from(&mut self, source: &Self) -> Result {
        self.entries.truncate(source.entries.len());
        self.rewrites += 1;
        self.cover(source.entries.len())?;
        for (entry, original) in self.entries.iter_mut().zip(source.entries.iter()) {
            entry.sets.assign(&original.sets)?;
            entry.pages_at = NEVER;
            (entry.type_count, entry.listed) = (original.type_count, original.listed);
        }
        Ok(())
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let sets = self.entries.iter().map(|entry| entry.sets.allocated_bytes());
        self.entries.allocated_bytes() + sets.sum::<usize>()
    }
}

/// Steps through an entity's types by rank. It looks ahead, so one may have gone by its turn.
#[derive(Clone, Copy)]
pub(crate) struct TypeWalk {
    index: usize,
    ids: [u16; LISTED],
    len: usize,
    next: usize,
}

impl TypeWalk {
    #[inline(always)]
    pub(crate) fn next(&mut self, store: &Store) -> Option<TypeId> {
        if self.next == LISTED {
            self.look_ahead(store, store.column(self.ids[LISTED - 1].into()).rank() + 1);
        }
        self.next += 1;
        (self.next <= self.len).then(|| self.ids[(self.next - 1) % LISTED].into())
    }

    #[inline(never)]
    fn look_ahead(&mut self, store: &Store, rank: usize) {
        (self.len, self.next) = (0, 0);
        let (index, directory) = (self.index, &store.directory);
        let mut offer = |id: TypeId| {
            let column = store.column(id);
            self.ids[self.len % LISTED] = id as u16;
            self.len += usize::from(column.rank() >= rank && column.is_live(index));
            (self.len < LISTED).then_some(())
        };
        if directory.is_crowded(index / PAGE) {
            directory.ranks(index, rank).try_for_each(|rank| offer(store.by_rank[rank]));
        } else {
            directory.listed(index / PAGE).iter().try_for_each(|&id| offer(id.into()));
        }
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

    #[inline(never)]
    pub(crate) fn first_claimed(&self, index: usize) -> Option<TypeId> {
        self.candidates(index).find(|&id| self.column(id).claim(index).is_some())
    }

    /// As `types_at`, for a caller that changes the store between two.
    #[inline(always)]
    pub(crate) fn walk_types(&self, index: usize) -> TypeWalk {
        let mut walk = TypeWalk { index, ids: [0; _], len: 0, next: 0 };
        walk.look_ahead(self, 0);
        walk
    }

    /// All of a block's pages, if it has a list of them that is up to date. Those with destructors come last,
    /// by rank. They are good while `pages_version` is the same.
    #[inline(always)]
    pub(super) fn known_pages(&self, block: usize) -> Option<*const Pages> {
        let entries = &self.directory.entries;
        let pages = entries.start().wrapping_add(block).wrapping_byte_add(offset_of!(Entry, pages));
        (entries.get(block)?.pages_at == self.layout_changes).then_some(pages.cast())
    }

    /// The same, once that list has been brought up to date. A block has none if it is crowded, or has
    /// never had a page.
    #[inline(always)]
    pub(super) fn listed_pages(&mut self, block: usize) -> Option<*const Pages> {
        if let Some(pages) = self.known_pages(block) {
            return Some(pages);
        }
        let entry = self.directory.entries.get_mut(block).filter(|entry| entry.sets.is_empty())?;
        entry.find_pages(block, &self.columns, self.layout_changes);
        self.directory.rewrites += 1;
        self.known_pages(block)
    }

    #[inline(always)]
    pub(super) fn pages_version(&self) -> u64 {
        self.layout_changes + self.directory.rewrites
    }

    pub(super) fn validate_directory(&self) -> Validity {
        let (mut pages, mut crowded_slots) = (0, 0);
        for (id, column) in (1..).zip(self.columns.iter()) {
            for block in column.used_pages().members().chain(column.parked_pages()) {
                let is_crowded = self.directory.is_crowded(block);
                let knows = column.page(block).is_some_and(|page| page.is_crowded() == is_crowded);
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
