//! Values that belong to the world itself, at most one of each type.

use super::{Original, Site, Store, StoreAccess, TypeId, Validity, invariant};
use crate::base::{Buf, Bytes, Error, Heap, Result, ValueOps, require};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    /// Only memory, kept for the next copy.
    Vacant,
    /// The caller is building the value, and will commit or cancel.
    Reserved,
    /// A call in progress is building or destroying it.
    Held,
    Live,
}

struct Singleton {
    memory: Bytes,
    status: Status,
}

pub(super) struct Singletons {
    by_type: Buf<Option<Singleton>>,
    /// The types whose singleton is not vacant, oldest first.
    order: Buf<TypeId>,
}

impl Singletons {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { by_type: Buf::new(heap), order: Buf::new(heap) }
    }

    fn status(&self, id: TypeId) -> Status {
        self.by_type
            .get(id as usize)
            .and_then(Option::as_ref)
            .map_or(Status::Vacant, |it| it.status)
    }

    /// Returns the value's address.
    fn set_status(&mut self, id: TypeId, status: Status) -> *mut u8 {
        let singleton = self.by_type[id as usize].as_mut().expect("the singleton has memory");
        singleton.status = status;
        singleton.memory.as_ptr()
    }

    /// Lists a vacant singleton as the newest, and returns its room.
    fn claim(&mut self, id: TypeId, ops: ValueOps, status: Status) -> Result<*mut u8> {
        self.order.reserve(1)?;
        self.by_type.grow_to(id as usize + 1, || None)?;
        if self.by_type[id as usize].is_none() {
            let memory = ops.shape.allocate(self.order.heap(), 1)?;
            self.by_type[id as usize] = Some(Singleton { memory, status });
        }
        self.order.push_reserved(id);
        Ok(self.set_status(id, status))
    }

    fn unlist(&mut self, id: TypeId) {
        // From both ends at once, since they mostly go oldest or newest first.
        let mut positions =
            (0..self.order.len()).flat_map(|step| [step, self.order.len() - 1 - step]);
        self.order.remove(positions.find(|&at| self.order[at] == id).expect("it is listed"));
    }

    fn free(&mut self, id: TypeId) {
        self.unlist(id);
        self.by_type[id as usize] = None;
    }

    pub(super) fn shrink(&mut self) {
        self.by_type.iter_mut().for_each(|it| drop(it.take_if(|it| it.status == Status::Vacant)));
        self.by_type.truncate(self.order.iter().max().map_or(0, |&id| id as usize + 1));
        self.by_type.shrink();
        self.order.shrink();
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let values = self.by_type.iter().flatten().map(|singleton| singleton.memory.len());
        values.sum::<usize>() + self.by_type.allocated_bytes() + self.order.allocated_bytes()
    }

    /// Makes room for `adopt`.
    pub(super) fn prepare_to_adopt(&mut self, new: &Self) -> Result {
        self.order.reserve(new.order.len())?;
        self.by_type.grow_to(new.by_type.len(), || None)
    }

    /// Takes over the values of `new`, which gets the memory of the vacant ones in exchange.
    pub(super) fn adopt(&mut self, new: &mut Self) {
        for &id in new.order.iter() {
            assert!(self.status(id) == Status::Vacant);
            std::mem::swap(&mut self.by_type[id as usize], &mut new.by_type[id as usize]);
            self.order.push_reserved(id);
        }
        new.order.clear();
    }

    fn count(&self, status: Status) -> usize {
        self.order.iter().filter(|&&id| self.status(id) == status).count()
    }

    pub(super) fn claimed_count(&self) -> usize {
        self.count(Status::Reserved) + self.count(Status::Held)
    }

    pub(super) fn validate(&self) -> Validity {
        let used = self.by_type.iter().flatten().filter(|it| it.status != Status::Vacant).count();
        invariant(
            used == self.order.len() && self.count(Status::Vacant) == 0,
            "singletons are listed",
        )
    }
}

impl Store {
    pub(crate) fn singleton(&self, id: TypeId) -> Result<*mut u8> {
        self.checked_column(id)?;
        let found = self.singletons.by_type.get(id as usize).and_then(Option::as_ref);
        found
            .filter(|it| it.status == Status::Live)
            .map(|it| it.memory.as_ptr())
            .ok_or(Error::Absent)
    }

