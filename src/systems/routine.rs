//! The quick way through an update: systems that run every time, in a world whose structure has not
//! changed since their last turn.

use std::ffi::c_void;
use std::ptr;

use super::schedule::NO_SLOT;
use super::{Lineage, Pass, PassFn, Schedule, Stage, System, Systems};
use crate::error::{Result, callback_result};
use crate::gate::Gate;
use crate::query::{Span, Term};
use crate::world::State;

/// All that such a turn needs of a system. The middle is laid out as in a `Pass`, to copy quickly.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Routine {
    /// As in the system's plan. Whatever else makes its next turn unusual must reset this.
    pub(super) holds_at: u64,
    /// Nothing while the system is idle.
    run: Option<PassFn>,
    user: *mut c_void,
    name: *const u8,
    terms: *const Term,
    term_count: usize,
    spans: *const Span,
    span_count: usize,
    pub(super) run_count: u64,
    phase: u32,
    has_children: bool,
}

impl Routine {
    pub(super) fn of(system: &System, holds_at: u64, run_count: u64) -> Self {
        let Pass {
            system: name, terms, term_count, spans, span_count, phase, has_children, ..
        } = system.plan.pass;
        let (run, user) =
            ((!system.plan.idle).then_some(system.callbacks.run), system.callbacks.user);
        Self {
            holds_at,
            run,
            user,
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
    fn fill(self, pass: &mut Pass) {
        (pass.system, pass.phase, pass.has_children) = (self.name, self.phase, self.has_children);
        (pass.terms, pass.term_count) = (self.terms, self.term_count);
        (pass.spans, pass.span_count) = (self.spans, self.span_count);
    }
}

/// A callback reads at once what `fill` wrote, which stalls if a write spans two cache lines.
/// cbindgen:ignore
#[repr(align(64))]
struct Aligned(Pass);

pub(super) enum Halt {
    Finished,
    /// The system's turn has come, and is not routine.
    Before(u32),
    /// It has run, is marked as running, and did more than write to components.
    After(u32, Result),
}

/// Goes up with anything that a plan, or the start of a pass, depends on.
#[inline(always)]
fn stamp(state: &State, lineage: &Lineage) -> u64 {
    state.changes + lineage.changes + state.births.now()
}

impl Stage<'_> {
    /// Takes routine turns for as long as there are any.
    #[inline]
    pub(super) fn run_routines(&mut self, delta_time: f32) -> Halt {
        let (state, schedule, lineage) = self.parts();
        let Some(&slot) = schedule.in_order.get(schedule.next) else { return Halt::Finished };
        let now = state.changes + lineage.changes;
        if schedule.routines[slot as usize].holds_at != now {
            schedule.next += 1;
            return Halt::Before(slot);
        }
        let commands = schedule.at(slot).plan.pass.commands;
        let mut pass = Aligned(Pass { commands, delta_time, ..Pass::over(state, &[]) });
        schedule.in_system = true;
        let (gate, systems) = (self.world.gate(), self.systems);
        // SAFETY: this thread has the world, and no reference into it outlives `call_out`'s start.
        let halt = self.world.call_out(|| unsafe { run_streak(gate, systems, &mut pass.0, now) });
        let schedule = self.schedule();
        (schedule.in_system, schedule.in_routine) = (false, NO_SLOT);
        if let Halt::After(slot, _) = halt {
            schedule.at_mut(slot).running = true;
        }
        halt
    }
}

/// # Safety
/// The caller is inside `call_out` on this world, and `pass` has the systems' buffer.
#[inline(never)]
unsafe fn run_streak(gate: &Gate<State>, systems: &Systems, pass: &mut Pass, now: u64) -> Halt {
    let (state, schedule, lineage) = (gate.as_ptr(), systems.schedule.get(), systems.lineage.get());
    // SAFETY: no reference lives across a callback, and each slot in order has a routine. Removing
    // the system that is `in_routine` waits until it has returned.
    unsafe {
        let (began, commands) = (stamp(&*state, &*lineage), &*pass.commands);
        loop {
            let Schedule { in_order, next, routines, in_routine, .. } = &mut *schedule;
            let Some(&slot) = in_order.get(*next) else { return Halt::Finished };
            *next += 1;
            let routine = routines.get_unchecked_mut(slot as usize);
            if routine.holds_at != now {
                return Halt::Before(slot);
            }
            let (Some(run), user) = (routine.run, routine.user) else { continue };
            routine.fill(pass);
            routine.run_count += 1;
            *in_routine = slot;
            let status = run(ptr::from_ref(pass), user);
            if status != 0
                || !gate.is_open()
                || commands.used.get()
                || stamp(&*state, &*lineage) != began
            {
                return Halt::After((*schedule).in_routine, callback_result(status));
            }
        }
    }
}
