//! Stores that nobody uses yet: filled by a copy or from a save, and then put in a world's place.
//!
//! Their methods that build or destroy values run foreign code, and are for use while the world is
//! frozen. Dropping one frees memory only: `destroy_values` comes first.

use std::mem::swap;

use super::side::Copying;
use super::{Claim, Column, Entity, Flags, SavedName, Store, StoreAccess, TypeId};
use crate::base::{Mask, Move, Result, ValueOps};

impl Store {
    /// Whether nothing is pending, and no packed array has holes.
    pub(crate) fn is_at_rest(&self) -> bool {
        self.is_idle() && !self.columns.iter().any(|column| column.packed.has_holes())
    }

    /// Adds a dormant column for each type that `model` has and this lacks.
    fn cover_types_of(&mut self, model: &Self) -> Result {
        self.columns.reserve_total(model.columns.len())?;
        let mut missing = model.columns.iter().skip(self.columns.len());
        missing.try_for_each(|column| self.add_dormant_type(column.ops, column.layout()).map(drop))
    }

    /// Gives a store without values the types of `model`, in the same order.
    pub(crate) fn take_types_of(&mut self, model: &Self) -> Result {
        self.cover_types_of(model)?;
        self.by_rank.assign(&model.by_rank)?;
        for (position, column) in self.columns.iter_mut().enumerate() {
            let original = model.columns.get(position);
            column
                .flags
                .set(Flags::DORMANT, original.is_none_or(|it| it.flags.contains(Flags::DORMANT)));
            if let Some(original) = original {
                column.rank = original.rank;
                column.set_ops(original.ops);
            }
        }
        Ok(())
    }

    /// Becomes a copy of `source`, which is at rest and has the same types or fewer, reusing memory.
    /// `keeps` chooses the types to copy. The store holds no values beforehand, nor after a failure.
    pub(crate) fn copy_from(&mut self, source: &Self, keeps: &dyn Fn(TypeId) -> bool) -> Result {
        assert!(source.is_idle() && self.singletons().next().is_none());
        let mut copy = || {
            self.columns.iter_mut().for_each(Column::clear);
            self.take_types_of(source)?;
            self.entities.copy_from(&source.entities)?;
            self.directory.copy_from(&source.directory)?;
            self.side.copy_from(
                &source.side,
                &Copying {
                    heap: self.columns.heap(),
                    entities: &self.entities,
                    columns: &self.columns,
                    keeps,
                    renumbering: None,
                },
            )?;
            (1..=self.columns.len() as TypeId).for_each(|id| self.update_side_flag(id));
            for (id, value) in source.singletons().filter(|it| keeps(it.0)) {
                let ops = source.column(id).ops;
                // SAFETY: a live singleton, and its type's own callback.
                unsafe { self.build_singleton(id, |room| ops.copy(room, value, 1)) }?;
            }
            for &id in source.by_rank.iter() {
                let (column, original) = (&mut self.columns[id as usize - 1], source.column(id));
                original.parked_pages().for_each(|block| self.directory.remove_type(block, id));
                if keeps(id) {
                    // SAFETY: the type's own callbacks. A shared borrow of a store outlasts foreign
                    // code only while that is frozen.
                    unsafe { column.copy_from(original, &self.entities, original.ops) }?;
                } else {
                    self.directory.remove_column(id, original);
                }
            }
            Ok(())
        };
        let copied = copy();
        self.publish();
        // SAFETY: after a failure, the store is fit only for that.
        copied.inspect_err(|_| unsafe { self.destroy_values() })
    }

