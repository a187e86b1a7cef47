//! Saves, snapshots, and the checksum. `docs/save-format.md` specifies the format.
//!
//! Whatever takes a shared world here and runs callbacks expects it to be frozen.

mod containers;
mod decode;
mod define;
mod diff;
mod encode;
mod extensions;
mod format;
mod frames;
mod instantiate;
#[cfg(feature = "json")]
mod json;
mod load;
mod matching;
mod merge;
mod read;
mod skipped;
mod snapshot;
mod subtree;
mod transfer;
mod tree_matching;
mod type_table;
mod write;

pub(crate) use decode::ValueReader;
pub(crate) use define::define_types;
pub(crate) use diff::{Difference, diff, diff_snapshots};
pub(crate) use encode::ValueWriter;
pub(crate) use frames::{Input, Output};
pub(crate) use instantiate::Instance;
pub(crate) use load::{LoadFlags, LoadHost, LoadSettings, load};
pub(crate) use skipped::{SkipKind, Skipped};
pub(crate) use snapshot::{Replacement, Snapshot, Snapshots, Spare};
pub(crate) use write::checksum;

use crate::base::{Error, Result, Why};
use crate::edit::State;
use crate::schedule::{Scheduler, Simulation};
use crate::store::{Entity, TypeId};

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Binary,
    Json,
}

/// Writes a world, or else `root` and its descendants. A type that cannot be written is refused
/// before anything is.
pub(crate) fn save(
    world: &Simulation,
    (format, root): (Format, Option<Entity>),
    output: Output,
    why: &mut Why,
) -> Result {
    check_at_rest(world, why)?;
    root.map_or(Ok(()), |root| world.entities().check(root))?;
    let mut written = 0u64;
    let output = &mut |bytes: &[u8]| output(bytes).map(|()| written += bytes.len() as u64);
    match (format, root) {
        (Format::Binary, None) => write::save(world, output, why),
        (Format::Binary, Some(root)) => subtree::save(world, root, output, why),
        #[cfg(feature = "json")]
        (Format::Json, _) => json::save(world, root, output, why),
        #[cfg(not(feature = "json"))]
        (Format::Json, _) => Err(lacks_json(why)),
    }
    .map_err(|error| match error {
        Error::Io => why.because(error, format_args!("writing failed after {written} bytes")),
        _ => error,
    })
}

#[cfg(not(feature = "json"))]
fn lacks_json(why: &mut Why) -> Error {
    why.because(Error::Unsupported, format_args!("this library was built without JSON"))
}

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

/// Whether a type has a component or a singleton that saves and snapshots must keep.
fn is_lasting(state: &State, id: TypeId) -> bool {
    (state.column(id).len() != 0 || state.singleton(id).is_ok()) && !state.info(id).is_transient()
}

fn lasting_types(state: &State) -> impl Iterator<Item = TypeId> {
    state.by_rank().iter().copied().filter(|&id| is_lasting(state, id))
}
