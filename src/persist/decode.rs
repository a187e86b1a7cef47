//! Reading the values of one type.

#![allow(unsafe_code, reason = "it writes the raw bytes of values")]

use std::ptr;

use super::frames::Source;
use super::numbers::Number;
use crate::base::{Buf, Error, Quoted, Result, ValueOps, callback_result};
use crate::schema::{Description, DeserializeFn, Field, FieldKind, SetTextFn};
use crate::store::{Column, Layout, TypeId};

/// The bytes that were written for one value, and how far a deserializer has come.
pub(crate) struct ValueReader<'a> {
    rest: &'a [u8],
    overran: bool,
}

impl<'a> ValueReader<'a> {
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub(crate) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.overran |= len > self.rest.len();
        self.rest.split_off(..len).ok_or(Error::Mismatch)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Copy {
        offset: usize,
        len: usize,
    },
    Bools {
        offset: usize,
        count: usize,
    },
    /// Numbers that were saved as another kind than their field has now.
    Convert {
        field: &'a Field,
        saved: FieldKind,
        count: usize,
    },
    Text {
        offset: usize,
        set: SetTextFn,
    },
    Custom(DeserializeFn),
    Skip {
        len: usize,
    },
    /// Skips strings or serialized values, each of which starts with its length.
    SkipSized {
        count: usize,
    },
}

/// The type that saved values go to.
#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) id: TypeId,
    /// Its id in the store that the save is read into.
    pub(super) column: TypeId,
    pub(super) ops: ValueOps,
    pub(super) description: &'a Description,
    /// Whether the saved bytes are the whole value, so that none need be built first.
    pub(super) overwritten: bool,
}

impl Target<'_> {
    /// Builds a value for saved data to be read into.
    ///
    /// # Safety
    /// `site` is room for one.
    pub(super) unsafe fn build(self, site: *mut u8) -> Result {
        // SAFETY: the caller's promise. A type without a constructor was checked to be bytewise.
        unsafe {
            match self.description.construct {
                _ if self.overwritten => {}
                Some(construct) => callback_result(construct(site.cast(), self.description.user))?,
                None => site.write_bytes(0, self.ops.shape.size),
            }
        }
        Ok(())
    }

    /// Builds a value in every live slot, or in none.
    ///
    /// # Safety
    /// The column is this type's, and nothing is built in it.
    pub(super) unsafe fn build_all(self, column: &Column) -> Result {
        if self.overwritten || column.layout() == Layout::Tag {
            return Ok(());
        }
        for (built, index) in column.live_indices().enumerate() {
            // SAFETY: the caller's promise; only the values built so far are destroyed.
            unsafe {
                self.build(column.value(index)).inspect_err(|_| {
                    let undo = |index| self.ops.destroy(column.value(index), 1);
                    column.live_indices().take(built).for_each(undo);
                })?;
            }
        }
        Ok(())
    }
}

/// A type of the save, and how to read one of its values.
pub(super) struct Decoder<'a> {
    pub(super) name: &'a [u8],
    /// None if the values are to be skipped; the steps then write nothing.
    pub(super) target: Option<Target<'a>>,
    pub(super) steps: Buf<Step<'a>>,
    /// The saved fields that the target has no room for, and how many elements of each. The empty
    /// name stands for the bytes outside every field, of a type that was saved as bytes.
    pub(super) dropped: Buf<(&'a [u8], usize)>,
}

impl<'a> Decoder<'a> {
    pub(super) fn add(&mut self, step: Step<'a>) -> Result {
        match (self.steps.last_mut(), step) {
            (_, Step::Skip { len: 0 } | Step::SkipSized { count: 0 }) => {}
            (Some(Step::Copy { offset, len }), Step::Copy { offset: next, len: more })
                if *offset + *len == next =>
            {
                *len += more;
            }
            _ => self.steps.push(step)?,
        }
        Ok(())
    }

    pub(super) fn skip_values(&self, source: &mut Source, count: usize) -> Result {
        let mut skip = |&step: &Step| match step {
            Step::Copy { len, .. } | Step::Bools { count: len, .. } | Step::Skip { len } => {
                source.skip(len)
            }
            Step::Convert { saved, count, .. } => source.skip(count * number_size(saved)),
            Step::Text { .. } | Step::Custom(_) => skip_sized(source, 1),
            Step::SkipSized { count } => skip_sized(source, count),
        };
        let count = if self.steps.is_empty() { 0 } else { count };
        (0..count).try_for_each(|_| self.steps.iter().try_for_each(&mut skip))
    }

