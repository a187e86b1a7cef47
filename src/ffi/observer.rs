//! Observers of a type's components, and of entities.

use std::ffi::c_void;

use super::boundary::{change, change_into, change_or_defer};
use super::pointers::sized;
use super::{hook, tsr_hook_fn, tsr_status, tsr_type, tsr_world};
use crate::base::Release;
use crate::edit::ObserverSpec;

/// An attached observer. It is never zero, and never used again.
pub type tsr_observer = u64;

/// Frees a callback's user data, once the library is done with it.
pub type tsr_release_fn = Option<unsafe extern "C" fn(user_data: *mut c_void)>;

/// An observer. It needs at least one hook: of a type's components, or else of entities.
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
    /// Passed to every callback.
    pub user_data: *mut c_void,
    /// The module that holds the callbacks, as in `tsr_type_desc`.
    pub module: *const c_void,
    /// Runs after a component has been replaced, or marked as written or changed.
    pub on_update: tsr_hook_fn,
    /// Runs before an entity is destroyed, after its children and ahead of its remove hooks. It gets no
    /// value.
    pub on_destroy: tsr_hook_fn,
    /// Runs after an entity has got another parent, or none. It gets no value.
    pub on_reparent: tsr_hook_fn,
}

/// Attaches an observer to a type, or with `TSR_NO_TYPE` to entities. Observers run in the order in which they were attached.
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
            let hooks =
                [desc.on_add, desc.on_remove, desc.on_update, desc.on_destroy, desc.on_reparent]
                    .map(|it| hook(it, user));
            let (release, module) = (Release::new(desc.release, user), desc.module.addr());
            world.observe(type_id, ObserverSpec { hooks, release, module })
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

/// As `tsr_world_unobserve`, for a destructor, which cannot wait. Even if the world refuses changes, the
/// observer is never called again; it is then released at some later time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_abandon_observer(
    world: *mut tsr_world,
    observer: tsr_observer,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_or_defer(
            world,
            |world| world.unobserve(observer),
            |state| state.abandon_observer(observer),
        )
    }
}
