//! Parent and child links. An entity has a record only while it has either.

use std::iter::successors;

use super::{Copying, Output, Section, SideTable, SideTables};
use crate::base::{Boxed, Heap, Mask, PAGE, Result, Shape, ValueOps};
use crate::store::{Column, Entities, Entity, StorageView, Store, Validity, invariant};

const NONE: u32 = u32::MAX;

/// Entity indices, or `NONE`. The published view says that the parent comes first, of five.
/// cbindgen:ignore
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct Record {
    parent: u32,
    first_child: u32,
    last_child: u32,
    previous: u32,
    next: u32,
}

const UNLINKED: Record =
    Record { parent: NONE, first_child: NONE, last_child: NONE, previous: NONE, next: NONE };

const RECORD_OPS: ValueOps = ValueOps::bytewise(Shape::of::<Record>());

pub(super) struct Links {
    /// Made for the first link.
    records: Option<Boxed<Column>>,
    heap: Heap,
    /// Goes up with each change.
    version: u64,
}

impl Links {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { records: None, heap: heap.clone(), version: 0 }
    }

    /// Null while there are no records.
    fn view(&self) -> *const StorageView {
        self.records.as_ref().map_or(std::ptr::null(), |column| column.as_ptr().cast_const().cast())
    }

    fn column(&mut self) -> Result<&mut Column> {
        if self.records.is_none() {
            self.records = Some(Column::of_records(&self.heap, RECORD_OPS)?);
        }
        Ok(self.records.as_mut().expect("it was just made"))
    }

    #[inline(always)]
    fn address(&self, index: usize) -> Option<*mut Record> {
        let column = self.records.as_deref()?;
        let page = column.page(index / PAGE).filter(|page| page.is_live(index))?;
        Some(column.value_in(page, index).cast())
    }

    #[inline(always)]
    fn record(&self, index: usize) -> Record {
        // SAFETY: a live value of the column, written when it was added.
        self.address(index).map_or(UNLINKED, |record| unsafe { record.read() })
    }

    fn record_mut(&mut self, index: u32) -> &mut Record {
        // SAFETY: as in `record`; `self` is exclusive, and users never get these addresses.
        unsafe { &mut *self.address(index as usize).expect("a linked entity has a record") }
    }

    fn add_record(&mut self, index: usize, entities: &Entities) -> Result {
        let column = self.column()?;
        if !column.is_live(index) {
            let record = column.add_record(index, entities, false)?;
            // SAFETY: a fresh slot of the column.
            unsafe { record.cast::<Record>().write(UNLINKED) };
        }
        Ok(())
    }

    fn drop_unused_record(&mut self, index: usize) {
        if self.record(index) == UNLINKED
            && let Some(column) = self.records.as_deref_mut().filter(|it| it.is_live(index))
        {
            column.remove_record(index);
        }
    }

    #[inline(never)]
    fn take_from_parent(&mut self, index: usize) {
        self.version += 1;
        let parent = self.take_from_siblings(index);
        self.drop_unused_record(index);
        self.drop_unused_record(parent as usize);
    }

    /// The link that leads to whatever follows `sibling`; `NONE` stands for the start of the list.
    fn link_on_from(&mut self, sibling: u32, parent: u32) -> &mut u32 {
        match sibling {
            NONE => &mut self.record_mut(parent).first_child,
            _ => &mut self.record_mut(sibling).next,
        }
    }

    fn link_back_from(&mut self, sibling: u32, parent: u32) -> &mut u32 {
        match sibling {
            NONE => &mut self.record_mut(parent).last_child,
            _ => &mut self.record_mut(sibling).previous,
        }
    }

    /// Returns the former parent, or `NONE`.
    fn take_from_siblings(&mut self, index: usize) -> u32 {
        let Record { parent, previous, next, .. } = self.record(index);
        if parent != NONE {
            *self.link_on_from(previous, parent) = next;
            *self.link_back_from(next, parent) = previous;
            let links = self.record_mut(index as u32);
            (links.parent, links.previous, links.next) = (NONE, NONE, NONE);
        }
        parent
    }

    /// The roots, rising.
    fn roots(&self) -> impl Iterator<Item = usize> {
        let linked = self.records.iter().flat_map(|column| column.live_indices());
        linked.filter(|&index| self.record(index).parent == NONE)
    }

    /// `root` and its descendants, each before its children.
    fn subtree(&self, root: usize) -> impl Iterator<Item = (usize, Record)> {
        successors(Some((root, self.record(root))), move |&at| self.step(root, at, true))
    }

    /// What follows `current` there. Unless it `descends`, that is none of its descendants.
    #[inline]
    pub(super) fn next_in_subtree(
        &self,
        root: usize,
        current: usize,
        descends: bool,
    ) -> Option<usize> {
        self.step(root, (current, self.record(current)), descends).map(|(index, _)| index)
    }

    #[inline(always)]
    fn step(
        &self,
        root: usize,
        (mut at, mut record): (usize, Record),
        descends: bool,
    ) -> Option<(usize, Record)> {
        let mut next = if descends { record.first_child } else { NONE };
        while next == NONE && at != root {
            (at, next) = (record.parent as usize, record.next);
            if next == NONE && at != root {
                record = self.record(at);
            }
        }
        (next != NONE).then(|| (next as usize, self.record(next as usize)))
    }

    fn forest(&self) -> impl Iterator<Item = (usize, Record)> {
        self.roots().flat_map(|root| self.subtree(root))
    }
}

