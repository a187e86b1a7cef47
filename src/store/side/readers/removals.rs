//! The removals that one reader has yet to see. Room for each is made when its component is added.

use crate::base::{Buf, Heap, Result};
use crate::store::Entity;

/// It holds at most `backlog` removals, plus one for each of the most components that there have
/// been at once since it was last empty.
pub(super) struct Removals {
    ring: Buf<Entity>,
    first: usize,
    len: usize,
    backlog: usize,
    peak: usize,
    /// Those that found it full, since the reader last asked.
    pub(super) lost: u64,
}

impl Removals {
    pub(super) fn new(heap: &Heap, backlog: usize) -> Self {
        Self { ring: Buf::new(heap), first: 0, len: 0, backlog, peak: 0, lost: 0 }
    }

    pub(super) fn backlog(&self) -> usize {
        self.backlog
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The oldest is at position zero.
    pub(super) fn get(&self, position: usize) -> Option<Entity> {
        (position < self.len).then(|| self.ring[(self.first + position) % self.ring.len()])
    }

    fn limit(&self, components: usize) -> usize {
        self.backlog.saturating_add(self.peak.max(components))
    }

    fn room_for(&self, components: usize) -> usize {
        self.limit(components).min(self.len + components)
    }

    /// Whether this many components can be removed without an allocation.
    pub(super) fn has_room(&self, components: usize) -> bool {
        self.room_for(components) <= self.ring.len()
    }

    pub(super) fn make_room(&mut self, components: usize) -> Result {
        if self.has_room(components) {
            return Ok(());
        }
        // The limit rises with the components, so reaching it must leave some room to spare too.
        let most = self.limit(components).saturating_add(components / 2);
        self.resize(self.room_for(components).max(self.ring.len() * 2).min(most))
    }

    fn resize(&mut self, room: usize) -> Result {
        let mut ring = Buf::new(self.ring.heap());
        ring.reserve_total(room)?;
        (0..room).for_each(|position| ring.push_reserved(self.get(position).unwrap_or_default()));
        (self.ring, self.first) = (ring, 0);
        Ok(())
    }

    pub(super) fn note_components(&mut self, components: usize) {
        self.peak = self.peak.max(components);
    }

    pub(super) fn push(&mut self, entity: Entity) {
        if self.len >= self.limit(0) {
            self.lost += 1;
            return;
        }
        assert!(self.len < self.ring.len(), "room was made");
        let end = (self.first + self.len) % self.ring.len();
        self.ring[end] = entity;
        self.len += 1;
    }

    pub(super) fn pop(&mut self, components: usize) -> Option<Entity> {
        let oldest = self.get(0)?;
        (self.first, self.len) = ((self.first + 1) % self.ring.len(), self.len - 1);
        if self.len == 0 {
            self.peak = components;
        }
        Some(oldest)
    }

    /// The copy has no room for more.
    pub(super) fn copy_from(&mut self, source: &Self) -> Result {
        self.ring.clear();
        self.ring.reserve(source.len)?;
        (0..source.len).filter_map(|at| source.get(at)).for_each(|it| self.ring.push_reserved(it));
        (self.first, self.len, self.backlog) = (0, source.len, source.backlog);
        (self.peak, self.lost) = (source.peak, source.lost);
        Ok(())
    }

    pub(super) fn shrink(&mut self, components: usize) {
        if self.room_for(components) < self.ring.len() {
            // Without memory for the smaller ring, the larger one serves as well.
            let _ = self.resize(self.room_for(components));
        }
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.ring.allocated_bytes()
    }
}
