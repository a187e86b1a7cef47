//! Parallel loops, parallel sections and executors.

use std::ffi::c_void;

use super::{
    pass_callback, read_pass, reporting, returning_pass, tsr_command_report, tsr_pass, tsr_pass_fn,
    with_scheduler,
};
use crate::base::{Callback, Error, Release};
use crate::ffi::boundary::{returning, with_handle};
use crate::ffi::pointers::{array, sized};
use crate::ffi::{inspect_world, status_of, tsr_release_fn, tsr_status, tsr_world};
use crate::query::{MAX_TERMS, Term};
use crate::schedule::{Executor, MAX_SLICES, Scheduler};

/// The most slices that the library cuts a parallel loop into.
pub const TSR_MAX_SLICES: usize = 64;

const _: () = assert!(TSR_MAX_SLICES == MAX_SLICES);

/// A parallel section that the host has opened. It is never zero, and never used again.
pub type tsr_section = u64;

/// One task of a parallel loop.
pub type tsr_task_fn = Option<unsafe extern "C" fn(task_data: *mut c_void, number: usize)>;

/// Calls `task(task_data, n)` for each n below `count`, on any threads and in any order, and
/// returns when no call is running any more. Tasks that it leaves out run on the calling thread,
/// unless it fails.
pub type tsr_execute_fn = Option<
    unsafe extern "C" fn(
        task: tsr_task_fn,
        task_data: *mut c_void,
        count: usize,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// The host's job system. It needs `run`.
#[repr(C)]
pub struct tsr_executor_desc {
    /// `sizeof(tsr_executor_desc)`.
    pub struct_size: usize,
    /// Runs the slices of one loop.
    pub run: tsr_execute_fn,
    /// Runs when the executor is replaced or the world goes. It does not run if setting it fails.
    pub release: tsr_release_fn,
    /// Passed to both.
    pub user_data: *mut c_void,
    /// The module that holds the callbacks, as in `tsr_type_desc`.
    pub module: *const c_void,
}

/// Sends parallel loops to the host's executor, and joins the world's own threads. Null goes back
/// to those.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_executor(
    world: *mut tsr_world,
    desc: *const tsr_executor_desc,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        with_scheduler(world, |mut scheduler| {
            if desc.is_null() {
                return scheduler.set_executor(None);
            }
            let desc = sized(desc)?;
            let run = Callback::new(desc.run, desc.user_data).ok_or(Error::NullPointer)?;
            let (release, module) =
                (Release::new(desc.release, desc.user_data), desc.module.addr());
            scheduler.set_executor(Some(Executor { run, release, module }))
        })
    }
}

/// Sets how many threads share a parallel loop, the calling one included: up to 1024, or by default
/// 0 for one on each core. They start at the next such loop. A library built without its `threads`
/// feature has only the calling thread, and answers `TSR_ERR_UNSUPPORTED` to more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_thread_count(
    world: *mut tsr_world,
    count: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { with_scheduler(world, |mut scheduler| scheduler.set_thread_count(count)) }
}

/// Cuts a pass into slices by entity index, and calls `run` for each, on several threads at once.
/// Meanwhile the world refuses changes. Then the slices' commands are applied in the order of the
/// slices, or all discarded if one failed. `report` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_pass_run_parallel(
    pass: *const tsr_pass,
    run: tsr_pass_fn,
    user_data: *mut c_void,
    report: *mut tsr_command_report,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        reporting(report, |tally| match read_pass(pass) {
            Ok((pass, _)) => with_scheduler(pass.world.cast(), |mut scheduler| {
                scheduler.run_parallel(
                    &pass,
                    pass_callback(run, user_data).ok_or(Error::NullPointer)?,
                    tally,
                )
            }),
            Err(error) => status_of(Err(error)),
        })
    }
}

/// Opens a parallel section of up to 65,536 slices, for the host to run as it likes. Until it is
/// closed, the world refuses changes. Of all callbacks only a system's `run` may open one, and must
/// close it before it returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_begin_parallel(
    world: *mut tsr_world,
    slice_count: usize,
    section: *mut tsr_section,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(section, |out| {
            with_scheduler(world, |scheduler| {
                scheduler.begin_section(slice_count).map(|it| *out = it)
            })
        })
    }
}

/// Gets a pass over one slice of the matches of `terms`, which must stay in place while it is used.
/// A slice has the same entity indices and the same commands, whatever the terms.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_slice(
    world: *const tsr_world,
    section: tsr_section,
    slice: usize,
    terms: *const Term,
    term_count: usize,
    pass: *mut tsr_pass,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning_pass(pass, |out| {
            inspect_world(world, |world| {
                let terms = array(terms, term_count, MAX_TERMS)?;
                world.section_slice(section, slice, terms).map(|it| *out = Some(it))
            })
        })
    }
}

/// Closes the section, once its slices have stopped running. Their commands are applied in the
/// order of the slices, or else discarded. `report` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_end_parallel(
    world: *mut tsr_world,
    section: tsr_section,
    apply: bool,
    report: *mut tsr_command_report,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        reporting(report, |tally| {
            with_handle(world, |handle| {
                Scheduler::end_section(handle.world.below(), section, apply, tally)
            })
        })
    }
}
