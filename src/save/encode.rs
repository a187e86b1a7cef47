//! Writing the values of one type.

use std::{ptr, slice};

use super::format::{AS_BYTES, AS_CUSTOM, AS_FIELDS};
use super::frames::Sink;
use super::{Description, GetTextFn, Padding, SerializeFn};
use crate::entity::TypeId;
use crate::error::{Error, Quoted, Result, Why, callback_result};
use crate::memory::{Buf, Bytes, Heap, array_layout};
use crate::storage::Layout;
use crate::world::{State, TypeInfo};

/// What a serializer has written of one value.
pub(crate) struct ValueWriter {
    bytes: Buf<u8>,
    /// Kept so that a serializer need not check each write.
    outcome: Result,
}

impl ValueWriter {
    pub(crate) fn write(&mut self, bytes: Result<&[u8]>) -> Result {
        self.outcome = self.outcome.and_then(|()| self.bytes.extend(bytes?));
        self.outcome
    }
}

#[derive(Clone, Copy)]
enum Step {
    Copy {
        offset: usize,
        len: usize,
    },
    /// A byte that is partly padding.
    Bits {
        offset: usize,
        mask: u8,
    },
    /// Stands for padding, which is not read.
    Zeros {
        len: usize,
    },
    Text {
        offset: usize,
        get: GetTextFn,
    },
    Custom(SerializeFn),
}

