//! Tessera: an entity component system for C and C++ engines.
//!
//! The public interface is the C ABI in [`ffi`]; `include/` holds its C and C++ headers.

pub mod ffi;
