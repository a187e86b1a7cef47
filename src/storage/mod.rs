//! Where values live. Nothing here runs foreign code: it hands out addresses and [`Move`]s.
//!
//! [`Move`]: crate::value::Move

mod column;
mod contents;
mod directory;
mod mirror;
mod packed;
mod page;
mod quick;
mod tickets;

pub(crate) use column::{Layout, Storage};
pub(crate) use contents::Contents;
pub(crate) use directory::{ANY_BLOCK, filter_bit};
pub(crate) use mirror::ValueCursor;
pub(crate) use packed::Packed;
pub(crate) use tickets::Tickets;
