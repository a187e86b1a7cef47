//! One index of an open page, looked up once for all that a change does to it.

use std::hint::select_unpredictable;

use super::page::THIN_SLOTS;
use super::page_table::{PageRecord, Summary};
use super::{Column, Flags};
use crate::base::{Mask, PAGE, ValueOps};
use crate::store::{Entity, Page, Reach, Tickets};

/// Who is working on a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Claim {
    /// The caller, who will commit or cancel.
    Reserved,
    /// A call in progress.
    Held,
}

/// What a change to a component is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::store) enum Cause {
    /// The creation or the destruction of its entity, in which all its components come or go.
    Lifetime,
    Edit,
}

pub(in crate::store) struct Place<'a> {
    pub(in crate::store) index: usize,
    /// The column's, less those that the holder has ruled out.
    pub(in crate::store) flags: Flags,
    pub(in crate::store) rank: &'a u16,
    pub(in crate::store) ops: &'a ValueOps,
    size: &'a usize,
    /// Whether `is_plain` has said yes.
    known_plain: bool,
    record: &'a mut PageRecord,
    stamp: &'a mut u32,
    summary: &'a mut Summary,
    changed_at: &'a mut u64,
    edited_at: &'a mut u64,
    len: &'a mut usize,
    tickets: &'a mut Tickets,
}

impl Column {
    /// Nothing if the index's page is closed.
    #[inline(always)]
    pub(in crate::store) fn place(&mut self, index: usize) -> Option<Place<'_>> {
        self.place_within(index, Reach::Usual)
    }

    /// For a leaf, nothing too unless the page is plain.
    #[inline(always)]
    pub(in crate::store) fn place_within(
        &mut self,
        index: usize,
        reach: Reach,
    ) -> Option<Place<'_>> {
        let record = match reach {
            Reach::Leaf => self.pages.find_plain(index / PAGE)?,
            Reach::Usual => self.pages.find_open(index / PAGE)?,
        };
        // SAFETY: it was just found.
        Some(Place { known_plain: reach == Reach::Leaf, ..unsafe { self.place_at(record, index) } })
    }

    /// # Safety
    /// `record` is where the open page for the index is now.
    #[inline(always)]
    pub(in crate::store) unsafe fn place_at(
        &mut self,
        record: *mut PageRecord,
        index: usize,
    ) -> Place<'_> {
        let Self { flags, rank, ops, pages, size, view, edited_at, len, tickets, .. } = self;
        // SAFETY: the caller's promise.
        let (record, stamp, summary) = unsafe { pages.open_record_at(record, index / PAGE) };
        Place {
            index,
            flags: *flags,
            rank,
            ops,
            size,
            known_plain: false,
            record,
            stamp,
            summary,
            changed_at: &mut view.changed_at,
            edited_at,
            len,
            tickets,
        }
    }

    /// Where a block's open page is, until the pages move.
    #[inline(always)]
    pub(in crate::store) fn record_address(&self, block: usize) -> *const PageRecord {
        self.pages.record_address(block)
    }
}