    /// # Safety
    /// `values` holds `count` values that the target has built.
    pub(super) unsafe fn take_values(
        &self,
        source: &mut Source,
        values: *mut u8,
        count: usize,
        scratch: &mut Buf<u8>,
    ) -> Result {
        let target = self.target.expect("values are taken only for a target");
        let size = target.ops.shape.size;
        // SAFETY: the caller's promise.
        unsafe {
            match self.steps[..] {
                [] => Ok(()),
                [Step::Copy { len, .. }] if len == size => source.take_raw(values, count * size),
                _ => (0..count).try_for_each(|at| {
                    let value = values.add(at * size);
                    self.steps.iter().try_for_each(|&it| self.take_step(source, it, value, scratch))
                }),
            }
        }
    }

    /// # Safety
    /// `value` is one that the target has built.
    unsafe fn take_step(
        &self,
        source: &mut Source,
        step: Step,
        value: *mut u8,
        scratch: &mut Buf<u8>,
    ) -> Result {
        let user = self.target.map_or(ptr::null_mut(), |target| target.description.user);
        // SAFETY: each step lies inside the value, and its callback was described for this type.
        unsafe {
            match step {
                Step::Copy { offset, len } => source.take_raw(value.add(offset), len),
                Step::Bools { offset, count } => (offset..offset + count)
                    .try_for_each(|at| source.flag().map(|flag| *value.add(at) = flag.into())),
                Step::Convert { field, saved, count } => {
                    field.element_offsets().take(count).try_for_each(|at| {
                        let bytes = self.convert(source, saved, field)?.to_le_bytes();
                        value.add(at).copy_from_nonoverlapping(bytes.as_ptr(), field.size);
                        Ok(())
                    })
                }
                Step::Text { offset, set } => {
                    take_kept(source, scratch)?;
                    let status =
                        set(value.add(offset).cast(), scratch.as_ptr().cast(), scratch.len(), user);
                    callback_result(status).map_err(|error| self.failed(source, error))
                }
                Step::Custom(deserialize) => {
                    take_kept(source, scratch)?;
                    let mut reader = ValueReader { rest: scratch, overran: false };
                    let status = deserialize(value.cast(), (&raw mut reader).cast(), user);
                    self.judge(source, status, &reader, scratch.len())
                }
                Step::Skip { len } => source.skip(len),
                Step::SkipSized { count } => skip_sized(source, count),
            }
        }
    }

    /// Reads a number of the kind `saved`, and gives its bits in the field's kind.
    fn convert(&self, source: &mut Source, saved: FieldKind, field: &Field) -> Result<u64> {
        let bits = match (saved, number_size(saved)) {
            (FieldKind::Bool, _) => source.flag()?.into(),
            (_, size) => (0..size)
                .try_fold(0, |bits, at| source.byte().map(|it| bits | u64::from(it) << (8 * at)))?,
        };
        let number = Number::from_bits(saved, bits);
        number.to_bits(field.kind).ok_or_else(|| {
            let (name, field_name) = (Quoted(self.name), Quoted(field.name()));
            let (old, new) = (saved.name(), field.kind.name());
            let explanation = format_args!(
                "type {name} had field {field_name} saved as {old}, which is {new} now \
                 and cannot hold {number}"
            );
            source.why.because(Error::Mismatch, explanation)
        })
    }

    pub(super) fn failed(&self, source: &mut Source, error: Error) -> Error {
        source.why.because(error, format_args!("type {} failed to load a value", Quoted(self.name)))
    }

    fn judge(&self, source: &mut Source, status: i32, reader: &ValueReader, len: usize) -> Result {
        let (name, used) = (Quoted(self.name), len - reader.rest.len());
        let explanation = if status != 0 && status != Error::Mismatch as i32 {
            return Err(self.failed(source, Error::Callback));
        } else if reader.overran {
            format_args!("type {name} read more than the {len} bytes that were written")
        } else if status != 0 {
            format_args!("type {name} rejected the {len} bytes that were written")
        } else if used < len {
            format_args!("type {name} read {used} of the {len} bytes that were written")
        } else {
            return Ok(());
        };
        Err(source.why.because(Error::Mismatch, explanation))
    }
}

fn number_size(kind: FieldKind) -> usize {
    kind.size().expect("a number has a size")
}

fn skip_sized(source: &mut Source, count: usize) -> Result {
    (0..count).try_for_each(|_| source.number().and_then(|len| source.skip(len)))
}

/// Reads bytes that a callback will keep a copy of, which counts against the limit too.
fn take_kept(source: &mut Source, scratch: &mut Buf<u8>) -> Result {
    let len = source.number()?;
    source.take_into(scratch, len)?;
    source.heap.charge(len)
}
