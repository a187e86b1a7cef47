//! A column's pages, by block. Only open ones take room, so a rare type is small in a large world.

use crate::base::{BitSet, Buf, Heap, Mask, Result};
use crate::store::Page;

/// A page's offset in bytes, in the table that gave it out. It is good until that table shrinks.
/// cbindgen:ignore
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(in crate::store) struct PageId(u32);

impl PageId {
    /// The page that every block without one shares. Nothing writes to it.
    pub(in crate::store) const CLOSED: Self = Self(0);

    fn at(position: usize) -> Self {
        Self((position * size_of::<Page>()) as u32)
    }

    #[inline(always)]
    fn position(self) -> usize {
        self.0 as usize / size_of::<Page>()
    }
}

/// The slots of a page that someone is working on, and that nobody else may take.
#[derive(Clone, Copy, Default)]
pub(in crate::store) struct Claims {
    /// The caller is building a value, and will commit or cancel.
    pub(in crate::store) reserved: Mask,
    /// A call in progress is building a value, destroying it, or running its remove hooks.
    pub(in crate::store) held: Mask,
}

pub(super) struct PageTable {
    by_block: Buf<PageId>,
    pages: Buf<Page>,
    /// Beside each page. They are kept apart since reads never look at them.
    claims: Buf<Claims>,
    /// Unused pages are chained through their `slab` field.
    first_unused: PageId,
    open: BitSet,
}

impl PageTable {
    pub(super) fn new(heap: &Heap) -> Self {
        Self {
            by_block: Buf::new(heap),
            pages: Buf::new(heap),
            claims: Buf::new(heap),
            first_unused: PageId::CLOSED,
            open: BitSet::new(heap),
        }
    }

    /// The offsets, the pages and the number of offsets, for readers that look pages up themselves.
    pub(super) fn raw_parts(&self) -> (*const u32, *const Page, usize) {
        (self.by_block.start().cast(), self.pages.start(), self.by_block.len())
    }

    #[inline(always)]
    pub(super) fn open_blocks(&self) -> &BitSet {
        &self.open
    }

    /// A block's page, which may be `CLOSED`. `None` says the same.
    #[inline(always)]
    pub(super) fn find(&self, block: usize) -> Option<PageId> {
        self.by_block.get(block).copied()
    }

    /// `find` and `page` in one.
    #[inline(always)]
    pub(super) fn page_in(&self, block: usize) -> Option<&Page> {
        // SAFETY: every entry of `by_block` is the offset of one of `pages`.
        self.find(block).map(|id| unsafe { &*self.pages.as_ptr().byte_add(id.0 as usize) })
    }

    #[inline(always)]
    pub(super) fn page_in_mut(&mut self, block: usize) -> Option<&mut Page> {
        // SAFETY: as in `page_in`.
        self.find(block).map(|id| unsafe { &mut *self.pages.as_mut_ptr().byte_add(id.0 as usize) })
    }

    #[inline(always)]
    pub(super) fn page(&self, id: PageId) -> &Page {
        &self.pages[id.position()]
    }

    #[inline(always)]
    pub(super) fn page_mut(&mut self, id: PageId) -> &mut Page {
        &mut self.pages[id.position()]
    }

    #[inline(always)]
    pub(super) fn claims(&self, id: PageId) -> &Claims {
        &self.claims[id.position()]
    }

    #[inline(always)]
    pub(super) fn claims_mut(&mut self, id: PageId) -> &mut Claims {
        &mut self.claims[id.position()]
    }

    /// Makes room to open `count` pages in blocks below `block_count`.
    pub(super) fn reserve(&mut self, count: usize, block_count: usize) -> Result {
        let total = 1 + self.open.len() + count;
        self.pages.reserve(total.saturating_sub(self.pages.len()))?;
        self.claims.reserve(total.saturating_sub(self.claims.len()))?;
        if self.pages.is_empty() {
            self.append(Page::CLOSED);
        }
        self.open.cover(block_count)?;
        self.by_block.grow_to(block_count, || PageId::CLOSED)
    }

    fn append(&mut self, page: Page) -> PageId {
        self.pages.push_reserved(page);
        self.claims.push_reserved(Claims::default());
        PageId::at(self.pages.len() - 1)
    }

    /// Opens a page in room that was reserved.
    pub(super) fn insert(&mut self, block: usize, page: Page) -> PageId {
        debug_assert!(self.by_block[block] == PageId::CLOSED);
        let id = match self.first_unused {
            PageId::CLOSED => self.append(page),
            unused => {
                self.first_unused = PageId(std::mem::replace(self.page_mut(unused), page).slab);
                unused
            }
        };
        self.by_block[block] = id;
        self.open.insert(block);
        id
    }

    /// Closes an open page that has no claims.
    pub(super) fn remove(&mut self, block: usize) -> Page {
        let id = std::mem::replace(&mut self.by_block[block], PageId::CLOSED);
        assert!(id != PageId::CLOSED);
        self.open.remove(block);
        let next = std::mem::replace(&mut self.first_unused, id).0;
        std::mem::replace(self.page_mut(id), Page { slab: next, ..Page::CLOSED })
    }

    /// The blocks from here up have no page.
    pub(super) fn end(&self) -> usize {
        self.open.last_before(self.by_block.len()).map_or(0, |last| last + 1)
    }

    /// Forgets every page, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.open.clear();
        self.by_block.clear();
        self.pages.clear();
        self.claims.clear();
        self.first_unused = PageId::CLOSED;
    }

    /// Gives back spare room, unless the smaller allocations cannot be had.
    pub(super) fn shrink(&mut self) {
        let mut small = Self::new(self.pages.heap());
        if self.open.len() == 0 || small.reserve(self.open.len(), self.end()).is_ok() {
            for block in self.open.members() {
                let old = self.by_block[block];
                let new = small.insert(block, *self.page(old));
                *small.claims_mut(new) = *self.claims(old);
            }
            *self = small;
        }
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.by_block.allocated_bytes()
            + self.pages.allocated_bytes()
            + self.claims.allocated_bytes()
            + self.open.allocated_bytes()
    }
}
