//! Writing the values of one type.

#![allow(unsafe_code, reason = "it reads the raw bytes of values")]

use std::mem::MaybeUninit;
use std::ops::Range;
use std::{ptr, slice};

use super::format::{AS_BYTES, AS_CUSTOM, AS_FIELDS, AS_TREE};
use super::frames::Put;
use super::type_table::put_tree;
use crate::base::assume_written;
use crate::base::{Buf, Bytes, Error, Heap, Mask, Quoted, Result, Why, callback_result, require};
use crate::schema::{
    Description, FieldKind, GetTextFn, Padding, Schema, SerializeFn, TypeInfo, Value,
};
use crate::store::{Column, Layout, Store, TypeId};

/// What a serializer has written of one value.
pub(crate) struct ValueWriter {
    bytes: Buf<u8>,
    /// Kept so that a serializer need not check each write.
    outcome: Result,
}

impl ValueWriter {
    pub(crate) fn write(&mut self, bytes: Result<&[u8]>) -> Result {
        self.write_at(self.bytes.len(), bytes)
    }

    /// Overwrites from `position` on, and appends what goes past the end.
    pub(crate) fn write_at(&mut self, position: usize, bytes: Result<&[u8]>) -> Result {
        self.outcome = self.outcome.and_then(|()| {
            let bytes = bytes?;
            require(position <= self.bytes.len(), Error::OutOfRange)?;
            let (over, past) = bytes.split_at(bytes.len().min(self.bytes.len() - position));
            self.bytes[position..][..over.len()].copy_from_slice(over);
            self.bytes.extend(past)
        });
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
    /// The whole of a value that has containers.
    Walk,
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Save,
    Checksum,
}

pub(super) struct Encoder<'a> {
    info: &'a TypeInfo,
    column: &'a Column,
    singleton: Option<*mut u8>,
    description: &'a Description,
    /// One of the format's `AS_` numbers.
    encoding: u8,
    steps: Buf<Step>,
    writer: ValueWriter,
    /// Room for the copy that `clear_unused` works on, if the type is saved that way.
    copy: Option<Bytes>,
    /// Whether the steps may copy padding, because nobody knows where it is.
    reads_padding: bool,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(
        (schema, store): (&'a Schema, &'a Store),
        id: TypeId,
        purpose: Purpose,
        why: &mut Why,
    ) -> Result<Self> {
        let (heap, info) = (store.heap(), schema.info(id));
        let (column, description) = (store.column(id), schema.description(id));
        let writer = ValueWriter { bytes: Buf::new(heap), outcome: Ok(()) };
        let mut this = Self {
            info,
            column,
            singleton: store.singleton(id).ok(),
            description,
            encoding: AS_FIELDS,
            steps: Buf::new(heap),
            writer,
            copy: None,
            reads_padding: false,
        };
        if let Some(serialize) = description.serialize {
            this.encoding = AS_CUSTOM;
            this.add(Step::Custom(serialize))?;
        } else if !description.fields.is_empty() || column.layout() == Layout::Tag {
            this.plan_fields()?;
        } else if column.ops().is_bytewise() {
            this.encoding = AS_BYTES;
            this.plan_bytes(heap, purpose)?;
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
        } else if !self.description.can_build(*self.column.ops()) {
            "has no default constructor to load it with"
        } else {
            return Ok(());
        };
        Err(self.refuse(problem, why))
    }

