//! The one walk over a value's fields. Saves, the checksum, remapping, JSON, `diff` and access by
//! path all read through `Value`, and write through `Place`.
//!
//! It runs the callbacks of strings and containers, so the world is frozen meanwhile.
#![allow(unsafe_code, reason = "it reads the raw bytes of values")]

use std::ffi::c_void;

use super::tree::{MAX_DEPTH, Node, NodeId, Tree};
use super::{ContainerOps, FieldKind, Scalar};
use crate::base::{Buf, Error, Result, require, sort_by_key};

/// A built value of a node's type, which nothing changes for `'a`.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    tree: &'a Tree,
    node: &'a Node,
    pub(super) address: *mut u8,
    depth: usize,
}

impl<'a> Value<'a> {
    /// # Safety
    /// As above, and the tree is a described one.
    #[inline]
    pub(crate) unsafe fn new(tree: &'a Tree, node: NodeId, address: *const u8) -> Self {
        Self { tree, node: tree.node(node), address: address.cast_mut(), depth: 0 }
    }

    /// Another value of this tree, as a part of this one.
    ///
    /// # Safety
    /// As for `new`.
    #[inline]
    pub(super) unsafe fn part_at(self, node: NodeId, address: *mut u8) -> Self {
        let depth = self.depth + 1 + usize::from(self.kind() == FieldKind::Map);
        Self { node: self.tree.node(node), address, depth, ..self }
    }

    /// As `part_at`, for one that is so many structs and arrays further down.
    ///
    /// # Safety
    /// As for `new`.
    pub(crate) unsafe fn inner_at(self, node: NodeId, offset: usize, steps: usize) -> Self {
        let address = self.address.wrapping_add(offset);
        Self { node: self.tree.node(node), address, depth: self.depth + steps, ..self }
    }

