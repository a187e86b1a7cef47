//! Making and freeing a world, and what concerns it as a whole.

use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::boundary::{Handle, change, create, free, inspect_into, returning, with_handle};
use super::{explaining, pointers, tsr_error, tsr_memory, tsr_status};
use crate::base::{Boxed, Error, Heap, ReentrancyCell, Result, array_layout, require};
use crate::edit::State;
use crate::world::{World, WorldAccess};

/// Entities, their components, and the systems that run on them.
pub struct tsr_world {
    pub(super) world: ReentrancyCell<World>,
    user_data: AtomicPtr<c_void>,
    binding: AtomicPtr<c_void>,
    heap: Heap,
}

/// Most calls need only the state of a world.
impl Handle for tsr_world {
    type Object = State;

    #[inline(always)]
    fn cell(&self) -> &ReentrancyCell<State> {
        self.world.below().below()
    }
}

/// As `inspect`, for the whole world.
///
/// # Safety
/// As for `inspect`.
#[inline(always)]
pub(super) unsafe fn inspect_world(
    world: *const tsr_world,
    call: impl FnOnce(&World) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { with_handle(world, |handle| call(handle.world.read()?)) }
}

/// As `change`, for the whole world.
///
/// # Safety
/// As for `change`.
#[inline(always)]
pub(super) unsafe fn change_world(
    world: *mut tsr_world,
    call: impl FnOnce(&mut WorldAccess) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe { with_handle(world, |handle| call(&mut handle.world.enter()?)) }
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
        let heap = unsafe { options.memory.heap(true) }?;
        let world =
            ReentrancyCell::new(World::new(&heap, options.first_generation, options.capacity)?);
        let (user_data, binding) = Default::default();
        let made = Boxed::new(&heap, tsr_world { world, user_data, binding, heap: heap.clone() })?;
        // SAFETY: nothing else has the world yet, and it stays in its box.
        unsafe {
            let mut world = made.cell().enter()?;
            let kept = world.cache().published_keys();
            world.store().set_handle(made.as_ptr().cast(), kept);
        }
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
    unsafe { free(world, |handle| handle.world.enter()?.tear_down()) }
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

/// A hint: makes room for `capacity` entities in all, up to 2^31. A failure keeps none of it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_reserve_entities(
    world: *mut tsr_world,
    capacity: usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.store().hint_capacity(capacity)) }
}

/// Destroys every entity and ends running loops. Their handles stay stale; types, observers,
/// systems and singletons stay. Meanwhile, callbacks' creates and adds get `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_clear(world: *mut tsr_world) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.clear()) }
}

/// Gives back memory that is not in use, that of queries and command buffers included. Only packed
/// values move, and neither the checksum nor any later handle changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_shrink(world: *mut tsr_world) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change_world(world, |world| world.shrink()) }
}

/// Gets the bytes that the world's allocator has handed out and not got back: for the world itself,
/// and for its snapshots, queries, references and command buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_memory_use(
    world: *const tsr_world,
    bytes: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { inspect_into(world, bytes, |state| Ok(state.heap().allocated_bytes())) }
}

/// Checks all of the world's bookkeeping, in time that grows with its size. `TSR_ERR_CORRUPT` means
/// that something wrote over the library's memory, or a bug in it; `error` says what does not hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_validate(
    world: *const tsr_world,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { explaining(error, |why| inspect_world(world, |world| world.validate(why))) }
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

/// A call that changes the world is waiting for a callback.
pub const TSR_ACTIVITY_CALLBACK: u32 = 1;
/// The world refuses changes, as in a parallel section or a comparator.
pub const TSR_ACTIVITY_FROZEN: u32 = 2;
/// A type's `copy` callback is recording a command, which several threads may do at once.
pub const TSR_ACTIVITY_RECORDING: u32 = 4;

/// Gets the `TSR_ACTIVITY_` flags that hold now. They tell a language binding whether an outer call
/// or another thread may be using what it keeps for the world, such as a callback's exception.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_activity(
    world: *const tsr_world,
    activity: *mut u32,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, so other threads only read the world.
    unsafe {
        returning(activity, |out| {
            with_handle(world, |world| {
                let flags = [
                    (TSR_ACTIVITY_CALLBACK, world.cell().is_in_callback()),
                    (TSR_ACTIVITY_FROZEN, world.cell().is_frozen()),
                    (TSR_ACTIVITY_RECORDING, world.world.read().is_ok_and(|it| it.is_recording())),
                ];
                *out = flags.iter().filter(|(_, holds)| *holds).map(|(flag, _)| flag).sum();
                Ok(())
            })
        })
    }
}
