//! The one erase. A removal, a destruction and a clear all end their components here.

use std::hint::cold_path;

use super::Editor;
use crate::base::{Error, PAGE, Result, require};
use crate::store::{Claim, Entity, Erased, Flags, Reach, TypeId, TypeWalk};

impl Editor<'_> {
    /// Ends a live component that nobody holds, whose hooks have had their turn.
    #[inline(always)]
    fn erase(&mut self, id: TypeId, index: usize) {
        if self.column(id).flags().contains(Flags::WEAK_REFERENCES) {
            self.end_weak_references(Some(id), index);
        }
        self.store().erase(id, index);
    }

    /// With `may_veto`, the type's own hook can refuse.
    #[inline(always)]
    pub(crate) fn remove(&mut self, entity: Entity, id: TypeId, may_veto: bool) -> Result {
        if self.store().erase_at_once(entity, id, Reach::Usual) {
            Ok(())
        } else {
            self.reborrow().check_and_remove(entity, id, may_veto)
        }
    }

    #[inline(never)]
    fn check_and_remove(mut self, entity: Entity, id: TypeId, may_veto: bool) -> Result {
        let column = self.checked_column(id)?;
        if !column.page(entity.block()).is_some_and(|page| page.holds(entity)) {
            return self.entities().check(entity).and(Err(Error::Absent));
        }
        if !self.is_idle() {
            self.check_changeable(entity)?;
            require(column.claim(entity.index()).is_none(), Error::Busy)?;
        }
        if column.flags().contains(Flags::REMOVE_HOOKS) {
            return self.remove_after_hooks(entity, id, may_veto);
        }
        self.erase(id, entity.index());
        Ok(())
    }

    fn remove_after_hooks(mut self, entity: Entity, id: TypeId, may_veto: bool) -> Result {
        let held = self.store().hold(id, entity.index());
        let own = self.ask_own_remove_hook(entity, id);
        // A hook that destroyed the entity has no say any more.
        if own.is_err() && may_veto && self.column(id).is_live(entity.index()) {
            self.store().let_go(held);
            return own;
        }
        let outcome = ignoring(Error::Vetoed, own).and(self.announce_removal(entity, id));
        if self.has_weak_references() {
            self.end_weak_references(Some(id), entity.index());
        }
        self.store().erase_held(held);
        outcome
    }

    /// Removes every component of a type, with no veto. Entities that callbacks create keep theirs.
    pub(crate) fn remove_all(&mut self, id: TypeId) -> Result {
        self.checked_column(id)?;
        let (began_at, mut start, mut outcome) = (self.spawn_ticks().now(), 0, Ok(()));
        while let Some(index) = self.column(id).next_live(start) {
            // A whole page may go unless part of it is behind, or may be of new entities.
            if self.spawn_ticks().now() == began_at
                && start <= index / PAGE * PAGE
                && self.store().remove_page_at_once(id, index / PAGE)
            {
                start = (index / PAGE + 1) * PAGE;
                continue;
            }
            let entity = self.entities().at(index).expect("a component's entity is alive");
            if !self.spawn_ticks().is_newer(index, began_at) {
                // One that is busy is being removed already.
                outcome = outcome.and(ignoring(Error::Busy, self.remove(entity, id, false)));
            }
            start = index + 1;
        }
        outcome
    }

    /// Visits those of a dying entity's components whose flags are `wanted` at their turn.
    #[inline(always)]
    fn each_component(
        &mut self,
        (mut types, index): (TypeWalk, usize),
        wanted: impl Fn(Flags) -> bool,
        mut visit: impl FnMut(&mut Self, TypeId),
    ) {
        while let Some(id) = types.next(self) {
            if wanted(self.column(id).flags()) && self.column(id).is_live(index) {
                visit(self, id);
            }
        }
    }

    /// Ends a dying entity that has no children. Every hook sees the whole entity, and destructors
    /// still see the components that have none. So many `ancestors` of it are dying in the same call.
    #[inline(never)]
    pub(super) fn erase_entity(mut self, entity: Entity, ancestors: usize) -> Result {
        let (index, mut outcome) = (entity.index(), Ok(()));
        if self.observes_destruction() {
            outcome = self.reborrow().announce_destruction(entity);
        }
        // Its own end is pending, and so are theirs and each clear.
        let others = ancestors + self.clearing;
        let has_claims = self.pending() > 1 + others && self.first_claimed(index).is_some();
        outcome.and(self.erase_components(entity, (others, has_claims)))
    }

    /// The same once its end has been announced, given how many `others` of the pending operations are
    /// no claims, and whether it has any.
    #[inline(always)]
    pub(super) fn erase_components(
        &mut self,
        entity: Entity,
        (others, has_claims): (usize, bool),
    ) -> Result {
        let (index, mut outcome) = (entity.index(), Ok(()));
        let progress =
            if has_claims { Erased::None } else { self.store().erase_all_at_once(index) };
        if progress != Erased::All {
            cold_path();
            outcome =
                self.reborrow().erase_one_by_one(entity, progress == Erased::None, has_claims);
        }
        if self.has_weak_references() {
            cold_path();
            self.end_weak_references(None, index);
        }
        self.store().end_cleanup(index, others);
        outcome
    }

    /// Hooks have their turn only before the first destructor.
    #[inline(never)]
    fn erase_one_by_one(mut self, entity: Entity, runs_hooks: bool, has_claims: bool) -> Result {
        let (index, mut outcome) = (entity.index(), Ok(()));
        let all = (self.walk_types(index), index);
        // An outer `remove` that is running a component's hooks will destroy its value.
        let is_held =
            |editor: &Self, id| has_claims && editor.column(id).claim(index) == Some(Claim::Held);
        let has_hooks = |flags: Flags| runs_hooks && flags.contains(Flags::REMOVE_HOOKS);
        self.each_component(all, has_hooks, |editor, id| {
            if !is_held(editor, id) {
                let own = ignoring(Error::Vetoed, editor.ask_own_remove_hook(entity, id));
                outcome = outcome.and(own).and(editor.announce_removal(entity, id));
            }
        });
        let goes_first = |flags: Flags| has_claims || flags.contains(Flags::DESTRUCTOR);
        self.each_component(all, goes_first, |editor, id| {
            if is_held(editor, id) {
                editor.end_weak_references(Some(id), index);
                editor.store().detach_held(id, index);
            } else if editor.column(id).flags().contains(Flags::DESTRUCTOR) {
                editor.erase(id, index);
            }
        });
        let is_special = |flags: Flags| flags.intersects(Flags::SPECIAL_ERASE);
        self.each_component(all, is_special, |editor, id| editor.erase(id, index));
        self.store().detach_all(index);
        outcome
    }
}

fn ignoring(harmless: Error, outcome: Result) -> Result {
    outcome.or_else(|error| require(error == harmless, error))
}