    pub(crate) fn tree(self) -> &'a Tree {
        self.tree
    }

    pub(crate) fn node(self) -> &'a Node {
        self.node
    }

    #[inline]
    pub(crate) fn kind(self) -> FieldKind {
        self.node.kind
    }

    pub(super) fn ops(self) -> &'a ContainerOps {
        assert!(self.kind().is_container());
        &self.tree.containers[self.node.ops as usize]
    }

    /// All its bytes, if they are just what a save holds of it.
    #[inline]
    pub(crate) fn dense_bytes(self) -> Option<&'a [u8]> {
        // SAFETY: what a `Value` is, and a dense node has no padding.
        self.node
            .is_dense
            .then(|| unsafe { std::slice::from_raw_parts(self.address, self.node.size) })
    }

    /// For a number, an enum, a char or a handle.
    #[inline]
    pub(crate) fn scalar(self) -> Scalar {
        // SAFETY: what a `Value` is.
        unsafe { Scalar::read(self.node.stored, self.address) }
    }

    /// Whether it is a string, or an array of chars.
    pub(crate) fn is_text(self) -> bool {
        self.kind() == FieldKind::Text || self.tree.is_chars(self.node)
    }

    /// For such a value. The zeros that end an array are left out.
    pub(crate) fn text(self) -> Result<&'a [u8]> {
        let Some((get, _)) = self.node.text else {
            let bytes = self.dense_bytes().expect("it is an array of chars");
            return Ok(&bytes[..bytes.iter().rposition(|&it| it != 0).map_or(0, |it| it + 1)]);
        };
        let mut len = 0;
        // SAFETY: the callback was described for this node, and gives `len` bytes.
        unsafe {
            let text = get(self.address.cast(), &mut len, self.tree.user);
            require(len == 0 || !text.is_null(), Error::NullPointer)?;
            Ok(if len == 0 { &[] } else { std::slice::from_raw_parts(text.cast(), len) })
        }
    }

    /// The name of an enum's value, if it has one, or of the alternative that a variant holds.
    pub(crate) fn choice_name(self) -> Option<&'a [u8]> {
        let member = match self.kind() {
            FieldKind::Enum => self.tree.enumerator(self.node, self.scalar().bits),
            FieldKind::Variant => self.tree.members(self.node).get(self.length()),
            _ => None,
        };
        member.map(|member| self.tree.name(member))
    }

    /// The number of its parts; for a variant, the position of its alternative.
    #[inline]
    pub(crate) fn length(self) -> usize {
        match self.kind() {
            FieldKind::Struct => self.tree.members(self.node).len(),
            FieldKind::Array => self.node.count,
            kind if kind.is_container() => {
                let (length, user) = (self.ops().length.expect("it was checked"), self.ops().user);
                // SAFETY: the callback was described for this node.
                let length = unsafe { length(self.address.cast(), user) };
                if kind == FieldKind::Optional { length.min(1) } else { length }
            }
            _ => 0,
        }
    }

    /// Whether a container here must stay empty.
    pub(crate) fn is_too_deep(self) -> bool {
        self.depth >= MAX_DEPTH
    }

    pub(super) fn check_depth(self) -> Result {
        require(!self.is_too_deep(), Error::Limit)
    }

    /// The entries of a set or a map are in the order of their keys, whatever the container's is.
    #[inline]
    pub(crate) fn parts(self) -> Result<Parts<'a>> {
        let mut parts = self.unordered_parts()?;
        if self.kind().has_keys() && parts.len > 1 {
            parts.sort()?;
        }
        Ok(parts)
    }

    /// `Limit` past `MAX_DEPTH`, and `NotSavable` for a variant that holds nothing.
    #[inline(always)]
    pub(super) fn unordered_parts(self) -> Result<Parts<'a>> {
        let mut parts =
            Parts { whole: self, len: self.length(), first: self.address, choice: 0, listed: None };
        if self.kind() == FieldKind::Variant {
            require(parts.len < self.tree.members(self.node).len(), Error::NotSavable)?;
            (parts.choice, parts.len) = (parts.len, 1);
        }
        if parts.len != 0 && self.kind().is_container() {
            self.check_depth().and_then(|()| parts.find_in_container())?;
        }
        Ok(parts)
    }

    /// Appends bytes that order as values do, and are equal only for equal ones.
    pub(crate) fn put_rank(self, out: &mut Buf<u8>) -> Result {
        if self.kind() == FieldKind::Text {
            self.text()?.iter().try_for_each(|&byte| {
                if byte == 0 { out.extend(&[0, 1]) } else { out.push(byte) }
            })?;
            return out.extend(&[0, 0]);
        }
        if !self.kind().has_parts() {
            return out.extend(&self.scalar().rank().to_be_bytes()[8 - self.node.size..]);
        }
        let parts = self.unordered_parts()?;
        if self.kind() == FieldKind::Variant {
            out.extend(&(parts.choice as u32).to_be_bytes())?;
        }
        if self.kind().has_keys() {
            // Each key is ranked once. Twice would double the work at every level of nested sets.
            let keys = parts.rank_keys()?;
            for &position in keys.order.iter() {
                out.push(1).and_then(|()| out.extend(keys.rank(position)))?;
                if self.kind() == FieldKind::Map {
                    parts.get(position as usize).put_rank(out)?;
                }
            }
        } else {
            (0..parts.len)
                .try_for_each(|at| out.push(1).and_then(|()| parts.get(at).put_rank(out)))?;
        }
        out.push(0)
    }
}

/// The addresses of elements that are not side by side. A map has a key's, and then its value's.
struct Listed {
    addresses: Buf<*mut c_void>,
    /// The container's own positions, in order. Empty if they are that already.
    order: Buf<u32>,
}

/// What `put_rank` gives for each key of a container.
struct RankedKeys {
    ranks: Buf<u8>,
    /// Zero, and then where each rank ends.
    ends: Buf<usize>,
    /// The container's own positions, by rank.
    order: Buf<u32>,
}

impl RankedKeys {
    fn rank(&self, position: u32) -> &[u8] {
        &self.ranks[self.ends[position as usize]..self.ends[position as usize + 1]]
    }
}

/// The fields of a struct, the elements of an array or a container, or what a variant holds.
pub(crate) struct Parts<'a> {
    whole: Value<'a>,
    len: usize,
    first: *mut u8,
    choice: usize,
    listed: Option<Listed>,
}

