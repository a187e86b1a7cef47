//! The cores that workers may use, on systems where a new thread does not inherit a pinning.

#[derive(Clone, Copy)]
pub(super) struct Cores;

impl Cores {
    pub(super) fn find() -> Self {
        Self
    }

    pub(super) fn count(&self) -> usize {
        // On Windows and macOS this is one system call, and allocates nothing.
        std::thread::available_parallelism().map_or(1, usize::from)
    }

    /// A new thread may already use them all.
    pub(super) fn admit_this_thread(&self) {}
}
