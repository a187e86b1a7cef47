//! Access to an object whose callbacks may call back into it.
//!
//! An [`Access`] lends the object out, and foreign code runs only through [`Access::call_out`],
//! which borrows the `Access` exclusively. The borrow checker thus proves that no reference into
//! the object is alive while a callback makes an `Access` of its own.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::error::{Error, Result, require};

const POISONED: u32 = 1;
/// The bits above `POISONED` count freezes.
const FREEZE: u32 = 2;

pub(crate) struct Gate<T> {
    /// Kept outside the object, so that refusing a change touches nothing that readers use.
    closed: AtomicU32,
    /// Callbacks in progress. Only the thread that has an `Access` writes it.
    calls_out: AtomicU32,
    object: UnsafeCell<T>,
}

impl<T> Gate<T> {
    pub(crate) fn new(object: T) -> Self {
        let (closed, calls_out) = (AtomicU32::new(0), AtomicU32::new(0));
        Self { closed, calls_out, object: UnsafeCell::new(object) }
    }

    /// # Safety
    /// Nothing changes the object while the result lives: no foreign code runs meanwhile on this
    /// thread, and other threads only read.
    #[inline(always)]
    pub(crate) unsafe fn read(&self) -> Result<&T> {
        require(!self.is_poisoned(), Error::Poisoned)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { &*self.object.get() })
    }

    /// # Safety
    /// Unless the gate is frozen, no other thread uses the object, and any other `Access` to it is
    /// inside `call_out`.
    #[inline(always)]
    pub(crate) unsafe fn enter(&self) -> Result<Access<'_, T>> {
        match self.closed.load(Ordering::Relaxed) {
            0 => Ok(Access(self)),
            closed => Err(refusal(closed)),
        }
    }

    /// The address to publish to inlined readers.
    pub(crate) fn as_ptr(&self) -> *mut T {
        self.object.get()
    }

    pub(crate) fn poison(&self) {
        self.closed.fetch_or(POISONED, Ordering::Relaxed);
    }

    #[inline(always)]
    pub(crate) fn is_poisoned(&self) -> bool {
        self.closed.load(Ordering::Relaxed) & POISONED != 0
    }

    /// Refuses every change with `Busy`, until the matching `thaw`. Reads go on.
    pub(crate) fn freeze(&self) {
        self.closed.fetch_add(FREEZE, Ordering::AcqRel);
    }

    pub(crate) fn thaw(&self) {
        self.closed.fetch_sub(FREEZE, Ordering::AcqRel);
    }

    #[inline(always)]
    pub(crate) fn is_frozen(&self) -> bool {
        self.freezes() != 0
    }

    #[inline(always)]
    pub(crate) fn freezes(&self) -> u32 {
        self.closed.load(Ordering::Acquire) / FREEZE
    }

    /// Whether it is neither frozen nor poisoned.
    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.closed.load(Ordering::Relaxed) == 0
    }

    pub(crate) fn is_in_callback(&self) -> bool {
        self.callback_depth() != 0
    }

    /// How many callbacks are in progress, each inside the one before.
    pub(crate) fn callback_depth(&self) -> u32 {
        self.calls_out.load(Ordering::Relaxed)
    }

    /// Runs foreign code that may read the object but not change it. Several threads may at once.
    pub(crate) fn while_frozen<R>(&self, foreign: impl FnOnce() -> R) -> R {
        struct Thaw<'a, T>(&'a Gate<T>);
        impl<T> Drop for Thaw<'_, T> {
            fn drop(&mut self) {
                self.0.thaw();
            }
        }
        self.freeze();
        let _thaw = Thaw(self);
        foreign()
    }
}

#[cold]
fn refusal(closed: u32) -> Error {
    if closed & POISONED != 0 { Error::Poisoned } else { Error::Busy }
}

pub(crate) struct Access<'a, T>(&'a Gate<T>);

impl<'a, T> Access<'a, T> {
    pub(crate) fn gate(&self) -> &'a Gate<T> {
        self.0
    }

    /// Runs foreign code, which may change the object in any way.
    #[inline(always)]
    pub(crate) fn call_out<R>(&mut self, foreign: impl FnOnce() -> R) -> R {
        struct Restore<'a>(&'a AtomicU32, u32);
        impl Drop for Restore<'_> {
            fn drop(&mut self) {
                self.0.store(self.1, Ordering::Relaxed);
            }
        }
        let restore = Restore(&self.0.calls_out, self.0.calls_out.load(Ordering::Relaxed));
        restore.0.store(restore.1 + 1, Ordering::Relaxed);
        let result = foreign();
        drop(restore);
        if self.0.is_poisoned() {
            // A call made by the callback broke the object; this one must not carry on with it.
            std::panic::resume_unwind(Box::new(()));
        }
        result
    }

    /// Runs foreign code, whose attempts to change the object are refused.
    pub(crate) fn call_out_frozen<R>(&mut self, foreign: impl FnOnce() -> R) -> R {
        let gate = self.0;
        self.call_out(|| gate.while_frozen(foreign))
    }
}

impl<T> Deref for Access<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: by `enter`'s contract only this `Access` can change the object, and the result
        // borrows it.
        unsafe { &*self.0.object.get() }
    }
}

impl<T> DerefMut for Access<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as in `deref`, and the borrow is exclusive.
        unsafe { &mut *self.0.object.get() }
    }
}
