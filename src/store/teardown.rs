//! Taking all of an entity's components off at once.
//!
//! Each block keeps pointers to the pages that its types have in it. Which of them hold an entity is
//! then a few loads that do not wait for each other, with no branch on any.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::column::PageRecord;
use super::directory::LISTED;
use super::slots::Slot;
use super::{Claim, Column, Flags, Store, StoreAccess, TypeId};
use crate::base::{PAGE, ValueDesc, ones};

/// Open pages of one block. The pointers are good until the store's `layout_changes` goes up.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pages {
    len: u16,
    /// With a bit for each: which types have a destructor, and which take more than that to erase.
    destructors: u16,
    special: u16,
    ids: [u16; LISTED],
    /// Those from `len` up are the closed record.
    records: [*const PageRecord; LISTED],
}

impl Pages {
    pub(super) const NONE: Self =
        Self { records: [&PageRecord::CLOSED; _], ids: [0; _], len: 0, destructors: 0, special: 0 };

    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, id: TypeId, column: &Column, block: usize) {
        let position = self.len();
        (self.records[position], self.ids[position]) = (column.record_address(block), id as u16);
        self.destructors |= u16::from(column.flags.contains(Flags::DESTRUCTOR)) << position;
        self.special |= u16::from(column.flags.intersects(Flags::SPECIAL_ERASE)) << position;
        self.len += 1;
    }

    /// With a bit for each, those in which the index has a component.
    ///
    /// # Safety
    /// The pointers are good.
    #[inline(always)]
    unsafe fn holding(&self, index: usize) -> u16 {
        let mut bits = 0;
        // In steps, so that blocks with nearly the same types take the same branches.
        // SAFETY: the caller's promise.
        unsafe {
            if self.len > 4 {
                if self.len > 12 {
                    bits = self.gather(12..LISTED, index, bits);
                }
                bits = self.gather(4..12, index, bits);
            }
            self.gather(0..4, index, bits).rotate_right(index as u32 % 64) as u16
        }
    }

    /// Each page's bit joins those of `later` pages where it is, so one rotation brings them all down.
    ///
    /// # Safety
    /// The pointers are good.
    #[inline(always)]
    unsafe fn gather(&self, positions: Range<usize>, index: usize, mut later: u64) -> u64 {
        let (word, bit) = (index / 64 % 4, 1 << (index % 64));
        for &record in self.records[positions].iter().rev() {
            // SAFETY: the caller's promise.
            later = later.rotate_left(1) | unsafe { &*record }.page.live[word] & bit;
        }
        later
    }
}

impl Store {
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
            let (id, record) =
                ((*pages).ids[position % LISTED].into(), (*pages).records[position % LISTED]);
            (id, self.slot_at(id, record.cast_mut(), index))
        }
    }

    /// Detaches and vacates the components at the chosen positions, which need no cleanup.
    ///
    /// # Safety
    /// The pointers are good, and the index has those components.
    #[inline(always)]
    unsafe fn detach_plain(&mut self, pages: *const Pages, chosen: u16, index: usize, now: u64) {
        for position in ones(chosen.into()) {
            // SAFETY: the caller's promise. Closing a page moves no other, and leaves the list.
            let (id, mut slot) = unsafe { self.slot_in(pages, position, index) };
            debug_assert!(!slot.flags.intersects(Flags::CLEANUP));
            slot.flags = Flags::empty();
            slot.hide();
            slot.touch(now);
            if slot.vacate() {
                self.close_page(id, index / PAGE);
            }
        }
    }

    /// Detaches and vacates all of an entity's components, none of which needs cleanup.
    #[inline(always)]
    pub(crate) fn detach_all(&mut self, index: usize) {
        let now = self.changes.note_at(index);
        let Some(pages) = self.listed_pages(index / PAGE) else {
            return self.detach_rest(index, now);
        };
        // Which types an entity has is a toss-up, and a branch on that would wait for every page.
        let mut has_rest = false;
        // SAFETY: the pointers were just found, and no page is closed here.
        for position in 0..unsafe { &*pages }.len() {
            // SAFETY: as above.
            let (_, mut slot) = unsafe { self.slot_in(pages, position, index) };
            if slot.is_indexed() & (slot.page().occupied > 1) {
                slot.erase_if_live(now);
            } else {
                has_rest |= slot.is_live();
            }
        }
        if has_rest {
            self.detach_rest(index, now);
        }
    }

    #[inline(never)]
    fn detach_rest(&mut self, index: usize, now: u64) {
        let mut room = MaybeUninit::uninit();
        loop {
            let (pages, has_more) = self.pages_of(index, &mut room);
            // SAFETY: the pointers were just found.
            unsafe { self.detach_plain(pages, (*pages).holding(index), index, now) };
            if !has_more {
                return;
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
    /// Erases a dying entity's components, of which none is held: first those with a destructor, by
    /// rank. It stops if any takes more than that, or may have come to.
    #[inline(always)]
    pub(crate) fn erase_all_at_once(&mut self, index: usize) -> Erased {
        let mut room = MaybeUninit::uninit();
        let ((pages, has_more), version) = (self.pages_of(index, &mut room), self.pages_version());
        // SAFETY: the pointers were just found.
        let (live, Pages { destructors, special, .. }) =
            unsafe { ((*pages).holding(index), *pages) };
        if has_more || live & special != 0 {
            return Erased::None;
        }
        self.as_one_callback(
            #[inline(always)]
            |store| {
                for position in ones((live & destructors).into()) {
                    // SAFETY: the version is the same, and nothing else removes from a dying entity.
                    let (id, slot) = unsafe { store.slot_in(pages, position, index) };
                    let (mut slot, ValueDesc { destroy, user, .. }) = slot.known_usual();
                    let value = slot.hold_unseen();
                    if let Some(destroy) = destroy {
                        // SAFETY: it was live until just now, and the hold keeps its slot.
                        store.call_uncounted(|| unsafe { destroy(value.cast(), 1, user) });
                    }
                    if store.pages_version() != version {
                        store.free_held(id, index, Flags::empty());
                        return Erased::Some;
                    }
                    // SAFETY: as above.
                    let (mut slot, _) =
                        unsafe { store.slot_in(pages, position, index) }.1.known_usual();
                    slot.unclaim(Claim::Held);
                    if slot.vacate() {
                        store.close_page(id, index / PAGE);
                    }
                }
                let now = store.changes.note_at(index);
                // SAFETY: as above.
                unsafe { store.detach_plain(pages, live & !destructors, index, now) };
                Erased::All
            },
        )
    }
}
