//! Copying a storage's structure, and walking its values so that they can be copied too.

use super::Storage;
use crate::error::Result;
use crate::memory::{Mask, PAGE};
use crate::view::Page;

/// How far `next_value_run` has come.
#[derive(Clone, Copy, Default)]
pub(crate) struct ValueCursor {
    slot: usize,
    index: usize,
}

impl Storage {
    /// Takes the structure of `source`, which has nothing held, with nothing built in its slots.
    /// Buffers are reused. After a failure it is fit only for another try.
    pub(super) fn mirror(
        &mut self,
        source: &Self,
        generations: impl Fn(usize) -> *const u32,
    ) -> Result {
        assert!(self.shape == source.shape && self.layout == source.layout);
        for slabs in [&mut self.indexed_pages, &mut self.wide_maps, &mut self.thin_maps] {
            slabs.reset();
        }
        self.pages.assign(&source.pages)?;
        self.open_pages.assign(&source.open_pages)?;
        self.held.grow_to(source.pages.len(), Mask::default)?;
        self.disabled.assign(if source.has_disabled() { &source.disabled } else { &[] })?;
        for block in source.open_pages.members() {
            let original = &source.pages[block];
            let fresh = self.allocate_page(!original.values.is_null(), original.thin)?;
            let (values, slots, slab) = (fresh.values, fresh.slots, fresh.slab);
            let page = &mut self.pages[block];
            *page = Page { values, slots, slab, generations: generations(block), ..*original };
            if values.is_null() {
                page.copy_map(original);
            } else {
                self.held.heap().unpoison(values, PAGE * self.shape.size);
            }
        }
        self.tickets.mirror(&source.tickets)?;
        self.packed.mirror(&source.packed)?;
        (self.live, self.peak) = (source.live, source.peak);
        self.disabled_count = source.disabled_count;
        self.publish();
        Ok(())
    }

    /// Visits every live value, as runs of neighbours. A mirror has the same runs in the same order.
    pub(crate) fn next_value_run(&self, cursor: &mut ValueCursor) -> Option<(*mut u8, usize)> {
        if self.is_packed() {
            let (run, end) = self.packed.next_move_from(self.packed.slot(0), cursor.slot)?;
            cursor.slot = end;
            return Some((run.from, run.count));
        }
        if let Some((ticket, count)) = self.tickets.next_live_run(cursor.slot) {
            cursor.slot = ticket + count;
            return Some((self.tickets.slot(ticket), count));
        }
        cursor.slot = usize::MAX;
        loop {
            let index = self.next_live(cursor.index)?;
            let (page, start) = (&self.pages[index / PAGE], index - index % PAGE);
            if page.values.is_null() {
                cursor.index = start + PAGE;
            } else {
                cursor.index = start + Mask(page.live).run_end(index % PAGE);
                return Some((self.value_in(page, index), cursor.index - index));
            }
        }
    }
}
