//! Running the systems that are due.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::systems::NEVER;
use super::{Pass, PassFn, Scheduler, Simulation, System, SystemFlags};
use crate::base::{Callback, Error, Quoted, Result, Why, callback_result};
use crate::query::{Loan, Progress, Span, Term};

/// A cached dispatch: all that a turn needs of a system that runs every time, in a world whose
/// structure has not changed since its last. The middle is laid out as in a `Pass`, to copy fast.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Dispatch {
    /// As in the system's outlook. Whatever else makes its next turn unusual must reset this.
    pub(super) holds_at: u64,
    /// Nothing while the system is idle.
    run: Option<Callback<PassFn>>,
    name: *const u8,
    terms: *const Term,
    term_count: usize,
    spans: *const Span,
    span_count: usize,
    pub(super) run_count: u64,
    phase: u32,
    has_children: bool,
}

impl Dispatch {
    pub(super) fn of(system: &System, holds_at: u64, run_count: u64) -> Self {
        let Pass {
            system: name, terms, term_count, spans, span_count, phase, has_children, ..
        } = system.outlook.pass;
        let run = (!system.outlook.idle).then_some(system.callbacks.run);
        Self {
            holds_at,
            run,
            name,
            terms,
            term_count,
            spans,
            span_count,
            run_count,
            phase,
            has_children,
        }
    }

    #[inline(always)]
    fn fill(&self, pass: &mut Pass) {
        (pass.system, pass.phase, pass.has_children) = (self.name, self.phase, self.has_children);
        (pass.terms, pass.term_count) = (self.terms, self.term_count);
        (pass.spans, pass.span_count) = (self.spans, self.span_count);
    }
}

/// A callback reads at once what `fill` wrote, which stalls if a write spans two cache lines.
/// cbindgen:ignore
#[repr(align(64))]
struct Aligned(Pass);

/// Why a series of cached dispatches ended.
enum Halt {
    Finished,
    /// The system's turn has come, and its dispatch does not hold.
    Before(u32),
    /// It has run, and did more than write to components.
    After(u32, Result),
}

pub(crate) const ALL_ORDERS: RangeInclusive<i32> = i32::MIN..=i32::MAX;

/// One update.
struct Update {
    delta_time: f32,
    /// Systems with a higher serial were added during it.
    newest: u64,
    orders: RangeInclusive<i32>,
    /// The fixed steps that it has yet to run.
    steps: u32,
    is_paused: bool,
}

impl Update {
    fn passes_for(&self, system: &System) -> bool {
        !system.paused
            && (!self.is_paused || system.runs_while_paused)
            && !system.dormant
            && system.serial <= self.newest
            && self.orders.contains(&system.order)
    }
}

impl Simulation {
    /// Finds out whether anything can match, and brings the kept matches up to date.
    fn look_ahead(&mut self, slot: u32) {
        let (system, children) = (self.schedule.at(slot), self.children());
        let idle = system.terms().iter().any(|&term| children.lacks(term, system.phase));
        let has_children = !idle && children.exist(system.terms(), system.phase);
        let can_keep = !idle
            && !system.flags.intersects(SystemFlags::PARALLEL | SystemFlags::IN_ORDER)
            && system.subscription.is_none()
            && system.terms().iter().any(|term| term.is_required());
        // Without kept matches, the system matches as it goes.
        let loan = match can_keep {
            // SAFETY: systems run one at a time, and this is between two.
            #[allow(unsafe_code)]
            true => unsafe { self.cache().lend_to_pass(self, system.terms()) },
            false => Loan::NONE,
        };
        let holds_at = if loan.is_some() || !can_keep { self.changes() } else { NEVER };
        let (outlook, Loan { spans, span_count, .. }) =
            (&mut self.schedule.at_mut(slot).outlook, loan);
        (outlook.holds_at, outlook.idle, outlook.pass.has_children) =
            (holds_at, idle, has_children);
        (outlook.pass.spans, outlook.pass.span_count) = (spans, span_count);
    }

