//! A world's entities and components, without its types' callbacks: plain memory that can be
//! mirrored, staged and swapped.

mod bulk;

use super::Storage;
use super::directory::Directory;
use crate::entity::{Entities, TypeId};
use crate::error::Result;
use crate::memory::{Buf, Heap, PAGE};

pub(crate) struct Contents {
    pub(crate) entities: Entities,
    /// By type id.
    pub(crate) storages: Buf<Storage>,
    pub(super) directory: Directory,
    /// A type's page table is made this long at once, from the world's capacity hint.
    pub(crate) expected_blocks: usize,
}

impl Contents {
    pub(crate) fn new(heap: &Heap, entities: Entities) -> Self {
        let (storages, directory) = (Buf::new(heap), Directory::new(heap));
        Self { entities, storages, directory, expected_blocks: 0 }
    }

    #[inline(always)]
    pub(crate) fn storage(&self, id: TypeId) -> &Storage {
        &self.storages[id as usize]
    }

    #[inline(always)]
    pub(crate) fn storage_mut(&mut self, id: TypeId) -> &mut Storage {
        &mut self.storages[id as usize]
    }

    /// Gives a free index of a prepared block a slot; the caller then shows or holds it.
    /// `expected` says that the block's kind has this type. A failure changes nothing.
    #[inline(always)]
    pub(crate) fn occupy(&mut self, id: TypeId, index: usize, expected: bool) -> Result<*mut u8> {
        let storage = &mut self.storages[id as usize];
        match storage.page(index / PAGE) {
            Some(page) if page.occupied != 0 && !page.crowded => storage.occupy(index),
            _ => self.occupy_and_record(id, index, expected),
        }
    }

    #[inline(never)]
    fn occupy_and_record(&mut self, id: TypeId, index: usize, expected: bool) -> Result<*mut u8> {
        let block = index / PAGE;
        let was_open = self.storage(id).page(block).is_some_and(|page| page.is_open());
        if !was_open {
            self.open_page(id, index, expected)?;
        }
        let storage = &mut self.storages[id as usize];
        let occupied = storage.occupy(index);
        if occupied.is_err() && !was_open {
            self.close_page(id, block);
        } else if occupied.is_ok() && storage.page(block).is_some_and(|page| page.crowded) {
            self.directory.set(index, id, true);
        }
        occupied
    }

    #[cold]
    fn open_page(&mut self, id: TypeId, index: usize, expected: bool) -> Result {
        let block = index / PAGE;
        let generations = self.entities.views()[block].generations;
        assert!(!generations.is_null(), "the block was prepared");
        let storage = &mut self.storages[id as usize];
        storage.cover(self.expected_blocks)?;
        storage.open_page(block, generations, expected, self.entities.block_count())?;
        let recorded = self.directory.add_type(index, id, &mut self.storages);
        recorded.inspect_err(|_| self.storage_mut(id).close_page(block))
    }

    #[cold]
    fn close_page(&mut self, id: TypeId, block: usize) {
        self.storage_mut(id).close_page(block);
        self.directory.remove_type(block, id);
    }

    /// Frees an index that is neither live nor held any more.
    #[inline(never)]
    pub(crate) fn vacate(&mut self, id: TypeId, index: usize) {
        let page = self.storages[id as usize].vacate(index);
        if page.crowded {
            self.directory.set(index, id, false);
        }
        if page.occupied == 0 {
            self.close_page(id, index / PAGE);
        }
    }

    /// The lowest type from `start` up for which `index` is live or held.
    pub(crate) fn next_type(&self, index: usize, mut start: TypeId) -> Option<TypeId> {
        loop {
            let id = self.directory.next_candidate(index, start)?;
            if self.storage(id).is_live(index) || self.storage(id).is_held(index) {
                return Some(id);
            }
            start = id + 1;
        }
    }

    /// The types for which `index` is live or held, in rising order.
    pub(crate) fn types_at(&self, index: usize) -> impl Iterator<Item = TypeId> {
        std::iter::successors(self.next_type(index, 0), move |id| self.next_type(index, id + 1))
    }

    pub(crate) fn shrink(&mut self) {
        self.expected_blocks = 0;
        self.storages.iter_mut().for_each(Storage::shrink);
        self.directory.shrink();
        self.entities.shrink();
    }

    /// Takes the structure of `source`, which has nothing held and no holes, with nothing built in
    /// the slots. Buffers are reused. After a failure it is fit only for another try.
    pub(crate) fn mirror(&mut self, source: &Self) -> Result {
        self.mirror_without(source, |_| false)
    }

    /// As `mirror`, less the components of some types.
    pub(crate) fn mirror_without(
        &mut self,
        source: &Self,
        left_out: impl Fn(TypeId) -> bool,
    ) -> Result {
        let heap = self.storages.heap().clone();
        self.entities.mirror(&source.entities)?;
        self.directory.mirror(&source.directory)?;
        self.storages.truncate(source.storages.len());
        self.storages.reserve_total(source.storages.len())?;
        for (id, original) in source.storages.iter().enumerate() {
            let fresh = || Storage::new(&heap, original.shape, original.layout);
            match self.storages.get_mut(id) {
                Some(same) if same.shape == original.shape && same.layout == original.layout => {}
                Some(other) => *other = fresh()?,
                None => self.storages.push_reserved(fresh()?),
            }
            let views = self.entities.views();
            if left_out(id as TypeId) {
                self.storages[id].mirror(&fresh()?, |block| views[block].generations)?;
                self.unlist(id as TypeId, original);
            } else {
                self.storages[id].mirror(original, |block| views[block].generations)?;
            }
        }
        Ok(())
    }

    /// Everything but the storages' own memory.
    pub(crate) fn bookkeeping_bytes(&self) -> usize {
        self.entities.allocated_bytes()
            + self.directory.allocated_bytes()
            + self.storages.allocated_bytes()
    }
}
