//! Where memory comes from: the host's allocator, or the system's.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::lock::{Lock, Locked};
use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(crate) struct Allocator {
    pub(crate) allocate: unsafe extern "C" fn(usize, usize, *mut c_void) -> *mut c_void,
    pub(crate) deallocate: unsafe extern "C" fn(*mut c_void, usize, usize, *mut c_void),
    pub(crate) user: *mut c_void,
}

/// A memory checker that is told which bytes hold no value.
#[derive(Clone, Copy)]
pub(crate) struct Sanitizer {
    pub(crate) poison: unsafe extern "C" fn(*const c_void, usize),
    pub(crate) unpoison: unsafe extern "C" fn(*const c_void, usize),
}

struct Host {
    allocator: Option<Allocator>,
    sanitizer: Option<Sanitizer>,
    owners: AtomicUsize,
    /// The bytes that may still be allocated, or `UNLIMITED`. Only one thread uses a limited heap.
    budget: AtomicUsize,
    /// Held during each call to `allocator`, which thus need not be thread-safe.
    turn: Lock,
    /// The heap that this one limits, whose `turn` it takes in place of its own.
    source: Heap,
}

const UNLIMITED: usize = usize::MAX;

/// A counted handle, since references, queries and snapshots may outlive their world.
#[derive(Default)]
pub(crate) struct Heap(Option<NonNull<Host>>);

pub(crate) fn array_layout(size: usize, align: usize, count: usize) -> Result<Layout> {
    let total = size.checked_mul(count).ok_or(Error::Limit)?;
    Layout::from_size_align(total, align).map_err(|_| Error::Limit)
}

fn allocate(allocator: Option<Allocator>, layout: Layout) -> Result<NonNull<u8>> {
    if layout.size() == 0 {
        return Ok(layout.dangling_ptr());
    }
    // SAFETY: the size is not zero, and `Heap::new`'s caller vouched for the callbacks.
    let memory = unsafe {
        match allocator {
            Some(host) => (host.allocate)(layout.size(), layout.align(), host.user).cast(),
            None => alloc::alloc(layout),
        }
    };
    let memory = NonNull::new(memory).ok_or(Error::OutOfMemory)?;
    if !memory.addr().get().is_multiple_of(layout.align()) {
        // SAFETY: just allocated with this layout, and not handed out.
        unsafe { deallocate(allocator, memory, layout) };
        return Err(Error::OutOfMemory);
    }
    Ok(memory)
}

/// # Safety
/// `memory` came from `allocator` with this layout, and is not used again.
unsafe fn deallocate(allocator: Option<Allocator>, memory: NonNull<u8>, layout: Layout) {
    if layout.size() == 0 {
        return;
    }
    let memory = memory.as_ptr();
    // SAFETY: the caller's promise.
    unsafe {
        match allocator {
            Some(host) => {
                (host.deallocate)(memory.cast(), layout.size(), layout.align(), host.user)
            }
            None => alloc::dealloc(memory, layout),
        }
    }
}

impl Host {
    /// # Safety
    /// `Heap::hosted` made the record, and nothing will use it again.
    #[cold]
    unsafe fn free(record: NonNull<Self>) {
        // SAFETY: the caller's promise.
        unsafe {
            let host = record.as_ptr();
            let (allocator, source) = ((*host).allocator, (&raw const (*host).source).read());
            // Shows ThreadSanitizer that other threads' calls to the allocator came before this one.
            drop((*host).turn.lock());
            (&raw mut (*host).turn).drop_in_place();
            let _turn = source.take_turn();
            deallocate(allocator, record.cast(), Layout::new::<Self>());
        }
    }
}

// Allocation is kept out of line: every container's drop would otherwise carry a copy of it.
impl Heap {
    /// # Safety
    /// The callbacks do what their names say, never call the library, and outlive every clone.
    pub(crate) unsafe fn new(
        allocator: Option<Allocator>,
        sanitizer: Option<Sanitizer>,
    ) -> Result<Self> {
        if allocator.is_none() && sanitizer.is_none() {
            return Ok(Self(None));
        }
        Self(None).hosted(allocator, sanitizer, UNLIMITED)
    }

    fn hosted(
        &self,
        allocator: Option<Allocator>,
        sanitizer: Option<Sanitizer>,
        budget: usize,
    ) -> Result<Self> {
        let _turn = self.take_turn();
        let host = allocate(allocator, Layout::new::<Host>())?.cast::<Host>();
        let (owners, budget) = (AtomicUsize::new(1), AtomicUsize::new(budget));
        // SAFETY: the lock stays in the record, and is held only around the allocator, which never
        // calls the library.
        let (turn, source) = (unsafe { Lock::new() }, self.clone());
        // SAFETY: fresh memory of the right layout.
        unsafe { host.write(Host { allocator, sanitizer, owners, budget, turn, source }) };
        Ok(Self(Some(host)))
    }

    /// The same source of memory, which answers `Limit` rather than have more than `budget` out.
    pub(crate) fn limited_to(&self, budget: usize) -> Result<Self> {
        self.hosted(self.allocator(), self.host().and_then(|host| host.sanitizer), budget)
    }

