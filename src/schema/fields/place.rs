//! Writing to a value's fields.
#![allow(unsafe_code, reason = "it writes the raw bytes of values")]

use std::ffi::c_void;
use std::marker::PhantomData;

use super::tree::Tree;
use super::{FieldKind, Node, Parts, Scalar, Value};
use crate::base::{Error, MAX_VALUE_ALIGN, Result, Shape, callback_result, require};
use crate::store::Entity;

/// A built value of a node's type, which nothing else uses for `'a`.
pub(crate) struct Place<'a>(Value<'a>, PhantomData<&'a mut ()>);

/// The parts of a place, other than keys.
pub(crate) struct Places<'a>(Parts<'a>);

impl<'a> Places<'a> {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub(crate) fn get(&mut self, position: usize) -> Place<'_> {
        Place(self.0.get(position), PhantomData)
    }

    /// Where the elements start, if they are side by side and just what a save holds.
    pub(crate) fn dense_start(&mut self) -> Option<*mut u8> {
        self.0.dense_bytes().map(|_| self.0.get(0).address)
    }
}

impl<'a> Place<'a> {
    /// # Safety
    /// The value is as above, and is no key of a container.
    #[inline]
    pub(crate) unsafe fn of(value: Value<'a>) -> Self {
        Self(value, PhantomData)
    }

