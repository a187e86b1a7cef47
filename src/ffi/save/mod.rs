//! Saves and snapshots.

mod fields;
mod load;
mod snapshot;
#[cfg(test)]
mod tests;
mod value;
mod write;

pub use fields::*;
pub use load::*;
pub use snapshot::*;
pub use value::*;
pub use write::*;

use super::boundary::with_handle;
use super::{explaining, tsr_error, tsr_status, tsr_world};
use crate::base::{ReentrancyCell, Result, Why};
use crate::world::World;

/// # Safety
/// As for `with_handle` and `explaining`.
unsafe fn explained(
    world: *const tsr_world,
    error: *mut tsr_error,
    call: impl FnOnce(&ReentrancyCell<World>, &mut Why) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { explaining(error, |why| with_handle(world, |handle| call(&handle.world, why))) }
}
