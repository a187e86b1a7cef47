//! Opening and closing pages, with their block's list of types.
//!
//! A page that a removal empties is *parked* if it is small: it stays open and listed, and loops pass it
//! by. So a rare type that comes and goes does not pay for a page each time.

use super::directory::LISTED;
use super::{Store, TypeId};
use crate::base::{PAGE, Result};

impl Store {
    /// Gives a type a page in a block, unless it has one.
    #[inline(always)]
    pub(super) fn open_page(&mut self, id: TypeId, block: usize, expected: bool) -> Result {
        let blocks = self.entities.block_count();
        if self.column(id).has_outgrown_parked_pages(blocks) {
            self.close_parked_pages_of(id);
        }
        if self.column(id).page(block).is_some_and(|page| page.is_open()) {
            return Ok(());
        }
        if self.directory.listed(block).len() == LISTED {
            self.close_parked_pages_in(block);
        }
        let generations = self.entities.generations_address(block);
        self.wake(id);
        let opened = self.moving_pages(id, |it| it.open_page(block, generations, expected, blocks));
        let listed = opened.and_then(|()| {
            let listed = self.directory.add_type(block, id, &mut self.columns);
            listed.inspect_err(|_| self.column_mut(id).close_page(block))
        });
        listed.inspect_err(|_| self.trim_column(id))
    }

    #[cold]
    pub(super) fn undo_open_page(&mut self, id: TypeId, block: usize) {
        if self.column(id).occupied_in(block).is_empty() {
            self.close_page(id, block);
            self.trim_column(id);
        }
    }

    #[cold]
    #[inline(never)]
    pub(super) fn close_page(&mut self, id: TypeId, block: usize) {
        self.column_mut(id).close_page(block);
        self.directory.remove_type(block, id);
    }

    /// For a page that has been emptied, in a block that has a living entity.
    #[inline(never)]
    pub(super) fn park_or_close_page(&mut self, id: TypeId, block: usize) {
        let blocks = self.entities.block_count();
        if !self.column_mut(id).park_page(block, blocks) {
            self.close_page(id, block);
        }
    }

    /// For a page whose last slot was at this index. It closes unless the entity there lives on.
    pub(super) fn leave_page(&mut self, id: TypeId, index: usize) {
        if self.entities.at(index).is_some() && !self.entities.is_dying(index) {
            self.park_or_close_page(id, index / PAGE);
        } else {
            self.close_page(id, index / PAGE);
        }
    }

    /// For a page that is empty, and may have been so before.
    #[cold]
    #[inline(never)]
    pub(super) fn close_unless_parked(&mut self, id: TypeId, block: usize) {
        if !self.column(id).is_parked(block) {
            self.close_page(id, block);
        }
    }

    pub(super) fn close_if_parked(&mut self, id: TypeId, block: usize) {
        if self.column(id).is_parked(block) {
            self.close_page(id, block);
        }
    }

    #[cold]
    pub(super) fn close_parked_pages_of(&mut self, id: TypeId) {
        let mut start = 0;
        while let Some(block) = self.column(id).next_parked(start) {
            self.close_page(id, block);
            start = block + 1;
        }
    }

    /// For a block that has emptied, or would otherwise become crowded.
    #[cold]
    #[inline(never)]
    pub(super) fn close_parked_pages_in(&mut self, block: usize) {
        if self.directory.is_crowded(block) {
            (1..=self.columns.len() as TypeId).for_each(|id| self.close_if_parked(id, block));
        }
        for position in (0..self.directory.listed(block).len()).rev() {
            self.close_if_parked(self.directory.listed(block)[position].into(), block);
        }
    }
}
