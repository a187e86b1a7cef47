//! Single values on a [`Heap`], with one owner or with several.

use std::alloc::Layout;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Buf, Heap, Result, note_acquire, note_release};

/// The value comes first, so that a pointer to it is a pointer to the whole.
/// cbindgen:ignore
#[repr(C)]
struct Allocation<T> {
    value: T,
    heap: Heap,
}

pub(crate) struct Boxed<T>(NonNull<Allocation<T>>);

impl<T> Boxed<T> {
    #[inline]
    pub(crate) fn new(heap: &Heap, value: T) -> Result<Self> {
        let allocation = heap.allocate(Layout::new::<Allocation<T>>())?.cast();
        // SAFETY: fresh memory of the right layout.
        unsafe { allocation.write(Allocation { value, heap: heap.clone() }) };
        Ok(Self(allocation))
    }

    /// The value's address, which later borrows of the box do not invalidate.
    pub(crate) fn as_ptr(&self) -> *mut T {
        self.0.as_ptr().cast()
    }

    pub(crate) fn into_raw(self) -> *mut T {
        ManuallyDrop::new(self).as_ptr()
    }

    /// # Safety
    /// `raw` came from `into_raw`, and nothing else will use it.
    pub(crate) unsafe fn from_raw(raw: *mut T) -> Self {
        // SAFETY: `into_raw` never gives null.
        Self(unsafe { NonNull::new_unchecked(raw.cast()) })
    }
}

impl<T> Deref for Boxed<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the box owns an initialised value.
        unsafe { &*self.as_ptr() }
    }
}

impl<T> DerefMut for Boxed<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the box owns an initialised value, and is borrowed exclusively.
        unsafe { &mut *self.as_ptr() }
    }
}

impl<T> Drop for Boxed<T> {
    fn drop(&mut self) {
        // SAFETY: the box owns both fields and the memory; each is given up once, the heap last.
        unsafe {
            self.as_ptr().drop_in_place();
            let heap = (&raw const (*self.0.as_ptr()).heap).read();
            heap.deallocate(self.0.cast(), Layout::new::<Allocation<T>>());
        }
    }
}

/// cbindgen:ignore
#[repr(C)]
struct Counted<T> {
    value: T,
    owners: AtomicUsize,
}

/// A reference-counted value.
pub(crate) struct Shared<T>(ManuallyDrop<Boxed<Counted<T>>>);

impl<T> Shared<T> {
    pub(crate) fn new(heap: &Heap, value: T) -> Result<Self> {
        let counted = Counted { value, owners: AtomicUsize::new(1) };
        Ok(Self(ManuallyDrop::new(Boxed::new(heap, counted)?)))
    }

    pub(crate) fn is_unique(&self) -> bool {
        let is_unique = self.0.owners.load(Ordering::Acquire) == 1;
        note_acquire(&self.0.owners);
        is_unique
    }

    /// Nothing while it has another share.
    pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
        self.is_unique().then(|| &mut self.0.value)
    }

    pub(crate) fn into_raw(self) -> *mut T {
        ManuallyDrop::new(self).0.as_ptr().cast()
    }

    /// One more share of what `raw` is a share of.
    ///
    /// # Safety
    /// `raw` came from `into_raw`, and has not been given up.
    pub(crate) unsafe fn clone_raw(raw: *const T) -> Self {
        // SAFETY: the caller's promise, and that share is not dropped.
        Self::clone(&ManuallyDrop::new(unsafe { Self::from_raw(raw.cast_mut()) }))
    }

    /// # Safety
    /// `raw` came from `into_raw`, and that share is not used again.
    pub(crate) unsafe fn from_raw(raw: *mut T) -> Self {
        // SAFETY: the caller's promise; the box is dropped only by the last share.
        Self(ManuallyDrop::new(unsafe { Boxed::from_raw(raw.cast()) }))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        self.0.owners.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the count above pays for this share.
        unsafe { Self::from_raw(self.0.as_ptr().cast()) }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        note_release(&self.0.owners);
        if self.0.owners.fetch_sub(1, Ordering::AcqRel) == 1 {
            note_acquire(&self.0.owners);
            // SAFETY: this was the last share.
            unsafe { ManuallyDrop::drop(&mut self.0) }
        }
    }
}

/// A world's own share of things that the host makes and frees, through which it can reach them.
pub(crate) struct Tracked<T>(Buf<Shared<T>>);

impl<T> Tracked<T> {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self(Buf::new(heap))
    }

    /// Those that the host has freed are dropped only once there are so many in all.
    pub(crate) fn make_room_for(&mut self, count: usize) -> Result {
        self.0.reserve_total(count)
    }

    /// Returns the host's share.
    pub(crate) fn add(&mut self, value: T) -> Result<Shared<T>> {
        let made = Shared::new(self.0.heap(), value)?;
        self.track(made.clone()).map(|()| made)
    }

    pub(crate) fn track(&mut self, share: Shared<T>) -> Result {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|shared| !shared.is_unique());
            self.0.reserve(self.0.len())?;
        }
        self.0.push(share)
    }

    /// Those that the host has freed may be among them.
    pub(crate) fn all(&self) -> &[Shared<T>] {
        &self.0
    }

    pub(crate) fn forget_last(&mut self) {
        self.0.pop();
    }

    pub(crate) fn shrink(&mut self) {
        self.0.retain(|shared| !shared.is_unique());
        self.0.shrink();
    }
}
