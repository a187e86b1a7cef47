//! References that know when what they refer to is gone.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use super::boundary::{change_into, contained, inspect_into, returning};
use super::pointers::{check_pointer, put};
use super::{TSR_NO_TYPE, status_of, tsr_entity, tsr_status, tsr_type, tsr_world};
use crate::base::Shared;
use crate::base::{Error, Result, require};
use crate::edit::WeakTarget;
use crate::store::Entity;

/// Refers to one component, or one entity, for as long as that very one exists. It is counted,
/// and may outlive its world.
pub struct tsr_reference {
    _opaque: (),
}

/// # Safety
/// `reference` is null, misaligned, or a share that has not been freed.
unsafe fn share(reference: *const tsr_reference) -> Result<ManuallyDrop<Shared<WeakTarget>>> {
    let target = reference.cast::<WeakTarget>().cast_mut();
    // SAFETY: the caller's promise; the share stays the caller's, since it is not dropped.
    check_pointer(target).map(|()| ManuallyDrop::new(unsafe { Shared::from_raw(target) }))
}

/// Makes a reference to an entity's component, or with `TSR_NO_TYPE` to the entity itself.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_reference_new(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    reference: *mut *mut tsr_reference,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_into(world, reference, |world| {
            Ok(world
                .weak_reference(Entity(entity), (type_id != TSR_NO_TYPE).then_some(type_id))?
                .into_raw()
                .cast())
        })
    }
}

/// Takes one more share of a reference, which needs a `tsr_reference_free` of its own. Any thread
/// may do either at any time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_reference_retain(reference: *const tsr_reference) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    contained(|| unsafe { share(reference) }.map(|target| std::mem::forget(Shared::clone(&target))))
}

/// Gives up one share of a reference.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_reference_free(reference: *const tsr_reference) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    contained(|| unsafe { share(reference) }.map(|target| drop(ManuallyDrop::into_inner(target))))
}

/// Gets where the component is now. Once it has been removed, even if another has taken its place,
/// the answer is `TSR_ERR_STALE`. This reads the world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_reference_get(
    reference: *const tsr_reference,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions; a target that has not ended has its world.
    unsafe {
        put(value, std::ptr::null_mut());
        match share(reference).and_then(|target| Ok((target.world()?.cast::<tsr_world>(), target)))
        {
            Ok((world, target)) => {
                inspect_into(world, value, |state| Ok(target.value(state)?.cast()))
            }
            Err(error) => status_of(Err(error)),
        }
    }
}

/// Gets the world and the entity that a reference belongs to, unless it is stale.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_reference_owner(
    reference: *const tsr_reference,
    world: *mut *mut tsr_world,
    entity: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(entity, 0);
        returning(world, |world| {
            contained(|| {
                require(!entity.is_null(), Error::NullPointer)?;
                let target = share(reference)?;
                *world = target.world()?.cast::<tsr_world>();
                put(entity, target.entity().0);
                Ok(())
            })
        })
    }
}
