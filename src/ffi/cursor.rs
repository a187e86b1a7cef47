//! Looping over the entities that match some terms.

use std::ffi::c_void;
use std::num::NonZeroU32;

use super::boundary::{Handle, inspect, leaf_or, returning};
use super::changes::consume;
use super::first_batch::started;
use super::pointers::{array, borrow_mut, check_array, check_pointer};
use super::{TSR_NO_TYPE, status_of, tsr_entity, tsr_status, tsr_type, tsr_world};
use crate::base::{Error, Result, require};
use crate::edit::State;
use crate::query::{
    self, Batch, Cell, Keep, MAX_TERMS, Matcher, Progress, Span, Term, TermFlags, Walk,
};
use crate::store::{Entity, VIEW_VERSION};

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
/// The component must have been added or marked as changed since the term's reader last saw it. Only a
/// query or a system gives a term a reader, and names it in the upper 16 bits of its own copy's flags.
pub const TSR_TERM_CHANGED: u32 = 16;
/// Likewise, for a component that must have been added.
pub const TSR_TERM_ADDED: u32 = 32;
/// The whole loop takes in inactive entities, which it would skip otherwise.
pub const TSR_TERM_INCLUDE_INACTIVE: u32 = 64;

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
    assert!(
        TSR_TERM_CHANGED == TermFlags::CHANGED.bits() && TSR_TERM_ADDED == TermFlags::ADDED.bits()
    );
    assert!(TSR_TERM_INCLUDE_INACTIVE == TermFlags::INCLUDE_INACTIVE.bits());
    assert!(TSR_SPAN_RUN == query::SPAN_RUN && TSR_SPAN_DENSE == query::SPAN_DENSE);
    assert!(TSR_SPAN_LIST == query::SPAN_LIST && TSR_SPAN_ROWS == query::SPAN_ROWS);
    assert!(size_of::<Private>() <= size_of::<[u64; 12]>());
    assert!(align_of::<tsr_world>() <= 8 && align_of::<tsr_cursor>() <= 8);
    assert!(size_of::<Batch>() <= size_of::<[u64; 1408]>());
};

/// A world's count of structural changes. Being a type of its own lets a compiler see that
/// writing to components leaves it alone.
#[repr(C)]
pub struct tsr_changes {
    /// Goes up when an entity is destroyed, reparented, activated or deactivated, and when a
    /// component is added, removed, moved or disabled.
    pub count: u64,
}

/// A loop. The caller owns it, may copy it, and may drop it at any time.
///
/// Its body may change the world freely. An entity that matches throughout is visited once, one
/// that starts to match at most once, and one created during the loop never. What a step handed
/// out is good while `changes->count == seen`: compare them after each visit that may have changed
/// the world. If they differ, and `tsr_cursor_resume` does not say to go on, call
/// `tsr_cursor_rewind` and take the next step.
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
    /// The number of spans. Only a first batch may have none.
    pub span_count: usize,
    /// The library's.
    pub scratch: [u64; 1408],
}

/// A cursor's private state.
/// cbindgen:ignore
#[repr(C)]
pub(super) struct Private {
    /// `TSR_VIEW_VERSION` once the loop has resumed, after which it may go by `tsr_view_changes`.
    pub(super) view_version: u64,
    pub(super) world: *const tsr_world,
    pub(super) walk: Walk,
}

/// # Safety
/// `cursor` is valid for writes, `state` is a world's, and `terms` outlives the loop.
#[inline(always)]
pub(super) unsafe fn begin(cursor: *mut tsr_cursor, state: &State, terms: &[Term], walk: Walk) {
    // SAFETY: the caller's promise, and the private state fits.
    unsafe {
        ((*cursor).changes, (*cursor).seen) = (state.changes_address().cast(), state.changes());
        ((*cursor).terms, (*cursor).term_count) = (terms.as_ptr(), terms.len());
        (&raw mut (*cursor).state).cast::<Private>().write(Private {
            view_version: u64::MAX,
            world: state.handle().cast(),
            walk,
        });
    }
}

/// Whether a loop may write to the world's kept matches, which it may not while the world is frozen.
///
/// # Safety
/// `state` is a world's.
#[inline(always)]
pub(super) unsafe fn may_keep(state: &State) -> bool {
    // SAFETY: the caller's promise.
    !unsafe { &*state.handle().cast::<tsr_world>() }.cell().is_frozen()
}

/// The start of a loop that keeps matches as `keep` says, if it may.
///
/// # Safety
/// `state` is a world's.
#[inline(always)]
pub(super) unsafe fn begin_walk(state: &State, terms: &[Term], keep: Keep) -> Result<Walk> {
    // SAFETY: the caller's promise.
    let keep = if unsafe { may_keep(state) } { keep } else { Keep::Never };
    Ok(Walk::begin(state, state.cache().lend(state, terms, keep)?))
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

/// The parts of a cursor that its calls use.
/// cbindgen:ignore
pub(super) struct Parts<'a> {
    pub(super) seen: &'a mut u64,
    terms: *const Term,
    term_count: usize,
    view_version: &'a mut u64,
    pub(super) walk: &'a mut Walk,
}

