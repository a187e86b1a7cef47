//! Running work on other threads: a pool, and the floating-point mode that the work must take along.
//!
//! Nothing here uses a global, a thread-local or Rust's allocator. `std::thread` uses all three.

#[cfg(all(feature = "threads", any(target_os = "linux", target_os = "android")))]
mod cores;
#[cfg(all(feature = "threads", not(any(target_os = "linux", target_os = "android"))))]
#[path = "cores_portable.rs"]
mod cores;
mod float_mode;
#[cfg(feature = "threads")]
mod pool;
#[cfg(all(feature = "threads", any(target_os = "linux", target_os = "android")))]
mod quota;
#[cfg(all(feature = "threads", not(windows)))]
#[path = "posix.rs"]
mod system;
#[cfg(all(feature = "threads", windows))]
#[path = "windows.rs"]
mod system;
#[cfg(feature = "threads")]
mod worker;

pub(crate) use float_mode::FloatMode;
#[cfg(feature = "threads")]
pub(crate) use pool::ThreadPool;

/// What a new thread does.
#[cfg(feature = "threads")]
trait ThreadMain: Sync {
    fn run(&self);
}

/// What a main thread usually has, since the same code runs on both.
#[cfg(feature = "threads")]
const STACK_SIZE: usize = 8 << 20;
