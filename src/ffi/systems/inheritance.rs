//! Child types, and casts between them.

use std::ffi::c_void;

use crate::base::{Error, require};
use crate::ffi::boundary::{change, inspect_into};
use crate::ffi::{explaining, tsr_entity, tsr_error, tsr_status, tsr_type, tsr_world};
use crate::store::Entity;

/// Says that a `child` holds a `base` at `offset`, so that systems over `base`, and over its own
/// bases, run on that part of each `child` too. A type has up to 64 ancestors. Saying it again
/// changes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_register_child_type(
    world: *mut tsr_world,
    base: tsr_type,
    child: tsr_type,
    offset: usize,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            change(world, |world| world.add_child_type((base, child), offset, why))
        })
    }
}

/// Gets the entity's component of type `base`, or else that part of one of a child type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_get_as(
    world: *const tsr_world,
    entity: tsr_entity,
    base: tsr_type,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_into(world, value.cast(), |state| {
            state.schema().inheritance().get_as(state, Entity(entity), base)
        })
    }
}

/// Given the `from` part of one of the entity's components, gets its `to` part. It returns
/// `TSR_ERR_MISMATCH` if that component has none, and `TSR_ERR_ABSENT` if `value` is no such part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_cast(
    world: *const tsr_world,
    entity: tsr_entity,
    value: *const c_void,
    from: tsr_type,
    to: tsr_type,
    result: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_into(world, result.cast(), |state| {
            require(!value.is_null(), Error::NullPointer)?;
            state.schema().inheritance().cast(state, Entity(entity), (value.cast(), from), to)
        })
    }
}
