//! Opening a column's pages, and taking and freeing their slots.

use std::hint::select_unpredictable;

use super::page::THIN_SLOTS;
use super::{ALWAYS_INDEXED_SIZE, ALWAYS_POOLED_SIZE, Column, Flags, Layout, PageId};
use crate::base::{Bytes, Mask, Move, PAGE, Piece, Result};
use crate::store::validate::{Validity, invariant};
use crate::store::{Entity, Page};

/// The indexed pages that a type may have on the strength of its kinds alone, however empty.
const TRUSTED_BYTES: usize = 1 << 20;

/// Who is working on a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    /// The caller, who will commit or cancel.
    Reserved,
    /// A call in progress.
    Held,
}

impl Column {
    /// The page of an occupied index.
    #[inline(always)]
    pub(in crate::store) fn page_of(&self, index: usize) -> PageId {
        let id = self.pages.find(index / PAGE).expect("the index is occupied");
        debug_assert!(self.occupied_in(index / PAGE).has(index));
        id
    }

    /// A block's page, unless it is closed.
    #[inline(always)]
    pub(in crate::store) fn open_page_in(&self, block: usize) -> Option<PageId> {
        self.pages.find(block).filter(|&id| id != PageId::CLOSED)
    }

    #[inline(always)]
    pub(in crate::store) fn page_at(&self, id: PageId) -> &Page {
        self.pages.page(id)
    }

    /// Whether a new page should be indexed. `expected` says that its block's kind has this type.
    fn prefers_indexed(&self, expected: bool, block_count: usize) -> bool {
        let fills_a_quarter = |count: usize, pages: usize| pages != 0 && count * 4 >= pages * PAGE;
        self.size() < ALWAYS_POOLED_SIZE
            && (self.size() <= ALWAYS_INDEXED_SIZE
                || expected
                || fills_a_quarter(self.len, self.open_pages().len())
                || fills_a_quarter(self.peak, block_count))
    }

    #[cold]
    pub(in crate::store) fn open_page(
        &mut self,
        block: usize,
        generations: *const u32,
        expected: bool,
        block_count: usize,
    ) -> Result<PageId> {
        assert!(!generations.is_null(), "the block was prepared");
        let reserved = self.pages.reserve(1, block + 1);
        self.publish();
        reserved?;
        self.peak = self.peak.max(self.len);
        // Thousands of small kinds would each leave a page all but empty.
        let room = self.indexed_pages.taken() * PAGE;
        let expected = expected && (room <= 2 * self.peak || room * self.size() <= TRUSTED_BYTES);
        let indexed = match self.layout {
            Layout::Indexed | Layout::Tag => true,
            Layout::Auto => self.prefers_indexed(expected, block_count),
            Layout::Pooled | Layout::Ticketed | Layout::Packed => false,
        };
        let page = self.allocate_page(indexed, !expected && self.layout != Layout::Ticketed)?;
        Ok(self.pages.insert(block, Page { generations, ..page }))
    }

    pub(super) fn allocate_page(&mut self, indexed: bool, thin: bool) -> Result<Page> {
        let mut page = Page::CLOSED;
        if self.layout == Layout::Tag {
            if self.tag_page.is_none() {
                self.tag_page = Some(self.ops.shape.allocate(self.heap(), PAGE)?);
            }
            page.values = self.tag_page.as_ref().map_or(page.values, Bytes::as_ptr);
        } else if indexed {
            Piece { start: page.values, slab: page.slab } = self.indexed_pages.take()?;
        } else {
            let piece = if thin { self.thin_maps.take()? } else { self.wide_maps.take()? };
            // SAFETY: the piece was just cut from the slabs of that form.
            unsafe { page.attach_map(piece, thin) };
        }
        Ok(page)
    }

    fn free_page(&mut self, page: Page) {
        if page.values.is_null() {
            let maps = if page.thin { &mut self.thin_maps } else { &mut self.wide_maps };
            maps.give_back(Piece { start: page.slots.cast(), slab: page.slab });
        } else if self.layout != Layout::Tag {
            self.indexed_pages.give_back(Piece { start: page.values, slab: page.slab });
        }
    }

