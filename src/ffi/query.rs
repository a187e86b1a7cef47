//! Reusable queries.

use std::ptr;

use super::boundary::{Handle, contained, inspect, returning};
use super::cursor::{begin, reset};
use super::pointers::{array, borrow};
use super::{change_world, status_of, tsr_cursor, tsr_status, tsr_world};
use crate::base::{Result, Shared};
use crate::edit::State;
use crate::query::{MAX_TERMS, Matcher, Matches, Progress, Query, Term};

/// Terms to loop over again and again. It keeps its matches while its types stay unchanged. It may
/// outlive its world, and then answers `TSR_ERR_STALE`.
pub struct tsr_query(());

/// Runs `call` on the query's world.
///
/// # Safety
/// `query` is null, misaligned or a live query, and other threads only read its world.
unsafe fn on_world(
    query: *const tsr_query,
    call: impl FnOnce(*const tsr_world, &State, *mut Matches) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise; a world lets go of its queries before it goes.
    unsafe {
        match borrow(query.cast::<Query>())
            .and_then(|query| Ok((query.world()?.cast(), query.matches())))
        {
            Ok((world, matches)) => inspect(world, |state| call(world, state, matches)),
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
        returning(query, |out| {
            change_world(world, |world| {
                world
                    .new_query(array(terms, term_count, MAX_TERMS)?)
                    .map(|it| *out = it.into_raw().cast())
            })
        })
    }
}

/// Frees a query. Its loops must not be continued.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_free(query: *mut tsr_query) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and gives the query up.
    contained(|| unsafe {
        borrow(query.cast::<Query>())?.shrink();
        drop(Shared::from_raw(query.cast::<Query>()));
        Ok(())
    })
}

/// Lets the query keep its matches, if they have not changed since the last refresh. Call it
/// before each loop. It changes only the query, and never what a loop visits. In a parallel
/// section it does nothing, so that slices can share the query.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_refresh(query: *mut tsr_query) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        on_world(query, |world, state, matches| {
            if !(*world).cell().is_frozen() {
                (*matches).refresh(state);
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
        on_world(query, |_, state, matches| {
            let (kept, terms) = ((*matches).has_current_matches(state), (*matches).terms());
            let kept = if kept { matches } else { ptr::null() };
            begin(cursor, state, terms, Progress::begin(state, terms, None)?, kept)
        })
    }
}

/// Counts the entities that match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_count(query: *const tsr_query, count: *mut usize) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(count, |count| {
            on_world(query, |_, state, matches| {
                let terms = (*matches).terms();
                let whole = Progress::begin(state, terms, None)?;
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
            on_world(query, |world, _, _| {
                *out = world.cast_mut();
                Ok(())
            })
        })
    }
}
