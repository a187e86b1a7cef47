//! Reading a save's table of types as it was written, whatever the world knows of them.

use super::format::{AS_BYTES, AS_CUSTOM, AS_FIELDS, ONLY_NAMED, ONLY_SPELLED};
use super::frames::Source;
use crate::base::{Buf, MAX_VALUE_SIZE, Result};
use crate::schema::{FieldKind, MAX_FIELDS};
use crate::store::MAX_TYPES;

pub(super) struct TableEntry {
    pub(super) name: Buf<u8>,
    pub(super) encoding: Encoding,
}

pub(super) enum Encoding {
    OnlyNamed,
    OnlySpelled,
    Bytes(usize),
    Fields(Buf<SavedField>),
    Custom,
}

pub(super) struct SavedField {
    pub(super) name: Buf<u8>,
    pub(super) kind: FieldKind,
    pub(super) count: usize,
}

pub(super) fn read_table(source: &mut Source) -> Result<Buf<TableEntry>> {
    let mut entries = Buf::new(&source.heap);
    for _ in 0..source.below(MAX_TYPES + 1, "the number of types")? {
        let name = source.name()?;
        let encoding = match source.byte()? {
            ONLY_NAMED => Encoding::OnlyNamed,
            ONLY_SPELLED => Encoding::OnlySpelled,
            AS_BYTES => Encoding::Bytes(source.below(MAX_VALUE_SIZE + 1, "a type's size")?),
            AS_FIELDS => Encoding::Fields(read_fields(source)?),
            AS_CUSTOM => Encoding::Custom,
            _ => return Err(source.damaged("a type has an unknown encoding")),
        };
        entries.push(TableEntry { name, encoding })?;
    }
    Ok(entries)
}

fn read_fields(source: &mut Source) -> Result<Buf<SavedField>> {
    let mut fields = Buf::new(&source.heap);
    for _ in 0..source.below(MAX_FIELDS + 1, "the number of fields")? {
        let name = source.name()?;
        let kind = FieldKind::from_number(source.byte()?.into());
        let kind = kind.ok_or_else(|| source.damaged("a field has an unknown kind"))?;
        let count =
            source.below(MAX_VALUE_SIZE / kind.size().unwrap_or(1) + 1, "a field's count")?;
        source.ensure(count != 0, "a field has no elements")?;
        fields.push(SavedField { name, kind, count })?;
    }
    Ok(fields)
}
