//! A column's pages, by block. Only open ones take room, so a rare type is small in a large world.

use super::Claim;
use crate::base::{BitSet, Buf, Heap, Mask, Result};
use crate::store::{Page, PageEntry};

/// The offset of the record that every block without a page shares. Nothing writes to it.
const CLOSED: u32 = 0;
const FEW_RECORDS: usize = 8;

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

    const fn new(page: Page) -> Self {
        Self { page, reserved: Mask::EMPTY, held: Mask::EMPTY }
    }

    #[inline(always)]
    pub(super) fn claim(&self, index: usize) -> Option<Claim> {
        let held = || self.held.has(index).then_some(Claim::Held);
        self.reserved.has(index).then_some(Claim::Reserved).or_else(held)
    }
}

/// Invariant: every offset in `by_block` is that of one of `records`, in bytes.
pub(super) struct PageTable {
    by_block: Buf<PageEntry>,
    records: Buf<PageRecord>,
    /// Unused records are chained through their page's `stamp`.
    first_unused: u32,
    open: BitSet,
}

impl PageTable {
    pub(super) fn new(heap: &Heap) -> Self {
        let (by_block, records) = (Buf::new(heap), Buf::new(heap));
        Self { by_block, records, first_unused: CLOSED, open: BitSet::new(heap) }
    }

    /// The entries, the pages and the number of entries, for readers that look pages up themselves.
    #[inline(always)]
    pub(super) fn raw_parts(&self) -> (*const PageEntry, *const Page, usize) {
        (self.by_block.start(), self.records.start().cast(), self.by_block.len())
    }

    /// In bytes.
    #[inline(always)]
    pub(super) fn offset(&self, block: usize) -> usize {
        self.by_block[block].offset as usize
    }

    /// That of an open page.
    pub(super) fn slab(&self, block: usize) -> u32 {
        self.by_block[block].slab_or_stamp
    }

    pub(super) fn slab_mut(&mut self, block: usize) -> &mut u32 {
        &mut self.by_block[block].slab_or_stamp
    }

    /// Of 64 blocks, those whose stamp passes a test. Closed pages count only `with_closed`.
    #[inline(always)]
    pub(super) fn stamped(
        &self,
        word: usize,
        with_closed: bool,
        test: impl Fn(u32) -> bool,
    ) -> u64 {
        let (open, entries) =
            (self.open.word(word), self.by_block.get(word * 64..).unwrap_or_default());
        let among = |entries: &[PageEntry], stamp: &dyn Fn(&PageEntry) -> u32| {
            entries.iter().rev().fold(0, |bits, entry| bits * 2 + u64::from(test(stamp(entry))))
        };
        let mut found = 0;
        if open != 0 {
            let first = open.trailing_zeros() as usize;
            // SAFETY: the invariant.
            let of_page = |entry: &PageEntry| unsafe { self.record_at(entry.offset) }.page.stamp;
            found = among(&entries[first..=open.ilog2() as usize], &of_page) << first & open;
        }
        if with_closed {
            found |= among(&entries[..entries.len().min(64)], &|entry| entry.slab_or_stamp) & !open;
        }
        found
    }

    /// # Safety
    /// The offset is an entry's.
    #[inline(always)]
    unsafe fn record_at(&self, offset: u32) -> &PageRecord {
        // SAFETY: the caller's promise, and the invariant.
        unsafe { &*self.records.as_ptr().byte_add(offset as usize) }
    }

    #[inline(always)]
    pub(super) fn open_blocks(&self) -> &BitSet {
        &self.open
    }

    /// A block's record, which may be the closed one. `None` says the same.
    #[inline(always)]
    pub(super) fn record(&self, block: usize) -> Option<&PageRecord> {
        // SAFETY: it is an entry's.
        self.by_block.get(block).map(|entry| unsafe { self.record_at(entry.offset) })
    }

    /// A block's record, unless it is closed.
    #[inline(always)]
    pub(super) fn open_record(&mut self, block: usize) -> Option<&mut PageRecord> {
        let entry = self.by_block.get(block).filter(|entry| entry.offset != CLOSED)?;
        // SAFETY: the invariant, and `self` is exclusive.
        Some(unsafe { &mut *self.records.as_mut_ptr().byte_add(entry.offset as usize) })
    }

    pub(super) fn page_mut(&mut self, block: usize) -> &mut Page {
        &mut self.open_record(block).expect("the page is open").page
    }

    fn at(&mut self, offset: u32) -> &mut PageRecord {
        &mut self.records[offset as usize / size_of::<PageRecord>()]
    }

    /// Makes room to open `count` pages in blocks below `block_count`.
    pub(super) fn reserve(&mut self, count: usize, block_count: usize) -> Result {
        let (needed, room) = (1 + self.open.len() + count, self.records.capacity());
        if needed > room {
            // Records are large. A first few take one allocation, and then they grow by a quarter.
            let more = if room < 2 { 0 } else { FEW_RECORDS.max(room / 4) };
            self.records.reserve_total(needed.max(room + more))?;
        }
        if self.records.is_empty() {
            self.records.push_reserved(PageRecord::CLOSED);
        }
        self.open.cover(block_count)?;
        self.by_block.grow_to(block_count, || PageEntry { offset: CLOSED, slab_or_stamp: 0 })
    }

    /// Opens a page in room that was reserved.
    pub(super) fn insert(&mut self, block: usize, page: Page, slab: u32) -> &mut PageRecord {
        debug_assert!(self.by_block[block].offset == CLOSED);
        let page = Page { stamp: self.by_block[block].slab_or_stamp, ..page };
        let mut offset = self.first_unused;
        if offset == CLOSED {
            offset = size_of_val(&self.records[..]) as u32;
            self.records.push_reserved(PageRecord::new(page));
        } else {
            self.first_unused = std::mem::replace(&mut self.at(offset).page, page).stamp;
        }
        self.by_block[block] = PageEntry { offset, slab_or_stamp: slab };
        self.open.insert(block);
        self.at(offset)
    }

    /// Closes an open page that has no claims. Returns it, and its slab.
    pub(super) fn remove(&mut self, block: usize) -> (Page, u32) {
        let PageEntry { offset, slab_or_stamp: slab } = self.by_block[block];
        assert!(offset != CLOSED);
        self.open.remove(block);
        let next = std::mem::replace(&mut self.first_unused, offset);
        let page =
            std::mem::replace(&mut self.at(offset).page, Page { stamp: next, ..Page::CLOSED });
        self.by_block[block] = PageEntry { offset: CLOSED, slab_or_stamp: page.stamp };
        (page, slab)
    }

    /// The blocks from here up have no page.
    pub(super) fn end(&self) -> usize {
        self.open.last_before(self.by_block.len()).map_or(0, |last| last + 1)
    }

    /// Forgets every page, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.open.clear();
        self.by_block.clear();
        self.records.clear();
        self.first_unused = CLOSED;
    }

    /// Gives back spare room, unless the smaller allocations cannot be had. The stamps are lost.
    pub(super) fn shrink(&mut self) {
        let mut small = Self::new(self.records.heap());
        if self.open.len() == 0 || small.reserve(self.open.len(), self.end()).is_ok() {
            for block in self.open.members() {
                let old = self.record(block).expect("the page is open");
                *small.insert(block, old.page, self.by_block[block].slab_or_stamp) = *old;
            }
            *self = small;
        }
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.by_block.allocated_bytes()
            + self.records.allocated_bytes()
            + self.open.allocated_bytes()
    }
}
