//! The rules of changing a world: one insertion, one erase, and what hangs on them.
//!
//! Methods of [`State`] never run foreign code. Methods of [`Editor`] may, and afterwards assume
//! only what they have claimed or pinned.

mod batch;
mod changes;
mod destroy;
mod erase;
mod fields;
mod hierarchy;
mod insert;
mod observers;
mod replace;
mod sources;
mod weak;

pub(crate) use batch::Batch;
pub(crate) use changes::BoundTerms;
use destroy::PutOff;
pub(crate) use fields::{FieldInfo, FieldPath, Given, SINGLETON};
pub(crate) use insert::{MAX_SPAWN_TYPES, Target};
pub(crate) use observers::ObserverSpec;
use observers::Observers;
use weak::WeakReferences;
pub(crate) use weak::{WeakList, WeakTarget};

use crate::base::{Access, Callback, Error, Heap, LessFn, Quoted, Result, Why, layer, require};
use crate::query::Cache;
use crate::schema::{Description, FieldSource, Schema, TypeInfo, TypeSpec};
use crate::store::{Original, Store, StoreAccess, TypeId, Validity};

pub(crate) type Editor<'a> = Access<'a, State>;

/// cbindgen:ignore
#[repr(C)]
pub(crate) struct State {
    store: Store,
    /// Clears in progress. They refuse creates and adds, so that they come to an end.
    clearing: usize,
    schema: Schema,
    observers: Observers,
    weak: WeakReferences,
    put_off: PutOff,
    cache: Cache,
}

layer!(State, store: Store);

impl State {
    pub(crate) fn new(store: Store) -> Self {
        let heap: &Heap = store.heap();
        let (schema, observers) = (Schema::new(heap), Observers::new(heap));
        let (weak, put_off) = (WeakReferences::new(heap), PutOff::new(heap));
        Self { store, clearing: 0, schema, observers, weak, put_off, cache: Cache::new() }
    }

    #[inline(always)]
    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    #[inline(always)]
    pub(crate) fn cache(&self) -> &Cache {
        &self.cache
    }

    #[inline(always)]
    pub(crate) fn info(&self, id: TypeId) -> &TypeInfo {
        self.schema.info(id)
    }

    pub(crate) fn label(&self, id: TypeId) -> Quoted<'_> {
        Quoted(self.info(id).label())
    }

    pub(crate) fn register_type(&mut self, spec: &TypeSpec, why: &mut Why) -> Result<TypeId> {
        self.cache.unbind_keys();
        self.schema.register(&mut self.store, spec, why).inspect(|&id| self.update_hook_flags(id))
    }

    pub(crate) fn bind_key(&mut self, key: usize) -> Result {
        self.schema.bind_key(&mut self.store, key)
    }

    /// # Safety
    /// The description's callbacks do what the C header says of them, to values of this type.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn describe(
        &mut self,
        id: TypeId,
        description: (Description, &[impl FieldSource]),
        why: &mut Why,
    ) -> Result {
        self.schema.describe(&self.store, id, description, why)
    }

    /// Registers a type that the world lacks with a description whose fields are complete, or does
    /// neither.
    ///
    /// # Safety
    /// As for `describe`.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn register_described(
        &mut self,
        spec: &TypeSpec,
        description: Description,
        why: &mut Why,
    ) -> Result<TypeId> {
        self.schema.prepare_description(self.type_count() as TypeId + 1)?;
        let id = self.register_type(spec, why)?;
        self.schema.add_description(id, description).map(|()| id)
    }

    pub(crate) fn add_child_type(
        &mut self,
        types: (TypeId, TypeId),
        offset: usize,
        why: &mut Why,
    ) -> Result {
        self.schema.check_child_type(&self.store, types, offset, why)?;
        // If the link then fails, these readers only go unread.
        self.extend_readers(types.0, types.1)?;
        self.schema.add_child_type(&self.store, types, offset, why)?;
        self.store.note_change();
        Ok(())
    }

    /// Drops a module's registrations, once `remove_module_values` has run.
    pub(crate) fn forget_module(&mut self, module: usize) {
        self.cache.unbind_keys();
        self.schema.forget_module(&mut self.store, module);
        (1..=self.type_count() as TypeId).for_each(|id| self.update_hook_flags(id));
        self.store.touch_all();
        self.store.end_loops();
    }

    #[inline(always)]
    fn check_not_clearing(&self) -> Result {
        require(self.clearing == 0, Error::Busy)
    }

    /// While it is set, creates, adds, snapshots and loads are refused. It nests.
    pub(crate) fn set_clearing(&mut self, clearing: bool) {
        if clearing {
            self.clearing += 1
        } else {
            self.clearing -= 1
        }
        self.store.set_pending(clearing);
    }

    pub(crate) fn reserve_singleton(&mut self, id: TypeId) -> Result<*mut u8> {
        self.checked_column(id)?;
        require(self.singleton(id).is_err(), Error::AlreadyPresent)?;
        self.check_not_clearing()?;
        self.store.reserve_singleton(id)
    }

    pub(crate) fn validate(&self) -> Validity {
        self.store.validate(self.clearing)?;
        self.schema.validate(&self.store)?;
        self.validate_observers()?;
        self.validate_weak_references()
    }
}

impl Editor<'_> {
    #[inline(always)]
    pub(crate) fn store(&mut self) -> StoreAccess<'_> {
        self.below()
    }

    pub(crate) fn add_singleton(&mut self, id: TypeId, original: Original) -> Result<*mut u8> {
        self.checked_column(id)?.ops().check_copy_of(original.address())?;
        self.reserve_singleton(id)?;
        self.store().fill_singleton(id, original)
    }

    /// Sorts by `less`, or else by the type's own comparator.
    pub(crate) fn sort(&mut self, id: TypeId, less: Option<Callback<LessFn>>) -> Result {
        self.check_reorderable(id)?;
        let less = less.or(self.info(id).hooks().less).ok_or(Error::NullPointer)?;
        self.store().sort(id, less)
    }

    /// Sorts a type that has a comparator of its own, unless it is pinned.
    pub(crate) fn sort_by_own_order(&mut self, id: TypeId) -> Result {
        let is_due = self.check_reorderable(id).is_ok() && self.info(id).hooks().less.is_some();
        if is_due { self.sort(id, None) } else { Ok(()) }
    }

    /// Runs `work` on each type that may have values, in the order of their registration.
    pub(crate) fn each_type(
        &mut self,
        mut work: impl FnMut(&mut Self, TypeId) -> Result,
    ) -> Result {
        let mut outcome = Ok(());
        for rank in 0..self.by_rank().len() {
            outcome = outcome.and(work(self, self.by_rank()[rank]));
        }
        outcome
    }

    /// Gives back the memory that is not in use. Only packed values move.
    pub(crate) fn shrink(&mut self) -> Result {
        self.store().shrink()?;
        self.cache.clear();
        self.detach_observers(|_, _| false);
        self.shrink_weak_references();
        self.observers.shrink();
        Ok(())
    }
}
