//! Where each token of a text is. It checks nothing, which is left to serde_json.

use super::MAX_NESTING;
use super::margins::Margins;
use crate::base::{Buf, Result};

/// A position in the list. An object's keys and values follow it in turn, as an array's items do.
pub(super) type Token = u32;

/// Set in an entry's `start`, since no text is that long.
const IS_NESTED: u32 = 1 << 31;
const HAS_ESCAPES: u32 = 1 << 30;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    start: u32,
    /// In the text. For an array or an object it is `next`, or the highest there is if it is open.
    end: u32,
}

impl Entry {
    #[inline]
    pub(super) fn start(self) -> usize {
        (self.start & !(IS_NESTED | HAS_ESCAPES)) as usize
    }

    /// An array or an object is only its bracket.
    #[inline]
    pub(super) fn end(self) -> usize {
        if self.start & IS_NESTED == 0 { self.end as usize } else { self.start() + 1 }
    }

    /// The token after this one, which is `own`, and after all that is in it.
    #[inline]
    pub(super) fn next(self, own: Token) -> Token {
        if self.start & IS_NESTED == 0 { own + 1 } else { self.end }
    }

    #[inline]
    pub(super) fn has_escapes(self) -> bool {
        self.start & HAS_ESCAPES != 0
    }
}

/// Lists the tokens, up to a bracket that is nested too deeply, and gives that bracket's offset. A
/// string that is not closed is left out, and so is any word that ends a text which `is_cut`. The
/// offsets hold once `margins` is finished.
#[inline(always)]
pub(super) fn list(
    text: &mut [u8],
    is_cut: bool,
    margins: &mut Margins,
    entries: &mut Buf<Entry>,
) -> Result<Option<usize>> {
    let (mut open, mut depth, mut at) = ([0 as Token; MAX_NESTING], 0, 0);
    entries.clear();
    // A little more than indented text has, so that the list is seldom copied.
    entries.reserve_total(text.len() / 10)?;
    while let Some(&byte) = text.get(at) {
        let mut start = margins.place_of(at);
        at += 1;
        match byte {
            b'\n' | b',' if byte == b'\n' || text.get(at) == Some(&b'\n') => {
                at += usize::from(byte == b',');
                let spaces = indentation(&text[at..]);
                margins.remove(text, at, spaces)?;
                at += spaces;
            }
            ..=b' ' | b',' | b':' => {}
            b'{' | b'[' => {
                let token = entries.len() as Token;
                entries.push(Entry { start: start | IS_NESTED, end: Token::MAX })?;
                let Some(slot) = open.get_mut(depth) else { return Ok(Some(start as usize)) };
                (*slot, depth) = (token, depth + 1);
            }
            b'}' | b']' if depth == 0 => break,
            b'}' | b']' => {
                depth -= 1;
                entries[open[depth] as usize].end = entries.len() as Token;
            }
            b'"' => {
                loop {
                    at += plain_bytes(text.get(at..).unwrap_or_default());
                    match text.get(at) {
                        None => return Ok(None),
                        Some(b'"') => break,
                        Some(b'\\') => (start, at) = (start | HAS_ESCAPES, at + 2),
                        Some(_) => at += 1,
                    }
                }
                at += 1;
                entries.push(Entry { start, end: margins.place_of(at) })?;
                at += if text[at..].starts_with(b": ") { 2 } else { 0 };
            }
            _ => {
                let is_in_word = |it: &&u8| matches!(it, b'+' | b'-'..=b'9' | b'E' | b'a'..=b'z');
                at += text[at..].iter().take_while(is_in_word).count();
                if at < text.len() || !is_cut {
                    entries.push(Entry { start, end: margins.place_of(at) })?;
                }
            }
        }
    }
    Ok(None)
}

/// How many spaces it starts with, up to sixteen. At the end of the text it may count none.
#[inline]
fn indentation(text: &[u8]) -> usize {
    let spaces = u128::from_le_bytes([b' '; 16]);
    text.first_chunk()
        .map_or(0, |&it| (u128::from_le_bytes(it) ^ spaces).trailing_zeros() as usize / 8)
}

/// How many bytes come before a quote or a backslash, up to sixteen. At the end it may count none.
#[inline]
fn plain_bytes(text: &[u8]) -> usize {
    let each = |byte| u128::from_le_bytes([byte; 16]);
    // The lowest bit that this sets is the top one of the first byte that is zero.
    let zeros = |bytes: u128| bytes.wrapping_sub(each(1)) & !bytes & each(0x80);
    text.first_chunk().map_or(0, |&bytes| {
        let bytes = u128::from_le_bytes(bytes);
        (zeros(bytes ^ each(b'"')) | zeros(bytes ^ each(b'\\'))).trailing_zeros() as usize / 8
    })
}
