//! Giving many entities a component at once, in contents that nobody uses yet.

use super::{Contents, Storage};
use crate::entity::{Entity, TypeId};
use crate::error::Result;
use crate::memory::{Mask, PAGE};

impl Contents {
    /// Gives living entities of one block a live slot each, with nothing built in it. The type is
    /// not packed, and has nothing in the block.
    pub(crate) fn fill_page(&mut self, id: TypeId, block: usize, mut indices: Mask) -> Result {
        let of_its_kind = |kind| self.entities.types_of_kind(kind).binary_search(&id).is_ok();
        let expected =
            indices.count() * 4 >= PAGE || self.entities.owner_of(block).is_some_and(of_its_kind);
        while let Some(offset) = indices.first() {
            self.occupy(id, block * PAGE + offset, expected)?;
            self.storage_mut(id).show(block * PAGE + offset);
            indices.unset(offset);
            if self.storage_mut(id).fill_at_once(block, indices) {
                break;
            }
        }
        Ok(())
    }

    /// Gives a living entity the next slot of a packed array that has room, with nothing built.
    pub(crate) fn append_packed(&mut self, id: TypeId, entity: Entity) -> Result {
        self.occupy(id, entity.index(), false)?;
        let storage = self.storage_mut(id);
        let (_nothing_to_move, ticket) = storage.enqueue_packed(entity);
        storage.tickets.release(ticket);
        storage.show(entity.index());
        Ok(())
    }

    /// Adds an empty storage for each type that `model` has and this lacks.
    pub(crate) fn cover_types_of(&mut self, model: &Self) -> Result {
        self.storages.reserve_total(model.storages.len())?;
        for original in &model.storages[self.storages.len()..] {
            let mut storage = Storage::new(self.storages.heap(), original.shape, original.layout)?;
            storage.publish();
            self.storages.push_reserved(storage);
        }
        Ok(())
    }

    /// Takes the pages of `original` out of a directory that was mirrored with them.
    pub(super) fn unlist(&mut self, id: TypeId, original: &Storage) {
        for block in original.open_pages().members() {
            if original.page(block).is_some_and(|page| page.crowded) {
                for offset in original.live_in(block).offsets() {
                    self.directory.set(block * PAGE + offset, id, false);
                }
            }
            self.directory.remove_type(block, id);
        }
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.storages.iter().map(Storage::allocated_bytes).sum::<usize>() + self.bookkeeping_bytes()
    }
}
