//! Adding and removing systems.

use std::io::Write;
use std::time::Duration;

use super::children::default_key;
use super::systems::{NEVER, Outlook};
use super::{Callbacks, Pass, PassFn, Scheduler, System, SystemFlags, Timer};
use crate::base::{Buf, Callback, Error, Quoted, Result, Why, callback_result, require};
use crate::edit::State;
use crate::query::Term;
use crate::schema::MAX_NAME_LEN;
use crate::store::Store;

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
    pub(crate) flags: SystemFlags,
    pub(crate) phase: u32,
    pub(crate) key: usize,
    pub(crate) initialize: Option<Callback<PassFn>>,
    pub(crate) callbacks: Callbacks,
}

impl SystemSpec<'_> {
    fn check(&self, store: &Store, why: &mut Why) -> Result {
        let lead = self.terms.first().filter(|term| term.is_required());
        let is_packed = |term: &Term| store.packed_column(term.type_id).is_ok();
        let is_own_type = |term: &Term| store.checked_column(term.type_id).is_ok();
        let (error, problem) = if self.name.is_empty() && self.phase == 0 {
            (Error::InvalidArgument, "it needs a name")
        } else if !(self.interval.is_finite() && self.interval >= 0.0) {
            (Error::InvalidArgument, "its interval must be finite and not negative")
        } else if !SystemFlags::all().contains(self.flags) {
            (Error::InvalidArgument, "it has an unknown flag")
        } else if self.phase as usize > PHASES.len() {
            (Error::InvalidArgument, "it has an unknown phase")
        } else if self.phase != 0 && !lead.is_some_and(is_own_type) {
            (Error::InvalidArgument, "a default system's first term must require its type")
        } else if self.flags.contains(SystemFlags::PARALLEL) && self.terms.is_empty() {
            (Error::InvalidArgument, "a parallel system needs terms")
        } else if self.flags.contains(SystemFlags::PARALLEL | SystemFlags::IN_ORDER) {
            (Error::InvalidArgument, "it cannot run both in parallel and in order")
        } else if self.flags.contains(SystemFlags::IN_ORDER) && !lead.is_some_and(is_packed) {
            (Error::WrongLayout, "to run in order, its first term must require a packed type")
        } else {
            return Ok(());
        };
        Err(why.because(error, format_args!("system {}: {problem}", Quoted(self.name))))
    }
}

fn name_in_use(name: &[u8], why: &mut Why) -> Error {
    why.because(Error::DuplicateName, format_args!("there is already a system {}", Quoted(name)))
}

