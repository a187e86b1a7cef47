//! Observers of a type's adds and removals.

use std::ffi::c_void;

use super::boundary::{change, change_into};
use super::pointers::sized;
use super::{hook, tsr_hook_fn, tsr_status, tsr_type, tsr_world};
use crate::base::Release;
use crate::edit::ObserverSpec;

/// An attached observer. It is never zero, and never used again.
pub type tsr_observer = u64;

/// Frees a callback's user data, once the library is done with it.
pub type tsr_release_fn = Option<unsafe extern "C" fn(user_data: *mut c_void)>;

/// An observer. It needs at least one hook.
#[repr(C)]
pub struct tsr_observer_desc {
    /// `sizeof(tsr_observer_desc)`.
    pub struct_size: usize,
    /// Runs after the type's own add hook.
    pub on_add: tsr_hook_fn,
    /// Runs after the type's own remove hook, while the component is still there. It has no veto.
    pub on_remove: tsr_hook_fn,
    /// Runs once the observer is detached and not running. It does not run if attaching fails.
    pub release: tsr_release_fn,
    /// Passed to all three.
    pub user_data: *mut c_void,
    /// The module that holds the callbacks, as in `tsr_type_desc`.
    pub module: *const c_void,
}

/// Attaches an observer to a type. Observers run in the order in which they were attached.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_observe(
    world: *mut tsr_world,
    type_id: tsr_type,
    desc: *const tsr_observer_desc,
    observer: *mut tsr_observer,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_into(world, observer, |world| {
            let desc = sized(desc)?;
            let user = desc.user_data;
            let (on_add, on_remove) = (hook(desc.on_add, user), hook(desc.on_remove, user));
            let (release, module) = (Release::new(desc.release, user), desc.module.addr());
            world.observe(type_id, ObserverSpec { on_add, on_remove, release, module })
        })
    }
}

/// Detaches an observer, which may be the one that is running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_unobserve(
    world: *mut tsr_world,
    observer: tsr_observer,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.unobserve(observer)) }
}
