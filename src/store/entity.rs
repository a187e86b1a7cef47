//! An entity's handle.

use crate::base::PAGE;

/// An index in the low half and a generation in the high half. No entity has generation zero.
/// cbindgen:ignore
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Entity(pub(crate) u64);

impl Entity {
    pub(crate) const NULL: Self = Self(0);

    #[inline(always)]
    pub(crate) fn new(index: usize, generation: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(index as u32))
    }

    /// Nothing for the null handle.
    pub(crate) fn optional(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }

    #[inline(always)]
    pub(crate) fn index(self) -> usize {
        self.0 as u32 as usize
    }

    #[inline(always)]
    pub(crate) fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub(crate) fn block(self) -> usize {
        self.index() / PAGE
    }
}
