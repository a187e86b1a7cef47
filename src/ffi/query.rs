//! Reusable queries.

use super::boundary::{contained, inspect, returning};
use super::cursor::{begin, begin_walk, first_batch, reset, unless_refused};
use super::pointers::{array, borrow, check_pointer};
use super::{change_world, status_of, tsr_batch, tsr_cursor, tsr_status, tsr_world};
use crate::base::{Result, Shared};
use crate::edit::State;
use crate::query::{Keep, MAX_TERMS, Matcher, Progress, Query, Term};

/// Terms to loop over again and again. Its world keeps its matches. It may outlive that,
/// and then answers `TSR_ERR_STALE`.
pub struct tsr_query(());

/// Runs `call` on the query's world.
///
/// # Safety
/// `query` is null, misaligned or a live query, and other threads only read its world.
#[inline(always)]
unsafe fn on_world(
    query: *const tsr_query,
    call: impl FnOnce(&State, &[Term]) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise; a world lets go of its queries before it goes.
    unsafe {
        match borrow(query.cast::<Query>()).and_then(|query| Ok((query, query.world()?))) {
            Ok((query, world)) => {
                inspect(world.cast::<tsr_world>(), |state| call(state, query.terms()))
            }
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
    let query = query.cast::<Query>();
    // SAFETY: the caller keeps the header's conventions, and gives the query up.
    contained(|| check_pointer(query).map(|()| drop(unsafe { Shared::from_raw(query) })))
}

/// Has the world keep the query's matches, and brings them up to date. Call it before each loop.
/// It is as `keep` is for `tsr_cursor_first_batch`, and so threads and slices can share the query.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_refresh(query: *mut tsr_query) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        on_world(query, |state, terms| {
            // Terms whose type has gone are refused by the loop.
            let _ = begin_walk(state, terms, Keep::Always);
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
        on_world(query, |state, terms| {
            check_pointer(cursor)?;
            begin_walk(state, terms, Keep::Never).map(|walk| begin(cursor, state, terms, walk))
        })
    }
}

/// As `tsr_cursor_first_batch`, on the query's terms. With `keep`, it refreshes the query first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_first_batch(
    query: *const tsr_query,
    cursor: *mut tsr_cursor,
    keep: bool,
    batch: *mut tsr_batch,
) -> tsr_status {
    let keep = if keep { Keep::Always } else { Keep::Never };
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        let status = on_world(query, |state, terms| first_batch(cursor, state, terms, keep, batch));
        unless_refused(status, cursor, batch)
    }
}

/// Counts the entities that match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_count(query: *const tsr_query, count: *mut usize) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(count, |count| {
            on_world(query, |state, terms| {
                Matcher::new(state, terms)?.count(Progress::by_index(state)).map(|it| *count = it)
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
            on_world(query, |state, _| {
                *out = state.handle().cast();
                Ok(())
            })
        })
    }
}