pub(super) struct Encoder<'a> {
    info: &'a TypeInfo,
    description: &'a Description,
    /// One of the format's `AS_` numbers.
    encoding: u8,
    steps: Buf<Step>,
    writer: ValueWriter,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        state: &'a State,
        id: TypeId,
        description: &'a Description,
        why: &mut Why,
    ) -> Result<Self> {
        let (heap, info) = (state.heap(), state.info(id));
        let writer = ValueWriter { bytes: Buf::new(heap), outcome: Ok(()) };
        let mut this =
            Self { info, description, encoding: AS_FIELDS, steps: Buf::new(heap), writer };
        if let Some(serialize) = description.serialize {
            this.encoding = AS_CUSTOM;
            this.add(Step::Custom(serialize))?;
        } else if !description.fields.is_empty() || state.storage(id).layout == Layout::Tag {
            this.plan_fields()?;
        } else if info.ops.is_bytewise() {
            this.encoding = AS_BYTES;
            this.plan_bytes(heap)?;
        } else {
            let problem = "is not trivially copyable, and has neither fields nor a serializer";
            return Err(this.refuse(problem, why));
        }
        Ok(this)
    }

    fn refuse(&self, problem: &str, why: &mut Why) -> Error {
        let label = Quoted(self.info.label());
        why.because(Error::NotSavable, format_args!("type {label} is not transient, but {problem}"))
    }

    /// Refuses a type that could be written, but not loaded again.
    pub(super) fn check_loadable(&self, why: &mut Why) -> Result {
        let problem = if self.info.name().is_empty() {
            "has no registered name"
        } else if self.encoding == AS_CUSTOM && self.description.deserialize.is_none() {
            "has a serializer and no deserializer"
        } else if !self.description.can_build(self.info.ops) {
            "has no default constructor to load it with"
        } else {
            return Ok(());
        };
        Err(self.refuse(problem, why))
    }

    pub(super) fn check_skips_padding(&self, why: &mut Why) -> Result {
        if self.encoding == AS_BYTES && matches!(self.description.padding, Padding::Unknown) {
            return Err(self.refuse("may have padding: describe its fields", why));
        }
        Ok(())
    }

    fn add(&mut self, step: Step) -> Result {
        match (self.steps.last_mut(), step) {
            (Some(Step::Copy { offset, len }), Step::Copy { offset: next, len: more })
                if *offset + *len == next =>
            {
                *len += more;
            }
            (Some(Step::Zeros { len }), Step::Zeros { len: more }) => *len += more,
            _ => self.steps.push(step)?,
        }
        Ok(())
    }

    fn plan_fields(&mut self) -> Result {
        for field in self.description.fields.iter() {
            match field.text {
                Some((get, _)) => field
                    .element_offsets()
                    .try_for_each(|offset| self.add(Step::Text { offset, get })),
                None => {
                    self.add(Step::Copy { offset: field.offset, len: field.count * field.size })
                }
            }?;
        }
        Ok(())
    }

    fn plan_bytes(&mut self, heap: &Heap) -> Result {
        let shape = self.info.ops.shape;
        let Padding::ClearedBy(clear_padding) = self.description.padding else {
            return self.add(Step::Copy { offset: 0, len: shape.size });
        };
        let probe = Bytes::new(heap, array_layout(shape.size, shape.align, 1)?)?;
        // SAFETY: room for one value, all written here, which is what the callback expects.
        let masks = unsafe {
            probe.as_ptr().write_bytes(u8::MAX, shape.size);
            clear_padding(probe.as_ptr().cast(), self.description.user);
            slice::from_raw_parts(probe.as_ptr(), shape.size)
        };
        masks.iter().enumerate().try_for_each(|(offset, &mask)| {
            self.add(match mask {
                0 => Step::Zeros { len: 1 },
                u8::MAX => Step::Copy { offset, len: 1 },
                _ => Step::Bits { offset, mask },
            })
        })
    }

    /// Writes the type's entry in the table, after its name.
    pub(super) fn put_schema(&self, sink: &mut Sink) -> Result {
        sink.put_byte(self.encoding)?;
        match self.encoding {
            AS_BYTES => sink.put_number(self.info.ops.shape.size),
            AS_FIELDS => {
                sink.put_number(self.description.fields.len())?;
                self.description.fields.iter().try_for_each(|field| {
                    sink.put_sized(field.name())?;
                    sink.put_byte(field.kind as u8)?;
                    sink.put_number(field.count)
                })
            }
            _ => Ok(()),
        }
    }

    /// # Safety
    /// `values` holds `count` built values of the type.
    pub(super) unsafe fn put_values(
        &mut self,
        sink: &mut Sink,
        values: *const u8,
        count: usize,
        why: &mut Why,
    ) -> Result {
        let size = self.info.ops.shape.size;
        match self.steps[..] {
            [] => return Ok(()),
            [Step::Copy { len, .. }] if len == size => {
                // SAFETY: the caller's promise.
                return unsafe { sink.put_raw(values, count * size) };
            }
            _ => {}
        }
        // SAFETY: the caller's promise.
        let put = |at: usize| unsafe { self.put_value(sink, values.add(at * size)) };
        (0..count).try_for_each(put).map_err(|error| {
            let problem = match error {
                Error::Limit => "has a value above the limit of 4 GiB",
                Error::Callback | Error::NullPointer => "failed to write a value",
                _ => return error,
            };
            why.because(error, format_args!("type {} {problem}", Quoted(self.info.label())))
        })
    }

    /// # Safety
    /// `value` is a built value of the type.
    unsafe fn put_value(&mut self, sink: &mut Sink, value: *const u8) -> Result {
        let (user, writer) = (self.description.user, &mut self.writer);
        // SAFETY: each step lies inside the value, and its callback was described for this type.
        self.steps.iter().try_for_each(|&step| unsafe {
            match step {
                Step::Copy { offset, len } => sink.put_raw(value.add(offset), len),
                Step::Bits { offset, mask } => sink.put_byte(*value.add(offset) & mask),
                Step::Zeros { len } => (0..len).try_for_each(|_| sink.put_byte(0)),
                Step::Text { offset, get } => {
                    let mut len = 0;
                    let text = get(value.add(offset).cast(), &mut len, user);
                    match (len, text.is_null()) {
                        (0, _) => sink.put_number(0),
                        (_, true) => Err(Error::NullPointer),
                        _ => sink.put_number(len).and_then(|()| sink.put_raw(text.cast(), len)),
                    }
                }
                Step::Custom(serialize) => {
                    writer.bytes.clear();
                    let status = serialize(value.cast(), ptr::from_mut(writer).cast(), user);
                    writer.outcome.and(callback_result(status))?;
                    sink.put_sized(&writer.bytes)
                }
            }
        })
    }
}
