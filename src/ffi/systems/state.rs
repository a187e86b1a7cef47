//! What saves and snapshots keep of the systems: their timers, and whether they are paused.
//!
//! These are for calls that have entered the library with the world's handle. Those that write
//! need the world to themselves; none runs foreign code, so an `Access` may be held meanwhile.

use super::super::boundary::Handle;
use super::super::tsr_world;
use crate::error::{Error, Result, require};
use crate::memory::{Buf, Heap};
pub(crate) use crate::systems::Timer;
use crate::systems::{REGISTERED, Schedule};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SystemState {
    pub(crate) paused: bool,
    /// Whether it was added by name from a registration list. Putting a state back leaves it alone.
    pub(crate) registered: bool,
    pub(crate) timer: Timer,
}

/// The state of every system at one moment, by name and in execution order.
pub(crate) struct SystemStates {
    names: Buf<u8>,
    /// Each with the end of its name.
    states: Buf<(usize, SystemState)>,
}

fn read<R>(world: &tsr_world, call: impl FnOnce(&Schedule) -> R) -> R {
    // SAFETY: other threads only read the world, and no caller here runs foreign code.
    call(unsafe { world.systems.schedule() })
}

pub(crate) fn is_updating(world: &tsr_world) -> bool {
    read(world, |schedule| schedule.updating)
}

pub(crate) fn has_system(world: &tsr_world, name: &[u8]) -> bool {
    read(world, |schedule| schedule.find(name).is_ok())
}

/// Sets one system's state, which may come from a file.
pub(crate) fn set_system_state(world: &tsr_world, name: &[u8], state: SystemState) -> Result {
    require(state.timer.is_valid(), Error::InvalidArgument)?;
    require(!world.gate().is_frozen(), Error::Busy)?;
    // SAFETY: the caller has the world to itself, and no reference to the schedule outlives a call.
    let system = unsafe { &mut *world.systems.schedule_address() }.named_mut(name)?;
    (system.paused, system.timer) = (state.paused, state.timer);
    Ok(())
}

impl SystemStates {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self { names: Buf::new(heap), states: Buf::new(heap) }
    }

    /// Replaces the contents, reusing the memory. A failure changes nothing.
    pub(crate) fn capture(&mut self, world: &tsr_world) -> Result {
        read(world, |schedule| {
            self.names.reserve_total(schedule.systems().map(|it| it.name().len()).sum())?;
            self.states.reserve_total(schedule.systems().len())?;
            self.names.clear();
            self.states.clear();
            for system in schedule.systems() {
                self.names.extend(system.name())?;
                let registered = system.flags & REGISTERED != 0;
                let state = SystemState { paused: system.paused, registered, timer: system.timer };
                self.states.push_reserved((self.names.len(), state));
            }
            Ok(())
        })
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], SystemState)> {
        let mut start = 0;
        self.states
            .iter()
            .map(move |&(end, state)| (&self.names[std::mem::replace(&mut start, end)..end], state))
    }

    /// Puts back the state of each system that the world still has. Others keep theirs.
    pub(crate) fn restore(&self, world: &tsr_world) {
        for (name, state) in self.iter() {
            // The system may have been removed since.
            let _ = set_system_state(world, name, state);
        }
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.names.allocated_bytes() + self.states.allocated_bytes()
    }
}
