//! Status numbers and their explanations.

use std::ffi::{CStr, c_char};

use crate::error::{Error, Result, Why};

/// What a call did: `TSR_OK` or one of the numbers below, which never change.
pub type tsr_status = i32;

/// Success.
pub const TSR_OK: tsr_status = 0;
/// A pointer that must not be null was null.
pub const TSR_ERR_NULL_POINTER: tsr_status = 1;
/// An argument makes no sense: a bad alignment, flag, struct size or reservation.
pub const TSR_ERR_INVALID_ARGUMENT: tsr_status = 2;
/// The allocator gave no memory, or memory that is not aligned.
pub const TSR_ERR_OUT_OF_MEMORY: tsr_status = 3;
/// A size or a count is above the library's limit.
pub const TSR_ERR_LIMIT: tsr_status = 4;
/// The entity, ticket, reference or other handle is null, made up or gone.
pub const TSR_ERR_STALE: tsr_status = 5;
/// There is no such component type.
pub const TSR_ERR_UNKNOWN_TYPE: tsr_status = 6;
/// The component is there already. The first value stands.
pub const TSR_ERR_ALREADY_PRESENT: tsr_status = 7;
/// The component is not there.
pub const TSR_ERR_ABSENT: tsr_status = 8;
/// Not now: a callback, a reservation, a pin or a parallel section is in the way.
pub const TSR_ERR_BUSY: tsr_status = 9;
/// The component's remove hook refused.
pub const TSR_ERR_VETOED: tsr_status = 10;
/// A callback failed. A failed copy undoes the call; a failed add or remove hook does not.
pub const TSR_ERR_CALLBACK: tsr_status = 11;
/// The type cannot be copied.
pub const TSR_ERR_NOT_COPYABLE: tsr_status = 12;
/// The call is for packed types only.
pub const TSR_ERR_WRONG_LAYOUT: tsr_status = 13;
/// A type's description clashes with one that is registered.
pub const TSR_ERR_CONFLICT: tsr_status = 14;
/// The link would make an entity its own ancestor.
pub const TSR_ERR_CYCLE: tsr_status = 15;
/// The pool is full.
pub const TSR_ERR_FULL: tsr_status = 16;
/// An index or a position is past the end, or a buffer is too short.
pub const TSR_ERR_OUT_OF_RANGE: tsr_status = 17;
/// This type cannot be added unset: reserve, build and commit instead.
pub const TSR_ERR_NEEDS_COMMIT: tsr_status = 18;
/// This library, or this type, cannot do that.
pub const TSR_ERR_UNSUPPORTED: tsr_status = 19;
/// The library found one of its own invariants broken, and has poisoned the handle.
pub const TSR_ERR_PANIC: tsr_status = 20;
/// An earlier call returned `TSR_ERR_PANIC`. The handle can only be freed.
pub const TSR_ERR_POISONED: tsr_status = 21;
/// Not an error: the loop has nothing more.
pub const TSR_DONE: tsr_status = 22;
/// The name is in use.
pub const TSR_ERR_DUPLICATE_NAME: tsr_status = 23;
/// Nothing has that name.
pub const TSR_ERR_UNKNOWN_NAME: tsr_status = 24;
/// Reading or writing failed.
pub const TSR_ERR_IO: tsr_status = 25;
/// The data is not a save, or is damaged.
pub const TSR_ERR_CORRUPT: tsr_status = 26;
/// The save is of a newer format than this library reads.
pub const TSR_ERR_NEWER_VERSION: tsr_status = 27;
/// A type has no name or no way to be saved, and is not transient.
pub const TSR_ERR_NOT_SAVABLE: tsr_status = 28;
/// Saved data does not fit the type, or the world, that it is meant for.
pub const TSR_ERR_MISMATCH: tsr_status = 29;

/// A failure in words. The caller owns it, and a call that takes one always fills it in.
#[repr(C)]
pub struct tsr_error {
    /// What the call returned.
    pub status: tsr_status,
    /// UTF-8 that ends in a zero byte; empty after a success.
    pub message: [c_char; 512],
}

