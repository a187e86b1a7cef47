//! One index of an open page, looked up once for all that a change does to it.

use std::hint::select_unpredictable;

use super::page::THIN_SLOTS;
use super::page_table::{PageRecord, PageTable};
use super::{Column, Flags};
use crate::base::{Mask, PAGE, ValueOps, prefetch};
use crate::store::{Entity, Page, Tickets};

const PREFETCH_DISTANCE: usize = 384;

/// Who is working on a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    /// The caller, who will commit or cancel.
    Reserved,
    /// A call in progress.
    Held,
}

pub(in crate::store) struct Place<'a> {
    pub(in crate::store) index: usize,
    /// The column's, less those that the holder has ruled out.
    pub(in crate::store) flags: Flags,
    pub(in crate::store) rank: &'a u16,
    pub(in crate::store) ops: &'a ValueOps,
    /// The page's.
    values: *mut u8,
    record: &'a mut PageRecord,
    stamp: &'a mut u32,
    changed_at: &'a mut u64,
    len: &'a mut usize,
    peak: &'a mut usize,
    tickets: &'a mut Tickets,
}

impl Column {
    /// Nothing if the index's page is closed.
    #[inline(always)]
    pub(in crate::store) fn place(&mut self, index: usize) -> Option<Place<'_>> {
        self.place_by(index, |pages| pages.open_record(index / PAGE))
    }

    /// # Safety
    /// `record` is where the open page for the index is now.
    #[inline(always)]
    pub(in crate::store) unsafe fn place_at(
        &mut self,
        record: *mut PageRecord,
        index: usize,
    ) -> Place<'_> {
        // SAFETY: the caller's promise, and `self` is exclusive.
        unsafe {
            self.place_by(index, |pages| Some((&mut *record, pages.stamp_unchecked(index / PAGE))))
                .unwrap_unchecked()
        }
    }

    #[inline(always)]
    fn place_by<'a>(
        &'a mut self,
        index: usize,
        find: impl FnOnce(&'a mut PageTable) -> Option<(&'a mut PageRecord, &'a mut u32)>,
    ) -> Option<Place<'a>> {
        let Self { flags, rank, ops, pages, changed_at, len, peak, tickets, .. } = self;
        let (record, stamp) = find(pages)?;
        let (flags, values) = (*flags, record.page.values);
        Some(Place {
            index,
            flags,
            rank,
            ops,
            values,
            record,
            stamp,
            changed_at,
            len,
            peak,
            tickets,
        })
    }

    /// Where a block's open page is, until the pages move.
    #[inline(always)]
    pub(in crate::store) fn record_address(&self, block: usize) -> *const PageRecord {
        self.records_address().wrapping_byte_add(self.pages.entries()[block].offset as usize)
    }

    /// It differs after the pages have moved.
    #[inline(always)]
    pub(in crate::store) fn records_address(&self) -> *const PageRecord {
        self.pages.raw_parts().1.cast()
    }
}

impl Place<'_> {
    #[inline(always)]
    pub(in crate::store) fn page(&self) -> &Page {
        &self.record.page
    }

    #[inline(always)]
    pub(in crate::store) fn is_indexed(&self) -> bool {
        !self.values.is_null()
    }

    /// Whether the slot, once it is live, is a ticket.
    #[inline(always)]
    fn is_pooled(&self) -> bool {
        !self.is_indexed() && !self.flags.contains(Flags::PACKED)
    }

    #[inline(always)]
    pub(in crate::store) fn is_live(&self) -> bool {
        self.page().is_live(self.index)
    }

    #[inline(always)]
    pub(in crate::store) fn holds(&self, entity: Entity) -> bool {
        debug_assert!(entity.index() == self.index);
        self.page().holds(entity)
    }

    /// The slot of an occupied index, unless it is in a packed array.
    #[inline(always)]
    pub(in crate::store) fn value(&self) -> *mut u8 {
        match self.is_indexed() {
            true => self.values.wrapping_add(self.index % PAGE * self.ops.shape.size),
            false => self.tickets.slot(self.page().slot(self.index)),
        }
    }

    /// Whether `occupy` has all the memory that it needs.
    #[inline(always)]
    pub(in crate::store) fn has_room(&self) -> bool {
        let is_full = |page: &Page| page.thin && usize::from(page.occupied) == THIN_SLOTS;
        self.is_indexed() || !is_full(self.page()) && self.tickets.has_room()
    }

    /// Gives a free index a slot, for which there is room. The caller then shows or claims it.
    #[inline(always)]
    pub(in crate::store) fn occupy(&mut self) -> *mut u8 {
        debug_assert!(!self.is_live() && self.record.claim(self.index).is_none());
        let value = if self.is_indexed() {
            // Entities are mostly built in order, in memory that is in no cache yet.
            prefetch(self.value().wrapping_add(PREFETCH_DISTANCE));
            self.value()
        } else {
            let ticket = self.tickets.take();
            self.record.page.map(self.index, ticket);
            self.tickets.slot(ticket)
        };
        self.record.page.occupied += 1;
        if self.flags.contains(Flags::SANITIZED) {
            self.tickets.heap().unpoison(value, self.ops.shape.size);
        }
        value
    }

    /// Frees an index that is neither live nor claimed. For a packed type, the ticket has been
    /// released or a hole punched.
    #[inline(always)]
    pub(in crate::store) fn vacate(&mut self) {
        debug_assert!(!self.is_live() && self.record.claim(self.index).is_none());
        if self.flags & (Flags::SANITIZED | Flags::PACKED) == Flags::SANITIZED {
            self.tickets.heap().poison(self.value(), self.ops.shape.size);
        }
        if !self.is_indexed() {
            if self.is_pooled() {
                self.tickets.give_back(self.page().slot(self.index));
            }
            self.record.page.unmap(self.index);
        }
        self.record.page.occupied -= 1;
    }

    #[inline(always)]
    pub(in crate::store) fn show(&mut self) {
        debug_assert!(!self.is_live());
        if self.is_pooled() {
            *self.peak = (*self.peak).max(*self.len + 1);
            self.tickets.show(self.page().slot(self.index));
        }
        Mask::set_in(&mut self.record.page.live, self.index);
        *self.len += 1;
    }

    #[inline(always)]
    pub(in crate::store) fn hide(&mut self) {
        debug_assert!(self.is_live());
        if self.is_pooled() {
            self.tickets.hide(self.page().slot(self.index));
        }
        Mask::unset_in(&mut self.record.page.live, self.index);
        *self.len -= 1;
    }

    /// As `hide`, `touch` and `vacate` if the index is live, with no branch on that. The page is
    /// indexed, and stays in use.
    #[inline(always)]
    pub(in crate::store) fn erase_if_live(&mut self, now: u64) {
        debug_assert!(self.is_indexed() && self.page().occupied > 1);
        let is_live = self.is_live();
        Mask::unset_in(&mut self.record.page.live, self.index);
        self.record.page.occupied -= u16::from(is_live);
        *self.len -= usize::from(is_live);
        *self.changed_at = select_unpredictable(is_live, now, *self.changed_at);
        *self.stamp = select_unpredictable(is_live, now as u32, *self.stamp);
    }

    /// Records that a loop over the type would notice a change in this block.
    #[inline(always)]
    pub(in crate::store) fn touch(&mut self, now: u64) {
        (*self.changed_at, *self.stamp) = (now, now as u32);
    }

    #[inline(always)]
    pub(in crate::store) fn claims(&mut self, claim: Claim) -> &mut Mask {
        if claim == Claim::Held { &mut self.record.held } else { &mut self.record.reserved }
    }
}
