//! Reading the containers and enums of a type that a save describes by a tree.
#![allow(unsafe_code, reason = "it writes the raw bytes of values")]

use super::decode::{Decoder, Step, read_number, skip_sized};
use super::frames::Source;
use crate::base::{Buf, Error, Quoted, Result};
use crate::schema::{FieldKind, MAX_DEPTH, MAX_NESTING, NodeId, Place, Tree};

/// How to read a saved container into a described one.
pub(super) struct ContainerPlan<'a> {
    pub(super) field: &'a [u8],
    pub(super) saved: NodeId,
    pub(super) node: NodeId,
    /// For each member of the saved node: its position in the described one, if that still has it,
    /// and how to read it.
    pub(super) parts: Buf<(Option<usize>, Buf<Step<'a>>)>,
}

/// A list starts with room for about this many bytes, and doubles as its elements arrive. So a
/// length that the file does not live up to takes no memory.
const FIRST_BYTES: usize = 1 << 16;

impl<'a> Decoder<'a> {
    pub(super) fn saved_tree(&self) -> &'a Tree {
        self.tree.expect("the step is of a tree")
    }

    fn refuse(&self, source: &mut Source, field: &[u8], problem: std::fmt::Arguments) -> Error {
        let (name, field) = (Quoted(self.name), Quoted(field));
        source.why.because(
            Error::Mismatch,
            format_args!("type {name} had field {field} saved with {problem}"),
        )
    }

    pub(super) fn skip_nodes(
        &self,
        source: &mut Source,
        id: NodeId,
        count: usize,
        depth: usize,
    ) -> Result {
        let tree = self.saved_tree();
        let (node, members) = (tree.node(id), tree.members(tree.node(id)));
        if let Some(size) = node.stored.size() {
            return (0..size).try_for_each(|_| source.skip(count));
        }
        source.ensure(depth <= MAX_DEPTH + 2 * MAX_NESTING + 3, "a value is nested too deeply")?;
        let skip = |source: &mut Source, id, count| self.skip_nodes(source, id, count, depth + 1);
        let skip_members =
            |source: &mut Source| members.iter().try_for_each(|it| skip(source, it.node, 1));
        (0..count).try_for_each(|_| match node.kind {
            FieldKind::Text => skip_sized(source, 1),
            FieldKind::Struct => skip_members(source),
            FieldKind::Array => skip(source, members[0].node, node.count),
            FieldKind::Variant => source
                .below(members.len(), "a variant's alternative")
                .and_then(|it| skip(source, members[it].node, 1)),
            FieldKind::Map => (0..source.number()?).try_for_each(|_| skip_members(source)),
            _ => match source.number()? {
                0 => Ok(()),
                length => skip(source, members[0].node, length),
            },
        })
    }

    /// An enumerator follows its name. Any other value keeps its number, unless that has gone to
    /// another of the saved names.
    pub(super) fn take_enum(
        &self,
        source: &mut Source,
        field: &[u8],
        nodes: (NodeId, NodeId),
    ) -> Result<u64> {
        let (saved, tree) =
            (self.saved_tree(), &self.target.expect("it has a target").description.tree);
        let (old, new) = (saved.node(nodes.0), tree.node(nodes.1));
        let bits = read_number(source, old.stored)?;
        let name = saved.enumerator(old, bits).map(|it| saved.name(it));
        if let Some(position) = name.and_then(|name| tree.position_of(new, name)) {
            return Ok(tree.members(new)[position].value);
        }
        let bits = self.convert(source, field, (old.stored, new.stored), bits)?;
        let heir = tree.enumerator(new, bits).and_then(|it| saved.position_of(old, tree.name(it)));
        match name.filter(|_| heir.is_some()) {
            Some(name) => Err(self.refuse(
                source,
                field,
                format_args!("enumerator {}, which is gone", Quoted(name)),
            )),
            None => Ok(bits),
        }
    }

    /// # Safety
    /// The steps were planned for the place's node.
    unsafe fn take_part(
        &self,
        source: &mut Source,
        steps: &[Step],
        part: &mut Place,
        scratch: &mut Buf<u8>,
    ) -> Result {
        let value = (part.address(), Some(part.value()));
        // SAFETY: the caller's promise.
        steps.iter().try_for_each(|&step| unsafe { self.take_step(source, step, value, scratch) })
    }

    /// # Safety
    /// The plan was made for the place's node.
    #[inline(never)]
    pub(super) unsafe fn take_container(
        &self,
        source: &mut Source,
        plan: &ContainerPlan,
        mut place: Place,
        scratch: &mut Buf<u8>,
    ) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.take_parts(source, plan, &mut place, scratch) }.map_err(|error| match error {
            _ if !source.why.text().is_empty() => error,
            Error::AlreadyPresent => {
                self.refuse(source, plan.field, format_args!("two keys that are equal now"))
            }
            Error::Limit if place.value().is_too_deep() => {
                source.damaged("a value is nested too deeply")
            }
            Error::Limit | Error::OutOfMemory => error,
            _ => self.failed(source, error),
        })
    }

    /// # Safety
    /// As for `take_container`.
    unsafe fn take_parts(
        &self,
        source: &mut Source,
        plan: &ContainerPlan,
        place: &mut Place,
        scratch: &mut Buf<u8>,
    ) -> Result {
        let (tree, node) = place.shape();
        // SAFETY: the caller's promise, and each of the plan's parts is used for that part.
        let mut take = |source: &mut Source, position: usize, part: &mut Place| unsafe {
            self.take_part(source, &plan.parts[position].1, part, scratch)
        };
        if node.kind == FieldKind::Variant {
            let choice = source.below(plan.parts.len(), "a variant's alternative")?;
            let Some(position) = plan.parts[choice].0 else {
                let saved = self.saved_tree();
                let name = Quoted(saved.name(&saved.members(saved.node(plan.saved))[choice]));
                return Err(self.refuse(
                    source,
                    plan.field,
                    format_args!("alternative {name}, which is gone"),
                ));
            };
            place.resize(position)?;
            return take(source, choice, &mut place.parts()?.get(0));
        }
        let length = source.number()?;
        source.ensure(
            length <= 1 || node.kind != FieldKind::Optional,
            "an optional has several values",
        )?;
        place.resize(0)?;
        if node.kind.has_keys() {
            return (0..length).try_for_each(|_| {
                let added = place.insert(|key| take(source, 0, key))?;
                added.map_or(Ok(()), |mut value| take(source, 1, &mut value))
            });
        }
        let (size, mut done) = (tree.node(tree.element(node)).size, 0);
        let is_copied = matches!(plan.parts[0].1[..], [Step::Copy { len, .. }] if len == size);
        while done < length {
            let end = length.min(done.saturating_mul(2).max(FIRST_BYTES.div_ceil(size)));
            place.resize(end)?;
            let mut parts = place.parts()?;
            match parts.dense_start().filter(|_| is_copied) {
                // SAFETY: `end` elements start there, which their saved bytes replace whole.
                Some(start) => unsafe {
                    source.take_raw(start.add(done * size), (end - done) * size)
                },
                None => {
                    (done..end).try_for_each(|position| take(source, 0, &mut parts.get(position)))
                }
            }?;
            done = end;
        }
        Ok(())
    }
}
