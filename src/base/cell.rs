//! The re-entrancy cell: access to an object whose callbacks may call back into it.
//!
//! An [`Access`] lends the object out, and foreign code runs only through [`Access::call_out`],
//! which borrows the `Access` exclusively. The borrow checker thus proves that no reference into
//! the object is alive while a callback makes an `Access` of its own.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Error, Result, require};

const POISONED: u32 = 1;
/// The bits above `POISONED` count freezes.
const FREEZE: u32 = 2;

/// cbindgen:ignore
#[repr(C)]
pub(crate) struct ReentrancyCell<T> {
    /// Kept outside the object, so that refusing a change touches nothing that readers use.
    closed: AtomicU32,
    /// Callbacks in progress. Only the thread that has an `Access` writes it.
    calls_out: AtomicU32,
    object: UnsafeCell<T>,
}

/// A struct that adds to the one in its first field. Access to it is access to that one too.
///
/// # Safety
/// `Below` lies at offset zero, and has the same alignment. `layer!` checks both.
pub(crate) unsafe trait Layer {
    type Below;
}

macro_rules! layer {
    ($above:ty, $field:ident: $below:ty) => {
        const _: fn(&$above) -> &$below = |above| &above.$field;
        const _: () = assert!(
            std::mem::offset_of!($above, $field) == 0
                && align_of::<$above>() == align_of::<$below>()
        );

        #[allow(unsafe_code)]
        // SAFETY: checked just above.
        unsafe impl $crate::base::Layer for $above {
            type Below = $below;
        }

        impl std::ops::Deref for $above {
            type Target = $below;

            #[inline(always)]
            fn deref(&self) -> &$below {
                &self.$field
            }
        }
    };
}
pub(crate) use layer;

impl<T> ReentrancyCell<T> {
    pub(crate) fn new(object: T) -> Self {
        let (closed, calls_out) = (AtomicU32::new(0), AtomicU32::new(0));
        Self { closed, calls_out, object: UnsafeCell::new(object) }
    }

    /// # Safety
    /// Nothing changes the object while the result lives: foreign code runs on this thread only
    /// while the cell is frozen, and other threads only read.
    #[inline(always)]
    pub(crate) unsafe fn read(&self) -> Result<&T> {
        require(!self.is_poisoned(), Error::Poisoned)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { &*self.object.get() })
    }

    /// # Safety
    /// Unless the cell is frozen, no other thread uses the object, and any other `Access` to it is
    /// inside `call_out`.
    #[inline(always)]
    pub(crate) unsafe fn enter(&self) -> Result<Access<'_, T>> {
        match self.closed.load(Ordering::Relaxed) {
            0 => Ok(Access(self)),
            closed => {
                std::hint::cold_path();
                Err(if closed & POISONED != 0 { Error::Poisoned } else { Error::Busy })
            }
        }
    }

    /// The same cell, for the layer below.
    #[inline(always)]
    pub(crate) fn below(&self) -> &ReentrancyCell<T::Below>
    where
        T: Layer,
    {
        // SAFETY: by `Layer`'s contract, the cell of the layer below is the start of this one.
        unsafe { &*std::ptr::from_ref(self).cast() }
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

    /// # Safety
    /// It undoes a `freeze` of the caller's own, whose readers have all finished.
    pub(crate) unsafe fn thaw(&self) {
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
        struct Thaw<'a, T>(&'a ReentrancyCell<T>);
        impl<T> Drop for Thaw<'_, T> {
            fn drop(&mut self) {
                // SAFETY: the freeze below, whose foreign code has returned.
                unsafe { self.0.thaw() };
            }
        }
        self.freeze();
        let _thaw = Thaw(self);
        foreign()
    }
}

pub(crate) struct Access<'a, T>(&'a ReentrancyCell<T>);

impl<'a, T> Access<'a, T> {
    #[inline(always)]
    pub(crate) fn cell(&self) -> &'a ReentrancyCell<T> {
        self.0
    }

    /// Access to the layer below, for as long as this one is borrowed.
    #[inline(always)]
    pub(crate) fn below(&mut self) -> Access<'_, T::Below>
    where
        T: Layer,
    {
        Access(self.0.below())
    }

    /// The same access as a value of its own, which can be passed in a register.
    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> Access<'_, T> {
        Access(self.0)
    }

    /// Runs foreign code, which may change the object in any way.
    #[inline(always)]
    pub(crate) fn call_out<R>(&mut self, foreign: impl FnOnce() -> R) -> R {
        self.as_one_callback(
            #[inline(always)]
            |access| access.call_uncounted(foreign),
        )
    }

    /// Counts all of `work` as one callback in progress, which spares a series of them the count.
    #[inline(always)]
    pub(crate) fn as_one_callback<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        struct Restore<'a>(&'a AtomicU32, u32);
        impl Drop for Restore<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.store(self.1, Ordering::Relaxed);
            }
        }
        let restore = Restore(&self.0.calls_out, self.0.calls_out.load(Ordering::Relaxed));
        restore.0.store(restore.1 + 1, Ordering::Relaxed);
        work(self)
    }

    /// As `call_out`, inside `as_one_callback`.
    #[inline(always)]
    pub(crate) fn call_uncounted<R>(&mut self, foreign: impl FnOnce() -> R) -> R {
        debug_assert!(self.0.is_in_callback());
        self.call_at_rest(foreign)
    }

    /// As `call_out`, for a caller that is in the middle of nothing, so that it counts as no callback.
    #[inline(always)]
    pub(crate) fn call_at_rest<R>(&mut self, foreign: impl FnOnce() -> R) -> R {
        let result = foreign();
        if self.0.is_poisoned() {
            give_up();
        }
        result
    }

    /// Runs foreign code, whose attempts to change the object are refused.
    pub(crate) fn call_out_frozen<R>(&mut self, foreign: impl FnOnce() -> R) -> R {
        let cell = self.0;
        self.call_out(|| cell.while_frozen(foreign))
    }

    /// As `call_out_frozen`, for work that reads the object between its calls of foreign code.
    pub(crate) fn read_frozen<R>(&mut self, work: impl FnOnce(&T) -> R) -> R {
        let object = self.0.as_ptr();
        // SAFETY: this `Access` is borrowed, and no other can be made until the cell thaws.
        self.call_out_frozen(|| work(unsafe { &*object }))
    }
}

/// A call made by a callback broke the object, so the call around it must not carry on.
#[cold]
#[inline(never)]
fn give_up() -> ! {
    std::panic::resume_unwind(Box::new(()))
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
