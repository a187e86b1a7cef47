//! Fallible containers over an allocator that the host may supply.

mod bits;
mod boxed;
mod buf;
mod heap;
/// cbindgen:ignore
mod lock;
mod slabs;
mod sort;
mod table;

pub(crate) use bits::{BitSet, Mask, PAGE, ones};
pub(crate) use boxed::{Boxed, Shared};
pub(crate) use buf::Buf;
pub(crate) use heap::{Allocator, Bytes, Heap, Sanitizer, array_layout};
#[cfg(feature = "threads")]
pub(crate) use lock::{Lock, Locked};
pub(crate) use slabs::{Piece, Slabs};
pub(crate) use sort::sort_by_key;
pub(crate) use table::{HASH_FACTOR, Table, hash_bytes};
