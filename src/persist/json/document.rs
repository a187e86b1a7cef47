//! A scene's text, checked by serde_json, with a flat list of tokens that know their place in it.

use std::fmt;

use encoding_rs::{DecoderResult, UTF_8};
use serde_core::de::{self, Deserialize, Deserializer, IgnoredAny, Visitor};

use super::margins::Margins;
pub(super) use super::tokens::Token;
use super::tokens::{self, Entry};
use super::{MAX_NESTING, MAX_SIZE};
use crate::base::{Buf, Error, Heap, Result, Why, prefetch, require};
use crate::persist::Input;
use crate::schema::put_escaped;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sort {
    Object,
    Array,
    String,
    Number,
    Bool,
    Null,
}

impl Sort {
    fn name(self) -> &'static str {
        ["an object", "an array", "a string", "a number", "true or false", "null"][self as usize]
    }
}

pub(in crate::persist) struct Document {
    /// UTF-8. Once it is parsed, it lacks its indentation.
    text: Buf<u8>,
    /// The spaces that each line after the first has lost.
    margins: Buf<u8>,
    entries: Buf<Entry>,
}

#[allow(unsafe_code)]
fn as_str(text: &[u8]) -> &str {
    // SAFETY: it is only given all that the decoder wrote, less some spaces, which is UTF-8.
    unsafe { str::from_utf8_unchecked(text) }
}

impl Document {
    /// Reads the input to its end.
    pub(in crate::persist) fn read(input: Input, heap: &Heap, why: &mut Why) -> Result<Self> {
        let mut document =
            Self { text: Buf::new(heap), margins: Buf::new(heap), entries: Buf::new(heap) };
        document.decode(input, why)?;
        document.parse(why).map(|()| document)
    }

    fn decode(&mut self, input: Input, why: &mut Why) -> Result {
        const PIECE: usize = 1 << 14;
        let (mut decoder, mut room, mut total) =
            (UTF_8.new_decoder(), Buf::new(self.text.heap()), 0u64);
        // Two bytes of UTF-16 make at most three of UTF-8.
        room.grow_to(3 * PIECE, || 0u8)?;
        let (piece, decoded) = room.split_at_mut(PIECE);
        loop {
            let len = input(piece.as_mut_ptr(), PIECE)
                .and_then(|len| require(len <= PIECE, Error::Io).map(|()| len));
            let len = len.map_err(|error| {
                why.because(error, format_args!("reading failed after {total} bytes"))
            })?;
            let (result, _, written) =
                decoder.decode_to_utf8_without_replacement(&piece[..len], decoded, len == 0);
            if self.text.len() + written > MAX_SIZE {
                return Err(why
                    .because(Error::Limit, format_args!("the scene is above the limit of 1 GiB")));
            }
            self.text.extend(&decoded[..written])?;
            if result != DecoderResult::InputEmpty {
                // What did decode gives the path. Its own failure says nothing new.
                let _ = self.parse(&mut Why::new());
                let advice = if total == 0 && piece[..len].starts_with(b"\x89TSR") {
                    "this is a binary save"
                } else {
                    "save the file as UTF-8"
                };
                let problem =
                    format_args!("these bytes are not {}: {advice}", decoder.encoding().name());
                return Err(self.fail_at(
                    (self.text.len(), Token::MAX - 1),
                    Error::Corrupt,
                    why,
                    problem,
                ));
            }
            if len == 0 {
                return Ok(());
            }
            total += len as u64;
        }
    }

