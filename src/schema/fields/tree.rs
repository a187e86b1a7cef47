//! A type's fields as a tree: of a type that is described, or of one as a save has it.

use std::ffi::c_void;

use super::{ContainerOps, FieldKind, GetTextFn, SetTextFn};
use crate::base::{Buf, Error, Heap, Result, sort_by_key};

/// How far below a component a container may lie. The entries of a map are two steps down.
pub(crate) const MAX_DEPTH: usize = 100;

pub(crate) type NodeId = u32;

/// The start and the end of a part of one of the tree's arrays.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span(u32, u32);

impl Span {
    fn range(self) -> std::ops::Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

/// The type of a field. A struct or an array comes after its members, and only a container can
/// lead back to itself.
#[derive(Clone, Copy)]
pub(crate) struct Node {
    pub(crate) kind: FieldKind,
    /// What a flat list and the file take it for: the number behind an enum or a char.
    pub(crate) stored: FieldKind,
    /// In memory. A save does not have it.
    pub(crate) size: usize,
    /// An array's number of elements.
    pub(crate) count: usize,
    /// A struct's fields, an enum's names, a variant's alternatives; else any key, and the element.
    pub(crate) members: Span,
    pub(crate) text: Option<(GetTextFn, SetTextFn)>,
    /// A container's position in `containers`.
    pub(crate) ops: u32,
    pub(crate) has_entities: bool,
    /// Whether its bytes are just what a save holds of it.
    pub(crate) is_dense: bool,
}

impl Node {
    pub(crate) fn new(kind: FieldKind, size: usize) -> Self {
        let stored = if kind == FieldKind::Char { FieldKind::U8 } else { kind };
        let (has_entities, is_dense) = (kind == FieldKind::Entity, false);
        Self {
            kind,
            stored,
            size,
            count: 1,
            members: Span::default(),
            text: None,
            ops: 0,
            has_entities,
            is_dense,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Member {
    pub(crate) name: Span,
    /// A field's offset, or the bits of an enumerator.
    pub(crate) value: u64,
    pub(crate) node: NodeId,
    /// The position of the sibling that has this one's rank in each order.
    by_name: u32,
    by_value: u32,
}

impl Member {
    pub(crate) fn new(name: Span, value: u64, node: NodeId) -> Self {
        Self { name, value, node, ..Self::default() }
    }

    pub(crate) fn offset(&self) -> usize {
        self.value as usize
    }
}

pub(crate) struct Tree {
    /// The last is the type itself, a struct. There are none if it has no fields.
    pub(crate) nodes: Buf<Node>,
    members: Buf<Member>,
    /// A zero byte follows each.
    names: Buf<u8>,
    pub(crate) containers: Buf<ContainerOps>,
    /// For the callbacks of strings.
    pub(crate) user: *mut c_void,
    /// Whether two members of one node share a name, which a flat list can allow.
    pub(crate) is_ambiguous: bool,
    /// Whether `user` is the `Definition` that holds its values' memory.
    pub(super) is_defined: bool,
}

impl Tree {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self {
            nodes: Buf::new(heap),
            members: Buf::new(heap),
            names: Buf::new(heap),
            containers: Buf::new(heap),
            user: std::ptr::null_mut(),
            is_ambiguous: false,
            is_defined: false,
        }
    }

    pub(crate) fn copy(&self, heap: &Heap) -> Result<Self> {
        assert!(!self.is_defined);
        Ok(Self {
            nodes: Buf::from_slice(heap, &self.nodes)?,
            members: Buf::from_slice(heap, &self.members)?,
            names: Buf::from_slice(heap, &self.names)?,
            containers: Buf::from_slice(heap, &self.containers)?,
            ..*self
        })
    }

    pub(crate) fn heap(&self) -> &Heap {
        self.nodes.heap()
    }

    #[inline]
    pub(crate) fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub(crate) fn root(&self) -> Option<NodeId> {
        (self.nodes.len() as NodeId).checked_sub(1)
    }

    #[inline]
    pub(crate) fn members(&self, node: &Node) -> &[Member] {
        &self.members[node.members.range()]
    }

    pub(crate) fn members_mut(&mut self, node: &Node) -> &mut [Member] {
        &mut self.members[node.members.range()]
    }

    /// What an array or a container holds: for a map its value, and for a set its key.
    #[inline]
    pub(crate) fn element(&self, node: &Node) -> NodeId {
        self.members[node.members.1 as usize - 1].node
    }

    pub(crate) fn key(&self, node: &Node) -> NodeId {
        self.members(node)[0].node
    }

    #[inline]
    pub(crate) fn name(&self, member: &Member) -> &[u8] {
        &self.names[member.name.range()]
    }

    pub(crate) fn terminated_name(&self, member: &Member) -> &[u8] {
        &self.names[member.name.0 as usize..=member.name.1 as usize]
    }

    /// Whether it is an array of chars.
    pub(crate) fn is_chars(&self, node: &Node) -> bool {
        node.kind == FieldKind::Array && self.node(self.element(node)).kind == FieldKind::Char
    }

    /// Whether it says anything that a flat list of fields cannot, other than its nesting.
    pub(crate) fn exceeds_flat_list(&self) -> bool {
        self.nodes.iter().any(|node| node.kind == FieldKind::Enum || node.kind.is_container())
    }

    pub(crate) fn position_of(&self, node: &Node, name: &[u8]) -> Option<usize> {
        let members = self.members(node);
        let rank =
            members.binary_search_by_key(&name, |it| self.name(&members[it.by_name as usize]));
        rank.ok().map(|rank| members[rank].by_name as usize)
    }

    /// The first enumerator with these bits.
    pub(crate) fn enumerator(&self, node: &Node, bits: u64) -> Option<&Member> {
        let members = self.members(node);
        let rank = members.partition_point(|it| members[it.by_value as usize].value < bits);
        members.get(rank).map(|it| &members[it.by_value as usize]).filter(|it| it.value == bits)
    }

    pub(crate) fn add_name(&mut self, name: &[u8]) -> Result<Span> {
        let start = self.names.len() as u32;
        let end = u32::try_from(self.names.len() + name.len()).ok().filter(|&end| end != u32::MAX);
        let end = end.ok_or(Error::Limit)?;
        self.names.extend(name).and_then(|()| self.names.push(0)).map(|()| Span(start, end))
    }

    pub(crate) fn add_node(&mut self, node: Node) -> Result<NodeId> {
        self.nodes.push(node).map(|()| self.nodes.len() as NodeId - 1)
    }

    pub(crate) fn add_array(&mut self, element: NodeId, count: usize) -> Result<NodeId> {
        let members = self.add_members(&mut [Member::new(Span::default(), 0, element)])?;
        self.add_node(Node {
            count,
            members,
            ..Node::new(FieldKind::Array, self.node(element).size * count)
        })
    }

    /// Stores the members of one node, and indexes them.
    pub(crate) fn add_members(&mut self, members: &mut [Member]) -> Result<Span> {
        let mut order = Buf::new(self.heap());
        (0..members.len() as u32).try_for_each(|position| order.push(position))?;
        sort_by_key(&mut order, |&it| (members[it as usize].value, it));
        members.iter_mut().zip(order.iter()).for_each(|(member, &it)| member.by_value = it);
        let name = |it: u32| &self.names[members[it as usize].name.range()];
        sort_by_key(&mut order, |&it| name(it));
        self.is_ambiguous |=
            order.windows(2).any(|it| name(it[0]) == name(it[1]) && !name(it[0]).is_empty());
        members.iter_mut().zip(order.iter()).for_each(|(member, &it)| member.by_name = it);
        let start = self.members.len() as u32;
        self.members.extend(members).map(|()| Span(start, self.members.len() as u32))
    }

    /// Works out what each node is like, once all have their members and sizes.
    pub(crate) fn finish(&mut self) {
        for id in 0..self.nodes.len() {
            let (node, mut end) = (&self.nodes[id], 0);
            let follows = |member: &Member| {
                let inner = self.node(member.node);
                let start = end;
                end += inner.size * node.count;
                inner.is_dense && member.offset() == start
            };
            self.nodes[id].is_dense = match node.kind {
                FieldKind::Struct | FieldKind::Array => {
                    self.members(node).iter().all(follows) && end == node.size
                }
                _ => node.stored.size().is_some(),
            };
        }
        // Each round reaches at least one step further up, and no value lies deeper than this.
        for _ in 0..=MAX_DEPTH {
            let mut changed = false;
            for id in 0..self.nodes.len() {
                let node = &self.nodes[id];
                if node.kind.has_parts()
                    && !node.has_entities
                    && self.members(node).iter().any(|it| self.node(it.node).has_entities)
                {
                    (self.nodes[id].has_entities, changed) = (true, true);
                }
            }
            if !changed {
                break;
            }
        }
    }
}
