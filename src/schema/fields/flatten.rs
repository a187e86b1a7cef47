//! Turning the tree of fields that a caller describes into a checked list.

use std::io::Write;

use super::{Description, Field, FieldKind, GetTextFn, MAX_FIELDS, SetTextFn};
use crate::base::{Buf, Error, Quoted, Result, Why, require};
use crate::schema::{MAX_NAME_LEN, TypeInfo};

const MAX_NESTING: usize = 16;

/// A member of a type, or an array of equal ones, as the caller gave it.
pub(crate) struct FieldSpec<'a> {
    pub(crate) name: &'a [u8],
    /// Nothing for a struct, or for a kind that is not known.
    pub(crate) kind: Option<FieldKind>,
    pub(crate) is_struct: bool,
    pub(crate) offset: usize,
    pub(crate) count: usize,
    pub(crate) size: usize,
    pub(crate) text: Option<(GetTextFn, SetTextFn)>,
}

pub(crate) trait FieldSource: Sized {
    fn spec(&self) -> Result<FieldSpec<'_>>;

    /// A struct's own fields.
    fn fields(&self) -> Result<&[Self]>;
}

impl Description {
    /// `size` is the number of the type's bytes that mean something.
    pub(in crate::schema) fn set_fields(
        &mut self,
        fields: &[impl FieldSource],
        info: &TypeInfo,
        size: usize,
        why: &mut Why,
    ) -> Result {
        let heap = self.fields.heap();
        let mut flattener = Flattener { info, fields: Buf::new(heap), path: Buf::new(heap), why };
        flattener.add_all(fields, 0, size, 0)?;
        self.fields = flattener.fields;
        self.index_fields(info, why)
    }
}

struct Flattener<'a> {
    info: &'a TypeInfo,
    fields: Buf<Field>,
    /// The name of the field at hand.
    path: Buf<u8>,
    why: &'a mut Why,
}

impl Flattener<'_> {
    fn ensure(&mut self, condition: bool, error: Error, problem: &str) -> Result {
        let (label, path) = (Quoted(self.info.label()), Quoted(&self.path));
        require(condition, error).map_err(|_| {
            self.why.because(error, format_args!("type {label}: field {path} {problem}"))
        })
    }

    /// Adds the fields of a struct of `size` bytes that starts at `base`.
    fn add_all(
        &mut self,
        fields: &[impl FieldSource],
        base: usize,
        size: usize,
        depth: usize,
    ) -> Result {
        let (prefix, invalid) = (self.path.len(), Error::InvalidArgument);
        for source in fields {
            let field = &source.spec()?;
            self.path.truncate(prefix);
            self.path.extend(field.name)?;
            self.ensure(self.path.len() > prefix, invalid, "has no name")?;
            self.ensure(self.path.len() <= MAX_NAME_LEN, Error::Limit, "has too long a name")?;
            let kind = field.kind;
            self.ensure(kind.is_some() || field.is_struct, invalid, "has no known kind")?;
            let (element, count) =
                (kind.and_then(FieldKind::size).unwrap_or(field.size), field.count.max(1));
            self.ensure(
                element != 0 && [0, element].contains(&field.size),
                invalid,
                "has a wrong size",
            )?;
            let end = element.checked_mul(count).and_then(|len| len.checked_add(field.offset));
            self.ensure(end.is_some_and(|end| end <= size), invalid, "does not fit in its struct")?;
            match kind {
                Some(kind) => self.add_leaf(field, kind, base + field.offset, element),
                None => self.add_structs(source, field, base + field.offset, depth + 1),
            }?;
        }
        Ok(())
    }

    fn add_leaf(
        &mut self,
        field: &FieldSpec,
        kind: FieldKind,
        offset: usize,
        size: usize,
    ) -> Result {
        let text = field.text.filter(|_| kind == FieldKind::Text);
        let is_complete = text.is_some() || kind != FieldKind::Text;
        self.ensure(is_complete, Error::NullPointer, "needs get_string and set_string")?;
        self.ensure(self.fields.len() < MAX_FIELDS, Error::Limit, "is past the limit of 65,535")?;
        let terminated_name = Buf::terminated(self.path.heap(), &self.path)?;
        self.fields.push(Field {
            terminated_name,
            kind,
            offset,
            count: field.count.max(1),
            size,
            text,
        })
    }

    fn add_structs(
        &mut self,
        source: &impl FieldSource,
        field: &FieldSpec,
        offset: usize,
        depth: usize,
    ) -> Result {
        self.ensure(depth <= MAX_NESTING, Error::Limit, "is nested more than 16 deep")?;
        let inner = source.fields()?;
        self.ensure(!inner.is_empty(), Error::InvalidArgument, "is a struct without fields")?;
        let stem = self.path.len();
        for element in 0..field.count.max(1) {
            self.path.truncate(stem);
            // The first element has no number, so a struct can become an array and keep its data.
            if element != 0 {
                let mut text = std::io::Cursor::new([0; 24]);
                write!(text, "[{element}]").expect("any number fits");
                self.path.extend(&text.get_ref()[..text.position() as usize])?;
            }
            self.path.push(b'.')?;
            self.add_all(inner, offset + element * field.size, field.size, depth)?;
        }
        Ok(())
    }
}
