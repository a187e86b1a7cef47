//! Values that wait outside a world, until they are moved into it or destroyed.

use std::ffi::c_void;
use std::ops::Range;

use super::{Built, Entity, Original, Site, Store, StoreAccess, TypeId};
use crate::base::{Buf, Bytes, Error, Heap, Move, Result, Shape, ValueOps};
use crate::base::{array_layout, callback_result, require};

const FIRST_CHUNK: usize = 1 << 10;
const CHUNK_DOUBLINGS: usize = 10;

/// World, result, user data.
type FindFn = unsafe extern "C" fn(*mut c_void, *mut TypeId, *mut c_void) -> i32;
/// World, to, from, user data. It may fail, and leaves its source to be destroyed.
type TryMoveFn = unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void, *mut c_void) -> i32;

/// A type as one queue knows it: one of the world's, or one that was declared to the queue.
#[derive(Clone, Copy)]
pub(crate) struct QueuedType {
    /// For a declared type, nothing until `find` has been asked.
    id: Option<TypeId>,
    ops: ValueOps,
    find: Option<FindFn>,
    try_move: Option<TryMoveFn>,
    /// As `try_move`, onto a value that is built.
    assign: Option<TryMoveFn>,
    module: usize,
    is_marked: bool,
}

impl QueuedType {
    fn plain(id: Option<TypeId>, ops: ValueOps, module: usize) -> Self {
        Self { id, ops, find: None, try_move: None, assign: None, module, is_marked: false }
    }

    pub(crate) fn of(store: &Store, id: TypeId, module: usize) -> Result<Self> {
        Ok(Self::plain(Some(id), store.checked_column(id)?.ops, module))
    }

    /// # Safety
    /// The callbacks do what the C header says of them. The copy builds values from anything.
    pub(crate) unsafe fn declared(
        ops: ValueOps,
        find: Option<FindFn>,
        [try_move, assign]: [Option<TryMoveFn>; 2],
        module: usize,
    ) -> Result<Self> {
        assert!(find.is_some());
        let declared = Self { find, try_move, assign, ..Self::plain(None, ops, module) };
        require(declared.is_movable() || try_move.is_some(), Error::InvalidArgument)?;
        Ok(declared)
    }

    /// A declared type's copy says nothing about moving its values.
    fn is_movable(&self) -> bool {
        self.ops.is_movable() || self.find.is_some() && self.ops.destroy.is_none()
    }

    fn identity(&self) -> (Option<TypeId>, Option<usize>, *mut c_void) {
        (self.id, self.find.map(|find| find as usize), self.ops.user)
    }

    pub(crate) fn id(&self) -> Option<TypeId> {
        self.id
    }

    pub(crate) fn module(&self) -> usize {
        self.module
    }
}

struct Value {
    /// A position in `types`.
    of_type: u32,
    /// Whether the queue still has to destroy it.
    owned: bool,
    at: *mut u8,
}

/// Memory for values. It never moves them, and is used again after a reset.
struct Arena {
    chunks: Buf<Bytes>,
    current: usize,
    used: usize,
}

impl Arena {
    fn take(&mut self, shape: Shape) -> Option<*mut u8> {
        loop {
            let chunk = self.chunks.get(self.current)?;
            let base = chunk.as_ptr().addr();
            let start = self.used + ((base + self.used).wrapping_neg() & (shape.align - 1));
            if start + shape.size <= chunk.len() {
                self.used = start + shape.size;
                return Some(chunk.as_ptr().wrapping_add(start));
            }
            (self.current, self.used) = (self.current + 1, 0);
        }
    }

    fn grow(&mut self, shape: Shape) -> Result {
        let size = (FIRST_CHUNK << self.chunks.len().min(CHUNK_DOUBLINGS)).max(shape.size);
        self.chunks.push(Bytes::new(self.chunks.heap(), array_layout(size, shape.align, 1)?)?)
    }
}