    fn parse(&mut self, why: &mut Why) -> Result {
        let mut margins = Margins::new(Some(&mut self.margins));
        let listed = tokens::list(&mut self.text, false, &mut margins, &mut self.entries);
        // Even after a failure: until then, the text is not UTF-8.
        let len = margins.finish(&mut self.text);
        self.text.truncate(len);
        let (too_deep, text) = (listed?, as_str(&self.text));
        // The parser takes memory for each level, so it is shown no more than the limit allows.
        let mut parser =
            serde_json::Deserializer::from_str(&text[..too_deep.unwrap_or(text.len())]);
        let fault = IgnoredAny::deserialize(&mut parser).and_then(|_| parser.end()).err();
        let last = Token::MAX - 1;
        if let Some(position) = too_deep.filter(|_| fault.as_ref().is_none_or(|it| it.is_eof())) {
            let problem =
                format_args!("arrays and objects are nested more than {MAX_NESTING} deep");
            return Err(self.fail_at((position, last), Error::Limit, why, problem));
        }
        let Some(fault) = fault else { return Ok(()) };
        let line: usize =
            text.split_inclusive('\n').take(fault.line().saturating_sub(1)).map(str::len).sum();
        let at = if fault.is_eof() {
            text.len()
        } else {
            // Column zero means that the newline before was at fault.
            text.floor_char_boundary((line + fault.column()).saturating_sub(1))
        };
        // What comes before the fault gives its path.
        tokens::list(&mut self.text[..at], true, &mut Margins::new(None), &mut self.entries)?;
        let (text, mut words) = (as_str(&self.text), Why::new());
        let problem = match text.as_bytes()[at..] {
            _ if text.trim_ascii().is_empty() => "the input is empty",
            [b'/', b'/' | b'*', ..] | [b'#', ..] => "JSON has no comments",
            [0, ..] => "a zero byte: UTF-16 needs its byte order mark",
            [] => "the input ends too soon",
            [b'`', ..] => "a Markdown fence is no part of JSON",
            [b'\'', ..] => "JSON strings take double quotes",
            [b'N', b'a', b'N', ..] | [b'I', b'n', b'f', ..] => "NaN and Infinity need quotes",
            _ => without_place(&fault, &mut words),
        };
        let is_after_comma =
            text[..at].trim_ascii_end().ends_with(',') && text[at..].starts_with([']', '}']);
        let problem = if is_after_comma { "JSON allows no trailing comma" } else { problem };
        Err(self.fail_at((at, last), Error::Corrupt, why, format_args!("{problem}")))
    }

    pub(super) fn heap(&self) -> &Heap {
        self.text.heap()
    }

    /// As it is written, with any quotes.
    #[inline]
    pub(super) fn raw(&self, token: Token) -> &str {
        let entry = self.entries[token as usize];
        &as_str(&self.text)[entry.start()..entry.end()]
    }

    #[inline]
    fn next(&self, token: Token) -> Token {
        self.entries[token as usize].next(token)
    }

    /// For a pass over tokens that lie far apart. `ahead` gives the one that is so many steps away.
    #[inline]
    pub(super) fn read_ahead(&self, ahead: impl Fn(usize) -> Option<Token>) {
        if let (Some(near), Some(far)) = (ahead(6), ahead(12)) {
            let text = self.text.as_ptr().wrapping_add(self.entries[near as usize].start());
            let entry = self.entries.as_ptr().wrapping_add(far as usize).cast::<u8>();
            for start in [text, entry] {
                prefetch(start);
                prefetch(start.wrapping_add(64));
            }
        }
    }

    #[inline]
    pub(super) fn sort(&self, token: Token) -> Sort {
        match self.text[self.entries[token as usize].start()] {
            b'{' => Sort::Object,
            b'[' => Sort::Array,
            b'"' => Sort::String,
            b't' | b'f' => Sort::Bool,
            b'n' => Sort::Null,
            _ => Sort::Number,
        }
    }

    #[inline]
    pub(super) fn expect(&self, token: Token, sort: Sort, why: &mut Why) -> Result {
        if self.sort(token) == sort {
            Ok(())
        } else {
            Err(self.unexpected(token, sort.name(), why))
        }
    }

    #[cold]
    pub(super) fn unexpected(&self, token: Token, wanted: &str, why: &mut Why) -> Error {
        self.fail(
            token,
            Error::Mismatch,
            why,
            format_args!("expected {wanted}, and found {}", self.sort(token).name()),
        )
    }

