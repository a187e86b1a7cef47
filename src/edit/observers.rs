//! Running a type's own hooks, and the observers that outside code attaches to it.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Editor, State};
use crate::base::{Buf, Callback, Error, Heap, HookFn, Release, Result, callback_result, require};
use crate::schema::TypeInfo;
use crate::store::{Entity, Flags, Interest, ReaderId, Subscription, TypeId, Validity, invariant};

/// The first three happen to a type's components, and the others to entities.
#[derive(Clone, Copy)]
pub(super) enum Event {
    Add,
    Remove,
    Update,
    Destroy,
    Reparent,
}

const EVENTS: usize = 5;
/// What the observers of entities are listed under.
pub(super) const ENTITIES: TypeId = 0;

pub(crate) struct ObserverSpec {
    /// By event.
    pub(crate) hooks: [Option<Callback<HookFn>>; EVENTS],
    pub(crate) release: Release,
    pub(crate) module: usize,
}

/// An id is a serial number above the type's id, so a type's observers are sorted by it.
const TYPE_BITS: u32 = 16;

fn type_of(observer: u64) -> TypeId {
    (observer % (1 << TYPE_BITS)) as TypeId
}

struct Observer {
    id: u64,
    spec: ObserverSpec,
    /// Calls in progress. A detached observer is released when the last returns.
    running: u32,
    detached: bool,
    /// It was let go of while the world was frozen, and is detached in place of its next call.
    is_abandoned: AtomicBool,
}

/// One type's observers. Those that have been released stay until they are half of the list, so
/// that detaching takes constant time.
struct List {
    all: Buf<Observer>,
    released: usize,
    /// How many attached ones hear of each event.
    counts: [usize; EVENTS],
    /// While any hears of updates, the reader that keeps those of a frozen world for them.
    deferred: Option<(ReaderId, Subscription)>,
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
    /// As in the list of entities' observers, where every `destroy` can see it at once.
    of_destruction: usize,
    /// An entity that is going before anyone has heard of it.
    pub(super) unannounced: Entity,
}

