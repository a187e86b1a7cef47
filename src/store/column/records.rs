//! Columns that a side table keeps for itself, whose values are no components.

use super::{Column, Flags, Layout};
use crate::base::{Boxed, Heap, PAGE, Result, ValueOps};
use crate::store::Entities;

impl Column {
    pub(in crate::store) fn of_records(heap: &Heap, ops: ValueOps) -> Result<Boxed<Self>> {
        let mut column = Self::new(heap, ops, Layout::Auto)?;
        column.flags.remove(Flags::SANITIZED);
        Boxed::new(heap, column)
    }

    /// Gives a free index a record, for the caller to build. `expected` says that most of the block
    /// will have one.
    pub(in crate::store) fn add_record(
        &mut self,
        index: usize,
        entities: &Entities,
        expected: bool,
    ) -> Result<*mut u8> {
        let block = index / PAGE;
        if !self.used_pages().has(block) {
            self.open_page(
                block,
                entities.generations_address(block),
                expected,
                entities.block_count(),
            )?;
        }
        self.make_room(block).inspect_err(|_| self.close_if_empty(block))?;
        let mut place = self.place(index).expect("the page is open");
        place.set_live(true);
        Ok(place.occupy(true))
    }

    /// Frees an index whose record needs no destroying any more.
    pub(in crate::store) fn remove_record(&mut self, index: usize) {
        let mut place = self.place(index).expect("the page is open");
        place.set_live(false);
        place.vacate(true);
        self.close_if_empty(index / PAGE);
    }

    fn close_if_empty(&mut self, block: usize) {
        if self.page(block).is_some_and(|page| page.occupied == 0) {
            self.close_page(block);
        }
    }
}