    #[inline]
    fn children(&self, token: Token) -> impl Iterator<Item = Token> + Clone + use<'_> {
        let end = self.next(token).min(self.entries.len() as Token);
        let inside = move |child: Token| (child < end).then_some(child);
        std::iter::successors(inside(token + 1), move |&child| inside(self.next(child)))
    }

    #[inline]
    pub(super) fn items(
        &self,
        token: Token,
        why: &mut Why,
    ) -> Result<impl Iterator<Item = Token> + Clone + use<'_>> {
        self.expect(token, Sort::Array, why).map(|()| self.children(token))
    }

    /// Each one's value is the next token.
    #[inline(always)]
    pub(super) fn keys(
        &self,
        token: Token,
        why: &mut Why,
    ) -> Result<impl Iterator<Item = Token> + Clone + use<'_>> {
        self.expect(token, Sort::Object, why)?;
        let (mut key, end) = (token + 1, self.next(token));
        Ok(std::iter::from_fn(move || {
            (key < end).then(|| {
                let next = self.next(key + 1);
                std::mem::replace(&mut key, next)
            })
        }))
    }

    /// The values of an object that may have only these keys, each once.
    #[inline]
    pub(super) fn members<const N: usize>(
        &self,
        token: Token,
        names: [&str; N],
        why: &mut Why,
    ) -> Result<[Option<Token>; N]> {
        let (mut found, mut scratch) = ([None; N], Buf::new(self.heap()));
        for key in self.keys(token, why)? {
            let name = self.string(key, &mut scratch, why)?;
            let Some(position) = names.iter().position(|it| is_same(it.as_bytes(), name)) else {
                return Err(self.fail(
                    key,
                    Error::Mismatch,
                    why,
                    format_args!("this key is none of {names:?}"),
                ));
            };
            if found[position].replace(key + 1).is_some() {
                return Err(self.repeated(key, why));
            }
        }
        Ok(found)
    }

    pub(super) fn repeated(&self, key: Token, why: &mut Why) -> Error {
        self.fail(key, Error::Mismatch, why, format_args!("this key is repeated"))
    }

    /// A string's text. It is put in `scratch` if it has escapes.
    #[inline(always)]
    pub(super) fn string<'a>(
        &'a self,
        token: Token,
        scratch: &'a mut Buf<u8>,
        why: &mut Why,
    ) -> Result<&'a [u8]> {
        self.expect(token, Sort::String, why)?;
        let entry = self.entries[token as usize];
        if !entry.has_escapes() {
            return Ok(&self.text[entry.start() + 1..entry.end() - 1]);
        }
        self.unescape(token, scratch, why).map(|()| &scratch[..])
    }

    fn unescape(&self, token: Token, out: &mut Buf<u8>, why: &mut Why) -> Result {
        out.clear();
        out.reserve(self.raw(token).len())?;
        serde_json::Deserializer::from_str(self.raw(token)).deserialize_str(Copier(out)).map_err(
            |_| {
                self.fail(
                    token,
                    Error::Corrupt,
                    why,
                    format_args!("this string has half of a surrogate pair"),
                )
            },
        )
    }

    pub(super) fn flag(&self, token: Token, why: &mut Why) -> Result<bool> {
        self.expect(token, Sort::Bool, why).map(|()| self.raw(token) == "true")
    }

    /// Says where the token is, and what is wrong with it.
    #[cold]
    pub(super) fn fail(
        &self,
        token: Token,
        error: Error,
        why: &mut Why,
        problem: fmt::Arguments,
    ) -> Error {
        self.fail_at((self.entries[token as usize].start(), token), error, why, problem)
    }

    fn fail_at(
        &self,
        (offset, token): (usize, Token),
        error: Error,
        why: &mut Why,
        problem: fmt::Arguments,
    ) -> Error {
        let before = &as_str(&self.text)[..offset];
        let line = before.bytes().filter(|&byte| byte == b'\n').count() + 1;
        let margin = self.margins.get(line.wrapping_sub(2)).map_or(0, |&it| usize::from(it));
        let column = margin + before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let mut path = Buf::new(self.heap());
        // Without memory for the path, the line and the column must do.
        let _ = self.put_path(token, &mut path);
        let path = path.utf8_chunks().next().map_or("the top", |it| it.valid());
        let (shown, rest) = path.split_at(path.floor_char_boundary(160));
        let more = if rest.is_empty() { "" } else { "..." };
        why.because(
            error,
            format_args!("line {line}, column {column}, at {shown}{more}: {problem}"),
        )
    }

    /// For a token past the end, that is the path to where parsing stopped.
    fn put_path(&self, token: Token, path: &mut Buf<u8>) -> Result {
        let (mut outer, is_past) = (0, |it: Token| self.next(it) > token);
        while outer < token
            && path.len() < 256
            && self.entries.get(outer as usize).is_some_and(|it| it.next(outer) > token)
        {
            let found = self.children(outer).enumerate().find(|&(_, child)| is_past(child));
            let (position, child) = found.unwrap_or((self.children(outer).count(), token));
            if self.sort(outer) == Sort::Array {
                path.print(format_args!("[{position}]"))?;
            } else if let Some(key) = self.children(outer).nth(position & !1)
 // The parser reads a little past a bad escape.
 && self.sort(key) == Sort::String
            {
                let raw = self.raw(key).as_bytes();
                path.extend(if path.is_empty() { b"" } else { b"." })?;
                put_escaped(&raw[1..raw.len().min(200) - 1], path)?;
            }
            outer = child;
        }
        Ok(())
    }
}

/// For short names, which a call of `memcmp` would take longer over.
#[inline]
pub(super) fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

fn without_place<'a>(fault: &serde_json::Error, words: &'a mut Why) -> &'a str {
    words.because(Error::Corrupt, format_args!("{fault}"));
    let text = str::from_utf8(words.text()).unwrap_or_default();
    text.split(" at line ").next().unwrap_or(text)
}

/// Copies a string to where there is room for it.
struct Copier<'a>(&'a mut Buf<u8>);

impl Visitor<'_> for Copier<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<(), E> {
        self.0.extend(text.as_bytes()).map_err(|_| E::custom(""))
    }
}