impl Observers {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { lists: Buf::new(heap), last_serial: 0, of_destruction: 0, unannounced: Entity::NULL }
    }

    #[inline(always)]
    pub(super) fn hear(&self, id: TypeId, event: Event) -> bool {
        self.lists.get(id as usize).is_some_and(|list| list.counts[event as usize] != 0)
    }

    /// Each type with observers of its updates, and their reader, from `start` on.
    pub(super) fn next_deferred(&self, start: TypeId) -> Option<(TypeId, ReaderId)> {
        (0..)
            .zip(self.lists.iter())
            .skip(start as usize)
            .find_map(|(id, list)| Some((id, list.deferred.as_ref()?.0)))
    }

    /// From a position on, the first attached observer of an event, with its own position and its hook.
    #[inline(always)]
    fn next_hearing(
        &mut self,
        id: TypeId,
        start: usize,
        event: Event,
    ) -> Option<(usize, &mut Observer, Callback<HookFn>)> {
        let ahead = self.lists.get_mut(id as usize)?.all.get_mut(start..)?;
        (start..).zip(ahead).find_map(|(position, observer)| {
            let hook = observer.spec.hooks[event as usize].filter(|_| !observer.detached)?;
            Some((position, observer, hook))
        })
    }

    /// Where those that follow an observer are. Callbacks seldom move it from where it `was`.
    #[inline(always)]
    fn position_after(&self, observer: u64, was: usize) -> usize {
        let all = self.lists.get(type_of(observer) as usize).map_or(&[][..], |list| &list.all);
        if all.get(was).is_some_and(|it| it.id == observer) {
            was + 1
        } else {
            all.partition_point(|it| it.id <= observer)
        }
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
    #[inline(always)]
    pub(super) fn observes_destruction(&self) -> bool {
        self.observers.of_destruction != 0
    }

    /// Whether anything observes it now, or has a hook in which it could start to.
    pub(crate) fn may_observe_reparenting(&self) -> bool {
        let hooks = Flags::ADD_HOOKS | Flags::REMOVE_HOOKS;
        self.observers.hear(ENTITIES, Event::Reparent)
            || self.observes_destruction()
            || self.type_ids().any(|id| self.column(id).flags().intersects(hooks))
    }

    /// Keeps an observer from being called again. It is for a world that is frozen.
    pub(crate) fn abandon_observer(&self, observer: u64) -> Result {
        let list = self.observers.lists.get(type_of(observer) as usize).ok_or(Error::Stale)?;
        let found = list.position(observer).map(|it| &list.all[it]).filter(|it| !it.detached);
        found.map(|it| it.is_abandoned.store(true, Ordering::Relaxed)).ok_or(Error::Stale)
    }

    /// Whether anyone hears of the type's adds, and of its removals.
    fn hook_flags(&self, id: TypeId) -> [(Flags, bool); 2] {
        let (hooks, hear) = (self.info(id).hooks(), |event| self.observers.hear(id, event));
        [
            (Flags::ADD_HOOKS, hooks.on_add.is_some() || hear(Event::Add)),
            (Flags::REMOVE_HOOKS, hooks.on_remove.is_some() || hear(Event::Remove)),
        ]
    }

    pub(super) fn update_hook_flags(&mut self, id: TypeId) {
        self.hook_flags(id).into_iter().for_each(|(flag, on)| self.store.set_flag(id, flag, on));
    }

    pub(super) fn validate_observers(&self) -> Validity {
        for list in self.observers.lists.iter() {
            let attached = || list.all.iter().filter(|it| !it.detached).map(|it| &it.spec);
            let counts = std::array::from_fn(|event| {
                attached().filter(|it| it.hooks[event].is_some()).count()
            });
            invariant(counts == list.counts, "observers are counted")?;
            let hears_updates = counts[Event::Update as usize] != 0;
            invariant(
                hears_updates == list.deferred.is_some(),
                "observers of updates have a reader",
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
    /// `id` is `ENTITIES` for an observer of those.
    pub(crate) fn observe(&mut self, id: TypeId, spec: ObserverSpec) -> Result<u64> {
        let hears = spec.hooks.map(|hook| hook.is_some());
        let (of_components, of_entities) = hears.split_at(Event::Destroy as usize);
        if id != ENTITIES || !of_entities.contains(&true) || of_components.contains(&true) {
            self.checked_column(id)?;
            require(!of_entities.contains(&true), Error::InvalidArgument)?;
        }
        require(hears.contains(&true), Error::NullPointer)?;
        self.check_not_clearing()?;
        let (heap, lists) = (self.heap().clone(), &mut self.observers.lists);
        lists.grow_to(id as usize + 1, || List {
            all: Buf::new(&heap),
            released: 0,
            counts: [0; _],
            deferred: None,
        })?;
        lists[id as usize].all.reserve(1)?;
        if hears[Event::Update as usize] && lists[id as usize].deferred.is_none() {
            let subscription = self.subscribe()?;
            let reader = self.store.add_reader(&subscription, id, Interest::DeferredUpdates, 0)?;
            self.observers.lists[id as usize].deferred = Some((reader, subscription));
        }
        self.observers.last_serial += 1;
        let observer = self.observers.last_serial << TYPE_BITS | u64::from(id);
        let attached = Observer {
            id: observer,
            spec,
            running: 0,
            detached: false,
            is_abandoned: false.into(),
        };
        self.observers.lists[id as usize].all.push_reserved(attached);
        self.count_observer(id, hears, 1);
        Ok(observer)
    }

    fn count_observer(&mut self, id: TypeId, hears: [bool; EVENTS], step: isize) {
        let List { counts, deferred, .. } = &mut self.observers.lists[id as usize];
        for (count, _) in counts.iter_mut().zip(hears).filter(|(_, hears)| *hears) {
            *count = count.wrapping_add_signed(step);
        }
        let (counts, has_lost_reader) =
            (*counts, counts[Event::Update as usize] == 0 && deferred.take().is_some());
        match id {
            ENTITIES => self.observers.of_destruction = counts[Event::Destroy as usize],
            _ => self.update_hook_flags(id),
        }
        if has_lost_reader {
            self.store().sweep_readers();
        }
    }

    pub(crate) fn unobserve(&mut self, observer: u64) -> Result {
        let id = type_of(observer);
        let list = self.observers.lists.get_mut(id as usize).ok_or(Error::Stale)?;
        let position = list.position(observer).ok_or(Error::Stale)?;
        let Observer { spec, detached, .. } = &mut list.all[position];
        require(!std::mem::replace(detached, true), Error::Stale)?;
        let hears = spec.hooks.map(|hook| hook.is_some());
        self.count_observer(id, hears, -1);
        self.release_if_idle(id, position);
        Ok(())
    }

    /// Detaches the chosen observers, and those that were abandoned. `chosen` is given the observed
    /// type, if there is one, and the observer's module.
    pub(super) fn detach_observers(&mut self, chosen: impl Fn(Option<&TypeInfo>, usize) -> bool) {
        self.detach_observers_of(ENTITIES, &chosen);
        // By rank, which a restore puts back, and then the types that have none.
        let mut rank = 0;
        while let Some(&id) = self.by_rank().get(rank) {
            self.detach_observers_of(id, &chosen);
            rank += 1;
        }
        (1..self.observers.lists.len())
            .for_each(|id| self.detach_observers_of(id as TypeId, &chosen));
    }

    fn detach_observers_of(
        &mut self,
        id: TypeId,
        chosen: impl Fn(Option<&TypeInfo>, usize) -> bool,
    ) {
        let mut after = 0;
        while let Some(observer) = self.observers.next(id, after) {
            let (module, is_abandoned) = (observer.spec.module, *observer.is_abandoned.get_mut());
            after = observer.id;
            if is_abandoned || chosen((id != ENTITIES).then(|| self.info(id)), module) {
                self.unobserve(after).expect("the observer is attached");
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
    pub(super) fn tell_observers(
        &mut self,
        entity: Entity,
        id: TypeId,
        event: Event,
        applies: impl Fn(&State) -> bool,
    ) -> Result {
        let newest = (self.observers.last_serial + 1) << TYPE_BITS;
        let (mut start, mut outcome) = (0, Ok(()));
        while let Some((position, observer, hook)) = self.observers.next_hearing(id, start, event) {
            let (this, is_abandoned) = (observer.id, *observer.is_abandoned.get_mut());
            if this >= newest || !applies(self) {
                break;
            }
            start = if is_abandoned {
                self.unobserve(this).expect("the observer is attached");
                self.observers.position_after(this, position)
            } else {
                self.call_observer((id, position), hook, entity, &mut outcome)
            };
        }
        outcome
    }

    /// Gives the position of those that follow it then.
    #[inline(always)]
    fn call_observer(
        &mut self,
        (id, position): (TypeId, usize),
        hook: Callback<HookFn>,
        entity: Entity,
        outcome: &mut Result,
    ) -> usize {
        let observer = &mut self.observers.lists[id as usize].all[position];
        let this = observer.id;
        observer.running += 1;
        let status = match id {
            ENTITIES => self.store().call_entity_hook(hook, entity),
            _ => self.store().call_hook(hook, entity, id),
        };
        *outcome = outcome.and(callback_result(status));
        // A running observer is kept in its list.
        let position = self.observers.position_after(this, position) - 1;
        let observer = &mut self.observers.lists[id as usize].all[position];
        observer.running -= 1;
        if !observer.detached {
            return position + 1;
        }
        self.release_if_idle(id, position);
        self.observers.position_after(this, position)
    }

    /// Runs the add hooks of those of `types` that the entity still has at their turn.
    #[inline(always)]
    pub(crate) fn announce_adds(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        let mut outcome = Ok(());
        for &id in types {
            if self.column(id).flags().contains(Flags::ADD_HOOKS) {
                outcome = outcome.and(self.reborrow().run_add_hooks(entity, id));
            }
        }
        outcome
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
        outcome.and(self.tell_observers(entity, id, Event::Add, is_there))
    }

    pub(super) fn ask_own_remove_hook(&mut self, entity: Entity, id: TypeId) -> Result {
        let Some(hook) = self.info(id).hooks().on_remove else { return Ok(()) };
        let status = self.store().call_hook(hook, entity, id);
        require(status != Error::Vetoed as i32, Error::Vetoed)?;
        callback_result(status)
    }

    #[inline(never)]
    pub(super) fn announce_removal(&mut self, entity: Entity, id: TypeId) -> Result {
        self.tell_observers(entity, id, Event::Remove, |_| true)
    }

    #[inline(never)]
    pub(super) fn announce_destruction(mut self, entity: Entity) -> Result {
        let is_known = self.observers.unannounced != entity;
        self.tell_observers(entity, ENTITIES, Event::Destroy, |_| is_known)
    }

    #[inline(never)]
    pub(crate) fn announce_reparent(&mut self, child: Entity) -> Result {
        self.tell_observers(child, ENTITIES, Event::Reparent, |state| {
            state.entities().is_alive(child)
        })
    }
}
