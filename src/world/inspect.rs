//! Reading a world. Nothing here writes to it.

use super::{LINKS, State};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, require};
use crate::memory::PAGE;

/// Where the last `entity_at` ended, so that asking for positions in order takes linear time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Seek {
    /// The storage's `changed_at` for which the rest holds.
    pub(crate) changed_at: u64,
    pub(crate) position: usize,
    /// An entity index, or a place in a packed array that has holes.
    pub(crate) index: usize,
}

impl State {
    #[inline]
    pub(crate) fn get(&self, entity: Entity, id: TypeId) -> Result<*mut u8> {
        self.checked_type(id)?;
        match self.storage(id).get(entity) {
            Some(value) => Ok(value),
            None => self.entities().check(entity).and(Err(Error::Absent)),
        }
    }

    pub(crate) fn has(&self, entity: Entity, id: TypeId) -> Result<bool> {
        self.checked_type(id)?;
        self.entities().check(entity)?;
        Ok(self.storage(id).is_live(entity.index()))
    }

    pub(crate) fn is_enabled(&self, entity: Entity, id: TypeId) -> Result<bool> {
        self.get(entity, id)?;
        Ok(!self.storage(id).is_disabled(entity.index()))
    }

    pub(crate) fn types_of(&self, entity: Entity) -> Result<impl Iterator<Item = TypeId>> {
        self.entities().check(entity)?;
        let visible = move |&id: &TypeId| id != LINKS && self.storage(id).is_live(entity.index());
        Ok(self.contents.types_at(entity.index()).filter(visible))
    }

    /// The entity at a position: in array order for a packed type, else in index order.
    pub(crate) fn entity_at(&self, id: TypeId, position: usize, seek: &mut Seek) -> Result<Entity> {
        self.checked_type(id)?;
        let storage = self.storage(id);
        require(position < storage.len(), Error::OutOfRange)?;
        let resumes = seek.changed_at == storage.changed_at && seek.position <= position;
        let (mut start, mut skip) =
            if resumes { (seek.index, position - seek.position) } else { (0, position) };
        if storage.is_packed() {
            let entities = storage.packed.entities();
            if entities.len() == storage.len() {
                return Ok(entities[position]);
            }
            let mut visible =
                (start..entities.len()).filter(|&at| storage.get(entities[at]).is_some());
            let index = visible.nth(skip).ok_or(Error::InvalidArgument)?;
            *seek = Seek { changed_at: storage.changed_at, position, index };
            return Ok(entities[index]);
        }
        let index = loop {
            let index = storage.next_live(start).ok_or(Error::InvalidArgument)?;
            if skip == 0 {
                break index;
            }
            let live = storage.live_in(index / PAGE);
            let whole_page = live.first() == Some(index % PAGE) && live.count() <= skip;
            skip -= if whole_page { live.count() } else { 1 };
            start = if whole_page { (index / PAGE + 1) * PAGE } else { index + 1 };
        };
        *seek = Seek { changed_at: storage.changed_at, position, index };
        self.entities().at(index).ok_or(Error::InvalidArgument)
    }

    /// A packed type's values and entities. While it has holes, they are not contiguous.
    pub(crate) fn packed_arrays(&self, id: TypeId) -> Result<(*mut u8, &[Entity])> {
        let storage = self.packed_storage(id)?;
        require(storage.packed.entities().len() == storage.len(), Error::Busy)?;
        Ok((storage.packed.slot(0), storage.packed.entities()))
    }

    /// The bytes that hold entities and components, with their bookkeeping.
    pub(crate) fn allocated_bytes(&self) -> usize {
        self.contents.allocated_bytes()
            + self.births.allocated_bytes()
            + self.types.allocated_bytes()
            + self.keys.allocated_bytes()
            + self.identities.allocated_bytes()
            + self.building.allocated_bytes()
            + self.watches.allocated_bytes()
    }
}
