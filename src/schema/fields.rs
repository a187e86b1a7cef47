//! What modules have said about how their types are saved.

mod build;
mod container;
mod defined;
mod flatten;
mod kind;
mod notation;
mod number;
mod path;
mod place;
mod tree;
mod value;

use std::ffi::c_void;

use build::Builder;
pub(crate) use build::{Details, FieldSource, FieldSpec, MAX_NESTING};
pub(crate) use container::{ContainerOps, GetTextFn, SetTextFn};
use defined::Definition;
pub(crate) use defined::{get_text, set_text};
pub(crate) use flatten::{Field, FlatList};
pub(crate) use kind::FieldKind;
#[cfg(feature = "json")]
pub(crate) use notation::put_escaped;
pub(crate) use number::{Number, Scalar};
pub(crate) use path::{Found, Route, put_step};
pub(crate) use place::Place;
pub(crate) use tree::{MAX_DEPTH, Member, Node, NodeId, Tree};
pub(crate) use value::{Parts, Value};

use super::TypeInfo;
use crate::base::{
    Boxed, Buf, FindPaddingFn, Heap, MoveFn, Result, ValueDesc, ValueOps, Why, callback_result,
};
use crate::store::{Entity, TypeId};

pub(crate) const MAX_FIELDS: usize = 65_535;

/// Raw memory, user data.
pub(crate) type ConstructFn = unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32;
/// Value, `ValueWriter`, user data.
pub(crate) type SerializeFn = unsafe extern "C" fn(*const c_void, *mut c_void, *mut c_void) -> i32;
/// Value, `ValueReader`, user data.
pub(crate) type DeserializeFn = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void) -> i32;
/// Bytes, user data.
pub(crate) type ClearFn = unsafe extern "C" fn(*mut c_void, *mut c_void);
/// Saved handle, context.
pub(crate) type MapFn = unsafe extern "C" fn(u64, *mut c_void) -> u64;
/// Value, map, the map's context, user data.
pub(crate) type RemapFn =
    unsafe extern "C" fn(*mut c_void, Option<MapFn>, *mut c_void, *mut c_void) -> i32;

#[derive(Clone, Copy)]
pub(crate) enum Padding {
    Unknown,
    None,
    FoundBy(FindPaddingFn),
    ClearedBy(ClearFn),
    /// As `ClearedBy` for the checksum. A save keeps every byte, in case the callback is wrong.
    Doubtful(ClearFn),
}

impl Padding {
    /// For a description from the headers of release 0.1.0. Those of C++ relied on a builtin that
    /// GCC gets wrong after an array of more than 64 bytes.
    pub(crate) fn of_first_release(self, info: &TypeInfo, size: usize) -> Self {
        let is_at_risk = !info.spelling().is_empty() && size > 64;
        match self {
            Self::ClearedBy(clear) if is_at_risk => Self::Doubtful(clear),
            _ => self,
        }
    }
}

/// Builds the value that a type starts with: by its constructor, or else as zeros.
///
/// # Safety
/// `site` is room for `size` bytes of that type, which is bytewise if it has no constructor.
#[allow(unsafe_code)]
pub(crate) unsafe fn build_default(
    construct: Option<ConstructFn>,
    user: *mut c_void,
    site: *mut u8,
    size: usize,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe {
        match construct {
            Some(construct) => callback_result(construct(site.cast(), user))?,
            None => site.write_bytes(0, size),
        }
    }
    Ok(())
}

pub(crate) struct Description {
    pub(crate) module: usize,
    pub(crate) tree: Tree,
    pub(crate) fields: FlatList,
    /// Whether all zeros is no default value of the type, although it has no `construct`.
    pub(crate) lacks_default: bool,
    /// There if the type is known only from a save.
    pub(crate) definition: Option<Boxed<Definition>>,
    pub(crate) padding: Padding,
    pub(crate) clear_unused: Option<ClearFn>,
    pub(crate) remap: Option<RemapFn>,
    pub(crate) construct: Option<ConstructFn>,
    pub(crate) serialize: Option<SerializeFn>,
    pub(crate) deserialize: Option<DeserializeFn>,
    pub(crate) relocate: Option<MoveFn>,
    pub(crate) user: *mut c_void,
}

impl Description {
    /// One that says nothing.
    pub(crate) fn new(heap: &Heap) -> Self {
        Self {
            module: 0,
            tree: Tree::new(heap),
            fields: FlatList::new(heap),
            lacks_default: false,
            definition: None,
            padding: Padding::Unknown,
            clear_unused: None,
            remap: None,
            construct: None,
            serialize: None,
            deserialize: None,
            relocate: None,
            user: std::ptr::null_mut(),
        }
    }

    /// `size` is the number of the type's bytes that mean something.
    pub(super) fn set_fields(
        &mut self,
        fields: &[impl FieldSource],
        (label, size): (&[u8], usize),
        why: &mut Why,
    ) -> Result {
        self.tree.user = self.user;
        Builder::build(&mut self.tree, fields, (label, size), why)?;
        let tree = &self.tree;
        // A struct inside a container is in no flat list, and must be checked all the same.
        for part in
            tree.nodes.iter().filter(|it| it.kind.is_container()).flat_map(|it| tree.members(it))
        {
            let part = tree.node(part.node);
            let part =
                if part.kind == FieldKind::Array { tree.node(tree.element(part)) } else { part };
            if part.kind == FieldKind::Struct {
                FlatList::of(tree, part, label, why)?;
            }
        }
        self.flatten(label, why)
    }

