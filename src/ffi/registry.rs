//! The registry: values of one type, named by tickets.

use std::ffi::c_void;

use super::boundary::{
    Handle, answer_as_leaf_or, change, change_into, create, free, inspect_into, leaf_or, returning,
    with_handle,
};
use super::pointers::put;
use super::{
    TSR_OK, container_heap, explaining, tsr_container_options, tsr_copy_fn, tsr_error, tsr_status,
    tsr_type_desc, value_ops,
};
use crate::base::Boxed;
use crate::base::ReentrancyCell;
use crate::base::{Error, Result, require};
use crate::containers::Registry;

/// Values of one type that never move. Tickets go 0, 1, 2..., and the last freed is reused first.
/// It holds up to 2^31 - 4.
pub struct tsr_registry(ReentrancyCell<Registry>);

impl Handle for tsr_registry {
    type Object = Registry;

    #[inline(always)]
    fn cell(&self) -> &ReentrancyCell<Registry> {
        &self.0
    }
}

/// Makes an empty registry. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_new(
    desc: *const tsr_type_desc,
    options: *const tsr_container_options,
    registry: *mut *mut tsr_registry,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            create(registry, || {
                let (ops, heap) = (value_ops(desc, why)?, container_heap(options)?);
                Boxed::new(&heap, tsr_registry(ReentrancyCell::new(Registry::new(&heap, ops))))
            })
        })
    }
}

/// Destroys the values in ticket order, and frees the registry.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_free(registry: *mut tsr_registry) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(registry, |registry| registry.0.enter()?.tear_down()) }
}

/// Makes a deep copy of a handle, which is frozen while `copy` reads it.
///
/// # Safety
/// As for `with_handle` and `returning`, and other threads only read the object.
pub(super) unsafe fn duplicate<H: Handle>(
    original: *const H,
    out: *mut *mut H,
    copy: impl FnOnce(&H::Object) -> Result<Boxed<H>>,
) -> tsr_status {
    // SAFETY: the caller's promise, and the freeze refuses every change from this thread.
    unsafe {
        returning(out, |out| {
            with_handle(original, |original| {
                *out = original.cell().while_frozen(|| copy(original.cell().read()?))?.into_raw();
                Ok(())
            })
        })
    }
}

/// Makes a deep copy with the same tickets, used and free. `copy`, which may be null, stands in for
/// the type's own callback, and gets `user_data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_clone(
    registry: *const tsr_registry,
    copy: tsr_copy_fn,
    user_data: *mut c_void,
    clone: *mut *mut tsr_registry,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        duplicate(registry, clone, |registry| {
            let (heap, ops) = (registry.tickets().heap(), registry.ops());
            let twin =
                Boxed::new(heap, tsr_registry(ReentrancyCell::new(Registry::new(heap, ops))))?;
            twin.0.enter()?.copy_from(registry, ops.copying_with(copy, user_data))?;
            Ok(twin)
        })
    }
}

/// Makes room for `capacity` values in all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_reserve(
    registry: *mut tsr_registry,
    capacity: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(registry, |registry| registry.reserve(capacity)) }
}

/// Stores a copy of `source`, which may be one of the registry's own values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_store(
    registry: *mut tsr_registry,
    source: *const c_void,
    ticket: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change_into(registry, ticket, |registry| registry.store(source.cast())) }
}

/// # Safety
/// As for `change_into`; `slot` is null or valid for writes.
#[inline(always)]
unsafe fn take_slot(
    registry: *mut tsr_registry,
    ticket: *mut usize,
    slot: *mut *mut c_void,
    take: impl FnOnce(&mut Registry) -> Result<(usize, *mut u8)>,
) -> tsr_status {
    let mut found = std::ptr::null_mut();
    // SAFETY: the caller's promise.
    unsafe {
        let status = change_into(registry, ticket, |registry| {
            require(!slot.is_null(), Error::NullPointer)?;
            let ticket;
            (ticket, found) = take(registry)?;
            Ok(ticket)
        });
        put(slot, found.cast());
        status
    }
}

/// The fastest store: the ticket is valid at once, and the caller writes the value before any
/// other call. A type that has a `destroy` callback gets `TSR_ERR_NEEDS_COMMIT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_store_unset(
    registry: *mut tsr_registry,
    ticket: *mut usize,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        leaf_or(
            (registry, ticket, value, ()),
            |registry| {
                let write = |(taken, slot)| (put(ticket, taken), put(value.cast(), slot));
                !ticket.is_null()
                    && !value.is_null()
                    && registry.store_as_leaf().map(write).is_some()
            },
            |registry, ticket, value, ()| take_slot(registry, ticket, value, |it| it.store_unset()),
        )
    }
}

/// A place for a value, its ticket, and the status of the call that gave them.
#[repr(C)]
pub struct tsr_ticket_slot {
    /// Null after a refusal.
    pub value: *mut c_void,
    /// Zero after a refusal.
    pub ticket: u32,
    /// That of the call.
    pub status: tsr_status,
}

/// As `tsr_registry_store_unset`, and a little faster, since most platforms return this in registers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_store_unset_slot(
    registry: *mut tsr_registry,
) -> tsr_ticket_slot {
    let answer = |(ticket, value): (usize, *mut u8), status| tsr_ticket_slot {
        value: value.cast(),
        ticket: ticket as u32,
        status,
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        answer_as_leaf_or(
            (registry, (), (), ()),
            |registry| registry.store_as_leaf().map(|stored| answer(stored, TSR_OK)),
            move |registry, (), (), ()| {
                let mut stored = Default::default();
                let status = change_into(registry, &raw mut stored, |it| it.store_unset());
                answer(stored, status)
            },
        )
    }
}

/// Takes a ticket that is not valid yet. Build a value in its slot and commit, or cancel.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_store_reserve(
    registry: *mut tsr_registry,
    ticket: *mut usize,
    slot: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { take_slot(registry, ticket, slot, Registry::begin_store) }
}

/// Makes a reserved ticket valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_store_commit(
    registry: *mut tsr_registry,
    ticket: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(registry, |registry| registry.end_store(ticket, true)) }
}

/// Gives up a reserved ticket, whose slot holds no built value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_store_cancel(
    registry: *mut tsr_registry,
    ticket: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(registry, |registry| registry.end_store(ticket, false)) }
}

/// Destroys a value, and frees its ticket. It never allocates.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_remove(
    registry: *mut tsr_registry,
    ticket: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        leaf_or(
            (registry, ticket, (), ()),
            |registry| registry.remove_as_leaf(ticket),
            |registry, ticket, (), ()| change(registry, |registry| registry.remove(ticket)),
        )
    }
}

/// Gets a value's address, which is good until it is removed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_get(
    registry: *const tsr_registry,
    ticket: usize,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(registry, value, |registry| Ok(registry.tickets().get(ticket)?.cast())) }
}

/// Says whether a ticket, which may be any number, has a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_is_valid(
    registry: *const tsr_registry,
    ticket: usize,
    valid: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(registry, valid, |registry| Ok(registry.tickets().is_live(ticket))) }
}

/// Gets the number of values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_size(
    registry: *const tsr_registry,
    size: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(registry, size, |registry| Ok(registry.tickets().len())) }
}

/// Gets the lowest valid ticket that is at least `start`, or returns `TSR_DONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_registry_next(
    registry: *const tsr_registry,
    start: usize,
    ticket: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_into(registry, ticket, |registry| {
            registry.tickets().next_live(start).ok_or(Error::Done)
        })
    }
}
