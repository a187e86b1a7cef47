//! The core against plain models, through its C interface.
//!
//! `subject` makes random calls on a real world, from inside loops and callbacks too, and records
//! them as a `script`; `oracle` replays that on maps and sets. For a longer run:
//! `TESSERA_SEEDS=0..1000 cargo test --release --test model`.

#[macro_use]
mod support;

mod catalog;
mod containers;
mod misuse_coverage;
mod oracle;
mod script;
mod subject;
mod world;
