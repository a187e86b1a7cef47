//! Pausing a whole world, and waiting for the end of an update.

use std::ffi::{c_char, c_void};
use std::mem::transmute;

use crate::base::{Callback, Error, Release};
use crate::ffi::boundary::returning;
use crate::ffi::pointers;
use crate::ffi::{TSR_OK, change_world, inspect_world, tsr_release_fn, tsr_status, tsr_world};
use crate::schedule::{AfterFn, AfterUpdate};

/// From the next update on, runs only the systems that `tsr_world_run_while_paused` has chosen, or all
/// again. No time goes by for the others, and no fixed step is taken. Saves and snapshots keep neither.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_paused(world: *mut tsr_world, paused: bool) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_world(world, |world| {
            world.scheduler().set_world_paused(paused);
            Ok(())
        })
    }
}

/// Says whether the world is paused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_is_paused(
    world: *const tsr_world,
    paused: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(paused, |paused| {
            inspect_world(world, |world| {
                *paused = world.schedule().is_paused;
                Ok(())
            })
        })
    }
}

/// Says whether a system goes on while the world is paused, as one that draws should. A null name stands
/// for the system that is running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_run_while_paused(
    world: *mut tsr_world,
    name: *const c_char,
    runs: bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_world(world, |world| {
            let name = (!name.is_null()).then(|| pointers::name(name)).transpose()?;
            world.scheduler().set_runs_while_paused(name, runs)
        })
    }
}

/// It may load, restore or snapshot the world. Updating it, freeing it and detaching a module are busy.
pub type tsr_after_update_fn =
    Option<unsafe extern "C" fn(world: *mut tsr_world, user_data: *mut c_void) -> tsr_status>;

/// Calls `run` once, when the update in progress has ended, even if that fails; or at once if there is
/// none. Its failure is that of the update, or of this call. `release`, which may be null, is then given
/// `user_data`, and is given it too if this call is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_after_update(
    world: *mut tsr_world,
    run: tsr_after_update_fn,
    user_data: *mut c_void,
    release: tsr_release_fn,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and the signatures differ only in what a pointer
    // points at.
    unsafe {
        let mut release = Release::new(release, user_data);
        let status = change_world(world, |world| {
            let run =
                Callback::new(transmute::<tsr_after_update_fn, Option<AfterFn>>(run), user_data)
                    .ok_or(Error::NullPointer)?;
            world
                .scheduler()
                .after_update(AfterUpdate { run, release: std::mem::take(&mut release) })
        });
        if status != TSR_OK {
            release.run();
        }
        status
    }
}
