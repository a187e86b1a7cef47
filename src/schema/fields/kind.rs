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
    Struct,
    Enum,
    List,
    Optional,
    Variant,
    Set,
    Map,
    /// A `U8` whose arrays are shown as text.
    Char,
    /// What a field with a count becomes in a tree.
    Array,
}

const FIELD_KINDS: [(FieldKind, &str, Option<usize>); 22] = [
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
    (FieldKind::Struct, "struct", None),
    (FieldKind::Enum, "enum", None),
    (FieldKind::List, "list", None),
    (FieldKind::Optional, "optional", None),
    (FieldKind::Variant, "variant", None),
    (FieldKind::Set, "set", None),
    (FieldKind::Map, "map", None),
    (FieldKind::Char, "char", Some(1)),
    (FieldKind::Array, "array", None),
];

impl FieldKind {
    pub(crate) fn from_number(number: u32) -> Option<Self> {
        FIELD_KINDS.get((number as usize).checked_sub(1)?).map(|entry| entry.0)
    }

    pub(crate) fn name(self) -> &'static str {
        FIELD_KINDS[self as usize - 1].1
    }

    /// The size of a number or a handle, in memory and in the file.
    #[inline]
    pub(crate) fn size(self) -> Option<usize> {
        FIELD_KINDS[self as usize - 1].2
    }

    /// Whether a flat list of fields can have it, in a save.
    pub(crate) fn is_basic(self) -> bool {
        self as u8 <= Self::Text as u8
    }

    pub(crate) fn is_number(self) -> bool {
        self as u8 <= Self::F64 as u8
    }

    pub(crate) fn is_integer(self) -> bool {
        self as u8 <= Self::U64 as u8
    }

    /// Whether its parts are reached through callbacks.
    pub(crate) fn is_container(self) -> bool {
        (Self::List as u8..=Self::Map as u8).contains(&(self as u8))
    }

    pub(crate) fn has_keys(self) -> bool {
        matches!(self, Self::Set | Self::Map)
    }

    pub(crate) fn has_parts(self) -> bool {
        self.is_container() || matches!(self, Self::Struct | Self::Array)
    }
}
