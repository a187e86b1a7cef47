//! Registration: which descriptions, from which modules, are one and the same type.

use super::{Provider, Schema, TypeInfo};
use crate::base::{Buf, Comparison, Error, Heap, Quoted, Result, Shape, Why, hash_bytes, require};
use crate::store::{Flags, Layout, SavedName, Store, TypeId};

pub(crate) const MAX_NAME_LEN: usize = 65_535;

pub(crate) struct TypeSpec<'a> {
    /// Declared by the user, and the same in every build. May be empty, as may the other two.
    pub(crate) name: &'a [u8],
    pub(crate) spelling: &'a [u8],
    /// Its name for the linker.
    pub(crate) mangled: &'a [u8],
    pub(crate) local: bool,
    pub(crate) layout: Layout,
    pub(crate) transient: bool,
    pub(crate) persistent: bool,
    pub(crate) provider: Provider,
}

/// A fact about a type that is kept only as an entry of `identities`, under a 63-bit hash.
#[derive(Clone, Copy)]
enum Fact<'a> {
    Mangled(&'a [u8]),
    HasMangledName(TypeId),
    /// The hash of a later module's spelling, where that differs from the first's.
    AlsoSpelled(u64),
    /// The label and the ordinal of a type without a name.
    Nameless(&'a [u8], usize),
    /// Its entry is no type, but an ordinal below which this label has none free.
    FreeOrdinal(&'a [u8]),
}

impl Fact<'_> {
    fn key(self) -> u64 {
        let (variant, hash) = match self {
            Self::Mangled(name) => (1, hash_bytes(name)),
            Self::HasMangledName(id) => (2, hash_bytes(&id.to_le_bytes())),
            Self::AlsoSpelled(hash) => (3, hash),
            Self::Nameless(label, ordinal) => {
                (4, hash_bytes(label) ^ hash_bytes(&ordinal.to_le_bytes()) << 1)
            }
            Self::FreeOrdinal(label) => (5, hash_bytes(label)),
        };
        hash ^ (variant << 1)
    }
}

impl TypeSpec<'_> {
    fn label(&self) -> Quoted<'_> {
        Quoted(if self.name.is_empty() { self.spelling } else { self.name })
    }

    fn check(&self, why: &mut Why) -> Result {
        let Provider { ops, hooks, .. } = self.provider;
        let problem = if self.layout == Layout::Packed && !ops.is_movable() {
            "a packed type that is not trivially copyable needs a move callback"
        } else if self.layout != Layout::Packed && hooks.less.is_some() {
            "a sorted type must be packed"
        } else if self.layout != Layout::Tag && ops.shape.size == 0 {
            "a type of size zero cannot choose a layout"
        } else if self.layout == Layout::Tag && !ops.is_bytewise() {
            "a type without data cannot have value callbacks"
        } else if ops.comparison.is_some() && !ops.is_copyable() {
            "a type whose changes are found by comparing must be copyable"
        } else if matches!(ops.comparison, Some(Comparison::Bytes(_))) && !ops.is_bytewise() {
            "a type that is not trivially copyable needs `equal` for its changes to be found"
        } else if self.persistent && !ops.is_bytewise() {
            "a persistent type must be trivially copyable"
        } else {
            return Ok(());
        };
        Err(why.because(Error::InvalidArgument, format_args!("type {}: {problem}", self.label())))
    }
}

fn terminated(heap: &Heap, text: &[u8]) -> Result<Buf<u8>> {
    if text.is_empty() { Ok(Buf::new(heap)) } else { Buf::terminated(heap, text) }
}

/// All that two registrations of one type must agree on.
#[derive(PartialEq)]
struct Form(Shape, Layout, bool);

impl std::fmt::Display for Form {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self(Shape { size, align }, layout, bytewise) = self;
        let layout = match layout {
            Layout::Auto => "automatic",
            Layout::Indexed => "indexed",
            Layout::Pooled => "pooled",
            Layout::Packed => "packed",
            Layout::Tag => "no data",
        };
        let copying = if *bytewise { "" } else { "not " };
        write!(out, "size {size}, alignment {align}, {layout}, {copying}trivially copyable")
    }
}

impl Schema {
    fn candidates(&self, key: u64) -> impl Iterator<Item = TypeId> {
        self.identities.all(key).copied().filter(|&id| !self.info(id).retired)
    }

    pub(crate) fn type_named(&self, name: &[u8]) -> Option<TypeId> {
        let named = |&id: &TypeId| !name.is_empty() && self.info(id).name() == name;
        self.candidates(hash_bytes(name)).find(named)
    }

    fn type_provided_under(&self, key: usize) -> Option<TypeId> {
        let provides = |&id: &TypeId| self.info(id).providers.iter().any(|it| it.key == key);
        self.candidates(key as u64).find(provides)
    }

