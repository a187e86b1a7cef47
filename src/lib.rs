//! Tessera: an entity component system for C and C++ engines.
//!
//! The public interface is the C ABI in [`ffi`]; `include/` holds its C and C++ headers.

mod containers;
mod entity;
mod error;
pub mod ffi;
mod gate;
mod memory;
mod query;
mod save;
mod storage;
mod systems;
/// cbindgen:ignore
mod threads;
mod value;
mod view;
mod world;
