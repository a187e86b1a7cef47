//! One type's components as a whole: counting, positions, and the order of packed arrays.

use std::ffi::c_void;

use super::boundary::{change, inspect, inspect_into};
use super::pointers::{array, borrow_mut, put};
use super::{comparator, tsr_entity, tsr_less_fn, tsr_status, tsr_type, tsr_world};
use crate::base::{Error, require};
use crate::edit::State;
use crate::query::MAX_TERMS;
use crate::store::Seek;

/// Remembers where `tsr_world_entity_at` was in one type. Zero it before its first use.
#[repr(C)]
pub struct tsr_seek {
    /// The library's.
    pub state: [u64; 4],
}

/// A packed type's arrays. They are good until its next add, removal, sort or shrink.
#[derive(Default)]
#[repr(C)]
pub struct tsr_packed_arrays {
    /// The values, side by side.
    pub values: *mut c_void,
    /// The entity of each value.
    pub entities: *const tsr_entity,
    /// The length of both.
    pub count: usize,
}

/// Gets the number of components of a type, disabled ones included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_component_count(
    world: *const tsr_world,
    type_id: tsr_type,
    count: *mut usize,
) -> tsr_status {
    let count_them = |state: &State| Ok(state.checked_column(type_id)?.len());
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, count, count_them) }
}

/// Gets the entity of a type's component number `position`: in array order if the type is packed,
/// else in index order. With a `seek`, which may be null, a position near the last takes constant
/// time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_entity_at(
    world: *const tsr_world,
    type_id: tsr_type,
    position: usize,
    seek: *mut tsr_seek,
    entity: *mut tsr_entity,
) -> tsr_status {
    const _: () = assert!(size_of::<Seek>() <= size_of::<tsr_seek>());
    let mut unkept = Seek::default();
    // SAFETY: the caller keeps the header's conventions; a `Seek` fits, and is plain integers.
    unsafe {
        inspect_into(world, entity, |state| {
            let seek = if seek.is_null() { &mut unkept } else { borrow_mut(seek.cast())? };
            Ok(state.entity_at(type_id, position, seek)?.0)
        })
    }
}

/// Gets a packed type's arrays. While a pin keeps holes in them, it returns `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_packed_arrays(
    world: *const tsr_world,
    type_id: tsr_type,
    arrays: *mut tsr_packed_arrays,
) -> tsr_status {
    let find = |state: &State| {
        let (values, entities) = state.packed_arrays(type_id)?;
        let (values, count) = (values.cast(), entities.len());
        Ok(tsr_packed_arrays { values, entities: entities.as_ptr().cast(), count })
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, arrays, find) }
}

/// Holds a packed type's order still, for a loop that follows it: until the matching unpin,
/// removals leave holes, and adds and sorts of the type get `TSR_ERR_BUSY`. Pins nest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_pin(world: *mut tsr_world, type_id: tsr_type) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().pin_order(type_id)) }
}

/// Ends a pin. The last one closes the holes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_unpin(world: *mut tsr_world, type_id: tsr_type) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().unpin_order(type_id)) }
}

/// Sorts a packed type by `less`, or if that is null by the type's own. It is stable, and
/// near-linear on nearly sorted values. If `less` fails, the order stays as it was; if it
/// contradicts itself, the order is unspecified.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_sort(
    world: *mut tsr_world,
    type_id: tsr_type,
    less: tsr_less_fn,
    user_data: *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.sort(type_id, comparator(less, user_data))) }
}

/// Puts packed types in a common order: the entities that have them all come first in each array,
/// by index. Until one of them changes, a loop over exactly these types runs at array speed.
/// It takes up to `TSR_MAX_TERMS` types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_arrange(
    world: *mut tsr_world,
    types: *const tsr_type,
    count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().arrange(array(types, count, MAX_TERMS)?)) }
}

/// Says whether a packed type is as its last sort left it: not added to, removed from or marked
/// dirty since. `change_id` goes up each time one of those happens.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_sort_state(
    world: *const tsr_world,
    type_id: tsr_type,
    sorted: *mut bool,
    change_id: *mut u64,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(sorted, false);
        put(change_id, 0);
        inspect(world, |state| {
            require(!sorted.is_null() && !change_id.is_null(), Error::NullPointer)?;
            let (is_sorted, changes) = state.packed_column(type_id)?.packed().sort_state();
            put(sorted, is_sorted);
            put(change_id, changes);
            Ok(())
        })
    }
}

/// Records that a packed type's values have changed in a way that may affect their order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_mark_dirty(
    world: *mut tsr_world,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().mark_dirty(type_id)) }
}
