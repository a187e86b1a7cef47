//! Looping over the entities that match some terms.

use std::ffi::c_void;
use std::num::NonZeroU32;
use std::ptr;

use super::boundary::{inspect, returning};
use super::pointers::{array, borrow_mut, check_pointer};
use super::{TSR_NO_TYPE, status_of, tsr_entity, tsr_status, tsr_type, tsr_world};
use crate::base::{Error, Result, require};
use crate::edit::State;
use crate::query::{self, Batch, MAX_TERMS, Matcher, Matches, Progress, Span, Term, TermFlags};
use crate::store::Entity;

/// The most terms in one loop.
pub const TSR_MAX_TERMS: usize = 32;
/// The most entities in a `tsr_run`.
pub const TSR_MAX_RUN: usize = 256;

/// The entity must lack the component. The term has no value.
pub const TSR_TERM_WITHOUT: u32 = 1;
/// The entity may lack the component, and the value is then null.
pub const TSR_TERM_OPTIONAL: u32 = 2;
/// The term only filters, and has no value.
pub const TSR_TERM_NO_VALUE: u32 = 4;
/// A disabled component counts as present. Without this flag it counts as absent.
pub const TSR_TERM_INCLUDE_DISABLED: u32 = 8;

/// Neighbouring indices, and arrays of values.
pub const TSR_SPAN_RUN: u32 = 0;
/// A list of entities, and arrays of values.
pub const TSR_SPAN_DENSE: u32 = 1;
/// A list of offsets into arrays of values.
pub const TSR_SPAN_LIST: u32 = 2;
/// A row of pointers for each entity.
pub const TSR_SPAN_ROWS: u32 = 3;

const _: () = {
    assert!(TSR_MAX_TERMS == MAX_TERMS);
    assert!(TSR_TERM_WITHOUT == TermFlags::WITHOUT.bits());
    assert!(TSR_TERM_OPTIONAL == TermFlags::OPTIONAL.bits());
    assert!(TSR_TERM_NO_VALUE == TermFlags::NO_VALUE.bits());
    assert!(TSR_TERM_INCLUDE_DISABLED == TermFlags::INCLUDE_DISABLED.bits());
    assert!(TSR_SPAN_RUN == query::SPAN_RUN && TSR_SPAN_DENSE == query::SPAN_DENSE);
    assert!(TSR_SPAN_LIST == query::SPAN_LIST && TSR_SPAN_ROWS == query::SPAN_ROWS);
    assert!(size_of::<Walk>() <= size_of::<[u64; 12]>());
    assert!(size_of::<Batch>() <= size_of::<[u64; 1408]>());
};

/// A world's count of structural changes. Being a type of its own lets a compiler see that
/// writing to components leaves it alone.
#[repr(C)]
pub struct tsr_changes {
    /// Goes up when an entity is destroyed, or a component added, removed, moved or disabled.
    pub count: u64,
}

/// A loop. The caller owns it, may copy it, and may drop it at any time.
///
/// Its body may change the world freely. An entity that matches throughout is visited once, one
/// that starts to match at most once, and one created during the loop never. What a step handed
/// out is good while `changes->count == seen`: compare them after each visit that may have changed
/// the world, and if they differ, call `tsr_cursor_rewind` and take the next step.
#[repr(C)]
pub struct tsr_cursor {
    /// The world's counter.
    pub changes: *const tsr_changes,
    /// Its value at the last step.
    pub seen: u64,
    /// The terms, which must stay in place while the loop runs.
    pub terms: *const Term,
    /// How many there are.
    pub term_count: usize,
    /// The library's.
    pub state: [u64; 12],
}

/// Entities whose values lie side by side in every term.
#[repr(C)]
pub struct tsr_run {
    /// The number of entities, never zero.
    pub count: usize,
    /// For each term that has a value, in order: an array of `count`, or null if it is optional
    /// and these entities lack it.
    pub values: [*mut c_void; TSR_MAX_TERMS],
    /// The entities.
    pub entities: [tsr_entity; TSR_MAX_RUN],
}

/// Room for one step of the fastest kind of loop. It needs no initialising, and must not move
/// while its spans are in use.
#[repr(C)]
pub struct tsr_batch {
    /// The matches, in visiting order.
    pub spans: *const Span,
    /// The number of spans, never zero.
    pub span_count: usize,
    /// The library's.
    pub scratch: [u64; 1408],
}

/// A cursor's private state.
struct Walk {
    world: *const tsr_world,
    /// The matches whose kept batches the loop is being handed, or null.
    kept: *const Matches,
    batches_taken: usize,
    progress: Progress,
}

/// Starts a loop, over the batches of `kept` unless that is null.
///
/// # Safety
/// `cursor` is null or valid for writes, `state` is a world's, and `terms` outlives the loop.
#[inline(always)]
pub(super) unsafe fn begin(
    cursor: *mut tsr_cursor,
    state: &State,
    terms: &[Term],
    progress: Progress,
    kept: *const Matches,
) -> Result {
    check_pointer(cursor)?;
    let walk = Walk { world: state.handle().cast(), kept, batches_taken: 0, progress };
    let (changes, seen) = (state.changes_address().cast(), state.changes());
    let (term_count, terms) = (terms.len(), terms.as_ptr());
    // SAFETY: the caller's promise, and a `Walk` fits in `state`.
    unsafe {
        cursor.write(tsr_cursor { changes, seen, terms, term_count, state: [0; 12] });
        (&raw mut (*cursor).state).cast::<Walk>().write(walk);
    }
    Ok(())
}

