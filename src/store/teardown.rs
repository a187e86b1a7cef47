//! Taking all of an entity's components off at once.
//!
//! Each block keeps pointers to the pages that its types have in it. Erasing an entity from them
//! is then a few loads and stores that do not wait for each other.

use std::hint::{assert_unchecked, cold_path};
use std::mem::MaybeUninit;

use super::column::{Cause, PageRecord, Place};
use super::directory::LISTED;
use super::slots::Slot;
use super::{Claim, Column, Flags, Page, Store, StoreAccess, TypeId};
use crate::base::{PAGE, ValueDesc, bit_of_each, ones, prefetch};

/// Open pages of one block. They are good while the store's `pages_version` is the same, though one that
/// closes meanwhile is then an empty record that nothing may write.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pages {
    /// A bit for each page.
    all: u16,
    /// With a bit for each: which types have a destructor, and which take more than that to erase.
    destructors: u16,
    special: u16,
    /// Likewise, the pages that are indexed.
    indexed: u16,
    /// Whether they had the same indices when they were listed. An entity is then likely to be in all.
    are_alike: bool,
    ids: [u16; LISTED],
    /// Those past the last page are the closed record.
    records: [*const PageRecord; LISTED],
}

impl Pages {
    pub(super) const NONE: Self = Self {
        records: [&PageRecord::CLOSED; _],
        ids: [0; _],
        all: 0,
        indexed: 0,
        destructors: 0,
        special: 0,
        are_alike: true,
    };

    pub(super) fn len(&self) -> usize {
        (u32::from(self.all) + 1).trailing_zeros() as usize
    }

    #[inline(always)]
    pub(super) fn push(&mut self, id: TypeId, column: &Column, block: usize) {
        let position = self.len();
        (self.records[position], self.ids[position]) = (column.record_address(block), id as u16);
        self.destructors |= u16::from(column.flags.contains(Flags::DESTRUCTOR)) << position;
        self.special |= u16::from(column.flags.intersects(Flags::SPECIAL_ERASE)) << position;
        self.indexed |= u16::from(column.page(block).is_some_and(Page::is_plain)) << position;
        self.all |= 1 << position;
        // SAFETY: the first was pushed just now too, and no page has moved since.
        self.are_alike &= unsafe { (*self.records[0]).page.live() } == column.live_in(block);
    }

    /// # Safety
    /// `pages` stays in place and as it is for as long as the result is used.
    #[inline(always)]
    unsafe fn each(pages: *const Self) -> impl Iterator<Item = (TypeId, *mut PageRecord)> {
        // SAFETY: the caller's promise, and `len` is at most that of the arrays.
        unsafe {
            (0..(*pages).len()).map(move |position| {
                assert_unchecked(position < LISTED);
                (*pages).at(position)
            })
        }
    }

    #[inline(always)]
    fn at(&self, position: usize) -> (TypeId, *mut PageRecord) {
        (self.ids[position % LISTED].into(), self.records[position % LISTED].cast_mut())
    }

    /// With a bit for each, those in which the index has a component. It may leave out any that are not `wanted`.
    ///
    /// # Safety
    /// The pointers are good.
    #[inline(always)]
    unsafe fn holding(&self, index: usize, wanted: u16) -> u16 {
        let half = (index / 32 % 8) ^ usize::from(cfg!(target_endian = "big"));
        // SAFETY: the caller's promise, and a mask has eight halves of words.
        let bits_in = |record: *const PageRecord| unsafe {
            *(&raw const (*record).page.live).cast::<u32>().add(half)
        };
        let mut found = 0;
        // In steps of four, so that blocks with nearly the same types take the same branches.
        for (step, four) in self.records.as_chunks::<4>().0.iter().enumerate() {
            if step != 0 && wanted >> (4 * step) == 0 {
                break;
            }
            found |= bit_of_each(four.map(bits_in), index % 32) << (4 * step);
        }
        found as u16
    }
}

