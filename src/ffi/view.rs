//! Read-only views, over which the C++ headers inline their reads. They are no part of the stable
//! ABI: a header asks for its own version, and makes plain calls if it is refused.

use std::ffi::c_void;
use std::ptr;

use super::boundary::{Handle, inspect, inspect_into};
use super::cursor::{inspect_cursor, may_keep};
use super::first_batch::started;
use super::pointers::array;
use super::{tsr_cursor, tsr_manager, tsr_registry, tsr_status, tsr_world};
use crate::base::{Error, Result, require};
use crate::query::{MAX_TERMS, MatchesView, Term};
use crate::store::{ManagerView, RegistryView, StorageView, VIEW_VERSION, WorldView};

/// The layout of the `tsr_view_` structs in this header.
pub const TSR_VIEW_VERSION: u32 = 8;
const _: () = assert!(TSR_VIEW_VERSION == VIEW_VERSION);

/// Gives the address of a view, which `find` works out from the object's. Every object starts
/// with its own.
///
/// # Safety
/// As for `inspect_into`.
unsafe fn view_of<H: Handle, V>(
    handle: *const H,
    version: u32,
    out: *mut *const V,
    find: impl FnOnce(&H::Object, *const H::Object) -> Result<*const V>,
) -> tsr_status {
    // SAFETY: the caller's promise, and the handle has been checked by then.
    unsafe {
        inspect_into(handle, out, |object| {
            let found = find(object, (*handle).cell().as_ptr())?;
            require(version == TSR_VIEW_VERSION, Error::Unsupported).map(|()| found)
        })
    }
}

/// Gets a world's view, which stays in place and up to date for the world's life.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_of_world(
    world: *const tsr_world,
    version: u32,
    view: *mut *const WorldView,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { view_of(world, version, view, |_, at| Ok(at.cast())) }
}

/// Offers an address as a key to the kept matches of up to eight terms, in the world's view. It must stand
/// for those terms until a type is next registered or a module detached. The world may do nothing. This is
/// safe beside other threads' reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_bind_matches(
    world: *const tsr_world,
    key: *const c_void,
    terms: *const Term,
    term_count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and the state is the world's.
    unsafe {
        inspect(world, |state| {
            let terms = array(terms, term_count, MAX_TERMS)?;
            require(!key.is_null(), Error::NullPointer)?;
            require(may_keep(state), Error::Busy)?;
            state.cache().bind_key(state, key.addr(), terms);
            Ok(())
        })
    }
}

/// Gets the matches that a key is bound to, wherever in the view they are. With `keep` it updates them, as
/// `tsr_cursor_first_batch` does. It gives null unless they are current then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_find_matches(
    world: *const tsr_world,
    key: *const c_void,
    keep: bool,
    matches: *mut *const MatchesView,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and the state is the world's.
    unsafe {
        inspect_into(world, matches, |state| {
            require(!key.is_null(), Error::NullPointer)?;
            let found = state.cache().current_by_key(state, key.addr(), keep && may_keep(state));
            // A loop hands this back as a pointer to the whole entry.
            Ok(found.map_or(ptr::null(), |entry| ptr::from_ref(entry).cast()))
        })
    }
}

/// Says that a loop is done with the spans that it has been handed, so that the next update of kept ones
/// needs no copy of them. The cursor may take further steps, but no copy of it may be used again, not even
/// for this call. No loop needs it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_release_matches(cursor: *mut tsr_cursor) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions and the above. A started cursor has a `Private`.
    unsafe {
        inspect_cursor(started(cursor), |state, cursor| {
            cursor.walk.release(state, *cursor.seen);
            Ok(())
        })
    }
}

/// Gets a registry's view, which stays in place and up to date for the registry's life.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_of_registry(
    registry: *const tsr_registry,
    version: u32,
    view: *mut *const RegistryView,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { view_of(registry, version, view, |_, at| Ok(at.cast())) }
}

/// Gets the view of a manager's entities, likewise.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_of_manager_rows(
    manager: *const tsr_manager,
    version: u32,
    view: *mut *const ManagerView,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { view_of(manager, version, view, |_, at| Ok(at.cast())) }
}

/// Gets the view of one of a manager's types, by ticket, likewise.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_of_manager_registry(
    manager: *const tsr_manager,
    version: u32,
    type_index: usize,
    view: *mut *const RegistryView,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { view_of(manager, version, view, |it, _| Ok(it.registry_address(type_index)?.cast())) }
}

/// For programs built with earlier headers. It answers `TSR_ERR_UNSUPPORTED` to every version.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_of_manager(
    manager: *const tsr_manager,
    version: u32,
    view: *mut *const WorldView,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { view_of(manager, version, view, |_, _| Err(Error::Unsupported)) }
}

/// Likewise.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_view_of_manager_storage(
    manager: *const tsr_manager,
    version: u32,
    type_index: usize,
    view: *mut *const StorageView,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        view_of(manager, version, view, |it, _| it.tickets(type_index).and(Err(Error::Unsupported)))
    }
}
