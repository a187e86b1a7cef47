//! When a system with an interval is due.

/// Intervals and frame times arrive as floats, so five frames of 0.02 fall just short of 0.1.
const TOLERANCE: f64 = 1e-6;

/// Both are in seconds, and stand still while the system is paused.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Timer {
    /// Since the system last ran.
    pub(crate) elapsed: f64,
    /// Towards its next run, with what was left over from the last.
    pub(crate) progress: f64,
}

impl Timer {
    pub(crate) fn is_valid(self) -> bool {
        [self.elapsed, self.progress].iter().all(|time| time.is_finite() && *time >= 0.0)
    }

    /// Lets time go by without a run.
    #[inline(always)]
    pub(super) fn wait(&mut self, seconds: f64) {
        self.elapsed += seconds;
        self.progress += seconds;
    }

    /// If the system is due after `seconds` more, starts its next wait and gives its `dt`.
    #[inline(always)]
    pub(super) fn advance(&mut self, seconds: f64, interval: f64) -> Option<f32> {
        self.wait(seconds);
        if interval == 0.0 {
            self.progress = 0.0;
        } else {
            let slack = interval * TOLERANCE;
            if self.progress + slack < interval {
                return None;
            }
            self.progress = ((self.progress + slack) % interval - slack).max(0.0);
        }
        Some(std::mem::take(&mut self.elapsed) as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(frame: f32, interval: f32, frames: usize) -> Vec<usize> {
        let mut timer = Timer::default();
        (1..=frames).filter(|_| timer.advance(frame.into(), interval.into()).is_some()).collect()
    }

    #[test]
    fn rounding_never_delays_a_run() {
        assert_eq!(runs(0.02, 0.1, 10_000), (5..=10_000).step_by(5).collect::<Vec<_>>());
        assert_eq!(runs(1.0 / 60.0, 0.5, 6000), (30..=6000).step_by(30).collect::<Vec<_>>());
    }

    #[test]
    fn what_is_left_over_keeps_the_average_rate() {
        assert_eq!(runs(0.75, 1.0, 8), [2, 3, 4, 6, 7, 8]);
    }
}
