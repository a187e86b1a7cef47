//! Snapshots: copies of a world in memory, for rolling it back.

use std::cell::{Cell, RefCell};
use std::ptr;

use super::super::boundary::{Handle, contained, create, returning};
use super::super::pointers::borrow;
use super::super::systems::SystemStates;
use super::super::{TSR_OK, tsr_error, tsr_status, tsr_world};
use super::{SavePart, enter_at_rest, explained};
use crate::error::{Error, Result, Why, require};
use crate::memory::Boxed;
use crate::save::Spare;
use crate::world::Image;

/// A world's entities, components, singletons and system timers at one moment. A call on a
/// snapshot needs its world to itself. A snapshot that outlives its world is empty, and any
/// other world may fill it.
pub struct tsr_snapshot {
    /// Null once the world is gone.
    world: Cell<*const tsr_world>,
    /// In the world's list.
    position: Cell<usize>,
    /// Borrowed while callbacks run, which refuses them its use. None until it is first taken.
    held: RefCell<Option<Held>>,
}

struct Held {
    image: Image,
    systems: SystemStates,
    /// Where the next states are captured, so that a failure keeps the last.
    next_systems: SystemStates,
    is_taken: bool,
}

impl tsr_snapshot {
    fn check_owner(&self, world: &tsr_world, why: &mut Why) -> Result {
        require(ptr::eq(self.world.get(), world), Error::Mismatch)
            .map_err(|error| why.because(error, format_args!("the snapshot is of another world")))
    }

    /// Makes a snapshot that has no world one of this world's.
    ///
    /// # Safety
    /// `this` is a live snapshot.
    unsafe fn join(this: *const Self, world: &tsr_world) -> Result {
        let mut list = world.save.snapshots.borrow_mut();
        list.push(this)?;
        // SAFETY: the caller's promise.
        let this = unsafe { &*this };
        this.world.set(world);
        this.position.set(list.len() - 1);
        Ok(())
    }

    /// Destroys its values, and leaves its world. Destructors cannot change the world.
    fn detach(&self) -> Result {
        let mut held = self.held.try_borrow_mut().map_err(|_| Error::Busy)?;
        // SAFETY: a world clears this pointer before it goes.
        let Some(world) = (unsafe { self.world.get().as_ref() }) else { return Ok(()) };
        if let Some(mut held) = held.take() {
            world.gate().while_frozen(|| held.image.end_values());
        }
        let mut list = world.save.snapshots.borrow_mut();
        let last = list.pop().expect("the snapshot is listed");
        if let Some(slot) = list.get_mut(self.position.get()) {
            *slot = last;
            // SAFETY: a listed snapshot has not been freed.
            unsafe { &*last }.position.set(self.position.get());
        }
        self.world.set(ptr::null());
        Ok(())
    }
}

/// Only a poisoned world still has snapshots here. Their values are never destroyed, like its own.
impl Drop for SavePart {
    fn drop(&mut self) {
        for &snapshot in self.snapshots.get_mut().iter() {
            // SAFETY: a listed snapshot has not been freed.
            unsafe { &*snapshot }.world.set(ptr::null());
        }
    }
}

/// Empties the world's snapshots, while the singletons that destructors may need are still there.
pub(crate) fn tear_down_saves(world: &tsr_world) -> Result {
    loop {
        let Some(last) = world.save.snapshots.borrow().last().copied() else { return Ok(()) };
        // SAFETY: a listed snapshot has not been freed, and cannot be while it is detaching.
        unsafe { &*last }.detach()?;
    }
}

/// Whether a snapshot holds values of a type that the module provides. The caller has the world to
/// itself, and is in no callback.
pub(crate) fn snapshots_hold_module(world: &tsr_world, module: usize) -> bool {
    // SAFETY: no foreign code runs here.
    let Ok(state) = (unsafe { world.gate().read() }) else { return false };
    let holds = |held: &Held| held.image.types().any(|id| state.info(id).is_provided_by(module));
    world.save.snapshots.borrow().iter().any(|&snapshot| {
        // SAFETY: a listed snapshot has not been freed.
        unsafe { &*snapshot }
            .held
            .try_borrow()
            .map_or(true, |held| held.as_ref().is_some_and(holds))
    })
}

fn with_spare(world: &tsr_world, work: impl FnOnce(&mut Spare) -> Result) -> Result {
    let mut spare = world.save.spare.take().map_or_else(|| Spare::new(&world.heap), Ok)?;
    let outcome = work(&mut spare);
    world.save.spare.set(Some(spare));
    outcome
}

