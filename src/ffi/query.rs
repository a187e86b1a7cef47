//! Reusable queries.

use super::boundary::{change, contained, inspect, returning};
use super::cursor::{begin, begin_walk, reset};
use super::first_batch::{first_batch, first_batch_at_once, unless_refused};
use super::pointers::{array, borrow, check_pointer};
use super::{
    TSR_DONE, change_world, status_of, tsr_batch, tsr_cursor, tsr_entity, tsr_status, tsr_world,
};
use crate::base::{Result, Shared};
use crate::edit::State;
use crate::query::{Keep, MAX_TERMS, Matcher, Progress, Query, Term};
use crate::store::Entity;

/// Terms to loop over again and again. Its world keeps its matches. It may outlive that,
/// and then answers `TSR_ERR_STALE`.
pub struct tsr_query(());

/// Runs `call` on a query whose world still exists.
///
/// # Safety
/// `query` is null, misaligned or a live query.
#[inline(always)]
pub(super) unsafe fn with_query(
    query: *const Query,
    call: impl FnOnce(&Query, *mut tsr_world) -> tsr_status,
) -> tsr_status {
    // SAFETY: the caller's promise.
    match unsafe { borrow(query) }.and_then(|query| Ok((query, query.world()?))) {
        Ok((query, world)) => call(query, world.cast()),
        Err(error) => status_of(Err(error)),
    }
}

/// # Safety
/// As for `with_query`, and other threads only read its world.
#[inline(always)]
pub(super) unsafe fn on_query(
    query: *const Query,
    call: impl FnOnce(&State, &Query) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise; a world lets go of its queries before it goes.
    unsafe { with_query(query, |query, world| inspect(world, |state| call(state, query))) }
}

/// # Safety
/// As for `on_query`.
#[inline(always)]
unsafe fn on_world(
    query: *const tsr_query,
    call: impl FnOnce(&State, &[Term]) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { on_query(query.cast(), |state, query| call(state, query.terms())) }
}

/// # Safety
/// As for `with_query`, and the caller gives it up. If it has readers, no other thread uses its world
/// unless that is frozen.
pub(super) unsafe fn free_query(query: *mut Query) -> tsr_status {
    // SAFETY: the caller's promise.
    contained(|| unsafe {
        check_pointer(query)?;
        let query = Shared::from_raw(query);
        if let (true, Ok(world)) = (query.close(), query.world()) {
            // A world that refuses this frees the readers at a later sweep.
            change(world.cast::<tsr_world>(), |world| {
                world.store().sweep_readers();
                Ok(())
            });
        }
        Ok(())
    })
}

/// Makes a query from a copy of `terms`. Each that asks for changes gets a reader of its own.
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

/// Frees a query. Its loops must not be continued. One that reads changes needs its world to itself,
/// unless that refuses changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_free(query: *mut tsr_query) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and gives the query up.
    unsafe { free_query(query.cast()) }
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
        let status = with_query(query.cast(), |query, world| {
            let terms = query.terms();
            match first_batch_at_once(cursor, world, (terms.as_ptr(), terms.len()), batch) {
                Some(()) => TSR_DONE,
                None => inspect(world, |state| first_batch(cursor, state, terms, keep, batch)),
            }
        });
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

/// Gets the match with the lowest index, or the null entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_first(
    query: *const tsr_query,
    entity: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(entity, |out| {
            on_world(query, |state, terms| {
                Matcher::new(state, terms).map(|it| *out = it.first().unwrap_or_default().0)
            })
        })
    }
}

/// Says whether a living entity matches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_contains(
    query: *const tsr_query,
    entity: tsr_entity,
    matches: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(matches, |out| {
            on_world(query, |state, terms| {
                state.entities().check(Entity(entity))?;
                Matcher::new(state, terms).map(|it| *out = it.matches(Entity(entity)))
            })
        })
    }
}

/// Gets the query's own terms, which are good for as long as it is. Any loop, pass or slice on them
/// reads the changes that the query does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_query_terms(
    query: *const tsr_query,
    terms: *mut *const Term,
    term_count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(terms, |terms| {
            returning(term_count, |count| {
                on_world(query, |_, own| {
                    (*terms, *count) = (own.as_ptr(), own.len());
                    Ok(())
                })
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
