//! Side tables: what a store knows about entities and components beyond their values.
//!
//! A table that has something about a type says so in `covers`, and one that has something about an
//! entity marks it for cleanup. It hears of no others, so a world that uses none pays nothing.

mod disabled;
mod inactive;
mod links;
mod readers;

use disabled::Disabled;
use inactive::Inactive;
use links::Links;
use readers::Readers;
pub(crate) use readers::{Interest, Reader, ReaderId, Subscription};

use super::{Column, Entities, Entity, Flags, Store, TypeId, Validity, invariant};
use crate::base::{Heap, Result};

/// Takes all the bytes, or fails.
type Output<'a> = &'a mut dyn FnMut(&[u8]) -> Result;

/// The places in a save, and in the checksum's stream, at which each table may write.
#[derive(Clone, Copy)]
pub(crate) enum Section {
    /// After the entities.
    Entities,
    /// After the presence mask of a type in a block.
    Page(TypeId, usize),
    /// Written only if an entity is deactivated.
    Deactivated,
}

/// What a table needs to know of the store that it is copied into.
pub(super) struct Copying<'a> {
    pub(super) heap: &'a Heap,
    pub(super) entities: &'a Entities,
    pub(super) columns: &'a [Column],
    pub(super) keeps: &'a dyn Fn(TypeId) -> bool,
    /// If the source is another world's: by a type's id there, its id here. Readers are left out.
    pub(super) renumbering: Option<&'a [TypeId]>,
}

/// `attach`, `detach` and `erase` cannot fail, so a table makes its room beforehand.
trait SideTable {
    /// Whether it wants to hear of this type's components.
    fn covers(&self, _id: TypeId) -> bool {
        false
    }

    /// A slot of a covered type is about to be occupied. There are then at most so many.
    fn make_room(&mut self, _id: TypeId, _index: usize, _components: usize) -> Result {
        Ok(())
    }

    /// A component of a covered type has appeared, as one of so many.
    fn attach(&mut self, _id: TypeId, _index: usize, _components: usize) {}

    /// One has been removed from an entity, or else its slot has been given up.
    fn detach(&mut self, _id: TypeId, _index: usize, _removed_from: Option<Entity>) {}

    /// An entity that was marked for cleanup is going.
    fn erase(&mut self, _index: usize) {}

    /// Becomes a copy of its like in `source`, reusing memory. After a failure it is fit only for
    /// another try.
    fn copy_from(&mut self, source: &SideTables, copy: &Copying) -> Result;

    /// A load reads this back through the calls that users make, which check it.
    fn save(&self, _section: Section, _out: Output) -> Result {
        Ok(())
    }

    fn shrink(&mut self, columns: &[Column]);

    fn allocated_bytes(&self) -> usize;

    fn validate(&self, store: &Store) -> Validity;
}

pub(super) struct SideTables {
    disabled: Disabled,
    links: Links,
    inactive: Inactive,
    readers: Readers,
}

/// An array of `$result` for each table. The calls in it are direct, and so inline.
macro_rules! each_table {
    ($tables:expr, |$table:ident| $result:expr) => {{
        let SideTables { disabled, links, inactive, readers } = $tables;
        each_table!($table, $result, disabled, links, inactive, readers)
    }};
    ($table:ident, $result:expr, $($field:ident),*) => {
        [$({ let $table = $field; $result }),*]
    };
}

impl SideTables {
    pub(super) fn new(heap: &Heap) -> Self {
        Self {
            disabled: Disabled::new(heap),
            links: Links::new(heap),
            inactive: Inactive::new(heap),
            readers: Readers::new(heap),
        }
    }

    fn all(&self) -> [&dyn SideTable; 4] {
        each_table!(self, |table| table)
    }

    fn all_mut(&mut self) -> [&mut dyn SideTable; 4] {
        each_table!(self, |table| table)
    }

    pub(super) fn covers(&self, id: TypeId) -> bool {
        each_table!(self, |table| table.covers(id)).contains(&true)
    }

    #[inline(always)]
    pub(super) fn erase(&mut self, index: usize) {
        each_table!(self, |table| table.erase(index));
    }

    pub(super) fn copy_from(&mut self, source: &Self, copy: &Copying) -> Result {
        if copy.renumbering.is_none() {
            return self.all_mut().iter_mut().try_for_each(|table| table.copy_from(source, copy));
        }
        let Self { disabled, links, inactive, readers } = self;
        readers.copy_from(&Self::new(copy.heap), copy)?;
        [disabled as &mut dyn SideTable, links, inactive]
            .iter_mut()
            .try_for_each(|table| table.copy_from(source, copy))
    }

    pub(super) fn shrink(&mut self, columns: &[Column]) {
        self.all_mut().iter_mut().for_each(|table| table.shrink(columns));
    }

    /// Runs foreign code: the destructors of the values that the tables have copied.
    pub(super) fn destroy_values(&mut self) {
        self.readers.forget_copies();
    }

    pub(super) fn set_ops(&mut self, id: TypeId, column: &Column) {
        self.readers.set_ops(id, column);
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        self.all().iter().map(|table| table.allocated_bytes()).sum()
    }
}

impl Store {
    pub(super) fn make_room_for_side_data(&mut self, id: TypeId, index: usize) -> Result {
        if !self.column(id).flags.contains(Flags::SIDE_DATA) {
            return Ok(());
        }
        // Slots that are claimed may become components too.
        let components = self.column(id).len() + self.pending + 1;
        each_table!(&mut self.side, |table| table.make_room(id, index, components)?);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn attach_side_data(&mut self, id: TypeId, index: usize) {
        if self.column(id).flags.contains(Flags::SIDE_DATA) {
            let components = self.column(id).len();
            each_table!(&mut self.side, |table| table.attach(id, index, components));
        }
    }

    /// Unless it `was_seen`, the slot is only given up.
    #[inline]
    pub(super) fn detach_side_data(&mut self, id: TypeId, index: usize, was_seen: bool) {
        if self.column(id).flags.contains(Flags::SIDE_DATA) {
            let entity = was_seen.then(|| self.entities.occupant(index));
            each_table!(&mut self.side, |table| table.detach(id, index, entity));
            if !self.side.covers(id) {
                self.update_side_flag(id);
            }
        }
    }

    /// To be called when a table starts or stops covering a type.
    pub(super) fn update_side_flag(&mut self, id: TypeId) {
        self.change_flag(id, Flags::SIDE_DATA, self.side.covers(id));
        self.set_cleanup_flag(id, Flags::TRACKED, self.side.readers.covers(id));
    }

    pub(crate) fn save_side_tables(&self, section: Section, out: Output) -> Result {
        self.side.all().iter().try_for_each(|table| table.save(section, out))
    }

    pub(super) fn validate_side_tables(&self) -> Validity {
        let knows = |id| self.column(id).flags.contains(Flags::SIDE_DATA) == self.side.covers(id);
        invariant(self.type_ids().all(knows), "a type knows whether it has side data")?;
        self.side.all().iter().try_for_each(|table| table.validate(self))
    }
}