    /// As `copy_from`, for a `source` of another world. This store gets the types of `model`, and
    /// `ids` gives its id for each of the source's, or zero. `name_of` names those without one.
    ///
    /// # Safety
    /// The two ids of a pair are of one type, and no id of `model` is in two. Each type that `keeps`
    /// chooses has a pair, which is not dormant.
    pub(crate) unsafe fn copy_across<'a>(
        &mut self,
        source: &Self,
        (model, ids): (&Self, &[TypeId]),
        keeps: &dyn Fn(TypeId) -> bool,
        name_of: &dyn Fn(TypeId) -> Option<SavedName<'a>>,
    ) -> Result {
        assert!(source.is_idle() && self.singletons().next().is_none());
        let mut copy = || {
            self.columns.iter_mut().for_each(Column::clear);
            self.directory.clear();
            self.take_types_of(model)?;
            self.entities.copy_from(&source.entities)?;
            self.entities.renumber_types(ids, name_of)?;
            let (heap, entities, columns) = (model.heap(), &self.entities, &self.columns);
            self.side.copy_from(
                &source.side,
                &Copying { heap, entities, columns, keeps, renumbering: Some(ids) },
            )?;
            (1..=self.columns.len() as TypeId).for_each(|id| self.update_side_flag(id));
            for (id, value) in source.singletons().filter(|it| keeps(it.0)) {
                let (id, ops) = (ids[id as usize], model.column(ids[id as usize]).ops);
                // SAFETY: the caller's promise, and a live singleton.
                unsafe { self.build_singleton(id, |room| ops.copy(room, value, 1)) }?;
            }
            for &id in source.by_rank.iter().filter(|&&id| keeps(id)) {
                let (original, id) = (source.column(id), ids[id as usize]);
                let column = &mut self.columns[id as usize - 1];
                // SAFETY: the caller's promise, and the borrow of the source.
                unsafe { column.copy_from(original, &self.entities, column.ops) }?;
                for (block, _) in original.live_pages() {
                    self.columns[id as usize - 1].set_crowded(block, false);
                    self.directory.add_type(block, id, &mut self.columns)?;
                }
            }
            Ok(())
        };
        let copied = copy();
        self.publish();
        // SAFETY: after a failure, the store is fit only for that.
        copied.inspect_err(|_| unsafe { self.destroy_values() })
    }

    /// The types of which it holds values, some perhaps twice.
    pub(crate) fn types_with_values(&self) -> impl Iterator<Item = TypeId> {
        let has_values = |&id: &TypeId| self.column(id).is_built && self.column(id).len() != 0;
        self.by_rank.iter().copied().filter(has_values).chain(self.singletons().map(|(id, _)| id))
    }

    /// Destroys its values, singletons last, and keeps its memory.
    ///
    /// # Safety
    /// Nothing reads those values again: the store is next dropped, or copied into.
    pub(crate) unsafe fn destroy_values(&mut self) {
        self.destroy_components();
        self.destroy_singletons();
    }

    fn destroy_components(&mut self) {
        for &id in self.by_rank.iter() {
            self.columns[id as usize - 1].destroy_values();
        }
        self.side.destroy_values();
    }

    /// Gives the entities of `pages`, which are alive, components of a type that has none. A packed
    /// type's are in the order of the first `count` of `listed`. `build` is given the column.
    ///
    /// # Safety
    /// `build` builds every live value of the column, or fails and leaves none built.
    pub(crate) unsafe fn fill_column(
        &mut self,
        id: TypeId,
        pages: impl Iterator<Item = (usize, Mask)>,
        (listed, count, sorted): (impl Iterator<Item = usize>, usize, bool),
        build: impl FnOnce(&Column) -> Result,
    ) -> Result {
        self.wake(id);
        let column = self.column_mut(id);
        assert!(column.len() == 0);
        column.is_built = false;
        if column.is_packed() {
            column.packed.replace_array(count)?;
            column.publish();
            for index in listed.take(count) {
                let entity = self.entities.at(index).expect("the entity is alive");
                // SAFETY: the slot is claimed, and the column is marked as not built.
                unsafe { self.occupy(id, index, false, Some(Claim::Held)) }?;
                let column = self.column_mut(id);
                let (_nothing_to_move, ticket) = column.append_packed(entity);
                column.tickets.release(ticket);
                self.attach_held(id, index);
            }
            self.column_mut(id).packed.sorted = sorted;
        } else {
            pages
                .into_iter()
                .try_for_each(|(block, indices)| self.attach_all(id, block, indices))?;
        }
        build(self.column(id)).map(|()| self.column_mut(id).is_built = true)
    }

    /// Does all that a replacement could fail at. `vacant` never has an entity.
    pub(crate) fn prepare_replacement(&mut self, new: &mut Self, vacant: &mut Self) -> Result {
        new.cover_types_of(self)?;
        // Destructors that run meanwhile see the same types, and the singletons.
        vacant.take_types_of(self)?;
        self.singletons.prepare_to_adopt(&new.singletons)
    }

    /// Swaps entities, components and side tables. What is known of each type stays.
    fn exchange(&mut self, other: &mut Self) {
        assert!(self.is_idle() && other.is_idle() && self.columns.len() == other.columns.len());
        let of_the_data = Flags::DORMANT | Flags::SIDE_DATA | Flags::TRACKED;
        for (new, old) in other.columns.iter_mut().zip(self.columns.iter()) {
            assert!(new.is_built || new.len() == 0);
            new.flags = new.flags & of_the_data | old.flags & !of_the_data;
            (new.ops, new.pins, new.is_built) = (old.ops, old.pins, true);
            new.packed.change_id = old.packed.change_id + u64::from(old.is_packed());
        }
        swap(&mut self.columns, &mut other.columns);
        swap(&mut self.entities, &mut other.entities);
        swap(&mut self.directory, &mut other.directory);
        swap(&mut self.by_rank, &mut other.by_rank);
        self.ranks_follow_ids = self.by_rank.is_sorted();
        swap(&mut self.side, &mut other.side);
        self.directory.forget_pages();
        self.touch_all();
        self.publish();
    }

    /// The last step of a replacement: makes the values of `new` this store's. `old` has the memory
    /// that `replace_components` took away, which goes to `new`, and is left vacant again.
    pub(crate) fn adopt(&mut self, new: &mut Self, old: &mut Self) {
        self.exchange(new);
        self.singletons.adopt(&mut new.singletons);
        swap(&mut new.singletons, &mut old.singletons);
        swap(new, old);
        // The next use of a dormant type registers it again.
        let Self { keys, columns, .. } = self;
        keys.retain(|_, bound| !columns[bound.id as usize - 1].flags.contains(Flags::DORMANT));
        self.publish();
        (1..=self.columns.len() as TypeId).for_each(|id| self.mark_owners_for_cleanup(id));
    }
}

