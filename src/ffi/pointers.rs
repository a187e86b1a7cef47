//! Turning C's pointers into Rust's references, slices and results.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::slice;

use crate::base::{Error, Result, require};
use crate::schema::MAX_NAME_LEN;

/// Far above any options struct, so that a wild `struct_size` is not followed.
const MAX_STRUCT_SIZE: usize = 4096;

#[inline(always)]
pub(crate) fn check_pointer<T>(pointer: *const T) -> Result {
    require(!pointer.is_null(), Error::NullPointer)?;
    require(pointer.is_aligned(), Error::InvalidArgument)
}

/// # Safety
/// `pointer` is null, misaligned, or valid for `'a`.
#[inline(always)]
pub(crate) unsafe fn borrow<'a, T>(pointer: *const T) -> Result<&'a T> {
    // SAFETY: the caller's promise, less the cases just refused.
    check_pointer(pointer).map(|()| unsafe { &*pointer })
}

/// # Safety
/// As for `borrow`, and nothing else uses the value for `'a`.
#[inline(always)]
pub(crate) unsafe fn borrow_mut<'a, T>(pointer: *mut T) -> Result<&'a mut T> {
    // SAFETY: the caller's promise, less the cases just refused.
    check_pointer(pointer).map(|()| unsafe { &mut *pointer })
}

/// Checks an array of the caller's. An empty one may be null.
#[inline(always)]
pub(crate) fn check_array<T>(start: *const T, count: usize, limit: usize) -> Result {
    require(count <= limit.min(isize::MAX as usize / size_of::<T>()), Error::Limit)?;
    if count == 0 { Ok(()) } else { check_pointer(start) }
}

/// # Safety
/// Unless `check_array` refuses them, `start` and `count` are an array that is unchanged for `'a`.
#[inline(always)]
pub(crate) unsafe fn array<'a, T>(start: *const T, count: usize, limit: usize) -> Result<&'a [T]> {
    check_array(start, count, limit)?;
    // SAFETY: the caller's promise.
    Ok(if count == 0 { &[] } else { unsafe { slice::from_raw_parts(start, count) } })
}

/// A name without its zero byte. Null is the empty name.
///
/// # Safety
/// `text` is null or a C string that is unchanged for `'a`.
#[inline(never)]
pub(crate) unsafe fn name<'a>(text: *const c_char) -> Result<&'a [u8]> {
    if text.is_null() {
        return Ok(&[]);
    }
    // SAFETY: the caller's promise; `strnlen` stops at the zero byte.
    unsafe { array(text.cast(), libc::strnlen(text, MAX_NAME_LEN + 1), MAX_NAME_LEN) }
}

/// The size that a struct starts with. Being a multiple of the alignment, it ends after a field.
///
/// # Safety
/// `pointer` is null, misaligned, or valid for reading a `usize`.
pub(crate) unsafe fn struct_size<T>(pointer: *const T) -> Result<usize> {
    check_pointer(pointer)?;
    // SAFETY: the caller's promise.
    let size = unsafe { *pointer.cast::<usize>() };
    let plausible = size != 0 && size <= MAX_STRUCT_SIZE && size.is_multiple_of(align_of::<T>());
    require(plausible, Error::InvalidArgument).map(|()| size)
}

/// Reads a struct that starts with its own size. Fields that the caller's version lacks are zero,
/// and those that this library lacks must be.
///
/// # Safety
/// All zeros is a valid `T`, which starts with a `usize`. `pointer` is null, misaligned, or valid
/// for as many bytes as that says.
#[inline]
pub(crate) unsafe fn sized<T>(pointer: *const T) -> Result<T> {
    check_pointer(pointer)?;
    // SAFETY: the caller's promise.
    unsafe {
        if pointer.cast::<usize>().read() == size_of::<T>() {
            Ok(pointer.read())
        } else {
            sized_from(pointer, 0)
        }
    }
}

/// As `sized`, for a struct that has its size at an offset.
///
/// # Safety
/// As for that, and `pointer` has been checked.
#[inline(never)]
pub(crate) unsafe fn sized_from<T>(pointer: *const T, offset: usize) -> Result<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise.
    unsafe {
        let size = struct_size(pointer.byte_add(offset))?;
        let (known, bytes) = (size.min(size_of::<T>()), pointer.cast::<u8>());
        let unknown = slice::from_raw_parts(bytes.add(known), size - known);
        require(unknown.iter().all(|&byte| byte == 0), Error::Unsupported)?;
        value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes, known);
        Ok(value.assume_init())
    }
}

/// As `sized`, but null gives every default.
///
/// # Safety
/// As for `sized`.
pub(crate) unsafe fn options<T>(pointer: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { if pointer.is_null() { Ok(std::mem::zeroed()) } else { sized(pointer) } }
}

/// Writes an out-parameter, unless it is null.
///
/// # Safety
/// `out` is null or valid for writes.
#[inline(always)]
pub(crate) unsafe fn put<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: the caller's promise.
        unsafe { out.write_unaligned(value) };
    }
}

/// Writes as much of a struct as the caller's version of it has.
///
/// # Safety
/// `out` is valid for writing `size` bytes.
pub(crate) unsafe fn put_sized<T>(out: *mut T, value: &T, size: usize) {
    // SAFETY: both have at least that many bytes.
    unsafe {
        out.cast::<u8>()
            .copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), size.min(size_of::<T>()))
    };
}

/// Writes the first `capacity` items, and how many there are in all.
///
/// # Safety
/// `out` is null or room for `capacity` items, and `count` is null or valid for writes.
pub(crate) unsafe fn put_all<T>(
    items: impl Iterator<Item = T>,
    out: *mut T,
    capacity: usize,
    count: *mut usize,
) -> Result {
    require(!count.is_null(), Error::NullPointer)?;
    check_array(out, capacity, usize::MAX)?;
    let mut total = 0;
    for item in items {
        if total < capacity {
            // SAFETY: inside the caller's array.
            unsafe { out.add(total).write(item) };
        }
        total += 1;
    }
    // SAFETY: the caller's promise.
    unsafe { put(count, total) };
    Ok(())
}