    /// Whether the type is a different one of the same module.
    fn is_sibling(&self, id: TypeId, new: &Provider) -> bool {
        let differs = |it: &Provider| it.key != 0 && it.key != new.key && it.module == new.module;
        new.key != 0 && self.info(id).providers.iter().any(differs)
    }

    fn knows(&self, id: TypeId, fact: Fact) -> bool {
        self.identities.all(fact.key()).any(|&known| known == id)
    }

    /// There must be room in `identities`.
    fn learn(&mut self, id: TypeId, fact: Fact) {
        if !self.knows(id, fact) {
            self.identities.insert_reserved(fact.key(), id);
        }
    }

    /// Another module's type that the compiler calls the same. Mangled names decide where both
    /// have one, since a compiler spells one type in several ways, and several types in one.
    fn type_called_like(&self, store: &Store, spec: &TypeSpec) -> Option<TypeId> {
        let mangled = spec.mangled;
        if spec.local || spec.spelling.is_empty() && mangled.is_empty() {
            return None;
        }
        let fits = |&id: &TypeId| {
            let info = self.info(id);
            !info.local
                && store.column(id).ops().shape == spec.provider.ops.shape
                && (spec.name.is_empty() || info.name().is_empty())
                && !self.is_sibling(id, &spec.provider)
        };
        if !mangled.is_empty()
            && let Some(id) = self.candidates(Fact::Mangled(mangled).key()).filter(fits).min()
        {
            return Some(id);
        }
        let hash = hash_bytes(spec.spelling);
        self.candidates(hash)
            .filter(|&id| self.info(id).spelling() == spec.spelling)
            .chain(self.candidates(Fact::AlsoSpelled(hash).key()))
            .filter(|&id| mangled.is_empty() || !self.knows(id, Fact::HasMangledName(id)))
            .filter(fits)
            .min()
    }

    /// The type described, if the world has it; an error if the description clashes with one.
    pub(crate) fn find_type(
        &self,
        store: &Store,
        spec: &TypeSpec,
        why: &mut Why,
    ) -> Result<Option<TypeId>> {
        let by_name = self.type_named(spec.name);
        let found = self.type_provided_under(spec.provider.key).or(by_name);
        let Some(id) = found.or_else(|| self.type_called_like(store, spec)) else {
            return Ok(None);
        };
        let (info, ops, label) = (self.info(id), spec.provider.ops, spec.label());
        let column = store.column(id);
        let known = Form(column.ops().shape, column.layout(), column.ops().is_bytewise());
        let given = Form(ops.shape, spec.layout, ops.is_bytewise());
        let explanation = if known != given {
            format_args!("type {label} is registered as ({known}), not as ({given})")
        } else if by_name.is_some_and(|named| named != id) || self.is_sibling(id, &spec.provider) {
            format_args!("the name {label} belongs to another type")
        } else if by_name.is_none() && !spec.name.is_empty() && !info.name().is_empty() {
            format_args!("type {} cannot be renamed to {label}", Quoted(info.name()))
        } else {
            return Ok(Some(id));
        };
        Err(why.because(Error::Conflict, explanation))
    }

    #[cold]
    pub(crate) fn register(
        &mut self,
        store: &mut Store,
        spec: &TypeSpec,
        why: &mut Why,
    ) -> Result<TypeId> {
        spec.check(why)?;
        let found = self.find_type(store, spec, why)?;
        let called_alike = found.is_some() && found == self.type_called_like(store, spec);
        let name = terminated(store.heap(), spec.name)?;
        self.identities.reserve(if spec.mangled.is_empty() { 4 } else { 6 })?;
        let id = match found {
            Some(id) => id,
            None => self.add_type(store, spec)?,
        };
        let Provider { key, module, ops, .. } = spec.provider;
        let info = &mut self.types[id as usize - 1];
        if !info.providers.iter().any(|known| (known.key, known.module) == (key, module)) {
            info.providers.push(spec.provider)?;
            if info.providers.len() == 1 {
                store.set_ops(id, ops);
                (info.transient, info.persistent) = (spec.transient, spec.persistent);
            }
            if key != 0 && !self.identities.all(key as u64).any(|&known| known == id) {
                self.identities.insert_reserved(key as u64, id);
            }
        }
        if info.name.is_empty() && !name.is_empty() {
            if found.is_some() {
                self.free_ordinal(id);
            }
            self.types[id as usize - 1].name = name;
            self.identities.insert_reserved(hash_bytes(spec.name), id);
        }
        // A type that is found by its declared name does not take on the other's compiler names.
        if !spec.local && !spec.mangled.is_empty() && (found.is_none() || called_alike) {
            self.learn(id, Fact::Mangled(spec.mangled));
            self.learn(id, Fact::HasMangledName(id));
            if !spec.spelling.is_empty() && self.info(id).spelling() != spec.spelling {
                self.learn(id, Fact::AlsoSpelled(hash_bytes(spec.spelling)));
            }
        }
        store.wake(id);
        self.resolve_awaited(store);
        Ok(id)
    }

