//! Letting go of a plugin.

use std::ffi::c_void;

use super::boundary::with_handle;
use super::{explaining, tsr_error, tsr_status, tsr_world};
use crate::base::{Error, require};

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
            with_handle(world, |handle| {
                require(!module.is_null(), Error::NullPointer)?;
                handle.world.enter()?.detach_module(module.addr(), why)
            })
        })
    }
}
