//! The manager: entities named by index, over a fixed list of types.

use std::ffi::c_void;

use super::boundary::{Handle, change, change_into, create, free, inspect_into};
use super::pointers::{check_array, struct_size};
use super::{
    container_heap, duplicate, explaining, tsr_container_options, tsr_copy_fn, tsr_error,
    tsr_status, tsr_type_desc, value_ops,
};
use crate::base::{Boxed, Error, ReentrancyCell, Result};
use crate::containers::{manager_entity, manager_type, new_manager};
use crate::edit::{State, Target};
use crate::store::{Claim, Entity, MAX_TYPES, Original, Tickets, TypeId};

/// Entities with ids 0, 1, 2..., the last freed reused first, and a registry for each of a fixed
/// list of types. A `type_index` is a position in that list. Components never move.
pub struct tsr_manager(ReentrancyCell<State>);

impl Handle for tsr_manager {
    type Object = State;

    #[inline(always)]
    fn cell(&self) -> &ReentrancyCell<State> {
        &self.0
    }
}

#[inline(always)]
fn locate(state: &State, id: usize, type_index: usize) -> Result<(Entity, TypeId)> {
    let type_id = manager_type(state, type_index)?;
    Ok((manager_entity(state, id)?, type_id))
}

fn tickets(state: &State, type_index: usize) -> Result<&Tickets> {
    Ok(state.column(manager_type(state, type_index)?).tickets())
}

/// Makes a manager without entities for an array of types. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_new(
    types: *const tsr_type_desc,
    type_count: usize,
    options: *const tsr_container_options,
    manager: *mut *mut tsr_manager,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so its array's stride is `struct_size`.
    unsafe {
        explaining(error, |why| {
            create(manager, || {
                check_array(types, type_count, MAX_TYPES)?;
                let stride = if type_count == 0 { 0 } else { struct_size(types)? };
                let ops = (0..type_count).map(|at| value_ops(types.byte_add(at * stride), why));
                let heap = container_heap(options)?;
                Boxed::new(&heap, tsr_manager(ReentrancyCell::new(new_manager(&heap, ops)?)))
            })
        })
    }
}

/// Destroys every component, and frees the manager.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_free(manager: *mut tsr_manager) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(manager, |manager| manager.0.enter().map(|mut world| world.tear_down())) }
}

/// Makes a deep copy with the same ids and tickets, used and free. `copies`, which may be null, has
/// an entry for each type; one that is not null stands in for that type's own callback, and
/// gets `user_data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_clone(
    manager: *const tsr_manager,
    copies: *const tsr_copy_fn,
    user_data: *mut c_void,
    clone: *mut *mut tsr_manager,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        duplicate(manager, clone, |state| {
            let own_ops = |id: TypeId| *state.column(id).ops();
            let twin = new_manager(state.heap(), state.type_ids().map(|id| Ok(own_ops(id))))?;
            let twin = Boxed::new(state.heap(), tsr_manager(ReentrancyCell::new(twin)))?;
            twin.0.enter()?.store().copy_all_with(state, |id| {
                let copy =
                    (!copies.is_null()).then(|| copies.add(id as usize - 1).read_unaligned());
                own_ops(id).copying_with(copy.flatten(), user_data)
            })?;
            Ok(twin)
        })
    }
}

/// Makes room for `capacity` entities in all, up to 2^31.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_reserve(
    manager: *mut tsr_manager,
    capacity: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(manager, |world| world.store().hint_capacity(capacity)) }
}

/// Creates an entity without components.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_create(
    manager: *mut tsr_manager,
    id: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change_into(manager, id, |world| Ok(world.create_counted()?.index())) }
}

/// Destroys an entity and its components. It never allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_destroy(manager: *mut tsr_manager, id: usize) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(manager, |world| manager_entity(world, id).and_then(|it| world.destroy(it))) }
}

/// Says whether an id, which may be any number, is a living entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_is_valid(
    manager: *const tsr_manager,
    id: usize,
    valid: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, valid, |state| Ok(manager_entity(state, id).is_ok())) }
}

/// Gets the number of living entities.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_entity_count(
    manager: *const tsr_manager,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, count, |state| Ok(state.entities().len())) }
}

/// Adds a copy of `source`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_add(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
    source: *const c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change(manager, |world| {
            let (entity, type_id) = locate(world, id, type_index)?;
            world.add(entity, type_id, Original::new(source), &mut std::ptr::null_mut())
        })
    }
}

/// As `tsr_world_add_unset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_add_unset(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_into(manager, value.cast(), |world| {
            let (entity, type_id) = locate(world, id, type_index)?;
            world.occupy(entity, type_id, None)
        })
    }
}

/// As `tsr_world_reserve`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_add_reserve(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
    slot: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_into(manager, slot, |world| {
            let (entity, type_id) = locate(world, id, type_index)?;
            Ok(world.occupy(entity, type_id, Some(Claim::Reserved))?.cast())
        })
    }
}

/// As `tsr_world_commit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_add_commit(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change(manager, |world| {
            let type_id = manager_type(world, type_index)?;
            let entity = world.reserved_for(type_id, id)?;
            world.commit_one(entity, type_id).1
        })
    }
}

/// As `tsr_world_cancel`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_add_cancel(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change(manager, |world| {
            let type_id = manager_type(world, type_index)?;
            let entity = world.reserved_for(type_id, id)?;
            world.cancel(Target::Existing(entity), entity, &[type_id])
        })
    }
}

/// Destroys a component. It never allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_remove(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change(manager, |world| {
            let (entity, type_id) = locate(world, id, type_index)?;
            world.remove(entity, type_id, true)
        })
    }
}

/// Says whether a living entity has a component.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_has(
    manager: *const tsr_manager,
    id: usize,
    type_index: usize,
    present: *mut bool,
) -> tsr_status {
    let has = |state: &State| locate(state, id, type_index).and_then(|(it, of)| state.has(it, of));
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, present, has) }
}

/// Gets a component's address, which is good until it is removed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_get(
    manager: *const tsr_manager,
    id: usize,
    type_index: usize,
    value: *mut *mut c_void,
) -> tsr_status {
    let get = |state: &State| locate(state, id, type_index).and_then(|(it, of)| state.get(it, of));
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, value.cast(), get) }
}

/// Gets a component's ticket in its type's registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_ticket(
    manager: *const tsr_manager,
    id: usize,
    type_index: usize,
    ticket: *mut usize,
) -> tsr_status {
    let find = |state: &State| {
        let (entity, type_id) = locate(state, id, type_index)?;
        state.get(entity, type_id).map(|_| state.column(type_id).slot(id))
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, ticket, find) }
}

/// As `tsr_registry_get`, on one type's registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_registry_get(
    manager: *const tsr_manager,
    type_index: usize,
    ticket: usize,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, value.cast(), |state| tickets(state, type_index)?.get(ticket)) }
}

/// As `tsr_registry_size`, on one type's registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_registry_size(
    manager: *const tsr_manager,
    type_index: usize,
    size: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, size, |state| Ok(tickets(state, type_index)?.len())) }
}

/// As `tsr_registry_next`, on one type's registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_registry_next(
    manager: *const tsr_manager,
    type_index: usize,
    start: usize,
    ticket: *mut usize,
) -> tsr_status {
    let find = |state: &State| tickets(state, type_index)?.next_live(start).ok_or(Error::Done);
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, ticket, find) }
}
