//! What every layer builds on: fallible memory, errors, erased values and the re-entrancy cell.

mod bits;
mod boxed;
mod buf;
mod callback;
mod cell;
mod error;
mod heap;
/// cbindgen:ignore
mod lock;
/// cbindgen:ignore
mod processor;
mod race_detector;
mod slabs;
mod sort;
pub(crate) mod status;
mod table;
/// cbindgen:ignore
mod threads;
mod value;

pub(crate) use bits::{BitSet, Mask, PAGE, bit_of_each, ones, position_of_byte};
pub(crate) use boxed::{Boxed, Shared, Tracked};
pub(crate) use buf::Buf;
pub(crate) use callback::{Callback, CloneFn, HookFn, LessFn, RegisterFn, Release};
pub(crate) use cell::{Access, Layer, ReentrancyCell, layer};
pub(crate) use error::{Quoted, Result, Why, callback_result, require};
pub(crate) use heap::{Allocator, Bytes, Heap, NewHeap, Sanitizer, array_layout, prefetch};
pub(crate) use lock::Lock;
pub(crate) use processor::Processor;
pub(crate) use race_detector::{has_race_detector, note_acquire, note_release};
pub(crate) use slabs::{Piece, Slabs};
pub(crate) use sort::{merge_sort, sort_by_key};
pub(crate) use status::Error;
pub(crate) use table::{HASH_FACTOR, Table, hash_bytes};
pub(crate) use threads::FloatMode;
#[cfg(feature = "threads")]
pub(crate) use threads::ThreadPool;
pub(crate) use value::{
    Comparison, FindPaddingFn, MAX_VALUE_ALIGN, MAX_VALUE_SIZE, Move, MoveFn, Shape,
};
pub(crate) use value::{ValueDesc, ValueOps, assume_written};
