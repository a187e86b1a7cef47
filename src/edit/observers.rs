//! Running a type's own hooks, and the observers that outside code attaches to it.

use super::{Editor, State};
use crate::base::{Buf, Callback, Error, Heap, HookFn, Release, Result, callback_result, require};
use crate::schema::TypeInfo;
use crate::store::{Entity, Flags, TypeId, Validity, invariant};

pub(crate) struct ObserverSpec {
    pub(crate) on_add: Option<Callback<HookFn>>,
    pub(crate) on_remove: Option<Callback<HookFn>>,
    pub(crate) release: Release,
    pub(crate) module: usize,
}

/// An id is a serial number above the type's id, so a type's observers are sorted by it.
const TYPE_BITS: u32 = 16;

struct Observer {
    id: u64,
    spec: ObserverSpec,
    /// Calls in progress. A detached observer is released when the last returns.
    running: u32,
    detached: bool,
}

/// One type's observers. Those that have been released stay until they are half of the list, so
/// that detaching takes constant time.
struct List {
    all: Buf<Observer>,
    released: usize,
    /// How many attached ones hear of adds, and of removals.
    of_adds: usize,
    of_removals: usize,
}

impl List {
    fn position(&self, observer: u64) -> Option<usize> {
        self.all.binary_search_by_key(&observer, |it| it.id).ok()
    }

    fn drop_released(&mut self) {
        self.all.retain(|observer| !observer.detached || observer.running != 0);
        self.released = 0;
    }
}

pub(super) struct Observers {
    /// By type id.
    lists: Buf<List>,
    last_serial: u64,
}

impl Observers {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { lists: Buf::new(heap), last_serial: 0 }
    }

    /// The type's first attached observer whose id is above `after`.
    fn next(&mut self, id: TypeId, after: u64) -> Option<&mut Observer> {
        let all = &mut self.lists.get_mut(id as usize)?.all;
        let start = all.partition_point(|observer| observer.id <= after);
        all[start..].iter_mut().find(|observer| !observer.detached)
    }

    pub(super) fn shrink(&mut self) {
        for list in self.lists.iter_mut() {
            list.drop_released();
            list.all.shrink();
        }
        self.lists
            .truncate(self.lists.iter().rposition(|it| !it.all.is_empty()).map_or(0, |it| it + 1));
        self.lists.shrink();
    }
}

impl State {
    pub(crate) fn observe(&mut self, id: TypeId, spec: ObserverSpec) -> Result<u64> {
        self.checked_column(id)?;
        let (of_adds, of_removals) = (spec.on_add.is_some(), spec.on_remove.is_some());
        require(of_adds || of_removals, Error::NullPointer)?;
        self.check_not_clearing()?;
        let (Observers { lists, last_serial }, heap) = (&mut self.observers, self.store.heap());
        let empty = || List { all: Buf::new(heap), released: 0, of_adds: 0, of_removals: 0 };
        lists.grow_to(id as usize + 1, empty)?;
        let (list, observer) =
            (&mut lists[id as usize], (*last_serial + 1) << TYPE_BITS | u64::from(id));
        list.all.push(Observer { id: observer, spec, running: 0, detached: false })?;
        list.of_adds += usize::from(of_adds);
        list.of_removals += usize::from(of_removals);
        *last_serial += 1;
        self.update_hook_flags(id);
        Ok(observer)
    }

    /// Whether anyone hears of the type's adds, and of its removals.
    fn hook_flags(&self, id: TypeId) -> [(Flags, bool); 2] {
        let (hooks, list) = (self.info(id).hooks(), self.observers.lists.get(id as usize));
        let of_adds = hooks.on_add.is_some() || list.is_some_and(|it| it.of_adds != 0);
        let of_removals = hooks.on_remove.is_some() || list.is_some_and(|it| it.of_removals != 0);
        [(Flags::ADD_HOOKS, of_adds), (Flags::REMOVE_HOOKS, of_removals)]
    }

    pub(super) fn update_hook_flags(&mut self, id: TypeId) {
        self.hook_flags(id).into_iter().for_each(|(flag, on)| self.store.set_flag(id, flag, on));
    }

    pub(super) fn validate_observers(&self) -> Validity {
        for list in self.observers.lists.iter() {
            let attached = || list.all.iter().filter(|it| !it.detached).map(|it| &it.spec);
            let of_adds = attached().filter(|it| it.on_add.is_some()).count();
            let of_removals = attached().filter(|it| it.on_remove.is_some()).count();
            invariant(
                (of_adds, of_removals) == (list.of_adds, list.of_removals),
                "observers are counted",
            )?;
            invariant(list.all.is_sorted_by_key(|it| it.id), "observers are in order")?;
        }
        let knows = |id| {
            self.hook_flags(id)
                .iter()
                .all(|&(flag, on)| self.column(id).flags().contains(flag) == on)
        };
        invariant(self.type_ids().all(knows), "a column knows whether its type has hooks")
    }
}

