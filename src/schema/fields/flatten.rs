//! A struct's fields as a flat list, which is how version 1 of the save format has them.

use super::tree::{Node, Tree};
use super::{FieldKind, GetTextFn, MAX_FIELDS, SetTextFn};
use crate::base::{Buf, Error, Heap, Quoted, Result, Why, sort_by_key};
use crate::schema::MAX_NAME_LEN;

/// `count` elements of `size` bytes each. A field of a nested struct has a name like `a[2].b`.
pub(crate) struct Field {
    /// Ends in a zero byte.
    pub(crate) terminated_name: Buf<u8>,
    /// A basic one, or a container.
    pub(crate) kind: FieldKind,
    pub(crate) offset: usize,
    pub(crate) count: usize,
    pub(crate) size: usize,
    /// There exactly if it is a string.
    pub(crate) text: Option<(GetTextFn, SetTextFn)>,
}

impl Field {
    pub(crate) fn name(&self) -> &[u8] {
        self.terminated_name.text()
    }

    pub(crate) fn element_offsets(&self) -> impl Iterator<Item = usize> {
        (0..self.count).map(|element| self.offset + element * self.size)
    }
}

pub(crate) struct FlatList {
    /// Each lies inside the struct, and none overlaps another.
    fields: Buf<Field>,
    /// Positions in `fields`, in the order of their names.
    by_name: Buf<usize>,
}

impl std::ops::Deref for FlatList {
    type Target = [Field];

    fn deref(&self) -> &[Field] {
        &self.fields
    }
}

impl FlatList {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { fields: Buf::new(heap), by_name: Buf::new(heap) }
    }

    /// Lists a struct of the type with this label, and refuses fields that overlap or share a name.
    pub(super) fn of(tree: &Tree, node: &Node, label: &[u8], why: &mut Why) -> Result<Self> {
        let (mut list, mut path) = (Self::new(tree.heap()), Buf::new(tree.heap()));
        list.add(tree, node, 0, &mut path).map_err(|error| match error {
            Error::Limit => {
                let problem = if path.len() > MAX_NAME_LEN {
                    "has too long a name"
                } else {
                    "is past the limit of 65,535"
                };
                why.because(
                    error,
                    format_args!("type {}: field {} {problem}", Quoted(label), Quoted(&path)),
                )
            }
            _ => error,
        })?;
        list.index(label, why).map(|()| list)
    }

    fn add(&mut self, tree: &Tree, of: &Node, base: usize, path: &mut Buf<u8>) -> Result {
        let prefix = path.len();
        for member in tree.members(of) {
            path.truncate(prefix);
            path.extend(tree.name(member))?;
            let (outer, offset, stem) =
                (tree.node(member.node), base + member.offset(), path.len());
            let id = if outer.kind == FieldKind::Array { tree.element(outer) } else { member.node };
            let (node, count) = (tree.node(id), outer.count);
            if stem > MAX_NAME_LEN || self.fields.len() == MAX_FIELDS {
                return Err(Error::Limit);
            }
            if node.kind != FieldKind::Struct {
                let terminated_name = Buf::terminated(tree.heap(), path)?;
                let Node { stored: kind, size, text, .. } = *node;
                self.fields.push(Field { terminated_name, kind, offset, count, size, text })?;
                continue;
            }
            for element in 0..count {
                path.truncate(stem);
                // The first element has no number, so a struct can become an array and keep its data.
                if element != 0 {
                    path.print(format_args!("[{element}]"))?;
                }
                path.push(b'.')?;
                self.add(tree, node, offset + element * node.size, path)?;
            }
        }
        Ok(())
    }

    fn index(&mut self, label: &[u8], why: &mut Why) -> Result {
        let Self { fields, by_name: order } = self;
        let mut refuse = |pair: &[usize], problem| {
            let (a, b) = (Quoted(fields[pair[0]].name()), Quoted(fields[pair[1]].name()));
            let label = Quoted(label);
            let explanation = format_args!("type {label}: fields {a} and {b} {problem}");
            Err(why.because(Error::InvalidArgument, explanation))
        };
        (0..fields.len()).try_for_each(|position| order.push(position))?;
        sort_by_key(order, |&position| (fields[position].offset, position));
        let end = |field: &Field| field.offset + field.count * field.size;
        if let Some(pair) = order.windows(2).find(|it| end(&fields[it[0]]) > fields[it[1]].offset) {
            return refuse(pair, "overlap");
        }
        sort_by_key(order, |&position| fields[position].name());
        match order.windows(2).find(|it| fields[it[0]].name() == fields[it[1]].name()) {
            Some(pair) => refuse(pair, "have the same name"),
            None => Ok(()),
        }
    }

    pub(crate) fn named(&self, name: &[u8]) -> Option<&Field> {
        let found = self.by_name.binary_search_by_key(&name, |&it| self.fields[it].name());
        found.ok().map(|rank| &self.fields[self.by_name[rank]])
    }
}
