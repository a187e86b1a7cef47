//! Filling, copying and emptying a column a page at a time.

use super::{Column, Flags, Layout, PageRecord};
use crate::base::{Mask, Move, PAGE, Result, ValueOps};
use crate::store::{Entities, Page};

/// With fewer than one slot in this many live, values are copied one by one.
const SPARSE_RATIO: usize = 8;
/// A copy is laid out afresh if the original has this many slots for each value, and more than
/// `SMALL_WASTE` bytes besides.
const WASTE_RATIO: usize = 4;
const SMALL_WASTE: usize = 1 << 16;

impl Column {
    /// Visits every value, as runs of neighbours: in array order if the type is packed, and else
    /// in index order.
    pub(crate) fn each_run(&self, mut visit: impl FnMut(*mut u8, usize) -> Result) -> Result {
        self.each_run_with(self, |run| visit(run.from, run.count))
    }

    /// As `each_run`, over the values that are neighbours in `copy` too.
    fn each_run_with(&self, copy: &Self, mut visit: impl FnMut(Move) -> Result) -> Result {
        if self.is_packed() {
            let mut position = 0;
            while let Some((run, end)) = copy.packed.next_move_from(self.packed.slot(0), position) {
                visit(run)?;
                position = end;
            }
            return Ok(());
        }
        self.live_pages()
            .try_for_each(|(block, live)| self.each_run_of_page(copy, block, live, &mut visit))
    }

    /// As `each_run` in index order, over the chosen values of one block.
    pub(crate) fn each_run_in(
        &self,
        block: usize,
        chosen: Mask,
        mut visit: impl FnMut(*mut u8, usize) -> Result,
    ) -> Result {
        let chosen = chosen & self.live_in(block);
        if chosen.is_empty() {
            Ok(())
        } else {
            self.each_run_of_page(self, block, chosen, &mut |run| visit(run.from, run.count))
        }
    }

    fn each_run_of_page(
        &self,
        copy: &Self,
        block: usize,
        live: Mask,
        visit: &mut impl FnMut(Move) -> Result,
    ) -> Result {
        let [from, to] = [self, copy].map(|it| it.page(block).expect("both have the page"));
        let run = |offset, count| Move {
            from: self.value_in(from, offset),
            to: copy.value_in(to, offset),
            count,
        };
        if from.values.is_null() || to.values.is_null() {
            return live.offsets().try_for_each(|offset| visit(run(offset, 1)));
        }
        let mut edges = live.edges().offsets();
        while let Some(start) = edges.next() {
            visit(run(start, edges.next().unwrap_or(PAGE) - start))?;
        }
        Ok(())
    }

    /// Opens a page with these indices live, and nothing built in their slots.
    pub(in crate::store) fn fill_page(
        &mut self,
        block: usize,
        indices: Mask,
        (entities, expected): (&Entities, bool),
    ) -> Result {
        assert!(!self.is_packed() && !indices.is_empty());
        let (generations, expected) =
            (entities.generations_address(block), expected || indices.count() * 4 >= PAGE);
        self.open_page(block, generations, expected, entities.block_count())?;
        let page = self.pages.page_mut(block);
        if !page.values.is_null() && !self.flags.contains(Flags::SANITIZED) {
            (page.live, page.occupied) = (indices.0, indices.count() as u16);
            self.len += indices.count();
        } else {
            for index in indices.indices(block) {
                self.make_room(block)?;
                let mut place = self.place(index).expect("the page is open");
                place.set_live(true);
                place.occupy(true);
            }
        }
        self.peak = self.peak.max(self.len);
        Ok(())
    }

    /// Forgets every component, and keeps the memory. They hold no values.
    pub(in crate::store) fn clear(&mut self) {
        debug_assert!(!self.is_built || self.len == 0);
        for slabs in [&mut self.indexed_pages, &mut self.wide_maps, &mut self.thin_maps] {
            slabs.reset();
        }
        self.pages.clear();
        self.tickets.clear();
        self.packed.clear();
        (self.len, self.peak, self.is_built) = (0, 0, true);
        self.publish();
    }

    fn is_mostly_empty(&self) -> bool {
        let indexed = if self.layout == Layout::Auto { self.indexed_pages.taken() } else { 0 };
        let spare = (indexed * PAGE + self.tickets.end()).saturating_sub(WASTE_RATIO * self.len);
        matches!(self.layout, Layout::Auto | Layout::Pooled) && spare * self.size() > SMALL_WASTE
    }