impl Place<'_> {
    #[inline(always)]
    pub(in crate::store) fn page(&self) -> &Page {
        &self.record.page
    }

    #[inline(always)]
    pub(in crate::store) fn is_indexed(&self) -> bool {
        self.known_plain || !self.page().values.is_null()
    }

    #[inline(always)]
    pub(in crate::store) fn is_crowded(&self) -> bool {
        !self.known_plain && self.page().is_crowded()
    }

    /// Whether the page is indexed and in use, in a block that is not crowded. After a yes, the code for other
    /// pages drops out of all that is inlined, and the rest cannot panic.
    #[inline(always)]
    pub(in crate::store) fn is_plain(&mut self) -> bool {
        self.known_plain = self.page().is_plain_and_used();
        self.known_plain
    }

    #[inline(always)]
    pub(in crate::store) fn is_live(&self) -> bool {
        self.page().is_live(self.index)
    }

    /// Whether `set_live(true)` may follow. In this form the two share their work, and a register.
    #[inline(always)]
    pub(in crate::store) fn can_be_set(&self) -> bool {
        let word = self.page().live[self.index / 64 % 4];
        word ^ 1 << (self.index % 64) > word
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
            true => self.indexed_value(),
            false => self.tickets.slot(self.page().slot(self.index)),
        }
    }

    /// The same, if the page is indexed.
    #[inline(always)]
    pub(in crate::store) fn indexed_value(&self) -> *mut u8 {
        self.page().values.wrapping_add(self.index % PAGE * *self.size)
    }

    /// Whether `occupy` has all the memory that it needs.
    #[inline(always)]
    pub(in crate::store) fn has_room(&self) -> bool {
        let is_full = |page: &Page| page.thin && usize::from(page.occupied) == THIN_SLOTS;
        self.is_indexed() || !is_full(self.page()) && self.tickets.has_room()
    }

    /// Gives a free index a slot, for which there is room. The caller has just set its bit or its
    /// claim, and says which.
    #[inline(always)]
    pub(in crate::store) fn occupy(&mut self, is_live: bool) -> *mut u8 {
        debug_assert!(self.is_live() == is_live && self.is_claimed() != is_live);
        if !self.known_plain && self.page().is_parked() {
            self.summary.unpark(&mut self.record.page, self.index / PAGE);
        }
        let value = if self.is_indexed() {
            self.value()
        } else {
            let ticket = self.tickets.take();
            self.record.page.map(self.index, ticket);
            if is_live {
                self.tickets.show(ticket);
            }
            self.tickets.slot(ticket)
        };
        self.record.page.occupied += 1;
        if self.flags.contains(Flags::SANITIZED) {
            self.tickets.heap().unpoison(value, *self.size);
        }
        value
    }

    /// Frees an index whose bit or claim the caller has just cleared, and says which. For a packed
    /// type, the ticket has been released or a hole punched.
    #[inline(always)]
    pub(in crate::store) fn vacate(&mut self, was_live: bool) {
        debug_assert!(!self.is_live() && !self.is_claimed());
        if self.flags & (Flags::SANITIZED | Flags::PACKED) == Flags::SANITIZED {
            self.tickets.heap().poison(self.value(), *self.size);
        }
        if !self.is_indexed() {
            let ticket = self.record.page.unmap(self.index);
            if !self.flags.contains(Flags::PACKED) {
                if was_live {
                    self.tickets.hide(ticket);
                }
                self.tickets.give_back(ticket);
            }
        }
        self.record.page.occupied -= 1;
    }

    /// Sets or clears the presence bit. `occupy`, `vacate` or `update_ticket` must follow.
    #[inline(always)]
    pub(in crate::store) fn set_live(&mut self, live: bool) {
        debug_assert!(self.is_live() != live);
        self.record.page.live[self.index / 64 % 4] ^= 1 << (self.index % 64);
        *self.len = if live { *self.len + 1 } else { *self.len - 1 };
    }

    /// Has a pool follow the presence bit of an index that stays occupied.
    #[inline(always)]
    pub(in crate::store) fn update_ticket(&mut self, live: bool) {
        if !self.is_indexed() && !self.flags.contains(Flags::PACKED) {
            let ticket = self.page().slot(self.index);
            if live { self.tickets.show(ticket) } else { self.tickets.hide(ticket) }
        }
    }

    /// As `set_live`, `touch` and `vacate` if the index is live, with no branch on that. Its entity is
    /// being destroyed, and the page is indexed. Says whether that is empty then.
    #[must_use]
    #[inline(always)]
    pub(in crate::store) fn erase_if(&mut self, is_live: bool, now: u64) -> bool {
        debug_assert!(self.is_indexed() && self.is_live() == is_live);
        let page = &mut self.record.page;
        Mask::unset_in(&mut page.live, self.index);
        *self.stamp = select_unpredictable(is_live, now as u32, *self.stamp);
        *self.changed_at = select_unpredictable(is_live, now, *self.changed_at);
        *self.len -= usize::from(is_live);
        page.occupied -= u16::from(is_live);
        page.occupied == 0
    }

    /// As `set_live` and `vacate` for every index of a plain page that has no claims.
    #[inline(always)]
    pub(in crate::store) fn vacate_page(&mut self) {
        debug_assert!(
            self.is_plain() && self.page().live().count() == self.page().occupied as usize
        );
        *self.len -= usize::from(std::mem::take(&mut self.record.page.occupied));
        self.record.page.live = [0; 4];
    }

    /// Records that a loop over the type would notice a change in this block.
    #[inline(always)]
    pub(in crate::store) fn touch(&mut self, now: u64, cause: Cause) {
        (*self.changed_at, *self.stamp) = (now, now as u32);
        if cause == Cause::Edit {
            *self.edited_at = now;
        }
    }

    #[inline(always)]
    pub(in crate::store) fn is_claimed(&self) -> bool {
        self.record.claim(self.index).is_some()
    }

    #[inline(always)]
    pub(in crate::store) fn claims(&mut self, claim: Claim) -> &mut Mask {
        if claim == Claim::Held { &mut self.record.held } else { &mut self.record.reserved }
    }
}
