//! Putting a staged save into its world: in place of what it has, or beside it.

use std::ffi::c_void;

use super::snapshot::vacant_contents;
use super::{Catalog, FieldKind, Staged};
use crate::entity::{Entities, Entity, TypeId};
use crate::error::{Error, Quoted, Result, Why, callback_result};
use crate::memory::{Buf, sort_by_key};
use crate::storage::Layout;
use crate::world::{Image, State, World};

/// The add hooks that a load owes, and the entities that a merge made.
pub(crate) struct Arrivals {
    hooks: Buf<(Entity, TypeId)>,
    /// Each one's handle in the save, and in the world.
    pub(crate) merged: Buf<(Entity, Entity)>,
    /// What the remove hooks of the old components said.
    outcome: Result,
}

impl Arrivals {
    /// Lists the hooks now, so that components which hooks add are not announced twice.
    fn new(state: &State, Staged { image, heap, .. }: &Staged) -> Result<Self> {
        let mut hooks = Buf::new(heap);
        for id in state.type_ids().filter(|&id| state.info(id).has_add_hooks()) {
            let indices = image.contents.storage(id).live_indices();
            let mut entities = indices.filter_map(|index| image.contents.entities.at(index));
            entities.try_for_each(|entity| hooks.push((entity, id)))?;
        }
        sort_by_key(&mut hooks, |&(entity, id)| (entity.index(), id));
        Ok(Self { hooks, merged: Buf::new(heap), outcome: Ok(()) })
    }

    /// Runs every add hook, whatever the others say.
    pub(crate) fn announce(&self, world: &mut World) -> Result {
        let announce = |&(entity, id): &(Entity, TypeId)| world.announce_adds(entity, &[id]);
        self.hooks.iter().map(announce).fold(self.outcome, Result::and)
    }
}

impl Staged {
    pub(crate) fn abandon(&mut self, world: &mut World, error: Error, why: &mut Why) -> Error {
        world.call_out_frozen(|| self.image.end_values());
        self.settings.explain(error, why)
    }
}

/// A failure leaves the world as it was.
pub(crate) fn replace(world: &mut World, staged: &mut Staged, why: &mut Why) -> Result<Arrivals> {
    let mut prepare = || {
        let mut vacant = vacant_contents(&staged.heap)?;
        world.prepare_switch(&mut staged.image, &mut vacant)?;
        Ok((vacant, Arrivals::new(world, staged)?))
    };
    let (mut vacant, mut arrivals) =
        prepare().map_err(|error| staged.abandon(world, error, why))?;
    staged.heap.lift_limit();
    arrivals.outcome = world.announce_switch();
    world.switch_to(&mut staged.image, &mut vacant);
    Ok(arrivals)
}

/// A failure leaves none of the new entities.
pub(crate) fn merge(
    world: &mut World,
    catalog: &Catalog,
    staged: &mut Staged,
    why: &mut Why,
) -> Result<Arrivals> {
    let mut prepare = || {
        check_movable(world, catalog, &staged.image, why)?;
        let mut arrivals = Arrivals::new(world, staged)?;
        arrivals.merged.reserve_total(staged.image.contents.entities.len())?;
        Ok((world.place_image(&staged.image, &staged.links, &staged.heap)?, arrivals))
    };
    let (made, mut arrivals) = prepare().map_err(|error| staged.abandon(world, error, why))?;
    if let Err((error, id)) = world.call_out_frozen(|| remap(&staged.image, catalog, &made)) {
        world.unplace(&made);
        let label = Quoted(world.info(id).label());
        let explanation =
            format_args!("type {label} failed to remap its entities: describe its fields");
        why.because(error, explanation);
        return Err(staged.abandon(world, error, why));
    }
    // SAFETY: the image was just placed, and every type was checked to have a way of moving.
    unsafe { world.move_image_in(&mut staged.image, &made, |id, ops| catalog.of(id).mover(ops)) };
    arrivals.hooks.iter_mut().for_each(|(entity, _)| *entity = made[entity.index()]);
    for saved in (0..made.len()).filter_map(|index| staged.image.contents.entities.at(index)) {
        arrivals.merged.push_reserved((saved, made[saved.index()]));
    }
    Ok(arrivals)
}

fn check_movable(state: &State, catalog: &Catalog, image: &Image, why: &mut Why) -> Result {
    let is_fixed = |&id: &TypeId| !catalog.of(id).mover(state.info(id).ops).is_movable();
    image.types().find(is_fixed).map_or(Ok(()), |id| {
        let label = Quoted(state.info(id).label());
        let explanation = format_args!("type {label} cannot be moved, which a merge needs");
        Err(why.because(Error::Unsupported, explanation))
    })
}

/// A merged save's entities, and the new ones by their index in the save.
struct EntityMap<'a> {
    saved: &'a Entities,
    made: &'a [Entity],
}

impl EntityMap<'_> {
    fn get(&self, saved: Entity) -> Entity {
        if self.saved.is_alive(saved) { self.made[saved.index()] } else { Entity::NULL }
    }

    /// # Safety
    /// `map` points at a live `EntityMap`.
    unsafe extern "C" fn get_for_host(saved: u64, map: *mut c_void) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { &*map.cast::<Self>() }.get(Entity(saved)).0
    }
}

/// Points each described reference at the new entity, or at nothing if the save lacks its own.
/// A failure comes with the type whose callback it was.
fn remap(
    image: &Image,
    catalog: &Catalog,
    made: &[Entity],
) -> std::result::Result<(), (Error, TypeId)> {
    let map = EntityMap { saved: &image.contents.entities, made };
    for id in image.types() {
        let (storage, description) = (image.contents.storage(id), catalog.of(id));
        let values = || storage.live_indices().map(|index| storage.value(index));
        for field in description.fields.iter().filter(|field| field.kind == FieldKind::Entity) {
            for value in values() {
                // SAFETY: the field lies inside a built value that only the image can reach.
                field.element_offsets().for_each(|offset| unsafe {
                    let reference = value.add(offset).cast::<Entity>();
                    reference.write_unaligned(map.get(reference.read_unaligned()));
                });
            }
        }
        if let Some(remap) = description.remap.filter(|_| storage.layout != Layout::Tag) {
            let context = (&raw const map).cast_mut().cast();
            // SAFETY: a built value of the callback's type, and the map outlives the call.
            let call = |value: *mut u8| unsafe {
                remap(value.cast(), Some(EntityMap::get_for_host), context, description.user)
            };
            values().map(call).try_for_each(callback_result).map_err(|error| (error, id))?;
        }
    }
    Ok(())
}
