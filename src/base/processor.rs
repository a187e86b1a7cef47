//! The instructions that the library uses only where the processor has them.

/// What this processor can do, or less.
#[derive(Clone, Copy)]
#[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
pub(crate) struct Processor {
    is_wide: bool,
    compresses: bool,
}

impl Processor {
    #[cfg(any(test, not(target_arch = "x86_64")))]
    pub(crate) const PLAIN: Self = Self { is_wide: false, compresses: false };

    #[cfg(not(target_arch = "x86_64"))]
    pub(crate) fn detect() -> Self {
        Self::PLAIN
    }
}

#[cfg(target_arch = "x86_64")]
impl Processor {
    pub(crate) fn detect() -> Self {
        let is_wide = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
            && is_x86_feature_detected!("lzcnt");
        let compresses = is_wide
            && is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512bw");
        Self { is_wide, compresses }
    }

    /// Whether there are AVX2, BMI 1 and 2, POPCNT and LZCNT.
    #[inline(always)]
    pub(crate) fn is_wide(self) -> bool {
        self.is_wide
    }

    /// Whether there are also AVX-512 VBMI2, VL and BW, which pack a vector's chosen bytes together.
    #[inline(always)]
    pub(crate) fn compresses(self) -> bool {
        self.compresses
    }
}