impl StoreAccess<'_> {
    /// The first step of a replacement: puts `vacant` in the components' place, and destroys them.
    /// Their destructors see a frozen world without entities.
    pub(crate) fn replace_components(&mut self, vacant: &mut Store) {
        self.end_loops();
        self.exchange(vacant);
        self.call_out_frozen(|| vacant.destroy_components());
    }

    /// Moves all of one type's components out of `source`, each into the slot that is held for the
    /// entity which `target` gives, and attaches them.
    ///
    /// # Safety
    /// The two columns are of one type, which `mover` moves. Those slots are held and empty, and a
    /// packed array has room for them all.
    pub(crate) unsafe fn move_column_in(
        &mut self,
        id: TypeId,
        (source, column): (&mut Store, TypeId),
        mover: ValueOps,
        target: impl Fn(usize) -> Entity,
    ) {
        assert!(std::mem::replace(&mut source.column_mut(column).is_built, false));
        let column = source.column(column);
        // SAFETY: the caller's promise, and the source's values are marked as gone.
        let move_in = |index: usize| unsafe {
            let entity = target(index);
            if column.data_size() != 0 {
                let site = self.column(id).building_site(entity.index());
                self.relocate_with(mover, Move::one(column.value(index), site));
            }
            self.attach_built(id, entity);
        };
        if column.is_packed() {
            column.packed.entities().iter().map(|entity| entity.index()).for_each(move_in);
        } else {
            column.live_indices().for_each(move_in);
        }
    }
}
