//! Adding, reading and removing one entity's components.

use std::ffi::c_void;
use std::ptr;

use super::boundary::{change, change_into, inspect_into, quickly};
use super::pointers::{put, put_found};
use super::{tsr_entity, tsr_status, tsr_type, tsr_world};
use crate::entity::Entity;
use crate::error::{Error, Result};
use crate::world::{State, World};

/// Runs an add, and writes where the component is after its hooks, if it still is.
///
/// # Safety
/// As for `change`; `value` is null or valid for writes.
#[inline(always)]
unsafe fn adding(
    world: *mut tsr_world,
    (entity, id): (Entity, tsr_type),
    value: *mut *mut c_void,
    add: impl FnOnce(&mut World) -> Result,
) -> tsr_status {
    let mut found = ptr::null_mut();
    // SAFETY: the caller's promise.
    unsafe {
        let status = change(world, |world| {
            let outcome = add(world);
            if matches!(outcome, Ok(()) | Err(Error::Callback)) {
                found = world.get(entity, id).unwrap_or_default();
            }
            outcome
        });
        put(value, found.cast());
        status
    }
}

/// Adds a copy of `source`, which may be another component, or null for a type of size zero.
/// `value`, which may be null, gets its address; or null, if an add hook removed it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_add(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    source: *const c_void,
    value: *mut *mut c_void,
) -> tsr_status {
    let entity = Entity(entity);
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        adding(world, (entity, type_id), value, |world| world.add(entity, type_id, source.cast()))
    }
}

/// As `tsr_world_add`, but an entity that has the component keeps it, and `value` gets that one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_add_or_get(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    source: *const c_void,
    value: *mut *mut c_void,
) -> tsr_status {
    let entity = Entity(entity);
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        adding(world, (entity, type_id), value, |world| match world.get(entity, type_id) {
            Err(Error::Absent) => world.add(entity, type_id, source.cast()),
            found => found.map(drop),
        })
    }
}

/// The fastest add: the component is there at once, and the caller writes its bytes before any
/// other call. A type that is packed, not trivially copyable, or has an add hook or observer gets
/// `TSR_ERR_NEEDS_COMMIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_add_unset(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    value: *mut *mut c_void,
) -> tsr_status {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn general(
        world: *mut tsr_world,
        entity: tsr_entity,
        type_id: tsr_type,
        value: *mut *mut c_void,
    ) -> tsr_status {
        // SAFETY: the caller keeps the header's conventions.
        unsafe {
            change_into(world, value, |world| Ok(world.add_unset(Entity(entity), type_id)?.cast()))
        }
    }
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        quickly(
            world,
            |state| put_found(value.cast(), || state.add_quickly::<false>(Entity(entity), type_id)),
            || general(world, entity, type_id, value),
        )
    }
}

/// Reserves a slot that nothing else sees. Build a value in it and commit, or cancel; any call may
/// come between. Another add of that type to that entity gets `TSR_ERR_BUSY` meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_reserve(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    slot: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change_into(world, slot, |world| Ok(world.reserve(Entity(entity), type_id)?.cast())) }
}

/// Adds the value built in a reserved slot, and runs its add hooks. `value` is as for
/// `tsr_world_add`, and differs from the slot only for a packed type. If the entity has died
/// (`TSR_ERR_STALE`), or a packed array is pinned or cannot grow, the value is destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_commit(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    value: *mut *mut c_void,
) -> tsr_status {
    let entity = Entity(entity);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { adding(world, (entity, type_id), value, |world| world.commit(entity, &[type_id])) }
}

/// Gives up a reserved slot that holds no built value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_cancel(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.cancel(Entity(entity), &[type_id])) }
}

/// Gives a component a copy of `source` as its value, at the same address and without hooks. A
/// type that is not trivially copyable needs its `copy` and `relocate` callbacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_replace(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    source: *const c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.replace(Entity(entity), type_id, source.cast())) }
}

/// Gets a component's address, which is good until it is removed, unless the type is packed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_get(
    world: *const tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, value, |state| Ok(state.get(Entity(entity), type_id)?.cast())) }
}

/// Says whether a living entity has a component, enabled or not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_has(
    world: *const tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    present: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, present, |state: &State| state.has(Entity(entity), type_id)) }
}

/// Runs a component's remove hooks, and destroys it. It never allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_remove(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
) -> tsr_status {
    #[cold]
    #[inline(never)]
    unsafe extern "C" fn general(
        world: *mut tsr_world,
        entity: tsr_entity,
        type_id: tsr_type,
    ) -> tsr_status {
        // SAFETY: the caller keeps the header's conventions.
        unsafe { change(world, |world| world.remove(Entity(entity), type_id)) }
    }
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        quickly(
            world,
            |state| state.remove_quickly::<false>(Entity(entity), type_id),
            || general(world, entity, type_id),
        )
    }
}

/// Enables or disables a component. A disabled one keeps its value, and is absent only to loops.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_enabled(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    enabled: bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.set_enabled(Entity(entity), type_id, enabled)) }
}

/// Says whether a component is enabled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_is_enabled(
    world: *const tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    enabled: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, enabled, |state| state.is_enabled(Entity(entity), type_id)) }
}
