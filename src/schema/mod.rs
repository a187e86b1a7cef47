//! What a world knows about its types, beyond how their values are stored.

mod fields;
mod identity;
mod inheritance;

use fields::Catalog;
#[cfg(feature = "json")]
pub(crate) use fields::put_escaped;
pub(crate) use fields::{
    ContainerOps, Description, DeserializeFn, Details, Field, FieldKind, FieldSource, FieldSpec,
    Found, GetTextFn, MAX_DEPTH, MAX_FIELDS, MAX_NESTING, Member, Node, NodeId, Number, Padding,
    Parts, Place, Route, Scalar, SerializeFn, SetTextFn, Tree, Value, build_default, get_text,
    put_step, set_text,
};
pub(crate) use identity::{MAX_NAME_LEN, TypeSpec};
pub(crate) use inheritance::{Inheritance, Relative};

use crate::base::{
    Buf, Callback, CloneFn, Heap, HookFn, LessFn, RegisterFn, Result, Table, ValueOps, Why,
};
use crate::store::{Flags, Store, TypeId, Validity, invariant};

/// A type's own hooks.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hooks {
    pub(crate) on_add: Option<Callback<HookFn>>,
    pub(crate) on_remove: Option<Callback<HookFn>>,
    pub(crate) on_clone: Option<Callback<CloneFn>>,
    pub(crate) less: Option<Callback<LessFn>>,
}

/// One module's registration of a type. The first of a type's providers supplies its callbacks.
#[derive(Clone, Copy)]
pub(crate) struct Provider {
    pub(crate) key: usize,
    pub(crate) module: usize,
    pub(crate) ops: ValueOps,
    pub(crate) hooks: Hooks,
    pub(crate) register_in: Option<Callback<RegisterFn>>,
}

pub(crate) struct TypeInfo {
    /// Its module was detached.
    retired: bool,
    transient: bool,
    persistent: bool,
    /// Whether the spelling could be another type's too, and so identifies nothing.
    local: bool,
    /// While it has no name, what tells it in a save from others with the same label.
    ordinal: usize,
    /// Each ends in a zero byte, or is empty.
    name: Buf<u8>,
    spelling: Buf<u8>,
    providers: Buf<Provider>,
}

impl TypeInfo {
    /// The declared name, or nothing.
    pub(crate) fn name(&self) -> &[u8] {
        self.name.text()
    }

    /// The compiler's name, or nothing.
    pub(crate) fn spelling(&self) -> &[u8] {
        self.spelling.text()
    }

    /// The best name there is for a message.
    pub(crate) fn label(&self) -> &[u8] {
        [self.name(), self.spelling()].into_iter().find(|it| !it.is_empty()).unwrap_or(b"(unnamed)")
    }

    /// The name and the spelling, each with its zero byte, or empty.
    pub(crate) fn terminated_names(&self) -> (&[u8], &[u8]) {
        (&self.name, &self.spelling)
    }

    pub(crate) fn is_transient(&self) -> bool {
        self.transient
    }

    pub(crate) fn is_persistent(&self) -> bool {
        self.persistent
    }

    pub(crate) fn hooks(&self) -> Hooks {
        self.providers.first().map(|provider| provider.hooks).unwrap_or_default()
    }

    /// The registration that supplies its callbacks. A persistent type may have none.
    pub(crate) fn provider(&self) -> Option<Provider> {
        self.providers.first().copied()
    }

    /// The module that supplies its callbacks, or zero.
    pub(crate) fn module(&self) -> usize {
        self.providers.first().map_or(0, |provider| provider.module)
    }

    pub(crate) fn is_provided_by(&self, module: usize) -> bool {
        self.providers.iter().any(|provider| provider.module == module)
    }

    /// Whether the type goes when `module` does: no other provides it, and it is not persistent.
    pub(crate) fn goes_with(&self, module: usize) -> bool {
        let own = self.providers.iter().filter(|provider| provider.module == module).count();
        own != 0 && own == self.providers.len() && !self.persistent
    }
}

