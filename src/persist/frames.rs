//! The file's outer layer: a header, then frames that are each checked before they are used.

#![allow(unsafe_code, reason = "frames copy the raw bytes of values")]

use std::alloc::Layout;
use std::fmt;
use std::slice;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::format::{LAST_FRAME, MAGIC, MAX_FRAME, VERSION};
use crate::base::assume_written;
use crate::base::{Buf, Bytes, Heap, Mask};
use crate::base::{Error, Result, Why, require};
use crate::schema::MAX_NAME_LEN;

/// Takes all the bytes, or fails.
pub(crate) type Output<'a> = &'a mut dyn FnMut(&[u8]) -> Result;
/// Fills the start of a buffer, and says how much of it. Nothing at all means the end.
pub(crate) type Input<'a> = &'a mut dyn FnMut(*mut u8, usize) -> Result<usize>;

const HEADER: usize = 16;
const LENGTH: usize = 4;
const CHECKSUM: usize = 8;

/// Room for one frame. Only what has been written to it is ever read.
struct FrameBuffer(Bytes);

impl FrameBuffer {
    fn new(heap: &Heap) -> Result<Self> {
        Bytes::new(heap, Layout::new::<[u8; LENGTH + MAX_FRAME + CHECKSUM]>()).map(Self)
    }

    #[inline(always)]
    fn at(&self, offset: usize) -> *mut u8 {
        self.0.as_ptr().wrapping_add(offset)
    }

    fn start(&self, len: usize) -> &[u8] {
        assert!(len <= self.0.len());
        // SAFETY: inside the allocation, and callers ask only for what has been written.
        unsafe { slice::from_raw_parts(self.at(0), len) }
    }

    fn set(&mut self, offset: usize, bytes: &[u8]) {
        assert!(offset + bytes.len() <= self.0.len());
        // SAFETY: inside the allocation, which `bytes` cannot borrow from the exclusive `self`.
        unsafe { self.at(offset).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }

    fn get<const N: usize>(&self, offset: usize) -> [u8; N] {
        *self.start(offset + N).last_chunk().expect("there are N bytes")
    }
}

fn check_byte_order(why: &mut Why) -> Result {
    require(cfg!(target_endian = "little"), Error::Unsupported)
        .map_err(|error| why.because(error, format_args!("saves need a little-endian processor")))
}

fn header(version: u32) -> [u8; HEADER] {
    let mut header = [0; HEADER];
    header[..8].copy_from_slice(&MAGIC);
    header[8..12].copy_from_slice(&version.to_le_bytes());
    header[12..].copy_from_slice(&(!version).to_le_bytes());
    header
}

pub(super) struct Sink<'a> {
    output: Output<'a>,
    frame: FrameBuffer,
    used: usize,
    /// The checksum of the last frame, which covers all before it too.
    chain: u64,
}

impl<'a> Sink<'a> {
    pub(super) fn new(heap: &Heap, output: Output<'a>) -> Result<Self> {
        Ok(Self { output, frame: FrameBuffer::new(heap)?, used: 0, chain: 0 })
    }

    pub(super) fn begin_file(&mut self, version: u32, why: &mut Why) -> Result {
        check_byte_order(why)?;
        (self.output)(&header(version))
    }

    fn send(&mut self, flags: u32) -> Result {
        let end = LENGTH + self.used;
        assume_written(self.frame.at(0));
        self.frame.set(0, &(self.used as u32 | flags).to_le_bytes());
        self.chain = xxh3_64_with_seed(self.frame.start(end), self.chain);
        self.frame.set(end, &self.chain.to_le_bytes());
        (self.output)(self.frame.start(end + CHECKSUM))?;
        self.used = 0;
        Ok(())
    }

    /// Sends the last frame, and returns the checksum of all that was put since the last `finish`.
    pub(super) fn finish(&mut self) -> Result<u64> {
        self.send(LAST_FRAME).map(|()| std::mem::take(&mut self.chain))
    }
}

/// Takes the contents of a save.
pub(super) trait Put {
    /// # Safety
    /// `from` is valid for `len` bytes.
    unsafe fn put_raw(&mut self, from: *const u8, len: usize) -> Result;

    #[inline]
    fn put(&mut self, bytes: &[u8]) -> Result {
        // SAFETY: a slice.
        unsafe { self.put_raw(bytes.as_ptr(), bytes.len()) }
    }

    fn put_byte(&mut self, byte: u8) -> Result {
        self.put(&[byte])
    }

    fn put_number(&mut self, number: usize) -> Result {
        self.put(&u32::try_from(number).map_err(|_| Error::Limit)?.to_le_bytes())
    }

    fn put_numbers(&mut self, numbers: &[u32]) -> Result {
        // SAFETY: a slice of plain numbers.
        unsafe { self.put_raw(numbers.as_ptr().cast(), size_of_val(numbers)) }
    }

