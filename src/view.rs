//! What the core publishes so that callers can inline reads. A change to any struct here needs a
//! new `TSR_VIEW_VERSION`.

use std::ptr;

/// Where a registry keeps its values. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RegistryView {
    /// One bit for each ticket below `ticket_end`.
    pub(crate) live: *const u64,
    /// No ticket from here up is valid.
    pub(crate) ticket_end: usize,
    /// A value lies at `chunks[floor(log2(ticket + 4)) - 2] + ticket * size`.
    pub(crate) chunks: *const usize,
    /// The number of valid tickets.
    pub(crate) count: usize,
}

/// One type's components for 256 entity indices. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Page {
    /// Which indices have a visible component.
    pub(crate) live: [u64; 4],
    /// The 256 values of an indexed page, else null.
    pub(crate) values: *mut u8,
    /// The current generation of each index.
    pub(crate) generations: *const u32,
    /// Tickets or packed positions: one for each index, or in a thin page 32 of them, followed by
    /// a byte for each index that says which.
    pub(crate) slots: *mut u32,
    /// The slab that `values` or `slots` was cut from.
    pub(crate) slab: u32,
    /// The number of indices that are not free.
    pub(crate) occupied: u16,
    /// Whether `slots` has the thin form.
    pub(crate) thin: bool,
    /// Whether the block lists types for each entity, because it holds many.
    pub(crate) crowded: bool,
}

/// One type's components. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct StorageView {
    /// The page of index i is `pages[i / 256]`.
    pub(crate) pages: *const Page,
    /// The length of `pages`.
    pub(crate) page_count: usize,
    /// As in a registry's view, for pooled values.
    pub(crate) chunks: *const usize,
    /// The values of a packed type, else null.
    pub(crate) packed: *mut u8,
}

/// The entities of 256 indices. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlockView {
    /// Which indices have a living entity.
    pub(crate) alive: [u64; 4],
    /// The generation of each index; may be null while none is alive.
    pub(crate) generations: *mut u32,
}

/// A type that a key is bound to. Not part of the stable ABI.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BoundType {
    /// The type's components. It is never null: a free slot has a storage without pages.
    pub(crate) storage: *const StorageView,
    /// The type's id.
    pub(crate) id: u32,
}

impl Default for BoundType {
    fn default() -> Self {
        const NO_PAGES: &StorageView = &StorageView {
            pages: ptr::null(),
            page_count: 0,
            chunks: ptr::null(),
            packed: ptr::null_mut(),
        };
        Self { storage: NO_PAGES, id: 0 }
    }
}

/// A slot of a world's table of keys. Not part of the stable ABI.
#[repr(C)]
pub struct KeySlot {
    /// The key's address, or zero in a free slot.
    pub(crate) key: u64,
    /// What the key stands for.
    pub(crate) bound: BoundType,
}

/// A world. Not part of the stable ABI.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct WorldView {
    /// A key is in slot `(key * key_factor >> 32) & key_mask` or, wrapping around, in a
    /// later one before the next free slot.
    pub(crate) keys: *const KeySlot,
    /// Chosen so that few keys collide.
    pub(crate) key_factor: u64,
    /// The number of slots, less one.
    pub(crate) key_mask: usize,
    /// The block of index i is `blocks[i / 256]`.
    pub(crate) blocks: *const BlockView,
    /// The length of `blocks`.
    pub(crate) block_count: usize,
}
