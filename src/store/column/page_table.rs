//! A column's pages, by block. Only open ones take room, so a rare type is small in a large world.

use super::Claim;
use crate::base::{BitSet, Buf, Heap, Mask, Result};
use crate::store::{Page, PageEntry};

/// The offset of the record that every block without a page shares. Nothing writes to it.
const CLOSED: u32 = 0;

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
    /// Unused records are chained through their page's `slab` field.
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

    #[inline(always)]
    pub(super) fn entries(&self) -> &[PageEntry] {
        &self.by_block
    }

    #[inline(always)]
    pub(super) fn open_blocks(&self) -> &BitSet {
        &self.open
    }

    /// A block's record, which may be the closed one. `None` says the same.
    #[inline(always)]
    pub(super) fn record(&self, block: usize) -> Option<&PageRecord> {
        let offset = self.by_block.get(block)?.offset as usize;
        // SAFETY: the invariant.
        Some(unsafe { &*self.records.as_ptr().byte_add(offset) })
    }

    /// A block's record and its stamp, unless it is closed.
    #[inline(always)]
    pub(super) fn open_record(&mut self, block: usize) -> Option<(&mut PageRecord, &mut u32)> {
        let entry = self.by_block.get_mut(block).filter(|entry| entry.offset != CLOSED)?;
        // SAFETY: the invariant, and `self` is exclusive.
        let record = unsafe { &mut *self.records.as_mut_ptr().byte_add(entry.offset as usize) };
        Some((record, &mut entry.stamp))
    }

    /// # Safety
    /// The block's page is open.
    #[inline(always)]
    pub(super) unsafe fn stamp_unchecked(&mut self, block: usize) -> &mut u32 {
        // SAFETY: the caller's promise.
        unsafe { &mut self.by_block.get_unchecked_mut(block).stamp }
    }

    pub(super) fn page_mut(&mut self, block: usize) -> &mut Page {
        &mut self.open_record(block).expect("the page is open").0.page
    }

    fn at(&mut self, offset: u32) -> &mut PageRecord {
        &mut self.records[offset as usize / size_of::<PageRecord>()]
    }

    /// Makes room to open `count` pages in blocks below `block_count`.
    pub(super) fn reserve(&mut self, count: usize, block_count: usize) -> Result {
        self.records.reserve((1 + self.open.len() + count).saturating_sub(self.records.len()))?;
        if self.records.is_empty() {
            self.records.push_reserved(PageRecord::CLOSED);
        }
        self.open.cover(block_count)?;
        self.by_block.grow_to(block_count, || PageEntry { offset: CLOSED, stamp: 0 })
    }

    /// Opens a page in room that was reserved.
    pub(super) fn insert(&mut self, block: usize, page: Page) -> &mut PageRecord {
        debug_assert!(self.by_block[block].offset == CLOSED);
        let mut offset = self.first_unused;
        if offset == CLOSED {
            offset = size_of_val(&self.records[..]) as u32;
            self.records.push_reserved(PageRecord::new(page));
        } else {
            self.first_unused = std::mem::replace(&mut self.at(offset).page, page).slab;
        }
        self.by_block[block].offset = offset;
        self.open.insert(block);
        self.at(offset)
    }

    /// Closes an open page that has no claims.
    pub(super) fn remove(&mut self, block: usize) -> Page {
        let offset = std::mem::replace(&mut self.by_block[block].offset, CLOSED);
        assert!(offset != CLOSED);
        self.open.remove(block);
        let next = std::mem::replace(&mut self.first_unused, offset);
        std::mem::replace(&mut self.at(offset).page, Page { slab: next, ..Page::CLOSED })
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
                *small.insert(block, old.page) = *old;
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
