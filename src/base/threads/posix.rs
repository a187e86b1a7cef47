//! Threads and condition variables over pthreads.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use super::{STACK_SIZE, ThreadMain};
use crate::base::lock::Locked;
use crate::base::{Error, Result, require};

pub(super) struct Thread(libc::pthread_t);

impl Thread {
    /// Runs `main` on a new thread, unless the system refuses one.
    ///
    /// # Safety
    /// `main` stays in place until `join` has returned.
    pub(super) unsafe fn start<T: ThreadMain>(main: &T) -> Result<Self> {
        extern "C" fn enter<T: ThreadMain>(main: *mut c_void) -> *mut c_void {
            // SAFETY: only `start` names this function, and its caller keeps `main` alive.
            unsafe { (*main.cast::<T>()).run() };
            ptr::null_mut()
        }
        let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (attributes, main) = (attributes.as_mut_ptr(), ptr::from_ref(main).cast_mut().cast());
        // SAFETY: each local is read only after the call that fills it has succeeded.
        unsafe {
            require(libc::pthread_attr_init(attributes) == 0, Error::OutOfMemory)?;
            let started = libc::pthread_attr_setstacksize(attributes, STACK_SIZE) == 0
                && libc::pthread_create(thread.as_mut_ptr(), attributes, enter::<T>, main) == 0;
            libc::pthread_attr_destroy(attributes);
            require(started, Error::OutOfMemory)?;
            Ok(Self(thread.assume_init()))
        }
    }

    /// # Safety
    /// This process started the thread, rather than one that it was forked from.
    pub(super) unsafe fn join(self) {
        // SAFETY: the thread exists, and taking `self` means that it is joined once.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}

/// Names the calling thread for debuggers and profilers, on the systems that are known to allow it.
pub(super) fn name_this_thread(name: &CStr) {
    // SAFETY: the name is terminated, and is copied.
    #[cfg(any(target_os = "linux", target_os = "android", target_os = "freebsd"))]
    unsafe {
        libc::pthread_setname_np(libc::pthread_self(), name.as_ptr());
    }
    // SAFETY: as above.
    #[cfg(target_vendor = "apple")]
    unsafe {
        libc::pthread_setname_np(name.as_ptr());
    }
}

pub(super) struct Condition(UnsafeCell<libc::pthread_cond_t>);

impl Condition {
    /// # Safety
    /// Once used, the result does not move, and all who wait on it pass the same lock.
    pub(super) const unsafe fn new() -> Self {
        Self(UnsafeCell::new(libc::PTHREAD_COND_INITIALIZER))
    }

    /// Sleeps with the lock released. It may wake for no reason.
    pub(super) fn wait(&self, locked: &mut Locked) {
        // SAFETY: `new`'s contract, and the guard shows that this thread holds the lock.
        unsafe { libc::pthread_cond_wait(self.0.get(), locked.as_ptr()) };
    }

    pub(super) fn wake_all(&self) {
        // SAFETY: `new`'s contract.
        unsafe { libc::pthread_cond_broadcast(self.0.get()) };
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        // SAFETY: nothing borrows it, so no thread waits on it.
        unsafe { libc::pthread_cond_destroy(self.0.get()) };
    }
}
