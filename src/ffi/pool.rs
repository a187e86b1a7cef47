//! The pool: a packed array of fixed capacity, looked up by entity.

use std::ffi::c_void;

use super::boundary::{Handle, change, change_into, create, free, inspect_into};
use super::{
    container_heap, explaining, tsr_container_options, tsr_entity, tsr_error, tsr_packed_arrays,
    tsr_status, tsr_type_desc, value_ops,
};
use crate::base::Boxed;
use crate::base::ReentrancyCell;
use crate::containers::Pool;
use crate::store::Entity;

/// Values of one type in one array, at most one for each entity index. It never allocates after it
/// is made. A removal moves the last value into the gap. Its callbacks may read it, and their
/// changes get `TSR_ERR_BUSY`.
pub struct tsr_pool(ReentrancyCell<Pool>);

impl Handle for tsr_pool {
    type Object = Pool;

    fn cell(&self) -> &ReentrancyCell<Pool> {
        &self.0
    }
}

/// Makes a pool for `capacity` values, of entities whose index is below `index_count`; each is at
/// most 2^31. The type must be trivially copyable or have `relocate`. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_new(
    desc: *const tsr_type_desc,
    capacity: usize,
    index_count: usize,
    options: *const tsr_container_options,
    pool: *mut *mut tsr_pool,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            create(pool, || {
                let (ops, heap) = (value_ops(desc, why)?, container_heap(options)?);
                Boxed::new(
                    &heap,
                    tsr_pool(ReentrancyCell::new(Pool::new(&heap, ops, capacity, index_count)?)),
                )
            })
        })
    }
}

/// Destroys the values, and frees the pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_free(pool: *mut tsr_pool) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { free(pool, |pool| pool.0.enter()?.tear_down()) }
}

/// Gives an entity a copy of `source`. It replaces any value at that index, of any generation.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_insert(
    pool: *mut tsr_pool,
    entity: tsr_entity,
    source: *const c_void,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change_into(pool, value.cast(), |pool| pool.insert(Entity(entity), source.cast())) }
}

/// Starts an insert. Build a value in the slot and commit, or cancel, before any other change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_insert_reserve(
    pool: *mut tsr_pool,
    entity: tsr_entity,
    slot: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change_into(pool, slot.cast(), |pool| pool.begin_insert(Entity(entity))) }
}

/// Finishes the insert, and gets where the value now is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_insert_commit(
    pool: *mut tsr_pool,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change_into(pool, value.cast(), |pool| pool.commit_insert()) }
}

/// Gives up the insert, whose slot holds no built value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_insert_cancel(pool: *mut tsr_pool) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(pool, |pool| pool.cancel_insert()) }
}

/// Gets an entity's value. That of another generation is `TSR_ERR_ABSENT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_get(
    pool: *const tsr_pool,
    entity: tsr_entity,
    value: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(pool, value.cast(), |pool| pool.get(Entity(entity))) }
}

/// Destroys an entity's value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_remove(pool: *mut tsr_pool, entity: tsr_entity) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(pool, |pool| pool.remove(Entity(entity))) }
}

/// Gets the values and their entities. The two addresses never change.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pool_arrays(
    pool: *const tsr_pool,
    arrays: *mut tsr_packed_arrays,
) -> tsr_status {
    let find = |pool: &Pool| {
        let (values, entities) = pool.arrays();
        Ok(tsr_packed_arrays {
            values: values.cast(),
            entities: entities.as_ptr().cast(),
            count: entities.len(),
        })
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(pool, arrays, find) }
}
