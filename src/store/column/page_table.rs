//! A column's pages, by block. Only open ones take room, so a rare type is small in a large world.

use std::ptr::NonNull;
use std::slice;

use super::Claim;
use crate::base::{BitSet, Bytes, Heap, Mask, Result, array_layout};
use crate::store::{Page, PageEntry};

/// It leads to the record that every block without a page shares. Nothing writes to that.
const CLOSED: PageEntry = PageEntry { offset: -(size_of::<PageRecord>() as i32), stamp: 0 };
const FEW_RECORDS: usize = 8;
/// Entries come in whole cache lines.
const LINE: usize = align_of::<PageRecord>();
const ENTRIES_PER_LINE: usize = LINE / size_of::<PageEntry>();

/// A page, and in a cache line that reads never load, the slots that someone is working on.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(in crate::store) struct PageRecord {
    pub(in crate::store) page: Page,
    /// The caller is building a value, and will commit or cancel.
    pub(super) reserved: Mask,
    /// A call in progress is building a value, destroying it, or running its remove hooks.
    pub(super) held: Mask,
}

impl PageRecord {
    pub(in crate::store) const CLOSED: Self = Self::new(Page::CLOSED);

    pub(super) const fn new(page: Page) -> Self {
        Self { page, reserved: Mask::EMPTY, held: Mask::EMPTY }
    }

    #[inline(always)]
    pub(super) fn claim(&self, index: usize) -> Option<Claim> {
        let held = || self.held.has(index).then_some(Claim::Held);
        self.reserved.has(index).then_some(Claim::Reserved).or_else(held)
    }
}

/// Which open pages are in use, and how many others are parked.
pub(super) struct Summary {
    used: BitSet,
    parked: usize,
}

impl Summary {
    #[inline(always)]
    pub(super) fn unpark(&mut self, page: &mut Page, block: usize) {
        debug_assert!(page.is_parked());
        page.toggle_parked();
        self.parked -= 1;
        self.used.insert(block);
    }
}

/// Entries and records share an allocation, so that a lookup needs one pointer. The records grow
/// downwards from the first entry, starting with the closed one.
///
/// Invariant: `block_count` entries and `record_count` records are initialised, and each entry's
/// offset is that of one of those records, in bytes from `entries`.
/// cbindgen:ignore
#[repr(C)]
pub(super) struct PageTable {
    entries: NonNull<PageEntry>,
    block_count: usize,
    summary: Summary,
    record_count: usize,
    record_room: usize,
    /// Unused records are chained through their page's `slab`.
    first_unused: i32,
    memory: Option<Bytes>,
}

impl PageTable {
    pub(super) fn new(heap: &Heap) -> Self {
        Self {
            entries: NonNull::dangling(),
            block_count: 0,
            summary: Summary { used: BitSet::new(heap), parked: 0 },
            record_count: 0,
            record_room: 0,
            first_unused: CLOSED.offset,
            memory: None,
        }
    }

    /// The entries and their number, for readers that look pages up themselves. The second never
    /// changes without the first.
    #[inline(always)]
    pub(super) fn raw_parts(&self) -> (*const PageEntry, usize) {
        (self.entries.as_ptr(), self.block_count)
    }

    #[inline(always)]
    fn entries(&self) -> &[PageEntry] {
        // SAFETY: the invariant.
        unsafe { slice::from_raw_parts(self.entries.as_ptr(), self.block_count) }
    }

    #[inline(always)]
    fn entries_mut(&mut self) -> &mut [PageEntry] {
        // SAFETY: the invariant, and `self` is exclusive.
        unsafe { slice::from_raw_parts_mut(self.entries.as_ptr(), self.block_count) }
    }

    /// Of 64 blocks, those whose stamp is one of the `count` from `first` on, wrapping around.
    #[inline(always)]
    pub(super) fn stamped(&self, word: usize, first: u32, count: u32) -> u64 {
        let entries = self.entries().get(word * 64..).unwrap_or_default();
        let (fours, _) = entries[..entries.len().min(64)].as_chunks();
        fours.iter().rev().fold(0, |bits, four| bits << 4 | stamped_of_four(four, first, count))
    }

    #[inline(always)]
    pub(super) fn used_blocks(&self) -> &BitSet {
        &self.summary.used
    }

    #[inline(always)]
    pub(super) fn parked_count(&self) -> usize {
        self.summary.parked
    }

    /// The first block from `start` on whose page is parked.
    pub(super) fn next_parked(&self, start: usize) -> Option<usize> {
        let is_parked = |&block: &usize| self.record(block).is_some_and(|it| it.page.is_parked());
        (start..if self.summary.parked == 0 { 0 } else { self.block_count }).find(is_parked)
    }

