//! The manager: entities named by index, over a fixed list of types.

use std::ffi::c_void;

use super::boundary::{Handle, change, change_into, create, free, inspect_into, leaf_or};
use super::pointers::{check_array, put, struct_size};
use super::slot::{slot_as_leaf_or, slot_into};
use super::{
    container_heap, duplicate, explaining, tsr_container_options, tsr_copy_fn, tsr_error, tsr_slot,
    tsr_status, tsr_type_desc, value_ops,
};
use crate::base::{Boxed, Error, ReentrancyCell};
use crate::containers::Manager;
use crate::store::MAX_TYPES;

/// Entities with ids 0, 1, 2..., the last freed reused first, and a registry for each of a fixed
/// list of types. A `type_index` is a position in that list. Components never move. Each entity
/// takes four bytes for each type.
pub struct tsr_manager(ReentrancyCell<Manager>);

impl Handle for tsr_manager {
    type Object = Manager;

    #[inline(always)]
    fn cell(&self) -> &ReentrancyCell<Manager> {
        &self.0
    }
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
                Boxed::new(&heap, tsr_manager(ReentrancyCell::new(Manager::new(&heap, ops)?)))
            })
        })
    }
}

/// Destroys every component, and frees the manager.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_free(manager: *mut tsr_manager) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(manager, |manager| manager.0.enter().map(|mut it| it.tear_down())) }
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
        duplicate(manager, clone, |original| {
            let twin = Manager::new(original.heap(), original.types().map(Ok))?;
            let twin = Boxed::new(original.heap(), tsr_manager(ReentrancyCell::new(twin)))?;
            twin.0.enter()?.copy_from(original, |of, ops| {
                let copy = (!copies.is_null()).then(|| copies.add(of).read_unaligned());
                ops.copying_with(copy.flatten(), user_data)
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
    unsafe { change(manager, |it| it.reserve(capacity)) }
}

/// Creates an entity without components.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_create(
    manager: *mut tsr_manager,
    id: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        leaf_or(
            (manager, id, (), ()),
            |it| !id.is_null() && it.create_as_leaf().map(|made| put(id, made)).is_some(),
            |manager, id, (), ()| change_into(manager, id, |it| it.create()),
        )
    }
}

/// Destroys an entity and its components. It never allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_destroy(manager: *mut tsr_manager, id: usize) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(manager, |it| it.destroy(id)) }
}

/// Says whether an id, which may be any number, is a living entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_is_valid(
    manager: *const tsr_manager,
    id: usize,
    valid: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, valid, |it| Ok(it.is_valid(id))) }
}

/// Gets the number of living entities.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_entity_count(
    manager: *const tsr_manager,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, count, |it| Ok(it.len())) }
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
    unsafe { change(manager, |it| it.add(id, type_index, source.cast())) }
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
    unsafe { slot_into(value, || tsr_manager_add_unset_slot(manager, id, type_index)) }
}

/// As `tsr_world_add_unset_slot`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_add_unset_slot(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
) -> tsr_slot {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        slot_as_leaf_or(
            (manager, id, type_index),
            |it| it.add_as_leaf(id, type_index),
            |it, id, of| it.add_unset(id, of),
        )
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
    unsafe { change_into(manager, slot.cast(), |it| it.reserve_slot(id, type_index)) }
}

/// As `tsr_world_commit`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_add_commit(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(manager, |it| it.commit(id, type_index)) }
}

/// As `tsr_world_cancel`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_add_cancel(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(manager, |it| it.cancel(id, type_index)) }
}

/// Destroys a component. It never allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_remove(
    manager: *mut tsr_manager,
    id: usize,
    type_index: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(manager, |it| it.remove(id, type_index)) }
}

/// Says whether a living entity has a component.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_has(
    manager: *const tsr_manager,
    id: usize,
    type_index: usize,
    present: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, present, |it| it.has(id, type_index)) }
}

/// Gets a component's address, which is good until it is removed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_get(
    manager: *const tsr_manager,
    id: usize,
    type_index: usize,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, value.cast(), |it| it.get(id, type_index)) }
}

/// Gets a component's ticket in its type's registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_ticket(
    manager: *const tsr_manager,
    id: usize,
    type_index: usize,
    ticket: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, ticket, |it| it.ticket(id, type_index)) }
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
    unsafe { inspect_into(manager, value.cast(), |it| it.tickets(type_index)?.get(ticket)) }
}

/// As `tsr_registry_size`, on one type's registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_registry_size(
    manager: *const tsr_manager,
    type_index: usize,
    size: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(manager, size, |it| Ok(it.tickets(type_index)?.len())) }
}

/// As `tsr_registry_next`, on one type's registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_manager_registry_next(
    manager: *const tsr_manager,
    type_index: usize,
    start: usize,
    ticket: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_into(manager, ticket, |it| {
            it.tickets(type_index)?.next_live(start).ok_or(Error::Done)
        })
    }
}