    /// Oldest first.
    pub(crate) fn singletons(&self) -> impl DoubleEndedIterator<Item = (TypeId, *mut u8)> {
        self.singletons.order.iter().filter_map(|&id| Some((id, self.singleton(id).ok()?)))
    }

    /// Oldest first, and with those that are being built or destroyed.
    pub(crate) fn singleton_types(&self) -> &[TypeId] {
        &self.singletons.order
    }

    pub(crate) fn reserve_singleton(&mut self, id: TypeId) -> Result<*mut u8> {
        let ops = self.checked_column(id)?.ops;
        require(self.singletons.status(id) != Status::Live, Error::AlreadyPresent)?;
        require(self.singletons.status(id) == Status::Vacant, Error::Busy)?;
        let room = self.singletons.claim(id, ops, Status::Reserved)?;
        self.wake(id);
        self.pending += 1;
        Ok(room)
    }

    fn check_singleton_reserved(&self, id: TypeId) -> Result {
        self.checked_column(id)?;
        require(self.singletons.status(id) == Status::Reserved, Error::InvalidArgument)
    }

    /// # Safety
    /// If the singleton is reserved, its value is built.
    pub(crate) unsafe fn commit_singleton(&mut self, id: TypeId) -> Result<*mut u8> {
        self.check_singleton_reserved(id)?;
        self.pending -= 1;
        // One that its constructor made is older, and so outlives it.
        self.singletons.unlist(id);
        self.singletons.order.push_reserved(id);
        Ok(self.singletons.set_status(id, Status::Live))
    }

    pub(crate) fn cancel_singleton(&mut self, id: TypeId) -> Result {
        self.check_singleton_reserved(id)?;
        self.singletons.free(id);
        self.pending -= 1;
        Ok(())
    }

    /// Gives a store that nobody uses yet a singleton, unless `build` fails.
    ///
    /// # Safety
    /// `build` builds a value of the type at the address, or fails and leaves none.
    pub(crate) unsafe fn build_singleton(
        &mut self,
        id: TypeId,
        build: impl FnOnce(*mut u8) -> Result,
    ) -> Result<*mut u8> {
        let room = self.reserve_singleton(id)?;
        match build(room) {
            // SAFETY: the caller's promise.
            Ok(()) => unsafe { self.commit_singleton(id) },
            Err(error) => self.cancel_singleton(id).and(Err(error)),
        }
    }

    /// Destroys the singletons of a store that nobody uses, newest first, and keeps their memory.
    pub(super) fn destroy_singletons(&mut self) {
        while let Some(id) = self.singletons.order.pop() {
            let value = self.singletons.set_status(id, Status::Vacant);
            // SAFETY: with nothing pending, a listed singleton is built. It is marked as gone.
            unsafe { self.column(id).ops.destroy(value, 1) };
        }
    }
}

impl StoreAccess<'_> {
    /// Builds a copy of `original` in a singleton that has just been reserved, and commits it.
    pub(crate) fn fill_singleton(&mut self, id: TypeId, original: Original) -> Result<*mut u8> {
        self.check_singleton_reserved(id)?;
        // While it is held, a callback cannot commit or cancel it.
        let room = self.singletons.set_status(id, Status::Held);
        // SAFETY: the room is the held singleton's, and is committed only with its value built.
        unsafe {
            let copied = self.copy_into(Site::new(id, room), original);
            self.singletons.set_status(id, Status::Reserved);
            match copied {
                Ok(_) => self.commit_singleton(id),
                Err(error) => self.cancel_singleton(id).and(Err(error)),
            }
        }
    }

    pub(crate) fn remove_singleton(&mut self, id: TypeId) -> Result {
        let (value, ops) = (self.singleton(id)?, self.column(id).ops);
        self.singletons.set_status(id, Status::Held);
        self.pending += 1;
        // SAFETY: the value is built, and no longer visible.
        self.call_out(|| unsafe { ops.destroy(value, 1) });
        self.singletons.free(id);
        self.pending -= 1;
        Ok(())
    }

    /// Destroys the singleton at a position in their order, with the store frozen. Its memory stays.
    pub(crate) fn vacate_singleton(&mut self, position: usize) {
        let id = self.singletons.order.remove(position);
        assert!(self.singletons.status(id) == Status::Live);
        let (value, ops) = (self.singletons.set_status(id, Status::Vacant), self.column(id).ops);
        // SAFETY: the value is built, and marked as gone.
        self.call_out_frozen(|| unsafe { ops.destroy(value, 1) });
    }
}
