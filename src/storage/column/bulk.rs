//! Reading, copying and filling a type's components a page at a time.

use super::{Layout, Storage};
use crate::error::Result;
use crate::memory::{Mask, PAGE};
use crate::view::Page;

impl Storage {
    /// The blocks that have a live component, rising, each with its live indices.
    pub(crate) fn live_pages(&self) -> impl Iterator<Item = (usize, Mask)> {
        let pages = self.open_pages.members().map(|block| (block, self.live_in(block)));
        pages.filter(|(_, live)| !live.is_empty())
    }

    pub(crate) fn live_indices(&self) -> impl Iterator<Item = usize> {
        self.live_pages().flat_map(|(block, live)| live.offsets().map(move |it| block * PAGE + it))
    }

    /// Visits every value, as runs of neighbours: in array order if the type is packed, when it
    /// must have no holes, and else in index order.
    pub(crate) fn each_ordered_run(
        &self,
        mut visit: impl FnMut(*mut u8, usize) -> Result,
    ) -> Result {
        if self.is_packed() {
            return visit(self.packed.slot(0), self.len());
        }
        for (block, live) in self.live_pages() {
            let page = &self.pages[block];
            if page.values.is_null() {
                live.offsets().try_for_each(|offset| visit(self.value_in(page, offset), 1))?;
                continue;
            }
            let mut edges = live.edges().offsets();
            while let Some(start) = edges.next() {
                visit(self.value_in(page, start), edges.next().unwrap_or(PAGE) - start)?;
            }
        }
        Ok(())
    }

    /// Copies every value as bytes, and with them the free slots in between.
    ///
    /// # Safety
    /// `self` has just mirrored `source`, and no sanitizer guards the free slots.
    pub(crate) unsafe fn copy_bytes_of(&self, source: &Self) {
        let size = self.shape.size;
        // SAFETY: a mirror has the same pages, chunks and array length, in memory of its own.
        let copy = |to: *mut u8, from, count| unsafe { to.copy_from_nonoverlapping(from, count) };
        if self.is_packed() {
            return copy(self.packed.slot(0), source.packed.slot(0), self.len() * size);
        }
        if source.tickets.len() * SPARSE_RATIO >= source.tickets.view.ticket_end {
            for (first, count) in source.tickets.used_chunks() {
                copy(self.tickets.slot(first), source.tickets.slot(first), count * size);
            }
        } else {
            let next = |&ticket: &usize| source.tickets.next_live(ticket + 1);
            for ticket in std::iter::successors(source.tickets.next_live(0), next) {
                copy(self.tickets.slot(ticket), source.tickets.slot(ticket), size);
            }
        }
        // Pages that are neighbours on both sides are copied as one, which is much faster.
        let mut stretch = (Page::CLOSED, Page::CLOSED, 0);
        for (block, live) in source.live_pages() {
            let (to, from) = (&self.pages[block], &source.pages[block]);
            if from.values.is_null() {
                continue;
            }
            if usize::from(from.occupied) * SPARSE_RATIO >= PAGE {
                let (start_to, start_from, len) = stretch;
                let follows = |start: Page, page: &Page| {
                    start.slab == page.slab && start.values.wrapping_add(len) == page.values
                };
                if !follows(start_to, to) || !follows(start_from, from) {
                    copy(start_to.values, start_from.values, len);
                    stretch = (*to, *from, 0);
                }
                stretch.2 += PAGE * size;
            } else {
                let copy_one = |at| copy(self.value_in(to, at), source.value_in(from, at), size);
                live.offsets().for_each(copy_one);
            }
        }
        copy(stretch.0.values, stretch.1.values, stretch.2);
    }

    /// Occupies and shows these free indices at once, if their open page is of a form that can.
    pub(in crate::storage) fn fill_at_once(&mut self, block: usize, indices: Mask) -> bool {
        let page = &mut self.pages[block];
        let guarded = self.held.heap().has_sanitizer() && self.layout != Layout::Tag;
        if page.values.is_null() || page.crowded || guarded {
            return false;
        }
        page.live = (Mask(page.live) | indices).0;
        page.occupied += indices.count() as u16;
        self.live += indices.count();
        self.peak = self.peak.max(self.live);
        true
    }
}

/// With fewer than one slot in this many live, values are copied one by one.
const SPARSE_RATIO: usize = 8;
