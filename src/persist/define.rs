//! Registering types as a save describes them, so that a tool can load it without the program.
#![allow(unsafe_code, reason = "it vouches for the library's own callbacks")]

use std::ffi::c_void;

use super::frames::Source;
use super::read::Staged;
use super::type_table::{Encoding, SavedField, TableEntry, read_table};
use super::{Format, Input, LoadFlags, LoadSettings, ValueReader, ValueWriter};
use crate::base::{Buf, Error, Quoted, Result, Shape, ValueDesc, ValueOps, Why};
use crate::edit::Editor;
use crate::schema::{
    Description, FieldKind, MAX_NESTING, Member, Node, NodeId, Padding, Provider, Tree, TypeSpec,
    get_text, set_text,
};
use crate::store::Layout;

/// Checks the whole save, registers each of its types that the world lacks, and gives its version.
pub(crate) fn define_types(
    editor: &mut Editor,
    input: Input,
    memory_limit: usize,
    why: &mut Why,
) -> Result<u32> {
    let flags = LoadFlags::MERGE | LoadFlags::SKIP_UNKNOWN;
    let settings =
        LoadSettings { format: Format::Binary, flags, lists_skipped: false, memory_limit };
    editor.heap().set_budget(Some(memory_limit));
    let read = editor.read_frozen(|state| {
        let mut source = Source::open(input, state.heap().clone(), why)?;
        let table = read_table(&mut source)?;
        // Only the values show which types are packed.
        let mut staged = Staged::read(&mut source, &table, state, settings)?;
        // SAFETY: the store is then dropped.
        unsafe { staged.store.destroy_values() };
        Ok((source.version, table, staged.listed))
    });
    let defined = read.and_then(|(version, mut table, listed)| {
        let mut listed = listed.iter().peekable();
        let has_values = |it: &&mut TableEntry| {
            !matches!(it.encoding, Encoding::OnlyNamed | Encoding::OnlySpelled)
        };
        for entry in table.iter_mut().filter(has_values) {
            let is_packed = listed.next_if(|name| name[..] == entry.name[..]).is_some();
            if editor.schema().type_named(&entry.name).is_none() {
                define(editor, entry, is_packed, why).map_err(|error| match error {
                    Error::Limit => why
                        .because(error, format_args!("type {} is too large", Quoted(&entry.name))),
                    _ => error,
                })?;
            }
        }
        Ok(version)
    });
    editor.heap().set_budget(None);
    defined
}

fn define(
    editor: &mut Editor,
    TableEntry { name, encoding }: &mut TableEntry,
    is_packed: bool,
    why: &mut Why,
) -> Result {
    let (heap, mut size) = (editor.heap().clone(), 0);
    let mut description = Description::new(&heap);
    match encoding {
        Encoding::OnlyNamed | Encoding::OnlySpelled => unreachable!("it has values"),
        Encoding::Bytes(len) => (size, description.padding) = (*len, Padding::None),
        Encoding::Custom => {
            size = Description::TEXT_SIZE;
            description.serialize = Some(serialize);
            description.deserialize = Some(deserialize);
        }
        Encoding::Fields(fields) if fields.is_empty() => {}
        Encoding::Fields(fields) => nest(&mut description.tree, fields, 0, 0).map(drop)?,
        Encoding::Tree(tree) => std::mem::swap(&mut description.tree, tree),
    }
    let size = description.define(&heap, size)?;
    description.flatten(name, why)?;
    let owns_memory = description.serialize.is_some()
        || description.fields.iter().any(|it| it.kind.size().is_none());
    // SAFETY: `relocate` moves such values. A copy would share its strings and containers.
    let ops = unsafe {
        ValueOps::new(ValueDesc {
            forbids_copy: owns_memory,
            relocate: owns_memory.then_some(relocate),
            user: std::ptr::without_provenance_mut(size),
            ..*ValueOps::bytewise(Shape { size, align: 1 })
        })
    };
    let layout = match size {
        0 => Layout::Tag,
        _ if is_packed => Layout::Packed,
        _ => Layout::Auto,
    };
    let provider =
        Provider { key: 0, module: 0, ops, hooks: Default::default(), register_in: None };
    let spec = TypeSpec {
        name,
        spelling: b"",
        mangled: b"",
        local: false,
        layout,
        transient: false,
        persistent: false,
        provider,
    };
    // SAFETY: `define` has made the description for this layout.
    unsafe { editor.register_described(&spec, description, why) }.map(drop)
}

