//! Creating, finding and destroying entities.

use std::ffi::c_void;

use super::boundary::{answer_as_leaf_or, change, change_into, inspect_into, leaf_or, returning};
use super::pointers::{array, check_array, put};
use super::{explaining, tsr_error, tsr_status, tsr_type, tsr_world};
use crate::base::{Error, Result};
use crate::edit::{MAX_SPAWN_TYPES, State, Target};
use crate::store::{DEFAULT_INDEX_LIMIT, Entity, MAX_ENTITIES};

/// An entity: its index in the low 32 bits, and its generation in the high 32.
pub type tsr_entity = u64;

/// The handle that is never an entity.
pub const TSR_NULL_ENTITY: tsr_entity = 0;

/// The most component types in one spawn or commit.
pub const TSR_MAX_SPAWN_TYPES: usize = 256;
const _: () = assert!(TSR_MAX_SPAWN_TYPES == MAX_SPAWN_TYPES);

/// Creates an entity without components.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_create(
    world: *mut tsr_world,
    entity: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        leaf_or(
            (world, entity, (), ()),
            |world| {
                !entity.is_null()
                    && world.store().create_as_leaf().map(|made| put(entity, made.0)).is_some()
            },
            |world, entity, (), ()| change_into(world, entity, |world| Ok(world.create()?.0)),
        )
    }
}

/// As `tsr_world_create`, and a little faster. It gives the null entity in place of a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_create_or_null(world: *mut tsr_world) -> tsr_entity {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        answer_as_leaf_or(
            (world, (), (), ()),
            #[inline(always)]
            |world| world.store().create_as_leaf().map(|made| made.0),
            |world, (), (), ()| {
                let mut made = 0;
                change_into(world, &raw mut made, |world| Ok(world.create()?.0));
                made
            },
        )
    }
}

/// What a world's `tsr_world_set_index_limit` starts at.
pub const TSR_DEFAULT_INDEX_LIMIT: usize = 1 << 24;
const _: () = assert!(TSR_DEFAULT_INDEX_LIMIT == DEFAULT_INDEX_LIMIT);

/// Creates an entity with this very handle, which may be one that was destroyed. Later creates still
/// never repeat a handle. A living entity at its index gives `TSR_ERR_ALREADY_PRESENT`, and an index
/// that is past the limit, or retired, `TSR_ERR_LIMIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_create_at(world: *mut tsr_world, handle: u64) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.create_at(Entity(handle))) }
}

/// Keeps `count` indices from `first` on for `tsr_world_create_at`: no other call gives them to a new
/// entity. Entities that have one already stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_reserve_indices(
    world: *mut tsr_world,
    first: usize,
    count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().reserve_indices(first, count)) }
}

/// Has those two calls refuse indices from `limit` up, unless the world has grown that far. It is at
/// most 2^31. A world takes about two bytes for each index below the highest that it has used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_index_limit(
    world: *mut tsr_world,
    limit: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().set_index_limit(limit)) }
}

/// Creates `count` entities without components, or none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_create_many(
    world: *mut tsr_world,
    entities: *mut tsr_entity,
    count: usize,
) -> tsr_status {
    let mut next = entities;
    // SAFETY: the caller keeps the header's conventions, and `count` entities are written.
    unsafe {
        change(world, |world| {
            check_array(entities, count, MAX_ENTITIES)?;
            world.create_many(count, |entity| {
                next.write(entity.0);
                next = next.add(1);
            })
        })
    }
}

/// Creates an entity with a copy of `values[i]` for each `types[i]`, or fails as a whole. Entities
/// spawned with the same types are neighbours, which makes loops over them fastest. A value of
/// size zero may be null. If only an add hook fails, the entity is still written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_spawn(
    world: *mut tsr_world,
    types: *const tsr_type,
    values: *const *const c_void,
    count: usize,
    entity: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(entity, |out| {
            change(world, |world| {
                let types = array(types, count, MAX_SPAWN_TYPES)?;
                let values = array(values.cast(), count, MAX_SPAWN_TYPES)?;
                let (made, _) = world.insert_copies(Target::New, types, values)?;
                *out = made.0;
                world.announce_adds(made, types)
            })
        })
    }
}

/// The rest of the caller's array of addresses.
struct Slots(*mut *mut c_void);

impl Slots {
    /// # Safety
    /// The array has room for another.
    #[inline(always)]
    unsafe fn push(&mut self, slot: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { self.0.write(slot.cast()) };
        self.0 = self.0.wrapping_add(1);
    }
}