const MESSAGES: [(tsr_status, Error, &CStr); 29] = [
    (TSR_ERR_NULL_POINTER, Error::NullPointer, c"a required pointer is null"),
    (TSR_ERR_INVALID_ARGUMENT, Error::InvalidArgument, c"an argument is not valid"),
    (TSR_ERR_OUT_OF_MEMORY, Error::OutOfMemory, c"out of memory"),
    (TSR_ERR_LIMIT, Error::Limit, c"a size or count is above its limit"),
    (TSR_ERR_STALE, Error::Stale, c"the handle is null, made up or gone"),
    (TSR_ERR_UNKNOWN_TYPE, Error::UnknownType, c"no such component type"),
    (TSR_ERR_ALREADY_PRESENT, Error::AlreadyPresent, c"the component is already present"),
    (TSR_ERR_ABSENT, Error::Absent, c"the component is absent"),
    (TSR_ERR_BUSY, Error::Busy, c"refused while another operation is in progress"),
    (TSR_ERR_VETOED, Error::Vetoed, c"the component vetoed its removal"),
    (TSR_ERR_CALLBACK, Error::Callback, c"a callback failed"),
    (TSR_ERR_NOT_COPYABLE, Error::NotCopyable, c"the type cannot be copied"),
    (TSR_ERR_WRONG_LAYOUT, Error::WrongLayout, c"the type is not packed"),
    (TSR_ERR_CONFLICT, Error::Conflict, c"the type conflicts with a registered one"),
    (TSR_ERR_CYCLE, Error::Cycle, c"an entity cannot be its own ancestor"),
    (TSR_ERR_FULL, Error::Full, c"the pool is full"),
    (TSR_ERR_OUT_OF_RANGE, Error::OutOfRange, c"out of range"),
    (TSR_ERR_NEEDS_COMMIT, Error::NeedsCommit, c"the type needs a reserve and a commit"),
    (TSR_ERR_UNSUPPORTED, Error::Unsupported, c"not supported"),
    (TSR_ERR_PANIC, Error::Panic, c"internal error"),
    (TSR_ERR_POISONED, Error::Poisoned, c"the handle is poisoned by an internal error"),
    (TSR_DONE, Error::Done, c"the loop has ended"),
    (TSR_ERR_DUPLICATE_NAME, Error::DuplicateName, c"the name is in use"),
    (TSR_ERR_UNKNOWN_NAME, Error::UnknownName, c"nothing has that name"),
    (TSR_ERR_IO, Error::Io, c"reading or writing failed"),
    (TSR_ERR_CORRUPT, Error::Corrupt, c"the data is not a save, or is damaged"),
    (TSR_ERR_NEWER_VERSION, Error::NewerVersion, c"the save is of a newer format"),
    (TSR_ERR_NOT_SAVABLE, Error::NotSavable, c"a type cannot be saved"),
    (TSR_ERR_MISMATCH, Error::Mismatch, c"the data does not fit its destination"),
];

#[inline(always)]
pub(crate) fn status_of(result: Result) -> tsr_status {
    result.map_or_else(|error| error as tsr_status, |()| TSR_OK)
}

fn message_of(status: tsr_status) -> &'static CStr {
    let otherwise = if status == TSR_OK { c"success" } else { c"unknown status" };
    MESSAGES.iter().find(|entry| entry.0 == status).map_or(otherwise, |entry| entry.2)
}

/// A short description of any status. It is never null, and lives as long as the library.
#[unsafe(no_mangle)]
pub extern "C" fn tsr_status_message(status: tsr_status) -> *const c_char {
    message_of(status).as_ptr()
}

/// Runs a call that can explain its failure, and tells `error` how it went.
///
/// # Safety
/// `error` is null or valid for writes.
pub(crate) unsafe fn explaining(
    error: *mut tsr_error,
    call: impl FnOnce(&mut Why) -> tsr_status,
) -> tsr_status {
    let mut why = Why::new();
    let status = call(&mut why);
    if !error.is_null() {
        // SAFETY: the caller's promise.
        unsafe { report(error, status, &why) };
    }
    status
}

/// # Safety
/// `error` is valid for writes.
#[inline(never)]
unsafe fn report(error: *mut tsr_error, status: tsr_status, why: &Why) {
    let text = match why.text() {
        _ if status == TSR_OK => &[],
        [] => message_of(status).to_bytes(),
        text => text,
    };
    let mut message = [0; Why::CAPACITY + 1];
    message.iter_mut().zip(text).for_each(|(out, &byte)| *out = byte as c_char);
    // SAFETY: the caller's promise.
    unsafe { error.write_unaligned(tsr_error { status, message }) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_header_and_the_core_agree_on_every_number() {
        for (number, (status, error, _)) in (1..).zip(MESSAGES) {
            assert_eq!((status, error as tsr_status), (number, number));
        }
    }
}
