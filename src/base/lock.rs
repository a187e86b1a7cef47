//! The system's own mutex.
//!
//! A host's ThreadSanitizer sees this one even though the library is not instrumented. It cannot
//! see the standard library's, and would report races in the host code that it guards.

use std::cell::UnsafeCell;
use std::marker::PhantomData;

/// Holders keep a lock briefly, so a few tries usually save a sleep.
const TRIES: usize = 32;

pub(crate) struct Lock(UnsafeCell<system::Mutex>);

// SAFETY: a mutex is made to be used by several threads.
unsafe impl Sync for Lock {}

/// Unlocks when dropped. It is not `Send`, since only the thread that locked may unlock.
pub(crate) struct Locked<'a>(&'a Lock, PhantomData<*const ()>);

impl Lock {
    /// # Safety
    /// Once it has been locked, the result does not move. No thread locks it while holding it.
    pub(crate) const unsafe fn new() -> Self {
        Self(UnsafeCell::new(system::UNLOCKED))
    }

    pub(crate) fn lock(&self) -> Locked<'_> {
        for _ in 0..TRIES {
            // SAFETY: the mutex is initialised and, by `new`'s contract, has not moved.
            if unsafe { system::try_lock(self.0.get()) } {
                return Locked(self, PhantomData);
            }
            std::hint::spin_loop();
        }
        // SAFETY: as above, and by the same contract this thread does not hold it.
        unsafe { system::lock(self.0.get()) };
        Locked(self, PhantomData)
    }
}

#[cfg(feature = "threads")]
impl Locked<'_> {
    /// For waiting on a condition variable.
    pub(crate) fn as_ptr(&self) -> *mut system::Mutex {
        self.0.0.get()
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // SAFETY: this thread locked it.
        unsafe { system::unlock(self.0.0.get()) };
    }
}

#[cfg(not(windows))]
mod system {
    pub(super) use libc::{
        PTHREAD_MUTEX_INITIALIZER as UNLOCKED, pthread_mutex_lock as lock,
        pthread_mutex_t as Mutex, pthread_mutex_unlock as unlock,
    };

    /// # Safety
    /// `mutex` is initialised.
    pub(super) unsafe fn try_lock(mutex: *mut Mutex) -> bool {
        // SAFETY: the caller's promise.
        unsafe { libc::pthread_mutex_trylock(mutex) == 0 }
    }

    impl Drop for super::Lock {
        fn drop(&mut self) {
            // SAFETY: no guard borrows the mutex, so no thread waits for it.
            unsafe { libc::pthread_mutex_destroy(self.0.get()) };
        }
    }
}

#[cfg(windows)]
mod system {
    /// An `SRWLOCK`, which needs no destruction.
    pub(super) type Mutex = usize;
    pub(super) const UNLOCKED: Mutex = 0;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        #[link_name = "TryAcquireSRWLockExclusive"]
        pub(super) fn try_lock(mutex: *mut Mutex) -> bool;
        #[link_name = "AcquireSRWLockExclusive"]
        pub(super) fn lock(mutex: *mut Mutex);
        #[link_name = "ReleaseSRWLockExclusive"]
        pub(super) fn unlock(mutex: *mut Mutex);
    }
}
