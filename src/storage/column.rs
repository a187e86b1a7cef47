//! All the components of one type, by entity index.
//!
//! An index is free, or occupied; an occupied one is live (visible), held (a callback or a
//! constructor is working on it), or both while its remove hooks run.

mod bulk;

use std::ptr;

use super::page::{THIN_MAP, THIN_SLOTS, WIDE_MAP};
use super::{Packed, Tickets};
use crate::entity::Entity;
use crate::error::Result;
use crate::memory::{BitSet, Buf, Bytes, Heap, Mask, PAGE, Piece, Slabs, array_layout};
use crate::value::{Move, Shape};
use crate::view::{Page, StorageView};

/// No larger than the ticket that would point at it.
const ALWAYS_INDEXED_SIZE: usize = 4;
const ALWAYS_POOLED_SIZE: usize = 128;
const CACHE_LINE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Indexed or pooled, chosen for each page.
    Auto,
    Indexed,
    Pooled,
    /// Pooled with wide maps throughout, which spares each read a branch.
    Ticketed,
    Packed,
    /// No data: every page shares one array that nobody reads.
    Tag,
}

pub(crate) struct Storage {
    pub(crate) view: StorageView,
    pub(super) pages: Buf<Page>,
    pub(crate) shape: Shape,
    /// The world's change count at the last change that a loop over this type would notice.
    pub(crate) changed_at: u64,
    pub(super) live: usize,
    /// Whether the shortcuts in `quick` apply. The world keeps both up to date.
    pub(crate) quick_add: bool,
    pub(crate) quick_remove: bool,
    pub(crate) layout: Layout,
    pub(super) held: Buf<Mask>,
    pub(super) disabled: Buf<Mask>,
    pub(super) disabled_count: usize,
    /// The most that have been live, when a page was opened or a value pooled, since `shrink`.
    pub(super) peak: usize,
    pub(super) open_pages: BitSet,
    pub(super) indexed_pages: Slabs,
    pub(super) wide_maps: Slabs,
    pub(super) thin_maps: Slabs,
    tag_page: Option<Bytes>,
    /// Pooled values; for a packed type, values that are being built.
    pub(crate) tickets: Tickets,
    pub(crate) packed: Packed,
}

impl Storage {
    pub(crate) fn new(heap: &Heap, shape: Shape, layout: Layout) -> Result<Self> {
        let align = shape.align.max(CACHE_LINE);
        let indexed = if layout == Layout::Indexed { shape.size } else { ALWAYS_POOLED_SIZE };
        let page = array_layout(shape.size.min(indexed), align, PAGE)?;
        let (pages, chunks, packed) = (ptr::null(), ptr::null(), ptr::null_mut());
        Ok(Self {
            view: StorageView { pages, page_count: 0, chunks, packed },
            pages: Buf::new(heap),
            shape,
            changed_at: 0,
            live: 0,
            quick_add: false,
            quick_remove: false,
            layout,
            held: Buf::new(heap),
            disabled: Buf::new(heap),
            disabled_count: 0,
            peak: 0,
            open_pages: BitSet::new(heap),
            indexed_pages: Slabs::new(heap, page),
            wide_maps: Slabs::new(heap, WIDE_MAP),
            thin_maps: Slabs::new(heap, THIN_MAP),
            tag_page: None,
            tickets: Tickets::new(heap, shape),
            packed: Packed::new(heap, shape),
        })
    }

    pub(crate) fn publish(&mut self) {
        self.view = StorageView {
            pages: self.pages.start(),
            page_count: self.pages.len(),
            chunks: self.tickets.view.chunks,
            packed: if self.is_packed() { self.packed.slot(0) } else { ptr::null_mut() },
        };
    }

    /// Where a storage's view is, without borrowing the storage.
    pub(crate) fn view_address(storage: *const Self) -> *const StorageView {
        storage.wrapping_byte_add(std::mem::offset_of!(Self, view)).cast()
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.live
    }

