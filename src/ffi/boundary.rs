//! Entering the library: checking the handle, and keeping panics on this side.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::pointers::{borrow, put};
use super::{TSR_ERR_PANIC, TSR_OK, status_of, tsr_status};
use crate::base::Boxed;
use crate::base::{Access, ReentrancyCell};
use crate::base::{Error, Result, require};

pub(crate) trait Handle {
    type Object;

    fn cell(&self) -> &ReentrancyCell<Self::Object>;
}

/// Runs a call that has no handle to poison.
#[inline(always)]
pub(crate) fn contained(call: impl FnOnce() -> Result) -> tsr_status {
    catch_unwind(AssertUnwindSafe(call)).map_or(TSR_ERR_PANIC, status_of)
}

/// Runs a call on a handle, which a panic poisons.
///
/// # Safety
/// `handle` is null, misaligned, or a live handle.
#[inline(always)]
pub(crate) unsafe fn with_handle<H: Handle>(
    handle: *const H,
    call: impl FnOnce(&H) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    let handle = match unsafe { borrow(handle) } {
        Ok(handle) => handle,
        Err(error) => return status_of(Err(error)),
    };
    catch_unwind(AssertUnwindSafe(|| status_of(call(handle)))).unwrap_or_else(|_| {
        handle.cell().poison();
        TSR_ERR_PANIC
    })
}

/// # Safety
/// As for `with_handle`; other threads only read the object, and `call` runs no foreign code
/// but the allocator.
#[inline(always)]
pub(crate) unsafe fn inspect<H: Handle>(
    handle: *const H,
    call: impl FnOnce(&H::Object) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { with_handle(handle, |handle| call(handle.cell().read()?)) }
}

/// # Safety
/// As for `with_handle`, and no other thread uses the object unless it is frozen.
#[inline(always)]
pub(crate) unsafe fn change<H: Handle>(
    handle: *mut H,
    call: impl FnOnce(&mut Access<H::Object>) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise. C can only be running inside an outer `Access`'s `call_out`.
    unsafe { with_handle(handle, |handle| call(&mut handle.cell().enter()?)) }
}

/// Tries `leaf`, which cannot panic, and unless that has an answer, jumps to `in_full` with the same
/// arguments. The first then needs no stack frame, and saves few registers.
///
/// # Safety
/// As for `change`.
#[inline(always)]
pub(crate) unsafe fn answer_as_leaf_or<H: Handle, A, B, C, R>(
    (handle, a, b, c): (*mut H, A, B, C),
    leaf: impl FnOnce(&mut Access<H::Object>) -> Option<R>,
    in_full: impl FnOnce(*mut H, A, B, C) -> R,
) -> R {
    // As a C function it cannot unwind, so it can be jumped to.
    #[inline(never)]
    extern "C" fn apart<H, A, B, C, R>(
        handle: H,
        a: A,
        b: B,
        c: C,
        call: impl FnOnce(H, A, B, C) -> R,
    ) -> R {
        call(handle, a, b, c)
    }
    // Only a cold call has the leaf laid out in one line, and `apart` is not to be compiled as cold.
    #[cold]
    #[inline(never)]
    extern "C" fn decline<H, A, B, C, R>(
        handle: H,
        a: A,
        b: B,
        c: C,
        call: impl FnOnce(H, A, B, C) -> R,
    ) -> R {
        apart(handle, a, b, c, call)
    }
    // SAFETY: the caller's promise, as in `change`.
    let object = unsafe { borrow(handle).and_then(|handle| handle.cell().enter()) };
    if let Ok(mut object) = object
        && let Some(answer) = leaf(&mut object)
    {
        return answer;
    }
    decline(handle, a, b, c, in_full)
}

/// The same for a status, where `leaf` says whether it did all.
///
/// # Safety
/// As for `change`.
#[inline(always)]
pub(crate) unsafe fn leaf_or<H: Handle, A, B, C>(
    arguments: (*mut H, A, B, C),
    leaf: impl FnOnce(&mut Access<H::Object>) -> bool,
    in_full: impl FnOnce(*mut H, A, B, C) -> tsr_status,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        answer_as_leaf_or(
            arguments,
            #[inline(always)]
            |object| leaf(object).then_some(TSR_OK),
            in_full,
        )
    }
}