pub(crate) struct Schema {
    /// By type id, less one.
    types: Buf<TypeInfo>,
    /// Candidate types, by key address and by the hash of a name, a spelling or another fact.
    identities: Table<TypeId>,
    inheritance: Inheritance,
    catalog: Catalog,
}

impl Schema {
    pub(crate) fn new(heap: &Heap) -> Self {
        let (inheritance, catalog) = (Inheritance::new(heap), Catalog::new(heap));
        Self { types: Buf::new(heap), identities: Table::new(heap), inheritance, catalog }
    }

    #[inline(always)]
    pub(crate) fn info(&self, id: TypeId) -> &TypeInfo {
        &self.types[id as usize - 1]
    }

    #[inline(always)]
    pub(crate) fn inheritance(&self) -> &Inheritance {
        &self.inheritance
    }

    pub(crate) fn description(&self, id: TypeId) -> &Description {
        self.catalog.of(id)
    }

    /// What would register the same type in another world.
    pub(crate) fn spec_of(&self, store: &Store, id: TypeId) -> TypeSpec<'_> {
        let (info, column) = (self.info(id), store.column(id));
        let bare = Provider {
            key: 0,
            module: 0,
            ops: *column.ops(),
            hooks: Hooks::default(),
            register_in: None,
        };
        TypeSpec {
            name: info.name(),
            spelling: info.spelling(),
            mangled: &[],
            local: info.local,
            layout: column.layout(),
            transient: info.transient,
            persistent: info.persistent,
            provider: info.provider().unwrap_or(bare),
        }
    }

    /// Says how a type is saved, in place of what the same module said before.
    pub(crate) fn describe(
        &mut self,
        store: &Store,
        id: TypeId,
        (mut new, fields): (Description, &[impl FieldSource]),
        why: &mut Why,
    ) -> Result {
        let size = store.checked_column(id)?.data_size();
        new.set_fields(fields, (self.info(id).label(), size), why)?;
        self.catalog.add(id, new)
    }

    /// After this, a first `add_description` of that type cannot fail.
    pub(crate) fn prepare_description(&mut self, id: TypeId) -> Result {
        self.catalog.list_of(id)?.reserve(1)
    }

    /// As `describe`, with a description whose fields are complete.
    pub(crate) fn add_description(&mut self, id: TypeId, new: Description) -> Result {
        self.catalog.add(id, new)
    }

    /// Drops the module's registrations, once the types that go with it have no values. A type that
    /// another module provides takes that one's callbacks, and a persistent one waits without any.
    #[cold]
    pub(crate) fn forget_module(&mut self, store: &mut Store, module: usize) {
        self.catalog.forget_module(module);
        for id in 1..=self.types.len() as TypeId {
            if self.info(id).goes_with(module) {
                self.free_ordinal(id);
                let info = &mut self.types[id as usize - 1];
                info.retired = true;
                drop((info.name.take(), info.spelling.take()));
                store.retire(id);
            }
            let info = &mut self.types[id as usize - 1];
            for provider in info.providers.iter().filter(|provider| provider.module == module) {
                store.unbind_key(provider.key);
                self.identities.remove(provider.key as u64);
            }
            if info.is_provided_by(module) {
                info.providers.retain(|provider| provider.module != module);
                let bare = ValueOps::bytewise(store.column(id).ops().shape);
                store.set_ops(id, info.providers.first().map_or(bare, |next| next.ops));
            }
        }
        self.inheritance.forget_types(|id| self.types[id as usize - 1].retired);
    }

    pub(crate) fn validate(&self, store: &Store) -> Validity {
        invariant(self.types.len() == store.type_count(), "each type has a column")?;
        for (id, info) in (1..).zip(self.types.iter()) {
            let is_retired = store.column(id).flags().contains(Flags::RETIRED);
            invariant(info.retired == is_retired, "a column knows that its type is retired")?;
            let is_found = self.type_saved_as(self.saved_as(id)) == Some(id);
            invariant(is_retired || is_found, "a type is found by what a save calls it")?;
        }
        Ok(())
    }
}
