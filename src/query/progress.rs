//! How far a loop has come.

use std::num::NonZeroU32;

use super::{Matcher, Term};
use crate::base::{Error, Mask, PAGE, Result, require};
use crate::store::{Entity, Store};

/// The packed type whose array a loop follows. Without one, it goes by entity index.
pub(crate) type Order = Option<NonZeroU32>;

/// How far a loop has come. It belongs to the caller, and any bit pattern is safe to use.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    /// Entity indices, or positions in the array that the loop follows.
    pub(super) position: usize,
    pub(super) end: usize,
    pub(super) began_at: u64,
    epoch: u64,
    pub(super) order: Order,
    /// Batches since the world last changed. They start small, in case it changes again.
    pub(super) batches_since_change: u32,
}

impl Progress {
    /// The start of a loop in index order, on terms that need no checking.
    #[inline(always)]
    pub(crate) fn by_index(store: &Store) -> Self {
        let (end, began_at) = (store.entities().block_count() * PAGE, store.spawn_ticks().now());
        Self {
            position: 0,
            end,
            began_at,
            epoch: store.epoch(),
            order: None,
            batches_since_change: u32::MAX,
        }
    }

    /// The end of such a loop, which began at this tick, and at this count of changes.
    pub(super) fn handed_out(store: &Store, began_at: u64, changes: u64) -> Self {
        let now = Self::by_index(store);
        Self { position: now.end, began_at, epoch: now.epoch.min(changes), ..now }
    }

    #[inline(always)]
    pub(crate) fn begin(store: &Store, terms: &[Term], order: Order) -> Result<Self> {
        Matcher::new(store, terms)?;
        let Some(id) = order.map(NonZeroU32::get) else { return Ok(Self::by_index(store)) };
        let followed = terms.iter().any(|term| term.type_id == id && term.is_required());
        let column = store.packed_column(id)?;
        require(followed && column.is_order_pinned(), Error::InvalidArgument)?;
        Ok(Self { end: column.packed().entities().len(), order, ..Self::by_index(store) })
    }

    /// Has a loop in index order go on after an entity, in a world that has just changed.
    pub(crate) fn resume_after(&mut self, last: Entity) {
        (self.position, self.batches_since_change) = (last.index() + 1, 0);
    }

    /// The number of indices or positions that the loop has yet to cover.
    pub(crate) fn remaining(&self) -> usize {
        self.end.saturating_sub(self.position)
    }

    pub(crate) fn is_over(&self, store: &Store) -> bool {
        self.position >= self.end || self.epoch != store.epoch()
    }

    /// Whether what is at an index now can be what the loop visited there.
    #[inline(always)]
    pub(crate) fn may_have_visited(&self, store: &Store, index: usize) -> bool {
        self.epoch == store.epoch() && !store.spawn_ticks().is_newer(index, self.began_at)
    }

    pub(super) fn follows_array(&self) -> bool {
        self.order.is_some()
    }

    /// The part of a block's `mask` that the loop has yet to cover.
    #[inline(always)]
    pub(super) fn clip(&self, block: usize, mut mask: Mask) -> Mask {
        let start = block * PAGE;
        if start < self.position {
            mask = mask & Mask::starting_at(self.position - start);
        }
        if start + PAGE > self.end {
            mask = mask & !Mask::starting_at(self.end.saturating_sub(start));
        }
        mask
    }

    /// Moves on to an index, unless it is past that.
    #[inline(always)]
    pub(super) fn advance(&mut self, index: usize) {
        self.position = self.position.max(index);
    }

    /// Narrows what is left of the loop to one of `count` parts that do not overlap.
    pub(crate) fn slice(&mut self, part: usize, count: usize) -> Result {
        require(part < count, Error::InvalidArgument)?;
        let words = self.remaining().div_ceil(64) as u128;
        let edge = |part: usize| {
            let offset = (words * part as u128 / count as u128) as usize;
            self.position.saturating_add(offset.saturating_mul(64)).min(self.end)
        };
        (self.position, self.end) = (edge(part), edge(part + 1));
        Ok(())
    }

    /// Takes back whatever was handed out after `last`, so that it is matched again.
    pub(crate) fn rewind(&mut self, store: &Store, last: Entity) -> Result {
        self.batches_since_change = 0;
        if self.epoch != store.epoch() {
            return Ok(());
        }
        let position = if let Some(order) = self.order {
            // The array is pinned, and a hole keeps its index.
            let column = store.packed_column(order.get())?;
            let entities = column.packed().entities();
            let handed_out = entities.get(..self.position).unwrap_or_default();
            match column.get(last) {
                Some(_) => Some(column.slot(last.index())),
                None => handed_out.iter().rposition(|entity| entity.index() == last.index()),
            }
        } else {
            Some(last.index())
        };
        let position = position.filter(|&position| position < self.position);
        self.position = position.ok_or(Error::InvalidArgument)? + 1;
        Ok(())
    }
}