impl SideTable for Links {
    /// Takes the entity from its parent.
    #[inline(always)]
    fn erase(&mut self, index: usize) {
        if self.records.as_ref().is_some_and(|column| column.is_live(index)) {
            self.take_from_parent(index);
        }
    }

    fn copy_from(&mut self, source: &SideTables, copy: &Copying) -> Result {
        if let Some(column) = self.records.as_deref_mut() {
            column.destroy_values();
            column.clear();
        }
        let Some(original) = source.links.records.as_deref() else { return Ok(()) };
        // SAFETY: records are plain bytes, so no foreign code runs.
        unsafe { self.column()?.copy_from(original, copy.entities, RECORD_OPS) }
    }

    /// The number of links, then each child and its parent, parents first.
    fn save(&self, section: Section, out: Output) -> Result {
        let Section::Entities = section else { return Ok(()) };
        let linked = self.records.as_ref().map_or(0, |column| column.len());
        out(&((linked - self.roots().count()) as u32).to_le_bytes())?;
        self.forest().try_for_each(|(child, record)| match record.parent {
            NONE => Ok(()),
            parent => out([child as u32, parent].map(u32::to_le_bytes).as_flattened()),
        })
    }

    fn shrink(&mut self, _: &[Column]) {
        self.records.take_if(|column| column.len() == 0);
        self.records.iter_mut().for_each(|column| column.shrink());
    }

    fn allocated_bytes(&self) -> usize {
        self.records.as_ref().map_or(0, |column| size_of::<Column>() + column.allocated_bytes())
    }

    fn validate(&self, store: &Store) -> Validity {
        let Some(column) = self.records.as_deref() else { return Ok(()) };
        column.validate()?;
        for index in column.live_indices() {
            let Record { parent, first_child, last_child, previous, next } = self.record(index);
            let (of, own) = (|index: u32| self.record(index as usize), index as u32);
            invariant(store.entities().at(index).is_some(), "a linked entity is alive")?;
            invariant(store.needs_cleanup(index), "a linked entity needs cleanup")?;
            invariant(self.record(index) != UNLINKED, "a record has a link")?;
            let owns = |child| first_child == NONE && child == NONE || of(child).parent == own;
            invariant(owns(first_child) && owns(last_child), "a child knows its parent")?;
            let before = if previous == NONE { of(parent).first_child } else { of(previous).next };
            let after = if next == NONE { of(parent).last_child } else { of(next).previous };
            invariant(parent == NONE || (before, after) == (own, own), "siblings form a list")?;
            invariant(next == NONE || of(next).parent == parent, "siblings have one parent")?;
        }
        let reached = self.forest().take(column.len() + 1).count();
        invariant(reached == column.len(), "the links form a forest")
    }
}

