//! Adding, finding and running systems.

use std::ffi::{c_char, c_void};

use super::{pass_callback, tsr_pass_fn, with_scheduler};
use crate::base::{Error, Release, Result};
use crate::ffi::boundary::returning;
use crate::ffi::pointers::{self, array, check_pointer, put_sized, sized, struct_size};
use crate::ffi::{explaining, inspect_world, tsr_error, tsr_release_fn, tsr_status, tsr_world};
use crate::query::{MAX_TERMS, Term};
use crate::schedule::{ALL_ORDERS, Callbacks, Schedule, SystemFlags, SystemSpec};

/// `run` is called once for each slice of the matches, as by `tsr_pass_run_parallel`.
pub const TSR_SYSTEM_PARALLEL: u32 = 1;
/// The pass follows the order of the first term's packed type, which is pinned meanwhile.
pub const TSR_SYSTEM_IN_ORDER: u32 = 2;
/// The host can add the system again, given only its name. Saves record that.
pub const TSR_SYSTEM_REGISTERED: u32 = 4;
/// It runs once for each fixed step, which is its `delta_time`. The steps of an update run where the
/// first such system's order is, and each runs them all in order.
pub const TSR_SYSTEM_FIXED: u32 = 8;

/// The phase of default systems that runs at order -1000.
pub const TSR_PHASE_PRE_UPDATE: u32 = 1;
/// The phase at order 0.
pub const TSR_PHASE_UPDATE: u32 = 2;
/// The phase at order 1000.
pub const TSR_PHASE_LATE_UPDATE: u32 = 3;
/// The phase at order 2000.
pub const TSR_PHASE_RENDER: u32 = 4;
/// The phase at order 3000.
pub const TSR_PHASE_LATE_RENDER: u32 = 5;

const _: () = {
    assert!(TSR_SYSTEM_PARALLEL == SystemFlags::PARALLEL.bits());
    assert!(TSR_SYSTEM_IN_ORDER == SystemFlags::IN_ORDER.bits());
    assert!(TSR_SYSTEM_FIXED == SystemFlags::FIXED.bits());
    assert!(TSR_SYSTEM_REGISTERED == SystemFlags::REGISTERED.bits());
};

/// A system. It needs a name and `run`.
#[repr(C)]
pub struct tsr_system_desc {
    /// `sizeof(tsr_system_desc)`.
    pub struct_size: usize,
    /// Unique in the world, and up to 65,535 bytes. It is copied. A default system without one is
    /// named like `Position::Update`.
    pub name: *const c_char,
    /// Lower orders run first, and equal ones in the order added. It counts from the phase's.
    pub order: i32,
    /// The seconds between runs. Zero is every update.
    pub interval: f32,
    /// A combination of the `TSR_SYSTEM_` flags.
    pub flags: u32,
    /// Zero, or a `TSR_PHASE_` value that makes this the default system of its first term's type.
    /// It then leaves out the child types that have their own for that phase. If the type has one
    /// already, adding succeeds and only leaves this one to take over when the other's module goes.
    pub phase: u32,
    /// What its passes match. They are copied. While a required type has no components, not even
    /// of its child types, the system's turns go by without a call.
    pub terms: *const Term,
    /// How many there are.
    pub term_count: usize,
    /// Does the work. A failure ends the update, and discards the commands of this pass.
    pub run: tsr_pass_fn,
    /// Null, or runs once the system is added, with a pass that has no commands. A failure undoes
    /// the add.
    pub initialize: tsr_pass_fn,
    /// Runs once the system is removed and not running. It does not run if adding fails.
    pub release: tsr_release_fn,
    /// Passed to all three.
    pub user_data: *mut c_void,
    /// Any address by which the host recognises what `user_data` is.
    pub key: *const c_void,
    /// The module that holds the callbacks, as in `tsr_type_desc`.
    pub module: *const c_void,
}

/// What is known of a system. Set `struct_size` before asking.
#[repr(C)]
pub struct tsr_system_info {
    /// `sizeof(tsr_system_info)`.
    pub struct_size: usize,
    /// Good until the system is removed.
    pub name: *const c_char,
    /// With that of its phase.
    pub order: i32,
    /// As it was given.
    pub interval: f32,
    /// As they were given.
    pub flags: u32,
    /// As it was given.
    pub phase: u32,
    /// As it was given.
    pub user_data: *mut c_void,
    /// As it was given.
    pub key: *const c_void,
    /// The seconds of updates since its last turn.
    pub elapsed: f64,
    /// How often it has been run.
    pub run_count: u64,
    /// The seconds that its last profiled turn took, with its commands.
    pub last_seconds: f64,
    /// The seconds that all of them took.
    pub total_seconds: f64,
    /// Whether it is paused.
    pub paused: bool,
}

