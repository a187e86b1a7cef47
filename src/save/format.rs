//! The numbers of the save format, which never change.

use crate::memory::Buf;
use crate::systems::Timer;

/// The last four bytes show whether line ends were translated.
pub(super) const MAGIC: [u8; 8] = *b"\x89TSR\r\n\x1a\n";
pub(super) const VERSION: u32 = 1;

pub(super) const MAX_FRAME: usize = 1 << 16;
pub(super) const LAST_FRAME: u32 = 1 << 31;

// How a type's values are written. The first two have none: they only help to name a kind.
pub(super) const ONLY_NAMED: u8 = 0;
pub(super) const ONLY_SPELLED: u8 = 1;
pub(super) const AS_BYTES: u8 = 2;
pub(super) const AS_FIELDS: u8 = 3;
pub(super) const AS_CUSTOM: u8 = 4;

pub(super) const NO_OWNER: u32 = u32::MAX;

// The order of a type's values.
pub(super) const BY_INDEX: u8 = 0;
pub(super) const LISTED: u8 = 1;
pub(super) const LISTED_AND_SORTED: u8 = 2;

/// The discriminants are both the file's and the C interface's.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum FieldKind {
    Bool = 1,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
    Entity,
    Text,
}

const FIELD_KINDS: [(FieldKind, &str, Option<usize>); 13] = [
    (FieldKind::Bool, "bool", Some(1)),
    (FieldKind::I8, "int8", Some(1)),
    (FieldKind::U8, "uint8", Some(1)),
    (FieldKind::I16, "int16", Some(2)),
    (FieldKind::U16, "uint16", Some(2)),
    (FieldKind::I32, "int32", Some(4)),
    (FieldKind::U32, "uint32", Some(4)),
    (FieldKind::I64, "int64", Some(8)),
    (FieldKind::U64, "uint64", Some(8)),
    (FieldKind::F32, "float", Some(4)),
    (FieldKind::F64, "double", Some(8)),
    (FieldKind::Entity, "entity", Some(8)),
    (FieldKind::Text, "string", None),
];

impl FieldKind {
    pub(crate) fn from_number(number: u32) -> Option<Self> {
        FIELD_KINDS.get((number as usize).checked_sub(1)?).map(|entry| entry.0)
    }

    pub(super) fn name(self) -> &'static str {
        FIELD_KINDS[self as usize - 1].1
    }

    /// The size of an element, in memory and in the file. A string has none.
    pub(crate) fn size(self) -> Option<usize> {
        FIELD_KINDS[self as usize - 1].2
    }
}

/// A system that the saved world ran.
pub(crate) struct SavedSystem {
    pub(crate) name: Buf<u8>,
    /// Whether the host can add it, given its name.
    pub(crate) registered: bool,
    pub(crate) paused: bool,
    pub(crate) timer: Timer,
}
