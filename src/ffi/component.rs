//! Adding, reading and removing one entity's components.

use std::ffi::c_void;
use std::ptr;

use super::boundary::{change, inspect_into, leaf_or};
use super::pointers::put;
use super::slot::{slot_as_leaf_or, slot_into};
use super::{tsr_entity, tsr_slot, tsr_status, tsr_type, tsr_world};
use crate::base::Result;
use crate::edit::{Editor, State, Target};
use crate::store::{Claim, Entity, Original, Reach};

/// Runs an add, and writes where the component is after its hooks, if it still is.
///
/// # Safety
/// As for `change`; `value` is null or valid for writes.
#[inline(always)]
unsafe fn adding(
    world: *mut tsr_world,
    value: *mut *mut c_void,
    add: impl FnOnce(&mut Editor, &mut *mut u8) -> Result,
) -> tsr_status {
    let mut found = ptr::null_mut();
    // SAFETY: the caller's promise.
    unsafe {
        let status = change(world, |world| add(world, &mut found));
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
        adding(world, value, |world, found| {
            world.add(entity, type_id, Original::new(source), found)
        })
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
        adding(world, value, |world, found| {
            world.add_or_get(entity, type_id, Original::new(source), found)
        })
    }
}

/// As `tsr_world_replace` if the entity has the component, and else as `tsr_world_add`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    source: *const c_void,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        adding(world, value, |world, found| {
            world.set(Entity(entity), type_id, Original::new(source), found)
        })
    }
}

/// # Safety
/// As for `change`. Unless it `RESERVES`, the value is written before the next call.
#[inline(always)]
unsafe fn occupy<const RESERVES: bool>(
    world: *mut tsr_world,
    entity: tsr_entity,
    id: tsr_type,
) -> tsr_slot {
    let claim = || RESERVES.then_some(Claim::Reserved);
    // SAFETY: the caller's promise.
    unsafe {
        slot_as_leaf_or(
            (world, entity, id),
            #[inline(always)]
            |world| world.store().occupy_at_once(Entity(entity), id, claim(), Reach::Leaf),
            move |world, entity, id| world.occupy(Entity(entity), id, claim()),
        )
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
    // SAFETY: the caller keeps the header's conventions.
    unsafe { slot_into(value, || occupy::<false>(world, entity, type_id)) }
}

/// As `tsr_world_add_unset`, and a little faster, since most platforms return this in registers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_add_unset_slot(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
) -> tsr_slot {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { occupy::<false>(world, entity, type_id) }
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
    unsafe { slot_into(slot, || occupy::<true>(world, entity, type_id)) }
}

/// As `tsr_world_reserve`, and a little faster in the same way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_reserve_slot(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
) -> tsr_slot {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { occupy::<true>(world, entity, type_id) }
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
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        leaf_or(
            (world, entity, type_id, value),
            |world| {
                let found = world.store().commit_at_once(Entity(entity), type_id, Reach::Leaf);
                found.map(|found| put(value, found.cast())).is_some()
            },
            |world, entity, id, value| {
                adding(world, value, |world, found| {
                    let outcome;
                    (*found, outcome) = world.commit_one(Entity(entity), id);
                    outcome
                })
            },
        )
    }
}

/// Gives up a reserved slot that holds no built value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_cancel(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
) -> tsr_status {
    let entity = Entity(entity);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.cancel(Target::Existing(entity), entity, &[type_id])) }
}

/// Gives a component a copy of `source` as its value, at the same address, and then does as
/// `tsr_world_mark_written`. A type that is not trivially copyable needs its `copy` and `relocate` callbacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_replace(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    source: *const c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.replace(Entity(entity), type_id, Original::new(source))) }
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
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        leaf_or(
            (world, entity, type_id, ()),
            #[inline(always)]
            |world| world.store().erase_at_once(Entity(entity), type_id, Reach::Leaf),
            |world, entity, id, ()| change(world, |world| world.remove(Entity(entity), id, true)),
        )
    }
}

/// Removes every component of a type, with its hooks and no veto. It never allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_remove_all(
    world: *mut tsr_world,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.remove_all(type_id)) }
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
    unsafe { change(world, |world| world.store().set_enabled(Entity(entity), type_id, enabled)) }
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
