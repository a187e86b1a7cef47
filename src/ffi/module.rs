//! Letting go of a plugin.

use std::ffi::c_void;

use super::boundary::{Handle, with_handle};
use super::save::{detach_module_saves, snapshots_hold_module};
use super::systems::{detach_module_systems, is_updating};
use super::{explaining, tsr_error, tsr_status, tsr_world};
use crate::error::{Error, Result, Why, require};

/// # Safety
/// No other thread uses the world.
#[cold]
unsafe fn detach(world: &tsr_world, module: usize, why: &mut Why) -> Result {
    // SAFETY: the caller's promise; each `Access` and borrow below ends before the next begins.
    unsafe {
        let idle = world.gate().enter()?.can_detach(module);
        if !idle || world.gate().is_in_callback() || is_updating(world) {
            let explanation = "a callback, an update, a reservation or a pin is in progress";
            return Err(why.because(Error::Busy, format_args!("{explanation}")));
        }
        if snapshots_hold_module(world, module) {
            let explanation = "a snapshot holds values of the module's types: free it first";
            return Err(why.because(Error::Busy, format_args!("{explanation}")));
        }
        let goes = |id| world.gate().read().is_ok_and(|state| state.info(id).goes_with(module));
        // The module's code runs from here on, and must leave nothing new behind.
        world.gate().enter()?.begin_clearing();
        let mut outcome = Ok(());
        let detached = detach_module_systems(world, module, goes).and_then(|()| {
            outcome = world.gate().enter()?.remove_module_values(module);
            // The destructors and hooks just run may have added systems.
            detach_module_systems(world, module, goes)
        });
        world.gate().enter()?.end_clearing();
        detached?;
        detach_module_saves(world, module);
        world.gate().enter()?.forget_providers(module);
        outcome
    }
}

/// Leaves the world with no pointer into a module, so that it can be unloaded, and ends running
/// loops. The module's systems and observers go. So do the components and singletons of each type
/// that no other module has registered, whose id is never used again; no veto stops that. A
/// persistent type keeps its id and its values, for a module that registers it later.
///
/// Snapshots that hold the module's types must be freed first. `TSR_ERR_CALLBACK` says that a
/// remove hook failed, and the module is detached all the same.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_detach_module(
    world: *mut tsr_world,
    module: *const c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            with_handle(world, |world| {
                require(!module.is_null(), Error::NullPointer)?;
                detach(world, module.addr(), why)
            })
        })
    }
}