    /// Keeps a page that has just emptied, out of the sight of loops.
    #[inline(always)]
    pub(super) fn park(&mut self, block: usize) {
        let page = self.page_mut(block);
        debug_assert!(page.occupied == 0 && !page.is_parked());
        page.toggle_parked();
        self.summary.parked += 1;
        self.summary.used.remove(block);
    }

    /// Where the record of a block that has an entry is.
    #[inline(always)]
    pub(super) fn record_address(&self, block: usize) -> *mut PageRecord {
        let offset = self.entries()[block].offset as isize;
        // SAFETY: the invariant.
        unsafe { self.entries.byte_offset(offset) }.cast().as_ptr()
    }

    /// A block's record, which may be the closed one. `None` says the same.
    #[inline(always)]
    pub(super) fn record(&self, block: usize) -> Option<&PageRecord> {
        let entry = self.entries().get(block)?;
        // SAFETY: the invariant.
        Some(unsafe { self.entries.byte_offset(entry.offset as isize).cast().as_ref() })
    }

    /// Where a block's record is, unless it is closed.
    #[inline(always)]
    pub(super) fn find_open(&self, block: usize) -> Option<*mut PageRecord> {
        let is_open = self.entries().get(block)?.offset != CLOSED.offset;
        is_open.then(|| self.record_address(block))
    }

    /// The same if its page is plain and in use, which the closed one is not.
    #[inline(always)]
    pub(super) fn find_plain(&self, block: usize) -> Option<*mut PageRecord> {
        self.record(block)?.page.is_plain_and_used().then(|| self.record_address(block))
    }

    /// An open record, its block's stamp, and the summary.
    ///
    /// # Safety
    /// `record` is the block's, which is open.
    #[inline(always)]
    pub(super) unsafe fn open_record_at(
        &mut self,
        record: *mut PageRecord,
        block: usize,
    ) -> (&mut PageRecord, &mut u32, &mut Summary) {
        // SAFETY: the caller's promise, so the block has an entry. `self` is exclusive.
        unsafe { (&mut *record, &mut (*self.entries.as_ptr().add(block)).stamp, &mut self.summary) }
    }

    pub(super) fn page_mut(&mut self, block: usize) -> &mut Page {
        let record = self.find_open(block).expect("the page is open");
        // SAFETY: the invariant, and `self` is exclusive.
        unsafe { &mut (*record).page }
    }

    /// Makes room to open `count` pages in blocks below `block_count`.
    #[inline]
    pub(super) fn reserve(&mut self, count: usize, block_count: usize) -> Result {
        let (records, room, blocks) = (
            1 + self.summary.used.len() + self.summary.parked + count,
            self.record_room,
            self.block_count,
        );
        self.summary.used.cover(block_count)?;
        if records <= room && block_count <= blocks {
            return Ok(());
        }
        // Records are large. A first few take one allocation, and then they grow by a quarter.
        let more = if room < 2 { 0 } else { FEW_RECORDS.max(room / 4) };
        let room = if records > room { records.max(room + more) } else { room };
        // With an entry for each spare record, a type that every block has moves no more often.
        let spare = (room - records).max(if block_count > blocks { blocks / 2 } else { 0 });
        self.relocate(room, blocks.max(block_count + spare))
    }

    #[cold]
    fn relocate(&mut self, record_room: usize, block_count: usize) -> Result {
        let entry_lines = block_count.div_ceil(ENTRIES_PER_LINE);
        let lines = entry_lines + record_room * (size_of::<PageRecord>() / LINE);
        let memory = Bytes::new(self.summary.used.heap(), array_layout(LINE, LINE, lines)?)?;
        let (kept, block_count) = (self.record_count, entry_lines * ENTRIES_PER_LINE);
        // SAFETY: the new memory has no less room for either part, and has some for a record.
        self.entries = unsafe {
            let end = memory.as_ptr().cast::<PageRecord>().add(record_room);
            if kept != 0 {
                let bytes = kept * size_of::<PageRecord>() + size_of_val(self.entries());
                let start = self.entries.cast::<PageRecord>().sub(kept).cast().as_ptr();
                end.sub(kept).cast::<u8>().copy_from_nonoverlapping(start, bytes);
            }
            end.sub(1).write(PageRecord::CLOSED);
            let entries = NonNull::new_unchecked(end).cast();
            (self.block_count..block_count).for_each(|block| entries.add(block).write(CLOSED));
            entries
        };
        (self.block_count, self.record_count, self.record_room) =
            (block_count, kept.max(1), record_room);
        self.memory = Some(memory);
        Ok(())
    }

