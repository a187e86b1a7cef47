//! Destroying entities, one subtree or all of them.

use super::remove::ignoring_veto;
use super::{LINKS, State, World};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result};

impl State {
    /// Destroys an entity for which nothing needs calling, or says that it is not one.
    fn destroy_instantly(&mut self, entity: Entity) -> bool {
        if self.destroy_quickly(entity).is_some() {
            return true;
        }
        let index = entity.index();
        if self.unsettled != 0
            || self.is_watched(LINKS, index)
            || !self.contents.types_at(index).all(|id| self.info(id).instant_remove)
        {
            return false;
        }
        let mut start = 0;
        while let Some(id) = self.contents.next_type(index, start) {
            self.remove_instantly(id, index);
            start = id + 1;
        }
        self.kill(index);
        self.contents.entities.release(index);
        true
    }

    #[inline(always)]
    fn kill(&mut self, index: usize) {
        self.contents.entities.kill(index);
        self.changes += 1;
    }

    /// Refuses creates, adds, snapshots and loads until `end_clearing`.
    pub(crate) fn begin_clearing(&mut self) {
        self.clearing += 1;
        self.unsettled += 1;
    }

    pub(crate) fn end_clearing(&mut self) {
        self.clearing -= 1;
        self.unsettled -= 1;
    }

    fn begin_dying(&mut self, entity: Entity) {
        self.contents.entities.set_dying(entity.index(), true);
        self.unsettled += 1;
    }
}

impl World<'_> {
    /// Destroys an entity and its descendants, children first. A hook's failure is reported, and
    /// stops nothing.
    pub(crate) fn destroy(&mut self, entity: Entity) -> Result {
        self.entities().check(entity)?;
        if self.destroy_instantly(entity) {
            return Ok(());
        }
        self.destroy_subtree(entity)
    }

    /// Marks the path down to a leaf as dying, which keeps callbacks from changing that path, and
    /// so needs no stack.
    #[inline(never)]
    fn destroy_subtree(&mut self, root: Entity) -> Result {
        self.check_changeable(root)?;
        self.begin_dying(root);
        let (mut current, mut outcome) = (root, Ok(()));
        loop {
            match self.first_child_of(current) {
                // An outer call is destroying it, and will finish the job.
                Some(child) if self.entities().is_dying(child.index()) => self.unlink(child),
                Some(child) => {
                    self.begin_dying(child);
                    current = child;
                }
                None => {
                    let parent = self.parent_of(current).filter(|_| current != root);
                    outcome = outcome.and(self.destroy_leaf(current));
                    let Some(parent) = parent else { return outcome };
                    current = parent;
                }
            }
        }
    }

    /// Visits the entity's live components, other than its links, as they are at their turn.
    fn each_component(&mut self, index: usize, mut visit: impl FnMut(&mut Self, TypeId)) {
        let mut start = LINKS + 1;
        while let Some(id) = self.contents.next_type(index, start) {
            if self.storage(id).is_live(index) {
                visit(self, id);
            }
            start = id + 1;
        }
    }

    /// Every hook sees the whole entity, and destructors still see the components that have none.
    fn destroy_leaf(&mut self, entity: Entity) -> Result {
        let (index, mut outcome) = (entity.index(), Ok(()));
        self.each_component(index, |world, id| {
            if world.info(id).has_remove_hooks() && !world.storage(id).is_held(index) {
                let own = ignoring_veto(world.ask_own_remove_hook(entity, id));
                outcome = outcome.and(own).and(world.tell_observers_of_removal(entity, id));
            }
        });
        for with_destructor in [true, false] {
            self.each_component(index, |world, id| {
                if world.storage(id).is_held(index) {
                    // An outer `remove` is running its hooks, and will destroy the value.
                    world.hide(id, index);
                } else if world.info(id).ops.destroy.is_some() || !with_destructor {
                    world.hold(id, index);
                    world.discard(id, index);
                }
            });
        }
        self.unlink(entity);
        self.end_watch(LINKS, index);
        self.contents.entities.set_dying(index, false);
        self.unsettled -= 1;
        self.kill(index);
        self.release_unless_held(index);
        outcome
    }

    /// Destroys those of `entities` that are alive at their turn, and counts them.
    ///
    /// # Safety
    /// `entities` is an array of `count` that outlives the call, or part of a packed type's list.
    pub(crate) unsafe fn destroy_many(
        &mut self,
        entities: *const Entity,
        count: usize,
        destroyed: &mut usize,
    ) -> Result {
        // Removals would reorder a packed type's own list under the loop below.
        let lists_them =
            |&id: &TypeId| self.storage(id).packed.entities().as_ptr_range().contains(&entities);
        // SAFETY: the caller's promise. A packed type's list is pinned while it is read.
        let listed = |position: usize| unsafe { *entities.add(position) };
        let Some(id) = self.type_ids().find(lists_them) else {
            return self.destroy_each(count, destroyed, |_, position| listed(position));
        };
        let (began_at, was_whole) = (self.births.now(), !self.storage(id).packed.has_holes());
        self.pin_order(id)?;
        let outcome = self.destroy_each(count, destroyed, |state, position| {
            // An entity whose component a callback removed has left only its index in the list.
            let index = listed(position).index();
            let is_same = was_whole && !state.births.is_newer(index, began_at);
            state.entities().at(index).filter(|_| is_same).unwrap_or(listed(position))
        });
        self.unpin_order(id).and(outcome)
    }

    fn destroy_each(
        &mut self,
        count: usize,
        destroyed: &mut usize,
        entity_at: impl Fn(&State, usize) -> Entity,
    ) -> Result {
        let mut outcome = Ok(());
        for position in 0..count {
            match self.destroy(entity_at(self, position)) {
                Err(Error::Stale | Error::Busy) => {}
                done => {
                    outcome = outcome.and(done);
                    *destroyed += 1;
                }
            }
        }
        outcome
    }

    /// Runs `work` while creates and adds are refused.
    pub(super) fn while_clearing<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        self.begin_clearing();
        let result = work(self);
        self.end_clearing();
        result
    }

    /// Destroys every entity, and ends running loops. Types, observers and singletons stay.
    pub(crate) fn clear(&mut self) -> Result {
        self.epoch += 1;
        self.changes += 1;
        let (mut start, mut outcome) = (0, Ok(()));
        while let Some(entity) = self.entities().next_alive(start) {
            if !self.destroy_instantly(entity) && !self.entities().is_dying(entity.index()) {
                outcome = outcome.and(self.while_clearing(|world| world.destroy_subtree(entity)));
            }
            start = entity.index() + 1;
        }
        outcome
    }

    /// Runs every callback that the world still owes. Only freeing its memory is left after this.
    pub(crate) fn tear_down(&mut self) {
        self.begin_clearing();
        // What observers captured is often gone before the world is.
        self.detach_observers(|_, _| true);
        let needs_calls = |id| {
            let info = self.info(id);
            self.storage(id).len() != 0 && (info.ops.destroy.is_some() || info.has_remove_hooks())
        };
        if self.type_ids().any(needs_calls) || !self.singletons.is_empty() {
            // Nobody is left to tell of a hook's failure.
            let _ = self.clear();
        }
        self.remove_singletons(|_| true);
    }
}
