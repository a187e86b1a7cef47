//! Loading a save: in place of a world's contents, or merged into them.

use std::ffi::{c_char, c_void};

use libc::FILE;

use super::explained;
use crate::base::{Error, ReentrancyCell, Result, Why, callback_result, require};
use crate::ffi::pointers::{self, array, check_pointer, put};
use crate::ffi::{TSR_OK, tsr_entity, tsr_error, tsr_status, tsr_world};
use crate::persist::{self, Format, Input, LoadFlags, LoadHost, LoadSettings, SkipKind, Skipped};
use crate::store::Entity;
use crate::world::World;

/// Leaves out the types and registered systems that the world does not know.
pub const TSR_LOAD_SKIP_UNKNOWN: u32 = 1;
/// Adds the save's entities to the world as new ones, and points their `TSR_FIELD_ENTITY` fields
/// at the new handles, or at null if the save lacks the entity. Singletons and systems are ignored.
pub const TSR_LOAD_MERGE: u32 = 2;

/// The input is a scene in JSON, which is read to its end. With `TSR_LOAD_SKIP_UNKNOWN`, unknown fields
/// are left out too. Systems are left as they are.
pub const TSR_LOAD_JSON: u32 = 16;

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
    /// Last of all, is told the entity of each id in a scene that is a name.
    pub on_named: Option<
        unsafe extern "C" fn(
            name: *const c_char,
            entity: tsr_entity,
            user_data: *mut c_void,
        ) -> tsr_status,
    >,
}

impl tsr_load_options {
    fn settings(&self) -> Result<LoadSettings> {
        let flags =
            LoadFlags::from_bits(self.flags & !TSR_LOAD_JSON).filter(|_| self.reserved == 0);
        let flags = flags.ok_or(Error::InvalidArgument)?;
        require(self.knows_system.is_some() == self.add_system.is_some(), Error::NullPointer)?;
        let memory_limit = limit_or_default(self.memory_limit);
        let format = if self.flags & TSR_LOAD_JSON != 0 { Format::Json } else { Format::Binary };
        Ok(LoadSettings { format, flags, lists_skipped: self.on_skipped.is_some(), memory_limit })
    }
}

/// Options whose callbacks are as described, and the world that they are for.
struct Host(tsr_load_options, *mut tsr_world);

impl LoadHost for Host {
    fn register_type(&self, name: &[u8]) -> Result {
        let Some(register) = self.0.register_type else { return Ok(()) };
        // SAFETY: what a `Host` is, and the name ends in a zero byte.
        callback_result(unsafe { register(self.1, name.as_ptr().cast(), self.0.user_data) })
    }

    fn knows_system(&self, name: &[u8]) -> bool {
        // SAFETY: as in `register_type`.
        self.0
            .knows_system
            .is_some_and(|knows| unsafe { knows(name.as_ptr().cast(), self.0.user_data) })
    }

    fn add_system(&self, name: &[u8]) -> Result {
        let add = self.0.add_system.ok_or(Error::NullPointer)?;
        // SAFETY: as in `register_type`.
        callback_result(unsafe { add(self.1, name.as_ptr().cast(), self.0.user_data) })
    }

    fn on_skipped(&self, item: &Skipped) -> Result {
        let Some(tell) = self.0.on_skipped else { return Ok(()) };
        let (name, field) = (item.name.as_ptr().cast(), item.field.as_ptr().cast());
        let skipped = tsr_skipped { kind: item.kind as u32, name, field, count: item.count };
        // SAFETY: as in `register_type`.
        callback_result(unsafe { tell(&skipped, self.0.user_data) })
    }

    fn on_named(&self, name: &[u8], entity: Entity) -> Result {
        let Some(tell) = self.0.on_named else { return Ok(()) };
        // SAFETY: as in `register_type`.
        callback_result(unsafe { tell(name.as_ptr().cast(), entity.0, self.0.user_data) })
    }

    fn on_merged(&self, saved: Entity, created: Entity) -> Result {
        let Some(tell) = self.0.on_merged else { return Ok(()) };
        // SAFETY: what a `Host` is.
        callback_result(unsafe { tell(saved.0, created.0, self.0.user_data) })
    }
}

/// # Safety
/// As for `ReentrancyCell::enter`, and `options` is null or as described.
unsafe fn load_from(
    world: &ReentrancyCell<World>,
    input: Input,
    options: *const tsr_load_options,
    why: &mut Why,
) -> Result {
    // SAFETY: the caller's promise.
    let options = unsafe { pointers::options(options) }?;
    // SAFETY: the caller's promise.
    let (settings, mut world) = (options.settings()?, unsafe { world.enter() }?);
    let host = Host(options, world.handle().cast());
    persist::load(&mut world.scheduler(), input, (&host, settings), why)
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
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        explained(world, error, |world, why| {
            load_from(world, &mut memory_input(buffer, size)?, options, why)
        })
    }
}

/// Checks the whole of a save, and registers each of its types that the world lacks as the save
/// describes it. A tool can then load, compare, hash and write that save without the program. The
/// values of such a type may not be copyable, and the memory of their strings and containers comes
/// back only when the world is freed. `memory_limit` is as in `tsr_load_options`.
/// `version`, which may be null, gets the save's format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_define_types(
    world: *mut tsr_world,
    buffer: *const c_void,
    size: usize,
    memory_limit: usize,
    version: *mut u32,
    error: *mut tsr_error,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(version, 0);
        explained(world, error, |world, why| {
            let (input, limit) = (&mut memory_input(buffer, size)?, limit_or_default(memory_limit));
            persist::define_types(&mut world.enter()?.scheduler().editor(), input, limit, why)
                .map(|it| put(version, it))
        })
    }
}

fn limit_or_default(limit: usize) -> usize {
    if limit == 0 { TSR_LOAD_DEFAULT_MEMORY_LIMIT } else { limit }
}

/// # Safety
/// `buffer` is null or has `size` bytes while the result is in use, which is given room for `capacity`.
unsafe fn memory_input(
    buffer: *const c_void,
    size: usize,
) -> Result<impl FnMut(*mut u8, usize) -> Result<usize>> {
    // SAFETY: the caller's promise. The buffer may belong to a value that the load destroys, so no
    // slice of it is kept.
    let (mut next, mut left) =
        (unsafe { array(buffer.cast::<u8>(), size, usize::MAX) }?.as_ptr(), size);
    Ok(move |bytes: *mut u8, capacity: usize| {
        let part = capacity.min(left);
        // SAFETY: the caller's promise, and that much is left.
        unsafe { bytes.copy_from_nonoverlapping(next, part) };
        (next, left) = (next.wrapping_add(part), left - part);
        Ok(part)
    })
}

const _: () = assert!(
    TSR_SKIPPED_COMPONENTS == SkipKind::Components as u32
        && TSR_LOAD_SKIP_UNKNOWN == LoadFlags::SKIP_UNKNOWN.bits()
        && TSR_LOAD_MERGE == LoadFlags::MERGE.bits()
        && TSR_SKIPPED_SYSTEM == SkipKind::System as u32
);
