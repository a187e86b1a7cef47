//! Finding where two worlds, or two runs, differ.

use std::ffi::{c_char, c_void};

use super::snapshot::share;
use super::{explained, frozen, tsr_snapshot, unless_done, visited};
use crate::base::{Error, Result};
use crate::ffi::pointers::{borrow, put, put_all};
use crate::ffi::{change_world, tsr_entity, tsr_error, tsr_status, tsr_world};
use crate::persist::{self, Difference};

/// One thing that differs. Its texts are good until the callback returns.
#[repr(C)]
pub struct tsr_difference {
    /// Null for a singleton, and for what concerns a type or the world as a whole.
    pub entity: tsr_entity,
    /// The type's name, or "" for the entity itself.
    pub type_name: *const c_char,
    /// The path of a field; "byte 12" for a type without fields; "" for a whole value; "(enabled)",
    /// "(position)", "(sorted)" or "(packed)". Without a type: "alive", "generation",
    /// "next generation", "parent", "next sibling", "active" or "slots".
    pub field: *const c_char,
    /// The value in the first world, or "absent".
    pub before: *const c_char,
    /// The value in the second.
    pub after: *const c_char,
}

/// It may read both worlds. `TSR_DONE` ends the search with success.
pub type tsr_difference_fn = Option<
    unsafe extern "C" fn(difference: *const tsr_difference, user_data: *mut c_void) -> tsr_status,
>;

/// # Safety
/// `visit` is null or as described.
unsafe fn visitor(
    visit: tsr_difference_fn,
    user_data: *mut c_void,
) -> Result<impl FnMut(&Difference) -> Result> {
    let visit = visit.ok_or(Error::NullPointer)?;
    Ok(move |it: &Difference| {
        let [type_name, field, before, after] =
            [&it.type_name, &it.field, &it.before, &it.after].map(|text| text.as_ptr().cast());
        // SAFETY: the caller's promise.
        visited(unsafe {
            visit(
                &tsr_difference { entity: it.entity.0, type_name, field, before, after },
                user_data,
            )
        })
    })
}

/// Tells `visit` of each difference between two worlds: first of the entities, and then type by type.
/// It finds none exactly if their checksums are equal, and fails where a checksum does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_diff(
    before: *const tsr_world,
    after: *const tsr_world,
    visit: tsr_difference_fn,
    user_data: *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(before, error, |before, why| {
            let (after, visit) = (&borrow(after)?.world, &mut visitor(visit, user_data)?);
            unless_done(frozen(before, |before| {
                frozen(after, |after| persist::diff([before, after], visit, why))
            }))
        })
    }
}

/// As `tsr_world_diff`, for two snapshots of the world. One that is null stands for the world itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_diff_snapshots(
    world: *mut tsr_world,
    before: *const tsr_snapshot,
    after: *const tsr_snapshot,
    visit: tsr_difference_fn,
    user_data: *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(world, error, |world, why| {
            let [before, after] =
                [before, after].map(|it| (!it.is_null()).then(|| share(it)).transpose());
            let (before, after, visit) = (before?, after?, &mut visitor(visit, user_data)?);
            unless_done(world.enter()?.read_frozen(|world| {
                persist::diff_snapshots(world, [before.as_deref(), after.as_deref()], visit, why)
            }))
        })
    }
}

/// The world's checksum at one point of an update.
#[repr(C)]
pub struct tsr_system_checksum {
    /// The system that had just run and had its commands applied, or "" for the start of the update.
    /// It is good until the next update.
    pub system: *const c_char,
    /// As `tsr_world_checksum` would have given it.
    pub checksum: u64,
}

/// Has each update record a checksum at its start and after each system that runs, or stops that. It
/// starts off, and costs nothing then. During an update it is `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_record_checksums(
    world: *mut tsr_world,
    enabled: bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_world(world, |world| {
            world.scheduler().set_tracing(enabled.then_some(persist::checksum))
        })
    }
}

/// Lists those of the last update: writes the first `capacity`, and counts them all. If one could not
/// be taken, that did not stop the update, and this call reports why.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_system_checksums(
    world: *const tsr_world,
    checksums: *mut tsr_system_checksum,
    capacity: usize,
    count: *mut usize,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and no foreign code runs.
    unsafe {
        put(count, 0);
        explained(world, error, |world, why| {
            let all = world.read()?.traced_checksums(why)?;
            put_all(
                all.map(|(name, checksum)| tsr_system_checksum {
                    system: name.as_ptr().cast(),
                    checksum,
                }),
                checksums,
                capacity,
                count,
            )
        })
    }
}
