//! Types that are known only from a save: a layout, strings and containers of the library's own.
#![allow(unsafe_code, reason = "these are the callbacks of such values")]

use std::cell::RefCell;
use std::ffi::{c_char, c_void};

use super::{ContainerOps, Description, FieldKind, Tree};
use crate::base::{Boxed, Buf, Bytes, Error, Heap, Lock, MAX_VALUE_SIZE, Result, Shape, require};

/// A string or a container. All zeros is an empty one. It need not be aligned.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Row {
    start: *mut u8,
    /// For a variant, the position of its alternative.
    len: usize,
    capacity: usize,
}

/// The user data of one container's callbacks.
struct RowType {
    owner: *const Definition,
    stride: usize,
    /// A map's value follows its key.
    key_size: usize,
    kind: FieldKind,
}

/// Owns all the memory that the type's values ever take, so that they need no destructor.
pub(crate) struct Definition {
    size: usize,
    memory: RefCell<Buf<Bytes>>,
    rows: Buf<RowType>,
    /// Held by a reader that builds a value, since several threads may read at once.
    turn: Lock,
}

fn status(outcome: Result) -> i32 {
    outcome.map_or_else(|error| error as i32, |()| 0)
}

impl Definition {
    fn zeros(&self, stride: usize, count: usize) -> Result<*mut u8> {
        let mut memory = self.memory.borrow_mut();
        let bytes = Shape { size: stride, align: 1 }.allocate(memory.heap(), count)?;
        let start = bytes.as_ptr();
        // SAFETY: the memory that was just allocated.
        unsafe { start.write_bytes(0, bytes.len()) };
        memory.push(bytes).map(|()| start)
    }
}

impl Tree {
    /// Runs `work`, which builds values that do not outlast it, without changing the world.
    pub(super) fn with_temporaries<R>(&self, work: impl FnOnce() -> R) -> R {
        if !self.is_defined {
            return work();
        }
        // SAFETY: what `is_defined` says, and the definition lasts as long as its tree.
        let definition = unsafe { &*self.user.cast::<Definition>() };
        let _turn = definition.turn.lock();
        let lasting = definition.memory.borrow_mut().take();
        let result = work();
        definition.memory.replace(lasting);
        result
    }
}

// Each callback is given a `Row`, and the user data that `Description::define` chose for it. The
// callers of those that write have the world to themselves, or are in `with_temporaries`.

unsafe extern "C" fn construct(value: *mut c_void, owner: *mut c_void) -> i32 {
    // SAFETY: room for a value of the type.
    unsafe { value.cast::<u8>().write_bytes(0, (*owner.cast::<Definition>()).size) };
    0
}

/// # Safety
/// As above.
pub(crate) unsafe extern "C" fn get_text(
    row: *const c_void,
    len: *mut usize,
    _: *mut c_void,
) -> *const c_char {
    // SAFETY: as above.
    unsafe {
        *len = (*row.cast::<Row>()).len;
        (*row.cast::<Row>()).start.cast()
    }
}

/// # Safety
/// As above.
pub(crate) unsafe extern "C" fn set_text(
    row: *mut c_void,
    text: *const c_char,
    len: usize,
    owner: *mut c_void,
) -> i32 {
    // SAFETY: as above, and the copy gets new memory of that size.
    status(unsafe {
        (*owner.cast::<Definition>()).zeros(1, len).map(|start| {
            start.copy_from_nonoverlapping(text.cast(), len);
            *row.cast() = Row { start, len, capacity: len };
        })
    })
}

unsafe extern "C" fn length(row: *const c_void, _: *mut c_void) -> usize {
    // SAFETY: as above.
    unsafe { (*row.cast::<Row>()).len }
}

unsafe extern "C" fn data(row: *const c_void, _: *mut c_void) -> *mut c_void {
    // SAFETY: as above.
    unsafe { (*row.cast::<Row>()).start.cast() }
}

unsafe extern "C" fn addresses(row: *const c_void, mut out: *mut *mut c_void, of: *mut c_void) {
    // SAFETY: as above, and the caller has room for each key and value.
    unsafe {
        let (row, of) = (*row.cast::<Row>(), &*of.cast::<RowType>());
        for position in 0..row.len {
            for offset in
                [0, of.key_size].into_iter().take(1 + usize::from(of.kind == FieldKind::Map))
            {
                *out = row.start.add(position * of.stride + offset).cast();
                out = out.add(1);
            }
        }
    }
}

