//! What the core publishes so that callers can inline reads. A change to any struct here needs a
//! new `TSR_VIEW_VERSION`.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::AtomicU64;

use super::{Column, Store, Term, TypeId};
use crate::base::Result;

pub(crate) const VIEW_VERSION: u32 = 8;

/// Where a registry keeps its values. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RegistryView {
    /// One bit for each ticket below `ticket_end`.
    pub(super) live: *const u64,
    /// No ticket from here up is valid.
    pub(super) ticket_end: usize,
    /// A value lies at `chunks[step] + ticket * size`. If `ticket + 8` is `m` times two to the `e`, where
    /// `m` is at least 8 and below 16, its step is `8 * e + floor(m) - 8`.
    pub(super) chunks: *const usize,
    /// The number of valid tickets.
    pub(super) count: usize,
}

/// A manager's entities. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ManagerView {
    /// A row for each id. Its first word is at least 2^32 - 2 if the id is valid. A word for each type
    /// follows, which is the component's ticket if it is below 2^31.
    pub(crate) rows: *const u32,
    /// The number of rows.
    pub(crate) id_end: usize,
}

/// One type's components for 256 entity indices. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Page {
    /// Which indices have a visible component.
    pub(super) live: [u64; 4],
    /// The 256 values of an indexed page, else null.
    pub(super) values: *mut u8,
    /// The current generation of each index.
    pub(super) generations: *const u32,
    /// Tickets or packed positions: one for each index. A thin page has 32 bytes and then 32 of these,
    /// and an index has the one at the place of the first byte that is its offset in the page.
    pub(super) slots: *mut u32,
    /// The slab that `values` or `slots` was cut from.
    pub(super) slab: u32,
    /// The number of indices that are not free.
    pub(super) occupied: u16,
    /// Whether `slots` has the thin form.
    pub(super) thin: bool,
    /// What makes a change to it take more than its bits. It is zero for most pages.
    pub(super) extras: u8,
}

/// Where a block's page is. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PageEntry {
    /// The bytes from the storage's first entry to the `tsr_view_page`.
    pub(super) offset: i32,
    /// The low half of the world's count of changes, at the last one to the type in this block.
    pub(super) stamp: u32,
}

/// One type's components. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StorageView {
    /// One for each block. Those of blocks without such a component lead to an empty page.
    pub(super) entries: *const PageEntry,
    /// The length of `entries`.
    pub(super) page_count: usize,
    /// As in a registry's view, for pooled values.
    pub(super) chunks: *const usize,
    /// The values of a packed type, else null.
    pub(super) packed: *mut u8,
    /// Whether anything is to hear of an update.
    pub(super) is_tracked: bool,
    /// The world's count of changes at the last that a loop over this type would notice.
    pub(super) changed_at: u64,
}

/// The entities of 256 indices. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlockView {
    /// Which indices have a living entity.
    pub(super) alive: [u64; 4],
    /// The generation of each index; may be null while none is alive.
    pub(super) generations: *mut u32,
}

/// A type that a key is bound to. Not part of the stable ABI.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct BoundType {
    /// The bytes from the world's `storages` to the type's. In a free slot it is zero.
    pub(super) offset: u32,
    /// The type's id.
    pub(super) id: u32,
}

impl StorageView {
    pub(super) const EMPTY: Self = Self {
        entries: ptr::null(),
        page_count: 0,
        chunks: ptr::null(),
        packed: ptr::null_mut(),
        is_tracked: false,
        changed_at: 0,
    };
}

const NO_STORAGE: *const StorageView = &StorageView::EMPTY;

/// A slot of a world's table of keys. Not part of the stable ABI.
#[repr(C)]
pub struct KeySlot {
    /// The key's address, or zero in a free slot.
    pub(super) key: u64,
    /// What the key stands for.
    pub(super) bound: BoundType,
}

/// A world. Not part of the stable ABI.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct WorldView {
    /// A key's slot lies `(key * 0x9E3779B97F4A7C15 >> key_shift) & key_mask` bytes after this or,
    /// wrapping around, is a later one before the next free slot.
    pub(super) keys: *const KeySlot,
    /// Chosen so that few keys collide.
    pub(super) key_shift: usize,
    /// The offset of the last slot.
    pub(super) key_mask: usize,
    /// The block of index i is `blocks[i / 256]`.
    pub(super) blocks: *const BlockView,
    /// The length of `blocks`.
    pub(super) block_count: usize,
    /// Null, or five indices for each entity with a link. The first is its parent's, or all ones.
    pub(super) links: *const StorageView,
    /// The first type's components, or none. Keys say how far from there their types' are.
    pub(super) storages: *const StorageView,
    /// What a loop needs to start without a call.
    pub(super) loops: LoopsView,
}

