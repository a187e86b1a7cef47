//! Running the systems that are due.

use std::ffi::c_void;
use std::time::Instant;

use super::{Commands, IN_ORDER, Lineage, PARALLEL, Pass, PassFn, Stage, System};
use crate::error::{Error, Quoted, Result, Why, callback_result};
use crate::query::Progress;
use crate::world::{LINKS, State};

impl System {
    /// Finds out whether anything can match, and keeps the matches if they have settled.
    #[inline(never)]
    fn replan(&mut self, state: &State, lineage: &Lineage, now: u64) {
        let (terms, plan) = (self.query.terms(), &mut self.plan);
        plan.idle = terms.iter().any(|&term| lineage.lacks(state, term, self.phase));
        plan.has_children = !plan.idle && lineage.has_children(state, terms, self.phase);
        let can_keep = !plan.idle
            && self.flags & (PARALLEL | IN_ORDER) == 0
            && terms.iter().any(|term| term.is_required());
        plan.has_spans = can_keep && plan.has_spans && self.query.has_current_matches(state);
        if can_keep && !plan.has_spans {
            self.query.refresh(state);
            // Without the memory, the system matches as it goes.
            self.plan.has_spans =
                self.query.has_current_matches(state) && self.keep_spans(state).is_ok();
        }
        self.plan.holds_at = (self.plan.has_spans || !can_keep).then_some(now);
    }

    #[inline(always)]
    pub(super) fn pass(&self, state: &State, delta_time: f32) -> Pass {
        let mut pass = Pass::over(state, self.terms());
        (pass.system, pass.delta_time, pass.phase) =
            (self.terminated_name(), delta_time, self.phase);
        pass.has_children = self.plan.has_children;
        if self.plan.has_spans {
            (pass.spans, pass.span_count) = (self.plan.spans.start(), self.plan.spans.len());
        }
        pass
    }

    fn keep_spans(&mut self, state: &State) -> Result {
        let mut progress = Progress::begin(state, &[], LINKS)?;
        self.plan.spans.clear();
        let mut number = 0;
        while let Ok((spans, count)) = self.query.kept_batch(number, &mut progress) {
            // SAFETY: a kept batch has that many spans.
            self.plan.spans.extend(unsafe { std::slice::from_raw_parts(spans, count) })?;
            number += 1;
        }
        Ok(())
    }
}

