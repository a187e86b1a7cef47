//! Running the systems that are due.

use std::time::{Duration, Instant};

use super::routine::{Halt, Routine};
use super::schedule::NEVER;
use super::{IN_ORDER, Lineage, PARALLEL, Pass, Stage, System};
use crate::error::{Error, Quoted, Result, Why, callback_result};
use crate::query::Progress;
use crate::world::{LINKS, State};

impl System {
    /// Finds out whether anything can match, and keeps the matches if they have settled.
    fn replan(&mut self, state: &State, lineage: &Lineage, now: u64) {
        let (terms, plan) = (self.query.terms(), &mut self.plan);
        plan.idle = terms.iter().any(|&term| lineage.lacks(state, term, self.phase));
        plan.pass.has_children = !plan.idle && lineage.has_children(state, terms, self.phase);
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
        let plan = &mut self.plan;
        (plan.pass.spans, plan.pass.span_count) = match plan.has_spans {
            true => (plan.spans.start(), plan.spans.len()),
            false => (std::ptr::null(), 0),
        };
        plan.holds_at = if plan.has_spans || !can_keep { now } else { NEVER };
    }

    fn keep_spans(&mut self, state: &State) -> Result {
        let mut progress = Progress::by_index(state);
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

/// One update.
struct Frame {
    delta_time: f32,
    /// Systems with a higher serial were added during it.
    newest: u64,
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
        let schedule = self.schedule();
        let frame = Frame { delta_time, newest: schedule.last_serial };
        (schedule.updating, schedule.next) = (true, 0);
        let outcome = self.world.sort_all().and_then(|()| self.run_due(&frame, why));
        let schedule = self.schedule();
        // After a failure, the systems that lost their turn get this time at their next.
        for position in schedule.next..schedule.in_order.len() {
            let slot = schedule.in_order[position];
            let system = schedule.at_mut(slot);
            if !system.paused && system.serial <= frame.newest {
                system.timer.wait(delta_time.into());
                schedule.break_routine(slot);
            }
        }
        (schedule.updating, schedule.next) = (false, 0);
        outcome
    }

    fn run_due(&mut self, frame: &Frame, why: &mut Why) -> Result {
        loop {
            let (slot, outcome) = match self.run_routines(frame.delta_time) {
                Halt::Finished => return Ok(()),
                Halt::After(slot, outcome) => (slot, self.wind_up(slot, outcome)),
                Halt::Before(slot) => (slot, self.take_turn(slot, frame)),
            };
            match outcome {
                Ok(()) => self.stop_running(slot),
                Err(error) => return Err(self.explain(slot, error, why)),
            }
        }
    }

    /// A turn that is not routine. If the system runs, it is left marked as running.
    fn take_turn(&mut self, slot: u32, frame: &Frame) -> Result {
        let schedule = self.schedule();
        let (profiling, run_count) = (schedule.profiling, schedule.run_count(slot));
        let system = schedule.at_mut(slot);
        if system.paused || system.serial > frame.newest {
            return Ok(());
        }
        let Some(delta_time) =
            system.timer.advance(frame.delta_time.into(), system.interval.into())
        else {
            return Ok(());
        };
        if system.flags & IN_ORDER != 0 {
            // Earlier systems of this update may have added values out of order.
            let followed = system.terms()[0].type_id;
            self.world.sort_if_dirty(followed)?;
        }
        let (state, schedule, lineage) = self.parts();
        let system = schedule.at_mut(slot);
        let now = state.changes + lineage.changes;
        if system.plan.holds_at != now {
            system.replan(state, lineage, now);
        }
        let (callbacks, flags, idle) = (system.callbacks, system.flags, system.plan.idle);
        if flags & IN_ORDER != 0 && !idle {
            system.plan.pass.order = system.terms()[0].type_id;
            state.pin_order(system.plan.pass.order)?;
        }
        system.running = !idle;
        if profiling {
            system.last_time = Duration::ZERO;
        }
        let pass = Pass { start: Progress::by_index(state), delta_time, ..system.plan.pass };
        let is_plain = system.interval == 0.0 && flags & (PARALLEL | IN_ORDER) == 0 && !profiling;
        let holds_at = if is_plain { system.plan.holds_at } else { NEVER };
        schedule.routines[slot as usize] =
            Routine::of(system, holds_at, run_count + u64::from(!idle));
        if idle {
            return Ok(());
        }
        let started = profiling.then(Instant::now);
        let outcome = if flags & PARALLEL != 0 {
            self.run_parallel(&pass, callbacks.run, callbacks.user, &mut Default::default())
        } else {
            self.schedule().in_system = true;
            // SAFETY: the system's own callback, and a running system keeps what the pass points at.
            let status = self.world.call_out(|| unsafe { (callbacks.run)(&pass, callbacks.user) });
            self.schedule().in_system = false;
            self.wind_up(slot, callback_result(status))
        };
        if let Some(started) = started {
            let system = self.schedule().at_mut(slot);
            system.last_time = started.elapsed();
            system.total_time += system.last_time;
        }
        outcome
    }

    /// What follows a system's return: its commands are applied, or discarded if it failed.
    fn wind_up(&mut self, slot: u32, outcome: Result) -> Result {
        if self.world.gate().is_frozen() {
            // Other threads may still be reading, so the world must not be touched.
            self.schedule().stranded = Some(slot);
            return Err(Error::Busy);
        }
        let Pass { order, commands, .. } = self.schedule().at(slot).plan.pass;
        if order != LINKS {
            self.world.unpin_order(order)?;
        }
        // SAFETY: the systems' buffer lives as long as the world.
        let commands = unsafe { &*commands };
        let outcome = self.settle(commands, outcome, &mut Default::default());
        commands.used.set(false);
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
    pub(super) fn finish_stranded(&mut self) {
        if let Some(slot) = self.schedule().stranded.take() {
            // The update has reported the failure.
            let _ = self.wind_up(slot, Err(Error::Busy));
            self.stop_running(slot);
        }
    }
}
