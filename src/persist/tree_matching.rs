//! Planning how to read a type that a save describes by a tree into the fields that it has now.

use super::containers::ContainerPlan;
use super::decode::{Decoder, Step};
use super::frames::Source;
use crate::base::{Buf, Quoted, Result, Table};
use crate::schema::{FieldKind, MAX_DEPTH, Member, Node, NodeId, Tree};

pub(super) struct Planner<'a, 'd, 's> {
    decoder: &'d mut Decoder<'a>,
    source: &'d mut Source<'s>,
    saved: &'a Tree,
    tree: &'a Tree,
    /// The name of the field at hand, for messages.
    path: Buf<u8>,
    /// Positions in the decoder's `containers`, by pair of nodes.
    planned: Table<usize>,
    /// The containers that are being planned, each inside the one before.
    open: usize,
    /// Whether an earlier element of the same array has listed what is dropped.
    is_repeat: bool,
}

/// Where a field is, in the component or the element that it belongs to.
#[derive(Clone, Copy)]
struct Position<'a> {
    offset: usize,
    depth: usize,
    name: &'a [u8],
}

/// An array's element and count. Anything else is taken for an array of one, so that either can
/// become the other.
fn elements(tree: &Tree, id: NodeId) -> (NodeId, usize) {
    let node = tree.node(id);
    (if node.kind == FieldKind::Array { tree.element(node) } else { id }, node.count)
}

impl<'a, 'd, 's> Planner<'a, 'd, 's> {
    pub(super) fn plan(
        decoder: &'d mut Decoder<'a>,
        source: &'d mut Source<'s>,
        tree: &'a Tree,
    ) -> Result {
        let (saved, path, planned) =
            (decoder.saved_tree(), Buf::new(&source.heap), Table::new(&source.heap));
        let roots = saved.root().zip(tree.root()).expect("both have fields");
        let mut planner =
            Self { decoder, source, saved, tree, path, planned, open: 0, is_repeat: false };
        planner.add_struct(roots, Position { offset: 0, depth: 0, name: b"" })
    }

    fn drop_elements(&mut self, (node, count): (NodeId, usize)) -> Result {
        if count == 0 {
            return Ok(());
        }
        if !self.is_repeat {
            self.decoder.drop_elements(&self.path, count)?;
        }
        self.decoder.add(match self.saved.node(node).stored.size() {
            Some(size) => Step::Skip { len: count * size },
            None => Step::SkipNodes { node, count },
        })
    }

    fn add_struct(&mut self, (old, new): (NodeId, NodeId), at: Position<'a>) -> Result {
        let (saved, tree, prefix) = (self.saved, self.tree, self.path.len());
        for member in saved.members(saved.node(old)) {
            let name = saved.name(member);
            self.path
                .extend(if prefix == 0 { b"" } else { b"." })
                .and_then(|()| self.path.extend(name))?;
            match tree.position_of(tree.node(new), name).map(|it| tree.members(tree.node(new))[it])
            {
                Some(now) => self.add_field(
                    (member.node, now.node),
                    Position { offset: at.offset + now.offset(), depth: at.depth + 1, name },
                ),
                None => self.drop_elements(elements(saved, member.node)),
            }?;
            self.path.truncate(prefix);
        }
        Ok(())
    }