/// As `inspect`, for the world of a cursor that the caller may have failed to borrow.
///
/// # Safety
/// The cursor is zeroed, or has a `Private` for a world that still exists.
#[inline(always)]
pub(super) unsafe fn inspect_cursor(
    cursor: Result<&mut tsr_cursor>,
    work: impl FnOnce(&State, Parts) -> Result,
) -> tsr_status {
    let &mut tsr_cursor { ref mut seen, terms, term_count, ref mut state, .. } = match cursor {
        Ok(cursor) => cursor,
        Err(error) => return status_of(Err(error)),
    };
    // SAFETY: the caller's promise, and all zeros is a `Private` too.
    unsafe {
        let Private { view_version, world, walk } = &mut *state.as_mut_ptr().cast();
        inspect(*world, |state| work(state, Parts { seen, terms, term_count, view_version, walk }))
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
    // SAFETY: the caller's promise; `begin` wrote a `Private`.
    unsafe {
        inspect_cursor(borrow_mut(cursor), |state, Parts { seen, terms, term_count, walk, .. }| {
            if *seen != state.changes() {
                (*seen, *walk) = (state.changes(), Walk::new(*walk.progress()));
            }
            take(state, array(terms, term_count, MAX_TERMS)?, walk)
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
            let walk = match NonZeroU32::new(order) {
                None => begin_walk(state, terms, Keep::Never)?,
                order => Walk::new(Progress::begin(state, terms, order)?),
            };
            begin(cursor, state, terms, walk);
            Ok(())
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
            (*run).count = 0;
            let matcher = Matcher::new(state, terms)?;
            let found = matcher.next_run(walk.progress(), TSR_MAX_RUN)?;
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
    // SAFETY: the caller keeps the header's conventions. A `Batch`
    // fits in `scratch`, and is written without being read.
    unsafe {
        step(cursor, |state, terms, walk| {
            check_pointer(batch)?;
            (*batch).span_count = 0;
            ((*batch).spans, (*batch).span_count) =
                walk.next_batch(state, terms, (&raw mut (*batch).scratch).cast())?;
            require((*batch).span_count != 0, Error::Done)
        })
    }
}

/// Gets the next span, or returns `TSR_DONE`. It needs no batch: the span is one that the world has
/// kept, or else lies at `cells`, where a list has its offsets first. There must be more of those than
/// terms, and about a hundred make scattered matches fast.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_next_span(
    cursor: *mut tsr_cursor,
    span: *mut Span,
    cells: *mut Cell,
    cell_count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        step(cursor, |state, terms, walk| {
            check_pointer(span).and(check_pointer(cells))?;
            check_array(cells, cell_count, usize::MAX)?;
            let cells = std::slice::from_raw_parts_mut(cells.cast(), cell_count);
            walk.next_span(state, terms, cells).map(|next| span.write(next))
        })
    }
}

/// After the visit of `last` has changed the world, returns `TSR_OK` if the rest of what the last
/// step handed out is still good, and updates `seen`. Otherwise it returns `TSR_ERR_STALE`. Changes
/// to that entity alone, to one that cannot match, or to other types alone, usually leave it good.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_resume(
    cursor: *mut tsr_cursor,
    last: tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, as in `step`.
    unsafe {
        inspect_cursor(started(cursor), |state, cursor| {
            let terms = || array(cursor.terms, cursor.term_count, MAX_TERMS).unwrap_or_default();
            require(Entity(last).generation() != 0, Error::Stale)?;
            require(cursor.walk.outlasts(state, terms, *cursor.seen, Entity(last)), Error::Stale)?;
            (*cursor.seen, *cursor.view_version) = (state.changes(), VIEW_VERSION.into());
            Ok(())
        })
    }
}

/// Ends the visit of an entity, which may be dead by now: the readers of the loop's terms have seen it as
/// it is. Without this call a cursor only peeks. It needs the world to itself, except in a parallel
/// section, where it takes effect when that succeeds. After a failure, the entity is still unread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_cursor_consume(
    cursor: *const tsr_cursor,
    entity: tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, as in `step`.
    unsafe {
        if let Err(error) = check_pointer(cursor) {
            return status_of(Err(error));
        }
        let private = |cursor: *const tsr_cursor| &*(&raw const (*cursor).state).cast::<Private>();
        let (Private { world, walk, .. }, entity) = (private(cursor), Entity(entity));
        leaf_or(
            (world.cast_mut(), entity, cursor, ()),
            #[inline(always)]
            |world| {
                entity.generation() != 0
                    && world.consume_at_once(walk.only_reader, walk.peek_progress(), entity.index())
            },
            move |world, entity, cursor, ()| {
                let progress = private(cursor).walk.peek_progress();
                match array((*cursor).terms, (*cursor).term_count, MAX_TERMS) {
                    Ok(terms) => consume(world, terms, progress, entity),
                    Err(error) => status_of(Err(error)),
                }
            },
        )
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
            walk.progress().rewind(state, Entity(last))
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
    unsafe { step(cursor, |_, _, walk| walk.progress().slice(part, part_count)) }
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
                Matcher::new(state, terms)?.count(*walk.progress()).map(|it| *count = it)
            }),
            refused => status_of(refused),
        })
    }
}
