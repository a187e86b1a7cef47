//! Systems, parallel loops and command buffers.

mod commands;
mod lineage;
mod parallel;
mod pass;
mod schedule;
mod state;
#[cfg(test)]
mod tests;

pub use commands::*;
pub use lineage::*;
pub use parallel::*;
pub use pass::*;
pub use schedule::*;
pub(crate) use state::*;

use super::boundary::{Handle, with_handle};
use super::{tsr_status, tsr_world};
use crate::entity::TypeId;
use crate::error::{Error, Result, require};
use crate::systems::Stage;
pub(crate) use crate::systems::Systems as SystemsPart;
use crate::world::State;

/// # Safety
/// As for `Gate::enter`.
unsafe fn stage(world: &tsr_world) -> Result<Stage<'_>> {
    // SAFETY: the caller's promise, and the systems are this world's.
    unsafe { Ok(Stage::new(world.gate().enter()?, &world.systems)) }
}

/// # Safety
/// As for `boundary::change`.
unsafe fn on_stage(world: *mut tsr_world, call: impl FnOnce(Stage) -> Result) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { with_handle(world, |world| call(stage(world)?)) }
}

/// # Safety
/// As for `boundary::inspect`.
#[inline(always)]
unsafe fn inspect_systems(
    world: *const tsr_world,
    call: impl FnOnce(&State, &SystemsPart) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { with_handle(world, |world| call(world.gate().read()?, &world.systems)) }
}

/// Runs before the world's entities are torn down. An error refuses to free the world.
pub(crate) fn tear_down_systems(world: &tsr_world) -> Result {
    // SAFETY: the caller is freeing the world, and so has it to itself.
    unsafe { stage(world) }?.tear_down()
}

/// Removes a module's systems, executor and queued values, and whatever mentions a retired type.
/// The caller has the world to itself, holds no `Access`, and has not yet let the module go.
pub(crate) fn detach_module_systems(
    world: &tsr_world,
    module: usize,
    retired_types: impl Fn(TypeId) -> bool,
) -> Result {
    require(!world.gate().is_in_callback(), Error::Busy)?;
    // SAFETY: only a call that takes a non-const world gets here, and no callback is in progress.
    unsafe { stage(world) }?.detach_module(module, retired_types)
}
