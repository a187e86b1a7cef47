//! What a system or a slice is given, and the ways to go through its matches.

use std::ffi::{c_char, c_void};
use std::mem::{offset_of, transmute};
use std::ptr;

use super::tsr_commands;
use crate::base::{Callback, Error, Result, require};
use crate::ffi::boundary::inspect;
use crate::ffi::changes::consume;
use crate::ffi::cursor::{begin, reset};
use crate::ffi::pointers::{array, borrow, borrow_mut, check_pointer};
use crate::ffi::{
    TSR_MAX_TERMS, TSR_OK, inspect_world, status_of, tsr_changes, tsr_cursor, tsr_entity,
    tsr_status, tsr_world,
};
use crate::query::{MAX_TERMS, Matcher, Span, Term, Walk};
use crate::schedule::{Pass, PassFn, Visit};
use crate::store::Entity;

/// Leaves out the matches of the terms' own types, for a caller that has been through those.
pub const TSR_VISIT_CHILDREN_ONLY: u32 = 1;
/// Leaves the changes that it visits unread.
pub const TSR_VISIT_PEEK: u32 = 2;

/// One run of a system, or one slice of a parallel loop. Go through its matches with a `tsr_visit`,
/// or faster with `tsr_pass_begin`. Entities created since it began are not among them.
#[repr(C)]
pub struct tsr_pass {
    /// The world. In a slice, it refuses changes with `TSR_ERR_BUSY`.
    pub world: *mut tsr_world,
    /// For changes to make when the system, or the whole parallel section, has ended.
    pub commands: *mut tsr_commands,
    /// The system's name, or null.
    pub system: *const c_char,
    /// The seconds since the system's last turn.
    pub delta_time: f32,
    /// Whether, as it began, there were components of child types for it to visit.
    pub has_children: bool,
    /// Which slice this is.
    pub slice: u32,
    /// How many there are; 1 outside a parallel section.
    pub slice_count: u32,
    /// The world's counter.
    pub changes: *const tsr_changes,
    /// What it matches.
    pub terms: *const Term,
    /// How many terms there are.
    pub term_count: usize,
    /// Null, or a shortcut: all that `tsr_pass_begin` would hand out, good until `changes` goes up.
    pub spans: *const Span,
    /// The number of those, which may be zero.
    pub span_count: usize,
    /// The library's.
    pub state: [u64; 6],
}

/// A loop over a pass, an entity at a time: first the matches of the terms' own types, then those
/// with child types in their place. Its body may change the world freely. Each step consumes the
/// changes of the entity before, as `tsr_cursor_consume` does.
#[repr(C)]
pub struct tsr_visit {
    /// The present entity.
    pub entity: tsr_entity,
    /// For each term that has a value, in order: a pointer to the term's own type, which may lie
    /// inside a child's value. It is null if the term is optional and the entity lacks it.
    pub values: [*mut c_void; TSR_MAX_TERMS],
    /// The library's.
    pub state: [u64; 192],
}

/// Does the work of a pass, which is good until it returns.
pub type tsr_pass_fn =
    Option<unsafe extern "C" fn(pass: *const tsr_pass, user_data: *mut c_void) -> tsr_status>;

const _: () = {
    assert!(size_of::<Pass>() <= size_of::<tsr_pass>());
    assert!(size_of::<Visit>() <= size_of::<[u64; 192]>());
    assert!(offset_of!(Pass, has_children) == offset_of!(tsr_pass, has_children));
    assert!(offset_of!(Pass, span_count) == offset_of!(tsr_pass, span_count));
    assert!(offset_of!(Pass, changes) == offset_of!(tsr_pass, changes));
};

/// # Safety
/// As for `Callback::new`.
pub(super) unsafe fn pass_callback(
    run: tsr_pass_fn,
    user: *mut c_void,
) -> Option<Callback<PassFn>> {
    // SAFETY: the caller's promise. The two differ only in what a pointer points at, and those have
    // one layout.
    unsafe { Callback::new(transmute::<tsr_pass_fn, Option<PassFn>>(run), user) }
}

/// A copy of the caller's pass, and its terms.
///
/// # Safety
/// `pass` is null, misaligned, zeroed, or a pass that is still good.
pub(super) unsafe fn read_pass<'a>(pass: *const tsr_pass) -> Result<(Pass, &'a [Term])> {
    // SAFETY: the caller's promise.
    unsafe {
        let pass = *borrow(pass.cast::<Pass>())?;
        Ok((pass, array(pass.terms, pass.term_count, MAX_TERMS)?))
    }
}

