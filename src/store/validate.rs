//! Checking every invariant of a store.

use super::{Claim, Flags, Store};
use crate::base::Mask;

/// An invariant that does not hold, in words.
pub(crate) type Validity = Result<(), &'static str>;

pub(crate) fn invariant(holds: bool, statement: &'static str) -> Validity {
    if holds { Ok(()) } else { Err(statement) }
}

impl Store {
    /// `others` is the number of operations that higher layers have counted as pending.
    pub(crate) fn validate(&self, others: usize) -> Validity {
        self.entities.validate()?;
        self.validate_view()?;
        self.validate_queries()?;
        self.validate_directory()?;
        self.validate_side_tables()?;
        self.singletons.validate()?;
        let mut pending = others + self.singletons.claimed_count() + self.entities.dying_count();
        for (id, column) in (1..).zip(self.columns.iter()) {
            column.validate()?;
            let is_ranked = self.by_rank.get(column.rank()) == Some(&id);
            invariant(is_ranked != column.flags.contains(Flags::DORMANT), "a type has its rank")?;
            let may_be_used = is_ranked && !column.flags.contains(Flags::RETIRED);
            invariant(
                may_be_used || column.used_pages().len() == 0 && column.next_parked(0).is_none(),
                "an unused type has no pages",
            )?;
            invariant(column.is_built, "a world's values are built")?;
            invariant(column.changed_at() <= self.changes(), "no change lies in the future")?;
            for block in column.used_pages().members().chain(column.parked_pages()) {
                let (live, claimed) = (column.live_in(block), column.claimed_in(block));
                let generations = self.entities.generations_address(block);
                let has_generations =
                    column.page(block).is_some_and(|it| it.generations == generations);
                invariant(has_generations, "a page has its block's generations")?;
                let orphans = live & !self.entities.alive_in(block);
                invariant(orphans == Mask::EMPTY, "a component's entity is alive")?;
                let is_marked = live.indices(block).all(|index| self.needs_cleanup(index));
                let needs_marks = column.flags.intersects(Flags::CLEANUP);
                invariant(is_marked || !needs_marks, "an entity that needs cleanup is marked")?;
                let is_kept = |index| self.entities.is_taken(index);
                invariant(claimed.indices(block).all(is_kept), "a claimed slot keeps its index")?;
                let is_reserved = |index| column.claim(index) == Some(Claim::Reserved);
                invariant(!live.indices(block).any(is_reserved), "a reserved slot is unseen")?;
                pending += claimed.count();
            }
        }
        invariant(self.by_rank.capacity() >= self.columns.len(), "every type can be woken")?;
        invariant(pending == self.pending, "the pending operations are counted")
    }

    fn validate_view(&self) -> Validity {
        let parts = |it: super::WorldView| {
            (it.keys, it.key_shift, it.key_mask, it.blocks, it.block_count, it.links, it.storages)
        };
        invariant(parts(self.view) == parts(self.current_view()), "the world's view is current")?;
        let is_current = |bound: &super::BoundType| {
            let is_awake =
                self.checked_column(bound.id).is_ok_and(|it| !it.flags.contains(Flags::DORMANT));
            is_awake && bound.offset == super::view::storage_offset(bound.id)
        };
        invariant(self.keys.values().all(is_current), "a key leads to its type's column")
    }
}
