//! Readers of changes. Each follows one type, and keeps what it has yet to see of it.

mod copies;
mod marks;
mod reading;
mod removals;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use copies::Copies;
use marks::Marks;
use removals::Removals;

use super::{Copying, SideTable, SideTables};
use crate::base::{Buf, Error, Heap, PAGE, Result, Shared, require};
use crate::store::{Column, Entity, Store, StoreAccess, TypeId, Validity, invariant};

const MAX_READERS: usize = u16::MAX as usize;

/// A reader's place among a world's, from 1 up.
pub(crate) type ReaderId = u16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interest {
    /// Adds and updates.
    Changes,
    Adds,
    /// The updates made while the world was frozen, of which observers have yet to hear.
    DeferredUpdates,
    Removals,
}

#[derive(Default)]
struct Owner {
    is_gone: AtomicBool,
    /// Whether a system uses its readers, which are then rolled back with the world.
    is_simulated: AtomicBool,
}

/// Keeps some readers open. It may be closed or dropped anywhere, and the next sweep frees them.
pub(crate) struct Subscription(Shared<Owner>);

impl Subscription {
    pub(crate) fn close(&self) {
        self.0.is_gone.store(true, Relaxed);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.close();
    }
}

pub(crate) struct Reader {
    owner: Shared<Owner>,
    id: TypeId,
    interest: Interest,
    /// The reader of a base type for which this one follows a child type, or else zero.
    base: ReaderId,
    /// The next reader of its type, or zero.
    next: ReaderId,
    marks: Marks,
    removals: Removals,
    copies: Option<Copies>,
}

impl Reader {
    /// One like `self` that has nothing to see.
    fn blank(&self, column: &Column, heap: &Heap) -> Result<Self> {
        let copies =
            if self.interest == Interest::Changes { Copies::new(heap, column)? } else { None };
        let removals = Removals::new(heap, self.removals.backlog());
        Ok(Self { owner: self.owner.clone(), marks: Marks::new(heap), removals, copies, ..*self })
    }

    fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq(&*self.owner, &*other.owner)
            && (self.id, self.interest, self.base) == (other.id, other.interest, other.base)
    }

    fn sees_adds(&self) -> bool {
        matches!(self.interest, Interest::Changes | Interest::Adds)
    }

    /// `components` counts those that are on their way too.
    #[inline(always)]
    fn make_room(&mut self, block_count: usize, components: usize) -> Result {
        match self.interest {
            Interest::Removals => self.removals.make_room(components),
            _ => self.marks.cover(block_count),
        }
    }

    /// Gets ready to follow a store's components. If they `are_new` to it, it is to see them all.
    fn follow(&mut self, store: &Store, are_new: bool) -> Result {
        let column = store.column(self.id);
        self.make_room(column.page_end(), column.len() + store.pending)?;
        self.removals.note_components(column.len());
        if are_new && self.sees_adds() {
            column.live_pages().for_each(|(block, live)| self.marks.mark_all(block, live));
        }
        Ok(())
    }

    /// Runs foreign code: the destructors of its copies.
    fn forget_copies(&mut self) {
        if let Some(Copies { values, .. }) = &mut self.copies {
            values.destroy_values();
            values.clear();
        }
    }

    /// `self` is like `source`, and has no copies. It runs foreign code.
    fn copy_from(&mut self, source: &Self, copy: &Copying) -> Result {
        self.marks.clear();
        self.removals.copy_from(&source.removals)?;
        if !(copy.keeps)(self.id) {
            return Ok(());
        }
        self.marks.cover(source.marks.block_count())?;
        (0..source.marks.block_count())
            .for_each(|it| self.marks.mark_all(it, source.marks.unread_in(it, true)));
        let (Some(copies), Some(originals)) = (&mut self.copies, &source.copies) else {
            return Ok(());
        };
        copies.values.set_ops(originals.values.ops);
        // SAFETY: the type's own callbacks, and the borrow of the source.
        unsafe { copies.values.copy_from(&originals.values, copy.entities, originals.values.ops) }
    }
}

/// What is running, as far as it matters to marks and visits.
#[derive(Clone, Copy, Default)]
struct Activity {
    in_system: bool,
    in_section: bool,
    /// The commands of a system or a section are being applied.
    in_commands: bool,
}