    pub(super) fn check_skips_padding(&self, why: &mut Why) -> Result {
        if self.reads_padding {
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
        if self.description.tree.exceeds_flat_list() {
            self.encoding = AS_TREE;
        }
        if self.description.fields.iter().any(|field| field.kind.is_container()) {
            return self.add(Step::Walk);
        }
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

    fn plan_bytes(&mut self, heap: &Heap, purpose: Purpose) -> Result {
        let shape = self.column.ops().shape;
        let room = || shape.allocate(heap, 1);
        self.copy = self.description.clear_unused.map(|_| room()).transpose()?;
        let (padding, user) = (self.description.padding, self.description.user);
        let whole = Step::Copy { offset: 0, len: shape.size };
        self.reads_padding = matches!(padding, Padding::Unknown);
        if matches!(
            (padding, purpose),
            (Padding::Unknown | Padding::None, _) | (Padding::Doubtful(_), Purpose::Save)
        ) {
            return self.add(whole);
        }
        let probe = room()?;
        // SAFETY: room for one value, all written here, which is what the callbacks expect.
        let masks = unsafe {
            let bytes = probe.as_ptr();
            bytes.write_bytes(u8::MAX, shape.size);
            match padding {
                Padding::FoundBy(find) => self.reads_padding = !find(bytes.cast(), user),
                Padding::ClearedBy(clear) | Padding::Doubtful(clear) => clear(bytes.cast(), user),
                Padding::Unknown | Padding::None => {}
            }
            slice::from_raw_parts(bytes, shape.size)
        };
        if self.reads_padding {
            return self.add(whole);
        }
        masks.iter().enumerate().try_for_each(|(offset, &mask)| {
            self.add(match mask {
                0 => Step::Zeros { len: 1 },
                u8::MAX => Step::Copy { offset, len: 1 },
                _ => Step::Bits { offset, mask },
            })
        })
    }

    pub(super) fn needs_version_2(&self) -> bool {
        self.encoding == AS_TREE
    }

    /// Writes the type's entry in the table, after its name.
    pub(super) fn put_schema(&self, sink: &mut impl Put) -> Result {
        sink.put_byte(self.encoding)?;
        match self.encoding {
            AS_BYTES => sink.put_number(self.column.ops().shape.size),
            AS_FIELDS => {
                sink.put_number(self.description.fields.len())?;
                self.description.fields.iter().try_for_each(|field| {
                    sink.put_sized(field.name())?;
                    sink.put_byte(field.kind as u8)?;
                    sink.put_number(field.count)
                })
            }
            AS_TREE => put_tree(sink, &self.description.tree),
            _ => Ok(()),
        }
    }

    pub(super) fn put_components(&mut self, sink: &mut impl Put, why: &mut Why) -> Result {
        // SAFETY: runs of live values of the type.
        self.column.each_run(|values, count| unsafe { self.put_values(sink, values, count, why) })
    }

    /// Writes the components at these indices, which all have one.
    pub(super) fn put_some(
        &mut self,
        sink: &mut impl Put,
        mut indices: impl Iterator<Item = usize>,
        why: &mut Why,
    ) -> Result {
        indices.try_for_each(|index| {
            assert!(self.column.is_live(index));
            // SAFETY: a live value of the type.
            unsafe { self.put_values(sink, self.column.value(index), 1, why) }
        })
    }

    /// Writes the component at an index, or else the singleton.
    pub(super) fn put_one(
        &mut self,
        sink: &mut impl Put,
        index: Option<usize>,
        why: &mut Why,
    ) -> Result {
        match index {
            Some(index) => self.put_some(sink, [index].into_iter(), why),
            None => self.put_singleton(sink, why),
        }
    }

    /// What `put_one` wrote, without the length that goes before a serializer's bytes.
    pub(super) fn payload<'b>(&self, written: &'b [u8]) -> &'b [u8] {
        &written[if self.encoding == AS_CUSTOM { size_of::<u32>() } else { 0 }..]
    }

    /// Writes these components of one block, in index order.
    pub(super) fn put_page(
        &mut self,
        sink: &mut impl Put,
        (block, chosen): (usize, Mask),
        why: &mut Why,
    ) -> Result {
        // SAFETY: runs of live values of the type.
        self.column.each_run_in(block, chosen, |values, count| unsafe {
            self.put_values(sink, values, count, why)
        })
    }

