//! Command buffers.

use std::ffi::c_void;
use std::mem::{MaybeUninit, transmute};

use super::with_scheduler;
use crate::base::{Error, Result, Shape, Shared, ValueDesc, ValueOps, require};
use crate::edit::MAX_SPAWN_TYPES;
use crate::ffi::boundary::{Handle, contained, returning, with_handle};
use crate::ffi::pointers::{array, borrow, check_pointer, put, sized};
use crate::ffi::{
    inspect_world, status_of, tsr_copy_fn, tsr_destroy_fn, tsr_entity, tsr_move_fn, tsr_status,
    tsr_type, tsr_world,
};
use crate::schedule::{Command, Commands, Tally};
use crate::store::{Entity, Original, QueuedType};

/// Changes to make to a world later, in the order recorded. One thread uses a buffer at a time, and
/// recording counts as reading the world. It may outlive that, and then answers `TSR_ERR_STALE`.
pub struct tsr_commands(());

/// What became of some commands.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct tsr_command_report {
    /// Those that were carried out, or got as far as a hook that failed.
    pub applied: u64,
    /// Those that the world refused, such as an add to an entity that was destroyed first.
    pub skipped: u64,
}

/// Gets a type's id, registering the type if need be.
pub type tsr_find_type_fn = Option<
    unsafe extern "C" fn(
        world: *mut tsr_world,
        type_id: *mut tsr_type,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// Builds a value in raw memory from one that it may change, and that is destroyed afterwards. If it
/// fails, it leaves nothing built. The world refuses changes meanwhile.
pub type tsr_try_move_fn = Option<
    unsafe extern "C" fn(
        world: *mut tsr_world,
        to: *mut c_void,
        from: *mut c_void,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// A type as a command buffer is to handle it. It needs `find`.
#[repr(C)]
pub struct tsr_command_type_desc {
    /// `sizeof(tsr_command_type_desc)`.
    pub struct_size: usize,
    /// As in `tsr_type_desc`.
    pub size: usize,
    /// As in `tsr_type_desc`.
    pub alignment: usize,
    /// Builds a value in the buffer from whatever a command is given. Null copies plain bytes.
    pub build: tsr_copy_fn,
    /// Moves it into the world. It or `try_move` is needed if there is a `destroy`.
    pub relocate: tsr_move_fn,
    /// Destroys one that is not used.
    pub destroy: tsr_destroy_fn,
    /// Runs when the commands are applied. With `user_data`, it is what tells types apart.
    pub find: tsr_find_type_fn,
    /// Passed to every callback.
    pub user_data: *mut c_void,
    /// The module that holds the callbacks, as in `tsr_type_desc`.
    pub module: *const c_void,
    /// Takes the place of `relocate`, for a move that may fail. A failure skips the command.
    pub try_move: tsr_try_move_fn,
    /// For `tsr_commands_set`: as `try_move`, but onto a component, and it may change the world. Without
    /// it, the value is copied as by `tsr_world_replace`.
    pub assign: tsr_try_move_fn,
}

/// Gives `call` a tally, which reaches `report` unless that is null.
///
/// # Safety
/// `report` is null or valid for writes.
pub(super) unsafe fn reporting(
    report: *mut tsr_command_report,
    call: impl FnOnce(&mut Tally) -> tsr_status,
) -> tsr_status {
    let mut tally = Tally::default();
    let status = call(&mut tally);
    // SAFETY: the caller's promise.
    unsafe { put(report, tsr_command_report { applied: tally.applied, skipped: tally.skipped }) };
    status
}

/// Runs `call` on a buffer whose world still exists.
///
/// # Safety
/// `commands` is null, misaligned or a live buffer that no other thread uses.
#[inline(always)]
unsafe fn with_buffer(
    commands: *const tsr_commands,
    call: impl FnOnce(&Commands, &tsr_world) -> Result,
) -> tsr_status {
    // SAFETY: the caller's promise; a world lets go of its buffers before it goes.
    unsafe {
        match borrow(commands.cast::<Commands>()).and_then(|it| Ok((it, it.world()?))) {
            Ok((commands, world)) => with_handle(world.cast(), |world| call(commands, world)),
            Err(error) => status_of(Err(error)),
        }
    }
}

/// Records a command about one type, which `make` is given as the buffer knows it.
///
/// # Safety
/// As for `with_buffer`, and other threads only read the world.
unsafe fn record_typed(
    commands: *mut tsr_commands,
    type_id: tsr_type,
    make: impl FnOnce(u32) -> Command,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        with_buffer(commands, |commands, world| {
            commands.record(make(commands.queued_type(world.cell().read()?, type_id)?))
        })
    }
}

/// Runs `record`, which copies values of `types`, with the world marked if a callback does that.
///
/// # Safety
/// Other threads only read the world.
#[inline(always)]
unsafe fn copying<R>(
    world: &tsr_world,
    types: &[tsr_type],
    record: impl FnOnce() -> Result<R>,
) -> Result<R> {
    // SAFETY: the caller's promise, and no reference lives across `record`.
    unsafe {
        if !world.world.read()?.copies_by_callback(types) {
            return record();
        }
        world.world.read()?.set_recording(true);
        let outcome = record();
        world.world.read()?.set_recording(false);
        outcome
    }
}

/// Makes an empty buffer. Systems and slices have one already, in their `tsr_pass`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_new(
    world: *mut tsr_world,
    commands: *mut *mut tsr_commands,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(commands, |out| {
            with_scheduler(world, |mut scheduler| {
                scheduler.new_commands().map(|it| *out = it.into_raw().cast())
            })
        })
    }
}

