//! The core under random calls, through its C interface.
//!
//! - `world`: `subject` makes calls on a real world, from inside loops and callbacks too, and
//!   records them as a `script`; `oracle` replays that on maps and sets.
//! - `gameplay`: change detection, activity, chosen handles and fixed steps, against `model`.
//! - `kept`: loops over kept matches, and tree loops, against a plain cursor.
//! - `scenes`: instances, world copies, both formats, fields by path and `diff`, on made-up types.
//! - `properties` and `releases`: `scenario` drives all features together, systems and saves
//!   included, and the traces of two runs must be the same.
//!
//! For a longer run: `TESSERA_SEEDS=0..1000 cargo test --release --test model`. To replay one seed:
//! `TESSERA_SEED=7 cargo test --test model NAME`. After a crash, `-- --nocapture` shows the seed.

#[macro_use]
mod support;

mod catalog;
mod containers;
mod gameplay;
mod kept;
mod library;
mod misuse_coverage;
mod oracle;
mod properties;
mod releases;
mod rows;
mod scenario;
mod scenes;
mod script;
mod subject;
mod validate;
mod world;
