//! A value's fields as JSON.

use super::printer::Printer;
use crate::base::{Result, Table};
use crate::schema::{FieldKind, Number, Parts, Scalar, Value};
use crate::store::{Entities, Entity};

/// Tools that read every number as a double would round an integer above this.
const MAX_EXACT: i128 = 1 << 53;

pub(super) struct ValuePrinter<'a> {
    pub(super) out: Printer<'a>,
    pub(super) entities: &'a Entities,
    /// The handles of a subtree, if only that is written.
    pub(super) subtree: Option<&'a Table<()>>,
}

impl ValuePrinter<'_> {
    /// An entity of the first generation is known by its index alone.
    pub(super) fn id(&mut self, entity: Entity) {
        match entity.generation() {
            1 => self.out.integer(entity.index() as i64),
            _ => self.out.quoted(Scalar::of_entity(entity)),
        }
    }

    fn is_null(&self, entity: Entity) -> bool {
        entity == Entity::NULL || self.subtree.is_some_and(|it| it.get(entity.0).is_none())
    }

    fn reference(&mut self, entity: Entity) {
        if self.is_null(entity) {
            self.out.raw(b"null");
        } else if self.entities.is_alive(entity) {
            self.id(entity);
        } else {
            self.out.raw(b"{\"dead\": ");
            self.out.quoted(Scalar::of_entity(entity));
            self.out.raw(b"}");
        }
    }

    #[inline(always)]
    fn scalar(&mut self, scalar: Scalar) {
        match (scalar.kind, scalar.number()) {
            (FieldKind::Entity, _) => self.reference(Entity(scalar.bits)),
            (FieldKind::Bool, _) => self.out.raw(if scalar.bits == 0 { b"false" } else { b"true" }),
            (_, Number::Integer(integer)) if integer.abs() <= MAX_EXACT => {
                self.out.integer(integer as i64)
            }
            (kind, Number::Real(real)) if real.is_finite() => {
                self.out.real(real, kind == FieldKind::F32)
            }
            _ => self.out.quoted(scalar),
        }
    }

    /// Bytes that are not UTF-8 make it an array: of the text between them, and their numbers.
    fn text(&mut self, bytes: &[u8]) {
        if let Ok(text) = str::from_utf8(bytes) {
            return self.out.string(text);
        }
        let mut separator: &[u8] = b"[";
        for chunk in bytes.utf8_chunks() {
            if !chunk.valid().is_empty() {
                self.out.raw(std::mem::replace(&mut separator, b", "));
                self.out.string(chunk.valid());
            }
            for &byte in chunk.invalid() {
                self.out.raw(std::mem::replace(&mut separator, b", "));
                self.out.integer(byte.into());
            }
        }
        self.out.raw(b"]");
    }

    /// As `value`, without a call for a number.
    #[inline(always)]
    pub(super) fn field(&mut self, value: Value) -> Result {
        if !value.kind().is_number() {
            return self.value(value);
        }
        self.scalar(value.scalar());
        Ok(())
    }

    pub(super) fn value(&mut self, value: Value) -> Result {
        if value.is_text() {
            return value.text().map(|text| self.text(text));
        }
        if !value.kind().has_parts() {
            match value.choice_name() {
                Some(name) => self.out.name(name),
                None => self.scalar(value.scalar()),
            }
            return Ok(());
        }
        let parts = value.parts()?;
        match value.kind() {
            FieldKind::Optional if parts.len() == 0 => self.out.raw(b"null"),
            FieldKind::Optional => self.held(parts.get(0))?,
            FieldKind::Struct | FieldKind::Variant => {
                self.lines(*b"{}", parts.len(), |this, at| {
                    this.out.key(parts.name(at).expect("it has names"));
                    this.value(parts.get(at))
                })?
            }
            FieldKind::Map => self.map(value, &parts)?,
            _ => self.lines(*b"[]", parts.len(), |this, at| {
                if value.kind() == FieldKind::Set && this.is_left_out(parts.key(at))? {
                    return Ok(());
                }
                this.out.item();
                this.value(parts.get(at))
            })?,
        }
        Ok(())
    }

    /// What could itself be `null` goes in an array, to tell it from an empty optional.
    fn held(&mut self, value: Value) -> Result {
        let may_be_null = match value.kind() {
            FieldKind::Entity => self.is_null(Entity(value.scalar().bits)),
            kind => kind == FieldKind::Optional,
        };
        self.out.raw(if may_be_null { b"[" } else { b"" });
        self.value(value).map(|()| self.out.raw(if may_be_null { b"]" } else { b"" }))
    }

    fn lines(
        &mut self,
        brackets: [u8; 2],
        count: usize,
        mut line: impl FnMut(&mut Self, usize) -> Result,
    ) -> Result {
        self.out.open(brackets[0]);
        (0..count).try_for_each(|at| line(self, at))?;
        self.out.close(brackets[1]);
        self.out.outcome
    }

    /// Whether a key names an entity outside the subtree. Its entry then goes, as in a merge.
    fn is_left_out(&self, key: Value) -> Result<bool> {
        if self.subtree.is_none() || !key.node().has_entities {
            return Ok(false);
        }
        if key.kind() == FieldKind::Entity {
            return Ok(key.scalar().bits != 0 && self.is_null(Entity(key.scalar().bits)));
        }
        let parts = key.parts()?;
        let mut inner =
            (0..parts.len()).flat_map(|at| parts.map_key(at).into_iter().chain([parts.get(at)]));
        inner.try_fold(false, |found, it| Ok(found || self.is_left_out(it)?))
    }

    /// An object if every key can be a JSON string, and else an array of pairs.
    fn map(&mut self, map: Value, parts: &Parts) -> Result {
        let key = map.tree().node(map.tree().key(map.node()));
        let is_string = |at| parts.key(at).text().is_ok_and(|text| str::from_utf8(text).is_ok());
        if key.stored.is_integer() || key.kind == FieldKind::Text && (0..parts.len()).all(is_string)
        {
            return self.lines(*b"{}", parts.len(), |this, at| {
                let key = parts.key(at);
                match if key.is_text() { Some(key.text()?) } else { key.choice_name() } {
                    Some(name) => this.out.key(name),
                    None => {
                        this.out.item();
                        this.out.quoted(key.scalar());
                        this.out.raw(b": ");
                    }
                }
                this.value(parts.get(at))
            });
        }
        self.lines(*b"[]", parts.len(), |this, at| {
            if this.is_left_out(parts.key(at))? {
                return Ok(());
            }
            this.out.item();
            this.lines(*b"[]", 2, |this, half| {
                this.out.item();
                this.value(if half == 0 { parts.key(at) } else { parts.get(at) })
            })
        })
    }
}