    /// Gives an empty column a copy of each value of `source`, which has no claims and no holes,
    /// or of none. `entities` are the copy's own. It runs foreign code: `ops`' callbacks.
    ///
    /// # Safety
    /// `ops` copies and destroys values of this type, and cannot change `source`.
    pub(in crate::store) unsafe fn copy_from(
        &mut self,
        source: &Self,
        entities: &Entities,
        ops: ValueOps,
    ) -> Result {
        assert!(self.len == 0 && source.is_built && self.ops.shape == source.ops.shape);
        (self.peak, self.packed.sorted) = (source.peak, source.packed.sorted);
        if source.len == 0 {
            return Ok(());
        }
        self.is_built = false;
        let keeps_slots = !source.is_mostly_empty();
        let laid_out = self.lay_out_like(source, entities, keeps_slots);
        self.publish();
        laid_out?;
        let has_data = self.layout != Layout::Tag;
        let is_guarded = (self.flags | source.flags).contains(Flags::SANITIZED);
        if has_data && keeps_slots && ops.is_bytewise() && !is_guarded {
            // SAFETY: it was just given the same slots, and none is poisoned.
            unsafe { self.copy_bytes_of(source) };
        } else if has_data {
            let mut built = 0;
            let copied = source.each_run_with(self, |Move { from, to, count }| {
                // SAFETY: the caller's promise; live values, and the slots just made for them.
                unsafe { ops.copy(to, from, count) }.map(|()| built += count)
            });
            // SAFETY: these copies were built above, and nobody has seen them.
            copied.inspect_err(|_| unsafe { self.destroy_first(built, ops) })?;
        }
        self.is_built = true;
        Ok(())
    }

    fn lay_out_like(&mut self, source: &Self, entities: &Entities, keeps_slots: bool) -> Result {
        self.pages.reserve(source.used_pages().len(), source.pages.end())?;
        self.indexed_pages.allowance = source.indexed_pages.allowance.min(source.slab_allowance());
        if !keeps_slots {
            self.peak = 0;
        }
        for (block, live) in source.live_pages() {
            let original = source.page(block).expect("the page is open");
            if !keeps_slots {
                self.fill_page(block, live, (entities, false))?;
                self.set_crowded(block, original.is_crowded());
                continue;
            }
            let Page { values, slots, slab, .. } =
                self.allocate_page(!original.values.is_null(), original.thin)?;
            let generations = entities.generations_address(block);
            let mut page = Page { values, slots, slab, generations, ..*original };
            if values.is_null() {
                page.copy_map(original);
            } else if self.flags.contains(Flags::SANITIZED) {
                self.heap().unpoison(values, PAGE * self.size());
            }
            self.pages.insert(block, PageRecord::new(page));
        }
        if keeps_slots && self.is_packed() {
            self.packed.copy_from(&source.packed)?;
        } else if keeps_slots {
            self.tickets.copy_from(&source.tickets)?;
        }
        self.len = source.len;
        Ok(())
    }

    /// Copies every value as bytes, and with them the free slots in between.
    ///
    /// # Safety
    /// The column has the same slots as `source`, and no memory checker guards the free ones.
    unsafe fn copy_bytes_of(&self, source: &Self) {
        let size = self.size();
        // SAFETY: both have the same pages, chunks and array length, each in memory of its own.
        let copy = |to: *mut u8, from, count| unsafe { to.copy_from_nonoverlapping(from, count) };
        if self.is_packed() {
            return copy(self.packed.slot(0), source.packed.slot(0), self.len * size);
        }
        if source.tickets.len() * SPARSE_RATIO >= source.tickets.end() {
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
        let mut stretch = (&Page::CLOSED, &Page::CLOSED, 0);
        let mut last_slabs = [0; 2];
        for (block, live) in source.live_pages() {
            let [to, from] = [self, source].map(|it| it.page(block).expect("both have the page"));
            if from.values.is_null() {
                continue;
            }
            if usize::from(from.occupied) * SPARSE_RATIO >= PAGE {
                let (start_to, start_from, len) = stretch;
                let follows =
                    |start: &Page, page: &Page| start.values.wrapping_add(len) == page.values;
                let slabs = [to.slab, from.slab];
                if std::mem::replace(&mut last_slabs, slabs) != slabs
                    || !follows(start_to, to)
                    || !follows(start_from, from)
                {
                    copy(start_to.values, start_from.values, len);
                    stretch = (to, from, 0);
                }
                stretch.2 += PAGE * size;
            } else {
                let copy_one = |at| copy(self.value_in(to, at), source.value_in(from, at), size);
                live.offsets().for_each(copy_one);
            }
        }
        copy(stretch.0.values, stretch.1.values, stretch.2);
    }

    /// Destroys the first `count` values in the order of `each_run`. It runs foreign code.
    ///
    /// # Safety
    /// Those are built, and nothing will use them again. `ops` destroys values of this type.
    pub(crate) unsafe fn destroy_first(&self, mut count: usize, ops: ValueOps) {
        if ops.destroy.is_some() {
            let destroyed = self.each_run(|values, run| {
                let run = run.min(count);
                if run != 0 {
                    // SAFETY: the caller's promise.
                    unsafe { ops.destroy(values, run) };
                }
                count -= run;
                Ok(())
            });
            destroyed.expect("the visits do not fail");
        }
    }

    /// Destroys every value, and leaves the slots. It runs foreign code.
    pub(in crate::store) fn destroy_values(&mut self) {
        if std::mem::replace(&mut self.is_built, false) {
            // SAFETY: the values were built, are marked as gone, and `self` is exclusive.
            unsafe { self.destroy_first(self.len, self.ops) };
        }
    }
}
