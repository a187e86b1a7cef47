//! The C ABI. `include/tessera.h` is generated from this module.
//!
//! # Safety
//!
//! Every function here has the same contract, stated once at the top of `tessera.h`: each pointer
//! is null or what its type says, callbacks do what their descriptions say and do not unwind, and
//! a handle that a call may change is not used by another thread meanwhile.

#![allow(non_camel_case_types, reason = "these are the C names")]
#![allow(clippy::missing_safety_doc, reason = "the module states the contract for all")]

mod boundary;
mod changes;
mod component;
mod cursor;
mod describe;
mod entity;
mod first_batch;
mod hierarchy;
mod manager;
mod module;
mod observer;
mod pointers;
mod pool;
mod query;
mod reference;
mod registry;
mod save;
mod singleton;
mod slot;
mod status;
mod storage;
mod systems;
mod tree;
mod types;
mod version;
mod view;
mod world;

pub use changes::*;
pub use component::*;
pub use cursor::*;
pub use describe::*;
pub use entity::*;
pub use first_batch::*;
pub use hierarchy::*;
pub use manager::*;
pub use module::*;
pub use observer::*;
pub use pool::*;
pub use query::*;
pub use reference::*;
pub use registry::*;
pub use save::*;
pub use singleton::*;
pub use slot::*;
pub use status::*;
pub use storage::*;
pub use systems::*;
pub use tree::*;
pub use types::*;
pub use version::*;
pub use view::*;
pub use world::*;

pub use crate::query::{Cell as tsr_cell, Span as tsr_span, Term as tsr_term};
