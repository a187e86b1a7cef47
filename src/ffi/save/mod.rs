//! Saves and snapshots.

use crate::memory::Heap;

/// What a world keeps for saves and snapshots.
pub(crate) struct SavePart;

impl SavePart {
    pub(crate) fn new(_heap: &Heap) -> Self {
        Self
    }
}