    /// Whether the fixed systems are among these orders. They are all, or none, or it is refused.
    fn has_fixed_steps(&self, orders: &RangeInclusive<i32>, why: &mut Why) -> Result<bool> {
        let fixed = || self.schedule.systems().filter(|system| system.is_fixed());
        let is_inside = |system: &&System| orders.contains(&system.order);
        match (fixed().find(is_inside), fixed().find(|it| !is_inside(it))) {
            (Some(inside), Some(outside)) => {
                let (inside, outside) = (Quoted(inside.name()), Quoted(outside.name()));
                let problem = format_args!(
                    "the range has fixed system {inside} but not {outside}: they share one clock"
                );
                Err(why.because(Error::InvalidArgument, problem))
            }
            (None, None) => Ok(orders.contains(&0)),
            (inside, _) => Ok(inside.is_some()),
        }
    }

    /// Checks an update's arguments, lets its time go by, and finds where it starts and stops.
    fn begin_update(
        &mut self,
        delta_time: f32,
        orders: RangeInclusive<i32>,
        why: &mut Why,
    ) -> Result<Update> {
        let has_steps = self.schedule.clock.is_some() && self.has_fixed_steps(&orders, why)?;
        self.wake_systems();
        let schedule = &mut self.schedule;
        let is_paused = schedule.is_paused;
        if is_paused {
            schedule.forget_dispatches();
        }
        let clock = schedule.clock.as_mut().filter(|_| has_steps && !is_paused);
        let steps = clock.map_or(0, |clock| clock.advance(delta_time.into()));
        (schedule.updating, schedule.next) = (true, 0);
        if orders != ALL_ORDERS {
            let position = |is_before: &dyn Fn(i32) -> bool| {
                schedule.in_order.partition_point(|&slot| is_before(schedule.at(slot).order))
            };
            let (start, end) =
                (position(&|it| it < *orders.start()), position(&|it| it <= *orders.end()));
            schedule.next = start;
            // A series of cached dispatches then halts there.
            if let Some(&slot) = schedule.in_order.get(end) {
                schedule.changed(slot);
            }
        }
        Ok(Update { delta_time, newest: schedule.last_serial, orders, steps, is_paused })
    }
}