/// These take entities that are known to be alive.
impl Store {
    #[inline]
    pub(crate) fn parent_of(&self, entity: Entity) -> Option<Entity> {
        self.entities.at(self.side.links.record(entity.index()).parent as usize)
    }

    /// It is the same only while the links are.
    pub(crate) fn links_version(&self) -> (u64, u64) {
        (self.epoch, self.side.links.version)
    }

    pub(crate) fn linked_in(&self, block: usize) -> Mask {
        self.side.links.records.as_ref().map_or(Mask::EMPTY, |column| column.live_in(block))
    }

    pub(in crate::store) fn links_view(&self) -> *const StorageView {
        self.side.links.view()
    }

    #[inline(always)]
    pub(crate) fn is_linked(&self, entity: Entity) -> bool {
        self.side.links.records.as_ref().is_some_and(|column| column.is_live(entity.index()))
    }

    #[inline]
    pub(crate) fn first_child_of(&self, entity: Entity) -> Option<Entity> {
        self.entities.at(self.side.links.record(entity.index()).first_child as usize)
    }

    pub(crate) fn next_sibling_of(&self, entity: Entity) -> Option<Entity> {
        self.entities.at(self.side.links.record(entity.index()).next as usize)
    }

    /// `root` and its descendants, each before its children.
    pub(crate) fn subtree(&self, root: Entity) -> impl Iterator<Item = Entity> {
        self.side.links.subtree(root.index()).filter_map(|(index, _)| self.entities.at(index))
    }

    /// Every entity that has a parent or a child, each before its children.
    pub(crate) fn forest(&self) -> impl Iterator<Item = Entity> {
        self.side.links.forest().filter_map(|(index, _)| self.entities.at(index))
    }

    /// The indices of `forest`, each with its parent's. That of a root is past every block.
    pub(crate) fn each_link(&self, mut visit: impl FnMut(u32, u32)) {
        let links = &self.side.links;
        links.roots().for_each(|root| {
            let mut next = Some((root, links.record(root)));
            while let Some(at @ (index, record)) = next {
                visit(index as u32, record.parent);
                next = links.step(root, at, true);
            }
        });
    }

    pub(crate) fn linked_count(&self) -> usize {
        self.side.links.records.as_ref().map_or(0, |column| column.len())
    }

    /// Makes `child` a child of `parent`, ahead of its child `before` or else last. That makes no
    /// cycle. A failure changes nothing.
    pub(crate) fn link(&mut self, child: Entity, parent: Entity, before: Option<Entity>) -> Result {
        self.prepare_to_inherit(parent)?;
        let (links, entities) = (&mut self.side.links, &self.entities);
        let added = links
            .add_record(child.index(), entities)
            .and_then(|()| links.add_record(parent.index(), entities));
        if self.view.links != self.side.links.view() {
            self.publish();
        }
        let links = &mut self.side.links;
        added.inspect_err(|_| links.drop_unused_record(child.index()))?;
        links.version += 1;
        self.changes.note_at(child.index());
        let old_parent = links.take_from_siblings(child.index());
        let [child, parent] = [child, parent].map(|entity| entity.index() as u32);
        let next = before.map_or(NONE, |before| before.index() as u32);
        let previous = std::mem::replace(links.link_back_from(next, parent), child);
        *links.link_on_from(previous, parent) = child;
        let record = links.record_mut(child);
        (record.parent, record.previous, record.next) = (parent, previous, next);
        links.drop_unused_record(old_parent as usize);
        self.mark_for_cleanup(child as usize);
        self.mark_for_cleanup(parent as usize);
        self.update_activity(child as usize);
        Ok(())
    }

    /// Takes an entity from its parent, if it has one.
    pub(crate) fn unlink(&mut self, entity: Entity) {
        self.side.links.erase(entity.index());
        self.changes.note_at(entity.index());
        self.update_activity(entity.index());
    }
}
