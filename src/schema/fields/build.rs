//! Turning the fields that a caller describes into a checked tree.

use super::tree::{MAX_DEPTH, Member, Node, NodeId, Tree};
use super::{ContainerOps, FieldKind, GetTextFn, MAX_FIELDS, Number, SetTextFn};
use crate::base::{Buf, Error, MAX_VALUE_SIZE, Quoted, Result, Table, Why, hash_bytes, require};
use crate::schema::MAX_NAME_LEN;

/// Of structs, directly inside each other.
pub(crate) const MAX_NESTING: usize = 16;

/// A member of a type, or an array of equal ones, as the caller gave it.
pub(crate) struct FieldSpec<'a> {
    pub(crate) name: &'a [u8],
    /// Nothing for a kind that is not known.
    pub(crate) kind: Option<FieldKind>,
    pub(crate) offset: usize,
    pub(crate) count: usize,
    pub(crate) size: usize,
    pub(crate) text: Option<(GetTextFn, SetTextFn)>,
}

/// What the caller says of a container or an enum.
pub(crate) struct Details<S> {
    /// The same for every field that shares these.
    pub(crate) identity: usize,
    pub(crate) element: S,
    pub(crate) key: S,
    pub(crate) enumerator_count: usize,
    pub(crate) ops: ContainerOps,
}

pub(crate) trait FieldSource: Sized {
    fn spec(&self) -> Result<FieldSpec<'_>>;
    /// A struct's own fields.
    fn fields(&self) -> Result<&[Self]>;
    fn details(&self) -> Result<Details<Self>>;
    fn enumerator(&self, position: usize) -> Result<(&[u8], i64)>;
}

/// How deep a field lies: in all, and in structs since the last container.
#[derive(Clone, Copy, Default)]
struct Depth {
    steps: usize,
    structs: usize,
}

pub(super) struct Builder<'a> {
    label: &'a [u8],
    tree: &'a mut Tree,
    /// The name of the field at hand.
    path: Buf<u8>,
    /// The nodes of containers and enums, by their identity.
    known: Table<NodeId>,
    leaves: usize,
    why: &'a mut Why,
}

const INVALID: Error = Error::InvalidArgument;

