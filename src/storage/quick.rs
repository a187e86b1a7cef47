//! The commonest changes, each in a straight line: a component of a plain type, in a page that is
//! open and stays so. They give up before changing anything, and the general code takes over.
//!
//! Callers have checked that nothing is held.

use std::hint::select_unpredictable;

use super::page::THIN_SLOTS;
use super::{Contents, Storage};
use crate::entity::{Entity, TypeId};
use crate::memory::{Mask, PAGE};
use crate::view::Page;

// Where a function has `POOLED` false it gives up on pooled pages too. It then calls nothing, which
// spares it saving registers.

impl Storage {
    /// Whether `put_quickly` can take a free index of this block.
    #[inline(always)]
    fn page_with_room<const POOLED: bool>(&self, block: usize) -> Option<&Page> {
        let page = self.page(block).filter(|page| self.quick_add && !page.crowded)?;
        let pooled_room = || {
            page.occupied != 0
                && !(page.thin && usize::from(page.occupied) == THIN_SLOTS)
                && self.tickets.has_room()
        };
        (!page.values.is_null() || POOLED && pooled_room()).then_some(page)
    }

    /// # Safety
    /// `page_with_room` has accepted the index's block.
    #[inline(always)]
    unsafe fn put_quickly<const POOLED: bool>(&mut self, index: usize, now: u64) -> *mut u8 {
        // SAFETY: the caller's promise.
        let page = unsafe { self.pages.get_unchecked_mut(index / PAGE) };
        Mask::set_in(&mut page.live, index);
        page.occupied += 1;
        let values = page.values;
        self.live += 1;
        self.changed_at = now;
        if POOLED && values.is_null() {
            return self.put_pooled(index);
        }
        values.wrapping_add(index % PAGE * self.shape.size)
    }

    #[inline(always)]
    fn put_pooled(&mut self, index: usize) -> *mut u8 {
        let ticket = self.tickets.acquire_spare();
        self.tickets.show(ticket);
        self.pages[index / PAGE].map(index, ticket);
        self.peak = self.peak.max(self.live);
        self.tickets.slot(ticket)
    }

    #[inline(never)]
    fn drop_pooled(&mut self, index: usize) {
        let page = &mut self.pages[index / PAGE];
        let ticket = page.slot(index);
        page.unmap(index);
        self.tickets.hide(ticket);
        self.tickets.release(ticket);
    }
}

impl Contents {
    #[inline(always)]
    pub(crate) fn add_quickly<const POOLED: bool>(
        &mut self,
        entity: Entity,
        id: TypeId,
        now: u64,
    ) -> Option<*mut u8> {
        let storage = self.storages.get_mut(id as usize)?;
        let page = storage.page_with_room::<POOLED>(entity.block())?;
        // SAFETY: the page is open, so its block exists and it has the block's generations.
        unsafe {
            let alive = &self.entities.views().get_unchecked(entity.block()).alive;
            let word = entity.index() / 64 % 4;
            let is_free = (alive[word] & !page.live[word]) >> (entity.index() % 64) & 1 != 0;
            (is_free && *page.generations.add(entity.index() % PAGE) == entity.generation())
                .then(|| storage.put_quickly::<POOLED>(entity.index(), now))
        }
    }

    /// Adds all of `types`, which differ, at an index that has no components.
    #[inline(always)]
    pub(crate) fn fill_quickly(
        &mut self,
        index: usize,
        types: &[TypeId],
        now: u64,
        mut found: impl FnMut(*mut u8),
    ) -> Option<()> {
        let storages = &mut *self.storages;
        for &id in types {
            storages.get(id as usize)?.page_with_room::<true>(index / PAGE)?;
        }
        for &id in types {
            // SAFETY: each id and page was checked just above.
            found(unsafe {
                storages.get_unchecked_mut(id as usize).put_quickly::<true>(index, now)
            });
        }
        Some(())
    }

    #[inline(always)]
    pub(crate) fn remove_quickly<const POOLED: bool>(
        &mut self,
        entity: Entity,
        id: TypeId,
        now: u64,
    ) -> Option<()> {
        let storage = self.storages.get_mut(id as usize).filter(|storage| storage.quick_remove)?;
        let page = storage.pages.get_mut(entity.block())?;
        let pooled = page.values.is_null();
        if pooled && !POOLED || !page.holds(entity) || page.crowded || page.occupied == 1 {
            return None;
        }
        Mask::unset_in(&mut page.live, entity.index());
        page.occupied -= 1;
        storage.live -= 1;
        storage.changed_at = now;
        if pooled {
            storage.drop_pooled(entity.index());
        }
        Some(())
    }

    /// Removes all of an entity's components, unless its block is crowded or may hold one of the
    /// `careful` types, which are given as filter bits.
    #[inline(always)]
    pub(crate) fn empty_quickly(&mut self, index: usize, careful: u64, now: u64) -> Option<()> {
        let (block, word, bit) = (index / PAGE, index / 64 % 4, 1 << (index % 64));
        let storages = &mut *self.storages;
        let mut has_more_to_do = false;
        // Which types the entity has is a coin toss in a mixed block, so nothing branches on it.
        for &id in self.directory.listed_unless(block, careful)? {
            // SAFETY: the directory lists exactly the types whose page for this block is open.
            let storage = unsafe { storages.get_unchecked_mut(usize::from(id)) };
            // SAFETY: as above.
            let page = unsafe { storage.pages.get_unchecked_mut(block) };
            let present = page.live[word] & bit != 0;
            if page.values.is_null() | (page.occupied == 1) {
                has_more_to_do |= present;
                continue;
            }
            page.live[word] &= !bit;
            page.occupied -= u16::from(present);
            storage.live -= usize::from(present);
            storage.changed_at = select_unpredictable(present, now, storage.changed_at);
        }
        if has_more_to_do {
            self.empty_the_rest(index, now);
        }
        Some(())
    }

    /// Removes the components that are pooled, or the last of their page.
    #[inline(never)]
    fn empty_the_rest(&mut self, index: usize, now: u64) {
        let mut start = 0;
        while let Some(id) = self.directory.next_candidate(index, start) {
            let storage = self.storage_mut(id);
            if storage.is_live(index) {
                storage.hide(index);
                storage.changed_at = now;
                self.vacate(id, index);
            }
            start = id + 1;
        }
    }
}