    fn put_mask(&mut self, mask: Mask) -> Result {
        self.put(mask.0.map(u64::to_le_bytes).as_flattened())
    }

    fn put_sized(&mut self, bytes: &[u8]) -> Result {
        self.put_number(bytes.len())?;
        self.put(bytes)
    }
}

impl Put for Buf<u8> {
    #[inline]
    unsafe fn put_raw(&mut self, from: *const u8, len: usize) -> Result {
        // SAFETY: the caller's promise. Only types without unknown padding are collected.
        self.extend(unsafe { slice::from_raw_parts(from, len) })
    }
}

impl Put for Sink<'_> {
    #[inline]
    unsafe fn put_raw(&mut self, mut from: *const u8, mut len: usize) -> Result {
        loop {
            let part = len.min(MAX_FRAME - self.used);
            // SAFETY: the caller's promise, and the frame has room for `part`.
            unsafe { self.frame.at(LENGTH + self.used).copy_from_nonoverlapping(from, part) };
            self.used += part;
            if part == len {
                return Ok(());
            }
            (from, len) = (from.wrapping_add(part), len - part);
            self.send(0)?;
        }
    }
}

pub(super) struct Source<'a> {
    input: Input<'a>,
    frame: FrameBuffer,
    /// The unread part of the frame's payload, as offsets in the frame.
    next: usize,
    end: usize,
    is_last: bool,
    chain: u64,
    /// Where in the file the frame starts, and how much of the file has been read.
    frame_at: u64,
    read: u64,
    pub(super) version: u32,
    pub(super) heap: Heap,
    pub(super) why: &'a mut Why,
}

impl<'a> Source<'a> {
    /// Reads and checks the header.
    pub(super) fn open(input: Input<'a>, heap: Heap, why: &'a mut Why) -> Result<Self> {
        check_byte_order(why)?;
        let (frame, is_last) = (FrameBuffer::new(&heap)?, false);
        let mut source = Self {
            input,
            frame,
            next: 0,
            end: 0,
            is_last,
            chain: 0,
            frame_at: 0,
            read: 0,
            version: 0,
            heap,
            why,
        };
        source.check_header()?;
        Ok(source)
    }

    fn check_header(&mut self) -> Result {
        let len = self.fetch(0, HEADER)?;
        let found = self.frame.start(len);
        let translated = |ends: &[u8]| ends.starts_with(b"\r\r\n") || ends.starts_with(b"\n\x1a");
        let problem = if len == 0 {
            "the input is empty"
        } else if found.strip_prefix(&MAGIC[..4]).is_some_and(|it| translated(it) || it == b"\n") {
            "the save's line ends were translated: write and read it in binary mode"
        } else if !found.starts_with(&MAGIC) && !MAGIC.starts_with(found) {
            "the input is not a Tessera save"
        } else if len < HEADER {
            return Err(self.truncated());
        } else {
            return self.check_version();
        };
        Err(self.why.because(Error::Corrupt, format_args!("{problem}")))
    }

    fn check_version(&mut self) -> Result {
        let [version, inverse] = [8, 12].map(|at| u32::from_le_bytes(self.frame.get(at)));
        if version != !inverse || version == 0 {
            let explanation = format_args!("the save is damaged in its version, bytes 8 to 15");
            return Err(self.why.because(Error::Corrupt, explanation));
        }
        self.version = version;
        require(version <= VERSION, Error::NewerVersion).map_err(|error| {
            let explanation =
                format_args!("the save has format {version}; this library reads up to {VERSION}");
            self.why.because(error, explanation)
        })
    }

    /// Reads `len` bytes into the frame, or as many as there are, and never more.
    fn fetch(&mut self, offset: usize, len: usize) -> Result<usize> {
        let mut done = 0;
        while done < len {
            let got = (self.input)(self.frame.at(offset + done), len - done);
            match got.and_then(|got| require(got <= len - done, Error::Io).map(|()| got)) {
                Ok(0) => break,
                Ok(got) => (done, self.read) = (done + got, self.read + got as u64),
                Err(error) => {
                    let explanation = format_args!("reading failed after {} bytes", self.read);
                    return Err(self.why.because(error, explanation));
                }
            }
        }
        Ok(done)
    }

    fn fetch_all(&mut self, offset: usize, len: usize) -> Result {
        if self.fetch(offset, len)? == len { Ok(()) } else { Err(self.truncated()) }
    }

    fn truncated(&mut self) -> Error {
        let explanation = format_args!("the save is truncated: it ends after {} bytes", self.read);
        self.why.because(Error::Corrupt, explanation)
    }

