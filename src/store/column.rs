//! All the values of one type, by entity index.
//!
//! An index is free, or occupied. An occupied one is live (visible), claimed (someone is working
//! on it), or both while its remove hooks run.

mod bulk;
mod page;
mod page_table;
mod pages;
mod place;
mod records;
mod seek;

use bitflags::bitflags;
use page::{THIN_MAP, WIDE_MAP};
pub(super) use page_table::PageRecord;
use page_table::PageTable;
pub(crate) use place::Claim;
pub(super) use place::{Cause, Place};
pub(crate) use seek::Seek;

use super::{Entity, Packed, Page, StorageView, Tickets};
use crate::base::{BitSet, Bytes, Heap, Mask, PAGE, Result, Slabs, ValueOps, array_layout};

/// The largest type that the automatic layout ever indexes.
const MAX_INDEXED_SIZE: usize = 1024;
const CACHE_LINE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layout {
    /// Indexed or pooled, chosen for each page.
    Auto,
    Indexed,
    Pooled,
    Packed,
    /// No data: every page shares one array that nobody reads.
    Tag,
}

bitflags! {
    /// What a change to a column takes beyond its bits. One test of this word skips all of it.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(crate) struct Flags: u32 {
        /// Its module was detached. The id is never used again.
        const RETIRED = 1;
        /// A restore took the world back to before the type was registered. It has no rank.
        const DORMANT = 1 << 1;
        const PACKED = 1 << 2;
        const NOT_BYTEWISE = 1 << 3;
        const DESTRUCTOR = 1 << 4;
        const ADD_HOOKS = 1 << 5;
        const REMOVE_HOOKS = 1 << 6;
        const WEAK_REFERENCES = 1 << 7;
        /// A side table has something about its components.
        const SIDE_DATA = 1 << 8;
        /// A memory checker is told of its slots.
        const SANITIZED = 1 << 9;
        /// Something reads its changes. It then has side data too.
        const TRACKED = 1 << 10;

        /// Changing it takes calls, which the usual path has none of.
        const UNUSUAL = Self::PACKED.bits() | Self::SIDE_DATA.bits() | Self::SANITIZED.bits();
        /// Erasing one of its components takes more than a destructor.
        const SPECIAL_ERASE = Self::UNUSUAL.bits() | Self::REMOVE_HOOKS.bits() | Self::WEAK_REFERENCES.bits();
        /// Its values cannot be added unset.
        const NEEDS_COMMIT = Self::PACKED.bits() | Self::NOT_BYTEWISE.bits() | Self::ADD_HOOKS.bits();
        /// An entity with such a component needs cleanup when it is destroyed.
        const CLEANUP = Self::PACKED.bits()
            | Self::DESTRUCTOR.bits()
            | Self::REMOVE_HOOKS.bits()
            | Self::SANITIZED.bits()
            | Self::TRACKED.bits();
    }
}

/// Says that `len` entities lead the arrays of `type_count` packed types, in index order. It
/// holds while the column's `changed_at` is `at`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Arrangement {
    pub(crate) at: u64,
    pub(crate) len: usize,
    pub(crate) type_count: usize,
}

/// While a packed column has any, removals leave holes and move no value.
#[derive(Clone, Copy, Default)]
pub(super) struct Pins {
    pub(super) all: u32,
    /// Those of loops that follow the array's order. They refuse adds too.
    pub(super) of_order: u32,
}

/// The view comes first, so that a pointer to the column is one to its view. What every change
/// needs comes next.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Column {
    pub(super) view: StorageView,
    pub(super) flags: Flags,
    /// Its place in the order of registration, which is the order of its callbacks.
    pub(super) rank: u16,
    layout: Layout,
    /// Whether its live slots hold values. Only in a copy that is being made or used up do they not.
    pub(super) is_built: bool,
    len: usize,
    /// As the view's `changed_at`, for the last change that was no part of creating or destroying an entity.
    edited_at: u64,
    /// That of `ops`, beside the rest.
    size: usize,
    pages: PageTable,
    pub(super) ops: ValueOps,
    /// Its blocks' stamps tell only of the changes after this count.
    stamped_since: u64,
    /// The most that have been live, when a page was opened or the pool grew, since `shrink`.
    peak: usize,
    /// Pooled values; for a packed type, values that are being built.
    pub(super) tickets: Tickets,
    pub(super) packed: Packed,
    pub(super) pins: Pins,
    pub(super) arrangement: Arrangement,
    indexed_pages: Slabs,
    wide_maps: Slabs,
    thin_maps: Slabs,
    tag_page: Option<Bytes>,
}

