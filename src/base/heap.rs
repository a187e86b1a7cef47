//! Where memory comes from: the host's allocator, or the system's.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ops::Deref;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::lock::{Lock, Locked};
use super::{Error, Result, require};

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
    /// All that is handed out, this record included. The record goes with the last other byte.
    bytes: AtomicUsize,
    /// The most that `bytes` may reach, or `UNLIMITED`.
    limit: AtomicUsize,
    /// Held during each call to `allocator`, which thus need not be thread-safe.
    turn: Lock,
}

const UNLIMITED: usize = usize::MAX;

/// A source of memory. It lasts for as long as anything allocated from it, since references,
/// queries and snapshots may outlive their world.
#[derive(Clone, Default)]
pub(crate) struct Heap(Option<NonNull<Host>>);

/// Keeps a heap alive until its first object has been allocated.
pub(crate) struct NewHeap(Heap);

pub(crate) fn array_layout(size: usize, align: usize, count: usize) -> Result<Layout> {
    let total = size.checked_mul(count).ok_or(Error::Limit)?;
    Layout::from_size_align(total, align).map_err(|_| Error::Limit)
}

fn allocate(allocator: Option<Allocator>, layout: Layout) -> Result<NonNull<u8>> {
    assert!(layout.size() != 0);
    // SAFETY: the size is not zero, and `NewHeap::new`'s caller vouched for the callbacks.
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

impl NewHeap {
    /// With `counted`, the heap can say how much it has handed out, and be limited.
    ///
    /// # Safety
    /// The callbacks do what their names say, never call the library, and outlive all that is
    /// allocated. Every clone of the heap is part of an object that is allocated from it, or lives
    /// only during a call on one.
    pub(crate) unsafe fn new(
        allocator: Option<Allocator>,
        sanitizer: Option<Sanitizer>,
        counted: bool,
    ) -> Result<Self> {
        if allocator.is_none() && sanitizer.is_none() && !counted {
            return Ok(Self(Heap(None)));
        }
        let host = allocate(allocator, Layout::new::<Host>())?.cast::<Host>();
        // The extra byte is this guard's.
        let (bytes, limit) = (AtomicUsize::new(size_of::<Host>() + 1), AtomicUsize::new(UNLIMITED));
        // SAFETY: fresh memory of the right layout. The lock stays in it, and is held only around
        // the allocator, which never calls the library.
        unsafe { host.write(Host { allocator, sanitizer, bytes, limit, turn: Lock::new() }) };
        Ok(Self(Heap(Some(host))))
    }
}

impl Deref for NewHeap {
    type Target = Heap;

    fn deref(&self) -> &Heap {
        &self.0
    }
}

impl Drop for NewHeap {
    fn drop(&mut self) {
        // SAFETY: the byte that `new` counted.
        unsafe { self.0.count_back(1) }
    }
}

// Allocation is kept out of line: every container's drop would otherwise carry a copy of it.
impl Heap {
    fn host(&self) -> Option<&Host> {
        // SAFETY: the promise made to `NewHeap::new`. Only the record's counters and lock change.
        self.0.map(|host| unsafe { host.as_ref() })
    }

    fn allocator(&self) -> Option<Allocator> {
        self.host()?.allocator
    }

    fn take_turn(&self) -> Option<Locked<'_>> {
        let host = self.host().filter(|host| host.allocator.is_some())?;
        Some(host.turn.lock())
    }

    /// All that a counted heap has handed out and not got back.
    pub(crate) fn allocated_bytes(&self) -> usize {
        self.host().map_or(0, |host| host.bytes.load(Ordering::Relaxed))
    }

    /// Has a counted heap answer `Limit` rather than hand out more than `budget` further bytes.
    /// `None` lifts the limit. Returns what was left of the last budget.
    pub(crate) fn set_budget(&self, budget: Option<usize>) -> Option<usize> {
        let limit = budget.map_or(UNLIMITED, |it| self.allocated_bytes().saturating_add(it));
        let last = self.host()?.limit.swap(limit, Ordering::Relaxed);
        (last != UNLIMITED).then(|| last.saturating_sub(self.allocated_bytes()))
    }

    /// Counts bytes that someone else allocates against the budget, if there is one.
    pub(crate) fn charge(&self, bytes: usize) -> Result {
        self.check_budget(bytes)?;
        if let Some(host) = self.host().filter(|it| it.limit.load(Ordering::Relaxed) != UNLIMITED) {
            host.limit.fetch_sub(bytes, Ordering::Relaxed);
        }
        Ok(())
    }

    fn check_budget(&self, bytes: usize) -> Result {
        let limit = self.host().map_or(UNLIMITED, |host| host.limit.load(Ordering::Relaxed));
        require(self.allocated_bytes().saturating_add(bytes) <= limit, Error::Limit)
    }

    fn count_out(&self, bytes: usize) {
        if let Some(host) = self.host() {
            host.bytes.fetch_add(bytes, Ordering::Relaxed);
        }
    }

    /// # Safety
    /// These bytes were counted, and have been given back.
    unsafe fn count_back(&self, bytes: usize) {
        let (Some(record), allocator) = (self.0, self.allocator()) else { return };
        // SAFETY: the bytes kept the record alive. With the last of them, so has gone every object
        // that could use it.
        unsafe {
            let count = &(*record.as_ptr()).bytes;
            if count.fetch_sub(bytes, Ordering::AcqRel) == size_of::<Host>() + bytes {
                // Shows ThreadSanitizer that other threads' calls to the allocator came first.
                drop(self.take_turn());
                record.drop_in_place();
                deallocate(allocator, record.cast(), Layout::new::<Host>());
            }
        }
    }

    #[inline(never)]
    pub(crate) fn allocate(&self, layout: Layout) -> Result<NonNull<u8>> {
        if layout.size() == 0 {
            return Ok(layout.dangling_ptr());
        }
        self.check_budget(layout.size())?;
        let _turn = self.take_turn();
        allocate(self.allocator(), layout).inspect(|_| self.count_out(layout.size()))
    }

    /// # Safety
    /// `memory` came from this heap with this layout, and is not used again.
    #[inline(never)]
    pub(crate) unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        if layout.size() == 0 {
            return;
        }
        self.unpoison(memory.as_ptr(), layout.size());
        let turn = self.take_turn();
        // SAFETY: the caller's promise.
        unsafe {
            deallocate(self.allocator(), memory, layout);
            drop(turn);
            self.count_back(layout.size());
        }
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
        if self.allocator().is_none() && kept > 0 {
            self.check_budget(new.size().saturating_sub(old.size()))?;
            // SAFETY: the caller's promise; neither size is zero, since `kept` fits in both.
            let moved = unsafe { alloc::realloc(memory.as_ptr(), old, new.size()) };
            let moved = NonNull::new(moved).ok_or(Error::OutOfMemory)?;
            self.count_out(new.size().wrapping_sub(old.size()));
            return Ok(moved);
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
            // SAFETY: `NewHeap::new`'s caller vouched for the callback, which only records the range.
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

/// A hint that any address, valid or not, will soon be used.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, which never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast())
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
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
