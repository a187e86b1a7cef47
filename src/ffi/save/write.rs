//! Saving a world, and the checksum of its state.

use std::ffi::c_void;

use libc::FILE;

use super::{explained, frozen};
use crate::base::{Error, ReentrancyCell, Result, Why, require};
use crate::ffi::boundary::{returning, with_handle};
use crate::ffi::pointers::{check_array, check_pointer, put};
use crate::ffi::{TSR_OK, explaining, tsr_entity, tsr_error, tsr_status, tsr_world};
use crate::persist::{self, Format, Output};
use crate::store::Entity;
use crate::world::World;

/// Takes all `size` bytes, or fails.
pub type tsr_write_fn = Option<
    unsafe extern "C" fn(bytes: *const c_void, size: usize, user_data: *mut c_void) -> tsr_status,
>;

/// # Safety
/// As for `frozen`.
unsafe fn save_to(world: &ReentrancyCell<World>, output: Output, why: &mut Why) -> Result {
    // SAFETY: the caller's promise.
    unsafe { frozen(world, |world| persist::save(world, (Format::Binary, None), output, why)) }
}

/// # Safety
/// The caller keeps the header's conventions.
unsafe fn save_through(
    world: *const tsr_world,
    what: (Format, Option<Entity>),
    (write, user_data): (tsr_write_fn, *mut c_void),
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        explained(world, error, |world, why| {
            let write = write.ok_or(Error::NullPointer)?;
            let mut output = |bytes: &[u8]| {
                require(write(bytes.as_ptr().cast(), bytes.len(), user_data) == TSR_OK, Error::Io)
            };
            frozen(world, |world| persist::save(world, what, &mut output, why))
        })
    }
}

/// Writes the whole world, less what is transient, in pieces of about 64 KiB. A type that cannot
/// be saved is refused before anything is written. If `write` fails, the answer is `TSR_ERR_IO`.
/// Callbacks may read the world, but not change it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_save(
    world: *const tsr_world,
    write: tsr_write_fn,
    user_data: *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { save_through(world, (Format::Binary, None), (write, user_data), error) }
}

/// As `tsr_world_save`, for `root` and its descendants alone. They keep their handles, `root` has no
/// parent, and there are no singletons and no systems. A merge of it makes a copy of the subtree.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_save_subtree(
    world: *const tsr_world,
    root: tsr_entity,
    write: tsr_write_fn,
    user_data: *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { save_through(world, (Format::Binary, Some(Entity(root))), (write, user_data), error) }
}

/// As `tsr_world_save`, as a scene in JSON. It holds no systems. Each type that has values needs a
/// name and, unless it is empty, fields and no serializer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_save_json(
    world: *const tsr_world,
    write: tsr_write_fn,
    user_data: *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { save_through(world, (Format::Json, None), (write, user_data), error) }
}

/// As `tsr_world_save_subtree`, in JSON. A reference to an entity outside the subtree is null there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_save_subtree_json(
    world: *const tsr_world,
    root: tsr_entity,
    write: tsr_write_fn,
    user_data: *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { save_through(world, (Format::Json, Some(Entity(root))), (write, user_data), error) }
}

/// Saves at the position of a file that is open in binary mode, and flushes it. A macro at the
/// end of this header makes the writes in the caller's code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_save_file(
    world: *const tsr_world,
    file: *mut FILE,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(world, error, |world, why| {
            check_pointer(file)?;
            let mut output = |bytes: &[u8]| {
                let written = libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), file);
                require(written == bytes.len(), Error::Io)
            };
            save_to(world, &mut output, why)?;
            require(libc::fflush(file) == 0, Error::Io)
                .map_err(|error| why.because(error, format_args!("writing failed at the flush")))
        })
    }
}

/// Saves into a buffer, and gets the size of the save. If that is above `capacity`, the answer is
/// `TSR_ERR_OUT_OF_RANGE`; a null buffer with a capacity of zero asks for the size in this way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_save_memory(
    world: *const tsr_world,
    buffer: *mut c_void,
    capacity: usize,
    size: *mut usize,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions; only what fits in the buffer is copied.
    unsafe {
        put(size, 0);
        explained(world, error, |world, why| {
            let (buffer, mut total) = (buffer.cast::<u8>(), 0usize);
            require(!size.is_null(), Error::NullPointer)?;
            check_array(buffer, capacity, usize::MAX)?;
            let mut output = |bytes: &[u8]| {
                let end = total.checked_add(bytes.len()).ok_or(Error::Limit)?;
                if end <= capacity {
                    buffer.add(total).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
                }
                total = end;
                Ok(())
            };
            save_to(world, &mut output, why)?;
            put(size, total);
            require(total <= capacity, Error::OutOfRange).map_err(|error| {
                why.because(error, format_args!("the save needs {total} bytes, not {capacity}"))
            })
        })
    }
}

/// Gets a checksum of the entities, links, components and singletons, less what is transient, to
/// compare with another run's. It reads what a save would, and never padding: a type saved as bytes
/// is `TSR_ERR_NOT_SAVABLE` unless its description says where its padding is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_checksum(
    world: *const tsr_world,
    checksum: *mut u64,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            returning(checksum, |sum| {
                with_handle(world, |handle| {
                    *sum = frozen(&handle.world, |world| persist::checksum(world, why))?;
                    Ok(())
                })
            })
        })
    }
}
