//! Systems, parallel loops and command buffers.

mod commands;
mod fixed;
mod inheritance;
mod parallel;
mod pass;
mod pause;
mod schedule;
#[cfg(test)]
mod tests;

pub use commands::*;
pub use fixed::*;
pub use inheritance::*;
pub use parallel::*;
pub use pass::*;
pub use pause::*;
pub use schedule::*;

use super::{change_world, tsr_status, tsr_world};
use crate::base::Result;
use crate::schedule::Scheduler;

/// # Safety
/// As for `change_world`.
#[inline(always)]
unsafe fn with_scheduler(
    world: *mut tsr_world,
    call: impl FnOnce(Scheduler) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { change_world(world, |world| call(world.scheduler())) }
}
