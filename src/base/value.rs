//! A type, erased: its size and alignment, and how to destroy, copy and move its values.

use std::ffi::c_void;
use std::ptr;

use super::{Bytes, Error, Heap, Result, Why, array_layout, callback_result};

pub(crate) const MAX_VALUE_SIZE: usize = 1 << 28;
pub(crate) const MAX_VALUE_ALIGN: usize = 1 << 16;

pub(crate) type DestroyFn = unsafe extern "C" fn(*mut c_void, usize, *mut c_void);
pub(crate) type CopyFn =
    unsafe extern "C" fn(*mut c_void, *const c_void, usize, *mut c_void) -> i32;
pub(crate) type MoveFn = unsafe extern "C" fn(*mut c_void, *mut c_void, usize, *mut c_void);
/// Left, right, user data.
pub(crate) type EqualFn = unsafe extern "C" fn(*const c_void, *const c_void, *mut c_void) -> bool;
/// Bytes, user data. False if it cannot tell.
pub(crate) type FindPaddingFn = unsafe extern "C" fn(*mut c_void, *mut c_void) -> bool;

/// How a write to a value is found. These callbacks do not call the library.
#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    Bytes(Option<FindPaddingFn>),
    With(EqualFn),
}

/// A size and an alignment that are within the limits, and fit each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) size: usize,
    pub(crate) align: usize,
}

impl Shape {
    pub(crate) const fn of<T>() -> Self {
        Self { size: size_of::<T>(), align: align_of::<T>() }
    }

    pub(crate) fn new(size: usize, align: usize, why: &mut Why) -> Result<Self> {
        Self::checked(size, align).map_err(|(error, problem)| {
            why.because(error, format_args!("size {size}, alignment {align}: {problem}"))
        })
    }

    /// As `new`, and only names the problem.
    #[inline(always)]
    pub(crate) fn checked(
        size: usize,
        align: usize,
    ) -> std::result::Result<Self, (Error, &'static str)> {
        Err(if !align.is_power_of_two() {
            (Error::InvalidArgument, "the alignment is not a power of two")
        } else if align > MAX_VALUE_ALIGN {
            (Error::Limit, "the alignment is above the limit of 64 KiB")
        } else if size > MAX_VALUE_SIZE {
            (Error::Limit, "the size is above the limit of 256 MiB")
        } else if size & (align - 1) != 0 {
            (Error::InvalidArgument, "the size is not a multiple of the alignment")
        } else {
            return Ok(Self { size, align });
        })
    }

    /// Memory for `count` values.
    pub(crate) fn allocate(self, heap: &Heap, count: usize) -> Result<Bytes> {
        Bytes::new(heap, array_layout(self.size, self.align, count)?)
    }

    /// Checks a value that the caller passes in. One without bytes may be null.
    pub(crate) fn check_source(&self, source: *const u8) -> Result {
        if source.is_null() && self.size != 0 {
            Err(Error::NullPointer)
        } else if source.addr() & (self.align - 1) != 0 {
            Err(Error::InvalidArgument)
        } else {
            Ok(())
        }
    }
}

/// Values that have been assigned a new place, and are still in the old one.
#[must_use]
#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub(crate) from: *mut u8,
    pub(crate) to: *mut u8,
    pub(crate) count: usize,
}

impl Move {
    pub(crate) fn one(from: *mut u8, to: *mut u8) -> Self {
        Self { from, to, count: 1 }
    }
}

/// Callbacks that someone has vouched for. It is `Copy` so that one can run with no reference into
/// its owner.
#[derive(Clone, Copy)]
pub(crate) struct ValueOps(ValueDesc);

impl std::ops::Deref for ValueOps {
    type Target = ValueDesc;