    pub(crate) fn lift_limit(&self) {
        if let Some(budget) = self.budget() {
            budget.store(UNLIMITED, Ordering::Relaxed);
        }
    }

    fn budget(&self) -> Option<&AtomicUsize> {
        Some(&self.host()?.budget).filter(|budget| budget.load(Ordering::Relaxed) != UNLIMITED)
    }

    /// Counts bytes against the limit, if there is one.
    pub(crate) fn charge(&self, bytes: usize) -> Result {
        if let Some(budget) = self.budget() {
            let left = budget.load(Ordering::Relaxed).checked_sub(bytes).ok_or(Error::Limit)?;
            budget.store(left, Ordering::Relaxed);
        }
        Ok(())
    }

    fn host(&self) -> Option<&Host> {
        // SAFETY: this handle keeps the record alive, and only its counters and lock change.
        self.0.map(|host| unsafe { host.as_ref() })
    }

    fn allocator(&self) -> Option<Allocator> {
        self.host()?.allocator
    }

    fn take_turn(&self) -> Option<Locked<'_>> {
        let host = self.host().filter(|host| host.allocator.is_some())?;
        Some(host.source.take_turn().unwrap_or_else(|| host.turn.lock()))
    }

    #[inline(never)]
    pub(crate) fn allocate(&self, layout: Layout) -> Result<NonNull<u8>> {
        self.charge(layout.size())?;
        let _turn = self.take_turn();
        allocate(self.allocator(), layout)
    }

    /// # Safety
    /// `memory` came from this heap with this layout, and is not used again.
    #[inline(never)]
    pub(crate) unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        self.unpoison(memory.as_ptr(), layout.size());
        if let Some(budget) = self.budget() {
            budget.fetch_add(layout.size(), Ordering::Relaxed);
        }
        let _turn = self.take_turn();
        // SAFETY: the caller's promise.
        unsafe { deallocate(self.allocator(), memory, layout) }
    }

    /// Resizes an allocation, keeping its first `kept` bytes. A failure leaves it as it was.
    ///
    /// # Safety
    /// `memory` came from this heap with layout `old`, `new` has the same alignment, and `kept`
    /// fits in both.
    #[inline(never)]
    pub(super) unsafe fn reallocate(
        &self,
        memory: NonNull<u8>,
        old: Layout,
        new: Layout,
        kept: usize,
    ) -> Result<NonNull<u8>> {
        if self.0.is_none() && kept > 0 {
            // SAFETY: the caller's promise; neither size is zero, since `kept` fits in both.
            let moved = unsafe { alloc::realloc(memory.as_ptr(), old, new.size()) };
            return NonNull::new(moved).ok_or(Error::OutOfMemory);
        }
        let moved = self.allocate(new)?;
        // SAFETY: distinct allocations of at least `kept` bytes; the old one is then given up.
        unsafe {
            ptr::copy_nonoverlapping(memory.as_ptr(), moved.as_ptr(), kept);
            self.deallocate(memory, old);
        }
        Ok(moved)
    }

    pub(crate) fn has_sanitizer(&self) -> bool {
        self.host().is_some_and(|host| host.sanitizer.is_some())
    }

    #[inline]
    pub(crate) fn poison(&self, start: *const u8, len: usize) {
        if let Some(sanitizer) = self.host().and_then(|host| host.sanitizer) {
            // SAFETY: `new`'s caller vouched for the callback, which only records the range.
            unsafe { (sanitizer.poison)(start.cast(), len) }
        }
    }

    #[inline]
    pub(crate) fn unpoison(&self, start: *const u8, len: usize) {
        if let Some(sanitizer) = self.host().and_then(|host| host.sanitizer) {
            // SAFETY: as in `poison`.
            unsafe { (sanitizer.unpoison)(start.cast(), len) }
        }
    }
}

impl Clone for Heap {
    fn clone(&self) -> Self {
        if let Some(host) = self.host() {
            host.owners.fetch_add(1, Ordering::Relaxed);
        }
        Self(self.0)
    }
}

impl Drop for Heap {
    #[inline(never)]
    fn drop(&mut self) {
        let last = self.host().is_some_and(|host| host.owners.fetch_sub(1, Ordering::AcqRel) == 1);
        if let (true, Some(host)) = (last, self.0) {
            // SAFETY: this was the last handle.
            unsafe { Host::free(host) }
        }
    }
}

/// Owned, uninitialised memory that never moves.
pub(crate) struct Bytes {
    start: NonNull<u8>,
    layout: Layout,
    heap: Heap,
}

impl Bytes {
    pub(crate) fn new(heap: &Heap, layout: Layout) -> Result<Self> {
        Ok(Self { start: heap.allocate(layout)?, layout, heap: heap.clone() })
    }

    #[inline]
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub(crate) fn len(&self) -> usize {
        self.layout.size()
    }
}

impl Drop for Bytes {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: allocated in `new` from this heap with this layout.
        unsafe { self.heap.deallocate(self.start, self.layout) }
    }
}