impl Store {
    /// The pages that an index occupies, in a block without a list of them. Nothing if they are too many.
    #[inline(never)]
    fn pages_in_crowd<'a>(
        &self,
        index: usize,
        room: &'a mut MaybeUninit<Pages>,
    ) -> Option<&'a Pages> {
        let pages = room.write(Pages::NONE);
        let (mut len, mut flags, mut destructors, mut indexed) = (0, Flags::empty(), 0, 0);
        for (word, &bits) in self.directory.set_of(index).iter().enumerate() {
            for id in ones(bits).map(|bit| self.by_rank[word * 64 + bit]) {
                let column = self.column(id);
                let record = column.record_address(index / PAGE);
                (*pages.records.get_mut(len)?, pages.ids[len]) = (record, id as u16);
                // SAFETY: it was just found.
                let page = unsafe { &(*record).page };
                page.prefetch_slot(index);
                flags |= column.flags;
                destructors |= u32::from(column.flags.contains(Flags::DESTRUCTOR)) << len;
                indexed |= u32::from(!page.values.is_null()) << len;
                len += 1;
            }
        }
        pages.all = ((1u32 << len) - 1) as u16;
        (pages.destructors, pages.indexed) = (destructors as u16, indexed as u16);
        pages.special = if flags.intersects(Flags::SPECIAL_ERASE) { pages.all } else { 0 };
        Some(pages)
    }

    /// # Safety
    /// The pointers are good, and the page at that position is open.
    #[inline(always)]
    unsafe fn slot_in(
        &mut self,
        pages: *const Pages,
        position: usize,
        index: usize,
    ) -> (TypeId, Slot<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            let (id, record) = (*pages).at(position);
            (id, self.slot_at(id, record, index))
        }
    }

    /// Detaches and vacates what an index has in the chosen pages, which are indexed and need no cleanup.
    /// With `has_all`, it is known to have a component in each. A crowded block's set is the caller's to clear.
    ///
    /// # Safety
    /// Their pointers are good.
    #[inline(always)]
    unsafe fn detach_indexed(
        &mut self,
        chosen: impl Iterator<Item = (TypeId, *mut PageRecord)>,
        (index, now): (usize, u64),
        has_all: bool,
    ) {
        // Without `has_all`, a branch on presence would be a toss-up that waits for every page.
        for (id, record) in chosen {
            // SAFETY: the caller's promise. Closing a page moves no other, and leaves the list.
            let mut slot = unsafe { self.slot_at(id, record, index) };
            let is_live = has_all || slot.is_live();
            if slot.erase_if(is_live, now) {
                self.close_unless_parked(id, index / PAGE);
            }
        }
    }

    /// As `detach_indexed`, for any pages.
    ///
    /// # Safety
    /// The pointers to the chosen ones are good.
    #[inline(always)]
    unsafe fn detach_from(
        &mut self,
        pages: *const Pages,
        chosen: u16,
        index: usize,
        has_all: bool,
    ) {
        // SAFETY: the caller's promise.
        let indexed = unsafe { (*pages).indexed };
        let now = self.changes.note_at(index);
        for position in ones((chosen & !indexed).into()) {
            // SAFETY: as in `detach_indexed`.
            let (id, mut slot) = unsafe { self.slot_in(pages, position, index) };
            if has_all || slot.is_live() {
                debug_assert!(!slot.flags.intersects(Flags::CLEANUP));
                slot.flags = Flags::empty();
                slot.set_live(false);
                slot.touch(now, Cause::Lifetime);
                Place::vacate(&mut slot, true);
                if slot.page().occupied == 0 {
                    self.close_page(id, index / PAGE);
                }
            }
        }
        // SAFETY: the caller's promise.
        unsafe {
            let chosen = ones((chosen & indexed).into()).map(|at| (*pages).at(at));
            self.detach_indexed(chosen, (index, now), has_all)
        };
    }

    /// Detaches and vacates all of an entity's components, none of which needs cleanup.
    #[inline(always)]
    pub(crate) fn detach_all(&mut self, index: usize) {
        // SAFETY: the pointers were just found.
        unsafe {
            match self.known_pages(index / PAGE).filter(|&it| (*it).all == (*it).indexed) {
                Some(pages) => {
                    let now = self.changes.note_at(index);
                    let all = Pages::each(pages);
                    // A branch that is predicted takes fewer instructions, so more destroys overlap.
                    if (*pages).are_alike {
                        let holding = all.filter(|&(_, record)| (*record).page.is_live(index));
                        self.detach_indexed(holding, (index, now), true)
                    } else {
                        self.detach_indexed(all, (index, now), false)
                    }
                }
                None => self.find_and_detach_all(index),
            }
        }
    }

    #[inline(never)]
    fn find_and_detach_all(&mut self, index: usize) {
        let mut room = MaybeUninit::uninit();
        if let Some(pages) = self.listed_pages(index / PAGE) {
            // SAFETY: the pointers were just found.
            unsafe { self.detach_from(pages, (*pages).all, index, false) };
        } else if self.is_idle()
            && let Some(pages) = self.pages_in_crowd(index, &mut room)
        {
            self.directory.clear_set(index);
            // SAFETY: likewise. With no claims, each slot that it occupies has a component.
            unsafe { self.detach_from(pages, pages.all, index, true) };
        } else {
            self.detach_one_by_one(index);
        }
    }

    #[inline(never)]
    fn detach_one_by_one(&mut self, index: usize) {
        self.changes.note_at(index);
        let mut types = self.walk_types(index);
        while let Some(id) = types.next(self) {
            if self.slot(id, index).remove(Cause::Lifetime) {
                self.close_page(id, index / PAGE);
            }
        }
    }
}