    /// Writes a part of a packed array that has no holes.
    pub(super) fn put_slice(
        &mut self,
        sink: &mut impl Put,
        positions: Range<usize>,
        why: &mut Why,
    ) -> Result {
        let packed = self.column.packed();
        assert!(positions.end <= packed.entities().len() && !packed.has_holes());
        // SAFETY: live values of the type, as just checked.
        unsafe { self.put_values(sink, packed.slot(positions.start), positions.len(), why) }
    }

    /// Writes nothing if the type has none.
    pub(super) fn put_singleton(&mut self, sink: &mut impl Put, why: &mut Why) -> Result {
        // SAFETY: a live singleton of the type.
        self.singleton.map_or(Ok(()), |value| unsafe { self.put_values(sink, value, 1, why) })
    }

    /// # Safety
    /// `values` holds `count` built values of the type.
    unsafe fn put_values(
        &mut self,
        sink: &mut impl Put,
        values: *const u8,
        count: usize,
        why: &mut Why,
    ) -> Result {
        let size = self.column.ops().shape.size;
        match self.steps[..] {
            [] => return Ok(()),
            [Step::Copy { len, .. }] if len == size && self.copy.is_none() => {
                // SAFETY: the caller's promise.
                return unsafe { sink.put_raw(values, count * size) };
            }
            _ => {}
        }
        // SAFETY: the caller's promise.
        let put = |at: usize| unsafe { self.put_value(sink, values.add(at * size)) };
        (0..count).try_for_each(put).map_err(|error| write_failed(self.info, error, why))
    }

    /// # Safety
    /// `value` is a built value of the type.
    unsafe fn put_value(&mut self, sink: &mut impl Put, mut value: *const u8) -> Result {
        let (user, writer) = (self.description.user, &mut self.writer);
        if let (Some(copy), Some(clear_unused)) = (&self.copy, self.description.clear_unused) {
            // SAFETY: the type is trivially copyable, and `copy` is room for one value.
            unsafe {
                copy.as_ptr().copy_from_nonoverlapping(value, self.column.ops().shape.size);
                clear_unused(copy.as_ptr().cast(), user);
            }
            value = copy.as_ptr();
        }
        // SAFETY: each step lies inside the value, and its callback was described for this type.
        self.steps.iter().try_for_each(|&step| unsafe {
            match step {
                Step::Copy { offset, len } => sink.put_raw(value.add(offset), len),
                Step::Bits { offset, mask } => {
                    let mut byte = value.add(offset).cast::<MaybeUninit<u8>>().read();
                    assume_written(byte.as_mut_ptr());
                    sink.put_byte(byte.assume_init() & mask)
                }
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
                Step::Walk => {
                    put_walked(sink, self.description.value(value).expect("it has fields"))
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

pub(super) fn write_failed(info: &TypeInfo, error: Error, why: &mut Why) -> Error {
    let problem = match error {
        Error::Limit => "has a value above the limit of 4 GiB, or nested more than 100 deep",
        Error::NotSavable => "has a variant that holds nothing",
        Error::Callback | Error::NullPointer | Error::OutOfRange => "failed to write a value",
        _ => return error,
    };
    why.because(error, format_args!("type {} {problem}", Quoted(info.label())))
}

/// A container is its length, or a variant the position of its alternative, and then its parts.
fn put_walked(sink: &mut impl Put, value: Value) -> Result {
    if let Some(bytes) = value.dense_bytes() {
        return sink.put(bytes);
    }
    if value.kind() == FieldKind::Text {
        return sink.put_sized(value.text()?);
    }
    let parts = value.parts()?;
    if value.kind().is_container() {
        sink.put_number(value.length())?;
    }
    if let Some(bytes) = parts.dense_bytes() {
        return sink.put(bytes);
    }
    (0..parts.len()).try_for_each(|position| {
        parts.map_key(position).map_or(Ok(()), |key| put_walked(sink, key))?;
        put_walked(sink, parts.get(position))
    })
}
