//! A type's own hooks, and the observers that outside code attaches to it.

use std::ffi::c_void;

use super::{State, TypeInfo, World};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, callback_result, require};

/// World, entity, value, user data.
pub(crate) type HookFn = unsafe extern "C" fn(*mut c_void, u64, *mut c_void, *mut c_void) -> i32;
/// World, new value, source, user data.
pub(crate) type CloneFn =
    unsafe extern "C" fn(*mut c_void, *mut c_void, *const c_void, *mut c_void) -> i32;
/// World, left, right, result, user data.
pub(crate) type LessFn =
    unsafe extern "C" fn(*mut c_void, *const c_void, *const c_void, *mut bool, *mut c_void) -> i32;
pub(crate) type ReleaseFn = unsafe extern "C" fn(*mut c_void);

#[derive(Clone, Copy, Default)]
pub(crate) struct Hooks {
    pub(crate) on_add: Option<HookFn>,
    pub(crate) on_remove: Option<HookFn>,
    pub(crate) on_clone: Option<CloneFn>,
    pub(crate) less: Option<LessFn>,
}

#[derive(Clone, Copy)]
pub(crate) struct ObserverSpec {
    pub(crate) on_add: Option<HookFn>,
    pub(crate) on_remove: Option<HookFn>,
    pub(crate) release: Option<ReleaseFn>,
    pub(crate) user: *mut c_void,
    pub(crate) module: usize,
}

/// An id is a serial number above the type's id, so a type's observers are sorted by it.
const TYPE_BITS: u32 = 16;

pub(super) struct Observer {
    id: u64,
    spec: ObserverSpec,
    /// Calls in progress. A detached observer is released when the last returns.
    running: u32,
    detached: bool,
}

impl Observer {
    pub(super) fn observes_adds(&self) -> bool {
        !self.detached && self.spec.on_add.is_some()
    }

    pub(super) fn observes_removals(&self) -> bool {
        !self.detached && self.spec.on_remove.is_some()
    }
}

impl State {
    pub(crate) fn observe(&mut self, id: TypeId, spec: ObserverSpec) -> Result<u64> {
        self.checked_type(id)?;
        require(spec.on_add.is_some() || spec.on_remove.is_some(), Error::NullPointer)?;
        require(self.clearing == 0, Error::Busy)?;
        let observer = (self.last_observer + 1) << TYPE_BITS | u64::from(id);
        let record = Observer { id: observer, spec, running: 0, detached: false };
        self.info_mut(id).observers.push(record)?;
        self.last_observer += 1;
        self.choose_paths(id);
        Ok(observer)
    }

    /// The type's first attached observer whose id is above `after`.
    fn next_observer(&mut self, id: TypeId, after: u64) -> Option<&mut Observer> {
        let observers = &mut self.info_mut(id).observers;
        let start = observers.partition_point(|observer| observer.id <= after);
        observers[start..].iter_mut().find(|observer| !observer.detached)
    }

    fn observer_position(&self, id: TypeId, observer: u64) -> Option<usize> {
        self.info(id).observers.binary_search_by_key(&observer, |it| it.id).ok()
    }
}

impl World<'_> {
    pub(crate) fn unobserve(&mut self, observer: u64) -> Result {
        let id = (observer % (1 << TYPE_BITS)) as TypeId;
        self.checked_type(id).map_err(|_| Error::Stale)?;
        let position = self.observer_position(id, observer).ok_or(Error::Stale)?;
        let record = &mut self.info_mut(id).observers[position];
        require(!std::mem::replace(&mut record.detached, true), Error::Stale)?;
        self.choose_paths(id);
        self.release_if_idle(id, position);
        Ok(())
    }

    pub(super) fn detach_observers(&mut self, chosen: impl Fn(&TypeInfo, &ObserverSpec) -> bool) {
        for id in 0..self.types.len() as TypeId {
            let mut after = 0;
            while let Some(observer) = self.next_observer(id, after) {
                let spec = observer.spec;
                after = observer.id;
                if chosen(self.info(id), &spec) {
                    self.unobserve(after).expect("the observer is attached");
                }
            }
        }
    }

    fn release_if_idle(&mut self, id: TypeId, position: usize) {
        let observers = &mut self.info_mut(id).observers;
        if observers[position].detached && observers[position].running == 0 {
            let ObserverSpec { release, user, .. } = observers.remove(position).spec;
            if let Some(release) = release {
                // SAFETY: the observer's own callback and data, which nothing will use again.
                self.call_out(|| unsafe { release(user) });
            }
        }
    }

    /// Calls a hook on a component that is live, or held by the caller.
    fn call_hook(&mut self, hook: HookFn, user: *mut c_void, entity: Entity, id: TypeId) -> i32 {
        let (handle, value) = (self.handle, self.storage(id).value(entity.index()));
        self.while_pinned(id, |world| {
            // SAFETY: the hook was registered for this type, and the value is built.
            world.call_out(|| unsafe { hook(handle, entity.0, value.cast(), user) })
        })
    }

    /// Calls the observers that were attached before this began, for as long as `applies` holds.
    fn tell_observers(
        &mut self,
        entity: Entity,
        id: TypeId,
        hook_of: fn(&ObserverSpec) -> Option<HookFn>,
        applies: impl Fn(&State) -> bool,
    ) -> Result {
        let newest = (self.last_observer + 1) << TYPE_BITS;
        let (mut after, mut outcome) = (0, Ok(()));
        while applies(self)
            && let Some(observer) = self.next_observer(id, after).filter(|it| it.id < newest)
        {
            after = observer.id;
            let Some(hook) = hook_of(&observer.spec) else { continue };
            observer.running += 1;
            let user = observer.spec.user;
            outcome = outcome.and(callback_result(self.call_hook(hook, user, entity, id)));
            let position = self.observer_position(id, after).expect("a running observer is kept");
            self.info_mut(id).observers[position].running -= 1;
            self.release_if_idle(id, position);
        }
        outcome
    }

    /// Runs the add hooks of those of `types` that the entity still has at their turn.
    pub(crate) fn announce_adds(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        let mut outcome = Ok(());
        for &id in types {
            let is_there = |state: &State| state.storage(id).get(entity).is_some();
            let (hook, user) = (self.info(id).hooks.on_add, self.info(id).ops.user);
            if let Some(hook) = hook.filter(|_| is_there(self)) {
                outcome = outcome.and(callback_result(self.call_hook(hook, user, entity, id)));
            }
            if !self.info(id).observers.is_empty() {
                outcome = outcome.and(self.tell_observers(entity, id, |it| it.on_add, is_there));
            }
        }
        outcome
    }

    pub(super) fn ask_own_remove_hook(&mut self, entity: Entity, id: TypeId) -> Result {
        let Some(hook) = self.info(id).hooks.on_remove else { return Ok(()) };
        let status = self.call_hook(hook, self.info(id).ops.user, entity, id);
        require(status != Error::Vetoed as i32, Error::Vetoed)?;
        callback_result(status)
    }

    pub(super) fn tell_observers_of_removal(&mut self, entity: Entity, id: TypeId) -> Result {
        self.tell_observers(entity, id, |it| it.on_remove, |_| true)
    }
}