impl<'a> Builder<'a> {
    /// `size` is the number of the type's bytes that mean something.
    pub(super) fn build(
        tree: &'a mut Tree,
        fields: &[impl FieldSource],
        (label, size): (&'a [u8], usize),
        why: &'a mut Why,
    ) -> Result {
        let (path, known) = (Buf::new(tree.heap()), Table::new(tree.heap()));
        let mut builder = Self { label, tree, path, known, leaves: 0, why };
        if !fields.is_empty() {
            builder.add_struct(fields, size, Depth::default())?;
        }
        let tree = builder.tree;
        tree.finish();
        let lacks_rekey = |node: &Node| {
            node.kind.has_keys()
                && tree.node(tree.key(node)).has_entities
                && tree.containers[node.ops as usize].rekey.is_none()
        };
        let (error, problem) = if tree.nodes.iter().any(lacks_rekey) {
            (Error::NullPointer, "a set or a map with handles in its keys needs rekey")
        } else if tree.is_ambiguous && tree.exceeds_flat_list() {
            (INVALID, "two fields, alternatives or enumerators have the same name")
        } else {
            return Ok(());
        };
        Err(builder.why.because(error, format_args!("type {}: {problem}", Quoted(label))))
    }

    fn ensure(&mut self, condition: bool, error: Error, problem: &str) -> Result {
        let (label, path) = (Quoted(self.label), Quoted(&self.path));
        require(condition, error).map_err(|_| {
            self.why.because(error, format_args!("type {label}: field {path} {problem}"))
        })
    }

    fn add_struct(
        &mut self,
        fields: &[impl FieldSource],
        size: usize,
        depth: Depth,
    ) -> Result<NodeId> {
        let (prefix, mut members) = (self.path.len(), Buf::new(self.tree.heap()));
        for source in fields {
            let field = source.spec()?;
            self.path.truncate(prefix);
            self.path.extend(field.name)?;
            self.ensure(!field.name.is_empty(), INVALID, "has no name")?;
            self.ensure(self.path.len() <= MAX_NAME_LEN, Error::Limit, "has too long a name")?;
            let node = self.add_field(source, size.checked_sub(field.offset), depth)?;
            members.push(Member::new(
                self.tree.add_name(field.name)?,
                field.offset as u64,
                node,
            ))?;
        }
        let members = self.tree.add_members(&mut members)?;
        self.tree.add_node(Node { members, ..Node::new(FieldKind::Struct, size) })
    }

    /// `room` is what is left of its struct.
    fn add_field(
        &mut self,
        source: &impl FieldSource,
        room: Option<usize>,
        depth: Depth,
    ) -> Result<NodeId> {
        let field = source.spec()?;
        let kind = field.kind.filter(|&kind| kind != FieldKind::Array);
        self.ensure(kind.is_some(), INVALID, "has no known kind")?;
        let (kind, count) = (kind.expect("it was checked"), field.count.max(1));
        let size = kind.size().unwrap_or(field.size);
        self.ensure(size != 0 && [0, size].contains(&field.size), INVALID, "has a wrong size")?;
        let fits = size.checked_mul(count).zip(room).is_some_and(|(len, room)| len <= room);
        self.ensure(fits, INVALID, "does not fit in its struct")?;
        self.ensure(depth.steps < MAX_DEPTH, Error::Limit, "is nested more than 100 deep")?;
        self.leaves += usize::from(kind != FieldKind::Struct);
        self.ensure(self.leaves <= MAX_FIELDS, Error::Limit, "is past the limit of 65,535")?;
        let steps = depth.steps + 1;
        let element = match kind {
            FieldKind::Struct => {
                let structs = depth.structs + 1;
                self.ensure(structs <= MAX_NESTING, Error::Limit, "is nested more than 16 deep")?;
                let inner = source.fields()?;
                self.ensure(!inner.is_empty(), INVALID, "is a struct without fields")?;
                self.path.push(b'.')?;
                self.add_struct(inner, size, Depth { steps, structs })?
            }
            _ if kind == FieldKind::Enum || kind.is_container() => {
                self.add_detailed(source, Node::new(kind, size), Depth { steps, structs: 0 })?
            }
            _ => {
                let text = field.text.filter(|_| kind == FieldKind::Text);
                let is_complete = text.is_some() || kind != FieldKind::Text;
                self.ensure(is_complete, Error::NullPointer, "needs get_string and set_string")?;
                self.tree.add_node(Node { text, ..Node::new(kind, size) })?
            }
        };
        if count == 1 { Ok(element) } else { self.tree.add_array(element, count) }
    }

    /// Its node is known before its parts are added, so that they can lead back to it.
    fn add_detailed(
        &mut self,
        source: &impl FieldSource,
        mut node: Node,
        depth: Depth,
    ) -> Result<NodeId> {
        let Details { identity, element, key, enumerator_count, mut ops } =
            source.details().or_else(|error| {
                self.ensure(
                    false,
                    error,
                    "needs `fields` to point at the element of a tsr_field_desc",
                )
                .and(Err(error))
            })?;
        let is_alike = |&id: &NodeId| {
            (self.tree.node(id).kind, self.tree.node(id).size) == (node.kind, node.size)
        };
        if let Some(&id) = self.known.find(identity as u64, is_alike) {
            return Ok(id);
        }
        let (id, mut members) = (self.tree.add_node(node)?, Buf::new(self.tree.heap()));
        self.known.insert(identity as u64, id)?;
        if node.kind == FieldKind::Enum {
            let number =
                element.spec()?.kind.filter(|it| it.is_integer() && it.size() == Some(node.size));
            self.ensure(number.is_some(), INVALID, "needs an integer of its size as its element")?;
            node.stored = number.expect("it was checked");
            self.add_enumerators(source, (enumerator_count, node.stored), &mut members)?;
        } else {
            let missing = ops.missing(node.kind);
            self.ensure(missing.is_none(), Error::NullPointer, missing.unwrap_or_default())?;
            ops.user = if ops.user.is_null() { self.tree.user } else { ops.user };
            ops.data = ops.data.filter(|_| !node.kind.has_keys());
            node.ops = self.tree.containers.len() as u32;
            self.tree.containers.push(ops)?;
            match node.kind {
                FieldKind::Variant => self.add_alternatives(element.fields()?, depth, &mut members),
                FieldKind::Map => self.add_parts(&[key, element], depth, &mut members),
                _ => self.add_parts(&[element], depth, &mut members),
            }?;
        }
        node.members = self.tree.add_members(&mut members)?;
        self.tree.nodes[id as usize] = node;
        Ok(id)
    }

    fn add_parts(
        &mut self,
        parts: &[impl FieldSource],
        depth: Depth,
        members: &mut Buf<Member>,
    ) -> Result {
        self.path.extend(b"[]")?;
        let stem = self.path.len();
        parts.iter().try_for_each(|part| {
            self.path.truncate(stem);
            let node = self.add_field(part, Some(MAX_VALUE_SIZE), depth)?;
            members.push(Member::new(Default::default(), 0, node))
        })
    }

    /// One without a name takes its kind's, and one whose name is taken gets its position too.
    fn add_alternatives(
        &mut self,
        alternatives: &[impl FieldSource],
        depth: Depth,
        members: &mut Buf<Member>,
    ) -> Result {
        self.ensure(!alternatives.is_empty(), INVALID, "is a variant without alternatives")?;
        self.path.push(b'.')?;
        let (stem, mut taken) = (self.path.len(), Table::new(self.tree.heap()));
        for (position, source) in alternatives.iter().enumerate() {
            let FieldSpec { name, kind, size, .. } = source.spec()?;
            let name =
                if name.is_empty() { kind.map_or("", FieldKind::name).as_bytes() } else { name };
            self.path.truncate(stem);
            self.path.extend(name)?;
            match taken.get(hash_bytes(name)) {
                Some(()) => self.path.print(format_args!("_{position}")),
                None => taken.insert(hash_bytes(name), ()),
            }?;
            self.ensure(self.path.len() <= MAX_NAME_LEN, Error::Limit, "has too long a name")?;
            let name = self.tree.add_name(&self.path[stem..])?;
            let node = match kind {
                Some(FieldKind::Struct) if source.fields()?.is_empty() => {
                    self.tree.add_node(Node::new(FieldKind::Struct, size))
                }
                _ => self.add_field(source, Some(MAX_VALUE_SIZE), depth),
            }?;
            members.push(Member::new(name, 0, node))?;
        }
        Ok(())
    }

    fn add_enumerators(
        &mut self,
        source: &impl FieldSource,
        (count, number): (usize, FieldKind),
        members: &mut Buf<Member>,
    ) -> Result {
        self.ensure(count <= MAX_FIELDS, Error::Limit, "has more than 65,535 enumerators")?;
        let mask = u64::MAX >> (64 - 8 * number.size().expect("a number has a size"));
        for position in 0..count {
            let (name, value) = source.enumerator(position)?;
            self.ensure(!name.is_empty(), INVALID, "has an enumerator without a name")?;
            let fits =
                number == FieldKind::U64 || Number::Integer(value.into()).to_bits(number).is_some();
            self.ensure(fits, INVALID, "has an enumerator that its integer cannot hold")?;
            members.push(Member::new(self.tree.add_name(name)?, value as u64 & mask, 0))?;
        }
        Ok(())
    }
}
