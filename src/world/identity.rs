//! Registration: which descriptions, from which modules, are one and the same type.

use super::{Provider, State, TypeInfo};
use crate::entity::TypeId;
use crate::error::{Error, Quoted, Result, Why, require};
use crate::memory::{Buf, Heap, hash_bytes};
use crate::storage::{Layout, Storage};
use crate::value::Shape;
use crate::view::BoundType;

pub(crate) const MAX_NAME_LEN: usize = 65_535;

pub(crate) struct TypeSpec<'a> {
    /// Declared by the user, and the same in every build. May be empty, as may `spelling`.
    pub(crate) name: &'a [u8],
    pub(crate) spelling: &'a [u8],
    pub(crate) local: bool,
    pub(crate) layout: Layout,
    pub(crate) transient: bool,
    pub(crate) persistent: bool,
    pub(crate) provider: Provider,
}

/// A type's description, and its mangled name, which may be empty.
#[derive(Clone, Copy)]
pub(crate) struct Identity<'a> {
    spec: &'a TypeSpec<'a>,
    mangled: &'a [u8],
}

impl<'a> From<&'a TypeSpec<'a>> for Identity<'a> {
    fn from(spec: &'a TypeSpec<'a>) -> Self {
        Self { spec, mangled: &[] }
    }
}

impl<'a> From<&'a (TypeSpec<'a>, &'a [u8])> for Identity<'a> {
    fn from((spec, mangled): &'a (TypeSpec<'a>, &'a [u8])) -> Self {
        Self { spec, mangled }
    }
}

/// A fact about a type that is kept only as an entry of `identities`, under a 63-bit hash.
#[derive(Clone, Copy)]
enum Fact<'a> {
    Mangled(&'a [u8]),
    HasMangledName(TypeId),
    /// The hash of a later module's spelling, where that differs from the first's.
    AlsoSpelled(u64),
}

impl Fact<'_> {
    fn key(self) -> u64 {
        let (variant, hash) = match self {
            Self::Mangled(name) => (1, hash_bytes(name)),
            Self::HasMangledName(id) => (2, hash_bytes(&id.to_le_bytes())),
            Self::AlsoSpelled(hash) => (3, hash),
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
        } else if !matches!(self.layout, Layout::Tag | Layout::Ticketed) && ops.shape.size == 0 {
            "a type of size zero cannot choose a layout"
        } else if self.layout == Layout::Tag && !ops.is_bytewise() {
            "a type without data cannot have value callbacks"
        } else if self.persistent && !ops.is_bytewise() {
            "a persistent type must be trivially copyable"
        } else {
            return Ok(());
        };
        Err(why.because(Error::InvalidArgument, format_args!("type {}: {problem}", self.label())))
    }
}

fn terminated(heap: &Heap, text: &[u8]) -> Result<Buf<u8>> {
    let mut buf = Buf::new(heap);
    if !text.is_empty() {
        buf.reserve_total(text.len() + 1)?;
        buf.extend(text)?;
        buf.push_reserved(0);
    }
    Ok(buf)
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
            Layout::Pooled | Layout::Ticketed => "pooled",
            Layout::Packed => "packed",
            Layout::Tag => "no data",
        };
        let copying = if *bytewise { "" } else { "not " };
        write!(out, "size {size}, alignment {align}, {layout}, {copying}trivially copyable")
    }
}

impl State {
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
    fn type_called_like(&self, Identity { spec, mangled }: Identity) -> Option<TypeId> {
        if spec.local || spec.spelling.is_empty() && mangled.is_empty() {
            return None;
        }
        let fits = |&id: &TypeId| {
            let info = self.info(id);
            !info.local
                && info.ops.shape == spec.provider.ops.shape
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
    pub(crate) fn find_type<'a>(
        &self,
        identity: impl Into<Identity<'a>>,
        why: &mut Why,
    ) -> Result<Option<TypeId>> {
        let identity @ Identity { spec, .. } = identity.into();
        let by_name = self.type_named(spec.name);
        let found = self.type_provided_under(spec.provider.key).or(by_name);
        let Some(id) = found.or_else(|| self.type_called_like(identity)) else { return Ok(None) };
        let (info, ops, label) = (self.info(id), spec.provider.ops, spec.label());
        let known = Form(info.ops.shape, self.storage(id).layout, info.ops.is_bytewise());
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

    pub(crate) fn register_type<'a>(
        &mut self,
        identity: impl Into<Identity<'a>>,
        why: &mut Why,
    ) -> Result<TypeId> {
        self.register(identity.into(), why)
    }

    #[cold]
    fn register(&mut self, identity: Identity, why: &mut Why) -> Result<TypeId> {
        let Identity { spec, mangled } = identity;
        spec.check(why)?;
        let found = self.find_type(identity, why)?;
        let called_alike = found.is_some() && found == self.type_called_like(identity);
        let name = terminated(self.heap(), spec.name)?;
        self.identities.reserve(if mangled.is_empty() { 3 } else { 5 })?;
        let id = match found {
            Some(id) => id,
            None => self.add_type(spec)?,
        };
        let Provider { key, module, ops, hooks } = spec.provider;
        let info = &mut self.types[id as usize];
        if !info.providers.iter().any(|known| (known.key, known.module) == (key, module)) {
            info.providers.push(spec.provider)?;
            if info.providers.len() == 1 {
                (info.ops, info.hooks) = (ops, hooks);
                (info.transient, info.persistent) = (spec.transient, spec.persistent);
            }
            if key != 0 && !self.identities.all(key as u64).any(|&known| known == id) {
                self.identities.insert_reserved(key as u64, id);
            }
        }
        if info.name.is_empty() && !name.is_empty() {
            info.name = name;
            self.identities.insert_reserved(hash_bytes(spec.name), id);
        }
        // A type that is found by its declared name does not take on the other's compiler names.
        if !spec.local && !mangled.is_empty() && (found.is_none() || called_alike) {
            self.learn(id, Fact::Mangled(mangled));
            self.learn(id, Fact::HasMangledName(id));
            if !spec.spelling.is_empty() && self.info(id).spelling() != spec.spelling {
                self.learn(id, Fact::AlsoSpelled(hash_bytes(spec.spelling)));
            }
        }
        self.choose_paths(id);
        Ok(id)
    }

    /// Adds a type with room for its first provider.
    fn add_type(&mut self, spec: &TypeSpec) -> Result<TypeId> {
        let mut info = TypeInfo::new(self.heap(), spec.provider.ops, spec.provider.hooks);
        info.spelling = terminated(self.heap(), spec.spelling)?;
        info.local = spec.local;
        info.providers.reserve(1)?;
        let id = self.push_type(info, spec.layout)?;
        if !spec.local && !spec.spelling.is_empty() {
            self.identities.insert_reserved(hash_bytes(spec.spelling), id);
        }
        Ok(id)
    }

    /// Makes a registered key a shortcut to its type.
    pub(crate) fn bind_key(&mut self, key: usize) -> Result {
        require(key != 0, Error::NullPointer)?;
        let id = self.type_provided_under(key).ok_or(Error::UnknownType)?;
        if self.type_of_key(key).is_none() {
            let storage = self.contents.storages.start().wrapping_add(id as usize);
            let bound = BoundType { storage: Storage::view_address(storage), id };
            self.keys.insert(key as u64, bound)?;
            self.keys.spread();
            self.publish_tables();
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn type_of_key(&self, key: usize) -> Option<TypeId> {
        self.keys.get(key as u64).map(|bound| bound.id)
    }
}
