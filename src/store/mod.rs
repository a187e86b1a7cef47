//! Where entities and values live. Only this module writes presence bits and counters.
//!
//! Methods of [`Store`] change the structure, and run foreign code only on a copy that no callback
//! can reach. Methods of [`StoreAccess`] build, move and destroy the values of a store in use, and
//! after a callback assume only what they have claimed or pinned.

mod changes;
mod column;
mod copy;
mod directory;
mod entities;
mod entity;
mod lifetime;
mod order;
mod packed;
mod paging;
mod queries;
mod queue;
mod side;
mod singletons;
mod slots;
mod spawn_ticks;
mod teardown;
mod term;
mod tickets;
mod validate;
mod values;
mod view;

use std::ffi::c_void;

use changes::Changes;
use column::Cause;
pub(crate) use column::{Claim, Column, Flags, Layout, Seek};
use directory::Directory;
pub(crate) use directory::TypeWalk;
pub(crate) use entities::{Entities, KindId, MAX_ENTITIES, Receipt, SavedName, Vacancy};
pub(crate) use entity::Entity;
pub(crate) use packed::Packed;
use queries::Queries;
pub(crate) use queries::Query;
pub(crate) use queue::{QueuedType, ValueQueue};
use side::SideTables;
pub(crate) use side::{Interest, Reader, ReaderId, Section, Subscription};
use singletons::Singletons;
pub(crate) use slots::Reach;
use slots::Reservation;
pub(crate) use spawn_ticks::SpawnTicks;
pub(crate) use teardown::Erased;
pub use term::Term;
pub(crate) use term::{MAX_TERMS, TermFlags};
pub(crate) use tickets::Tickets;
pub(crate) use validate::{Validity, invariant};
pub(crate) use values::{Built, Original, Site};
use view::LoopsView;
pub(crate) use view::{
    BlockView, BoundType, ManagerView, Page, PageEntry, QueryView, RegistryView, StorageView,
    VIEW_VERSION, WorldView, storage_offset,
};

use crate::base::{Access, Buf, Error, Heap, Processor, Result, Table, ValueOps, require};

/// A component type's number in its world, from 1 up.
pub(crate) type TypeId = u32;

pub(crate) const MAX_TYPES: usize = u16::MAX as usize;

pub(crate) const DEFAULT_INDEX_LIMIT: usize = 1 << 24;

pub(crate) type StoreAccess<'a> = Access<'a, Store>;

/// The view comes first, so that a pointer to the store is one to its view.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Store {
    view: WorldView,
    /// Goes up with every change that could make a loop's batch wrong.
    changes: Changes,
    /// Claimed slots, dying entities and other operations in progress. While it is zero, nobody
    /// need look for any of them.
    pending: usize,
    reservation: Reservation,
    /// By type id, less one.
    columns: Buf<Column>,
    entities: Entities,
    spawn_ticks: SpawnTicks,
    directory: Directory,
    /// The types that are not dormant, by rank. It has room for all.
    by_rank: Buf<TypeId>,
    /// Whether that is the order of their ids too, as it is until a restore has changed it.
    ranks_follow_ids: bool,
    /// Asked once, since a loop would wait for the place where the answer is otherwise kept.
    processor: Processor,
    side: SideTables,
    singletons: Singletons,
    keys: Table<BoundType>,
    queries: Queries,
    /// Goes up when a column gains or loses a flag, or its pages move.
    layout_changes: u64,
    /// The count of changes when every running loop last had to end.
    epoch: u64,
    /// The most entities that room was asked for, since `shrink`.
    capacity_hint: usize,
    /// The indices that the caller may choose are below this.
    index_limit: usize,
    /// What callbacks are given as the world.
    handle: *mut c_void,
}

