//! Values that belong to the world itself.

use std::ffi::c_void;

use super::boundary::{change, change_into, inspect_into};
use super::{tsr_status, tsr_type, tsr_world};
use crate::store::Original;

/// Gives the world a copy of `source` as its one value of that type. A singleton never moves, runs
/// no hooks, survives `tsr_world_clear`, and is destroyed after every component.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_singleton_add(
    world: *mut tsr_world,
    type_id: tsr_type,
    source: *const c_void,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_into(world, value, |world| {
            Ok(world.add_singleton(type_id, Original::new(source))?.cast())
        })
    }
}

/// Reserves a singleton's slot. Build a value in it and commit, or cancel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_singleton_reserve(
    world: *mut tsr_world,
    type_id: tsr_type,
    slot: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change_into(world, slot, |world| Ok(world.reserve_singleton(type_id)?.cast())) }
}

/// Makes the value built in the reserved slot the singleton.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_singleton_commit(
    world: *mut tsr_world,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().commit_singleton(type_id).map(drop)) }
}

/// Gives up the reserved slot, which holds no built value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_singleton_cancel(
    world: *mut tsr_world,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().cancel_singleton(type_id)) }
}

/// Gets a singleton's address.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_singleton_get(
    world: *const tsr_world,
    type_id: tsr_type,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, value, |state| Ok(state.singleton(type_id)?.cast())) }
}

/// Destroys a singleton.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_singleton_remove(
    world: *mut tsr_world,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().remove_singleton(type_id)) }
}