/// Makes an empty snapshot for this world.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_snapshot_new(
    world: *mut tsr_world,
    snapshot: *mut *mut tsr_snapshot,
) -> tsr_status {
    let make = || {
        // SAFETY: the caller keeps the header's conventions.
        let owner = unsafe { borrow(world).and_then(|it| it.gate().enter().map(|_| it)) }?;
        let (world, position) = (Cell::new(ptr::null()), Cell::new(0));
        let made = Boxed::new(&owner.heap, tsr_snapshot { world, position, held: None.into() })?;
        // SAFETY: it was just made.
        unsafe { tsr_snapshot::join(made.as_ptr(), owner) }.map(|()| made)
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { create(snapshot, make) }
}

/// Frees a snapshot, before or after its world. While it is being copied it is `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_snapshot_free(snapshot: *mut tsr_snapshot) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    let status = contained(|| unsafe { borrow(snapshot) }?.detach());
    if status == TSR_OK {
        // SAFETY: it came from `tsr_snapshot_new`, is in no list, and the caller gives it up.
        drop(unsafe { Boxed::from_raw(snapshot) });
    }
    status
}

/// Gets the bytes that a snapshot has allocated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_snapshot_memory_use(
    snapshot: *const tsr_snapshot,
    bytes: *mut usize,
) -> tsr_status {
    let measure = |held: &Held| {
        let systems = held.systems.allocated_bytes() + held.next_systems.allocated_bytes();
        held.image.allocated_bytes() + systems
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(bytes, |bytes| {
            contained(|| {
                let held = borrow(snapshot)?.held.try_borrow().map_err(|_| Error::Busy)?;
                *bytes = held.as_ref().map_or(0, measure);
                Ok(())
            })
        })
    }
}

/// Copies the world into one of its snapshots, reusing memory. Transient types are left out, and
/// any other that has values must be copyable. A failure leaves the snapshot as it was.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_snapshot(
    world: *mut tsr_world,
    snapshot: *mut tsr_snapshot,
    error: *mut tsr_error,
) -> tsr_status {
    let take = |world: &tsr_world, why: &mut Why| {
        // SAFETY: the caller keeps the header's conventions.
        let (target, mut access) = unsafe { (borrow(snapshot)?, world.gate().enter()?) };
        let is_empty = || target.held.try_borrow().is_ok_and(|held| held.is_none());
        if target.world.get().is_null() && is_empty() {
            // SAFETY: it was borrowed above.
            unsafe { tsr_snapshot::join(snapshot, world) }?;
        }
        target.check_owner(world, why)?;
        let mut held = target.held.try_borrow_mut().map_err(|_| Error::Busy)?;
        let held = match &mut *held {
            Some(held) => held,
            empty => empty.insert(Held {
                image: Image::new(&world.heap)?,
                systems: SystemStates::new(&world.heap),
                next_systems: SystemStates::new(&world.heap),
                is_taken: false,
            }),
        };
        held.next_systems.capture(world)?;
        with_spare(world, |spare| spare.take(&mut access, &mut held.image, why))?;
        std::mem::swap(&mut held.systems, &mut held.next_systems);
        held.is_taken = true;
        Ok(())
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { explained(world, error, take) }
}

/// Rolls the world back, handles included, or changes nothing. No hook runs. Transient components
/// go, and transient singletons stay. Pointers to values and running loops end, and a reference is
/// good again exactly if it was when the snapshot was taken. Inside a callback or an update it is
/// `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_restore(
    world: *mut tsr_world,
    snapshot: *const tsr_snapshot,
    error: *mut tsr_error,
) -> tsr_status {
    let restore = |world: &tsr_world, why: &mut Why| {
        // SAFETY: the caller keeps the header's conventions.
        let (snapshot, mut access) = unsafe { (borrow(snapshot)?, enter_at_rest(world, why)?) };
        snapshot.check_owner(world, why)?;
        with_spare(world, |spare| {
            {
                let held = snapshot.held.try_borrow().map_err(|_| Error::Busy)?;
                let Some(held) = held.as_ref().filter(|held| held.is_taken) else {
                    let explanation = format_args!("the snapshot has never been taken");
                    return Err(why.because(Error::InvalidArgument, explanation));
                };
                spare.stage_restore(&mut access, &held.image, why)?;
                held.systems.restore(world);
            }
            // From here on, an old value's destructor may free the snapshot.
            spare.finish_restore(&mut access);
            Ok(())
        })
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { explained(world, error, restore) }
}
