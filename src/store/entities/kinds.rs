//! The component sets that entities were spawned with, and the blocks that each set owns.

use std::hint::black_box;

use crate::base::{BitSet, Buf, Error, HASH_FACTOR, Heap, Result, Table, require, sort_by_key};
use crate::store::{Entity, MAX_TYPES, TypeId};

pub(crate) type KindId = usize;

/// The kind of entities made with no components. Its blocks are shared with small kinds.
pub(crate) const BARE: KindId = 0;

/// A kind gets blocks of its own once it has this many living entities.
pub(super) const MAX_IN_SHARED_BLOCKS: usize = 16;

/// The order of types that come sorted.
const SORTED: u64 = 0xFEDC_BA98_7654_3210;
/// The most types that an order has room for.
const MAX_ORDERED: usize = 16;

pub(super) struct Kind {
    /// Sorted.
    pub(super) types: Buf<TypeId>,
    /// For each type of the last spawn, four bits with its position in `types`. No two are the same.
    last_order: u64,
    pub(super) blocks_with_room: BitSet,
    pub(super) block_count: usize,
    /// Entities placed in `BARE`'s blocks. Dead ones are dropped at the next spawn, so that
    /// destroying an entity need not know its kind.
    pub(super) in_shared_blocks: Buf<Entity>,
}

impl Kind {
    fn new(heap: &Heap) -> Self {
        let (types, in_shared_blocks) = (Buf::new(heap), Buf::new(heap));
        Self {
            types,
            last_order: SORTED,
            blocks_with_room: BitSet::new(heap),
            block_count: 0,
            in_shared_blocks,
        }
    }

    /// Whether these are its types, in the order in which they last came.
    #[inline(always)]
    fn is_listed_as(&self, types: &[TypeId]) -> bool {
        let mut order = self.last_order;
        types.len() <= MAX_ORDERED
            && types.iter().all(|id| {
                let position = order as usize % MAX_ORDERED;
                order >>= 4;
                self.types.get(position) == Some(id)
            })
    }
}

pub(super) struct Kinds {
    pub(super) all: Buf<Kind>,
    by_hash: Table<KindId>,
    /// The types that a loaded save's kinds have and the world lacks. Their ids follow `MAX_TYPES`.
    awaited: Buf<AwaitedRecord>,
    labels: Buf<u8>,
}

/// How a save names a type: by its declared name, or else as one of those that are spelled alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SavedName<'a> {
    pub(crate) label: &'a [u8],
    /// For a type without a name, what tells it from others with the same label.
    pub(crate) ordinal: Option<usize>,
}

#[derive(Clone, Copy)]
struct AwaitedRecord {
    label: (usize, usize),
    ordinal: Option<usize>,
    resolved: Option<TypeId>,
}

/// The same for every order of `types`. It is even if all the ids are below 64, and then stands
/// for that set alone.
#[inline(always)]
fn hash(types: &[TypeId]) -> u64 {
    let (mut set, mut all) = (0u64, 0);
    for &id in types {
        set |= 1 << (id % 64);
        all |= id;
        // Keeps a loop over a few ids from being vectorised, which costs more than it saves.
        if all >= 64 {
            return hash_of_large_ids(types);
        }
    }
    // Tables look mostly at the low half. No kind has type 0, whose bit stays clear.
    if set & 1 == 0 { set ^ set >> 32 & !1 } else { 1 }
}

#[inline(never)]
fn hash_of_large_ids(types: &[TypeId]) -> u64 {
    let scatter = |id: &TypeId| {
        // The caller has just written the ids one by one. A wider read would wait for all its writes.
        let product = u64::from(black_box(*id)).wrapping_mul(HASH_FACTOR);
        product ^ product >> 29
    };
    types.iter().map(scatter).fold(0, u64::wrapping_add) | 1
}

fn has_all(types: &[TypeId], wanted: &[TypeId]) -> bool {
    // Where each is found is a toss-up, so the search does not stop there.
    wanted.iter().all(|id| types.iter().fold(false, |found, other| found | (other == id)))
}

