//! Tessera: an entity component system for C and C++ engines.
//!
//! The public interface is the C ABI in [`ffi`]; `include/` holds its C and C++ headers. Each module
//! uses only those that come before it here. `docs/architecture.md` says what each is for.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod base;

#[allow(unsafe_code)]
mod store;

mod schema;

mod query;

mod edit;

mod schedule;

mod persist;

mod containers;

mod world;

#[allow(unsafe_code)]
pub mod ffi;
