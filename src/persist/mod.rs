//! Saves, snapshots, and the checksum. `docs/save-format.md` specifies the format.
//!
//! Whatever takes a shared world here and runs callbacks expects it to be frozen.

mod decode;
mod encode;
mod extensions;
mod format;
mod frames;
mod load;
mod matching;
mod merge;
mod numbers;
mod read;
mod skipped;
mod snapshot;
mod type_table;
mod write;

pub(crate) use decode::ValueReader;
pub(crate) use encode::ValueWriter;
pub(crate) use frames::{Input, Output};
pub(crate) use load::{LoadFlags, LoadHost, LoadSettings, load};
pub(crate) use skipped::{SkipKind, Skipped};
pub(crate) use snapshot::{Snapshot, Snapshots};
pub(crate) use write::{checksum, save};

use crate::base::{Error, Result, Why};
use crate::edit::State;
use crate::schedule::Scheduler;
use crate::store::TypeId;

/// Refuses while a value is being built or removed, or a packed array has holes.
fn check_at_rest(state: &State, why: &mut Why) -> Result {
    if state.is_at_rest() {
        return Ok(());
    }
    Err(why.because(Error::Busy, format_args!("a component is being added or removed")))
}

/// Refuses unless the world's data may be replaced or added to.
fn check_replaceable(world: &Scheduler, why: &mut Why) -> Result {
    let problem = if world.cell().is_in_callback() || world.schedule().is_updating() {
        "refused inside a callback or an update"
    } else if !world.is_idle() {
        "a component is being built"
    } else {
        return Ok(());
    };
    Err(why.because(Error::Busy, format_args!("{problem}")))
}

/// The types with a component or a singleton that saves and snapshots must keep.
fn lasting_types(state: &State) -> impl Iterator<Item = TypeId> {
    let in_use = |&id: &TypeId| state.column(id).len() != 0 || state.singleton(id).is_ok();
    state.by_rank().iter().copied().filter(in_use).filter(|&id| !state.info(id).is_transient())
}