    /// Makes the flat list of a tree that is complete.
    pub(crate) fn flatten(&mut self, label: &[u8], why: &mut Why) -> Result {
        if let Some(root) = self.tree.nodes.last() {
            self.fields = FlatList::of(&self.tree, root, label, why)?;
        }
        Ok(())
    }

    /// The same, for another world.
    pub(crate) fn copy(&self, heap: &Heap, label: &[u8], why: &mut Why) -> Result<Self> {
        let mut copy = Self {
            tree: self.tree.copy(heap)?,
            fields: FlatList::new(heap),
            definition: None,
            ..*self
        };
        copy.flatten(label, why).map(|()| copy)
    }

    /// A whole value, if the type has fields.
    ///
    /// # Safety
    /// `value` is a built one of the type that it describes, which nothing changes meanwhile.
    #[allow(unsafe_code)]
    #[inline]
    pub(crate) unsafe fn value(&self, value: *const u8) -> Option<Value<'_>> {
        // SAFETY: the caller's promise.
        self.tree.root().map(|root| unsafe { Value::new(&self.tree, root, value) })
    }

    /// Whether a value can be made to load into.
    pub(crate) fn can_build(&self, ops: ValueOps) -> bool {
        self.construct.is_some() || ops.is_bytewise()
    }

    /// The type's operations, with this description's move if it has none of its own.
    ///
    /// # Safety
    /// `ops` are those of the type that it describes.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn mover(&self, ops: ValueOps) -> ValueOps {
        if ops.is_movable() {
            ops
        } else {
            // SAFETY: the caller's promise, and that made to `describe`.
            unsafe { ValueOps::new(ValueDesc { relocate: self.relocate, user: self.user, ..*ops }) }
        }
    }

    /// Whether a value has handles that `remap_entities` finds.
    pub(crate) fn has_entities(&self) -> bool {
        self.remap.is_some() || self.tree.nodes.last().is_some_and(|root| root.has_entities)
    }

    /// Replaces each handle in a value with what `map` makes of it. It runs foreign code.
    ///
    /// # Safety
    /// `value` is a built one of the type that it describes, which nothing else uses meanwhile.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn remap_entities<F: Fn(Entity) -> Entity>(
        &self,
        value: *mut u8,
        map: &F,
    ) -> Result {
        unsafe extern "C" fn call<F: Fn(Entity) -> Entity>(handle: u64, map: *mut c_void) -> u64 {
            // SAFETY: the callback passes on the context that it was given below.
            (unsafe { &*map.cast::<F>() })(Entity(handle)).0
        }
        // SAFETY: the caller's promise, and the callback is its type's.
        unsafe {
            self.value(value).map_or(Ok(false), |value| Place::of(value).remap(map))?;
            let context = std::ptr::from_ref(map).cast_mut().cast();
            self.remap.map_or(Ok(()), |remap| {
                callback_result(remap(value.cast(), Some(call::<F>), context, self.user))
            })
        }
    }

    pub(crate) fn is_saved_by_fields(&self) -> bool {
        !self.fields.is_empty() && self.serialize.is_none()
    }

    fn says_how_to_save(&self) -> bool {
        !self.fields.is_empty() || self.serialize.is_some() || self.deserialize.is_some()
    }
}

pub(super) struct Catalog {
    /// By type id, oldest first, with at most one from each module.
    descriptions: Buf<Buf<Description>>,
    blank: Description,
}

impl Catalog {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self { descriptions: Buf::new(heap), blank: Description::new(heap) }
    }

    pub(super) fn list_of(&mut self, id: TypeId) -> Result<&mut Buf<Description>> {
        let heap = self.descriptions.heap().clone();
        self.descriptions.grow_to(id as usize + 1, || Buf::new(&heap))?;
        Ok(&mut self.descriptions[id as usize])
    }

    /// Adds a description, in place of any that the same module gave.
    pub(super) fn add(&mut self, id: TypeId, new: Description) -> Result {
        let known = self.list_of(id)?;
        match known.iter_mut().find(|old| old.module == new.module) {
            Some(old) => *old = new,
            None => known.push(new)?,
        }
        Ok(())
    }

    /// The oldest description with fields or serializers, else the oldest that looks inside a
    /// value, else the oldest, else a blank one.
    pub(crate) fn of(&self, id: TypeId) -> &Description {
        let known = self.descriptions.get(id as usize).map_or(&[][..], |known| known);
        let looks_inside = |it: &&Description| it.remap.is_some() || it.clear_unused.is_some();
        let fullest = known.iter().find(|it| it.says_how_to_save());
        fullest.or_else(|| known.iter().find(looks_inside)).or(known.first()).unwrap_or(&self.blank)
    }

    pub(crate) fn forget_module(&mut self, module: usize) {
        self.descriptions.iter_mut().for_each(|known| known.retain(|it| it.module != module));
    }
}
