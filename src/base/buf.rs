//! A growable array whose every allocation can fail.

use std::alloc::Layout;
use std::num::NonZero;
use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::slice;

use super::{Error, Result};
use super::{Heap, array_layout};

/// Below this size, the call to the allocator costs more than the room that it saves.
const SMALL_BYTES: usize = 128;

pub(crate) struct Buf<T> {
    start: NonNull<T>,
    len: usize,
    capacity: usize,
    heap: Heap,
}

impl<T> Buf<T> {
    /// Records of one cache line each are kept from straddling two.
    const ALIGN: usize = if size_of::<T>() == 64 { 64 } else { align_of::<T>() };

    /// Allocators round small requests up, so anything less would save nothing.
    const FIRST_CAPACITY: usize = if size_of::<T>() <= 16 { 32 / size_of::<T>() } else { 1 };

    pub(crate) fn new(heap: &Heap) -> Self {
        let start = NonNull::without_provenance(const { NonZero::new(Self::ALIGN).unwrap() });
        Self { start, len: 0, capacity: 0, heap: heap.clone() }
    }

    /// A check here would put a way to panic in each of the library's many drops.
    #[inline]
    fn layout(&self) -> Layout {
        // SAFETY: the capacity is zero, or `set_capacity` has made this layout with a check.
        unsafe { Layout::from_size_align_unchecked(self.allocated_bytes(), Self::ALIGN) }
    }

    #[inline]
    pub(crate) fn heap(&self) -> &Heap {
        &self.heap
    }

    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.capacity * size_of::<T>()
    }

    /// The address to publish: unlike a slice's, it stays usable after later writes.
    #[inline]
    pub(crate) fn start(&self) -> *const T {
        self.start.as_ptr()
    }

    /// The items, by way of no reference, which would end the use of pointers taken earlier.
    #[inline]
    pub(crate) fn raw_items(&mut self) -> *mut [T] {
        ptr::slice_from_raw_parts_mut(self.start.as_ptr(), self.len)
    }

    /// Makes room for `extra` more items, at least doubling when it has to grow.
    #[inline]
    pub(crate) fn reserve(&mut self, extra: usize) -> Result {
        if extra <= self.capacity - self.len {
            return Ok(());
        }
        let needed = self.len.checked_add(extra).ok_or(Error::Limit)?;
        let factor = if self.allocated_bytes() < SMALL_BYTES { 4 } else { 2 };
        self.set_capacity(needed.max(self.capacity * factor).max(Self::FIRST_CAPACITY))
    }

    /// Makes room for `total` items in all, and no more than that.
    pub(crate) fn reserve_total(&mut self, total: usize) -> Result {
        if total <= self.capacity { Ok(()) } else { self.set_capacity(total) }
    }

    #[cold]
    #[inline(never)]
    fn set_capacity(&mut self, capacity: usize) -> Result {
        assert!(capacity >= self.len);
        let new = array_layout(size_of::<T>(), Self::ALIGN, capacity)?;
        let (old, kept) = (self.layout(), self.len * size_of::<T>());
        // SAFETY: `start` was allocated with `old`, and `len` items fit in both capacities.
        self.start = unsafe { self.heap.reallocate(self.start.cast(), old, new, kept) }?.cast();
        self.capacity = capacity;
        Ok(())
    }

    /// Gives back spare room, unless the smaller allocation cannot be had.
    pub(crate) fn shrink(&mut self) {
        self.shrink_to(0);
    }

    /// As `shrink`, but keeps room for `capacity` items.
    pub(crate) fn shrink_to(&mut self, capacity: usize) {
        if self.capacity > self.len.max(capacity) {
            let _ = self.set_capacity(self.len.max(capacity));
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, item: T) -> Result {
        self.reserve(1)?;
        self.push_reserved(item);
        Ok(())
    }

    /// Appends into room that was reserved earlier.
    #[inline(always)]
    pub(crate) fn push_reserved(&mut self, item: T) {
        assert!(self.len < self.capacity, "room was reserved");
        // SAFETY: the slot is inside the allocation and holds no item.
        unsafe { self.start.add(self.len).write(item) };
        self.len += 1;
    }

    /// Inserts into room that was reserved earlier.
    pub(crate) fn insert_reserved(&mut self, position: usize, item: T) {
        assert!(position <= self.len && self.len < self.capacity, "room was reserved");
        // SAFETY: the later items move up inside the allocation, and the gap gets the new one.
        unsafe {
            let slot = self.start.add(position);
            slot.add(1).copy_from(slot, self.len - position);
            slot.write(item);
        }
        self.len += 1;
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the slot held the last item, which the new length no longer covers.
        Some(unsafe { self.start.add(self.len).read() })
    }

    /// Takes an item out, keeping the order of the rest.
    pub(crate) fn remove(&mut self, position: usize) -> T {
        assert!(position < self.len);
        self.len -= 1;
        // SAFETY: the item is read out, and the later ones move down over it.
        unsafe {
            let (slot, item) = (self.start.add(position), self.start.add(position).read());
            slot.copy_from(slot.add(1), self.len - position);
            item
        }
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        let mut kept = 0;
        for position in 0..self.len {
            if keep(&self[position]) {
                self.swap(kept, position);
                kept += 1;
            }
        }
        self.truncate(kept);
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        if len < self.len {
            let tail = ptr::from_mut(&mut self[len..]);
            self.len = len;
            // SAFETY: these items are initialised, and the new length no longer covers them.
            unsafe { tail.drop_in_place() };
        }
    }

    pub(crate) fn clear(&mut self) {
        self.truncate(0);
    }

    /// Moves the items out, and leaves no room.
    pub(crate) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(&self.heap))
    }

    /// Appends items until there are at least `len`.
    #[inline(always)]
    pub(crate) fn grow_to(&mut self, len: usize, make: impl FnMut() -> T) -> Result {
        if len <= self.len { Ok(()) } else { self.append_until(len, make) }
    }

    #[inline(never)]
    fn append_until(&mut self, len: usize, mut make: impl FnMut() -> T) -> Result {
        self.reserve(len - self.len)?;
        // SAFETY: each slot is inside the allocation and holds no item.
        (self.len..len).for_each(|position| unsafe { self.start.add(position).write(make()) });
        self.len = len;
        Ok(())
    }
}