/// How many of an entity's components are gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Erased {
    None,
    Some,
    All,
}

impl StoreAccess<'_> {
    /// Erases a dying entity's components, of which none is claimed: first those with a destructor, by
    /// rank. It stops if any takes more than that, or may have come to.
    #[inline(always)]
    pub(crate) fn erase_all_at_once(&mut self, index: usize) -> Erased {
        match self.listed_pages(index / PAGE) {
            // SAFETY: the pointers were just found.
            Some(pages) => unsafe { self.erase_from(pages, index, false) },
            None => self.reborrow().erase_in_crowd(index),
        }
    }

    #[inline(never)]
    fn erase_in_crowd(mut self, index: usize) -> Erased {
        let mut room = MaybeUninit::uninit();
        let pages = self.pages_in_crowd(index, &mut room);
        // SAFETY: the pointers were just found.
        pages.map_or(Erased::None, |pages| unsafe { self.erase_from(pages, index, true) })
    }

    /// # Safety
    /// The pointers are good. They are the block's, or in a crowd those of the index alone.
    #[inline(always)]
    unsafe fn erase_from(&mut self, pages: *const Pages, index: usize, is_crowd: bool) -> Erased {
        let version = self.pages_version();
        // SAFETY: the caller's promise.
        let Pages { all, destructors, special, indexed, .. } = unsafe { *pages };
        // Destructors read their values, which would otherwise arrive one after another. The lines
        // around each come with no more waiting, and serve when its neighbours go too.
        if self.entities.outgrow_caches() {
            for position in ones((destructors & indexed).into()) {
                // SAFETY: as above.
                let value = unsafe { self.slot_in(pages, position, index) }.1.indexed_value();
                (0..4).for_each(|line| prefetch(value.map_addr(|it| it ^ (line * 64))));
            }
        }
        let wanted = all & !destructors | special;
        // SAFETY: as above.
        let live = if is_crowd { all } else { unsafe { (*pages).holding(index, wanted) } };
        if live & special != 0 {
            cold_path();
            return Erased::None;
        }
        self.as_one_callback(
            #[inline(always)]
            |store| {
                // Not by `live`: a predicted branch lets each value be read before that is known.
                for position in ones(destructors.into()) {
                    // SAFETY: the version is the same.
                    let (id, record) = unsafe { (*pages).at(position) };
                    // SAFETY: likewise.
                    if !unsafe { (*record).page.is_live(index) } {
                        continue;
                    }
                    // SAFETY: likewise, and a page with a component is open.
                    let slot = unsafe { store.slot_at(id, record, index) };
                    let (mut slot, ValueDesc { destroy, user, .. }) = slot.known_usual();
                    let value = slot.hold_unseen(Cause::Lifetime);
                    if let Some(destroy) = destroy {
                        // SAFETY: it was live until just now, and the hold keeps its slot.
                        store.call_uncounted(|| unsafe { destroy(value.cast(), 1, user) });
                    }
                    if store.pages_version() != version {
                        cold_path();
                        store.free_held(id, index, Flags::empty());
                        return Erased::Some;
                    }
                    // SAFETY: the version is the same, and the hold has kept the page open.
                    let (mut slot, _) = unsafe { store.slot_at(id, record, index) }.known_usual();
                    slot.unclaim(Claim::Held);
                    if slot.vacate_likely_plain(false) {
                        store.close_page(id, index / PAGE);
                    }
                }
                if is_crowd {
                    store.directory.clear_set(index);
                }
                // SAFETY: the version is the same, and nothing else removes from a dying entity.
                unsafe { store.detach_from(pages, live & !destructors, index, true) };
                Erased::All
            },
        )
    }
}