impl Scheduler<'_> {
    /// After a failure, the callbacks' user data is still the caller's.
    pub(crate) fn add_system(&mut self, spec: SystemSpec, why: &mut Why) -> Result {
        // Its readers, and those that it makes as it starts, are the simulation's.
        let in_system = self.editor().store().set_in_system(true);
        let added = self.check_and_add(spec, why);
        self.editor().store().set_in_system(in_system);
        added.inspect_err(|_| self.editor().store().sweep_readers())
    }

    fn check_and_add(&mut self, spec: SystemSpec, why: &mut Why) -> Result {
        spec.check(self, why)?;
        if self.schedule.closed {
            // A destructor may be the first to use a type that has default systems.
            require(spec.phase != 0, Error::Busy)?;
            self.release(spec.callbacks.release);
            return Ok(());
        }
        let existing = |this: &Self| {
            this.schedule
                .defaults()
                .get(default_key(spec.terms.first()?.type_id, spec.phase))
                .copied()
        };
        if let Some(slot) =
            existing(self).filter(|&slot| spec.phase != 0 && self.schedule.at(slot).dormant)
        {
            return self.revive(slot, spec, why);
        }
        // Those that were due first run first.
        self.wake_systems();
        if let Some(slot) = existing(self).filter(|_| spec.phase != 0) {
            return self.add_standby(slot, spec.callbacks);
        }
        let (name, initialize, is_default) = (spec.name, spec.initialize, spec.phase != 0);
        let system = self.build_system(spec, None)?;
        require(self.schedule.find(system.name()).is_err(), Error::DuplicateName)
            .map_err(|_| name_in_use(name, why))?;
        self.schedule.make_room(is_default)?;
        let slot = self.schedule.insert(system);
        if is_default {
            // Its base types' systems leave its type out from now on.
            self.editor().store().note_change();
        }
        initialize.map_or(Ok(()), |initialize| self.initialize(slot, initialize))
    }

    /// Adds a default system in place of a dormant one, whose pause and standbys it takes over.
    #[cold]
    fn revive(&mut self, old: u32, spec: SystemSpec, why: &mut Why) -> Result {
        let (name, initialize) = (spec.name, spec.initialize);
        let mut system = self.build_system(spec, Some(old))?;
        if self.schedule.find(system.name()).is_ok_and(|slot| slot != old) {
            return Err(name_in_use(name, why));
        }
        self.schedule.make_room(true)?;
        self.schedule.unlist(old);
        self.wake_systems();
        let replaced = self.schedule.at_mut(old);
        system.runs_while_paused = replaced.runs_while_paused;
        (system.paused, system.standbys) = (replaced.paused, replaced.standbys.take());
        system.first_serial = replaced.first_serial;
        system.serial = self.schedule.last_serial + 1;
        let slot = self.schedule.insert(system);
        self.editor().store().note_change();
        // Its release callback may do anything, the removal of the new one included.
        self.schedule.at_mut(slot).running = true;
        self.release_slot(old);
        match initialize.filter(|_| !self.schedule.at(slot).removed) {
            Some(initialize) => self.initialize(slot, initialize),
            None => {
                self.stop_running(slot);
                Ok(())
            }
        }
    }

    /// `replaced` is the slot of a system whose name it may take.
    fn build_system(&mut self, spec: SystemSpec, replaced: Option<u32>) -> Result<System> {
        let name = match spec.name {
            [] => Buf::terminated(
                self.heap(),
                &self.default_name(spec.terms[0].type_id, spec.phase, replaced)?,
            )?,
            name => Buf::terminated(self.heap(), name)?,
        };
        let phase_order = spec.phase.checked_sub(1).map_or(0, |phase| PHASES[phase as usize].1);
        let (terms, subscription) = self.editor().bind_terms(spec.terms)?;
        let commands = self.system_commands()?;
        let (commands, whole) = (&raw const *commands, Pass::over(self, &terms));
        let outlook = Outlook {
            holds_at: NEVER,
            idle: false,
            pass: Pass { commands, system: name.start(), phase: spec.phase, ..whole },
        };
        Ok(System {
            callbacks: spec.callbacks,
            paused: false,
            runs_while_paused: false,
            timer: Timer::default(),
            interval: spec.interval,
            order: spec.order.saturating_add(phase_order),
            flags: spec.flags,
            phase: spec.phase,
            key: spec.key,
            last_time: Duration::ZERO,
            total_time: Duration::ZERO,
            serial: self.schedule.last_serial + 1,
            first_serial: self.schedule.last_serial + 1,
            running: false,
            removed: false,
            dormant: false,
            name,
            terms,
            subscription,
            outlook,
            standbys: Buf::new(self.heap()),
        })
    }

    /// `Type::Update`, with a number after it if two types are spelt alike.
    fn default_name(&self, type_id: u32, phase: u32, replaced: Option<u32>) -> Result<Buf<u8>> {
        let label = self.info(type_id).label();
        let label = &label[..label.len().min(MAX_NAME_LEN - SUFFIX_ROOM)];
        let mut name = Buf::from_slice(self.heap(), label)?;
        name.extend(b"::")?;
        name.extend(PHASES[phase as usize - 1].0.as_bytes())?;
        let (stem, mut number) = (name.len(), type_id);
        while self.schedule.find(&name).is_ok_and(|slot| Some(slot) != replaced) {
            let mut suffix = std::io::Cursor::new([0; SUFFIX_ROOM]);
            write!(suffix, "#{number}").expect("a number fits");
            name.truncate(stem);
            name.extend(&suffix.get_ref()[..suffix.position() as usize])?;
            number += 1;
        }
        Ok(name)
    }

    fn add_standby(&mut self, slot: u32, callbacks: Callbacks) -> Result {
        let system = self.schedule.at_mut(slot);
        let is_new = |known: &Callbacks| known.module != callbacks.module;
        if is_new(&system.callbacks) && system.standbys.iter().all(is_new) {
            return system.standbys.push(callbacks);
        }
        self.release(callbacks.release);
        Ok(())
    }

    fn initialize(&mut self, slot: u32, initialize: Callback<PassFn>) -> Result {
        self.schedule.at_mut(slot).running = true;
        let system = self.schedule.at(slot);
        let has_children = self.children().exist(system.terms(), system.phase);
        let pass = Pass { commands: std::ptr::null(), has_children, ..system.outlook.pass };
        let outcome = callback_result(self.call_out(|| initialize.call(&pass)));
        let system = self.schedule.at_mut(slot);
        if outcome.is_err() {
            system.callbacks.release = Default::default();
            if !system.removed {
                self.remove_slot(slot);
            }
        }
        self.stop_running(slot);
        outcome
    }

    pub(crate) fn remove_system(&mut self, name: &[u8]) -> Result {
        self.schedule.find(name).map(|slot| self.remove_slot(slot))
    }

    fn remove_slot(&mut self, slot: u32) {
        self.schedule.unlist(slot);
        // That ends a series of cached dispatches when the present system returns.
        self.editor().store().note_change();
        if !self.schedule.at(slot).running {
            self.release_slot(slot);
        }
    }

    /// Removes the chosen systems, the last in execution order first.
    pub(super) fn remove_systems(&mut self, chosen: impl Fn(&State, &System) -> bool) {
        let (mut end, mut newest) = (usize::MAX, 0);
        loop {
            let schedule = &self.schedule;
            // A release callback may add and remove others. Removals move the rest forward.
            if std::mem::replace(&mut newest, schedule.last_serial) != newest {
                end = usize::MAX;
            }
            let earlier = &schedule.in_order[..end.min(schedule.in_order.len())];
            let Some(position) = earlier.iter().rposition(|&slot| chosen(self, schedule.at(slot)))
            else {
                return;
            };
            end = position;
            self.remove_slot(earlier[position]);
        }
    }

    pub(super) fn stop_running(&mut self, slot: u32) {
        let system = self.schedule.at_mut(slot);
        system.running = false;
        if system.removed {
            self.release_slot(slot);
        }
    }

    #[cold]
    fn release_slot(&mut self, slot: u32) {
        let mut system = self.schedule.vacate(slot);
        if system.subscription.take().is_some() {
            self.editor().store().sweep_readers();
        }
        for version in system.standbys.iter_mut().chain([&mut system.callbacks]) {
            self.release(std::mem::take(&mut version.release));
        }
    }

    /// Takes `module`'s version out of every default system that has another.
    pub(super) fn hand_over_defaults(&mut self, module: usize) {
        let mut position = 0;
        while let Some(&slot) = self.schedule.in_order.get(position) {
            let system = self.schedule.changed(slot);
            if system.callbacks.module == module && !system.standbys.is_empty() {
                std::mem::swap(&mut system.callbacks, &mut system.standbys[0]);
            }
            position += 1;
            if let Some(found) = system.standbys.iter().position(|it| it.module == module) {
                let release = system.standbys.remove(found).release;
                if release.is_some() {
                    // It may change the list.
                    position = 0;
                }
                self.release(release);
            }
        }
    }
}