pub(super) struct Readers {
    /// By id, less one.
    all: Buf<Option<Reader>>,
    /// Each type's first reader, or zero.
    first: Buf<ReaderId>,
    activity: Activity,
    /// Whether any may have visits or deferred marks.
    is_touched: AtomicBool,
}

impl Readers {
    pub(super) fn new(heap: &Heap) -> Self {
        Self {
            all: Buf::new(heap),
            first: Buf::new(heap),
            activity: Activity::default(),
            is_touched: false.into(),
        }
    }

    #[inline(always)]
    fn get(&self, reader: ReaderId) -> Option<&Reader> {
        self.all.get(usize::from(reader).wrapping_sub(1))?.as_ref()
    }

    #[inline(always)]
    fn get_mut(&mut self, reader: ReaderId) -> Option<&mut Reader> {
        self.all.get_mut(usize::from(reader).wrapping_sub(1))?.as_mut()
    }

    #[inline(always)]
    fn first_of(&self, id: TypeId) -> ReaderId {
        self.first.get(id as usize).copied().unwrap_or(0)
    }

    fn of_type(&self, id: TypeId) -> impl Iterator<Item = (ReaderId, &Reader)> {
        let at = |reader| Some((reader, self.get(reader)?));
        std::iter::successors(at(self.first_of(id)), move |(_, reader)| at(reader.next))
    }

    #[inline(always)]
    fn each_of_type(&mut self, id: TypeId, mut visit: impl FnMut(&mut Reader)) {
        let mut next = self.first_of(id);
        while let Some(reader) = self.get_mut(next) {
            visit(reader);
            next = reader.next;
        }
    }

    /// Lists each reader under its type, which `first` covers.
    fn relink(&mut self) {
        self.first.fill(0);
        for (position, reader) in self.all.iter_mut().enumerate() {
            if let Some(reader) = reader {
                reader.next = std::mem::replace(
                    &mut self.first[reader.id as usize],
                    position as ReaderId + 1,
                );
            }
        }
    }

    /// Gives it the places of `source`. What it had in others is gone.
    fn lay_out_like(&mut self, source: &Self) -> Result {
        self.all.truncate(source.all.len());
        self.all.grow_to(source.all.len(), || None)?;
        self.first.grow_to(source.first.len(), || 0)
    }

    /// Runs foreign code: the destructors of the copies.
    pub(super) fn forget_copies(&mut self) {
        self.all.iter_mut().flatten().for_each(Reader::forget_copies);
    }

    /// The type has other callbacks from now on.
    pub(super) fn set_ops(&mut self, id: TypeId, column: &Column) {
        self.each_of_type(id, |it| {
            it.copies.iter_mut().for_each(|it| it.values.set_ops(column.ops))
        });
    }
}

impl SideTable for Readers {
    #[inline(always)]
    fn covers(&self, id: TypeId) -> bool {
        self.first_of(id) != 0
    }

    #[inline(always)]
    fn make_room(&mut self, id: TypeId, index: usize, components: usize) -> Result {
        let mut outcome = Ok(());
        self.each_of_type(id, |it| {
            outcome = outcome.and_then(|()| it.make_room(index / PAGE + 1, components))
        });
        outcome
    }

    #[inline(always)]
    fn attach(&mut self, id: TypeId, index: usize, components: usize) {
        self.each_of_type(id, |reader| match reader.sees_adds() {
            true => reader.marks.mark(index),
            false => reader.removals.note_components(components),
        });
    }

    /// A copy with a destructor is left for `destroy_copies`.
    #[inline(always)]
    fn detach(&mut self, id: TypeId, index: usize, removed_from: Option<Entity>) {
        self.each_of_type(id, |reader| {
            if reader.interest == Interest::Removals {
                return removed_from.into_iter().for_each(|entity| reader.removals.push(entity));
            }
            reader.marks.forget(index);
            reader
                .copies
                .iter_mut()
                .filter(|it| it.values.ops.destroy.is_none())
                .for_each(|it| it.forget(index));
        });
    }

