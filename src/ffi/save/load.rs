//! Loading a save: in place of a world's contents, or merged into them.

use std::ffi::{c_char, c_void};

use libc::FILE;

use super::super::pointers::{self, array, check_pointer};
use super::super::{TSR_OK, tsr_entity, tsr_error, tsr_status, tsr_world};
use super::roster::Changes;
use super::{enter_at_rest, explained};
use crate::error::{Error, Quoted, Result, Why, callback_result, require};
use crate::save::{self, Arrivals, Input, LoadSettings, OpenSave, SkipKind, Staged};
use crate::world::World;

/// Leaves out the types and registered systems that the world does not know.
pub const TSR_LOAD_SKIP_UNKNOWN: u32 = 1;
/// Adds the save's entities to the world as new ones, and points their `TSR_FIELD_ENTITY` fields
/// at the new handles, or at null if the save lacks the entity. Singletons and systems are ignored.
pub const TSR_LOAD_MERGE: u32 = 2;

/// The default of `memory_limit`: 2 GiB.
pub const TSR_LOAD_DEFAULT_MEMORY_LIMIT: usize = 2147483648;

/// `count` components of a type that is unknown or transient.
pub const TSR_SKIPPED_COMPONENTS: u32 = 1;
/// A singleton of such a type, or any singleton in a merge.
pub const TSR_SKIPPED_SINGLETON: u32 = 2;
/// The last `count` elements of a field in each value: all of them, if the field is gone. An empty
/// field name stands for the `count` bytes outside the fields of a type that was saved as bytes.
pub const TSR_SKIPPED_FIELD: u32 = 3;
/// A system that the world lacks and cannot add, or any system in a merge.
pub const TSR_SKIPPED_SYSTEM: u32 = 4;

/// Something that a save holds and a load leaves out. It is good until the callback returns.
#[repr(C)]
pub struct tsr_skipped {
    /// One of the `TSR_SKIPPED_` values.
    pub kind: u32,
    /// The name of the type or system.
    pub name: *const c_char,
    /// The name of the field, or an empty string.
    pub field: *const c_char,
    /// As `kind` says, or else 1.
    pub count: usize,
}

