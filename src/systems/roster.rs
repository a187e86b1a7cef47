//! Adding and removing systems.

use std::io::Write;
use std::time::Duration;

use super::schedule::{NEVER, Plan};
use super::{Callbacks, IN_ORDER, PARALLEL, Pass, PassFn, REGISTERED, Stage, System, Timer};
use crate::error::{Error, Quoted, Result, Why, callback_result, require};
use crate::memory::Buf;
use crate::query::{Query, Term};
use crate::world::{MAX_NAME_LEN, State};

/// The name and execution order of each phase, the first of which is number 1.
const PHASES: [(&str, i32); 5] = [
    ("PreUpdate", -1000),
    ("Update", 0),
    ("LateUpdate", 1000),
    ("Render", 2000),
    ("LateRender", 3000),
];
const SUFFIX_ROOM: usize = 32;

pub(crate) struct SystemSpec<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) terms: &'a [Term],
    pub(crate) order: i32,
    pub(crate) interval: f32,
    pub(crate) flags: u32,
    pub(crate) phase: u32,
    pub(crate) key: usize,
    pub(crate) initialize: Option<PassFn>,
    pub(crate) callbacks: Callbacks,
}

impl SystemSpec<'_> {
    fn check(&self, state: &State, why: &mut Why) -> Result {
        let lead = self.terms.first().filter(|term| term.is_required());
        let is_packed = |term: &Term| state.packed_storage(term.type_id).is_ok();
        let is_own_type = |term: &Term| state.checked_type(term.type_id).is_ok();
        let (error, problem) = if self.name.is_empty() && self.phase == 0 {
            (Error::InvalidArgument, "it needs a name")
        } else if !(self.interval.is_finite() && self.interval >= 0.0) {
            (Error::InvalidArgument, "its interval must be finite and not negative")
        } else if self.flags & !(PARALLEL | IN_ORDER | REGISTERED) != 0 {
            (Error::InvalidArgument, "it has an unknown flag")
        } else if self.phase as usize > PHASES.len() {
            (Error::InvalidArgument, "it has an unknown phase")
        } else if self.phase != 0 && !lead.is_some_and(is_own_type) {
            (Error::InvalidArgument, "a default system's first term must require its type")
        } else if self.flags & PARALLEL != 0 && self.terms.is_empty() {
            (Error::InvalidArgument, "a parallel system needs terms")
        } else if self.flags & (PARALLEL | IN_ORDER) == PARALLEL | IN_ORDER {
            (Error::InvalidArgument, "it cannot run both in parallel and in order")
        } else if self.flags & IN_ORDER != 0 && !lead.is_some_and(is_packed) {
            (Error::WrongLayout, "to run in order, its first term must require a packed type")
        } else {
            return Ok(());
        };
        Err(why.because(error, format_args!("system {}: {problem}", Quoted(self.name))))
    }
}

