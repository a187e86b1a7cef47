//! Threads and condition variables over Win32.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr};

use super::{STACK_SIZE, ThreadMain};
use crate::base::lock::Locked;
use crate::base::{Error, Result, require};

type Handle = *mut c_void;

const INFINITE: u32 = u32::MAX;
const STACK_SIZE_PARAM_IS_A_RESERVATION: u32 = 0x1_0000;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn CreateThread(
        attributes: *const c_void,
        stack_size: usize,
        main: unsafe extern "system" fn(*mut c_void) -> u32,
        argument: *mut c_void,
        flags: u32,
        id: *mut u32,
    ) -> Handle;
    fn WaitForSingleObject(object: Handle, milliseconds: u32) -> u32;
    fn CloseHandle(object: Handle) -> i32;
    fn GetCurrentThread() -> Handle;
    fn GetModuleHandleA(name: *const c_char) -> Handle;
    fn GetProcAddress(module: Handle, name: *const c_char) -> *const c_void;
    fn SleepConditionVariableSRW(
        condition: *mut usize,
        lock: *mut usize,
        milliseconds: u32,
        flags: u32,
    ) -> i32;
    fn WakeAllConditionVariable(condition: *mut usize);
}

pub(super) struct Thread(Handle);

impl Thread {
    /// Runs `main` on a new thread, unless the system refuses one.
    ///
    /// # Safety
    /// `main` stays in place until `join` has returned.
    pub(super) unsafe fn start<T: ThreadMain>(main: &T) -> Result<Self> {
        unsafe extern "system" fn enter<T: ThreadMain>(main: *mut c_void) -> u32 {
            // SAFETY: only `start` names this function, and its caller keeps `main` alive.
            unsafe { (*main.cast::<T>()).run() };
            0
        }
        let (main, flags) = (ptr::from_ref(main).cast_mut(), STACK_SIZE_PARAM_IS_A_RESERVATION);
        // SAFETY: both null pointers are optional, and `enter` gets the argument that it expects.
        let thread = unsafe {
            CreateThread(ptr::null(), STACK_SIZE, enter::<T>, main.cast(), flags, ptr::null_mut())
        };
        require(!thread.is_null(), Error::OutOfMemory).map(|()| Self(thread))
    }

    /// # Safety
    /// This process started the thread.
    pub(super) unsafe fn join(self) {
        // SAFETY: the handle is open, and taking `self` means that it is closed once.
        unsafe {
            WaitForSingleObject(self.0, INFINITE);
            CloseHandle(self.0);
        }
    }
}

/// Names the calling thread for debuggers and profilers. The name is ASCII.
pub(super) fn name_this_thread(name: &CStr) {
    type Describe = Option<unsafe extern "system" fn(Handle, *const u16) -> i32>;
    let mut wide = [0; 16];
    wide[..15].iter_mut().zip(name.to_bytes()).for_each(|(unit, &byte)| *unit = byte.into());
    // SAFETY: the strings are terminated, and the function has this type. It is looked up because
    // early versions of Windows 10 lack it.
    unsafe {
        let module = GetModuleHandleA(c"kernel32.dll".as_ptr());
        let address = GetProcAddress(module, c"SetThreadDescription".as_ptr());
        if let Some(describe) = mem::transmute::<*const c_void, Describe>(address) {
            describe(GetCurrentThread(), wide.as_ptr());
        }
    }
}

/// A `CONDITION_VARIABLE`, which needs no destruction.
pub(super) struct Condition(UnsafeCell<usize>);

impl Condition {
    /// # Safety
    /// Once used, the result does not move, and all who wait on it pass the same lock.
    pub(super) const unsafe fn new() -> Self {
        Self(UnsafeCell::new(0))
    }

    /// Sleeps with the lock released. It may wake for no reason.
    pub(super) fn wait(&self, locked: &mut Locked) {
        // SAFETY: `new`'s contract, and the guard shows that this thread holds the lock.
        unsafe { SleepConditionVariableSRW(self.0.get(), locked.as_ptr(), INFINITE, 0) };
    }

    pub(super) fn wake_all(&self) {
        // SAFETY: `new`'s contract.
        unsafe { WakeAllConditionVariable(self.0.get()) };
    }
}