    /// Adds a type with room for its first provider.
    fn add_type(&mut self, store: &mut Store, spec: &TypeSpec) -> Result<TypeId> {
        let heap = store.heap();
        let mut info = TypeInfo {
            retired: false,
            transient: false,
            persistent: false,
            local: spec.local,
            ordinal: 0,
            name: Buf::new(heap),
            spelling: terminated(heap, spec.spelling)?,
            providers: Buf::new(heap),
        };
        info.providers.reserve(1)?;
        self.types.reserve(1)?;
        let id = store.add_type(spec.provider.ops, spec.layout)?;
        if !spec.local && !spec.spelling.is_empty() {
            self.identities.insert_reserved(hash_bytes(spec.spelling), id);
        }
        if spec.name.is_empty() {
            info.ordinal = self.take_ordinal(store, info.label());
            self.identities.insert_reserved(Fact::Nameless(info.label(), info.ordinal).key(), id);
        }
        self.types.push_reserved(info);
        Ok(id)
    }

    /// The lowest ordinal that no type with this label has, other than a dormant one, which then gets
    /// another. There must be room in `identities`.
    fn take_ordinal(&mut self, store: &Store, label: &[u8]) -> usize {
        let key = Fact::FreeOrdinal(label).key();
        let first = self.identities.remove(key).unwrap_or(0) as usize;
        let holder = |ordinal| self.type_saved_as(SavedName { label, ordinal: Some(ordinal) });
        let is_dormant = |id| store.column(id).flags().contains(Flags::DORMANT);
        let ordinal = (first..usize::MAX)
            .find(|&it| holder(it).is_none_or(is_dormant))
            .expect("some is free");
        if let Some(id) = holder(ordinal) {
            let next =
                (ordinal..usize::MAX).find(|&it| holder(it).is_none()).expect("some is free");
            self.identities.remove_where(Fact::Nameless(label, ordinal).key(), |&it| it == id);
            self.identities.insert_reserved(Fact::Nameless(label, next).key(), id);
            self.types[id as usize - 1].ordinal = next;
        }
        if ordinal != 0 {
            self.identities.insert_reserved(key, ordinal as u32);
        }
        ordinal
    }

    /// Lets new types have the ordinals of those that a restore has made dormant.
    pub(crate) fn offer_ordinals(&mut self, store: &Store) {
        if store.by_rank().len() != store.type_count() {
            store
                .type_ids()
                .filter(|&id| store.column(id).flags().contains(Flags::DORMANT))
                .for_each(|id| self.offer_ordinal(id));
        }
    }

    fn offer_ordinal(&mut self, id: TypeId) {
        let info = &self.types[id as usize - 1];
        if info.name.is_empty()
            && let Some(free) = self.identities.get_mut(Fact::FreeOrdinal(info.label()).key())
        {
            *free = (*free).min(info.ordinal as u32);
        }
    }

    /// For a type that is about to be named or retired.
    pub(super) fn free_ordinal(&mut self, id: TypeId) {
        let info = &self.types[id as usize - 1];
        if info.name.is_empty() {
            self.identities
                .remove_where(Fact::Nameless(info.label(), info.ordinal).key(), |&it| it == id);
        }
        self.offer_ordinal(id);
    }

    pub(crate) fn saved_as(&self, id: TypeId) -> SavedName<'_> {
        let info = self.info(id);
        SavedName { label: info.label(), ordinal: info.name.is_empty().then_some(info.ordinal) }
    }

    pub(crate) fn type_saved_as(&self, saved: SavedName) -> Option<TypeId> {
        let Some(ordinal) = saved.ordinal else { return self.type_named(saved.label) };
        self.candidates(Fact::Nameless(saved.label, ordinal).key())
            .find(|&id| self.saved_as(id) == saved)
    }

    /// Gives the kinds of a loaded save the types that have been registered since.
    pub(crate) fn resolve_awaited(&self, store: &mut Store) {
        store.entities_mut().resolve_awaited(|saved| self.type_saved_as(saved));
    }

    /// Makes a registered key a shortcut to its type.
    pub(crate) fn bind_key(&self, store: &mut Store, key: usize) -> Result {
        require(key != 0, Error::NullPointer)?;
        let id = self.type_provided_under(key).ok_or(Error::UnknownType)?;
        store.wake(id);
        store.bind_key(key, id)
    }
}
