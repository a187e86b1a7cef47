//! What saves and snapshots keep of the systems: their timers and pauses, and the fixed clock.

use super::{FixedClock, Simulation, System, Timer};
use crate::base::{Buf, Error, Heap, Result, sort_by_key};
use crate::store::Flags;

/// Differs from anything that `waking_causes` gives.
const UNSEEN: (usize, usize) = (usize::MAX, 0);

#[derive(Clone, Copy)]
struct Record {
    name_end: usize,
    paused: bool,
    timer: Timer,
    serial: u64,
}

/// The state of every system at one moment, by name.
pub(crate) struct SystemStates {
    names: Buf<u8>,
    records: Buf<Record>,
    clock: Option<FixedClock>,
}

impl SystemStates {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self { names: Buf::new(heap), records: Buf::new(heap), clock: None }
    }

    /// Replaces the contents, reusing the memory.
    pub(crate) fn capture(&mut self, world: &Simulation) -> Result {
        self.names.clear();
        self.records.clear();
        self.clock = world.schedule.clock;
        world.awake_systems().try_for_each(|system| {
            self.names.extend(system.name())?;
            let System { paused, timer, serial, .. } = *system;
            self.records.push(Record { name_end: self.names.len(), paused, timer, serial })
        })
    }

    fn named(&self) -> impl Iterator<Item = (&[u8], &Record)> {
        let mut start = 0;
        self.records.iter().map(move |it| {
            (&self.names[std::mem::replace(&mut start, it.name_end)..it.name_end], it)
        })
    }

    pub(crate) fn copy_from(&mut self, source: &Self) -> Result {
        self.clock = source.clock;
        self.names.assign(&source.names)?;
        self.records.assign(&source.records)
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.names.allocated_bytes() + self.records.allocated_bytes()
    }
}

impl Simulation {
    /// Of a default system's type and its descendants, the rank of the first that is awake.
    fn woken_at(&self, system: &System) -> Option<usize> {
        let id = system.default_of()?;
        let family = self.schema().inheritance().descendants(id).map(|it| it.to).chain([id]);
        let columns = family.map(|id| self.column(id));
        columns.filter(|it| !it.flags().contains(Flags::DORMANT)).map(|it| it.rank()).min()
    }

    /// A system comes due when a type wakes, or when one that is awake becomes a child of its type.
    fn waking_causes(&self) -> (usize, usize) {
        (self.by_rank().len(), self.schema().inheritance().len())
    }

    fn is_awake(&self, system: &System) -> bool {
        !system.dormant || self.woken_at(system).is_some()
    }

    /// Orders the dormant systems whose types have been used again.
    fn due_at(&self, slot: u32) -> Option<(usize, u64)> {
        let system = Some(self.schedule.at(slot)).filter(|it| it.dormant)?;
        Some((self.woken_at(system)?, system.first_serial))
    }

    /// In execution order: those that are due come where `wake_systems` will put them.
    fn awake_slots(&self) -> impl Iterator<Item = u32> {
        let at = |slot: u32| self.schedule.at(slot);
        self.schedule.in_order.chunk_by(move |&a, &b| at(a).order == at(b).order).flat_map(
            move |slots| {
                let next_due = move |last: Option<_>| {
                    let due = slots.iter().filter_map(|&slot| Some((self.due_at(slot)?, slot)));
                    due.filter(|&it| Some(it) > last).min()
                };
                let due = std::iter::successors(next_due(None), move |&last| next_due(Some(last)));
                slots
                    .iter()
                    .copied()
                    .filter(move |&slot| !at(slot).dormant)
                    .chain(due.map(|it| it.1))
            },
        )
    }

    /// In execution order.
    pub(crate) fn awake_systems(&self) -> impl Iterator<Item = &System> {
        self.awake_slots().map(|slot| self.schedule.at(slot))
    }

    pub(crate) fn system_count(&self) -> usize {
        let has_dormant = self.schedule.types_seen.is_some();
        let awake = || self.schedule.systems().filter(|it| self.is_awake(it)).count();
        if has_dormant { awake() } else { self.schedule.in_order.len() }
    }

