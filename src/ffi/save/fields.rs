//! Describing how a type is saved, and asking for its fields.

use std::ffi::{c_char, c_void};
use std::io::Write;
use std::mem::{offset_of, transmute};
use std::ptr;

use super::super::boundary::{Handle, inspect};
use super::super::pointers::{array, name, put, put_all, sized};
use super::super::{tsr_entity, tsr_error, tsr_move_fn, tsr_status, tsr_type, tsr_world};
use super::{explained, tsr_value_reader, tsr_value_writer};
use crate::error::{Error, Quoted, Result, Why, require};
use crate::memory::{Buf, Heap};
use crate::save::{Description, DeserializeFn, Field, FieldKind, MAX_FIELDS, Padding, SerializeFn};
use crate::storage::Layout;
use crate::world::{MAX_NAME_LEN, TypeInfo};

/// A `bool` of one byte.
pub const TSR_FIELD_BOOL: u32 = 1;
/// An `int8_t`.
pub const TSR_FIELD_INT8: u32 = 2;
/// A `uint8_t` or a `char`.
pub const TSR_FIELD_UINT8: u32 = 3;
/// An `int16_t`.
pub const TSR_FIELD_INT16: u32 = 4;
/// A `uint16_t`.
pub const TSR_FIELD_UINT16: u32 = 5;
/// An `int32_t`.
pub const TSR_FIELD_INT32: u32 = 6;
/// A `uint32_t`.
pub const TSR_FIELD_UINT32: u32 = 7;
/// An `int64_t`.
pub const TSR_FIELD_INT64: u32 = 8;
/// A `uint64_t`.
pub const TSR_FIELD_UINT64: u32 = 9;
/// A `float`.
pub const TSR_FIELD_FLOAT: u32 = 10;
/// A `double`.
pub const TSR_FIELD_DOUBLE: u32 = 11;
/// A `tsr_entity`, which a merge points at the new entity.
pub const TSR_FIELD_ENTITY: u32 = 12;
/// A string of the host's, such as `std::string`.
pub const TSR_FIELD_STRING: u32 = 13;
/// A struct with fields of its own, which are saved under names like `path[2].x`.
pub const TSR_FIELD_STRUCT: u32 = 14;

/// The type has no padding, so the checksum may read all its bytes.
pub const TSR_SAVE_NO_PADDING: u32 = 1;

const MAX_NESTING: usize = 16;

