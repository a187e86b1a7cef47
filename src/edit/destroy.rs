//! Destroying entities: one with its descendants, many, all, or a module's part of them.

use std::hint::cold_path;

use super::Editor;
use crate::base::{Buf, Error, Heap, Result, require};
use crate::schema::TypeInfo;
use crate::store::{Entity, Flags, TypeId};

/// How deep calls of `destroy_owned` nest.
const MAX_OWNER_DEPTH: usize = 128;

/// The calls of `destroy_owned` in progress, and a stack of the entities that they have put off.
pub(super) struct PutOff {
    depth: usize,
    /// The bottom of the stack, which spares most chains any allocation.
    first: [Entity; 32],
    first_len: usize,
    rest: Buf<Entity>,
}

impl PutOff {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { depth: 0, first: [Entity::NULL; _], first_len: 0, rest: Buf::new(heap) }
    }

    fn push(&mut self, entity: Entity) -> Result {
        let Some(free) = self.first.get_mut(self.first_len) else { return self.rest.push(entity) };
        *free = entity;
        self.first_len += 1;
        Ok(())
    }

    fn pop(&mut self) -> Option<Entity> {
        self.rest.pop().or_else(|| {
            self.first_len = self.first_len.checked_sub(1)?;
            Some(self.first[self.first_len])
        })
    }
}