    /// Opens a page in room that was reserved.
    pub(super) fn insert(&mut self, block: usize, record: PageRecord) {
        let is_reused = self.first_unused != CLOSED.offset;
        assert!(is_reused || self.record_count < self.record_room, "room was reserved");
        let next = CLOSED.offset * (1 + self.record_count as i32);
        let offset = if is_reused { self.first_unused } else { next };
        assert!(std::mem::replace(&mut self.entries_mut()[block].offset, offset) == CLOSED.offset);
        let place = self.record_address(block);
        if is_reused {
            // SAFETY: an unused record is one of those that are initialised.
            self.first_unused = unsafe { (*place).page.slab }.cast_signed();
        }
        // SAFETY: it is inside the allocation, as checked above, and no other entry leads to it.
        unsafe { place.write(record) };
        self.record_count += usize::from(!is_reused);
        self.summary.used.insert(block);
    }

    /// Closes an open page that has no claims, and returns it.
    pub(super) fn remove(&mut self, block: usize) -> Page {
        let unused = Page { slab: self.first_unused.cast_unsigned(), ..Page::CLOSED };
        let page = std::mem::replace(self.page_mut(block), unused);
        self.first_unused = std::mem::replace(&mut self.entries_mut()[block].offset, CLOSED.offset);
        self.summary.used.remove(block);
        self.summary.parked -= usize::from(page.is_parked());
        page
    }

    /// The blocks from here up have no page in use.
    pub(super) fn end(&self) -> usize {
        self.summary.used.last_before(self.block_count).map_or(0, |last| last + 1)
    }

    /// Forgets every page, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.summary.used.clear();
        self.summary.parked = 0;
        self.entries_mut().fill(CLOSED);
        (self.record_count, self.first_unused) = (self.record_count.min(1), CLOSED.offset);
    }

    /// Gives back spare room, unless the smaller allocations cannot be had. No page is parked, and the
    /// stamps are lost.
    pub(super) fn shrink(&mut self) {
        assert!(self.summary.parked == 0);
        let (mut small, end) = (Self::new(self.summary.used.heap()), self.end());
        let mut make_room = || {
            small
                .summary
                .used
                .cover(end)
                .and_then(|()| small.relocate(1 + self.summary.used.len(), end))
        };
        if self.summary.used.len() == 0 || make_room().is_ok() {
            for block in self.summary.used.members() {
                small.insert(block, *self.record(block).expect("the page is open"));
            }
            *self = small;
        }
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.memory.as_ref().map_or(0, Bytes::len) + self.summary.used.allocated_bytes()
    }
}

/// With a bit for each, as `PageTable::stamped`. Compilers do not vectorise this by themselves.
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
#[inline(always)]
fn stamped_of_four(entries: &[PageEntry; 4], first: u32, count: u32) -> u64 {
    use std::arch::x86_64::*;
    // SAFETY: the target has these instructions, and any bits are a vector.
    unsafe {
        let [low, high] = std::mem::transmute::<[PageEntry; 4], [__m128; 2]>(*entries);
        let stamps = _mm_castps_si128(_mm_shuffle_ps::<0b11_01_11_01>(low, high));
        // The only comparison is signed, so both sides are moved by half the range.
        let [first, count] = [first, count].map(|it| _mm_set1_epi32(it.cast_signed() ^ i32::MIN));
        _mm_movemask_ps(_mm_castsi128_ps(_mm_cmplt_epi32(_mm_sub_epi32(stamps, first), count)))
            as u64
    }
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
#[inline(always)]
fn stamped_of_four(entries: &[PageEntry; 4], first: u32, count: u32) -> u64 {
    let passes = |entry: &PageEntry| entry.stamp.wrapping_sub(first) < count;
    entries.iter().rev().fold(0, |bits, entry| bits << 1 | u64::from(passes(entry)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stamps_are_found_on_both_sides_of_each_wrap() {
        for first in [0, 5, (1 << 31) - 2, u32::MAX - 1] {
            let at = |step: u32| PageEntry { offset: -128, stamp: first.wrapping_add(step) };
            let entries = [at(u32::MAX), at(0), at(3), at(1 << 31)];
            let found = [0, 1, 3, 4, (1 << 31) + 1, u32::MAX]
                .map(|count| stamped_of_four(&entries, first, count));
            assert_eq!(found, [0, 0b0010, 0b0010, 0b0110, 0b1110, 0b1110]);
        }
    }
}
