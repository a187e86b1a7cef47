//! Making and freeing a world, and what concerns it as a whole.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::boundary::{Handle, change, create, free, inspect_into, returning, with_handle};
use super::pointers;
use super::save::{SavePart, tear_down_saves};
use super::systems::{SystemsPart, tear_down_systems};
use super::{tsr_memory, tsr_status};
use crate::error::{Error, require};
use crate::gate::Gate;
use crate::memory::{Boxed, Heap, array_layout};
use crate::world::{Settings, State};

/// Entities, their components, and the systems that run on them.
pub struct tsr_world {
    gate: Gate<State>,
    user_data: AtomicPtr<c_void>,
    binding: AtomicPtr<c_void>,
    pub(crate) heap: Heap,
    pub(crate) systems: SystemsPart,
    pub(crate) save: SavePart,
}

impl Handle for tsr_world {
    type Object = State;

    #[inline(always)]
    fn gate(&self) -> &Gate<State> {
        &self.gate
    }
}

/// Options for a world.
#[repr(C)]
pub struct tsr_world_options {
    /// `sizeof(tsr_world_options)`.
    pub struct_size: usize,
    /// Where its memory comes from.
    pub memory: tsr_memory,
    /// As for `tsr_world_reserve_entities`.
    pub capacity: usize,
    /// The generation that each index starts at; the default is 1. An index is retired after
    /// generation 2^32 - 1, so a high start lets a test get there.
    pub first_generation: u32,
    /// Zero.
    pub reserved: u32,
}

/// Makes an empty world. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_new(
    options: *const tsr_world_options,
    world: *mut *mut tsr_world,
) -> tsr_status {
    let make = || {
        // SAFETY: the caller keeps the header's conventions.
        let options = unsafe { pointers::options(options) }?;
        require(options.reserved == 0, Error::Unsupported)?;
        // SAFETY: the caller keeps the header's conventions.
        let heap = unsafe { options.memory.heap() }?;
        let settings = Settings { first_generation: options.first_generation, counting: false };
        let mut state = State::new(&heap, settings)?;
        state.hint_capacity(options.capacity)?;
        let (gate, (user_data, binding)) = (Gate::new(state), Default::default());
        let (systems, save) = (SystemsPart::new(&heap), SavePart::new(&heap));
        let made = Boxed::new(
            &heap,
            tsr_world { gate, user_data, binding, heap: heap.clone(), systems, save },
        )?;
        // SAFETY: nothing else has the world yet.
        unsafe { made.gate.enter() }?.handle = made.as_ptr().cast();
        Ok(made)
    };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { create(world, make) }
}

/// Frees a world: its systems and observers, then its entities, then its singletons, newest first.
/// Remove hooks run, and observers do not. From inside a callback it returns `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_free(world: *mut tsr_world) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        free(world, |world| {
            tear_down_systems(world)?;
            tear_down_saves(world)?;
            world.gate.enter()?.tear_down();
            Ok(())
        })
    }
}

/// # Safety
/// As for `with_handle`.
unsafe fn store(
    world: *mut tsr_world,
    slot: fn(&tsr_world) -> &AtomicPtr<c_void>,
    pointer: *mut c_void,
) -> tsr_status {
    let store = |world: &tsr_world| {
        slot(world).store(pointer, Ordering::Release);
        Ok(())
    };
    // SAFETY: the caller's promise.
    unsafe { with_handle(world, store) }
}

/// # Safety
/// As for `with_handle` and `returning`.
unsafe fn load(
    world: *const tsr_world,
    slot: fn(&tsr_world) -> &AtomicPtr<c_void>,
    out: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        returning(out, |out| {
            with_handle(world, |world| {
                *out = slot(world).load(Ordering::Acquire);
                Ok(())
            })
        })
    }
}

/// Stores a pointer for the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_user_data(
    world: *mut tsr_world,
    user_data: *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { store(world, |world| &world.user_data, user_data) }
}

/// Gets that pointer, which is null at first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_user_data(
    world: *const tsr_world,
    user_data: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { load(world, |world| &world.user_data, user_data) }
}

/// Stores the C++ layer's way back to its `World`. Other code must leave it alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_binding(
    world: *mut tsr_world,
    binding: *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { store(world, |world| &world.binding, binding) }
}

/// Gets that pointer, which is null at first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_binding(
    world: *const tsr_world,
    binding: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { load(world, |world| &world.binding, binding) }
}

/// A hint: makes room for `capacity` entities in all, up to 2^31.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_reserve_entities(
    world: *mut tsr_world,
    capacity: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.hint_capacity(capacity)) }
}

/// Destroys every entity and ends running loops. Their handles stay stale; types, observers,
/// systems and singletons stay. Meanwhile, callbacks' creates and adds get `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_clear(world: *mut tsr_world) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.clear()) }
}

/// Gives back memory that is not in use. Stale handles stay stale, and only packed values move.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_shrink(world: *mut tsr_world) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        with_handle(world, |world| {
            world.gate.enter()?.shrink()?;
            world.save.shrink();
            Ok(())
        })
    }
}

/// Gets the bytes allocated for entities and components, with their bookkeeping, and for the
/// buffers that the next snapshot or restore will reuse.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_memory_use(
    world: *const tsr_world,
    bytes: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        inspect_into(world, bytes, |state| {
            Ok(state.allocated_bytes() + (*world).save.allocated_bytes())
        })
    }
}

/// Allocates from the world's allocator, for a callback's user data. `alignment` is a power of two.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_allocate(
    world: *const tsr_world,
    size: usize,
    alignment: usize,
    memory: *mut *mut c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(memory, |out| {
            with_handle(world, |world| {
                require(alignment.is_power_of_two(), Error::InvalidArgument)?;
                *out = world.heap.allocate(array_layout(size, alignment, 1)?)?.as_ptr().cast();
                Ok(())
            })
        })
    }
}

/// Frees such memory, given the same size and alignment, before the world has been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_deallocate(
    world: *const tsr_world,
    memory: *mut c_void,
    size: usize,
    alignment: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and gives the memory up.
    unsafe {
        with_handle(world, |world| {
            let memory = NonNull::new(memory.cast()).ok_or(Error::NullPointer)?;
            require(alignment.is_power_of_two(), Error::InvalidArgument)?;
            world.heap.deallocate(memory, array_layout(size, alignment, 1)?);
            Ok(())
        })
    }
}
