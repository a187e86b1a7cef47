//! Describing how a type is saved, and asking for its fields.

use std::ffi::{c_char, c_void};
use std::mem::{offset_of, transmute};
use std::ptr;

use super::{tsr_field_desc, tsr_value_reader, tsr_value_writer};
use crate::base::{Error, Result, require};
use crate::edit::State;
use crate::ffi::boundary::{change, inspect};
use crate::ffi::pointers::{array, name, put, put_all, sized};
use crate::ffi::{explaining, tsr_entity, tsr_error, tsr_move_fn, tsr_status, tsr_type, tsr_world};
use crate::schema::{
    Description, DeserializeFn, Details, Field, FieldKind, FieldSource, FieldSpec,
};
use crate::schema::{MAX_FIELDS, Padding, SerializeFn};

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

/// An integer whose values have names. This kind and the next five need a `tsr_field_desc`.
pub const TSR_FIELD_ENUM: u32 = 15;
/// Any number of elements, in an order of their own.
pub const TSR_FIELD_LIST: u32 = 16;
/// One element, or none.
pub const TSR_FIELD_OPTIONAL: u32 = 17;
/// A value of one of several types.
pub const TSR_FIELD_VARIANT: u32 = 18;
/// Different keys, which are saved in rising order whatever their order is in memory.
pub const TSR_FIELD_SET: u32 = 19;
/// Likewise, each with a value.
pub const TSR_FIELD_MAP: u32 = 20;
/// A `char`: saved as `TSR_FIELD_UINT8`, but an array of them is shown as text.
pub const TSR_FIELD_CHAR: u32 = 21;
/// What `tsr_world_each_field` calls a field with a count above one. No description has it.
pub const TSR_FIELD_ARRAY: u32 = 22;

/// The type has no padding, so the checksum may read all its bytes.
pub const TSR_SAVE_NO_PADDING: u32 = 1;
/// The type has no `construct`, and all zeros is no default value of it either.
pub const TSR_SAVE_NO_DEFAULT: u32 = 16;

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
    /// The size of an element. A number and a handle do not need it.
    pub size: usize,
    /// A struct's own fields, nested up to 16 deep. For a container or an enum, the address of the
    /// `element` of its `tsr_field_desc`.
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

/// A field whose pointers are null or as described.
/// cbindgen:ignore
#[repr(transparent)]
struct GivenField(tsr_field);

impl FieldSource for GivenField {
    fn spec(&self) -> Result<FieldSpec<'_>> {
        let tsr_field { kind, offset, count, size, get_string, set_string, .. } = self.0;
        let kind = FieldKind::from_number(kind);
        // SAFETY: what a `GivenField` is.
        let (name, text) = (unsafe { name(self.0.name) }?, get_string.zip(set_string));
        Ok(FieldSpec { name, kind, offset, count, size, text })
    }

    fn fields(&self) -> Result<&[Self]> {
        // SAFETY: what a `GivenField` is.
        unsafe { array(self.0.fields.cast(), self.0.field_count, MAX_FIELDS) }
    }

    fn details(&self) -> Result<Details<Self>> {
        // SAFETY: what a `GivenField` is.
        let desc = unsafe { tsr_field_desc::starting_with(self.0.fields) }?;
        let (ops, enumerator_count) = (desc.ops(), desc.enumerator_count);
        Ok(Details {
            identity: self.0.fields.addr(),
            element: Self(desc.element),
            key: Self(desc.key),
            enumerator_count,
            ops,
        })
    }

    fn enumerator(&self, position: usize) -> Result<(&[u8], i64)> {
        // SAFETY: what a `GivenField` is.
        unsafe {
            let desc = tsr_field_desc::starting_with(self.0.fields)?;
            let enumerator = &array(desc.enumerators, desc.enumerator_count, MAX_FIELDS)?[position];
            Ok((name(enumerator.name)?, enumerator.value))
        }
    }
}

/// # Safety
/// `desc` is null or as described, and its fields are unchanged for `'a`.
unsafe fn description<'a>(
    desc: *const tsr_save_desc,
    state: &State,
    id: tsr_type,
) -> Result<(Description, &'a [GivenField])> {
    let size = state.checked_column(id)?.size();
    // SAFETY: the caller's promise.
    let desc = unsafe { sized(desc) }?;
    require(
        desc.flags & !(TSR_SAVE_NO_PADDING | TSR_SAVE_NO_DEFAULT) == 0 && desc.reserved == 0,
        Error::InvalidArgument,
    )?;
    let mut made = Description::new(state.heap());
    made.padding = match (desc.find_padding, desc.clear_padding) {
        _ if desc.flags & TSR_SAVE_NO_PADDING != 0 => Padding::None,
        (Some(find), _) => Padding::FoundBy(find),
        (None, Some(clear)) => Padding::ClearedBy(clear),
        (None, None) => Padding::Unknown,
    };
    made.lacks_default = desc.flags & TSR_SAVE_NO_DEFAULT != 0;
    if desc.struct_size <= offset_of!(tsr_save_desc, clear_unused) {
        // Those C++ headers did not say whether a type without fields has default values.
        made.lacks_default = desc.construct.is_none() && !state.info(id).spelling().is_empty();
        made.padding = made.padding.of_first_release(state.info(id), size);
    }
    // SAFETY: the signatures differ only in what a pointer points at.
    unsafe {
        made.serialize = transmute::<tsr_serialize_fn, Option<SerializeFn>>(desc.serialize);
        made.deserialize = transmute::<tsr_deserialize_fn, Option<DeserializeFn>>(desc.deserialize);
    }
    (made.construct, made.relocate) = (desc.construct, desc.relocate);
    (made.clear_unused, made.remap) = (desc.clear_unused, desc.remap_entities);
    (made.user, made.module) = (desc.user_data, desc.module.addr());
    // SAFETY: the caller's promise.
    Ok((made, unsafe { array(desc.fields.cast(), desc.field_count, MAX_FIELDS) }?))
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
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            change(world, |world| {
                let described = description(desc, world, type_id)?;
                world.describe(type_id, described, why)
            })
        })
    }
}

/// Lists a type's fields, with those of nested structs in their place: writes the first
/// `capacity`, and counts them all. An enum or a char is listed as its integer, and a container without
/// what it holds. The names live until the type is described again.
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
            state.checked_column(type_id)?;
            let known = &state.schema().description(type_id).fields;
            put_all(known.iter().map(export), fields, capacity, count)
        })
    }
}

const _: () = assert!(
    TSR_FIELD_BOOL == FieldKind::Bool as u32
        && TSR_FIELD_FLOAT == FieldKind::F32 as u32
        && TSR_FIELD_STRING == FieldKind::Text as u32
        && TSR_FIELD_LIST == FieldKind::List as u32
        && TSR_FIELD_ARRAY == FieldKind::Array as u32
);