impl<T: Copy> Buf<T> {
    pub(crate) fn from_slice(heap: &Heap, items: &[T]) -> Result<Self> {
        let mut buf = Self::new(heap);
        buf.reserve_total(items.len())?;
        buf.extend(items)?;
        Ok(buf)
    }

    #[inline(never)]
    pub(crate) fn extend(&mut self, items: &[T]) -> Result {
        self.reserve(items.len())?;
        // SAFETY: room was just reserved, and `items` cannot borrow from the exclusive `self`.
        unsafe { self.start.add(self.len).as_ptr().copy_from(items.as_ptr(), items.len()) };
        self.len += items.len();
        Ok(())
    }

    /// Replaces the contents, reusing the allocation. A failure changes nothing.
    #[inline(never)]
    pub(crate) fn assign(&mut self, items: &[T]) -> Result {
        self.reserve(items.len().saturating_sub(self.len))?;
        self.clear();
        self.extend(items)
    }
}

impl Buf<u8> {
    /// A copy of `text`, with a zero byte after it.
    pub(crate) fn terminated(heap: &Heap, text: &[u8]) -> Result<Self> {
        let mut buf = Self::new(heap);
        buf.reserve_total(text.len() + 1)?;
        buf.extend(text)?;
        buf.push_reserved(0);
        Ok(buf)
    }

    /// Appends formatted text.
    pub(crate) fn print(&mut self, text: std::fmt::Arguments) -> Result {
        struct Printer<'a>(&'a mut Buf<u8>, Result);
        impl std::fmt::Write for Printer<'_> {
            fn write_str(&mut self, text: &str) -> std::fmt::Result {
                self.1 = self.0.extend(text.as_bytes());
                self.1.map_err(|_| std::fmt::Error)
            }
        }
        let mut printer = Printer(self, Ok(()));
        // Only the buffer can fail, and it has said why.
        let _ = std::fmt::write(&mut printer, text);
        printer.1
    }

    /// All but the zero byte at its end, if it has any bytes.
    pub(crate) fn text(&self) -> &[u8] {
        self.split_last().map_or(&[], |(_, text)| text)
    }
}

impl<T> Deref for Buf<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialised.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl<T> DerefMut for Buf<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are initialised, and `self` is exclusive.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl<T> Drop for Buf<T> {
    #[inline]
    fn drop(&mut self) {
        if self.capacity == 0 {
            return;
        }
        self.clear();
        // SAFETY: allocated from this heap with this layout, or empty.
        unsafe { self.heap.deallocate(self.start.cast(), self.layout()) }
    }
}