    #[inline(always)]
    fn deref(&self) -> &ValueDesc {
        &self.0
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ValueDesc {
    pub(crate) shape: Shape,
    pub(crate) destroy: Option<DestroyFn>,
    pub(crate) copy: Option<CopyFn>,
    pub(crate) relocate: Option<MoveFn>,
    /// Set for a type that has no callback, and still must not be copied bytewise.
    pub(crate) forbids_copy: bool,
    pub(crate) user: *mut c_void,
    /// The same as `user`, unless `copy` is a stand-in.
    pub(crate) copy_user: *mut c_void,
    pub(crate) comparison: Option<Comparison>,
}

impl ValueOps {
    /// # Safety
    /// The callbacks do what the C header says of them, to values of this shape.
    pub(crate) unsafe fn new(desc: ValueDesc) -> Self {
        Self(desc)
    }

    pub(crate) const fn bytewise(shape: Shape) -> Self {
        let user = ptr::null_mut();
        Self(ValueDesc {
            shape,
            destroy: None,
            copy: None,
            relocate: None,
            forbids_copy: false,
            user,
            copy_user: user,
            comparison: None,
        })
    }

    /// Whether the type is trivially copyable.
    pub(crate) fn is_bytewise(&self) -> bool {
        self.destroy.is_none()
            && self.copy.is_none()
            && self.relocate.is_none()
            && !self.forbids_copy
    }

    pub(crate) fn is_copyable(&self) -> bool {
        !self.forbids_copy && (self.copy.is_some() || self.is_bytewise())
    }

    /// The same type, with `copy` in place of its own callback if there is one.
    ///
    /// # Safety
    /// As for `new`.
    pub(crate) unsafe fn copying_with(self, copy: Option<CopyFn>, copy_user: *mut c_void) -> Self {
        if copy.is_some() {
            Self(ValueDesc { copy, copy_user, forbids_copy: false, ..self.0 })
        } else {
            self
        }
    }

    /// Checks that a value which the caller passes in can be copied.
    pub(crate) fn check_copy_of(&self, source: *const u8) -> Result {
        self.shape.check_source(source)?;
        if self.is_copyable() { Ok(()) } else { Err(Error::NotCopyable) }
    }

    pub(crate) fn is_movable(&self) -> bool {
        self.relocate.is_some() || self.is_bytewise()
    }

    /// # Safety
    /// `values` holds `count` built values that nothing will use again.
    pub(crate) unsafe fn destroy(self, values: *mut u8, count: usize) {
        if let Some(destroy) = self.destroy {
            // SAFETY: the caller's promise is the callback's contract.
            unsafe { destroy(values.cast(), count, self.user) }
        }
    }

    /// Builds copies; a failure leaves none built.
    ///
    /// # Safety
    /// `from` holds `count` built values, and `to` is separate room for as many.
    pub(crate) unsafe fn copy(self, to: *mut u8, from: *const u8, count: usize) -> Result {
        if !self.is_copyable() {
            return Err(Error::NotCopyable);
        }
        // SAFETY: the caller's promise; without a callback the type is bytewise.
        unsafe {
            match self.copy {
                Some(copy) => callback_result(copy(to.cast(), from.cast(), count, self.copy_user)),
                None if self.shape.size == 0 => Ok(()),
                None => {
                    ptr::copy_nonoverlapping(from, to, count * self.shape.size);
                    Ok(())
                }
            }
        }
    }

    /// # Safety
    /// The type is movable, `from` holds `count` built values, and `to` is separate room for as
    /// many. Afterwards `from` holds none.
    pub(crate) unsafe fn relocate(self, Move { from, to, count }: Move) {
        // SAFETY: the caller's promise; a movable type without a callback is bytewise.
        unsafe {
            match self.relocate {
                Some(relocate) => relocate(to.cast(), from.cast(), count, self.user),
                None => ptr::copy_nonoverlapping(from, to, count * self.shape.size),
            }
        }
    }
}

/// Makes bytes that may never have been written, such as padding, count as arbitrary numbers.
/// Reading them would otherwise be undefined.
#[inline(always)]
pub(crate) fn assume_written(bytes: *mut u8) {
    // SAFETY: it does nothing, but the compiler must assume that it wrote through the pointer.
    #[cfg(all(not(miri), not(target_family = "wasm")))]
    unsafe {
        std::arch::asm!("/* {0} */", in(reg) bytes, options(nostack, preserves_flags));
    }
    #[cfg(any(miri, target_family = "wasm"))]
    std::hint::black_box(bytes);
}