impl Editor<'_> {
    /// Whether destroying an entity may take more than clearing its bits.
    #[inline(always)]
    fn calls_back(&self, entity: Entity) -> bool {
        self.needs_cleanup(entity.index()) || self.observes_destruction()
    }

    /// Destroys an entity and its descendants, children first. A hook's failure is reported, and
    /// stops nothing.
    #[inline(always)]
    pub(crate) fn destroy(&mut self, entity: Entity) -> Result {
        self.destroy_inlining::<false>(entity)
    }

    /// With `CLEANUP`, the usual cleanup is inlined too. That is kilobytes of code, for one caller to have.
    #[inline(always)]
    pub(crate) fn destroy_inlining<const CLEANUP: bool>(&mut self, entity: Entity) -> Result {
        self.entities().check(entity)?;
        if !self.is_idle() || self.observes_destruction() {
            cold_path();
            return self.reborrow().clean_up(entity);
        }
        if self.needs_cleanup(entity.index()) {
            if !CLEANUP || self.is_linked(entity) {
                cold_path();
                return self.reborrow().clean_up(entity);
            }
            self.store().begin_cleanup(entity.index());
            return self.erase_components(entity, (0, false));
        }
        self.store().destroy_at_once(entity.index());
        Ok(())
    }

    #[inline(never)]
    fn clean_up(mut self, entity: Entity) -> Result {
        require(self.is_idle() || !self.entities().is_dying(entity.index()), Error::Busy)?;
        self.store().begin_cleanup(entity.index());
        if self.is_linked(entity) {
            self.destroy_subtree(entity)
        } else {
            self.erase_entity(entity, 0)
        }
    }

    /// Marks the path down to a leaf as dying, which keeps callbacks from changing that path, and
    /// so needs no stack.
    #[inline(never)]
    fn destroy_subtree(mut self, root: Entity) -> Result {
        let (mut current, mut depth, mut outcome) = (root, 0, Ok(()));
        loop {
            match self.first_child_of(current) {
                // An outer call is destroying it, and will finish the job.
                Some(child) if self.entities().is_dying(child.index()) => {
                    self.store().unlink(child)
                }
                Some(child) => {
                    self.store().begin_cleanup(child.index());
                    (current, depth) = (child, depth + 1);
                }
                None => {
                    let parent = if current == root { None } else { self.parent_of(current) };
                    outcome = outcome.and(self.reborrow().erase_entity(current, depth));
                    let Some(parent) = parent else { return outcome };
                    (current, depth) = (parent, depth - 1);
                }
            }
        }
    }

    /// As `destroy`, and says whether it did. It may be gone, or going already.
    fn destroy_if_alive(&mut self, entity: Entity, outcome: &mut Result) -> bool {
        let done = self.destroy(entity);
        let is_refused = matches!(done, Err(Error::Stale | Error::Busy));
        if !is_refused {
            *outcome = outcome.and(done);
        }
        !is_refused
    }

    /// As `destroy`, for the destructor of an entity's owner. So that a chain of owners takes a
    /// bounded stack, the deepest call destroys one after another what those inside it ask for.
    pub(crate) fn destroy_owned(&mut self, entity: Entity) -> Result {
        self.entities().check(entity)?;
        // Without the memory to put it off, only recursion is left.
        if self.put_off.depth >= MAX_OWNER_DEPTH && self.put_off.push(entity).is_ok() {
            return Ok(());
        }
        self.put_off.depth += 1;
        let mut outcome = self.destroy(entity);
        if self.put_off.depth == MAX_OWNER_DEPTH {
            while let Some(next) = self.put_off.pop() {
                self.destroy_if_alive(next, &mut outcome);
            }
            self.put_off.rest.take();
        }
        self.put_off.depth -= 1;
        outcome
    }

    /// Destroys those of the `count` entities at `array` that are alive at their turn, and counts
    /// them. `listed` reads the array, which may be part of a packed type's own list.
    pub(crate) fn destroy_many(
        &mut self,
        (array, count): (*const Entity, usize),
        listed: impl Fn(usize) -> Entity,
        destroyed: &mut usize,
    ) -> Result {
        let lists_them =
            |&id: &TypeId| self.column(id).packed().entities().as_ptr_range().contains(&array);
        let own_list = match (count != 0).then(|| listed(0)) {
            Some(first) if self.entities().is_alive(first) => {
                self.types_at(first.index()).find(lists_them)
            }
            _ => self.by_rank().iter().copied().find(lists_them),
        };
        let began_at = self.spawn_ticks().now();
        let follows_indices = own_list.is_some_and(|id| !self.column(id).packed().has_holes());
        // Removals would reorder the type's own list under the loop below.
        own_list.map_or(Ok(()), |id| self.store().pin_order(id))?;
        let mut outcome = Ok(());
        for position in 0..count {
            let mut entity = listed(position);
            // An entity whose component a callback removed has left only its index in the list.
            if follows_indices && !self.spawn_ticks().is_newer(entity.index(), began_at) {
                entity = self.entities().at(entity.index()).unwrap_or(entity);
            }
            *destroyed += usize::from(self.destroy_if_alive(entity, &mut outcome));
        }
        own_list.map_or(Ok(()), |id| self.store().unpin_order(id)).and(outcome)
    }

    /// Destroys every entity, and ends running loops. Types, observers and singletons stay.
    pub(crate) fn clear(&mut self) -> Result {
        self.store().end_loops();
        let (mut start, mut outcome) = (0, Ok(()));
        while let Some(entity) = self.entities().next_alive(start) {
            // Only cleanup runs callbacks, and a world with nothing pending destroys the rest faster.
            let calls_back = self.calls_back(entity);
            if calls_back {
                self.set_clearing(true);
            }
            self.destroy_if_alive(entity, &mut outcome);
            if calls_back {
                self.set_clearing(false);
            }
            start = entity.index() + 1;
        }
        outcome
    }

    /// Removes the chosen types' singletons, newest first.
    fn remove_singletons(&mut self, chosen: impl Fn(&TypeInfo) -> bool) {
        loop {
            let Some((id, _)) = self.singletons().rfind(|&(id, _)| chosen(self.info(id))) else {
                return;
            };
            self.store().remove_singleton(id).expect("the singleton is live");
        }
    }

    /// Whether a type with one of these flags has a component.
    pub(super) fn has_components_with(&self, flags: Flags) -> bool {
        let mut columns = self.by_rank().iter().map(|&id| self.column(id));
        columns.any(|column| column.len() != 0 && column.flags().intersects(flags))
    }

    /// Runs every callback that the world still owes. Only freeing its memory is left after this.
    pub(crate) fn tear_down(&mut self) {
        self.set_clearing(true);
        // What observers captured is often gone before the world is.
        self.detach_observers(|_, _| true);
        if self.has_components_with(Flags::DESTRUCTOR | Flags::REMOVE_HOOKS)
            || self.singletons().next().is_some()
        {
            // Nobody is left to tell of a hook's failure.
            let _ = self.clear();
        }
        self.remove_singletons(|_| true);
    }

    /// Runs a module's code for the last time: removes its observers, then the components and
    /// singletons of the types that go with it. The world must be clearing.
    #[cold]
    pub(crate) fn remove_module_values(&mut self, module: usize) -> Result {
        self.detach_observers(|_, owner| owner == module);
        let outcome = self.each_type(|editor, id| {
            if editor.info(id).goes_with(module) { editor.remove_all(id) } else { Ok(()) }
        });
        self.remove_singletons(|info| info.goes_with(module));
        self.detach_observers(|info, _| info.is_some_and(|it| it.goes_with(module)));
        outcome
    }
}
