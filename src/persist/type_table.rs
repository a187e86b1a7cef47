//! A save's table of types as it was written, whatever the world knows of them.

use super::format::{AS_BYTES, AS_CUSTOM, AS_FIELDS, AS_TREE, ONLY_NAMED, ONLY_SPELLED};
use super::frames::{Put, Source};
use crate::base::{Buf, MAX_VALUE_SIZE, Result};
use crate::schema::{FieldKind, MAX_FIELDS, MAX_NESTING, Member, Node, NodeId, Tree};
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
    Tree(Tree),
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
            AS_TREE if source.version > 1 => Encoding::Tree(read_tree(source)?),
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
        let kind = read_kind(source, FieldKind::is_basic)?;
        let count =
            source.below(MAX_VALUE_SIZE / kind.size().unwrap_or(1) + 1, "a field's count")?;
        source.ensure(count != 0, "a field has no elements")?;
        fields.push(SavedField { name, kind, count })?;
    }
    Ok(fields)
}

pub(super) fn put_tree(sink: &mut impl Put, tree: &Tree) -> Result {
    sink.put_number(tree.nodes.len())?;
    for node in tree.nodes.iter() {
        sink.put_byte(node.kind as u8)?;
        match node.kind {
            FieldKind::Enum => sink.put_byte(node.stored as u8),
            FieldKind::Array => sink.put_number(node.count),
            _ => Ok(()),
        }?;
        if has_names(node.kind) {
            sink.put_number(tree.members(node).len())?;
        }
        for member in tree.members(node) {
            if has_names(node.kind) {
                sink.put_sized(tree.name(member))?;
            }
            match node.kind {
                FieldKind::Enum => sink.put(&member.value.to_le_bytes()),
                _ => sink.put_numbers(&[member.node]),
            }?;
        }
    }
    Ok(())
}

fn has_names(kind: FieldKind) -> bool {
    matches!(kind, FieldKind::Struct | FieldKind::Enum | FieldKind::Variant)
}

fn read_kind(source: &mut Source, is_allowed: fn(FieldKind) -> bool) -> Result<FieldKind> {
    let kind = FieldKind::from_number(source.byte()?.into()).filter(|&it| is_allowed(it));
    kind.ok_or_else(|| source.damaged("a field has an unknown kind"))
}

/// It accepts only what a program could have described, so every element takes at least a byte.
fn read_tree(source: &mut Source) -> Result<Tree> {
    let (mut tree, count) = (Tree::new(&source.heap), source.number()?);
    // How many structs lie directly inside each other, from each node down.
    let (mut members, mut nesting) = (Buf::new(&source.heap), Buf::<usize>::new(&source.heap));
    for id in 0..count {
        let mut node = Node::new(read_kind(source, |_| true)?, 0);
        match node.kind {
            FieldKind::Enum => node.stored = read_kind(source, FieldKind::is_integer)?,
            FieldKind::Array => node.count = source.below(MAX_VALUE_SIZE + 1, "a field's count")?,
            _ => {}
        }
        source.ensure(
            node.kind != FieldKind::Array || node.count > 1,
            "an array has too few elements",
        )?;
        let is_inline = matches!(node.kind, FieldKind::Struct | FieldKind::Array);
        read_members(source, &mut tree, (&node, if is_inline { id } else { count }), &mut members)?;
        let below = members.iter().filter(|_| is_inline).map(|it| nesting[it.node as usize]).max();
        nesting.push(below.unwrap_or(0) + usize::from(node.kind == FieldKind::Struct))?;
        source.ensure(nesting[id] <= MAX_NESTING + 1, "structs are nested too deeply")?;
        node.members = tree.add_members(&mut members)?;
        tree.add_node(node)?;
    }
    let is_empty = |node: &Node| node.kind == FieldKind::Struct && tree.members(node).is_empty();
    let fits = |node: &Node, part: &Node| match node.kind {
        FieldKind::Variant => true,
        _ => !is_empty(part) && (node.kind, part.kind) != (FieldKind::Array, FieldKind::Array),
    };
    let is_sound = |node: &Node| {
        !node.kind.has_parts() || tree.members(node).iter().all(|it| fits(node, tree.node(it.node)))
    };
    let has_root =
        tree.nodes.last().is_some_and(|it| it.kind == FieldKind::Struct && !is_empty(it));
    source.ensure(
        has_root && tree.nodes.iter().all(is_sound),
        "a type's fields do not form a tree",
    )?;
    source.ensure(!tree.is_ambiguous, "a field is listed twice").map(|()| tree)
}

/// Each is one of the first `nodes`.
fn read_members(
    source: &mut Source,
    tree: &mut Tree,
    (node, nodes): (&Node, usize),
    members: &mut Buf<Member>,
) -> Result {
    let count = match node.kind {
        kind if has_names(kind) => source.below(MAX_FIELDS + 1, "the number of fields")?,
        kind => usize::from(kind.has_parts()) + usize::from(kind == FieldKind::Map),
    };
    source
        .ensure(count != 0 || node.kind != FieldKind::Variant, "a variant has no alternatives")?;
    members.clear();
    for _ in 0..count {
        let name =
            if has_names(node.kind) { tree.add_name(&source.name()?)? } else { Default::default() };
        members.push(match node.kind {
            FieldKind::Enum => Member::new(name, source.real()?.to_bits(), 0),
            _ => Member::new(name, 0, source.below(nodes, "a field's node")? as NodeId),
        })?;
    }
    let unused = 64 - 8 * node.stored.size().unwrap_or(8) as u32;
    source.ensure(
        members.iter().all(|it| it.value.leading_zeros() >= unused),
        "an enumerator is out of range",
    )
}
