//! The list of systems, by execution order and by name.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use bitflags::bitflags;

use super::AfterUpdate;
use super::children::default_key;
use super::trace::Trace;
use super::update::Dispatch;
use super::{FixedClock, Pass, PassFn, Timer};
use crate::base::{Boxed, Buf, Callback, Error, Heap, Release, Result, Table};
use crate::base::{hash_bytes, require, sort_by_key};
use crate::query::Term;
use crate::store::{Subscription, TypeId, Validity, invariant};

const MAX_SYSTEMS: usize = 1 << 16;
/// A count of changes that is never reached.
pub(super) const NEVER: u64 = u64::MAX;

bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct SystemFlags: u32 {
        const PARALLEL = 1;
        const IN_ORDER = 2;
        const REGISTERED = 4;
        const FIXED = 8;
    }
}

pub(crate) struct Callbacks {
    pub(crate) run: Callback<PassFn>,
    pub(crate) release: Release,
    pub(crate) module: usize,
}

/// What was last found out about a system's matches.
pub(super) struct Outlook {
    /// The world's change count for which this holds.
    pub(super) holds_at: u64,
    pub(super) idle: bool,
    /// What the callback is given, apart from its time and its start.
    pub(super) pass: Pass,
}

pub(crate) struct System {
    pub(crate) paused: bool,
    /// While the world is.
    pub(super) runs_while_paused: bool,
    pub(crate) timer: Timer,
    pub(crate) interval: f32,
    pub(crate) order: i32,
    pub(crate) flags: SystemFlags,
    /// Zero, or the phase of which this is its first term's default system.
    pub(crate) phase: u32,
    pub(crate) key: usize,
    pub(crate) last_time: Duration,
    pub(crate) total_time: Duration,
    pub(super) callbacks: Callbacks,
    /// Rises in the order added.
    pub(super) serial: u64,
    /// The serial that it was added with, which no waking or restore changes.
    pub(super) first_serial: u64,
    /// While its code runs, a removed system keeps its slot.
    pub(super) running: bool,
    pub(super) removed: bool,
    /// A default system whose type a restore made dormant. It waits as if it had not been added.
    pub(super) dormant: bool,
    /// It ends in a zero byte.
    pub(super) name: Buf<u8>,
    pub(super) terms: Buf<Term>,
    /// There if its terms have readers.
    pub(super) subscription: Option<Subscription>,
    pub(super) outlook: Outlook,
    /// Other modules' versions of a default system, for when this one's module is detached.
    pub(super) standbys: Buf<Callbacks>,
}

impl System {
    pub(crate) fn name(&self) -> &[u8] {
        self.name.text()
    }

    pub(crate) fn terminated_name(&self) -> *const u8 {
        self.name.start()
    }

    #[inline(always)]
    pub(crate) fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub(crate) fn user_data(&self) -> *mut c_void {
        self.callbacks.run.parts().1
    }

    pub(super) fn module(&self) -> usize {
        self.callbacks.module
    }

    /// The type of which it is a default system.
    pub(crate) fn default_of(&self) -> Option<TypeId> {
        (self.phase != 0).then(|| self.terms()[0].type_id)
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.flags.contains(SystemFlags::FIXED)
    }

    pub(super) fn place(&self) -> (i32, u64) {
        (self.order, self.serial)
    }
}

