//! Opening a column's pages, and making room in them.

use super::page::THIN_SLOTS;
use super::{Claim, Column, Layout, MAX_INDEXED_SIZE, PageRecord};
use crate::base::{Mask, Move, PAGE, Piece, Result};
use crate::store::validate::{Validity, invariant};
use crate::store::{Entity, Page};

/// No larger than the ticket that would point at it.
const ALWAYS_INDEXED_SIZE: usize = 4;
/// Up to this size, a type is indexed in a world of one block.
const FIRST_BLOCK_SIZE: usize = 64;
/// Between these, a type is indexed once it fills a third of its pages.
const SMALL_SIZE: usize = 16;
const LARGE_SIZE: usize = 128;
/// The indexed pages that a type may have on the strength of its kinds alone, however empty.
const TRUSTED_BYTES: usize = 1 << 20;
/// What a type of some kind may spend on longer slabs.
const SPARE_BYTES_PER_VALUE: usize = 4;

impl Column {
    /// Whether a new page should be indexed. `expected` says that its block's kind has this type.
    fn prefers_indexed(&self, expected: bool, block_count: usize) -> bool {
        // What a page leaves empty costs more, the larger its values are.
        let share = match self.size() {
            ..=SMALL_SIZE => 8,
            LARGE_SIZE.. => 2,
            _ => 3,
        };
        let fills = |count: usize, pages: usize| pages != 0 && count * share >= pages * PAGE;
        let is_cheap = self.size() <= ALWAYS_INDEXED_SIZE
            || block_count <= 1 && self.size() <= FIRST_BLOCK_SIZE;
        self.size() <= MAX_INDEXED_SIZE
            && (is_cheap
                || expected && self.size() < LARGE_SIZE
                || fills(self.len, self.used_pages().len())
                || fills(self.peak, block_count))
    }