    /// The slot of the one of `awake_systems` that has this name.
    pub(crate) fn system_named(&self, name: &[u8]) -> Result<u32> {
        self.schedule
            .find(name)
            .ok()
            .filter(|&slot| self.is_awake(self.schedule.at(slot)))
            .ok_or(Error::UnknownName)
    }

    /// The slot of one of `awake_systems`.
    pub(crate) fn system_at(&self, position: usize) -> Result<u32> {
        let found = match self.schedule.types_seen {
            None => self.schedule.in_order.get(position).copied(),
            Some(_) => self.awake_slots().nth(position),
        };
        found.ok_or(Error::OutOfRange)
    }

    /// Lets each dormant system whose type has been used again run, as if it had been added then.
    #[inline]
    pub(crate) fn wake_systems(&mut self) {
        if self.schedule.types_seen.is_none_or(|seen| seen == self.waking_causes()) {
            return;
        }
        // The list of free slots has room for every other one too.
        let mut slots = self.schedule.free_slots.take();
        let free = slots.len();
        self.schedule
            .in_order
            .iter()
            .filter(|&&slot| self.due_at(slot).is_some())
            .for_each(|&slot| slots.push_reserved(slot));
        sort_by_key(&mut slots[free..], |&slot| self.due_at(slot));
        for &slot in &slots[free..] {
            self.schedule.at_mut(slot).dormant = false;
            self.schedule.move_to_newest(slot);
        }
        slots.truncate(free);
        self.schedule.free_slots = slots;
        let has_dormant = self.schedule.systems().any(|it| it.dormant);
        self.schedule.types_seen = has_dormant.then_some(self.waking_causes());
    }

    /// Takes the clock of a save or a snapshot. Without one, the world's own starts again.
    pub(crate) fn restore_clock(&mut self, clock: Option<FixedClock>) {
        self.schedule.clock = clock.or(self.schedule.clock.map(FixedClock::restarted));
    }

    /// Gives a system, if the world has it, a state from a save.
    pub(crate) fn set_system_state(&mut self, name: &[u8], paused: bool, timer: Timer) {
        if let Ok(slot) = self.schedule.find(name) {
            if std::mem::take(&mut self.schedule.at_mut(slot).dormant) {
                self.schedule.move_to_newest(slot);
            }
            let system = self.schedule.changed(slot);
            (system.paused, system.timer) = (paused, timer);
        }
    }

    /// Takes another world's clock, and the state of each of its systems that this one has too.
    pub(crate) fn follow_systems(&mut self, states: &SystemStates) {
        self.wake_systems();
        self.restore_clock(states.clock);
        states.named().for_each(|(name, it)| self.set_system_state(name, it.paused, it.timer));
    }

    /// Puts back the state of each system that the world still has. The default systems of types
    /// that were first used later go dormant with them, and other systems keep their state.
    pub(crate) fn restore_systems(&mut self, states: &SystemStates) {
        self.restore_clock(states.clock);
        self.schedule.types_seen = self.schedule.types_seen.and(Some(UNSEEN));
        for position in 0..self.schedule.in_order.len() {
            let slot = self.schedule.in_order[position];
            let is_dormant = |id| self.column(id).flags().contains(Flags::DORMANT);
            if self.schedule.at(slot).default_of().is_some_and(is_dormant) {
                let system = self.schedule.changed(slot);
                (system.dormant, system.paused, system.timer) = (true, false, Timer::default());
                self.schedule.types_seen = Some(UNSEEN);
            }
        }
        for (name, &Record { paused, timer, serial, .. }) in states.named() {
            let Ok(slot) = self.schedule.find(name) else { continue };
            let system = self.schedule.changed(slot);
            (system.dormant, system.paused, system.timer) = (false, paused, timer);
            if system.phase != 0 {
                system.serial = serial;
            }
        }
        self.schedule.sort();
    }
}
