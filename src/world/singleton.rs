//! Values that belong to the world itself, at most one of each type.

use super::{State, TypeInfo, World};
use crate::entity::TypeId;
use crate::error::{Error, Result, require};
use crate::memory::{Bytes, array_layout};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Building,
    Live,
    Dying,
}

pub(super) struct Singleton {
    memory: Bytes,
    stage: Stage,
}

impl State {
    fn singleton_in(&self, id: TypeId, stage: Stage) -> Result<Option<*mut u8>> {
        let singleton = self.checked_type(id)?.singleton.as_ref();
        Ok(singleton.filter(|it| it.stage == stage).map(|it| it.memory.as_ptr()))
    }

    fn set_stage(&mut self, id: TypeId, stage: Stage) {
        self.info_mut(id).singleton.as_mut().expect("the type has a singleton").stage = stage;
    }

    pub(crate) fn singleton(&self, id: TypeId) -> Result<*mut u8> {
        self.singleton_in(id, Stage::Live)?.ok_or(Error::Absent)
    }

    /// The singletons that are not transient, oldest first.
    pub(crate) fn lasting_singletons(&self) -> impl Iterator<Item = (TypeId, *mut u8)> {
        let lasting = self.singletons.iter().filter(|&&id| !self.info(id).transient);
        lasting.filter_map(|&id| Some((id, self.singleton(id).ok()?)))
    }

    /// Makes built values the singletons, in place of those that `end_lasting_singletons` ended.
    /// `rooms`, by type, gets the memory of those in exchange. The list of singletons has room.
    pub(super) fn adopt_singletons(
        &mut self,
        order: impl Iterator<Item = TypeId>,
        rooms: &mut [Option<Bytes>],
    ) {
        let State { singletons, types, .. } = self;
        let is_ended = |it: &mut Singleton| it.stage == Stage::Dying;
        singletons.retain(|&id| types[id as usize].transient);
        for id in order {
            let memory = rooms[id as usize].take().expect("the value is in its room");
            let new = Singleton { memory, stage: Stage::Live };
            rooms[id as usize] = types[id as usize].singleton.replace(new).map(|old| old.memory);
            singletons.push_reserved(id);
        }
        types.iter_mut().for_each(|info| drop(info.singleton.take_if(is_ended)));
    }

    pub(crate) fn reserve_singleton(&mut self, id: TypeId) -> Result<*mut u8> {
        require(self.singleton_in(id, Stage::Live)?.is_none(), Error::AlreadyPresent)?;
        require(self.info(id).singleton.is_none() && self.clearing == 0, Error::Busy)?;
        let shape = self.info(id).ops.shape;
        let memory = Bytes::new(self.heap(), array_layout(shape.size, shape.align, 1)?)?;
        let site = memory.as_ptr();
        self.singletons.push(id)?;
        self.info_mut(id).singleton = Some(Singleton { memory, stage: Stage::Building });
        self.unsettled += 1;
        Ok(site)
    }

    pub(crate) fn commit_singleton(&mut self, id: TypeId) -> Result<*mut u8> {
        let value = self.singleton_in(id, Stage::Building)?.ok_or(Error::InvalidArgument)?;
        self.set_stage(id, Stage::Live);
        self.unsettled -= 1;
        // One that its constructor made is older, and so outlives it.
        self.singletons.retain(|&other| other != id);
        self.singletons.push_reserved(id);
        Ok(value)
    }

    pub(crate) fn cancel_singleton(&mut self, id: TypeId) -> Result {
        self.singleton_in(id, Stage::Building)?.ok_or(Error::InvalidArgument)?;
        self.free_singleton(id);
        Ok(())
    }

    fn free_singleton(&mut self, id: TypeId) {
        self.info_mut(id).singleton = None;
        self.singletons.retain(|&other| other != id);
        self.unsettled -= 1;
    }
}

impl World<'_> {
    /// # Safety
    /// `source` is null or a built value of the type.
    pub(crate) unsafe fn add_singleton(
        &mut self,
        id: TypeId,
        source: *const u8,
    ) -> Result<*mut u8> {
        self.copyable_source(id, source)?;
        let site = self.reserve_singleton(id)?;
        // While it is `Dying`, a callback cannot commit or cancel this reservation.
        self.set_stage(id, Stage::Dying);
        // SAFETY: the caller's promise, and the site was just reserved.
        unsafe { self.copy_value(id, site, source) }.inspect_err(|_| self.free_singleton(id))?;
        self.set_stage(id, Stage::Building);
        self.commit_singleton(id)
    }

    pub(crate) fn remove_singleton(&mut self, id: TypeId) -> Result {
        let (value, ops) = (self.singleton(id)?, self.info(id).ops);
        self.set_stage(id, Stage::Dying);
        self.unsettled += 1;
        // SAFETY: the value is built, and no longer visible.
        self.call_out(|| unsafe { ops.destroy(value, 1) });
        self.free_singleton(id);
        Ok(())
    }

    /// Destroys the singletons that are not transient, newest first, and keeps their memory.
    pub(super) fn end_lasting_singletons(&mut self) {
        for position in (0..self.singletons.len()).rev() {
            let id = self.singletons[position];
            if let (false, Ok(value)) = (self.info(id).transient, self.singleton(id)) {
                let ops = self.info(id).ops;
                self.set_stage(id, Stage::Dying);
                // SAFETY: the value is built, and no longer visible.
                self.call_out_frozen(|| unsafe { ops.destroy(value, 1) });
            }
        }
    }

    /// Removes the chosen types' singletons, newest first.
    pub(super) fn remove_singletons(&mut self, chosen: impl Fn(&TypeInfo) -> bool) {
        loop {
            let due = |&&id: &&TypeId| chosen(self.info(id)) && self.singleton(id).is_ok();
            let Some(&id) = self.singletons.iter().rev().find(due) else { return };
            self.remove_singleton(id).expect("the singleton is live");
        }
    }
}