impl Editor<'_> {
    pub(crate) fn unobserve(&mut self, observer: u64) -> Result {
        let id = (observer % (1 << TYPE_BITS)) as TypeId;
        let list = self.observers.lists.get_mut(id as usize).ok_or(Error::Stale)?;
        let position = list.position(observer).ok_or(Error::Stale)?;
        let Observer { spec, detached, .. } = &mut list.all[position];
        require(!std::mem::replace(detached, true), Error::Stale)?;
        list.of_adds -= usize::from(spec.on_add.is_some());
        list.of_removals -= usize::from(spec.on_remove.is_some());
        self.update_hook_flags(id);
        self.release_if_idle(id, position);
        Ok(())
    }

    /// `chosen` is given the observed type, and the observer's module.
    pub(super) fn detach_observers(&mut self, chosen: impl Fn(&TypeInfo, usize) -> bool) {
        for id in 1..self.observers.lists.len() as TypeId {
            let mut after = 0;
            while let Some(observer) = self.observers.next(id, after) {
                let module = observer.spec.module;
                after = observer.id;
                if chosen(self.info(id), module) {
                    self.unobserve(after).expect("the observer is attached");
                }
            }
        }
    }

    fn release_if_idle(&mut self, id: TypeId, position: usize) {
        let list = &mut self.observers.lists[id as usize];
        let observer = &mut list.all[position];
        if observer.detached && observer.running == 0 {
            let release = std::mem::take(&mut observer.spec.release);
            list.released += 1;
            if list.released * 2 > list.all.len() {
                list.drop_released();
            }
            self.call_out(|| release.run());
        }
    }

    /// Calls the observers that were attached before this began, for as long as `applies` holds.
    fn tell_observers(
        &mut self,
        entity: Entity,
        id: TypeId,
        hook_of: fn(&ObserverSpec) -> Option<Callback<HookFn>>,
        applies: impl Fn(&State) -> bool,
    ) -> Result {
        let newest = (self.observers.last_serial + 1) << TYPE_BITS;
        let (mut after, mut outcome) = (0, Ok(()));
        while applies(self)
            && let Some(observer) = self.observers.next(id, after).filter(|it| it.id < newest)
        {
            after = observer.id;
            let Some(hook) = hook_of(&observer.spec) else { continue };
            observer.running += 1;
            outcome = outcome.and(callback_result(self.store().call_hook(hook, entity, id)));
            let list = &mut self.observers.lists[id as usize];
            let position = list.position(after).expect("a running observer is kept");
            list.all[position].running -= 1;
            self.release_if_idle(id, position);
        }
        outcome
    }

    /// Runs the add hooks of those of `types` that the entity still has at their turn.
    pub(crate) fn announce_adds(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        types
            .iter()
            .map(|&id| self.announce_add(entity, id, &mut std::ptr::null_mut()))
            .fold(Ok(()), Result::and)
    }

    /// If that runs any hook, `value` gets where the component is afterwards, or null.
    #[inline(always)]
    pub(crate) fn announce_add(
        &mut self,
        entity: Entity,
        id: TypeId,
        value: &mut *mut u8,
    ) -> Result {
        if !self.column(id).flags().contains(Flags::ADD_HOOKS) {
            return Ok(());
        }
        let outcome = self.reborrow().run_add_hooks(entity, id);
        *value = self.column(id).get(entity).unwrap_or_default();
        outcome
    }

    #[inline(never)]
    fn run_add_hooks(mut self, entity: Entity, id: TypeId) -> Result {
        let is_there = |state: &State| state.column(id).get(entity).is_some();
        let own = self.info(id).hooks().on_add.filter(|_| is_there(&self));
        let outcome =
            own.map_or(Ok(()), |hook| callback_result(self.store().call_hook(hook, entity, id)));
        outcome.and(self.tell_observers(entity, id, |it| it.on_add, is_there))
    }

    pub(super) fn ask_own_remove_hook(&mut self, entity: Entity, id: TypeId) -> Result {
        let Some(hook) = self.info(id).hooks().on_remove else { return Ok(()) };
        let status = self.store().call_hook(hook, entity, id);
        require(status != Error::Vetoed as i32, Error::Vetoed)?;
        callback_result(status)
    }

    pub(super) fn announce_removal(&mut self, entity: Entity, id: TypeId) -> Result {
        self.tell_observers(entity, id, |it| it.on_remove, |_| true)
    }
}
