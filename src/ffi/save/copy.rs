//! Copying a subtree, or a whole world, into a world.

use super::{explained, frozen};
use crate::base::{Error, Result, require};
use crate::ffi::pointers::{borrow, put};
use crate::ffi::{TSR_NULL_ENTITY, tsr_entity, tsr_error, tsr_status, tsr_world};
use crate::persist::Instance;
use crate::store::Entity;

/// Runs hooks and observers as a load does: for the removal of all that goes, unable to change the
/// world, and then for the addition of all that comes. If one fails, the answer is `TSR_ERR_CALLBACK`
/// and the change stands.
pub const TSR_REPLACE_RUN_HOOKS: u32 = 1;

pub(super) fn runs_hooks(flags: u32) -> Result<bool> {
    require(flags <= TSR_REPLACE_RUN_HOOKS, Error::InvalidArgument).map(|()| flags != 0)
}

/// Copies `root` and its descendants from `source`, which may be `world`, less what is transient. The
/// copy is the last child of `parent`, unless that is null. Handles to the subtree's entities follow
/// the copy. Any other is kept in the same world, and is null in another.
///
/// The values' copies and `on_clone` may read the worlds, but not change them. A failure leaves nothing
/// but the types that have been registered: see `register_in`. Then the add hooks run, parents first.
/// If one fails, the answer is `TSR_ERR_CALLBACK` and the copy stands. `copy` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_instantiate(
    world: *mut tsr_world,
    source: *const tsr_world,
    root: tsr_entity,
    parent: tsr_entity,
    copy: *mut tsr_entity,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(copy, TSR_NULL_ENTITY);
        explained(world, error, |cell, why| {
            let (mut access, ends) = (cell.enter()?, (Entity(root), Entity(parent).optional()));
            let mut scheduler = access.scheduler();
            let editor = &mut scheduler.editor();
            let instance = match std::ptr::eq(world, source) {
                true => Instance::new(editor, None, ends, why),
                false => frozen(&borrow(source)?.world, |source| {
                    Instance::new(editor, Some(source), ends, why)
                }),
            }?;
            put(copy, instance.root().0);
            instance.announce(editor, why)
        })
    }
}

/// Gives the world the entities, components and singletons of `source`, less what is transient, with
/// the same handles now and next; or changes nothing but its types. It keeps its own systems and
/// observers, and takes the source's fixed clock, and the timer and pause of each system of the same
/// name. Pointers, references and running loops end. `flags` is zero or `TSR_REPLACE_RUN_HOOKS`. Inside
/// a callback or an update it is `TSR_ERR_BUSY`. If `source` is the world, nothing happens.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_copy_from(
    world: *mut tsr_world,
    source: *const tsr_world,
    flags: u32,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(world, error, |cell, why| {
            let (mut access, runs_hooks) = (cell.enter()?, runs_hooks(flags)?);
            if std::ptr::eq(world, source) {
                return Ok(());
            }
            let new = frozen(&borrow(source)?.world, |source| access.copy_world(source, why))?;
            access.replace(new, runs_hooks, why)
        })
    }
}
