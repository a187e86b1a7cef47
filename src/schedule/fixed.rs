//! The clock of the systems that run at a fixed step.

use crate::base::{Error, Result, Why};

/// Steps and frame times arrive as floats, so a second's frames fall just short of its steps. This
/// much of a step is forgiven.
const TOLERANCE: f64 = 1e-4;
const MAX_STEPS: u32 = 1 << 16;

/// Times are in seconds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FixedClock {
    pub(crate) step: f32,
    /// In one update.
    pub(crate) max_steps: u32,
    /// The time that no step has covered yet.
    pub(crate) pending: f64,
    pub(crate) step_count: u64,
    /// The time of the steps that were over the cap: in all, and in the last update.
    pub(crate) dropped: f64,
    pub(crate) last_dropped: f64,
}

impl Default for FixedClock {
    fn default() -> Self {
        Self {
            step: 1.0 / 60.0,
            max_steps: 8,
            pending: 0.0,
            step_count: 0,
            dropped: 0.0,
            last_dropped: 0.0,
        }
    }
}

impl FixedClock {
    pub(crate) fn with_step(self, step: f32, max_steps: u32, why: &mut Why) -> Result<Self> {
        let explanation = if !(step.is_normal() && step > 0.0) {
            format_args!("the step is {step}: it must be finite and above zero")
        } else if !(1..=MAX_STEPS).contains(&max_steps) {
            format_args!(
                "the most steps in an update are {max_steps}: they must be from 1 to {MAX_STEPS}"
            )
        } else {
            return Ok(Self { step, max_steps, ..self });
        };
        Err(why.because(Error::InvalidArgument, explanation))
    }

    pub(crate) fn is_valid(self) -> bool {
        self.with_step(self.step, self.max_steps, &mut Why::new()).is_ok()
            && [self.pending, self.dropped, self.last_dropped]
                .iter()
                .all(|time| time.is_finite() && *time >= 0.0)
    }

    /// The same step, with no time gone by.
    pub(crate) fn restarted(self) -> Self {
        Self { step: self.step, max_steps: self.max_steps, ..Self::default() }
    }

    /// How far the present lies between the last step and the next.
    pub(crate) fn alpha(self) -> f32 {
        ((self.pending / f64::from(self.step)) as f32).min(1f32.next_down())
    }

    /// Lets time go by, drops the whole steps that are over the cap, and says how many are due.
    pub(super) fn advance(&mut self, seconds: f64) -> u32 {
        let step = f64::from(self.step);
        self.pending += seconds;
        let (due, most) = ((self.pending / step + TOLERANCE).floor(), f64::from(self.max_steps));
        self.last_dropped = (due - most).max(0.0) * step;
        if due > most {
            self.dropped += self.last_dropped;
            self.pending = most * step
                + (self.pending - due * step).clamp(0.0, step * (1.0 - 2.0 * TOLERANCE));
        }
        due.min(most) as u32
    }

    /// Returns the step.
    pub(super) fn take_step(&mut self) -> f32 {
        self.pending = (self.pending - f64::from(self.step)).max(0.0);
        self.step_count = self.step_count.wrapping_add(1);
        self.step
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_second_has_its_steps_at_any_frame_rate() {
        for rate in 8..=500u16 {
            let mut clock = FixedClock::default();
            for _ in 0..rate {
                (0..clock.advance((1.0 / f32::from(rate)).into()))
                    .for_each(|_| _ = clock.take_step());
            }
            assert_eq!((rate, clock.step_count, clock.dropped), (rate, 60, 0.0));
        }
    }
}