impl Column {
    pub(super) fn new(heap: &Heap, ops: ValueOps, layout: Layout) -> Result<Self> {
        let shape = ops.shape;
        let indexed = if layout == Layout::Indexed { shape.size } else { MAX_INDEXED_SIZE };
        let page = array_layout(shape.size.min(indexed), shape.align.max(CACHE_LINE), PAGE)?;
        let mut column = Self {
            view: StorageView::EMPTY,
            flags: Flags::DORMANT,
            rank: 0,
            layout,
            is_built: true,
            len: 0,
            edited_at: 0,
            size: shape.size,
            stamped_since: 0,
            ops,
            pages: PageTable::new(heap),
            peak: 0,
            tickets: Tickets::new(heap, shape),
            packed: Packed::new(heap, shape),
            pins: Pins::default(),
            arrangement: Arrangement::default(),
            indexed_pages: Slabs::new(heap, page),
            wide_maps: Slabs::new(heap, WIDE_MAP),
            thin_maps: Slabs::new(heap, THIN_MAP),
            tag_page: None,
        };
        column.flags.set(Flags::PACKED, layout == Layout::Packed);
        column.flags.set(Flags::SANITIZED, heap.has_sanitizer() && layout != Layout::Tag);
        column.set_ops(ops);
        column.publish();
        Ok(column)
    }

    pub(super) fn set_ops(&mut self, ops: ValueOps) {
        assert!(ops.shape == self.ops.shape && (ops.is_movable() || !self.is_packed()));
        self.ops = ops;
        self.flags.set(Flags::NOT_BYTEWISE, !ops.is_bytewise());
        self.flags.set(Flags::DESTRUCTOR, ops.destroy.is_some());
    }

    fn current_view(&self) -> StorageView {
        let (entries, page_count) = self.pages.raw_parts();
        let packed = if self.is_packed() { self.packed.slot(0) } else { std::ptr::null_mut() };
        let (chunks, is_tracked) =
            (self.tickets.chunk_origins(), self.flags.contains(Flags::TRACKED));
        StorageView { entries, page_count, chunks, packed, is_tracked, ..self.view }
    }

    pub(super) fn publish(&mut self) {
        self.view = self.current_view();
    }