pub(crate) struct Schedule {
    slots: Buf<Option<System>>,
    /// Has room for every slot, so that removing never allocates.
    pub(super) free_slots: Buf<u32>,
    by_name: Table<u32>,
    defaults: Table<u32>,
    pub(super) in_order: Buf<u32>,
    /// One for each slot.
    pub(super) dispatches: Buf<Dispatch>,
    /// The slot of a system that runs by its cached dispatch, and is not marked as running.
    pub(super) dispatched: Option<u32>,
    pub(super) last_serial: u64,
    /// The position in `in_order` of the system whose turn is next.
    pub(super) next: usize,
    pub(super) updating: bool,
    pub(crate) is_paused: bool,
    pub(super) after_update: Buf<AfterUpdate>,
    /// How many of those are running.
    pub(super) finishing: AtomicU32,
    pub(super) profiling: bool,
    pub(super) trace: Option<Boxed<Trace>>,
    /// Whether the outermost callback in progress is a system's `run`.
    pub(super) in_system: bool,
    /// A system that returned with its parallel section open, and is finished when that closes.
    pub(super) stranded: Option<u32>,
    /// While there are dormant systems, what `waking_causes` gave at the last look.
    pub(super) types_seen: Option<(usize, usize)>,
    /// The world is being freed.
    pub(super) closed: bool,
    /// There once a step has been set, or a fixed system added.
    pub(crate) clock: Option<FixedClock>,
}

impl Schedule {
    pub(super) fn new(heap: &Heap) -> Self {
        Self {
            slots: Buf::new(heap),
            free_slots: Buf::new(heap),
            by_name: Table::new(heap),
            defaults: Table::new(heap),
            in_order: Buf::new(heap),
            dispatches: Buf::new(heap),
            dispatched: None,
            last_serial: 0,
            next: 0,
            updating: false,
            profiling: false,
            in_system: false,
            stranded: None,
            types_seen: None,
            closed: false,
            clock: None,
            trace: None,
            is_paused: false,
            after_update: Buf::new(heap),
            finishing: AtomicU32::new(0),
        }
    }

    #[inline(always)]
    pub(crate) fn at(&self, slot: u32) -> &System {
        self.slots[slot as usize].as_ref().expect("the slot is in use")
    }

    #[inline(always)]
    pub(super) fn at_mut(&mut self, slot: u32) -> &mut System {
        self.slots[slot as usize].as_mut().expect("the slot is in use")
    }

    /// For a change that the next update must take a full look at.
    pub(super) fn changed(&mut self, slot: u32) -> &mut System {
        self.dispatches[slot as usize].holds_at = NEVER;
        self.at_mut(slot)
    }

    pub(crate) fn is_updating(&self) -> bool {
        self.updating
    }

    pub(crate) fn run_count(&self, slot: u32) -> u64 {
        self.dispatches[slot as usize].run_count
    }

    pub(super) fn set_profiling(&mut self, enabled: bool) {
        self.profiling = enabled;
        self.forget_dispatches();
    }

    /// Whether a call that waited for an update's end is running.
    pub(crate) fn is_finishing(&self) -> bool {
        self.finishing.load(Ordering::Relaxed) != 0
    }

    pub(crate) fn has_calls_after_update(&self) -> bool {
        self.is_finishing() || !self.after_update.is_empty()
    }

    /// Has each system take its next turn in full.
    pub(super) fn forget_dispatches(&mut self) {
        self.dispatches.iter_mut().for_each(|dispatch| dispatch.holds_at = NEVER);
    }

    /// In execution order.
    pub(crate) fn systems(&self) -> impl ExactSizeIterator<Item = &System> {
        self.in_order.iter().map(|&slot| self.at(slot))
    }

    pub(crate) fn find(&self, name: &[u8]) -> Result<u32> {
        let found = self.by_name.find(hash_bytes(name), |&slot| self.at(slot).name() == name);
        found.copied().ok_or(Error::UnknownName)
    }

    #[inline(always)]
    pub(super) fn defaults(&self) -> &Table<u32> {
        &self.defaults
    }

    fn position_of(&self, slot: u32) -> usize {
        self.in_order.partition_point(|&other| self.at(other).place() < self.at(slot).place())
    }

    /// The slot of the first fixed system that comes after a place.
    pub(super) fn next_fixed(&self, after: Option<(i32, u64)>) -> Option<u32> {
        let start = self.in_order.partition_point(|&slot| Some(self.at(slot).place()) <= after);
        self.in_order[start..].iter().copied().find(|&slot| self.at(slot).is_fixed())
    }