impl Kinds {
    pub(super) fn new(heap: &Heap) -> Result<Self> {
        let mut all = Buf::new(heap);
        all.push(Kind::new(heap))?;
        Ok(Self { all, by_hash: Table::new(heap), awaited: Buf::new(heap), labels: Buf::new(heap) })
    }

    pub(super) fn find(&self, types: &[TypeId]) -> Option<KindId> {
        let key = hash(types);
        self.by_hash
            .find(key, |&kind| {
                let known = &self.all[kind].types;
                known.len() == types.len() && (key & 1 == 0 || has_all(types, known))
            })
            .copied()
    }

    #[inline(always)]
    pub(super) fn find_or_add(&mut self, types: &[TypeId]) -> Result<KindId> {
        if types.is_empty() {
            return Ok(BARE);
        }
        let key = hash(types);
        let is_known = |&kind: &KindId| {
            let kind = &self.all[kind];
            kind.types.len() == types.len() && (key & 1 == 0 || kind.is_listed_as(types))
        };
        match self.by_hash.find(key, is_known) {
            Some(&kind) => Ok(kind),
            None => self.search_or_add(types),
        }
    }

    /// For types that are no kind yet, or come in another order than last time.
    #[inline(never)]
    fn search_or_add(&mut self, types: &[TypeId]) -> Result<KindId> {
        let id = self.find(types).map_or_else(|| self.add(types), Ok)?;
        let kind = &mut self.all[id];
        if types.len() <= MAX_ORDERED {
            let position = |id| kind.types.binary_search(id).expect("it has them all") as u64;
            let rest = SORTED.unbounded_shr(4 * types.len() as u32);
            kind.last_order = types.iter().rev().fold(rest, |order, id| order << 4 | position(id));
        }
        Ok(id)
    }

    #[cold]
    #[inline(never)]
    fn add(&mut self, types: &[TypeId]) -> Result<KindId> {
        let mut kind = Kind::new(self.all.heap());
        kind.types.extend(types)?;
        sort_by_key(&mut kind.types, |&item| item);
        require(kind.types.windows(2).all(|pair| pair[0] != pair[1]), Error::AlreadyPresent)?;
        self.all.reserve(1)?;
        self.by_hash.insert(hash(types), self.all.len())?;
        self.all.push_reserved(kind);
        Ok(self.all.len() - 1)
    }

    /// Adds a kind from a save. If `types` is not a new set, no spawn will ever find the kind.
    pub(super) fn add_saved(&mut self, types: &[TypeId]) -> Result<KindId> {
        let next = self.all.len();
        match self.find_or_add(types) {
            Ok(kind) if kind == next => Ok(kind),
            Ok(_) | Err(Error::AlreadyPresent) => {
                self.all.push(Kind::new(self.all.heap())).map(|()| next)
            }
            Err(error) => Err(error),
        }
    }

    /// Becomes a copy of `source`, reusing buffers. After a failure it is fit only for another try.
    pub(super) fn copy_from(&mut self, source: &Self) -> Result {
        let heap = self.all.heap().clone();
        self.by_hash.clear();
        self.by_hash.reserve(source.by_hash.len())?;
        self.awaited.assign(&source.awaited)?;
        self.labels.assign(&source.labels)?;
        self.all.truncate(source.all.len());
        self.all.grow_to(source.all.len(), || Kind::new(&heap))?;
        for (kind, original) in self.all.iter_mut().zip(source.all.iter()) {
            kind.types.assign(&original.types)?;
            kind.blocks_with_room.assign(&original.blocks_with_room)?;
            kind.in_shared_blocks.assign(&original.in_shared_blocks)?;
            kind.block_count = original.block_count;
        }
        self.index_again();
        Ok(())
    }