/// As `change`, for a call that a frozen object can still note: `defer` then runs in its place.
///
/// # Safety
/// As for `change`, and `defer` runs no foreign code.
#[inline(always)]
pub(crate) unsafe fn change_or_defer<H: Handle>(
    handle: *mut H,
    call: impl FnOnce(&mut Access<H::Object>) -> Result,
    defer: impl FnOnce(&H::Object) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise, as in `change`. Nothing changes an object that is frozen.
    unsafe {
        with_handle(handle, |handle| match handle.cell().enter() {
            Ok(mut object) => call(&mut object),
            Err(_) => defer(handle.cell().read()?),
        })
    }
}

/// Gives `call` a place for its result, which reaches `out`; without one, zero does.
///
/// # Safety
/// `out` is null or valid for writes.
#[inline(always)]
pub(crate) unsafe fn returning<T: Default>(
    out: *mut T,
    call: impl FnOnce(&mut T) -> tsr_status,
) -> tsr_status {
    if out.is_null() {
        return status_of(Err(Error::NullPointer));
    }
    let mut result = T::default();
    let status = call(&mut result);
    // SAFETY: the caller's promise.
    unsafe { put(out, result) };
    status
}

/// # Safety
/// As for `inspect` and `returning`.
#[inline(always)]
pub(crate) unsafe fn inspect_into<H: Handle, T: Default>(
    handle: *const H,
    out: *mut T,
    call: impl FnOnce(&H::Object) -> Result<T>,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { returning(out, |out| inspect(handle, |object| call(object).map(|it| *out = it))) }
}

/// # Safety
/// As for `change` and `returning`.
#[inline(always)]
pub(crate) unsafe fn change_into<H: Handle, T: Default>(
    handle: *mut H,
    out: *mut T,
    call: impl FnOnce(&mut Access<H::Object>) -> Result<T>,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { returning(out, |out| change(handle, |object| call(object).map(|it| *out = it))) }
}

/// Makes a handle.
///
/// # Safety
/// As for `returning`.
pub(crate) unsafe fn create<H>(
    out: *mut *mut H,
    make: impl FnOnce() -> Result<Boxed<H>>,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { returning(out, |out| contained(|| make().map(|made| *out = made.into_raw()))) }
}

/// Frees a handle, unless `tear_down` refuses. A poisoned one is freed without it.
///
/// # Safety
/// As for `change`, and the handle came from `create`.
pub(crate) unsafe fn free<H: Handle>(
    handle: *mut H,
    tear_down: impl FnOnce(&H) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    let status = unsafe {
        with_handle(handle, |handle| {
            require(!handle.cell().is_in_callback() && !handle.cell().is_frozen(), Error::Busy)?;
            if handle.cell().is_poisoned() { Ok(()) } else { tear_down(handle) }
        })
    };
    if status != TSR_OK {
        return status;
    }
    contained(|| {
        // SAFETY: the caller gives the handle up, and no call on it is in progress.
        drop(unsafe { Boxed::from_raw(handle) });
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use std::ptr;

    use super::*;
    use crate::ffi::{TSR_ERR_POISONED, tsr_world_create, tsr_world_free, tsr_world_new};

    #[test]
    fn a_panic_poisons_its_handle_which_can_still_be_freed() {
        let (mut world, mut entity) = (ptr::null_mut(), 0);
        // SAFETY: every pointer is a live local or the world just made.
        unsafe {
            assert_eq!(tsr_world_new(ptr::null(), &mut world), TSR_OK);
            assert_eq!(change(world, |_| panic!("expected")), TSR_ERR_PANIC);
            assert_eq!(tsr_world_create(world, &mut entity), TSR_ERR_POISONED);
            assert_eq!(tsr_world_free(world), TSR_OK);
        }
    }
}