/// Frees a buffer that `tsr_commands_new` made, and destroys the values in it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_free(commands: *mut tsr_commands) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and gives up its share.
    contained(|| unsafe {
        borrow(commands.cast::<Commands>())?.close()?;
        drop(Shared::from_raw(commands.cast::<Commands>()));
        Ok(())
    })
}

/// Forgets the commands, and destroys their values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_clear(commands: *mut tsr_commands) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    contained(|| unsafe { borrow(commands.cast::<Commands>()) }?.clear())
}

/// Counts the commands that are waiting, of which there may be 2^30.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_count(
    commands: *const tsr_commands,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(count, |count| {
            with_buffer(commands, |commands, _| commands.len().map(|it| *count = it))
        })
    }
}

/// Gets an id that stands for a type in this buffer's commands, until it is next emptied. It serves
/// for types that the world has not seen, and for values that are moved rather than copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_declare_type(
    commands: *mut tsr_commands,
    desc: *const tsr_command_type_desc,
    type_id: *mut tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and the two forms of each callback differ
    // only in what a pointer points at.
    unsafe {
        returning(type_id, |out| {
            with_buffer(commands, |commands, _| {
                let desc = sized(desc)?;
                require(desc.find.is_some(), Error::NullPointer)?;
                let ops = ValueOps::new(ValueDesc {
                    destroy: desc.destroy,
                    copy: desc.build,
                    relocate: desc.relocate,
                    user: desc.user_data,
                    copy_user: desc.user_data,
                    ..*ValueOps::bytewise(
                        Shape::checked(desc.size, desc.alignment).map_err(|it| it.0)?,
                    )
                });
                let find = transmute::<tsr_find_type_fn, Option<_>>(desc.find);
                let moves = [desc.try_move, desc.assign]
                    .map(|it| transmute::<tsr_try_move_fn, Option<_>>(it));
                let declared = QueuedType::declared(ops, find, moves, desc.module.addr())?;
                commands.declare(declared).map(|id| *out = id)
            })
        })
    }
}

/// Queues a new entity with a copy of each value. `stand_in`, which may be null, gets a handle that
/// means that entity in this buffer's later commands, and wherever a merge would remap it in their
/// values. It means nothing anywhere else.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_spawn(
    commands: *mut tsr_commands,
    types: *const tsr_type,
    values: *const *const c_void,
    count: usize,
    stand_in: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions, and `count` types are written before use.
    unsafe {
        put(stand_in, Entity::NULL.0);
        with_buffer(commands, |commands, world| {
            let sources = array(values.cast(), count, MAX_SPAWN_TYPES)?;
            let mut queued = [MaybeUninit::uninit(); MAX_SPAWN_TYPES];
            let types = array(types, count, MAX_SPAWN_TYPES)?;
            for (of_type, &type_id) in queued.iter_mut().zip(types) {
                of_type.write(commands.queued_type(world.cell().read()?, type_id)?);
            }
            let spawn = |first| Command::Spawn { first, count: count as u32, made: Entity::NULL };
            let queued = queued[..count].assume_init_ref();
            let made = copying(world, types, || commands.record_values(queued, sources, spawn))?;
            put(stand_in, made.0);
            Ok(())
        })
    }
}