    #[cold]
    pub(in crate::store) fn open_page(
        &mut self,
        block: usize,
        generations: *const u32,
        expected: bool,
        block_count: usize,
    ) -> Result {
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
            Layout::Pooled | Layout::Packed => false,
        };
        // Loops read the pages of a kind's types from end to end.
        self.indexed_pages.allowance = if expected { self.slab_allowance() } else { 0 };
        let page = self.allocate_page(indexed, !expected)?;
        self.pages.insert(block, PageRecord::new(Page { generations, ..page }));
        Ok(())
    }

    pub(super) fn slab_allowance(&self) -> usize {
        self.len.saturating_mul(SPARE_BYTES_PER_VALUE)
    }

    pub(super) fn allocate_page(&mut self, indexed: bool, thin: bool) -> Result<Page> {
        if self.layout == Layout::Tag {
            let shared = match &self.tag_page {
                Some(shared) => shared,
                None => self.tag_page.insert(self.ops.shape.allocate(self.heap(), PAGE)?),
            };
            return Ok(Page::indexed(shared.as_ptr()));
        }
        if indexed {
            return self
                .indexed_pages
                .take()
                .map(|it| Page { slab: it.slab, ..Page::indexed(it.start) });
        }
        let (mut page, maps) =
            (Page::CLOSED, if thin { &mut self.thin_maps } else { &mut self.wide_maps });
        let piece = maps.take()?;
        // SAFETY: the piece was just cut from the slabs of that form.
        unsafe { page.attach_map(piece.start, thin) };
        Ok(Page { slab: piece.slab, ..page })
    }

    /// For a page that has just been taken out of the table.
    fn free_page(&mut self, page @ Page { slab, .. }: Page) {
        if page.values.is_null() {
            let maps = if page.thin { &mut self.thin_maps } else { &mut self.wide_maps };
            // SAFETY: the page's own map, to which nothing leads any more.
            unsafe { maps.give_back(Piece { start: page.slots.cast(), slab }) };
        } else if self.layout != Layout::Tag {
            // SAFETY: likewise.
            unsafe { self.indexed_pages.give_back(Piece { start: page.values, slab }) };
        }
    }

    pub(in crate::store) fn close_page(&mut self, block: usize) {
        debug_assert!(self.occupied_in(block).is_empty());
        let page = self.pages.remove(block);
        self.free_page(page);
    }

    /// Parks a page that has just emptied, if it is cheap to keep and would be opened in the same form.
    /// Says whether it did.
    #[inline(always)]
    pub(in crate::store) fn park_page(&mut self, block: usize, block_count: usize) -> bool {
        let is_indexed = !self.page(block).expect("the page is open").values.is_null();
        // The memory of a last page stays with its slab in any case.
        let is_cheap = !is_indexed
            || self.data_size() <= ALWAYS_INDEXED_SIZE
            || self.used_pages().len() + self.pages.parked_count() == 1;
        let parks = is_cheap
            && (self.layout != Layout::Auto
                || self.prefers_indexed(false, block_count) == is_indexed);
        if parks {
            self.pages.park(block);
        }
        parks
    }

    #[inline(always)]
    pub(in crate::store) fn is_parked(&self, block: usize) -> bool {
        self.page(block).is_some_and(Page::is_parked)
    }

    pub(in crate::store) fn next_parked(&self, start: usize) -> Option<usize> {
        self.pages.next_parked(start)
    }

    pub(in crate::store) fn parked_pages(&self) -> impl Iterator<Item = usize> {
        std::iter::successors(self.next_parked(0), |block| self.next_parked(block + 1))
    }

    /// Whether it has parked pages that may be pooled, and has become common enough to be indexed.
    #[inline(always)]
    pub(in crate::store) fn has_outgrown_parked_pages(&self, block_count: usize) -> bool {
        self.pages.parked_count() != 0
            && self.layout == Layout::Auto
            && self.size() > ALWAYS_INDEXED_SIZE
            && self.prefers_indexed(false, block_count)
    }

    pub(in crate::store) fn set_crowded(&mut self, block: usize, crowded: bool) {
        self.pages.page_mut(block).set_crowded(crowded);
    }

    /// Allocates what an open page needs for one more index to be occupied.
    pub(in crate::store) fn make_room(&mut self, block: usize) -> Result {
        let page = self.pages.page_mut(block);
        if !page.values.is_null() {
            return Ok(());
        }
        if page.thin && usize::from(page.occupied) == THIN_SLOTS {
            self.widen(block)?;
        }
        self.peak = self.peak.max(self.len);
        let made = self.tickets.make_room();
        self.view.chunks = self.tickets.chunk_origins();
        made
    }

    #[cold]
    fn widen(&mut self, block: usize) -> Result {
        let thin = *self.pages.page_mut(block);
        let Page { slots, slab, .. } = self.allocate_page(false, false)?;
        let mut wide = Page { slots, slab, thin: false, ..thin };
        self.occupied_in(block).offsets().for_each(|offset| wide.map(offset, thin.slot(offset)));
        *self.pages.page_mut(block) = wide;
        self.free_page(thin);
        Ok(())
    }

    /// Who is working on an index, which may be any number.
    #[inline(always)]
    pub(crate) fn claim(&self, index: usize) -> Option<Claim> {
        self.pages.record(index / PAGE)?.claim(index)
    }

    pub(in crate::store) fn claimed_in(&self, block: usize) -> Mask {
        self.pages.record(block).map_or(Mask::EMPTY, |record| record.held | record.reserved)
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
        self.pages.page_mut(entity.block()).set_slot(entity.index(), position);
    }

    pub(in crate::store) fn validate(&self) -> Validity {
        let (published, view) = (self.view, self.current_view());
        let parts = |it: super::StorageView| (it.entries, it.page_count, it.packed, it.is_tracked);
        invariant(parts(published) == parts(view), "a column's view is current")?;
        invariant(self.tickets.end() == 0 || published.chunks == view.chunks, "so are its chunks")?;
        let (mut live, mut pooled, mut indexed, mut parked) = (0, 0, 0, 0);
        for block in 0..view.page_count {
            let (page, occupied) = (self.page(block).expect("in range"), self.occupied_in(block));
            let is_used = page.is_open() && !page.is_parked();
            invariant(is_used == self.used_pages().has(block), "the pages in use are listed")?;
            invariant(is_used != occupied.is_empty(), "an empty page is closed or parked")?;
            parked += usize::from(page.is_parked());
            invariant(occupied.count() == usize::from(page.occupied), "a page counts its slots")?;
            let is_plain = !page.values.is_null() && !page.is_crowded();
            invariant(page.is_plain() == is_plain, "a page knows whether it is plain")?;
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
        invariant(parked == self.pages.parked_count(), "the parked pages are counted")?;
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