    fn add_field(&mut self, nodes: (NodeId, NodeId), mut at: Position<'a>) -> Result {
        let ((old_id, saved_count), (new_id, room)) =
            (elements(self.saved, nodes.0), elements(self.tree, nodes.1));
        let (old, new, nodes, count) = (
            self.saved.node(old_id),
            self.tree.node(new_id),
            (old_id, new_id),
            saved_count.min(room),
        );
        at.depth += usize::from(room > 1);
        let Position { offset, depth, name: field } = at;
        let mut offsets = (0..count).map(|element| offset + element * new.size);
        let is_alike =
            old.stored == new.stored || (old.kind, new.kind) == (FieldKind::Set, FieldKind::List);
        match new.kind {
            FieldKind::Enum if old.kind == new.kind && !self.keeps_numbers(old, new) => {
                self.decoder.add(Step::Enums { offset, field, nodes, count })
            }
            _ if !is_alike && old.stored.is_number() && new.stored.is_number() => self
                .decoder
                .add(Step::Convert { offset, field, kinds: (old.stored, new.stored), count }),
            _ if !is_alike => {
                let (name, old, new) = (Quoted(&self.path), old.kind.name(), new.kind.name());
                self.decoder.mismatch(
                    self.source,
                    format_args!("had field {name} saved as {old}, which is {new} now"),
                )
            }
            FieldKind::Struct => {
                let was_repeat = self.is_repeat;
                offsets.try_for_each(|offset| {
                    self.add_struct(nodes, Position { offset, ..at })
                        .map(|()| self.is_repeat = true)
                })?;
                self.is_repeat = was_repeat;
                Ok(())
            }
            FieldKind::Text => {
                let (_, set) = new.text.expect("a string has its callbacks");
                offsets.try_for_each(|offset| self.decoder.add(Step::Text { offset, set }))
            }
            kind if kind.is_container() => {
                let plan = self.plan_container(nodes, field)?;
                offsets.try_for_each(|offset| {
                    self.decoder.add(Step::Container { offset, depth, plan })
                })
            }
            _ if new.stored == FieldKind::Bool => self.decoder.add(Step::Bools { offset, count }),
            _ => self.decoder.add(Step::Copy { offset, len: count * new.size }),
        }?;
        self.drop_elements((old_id, saved_count - count))
    }

    /// Whether each saved enumerator is still there, with the same bits.
    fn keeps_numbers(&self, old: &Node, new: &Node) -> bool {
        let now = |it: &Member| {
            self.tree
                .position_of(new, self.saved.name(it))
                .map(|at| self.tree.members(new)[at].value)
        };
        old.stored == new.stored
            && self.saved.members(old).iter().all(|it| now(it) == Some(it.value))
    }

    /// An alternative follows its name. A number that is not found has been widened, if there is a
    /// new one in its place.
    fn alternative(&self, old: &Node, new: &Node, position: usize) -> Option<usize> {
        let is_new = |it: &&Member| self.saved.position_of(old, self.tree.name(it)).is_none();
        let named = self.tree.position_of(new, self.saved.name(&self.saved.members(old)[position]));
        let kinds = |it: &Member| {
            (
                self.saved.node(self.saved.members(old)[position].node).stored,
                self.tree.node(it.node).stored,
            )
        };
        let is_widened = |it: &&Member| kinds(it).0.is_number() && kinds(it).1.is_number();
        named.or_else(|| {
            self.tree.members(new).get(position).filter(is_new).filter(is_widened).map(|_| position)
        })
    }

    /// It is listed before its parts are planned, since those may lead back to it.
    fn plan_container(
        &mut self,
        (saved, node): (NodeId, NodeId),
        field: &'a [u8],
    ) -> Result<usize> {
        let key = (u64::from(saved) + 1) << 32 | u64::from(node);
        if let Some(&plan) = self.planned.get(key) {
            return Ok(plan);
        }
        self.source.ensure(self.open < MAX_DEPTH, "a type is nested too deeply")?;
        let (plan, heap) = (self.decoder.containers.len(), self.source.heap.clone());
        self.decoder.containers.push(ContainerPlan {
            field,
            saved,
            node,
            parts: Buf::new(&heap),
        })?;
        self.planned.insert(key, plan)?;
        let (old, new, stem) = (self.saved.node(saved), self.tree.node(node), self.path.len());
        let outer = self.decoder.steps.take();
        self.open += 1;
        for (position, member) in self.saved.members(old).iter().enumerate() {
            let now = if old.kind == FieldKind::Variant {
                self.alternative(old, new, position)
            } else {
                Some(position)
            };
            match old.kind {
                FieldKind::Variant => {
                    self.path.push(b'.').and_then(|()| self.path.extend(self.saved.name(member)))
                }
                _ => self.path.extend(b"[]"),
            }?;
            if let Some(now) = now {
                self.add_field(
                    (member.node, self.tree.members(new)[now].node),
                    Position { offset: 0, depth: 0, name: field },
                )?;
            }
            self.path.truncate(stem);
            let steps = self.decoder.steps.take();
            self.decoder.containers[plan].parts.push((now, steps))?;
        }
        (self.decoder.steps, self.open) = (outer, self.open - 1);
        Ok(plan)
    }
}