    fn copy_from(&mut self, source: &SideTables, copy: &Copying) -> Result {
        self.forget_copies();
        self.lay_out_like(&source.readers)?;
        let heap = self.all.heap().clone();
        for (place, original) in self.all.iter_mut().zip(source.readers.all.iter()) {
            place.take_if(|reader| !original.as_ref().is_some_and(|it| it.is_same_as(reader)));
            if let Some(original) = original {
                let reader = match place {
                    Some(reader) => reader,
                    None => place
                        .insert(original.blank(&copy.columns[original.id as usize - 1], &heap)?),
                };
                reader.copy_from(original, copy)?;
            }
        }
        self.relink();
        Ok(())
    }

    fn shrink(&mut self, columns: &[Column]) {
        for reader in self.all.iter_mut().flatten() {
            let column = &columns[reader.id as usize - 1];
            reader.marks.shrink(column.page_end());
            reader.removals.shrink(column.len());
            reader.copies.iter_mut().for_each(|it| it.values.shrink());
        }
    }

    fn allocated_bytes(&self) -> usize {
        let bytes = |it: &Reader| {
            it.marks.allocated_bytes()
                + it.removals.allocated_bytes()
                + it.copies.as_ref().map_or(0, Copies::allocated_bytes)
        };
        self.all.allocated_bytes()
            + self.first.allocated_bytes()
            + self.all.iter().flatten().map(bytes).sum::<usize>()
    }

    fn validate(&self, store: &Store) -> Validity {
        for (number, reader) in
            (1..=ReaderId::MAX).zip(self.all.iter()).filter_map(|(n, it)| Some((n, it.as_ref()?)))
        {
            let column = store.column(reader.id);
            invariant(self.of_type(reader.id).any(|(it, _)| it == number), "a reader is listed")?;
            let has_room = match reader.interest {
                Interest::Removals => reader.removals.has_room(column.len()),
                _ => reader.marks.block_count() >= column.page_end(),
            };
            invariant(has_room, "a reader has room for what may happen to its type")?;
            for block in 0..reader.marks.block_count() {
                let unread = reader.marks.unread_in(block, true);
                invariant(
                    (unread & !column.live_in(block)).is_empty(),
                    "only a component is unread",
                )?;
                let is_listed = reader.marks.candidates(block / 64) >> (block % 64) & 1 != 0;
                invariant(is_listed || unread.is_empty(), "a block with marks is listed")?;
            }
            if let Some(Copies { values, .. }) = &reader.copies {
                values.validate()?;
                let fits = |(block, live): (usize, crate::base::Mask)| {
                    (live & !column.occupied_in(block)).is_empty()
                };
                invariant(values.live_pages().all(fits), "a copy is of a component")?;
            }
        }
        Ok(())
    }
}

impl Store {
    pub(crate) fn subscribe(&self) -> Result<Subscription> {
        let is_simulated = self.side.readers.activity.in_system.into();
        Shared::new(self.heap(), Owner { is_simulated, ..Owner::default() }).map(Subscription)
    }

    /// `backlog` is for a reader of removals.
    pub(crate) fn add_reader(
        &mut self,
        owner: &Subscription,
        id: TypeId,
        interest: Interest,
        backlog: usize,
    ) -> Result<ReaderId> {
        let (marks, removals) = (Marks::new(self.heap()), Removals::new(self.heap(), backlog));
        self.add_like(Reader {
            owner: owner.0.clone(),
            id,
            interest,
            base: 0,
            next: 0,
            marks,
            removals,
            copies: None,
        })
    }

    fn add_like(&mut self, model: Reader) -> Result<ReaderId> {
        let (id, mut reader) =
            (model.id, model.blank(self.checked_column(model.id)?, self.heap())?);
        reader.follow(self, true)?;
        let Readers { all, first, .. } = &mut self.side.readers;
        let position = all.iter().position(Option::is_none).unwrap_or(all.len());
        require(position < MAX_READERS, Error::Limit)?;
        first.grow_to(id as usize + 1, || 0)?;
        all.grow_to(position + 1, || None)?;
        reader.next = std::mem::replace(&mut first[id as usize], position as ReaderId + 1);
        all[position] = Some(reader);
        self.update_side_flag(id);
        Ok(position as ReaderId + 1)
    }

