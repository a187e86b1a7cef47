//! The kinds of field.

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

    pub(crate) fn name(self) -> &'static str {
        FIELD_KINDS[self as usize - 1].1
    }

    /// The size of an element, in memory and in the file. A string has none.
    pub(crate) fn size(self) -> Option<usize> {
        FIELD_KINDS[self as usize - 1].2
    }
}
