//! Calls that answer with a place for a value, in registers or through an out-parameter.

use std::ffi::c_void;
use std::ptr;

use super::boundary::{Handle, answer_as_leaf_or, change_into, returning};
use super::{TSR_OK, tsr_status};
use crate::base::{Access, Result};

/// A place for a value, and the status of the call that gave it.
#[repr(C)]
pub struct tsr_slot {
    /// Null after a refusal.
    pub value: *mut c_void,
    /// A `tsr_status`, as wide as a register.
    pub status: isize,
}

/// As `answer_as_leaf_or`, where both ways give a place.
///
/// # Safety
/// As for that.
#[inline(always)]
pub(super) unsafe fn slot_as_leaf_or<H: Handle, A, B>(
    (handle, a, b): (*mut H, A, B),
    leaf: impl FnOnce(&mut Access<H::Object>) -> Option<*mut u8>,
    in_full: impl FnOnce(&mut Access<H::Object>, A, B) -> Result<*mut u8>,
) -> tsr_slot {
    // SAFETY: the caller's promise.
    unsafe {
        answer_as_leaf_or(
            (handle, a, b, ()),
            #[inline(always)]
            |object| leaf(object).map(|it| tsr_slot { value: it.cast(), status: TSR_OK as isize }),
            move |handle, a, b, ()| {
                let mut value = ptr::null_mut();
                let status = change_into(handle, &raw mut value, |object| in_full(object, a, b));
                tsr_slot { value: value.cast(), status: status as isize }
            },
        )
    }
}

/// Runs such a call for one that has an out-parameter.
///
/// # Safety
/// As for `returning`.
#[inline(always)]
pub(super) unsafe fn slot_into(
    out: *mut *mut c_void,
    call: impl FnOnce() -> tsr_slot,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        returning(
            out,
            #[inline(always)]
            |out| {
                let slot = call();
                *out = slot.value;
                slot.status as tsr_status
            },
        )
    }
}