    /// Has each reader of the adds or changes of `base` follow `child` too.
    pub(crate) fn extend_readers(&mut self, base: TypeId, child: TypeId) -> Result {
        let mut next = self.side.readers.first_of(base);
        while let Some(reader) = self.side.readers.get(next) {
            let number = std::mem::replace(&mut next, reader.next);
            if reader.sees_adds() && reader.base == 0 && self.reader_for(number, child).is_none() {
                let (marks, removals) = (Marks::new(self.heap()), Removals::new(self.heap(), 0));
                let owner = reader.owner.clone();
                self.add_like(Reader {
                    owner,
                    id: child,
                    base: number,
                    marks,
                    removals,
                    copies: None,
                    ..*reader
                })?;
            }
        }
        Ok(())
    }

    /// Gives a store that is to replace `old` the same readers. Those of the simulation keep what it has
    /// of them. To the others all its components are new, and the old ones are removed, except where
    /// it `continues` the old world and has them too. It runs foreign code.
    pub(crate) fn take_readers_of(&mut self, old: &Self, continues: bool) -> Result {
        let (heap, live) = (old.heap(), &old.side.readers.all);
        for (position, place) in self.side.readers.all.iter_mut().enumerate() {
            let current = live.get(position).and_then(Option::as_ref);
            let stays = |it: &Reader| {
                it.owner.is_simulated.load(Relaxed) && current.is_some_and(|now| now.is_same_as(it))
            };
            place.take_if(|it| !stays(it)).iter_mut().for_each(Reader::forget_copies);
        }
        self.side.readers.lay_out_like(&old.side.readers)?;
        for (position, current) in
            live.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)))
        {
            let (id, kept) = (current.id, self.side.readers.all[position].take());
            let is_new = kept.is_none();
            let mut reader = kept.map_or_else(|| current.blank(old.column(id), heap), Ok)?;
            // The module whose callbacks it had at the snapshot may have gone.
            reader.copies.iter_mut().for_each(|it| it.values.set_ops(old.column(id).ops));
            let mut outcome = Ok(());
            if is_new && reader.interest == Interest::Removals {
                let stays = |&entity: &Entity| continues && self.column(id).get(entity).is_some();
                let removals = &mut reader.removals;
                outcome = removals
                    .copy_from(&current.removals)
                    .and_then(|()| removals.make_room(old.column(id).len()));
                let owners =
                    old.column(id).live_indices().filter_map(|index| old.entities.at(index));
                owners.filter(|it| outcome.is_ok() && !stays(it)).for_each(|it| removals.push(it));
            }
            outcome = outcome.and_then(|()| reader.follow(self, is_new));
            self.side.readers.all[position] = Some(reader);
            outcome?;
        }
        self.side.readers.relink();
        (1..=self.columns.len() as TypeId).for_each(|id| self.update_side_flag(id));
        Ok(())
    }
}

impl StoreAccess<'_> {
    /// Frees the readers whose subscription is closed. It never allocates.
    pub(crate) fn sweep_readers(&mut self) {
        for position in 0..self.side.readers.all.len() {
            let readers = &mut self.side.readers;
            if let Some(mut gone) =
                readers.all[position].take_if(|it| it.owner.is_gone.load(Relaxed))
            {
                readers.relink();
                self.update_side_flag(gone.id);
                self.call_out_frozen(|| gone.forget_copies());
            }
        }
        let Readers { all, first, .. } = &mut self.side.readers;
        if all.iter().all(Option::is_none) {
            drop((all.take(), first.take()));
        }
    }

    /// Destroys the readers' copies of a component that has been detached, and is held.
    #[cold]
    pub(in crate::store) fn destroy_copies(&mut self, id: TypeId, index: usize) {
        let mut next = self.side.readers.first_of(id);
        while let Some(reader) = self.side.readers.get(next) {
            let number = std::mem::replace(&mut next, reader.next);
            self.with_copies(number, |copies, _| copies.forget(index));
        }
    }

    /// Runs `work` on a reader's copies, if it has those. Their callbacks find the world frozen.
    #[inline(always)]
    fn with_copies<R>(
        &mut self,
        number: ReaderId,
        work: impl FnOnce(&mut Copies, &Store) -> R,
    ) -> Option<R> {
        let mut copies = self.side.readers.get_mut(number)?.copies.take()?;
        let result = match copies.values.ops.is_bytewise() {
            true => work(&mut copies, self),
            false => self.read_frozen(|store| work(&mut copies, store)),
        };
        self.side.readers.get_mut(number).expect("a frozen world keeps its readers").copies =
            Some(copies);
        Some(result)
    }
}