    #[inline]
    pub(crate) fn value(&self) -> Value<'_> {
        self.0
    }

    /// Its tree and its node, which no write changes.
    #[inline]
    pub(crate) fn shape(&self) -> (&'a Tree, &'a Node) {
        (self.0.tree(), self.0.node())
    }

    pub(crate) fn address(&mut self) -> *mut u8 {
        self.0.address
    }

    /// In the container's own order. A set has only keys, which cannot be written.
    #[inline]
    pub(crate) fn parts(&mut self) -> Result<Places<'_>> {
        assert!(self.0.kind() != FieldKind::Set);
        self.0.unordered_parts().map(Places)
    }

    /// For a number, an enum, a char or a handle.
    #[inline]
    pub(crate) fn set_bits(&mut self, bits: u64) {
        // SAFETY: what a `Place` is.
        unsafe { Scalar { kind: self.0.node().stored, bits }.write(self.0.address) }
    }

    /// For a string, or an array of chars, which is `OutOfRange` if it is too short.
    ///
    /// # Safety
    /// `text` is valid for reads. It may lie in the value itself.
    pub(crate) unsafe fn set_raw_text(&mut self, text: *const [u8]) -> Result {
        assert!(self.0.is_text());
        let (node, address, len) = (self.0.node(), self.0.address, text.len());
        // SAFETY: the caller's promise, and what a `Place` is. The callback is this node's.
        unsafe {
            if let Some((_, set)) = node.text {
                self.0.tree().heap().charge(len)?;
                return callback_result(set(address.cast(), text.cast(), len, self.0.tree().user));
            }
            require(len <= node.size, Error::OutOfRange)?;
            address.copy_from(text.cast(), len);
            address.add(len).write_bytes(0, node.size - len);
        }
        Ok(())
    }

    pub(crate) fn set_text(&mut self, text: &[u8]) -> Result {
        // SAFETY: a slice.
        unsafe { self.set_raw_text(text) }
    }

    /// Gives a list or an optional this many elements, empties a set or a map, or has a variant
    /// hold a new value of the alternative at this position. It counts against a load's limit.
    pub(crate) fn resize(&mut self, length: usize) -> Result {
        let ((tree, node), ops) = (self.shape(), self.0.ops());
        let most = match node.kind {
            FieldKind::List => u32::MAX as usize,
            FieldKind::Optional => 1,
            FieldKind::Variant => tree.members(node).len() - 1,
            _ => 0,
        };
        require(length <= most, Error::OutOfRange)?;
        if node.kind == FieldKind::List {
            let added = length.saturating_sub(self.0.length());
            tree.heap().charge(added.saturating_mul(tree.node(tree.element(node)).size))?;
        }
        // SAFETY: the callback was described for this node.
        callback_result(unsafe {
            ops.resize.expect("it was checked")(self.0.address.cast(), length, ops.user)
        })?;
        require(self.0.length() == length, Error::Callback)
    }

    /// Takes out the element that `Value::parts` has at this position.
    pub(crate) fn erase(&mut self, position: usize) -> Result {
        let (ops, parts) = (self.0.ops(), self.0.parts()?);
        require(position < parts.len(), Error::OutOfRange)?;
        let erase = ops.erase.ok_or(Error::Unsupported)?;
        // SAFETY: the callback was described for this node, which has that element.
        callback_result(unsafe {
            erase(self.0.address.cast(), parts.own_position(position), ops.user)
        })
    }

    /// Adds an entry to a set or a map, whose key `fill` makes of the default one, and gives a map's
    /// new value. `AlreadyPresent` if there is such an entry.
    pub(crate) fn insert(
        &mut self,
        fill: impl FnOnce(&mut Place) -> Result,
    ) -> Result<Option<Place<'_>>> {
        let (whole, (tree, node)) = (self.0, self.shape());
        let (ops, mut added) = (whole.ops(), std::ptr::null_mut());
        // About what the nodes of the usual containers take.
        let held: usize = tree.members(node).iter().map(|it| tree.node(it.node).size).sum();
        tree.heap().charge(held + 4 * size_of::<usize>())?;
        whole.with_key(|key| {
            fill(key)?;
            let insert = ops.insert.expect("it was checked");
            // SAFETY: the callback was described for this node, and the key is built.
            match unsafe {
                insert(whole.address.cast(), key.address().cast(), &mut added, ops.user)
            } {
                status if status == Error::AlreadyPresent as i32 => Err(Error::AlreadyPresent),
                status => callback_result(status),
            }
        })?;
        if node.kind == FieldKind::Set {
            return Ok(None);
        }
        require(!added.is_null(), Error::NullPointer)?;
        // SAFETY: the container has just built that value, and the result borrows it.
        Ok(Some(unsafe { Place::of(whole.part_at(tree.element(node), added.cast())) }))
    }

    /// Replaces each handle with what `map` makes of it. An entry goes if a handle in its key
    /// becomes null, since several could otherwise come to have the same key. Says whether any
    /// handle has become null, or gone with its entry.
    pub(crate) fn remap(&mut self, map: &dyn Fn(Entity) -> Entity) -> Result<bool> {
        let (tree, node) = self.shape();
        if !node.has_entities {
            return Ok(false);
        }
        if node.kind == FieldKind::Entity {
            let old = Entity(self.0.scalar().bits);
            let new = map(old);
            self.set_bits(new.0);
            return Ok(new == Entity::NULL && old != new);
        }
        let mut lost = false;
        if node.kind.has_keys() && tree.node(tree.key(node)).has_entities && self.0.length() != 0 {
            let before = self.0.length();
            self.remap_keys(map)?;
            lost = self.0.length() != before;
        }
        if node.kind == FieldKind::Set {
            return Ok(lost);
        }
        let mut parts = self.parts()?;
        (0..parts.len()).try_fold(lost, |lost, at| Ok(parts.get(at).remap(map)? | lost))
    }

    fn remap_keys(&mut self, map: &dyn Fn(Entity) -> Entity) -> Result {
        struct Job<'a>(Value<'a>, &'a dyn Fn(Entity) -> Entity, Result);

        unsafe extern "C" fn change(key: *mut c_void, job: *mut c_void) -> bool {
            // SAFETY: the callback passes on the job below, with a key that is out of its container.
            let (Job(_, map, outcome), mut key) = unsafe {
                let job = &mut *job.cast::<Job>();
                let whole = job.0;
                (job, Place::of(whole.part_at(whole.tree().key(whole.node()), key.cast())))
            };
            key.remap(*map).inspect_err(|&error| *outcome = Err(error)) != Ok(true)
        }

        self.0.check_depth()?;
        let (ops, mut job) = (self.0.ops(), Job(self.0, map, Ok(())));
        let rekey = ops.rekey.ok_or(Error::Unsupported)?;
        // SAFETY: the callback was described for this node.
        let status =
            unsafe { rekey(self.0.address.cast(), Some(change), (&raw mut job).cast(), ops.user) };
        job.2.and(callback_result(status))
    }
}

impl Value<'_> {
    /// Lends a default key of this set or map, which is in no container.
    pub(super) fn with_key<R>(self, work: impl FnOnce(&mut Place) -> Result<R>) -> Result<R> {
        self.check_depth()?;
        let (tree, ops) = (self.tree(), self.ops());
        let size = tree.node(tree.key(self.node())).size;
        // An alignment divides the size.
        let align = (1 << size.trailing_zeros()).min(MAX_VALUE_ALIGN);
        let room = Shape { size, align }.allocate(tree.heap(), 1)?;
        let key = room.as_ptr();
        // SAFETY: room for a key, which is built, lent, and destroyed by this node's callbacks.
        unsafe {
            key.write_bytes(0, size);
            ops.construct_key
                .map_or(Ok(()), |construct| callback_result(construct(key.cast(), ops.user)))?;
            let outcome = work(&mut Place::of(self.part_at(tree.key(self.node()), key)));
            ops.destroy_key.inspect(|destroy| destroy(key.cast(), ops.user));
            outcome
        }
    }
}
