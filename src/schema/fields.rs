//! What modules have said about how their types are saved.

mod flatten;
mod kind;

use std::ffi::{c_char, c_void};

pub(crate) use flatten::{FieldSource, FieldSpec};
pub(crate) use kind::FieldKind;

use super::TypeInfo;
use crate::base::{
    Buf, Error, FindPaddingFn, Heap, MoveFn, Quoted, Result, ValueDesc, ValueOps, Why,
    callback_result, sort_by_key,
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
/// String, length, user data.
pub(crate) type GetTextFn =
    unsafe extern "C" fn(*const c_void, *mut usize, *mut c_void) -> *const c_char;
/// String, text, length, user data.
pub(crate) type SetTextFn =
    unsafe extern "C" fn(*mut c_void, *const c_char, usize, *mut c_void) -> i32;

/// `count` elements of `size` bytes each. A field of a nested struct has a name like `a[2].b`.
pub(crate) struct Field {
    /// Ends in a zero byte.
    pub(crate) terminated_name: Buf<u8>,
    pub(crate) kind: FieldKind,
    pub(crate) offset: usize,
    pub(crate) count: usize,
    pub(crate) size: usize,
    /// There exactly if it is a string.
    pub(crate) text: Option<(GetTextFn, SetTextFn)>,
}

impl Field {
    pub(crate) fn name(&self) -> &[u8] {
        self.terminated_name.text()
    }

    pub(crate) fn element_offsets(&self) -> impl Iterator<Item = usize> {
        (0..self.count).map(|element| self.offset + element * self.size)
    }
}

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

pub(crate) struct Description {
    pub(crate) module: usize,
    /// Each lies inside the type.
    pub(crate) fields: Buf<Field>,
    /// Positions in `fields`, in the order of their names.
    by_name: Buf<usize>,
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
            fields: Buf::new(heap),
            by_name: Buf::new(heap),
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

    /// Makes the index of names, and refuses fields that overlap or share one.
    fn index_fields(&mut self, info: &TypeInfo, why: &mut Why) -> Result {
        let Self { fields, by_name: order, .. } = self;
        let mut refuse = |pair: &[usize], problem| {
            let (a, b) = (Quoted(fields[pair[0]].name()), Quoted(fields[pair[1]].name()));
            let label = Quoted(info.label());
            let explanation = format_args!("type {label}: fields {a} and {b} {problem}");
            Err(why.because(Error::InvalidArgument, explanation))
        };
        (0..fields.len()).try_for_each(|position| order.push(position))?;
        sort_by_key(order, |&position| (fields[position].offset, position));
        let end = |field: &Field| field.offset + field.count * field.size;
        if let Some(pair) = order.windows(2).find(|it| end(&fields[it[0]]) > fields[it[1]].offset) {
            return refuse(pair, "overlap");
        }
        sort_by_key(order, |&position| fields[position].name());
        match order.windows(2).find(|it| fields[it[0]].name() == fields[it[1]].name()) {
            Some(pair) => refuse(pair, "have the same name"),
            None => Ok(()),
        }
    }

    pub(crate) fn field_named(&self, name: &[u8]) -> Option<&Field> {
        let found = self.by_name.binary_search_by_key(&name, |&it| self.fields[it].name());
        found.ok().map(|rank| &self.fields[self.by_name[rank]])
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
        self.remap.is_some() || self.fields.iter().any(|field| field.kind == FieldKind::Entity)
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
        let handles = self.fields.iter().filter(|field| field.kind == FieldKind::Entity);
        // SAFETY: the caller's promise. Each field lies inside the value, and the callback is its type's.
        unsafe {
            for offset in handles.flat_map(Field::element_offsets) {
                let handle = value.add(offset).cast::<Entity>();
                handle.write_unaligned(map(handle.read_unaligned()));
            }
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

    /// Adds a description, in place of any that the same module gave.
    pub(super) fn add(&mut self, id: TypeId, new: Description) -> Result {
        let heap = self.descriptions.heap().clone();
        self.descriptions.grow_to(id as usize + 1, || Buf::new(&heap))?;
        let known = &mut self.descriptions[id as usize];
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