/// Reads up to `capacity` bytes, and says how many. None at all means the end of the input.
pub type tsr_read_fn = Option<
    unsafe extern "C" fn(
        bytes: *mut c_void,
        capacity: usize,
        size: *mut usize,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// Options for a load.
#[repr(C)]
pub struct tsr_load_options {
    /// `sizeof(tsr_load_options)`.
    pub struct_size: usize,
    /// The most that reading the save may allocate, besides one buffer of 64 KiB. The bytes given
    /// to strings and deserializers count too.
    pub memory_limit: usize,
    /// After a merge and its add hooks, is told each entity's handle in the save and in the world.
    pub on_merged: Option<
        unsafe extern "C" fn(
            saved: tsr_entity,
            created: tsr_entity,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
    /// Before anything changes, says whether the host can add a `TSR_SYSTEM_REGISTERED` system that
    /// the save runs and the world lacks.
    pub knows_system:
        Option<unsafe extern "C" fn(name: *const c_char, user_data: *mut c_void) -> bool>,
    /// Adds it, after the add hooks. Give both functions or neither.
    pub add_system: Option<
        unsafe extern "C" fn(
            world: *mut tsr_world,
            name: *const c_char,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
    /// Passed to every callback.
    pub user_data: *mut c_void,
    /// A combination of the `TSR_LOAD_` flags.
    pub flags: u32,
    /// Zero.
    pub reserved: u32,
    /// Is offered each type that the save names and the world lacks, before any value is read. It
    /// registers and describes the type, or does nothing and returns `TSR_OK` if it does not know
    /// it. The type stays even if the load then fails.
    pub register_type: Option<
        unsafe extern "C" fn(
            world: *mut tsr_world,
            name: *const c_char,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
    /// Is told all that the load leaves out, once the save has been checked and before the world
    /// changes. It may read the world. A failure refuses the load.
    pub on_skipped: Option<
        unsafe extern "C" fn(skipped: *const tsr_skipped, user_data: *mut c_void) -> tsr_status,
    >,
}

impl tsr_load_options {
    pub(super) fn skips_unknown(&self) -> bool {
        self.flags & TSR_LOAD_SKIP_UNKNOWN != 0
    }

    fn settings(&self) -> Result<LoadSettings> {
        require(self.flags < TSR_LOAD_MERGE * 2 && self.reserved == 0, Error::InvalidArgument)?;
        require(self.knows_system.is_some() == self.add_system.is_some(), Error::NullPointer)?;
        let given = Some(self.memory_limit).filter(|&limit| limit != 0);
        Ok(LoadSettings {
            skips_unknown: self.skips_unknown(),
            merges: self.flags & TSR_LOAD_MERGE != 0,
            lists_skipped: self.on_skipped.is_some(),
            memory_limit: given.unwrap_or(TSR_LOAD_DEFAULT_MEMORY_LIMIT),
        })
    }
}

fn announce(arrivals: &Arrivals, access: &mut World, why: &mut Why) -> Result {
    let explanation = format_args!("the save was loaded, but a hook failed");
    arrivals.announce(access).map_err(|error| why.because(error, explanation))
}

/// A failure abandons the staged save.
///
/// # Safety
/// The callbacks of `options` are as described.
unsafe fn tell_skipped(
    access: &mut World,
    staged: &mut Staged,
    options: &tsr_load_options,
    why: &mut Why,
) -> Result {
    let Some(on_skipped) = options.on_skipped else { return Ok(()) };
    let told = staged.skipped.items.iter().try_for_each(|item| {
        let (name, field) = (item.name.as_ptr().cast(), item.field.as_ptr().cast());
        let skipped = tsr_skipped { kind: item.kind as u32, name, field, count: item.count };
        // SAFETY: the caller's promise.
        let status = access.call_out_frozen(|| unsafe { on_skipped(&skipped, options.user_data) });
        callback_result(status).map_err(|error| {
            let name = Quoted(&item.name[..item.name.len() - 1]);
            why.because(error, format_args!("the callback refused to skip data of {name}"))
        })
    });
    told.map_err(|error| staged.abandon(access, error, why))
}

/// # Safety
/// The callbacks of `options` are as described.
unsafe fn replace(
    world: &tsr_world,
    access: &mut World,
    staged: &mut Staged,
    options: &tsr_load_options,
    why: &mut Why,
) -> Result {
    // SAFETY: the caller's promise.
    let planned = unsafe { Changes::plan(world, access, staged, options, why) };
    let systems = planned.map_err(|error| staged.abandon(access, error, why))?;
    // SAFETY: the caller's promise.
    unsafe { tell_skipped(access, staged, options, why) }?;
    let arrivals = save::replace(access, staged, why)?;
    systems.remove(access);
    let announced = announce(&arrivals, access, why);
    // SAFETY: the caller's promise.
    announced.and(unsafe { systems.add(world, access, staged, options, why) })
}

/// # Safety
/// The callbacks of `options` are as described.
unsafe fn merge(
    world: &tsr_world,
    access: &mut World,
    staged: &mut Staged,
    options: &tsr_load_options,
    why: &mut Why,
) -> Result {
    // SAFETY: the caller's promise.
    unsafe { tell_skipped(access, staged, options, why) }?;
    // SAFETY: a merge runs remaps, moves and destructors, and those only with the world frozen.
    let arrivals = save::merge(access, unsafe { world.save.catalog() }, staged, why)?;
    let announced = announce(&arrivals, access, why);
    let Some(on_merged) = options.on_merged else { return announced };
    let told = arrivals.merged.iter().try_for_each(|(saved, created)| {
        // SAFETY: the caller's promise.
        callback_result(
            access.call_out(|| unsafe { on_merged(saved.0, created.0, options.user_data) }),
        )
    });
    let explanation = format_args!("the save was merged, but the callback failed");
    announced.and(told.map_err(|error| why.because(error, explanation)))
}

/// # Safety
/// The caller has the world to itself, and `options` is null or as described.
unsafe fn load_from(
    world: &tsr_world,
    input: Input,
    options: *const tsr_load_options,
    why: &mut Why,
) -> Result {
    // SAFETY: the caller's promise. The catalog is borrowed only while the world is frozen.
    unsafe {
        let options = pointers::options(options)?;
        let (settings, mut access) = (options.settings()?, enter_at_rest(world, why)?);
        let mut open = access.while_frozen(|state| OpenSave::new(state, input, settings, why))?;
        if let Some(register) = options.register_type {
            let handle = access.handle.cast();
            open.offer_types(&mut access, |name| {
                callback_result(register(handle, name.as_ptr().cast(), options.user_data))
            })?;
        }
        let mut staged = access.while_frozen(|state| open.stage(state, world.save.catalog()))?;
        let apply = if settings.merges { merge } else { replace };
        apply(world, &mut access, &mut staged, &options, why)
    }
}

/// Replaces the world's entities, components, singletons and registered systems with a save's,
/// whose handles it keeps. It reads no further than the end of the save. `options` may be null.
///
/// All is read and checked first, so a failure changes nothing. Then the old components' remove
/// hooks run, unable to change the world; transient components go too, and pointers, references and
/// running loops end. Then the new components' add hooks run. A failure of a hook is
/// `TSR_ERR_CALLBACK`, and the load stands. Inside a callback or an update it is `TSR_ERR_BUSY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_load(
    world: *mut tsr_world,
    read: tsr_read_fn,
    user_data: *mut c_void,
    options: *const tsr_load_options,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(world, error, |world, why| {
            let read = read.ok_or(Error::NullPointer)?;
            let mut input = |bytes: *mut u8, capacity| {
                let mut size = 0;
                let status = read(bytes.cast(), capacity, &mut size, user_data);
                require(status == TSR_OK, Error::Io).map(|()| size)
            };
            load_from(world, &mut input, options, why)
        })
    }
}

/// Loads from the position of a file that is open in binary mode. A macro at the end of this
/// header makes the reads in the caller's code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_load_file(
    world: *mut tsr_world,
    file: *mut FILE,
    options: *const tsr_load_options,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(world, error, |world, why| {
            check_pointer(file)?;
            let mut input = |bytes: *mut u8, capacity| {
                let size = libc::fread(bytes.cast(), 1, capacity, file);
                require(size == capacity || libc::ferror(file) == 0, Error::Io).map(|()| size)
            };
            load_from(world, &mut input, options, why)
        })
    }
}

/// Loads from the start of a buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_load_memory(
    world: *mut tsr_world,
    buffer: *const c_void,
    size: usize,
    options: *const tsr_load_options,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions; the loader gives room for `capacity`.
    unsafe {
        explained(world, error, |world, why| {
            // The buffer may belong to a value that the load destroys, so no slice of it is kept.
            let (mut next, mut left) =
                (array(buffer.cast::<u8>(), size, usize::MAX)?.as_ptr(), size);
            let mut input = |bytes: *mut u8, capacity: usize| {
                let part = capacity.min(left);
                bytes.copy_from_nonoverlapping(next, part);
                (next, left) = (next.add(part), left - part);
                Ok(part)
            };
            load_from(world, &mut input, options, why)
        })
    }
}

const _: () = assert!(
    TSR_SKIPPED_COMPONENTS == SkipKind::Components as u32
        && TSR_SKIPPED_SYSTEM == SkipKind::System as u32
);
