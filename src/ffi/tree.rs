//! Looping over matches with parents before their children.

use std::mem::{ManuallyDrop, MaybeUninit};

use super::boundary::{contained, inspect};
use super::cursor::may_keep;
use super::pointers::{array, borrow, borrow_mut, check_pointer};
use super::{status_of, tsr_changes, tsr_status, tsr_world};
use crate::base::{Error, require};
use crate::query::{Cell, MAX_TERMS, Matcher, Rows, Term};

/// A loop in which each entity comes after its parent: first those without links, by index, then the
/// rest as `tsr_world_parents_first` lists them. That order is fixed when it begins.
///
/// Its body may change the world freely. The rows are good while `changes->count == seen`; after
/// that, get each with `tsr_tree_loop_row`.
#[repr(C)]
pub struct tsr_tree_loop {
    /// The world's counter.
    pub changes: *const tsr_changes,
    /// Its value when the loop began.
    pub seen: u64,
    /// A row for each match: the entity; its parent's value of the first term, or null; and then a
    /// value for each term that has one.
    pub rows: *const Cell,
    /// The number of rows, which may be zero.
    pub count: usize,
    /// The library's.
    pub state: [u64; 6],
}

/// A loop's private state. All zeros is one that has ended.
struct Private {
    world: *const tsr_world,
    terms: *const Term,
    term_count: usize,
    epoch: u64,
    /// There unless `world` is null.
    rows: MaybeUninit<ManuallyDrop<Rows>>,
}

const _: () = assert!(size_of::<Private>() <= size_of::<[u64; 6]>());

/// Starts such a loop, which needs a `tsr_tree_loop_end`. The first term must be required, and have
/// a value. `terms` must stay in place meanwhile. `keep` is as for `tsr_cursor_first_batch`; without
/// it, every loop allocates its rows. After a failure the loop has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_tree_loop_begin(
    tree: *mut tsr_tree_loop,
    world: *const tsr_world,
    terms: *const Term,
    term_count: usize,
    keep: bool,
) -> tsr_status {
    if let Err(error) = check_pointer(tree) {
        return status_of(Err(error));
    }
    // SAFETY: the caller keeps the header's conventions. All zeros is a valid loop, and the private
    // state fits.
    unsafe {
        tree.write_bytes(0, 1);
        inspect(world, |state| {
            let matcher = Matcher::new(state, array(terms, term_count, MAX_TERMS)?)?;
            let rows = state.cache().tree_rows(&matcher, keep && may_keep(state))?;
            ((*tree).changes, (*tree).seen) = (state.changes_address().cast(), state.changes());
            ((*tree).rows, (*tree).count) =
                (rows.start().cast(), rows.len() / matcher.tree_width());
            let (epoch, rows) = (state.epoch(), MaybeUninit::new(ManuallyDrop::new(rows)));
            (&raw mut (*tree).state).cast::<Private>().write(Private {
                world,
                terms,
                term_count,
                epoch,
                rows,
            });
            Ok(())
        })
    }
}

/// Writes one of the loop's rows as it is now, to room for two cells more than there are terms. It
/// returns `TSR_ERR_ABSENT` if the entity no longer matches, and `TSR_DONE` if loops were ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_tree_loop_row(
    tree: *const tsr_tree_loop,
    row: usize,
    mut cells: *mut Cell,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so the loop is zeroed or begun.
    unsafe {
        let private: &Private = match borrow(tree) {
            Ok(tree) => &*(&raw const tree.state).cast(),
            Err(error) => return status_of(Err(error)),
        };
        inspect(private.world, |state| {
            check_pointer(cells)?;
            require(state.epoch() == private.epoch, Error::Done)?;
            let matcher =
                Matcher::new(state, array(private.terms, private.term_count, MAX_TERMS)?)?;
            matcher.tree_row_now(private.rows.assume_init_ref(), row, |cell| {
                cells.write(cell);
                cells = cells.add(1);
            })
        })
    }
}

/// Ends the loop, before or after its world has gone. Ending it again does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_tree_loop_end(tree: *mut tsr_tree_loop) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so the loop is zeroed or begun.
    contained(|| unsafe {
        let private: &mut Private = &mut *(&raw mut borrow_mut(tree)?.state).cast();
        if !private.world.is_null() {
            ManuallyDrop::drop(private.rows.assume_init_mut());
        }
        tree.write_bytes(0, 1);
        Ok(())
    })
}
