//! Parent and child links. An entity has a `Links` record only while it has either.

use std::iter::successors;

use super::{LINKS, State};
use crate::entity::Entity;
use crate::error::{Error, Result, require};

const NONE: u32 = u32::MAX;

/// Entity indices, or `NONE`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Links {
    parent: u32,
    first_child: u32,
    last_child: u32,
    previous: u32,
    next: u32,
}

const UNLINKED: Links =
    Links { parent: NONE, first_child: NONE, last_child: NONE, previous: NONE, next: NONE };

impl State {
    fn links(&self, index: usize) -> Links {
        let storage = self.storage(LINKS);
        if !storage.is_live(index) {
            return UNLINKED;
        }
        // SAFETY: a live value of the links type, written when it was added.
        unsafe { storage.value(index).cast::<Links>().read() }
    }

    fn links_mut(&mut self, index: u32) -> &mut Links {
        let storage = self.storage(LINKS);
        assert!(storage.is_live(index as usize), "a linked entity has a record");
        // SAFETY: as in `links`; `self` is exclusive, and users never get these addresses.
        unsafe { &mut *storage.value(index as usize).cast() }
    }

    fn add_links(&mut self, index: usize) -> Result {
        if !self.storage(LINKS).is_live(index) {
            let slot = self.contents.occupy(LINKS, index, false)?;
            // SAFETY: a fresh slot of the links type.
            unsafe { slot.cast::<Links>().write(UNLINKED) };
            self.storage_mut(LINKS).show(index);
        }
        Ok(())
    }

    fn drop_unused_links(&mut self, index: usize) {
        if self.storage(LINKS).is_live(index) && self.links(index) == UNLINKED {
            self.storage_mut(LINKS).hide(index);
            self.contents.vacate(LINKS, index);
        }
    }

    /// This and its siblings below take an entity that is known to be alive.
    pub(crate) fn parent_of(&self, entity: Entity) -> Option<Entity> {
        self.entities().at(self.links(entity.index()).parent as usize)
    }

    pub(crate) fn first_child_of(&self, entity: Entity) -> Option<Entity> {
        self.entities().at(self.links(entity.index()).first_child as usize)
    }

    pub(crate) fn next_sibling_of(&self, entity: Entity) -> Option<Entity> {
        self.entities().at(self.links(entity.index()).next as usize)
    }

    pub(crate) fn children_of(&self, entity: Entity) -> impl Iterator<Item = Entity> {
        successors(self.first_child_of(entity), |&child| self.next_sibling_of(child))
    }

    fn ancestry(&self, entity: Entity) -> impl Iterator<Item = Entity> {
        successors(Some(entity), |&entity| self.parent_of(entity))
    }

    /// `root` and its descendants, each before its children.
    pub(crate) fn subtree(&self, root: Entity) -> impl Iterator<Item = Entity> {
        successors(Some(root), move |&current| {
            let mut way_up = self.ancestry(current).take_while(move |&entity| entity != root);
            self.first_child_of(current).or_else(|| way_up.find_map(|it| self.next_sibling_of(it)))
        })
    }

    /// Every entity that has a parent or a child, each before its children.
    pub(crate) fn forest(&self) -> impl Iterator<Item = Entity> {
        let storage = self.storage(LINKS);
        successors(storage.next_live(0), |index| storage.next_live(index + 1))
            .filter(|&index| self.links(index).parent == NONE)
            .filter_map(|index| self.entities().at(index))
            .flat_map(|root| self.subtree(root))
    }

    /// A descendant is fewer steps below its ancestor than that has descendants, so the walk up
    /// can stop when the subtree runs out. That keeps building a long chain linear.
    fn is_within(&self, entity: Entity, root: Entity) -> bool {
        self.ancestry(entity).zip(self.subtree(root)).any(|(ancestor, _)| ancestor == root)
    }

    /// Makes `child` a child of `parent`, ahead of `before` or else last. A null parent detaches.
    pub(crate) fn set_parent(&mut self, child: Entity, parent: Entity, before: Entity) -> Result {
        self.check_changeable(child)?;
        if parent == Entity::NULL {
            require(before == Entity::NULL, Error::InvalidArgument)?;
            self.unlink(child);
            return Ok(());
        }
        self.check_changeable(parent)?;
        require(self.clearing == 0, Error::Busy)?;
        if before != Entity::NULL {
            self.entities().check(before)?;
            require(before != child, Error::InvalidArgument)?;
            require(self.parent_of(before) == Some(parent), Error::InvalidArgument)?;
        }
        require(!self.is_within(parent, child), Error::Cycle)?;
        self.add_links(child.index())?;
        self.add_links(parent.index()).inspect_err(|_| self.drop_unused_links(child.index()))?;
        let old_parent = self.take_from_siblings(child.index());
        let (child, parent) = (child.index() as u32, parent.index() as u32);
        let next = if before == Entity::NULL { NONE } else { before.index() as u32 };
        let previous = std::mem::replace(self.link_back_from(next, parent), child);
        *self.link_on_from(previous, parent) = child;
        let links = self.links_mut(child);
        (links.parent, links.previous, links.next) = (parent, previous, next);
        self.drop_unused_links(old_parent as usize);
        Ok(())
    }

    /// The link that leads to whatever follows `sibling`; `NONE` stands for the start of the list.
    fn link_on_from(&mut self, sibling: u32, parent: u32) -> &mut u32 {
        match sibling {
            NONE => &mut self.links_mut(parent).first_child,
            _ => &mut self.links_mut(sibling).next,
        }
    }

    fn link_back_from(&mut self, sibling: u32, parent: u32) -> &mut u32 {
        match sibling {
            NONE => &mut self.links_mut(parent).last_child,
            _ => &mut self.links_mut(sibling).previous,
        }
    }

    /// Returns the former parent, or `NONE`.
    fn take_from_siblings(&mut self, index: usize) -> u32 {
        let Links { parent, previous, next, .. } = self.links(index);
        if parent != NONE {
            *self.link_on_from(previous, parent) = next;
            *self.link_back_from(next, parent) = previous;
            let links = self.links_mut(index as u32);
            (links.parent, links.previous, links.next) = (NONE, NONE, NONE);
        }
        parent
    }

    /// Detaches an entity from its parent, if it has one.
    pub(super) fn unlink(&mut self, entity: Entity) {
        let parent = self.take_from_siblings(entity.index());
        self.drop_unused_links(entity.index());
        self.drop_unused_links(parent as usize);
    }
}
