//! Systems, parallel loops and command buffers.

use super::tsr_world;
use crate::error::Result;
use crate::memory::Heap;

/// What a world keeps for its systems.
pub(crate) struct SystemsPart;

impl SystemsPart {
    pub(crate) fn new(_heap: &Heap) -> Self {
        Self
    }
}

/// Runs before the world's entities are torn down. An error refuses to free the world.
pub(crate) fn tear_down_systems(_world: &tsr_world) -> Result {
    Ok(())
}