/// Leaves a cursor that every later step refuses.
///
/// # Safety
/// `cursor` is null, misaligned or valid for writes.
pub(crate) unsafe fn reset(cursor: *mut tsr_cursor) {
    if check_pointer(cursor).is_ok() {
        // SAFETY: the caller's promise; all zeros is a valid cursor.
        unsafe { cursor.write_bytes(0, 1) };
    }
}

/// Takes a step of a loop.
///
/// # Safety
/// `cursor` is null, zeroed, or begun on a world that still exists.
#[inline(always)]
unsafe fn step(
    cursor: *mut tsr_cursor,
    take: impl FnOnce(&State, &[Term], &mut Walk) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise; `begin` wrote a `Walk`, and all zeros is one too.
    unsafe {
        let cursor = match borrow_mut(cursor) {
            Ok(cursor) => cursor,
            Err(error) => return status_of(Err(error)),
        };
        let walk = &mut *(&raw mut cursor.state).cast::<Walk>();
        inspect(walk.world, |state| {
            if cursor.seen != state.changes() {
                (cursor.seen, walk.kept) = (state.changes(), ptr::null());
            }
            take(state, array(cursor.terms, cursor.term_count, MAX_TERMS)?, walk)
        })
    }
}

/// Starts a loop in order of entity index. Without a required term it covers every entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_begin(
    cursor: *mut tsr_cursor,
    world: *const tsr_world,
    terms: *const Term,
    term_count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { tsr_cursor_begin_ordered(cursor, world, terms, term_count, TSR_NO_TYPE) }
}

/// Starts a loop in the array order of the packed type `order`, which must be a required term,
/// and stay pinned (`tsr_world_pin`) while the loop runs. `TSR_NO_TYPE` gives index order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_begin_ordered(
    cursor: *mut tsr_cursor,
    world: *const tsr_world,
    terms: *const Term,
    term_count: usize,
    order: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        reset(cursor);
        inspect(world, |state| {
            let terms = array(terms, term_count, MAX_TERMS)?;
            check_pointer(cursor)?;
            begin(
                cursor,
                state,
                terms,
                Progress::begin(state, terms, NonZeroU32::new(order))?,
                ptr::null(),
            )
        })
    }
}

/// Gets the next run, or returns `TSR_DONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_next_run(
    cursor: *mut tsr_cursor,
    run: *mut tsr_run,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions. A run has at most `TSR_MAX_RUN` entities
    // and `TSR_MAX_TERMS` values, and is written without being read.
    unsafe {
        step(cursor, |state, terms, walk| {
            check_pointer(run)?;
            ((*run).count, walk.kept) = (0, ptr::null());
            let matcher = Matcher::new(state, terms)?;
            let found = matcher.next_run(&mut walk.progress, TSR_MAX_RUN)?;
            for (term, value) in matcher.values_at(found.entity(0).index()).enumerate() {
                (*run).values[term] = value.cast();
            }
            (0..found.len()).for_each(|offset| (*run).entities[offset] = found.entity(offset).0);
            (*run).count = found.len();
            Ok(())
        })
    }
}

/// Gets the next batch of spans, or returns `TSR_DONE`. Where matches are scattered, this is much
/// faster than a run at a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_next_batch(
    cursor: *mut tsr_cursor,
    batch: *mut tsr_batch,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so a query outlives its loops. A `Batch`
    // fits in `scratch`, and is written without being read.
    unsafe {
        step(cursor, |state, terms, walk| {
            check_pointer(batch)?;
            (*batch).span_count = 0;
            ((*batch).spans, (*batch).span_count) = if let Some(kept) = walk.kept.as_ref() {
                walk.batches_taken += 1;
                kept.kept_batch(walk.batches_taken - 1, &mut walk.progress)?
            } else {
                let scratch = (&raw mut (*batch).scratch).cast();
                let count = Matcher::new(state, terms)?.next_batch(&mut walk.progress, scratch)?;
                (Batch::spans(scratch), count)
            };
            Ok(())
        })
    }
}

/// Takes back what the last step handed out after the entity `last`, which may be dead by now, so
/// that the next step matches it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_rewind(
    cursor: *mut tsr_cursor,
    last: tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        step(cursor, |state, _, walk| {
            require(Entity(last).generation() != 0, Error::Stale)?;
            walk.kept = ptr::null();
            walk.progress.rewind(state, Entity(last))
        })
    }
}

/// Narrows what is left of a loop to part number `part` of `part_count`. The parts of copies of
/// one cursor do not overlap, and together are the whole.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_slice(
    cursor: *mut tsr_cursor,
    part: usize,
    part_count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        step(cursor, |_, _, walk| {
            walk.kept = ptr::null();
            walk.progress.slice(part, part_count)
        })
    }
}

/// Counts the entities that the loop has yet to hand out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_count(
    cursor: *const tsr_cursor,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions; the step is taken on a copy.
    unsafe {
        returning(count, |count| match check_pointer(cursor) {
            Ok(()) => step(&mut cursor.read(), |state, terms, walk| {
                Matcher::new(state, terms)?.count(walk.progress).map(|it| *count = it)
            }),
            refused => status_of(refused),
        })
    }
}
