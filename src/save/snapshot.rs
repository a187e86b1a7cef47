//! Taking and restoring snapshots, through buffers that the world keeps for the next time.

use std::mem::swap;

use crate::entity::Entities;
use crate::error::{Result, Why};
use crate::memory::Heap;
use crate::storage::Contents;
use crate::world::{Image, World};

/// Every copy is built here first, so that a failure harms neither the world nor the snapshot.
pub(crate) struct Spare {
    /// Holds values only during a call.
    image: Image,
    vacant: Contents,
}

/// What a world shows while the values that it had are destroyed.
pub(super) fn vacant_contents(heap: &Heap) -> Result<Contents> {
    Ok(Contents::new(heap, Entities::new(heap, 1, false)?))
}

impl Spare {
    pub(crate) fn new(heap: &Heap) -> Result<Self> {
        Ok(Self { image: Image::new(heap)?, vacant: vacant_contents(heap)? })
    }

    pub(crate) fn take(
        &mut self,
        world: &mut World,
        snapshot: &mut Image,
        why: &mut Why,
    ) -> Result {
        world.while_frozen(|state| {
            self.image.copy_world(state, why)?;
            swap(&mut self.image, snapshot);
            self.image.end_values();
            Ok(())
        })
    }

    /// The part of a restore that can fail. A success must be followed by `finish_restore`.
    pub(crate) fn stage_restore(
        &mut self,
        world: &mut World,
        snapshot: &Image,
        why: &mut Why,
    ) -> Result {
        world.while_frozen(|state| self.image.copy_image(state, snapshot, why))?;
        let prepared = world.prepare_switch(&mut self.image, &mut self.vacant);
        prepared.inspect_err(|_| world.call_out_frozen(|| self.image.end_values()))
    }

    pub(crate) fn finish_restore(&mut self, world: &mut World) {
        world.switch_to(&mut self.image, &mut self.vacant);
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.image.allocated_bytes() + self.vacant.allocated_bytes()
    }
}
