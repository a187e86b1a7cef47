//! What a type's own serializer writes to, and its deserializer reads from.

use std::ffi::c_void;

use crate::base::{Error, require};
use crate::ffi::boundary::{contained, returning};
use crate::ffi::pointers::{array, borrow, borrow_mut, check_array, put};
use crate::ffi::tsr_status;
use crate::persist::{ValueReader, ValueWriter};

/// Collects the bytes of one value. It is good until the serializer returns.
pub struct tsr_value_writer {
    _opaque: (),
}

/// Holds the bytes of one value. It is good until the deserializer returns.
pub struct tsr_value_reader {
    _opaque: (),
}

/// Appends to the value, up to 4 GiB in all. A failure fails the save, even if it is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_value_write(
    writer: *mut tsr_value_writer,
    bytes: *const c_void,
    size: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    contained(|| unsafe {
        borrow_mut(writer.cast::<ValueWriter>())?.write(array(
            bytes.cast(),
            size,
            u32::MAX as usize,
        ))
    })
}

/// As `tsr_value_write`, over the bytes from `position` on: to fill in a length, for example.
/// A position past the end of what has been written is `TSR_ERR_OUT_OF_RANGE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_value_write_at(
    writer: *mut tsr_value_writer,
    position: usize,
    bytes: *const c_void,
    size: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    contained(|| unsafe {
        let bytes = array(bytes.cast(), size, u32::MAX as usize);
        borrow_mut(writer.cast::<ValueWriter>())?.write_at(position, bytes)
    })
}

/// Reads the value's next bytes. Asking for more than is left reads nothing, returns
/// `TSR_ERR_MISMATCH`, and fails the load even if it is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_value_read(
    reader: *mut tsr_value_reader,
    bytes: *mut c_void,
    size: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    contained(|| unsafe {
        check_array(bytes.cast::<u8>(), size, usize::MAX)?;
        let taken = borrow_mut(reader.cast::<ValueReader>())?.take(size)?;
        bytes.cast::<u8>().copy_from_nonoverlapping(taken.as_ptr(), size);
        Ok(())
    })
}

/// As `tsr_value_read`, and drops the bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_value_skip(reader: *mut tsr_value_reader, size: usize) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    contained(|| unsafe { borrow_mut(reader.cast::<ValueReader>()) }?.take(size).map(drop))
}

/// Shows all that is left of the value, without reading it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_value_peek(
    reader: *const tsr_value_reader,
    bytes: *mut *const c_void,
    size: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(size, 0);
        returning(bytes, |bytes| {
            contained(|| {
                require(!size.is_null(), Error::NullPointer)?;
                let rest = borrow(reader.cast::<ValueReader>())?.rest();
                *bytes = rest.as_ptr().cast();
                put(size, rest.len());
                Ok(())
            })
        })
    }
}