/// A member of a type, or an array of equal ones.
#[repr(C)]
pub struct tsr_field {
    /// What the field is matched by when a save is loaded.
    pub name: *const c_char,
    /// One of the `TSR_FIELD_` values.
    pub kind: u32,
    /// From the start of the struct that it is in.
    pub offset: usize,
    /// The number of elements. Zero means one.
    pub count: usize,
    /// The size of an element. Only a string and a struct need it.
    pub size: usize,
    /// A struct's own fields, nested up to 16 deep.
    pub fields: *const tsr_field,
    /// How many those are.
    pub field_count: usize,
    /// Gets a string's bytes, which may be any, and their number.
    pub get_string: Option<
        unsafe extern "C" fn(
            string: *const c_void,
            length: *mut usize,
            user_data: *mut c_void,
        ) -> *const c_char,
    >,
    /// Gives a built string a copy of these bytes, which no zero byte follows.
    pub set_string: Option<
        unsafe extern "C" fn(
            string: *mut c_void,
            bytes: *const c_char,
            length: usize,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
}

/// Writes one value, with `tsr_value_write`.
pub type tsr_serialize_fn = Option<
    unsafe extern "C" fn(
        value: *const c_void,
        writer: *mut tsr_value_writer,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// Reads all that was written, into a built value which stays built even after a failure. It
/// returns `TSR_ERR_MISMATCH` for bytes that make no sense to it.
pub type tsr_deserialize_fn = Option<
    unsafe extern "C" fn(
        value: *mut c_void,
        reader: *mut tsr_value_reader,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// How a type is saved: by `serialize`, else by its fields, else as bytes if it is trivially
/// copyable. The callbacks may read the world, but not change it.
#[repr(C)]
pub struct tsr_save_desc {
    /// `sizeof(tsr_save_desc)`.
    pub struct_size: usize,
    /// They are copied, and must not overlap. With nested ones, there may be 65,535.
    pub fields: *const tsr_field,
    /// How many there are.
    pub field_count: usize,
    /// Builds the value that saved data is read into. Without it a trivially copyable type starts
    /// as zeros, and no other can be saved.
    pub construct:
        Option<unsafe extern "C" fn(value: *mut c_void, user_data: *mut c_void) -> tsr_status>,
    /// Needs `deserialize` too.
    pub serialize: tsr_serialize_fn,
    /// Alone, it reads saves from a version that had `serialize`.
    pub deserialize: tsr_deserialize_fn,
    /// Lets a merge move a type that has no move of its own.
    pub relocate: tsr_move_fn,
    /// Given room for a value with every bit set, clears the bits that are padding.
    pub clear_padding: Option<unsafe extern "C" fn(bytes: *mut c_void, user_data: *mut c_void)>,
    /// Passed to every callback, those of the fields included.
    pub user_data: *mut c_void,
    /// The module that holds the callbacks, as in `tsr_type_desc`.
    pub module: *const c_void,
    /// A combination of the `TSR_SAVE_` flags.
    pub flags: u32,
    /// Zero.
    pub reserved: u32,
    /// Given a copy of a value that is saved as bytes, zeroes what this value does not use, such as
    /// the rest of a union. Saves and the checksum read the copy.
    pub clear_unused: Option<unsafe extern "C" fn(copy: *mut c_void, user_data: *mut c_void)>,
    /// Takes the place of `clear_padding`, and may return false if it cannot tell. A save then has
    /// every byte, and the checksum refuses the type.
    pub find_padding:
        Option<unsafe extern "C" fn(bytes: *mut c_void, user_data: *mut c_void) -> bool>,
    /// In a merge, replaces each handle of the value that is not among `fields` with
    /// `map(handle, context)`. A failure undoes the merge.
    pub remap_entities: Option<
        unsafe extern "C" fn(
            value: *mut c_void,
            map: Option<unsafe extern "C" fn(saved: tsr_entity, context: *mut c_void) -> tsr_entity>,
            context: *mut c_void,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
}

/// Turns a tree of fields into a list.
struct Flattener<'a> {
    info: &'a TypeInfo,
    fields: Buf<Field>,
    /// The name of the field at hand.
    path: Buf<u8>,
    why: &'a mut Why,
}

impl Flattener<'_> {
    fn ensure(&mut self, condition: bool, error: Error, problem: &str) -> Result {
        let (label, path) = (Quoted(self.info.label()), Quoted(&self.path));
        require(condition, error).map_err(|_| {
            self.why.because(error, format_args!("type {label}: field {path} {problem}"))
        })
    }

    /// Adds the fields of a struct of `size` bytes that starts at `base`.
    ///
    /// # Safety
    /// The fields' pointers are null or as described.
    unsafe fn add_all(
        &mut self,
        fields: &[tsr_field],
        base: usize,
        size: usize,
        depth: usize,
    ) -> Result {
        let (prefix, invalid) = (self.path.len(), Error::InvalidArgument);
        for field in fields {
            self.path.truncate(prefix);
            // SAFETY: the caller's promise.
            self.path.extend(unsafe { name(field.name) }?)?;
            self.ensure(self.path.len() > prefix, invalid, "has no name")?;
            self.ensure(self.path.len() <= MAX_NAME_LEN, Error::Limit, "has too long a name")?;
            let kind = FieldKind::from_number(field.kind);
            self.ensure(
                kind.is_some() || field.kind == TSR_FIELD_STRUCT,
                invalid,
                "has no known kind",
            )?;
            let (element, count) =
                (kind.and_then(FieldKind::size).unwrap_or(field.size), field.count.max(1));
            self.ensure(
                element != 0 && [0, element].contains(&field.size),
                invalid,
                "has a wrong size",
            )?;
            let end = element.checked_mul(count).and_then(|len| len.checked_add(field.offset));
            self.ensure(end.is_some_and(|end| end <= size), invalid, "does not fit in its struct")?;
            match kind {
                Some(kind) => self.add_leaf(field, kind, base + field.offset, element),
                // SAFETY: the caller's promise.
                None => unsafe { self.add_structs(field, base + field.offset, depth + 1) },
            }?;
        }
        Ok(())
    }

    fn add_leaf(
        &mut self,
        field: &tsr_field,
        kind: FieldKind,
        offset: usize,
        size: usize,
    ) -> Result {
        let text = field.get_string.zip(field.set_string).filter(|_| kind == FieldKind::Text);
        let is_complete = text.is_some() || kind != FieldKind::Text;
        self.ensure(is_complete, Error::NullPointer, "needs get_string and set_string")?;
        self.ensure(self.fields.len() < MAX_FIELDS, Error::Limit, "is past the limit of 65,535")?;
        let mut terminated_name = Buf::new(self.path.heap());
        terminated_name.reserve_total(self.path.len() + 1)?;
        terminated_name.extend(&self.path)?;
        terminated_name.push_reserved(0);
        self.fields.push(Field {
            terminated_name,
            kind,
            offset,
            count: field.count.max(1),
            size,
            text,
        })
    }

    /// # Safety
    /// As for `add_all`.
    unsafe fn add_structs(&mut self, field: &tsr_field, offset: usize, depth: usize) -> Result {
        self.ensure(depth <= MAX_NESTING, Error::Limit, "is nested more than 16 deep")?;
        self.ensure(field.field_count != 0, Error::InvalidArgument, "is a struct without fields")?;
        // SAFETY: the caller's promise.
        let inner = unsafe { array(field.fields, field.field_count, MAX_FIELDS) }?;
        let stem = self.path.len();
        for element in 0..field.count.max(1) {
            self.path.truncate(stem);
            // The first element has no number, so a struct can become an array and keep its data.
            if element != 0 {
                let mut text = std::io::Cursor::new([0; 24]);
                write!(text, "[{element}]").expect("any number fits");
                self.path.extend(&text.get_ref()[..text.position() as usize])?;
            }
            self.path.push(b'.')?;
            // SAFETY: the caller's promise.
            unsafe { self.add_all(inner, offset + element * field.size, field.size, depth) }?;
        }
        Ok(())
    }
}

/// # Safety
/// `desc` is null or as described.
unsafe fn description(
    desc: *const tsr_save_desc,
    heap: &Heap,
    info: &TypeInfo,
    size: usize,
    why: &mut Why,
) -> Result<Description> {
    // SAFETY: the caller's promise.
    let desc = unsafe { sized(desc) }?;
    require(desc.flags <= TSR_SAVE_NO_PADDING && desc.reserved == 0, Error::InvalidArgument)?;
    let mut flattener = Flattener { info, fields: Buf::new(heap), path: Buf::new(heap), why };
    // SAFETY: the caller's promise.
    unsafe { flattener.add_all(array(desc.fields, desc.field_count, MAX_FIELDS)?, 0, size, 0) }?;
    let mut made = Description::new(heap);
    made.fields = flattener.fields;
    made.padding = match (desc.find_padding, desc.clear_padding) {
        _ if desc.flags & TSR_SAVE_NO_PADDING != 0 => Padding::None,
        (Some(find), _) => Padding::FoundBy(find),
        (None, Some(clear)) => Padding::ClearedBy(clear),
        (None, None) => Padding::Unknown,
    };
    if desc.struct_size <= offset_of!(tsr_save_desc, clear_unused) {
        made.padding = made.padding.of_first_release(info);
    }
    // SAFETY: the signatures differ only in what a pointer points at.
    unsafe {
        made.serialize = transmute::<tsr_serialize_fn, Option<SerializeFn>>(desc.serialize);
        made.deserialize = transmute::<tsr_deserialize_fn, Option<DeserializeFn>>(desc.deserialize);
    }
    (made.construct, made.relocate) = (desc.construct, desc.relocate);
    (made.clear_unused, made.remap) = (desc.clear_unused, desc.remap_entities);
    (made.user, made.module) = (desc.user_data, desc.module.addr());
    Ok(made)
}

/// Says how a type is saved, in place of what the same module said before. Of several modules'
/// descriptions, the oldest that has fields or a serializer counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_describe_saves(
    world: *mut tsr_world,
    type_id: tsr_type,
    desc: *const tsr_save_desc,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions. The world could be entered, so it is not
    // frozen, and nothing has the catalog borrowed.
    let describe = |world: &tsr_world, why: &mut Why| unsafe {
        let state = world.gate().enter()?;
        let info = state.checked_type(type_id)?;
        let has_data = state.storage(type_id).layout != Layout::Tag;
        let size = if has_data { info.ops.shape.size } else { 0 };
        let new = description(desc, &world.heap, info, size, why)?;
        (*world.save.catalog.get()).describe(type_id, info, new, why)
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { explained(world, error, describe) }
}

/// Lists a type's fields, with those of nested structs in their place: writes the first
/// `capacity`, and counts them all. The names live until the type is described again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_type_fields(
    world: *const tsr_world,
    type_id: tsr_type,
    fields: *mut tsr_field,
    capacity: usize,
    count: *mut usize,
) -> tsr_status {
    let export = |field: &Field| tsr_field {
        name: field.terminated_name.as_ptr().cast(),
        kind: field.kind as u32,
        offset: field.offset,
        count: field.count,
        size: field.size,
        fields: ptr::null(),
        field_count: 0,
        get_string: field.text.map(|(get, _)| get),
        set_string: field.text.map(|(_, set)| set),
    };
    // SAFETY: the caller keeps the header's conventions, and no foreign code runs.
    unsafe {
        put(count, 0);
        inspect(world, |state| {
            state.checked_type(type_id)?;
            let known = &(*world).save.catalog().of(type_id).fields;
            put_all(known.iter().map(export), fields, capacity, count)
        })
    }
}

const _: () = assert!(
    TSR_FIELD_BOOL == FieldKind::Bool as u32
        && TSR_FIELD_FLOAT == FieldKind::F32 as u32
        && TSR_FIELD_STRING == FieldKind::Text as u32
);