impl Store {
    pub(crate) fn new(heap: &Heap, first_generation: u32) -> Result<Self> {
        let mut store = Self {
            view: WorldView::default(),
            changes: Changes::new(),
            layout_changes: 0,
            pending: 0,
            reservation: Reservation::default(),
            columns: Buf::new(heap),
            entities: Entities::new(heap, first_generation)?,
            spawn_ticks: SpawnTicks::new(heap),
            directory: Directory::new(heap),
            by_rank: Buf::new(heap),
            ranks_follow_ids: true,
            processor: Processor::detect(),
            side: SideTables::new(heap),
            singletons: Singletons::new(heap),
            keys: Table::new(heap),
            queries: Queries::new(heap),
            epoch: 0,
            capacity_hint: 0,
            index_limit: DEFAULT_INDEX_LIMIT,
            handle: std::ptr::null_mut(),
        };
        store.publish();
        Ok(store)
    }

    /// One to copy or load into.
    pub(crate) fn empty(heap: &Heap) -> Result<Self> {
        Self::new(heap, 1)
    }

    /// # Safety
    /// `handle` is the world that owns this store, and stays so. `kept` is that world's table of
    /// shortcuts to kept matches.
    pub(crate) unsafe fn set_handle(&mut self, handle: *mut c_void, kept: *const *const c_void) {
        self.handle = handle;
        self.view.loops = LoopsView {
            kept: self.lasting(kept),
            changes: self.changes_address().cast(),
            spawn_clock: self.lasting(self.spawn_ticks.clock_address()),
        };
    }

    pub(crate) fn handle(&self) -> *mut c_void {
        self.handle
    }

    pub(crate) fn heap(&self) -> &Heap {
        self.columns.heap()
    }

    #[inline(always)]
    pub(crate) fn entities(&self) -> &Entities {
        &self.entities
    }

    /// For rebuilding the entities of a save, and for the types that its kinds await.
    pub(crate) fn entities_mut(&mut self) -> &mut Entities {
        &mut self.entities
    }

    #[inline(always)]
    pub(crate) fn spawn_ticks(&self) -> &SpawnTicks {
        &self.spawn_ticks
    }

    #[inline(always)]
    pub(crate) fn changes(&self) -> u64 {
        self.changes.count()
    }

    #[inline(always)]
    pub(crate) fn latest_changes(&self) -> &Changes {
        &self.changes
    }

    /// Where that count is.
    #[inline(always)]
    pub(crate) fn changes_address(&self) -> *const u64 {
        self.lasting(&raw const self.changes).cast()
    }

    /// A pointer to a part of the world. Derived from the handle, it stays usable after later changes.
    #[inline(always)]
    fn lasting<T>(&self, part: *const T) -> *const T {
        self.handle.with_addr(part.addr()).cast()
    }

