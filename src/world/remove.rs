//! Removing one component.

use super::{State, World};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, require};

impl State {
    /// Removes a live component of a type that needs nothing called.
    #[inline(always)]
    pub(super) fn remove_instantly(&mut self, id: TypeId, index: usize) {
        self.storage_mut(id).hide(index);
        self.touch(id);
        self.contents.vacate(id, index);
    }

    /// Makes a component unseen, unless it is already.
    pub(super) fn hide(&mut self, id: TypeId, index: usize) {
        if self.storage(id).is_live(index) {
            self.storage_mut(id).hide(index);
            self.end_watch(id, index);
            self.touch(id);
        }
    }
}

impl World<'_> {
    #[inline(always)]
    pub(crate) fn remove(&mut self, entity: Entity, id: TypeId) -> Result {
        if self.remove_quickly::<true>(entity, id).is_some() {
            return Ok(());
        }
        if self.unsettled == 0
            && self.types.get(id as usize).is_some_and(|info| info.instant_remove)
            && self.storage(id).page(entity.block()).is_some_and(|page| page.holds(entity))
        {
            self.remove_instantly(id, entity.index());
            return Ok(());
        }
        self.remove_with_callbacks(entity, id, true)
    }

    #[inline(never)]
    pub(super) fn remove_with_callbacks(
        &mut self,
        entity: Entity,
        id: TypeId,
        may_veto: bool,
    ) -> Result {
        let index = entity.index();
        self.get(entity, id)?;
        self.check_changeable(entity)?;
        require(!self.storage(id).is_held(index), Error::Busy)?;
        self.hold(id, index);
        let mut outcome = Ok(());
        if self.info(id).has_remove_hooks() {
            outcome = self.ask_own_remove_hook(entity, id);
            // A hook that destroyed the entity has no say any more.
            if outcome.is_err() && may_veto && self.storage(id).is_live(index) {
                self.unhold(id, index);
                return outcome;
            }
            outcome = ignoring_veto(outcome).and(self.tell_observers_of_removal(entity, id));
        }
        self.discard(id, index);
        outcome
    }

    /// Destroys a held component's value, and frees its slot.
    pub(super) fn discard(&mut self, id: TypeId, index: usize) {
        self.hide(id, index);
        let (ops, value) = (self.info(id).ops, self.storage(id).value(index));
        if self.storage(id).is_packed() {
            let position = self.storage(id).slot(index);
            self.storage_mut(id).packed.punch_hole(position);
        }
        self.while_pinned(id, |world| {
            // SAFETY: the value is built and hidden. Being held keeps its slot, and the pin keeps
            // a packed one's memory.
            world.call_out(|| unsafe { ops.destroy(value, 1) });
            world.free_held(id, index);
        });
    }
}

pub(super) fn ignoring_veto(outcome: Result) -> Result {
    outcome.or_else(|error| require(error == Error::Vetoed, error))
}
