//! Reusable queries.

use std::ptr;

use super::boundary::{Handle, change_into, contained, inspect, returning};
use super::cursor::{begin, reset};
use super::pointers::{array, borrow, check_pointer};
use super::{TSR_NO_TYPE, living_world, status_of, tsr_cursor, tsr_status, tsr_world};
use crate::error::Result;
use crate::memory::Boxed;
use crate::query::{MAX_TERMS, Matcher, Progress, Query, Term};
use crate::world::State;

/// Terms to loop over again and again. It keeps its matches while its types stay unchanged. It may
/// outlive its world, and then answers `TSR_ERR_STALE`.
pub struct tsr_query(pub(crate) Query);

/// Runs `call` on the query's world.
///
/// # Safety
/// `query` is null, misaligned or a live query, and other threads only read its world.
unsafe fn on_world(
    query: *const tsr_query,
    call: impl FnOnce(*const tsr_world, &State) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise; a watch that has not ended has its world.
    unsafe {
        match borrow(query).and_then(|query| living_world(&query.0.world)) {
            Ok(world) => inspect(world, |state| call(world, state)),
            Err(error) => status_of(Err(error)),
        }
    }
}

/// Makes a query from a copy of `terms`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_new(
    world: *mut tsr_world,
    terms: *const Term,
    term_count: usize,
    query: *mut *mut tsr_query,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change_into(world, query, |world| {
            let made = Query::new(world, array(terms, term_count, MAX_TERMS)?)?;
            Ok(Boxed::new(world.heap(), tsr_query(made))?.into_raw())
        })
    }
}

/// Frees a query. Its loops must not be continued.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_free(query: *mut tsr_query) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and gives the query up.
    contained(|| check_pointer(query).map(|()| drop(unsafe { Boxed::from_raw(query) })))
}

/// Lets the query keep its matches, if they have not changed since the last refresh. Call it
/// before each loop. It changes only the query, and never what a loop visits. In a parallel
/// section it does nothing, so that slices can share the query.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_refresh(query: *mut tsr_query) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        on_world(query, |world, state| {
            if !(*world).gate().is_frozen() {
                (*query).0.refresh(state);
            }
            Ok(())
        })
    }
}

/// Starts a loop over the query, in order of entity index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_begin(
    query: *const tsr_query,
    cursor: *mut tsr_cursor,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        reset(cursor);
        on_world(query, |world, state| {
            let kept = if (*query).0.has_current_matches(state) { query } else { ptr::null() };
            begin(cursor, (world, state), (*query).0.terms(), TSR_NO_TYPE, kept)
        })
    }
}

/// Counts the entities that match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_count(query: *const tsr_query, count: *mut usize) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(count, |count| {
            on_world(query, |_, state| {
                let terms = (*query).0.terms();
                let whole = Progress::begin(state, terms, TSR_NO_TYPE)?;
                Matcher::new(state, terms)?.count(whole).map(|it| *count = it)
            })
        })
    }
}

/// Gets the query's world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_world(
    query: *const tsr_query,
    world: *mut *mut tsr_world,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(world, |out| {
            on_world(query, |world, _| {
                *out = world.cast_mut();
                Ok(())
            })
        })
    }
}
