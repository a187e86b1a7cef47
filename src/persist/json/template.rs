//! The text that all components of a type share: its name, and those of the fields of its structs.

use super::printer::Printer;
use crate::base::{Buf, Result};
use crate::edit::State;
use crate::schema::{FieldKind, NodeId, Tree};
use crate::store::TypeId;

/// How many arrays and objects a component lies in.
pub(super) const COMPONENT_DEPTH: usize = 4;

/// Shared text, and then a field that is no struct.
#[derive(Clone, Copy)]
pub(super) struct Gap {
    /// Where that text starts and ends.
    pub(super) text: (usize, usize),
    pub(super) node: NodeId,
    pub(super) offset: usize,
    /// How many structs the field lies in, or zero after the last field.
    pub(super) depth: usize,
}

pub(super) struct Templates {
    pub(super) text: Buf<u8>,
    gaps: Buf<Gap>,
    /// Zero, and then where each type's gaps end.
    ends: Buf<usize>,
}

impl Templates {
    pub(super) fn new(state: &State, types: &[TypeId]) -> Result<Self> {
        let heap = state.heap();
        let (mut text, mut gaps, mut ends) = (Buf::new(heap), Buf::new(heap), Buf::new(heap));
        let mut keep = |bytes: &[u8]| text.extend(bytes);
        let mut out = Printer::new(heap, &mut keep)?;
        ends.push(0)?;
        for &id in types {
            let tree = &state.schema().description(id).tree;
            if let Some(root) = tree.root() {
                out.continue_at(COMPONENT_DEPTH);
                out.key(state.info(id).name());
                add(tree, (root, 0, 0), &mut out, &mut gaps)?;
                add_gap((root, 0, 0), &out, &mut gaps)?;
            }
            ends.push(gaps.len())?;
        }
        out.send()?;
        drop(out);
        // It lets the last pieces be copied as quickly as the others.
        text.extend(&[0; super::printer::SHORT])?;
        Ok(Self { text, gaps, ends })
    }

    /// Of the type at that position, which has none if it has no fields. The text starts with a comma.
    #[inline]
    pub(super) fn gaps(&self, position: usize) -> &[Gap] {
        &self.gaps[self.ends[position]..self.ends[position + 1]]
    }
}

type Field = (NodeId, usize, usize);

fn add_gap((node, offset, depth): Field, out: &Printer, gaps: &mut Buf<Gap>) -> Result {
    let start = gaps.last().map_or(0, |last| last.text.1);
    gaps.push(Gap { text: (start, out.position()), node, offset, depth })
}

fn add(tree: &Tree, field: Field, out: &mut Printer, gaps: &mut Buf<Gap>) -> Result {
    let (node, offset, depth) = (tree.node(field.0), field.1, field.2);
    if node.kind != FieldKind::Struct {
        return add_gap(field, out, gaps);
    }
    out.open(b'{');
    for member in tree.members(node) {
        out.key(tree.name(member));
        add(tree, (member.node, offset + member.offset(), depth + 1), out, gaps)?;
    }
    out.close(b'}');
    Ok(())
}