/// # Safety
/// `out` is null, misaligned, or valid for as many bytes as it starts by saying.
unsafe fn describe(schedule: &Schedule, slot: Result<u32>, out: *mut tsr_system_info) -> Result {
    // SAFETY: the caller's promise.
    let struct_size = unsafe { struct_size(out) }?;
    let (system, run_count) = (schedule.at(slot?), schedule.run_count(slot?));
    let info = tsr_system_info {
        struct_size,
        name: system.terminated_name().cast(),
        order: system.order,
        interval: system.interval,
        flags: system.flags.bits(),
        phase: system.phase,
        user_data: system.user_data(),
        key: std::ptr::without_provenance(system.key),
        elapsed: system.timer.elapsed,
        run_count,
        last_seconds: system.last_time.as_secs_f64(),
        total_seconds: system.total_time.as_secs_f64(),
        paused: system.paused,
    };
    // SAFETY: the caller's promise.
    unsafe { put_sized(out, &info, struct_size) };
    Ok(())
}

/// # Safety
/// As for `pointers::name`.
unsafe fn required_name<'a>(name: *const c_char) -> Result<&'a [u8]> {
    // SAFETY: the caller's promise.
    check_pointer(name).and_then(|()| unsafe { pointers::name(name) })
}

/// Adds a system, up to 65,536. One that is added during an update first runs in the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_add_system(
    world: *mut tsr_world,
    desc: *const tsr_system_desc,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            with_scheduler(world, |mut scheduler| {
                let desc = sized(desc)?;
                let run = pass_callback(desc.run, desc.user_data).ok_or(Error::NullPointer)?;
                let (release, module) =
                    (Release::new(desc.release, desc.user_data), desc.module.addr());
                let spec = SystemSpec {
                    name: pointers::name(desc.name)?,
                    terms: array(desc.terms, desc.term_count, MAX_TERMS)?,
                    order: desc.order,
                    interval: desc.interval,
                    flags: SystemFlags::from_bits_retain(desc.flags),
                    phase: desc.phase,
                    key: desc.key.addr(),
                    initialize: pass_callback(desc.initialize, desc.user_data),
                    callbacks: Callbacks { run, release, module },
                };
                scheduler.add_system(spec, why)
            })
        })
    }
}

/// Removes a system, which may be the one that is running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_remove_system(
    world: *mut tsr_world,
    name: *const c_char,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { with_scheduler(world, |mut scheduler| scheduler.remove_system(required_name(name)?)) }
}

/// Pauses a system, or lets it go on. While it is paused, no time goes by for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_pause_system(
    world: *mut tsr_world,
    name: *const c_char,
    paused: bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        with_scheduler(world, |mut scheduler| scheduler.set_paused(required_name(name)?, paused))
    }
}

/// Describes the system of that name, or returns `TSR_ERR_UNKNOWN_NAME`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_find_system(
    world: *const tsr_world,
    name: *const c_char,
    info: *mut tsr_system_info,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_world(world, |world| {
            describe(world.schedule(), world.system_named(required_name(name)?), info)
        })
    }
}

/// Counts the systems.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_system_count(
    world: *const tsr_world,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(count, |count| {
            inspect_world(world, |world| {
                *count = world.system_count();
                Ok(())
            })
        })
    }
}

/// Describes the system at a position in execution order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_system_at(
    world: *const tsr_world,
    position: usize,
    info: *mut tsr_system_info,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_world(world, |world| describe(world.schedule(), world.system_at(position), info))
    }
}

/// Switches the timing of systems on or off. It starts off, and no clock is read then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_profiling(
    world: *mut tsr_world,
    enabled: bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        with_scheduler(world, |mut scheduler| {
            scheduler.set_profiling(enabled);
            Ok(())
        })
    }
}

/// Sorts the types that have a comparator, then runs each system that is due: once at most, unless
/// it is fixed. From inside a system or any other callback it returns `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_update(
    world: *mut tsr_world,
    delta_time: f32,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            with_scheduler(world, |mut scheduler| scheduler.update(delta_time, ALL_ORDERS, why))
        })
    }
}

/// As `tsr_world_update`, for the systems with orders from `first_order` to `last_order`. No time goes by
/// for the others. The range has all the fixed systems or none, and their clock runs only with them;
/// while there are none, it counts as being at order zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_update_range(
    world: *mut tsr_world,
    delta_time: f32,
    first_order: i32,
    last_order: i32,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            with_scheduler(world, |mut scheduler| {
                scheduler.update(delta_time, first_order..=last_order, why)
            })
        })
    }
}

/// Says whether an update is in progress.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_is_updating(
    world: *const tsr_world,
    updating: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(updating, |updating| {
            inspect_world(world, |world| {
                *updating = world.schedule().is_updating();
                Ok(())
            })
        })
    }
}
