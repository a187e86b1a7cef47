//! Snapshots: copies of a world in memory, for rolling it back.

use super::copy::runs_hooks;
use super::explained;
use crate::base::{Result, Shared};
use crate::ffi::boundary::{contained, returning};
use crate::ffi::pointers::{borrow, check_pointer};
use crate::ffi::{change_world, tsr_error, tsr_status, tsr_world};
use crate::persist::Snapshot;

/// A world's entities, components, singletons and system timers at one moment. A call on a
/// snapshot needs its world to itself. A snapshot that outlives its world is empty, and any
/// other world may fill it.
pub struct tsr_snapshot(());

/// A share that keeps the snapshot for the call, even if a callback frees it.
///
/// # Safety
/// `snapshot` is null, misaligned or live.
pub(super) unsafe fn share(snapshot: *const tsr_snapshot) -> Result<Shared<Snapshot>> {
    // SAFETY: the caller's promise.
    check_pointer(snapshot.cast::<Snapshot>())
        .map(|()| unsafe { Shared::clone_raw(snapshot.cast()) })
}

/// Makes an empty snapshot for this world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_snapshot_new(
    world: *mut tsr_world,
    snapshot: *mut *mut tsr_snapshot,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(snapshot, |out| {
            change_world(world, |world| world.new_snapshot().map(|it| *out = it.into_raw().cast()))
        })
    }
}

/// Frees a snapshot, before or after its world. While it is being copied it is `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_snapshot_free(snapshot: *mut tsr_snapshot) -> tsr_status {
    let snapshot = snapshot.cast::<Snapshot>();
    // SAFETY: the caller keeps the header's conventions, and gives up its share. A world lets go of its
    // snapshots before it goes.
    contained(|| unsafe {
        let world = borrow(snapshot)?.world().cast::<tsr_world>().as_ref();
        (*snapshot).close(world.map(|handle| handle.world.below()))?;
        drop(Shared::from_raw(snapshot));
        Ok(())
    })
}

/// Gets the bytes that a snapshot has allocated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_snapshot_memory_use(
    snapshot: *const tsr_snapshot,
    bytes: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(bytes, |out| {
            contained(|| borrow(snapshot.cast::<Snapshot>())?.allocated_bytes().map(|it| *out = it))
        })
    }
}

/// Copies the world into one of its snapshots, reusing memory. Transient types are left out, and
/// any other that has values must be copyable. A failure leaves the snapshot as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_snapshot(
    world: *mut tsr_world,
    snapshot: *mut tsr_snapshot,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(world, error, |world, why| {
            let snapshot = share(snapshot)?;
            world.enter()?.take_snapshot(&snapshot, why)
        })
    }
}

/// Rolls the world back, handles included, or changes nothing. No hook runs. Transient components
/// go, and transient singletons stay. Pointers to values and running loops end, and a reference is
/// good again if it was when the snapshot was taken. A later one is stale, unless an earlier one had its
/// target. Inside a callback or an update it is `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_restore(
    world: *mut tsr_world,
    snapshot: *const tsr_snapshot,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { tsr_world_restore_with(world, snapshot, 0, error) }
}

/// As `tsr_world_restore`. `flags` is zero or `TSR_REPLACE_RUN_HOOKS`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_restore_with(
    world: *mut tsr_world,
    snapshot: *const tsr_snapshot,
    flags: u32,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(world, error, |world, why| {
            let snapshot = share(snapshot)?;
            world.enter()?.restore(&snapshot, runs_hooks(flags)?, why)
        })
    }
}