    pub(in crate::store) fn close_page(&mut self, block: usize) {
        debug_assert!(self.occupied_in(block).is_empty());
        let page = self.pages.remove(block);
        self.free_page(page);
    }

    pub(in crate::store) fn mark_crowded(&mut self, block: usize) {
        let id = self.open_page_in(block).expect("a listed type has a page");
        self.pages.page_mut(id).crowded = true;
    }

    #[cold]
    #[inline(never)]
    fn widen(&mut self, id: PageId, block: usize) -> Result {
        let thin = *self.pages.page(id);
        let Page { slots, slab, .. } = self.allocate_page(false, false)?;
        let mut wide = Page { slots, slab, thin: false, ..thin };
        self.occupied_in(block).offsets().for_each(|offset| wide.map(offset, thin.slot(offset)));
        *self.pages.page_mut(id) = wide;
        self.free_page(thin);
        Ok(())
    }

    /// Gives a free index of an open page a slot. The caller then shows or claims it.
    #[inline(always)]
    pub(in crate::store) fn occupy(&mut self, id: PageId, index: usize) -> Result<*mut u8> {
        debug_assert!(id != PageId::CLOSED && !self.occupied_in(index / PAGE).has(index));
        let page = self.pages.page_mut(id);
        if !page.values.is_null() {
            page.occupied += 1;
            return Ok(page.values.wrapping_add(index % PAGE * self.ops.shape.size));
        }
        if page.thin && usize::from(page.occupied) == THIN_SLOTS {
            self.widen(id, index / PAGE)?;
        }
        let acquired = self.tickets.acquire();
        self.view.chunks = self.tickets.chunk_origins();
        let (ticket, value) = acquired?;
        let page = self.pages.page_mut(id);
        page.map(index, ticket);
        page.occupied += 1;
        Ok(value)
    }

    /// Frees an index that is neither live nor claimed. For a packed type, the ticket has been
    /// released or a hole punched.
    #[inline(always)]
    pub(in crate::store) fn vacate(&mut self, id: PageId, index: usize) {
        debug_assert!(!self.occupied_in(index / PAGE).has(index));
        let page = self.pages.page_mut(id);
        page.occupied -= 1;
        if page.values.is_null() {
            if !self.flags.contains(Flags::PACKED) {
                self.tickets.release(page.slot(index));
            }
            page.unmap(index);
        }
    }

    /// Tells the memory checker whether a slot of an indexed page is in use. Tickets do their own.
    #[cold]
    pub(in crate::store) fn sanitize(&self, id: PageId, index: usize, in_use: bool) {
        let page = self.pages.page(id);
        if self.flags.contains(Flags::SANITIZED) && !page.values.is_null() {
            let (heap, value, size) = (self.heap(), self.value_in(page, index), self.size());
            if in_use { heap.unpoison(value, size) } else { heap.poison(value, size) }
        }
    }

    #[inline(always)]
    pub(in crate::store) fn show(&mut self, id: PageId, index: usize) {
        let page = self.pages.page_mut(id);
        debug_assert!(!page.is_live(index));
        Mask::set_in(&mut page.live, index);
        self.len += 1;
        if page.values.is_null() && !self.flags.contains(Flags::PACKED) {
            self.peak = self.peak.max(self.len);
            self.tickets.show(page.slot(index));
        }
    }

    #[inline(always)]
    pub(in crate::store) fn hide(&mut self, id: PageId, index: usize) {
        let page = self.pages.page_mut(id);
        debug_assert!(page.is_live(index));
        Mask::unset_in(&mut page.live, index);
        self.len -= 1;
        if page.values.is_null() && !self.flags.contains(Flags::PACKED) {
            self.tickets.hide(page.slot(index));
        }
    }

    /// `occupy` and `show` for several free indices of an indexed page.
    pub(in crate::store) fn show_all(&mut self, id: PageId, indices: Mask) {
        let page = self.pages.page_mut(id);
        assert!(!page.values.is_null() && (page.live() & indices).is_empty());
        page.live = (page.live() | indices).0;
        page.occupied += indices.count() as u16;
        self.len += indices.count();
        self.peak = self.peak.max(self.len);
    }

