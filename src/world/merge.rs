//! Moving an image's entities into a world that is in use, as new ones.

use super::{Image, LINKS, MAX_SPAWN_TYPES, World};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, require};
use crate::memory::{Buf, Heap, PAGE};
use crate::storage::{Contents, Layout};
use crate::value::{Move, ValueOps};

impl World<'_> {
    /// Makes an entity for each of the image's, with held slots for its components, and links them
    /// as `links` says (child, parent). Returns them by their index in the image, or makes none.
    pub(crate) fn place_image(
        &mut self,
        image: &Image,
        links: &[(Entity, Entity)],
        scratch: &Heap,
    ) -> Result<Buf<Entity>> {
        let pinned = |&(id, _): &(TypeId, ValueOps)| self.info(id).is_order_pinned();
        require(!image.built.iter().any(pinned), Error::Busy)?;
        let mut made = Buf::new(scratch);
        made.grow_to(image.contents.entities.block_count() * PAGE, || Entity::NULL)?;
        let mut types = Buf::new(scratch);
        types.reserve_total(image.built.len())?;
        let placed = self.place_each(&image.contents, &mut types, &mut made).and_then(|()| {
            image.built.iter().try_for_each(|&(id, _)| self.make_room_for(&image.contents, id))?;
            links.iter().try_for_each(|(child, parent)| {
                self.set_parent(made[child.index()], made[parent.index()], Entity::NULL)
            })
        });
        placed.inspect_err(|_| self.unplace(&made))?;
        Ok(made)
    }

    fn place_each(
        &mut self,
        source: &Contents,
        types: &mut Buf<TypeId>,
        made: &mut [Entity],
    ) -> Result {
        for index in (0..made.len()).filter(|&index| source.entities.at(index).is_some()) {
            types.clear();
            source.types_at(index).filter(|&id| id != LINKS).for_each(|id| types.push_reserved(id));
            let (kind, rest) = types.split_at(types.len().min(MAX_SPAWN_TYPES));
            let entity = self.spawn_reserve(kind, drop)?;
            made[index] = entity;
            self.end_building(entity, kind)?;
            for &id in rest {
                self.reserve(entity, id)?;
                self.end_building(entity, &[id])?;
            }
            for &id in types.iter().filter(|&&id| source.storage(id).is_disabled(index)) {
                self.storage_mut(id).prepare_disable(entity.index())?;
            }
        }
        Ok(())
    }

    fn make_room_for(&mut self, source: &Contents, id: TypeId) -> Result {
        let storage = self.storage(id);
        let (needed, capacity) =
            (storage.len() + source.storage(id).len(), storage.packed.capacity());
        if storage.is_packed() && needed > capacity {
            let old = self.storage_mut(id).packed.replace_array(needed.max(capacity * 2))?;
            self.move_values_from(id, old);
        }
        Ok(())
    }

    /// Undoes `place_image`.
    pub(crate) fn unplace(&mut self, made: &[Entity]) {
        for &entity in made.iter().rev().filter(|&&entity| entity != Entity::NULL) {
            let mut start = LINKS + 1;
            while let Some(id) = self.contents.next_type(entity.index(), start) {
                self.free_building_site(id, entity.index());
                start = id + 1;
            }
            while let Some(child) = self.first_child_of(entity) {
                self.unlink(child);
            }
            self.destroy(entity).expect("an entity without components has no hooks");
        }
    }

    /// Moves the image's components into the slots that `place_image` held, and shows them.
    /// `mover_of` gives a type's way of moving.
    ///
    /// # Safety
    /// `made` is what `place_image` returned, and each mover moves values of its type.
    pub(crate) unsafe fn move_image_in(
        &mut self,
        image: &mut Image,
        made: &[Entity],
        mover_of: impl Fn(TypeId, ValueOps) -> ValueOps,
    ) {
        for &(id, ops) in image.built.iter() {
            let (source, mover) = (image.contents.storage(id), mover_of(id, ops));
            let move_in = |index: usize| {
                let entity = made[index];
                if source.layout != Layout::Tag {
                    let to = self.storage(id).building_site(entity.index());
                    let moved = Move { from: source.value(index), to, count: 1 };
                    // SAFETY: a built value that is forgotten below, and the slot held for it.
                    self.call_out_frozen(|| unsafe { mover.relocate(moved) });
                }
                self.install(entity, &[id]).expect("room was made");
                self.set_enabled(entity, id, !source.is_disabled(index)).expect("room was made");
            };
            if source.is_packed() {
                source.packed.entities().iter().map(|entity| entity.index()).for_each(move_in);
            } else {
                source.live_indices().for_each(move_in);
            }
        }
        image.forget_values();
    }
}
