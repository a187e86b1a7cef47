//! The callbacks through which the host's strings and containers are reached.

use std::ffi::{c_char, c_void};

use super::FieldKind;

/// String, length, user data.
pub(crate) type GetTextFn =
    unsafe extern "C" fn(*const c_void, *mut usize, *mut c_void) -> *const c_char;
/// String, text, length, user data.
pub(crate) type SetTextFn =
    unsafe extern "C" fn(*mut c_void, *const c_char, usize, *mut c_void) -> i32;
/// Key, context. False drops the entry.
pub(crate) type ChangeKeyFn = unsafe extern "C" fn(*mut c_void, *mut c_void) -> bool;

/// As the C header describes them. The last argument of each is `user`.
#[derive(Clone, Copy, Default)]
pub(crate) struct ContainerOps {
    pub(crate) length: Option<unsafe extern "C" fn(*const c_void, *mut c_void) -> usize>,
    pub(crate) data: Option<unsafe extern "C" fn(*const c_void, *mut c_void) -> *mut c_void>,
    pub(crate) addresses:
        Option<unsafe extern "C" fn(*const c_void, *mut *mut c_void, *mut c_void)>,
    pub(crate) resize: Option<unsafe extern "C" fn(*mut c_void, usize, *mut c_void) -> i32>,
    pub(crate) erase: Option<unsafe extern "C" fn(*mut c_void, usize, *mut c_void) -> i32>,
    pub(crate) construct_key: Option<unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32>,
    pub(crate) destroy_key: Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>,
    pub(crate) insert: Option<
        unsafe extern "C" fn(*mut c_void, *mut c_void, *mut *mut c_void, *mut c_void) -> i32,
    >,
    pub(crate) rekey: Option<
        unsafe extern "C" fn(*mut c_void, Option<ChangeKeyFn>, *mut c_void, *mut c_void) -> i32,
    >,
    pub(crate) user: *mut c_void,
}

impl ContainerOps {
    /// What a container of this kind needs and these lack, for a message.
    pub(super) fn missing(&self, kind: FieldKind) -> Option<&'static str> {
        let (has_data, has_addresses) = (self.data.is_some(), self.addresses.is_some());
        match kind {
            _ if self.length.is_none() || self.resize.is_none() => Some("needs length and resize"),
            FieldKind::List if !has_data && !has_addresses => Some("needs data or addresses"),
            FieldKind::Optional | FieldKind::Variant if !has_data => Some("needs data"),
            _ if kind.has_keys() && (!has_addresses || self.insert.is_none()) => {
                Some("needs addresses and insert")
            }
            _ => None,
        }
    }
}
