//! Saves, and the checksum of a world's state. `docs/save-format.md` specifies the format.
//!
//! Whatever takes a `&State` here and runs callbacks expects the world to be frozen.

mod apply;
mod catalog;
mod decode;
mod encode;
mod format;
mod frames;
mod numbers;
mod read;
mod schema;
mod skipped;
mod snapshot;
mod table;
mod write;

pub(crate) use apply::{Arrivals, merge, replace};
pub(crate) use catalog::{
    Catalog, Description, DeserializeFn, Field, GetTextFn, MAX_FIELDS, Padding, SerializeFn,
    SetTextFn,
};
pub(crate) use decode::ValueReader;
pub(crate) use encode::ValueWriter;
pub(crate) use format::{FieldKind, SavedSystem};
pub(crate) use frames::{Input, Output};
pub(crate) use read::{LoadSettings, OpenSave, Staged};
pub(crate) use skipped::{SkipKind, SkipList};
pub(crate) use snapshot::Spare;
pub(crate) use write::{checksum, save};