/// What stays in place for a world's life. Not part of the stable ABI.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LoopsView {
    /// 64 pointers, each null or to a `tsr_view_matches`, to be read with acquire order. If a key is bound
    /// to any, they are at `key * 0x9E3779B97F4A7C15 >> 58`, unless another key's were there first.
    pub(super) kept: *const *const c_void,
    /// The world's count of changes.
    pub(super) changes: *const ChangesView,
    /// The number of entities that it has ever created.
    pub(super) spawn_clock: *const u64,
}

/// What a `tsr_changes` is the start of. Not part of the stable ABI, except for `version`.
#[repr(C)]
pub struct ChangesView {
    /// The world's count of changes.
    pub(super) count: u64,
    /// `tsr_cursor_resume` would let a loop go on after the entity at this index, unless one of the
    /// following is above the count that the loop has seen. A cursor must have resumed once, which sets
    /// the first word of its `state` to `version`.
    pub(super) index: u32,
    /// The library's `TSR_VIEW_VERSION`.
    pub(super) version: u32,
    /// The count before the first change to that entity.
    pub(super) streak_began: u64,
    /// The count from which nothing else is in the way.
    pub(super) ask_before: AtomicU64,
}

/// The type of one of a query's terms. Not part of the stable ABI.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct TermView {
    /// That of `storage`, which saves a lookup a step.
    entries: *const PageEntry,
    /// Likewise.
    page_count: usize,
    /// The type's components.
    storage: *const StorageView,
}

/// What a query starts with. Not part of the stable ABI, except for `version`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub struct QueryView {
    /// The library's `TSR_VIEW_VERSION`, or all ones once the world has gone.
    version: u32,
    /// That of the world's view.
    blocks: *const BlockView,
    /// Its first terms.
    terms: [TermView; 8],
}

impl TermView {
    const NONE: Self = Self { entries: ptr::null(), page_count: 0, storage: NO_STORAGE };
}

impl QueryView {
    pub(super) const GONE: Self =
        Self { version: u32::MAX, blocks: ptr::null(), terms: [TermView::NONE; _] };
}

/// The bytes from a view's `storages` to the type's. For no type it is zero.
pub(crate) fn storage_offset(id: TypeId) -> u32 {
    id.saturating_sub(1) * size_of::<Column>() as u32
}

impl Store {
    pub(super) fn query_view(&self, terms: &[Term]) -> QueryView {
        let mut view =
            QueryView { version: VIEW_VERSION, blocks: self.view.blocks, ..QueryView::GONE };
        for (place, term) in view.terms.iter_mut().zip(terms) {
            if let Some(column) = self.find_column(term.type_id) {
                let StorageView { entries, page_count, .. } = column.view;
                let storage =
                    self.view.storages.wrapping_byte_add(storage_offset(term.type_id) as usize);
                *place = TermView { entries, page_count, storage };
            }
        }
        view
    }

    /// Makes an address a shortcut to a type.
    pub(crate) fn bind_key(&mut self, key: usize, id: TypeId) -> Result {
        if self.type_of_key(key).is_none() {
            self.keys.insert(key as u64, BoundType { offset: storage_offset(id), id })?;
            self.keys.spread();
            self.publish();
        }
        Ok(())
    }

    pub(crate) fn unbind_key(&mut self, key: usize) {
        self.keys.remove(key as u64);
        self.publish();
    }

    #[inline]
    pub(crate) fn type_of_key(&self, key: usize) -> Option<TypeId> {
        self.keys.get(key as u64).map(|bound| bound.id)
    }

    #[cold]
    #[inline(never)]
    pub(super) fn publish(&mut self) {
        let (old, new) = (self.view, self.current_view());
        self.view = new;
        if (old.blocks, old.storages) != (new.blocks, new.storages) {
            self.publish_queries(|_| true);
        }
    }

    pub(super) fn current_view(&self) -> WorldView {
        // Readers probe the table of keys without asking whether it has slots.
        const NO_KEYS: &KeySlot = &KeySlot { key: 0, bound: BoundType { offset: 0, id: 0 } };
        const SLOT_BITS: u32 = size_of::<KeySlot>().ilog2();
        const _: () = assert!(size_of::<KeySlot>().is_power_of_two());
        let (keys, key_shift, key_mask) = match self.keys.raw_slots() {
            _ if self.keys.len() == 0 => (ptr::from_ref(NO_KEYS), 0, 0),
            (keys, shift, mask) => (keys.cast(), (shift - SLOT_BITS) as usize, mask << SLOT_BITS),
        };
        let (blocks, block_count) = (self.entities.views().start(), self.entities.views().len());
        let storages =
            if self.columns.is_empty() { NO_STORAGE } else { self.columns.start().cast() };
        WorldView {
            keys,
            key_shift,
            key_mask,
            blocks,
            block_count,
            links: self.links_view(),
            storages,
            loops: self.view.loops,
        }
    }
}