impl Scheduler<'_> {
    /// Runs the systems that are due, of those with one of these orders.
    pub(crate) fn update(
        &mut self,
        delta_time: f32,
        orders: RangeInclusive<i32>,
        why: &mut Why,
    ) -> Result {
        if orders.is_empty() {
            let problem = format_args!(
                "the first order, {}, is above the last, {}",
                orders.start(),
                orders.end()
            );
            return Err(why.because(Error::InvalidArgument, problem));
        }
        if !(delta_time.is_finite() && delta_time >= 0.0) {
            let problem = format_args!("dt is {delta_time}: it must be finite and not negative");
            return Err(why.because(Error::InvalidArgument, problem));
        }
        if self.cell().is_in_callback() || self.schedule.is_finishing() {
            let problem = format_args!("an update cannot start inside a system or a hook");
            return Err(why.because(Error::Busy, problem));
        }
        let mut update = self.begin_update(delta_time, orders, why)?;
        if self.schedule.trace.is_some() {
            self.trace(None);
        }
        let settled = self.settle_marks();
        self.editor().store().set_in_system(true);
        let sorted = settled
            .and_then(|()| self.editor().each_type(|editor, id| editor.sort_by_own_order(id)));
        let outcome = sorted.and_then(|()| self.run_due(&mut update, why));
        if self.schedule.stranded.is_none() {
            self.editor().store().set_in_system(false);
        }
        let schedule = &mut self.schedule;
        // After a failure, the systems that lost their turn get this time at their next.
        for position in schedule.next..schedule.in_order.len() {
            let slot = schedule.in_order[position];
            if update.passes_for(schedule.at(slot)) && !schedule.at(slot).is_fixed() {
                schedule.changed(slot).timer.wait(delta_time.into());
            }
        }
        (schedule.updating, schedule.next) = (false, 0);
        if schedule.after_update.is_empty() { outcome } else { self.finish_update(outcome, why) }
    }

    fn run_due(&mut self, update: &mut Update, why: &mut Why) -> Result {
        loop {
            let (slot, outcome) = match self.run_cached(update.delta_time) {
                Halt::Finished => break,
                Halt::After(slot, outcome) => {
                    self.schedule.at_mut(slot).running = true;
                    (slot, self.wind_up(slot, outcome))
                }
                Halt::Before(slot) if self.schedule.at(slot).order > *update.orders.end() => break,
                Halt::Before(slot) if self.schedule.at(slot).is_fixed() => {
                    self.run_steps(update, why)?;
                    continue;
                }
                Halt::Before(slot) => (slot, self.take_turn(slot, update, update.delta_time)),
            };
            self.end_turn(slot, outcome, why)?;
        }
        // The clock runs without fixed systems too.
        self.run_steps(update, why)
    }

    /// Runs each step that is left: every fixed system in turn.
    fn run_steps(&mut self, update: &mut Update, why: &mut Why) -> Result {
        for _ in 0..std::mem::take(&mut update.steps) {
            let (step, mut place) = (self.schedule.clock.get_or_insert_default().take_step(), None);
            while let Some(slot) = self.schedule.next_fixed(place) {
                place = Some(self.schedule.at(slot).place());
                let outcome = self.take_turn(slot, update, step);
                self.end_turn(slot, outcome, why)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn end_turn(&mut self, slot: u32, outcome: Result, why: &mut Why) -> Result {
        if self.schedule.trace.is_some() && outcome.is_ok() && self.schedule.at(slot).running {
            self.trace(Some(slot));
        }
        outcome.map(|()| self.stop_running(slot)).map_err(|error| self.explain(slot, error, why))
    }

    /// Takes turns by cached dispatch for as long as there are any.
    #[inline]
    fn run_cached(&mut self, delta_time: f32) -> Halt {
        let Some(&slot) = self.schedule.in_order.get(self.schedule.next) else {
            return Halt::Finished;
        };
        if self.schedule.dispatches[slot as usize].holds_at != self.changes() {
            self.schedule.next += 1;
            return Halt::Before(slot);
        }
        let commands = self.schedule.at(slot).outlook.pass.commands;
        let mut pass = Aligned(Pass { commands, delta_time, ..Pass::over(self, &[]) });
        self.schedule.in_system = true;
        let halt = self.as_one_callback(|scheduler| scheduler.reborrow().run_series(&mut pass.0));
        (self.schedule.in_system, self.schedule.dispatched) = (false, None);
        halt
    }

    #[inline(never)]
    fn run_series(mut self, pass: &mut Pass) -> Halt {
        // It goes up with anything that a dispatch, or the start of a pass, depends on.
        let stamp = |world: &Simulation| world.changes() + world.spawn_ticks().now();
        let (now, began) = (self.changes(), stamp(&self));
        let commands = self.system_commands().expect("it was made for the first system");
        loop {
            let schedule = &mut self.schedule;
            let (in_order, dispatches) = (&schedule.in_order[..], &mut schedule.dispatches[..]);
            // Idle systems are passed over without going back to the schedule for each.
            let (slot, dispatch, run) = loop {
                let Some(&slot) = in_order.get(schedule.next) else { return Halt::Finished };
                schedule.next += 1;
                let dispatch = &mut dispatches[slot as usize];
                if dispatch.holds_at != now {
                    return Halt::Before(slot);
                }
                if let Some(run) = dispatch.run {
                    break (slot, dispatch, run);
                }
            };
            dispatch.fill(pass);
            dispatch.run_count += 1;
            schedule.dispatched = Some(slot);
            let status = self.call_uncounted(|| run.call(pass));
            if status != 0 || !self.cell().is_open() || commands.is_used() || stamp(&self) != began
            {
                return Halt::After(slot, callback_result(status));
            }
        }
    }

    /// A turn in full. If the system runs, it is left marked as running.
    fn take_turn(&mut self, slot: u32, update: &Update, seconds: f32) -> Result {
        let system = self.schedule.at_mut(slot);
        if !update.passes_for(system) {
            return Ok(());
        }
        let Some(delta_time) = system.timer.advance(seconds.into(), system.interval.into()) else {
            return Ok(());
        };
        let flags = system.flags;
        let followed = flags.contains(SystemFlags::IN_ORDER).then(|| system.terms()[0].type_id);
        // Earlier systems of this update may have added values out of order.
        if let Some(id) = followed.filter(|&id| !self.column(id).packed().sort_state().0) {
            self.editor().sort_by_own_order(id)?;
        }
        if self.schedule.at(slot).outlook.holds_at != self.changes() {
            self.look_ahead(slot);
        }
        let idle = self.schedule.at(slot).outlook.idle;
        followed.filter(|_| !idle).map_or(Ok(()), |id| self.editor().store().pin_order(id))?;
        let (start, schedule) = (Progress::by_index(self), &mut self.schedule);
        let is_traced = schedule.trace.is_some();
        let (profiling, run_count) = (schedule.profiling, schedule.run_count(slot));
        let system = schedule.at_mut(slot);
        system.outlook.pass.order = followed.and_then(NonZeroU32::new);
        system.running = !idle;
        if profiling {
            system.last_time = Duration::ZERO;
        }
        let (pass, run) = (Pass { start, delta_time, ..system.outlook.pass }, system.callbacks.run);
        let is_plain = system.interval == 0.0
            && !flags
                .intersects(SystemFlags::PARALLEL | SystemFlags::IN_ORDER | SystemFlags::FIXED)
            && !profiling
            && !is_traced;
        let holds_at = if is_plain { system.outlook.holds_at } else { NEVER };
        schedule.dispatches[slot as usize] =
            Dispatch::of(system, holds_at, run_count + u64::from(!idle));
        if idle {
            return Ok(());
        }
        let started = profiling.then(Instant::now);
        let outcome = if flags.contains(SystemFlags::PARALLEL) {
            self.run_parallel(&pass, run, &mut Default::default())
        } else {
            self.schedule.in_system = true;
            let status = self.call_out(|| run.call(&pass));
            self.schedule.in_system = false;
            self.wind_up(slot, callback_result(status))
        };
        if let Some(started) = started {
            let system = self.schedule.at_mut(slot);
            system.last_time = started.elapsed();
            system.total_time += system.last_time;
        }
        outcome
    }

    /// What follows a system's return: its commands are applied, or discarded if it failed.
    fn wind_up(&mut self, slot: u32, outcome: Result) -> Result {
        if self.cell().is_frozen() {
            // Other threads may still be reading, so the world must not be touched.
            self.schedule.stranded = Some(slot);
            return Err(Error::Busy);
        }
        if let Some(order) = self.schedule.at(slot).outlook.pass.order {
            self.editor().store().unpin_order(order.get())?;
        }
        if !self.buffers.has_system_commands() {
            return outcome.and(self.settle_marks());
        }
        let commands = self.system_commands()?;
        let outcome = self.settle(&commands, outcome, &mut Default::default());
        commands.mark_unused();
        outcome.and(self.settle_marks())
    }

    /// Forgets which entities the readers have visited, and tells observers of deferred updates.
    #[inline(always)]
    fn settle_marks(&mut self) -> Result {
        if !self.has_unsettled_marks() {
            return Ok(());
        }
        self.editor().store().settle_marks();
        self.editor().announce_deferred_updates()
    }

    #[cold]
    fn explain(&mut self, slot: u32, error: Error, why: &mut Why) -> Error {
        let stranded = self.schedule.stranded.is_some();
        let name = Quoted(self.schedule.at(slot).name());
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
        if let Some(slot) = self.schedule.stranded.take() {
            // The update has reported the failure.
            let _ = self.wind_up(slot, Err(Error::Busy));
            self.stop_running(slot);
            self.editor().store().set_in_system(false);
        }
    }
}
