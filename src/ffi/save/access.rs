//! Components without their types at hand: default values, and fields by path.

use std::ffi::{c_char, c_void};

use super::{explained, frozen, unless_done, visited};
use crate::base::{Error, Result, Why, require};
use crate::edit::{Editor, FieldInfo, FieldPath, Given, SINGLETON, State};
use crate::ffi::pointers::{check_array, name, put};
use crate::ffi::{tsr_entity, tsr_error, tsr_status, tsr_type, tsr_world};
use crate::schema::{FieldKind, Scalar};
use crate::store::Entity;

/// In place of an entity, has a call on fields use the type's singleton.
pub const TSR_SINGLETON: tsr_entity = 1;

/// Bytes, which may be any, and which no zero byte need follow.
#[repr(C)]
pub struct tsr_text {
    /// May be null if there are none.
    pub bytes: *const c_char,
    /// How many there are.
    pub length: usize,
}

/// A field, an element or an entry. Its texts are good until the callback returns.
#[repr(C)]
pub struct tsr_field_info {
    /// The name of a field or an alternative, "value" in an optional, and else like "[2]".
    pub name: *const c_char,
    /// What the other calls take to reach it.
    pub path: *const c_char,
    /// A string's bytes, the name of an enumerator or an alternative, or the text of a number or a
    /// handle. Else it is empty. A zero byte follows it.
    pub text: tsr_text,
    /// One of the `TSR_FIELD_` values. An array of chars is a string here.
    pub kind: u32,
    /// Whether it is the key of a set, or inside one, and so cannot be written.
    pub is_key: bool,
    /// The number of its own parts.
    pub length: usize,
    /// The names of an enum's values, or of a variant's alternatives.
    pub choices: *const *const c_char,
    /// How many those are.
    pub choice_count: usize,
}

/// It may read the world. `TSR_DONE` ends the walk with success.
pub type tsr_field_fn = Option<
    unsafe extern "C" fn(field: *const tsr_field_info, user_data: *mut c_void) -> tsr_status,
>;

type Target = (tsr_entity, tsr_type, *const c_char);

/// # Safety
/// The path is null, or a C string that is unchanged for `'a`.
unsafe fn field_path<'a>((entity, id, path): Target) -> Result<FieldPath<'a>> {
    require(!path.is_null(), Error::NullPointer)?;
    // SAFETY: the caller's promise.
    Ok(FieldPath { entity: Entity(entity), id, path: unsafe { name(path) }? })
}

/// # Safety
/// The caller keeps the header's conventions.
unsafe fn reading(
    world: *const tsr_world,
    target: Target,
    error: *mut tsr_error,
    call: impl FnOnce(&State, FieldPath, &mut Why) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        explained(world, error, |world, why| {
            frozen(world, |world| call(world, field_path(target)?, why))
        })
    }
}

/// # Safety
/// The caller keeps the header's conventions.
unsafe fn writing(
    world: *mut tsr_world,
    target: Target,
    error: *mut tsr_error,
    call: impl FnOnce(&mut Editor, FieldPath, &mut Why) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        explained(world, error, |world, why| {
            call(&mut world.enter()?.scheduler().editor(), field_path(target)?, why)
        })
    }
}

fn basic_kind(kind: u32, value: *const c_void) -> Result<FieldKind> {
    require(!value.is_null(), Error::NullPointer)?;
    FieldKind::from_number(kind).filter(|it| it.is_basic()).ok_or(Error::InvalidArgument)
}

/// Adds the value that the type's `construct` builds, or else all zeros, and runs its hooks. `value`,
/// which may be null, gets where it is then, if it still is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_add_default(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    value: *mut *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    let mut added = std::ptr::null_mut();
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        let status = explained(world, error, |world, why| {
            world.enter()?.scheduler().editor().add_default(
                Entity(entity),
                type_id,
                &mut added,
                why,
            )
        });
        put(value, added.cast());
        status
    }
}