/// # Safety
/// `types` and `values` are null or arrays of `count`. The `Slots` have room for one for each type.
#[inline(always)]
unsafe fn spawn_slots(
    types: *const tsr_type,
    values: *mut *mut c_void,
    count: usize,
    spawn: impl FnOnce(&[tsr_type], &mut Slots) -> Result<Entity>,
) -> Result<tsr_entity> {
    check_array(values, count, MAX_SPAWN_TYPES)?;
    // SAFETY: the caller's promise.
    Ok(spawn(unsafe { array(types, count, MAX_SPAWN_TYPES) }?, &mut Slots(values))?.0)
}

/// The fastest spawn: as `tsr_world_add_unset` for each of `types`, whose addresses go to `values`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_spawn_unset(
    world: *mut tsr_world,
    types: *const tsr_type,
    values: *mut *mut c_void,
    count: usize,
    entity: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_into(world, entity, |world| {
            spawn_slots(types, values, count, |types, slots| {
                world.insert_unset(Target::New, types, |slot| slots.push(slot))
            })
        })
    }
}

/// Creates an entity and reserves a slot for each of `types`, whose addresses go to `values`.
/// Build a value in each, then commit; or cancel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_spawn_reserve(
    world: *mut tsr_world,
    types: *const tsr_type,
    values: *mut *mut c_void,
    count: usize,
    entity: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_into(world, entity, |world| {
            spawn_slots(types, values, count, |types, slots| {
                world.reserve(Target::New, types, |slot| slots.push(slot))
            })
        })
    }
}

/// As `tsr_world_commit` for all of `types` together. If they cannot be added, the entity goes too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_spawn_commit(
    world: *mut tsr_world,
    entity: tsr_entity,
    types: *const tsr_type,
    count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change(world, |world| {
            let types = array(types, count, MAX_SPAWN_TYPES)?;
            world.commit(Target::New, Entity(entity), types)?;
            world.announce_adds(Entity(entity), types)
        })
    }
}

/// Gives up a spawn's reservations, which hold no built value, and destroys the entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_spawn_cancel(
    world: *mut tsr_world,
    entity: tsr_entity,
    types: *const tsr_type,
    count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change(world, |world| {
            world.cancel(Target::New, Entity(entity), array(types, count, MAX_SPAWN_TYPES)?)
        })
    }
}

/// Destroys an entity and its descendants, children first. All of an entity's remove hooks run
/// before any of its values is destroyed. Until then it is valid, but adds, removals and new
/// links get `TSR_ERR_BUSY`. It never allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_destroy(
    world: *mut tsr_world,
    entity: tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.destroy_inlining::<true>(Entity(entity))) }
}

/// As `tsr_world_destroy`, for the destructor of a value that owns `entity`: a chain of owners may
/// be of any length. These calls nest 128 deep. A deeper one returns at once, and its entity is
/// destroyed before the 128th returns. It allocates only while more than 32 entities wait so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_destroy_owned(
    world: *mut tsr_world,
    entity: tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.destroy_owned(Entity(entity))) }
}

/// Destroys each of `entities` that is alive at its turn, and counts those in `destroyed`, which
/// may be null. The array may be a packed type's own list of entities.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_destroy_many(
    world: *mut tsr_world,
    entities: *const tsr_entity,
    count: usize,
    destroyed: *mut usize,
) -> tsr_status {
    let mut total = 0;
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        let status = change(world, |world| {
            check_array(entities, count, usize::MAX)?;
            world.destroy_many(
                (entities.cast(), count),
                |at| Entity(entities.add(at).read()),
                &mut total,
            )
        });
        put(destroyed, total);
        status
    }
}

/// Says whether a handle, which may be any number, is a living entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_is_valid(
    world: *const tsr_world,
    entity: tsr_entity,
    valid: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, valid, |state| Ok(state.entities().is_alive(Entity(entity)))) }
}

/// Gets the living entity that has this index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_handle(
    world: *const tsr_world,
    index: u32,
    entity: *mut tsr_entity,
) -> tsr_status {
    let find = |state: &State| Ok(state.entities().at(index as usize).ok_or(Error::Stale)?.0);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, entity, find) }
}

/// Gets the living entity with the lowest index from this one up, or the null handle if there is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_first_entity_from(
    world: *const tsr_world,
    index: u32,
    entity: *mut tsr_entity,
) -> tsr_status {
    let find =
        |state: &State| Ok(state.entities().next_alive(index as usize).unwrap_or_default().0);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, entity, find) }
}

/// Gets the number of living entities.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_entity_count(
    world: *const tsr_world,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, count, |state| Ok(state.entities().len())) }
}

/// Gives `target` a copy of each component of `source` whose type it lacks, or of none. Copies of
/// disabled components are disabled; links are not copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_clone(
    world: *mut tsr_world,
    source: tsr_entity,
    target: tsr_entity,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            change(world, |world| world.clone_components(Entity(source), Entity(target), why))
        })
    }
}