/// Its methods that build or destroy values run foreign code. Dropping it frees memory only.
pub(crate) struct ValueQueue {
    types: Buf<QueuedType>,
    values: Buf<Value>,
    arena: Arena,
}

impl ValueQueue {
    pub(crate) fn new(heap: &Heap) -> Self {
        let arena = Arena { chunks: Buf::new(heap), current: 0, used: 0 };
        Self { types: Buf::new(heap), values: Buf::new(heap), arena }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    #[inline(always)]
    pub(crate) fn has_types(&self) -> bool {
        !self.types.is_empty()
    }

    /// The type's position in this queue.
    #[inline(always)]
    pub(crate) fn intern(&mut self, new: QueuedType) -> Result<u32> {
        if let Some(known) = self.types.iter().rposition(|it| it.identity() == new.identity()) {
            return Ok(known as u32);
        }
        self.types.push(new).map(|()| self.types.len() as u32 - 1)
    }

    pub(crate) fn is_declared(&self, position: u32) -> bool {
        self.types.get(position as usize).is_some_and(|it| it.find.is_some())
    }

    pub(crate) fn type_of_value(&self, position: usize) -> u32 {
        self.values[position].of_type
    }

    /// Where a value is, unless it has no bytes or has been destroyed.
    pub(crate) fn value(&self, position: usize) -> Option<*mut u8> {
        let Value { of_type, owned, at } = self.values[position];
        (owned && self.types[of_type as usize].ops.shape.size != 0).then_some(at)
    }

    /// A value whose type has been found, and is bytewise in the world. It then is here too.
    #[inline(always)]
    pub(crate) fn original(&self, position: usize) -> Original {
        let Value { owned, at, .. } = self.values[position];
        assert!(owned);
        // SAFETY: a built value, which stays until the queue is next changed.
        unsafe { Original::new(at.cast()) }
    }

    /// Appends a copy of each original, as a value of its type, or of none.
    #[inline(always)]
    pub(crate) fn push_all(&mut self, types: &[u32], originals: &[Original]) -> Result {
        let (first, current, used) = (self.values.len(), self.arena.current, self.arena.used);
        let chunk_count = self.arena.chunks.len();
        self.values.reserve(types.len())?;
        for (&of_type, &original) in types.iter().zip(originals) {
            if let Err(error) = self.push(of_type, original) {
                self.destroy(first..self.values.len());
                self.values.truncate(first);
                self.arena.chunks.truncate(chunk_count);
                (self.arena.current, self.arena.used) = (current, used);
                return Err(error);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn push(&mut self, of_type: u32, original: Original) -> Result {
        let QueuedType { ops, find, .. } = self.types[of_type as usize];
        if find.is_none() || ops.copy.is_none() {
            ops.shape.check_source(original.address())?;
        }
        let at = loop {
            match self.arena.take(ops.shape) {
                Some(at) => break at,
                None => self.arena.grow(ops.shape)?,
            }
        };
        if ops.shape.size != 0 {
            // SAFETY: what an `Original` is, and `at` is fresh room for one value.
            unsafe { ops.copy(at, original.address(), 1) }?;
        }
        self.values.push_reserved(Value { of_type, owned: true, at });
        Ok(())
    }

    /// Destroys those of these values that are still here.
    pub(crate) fn destroy(&mut self, values: Range<usize>) {
        self.destroy_if(values, |_| true);
    }

    fn destroy_if(&mut self, values: Range<usize>, chosen: impl Fn(&QueuedType) -> bool) {
        for value in &mut self.values[values] {
            let of_type = &self.types[value.of_type as usize];
            if value.owned && chosen(of_type) {
                value.owned = false;
                // SAFETY: the value is built, and no longer marked as such.
                unsafe { of_type.ops.destroy(value.at, 1) };
            }
        }
    }

    /// Destroys every value and forgets the types. The memory stays.
    pub(crate) fn clear(&mut self) {
        self.destroy(0..self.values.len());
        self.types.clear();
        self.values.clear();
        (self.arena.current, self.arena.used) = (0, 0);
    }

    pub(crate) fn mark_types(&mut self, chosen: impl Fn(&QueuedType) -> bool) {
        self.types.iter_mut().for_each(|it| it.is_marked = chosen(it));
    }

    /// Destroys the values of the marked types, which are unknown from then on.
    pub(crate) fn forget_marked_types(&mut self) {
        self.destroy_if(0..self.values.len(), |it| it.is_marked);
        for gone in self.types.iter_mut().filter(|it| it.is_marked) {
            *gone = QueuedType::plain(None, ValueOps::bytewise(gone.ops.shape), 0);
        }
    }

    /// Has a declared type found, or registered, in the world.
    #[inline(always)]
    pub(crate) fn find_type(&mut self, store: &mut StoreAccess, position: u32) -> Result {
        if self.types[position as usize].id.is_some() {
            Ok(())
        } else {
            self.ask_for_type(store, position)
        }
    }

    #[cold]
    fn ask_for_type(&mut self, store: &mut StoreAccess, position: u32) -> Result {
        let QueuedType { ops, find: Some(find), try_move, .. } = self.types[position as usize]
        else {
            return Ok(());
        };
        let (handle, mut id) = (store.handle, 0);
        // SAFETY: the callback that was declared, with its own data.
        callback_result(store.call_out(|| unsafe { find(handle, &mut id, ops.user) }))?;
        let own = store.checked_column(id)?.ops;
        let plain = ops.destroy.is_none() && ops.relocate.is_none() && try_move.is_none();
        let same = own.shape == ops.shape && (plain || !own.is_bytewise());
        require(same || plain && own.shape.size == 0, Error::Mismatch)?;
        self.types[position as usize].id = Some(id);
        Ok(())
    }

    /// The world's id of a type that has been found.
    pub(crate) fn type_id(&self, position: u32) -> Result<TypeId> {
        self.types[position as usize].id.ok_or(Error::UnknownType)
    }

    /// Gives a component one of its values. What is left of that here is for `destroy`.
    pub(crate) fn assign(
        &mut self,
        store: &mut StoreAccess,
        position: usize,
        entity: Entity,
    ) -> Result {
        let Value { of_type, owned, at: from } = self.values[position];
        let (QueuedType { id, ops, assign, .. }, handle) =
            (self.types[of_type as usize], store.handle);
        let id = id.filter(|_| owned).expect("the type was found, and the value is here");
        // SAFETY: a built value of the component's type, and the callback that was declared for those.
        unsafe {
            match assign.filter(|_| store.column(id).data_size() != 0) {
                Some(assign) => store
                    .call_on(entity, id, |to| assign(handle, to.cast(), from.cast(), ops.user))
                    .and_then(callback_result),
                None => store.replace(entity, id, Original::new(from.cast())),
            }
        }
    }

    /// Builds one of its values in the world. What is left of it here is for `destroy`.
    pub(crate) fn move_into(
        &mut self,
        store: &mut StoreAccess,
        position: usize,
        site: Site,
    ) -> Result<Built> {
        let value = &mut self.values[position];
        let (of_type, from, handle) = (self.types[value.of_type as usize], value.at, store.handle);
        assert!(value.owned && of_type.id == Some(site.type_id()));
        let (ops, has_size) = (of_type.ops, store.column(site.type_id()).size() != 0);
        // SAFETY: a built value of the site's type, which is given up if it is moved.
        unsafe {
            site.build_with(|to| match of_type.try_move {
                Some(try_move) if has_size => {
                    let call = || try_move(handle, to.cast(), from.cast(), ops.user);
                    callback_result(store.call_out_frozen(call))
                }
                None if has_size && !of_type.is_movable() => {
                    store.call_out(|| ops.copy(to, from, 1))
                }
                _ => {
                    value.owned = false;
                    if has_size {
                        store.relocate_with(ops, Move::one(from, to));
                    }
                    Ok(())
                }
            })
        }
    }
}