/// # Safety
/// As for `record_typed`, and `value` is as the header says.
#[inline(always)]
unsafe fn record_add(
    commands: *mut tsr_commands,
    (entity, type_id): (Entity, tsr_type),
    value: *const c_void,
    replaces: bool,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        with_buffer(commands, |commands, world| {
            let of_type = commands.queued_type(world.cell().read()?, type_id)?;
            let add = |first| Command::Add { entity, first, replaces };
            copying(world, &[type_id], || {
                commands.record_values(&[of_type], &[Original::new(value)], add)
            })
            .map(drop)
        })
    }
}

/// Queues the add of a copy of `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_add(
    commands: *mut tsr_commands,
    entity: tsr_entity,
    type_id: tsr_type,
    value: *const c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { record_add(commands, (Entity(entity), type_id), value, false) }
}

/// Queues a `tsr_world_set` with a copy of `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_set(
    commands: *mut tsr_commands,
    entity: tsr_entity,
    type_id: tsr_type,
    value: *const c_void,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { record_add(commands, (Entity(entity), type_id), value, true) }
}

/// Queues the removal of a component.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_remove(
    commands: *mut tsr_commands,
    entity: tsr_entity,
    type_id: tsr_type,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        record_typed(commands, type_id, |of_type| Command::Remove {
            entity: Entity(entity),
            of_type,
        })
    }
}

/// Queues the enabling or disabling of a component.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_set_enabled(
    commands: *mut tsr_commands,
    entity: tsr_entity,
    type_id: tsr_type,
    enabled: bool,
) -> tsr_status {
    let entity = Entity(entity);
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        record_typed(commands, type_id, |of_type| Command::SetEnabled { entity, of_type, enabled })
    }
}

/// Queues the activation or deactivation of an entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_set_active(
    commands: *mut tsr_commands,
    entity: tsr_entity,
    active: bool,
) -> tsr_status {
    let command = Command::SetActive { entity: Entity(entity), active };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { with_buffer(commands, |commands, _| commands.record(command)) }
}

/// Queues the destruction of an entity and its descendants.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_destroy(
    commands: *mut tsr_commands,
    entity: tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        with_buffer(commands, |commands, _| commands.record(Command::Destroy(Entity(entity))))
    }
}

/// Queues making `child` the last child of `parent`. A null parent detaches it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_commands_set_parent(
    commands: *mut tsr_commands,
    child: tsr_entity,
    parent: tsr_entity,
) -> tsr_status {
    let command = Command::SetParent { child: Entity(child), parent: Entity(parent) };
    // SAFETY: the caller keeps the header's conventions.
    unsafe { with_buffer(commands, |commands, _| commands.record(command)) }
}

/// Carries out the commands and empties the buffer. One that is refused is skipped, and its values
/// are destroyed. A failed callback or a lack of memory is returned, after the rest have been
/// tried. `report` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_apply(
    world: *mut tsr_world,
    commands: *mut tsr_commands,
    report: *mut tsr_command_report,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions. Every buffer is shared, and the extra
    // share keeps this one if a hook frees it.
    unsafe {
        reporting(report, |tally| {
            with_scheduler(world, |mut scheduler| {
                check_pointer(commands.cast::<Commands>())?;
                scheduler.apply(&Shared::clone_raw(commands.cast::<Commands>()), tally)
            })
        })
    }
}

/// Gets what became of all the commands applied to this world, those of systems included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_command_totals(
    world: *const tsr_world,
    totals: *mut tsr_command_report,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        returning(totals, |out| {
            inspect_world(world, |world| {
                let Tally { applied, skipped } = world.command_total();
                *out = tsr_command_report { applied, skipped };
                Ok(())
            })
        })
    }
}
