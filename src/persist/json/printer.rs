//! Indented JSON, sent on in pieces. serde_json writes the strings and the numbers.

use std::io;

use serde_json::ser::{CompactFormatter, Formatter};

use super::{MAX_NESTING, MAX_SIZE};
use crate::base::{Buf, Error, Heap, Result, require};
use crate::persist::Output;

const PIECE: usize = 1 << 16;

/// Text up to this length is copied as a block of a fixed size.
pub(super) const SHORT: usize = 64;

/// A comma, a line's end, and the most indentation.
const BREAK: [u8; 2 + 2 * MAX_NESTING] = {
    let mut bytes = [b' '; 2 + 2 * MAX_NESTING];
    (bytes[0], bytes[1]) = (b',', b'\n');
    bytes
};

/// Its methods do not fail: it keeps the first failure, and drops all that follows.
pub(super) struct Printer<'a> {
    output: Output<'a>,
    piece: Buf<u8>,
    used: usize,
    sent: usize,
    pub(super) outcome: Result,
    depth: usize,
    /// Whether the innermost array or object has nothing yet.
    is_empty: bool,
}

impl<'a> Printer<'a> {
    pub(super) fn new(heap: &Heap, output: Output<'a>) -> Result<Self> {
        let mut piece = Buf::new(heap);
        piece.grow_to(PIECE, || 0)?;
        Ok(Self { output, piece, used: 0, sent: 0, outcome: Ok(()), depth: 0, is_empty: true })
    }

    pub(super) fn is_too_large(&self) -> bool {
        self.sent > MAX_SIZE
    }

    pub(super) fn send(&mut self) -> Result {
        let used = std::mem::take(&mut self.used);
        self.sent = self.sent.saturating_add(used);
        self.outcome = self.outcome.and(require(!self.is_too_large(), Error::Limit));
        self.outcome = self.outcome.and_then(|()| (self.output)(&self.piece[..used]));
        self.outcome
    }

    /// How much has been written.
    pub(super) fn position(&self) -> usize {
        self.sent.saturating_add(self.used)
    }

    /// Goes on inside so many arrays and objects, after an item that was written as raw text.
    #[inline]
    pub(super) fn continue_at(&mut self, depth: usize) {
        (self.depth, self.is_empty) = (depth, false);
    }

    /// Writes the first `len` bytes, which is quickest if there are at least `SHORT`.
    #[inline(always)]
    pub(super) fn start_of(&mut self, bytes: &[u8], len: usize) {
        match (self.piece[self.used..].first_chunk_mut::<SHORT>(), bytes.first_chunk()) {
            (Some(room), Some(block)) if len <= SHORT => {
                *room = *block;
                self.used += len;
            }
            _ => self.raw(&bytes[..len]),
        }
    }

    #[inline(always)]
    pub(super) fn raw(&mut self, bytes: &[u8]) {
        match self.piece.get_mut(self.used..self.used + bytes.len()) {
            Some(room) => {
                copy(room, bytes);
                self.used += bytes.len();
            }
            None => self.send_and_add(bytes),
        }
    }

    #[cold]
    fn send_and_add(&mut self, bytes: &[u8]) {
        for part in bytes.chunks(PIECE) {
            if self.used == 0 || self.send().is_ok() {
                self.raw(part);
            }
        }
    }

    pub(super) fn open(&mut self, bracket: u8) {
        self.raw(&[bracket]);
        (self.depth, self.is_empty) = (self.depth + 1, true);
    }

    pub(super) fn close(&mut self, bracket: u8) {
        self.depth -= 1;
        if !std::mem::replace(&mut self.is_empty, false) {
            self.start_of(&BREAK[1..], 1 + 2 * self.depth);
        }
        self.raw(&[bracket]);
    }

    /// Starts the next line of an array or an object.
    #[inline]
    pub(super) fn item(&mut self) {
        let start = usize::from(std::mem::replace(&mut self.is_empty, false));
        self.start_of(&BREAK[start..], 2 + 2 * self.depth - start);
    }

    /// Starts a member. Its name has been checked to be UTF-8.
    #[inline]
    pub(super) fn key(&mut self, name: &[u8]) {
        self.item();
        self.name(name);
        self.raw(b": ");
    }

    #[inline]
    pub(super) fn name(&mut self, name: &[u8]) {
        self.string(str::from_utf8(name).expect("it was checked"));
    }

    pub(super) fn string(&mut self, text: &str) {
        serde_json::to_writer(self, text).expect("writing does not fail");
    }

    /// For text that needs no escapes.
    pub(super) fn quoted(&mut self, text: impl std::fmt::Display) {
        io::Write::write_fmt(self, format_args!("\"{text}\"")).expect("writing does not fail");
    }

    pub(super) fn integer(&mut self, number: i64) {
        CompactFormatter.write_i64(self, number).expect("writing does not fail");
    }

    /// For a finite number, which is `narrow` if it is a float.
    #[inline]
    pub(super) fn real(&mut self, number: f64, narrow: bool) {
        match narrow {
            true => CompactFormatter.write_f32(self, number as f32),
            false => CompactFormatter.write_f64(self, number),
        }
        .expect("writing does not fail");
    }

    /// An array on one line.
    pub(super) fn row(&mut self, numbers: &[usize]) {
        for (position, &number) in numbers.iter().enumerate() {
            self.raw(if position == 0 { b"[" } else { b", " });
            self.integer(number as i64);
        }
        self.raw(b"]");
    }
}

/// Most texts are numbers, for which a call of `memcpy` would take longer.
#[inline(always)]
fn copy(to: &mut [u8], from: &[u8]) {
    match from.len() {
        len @ 1..4 => [0, len / 2, len - 1].into_iter().for_each(|at| to[at] = from[at]),
        len @ 4..=8 => {
            to[..4].copy_from_slice(&from[..4]);
            to[len - 4..len].copy_from_slice(&from[len - 4..]);
        }
        _ => to.copy_from_slice(from),
    }
}

impl io::Write for Printer<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.raw(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
