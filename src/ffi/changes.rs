//! Marking values as changed, and reading changes and removals.

use super::boundary::{change, change_or_defer, leaf_or, returning};
use super::pointers::put;
use super::query::{free_query, on_query, with_query};
use super::{change_world, status_of, tsr_entity, tsr_status, tsr_type, tsr_world};
use crate::base::Error;
use crate::edit::State;
use crate::query::{Progress, Term};
use crate::store::{Entity, Reach};

/// The removals that a reader keeps by default, beyond one for each component.
pub const TSR_DEFAULT_BACKLOG: usize = 1 << 20;

/// A reader of one type's removals, those by `tsr_world_destroy` included. It may outlive its world,
/// and then answers `TSR_ERR_STALE`.
pub struct tsr_removals(());

/// # Safety
/// As for `change_or_defer`.
#[inline(always)]
unsafe fn mark(world: *mut tsr_world, entity: Entity, id: tsr_type, forced: bool) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        leaf_or(
            (world, entity, id, forced),
            #[inline(always)]
            |world| world.store().mark_at_once(entity, id, forced, Reach::Leaf),
            |world, entity, id, forced| {
                change_or_defer(
                    world,
                    |world| world.note_update(entity, id, forced),
                    |state| state.defer_update(entity, id, forced),
                )
            },
        )
    }
}

/// # Safety
/// As for `change_or_defer`.
#[inline(always)]
pub(super) unsafe fn consume(
    world: *const tsr_world,
    terms: &[Term],
    progress: &Progress,
    entity: Entity,
) -> tsr_status {
    if entity.generation() == 0 {
        return status_of(Err(Error::Stale));
    }
    let defer = |state: &State| {
        state.defer_consume(terms, entity.index());
        Ok(())
    };
    // SAFETY: the caller's promise.
    unsafe {
        change_or_defer(
            world.cast_mut(),
            |world| world.consume(terms, progress, entity.index()),
            defer,
        )
    }
}

/// Says that the caller has written to a component: marks it as changed, and calls the observers of
/// its updates. With `TSR_TYPE_COMPARE_CHANGES`, readers see a change only if the value differs.
///
/// Any threads may call it in a parallel section. Readers and observers hear of it when that ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_mark_written(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { mark(world, Entity(entity), type_id, false) }
}

/// As `tsr_world_mark_written`, but readers see a change whatever the value is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_mark_changed(
    world: *mut tsr_world,
    entity: tsr_entity,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { mark(world, Entity(entity), type_id, true) }
}

/// Makes a reader of the removals from now on. It holds `backlog` unread ones, plus one for each of the
/// most components that there have been at once since it was last empty, and counts the rest as lost.
/// Zero stands for `TSR_DEFAULT_BACKLOG`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_removals_new(
    world: *mut tsr_world,
    type_id: tsr_type,
    backlog: usize,
    removals: *mut *mut tsr_removals,
) -> tsr_status {
    let backlog = if backlog == 0 { TSR_DEFAULT_BACKLOG } else { backlog };
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(removals, |out| {
            change_world(world, |world| {
                world.new_removals(type_id, backlog).map(|it| *out = it.into_raw().cast())
            })
        })
    }
}

/// Frees the reader and all that it holds. It needs its world to itself, unless that refuses changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_removals_free(removals: *mut tsr_removals) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and gives the reader up.
    unsafe { free_query(removals.cast()) }
}

/// Takes the entity of the oldest unread removal, which may be dead or have the component again. With
/// none left it returns `TSR_DONE`, or once `TSR_ERR_FULL` if any were lost. It changes the world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_removals_next(
    removals: *mut tsr_removals,
    entity: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(entity, |out| {
            with_query(removals.cast(), |query, world| {
                change(world, |world| {
                    world.store().take_removal(query.reader_of_removals()).map(|it| *out = it.0)
                })
            })
        })
    }
}

/// Gets the entity of an unread removal, which stays unread. The oldest is at position zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_removals_at(
    removals: *const tsr_removals,
    position: usize,
    entity: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(entity, |out| {
            on_query(removals.cast(), |state, query| {
                state.removal_at(query.reader_of_removals(), position).map(|it| *out = it.0)
            })
        })
    }
}

/// Counts the unread removals. `lost`, which may be null, gets the number that did not fit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_removals_count(
    removals: *const tsr_removals,
    count: *mut usize,
    lost: *mut u64,
) -> tsr_status {
    let mut counts = (0, 0);
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        let status = returning(count, |out| {
            let status = on_query(removals.cast(), |state, query| {
                state.removal_counts(query.reader_of_removals()).map(|it| counts = it)
            });
            *out = counts.0;
            status
        });
        put(lost, counts.1);
        status
    }
}
