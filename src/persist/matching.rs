//! Matching each type of a save with one of the world's, and planning how to read its values.

use std::fmt;

use super::decode::{Decoder, Step, Target};
use super::frames::Source;
use super::tree_matching::Planner;
use super::type_table::{Encoding, SavedField, TableEntry};
use crate::base::{Buf, Error, Quoted, Result, Table, sort_by_key};
use crate::edit::State;
use crate::schema::{Field, FieldKind, Tree};
use crate::store::{Layout, SavedName, TypeId};

pub(super) struct SavedType<'a> {
    pub(super) name: SavedName<'a>,
    /// The world's type of that name, even if its values are skipped.
    pub(super) id: Option<TypeId>,
    /// There if the save has values of the type.
    pub(super) decoder: Option<Decoder<'a>>,
}

/// `column_of` gives a type its column in the store that the save is read into.
pub(super) fn match_types<'a>(
    source: &mut Source,
    table: &'a [TableEntry],
    state: &'a State,
    mut column_of: impl FnMut(TypeId) -> Result<TypeId>,
) -> Result<Buf<SavedType<'a>>> {
    let (mut types, mut seen) = (Buf::<SavedType>::new(&source.heap), Table::new(&source.heap));
    for TableEntry { name: label, encoding } in table {
        // Types without a name that have the same label follow each other.
        let alike = types.last().map(|it| it.name).filter(|last| last.label == &label[..]);
        let ordinal = alike.and_then(|last| last.ordinal).map_or(0, |last| last + 1);
        let name = SavedName {
            label,
            ordinal: matches!(encoding, Encoding::OnlySpelled).then_some(ordinal),
        };
        let (id, mut decoder) = (state.schema().type_saved_as(name), None);
        if !matches!(encoding, Encoding::OnlyNamed | Encoding::OnlySpelled) {
            let mut target = None;
            if let Some(id) = id {
                source.ensure(seen.get(id.into()).is_none(), "a type is listed twice")?;
                seen.insert(id.into(), ())?;
            }
            if let Some(id) = id.filter(|&id| !state.info(id).is_transient()) {
                let (ops, description) = (*state.column(id).ops(), state.schema().description(id));
                let overwritten =
                    matches!(encoding, Encoding::Bytes(_)) && !description.is_saved_by_fields();
                target = Some(Target { id, column: column_of(id)?, ops, description, overwritten });
            }
            let is_tag = id.is_some_and(|id| state.column(id).layout() == Layout::Tag);
            let (steps, dropped) = (Buf::new(&source.heap), Buf::new(&source.heap));
            let decoder = decoder.insert(Decoder {
                name: label,
                target,
                steps,
                dropped,
                tree: None,
                containers: Buf::new(&source.heap),
            });
            decoder.plan(source, encoding, is_tag)?;
        }
        types.push(SavedType { name, id, decoder })?;
    }
    Ok(types)
}

impl<'a> Decoder<'a> {
    pub(super) fn mismatch(&self, source: &mut Source, problem: impl fmt::Display) -> Result {
        Err(source
            .why
            .because(Error::Mismatch, format_args!("type {} {problem}", Quoted(self.name))))
    }

    fn plan(&mut self, source: &mut Source, encoding: &'a Encoding, is_tag: bool) -> Result {
        match encoding {
            Encoding::OnlyNamed | Encoding::OnlySpelled => Ok(()),
            Encoding::Bytes(len) => self.plan_bytes(source, *len, is_tag),
            Encoding::Fields(fields) => self.plan_fields(source, fields, is_tag),
            Encoding::Tree(tree) => self.plan_tree(source, tree, is_tag),
            Encoding::Custom => match self.target.map(|target| target.description.deserialize) {
                None => self.add(Step::SkipSized { count: 1 }),
                Some(Some(deserialize)) => self.add(Step::Custom(deserialize)),
                Some(None) => self.mismatch(source, "was serialized, and has no deserializer now"),
            },
        }?;
        match self.target {
            Some(target) if !target.description.can_build(target.ops) => {
                self.mismatch(source, "has no default constructor to load it with")
            }
            _ => Ok(()),
        }
    }

    fn plan_bytes(&mut self, source: &mut Source, len: usize, is_tag: bool) -> Result {
        let Some(target) = self.target else { return self.add(Step::Skip { len }) };
        let size = if is_tag { 0 } else { target.ops.shape.size };
        if len != size {
            self.mismatch(source, format_args!("was saved as {len} bytes, and has {size} now"))
        } else if !target.ops.is_bytewise() {
            self.mismatch(source, "was saved as bytes, and is not trivially copyable now")
        } else if target.overwritten {
            self.add(Step::Copy { offset: 0, len })
        } else if !target.description.tree.containers.is_empty() {
            self.mismatch(source, "was saved as bytes, and lists a container among its fields now")
        } else {
            self.pick_fields(source, target)
        }
    }

