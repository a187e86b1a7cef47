//! Which library this thread's calls go to: the one that is linked in, or a shared one.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

thread_local! {
    static SHARED: Cell<*mut c_void> = const { Cell::new(null_mut()) };
}

pub fn is_linked() -> bool {
    SHARED.get().is_null()
}

/// Runs `work` against the shared library at `path`, which stays loaded.
pub fn with_shared<R>(path: &str, work: impl FnOnce() -> R) -> R {
    let name = CString::new(path).unwrap();
    // SAFETY: the name ends in a zero byte, and loading Tessera runs no code of its own.
    let library = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
    assert!(!library.is_null(), "cannot load {path}");
    SHARED.set(library);
    let result = work();
    SHARED.set(null_mut());
    result
}

/// The function to call in place of the pointer `linked`. Its `name` ends in a zero byte.
pub fn choose<F: Copy>(linked: F, name: &str) -> F {
    if is_linked() {
        return linked;
    }
    // SAFETY: the library is loaded, and the name ends in a zero byte.
    let found = unsafe { libc::dlsym(SHARED.get(), name.as_ptr().cast()) };
    assert!(!found.is_null(), "the shared library lacks {name}");
    // SAFETY: `F` is a function pointer, and a released function keeps its signature.
    unsafe { std::mem::transmute_copy(&found) }
}
