//! Saves and snapshots.

mod fields;
mod load;
mod roster;
mod snapshot;
#[cfg(test)]
mod tests;
mod value;
mod write;

use std::cell::{Cell, RefCell, UnsafeCell};

pub use fields::*;
pub use load::*;
pub use snapshot::*;
pub use value::*;
pub use write::*;

use super::boundary::{Handle, with_handle};
use super::systems::is_updating;
use super::{explaining, tsr_error, tsr_status, tsr_world};
use crate::error::{Error, Result, Why};
use crate::memory::{Buf, Heap};
use crate::save::{Catalog, Spare};
use crate::world::World;

/// What a world keeps for saves and snapshots. Only calls that have the world to themselves
/// change it.
pub(crate) struct SavePart {
    /// Never changed while the world is frozen.
    catalog: UnsafeCell<Catalog>,
    /// Taken out while a call uses it.
    spare: Cell<Option<Spare>>,
    /// Those not yet freed. Each knows its position.
    snapshots: RefCell<Buf<*const tsr_snapshot>>,
}

impl SavePart {
    pub(crate) fn new(heap: &Heap) -> Self {
        let (catalog, snapshots) = (Catalog::new(heap).into(), Buf::new(heap).into());
        Self { catalog, spare: Cell::new(None), snapshots }
    }

    /// # Safety
    /// While the result lives, foreign code runs only with the world frozen.
    unsafe fn catalog(&self) -> &Catalog {
        // SAFETY: the caller's promise rules out every change.
        unsafe { &*self.catalog.get() }
    }

    pub(crate) fn shrink(&self) {
        self.spare.set(None);
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        // SAFETY: other threads only read, and no foreign code runs meanwhile.
        unsafe { &*self.spare.as_ptr() }.as_ref().map_or(0, Spare::allocated_bytes)
    }
}

/// # Safety
/// As for `with_handle` and `explaining`.
unsafe fn explained(
    world: *const tsr_world,
    error: *mut tsr_error,
    call: impl FnOnce(&tsr_world, &mut Why) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { explaining(error, |why| with_handle(world, |world| call(world, why))) }
}

/// Enters a world whose contents are to be replaced or added to.
///
/// # Safety
/// As for `Gate::enter`.
unsafe fn enter_at_rest<'a>(world: &'a tsr_world, why: &mut Why) -> Result<World<'a>> {
    if world.gate().is_in_callback() || is_updating(world) {
        return Err(
            why.because(Error::Busy, format_args!("refused inside a callback or an update"))
        );
    }
    // SAFETY: the caller's promise.
    let access = unsafe { world.gate().enter() }?;
    if !access.is_settled() {
        return Err(why.because(Error::Busy, format_args!("a component is being built")));
    }
    Ok(access)
}

/// Forgets how a module described its types. The caller has the world to itself, and not frozen.
pub(crate) fn detach_module_saves(world: &tsr_world, module: usize) {
    assert!(!world.gate().is_frozen());
    // SAFETY: the catalog is borrowed across foreign code only while the world is frozen.
    unsafe { &mut *world.save.catalog.get() }.forget_module(module);
}