    #[inline(always)]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(crate) fn end_loops(&mut self) {
        self.note_change();
        self.epoch = self.changes();
    }

    /// Records a change to no type in particular.
    pub(crate) fn note_change(&mut self) {
        self.changes.note_general();
    }

    /// Records a change to any of a type's components, which a loop over it must notice.
    fn touch(&mut self, id: TypeId) {
        let now = self.changes.note();
        self.column_mut(id).touch_all(now);
    }

    /// As `touch`, for one occupied index.
    fn touch_at(&mut self, id: TypeId, index: usize) {
        let now = self.changes.note_at(index);
        self.slot(id, index).touch(now, Cause::Edit);
    }

    /// After a change to everything: makes every loop and every query match again.
    pub(crate) fn touch_all(&mut self) {
        self.note_change();
        self.columns.iter_mut().for_each(|column| column.touch_all(self.changes.count()));
    }

    #[inline(always)]
    pub(crate) fn processor(&self) -> Processor {
        self.processor
    }

    /// Whether no reservation, removal or clear is in progress.
    #[inline(always)]
    pub(crate) fn is_idle(&self) -> bool {
        self.pending == 0
    }

    #[inline(always)]
    pub(crate) fn pending(&self) -> usize {
        self.pending
    }

    /// Counts an operation of a higher layer as pending, or as over.
    pub(crate) fn set_pending(&mut self, pending: bool) {
        if pending { self.pending += 1 } else { self.pending -= 1 }
    }

    /// The column of an id that is known to be good.
    #[inline(always)]
    pub(crate) fn column(&self, id: TypeId) -> &Column {
        &self.columns[id.wrapping_sub(1) as usize]
    }

    #[inline(always)]
    fn column_mut(&mut self, id: TypeId) -> &mut Column {
        &mut self.columns[id.wrapping_sub(1) as usize]
    }

    /// The column of any number, even if it is retired.
    #[inline(always)]
    pub(crate) fn find_column(&self, id: TypeId) -> Option<&Column> {
        self.columns.get(id.wrapping_sub(1) as usize)
    }

    /// The column of an id that came from a user.
    #[inline(always)]
    pub(crate) fn checked_column(&self, id: TypeId) -> Result<&Column> {
        let column = self.find_column(id).filter(|it| !it.flags.contains(Flags::RETIRED));
        column.ok_or(Error::UnknownType)
    }

    pub(crate) fn packed_column(&self, id: TypeId) -> Result<&Column> {
        Some(self.checked_column(id)?).filter(|it| it.is_packed()).ok_or(Error::WrongLayout)
    }

    /// Retired types included.
    pub(crate) fn type_count(&self) -> usize {
        self.columns.len()
    }

    /// The types that can be used, in rising order.
    pub(crate) fn type_ids(&self) -> impl Iterator<Item = TypeId> {
        (1..=self.columns.len() as TypeId).filter(|&id| self.checked_column(id).is_ok())
    }

    /// The types that may have values, in the order of their registration.
    pub(crate) fn by_rank(&self) -> &[TypeId] {
        &self.by_rank
    }

    pub(crate) fn ranks_follow_ids(&self) -> bool {
        self.ranks_follow_ids
    }

    pub(crate) fn add_type(&mut self, ops: ValueOps, layout: Layout) -> Result<TypeId> {
        self.changes.note_registration();
        self.add_dormant_type(ops, layout).inspect(|&id| self.wake(id))
    }

    fn add_dormant_type(&mut self, ops: ValueOps, layout: Layout) -> Result<TypeId> {
        require(self.columns.len() < MAX_TYPES, Error::Limit)?;
        self.by_rank.reserve(self.columns.len() + 1 - self.by_rank.len())?;
        let moves_columns = self.columns.len() == self.columns.capacity();
        self.columns.push(Column::new(self.heap(), ops, layout)?)?;
        if moves_columns {
            self.publish();
        }
        Ok(self.columns.len() as TypeId)
    }

    /// Gives a dormant type the next rank, as if it had only now been registered.
    #[cold]
    pub(crate) fn wake(&mut self, id: TypeId) {
        let rank = self.by_rank.len() as u16;
        let column = self.column_mut(id);
        if column.flags.contains(Flags::DORMANT) {
            column.flags.remove(Flags::DORMANT);
            column.rank = rank;
            self.ranks_follow_ids &= self.by_rank.last() < Some(&id);
            self.by_rank.push_reserved(id);
        }
    }

    /// Gives a type another module's callbacks.
    pub(crate) fn set_ops(&mut self, id: TypeId, ops: ValueOps) {
        self.column_mut(id).set_ops(ops);
        self.side.set_ops(id, &self.columns[id as usize - 1]);
        self.layout_changes += 1;
    }

    /// Ends the use of a type that has no values.
    pub(crate) fn retire(&mut self, id: TypeId) {
        let column = self.column_mut(id);
        assert!(column.len() == 0);
        column.flags.insert(Flags::RETIRED);
        self.trim_column(id);
    }

    /// Says whether a type has hooks or weak references, of which higher layers keep the details.
    pub(crate) fn set_flag(&mut self, id: TypeId, flag: Flags, on: bool) {
        assert!((Flags::ADD_HOOKS | Flags::REMOVE_HOOKS | Flags::WEAK_REFERENCES).contains(flag));
        self.set_cleanup_flag(id, flag, on);
    }

    /// For a flag that may make the type's entities need cleanup.
    fn set_cleanup_flag(&mut self, id: TypeId, flag: Flags, on: bool) {
        let before = self.column(id).flags;
        self.change_flag(id, flag, on);
        if !before.intersects(Flags::CLEANUP) {
            self.mark_owners_for_cleanup(id);
        }
    }

    fn change_flag(&mut self, id: TypeId, flag: Flags, on: bool) {
        if self.column(id).flags.contains(flag) != on {
            self.layout_changes += 1;
            self.column_mut(id).flags.toggle(flag);
            self.column_mut(id).publish();
        }
    }

    fn mark_owners_for_cleanup(&mut self, id: TypeId) {
        let column = &self.columns[id as usize - 1];
        if column.flags.intersects(Flags::CLEANUP) {
            for (block, live) in column.live_pages() {
                let marked = self.entities.cleanup_in(block);
                *marked = *marked | live;
            }
        }
    }

    #[inline(always)]
    pub(crate) fn get(&self, entity: Entity, id: TypeId) -> Result<*mut u8> {
        match self.checked_column(id)?.get(entity) {
            Some(value) => Ok(value),
            None => self.entities.check(entity).and(Err(Error::Absent)),
        }
    }

    pub(crate) fn has(&self, entity: Entity, id: TypeId) -> Result<bool> {
        let column = self.checked_column(id)?;
        self.entities.check(entity).map(|()| column.is_live(entity.index()))
    }

    /// The entity at a position: in array order for a packed type, else in index order.
    pub(crate) fn entity_at(&self, id: TypeId, position: usize, seek: &mut Seek) -> Result<Entity> {
        let column = self.checked_column(id)?;
        require(position < column.len(), Error::OutOfRange)?;
        let index = column.index_at(position, seek);
        index.and_then(|index| self.entities.at(index)).ok_or(Error::InvalidArgument)
    }

    /// The bytes that hold entities, components and singletons, with their bookkeeping.
    pub(crate) fn allocated_bytes(&self) -> usize {
        self.columns.iter().map(Column::allocated_bytes).sum::<usize>()
            + self.columns.allocated_bytes()
            + self.entities.allocated_bytes()
            + self.directory.allocated_bytes()
            + self.by_rank.allocated_bytes()
            + self.side.allocated_bytes()
            + self.singletons.allocated_bytes()
    }

    /// Gives back what a type does not use. No value moves.
    #[cold]
    pub(crate) fn trim_column(&mut self, id: TypeId) {
        self.close_parked_pages_of(id);
        self.moving_pages(id, Column::shrink);
    }

    /// Runs `work`, which may move a column's pages, and renews what points at them.
    #[inline(always)]
    fn moving_pages<R>(&mut self, id: TypeId, work: impl FnOnce(&mut Column) -> R) -> R {
        let column = self.column_mut(id);
        let (before, result) = (column.view.entries, work(column));
        if column.view.entries != before {
            self.layout_changes += 1;
            self.publish_queries(|terms| terms.iter().any(|term| term.type_id == id));
        }
        result
    }

    /// Gives back what the entities do not use, beyond the room that was asked for.
    #[cold]
    pub(crate) fn trim_entities(&mut self) {
        // They point at generations, which may go.
        (1..=self.columns.len() as TypeId).for_each(|id| self.close_parked_pages_of(id));
        self.spawn_ticks.shrink(|block| !self.entities.alive_in(block).is_empty());
        self.entities.shrink();
        self.directory.shrink();
        // It is only a hint.
        let _ = self.prepare_entities(self.capacity_hint.saturating_sub(self.entities.len()));
    }
}

impl StoreAccess<'_> {
    /// Gives back the memory that is not in use. Only packed values move.
    #[cold]
    pub(crate) fn shrink(&mut self) -> Result {
        require(self.is_idle(), Error::Busy)?;
        for id in 1..=self.columns.len() as TypeId {
            self.shrink_packed(id);
            self.trim_column(id);
        }
        self.capacity_hint = 0;
        self.trim_entities();
        self.sweep_readers();
        let store = &mut **self;
        store.side.shrink(&store.columns);
        self.publish();
        self.singletons.shrink();
        self.queries.shrink();
        self.touch_all();
        Ok(())
    }
}
