//! The list of systems, by execution order and by name.

use std::ffi::c_void;
use std::time::Duration;

use super::routine::Routine;
use super::{Pass, PassFn, Timer, insert_reserved};
use crate::error::{Error, Result, require};
use crate::memory::{Buf, Heap};
use crate::query::{Query, Span, Term};
use crate::world::ReleaseFn;

const MAX_SYSTEMS: usize = 1 << 16;
pub(super) const NO_SLOT: u32 = u32::MAX;
/// A count of changes that is never reached.
pub(super) const NEVER: u64 = u64::MAX;

pub(crate) const PARALLEL: u32 = 1;
pub(crate) const IN_ORDER: u32 = 2;
pub(crate) const REGISTERED: u32 = 4;

#[derive(Clone, Copy)]
pub(crate) struct Callbacks {
    pub(crate) run: PassFn,
    pub(crate) release: Option<ReleaseFn>,
    pub(crate) user: *mut c_void,
    pub(crate) module: usize,
}

/// What was last found out about a system's matches.
pub(super) struct Plan {
    /// The sum of the world's and the lineage's change counts for which this holds.
    pub(super) holds_at: u64,
    pub(super) idle: bool,
    /// Whether `spans` are all the matches of the terms' own types. They point into the query.
    pub(super) has_spans: bool,
    pub(super) spans: Buf<Span>,
    /// What the callback is given, apart from its time and its start.
    pub(super) pass: Pass,
}

pub(crate) struct System {
    pub(crate) callbacks: Callbacks,
    pub(crate) paused: bool,
    pub(crate) timer: Timer,
    pub(crate) interval: f32,
    pub(crate) order: i32,
    pub(crate) flags: u32,
    /// Zero, or the phase of which this is its first term's default system.
    pub(crate) phase: u32,
    pub(crate) key: usize,
    pub(crate) last_time: Duration,
    pub(crate) total_time: Duration,
    /// Rises in the order added.
    pub(super) serial: u64,
    /// While its code runs, a removed system keeps its slot.
    pub(super) running: bool,
    pub(super) removed: bool,
    /// It ends in a zero byte.
    pub(super) name: Buf<u8>,
    pub(super) query: Query,
    pub(super) plan: Plan,
    /// Other modules' versions of a default system, for when this one's module is detached.
    pub(super) standbys: Buf<Callbacks>,
}

impl System {
    pub(crate) fn name(&self) -> &[u8] {
        &self.name[..self.name.len() - 1]
    }

    #[inline(always)]
    pub(crate) fn terminated_name(&self) -> *const u8 {
        self.name.start()
    }

    #[inline(always)]
    pub(crate) fn terms(&self) -> &[Term] {
        self.query.terms()
    }
}

pub(crate) struct Schedule {
    slots: Buf<Option<System>>,
    /// One for each slot.
    pub(super) routines: Buf<Routine>,
    /// The slot of the system that is having a routine turn, and is not marked as running.
    pub(super) in_routine: u32,
    /// Has room for every slot, so that removing never allocates.
    free_slots: Buf<u32>,
    pub(super) in_order: Buf<u32>,
    by_name: Buf<u32>,
    pub(super) last_serial: u64,
    /// The position in `in_order` of the system whose turn is next.
    pub(super) next: usize,
    pub(crate) updating: bool,
    pub(super) profiling: bool,
    /// Whether the outermost callback in progress is a system's `run`.
    pub(super) in_system: bool,
    /// A system that returned with its parallel section open, and is finished when that closes.
    pub(super) stranded: Option<u32>,
    /// The world is being freed.
    pub(super) closed: bool,
}

impl Schedule {
    pub(super) fn new(heap: &Heap) -> Self {
        Self {
            slots: Buf::new(heap),
            routines: Buf::new(heap),
            in_routine: NO_SLOT,
            free_slots: Buf::new(heap),
            in_order: Buf::new(heap),
            by_name: Buf::new(heap),
            last_serial: 0,
            next: 0,
            updating: false,
            profiling: false,
            in_system: false,
            stranded: None,
            closed: false,
        }
    }