unsafe extern "C" fn resize(row: *mut c_void, len: usize, of: *mut c_void) -> i32 {
    // SAFETY: as above. All that is copied or zeroed lies within the row's capacity.
    unsafe {
        let (row, of) = (&mut *row.cast::<Row>(), &*of.cast::<RowType>());
        if of.kind == FieldKind::Variant {
            return status(
                (*of.owner).zeros(of.stride, 1).map(|start| *row = Row { start, len, capacity: 1 }),
            );
        }
        if len > row.capacity {
            let capacity = len.max(row.capacity.saturating_mul(2));
            let start = match (*of.owner).zeros(of.stride, capacity) {
                Ok(start) => start,
                Err(error) => return error as i32,
            };
            start.copy_from_nonoverlapping(row.start, row.len * of.stride);
            *row = Row { start, capacity, ..*row };
        } else if len > row.len {
            row.start.add(row.len * of.stride).write_bytes(0, (len - row.len) * of.stride);
        }
        row.len = len;
    }
    0
}

/// It trusts the save to repeat no key.
unsafe extern "C" fn insert(
    row: *mut c_void,
    key: *mut c_void,
    value: *mut *mut c_void,
    of: *mut c_void,
) -> i32 {
    // SAFETY: as above, and the new entry has room for the key.
    unsafe {
        let (len, RowType { stride, key_size, .. }) = (length(row, of), &*of.cast::<RowType>());
        let status = resize(row, len + 1, of);
        if status == 0 {
            let entry = data(row, of).cast::<u8>().add(len * stride);
            entry.copy_from_nonoverlapping(key.cast(), *key_size);
            *value = entry.add(*key_size).cast();
        }
        status
    }
}

impl Description {
    /// The size of a type that `define` has given no fields, and that keeps a serializer's bytes.
    pub(crate) const TEXT_SIZE: usize = size_of::<Row>();

    /// Lays out a saved tree, which is in `tree`, and gives it callbacks. Returns the type's size,
    /// which is `size` if it has no fields.
    pub(crate) fn define(&mut self, heap: &Heap, size: usize) -> Result<usize> {
        // SAFETY: it stays in the box. It is held around the type's own callbacks and the allocator,
        // which do not take it.
        let turn = unsafe { Lock::new() };
        let mut definition = Boxed::new(
            heap,
            Definition { size, memory: Buf::new(heap).into(), rows: Buf::new(heap), turn },
        )?;
        let (tree, owner) = (&mut self.tree, definition.as_ptr());
        for id in 0..tree.nodes.len() {
            let (node, mut end) = (tree.nodes[id], 0usize);
            for position in (0..tree.members(&node).len())
                .filter(|_| matches!(node.kind, FieldKind::Struct | FieldKind::Array))
            {
                tree.members_mut(&node)[position].value = end as u64;
                end = end.saturating_add(
                    tree.node(tree.members(&node)[position].node).size.saturating_mul(node.count),
                );
            }
            let is_row = node.kind == FieldKind::Text || node.kind.is_container();
            tree.nodes[id].size =
                if is_row { size_of::<Row>() } else { node.stored.size().unwrap_or(end) };
            tree.nodes[id].text = (node.kind == FieldKind::Text).then_some((get_text, set_text));
            require(end <= MAX_VALUE_SIZE, Error::Limit)?;
        }
        // The callbacks keep addresses in it, so it must not grow.
        definition
            .rows
            .reserve_total(tree.nodes.iter().filter(|it| it.kind.is_container()).count())?;
        for id in 0..tree.nodes.len() {
            let node = tree.nodes[id];
            if node.kind.is_container() {
                let sizes = tree.members(&node).iter().map(|it| tree.node(it.node).size);
                let stride = if node.kind == FieldKind::Variant {
                    sizes.max().unwrap_or(0)
                } else {
                    sizes.sum()
                };
                definition.rows.push_reserved(RowType {
                    owner,
                    stride,
                    key_size: tree.node(tree.key(&node)).size,
                    kind: node.kind,
                });
                tree.nodes[id].ops = tree.containers.len() as u32;
                tree.containers.push(ContainerOps {
                    length: Some(length),
                    data: (!node.kind.has_keys()).then_some(data),
                    addresses: Some(addresses),
                    resize: Some(resize),
                    insert: Some(insert),
                    user: definition
                        .rows
                        .start()
                        .wrapping_add(tree.containers.len())
                        .cast_mut()
                        .cast(),
                    ..ContainerOps::default()
                })?;
            }
        }
        tree.finish();
        definition.size = tree.nodes.last().map_or(size, |root| root.size);
        (tree.user, self.user, self.lacks_default) = (owner.cast(), owner.cast(), true);
        tree.is_defined = true;
        self.construct = Some(construct);
        Ok(self.definition.insert(definition).size)
    }
}
