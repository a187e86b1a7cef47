//! Running a frame: the schedule, child types, command buffers and threads.

mod apply;
mod commands;
mod lineage;
mod parallel;
mod pass;
mod roster;
mod routine;
mod schedule;
mod timer;
mod update;

use std::cell::UnsafeCell;
use std::ffi::c_void;

pub(crate) use apply::Tally;
pub(crate) use commands::{Command, Commands, FindTypeFn, Kind};
pub(crate) use lineage::Lineage;
pub(crate) use parallel::{Executor, MAX_SLICES, Threads};
pub(crate) use pass::{Pass, PassFn, Visit};
pub(crate) use roster::SystemSpec;
pub(crate) use schedule::{Callbacks, IN_ORDER, PARALLEL, REGISTERED, Schedule, System};
pub(crate) use timer::Timer;

use crate::error::Result;
use crate::memory::{Buf, Heap};
use crate::world::{ReleaseFn, State, World};

/// What a world keeps for its systems. It is guarded by the world's gate.
pub(crate) struct Systems {
    schedule: UnsafeCell<Schedule>,
    lineage: UnsafeCell<Lineage>,
    threads: UnsafeCell<Threads>,
}

impl Systems {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self {
            schedule: UnsafeCell::new(Schedule::new(heap)),
            lineage: UnsafeCell::new(Lineage::new(heap)),
            threads: UnsafeCell::new(Threads::new(heap)),
        }
    }

    /// # Safety
    /// As for `Gate::read` on the world.
    pub(crate) unsafe fn schedule(&self) -> &Schedule {
        // SAFETY: the caller's promise.
        unsafe { &*self.schedule.get() }
    }

    /// For a caller that holds the world's `Access` itself, and so cannot make a `Stage`.
    pub(crate) fn schedule_address(&self) -> *mut Schedule {
        self.schedule.get()
    }

    /// # Safety
    /// As for `Gate::read` on the world.
    pub(crate) unsafe fn lineage(&self) -> &Lineage {
        // SAFETY: the caller's promise.
        unsafe { &*self.lineage.get() }
    }

    /// # Safety
    /// As for `Gate::read` on the world.
    pub(crate) unsafe fn threads(&self) -> &Threads {
        // SAFETY: the caller's promise.
        unsafe { &*self.threads.get() }
    }
}

/// Access to a world and its systems. Each part borrows the whole, and so does `world.call_out`:
/// no reference to a part is alive while foreign code runs.
pub(crate) struct Stage<'a> {
    pub(crate) world: World<'a>,
    systems: &'a Systems,
}

impl<'a> Stage<'a> {
    /// # Safety
    /// `systems` are this world's.
    pub(crate) unsafe fn new(world: World<'a>, systems: &'a Systems) -> Self {
        Self { world, systems }
    }

    #[inline(always)]
    pub(crate) fn schedule(&mut self) -> &mut Schedule {
        // SAFETY: having the world's `Access` is having its systems, and the result borrows it.
        unsafe { &mut *self.systems.schedule.get() }
    }

    #[inline(always)]
    pub(crate) fn parts(&mut self) -> (&mut State, &mut Schedule, &mut Lineage) {
        let Systems { schedule, lineage, .. } = self.systems;
        // SAFETY: as in `schedule`.
        unsafe { (&mut self.world, &mut *schedule.get(), &mut *lineage.get()) }
    }

    #[inline(always)]
    fn threads(&mut self) -> &mut Threads {
        // SAFETY: as in `schedule`.
        unsafe { &mut *self.systems.threads.get() }
    }

    fn release(&mut self, release: Option<ReleaseFn>, user: *mut c_void) {
        if let Some(release) = release {
            // SAFETY: the owner's own callback and data, which nothing will use again.
            self.world.call_out(|| unsafe { release(user) });
        }
    }

    /// Forgets everything that points into `module`, or mentions a retired type.
    pub(crate) fn detach_module(&mut self, module: usize, retired: impl Fn(u32) -> bool) -> Result {
        self.check_buffers_idle()?;
        self.hand_over_defaults(module);
        self.remove_systems(|system| {
            system.callbacks.module == module || system.terms().iter().any(|it| retired(it.type_id))
        });
        self.parts().2.forget_types(&retired);
        self.drop_executor_of(module);
        self.drop_commands(|kind| kind.module == module || retired(kind.type_id));
        Ok(())
    }

    /// Runs every callback that is still owed, and joins the threads.
    pub(crate) fn tear_down(&mut self) -> Result {
        self.check_buffers_idle()?;
        self.schedule().closed = true;
        self.remove_systems(|_| true);
        self.orphan_buffers();
        self.stop_threads();
        Ok(())
    }
}

/// Inserts into room that was reserved earlier.
fn insert_reserved<T>(items: &mut Buf<T>, position: usize, item: T) {
    items.push_reserved(item);
    items[position..].rotate_right(1);
}