    /// For kinds that were copied from another world. A type without an id in `ids` is awaited
    /// under its name, and one without that either leaves its kinds to no spawn.
    pub(super) fn renumber<'a>(
        &mut self,
        ids: &[TypeId],
        name_of: &dyn Fn(TypeId) -> Option<SavedName<'a>>,
    ) -> Result {
        let mut ids = Buf::from_slice(self.all.heap(), ids)?;
        for kind in 0..self.all.len() {
            for position in 0..self.all[kind].types.len() {
                let old = self.all[kind].types[position];
                let Some(id) = ids.get_mut(old as usize) else { continue };
                if *id == 0
                    && let Some(name) = name_of(old)
                {
                    *id = self.add_awaited(name)?;
                }
                self.all[kind].types[position] = *id;
            }
            let types = &mut self.all[kind].types;
            sort_by_key(types, |&id| id);
            types.truncate(if types.first() == Some(&0) { 0 } else { usize::MAX });
        }
        self.index_again();
        Ok(())
    }

    /// Fills the table, which has room. Of two kinds with the same types, the later is never found.
    fn index_again(&mut self) {
        self.by_hash.clear();
        for id in 0..self.all.len() {
            let types = &self.all[id].types;
            if types.windows(2).any(|pair| pair[0] == pair[1]) || self.find(types).is_some() {
                self.all[id].types.clear();
            } else if !types.is_empty() {
                self.by_hash.insert_reserved(hash(types), id);
            }
        }
    }

    /// `kept` is rising, and gives the new numbers.
    pub(super) fn keep_only(&mut self, kept: &[KindId]) {
        kept.iter().enumerate().for_each(|(new, &old)| self.all.swap(new, old));
        self.all.truncate(kept.len());
        self.all.shrink();
        self.index_again();
        self.by_hash.shrink();
    }

    pub(super) fn awaited(&self, id: TypeId) -> Option<SavedName<'_>> {
        let record = self.awaited.get((id as usize).checked_sub(MAX_TYPES + 1)?)?;
        let (start, end) = record.label;
        Some(SavedName { label: &self.labels[start..end], ordinal: record.ordinal })
    }

    pub(super) fn add_awaited(&mut self, awaited: SavedName) -> Result<TypeId> {
        let label = (self.labels.len(), self.labels.len() + awaited.label.len());
        self.labels.extend(awaited.label)?;
        self.awaited.push(AwaitedRecord { label, ordinal: awaited.ordinal, resolved: None })?;
        Ok((MAX_TYPES + self.awaited.len()) as TypeId)
    }

    pub(super) fn resolve_awaited(&mut self, find: impl Fn(SavedName) -> Option<TypeId>) {
        let mut any = false;
        for position in 0..self.awaited.len() {
            if self.awaited[position].resolved.is_none() {
                let found = self.awaited((MAX_TYPES + 1 + position) as TypeId).and_then(&find);
                self.awaited[position].resolved = found;
                any |= found.is_some();
            }
        }
        if any {
            for kind in self.all.iter_mut() {
                for id in kind.types.iter_mut().filter(|id| **id as usize > MAX_TYPES) {
                    *id = self.awaited[*id as usize - MAX_TYPES - 1].resolved.unwrap_or(*id);
                }
                sort_by_key(&mut kind.types, |&id| id);
            }
            self.index_again();
        }
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let bytes = |kind: &Kind| {
            kind.types.allocated_bytes()
                + kind.blocks_with_room.allocated_bytes()
                + kind.in_shared_blocks.allocated_bytes()
        };
        self.all.iter().map(bytes).sum::<usize>()
            + self.all.allocated_bytes()
            + self.by_hash.allocated_bytes()
            + self.awaited.allocated_bytes()
            + self.labels.allocated_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_of_large_ids_is_one_kind_in_every_order() {
        let mut kinds = Kinds::new(&Heap::default()).unwrap();
        for len in 1..=MAX_ORDERED + 2 {
            let mut types = Vec::from_iter((65..).step_by(5).take(len));
            for turn in 0..2 * len {
                assert_eq!([(); 2].map(|()| kinds.find_or_add(&types)), [Ok(len); 2]);
                assert_eq!(kinds.all[len].is_listed_as(&types), len <= MAX_ORDERED);
                // Only this tells sets apart whose hashes are the same.
                let mut other = types.clone();
                other[turn % len] = if len == 1 { 61 } else { types[(turn + 1) % len] };
                assert!(!kinds.all[len].is_listed_as(&other));
                types.swap(turn % len, turn * 7 % len);
            }
        }
    }
}