    #[inline(always)]
    pub(crate) fn at(&self, slot: u32) -> &System {
        self.slots[slot as usize].as_ref().expect("the slot is in use")
    }

    #[inline(always)]
    pub(crate) fn at_mut(&mut self, slot: u32) -> &mut System {
        self.slots[slot as usize].as_mut().expect("the slot is in use")
    }

    pub(crate) fn run_count(&self, slot: u32) -> u64 {
        self.routines[slot as usize].run_count
    }

    /// Has the next update take a full look at the system.
    pub(super) fn break_routine(&mut self, slot: u32) {
        self.routines[slot as usize].holds_at = NEVER;
    }

    pub(crate) fn set_profiling(&mut self, enabled: bool) {
        self.profiling = enabled;
        (0..self.routines.len() as u32).for_each(|slot| self.break_routine(slot));
    }

    /// In execution order.
    pub(crate) fn systems(&self) -> impl ExactSizeIterator<Item = &System> {
        self.in_order.iter().map(|&slot| self.at(slot))
    }

    pub(crate) fn at_position(&self, position: usize) -> Result<u32> {
        self.in_order.get(position).copied().ok_or(Error::OutOfRange)
    }

    fn name_position(&self, name: &[u8]) -> std::result::Result<usize, usize> {
        self.by_name.binary_search_by(|&slot| self.at(slot).name().cmp(name))
    }

    fn order_position(&self, system: &System) -> usize {
        let rank = |system: &System| (system.order, system.serial);
        self.in_order.partition_point(|&slot| rank(self.at(slot)) < rank(system))
    }

    pub(crate) fn find(&self, name: &[u8]) -> Result<u32> {
        self.name_position(name).map(|found| self.by_name[found]).map_err(|_| Error::UnknownName)
    }

    /// For changing whether it is paused, or its timer.
    pub(crate) fn named_mut(&mut self, name: &[u8]) -> Result<&mut System> {
        let slot = self.find(name)?;
        self.break_routine(slot);
        Ok(self.at_mut(slot))
    }

    pub(super) fn insert(&mut self, system: System) -> Result<u32> {
        let by_name = self.name_position(system.name()).err().ok_or(Error::DuplicateName)?;
        require(self.in_order.len() < MAX_SYSTEMS, Error::Limit)?;
        let routine = Routine::of(&system, NEVER, 0);
        self.in_order.reserve(1)?;
        self.by_name.reserve(1)?;
        if self.free_slots.is_empty() {
            self.free_slots.reserve(self.slots.len() + 1)?;
            self.routines.reserve(1)?;
            self.slots.push(None)?;
            self.routines.push_reserved(routine);
            self.free_slots.push_reserved(self.slots.len() as u32 - 1);
        }
        let slot = self.free_slots.pop().expect("a slot is free");
        let position = self.order_position(&system);
        insert_reserved(&mut self.in_order, position, slot);
        insert_reserved(&mut self.by_name, by_name, slot);
        self.next += usize::from(position < self.next);
        self.last_serial = system.serial;
        self.routines[slot as usize] = routine;
        self.slots[slot as usize] = Some(system);
        Ok(slot)
    }

    /// Takes a system out of the order, and frees its name.
    pub(super) fn unlist(&mut self, slot: u32) {
        let position = self.order_position(self.at(slot));
        let by_name = self.name_position(self.at(slot).name()).expect("it is listed");
        self.in_order.remove(position);
        self.by_name.remove(by_name);
        self.next -= usize::from(position < self.next);
        self.at_mut(slot).removed = true;
    }

    pub(super) fn vacate(&mut self, slot: u32) -> System {
        self.free_slots.push_reserved(slot);
        self.slots[slot as usize].take().expect("the slot is in use")
    }
}