/// Its user data is the size of a value.
unsafe extern "C" fn relocate(to: *mut c_void, from: *mut c_void, count: usize, size: *mut c_void) {
    // SAFETY: the contract of a move, and such values hold no address of their own.
    unsafe { to.cast::<u8>().copy_from_nonoverlapping(from.cast(), count * size.addr()) };
}

unsafe extern "C" fn serialize(
    value: *const c_void,
    writer: *mut c_void,
    user: *mut c_void,
) -> i32 {
    let mut len = 0;
    // SAFETY: the value is a string of the library's own, and the writer is the encoder's.
    unsafe {
        let start = get_text(value, &mut len, user);
        let bytes = if len == 0 { &[] } else { std::slice::from_raw_parts(start.cast(), len) };
        (*writer.cast::<ValueWriter>()).write(Ok(bytes)).is_err().into()
    }
}

unsafe extern "C" fn deserialize(
    value: *mut c_void,
    reader: *mut c_void,
    user: *mut c_void,
) -> i32 {
    // SAFETY: as in `serialize`, and the reader is the decoder's.
    unsafe {
        let reader = &mut *reader.cast::<ValueReader>();
        reader
            .take(reader.rest().len())
            .map_or(1, |bytes| set_text(value, bytes.as_ptr().cast(), bytes.len(), user))
    }
}

/// The struct that a flat field is in, if it is in one below the `skip` bytes of its name.
fn head(field: &SavedField, skip: usize) -> Option<&[u8]> {
    let name = &field.name[skip..];
    name.iter()
        .position(|&it| it == b'.')
        .filter(|&dot| dot != 0 && dot + 1 < name.len())
        .map(|dot| &name[..dot])
}

/// Gives flat fields like `path[1].x` their structs and arrays back.
fn nest(tree: &mut Tree, mut fields: &[SavedField], skip: usize, depth: usize) -> Result<NodeId> {
    let (mut members, mut label) = (Buf::new(tree.heap()), Buf::new(tree.heap()));
    while let Some(first) = fields.first() {
        let (name, element, count, used) = match head(first, skip).filter(|_| depth < MAX_NESTING) {
            None => (&first.name[skip..], tree.add_node(Node::new(first.kind, 0))?, first.count, 1),
            Some(name) => {
                let len = fields.iter().take_while(|it| head(it, skip) == Some(name)).count();
                let (inner, mut count) = (skip + name.len() + 1, 1);
                while let Some(next) = fields.get(count * len..(count + 1) * len) {
                    label.assign(name).and_then(|()| label.print(format_args!("[{count}].")))?;
                    let is_alike = |(a, b): (&SavedField, &SavedField)| {
                        (a.kind, a.count) == (b.kind, b.count)
                            && b.name[skip..].strip_prefix(&label[..]) == Some(&a.name[inner..])
                    };
                    if !fields.iter().zip(next).all(is_alike) {
                        break;
                    }
                    count += 1;
                }
                (name, nest(tree, &fields[..len], inner, depth + 1)?, count, count * len)
            }
        };
        let node = if count == 1 { element } else { tree.add_array(element, count)? };
        members.push(Member::new(tree.add_name(name)?, 0, node))?;
        fields = &fields[used..];
    }
    let members = tree.add_members(&mut members)?;
    tree.add_node(Node { members, ..Node::new(FieldKind::Struct, 0) })
}
