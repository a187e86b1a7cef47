//! Calls that wait for the end of an update, where they may load, restore or snapshot the world.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use super::Scheduler;
use crate::base::{Callback, Error, Release, Result, Why, callback_result};

/// World, user data.
pub(crate) type AfterFn = unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32;

pub(crate) struct AfterUpdate {
    pub(crate) run: Callback<AfterFn>,
    pub(crate) release: Release,
}

impl Scheduler<'_> {
    /// Queues the call during an update, and else makes it now. A refusal releases it too.
    pub(crate) fn after_update(&mut self, call: AfterUpdate) -> Result {
        if !self.schedule.updating {
            return self.run_between_updates(call);
        }
        match self.schedule.after_update.reserve(1) {
            Ok(()) => self.schedule.after_update.push_reserved(call),
            Err(error) => return self.drop_call(call, error),
        }
        Ok(())
    }

    /// Makes every queued call in order, whatever the others say.
    #[cold]
    pub(super) fn finish_update(&mut self, outcome: Result, why: &mut Why) -> Result {
        // Other threads may still be reading. The calls then wait for the next update.
        if self.schedule.stranded.is_some() {
            return outcome;
        }
        let (mut calls, mut finished) = (self.schedule.after_update.take(), Ok(()));
        calls.reverse();
        while let Some(call) = calls.pop() {
            finished = finished.and(match self.cell().is_frozen() {
                true => self.drop_call(call, Error::Busy),
                false => self.run_between_updates(call),
            });
        }
        outcome.and_then(|()| {
            finished
                .map_err(|error| why.because(error, format_args!("a call after the update failed")))
        })
    }

    fn drop_call(&mut self, call: AfterUpdate, error: Error) -> Result {
        self.call_out(|| call.release.run());
        Err(error)
    }

    #[allow(unsafe_code)]
    fn run_between_updates(&mut self, AfterUpdate { run, release }: AfterUpdate) -> Result {
        let ((run, user), handle) = (run.parts(), self.handle());
        // It does not count as a callback, so that it may replace the world's data. This count keeps it
        // from what would pull the world, or its own code, from under it.
        self.schedule.finishing.fetch_add(1, Relaxed);
        // SAFETY: the callback was given for this world.
        let status = self.call_at_rest(|| unsafe { run(handle, user) });
        self.call_out(|| release.run());
        // It may have left a parallel section open, so nothing else is written.
        self.schedule.finishing.fetch_sub(1, Relaxed);
        callback_result(status)
    }
}