impl Stage<'_> {
    pub(crate) fn update(&mut self, delta_time: f32, why: &mut Why) -> Result {
        if !(delta_time.is_finite() && delta_time >= 0.0) {
            let problem = format_args!("dt is {delta_time}: it must be finite and not negative");
            return Err(why.because(Error::InvalidArgument, problem));
        }
        if self.world.gate().is_in_callback() {
            let problem = format_args!("an update cannot start inside a system or a hook");
            return Err(why.because(Error::Busy, problem));
        }
        let commands = self.system_commands()?;
        let schedule = self.schedule();
        let newest = schedule.last_serial;
        (schedule.updating, schedule.next) = (true, 0);
        let seconds = f64::from(delta_time);
        let outcome =
            self.world.sort_all().and_then(|()| self.run_due(seconds, newest, commands, why));
        let schedule = self.schedule();
        // After a failure, the systems that lost their turn get this time at their next.
        for position in schedule.next..schedule.in_order.len() {
            let system = schedule.at_mut(schedule.in_order[position]);
            if !system.paused && system.serial <= newest {
                system.timer.wait(seconds);
            }
        }
        (schedule.updating, schedule.next) = (false, 0);
        outcome
    }

    fn run_due(
        &mut self,
        seconds: f64,
        newest: u64,
        commands: *const Commands,
        why: &mut Why,
    ) -> Result {
        loop {
            let (state, schedule, lineage) = self.parts();
            let Some(&slot) = schedule.in_order.get(schedule.next) else { return Ok(()) };
            schedule.next += 1;
            let profiling = schedule.profiling;
            let system = schedule.at_mut(slot);
            if system.paused || system.serial > newest {
                continue;
            }
            let Some(delta_time) = system.timer.advance(seconds, system.interval.into()) else {
                continue;
            };
            let now = state.changes + lineage.changes;
            if system.plan.holds_at != Some(now) {
                system.replan(state, lineage, now);
            }
            if system.plan.idle {
                system.last_time = Default::default();
                continue;
            }
            let mut pass = system.pass(state, delta_time);
            pass.commands = commands;
            (system.running, system.run_count) = (true, system.run_count + 1);
            let (run, user, flags) = (system.callbacks.run, system.callbacks.user, system.flags);
            let outcome = if flags & (PARALLEL | IN_ORDER) == 0 && !profiling {
                self.call(slot, run, &pass, user)
            } else {
                self.call_with_options(slot, &mut pass)
            };
            if let Err(error) = outcome {
                return Err(self.explain(slot, error, why));
            }
            self.stop_running(slot);
        }
    }

    /// Runs a system on this thread, and then its commands.
    #[inline(always)]
    fn call(&mut self, slot: u32, run: PassFn, pass: &Pass, user: *mut c_void) -> Result {
        self.schedule().in_system = true;
        // SAFETY: the system's own callback, and a running system keeps what the pass points at.
        let outcome = callback_result(self.world.call_out(|| unsafe { run(pass, user) }));
        self.schedule().in_system = false;
        if self.world.gate().is_frozen() {
            // Other threads may still be reading, so the world must not be touched.
            self.schedule().stranded = Some(slot);
            return Err(Error::Busy);
        }
        if pass.order != LINKS {
            self.world.unpin_order(pass.order)?;
        }
        // SAFETY: the systems' buffer lives as long as the world.
        let commands = unsafe { &*pass.commands };
        if commands.is_blank() {
            outcome
        } else {
            self.settle(commands, outcome, &mut Default::default())
        }
    }

    #[inline(never)]
    fn call_with_options(&mut self, slot: u32, pass: &mut Pass) -> Result {
        let schedule = self.schedule();
        let started = schedule.profiling.then(Instant::now);
        let system = schedule.at(slot);
        let (run, user, flags) = (system.callbacks.run, system.callbacks.user, system.flags);
        if flags & IN_ORDER != 0 {
            pass.order = system.terms()[0].type_id;
            self.world.pin_order(pass.order)?;
        }
        let outcome = match flags & PARALLEL {
            0 => self.call(slot, run, pass, user),
            _ => self.run_parallel(pass, run, user, &mut Default::default()),
        };
        if let Some(started) = started {
            let system = self.schedule().at_mut(slot);
            system.last_time = started.elapsed();
            system.total_time += system.last_time;
        }
        outcome
    }

    #[cold]
    fn explain(&mut self, slot: u32, error: Error, why: &mut Why) -> Error {
        let stranded = self.schedule().stranded.is_some();
        let name = Quoted(self.schedule().at(slot).name());
        let problem = match error {
            _ if stranded => "returned with a parallel section open",
            Error::OutOfMemory => "ran out of memory",
            _ => "failed",
        };
        why.because(error, format_args!("system {name} {problem}"));
        if !stranded {
            self.stop_running(slot);
        }
        error
    }

    /// Does what was put off when a system returned with its parallel section open.
    pub(super) fn finish_stranded(&mut self) -> Result {
        let Some(slot) = self.schedule().stranded.take() else { return Ok(()) };
        let system = self.schedule().at(slot);
        if system.flags & IN_ORDER != 0 {
            let lead = system.terms()[0].type_id;
            self.world.unpin_order(lead)?;
        }
        let commands = self.system_commands()?;
        // SAFETY: the systems' buffer lives as long as the world.
        let cleared = self.world.call_out(|| unsafe { &*commands }.clear());
        self.stop_running(slot);
        cleared
    }
}
