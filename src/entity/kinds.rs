//! The component sets that entities were spawned with, and the blocks that each set owns.

use super::{Entity, TypeId};
use crate::error::{Error, Result, require};
use crate::memory::{BitSet, Buf, HASH_FACTOR, Heap, Table, sort_by_key};

pub(crate) type KindId = usize;

/// The kind of entities made with no components. Its blocks also take other kinds' strays.
pub(crate) const BARE: KindId = 0;

/// A kind gets blocks of its own once it has this many living entities.
pub(super) const MAX_STRAYS: usize = 16;

pub(super) struct Kind {
    /// Sorted.
    pub(super) types: Buf<TypeId>,
    pub(super) blocks_with_room: BitSet,
    pub(super) block_count: usize,
    /// Entities placed in `BARE`'s blocks. Dead ones are dropped at the next spawn, so that
    /// destroying an entity need not know its kind.
    pub(super) strays: Buf<Entity>,
}

impl Kind {
    fn new(heap: &Heap) -> Self {
        let (types, strays) = (Buf::new(heap), Buf::new(heap));
        Self { types, blocks_with_room: BitSet::new(heap), block_count: 0, strays }
    }
}

pub(super) struct Kinds {
    pub(super) all: Buf<Kind>,
    by_hash: Table<KindId>,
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
        let product = u64::from(*id).wrapping_mul(HASH_FACTOR);
        product ^ product >> 29
    };
    types.iter().map(scatter).fold(0, u64::wrapping_add) | 1
}

#[inline(never)]
fn has_all(types: &[TypeId], wanted: &[TypeId]) -> bool {
    wanted.iter().all(|id| types.iter().any(|other| other == id))
}

impl Kinds {
    pub(super) fn new(heap: &Heap) -> Result<Self> {
        let mut all = Buf::new(heap);
        all.push(Kind::new(heap))?;
        Ok(Self { all, by_hash: Table::new(heap) })
    }

    #[inline(always)]
    pub(super) fn find(&self, types: &[TypeId]) -> Option<KindId> {
        let key = hash(types);
        self.by_hash
            .find(key, |&kind| {
                let known = &self.all[kind].types;
                known.len() == types.len() && (key & 1 == 0 || has_all(types, known))
            })
            .copied()
    }

    pub(super) fn find_or_add(&mut self, types: &[TypeId]) -> Result<KindId> {
        if types.is_empty() {
            return Ok(BARE);
        }
        self.find(types).map_or_else(|| self.add(types), Ok)
    }

    #[cold]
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
    pub(super) fn mirror(&mut self, source: &Self) -> Result {
        let heap = self.all.heap().clone();
        self.by_hash.retain(|_, _| false);
        self.by_hash.reserve(source.by_hash.len())?;
        self.all.truncate(source.all.len());
        self.all.grow_to(source.all.len(), || Kind::new(&heap))?;
        for (id, (kind, original)) in self.all.iter_mut().zip(source.all.iter()).enumerate() {
            kind.types.assign(&original.types)?;
            kind.blocks_with_room.assign(&original.blocks_with_room)?;
            kind.strays.assign(&original.strays)?;
            kind.block_count = original.block_count;
            if !kind.types.is_empty() {
                self.by_hash.insert_reserved(hash(&kind.types), id);
            }
        }
        Ok(())
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let bytes = |kind: &Kind| {
            kind.types.allocated_bytes()
                + kind.blocks_with_room.allocated_bytes()
                + kind.strays.allocated_bytes()
        };
        self.all.iter().map(bytes).sum::<usize>()
            + self.all.allocated_bytes()
            + self.by_hash.allocated_bytes()
    }
}