    /// Explains that what has just been read cannot be right.
    #[cold]
    pub(super) fn damaged(&mut self, problem: impl fmt::Display) -> Error {
        let at = self.frame_at + self.next as u64;
        self.why
            .because(Error::Corrupt, format_args!("the save is damaged near byte {at}: {problem}"))
    }

    pub(super) fn ensure(&mut self, condition: bool, problem: &str) -> Result {
        if condition { Ok(()) } else { Err(self.damaged(problem)) }
    }

    #[cold]
    fn next_frame(&mut self) -> Result {
        self.ensure(!self.is_last, "its contents end too soon")?;
        (self.frame_at, self.next, self.end) = (self.read, 0, 0);
        self.fetch_all(0, LENGTH)?;
        let word = u32::from_le_bytes(self.frame.get(0));
        let len = (word & !LAST_FRAME) as usize;
        self.ensure((1..=MAX_FRAME).contains(&len), "a frame has an impossible length")?;
        self.fetch_all(LENGTH, len + CHECKSUM)?;
        self.chain = xxh3_64_with_seed(self.frame.start(LENGTH + len), self.chain);
        if self.chain != u64::from_le_bytes(self.frame.get(LENGTH + len)) {
            let (first, last) = (self.frame_at, self.read - 1);
            let explanation =
                format_args!("the save is damaged: bytes {first} to {last} fail their checksum");
            return Err(self.why.because(Error::Corrupt, explanation));
        }
        (self.next, self.end, self.is_last) = (LENGTH, LENGTH + len, word & LAST_FRAME != 0);
        Ok(())
    }

    pub(super) fn finish(&mut self) -> Result {
        self.ensure(self.is_last && self.next == self.end, "more follows the end of its contents")
    }

    /// Hands over the next `len` bytes, in as many parts as it takes.
    #[inline]
    pub(super) fn take_parts(
        &mut self,
        mut len: usize,
        mut accept: impl FnMut(&[u8]) -> Result,
    ) -> Result {
        while len != 0 {
            if self.next == self.end {
                self.next_frame()?;
            }
            let part = len.min(self.end - self.next);
            accept(&self.frame.start(self.next + part)[self.next..])?;
            (self.next, len) = (self.next + part, len - part);
        }
        Ok(())
    }

    /// # Safety
    /// `to` is valid for writing `len` bytes.
    #[inline]
    pub(super) unsafe fn take_raw(&mut self, mut to: *mut u8, len: usize) -> Result {
        self.take_parts(len, |part| {
            // SAFETY: the caller's promise; the parts add up to `len`.
            unsafe { to.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            to = to.wrapping_add(part.len());
            Ok(())
        })
    }

    pub(super) fn skip(&mut self, len: usize) -> Result {
        self.take_parts(len, |_| Ok(()))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        // SAFETY: a local of that size.
        unsafe { self.take_raw(bytes.as_mut_ptr(), N) }.map(|()| bytes)
    }

    pub(super) fn byte(&mut self) -> Result<u8> {
        self.take().map(u8::from_le_bytes)
    }

    #[inline]
    pub(super) fn flag(&mut self) -> Result<bool> {
        let byte = self.byte()?;
        self.ensure(byte <= 1, "a flag is neither 0 nor 1").map(|()| byte == 1)
    }

    pub(super) fn number(&mut self) -> Result<usize> {
        self.take().map(|bytes| u32::from_le_bytes(bytes) as usize)
    }

    pub(super) fn real(&mut self) -> Result<f64> {
        self.take().map(f64::from_le_bytes)
    }

    /// A number below `limit`. `what` is for the message.
    pub(super) fn below(&mut self, limit: usize, what: &str) -> Result<usize> {
        match self.number()? {
            number if number < limit => Ok(number),
            number => Err(self.damaged(format_args!("{what} is {number}, which is out of range"))),
        }
    }

    pub(super) fn numbers(&mut self, numbers: &mut [u32]) -> Result {
        // SAFETY: a slice of plain numbers.
        unsafe { self.take_raw(numbers.as_mut_ptr().cast(), size_of_val(numbers)) }
    }

    pub(super) fn mask(&mut self) -> Result<Mask> {
        let bytes = self.take::<32>()?;
        Ok(Mask(std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]))))
    }

    /// Replaces the buffer's contents. It grows only as bytes arrive, whatever `len` claims.
    pub(super) fn take_into(&mut self, buffer: &mut Buf<u8>, len: usize) -> Result {
        buffer.clear();
        self.take_parts(len, |part| buffer.extend(part))
    }

    pub(super) fn name(&mut self) -> Result<Buf<u8>> {
        let (len, mut name) =
            (self.below(MAX_NAME_LEN + 1, "a name's length")?, Buf::new(&self.heap));
        self.take_into(&mut name, len)?;
        self.ensure(len != 0 && !name.contains(&0), "a name is empty or has a zero byte")?;
        Ok(name)
    }
}
