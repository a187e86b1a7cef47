//! Paths to fields: `stats.speed`, `items[2].count`, `scores["bob"]`, `target.value`, `shape.Circle`.

use super::notation::{Reader, put_name};
use super::{FieldKind, Parts, Place, Value};
use crate::base::{Buf, Error, Quoted, Result, Why, require};

/// What an optional calls its element.
const HELD: &[u8] = b"value";

/// Appends the step from a value to one of its parts, onto the path of that value.
pub(crate) fn put_step(whole: Value, parts: &Parts, position: usize, path: &mut Buf<u8>) -> Result {
    let name = parts.name(position).or((whole.kind() == FieldKind::Optional).then_some(HELD));
    if let Some(name) = name {
        path.extend(if path.is_empty() { b"" } else { b"." })?;
        return put_name(name, path);
    }
    path.push(b'[')?;
    match whole.kind().has_keys() {
        true => parts.key(position).put_text(usize::MAX, path),
        false => path.print(format_args!("{position}")),
    }?;
    path.push(b']')
}

/// Where a path leads.
pub(crate) struct Found<'a> {
    pub(crate) value: Value<'a>,
    /// What it is a part of, and its position there.
    pub(crate) whole: Option<(Value<'a>, usize)>,
    /// Whether it is in a key, and so cannot be written.
    pub(crate) is_key: bool,
    /// Whether what it is a part of is.
    pub(crate) is_whole_key: bool,
}

/// A walk along a path, which knows what is left of it if that fails.
pub(crate) struct Route<'a, 'p> {
    path: &'p [u8],
    reader: Reader<'p>,
    pub(crate) found: Found<'a>,
}

impl<'a, 'p> Route<'a, 'p> {
    pub(crate) fn new(root: Value<'a>, path: &'p [u8]) -> Self {
        let found = Found { value: root, whole: None, is_key: false, is_whole_key: false };
        Self { path, reader: Reader(path), found }
    }

    /// A failure leaves it before the step that failed. `Absent` is for an element, a key or an
    /// alternative that is not there now, and `UnknownName` for what never could be.
    pub(crate) fn follow(&mut self, why: &mut Why) -> Result {
        while !self.reader.0.is_empty() {
            let rest = self.reader.0;
            self.step().map_err(|error| {
                let (done, kind) =
                    (&self.path[..self.path.len() - rest.len()], self.found.value.kind());
                let step = Quoted(rest);
                self.reader.0 = rest;
                let problem = match error {
                    Error::Absent => "does not hold",
                    Error::UnknownName => "has no",
                    Error::InvalidArgument => "can make no sense of",
                    _ => return error,
                };
                match done {
                    [] => why.because(error, format_args!("the value {problem} {step}")),
                    _ => why.because(
                        error,
                        format_args!("the {} {} {problem} {step}", kind.name(), Quoted(done)),
                    ),
                }
            })?;
        }
        Ok(())
    }

    fn step(&mut self) -> Result {
        let whole = self.found.value;
        let (tree, node) = (whole.tree(), whole.node());
        let (parts, mut word) = (whole.parts()?, Buf::new(tree.heap()));
        let position = if self.reader.take(b'[') {
            let position = match node.kind {
                FieldKind::Set | FieldKind::Map => self.find_key(&parts)?,
                FieldKind::List | FieldKind::Array => {
                    self.reader.word(b"]", &mut word)?;
                    let position = str::from_utf8(&word).ok().and_then(|it| it.parse().ok());
                    position.ok_or(Error::InvalidArgument)?
                }
                _ => return Err(Error::UnknownName),
            };
            self.reader.expect(b']').map(|()| position)?
        } else {
            require(self.found.whole.is_none() || self.reader.take(b'.'), Error::InvalidArgument)?;
            self.reader.word(b".[", &mut word)?;
            let named = || tree.position_of(node, &word).ok_or(Error::UnknownName);
            match node.kind {
                FieldKind::Struct => named()?,
                FieldKind::Variant => {
                    require(named()? == whole.length(), Error::Absent).map(|()| 0)?
                }
                FieldKind::Optional if word[..] == *HELD => 0,
                _ => return Err(Error::UnknownName),
            }
        };
        require(position < parts.len(), Error::Absent)?;
        let is_whole_key = self.found.is_key;
        let is_key = is_whole_key || node.kind == FieldKind::Set;
        self.found = Found {
            value: parts.get(position),
            whole: Some((whole, position)),
            is_key,
            is_whole_key,
        };
        Ok(())
    }

    /// The position of the key that comes next in the path, or else the number of entries.
    fn find_key(&mut self, parts: &Parts) -> Result<usize> {
        let whole = self.found.value;
        let (mut wanted, mut rank) = (Buf::new(whole.tree().heap()), Buf::new(whole.tree().heap()));
        whole.tree().with_temporaries(|| {
            whole.with_key(|key| {
                self.reader.fill(key).and_then(|()| key.value().put_rank(&mut wanted))
            })
        })?;
        for position in 0..parts.len() {
            rank.clear();
            parts.key(position).put_rank(&mut rank)?;
            if rank[..] == wanted[..] {
                return Ok(position);
            }
        }
        Ok(parts.len())
    }

    /// After `follow` has not found a key: adds it to that container, if it is the last step.
    pub(crate) fn insert_rest(&mut self, container: &mut Place) -> Result {
        let reader = &mut self.reader;
        reader.expect(b'[')?;
        container
            .insert(|key| {
                reader.fill(key).and_then(|()| reader.expect(b']'))?;
                require(reader.0.is_empty(), Error::Absent)
            })
            .map(drop)
    }
}