    /// `hide` and `vacate` for an index that may or may not be live, with no branch on which: in a
    /// mixed block that is a coin toss. Says whether it left a live index as it was, because that
    /// is pooled or the last of its page.
    #[inline(always)]
    pub(in crate::store) fn free_if_live(&mut self, index: usize, now: u64) -> bool {
        let Some(page) = self.pages.page_in_mut(index / PAGE) else { return false };
        let (word, bit) = (index / 64 % 4, 1 << (index % 64));
        let is_live = page.live[word] & bit != 0;
        if page.values.is_null() | (page.occupied == 1) {
            return is_live;
        }
        page.live[word] &= !bit;
        page.occupied -= u16::from(is_live);
        self.len -= usize::from(is_live);
        self.changed_at = select_unpredictable(is_live, now, self.changed_at);
        false
    }

    #[inline(always)]
    pub(in crate::store) fn claims_of(&mut self, id: PageId, claim: Claim) -> &mut Mask {
        let claims = self.pages.claims_mut(id);
        if claim == Claim::Held { &mut claims.held } else { &mut claims.reserved }
    }

    /// Who is working on an index, which may be any number.
    #[inline(always)]
    pub(crate) fn claim(&self, index: usize) -> Option<Claim> {
        let claims = self.pages.claims(self.pages.find(index / PAGE)?);
        let held = || claims.held.has(index).then_some(Claim::Held);
        claims.reserved.has(index).then_some(Claim::Reserved).or_else(held)
    }

    pub(in crate::store) fn claimed_in(&self, block: usize) -> Mask {
        let claims = self.pages.find(block).map(|id| self.pages.claims(id));
        claims.map_or(Mask::EMPTY, |claims| claims.held | claims.reserved)
    }

    pub(in crate::store) fn occupied_in(&self, block: usize) -> Mask {
        self.live_in(block) | self.claimed_in(block)
    }

    /// Appends a built packed value to the array, which has room. Its ticket is to be released
    /// once the move has been carried out.
    pub(in crate::store) fn append_packed(&mut self, entity: Entity) -> (Move, usize) {
        let ticket = self.slot(entity.index());
        let moved = Move::one(self.tickets.slot(ticket), self.packed.upcoming_slot());
        let position = self.packed.push(entity);
        self.set_position(entity, position);
        (moved, ticket)
    }

    pub(in crate::store) fn set_position(&mut self, entity: Entity, position: usize) {
        self.packed.set_entity(position, entity);
        self.pages.page_mut(self.page_of(entity.index())).set_slot(entity.index(), position);
    }

    pub(in crate::store) fn validate(&self) -> Validity {
        let (published, view) = (self.view, self.current_view());
        let parts = |it: super::StorageView| (it.page_offsets, it.pages, it.page_count, it.packed);
        invariant(parts(published) == parts(view), "a column's view is current")?;
        invariant(self.tickets.end() == 0 || published.chunks == view.chunks, "so are its chunks")?;
        let (mut live, mut pooled, mut indexed) = (0, 0, 0);
        for block in 0..view.page_count {
            let (page, occupied) = (self.page(block).expect("in range"), self.occupied_in(block));
            invariant(page.is_open() == self.open_pages().has(block), "open pages are listed")?;
            invariant(page.is_open() != occupied.is_empty(), "a page is open while it is used")?;
            invariant(occupied.count() == page.occupied.into(), "a page counts its slots")?;
            live += page.live().count();
            if !page.values.is_null() {
                indexed += usize::from(self.layout != Layout::Tag);
                continue;
            }
            pooled += occupied.count();
            let is_mapped = |index: usize| match self.is_packed() {
                true => self
                    .packed
                    .entities()
                    .get(page.slot(index))
                    .is_some_and(|entity| entity.index() == index && page.holds(*entity)),
                false => self.tickets.is_live(page.slot(index)),
            };
            invariant(page.live().indices(block).all(is_mapped), "a live index has its slot")?;
        }
        invariant(live == self.len, "the count of components is that of their bits")?;
        invariant(indexed == self.indexed_pages.taken(), "no indexed page is lost")?;
        if self.is_packed() {
            invariant(
                self.is_pinned() || self.packed.entities().len() == live,
                "only a pin keeps holes",
            )
        } else {
            self.tickets.validate(pooled.saturating_sub(self.tickets.len()))
        }
    }
}
