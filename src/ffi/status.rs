//! Status numbers and their explanations.

use std::ffi::c_char;

pub use crate::base::status::constants::*;
use crate::base::status::message_of;
use crate::base::{Result, Why};

/// What a call did: `TSR_OK` or one of the numbers below, which never change.
pub type tsr_status = i32;

/// Success.
pub const TSR_OK: tsr_status = 0;

/// A failure in words. The caller owns it, and a call that takes one always fills it in.
#[repr(C)]
pub struct tsr_error {
    /// What the call returned.
    pub status: tsr_status,
    /// UTF-8 that ends in a zero byte; empty after a success.
    pub message: [c_char; 512],
}

#[inline(always)]
pub(crate) fn status_of(result: Result) -> tsr_status {
    result.map_or_else(|error| error as tsr_status, |()| TSR_OK)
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
