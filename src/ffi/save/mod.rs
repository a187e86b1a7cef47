//! Fields, saves, scenes, copies and snapshots.

mod access;
mod containers;
mod copy;
mod diff;
mod fields;
mod load;
mod snapshot;
#[cfg(test)]
mod tests;
mod value;
mod write;

pub use access::*;
pub use containers::*;
pub use copy::*;
pub use diff::*;
pub use fields::*;
pub use load::*;
pub use snapshot::*;
pub use value::*;
pub use write::*;

use super::boundary::with_handle;
use super::{explaining, tsr_error, tsr_status, tsr_world};
use crate::base::{Error, ReentrancyCell, Result, Why, callback_result};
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

/// Runs `work`, whose callbacks may read the world but not change it.
///
/// # Safety
/// Other threads only read the world.
unsafe fn frozen<R>(
    world: &ReentrancyCell<World>,
    work: impl FnOnce(&World) -> Result<R>,
) -> Result<R> {
    // SAFETY: the caller's promise, and the freeze refuses every change from this thread.
    world.while_frozen(|| work(unsafe { world.read() }?))
}

/// What a visitor's status means for the walk: `TSR_DONE` ends it, and anything else fails it.
fn visited(status: tsr_status) -> Result {
    if status == Error::Done as tsr_status { Err(Error::Done) } else { callback_result(status) }
}

/// For a walk that a visitor may have ended.
fn unless_done(outcome: Result) -> Result {
    if outcome == Err(Error::Done) { Ok(()) } else { outcome }
}
