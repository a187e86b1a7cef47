//! The clock of the systems that run at a fixed step.

use super::with_scheduler;
use crate::ffi::pointers::{put_sized, struct_size};
use crate::ffi::{explaining, inspect_world, tsr_error, tsr_status, tsr_world};
use crate::schedule::FixedClock;

/// The clock of the fixed systems. Set `struct_size` before asking.
#[repr(C)]
pub struct tsr_fixed_clock {
    /// `sizeof(tsr_fixed_clock)`.
    pub struct_size: usize,
    /// The seconds of one step.
    pub step: f32,
    /// The most steps in one update.
    pub max_steps: u32,
    /// The steps that have begun.
    pub step_count: u64,
    /// The seconds of all the steps that were left out, because an update had too many.
    pub dropped: f64,
    /// Those of the last update that ran the clock.
    pub last_dropped: f64,
    /// How far the present lies between the last step and the next: at least 0, and below 1.
    pub alpha: f32,
    /// Zero.
    pub reserved: u32,
}

/// Sets the seconds of a step, and the most steps in one update: from 1 to 65,536. They start as 1/60
/// and 8. Saves and snapshots keep both, with the rest of the clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_fixed_step(
    world: *mut tsr_world,
    step: f32,
    max_steps: u32,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explaining(error, |why| {
            with_scheduler(world, |mut scheduler| scheduler.set_fixed_step(step, max_steps, why))
        })
    }
}

/// Gets the clock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_fixed_clock(
    world: *const tsr_world,
    clock: *mut tsr_fixed_clock,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_world(world, |world| {
            let (struct_size, own) = (struct_size(clock)?, world.fixed_clock());
            let FixedClock { step, max_steps, step_count, dropped, last_dropped, .. } = own;
            let (alpha, reserved) = (own.alpha(), 0);
            put_sized(
                clock,
                &tsr_fixed_clock {
                    struct_size,
                    step,
                    max_steps,
                    step_count,
                    dropped,
                    last_dropped,
                    alpha,
                    reserved,
                },
                struct_size,
            );
            Ok(())
        })
    }
}
