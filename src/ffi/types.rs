//! Registering component types, and asking a world about them.

use std::ffi::{c_char, c_void};
use std::ptr;

use super::boundary::{change, change_into, inspect, inspect_into};
use super::pointers::{self, put, put_all};
use super::{
    TSR_LAYOUT_AUTO, TSR_LAYOUT_INDEXED, TSR_LAYOUT_PACKED, TSR_LAYOUT_POOLED, TSR_TYPE_EMPTY,
    TSR_TYPE_NOT_COPYABLE, TSR_TYPE_PERSISTENT, TSR_TYPE_TRANSIENT, explaining, tsr_entity,
    tsr_error, tsr_status, tsr_type_desc, tsr_world, type_spec,
};
use crate::base::{Error, Result, require};
use crate::edit::State;
use crate::store::Entity;
use crate::store::Layout;

/// A component type's id in one world. A world has at most 65,535.
pub type tsr_type = u32;

/// The id that is never a type.
pub const TSR_NO_TYPE: tsr_type = 0;

/// What a world knows about a type.
#[repr(C)]
pub struct tsr_type_info {
    /// `sizeof(tsr_type_info)`, set by the caller.
    pub struct_size: usize,
    /// The declared name, or "". It lives as long as the type.
    pub name: *const c_char,
    /// The compiler's name, or "". It lives as long as the type.
    pub spelling: *const c_char,
    /// The size of a value.
    pub size: usize,
    /// The alignment of a value.
    pub alignment: usize,
    /// The `TSR_TYPE_` flags that apply, other than `TSR_TYPE_LOCAL`.
    pub flags: u32,
    /// One of the `TSR_LAYOUT_` values.
    pub layout: u32,
    /// The number of components, disabled ones included.
    pub count: usize,
    /// The bytes allocated for them, with their bookkeeping.
    pub memory_use: usize,
}

/// Registers a type, or finds the one with the same key, name or spelling. A known type that has
/// no name takes the one given. Storage is made on first use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_register_type(
    world: *mut tsr_world,
    desc: *const tsr_type_desc,
    type_id: *mut tsr_type,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            change_into(world, type_id, |world| world.register_type(&type_spec(desc, why)?, why))
        })
    }
}

/// Finds the type that registering `desc` would give, without changing the world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_find_type(
    world: *const tsr_world,
    desc: *const tsr_type_desc,
    type_id: *mut tsr_type,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            inspect_into(world, type_id, |state| {
                state
                    .schema()
                    .find_type(state, &type_spec(desc, why)?, why)?
                    .ok_or(Error::UnknownType)
            })
        })
    }
}

/// Finds a type by its declared name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_type_named(
    world: *const tsr_world,
    name: *const c_char,
    type_id: *mut tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_into(world, type_id, |state| {
            require(!name.is_null(), Error::NullPointer)?;
            state.schema().type_named(pointers::name(name)?).ok_or(Error::UnknownType)
        })
    }
}

/// Makes a registered key known to `tsr_world_type_of_key`. A language binding does this last, so
/// that a type whose set-up failed half-way is set up again at its next use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_bind_key(
    world: *mut tsr_world,
    key: *const c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.bind_key(key.addr())) }
}

/// Finds the type of a bound key, in constant time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_type_of_key(
    world: *const tsr_world,
    key: *const c_void,
    type_id: *mut tsr_type,
) -> tsr_status {
    let find = |state: &State| {
        require(!key.is_null(), Error::NullPointer)?;
        state.type_of_key(key.addr()).ok_or(Error::UnknownType)
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, type_id, find) }
}

/// Lists the world's types in rising order: writes the first `capacity`, and counts them all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_types(
    world: *const tsr_world,
    types: *mut tsr_type,
    capacity: usize,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(count, 0);
        inspect(world, |state| put_all(state.type_ids(), types, capacity, count))
    }
}

/// Lists an entity's component types in the same way, in the order of their registration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_component_types(
    world: *const tsr_world,
    entity: tsr_entity,
    types: *mut tsr_type,
    capacity: usize,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(count, 0);
        inspect(world, |state| {
            state.entities().check(Entity(entity))?;
            put_all(state.types_at(Entity(entity).index()), types, capacity, count)
        })
    }
}

fn describe(state: &State, id: tsr_type, struct_size: usize) -> Result<tsr_type_info> {
    let (column, info) = (state.checked_column(id)?, state.info(id));
    let text = |name: &[u8]| if name.is_empty() { c"".as_ptr() } else { name.as_ptr().cast() };
    let (name, spelling) = info.terminated_names();
    let flags = [
        (TSR_TYPE_NOT_COPYABLE, !column.ops().is_copyable()),
        (TSR_TYPE_EMPTY, column.layout() == Layout::Tag),
        (TSR_TYPE_TRANSIENT, info.is_transient()),
        (TSR_TYPE_PERSISTENT, info.is_persistent()),
    ];
    Ok(tsr_type_info {
        struct_size,
        name: text(name),
        spelling: text(spelling),
        size: column.size(),
        alignment: column.ops().shape.align,
        flags: flags.iter().filter(|(_, applies)| *applies).map(|(flag, _)| flag).sum(),
        layout: match column.layout() {
            Layout::Auto | Layout::Tag => TSR_LAYOUT_AUTO,
            Layout::Indexed => TSR_LAYOUT_INDEXED,
            Layout::Pooled => TSR_LAYOUT_POOLED,
            Layout::Packed => TSR_LAYOUT_PACKED,
        },
        count: column.len(),
        memory_use: column.allocated_bytes(),
    })
}

/// Describes a type. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_type_info(
    world: *const tsr_world,
    type_id: tsr_type,
    info: *mut tsr_type_info,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so `info` has `struct_size` bytes.
    unsafe {
        inspect(world, |state| {
            let struct_size = pointers::struct_size(info)?;
            let described = describe(state, type_id, struct_size)?;
            let known = struct_size.min(size_of::<tsr_type_info>());
            ptr::copy_nonoverlapping((&raw const described).cast::<u8>(), info.cast(), known);
            Ok(())
        })
    }
}