    #[inline(always)]
    pub(crate) fn is_packed(&self) -> bool {
        self.layout == Layout::Packed
    }

    #[inline(always)]
    pub(crate) fn page(&self, block: usize) -> Option<&Page> {
        self.pages.get(block)
    }

    #[inline(always)]
    pub(crate) fn open_pages(&self) -> &BitSet {
        &self.open_pages
    }

    #[inline(always)]
    pub(crate) fn live_in(&self, block: usize) -> Mask {
        self.page(block).map_or(Mask::EMPTY, |page| Mask(page.live))
    }

    #[inline(always)]
    pub(crate) fn disabled_in(&self, block: usize) -> Mask {
        self.disabled.get(block).copied().unwrap_or_default()
    }

    pub(super) fn occupied_in(&self, block: usize) -> Mask {
        self.live_in(block) | self.held.get(block).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub(crate) fn has_disabled(&self) -> bool {
        self.disabled_count != 0
    }

    #[inline(always)]
    pub(crate) fn is_live(&self, index: usize) -> bool {
        self.page(index / PAGE).is_some_and(|page| page.is_live(index))
    }

    #[inline]
    pub(crate) fn is_held(&self, index: usize) -> bool {
        self.held.get(index / PAGE).is_some_and(|held| held.has(index))
    }

    #[inline]
    pub(crate) fn is_disabled(&self, index: usize) -> bool {
        self.disabled.get(index / PAGE).is_some_and(|disabled| disabled.has(index))
    }

    /// The value of an occupied index, unless it is a packed one that is being built.
    #[inline(always)]
    pub(crate) fn value(&self, index: usize) -> *mut u8 {
        self.value_in(&self.pages[index / PAGE], index)
    }

    #[inline(always)]
    pub(crate) fn value_in(&self, page: &Page, index: usize) -> *mut u8 {
        if !page.values.is_null() {
            page.values.wrapping_add(index % PAGE * self.shape.size)
        } else if self.is_packed() {
            self.packed.slot(page.slot(index))
        } else {
            self.tickets.slot(page.slot(index))
        }
    }

    /// The slot of an index that is being built.
    pub(crate) fn building_site(&self, index: usize) -> *mut u8 {
        if self.is_packed() { self.tickets.slot(self.slot(index)) } else { self.value(index) }
    }

    /// The ticket or packed position of an occupied index in a page that is not indexed.
    #[inline]
    pub(crate) fn slot(&self, index: usize) -> usize {
        self.pages[index / PAGE].slot(index)
    }

    #[inline(always)]
    pub(crate) fn get(&self, entity: Entity) -> Option<*mut u8> {
        let page = self.page(entity.block()).filter(|page| page.holds(entity))?;
        Some(self.value_in(page, entity.index()))
    }

    /// The lowest live index that is at least `start`.
    pub(crate) fn next_live(&self, start: usize) -> Option<usize> {
        let mut block = self.open_pages.next_from(start / PAGE)?;
        loop {
            let ahead = Mask::starting_at(start.saturating_sub(block * PAGE));
            if let Some(offset) = (self.live_in(block) & ahead).first() {
                return Some(block * PAGE + offset);
            }
            block = self.open_pages.next_from(block + 1)?;
        }
    }

    /// Makes the page table reach `block_count` blocks.
    pub(super) fn cover(&mut self, block_count: usize) -> Result {
        let grown = self
            .open_pages
            .cover(block_count)
            .and_then(|()| self.held.grow_to(block_count, Mask::default))
            .and_then(|()| self.pages.grow_to(block_count, || Page::CLOSED));
        self.publish();
        grown
    }

    /// Whether a new page should be indexed. `expected` says that its block's kind has this type.
    fn prefers_indexed(&self, expected: bool, block_count: usize) -> bool {
        let fills_a_quarter = |count: usize, pages: usize| pages != 0 && count * 4 >= pages * PAGE;
        self.shape.size < ALWAYS_POOLED_SIZE
            && (self.shape.size <= ALWAYS_INDEXED_SIZE
                || expected
                || fills_a_quarter(self.live, self.open_pages.len())
                || fills_a_quarter(self.peak, block_count))
    }

    pub(super) fn open_page(
        &mut self,
        block: usize,
        generations: *const u32,
        expected: bool,
        block_count: usize,
    ) -> Result {
        self.cover(block + 1)?;
        self.peak = self.peak.max(self.live);
        let indexed = match self.layout {
            Layout::Indexed | Layout::Tag => true,
            Layout::Auto => self.prefers_indexed(expected, block_count),
            Layout::Pooled | Layout::Ticketed | Layout::Packed => false,
        };
        let thin = !indexed && !expected && self.layout != Layout::Ticketed;
        self.pages[block] = Page { generations, ..self.allocate_page(indexed, thin)? };
        self.open_pages.insert(block);
        Ok(())
    }

    pub(super) fn allocate_page(&mut self, indexed: bool, thin: bool) -> Result<Page> {
        let mut page = Page::CLOSED;
        if self.layout == Layout::Tag {
            if self.tag_page.is_none() {
                let layout = array_layout(self.shape.size, self.shape.align, PAGE)?;
                self.tag_page = Some(Bytes::new(self.pages.heap(), layout)?);
            }
            page.values = self.tag_page.as_ref().map_or(ptr::null_mut(), Bytes::as_ptr);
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

    pub(super) fn close_page(&mut self, block: usize) {
        let page = std::mem::replace(&mut self.pages[block], Page::CLOSED);
        self.free_page(page);
        self.open_pages.remove(block);
    }

    pub(super) fn mark_crowded(&mut self, block: usize) {
        self.pages[block].crowded = true;
    }

    #[cold]
    fn widen(&mut self, block: usize) -> Result {
        let thin = self.pages[block];
        let Page { slots, slab, .. } = self.allocate_page(false, false)?;
        let mut wide = Page { slots, slab, thin: false, ..thin };
        self.occupied_in(block).offsets().for_each(|offset| wide.map(offset, thin.slot(offset)));
        self.pages[block] = wide;
        self.free_page(thin);
        Ok(())
    }

    /// Gives a free index of an open page a slot. The caller then shows or holds it.
    #[inline(always)]
    pub(super) fn occupy(&mut self, index: usize) -> Result<*mut u8> {
        let page = &mut self.pages[index / PAGE];
        if !page.values.is_null() {
            page.occupied += 1;
            let value = page.values.wrapping_add(index % PAGE * self.shape.size);
            self.pages.heap().unpoison(value, self.shape.size);
            return Ok(value);
        }
        if page.thin && usize::from(page.occupied) == THIN_SLOTS {
            self.widen(index / PAGE)?;
        }
        let acquired = self.tickets.acquire();
        self.view.chunks = self.tickets.view.chunks;
        let (ticket, value) = acquired?;
        let page = &mut self.pages[index / PAGE];
        page.map(index, ticket);
        page.occupied += 1;
        Ok(value)
    }

    /// Frees an index that is neither live nor held, and returns its page. For a packed type,
    /// `unstage` or `punch_hole` comes first.
    #[inline(always)]
    pub(super) fn vacate(&mut self, index: usize) -> &Page {
        let page = &mut self.pages[index / PAGE];
        page.occupied -= 1;
        if page.values.is_null() {
            if self.layout != Layout::Packed {
                self.tickets.release(page.slot(index));
            }
            page.unmap(index);
        } else if self.held.heap().has_sanitizer() && self.layout != Layout::Tag {
            let value = page.values.wrapping_add(index % PAGE * self.shape.size);
            self.held.heap().poison(value, self.shape.size);
        }
        page
    }

    #[inline(always)]
    pub(crate) fn show(&mut self, index: usize) {
        let page = &mut self.pages[index / PAGE];
        Mask::set_in(&mut page.live, index);
        self.live += 1;
        if page.values.is_null() && self.layout != Layout::Packed {
            self.peak = self.peak.max(self.live);
            self.tickets.show(page.slot(index));
        }
    }

    #[inline(always)]
    pub(crate) fn hide(&mut self, index: usize) {
        let page = &mut self.pages[index / PAGE];
        Mask::unset_in(&mut page.live, index);
        self.live -= 1;
        if page.values.is_null() && self.layout != Layout::Packed {
            self.tickets.hide(page.slot(index));
        }
        if self.has_disabled() {
            self.set_disabled(index, false);
        }
    }

    pub(crate) fn set_held(&mut self, index: usize, held: bool) {
        let mask = &mut self.held[index / PAGE];
        if held { mask.set(index) } else { mask.unset(index) }
    }

    /// Makes room for `set_disabled(index, true)`.
    pub(crate) fn prepare_disable(&mut self, index: usize) -> Result {
        self.disabled.grow_to(index / PAGE + 1, Mask::default)
    }

    pub(crate) fn set_disabled(&mut self, index: usize, disabled: bool) {
        match (self.is_disabled(index), disabled) {
            (false, true) => {
                self.disabled[index / PAGE].set(index);
                self.disabled_count += 1;
            }
            (true, false) => {
                self.disabled[index / PAGE].unset(index);
                self.disabled_count -= 1;
            }
            _ => {}
        }
    }

    /// Whether the next add needs a larger packed array.
    #[inline]
    pub(crate) fn must_grow(&self) -> bool {
        self.is_packed() && self.packed.is_full()
    }

    /// Allocates that array, if it is needed. No value moves yet.
    #[inline]
    pub(crate) fn prepare_growth(&mut self) -> Result {
        if self.must_grow() { self.packed.prepare_growth() } else { Ok(()) }
    }

    /// Appends a built packed value to the array, which has room. Its ticket is to be released
    /// once the move has been carried out.
    pub(crate) fn enqueue_packed(&mut self, entity: Entity) -> (Move, usize) {
        let ticket = self.slot(entity.index());
        let (from, to) = (self.tickets.slot(ticket), self.packed.upcoming_slot());
        let position = self.packed.push(entity);
        self.set_position(entity, position);
        (Move { from, to, count: 1 }, ticket)
    }

    /// Gives up the building site of a packed value.
    pub(crate) fn unstage(&mut self, index: usize) {
        if self.is_packed() {
            self.tickets.release(self.slot(index));
        }
    }

    pub(crate) fn set_position(&mut self, entity: Entity, position: usize) {
        self.packed.set_entity(position, entity);
        self.pages[entity.block()].set_slot(entity.index(), position);
    }

    pub(crate) fn shrink(&mut self) {
        let used = self.open_pages.members().last().map_or(0, |block| block + 1);
        self.pages.truncate(used);
        self.held.truncate(used);
        self.disabled.truncate(if self.has_disabled() { used } else { 0 });
        self.pages.shrink();
        self.held.shrink();
        self.disabled.shrink();
        for slabs in [&mut self.indexed_pages, &mut self.wide_maps, &mut self.thin_maps] {
            slabs.shrink();
        }
        self.tickets.shrink();
        self.packed.cancel_growth();
        self.peak = self.live;
        self.publish();
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.pages.allocated_bytes()
            + self.held.allocated_bytes()
            + self.disabled.allocated_bytes()
            + self.open_pages.allocated_bytes()
            + self.indexed_pages.allocated_bytes()
            + self.wide_maps.allocated_bytes()
            + self.thin_maps.allocated_bytes()
            + self.tag_page.as_ref().map_or(0, Bytes::len)
            + self.tickets.allocated_bytes()
            + self.packed.allocated_bytes()
    }
}
