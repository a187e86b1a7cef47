//! The C ABI. `include/tessera.h` is generated from this module, and states its conventions.

mod version;

pub use version::*;