/// Reads the field at a path such as `stats.speed`, `items[2].count`, `scores["bob"]`, `target.value` in
/// an optional, or `shape.Circle` in a variant. `kind` is from `TSR_FIELD_BOOL` to `TSR_FIELD_STRING`,
/// and `value` points at that type. Numbers are converted, or are `TSR_ERR_OUT_OF_RANGE`. A string is a
/// `tsr_text` that is good until the field changes; an enum or a variant gives its name as one.
///
/// A path that the type cannot have is `TSR_ERR_UNKNOWN_NAME`, and one to an element that is not there
/// is `TSR_ERR_ABSENT`. A failure leaves `value` as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_get_field(
    world: *const tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    path: *const c_char,
    kind: u32,
    value: *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so `value` has room for that kind.
    unsafe {
        reading(world, (entity, type_id, path), error, |state, at, why| {
            match state.field(at, basic_kind(kind, value)?, why)? {
                Given::Text(text) => {
                    put(value.cast(), tsr_text { bytes: text.cast(), length: text.len() })
                }
                Given::Scalar(scalar) => scalar.write(value.cast()),
            }
            Ok(())
        })
    }
}

/// Writes a field, which counts as an update of its component, or changes nothing. A string also sets
/// an enum or a variant by name, and a number or a handle by its text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_field(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    path: *const c_char,
    kind: u32,
    value: *const c_void,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so `value` is of that kind.
    unsafe {
        writing(world, (entity, type_id, path), error, |editor, at, why| {
            let given = match basic_kind(kind, value)? {
                FieldKind::Text => {
                    let tsr_text { bytes, length } = value.cast::<tsr_text>().read_unaligned();
                    check_array(bytes, length, u32::MAX as usize)?;
                    Given::Text(std::ptr::slice_from_raw_parts(
                        if length == 0 { c"".as_ptr() } else { bytes }.cast(),
                        length,
                    ))
                }
                kind => Given::Scalar(Scalar::read(kind, value.cast())),
            };
            editor.set_field(at, given, why)
        })
    }
}

/// Gets the number of a field's parts: its elements, entries or fields.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_field_length(
    world: *const tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    path: *const c_char,
    length: *mut usize,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(length, 0);
        reading(world, (entity, type_id, path), error, |state, at, why| {
            require(!length.is_null(), Error::NullPointer)?;
            state.field_length(at, why).map(|it| put(length, it))
        })
    }
}

/// Tells `visit` of a field's parts from the `first` on, and of at most `count`. The path "" is the whole
/// value. Entries come in the order of their keys.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_each_field(
    world: *const tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    path: *const c_char,
    first: usize,
    count: usize,
    visit: tsr_field_fn,
    user_data: *mut c_void,
    error: *mut tsr_error,
) -> tsr_status {
    let export = |it: &FieldInfo| tsr_field_info {
        name: it.name.as_ptr().cast(),
        path: it.path.as_ptr().cast(),
        text: tsr_text { bytes: it.text.as_ptr().cast(), length: it.text.len() - 1 },
        kind: it.kind as u32,
        is_key: it.is_key,
        length: it.length,
        choices: it.choices.as_ptr(),
        choice_count: it.choices.len(),
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        reading(world, (entity, type_id, path), error, |state, at, why| {
            let visit = visit.ok_or(Error::NullPointer)?;
            unless_done(state.each_field(
                at,
                (first, count),
                |it| visited(visit(&export(it), user_data)),
                why,
            ))
        })
    }
}

/// Gives a list or an optional that many elements, or empties a set or a map. It counts as an update,
/// as the next two calls do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_resize_field(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    path: *const c_char,
    length: usize,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        writing(world, (entity, type_id, path), error, |editor, at, why| {
            editor.resize_field(at, length, why)
        })
    }
}

/// Adds the entry of a set or a map that the path names. A map's has a default value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_insert_field(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    path: *const c_char,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        writing(world, (entity, type_id, path), error, |editor, at, why| {
            editor.insert_field(at, why)
        })
    }
}

/// Takes out the element of a list, or the entry of a set or a map, that the path names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_erase_field(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
    path: *const c_char,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        writing(world, (entity, type_id, path), error, |editor, at, why| {
            editor.erase_field(at, why)
        })
    }
}

const _: () = assert!(TSR_SINGLETON == SINGLETON.0);
