//! The rules of parents and children.

use std::iter::successors;

use super::observers::{ENTITIES, Event};
use super::{Editor, State};
use crate::base::{Error, Result, require};
use crate::store::Entity;

impl State {
    /// A descendant is fewer steps below its ancestor than that has descendants, so the walk up
    /// can stop when the subtree runs out. That keeps building a long chain linear.
    fn is_within(&self, entity: Entity, root: Entity) -> bool {
        if self.first_child_of(root).is_none() {
            return entity == root;
        }
        let ancestry = successors(Some(entity), |&entity| self.parent_of(entity));
        ancestry.zip(self.subtree(root)).any(|(ancestor, _)| ancestor == root)
    }

    /// Loops skip an entity that is deactivated, and its descendants.
    pub(crate) fn set_active(&mut self, entity: Entity, active: bool) -> Result {
        self.check_changeable(entity)?;
        self.store.set_active(entity.index(), active)
    }

    fn move_in_tree(
        &mut self,
        child: Entity,
        parent: Option<Entity>,
        before: Option<Entity>,
    ) -> Result {
        self.check_changeable(child)?;
        let Some(parent) = parent else {
            require(before.is_none(), Error::InvalidArgument)?;
            self.store.unlink(child);
            return Ok(());
        };
        self.check_changeable(parent)?;
        self.check_not_clearing()?;
        if let Some(before) = before {
            self.entities().check(before)?;
            require(
                before != child && self.parent_of(before) == Some(parent),
                Error::InvalidArgument,
            )?;
        }
        require(!self.is_within(parent, child), Error::Cycle)?;
        self.store.link(child, parent, before)
    }
}

impl Editor<'_> {
    /// Makes `child` a child of `parent`, ahead of `before` or else last. Without a parent, it has
    /// none from then on.
    pub(crate) fn set_parent(
        &mut self,
        child: Entity,
        parent: Option<Entity>,
        before: Option<Entity>,
    ) -> Result {
        let is_news =
            self.observers.hear(ENTITIES, Event::Reparent) && self.parent_of(child) != parent;
        self.move_in_tree(child, parent, before)?;
        if is_news { self.announce_reparent(child) } else { Ok(()) }
    }
}
