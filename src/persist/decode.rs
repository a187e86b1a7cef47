//! Reading the values of one type.

#![allow(unsafe_code, reason = "it writes the raw bytes of values")]

use std::ptr;

use super::containers::ContainerPlan;
use super::frames::Source;
use crate::base::{Buf, Error, Quoted, Result, ValueOps, callback_result};
use crate::schema::{
    Description, DeserializeFn, FieldKind, NodeId, Number, Place, Scalar, SetTextFn, Tree, Value,
    build_default,
};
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
        offset: usize,
        field: &'a [u8],
        kinds: (FieldKind, FieldKind),
        count: usize,
    },
    /// Enums whose names stand for other numbers now. The saved node comes first, as the kind does.
    Enums {
        offset: usize,
        field: &'a [u8],
        nodes: (NodeId, NodeId),
        count: usize,
    },
    /// It lies `depth` structs and arrays down, and has this one of the decoder's `containers`.
    Container {
        offset: usize,
        depth: usize,
        plan: usize,
    },
    /// Skips values of a node of the saved tree.
    SkipNodes {
        node: NodeId,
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
        if self.overwritten {
            return Ok(());
        }
        // SAFETY: the caller's promise. It was checked that the type can be built.
        unsafe {
            build_default(
                self.description.construct,
                self.description.user,
                site,
                self.ops.shape.size,
            )
        }
    }

    /// Builds a value in every live slot, or in none.
    ///
    /// # Safety
    /// The column is this type's, and nothing is built in it.
    pub(super) unsafe fn build_all(self, column: &Column) -> Result {
        if self.overwritten || column.layout() == Layout::Tag {
            return Ok(());
        }
        if self.description.construct.is_none() {
            return column.each_run(|values, count| {
                // SAFETY: a run of slots, of a type that is bytewise since it has no constructor.
                unsafe { values.write_bytes(0, count * self.ops.shape.size) };
                Ok(())
            });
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
    pub(super) dropped: Buf<(Buf<u8>, usize)>,
    /// There if the save describes the type by one.
    pub(super) tree: Option<&'a Tree>,
    pub(super) containers: Buf<ContainerPlan<'a>>,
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
            (Some(Step::Skip { len }), Step::Skip { len: more })
                if len.checked_add(more).is_some() =>
            {
                *len += more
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
            Step::Convert { kinds, count, .. } => source.skip(count * number_size(kinds.0)),
            Step::SkipNodes { node, count } | Step::Enums { nodes: (node, _), count, .. } => {
                self.skip_nodes(source, node, count, 0)
            }
            Step::Container { plan, .. } => {
                self.skip_nodes(source, self.containers[plan].saved, 1, 0)
            }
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
                    let whole = target.description.value(value);
                    self.steps
                        .iter()
                        .try_for_each(|&it| self.take_step(source, it, (value, whole), scratch))
                }),
            }
        }
    }

    /// # Safety
    /// `value` is one that the target has built, or the part of one that the step is for. `whole` is
    /// the same, if it has fields.
    #[inline(always)]
    pub(super) unsafe fn take_step(
        &self,
        source: &mut Source,
        step: Step,
        (value, whole): (*mut u8, Option<Value>),
        scratch: &mut Buf<u8>,
    ) -> Result {
        let user = self.target.map_or(ptr::null_mut(), |target| target.description.user);
        // SAFETY: each step lies inside the value, and its callback was described for this type.
        unsafe {
            match step {
                Step::Copy { offset, len } => source.take_raw(value.add(offset), len),
                Step::Bools { offset, count } => (offset..offset + count)
                    .try_for_each(|at| source.flag().map(|flag| *value.add(at) = flag.into())),
                Step::Convert { offset, field, kinds, count } => {
                    write_numbers(value.add(offset), kinds.1, count, || {
                        let bits = read_number(source, kinds.0)?;
                        self.convert(source, field, kinds, bits)
                    })
                }
                Step::Enums { offset, field, nodes, count } => {
                    let kind = whole.expect("it has fields").tree().node(nodes.1).stored;
                    write_numbers(value.add(offset), kind, count, || {
                        self.take_enum(source, field, nodes)
                    })
                }
                Step::Container { offset, depth, plan } => {
                    let plan = &self.containers[plan];
                    let container =
                        whole.expect("it has fields").inner_at(plan.node, offset, depth);
                    self.take_container(source, plan, Place::of(container), scratch)
                }
                Step::SkipNodes { node, count } => self.skip_nodes(source, node, count, 0),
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

    /// Gives the bits of a saved number in the kind that its field has now.
    pub(super) fn convert(
        &self,
        source: &mut Source,
        field: &[u8],
        (old, new): (FieldKind, FieldKind),
        bits: u64,
    ) -> Result<u64> {
        let number = Number::from_bits(old, bits);
        number.to_bits(new).ok_or_else(|| {
            let (name, field_name) = (Quoted(self.name), Quoted(field));
            let (old, new) = (old.name(), new.name());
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

pub(super) fn read_number(source: &mut Source, kind: FieldKind) -> Result<u64> {
    match kind {
        FieldKind::Bool => source.flag().map(u64::from),
        _ => (0..number_size(kind))
            .try_fold(0, |bits, at| source.byte().map(|it| bits | u64::from(it) << (8 * at))),
    }
}

/// # Safety
/// `start` is room for `count` numbers of that kind.
unsafe fn write_numbers(
    start: *mut u8,
    kind: FieldKind,
    count: usize,
    mut next: impl FnMut() -> Result<u64>,
) -> Result {
    let size = number_size(kind);
    (0..count).try_for_each(|at| {
        // SAFETY: the caller's promise.
        next().map(|bits| unsafe { Scalar { kind, bits }.write(start.add(at * size)) })
    })
}

pub(super) fn skip_sized(source: &mut Source, count: usize) -> Result {
    (0..count).try_for_each(|_| source.number().and_then(|len| source.skip(len)))
}

/// Reads bytes that a callback will keep a copy of, which counts against the limit too.
fn take_kept(source: &mut Source, scratch: &mut Buf<u8>) -> Result {
    let len = source.number()?;
    source.take_into(scratch, len)?;
    source.heap.charge(len)
}
