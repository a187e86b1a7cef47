//! Starting a loop and taking its first step in one call, or in none.

use std::ptr;

use super::boundary::{Handle, inspect};
use super::cursor::{Private, begin, begin_walk, reset};
use super::pointers::{array, borrow_mut, check_pointer};
use super::{TSR_DONE, TSR_OK, tsr_batch, tsr_cursor, tsr_status, tsr_world};
use crate::base::{Error, Result, require};
use crate::edit::State;
use crate::query::{Keep, Loan, MAX_TERMS, MatchesView, Term, Walk};

/// The start of the `state` of a cursor whose caller has taken kept spans from their view.
/// cbindgen:ignore
#[repr(C)]
struct Unstarted {
    zero: u64,
    version: u64,
    began_at: u64,
    world: *const tsr_world,
    matches: *const MatchesView,
}

/// Any cursor, with all of its private state written.
///
/// # Safety
/// `cursor` is null, misaligned, begun, or as for `start_late`, and nothing else uses it meanwhile.
#[inline(always)]
pub(super) unsafe fn started<'a>(cursor: *mut tsr_cursor) -> Result<&'a mut tsr_cursor> {
    // SAFETY: the caller's promise.
    unsafe {
        let cursor = borrow_mut(cursor)?;
        if cursor.state[0] == 0 {
            start_late(cursor);
        }
        Ok(cursor)
    }
}

/// Writes the rest of an `Unstarted` cursor. It may be a zeroed one too, and stays so.
///
/// # Safety
/// `cursor` is zeroed, or `Unstarted` on a world that still exists.
#[cold]
#[inline(never)]
unsafe fn start_late(cursor: *mut tsr_cursor) {
    // SAFETY: the caller's promise, and the private state fits.
    unsafe {
        let private = &raw mut (*cursor).state;
        let Unstarted { world, matches, version, began_at, .. } =
            private.cast::<Unstarted>().read();
        private.write_bytes(0, 1);
        inspect(world, |state| {
            let walk =
                Walk::handed_out(state, Loan::taken(matches, version), began_at, (*cursor).seen);
            private.cast::<Private>().write(Private { view_version: u64::MAX, world, walk });
            Ok(())
        });
    }
}

/// As `first_batch`, if that only hands out kept matches. It makes no call, and so needs no frame.
///
/// # Safety
/// As for that, and for `inspect`. Terms that are null or misaligned are refused.
#[inline(always)]
pub(super) unsafe fn first_batch_at_once(
    cursor: *mut tsr_cursor,
    world: *const tsr_world,
    (terms, term_count): (*const Term, usize),
    batch: *mut tsr_batch,
) -> Option<()> {
    let addresses = cursor.addr() | world.addr() | batch.addr();
    let are_aligned = addresses.is_multiple_of(8) && terms.is_aligned();
    let any_null = cursor.is_null() || world.is_null() || batch.is_null() || terms.is_null();
    if any_null || !are_aligned || !(1..=MAX_TERMS).contains(&term_count) {
        std::hint::cold_path();
        return None;
    }
    // SAFETY: the caller's promise, less the cases just refused.
    unsafe {
        let state: &State = (*world).cell().read().ok()?;
        let terms = std::slice::from_raw_parts(terms, term_count);
        let mut walk = Walk::begin(state, state.cache().lend_at_once(state, terms)?);
        ((*batch).spans, (*batch).span_count) = walk.take_kept()?;
        begin(cursor, state, terms, walk);
    }
    Some(())
}

/// Starts a loop, and takes its first step. It answers `Done` if that is also the last.
///
/// # Safety
/// `cursor` and `batch` are null or valid for writes. Otherwise as for `begin`.
#[inline(always)]
pub(super) unsafe fn first_batch(
    cursor: *mut tsr_cursor,
    state: &State,
    terms: &[Term],
    keep: Keep,
    batch: *mut tsr_batch,
) -> Result {
    check_pointer(cursor)?;
    check_pointer(batch)?;
    // SAFETY: the caller's promise. A `Batch` fits in `scratch`, and is written without being read.
    unsafe {
        begin(cursor, state, terms, begin_walk(state, terms, keep)?);
        let walk = &mut (*(&raw mut (*cursor).state).cast::<Private>()).walk;
        ((*batch).spans, (*batch).span_count) =
            walk.next_batch(state, terms, (&raw mut (*batch).scratch).cast())?;
        require(!walk.is_over(state), Error::Done)
    }
}

/// Passes on the status of a `first_batch`. After a refusal, the loop has no spans and no steps.
///
/// # Safety
/// Both pointers are null, misaligned or valid for writes.
#[inline(always)]
pub(super) unsafe fn unless_refused(
    status: tsr_status,
    cursor: *mut tsr_cursor,
    batch: *mut tsr_batch,
) -> tsr_status {
    if status != TSR_DONE && status != TSR_OK {
        std::hint::cold_path();
        // SAFETY: the caller's promise.
        unsafe {
            reset(cursor);
            if check_pointer(batch).is_ok() {
                ((*batch).spans, (*batch).span_count) = (ptr::null(), 0);
            }
        }
    }
    status
}

/// As `tsr_cursor_begin` and `tsr_cursor_next_batch` in one call. The batch may have no spans, and
/// is the last if the answer is `TSR_DONE`.
///
/// With `keep`, the world keeps the matches of terms that come again, and matches anew only where
/// something has changed. That may allocate, and is still safe beside other threads' reads. It never
/// changes what a loop visits, and does nothing while the world refuses changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_first_batch(
    cursor: *mut tsr_cursor,
    world: *const tsr_world,
    terms: *const Term,
    term_count: usize,
    keep: bool,
    batch: *mut tsr_batch,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        match first_batch_at_once(cursor, world, (terms, term_count), batch) {
            Some(()) => TSR_DONE,
            None => first_batch_in_full(cursor, world, terms, term_count, keep, batch),
        }
    }
}

/// As a C function it cannot unwind, so it can be jumped to.
///
/// # Safety
/// As for `tsr_cursor_first_batch`.
#[inline(never)]
unsafe extern "C" fn first_batch_in_full(
    cursor: *mut tsr_cursor,
    world: *const tsr_world,
    terms: *const Term,
    term_count: usize,
    keep: bool,
    batch: *mut tsr_batch,
) -> tsr_status {
    let keep = if keep { Keep::IfRepeated } else { Keep::Never };
    // SAFETY: the caller's promise.
    unsafe {
        let status = inspect(world, |state| {
            first_batch(cursor, state, array(terms, term_count, MAX_TERMS)?, keep, batch)
        });
        unless_refused(status, cursor, batch)
    }
}