    /// Takes only the described fields out of a value's bytes. Otherwise a file could set any
    /// member, a pointer too, just by saying that the type was saved as bytes.
    fn pick_fields(&mut self, source: &Source, target: Target) -> Result {
        let mut fields = Buf::new(&source.heap);
        target.description.fields.iter().try_for_each(|field| fields.push(field))?;
        sort_by_key(&mut fields, |field| field.offset);
        let mut end = 0;
        for &&Field { kind, offset, count, size, .. } in fields.iter() {
            self.add(Step::Skip { len: offset - end })?;
            self.add(match kind {
                FieldKind::Bool => Step::Bools { offset, count },
                _ => Step::Copy { offset, len: count * size },
            })?;
            end = offset + count * size;
        }
        let size = target.ops.shape.size;
        let listed: usize = fields.iter().map(|field| field.count * field.size).sum();
        self.drop_elements(b"", size - listed)?;
        self.add(Step::Skip { len: size - end })
    }

    pub(super) fn drop_elements(&mut self, field: &[u8], count: usize) -> Result {
        if count == 0 || self.target.is_none() {
            return Ok(());
        }
        self.dropped.push((Buf::from_slice(self.dropped.heap(), field)?, count))
    }

    fn plan_tree(&mut self, source: &mut Source, saved: &'a Tree, is_tag: bool) -> Result {
        self.tree = Some(saved);
        match self.target.map(|target| &target.description.tree) {
            Some(tree) if tree.is_ambiguous => {
                self.mismatch(source, "has two fields with the same name now")
            }
            Some(tree) if tree.root().is_some() => Planner::plan(self, source, tree),
            Some(_) if !is_tag => {
                self.mismatch(source, "was saved by its fields, and describes none now")
            }
            _ => {
                let node = saved.root().expect("it was checked");
                let mut fields = saved.members(saved.node(node)).iter();
                fields.try_for_each(|it| {
                    self.drop_elements(saved.name(it), saved.node(it.node).count)
                })?;
                self.add(Step::SkipNodes { node, count: 1 })
            }
        }
    }

    fn plan_fields(
        &mut self,
        source: &mut Source,
        fields: &'a [SavedField],
        is_tag: bool,
    ) -> Result {
        match self.target {
            Some(target) if target.description.fields.is_empty() && !is_tag => {
                let size = target.ops.shape.size;
                return match fields.len() {
                    0 => self
                        .mismatch(source, format_args!("was saved as 0 bytes, and has {size} now")),
                    _ => self.mismatch(source, "was saved by its fields, and describes none now"),
                };
            }
            _ => {}
        }
        let mut filled = Buf::new(&source.heap);
        for &SavedField { ref name, kind, count } in fields {
            let mut kept = 0;
            if let Some(field) =
                self.target.and_then(|target| target.description.fields.named(name))
            {
                if field.kind != kind && !(field.kind.is_number() && kind.is_number()) {
                    let (name, old, new) = (Quoted(name), kind.name(), field.kind.name());
                    let problem =
                        format_args!("had field {name} saved as {old}, which is {new} now");
                    return self.mismatch(source, problem);
                }
                kept = count.min(field.count);
                filled.push(field.offset)?;
                self.fill(field, kind, kept)?;
            }
            self.drop_elements(name, count - kept)?;
            self.add(match kind.size() {
                Some(size) => Step::Skip { len: (count - kept) * size },
                None => Step::SkipSized { count: count - kept },
            })?;
        }
        sort_by_key(&mut filled, |&item| item);
        source.ensure(filled.windows(2).all(|pair| pair[0] != pair[1]), "a field is listed twice")
    }

    fn fill(&mut self, field: &'a Field, saved: FieldKind, count: usize) -> Result {
        let offset = field.offset;
        match field.text {
            Some((_, set)) => {
                let mut offsets = field.element_offsets().take(count);
                offsets.try_for_each(|offset| self.add(Step::Text { offset, set }))
            }
            None if field.kind != saved => self.add(Step::Convert {
                offset,
                field: field.name(),
                kinds: (saved, field.kind),
                count,
            }),
            None if field.kind == FieldKind::Bool => self.add(Step::Bools { offset, count }),
            None => self.add(Step::Copy { offset, len: count * field.size }),
        }
    }
}
