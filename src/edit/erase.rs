//! The one erase. A removal, a destruction and a clear all end their components here.

use super::Editor;
use crate::base::{Error, Result, require};
use crate::store::{Claim, Entity, Flags, TypeId, TypeList};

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
        let column = self.find_column(id).ok_or(Error::UnknownType)?;
        if !column.page(entity.block()).is_some_and(|page| page.holds(entity)) {
            return self.get(entity, id).map(drop);
        }
        if !self.is_idle() {
            self.check_changeable(entity)?;
            require(column.claim(entity.index()).is_none(), Error::Busy)?;
        }
        if column.flags().contains(Flags::REMOVE_HOOKS) {
            return self.reborrow().remove_after_hooks(entity, id, may_veto);
        }
        self.erase(id, entity.index());
        Ok(())
    }

    #[inline(never)]
    fn remove_after_hooks(mut self, entity: Entity, id: TypeId, may_veto: bool) -> Result {
        let held = self.store().hold(id, entity.index());
        let own = self.ask_own_remove_hook(entity, id);
        // A hook that destroyed the entity has no say any more.
        if own.is_err() && may_veto && self.column(id).is_live(entity.index()) {
            self.store().let_go(held);
            return own;
        }
        let outcome = ignoring_veto(own).and(self.announce_removal(entity, id));
        self.end_weak_references(Some(id), entity.index());
        self.store().erase_held(held);
        outcome
    }

    /// Visits the entity's components as they are at their turn. `first` is the start of their list.
    #[inline(always)]
    fn each_component(
        &mut self,
        index: usize,
        first: &TypeList,
        mut visit: impl FnMut(&mut Self, TypeId, Flags),
    ) {
        let (mut list, mut later) = (first, None);
        loop {
            list.ids().for_each(|id| visit(self, id, self.column(id).flags()));
            let Some(rank) = list.next_rank() else { return };
            list = later.insert(self.types_from(index, rank));
        }
    }

    /// Does all that a dying entity without children needs, and leaves its plain components. Every
    /// hook sees the whole entity, and destructors still see the components that have none.
    ///
    /// Nothing else can add to the entity or remove from it meanwhile, so its types are read once.
    #[inline(always)]
    pub(super) fn clean_up(&mut self, entity: Entity) -> Result {
        let (index, mut outcome) = (entity.index(), Ok(()));
        let types = self.types_from(index, 0);
        // An outer `remove` that is running a component's hooks will destroy its value.
        let may_be_held = self.pending() > 1;
        let is_held =
            |editor: &Self, id| may_be_held && editor.column(id).claim(index) == Some(Claim::Held);
        if types.may_have(Flags::REMOVE_HOOKS) {
            self.each_component(index, &types, |editor, id, flags| {
                if flags.contains(Flags::REMOVE_HOOKS) && !is_held(editor, id) {
                    let own = ignoring_veto(editor.ask_own_remove_hook(entity, id));
                    outcome = outcome.and(own).and(editor.announce_removal(entity, id));
                }
            });
        }
        self.each_component(index, &types, |editor, id, flags| {
            if is_held(editor, id) {
                editor.end_weak_references(Some(id), index);
                editor.store().detach_held(id, index);
            } else if flags.contains(Flags::DESTRUCTOR) {
                editor.erase(id, index);
            }
        });
        let not_plain =
            Flags::PACKED | Flags::WEAK_REFERENCES | Flags::SIDE_DATA | Flags::SANITIZED;
        self.each_component(index, &types, |editor, id, flags| {
            if flags.intersects(not_plain) && editor.column(id).is_live(index) {
                editor.reborrow().erase_seldom(id, index);
            }
        });
        if self.has_weak_references() {
            self.end_weak_references(None, index);
        }
        self.store().end_cleanup(index);
        outcome
    }

    #[inline(never)]
    fn erase_seldom(mut self, id: TypeId, index: usize) {
        self.erase(id, index);
    }
}

fn ignoring_veto(outcome: Result) -> Result {
    outcome.or_else(|error| require(error == Error::Vetoed, error))
}
