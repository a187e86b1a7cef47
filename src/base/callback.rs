//! Foreign functions with their user data. Making one is unsafe, and vouches for every later call.

use std::ffi::c_void;

/// World, entity, value, user data.
pub(crate) type HookFn = unsafe extern "C" fn(*mut c_void, u64, *mut c_void, *mut c_void) -> i32;
/// World, new value, source, user data.
pub(crate) type CloneFn =
    unsafe extern "C" fn(*mut c_void, *mut c_void, *const c_void, *mut c_void) -> i32;
/// World, left, right, result, user data.
pub(crate) type LessFn =
    unsafe extern "C" fn(*mut c_void, *const c_void, *const c_void, *mut bool, *mut c_void) -> i32;
/// World, name, where its id goes, user data.
pub(crate) type RegisterFn =
    unsafe extern "C" fn(*mut c_void, *const std::ffi::c_char, *mut u32, *mut c_void) -> i32;
pub(crate) type ReleaseFn = unsafe extern "C" fn(*mut c_void);

#[derive(Clone, Copy)]
pub(crate) struct Callback<F> {
    function: F,
    user: *mut c_void,
}

impl<F: Copy> Callback<F> {
    /// # Safety
    /// The function does what the C header says of it, for whatever it is being registered on, and
    /// can be called with `user` until the world lets go of it.
    pub(crate) unsafe fn new(function: Option<F>, user: *mut c_void) -> Option<Self> {
        function.map(|function| Self { function, user })
    }

    #[inline(always)]
    pub(crate) fn parts(self) -> (F, *mut c_void) {
        (self.function, self.user)
    }
}

/// Frees a callback's user data. Running it uses it up.
#[derive(Default)]
pub(crate) struct Release(Option<Callback<ReleaseFn>>);

impl Release {
    /// # Safety
    /// As for `Callback::new`, and nothing else frees `user`.
    pub(crate) unsafe fn new(function: Option<ReleaseFn>, user: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Callback::new(function, user) })
    }

    pub(crate) fn is_some(&self) -> bool {
        self.0.is_some()
    }

    /// Runs foreign code.
    pub(crate) fn run(self) {
        if let Some(Callback { function, user }) = self.0 {
            // SAFETY: the promise made to `new`, and this is the only call.
            unsafe { function(user) }
        }
    }
}
