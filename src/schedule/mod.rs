//! Running a frame: systems, child types, command buffers and threads.

mod after_update;
mod apply;
mod children;
mod commands;
mod fixed;
mod parallel;
mod pass;
mod registration;
mod states;
mod systems;
mod timer;
mod trace;
mod update;

pub(crate) use after_update::{AfterFn, AfterUpdate};
use apply::Buffers;
pub(crate) use apply::Tally;
use children::Children;
pub(crate) use commands::{Command, Commands};
pub(crate) use fixed::FixedClock;
use parallel::Threads;
pub(crate) use parallel::{Executor, MAX_SLICES};
pub(crate) use pass::{Pass, PassFn, Visit};
pub(crate) use registration::SystemSpec;
pub(crate) use states::SystemStates;
pub(crate) use systems::{Callbacks, Schedule, System, SystemFlags};
pub(crate) use timer::Timer;
pub(crate) use update::ALL_ORDERS;

use crate::base::{Access, Error, Release, Result, Why, layer, require};
use crate::edit::{Editor, State};

pub(crate) type Scheduler<'a> = Access<'a, Simulation>;

/// A world's state, and all that runs on it.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Simulation {
    state: State,
    schedule: Schedule,
    buffers: Buffers,
    threads: Threads,
}

layer!(Simulation, state: State);

impl Simulation {
    pub(crate) fn new(state: State) -> Self {
        let heap = state.heap();
        let (schedule, buffers, threads) =
            (Schedule::new(heap), Buffers::new(heap), Threads::new(heap));
        Self { state, schedule, buffers, threads }
    }

    pub(crate) fn schedule(&self) -> &Schedule {
        &self.schedule
    }

    pub(crate) fn set_paused(&mut self, name: &[u8], paused: bool) -> Result {
        self.schedule.find(name).map(|slot| self.schedule.changed(slot).paused = paused)
    }

    /// The default one, if the world has none yet.
    pub(crate) fn fixed_clock(&self) -> FixedClock {
        self.schedule.clock.unwrap_or_default()
    }

    pub(crate) fn set_fixed_step(&mut self, step: f32, max_steps: u32, why: &mut Why) -> Result {
        self.fixed_clock().with_step(step, max_steps, why).map(|it| self.schedule.clock = Some(it))
    }

    /// From the next update on, only the systems that run while paused do.
    pub(crate) fn set_world_paused(&mut self, paused: bool) {
        self.schedule.is_paused = paused;
    }

    /// For the system of that name, or else the one that is running.
    pub(crate) fn set_runs_while_paused(&mut self, name: Option<&[u8]>, runs: bool) -> Result {
        let schedule = &self.schedule;
        let running = || {
            schedule
                .dispatched
                .or_else(|| schedule.in_order.iter().copied().find(|&it| schedule.at(it).running))
        };
        let slot = name
            .map_or_else(|| running().ok_or(Error::UnknownName), |name| self.system_named(name))?;
        self.schedule.at_mut(slot).runs_while_paused = runs;
        Ok(())
    }

    pub(crate) fn set_profiling(&mut self, enabled: bool) {
        self.schedule.set_profiling(enabled);
    }

    #[inline(always)]
    fn children(&self) -> Children<'_> {
        Children::new(&self.state, self.schedule.defaults())
    }

    /// Gives back the memory of removed systems and of idle command buffers.
    pub(crate) fn shrink_systems(&mut self) {
        self.schedule.shrink();
        self.buffers.shrink();
        self.threads.shrink();
    }
}

impl Scheduler<'_> {
    #[inline(always)]
    pub(crate) fn editor(&mut self) -> Editor<'_> {
        self.below()
    }

    fn release(&mut self, release: Release) {
        self.call_out(|| release.run());
    }

    /// Forgets everything that points into `module`, or mentions a type that goes with it.
    pub(crate) fn remove_module_systems(&mut self, module: usize) -> Result {
        self.buffers.check_idle()?;
        self.hand_over_defaults(module);
        self.remove_systems(|state, system| {
            let mut types = system.terms().iter().filter_map(|term| term.component());
            system.module() == module || types.any(|id| state.info(id).goes_with(module))
        });
        self.drop_executor_of(module);
        self.for_each_hosts_buffer(|scheduler, buffer| {
            scheduler.drop_queued(buffer, |state, queued| {
                queued.module() == module
                    || queued.id().is_some_and(|id| state.info(id).goes_with(module))
            })
        });
        Ok(())
    }

    /// Runs every callback that is still owed, and joins the threads.
    pub(crate) fn tear_down(&mut self) -> Result {
        self.buffers.check_idle()?;
        require(!self.schedule.is_finishing(), Error::Busy)?;
        while let Some(call) = self.schedule.after_update.pop() {
            self.call_out(|| call.release.run());
        }
        self.schedule.closed = true;
        self.remove_systems(|_, _| true);
        self.for_each_hosts_buffer(|scheduler, buffer| {
            buffer.leave_world();
            scheduler.call_out(|| buffer.clear())
        });
        self.stop_threads();
        Ok(())
    }
}