/// Gives `make` a place for a pass. If it fails, every later use of that is refused.
///
/// # Safety
/// `out` is null, misaligned or valid for writes.
pub(super) unsafe fn returning_pass(
    out: *mut tsr_pass,
    make: impl FnOnce(&mut Option<Pass>) -> tsr_status,
) -> tsr_status {
    if let Err(error) = check_pointer(out) {
        return status_of(Err(error));
    }
    let mut made = None;
    let status = make(&mut made);
    // SAFETY: the caller's promise, and a `Pass` fits.
    unsafe {
        out.write_bytes(0, 1);
        made.into_iter().for_each(|pass| out.cast::<Pass>().write(pass));
    }
    status
}

/// Makes a pass like a system's, for a loop of the host's own that is to include child types. It
/// has no commands, and `terms` must stay in place while it is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_pass(
    world: *const tsr_world,
    terms: *const Term,
    term_count: usize,
    pass: *mut tsr_pass,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning_pass(pass, |out| {
            inspect_world(world, |world| {
                world.pass_over(array(terms, term_count, MAX_TERMS)?).map(|it| *out = Some(it))
            })
        })
    }
}

/// Starts a loop over the matches of the terms' own types. `after` is `TSR_NULL_ENTITY`, or the
/// last entity of the pass's `spans` that was visited before the world changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pass_begin(
    cursor: *mut tsr_cursor,
    pass: *const tsr_pass,
    after: tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        reset(cursor);
        let (pass, terms) = match read_pass(pass) {
            Ok(read) => read,
            Err(error) => return status_of(Err(error)),
        };
        let world = pass.world.cast::<tsr_world>();
        inspect(world, |state| {
            let mut progress = pass.own_progress(state, terms)?;
            if Entity(after) != Entity::NULL {
                require(!pass.spans.is_null(), Error::InvalidArgument)?;
                progress.resume_after(Entity(after));
            }
            check_pointer(cursor)?;
            Matcher::new(state, terms)?;
            begin(cursor, state, terms, Walk::new(progress));
            Ok(())
        })
    }
}

/// As `tsr_cursor_consume`, for any loop over the pass's own types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pass_consume(pass: *const tsr_pass, entity: tsr_entity) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        match borrow(pass.cast::<Pass>())
            .and_then(|it| Ok((it, array(it.terms, it.term_count, MAX_TERMS)?)))
        {
            Ok((pass, terms)) => consume(pass.world.cast(), terms, pass.start(), Entity(entity)),
            Err(error) => status_of(Err(error)),
        }
    }
}

/// Starts a visit. `flags` combines the `TSR_VISIT_` flags. Only required terms take child
/// types, in up to 65,536 combinations, and an entity is visited once for each that it matches.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_visit_begin(
    visit: *mut tsr_visit,
    pass: *const tsr_pass,
    flags: u32,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions. A `Visit` fits, and all zeros is one.
    unsafe {
        let read = check_pointer(visit).and_then(|()| {
            visit.write_bytes(0, 1);
            require(flags < 2 * TSR_VISIT_PEEK, Error::InvalidArgument)?;
            read_pass(pass)
        });
        match read {
            Ok((pass, terms)) => inspect_world(pass.world.cast(), |world| {
                let visit = &mut *(&raw mut (*visit).state).cast::<Visit>();
                visit.begin(
                    world,
                    (&pass, terms),
                    (flags & TSR_VISIT_CHILDREN_ONLY != 0, flags & TSR_VISIT_PEEK != 0),
                )
            }),
            Err(error) => status_of(Err(error)),
        }
    }
}

/// Consumes the changes of the present entity, for a loop that is left early. Without this call, that
/// entity is visited again the next time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_visit_consume(visit: *mut tsr_visit) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so the visit is zeroed or begun.
    unsafe {
        match borrow_mut(visit) {
            Ok(visit) => leave(&mut *ptr::from_mut(&mut visit.state).cast()),
            Err(error) => status_of(Err(error)),
        }
    }
}

/// # Safety
/// The visit is zeroed, or begun on a world that still exists.
#[inline(always)]
unsafe fn leave(visit: &mut Visit) -> tsr_status {
    let world = visit.world.cast();
    // SAFETY: the caller's promise.
    visit
        .leave()
        .map_or(TSR_OK, |(terms, start, entity)| unsafe { consume(world, terms, start, entity) })
}

/// Moves on to the next entity, or returns `TSR_DONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_visit_next(visit: *mut tsr_visit) -> tsr_status {
    if let Err(error) = check_pointer(visit) {
        return status_of(Err(error));
    }
    // SAFETY: the caller keeps the header's conventions, so the visit is zeroed or begun.
    unsafe {
        let tsr_visit { entity, values, state } = &mut *visit;
        let visit = &mut *ptr::from_mut(state).cast::<Visit>();
        // After a failure, the entity is only visited again the next time.
        leave(visit);
        *entity = Entity::NULL.0;
        inspect_world(visit.world.cast(), |world| {
            visit.next(world, values).map(|next| *entity = next.0)
        })
    }
}