impl<'a> Parts<'a> {
    #[inline(never)]
    fn find_in_container(&mut self) -> Result {
        let (ops, container, heap) =
            (self.whole.ops(), self.whole.address.cast(), self.whole.tree.heap());
        require(u32::try_from(self.len).is_ok(), Error::Limit)?;
        if let Some(data) = ops.data {
            // SAFETY: the callback was described for this node, which is not empty.
            self.first = unsafe { data(container, ops.user) }.cast();
            return require(!self.first.is_null(), Error::NullPointer);
        }
        let mut addresses = Buf::new(heap);
        addresses.grow_to(self.len.saturating_mul(self.stride()), std::ptr::null_mut)?;
        // SAFETY: as above, and there is room for every address.
        unsafe {
            ops.addresses.expect("it was checked")(container, addresses.as_mut_ptr(), ops.user)
        };
        require(addresses.iter().all(|it| !it.is_null()), Error::NullPointer)?;
        self.listed = Some(Listed { addresses, order: Buf::new(heap) });
        Ok(())
    }

    fn stride(&self) -> usize {
        1 + usize::from(self.whole.kind() == FieldKind::Map)
    }

    fn rank_keys(&self) -> Result<RankedKeys> {
        let heap = self.whole.tree.heap();
        let (mut ranks, mut ends, mut order) = (Buf::new(heap), Buf::new(heap), Buf::new(heap));
        ends.push(0)?;
        for position in 0..self.len {
            self.key(position).put_rank(&mut ranks)?;
            ends.push(ranks.len())?;
            order.push(position as u32)?;
        }
        let keys = RankedKeys { ranks, ends, order: Buf::new(heap) };
        sort_by_key(&mut order, |&it| keys.rank(it));
        Ok(RankedKeys { order, ..keys })
    }

    fn sort(&mut self) -> Result {
        self.listed.as_mut().expect("keys are listed").order = self.rank_keys()?.order;
        Ok(())
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Where the container itself has that entry.
    pub(super) fn own_position(&self, position: usize) -> usize {
        self.listed
            .as_ref()
            .and_then(|it| it.order.get(position))
            .map_or(position, |&it| it as usize)
    }

    /// The name of a field or an alternative, and else nothing.
    #[inline]
    pub(crate) fn name(&self, position: usize) -> Option<&'a [u8]> {
        let Value { tree, node, .. } = self.whole;
        matches!(node.kind, FieldKind::Struct | FieldKind::Variant)
            .then(|| tree.name(&tree.members(node)[self.choice + position]))
    }

    /// For a map, an entry's value.
    #[inline(always)]
    pub(crate) fn get(&self, position: usize) -> Value<'a> {
        assert!(position < self.len);
        let Value { tree, node, .. } = self.whole;
        let (part, address) = match (node.kind, &self.listed) {
            (FieldKind::Struct | FieldKind::Variant, _) => {
                let member = &tree.members(node)[self.choice + position];
                (member.node, self.first.wrapping_add(member.offset()))
            }
            (_, None) => {
                let element = tree.element(node);
                (element, self.first.wrapping_add(position * tree.node(element).size))
            }
            (_, Some(listed)) => (
                tree.element(node),
                listed.addresses[(self.own_position(position) + 1) * self.stride() - 1].cast(),
            ),
        };
        // SAFETY: a member lies inside its struct, and a container has said where its elements are.
        unsafe { self.whole.part_at(part, address) }
    }

    /// For a set or a map.
    pub(crate) fn key(&self, position: usize) -> Value<'a> {
        assert!(self.whole.kind().has_keys());
        let address = self.listed.as_ref().expect("it has entries").addresses
            [self.own_position(position) * self.stride()];
        // SAFETY: the container has said where its keys are.
        unsafe { self.whole.part_at(self.whole.tree.key(self.whole.node), address.cast()) }
    }

    /// As `key`, but nothing unless it is a map.
    #[inline]
    pub(crate) fn map_key(&self, position: usize) -> Option<Value<'a>> {
        (self.whole.kind() == FieldKind::Map).then(|| self.key(position))
    }

    /// The bytes of all the elements, if those are side by side and just what a save holds.
    pub(crate) fn dense_bytes(&self) -> Option<&'a [u8]> {
        let is_row = matches!(self.whole.kind(), FieldKind::List | FieldKind::Array)
            && self.listed.is_none();
        let first = (is_row && self.len != 0).then(|| self.get(0))?.dense_bytes()?;
        // SAFETY: `len` such elements start there.
        Some(unsafe { std::slice::from_raw_parts(self.first, first.len() * self.len) })
    }
}
