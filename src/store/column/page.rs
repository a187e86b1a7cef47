//! A page's map from entity index to slot, and its generations.

use std::alloc::Layout;
use std::hint::select_unpredictable;
use std::ptr;

use crate::base::{Mask, PAGE, position_of_byte, prefetch};
use crate::store::{Entity, Page};

pub(super) const THIN_SLOTS: usize = 32;
pub(super) const WIDE_MAP: Layout = Layout::new::<[u32; PAGE]>();
pub(super) const THIN_MAP: Layout = Layout::new::<ThinMap>();

/// The bits of a page's `extras`: it is not indexed, its block lists types for each entity, and it is
/// empty and kept for the next add.
const MAPPED: u8 = 1;
const CROWDED: u8 = 2;
const PARKED: u8 = 4;

/// The map of a page with few values: an offset and its slot for each occupied index, in no order, and then
/// leftovers. Up to eight take one cache line, and an add only writes to it.
/// cbindgen:ignore
#[repr(C, align(64))]
struct ThinMap {
    offsets: [u8; THIN_SLOTS],
    slots: [u32; THIN_SLOTS],
}

impl ThinMap {
    /// That of an index which is one of those `occupied`.
    #[inline(always)]
    fn position(&self, index: usize, occupied: u16) -> usize {
        let position = position_of_byte(&self.offsets, index as u8);
        debug_assert!(position < occupied.into());
        position % THIN_SLOTS
    }
}

/// Invariant: `slots` is null, or an initialised map of the form that `thin` says, owned by this
/// page. While `occupied` is not zero, `generations` is the block's array.
impl Page {
    pub(super) const CLOSED: Self = Self {
        live: [0; 4],
        values: ptr::null_mut(),
        generations: ptr::null(),
        slots: ptr::null_mut(),
        slab: 0,
        occupied: 0,
        thin: false,
        extras: MAPPED,
    };

    /// Whether it is in use, or parked.
    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        !self.generations.is_null()
    }

    pub(super) fn indexed(values: *mut u8) -> Self {
        Self { values, extras: 0, ..Self::CLOSED }
    }

    /// Whether it is indexed, in a block that is not crowded.
    #[inline(always)]
    pub(in crate::store) fn is_plain(&self) -> bool {
        self.extras & !PARKED == 0
    }

    #[inline(always)]
    pub(super) fn is_plain_and_used(&self) -> bool {
        self.extras == 0
    }

    #[inline(always)]
    pub(in crate::store) fn is_parked(&self) -> bool {
        self.extras & PARKED != 0
    }

    #[inline(always)]
    pub(super) fn toggle_parked(&mut self) {
        self.extras ^= PARKED;
    }

    #[inline(always)]
    pub(in crate::store) fn is_crowded(&self) -> bool {
        self.extras & CROWDED != 0
    }

    pub(super) fn set_crowded(&mut self, crowded: bool) {
        self.extras = self.extras & !CROWDED | if crowded { CROWDED } else { 0 };
    }

    #[inline(always)]
    pub(crate) fn is_live(&self, index: usize) -> bool {
        Mask::is_set(&self.live, index)
    }

    #[inline(always)]
    pub(crate) fn live(&self) -> Mask {
        Mask(self.live)
    }

    /// The 256 values of an indexed page, else null.
    #[inline(always)]
    pub(crate) fn values(&self) -> *mut u8 {
        self.values
    }

    #[inline(always)]
    pub(crate) fn generations(&self) -> *const u32 {
        self.generations
    }

    /// Whether this very entity has a visible component here.
    #[inline(always)]
    pub(crate) fn holds(&self, entity: Entity) -> bool {
        self.is_live(entity.index())
            // SAFETY: a page with a live component is open.
            && unsafe { *self.generations.add(entity.index() % PAGE) } == entity.generation()
    }

    /// # Safety
    /// `map` has the layout `THIN_MAP` or `WIDE_MAP`, as `thin` says, and is this page's alone.
    pub(super) unsafe fn attach_map(&mut self, map: *mut u8, thin: bool) {
        // SAFETY: the caller's promise; all zeros is a valid map.
        unsafe { map.write_bytes(0, if thin { THIN_MAP } else { WIDE_MAP }.size()) };
        (self.slots, self.thin) = (map.cast(), thin);
    }

    /// Copies the map of a page of the same form.
    pub(super) fn copy_map(&mut self, source: &Self) {
        assert!(!self.slots.is_null() && !source.slots.is_null() && self.thin == source.thin);
        let size = if self.thin { THIN_MAP } else { WIDE_MAP }.size();
        // SAFETY: both are maps of this size, by the invariant.
        unsafe { self.slots.cast::<u8>().copy_from(source.slots.cast(), size) };
    }

    /// That of an occupied index, or of any in a wide map.
    #[inline(always)]
    fn slot_address(&self, index: usize) -> *mut u32 {
        assert!(!self.slots.is_null());
        if !self.thin {
            return self.slots.wrapping_add(index % PAGE);
        }
        let map = self.slots.cast::<ThinMap>();
        // SAFETY: a thin map, by the invariant.
        unsafe { &raw mut (*map).slots[(*map).position(index, self.occupied)] }
    }

    /// Starts to fetch what `slot` reads first, with no branch on the page's form.
    #[inline(always)]
    pub(crate) fn prefetch_slot(&self, index: usize) {
        prefetch(self.slots.wrapping_add(select_unpredictable(self.thin, 0, index % PAGE)).cast());
    }

    /// The same for any index, if the page is thin.
    #[inline(always)]
    pub(crate) fn prefetch_thin_map(&self) {
        if self.thin {
            prefetch(self.slots.cast());
        }
    }

    #[inline(always)]
    pub(crate) fn slot(&self, index: usize) -> usize {
        // SAFETY: the address is inside this page's map.
        unsafe { *self.slot_address(index) as usize }
    }

    #[inline(always)]
    pub(super) fn set_slot(&mut self, index: usize, slot: usize) {
        // SAFETY: the address is inside this page's map, and `self` is exclusive.
        unsafe { *self.slot_address(index) = slot as u32 }
    }

    #[inline(always)]
    fn thin_map(&mut self) -> Option<&mut ThinMap> {
        // SAFETY: a thin map, by the invariant, and `self` is exclusive.
        self.thin.then(|| unsafe { &mut *self.slots.cast::<ThinMap>() })
    }

    /// Maps a free index, before `occupied` counts it. A thin page must have room.
    #[inline(always)]
    pub(super) fn map(&mut self, index: usize, slot: usize) {
        let end = usize::from(self.occupied) % THIN_SLOTS;
        let Some(map) = self.thin_map() else { return self.set_slot(index, slot) };
        (map.offsets[end], map.slots[end]) = (index as u8, slot as u32);
    }

    /// Returns the slot that an occupied index had. `occupied` still counts it.
    #[inline(always)]
    pub(super) fn unmap(&mut self, index: usize) -> usize {
        let (occupied, last) = (self.occupied, usize::from(self.occupied - 1) % THIN_SLOTS);
        let Some(map) = self.thin_map() else { return self.slot(index) };
        let (position, last_slot) = (map.position(index, occupied), map.slots[last]);
        map.offsets[position] = map.offsets[last];
        std::mem::replace(&mut map.slots[position], last_slot) as usize
    }
}