    /// There must be room.
    fn enter_order(&mut self, slot: u32) {
        let position = self.position_of(slot);
        self.in_order.insert_reserved(position, slot);
        self.next += usize::from(position < self.next);
    }

    fn leave_order(&mut self, slot: u32) {
        let position = self.position_of(slot);
        self.in_order.remove(position);
        self.next -= usize::from(position < self.next);
    }

    /// Puts a system where one that is added now would go.
    pub(super) fn move_to_newest(&mut self, slot: u32) {
        self.leave_order(slot);
        self.last_serial += 1;
        self.changed(slot).serial = self.last_serial;
        self.enter_order(slot);
    }

    /// After serials have been changed, outside an update.
    pub(super) fn sort(&mut self) {
        let place = |&slot: &u32| self.slots[slot as usize].as_ref().map(System::place);
        sort_by_key(&mut self.in_order, place);
    }

    /// For one more system.
    pub(super) fn make_room(&mut self, is_default: bool) -> Result {
        require(self.in_order.len() < MAX_SYSTEMS, Error::Limit)?;
        self.in_order.reserve(1)?;
        self.by_name.reserve(1)?;
        self.defaults.reserve(is_default.into())?;
        if self.free_slots.is_empty() {
            self.free_slots.reserve(self.slots.len() + 1)?;
            self.dispatches.reserve(1)?;
            self.slots.reserve(1)?;
        }
        Ok(())
    }

    /// Its name is free, and there is room.
    pub(super) fn insert(&mut self, system: System) -> u32 {
        let dispatch = Dispatch::of(&system, NEVER, 0);
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push_reserved(None);
            self.dispatches.push_reserved(dispatch);
            self.slots.len() as u32 - 1
        });
        self.by_name.insert_reserved(hash_bytes(system.name()), slot);
        if let Some(id) = system.default_of() {
            self.defaults.insert_reserved(default_key(id, system.phase), slot);
        }
        if system.is_fixed() {
            self.clock.get_or_insert_default();
        }
        self.last_serial = system.serial;
        self.dispatches[slot as usize] = dispatch;
        self.slots[slot as usize] = Some(system);
        self.enter_order(slot);
        slot
    }

    /// Takes a system out of the order, and frees its name.
    pub(super) fn unlist(&mut self, slot: u32) {
        self.leave_order(slot);
        let system = self.slots[slot as usize].as_mut().expect("the slot is in use");
        self.by_name.remove_where(hash_bytes(system.name()), |&other| other == slot);
        if let Some(id) = system.default_of() {
            self.defaults.remove(default_key(id, system.phase));
        }
        system.removed = true;
        system.running |= self.dispatched == Some(slot);
    }

    pub(super) fn vacate(&mut self, slot: u32) -> System {
        self.free_slots.push_reserved(slot);
        self.slots[slot as usize].take().expect("the slot is in use")
    }

    pub(super) fn shrink(&mut self) {
        let used = self.slots.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        self.slots.truncate(used);
        self.dispatches.truncate(used);
        self.free_slots.retain(|&slot| (slot as usize) < used);
        self.slots.shrink();
        self.dispatches.shrink();
        self.free_slots.shrink_to(used);
        self.in_order.shrink();
        self.by_name.shrink();
        self.defaults.shrink();
    }

    pub(crate) fn validate(&self) -> Validity {
        let listed = self.slots.iter().flatten().filter(|system| !system.removed).count();
        invariant(
            listed == self.in_order.len() && listed == self.by_name.len(),
            "systems are listed",
        )?;
        invariant(self.systems().is_sorted_by_key(System::place), "systems are in order")?;
        let is_found = |&slot: &u32| {
            let (system, is_default) = (self.at(slot), |key| self.defaults.get(key) == Some(&slot));
            self.find(system.name()) == Ok(slot)
                && system.default_of().is_none_or(|id| is_default(default_key(id, system.phase)))
        };
        invariant(self.in_order.iter().all(is_found), "a system is found by its name and its type")
    }
}