impl Stage<'_> {
    /// After a failure, the callbacks' user data is still the caller's.
    pub(crate) fn add_system(&mut self, spec: &SystemSpec, why: &mut Why) -> Result {
        spec.check(&self.world, why)?;
        if self.schedule().closed {
            // A destructor may be the first to use a type that has default systems.
            require(spec.phase != 0, Error::Busy)?;
            self.release(spec.callbacks.release, spec.callbacks.user);
            return Ok(());
        }
        if spec.phase != 0
            && let Some(slot) = self.parts().2.default_system(spec.terms[0].type_id, spec.phase)
        {
            return self.add_standby(slot, spec.callbacks);
        }
        let system = self.build_system(spec)?;
        let (_, schedule, lineage) = self.parts();
        lineage.reserve_default()?;
        let slot = schedule.insert(system).map_err(|error| match error {
            Error::DuplicateName => {
                why.because(error, format_args!("there is already a system {}", Quoted(spec.name)))
            }
            _ => error,
        })?;
        if spec.phase != 0 {
            lineage.add_default(spec.terms[0].type_id, spec.phase, slot);
        }
        spec.initialize.map_or(Ok(()), |initialize| self.initialize(slot, initialize))
    }

    fn build_system(&mut self, spec: &SystemSpec) -> Result<System> {
        let mut name = match spec.name {
            [] => self.default_name(spec.terms[0].type_id, spec.phase)?,
            name => Buf::from_slice(self.world.heap(), name)?,
        };
        name.push(0)?;
        let phase_order = spec.phase.checked_sub(1).map_or(0, |phase| PHASES[phase as usize].1);
        let (commands, query) = (self.system_commands()?, Query::new(&mut self.world, spec.terms)?);
        let whole = Pass::over(&self.world, query.terms());
        let plan = Plan {
            holds_at: NEVER,
            idle: false,
            has_spans: false,
            spans: Buf::new(self.world.heap()),
            pass: Pass { commands, system: name.start(), phase: spec.phase, ..whole },
        };
        Ok(System {
            callbacks: spec.callbacks,
            paused: false,
            timer: Timer::default(),
            interval: spec.interval,
            order: spec.order.saturating_add(phase_order),
            flags: spec.flags,
            phase: spec.phase,
            key: spec.key,
            last_time: Duration::ZERO,
            total_time: Duration::ZERO,
            serial: self.schedule().last_serial + 1,
            running: false,
            removed: false,
            name,
            query,
            plan,
            standbys: Buf::new(self.world.heap()),
        })
    }

    /// `Type::Update`, with a number after it if two types are spelt alike.
    fn default_name(&mut self, type_id: u32, phase: u32) -> Result<Buf<u8>> {
        let (state, schedule, _) = self.parts();
        let label = state.info(type_id).label();
        let label = &label[..label.len().min(MAX_NAME_LEN - SUFFIX_ROOM)];
        let mut name = Buf::from_slice(state.heap(), label)?;
        name.extend(b"::")?;
        name.extend(PHASES[phase as usize - 1].0.as_bytes())?;
        let (stem, mut number) = (name.len(), type_id);
        while schedule.find(&name).is_ok() {
            let mut suffix = std::io::Cursor::new([0; SUFFIX_ROOM]);
            write!(suffix, "#{number}").expect("a number fits");
            name.truncate(stem);
            name.extend(&suffix.get_ref()[..suffix.position() as usize])?;
            number += 1;
        }
        Ok(name)
    }

    fn add_standby(&mut self, slot: u32, callbacks: Callbacks) -> Result {
        let system = self.schedule().at_mut(slot);
        let is_new = |known: &Callbacks| known.module != callbacks.module;
        if is_new(&system.callbacks) && system.standbys.iter().all(is_new) {
            return system.standbys.push(callbacks);
        }
        self.release(callbacks.release, callbacks.user);
        Ok(())
    }

    fn initialize(&mut self, slot: u32, initialize: PassFn) -> Result {
        let (state, schedule, lineage) = self.parts();
        let system = schedule.at_mut(slot);
        system.running = true;
        let mut pass = Pass { commands: std::ptr::null(), ..system.plan.pass };
        pass.has_children = lineage.has_children(state, system.terms(), system.phase);
        let user = system.callbacks.user;
        // SAFETY: the system's own callback, and a running system keeps its name and terms.
        let outcome = callback_result(self.world.call_out(|| unsafe { initialize(&pass, user) }));
        let system = self.schedule().at_mut(slot);
        if outcome.is_err() {
            system.callbacks.release = None;
            if !system.removed {
                self.remove_slot(slot);
            }
        }
        self.stop_running(slot);
        outcome
    }

    pub(crate) fn remove_system(&mut self, name: &[u8]) -> Result {
        self.schedule().find(name).map(|slot| self.remove_slot(slot))
    }

    fn remove_slot(&mut self, slot: u32) {
        let (_, schedule, lineage) = self.parts();
        schedule.unlist(slot);
        // The count makes an update look up from its routine when the present system returns.
        lineage.changes += 1;
        schedule.at_mut(slot).running |= schedule.in_routine == slot;
        let system = schedule.at(slot);
        if system.phase != 0 {
            lineage.remove_default(system.terms()[0].type_id, system.phase);
        }
        if !system.running {
            self.release_slot(slot);
        }
    }

    /// Removes the chosen systems, the last in execution order first.
    pub(super) fn remove_systems(&mut self, chosen: impl Fn(&System) -> bool) {
        // A release callback may add and remove others.
        loop {
            let schedule = self.schedule();
            let found = schedule.in_order.iter().rfind(|&&slot| chosen(schedule.at(slot)));
            let Some(&slot) = found else { return };
            self.remove_slot(slot);
        }
    }

    pub(super) fn stop_running(&mut self, slot: u32) {
        let system = self.schedule().at_mut(slot);
        system.running = false;
        if system.removed {
            self.release_slot(slot);
        }
    }

    #[cold]
    fn release_slot(&mut self, slot: u32) {
        let system = self.schedule().vacate(slot);
        for version in system.standbys.iter().chain([&system.callbacks]) {
            self.release(version.release, version.user);
        }
    }

    /// Takes `module`'s version out of every default system that has another.
    pub(super) fn hand_over_defaults(&mut self, module: usize) {
        let mut position = 0;
        while let Some(&slot) = self.schedule().in_order.get(position) {
            let system = self.schedule().at_mut(slot);
            if system.callbacks.module == module && !system.standbys.is_empty() {
                std::mem::swap(&mut system.callbacks, &mut system.standbys[0]);
            }
            position += 1;
            if let Some(found) = system.standbys.iter().position(|it| it.module == module) {
                let Callbacks { release, user, .. } = system.standbys.remove(found);
                self.release(release, user);
                if release.is_some() {
                    // It may have changed the list.
                    position = 0;
                }
            }
        }
    }
}
