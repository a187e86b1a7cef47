//! Describing a container or an enum.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use super::tsr_field;
use crate::base::{Error, Result, require};
use crate::ffi::pointers::{check_pointer, sized_from};
use crate::ffi::tsr_status;
use crate::schema::ContainerOps;

/// A name of an enum's value.
#[repr(C)]
pub struct tsr_enumerator {
    /// Not empty, and different from the others.
    pub name: *const c_char,
    /// For a `uint64_t`, its bits.
    pub value: i64,
}

/// A container or an enum. A field of that type has `.fields = &desc.element`, and its own `size`.
/// What it holds may lead back to it. It is copied when the type is described.
///
/// The callbacks may read the world, but not change it. `length`, `data` and `addresses` may be
/// called by several threads at once. One that fails leaves the container valid.
#[repr(C)]
pub struct tsr_field_desc {
    /// Needs no name and no offset. It is the element of a list or an optional, the key of a set, the
    /// value of a map, or the integer behind an enum. For a variant, its `fields` are the
    /// alternatives: one without a name takes its kind's, and a struct may be empty.
    pub element: tsr_field,
    /// `sizeof(tsr_field_desc)`.
    pub struct_size: usize,
    /// The key of a map.
    pub key: tsr_field,
    /// The names of an enum, which needs no callback.
    pub enumerators: *const tsr_enumerator,
    /// Up to 65,535.
    pub enumerator_count: usize,
    /// The number of elements; for a variant, the position of the alternative that it holds.
    pub length:
        Option<unsafe extern "C" fn(container: *const c_void, user_data: *mut c_void) -> usize>,
    /// Where the elements of a list lie side by side, or where the value of an optional or a variant
    /// is. It is not asked of an empty one.
    pub data: Option<
        unsafe extern "C" fn(container: *const c_void, user_data: *mut c_void) -> *mut c_void,
    >,
    /// For a set, a map, or a list without `data`: writes the address of each element in the
    /// container's own order. A map writes a key's and then its value's.
    pub addresses: Option<
        unsafe extern "C" fn(
            container: *const c_void,
            addresses: *mut *mut c_void,
            user_data: *mut c_void,
        ),
    >,
    /// Gives a list or an optional that many elements, of which new ones have default values. A set
    /// or a map is only ever given zero. A variant gets a default value of that alternative.
    pub resize: Option<
        unsafe extern "C" fn(
            container: *mut c_void,
            length: usize,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
    /// Takes out the element at a position in its own order. Only `tsr_world_erase_field` needs it.
    pub erase: Option<
        unsafe extern "C" fn(
            container: *mut c_void,
            position: usize,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
    /// Builds a default key. Without it, that is all zeros.
    pub construct_key:
        Option<unsafe extern "C" fn(key: *mut c_void, user_data: *mut c_void) -> tsr_status>,
    /// Null if there is nothing to do.
    pub destroy_key: Option<unsafe extern "C" fn(key: *mut c_void, user_data: *mut c_void)>,
    /// Adds an entry with that key, which it may move from and which is destroyed afterwards. A map
    /// gives the address of the new default value. It returns `TSR_ERR_ALREADY_PRESENT` for a key
    /// that is there.
    pub insert: Option<
        unsafe extern "C" fn(
            container: *mut c_void,
            key: *mut c_void,
            value: *mut *mut c_void,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
    /// Needed if the keys hold handles. It takes every entry out, calls `change` on its key, and puts
    /// back those for which that is true.
    pub rekey: Option<
        unsafe extern "C" fn(
            container: *mut c_void,
            change: Option<unsafe extern "C" fn(key: *mut c_void, context: *mut c_void) -> bool>,
            context: *mut c_void,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
    /// Passed to these callbacks. If it is null, that of the `tsr_save_desc` is.
    pub user_data: *mut c_void,
    /// If it is set, it is given a copy of this descriptor to fill in. It is for languages whose
    /// constants cannot form a cycle, and must not call the library.
    pub complete: Option<unsafe extern "C" fn(copy: *mut tsr_field_desc)>,
}

impl tsr_field_desc {
    /// # Safety
    /// `element` is null, or that of a descriptor.
    pub(super) unsafe fn starting_with(element: *const tsr_field) -> Result<Self> {
        check_pointer(element)?;
        // SAFETY: the caller's promise, and all zeros is a valid descriptor.
        let mut desc: Self = unsafe { sized_from(element.cast(), offset_of!(Self, struct_size)) }?;
        require(desc.struct_size > offset_of!(Self, struct_size), Error::InvalidArgument)?;
        if let Some(complete) = desc.complete {
            // SAFETY: the caller's promise covers the callback.
            unsafe { complete(&mut desc) };
        }
        Ok(desc)
    }

    pub(super) fn ops(&self) -> ContainerOps {
        let Self {
            length,
            data,
            addresses,
            resize,
            erase,
            construct_key,
            destroy_key,
            insert,
            rekey,
            user_data: user,
            ..
        } = *self;
        ContainerOps {
            length,
            data,
            addresses,
            resize,
            erase,
            construct_key,
            destroy_key,
            insert,
            rekey,
            user,
        }
    }
}
