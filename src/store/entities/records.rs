//! What decides the handles that come next, as a save reads and rebuilds it.

use super::kinds::MAX_IN_SHARED_BLOCKS;
use super::{ADOPTABLE_AT, BARE, Entities, KindId, SavedName, UNOWNED};
use crate::base::{Error, Mask, PAGE, Result, require};
use crate::store::{Entity, TypeId};

impl Entities {
    pub(crate) fn first_generation(&self) -> u32 {
        self.first_generation
    }

    pub(crate) fn set_first_generation(&mut self, generation: u32) {
        assert!(generation != 0);
        self.first_generation = generation;
    }

    pub(crate) fn kind_count(&self) -> usize {
        self.kinds.all.len()
    }

    /// Whether the kind is in any way different from one that was never spawned.
    pub(crate) fn is_kind_in_use(&self, kind: KindId) -> bool {
        kind == BARE
            || self.kinds.all[kind].block_count != 0
            || self.in_shared_blocks(kind).next().is_some()
    }

    pub(crate) fn types_of_kind(&self, kind: KindId) -> &[TypeId] {
        &self.kinds.all[kind].types
    }

    pub(crate) fn in_shared_blocks(&self, kind: KindId) -> impl Iterator<Item = Entity> {
        self.kinds.all[kind]
            .in_shared_blocks
            .iter()
            .copied()
            .filter(|&entity| self.is_alive(entity))
    }

    pub(crate) fn owner_of(&self, block: usize) -> Option<KindId> {
        Some(self.blocks[block].owner).filter(|&owner| owner != UNOWNED).map(|it| it as KindId)
    }

    pub(crate) fn is_adoptable(&self, block: usize) -> bool {
        self.adoptable.has(block)
    }

    /// The generation of each slot, or only one if they all have the same.
    pub(crate) fn generations_in(&self, block: usize) -> &[u32] {
        match self.generations(block) {
            Some(all) if all[1..] != all[..PAGE - 1] => all,
            Some(all) => &all[..1],
            None => std::slice::from_ref(&self.blocks[block].floor),
        }
    }

    /// What an id in a kind stands for, if it is no type of this world's yet.
    pub(crate) fn awaited(&self, id: TypeId) -> Option<SavedName<'_>> {
        self.kinds.awaited(id)
    }

    /// Gives an id, for use in kinds, to a type that a save names and the world lacks.
    pub(crate) fn append_awaited(&mut self, awaited: SavedName) -> Result<TypeId> {
        self.kinds.add_awaited(awaited)
    }

    /// Puts each awaited type that `find` knows by now into its kinds.
    pub(crate) fn resolve_awaited(&mut self, find: impl Fn(SavedName) -> Option<TypeId>) {
        self.kinds.resolve_awaited(find);
    }

    pub(in crate::store) fn renumber_types<'a>(
        &mut self,
        ids: &[TypeId],
        name_of: &dyn Fn(TypeId) -> Option<SavedName<'a>>,
    ) -> Result {
        self.kinds.renumber(ids, name_of)
    }

    pub(crate) fn append_kind(&mut self, types: &[TypeId]) -> Result<KindId> {
        self.kinds.add_saved(types)
    }

    /// `Corrupt` unless an entity lives at `index`, and the kind may have one more there.
    pub(crate) fn append_in_shared_block(&mut self, kind: KindId, index: usize) -> Result {
        let entity = self.at(index).ok_or(Error::Corrupt)?;
        let sharing = &mut self.kinds.all[kind].in_shared_blocks;
        require(
            sharing.len() < MAX_IN_SHARED_BLOCKS && !sharing.contains(&entity),
            Error::Corrupt,
        )?;
        sharing.push(entity)
    }

    /// Adds the next block, or says `Corrupt` if no calls could have left one like it. A slot of
    /// generation zero is retired.
    pub(crate) fn append_block(
        &mut self,
        alive: Mask,
        generations: &[u32; PAGE],
        owner: Option<KindId>,
        adoptable: bool,
    ) -> Result {
        let mut retired = Mask::EMPTY;
        if generations.iter().fold(false, |any, &generation| any | (generation == 0)) {
            (0..PAGE).filter(|&slot| generations[slot] == 0).for_each(|slot| retired.set(slot));
        }
        let (number, taken, in_use) = (self.started, alive | retired, alive.count() as u32);
        let has_room = taken != Mask::FULL;
        let possible = (alive & retired).is_empty()
            && owner.is_some() == (in_use != 0)
            && owner.is_none_or(|kind| kind < self.kind_count())
            && (!adoptable || has_room && (1..=ADOPTABLE_AT).contains(&in_use));
        require(possible, Error::Corrupt)?;

        self.prepare_block(number)?;
        *self.generations_mut(number) = *generations;
        self.views[number].alive = alive.0;
        (self.blocks[number].taken, self.blocks[number].in_use) = (taken, in_use);
        self.started += 1;
        self.alive += in_use as usize;
        if let Some(owner) = owner {
            self.kinds.all[owner].blocks_with_room.cover(number + 1)?;
            self.hand_over(number, owner);
            if !has_room {
                self.kinds.all[owner].blocks_with_room.remove(number);
            }
        } else if has_room {
            self.unowned.insert(number);
        }
        if adoptable {
            self.adoptable.insert(number);
        }
        self.drop_equal_generations(number);
        Ok(())
    }
}