    fn heap(&self) -> &Heap {
        self.tickets.heap()
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub(crate) fn flags(&self) -> Flags {
        self.flags
    }

    #[inline(always)]
    pub(crate) fn ops(&self) -> &ValueOps {
        &self.ops
    }

    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// The bytes of a value that mean something.
    pub(crate) fn data_size(&self) -> usize {
        if self.layout == Layout::Tag { 0 } else { self.size() }
    }

    pub(crate) fn layout(&self) -> Layout {
        self.layout
    }

    pub(crate) fn rank(&self) -> usize {
        self.rank.into()
    }

    #[inline(always)]
    pub(crate) fn changed_at(&self) -> u64 {
        self.view.changed_at
    }

    #[inline(always)]
    pub(crate) fn edited_at(&self) -> u64 {
        self.edited_at
    }

    /// Of 64 blocks, those that may have changed since the count was `since`. It is `now` now.
    #[inline(always)]
    pub(crate) fn changed_blocks(&self, word: usize, since: u64, now: u64) -> u64 {
        // A stamp is half a count. An old one that looks new costs only work.
        let Some(window) = u32::try_from(now - since).ok().filter(|_| self.stamped_since <= since)
        else {
            return u64::MAX;
        };
        self.pages.stamped(word, (since + 1) as u32, window)
    }

    pub(super) fn touch_all(&mut self, now: u64) {
        (self.view.changed_at, self.edited_at, self.stamped_since) = (now, now, now);
    }

    #[inline(always)]
    pub(crate) fn is_packed(&self) -> bool {
        self.flags.contains(Flags::PACKED)
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.pins.all != 0
    }

    pub(crate) fn is_order_pinned(&self) -> bool {
        self.pins.of_order != 0
    }

    pub(crate) fn packed(&self) -> &Packed {
        &self.packed
    }

    pub(crate) fn arrangement(&self) -> Arrangement {
        self.arrangement
    }

    /// A block's page, which may be closed.
    #[inline(always)]
    pub(crate) fn page(&self, block: usize) -> Option<&Page> {
        self.pages.record(block).map(|record| &record.page)
    }

    #[inline(always)]
    pub(crate) fn used_pages(&self) -> &BitSet {
        self.pages.used_blocks()
    }

    #[inline(always)]
    pub(crate) fn live_in(&self, block: usize) -> Mask {
        self.page(block).map_or(Mask::EMPTY, Page::live)
    }

    /// The blocks from here up have no page in use.
    pub(super) fn page_end(&self) -> usize {
        self.pages.end()
    }

    /// The blocks that have a live component, rising, each with its live indices.
    pub(crate) fn live_pages(&self) -> impl Iterator<Item = (usize, Mask)> {
        let pages = self.used_pages().members().map(|block| (block, self.live_in(block)));
        pages.filter(|(_, live)| !live.is_empty())
    }

    pub(crate) fn live_indices(&self) -> impl Iterator<Item = usize> {
        self.live_pages().flat_map(|(block, live)| live.indices(block))
    }

    /// The lowest live index that is at least `start`.
    pub(crate) fn next_live(&self, start: usize) -> Option<usize> {
        let mut block = self.used_pages().next_from(start / PAGE)?;
        loop {
            let ahead = Mask::starting_at(start.saturating_sub(block * PAGE));
            if let Some(offset) = (self.live_in(block) & ahead).first() {
                return Some(block * PAGE + offset);
            }
            block = self.used_pages().next_from(block + 1)?;
        }
    }

    #[inline(always)]
    pub(crate) fn is_live(&self, index: usize) -> bool {
        self.page(index / PAGE).is_some_and(|page| page.is_live(index))
    }

    /// The value of an occupied index, unless it is a packed one that is being built.
    #[inline(always)]
    pub(crate) fn value(&self, index: usize) -> *mut u8 {
        let page = self.page(index / PAGE).expect("the index is occupied");
        if page.values.is_null() {
            self.mapped_value(page, index)
        } else {
            self.value_in(page, index)
        }
    }

    /// Most callers can afford a call, and each would have its own copy of a thin map's search.
    #[inline(never)]
    fn mapped_value(&self, page: &Page, index: usize) -> *mut u8 {
        self.value_in(page, index)
    }

    #[inline(always)]
    pub(crate) fn value_in(&self, page: &Page, index: usize) -> *mut u8 {
        if !page.values.is_null() {
            page.values.wrapping_add(index % PAGE * self.size())
        } else if self.is_packed() {
            self.packed.slot(page.slot(index))
        } else {
            self.tickets.slot(page.slot(index))
        }
    }

    /// As `value_in`, with all that it needs at hand for a loop.
    #[inline(always)]
    pub(crate) fn values_in(&self, page: &Page) -> impl Fn(usize) -> *mut u8 + Copy {
        let (page, size, pooled) = (*page, self.size(), self.tickets.slots());
        let packed = self.view.packed;
        #[inline(always)]
        move |index| {
            if !page.values.is_null() {
                page.values.wrapping_add(index % PAGE * size)
            } else if packed.is_null() {
                pooled(page.slot(index))
            } else {
                packed.wrapping_add(page.slot(index) * size)
            }
        }
    }

    /// Where the value of a claimed index is built.
    #[inline(always)]
    pub(crate) fn building_site(&self, index: usize) -> *mut u8 {
        if self.is_packed() { self.tickets.slot(self.slot(index)) } else { self.value(index) }
    }

    /// The ticket or packed position of an occupied index in a page that is not indexed.
    #[inline]
    pub(crate) fn slot(&self, index: usize) -> usize {
        self.page(index / PAGE).expect("the index is occupied").slot(index)
    }

    #[inline(always)]
    pub(crate) fn get(&self, entity: Entity) -> Option<*mut u8> {
        let page = self.page(entity.block()).filter(|page| page.holds(entity))?;
        Some(self.value_in(page, entity.index()))
    }

    #[inline(always)]
    pub(super) fn holds(&self, entity: Entity) -> bool {
        self.page(entity.block()).is_some_and(|page| page.holds(entity))
    }

    /// Gives back the memory that is not in use. No page is parked, and no value moves.
    pub(super) fn shrink(&mut self) {
        for slabs in [&mut self.indexed_pages, &mut self.wide_maps, &mut self.thin_maps] {
            slabs.shrink();
        }
        self.tickets.shrink();
        if self.used_pages().len() == 0 {
            self.tag_page = None;
        }
        self.pages.shrink();
        self.stamped_since = self.changed_at();
        self.packed.cancel_growth();
        self.peak = self.len;
        self.publish();
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.pages.allocated_bytes()
            + self.indexed_pages.allocated_bytes()
            + self.wide_maps.allocated_bytes()
            + self.thin_maps.allocated_bytes()
            + self.tag_page.as_ref().map_or(0, Bytes::len)
            + self.tickets.allocated_bytes()
            + self.packed.allocated_bytes()
    }
}
