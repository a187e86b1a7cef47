//! Reading JSON into a value's fields. What the text leaves out keeps its default.

use super::document::{Document, Sort, Token, is_same};
use super::handles::Ids;
use crate::base::{Buf, Error, Quoted, Result, Table, Why, hash_bytes};
use crate::persist::SkipKind;
use crate::persist::skipped::SkipList;
use crate::schema::{FieldKind, Node, Place, Scalar, Tree};
use crate::store::Entity;

pub(super) struct ValueReader<'a> {
    pub(super) document: &'a Document,
    pub(super) ids: &'a Ids<'a>,
    /// The name of the type at hand.
    pub(super) name: &'a [u8],
    pub(super) skips_unknown: bool,
    pub(super) skipped: &'a mut SkipList,
    /// The hashes of the type's unknown fields that have been listed there.
    pub(super) unknown: Table<()>,
    /// For each struct that is being read, which of its fields have been.
    pub(super) seen: Buf<bool>,
    pub(super) scratch: Buf<u8>,
    pub(super) why: &'a mut Why,
}

impl ValueReader<'_> {
    fn refuse(&mut self, token: Token, problem: std::fmt::Arguments) -> Error {
        self.document.fail(token, Error::Mismatch, self.why, problem)
    }

    /// Gives words to the failure of a string or a container.
    fn explain(&mut self, token: Token, place: &Place, error: Error) -> Error {
        let (error, problem) = match error {
            _ if !self.why.text().is_empty() => return error,
            Error::AlreadyPresent => (Error::Mismatch, "this key is repeated"),
            Error::OutOfRange => (Error::Mismatch, "this is too long for its field"),
            Error::Limit if place.value().is_too_deep() => {
                (error, "this value is nested more than 100 deep")
            }
            Error::Limit | Error::OutOfMemory => return error,
            _ => (error, "the type failed to take this value"),
        };
        self.document.fail(token, error, self.why, format_args!("{problem}"))
    }

    #[inline(always)]
    pub(super) fn read(&mut self, token: Token, place: &mut Place) -> Result {
        let kind = place.shape().1.kind;
        if kind.is_number()
            && self.document.sort(token) == Sort::Number
            && let Some(number) = Scalar::parse(kind, self.document.raw(token))
        {
            place.set_bits(number.bits);
            return Ok(());
        }
        if kind == FieldKind::Struct {
            self.fields(token, place)
        } else {
            self.read_any(token, place)
        }
    }

    #[inline(never)]
    fn read_any(&mut self, token: Token, place: &mut Place) -> Result {
        let (tree, node) = place.shape();
        match node.kind {
            FieldKind::Entity => self.reference(token).map(|it| place.set_bits(it.0)),
            _ if place.value().is_text() => self.text(token, place),
            FieldKind::Struct => self.fields(token, place),
            FieldKind::Array | FieldKind::List => self.elements(token, place),
            FieldKind::Optional => self.optional(token, place),
            FieldKind::Variant => self.variant(token, place),
            FieldKind::Set | FieldKind::Map => self.entries(token, place),
            _ => self.scalar(token, tree, node).map(|bits| place.set_bits(bits)),
        }
        .map_err(|error| self.explain(token, place, error))
    }

    fn scalar(&mut self, token: Token, tree: &Tree, node: &Node) -> Result<u64> {
        let (document, sort) = (self.document, self.document.sort(token));
        let (bits, text) = match sort {
            Sort::Number | Sort::Bool => (
                Scalar::parse(node.stored, document.raw(token)).map(|it| it.bits),
                document.raw(token).as_bytes(),
            ),
            Sort::String => document
                .string(token, &mut self.scratch, self.why)
                .map(|text| (tree.parse_scalar(node, text), text))?,
            _ => {
                return Err(document.unexpected(
                    token,
                    if node.kind == FieldKind::Enum { "an enumerator" } else { node.stored.name() },
                    self.why,
                ));
            }
        };
        bits.ok_or_else(|| {
            let (text, kind) = (Quoted(text), node.stored.name());
            let problem = match sort {
                Sort::String if node.kind == FieldKind::Enum => {
                    format_args!("the enum has no enumerator {text}")
                }
                Sort::Number => format_args!("{text} is out of the range of {kind}"),
                _ => format_args!("expected {kind}, and found {text}"),
            };
            document.fail(token, Error::Mismatch, self.why, problem)
        })
    }

    fn reference(&mut self, token: Token) -> Result<Entity> {
        if self.document.sort(token) != Sort::Object {
            return self.ids.resolve(token, self.why);
        }
        let [handle] = self.document.members(token, ["dead"], self.why)?;
        let handle = handle.and_then(|it| {
            Scalar::parse(FieldKind::Entity, self.document.raw(it).trim_matches('"'))
        });
        let dead = handle.map(|it| Entity(it.bits)).filter(|&it| !self.ids.is_alive(it));
        dead.ok_or_else(|| {
            self.refuse(
                token,
                format_args!("expected the handle of an entity that is not in the scene"),
            )
        })
    }

    fn text(&mut self, token: Token, place: &mut Place) -> Result {
        let document = self.document;
        if document.sort(token) != Sort::Array {
            return place.set_text(document.string(token, &mut self.scratch, self.why)?);
        }
        let mut bytes = Buf::new(document.heap());
        for piece in document.items(token, self.why)? {
            match document.sort(piece) {
                Sort::Number => {
                    bytes
                        .push(self.scalar(piece, place.shape().0, &Node::new(FieldKind::U8, 1))?
                            as u8)
                }
                _ => bytes.extend(document.string(piece, &mut self.scratch, self.why)?),
            }?;
        }
        place.set_text(&bytes)
    }

    /// For a key that is none of the type's fields.
    pub(super) fn pass_over(&mut self, key: Token) -> Result {
        let (field, name) = (self.document.string(key, &mut self.scratch, self.why)?, self.name);
        if !self.skips_unknown {
            let problem = format_args!("type {} has no field {} here", Quoted(name), Quoted(field));
            return Err(self.document.fail(key, Error::Mismatch, self.why, problem));
        }
        if self.unknown.get(hash_bytes(field)).is_none() {
            self.unknown.insert(hash_bytes(field), ())?;
            self.skipped.add(SkipKind::Field, name, field, 1)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn fields(&mut self, token: Token, place: &mut Place) -> Result {
        let ((tree, node), start, document) = (place.shape(), self.seen.len(), self.document);
        let (mut parts, members) = (place.parts()?, tree.members(node));
        let (mut keys, mut in_order) = (document.keys(token, self.why)?, 0);
        // Keys in the order of the fields, as they are written, need no search and cannot repeat.
        let stray = loop {
            let Some(key) = keys.next() else { return Ok(()) };
            let name = document.string(key, &mut self.scratch, self.why)?;
            if !members.get(in_order).is_some_and(|it| is_same(tree.name(it), name)) {
                break key;
            }
            self.read(key + 1, &mut parts.get(in_order))?;
            in_order += 1;
        };
        (0..members.len()).try_for_each(|position| self.seen.push(position < in_order))?;
        for key in [stray].into_iter().chain(keys) {
            match tree.position_of(node, document.string(key, &mut self.scratch, self.why)?) {
                Some(position) if std::mem::replace(&mut self.seen[start + position], true) => {
                    Err(document.repeated(key, self.why))
                }
                Some(position) => self.read_any(key + 1, &mut parts.get(position)),
                None => self.pass_over(key),
            }?;
        }
        self.seen.truncate(start);
        Ok(())
    }

    fn elements(&mut self, token: Token, place: &mut Place) -> Result {
        let items = self.document.items(token, self.why)?;
        if place.value().kind() == FieldKind::List {
            place.resize(0).and_then(|()| place.resize(items.clone().count()))?;
        }
        let mut parts = place.parts()?;
        let room = parts.len();
        items.enumerate().try_for_each(|(position, item)| match position < room {
            true => self.read(item, &mut parts.get(position)),
            false => Err(self.refuse(item, format_args!("the array has only {room} elements"))),
        })
    }

    fn optional(&mut self, mut token: Token, place: &mut Place) -> Result {
        let ((tree, node), sort) = (place.shape(), self.document.sort(token));
        if sort == Sort::Null {
            return place.resize(0);
        }
        let held = tree.node(tree.element(node)).kind;
        if held == FieldKind::Optional || held == FieldKind::Entity && sort == Sort::Array {
            [token] = self.exactly(token)?;
        }
        place.resize(1)?;
        self.read(token, &mut place.parts()?.get(0))
    }

    fn exactly<const N: usize>(&mut self, token: Token) -> Result<[Token; N]> {
        let mut items = self.document.items(token, self.why)?;
        if items.clone().count() != N {
            return Err(self.refuse(token, format_args!("expected an array of {N}")));
        }
        Ok(std::array::from_fn(|_| items.next().expect("they were counted")))
    }

    fn variant(&mut self, token: Token, place: &mut Place) -> Result {
        let ((tree, node), mut keys) = (place.shape(), self.document.keys(token, self.why)?);
        let (Some(key), None) = (keys.next(), keys.next()) else {
            return Err(self.refuse(
                token,
                format_args!("a variant has one key: the name of its alternative"),
            ));
        };
        let name = self.document.string(key, &mut self.scratch, self.why)?;
        let Some(position) = tree.position_of(node, name) else {
            return Err(self.document.fail(
                key,
                Error::Mismatch,
                self.why,
                format_args!("the variant has no alternative {}", Quoted(name)),
            ));
        };
        place.resize(position)?;
        self.read(key + 1, &mut place.parts()?.get(0))
    }

    fn entries(&mut self, token: Token, place: &mut Place) -> Result {
        let (document, is_map) = (self.document, place.value().kind() == FieldKind::Map);
        place.resize(0)?;
        if is_map && document.sort(token) == Sort::Object {
            return document
                .keys(token, self.why)?
                .try_for_each(|key| self.entry([key, key + 1], place));
        }
        document.items(token, self.why)?.try_for_each(|item| {
            let pair = if is_map { self.exactly(item)? } else { [item; 2] };
            self.entry(pair, place)
        })
    }

    fn entry(&mut self, [key, value]: [Token; 2], place: &mut Place) -> Result {
        let added = place.insert(|it| self.read(key, it));
        let outcome =
            added.and_then(|added| added.map_or(Ok(()), |mut it| self.read(value, &mut it)));
        outcome.map_err(|error| self.explain(key, place, error))
    }
}
