//! Values as one line of text, for the keys in paths and for showing them: `7`, `"bob"`, `Red`,
//! `3v1`, and `{1, 2}` for anything with parts. Different values have different texts.

use super::{FieldKind, Node, Place, Scalar, Tree, Value};
use crate::base::{Buf, Error, Result, require};

/// Appends a name or a string with nothing that a terminal would obey. `\xNN` is one byte.
pub(crate) fn put_escaped(text: &[u8], out: &mut Buf<u8>) -> Result {
    let put_bytes = |bytes: &[u8], out: &mut Buf<u8>| {
        bytes.iter().try_for_each(|byte| out.print(format_args!("\\x{byte:02x}")))
    };
    for chunk in text.utf8_chunks() {
        for (at, letter) in chunk.valid().char_indices() {
            let bytes = &chunk.valid().as_bytes()[at..at + letter.len_utf8()];
            match letter {
                '"' | '\\' => out.extend(&[b'\\', bytes[0]]),
                '\n' => out.extend(b"\\n"),
                _ if letter.is_control() => put_bytes(bytes, out),
                _ => out.extend(bytes),
            }?;
        }
        put_bytes(chunk.invalid(), out)?;
    }
    Ok(())
}

fn put_quoted(text: &[u8], out: &mut Buf<u8>) -> Result {
    out.push(b'"').and_then(|()| put_escaped(text, out)).and_then(|()| out.push(b'"'))
}

/// Appends a name, in quotes unless it is a plain word.
pub(crate) fn put_name(name: &[u8], out: &mut Buf<u8>) -> Result {
    let is_word = name.iter().all(|&it| it.is_ascii_alphanumeric() || it == b'_');
    if is_word && !name[0].is_ascii_digit() { out.extend(name) } else { put_quoted(name, out) }
}

impl Value<'_> {
    /// Appends its text, or no more than a little past `room` bytes of it and then `...`.
    pub(crate) fn put_text(self, room: usize, out: &mut Buf<u8>) -> Result {
        let end = out.len().saturating_add(room);
        if self.is_text() {
            let text = self.text()?;
            put_quoted(&text[..text.len().min(room)], out)?;
            return if text.len() > room { out.extend(b"...") } else { Ok(()) };
        }
        if !self.kind().has_parts() {
            return match self.choice_name() {
                Some(name) => put_name(name, out),
                None => out.print(format_args!("{}", self.scalar())),
            };
        }
        let parts = self.parts()?;
        out.push(b'{')?;
        if let Some(name) = self.choice_name() {
            put_name(name, out).and_then(|()| out.extend(b": "))?;
        }
        for position in 0..parts.len() {
            out.extend(if position == 0 { b"" } else { b", " })?;
            if out.len() >= end {
                return out.extend(b"...}");
            }
            if let Some(key) = parts.map_key(position) {
                key.put_text(end - out.len(), out).and_then(|()| out.extend(b": "))?;
            }
            parts.get(position).put_text(end.saturating_sub(out.len()), out)?;
        }
        out.push(b'}')
    }
}

impl Tree {
    /// The bits that a text stands for, in a number, an enum, a char or a handle.
    pub(crate) fn parse_scalar(&self, node: &Node, text: &[u8]) -> Option<u64> {
        if node.kind == FieldKind::Enum
            && let Some(position) = self.position_of(node, text)
        {
            return Some(self.members(node)[position].value);
        }
        Scalar::parse(node.stored, str::from_utf8(text).ok()?).map(|it| it.bits)
    }
}

/// Reads such text. Whatever makes no sense is `InvalidArgument`.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

const NONSENSE: Error = Error::InvalidArgument;

impl Reader<'_> {
    /// Takes the byte if it comes next.
    pub(super) fn take(&mut self, byte: u8) -> bool {
        self.0 = self.0.trim_ascii_start();
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    pub(super) fn expect(&mut self, byte: u8) -> Result {
        require(self.take(byte), NONSENSE)
    }

    /// Replaces `word` with a quoted text, or else with all up to one of `ends`.
    pub(super) fn word(&mut self, ends: &[u8], word: &mut Buf<u8>) -> Result {
        word.clear();
        if !self.take(b'"') {
            let len = self.0.iter().position(|it| ends.contains(it)).unwrap_or(self.0.len());
            return word.extend(self.0.split_off(..len).expect("it is that long").trim_ascii_end());
        }
        loop {
            let (byte, len) = match *self.0 {
                [b'"', ..] => return self.expect(b'"'),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
                [b'\\', b'x', high, low, ..] => {
                    let digit = |it: u8| char::from(it).to_digit(16).ok_or(NONSENSE);
                    ((digit(high)? * 16 + digit(low)?) as u8, 4)
                }
                [] | [b'\\', ..] => return Err(NONSENSE),
                [byte, ..] => (byte, 1),
            };
            word.push(byte)?;
            self.0 = &self.0[len..];
        }
    }

    /// Gives a new value what the text says of it.
    pub(super) fn fill(&mut self, place: &mut Place) -> Result {
        let (tree, node) = place.shape();
        let mut word = Buf::new(tree.heap());
        if place.value().is_text() {
            return self.word(b",:}]", &mut word).and_then(|()| place.set_text(&word));
        }
        if !node.kind.has_parts() {
            self.word(b",:}]", &mut word)?;
            return tree.parse_scalar(node, &word).map(|bits| place.set_bits(bits)).ok_or(NONSENSE);
        }
        self.expect(b'{')?;
        if node.kind == FieldKind::Variant {
            self.word(b":", &mut word).and_then(|()| self.expect(b':'))?;
            place.resize(tree.position_of(node, &word).ok_or(NONSENSE)?)?;
        } else if node.kind.is_container() {
            place.resize(0)?;
        }
        for position in 0.. {
            if self.take(b'}') {
                break;
            }
            require(position == 0 || self.take(b','), NONSENSE)?;
            if node.kind.has_keys() {
                if let Some(mut value) = place.insert(|key| self.fill(key))? {
                    self.expect(b':').and_then(|()| self.fill(&mut value))?;
                }
                continue;
            }
            if matches!(node.kind, FieldKind::List | FieldKind::Optional) {
                place.resize(position + 1)?;
            }
            let mut parts = place.parts()?;
            require(position < parts.len(), NONSENSE)?;
            self.fill(&mut parts.get(position))?;
        }
        Ok(())
    }
}
