//! A save, loaded into a world of its own through the C interface.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use tessera::ffi::*;

/// The library's words for a failure.
pub type Result<T> = std::result::Result<T, String>;

/// A name with nothing that a terminal would obey.
pub fn escaped(name: &[u8]) -> String {
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        for letter in chunk.valid().chars() {
            if letter.is_control() {
                text.extend(letter.escape_default())
            } else {
                text.push(letter)
            }
        }
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}

/// # Safety
/// `text` is a C string.
unsafe fn read(text: *const c_char) -> String {
    // SAFETY: the caller's promise.
    escaped(unsafe { CStr::from_ptr(text) }.to_bytes())
}

fn explained(call: impl FnOnce(*mut tsr_error) -> tsr_status) -> Result<()> {
    let mut error = tsr_error { status: TSR_OK, message: [0; 512] };
    // SAFETY: a message ends in a zero byte.
    if call(&mut error) == TSR_OK { Ok(()) } else { Err(unsafe { read(error.message.as_ptr()) }) }
}

pub struct Type {
    pub name: String,
    pub count: usize,
    pub has_singleton: bool,
    pub is_packed: bool,
    pub is_empty: bool,
    /// Their paths. A type that was saved as bytes or by a serializer has none.
    pub fields: Vec<String>,
}

pub struct Difference {
    pub entity: tsr_entity,
    pub type_name: String,
    pub field: String,
    pub before: String,
    pub after: String,
}

pub struct Save {
    /// Live until it is dropped, and used by one thread.
    world: *mut tsr_world,
    pub version: u32,
    pub systems: Vec<String>,
}

impl Drop for Save {
    fn drop(&mut self) {
        // SAFETY: its own world, which is not used again.
        unsafe { tsr_world_free(self.world) };
    }
}

impl Save {
    pub fn load(bytes: &[u8], memory_limit: usize) -> Result<Self> {
        unsafe extern "C" fn note(skipped: *const tsr_skipped, systems: *mut c_void) -> tsr_status {
            // SAFETY: the library's description, and the list that is given below.
            unsafe {
                if (*skipped).kind == TSR_SKIPPED_SYSTEM {
                    (*systems.cast::<Vec<String>>()).push(read((*skipped).name));
                }
            }
            TSR_OK
        }

        let mut save = Self { world: ptr::null_mut(), version: 0, systems: Vec::new() };
        let (start, size) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: every pointer is valid for its call, and all zeros is every option's default.
        unsafe {
            let status = tsr_world_new(ptr::null(), &mut save.world);
            if status != TSR_OK {
                return Err(read(tsr_status_message(status)));
            }
            explained(|error| {
                tsr_world_define_types(
                    save.world,
                    start,
                    size,
                    memory_limit,
                    &mut save.version,
                    error,
                )
            })?;
            let options = tsr_load_options {
                struct_size: size_of::<tsr_load_options>(),
                memory_limit,
                flags: TSR_LOAD_SKIP_UNKNOWN,
                on_skipped: Some(note),
                user_data: (&raw mut save.systems).cast(),
                ..std::mem::zeroed()
            };
            explained(|error| tsr_world_load_memory(save.world, start, size, &options, error))?;
        }
        Ok(save)
    }

    pub fn entity_count(&self) -> usize {
        let mut count = 0;
        // SAFETY: its own world, and a local.
        unsafe { tsr_world_entity_count(self.world, &mut count) };
        count
    }

    pub fn checksum(&self) -> Result<u64> {
        let mut checksum = 0;
        // SAFETY: its own world, and a local.
        explained(|error| unsafe { tsr_world_checksum(self.world, &mut checksum, error) })
            .map(|()| checksum)
    }

    pub fn types(&self) -> Vec<Type> {
        // SAFETY: its own world. All zeros is a valid value of each struct, and a list has the room
        // that it is said to have.
        let describe = |id| unsafe {
            let mut info =
                tsr_type_info { struct_size: size_of::<tsr_type_info>(), ..std::mem::zeroed() };
            (tsr_world_type_info(self.world, id, &mut info) == TSR_OK).then_some(())?;
            let mut count = 0;
            tsr_world_type_fields(self.world, id, ptr::null_mut(), 0, &mut count);
            let mut fields: Vec<tsr_field> = (0..count).map(|_| std::mem::zeroed()).collect();
            tsr_world_type_fields(self.world, id, fields.as_mut_ptr(), fields.len(), &mut count);
            Some(Type {
                name: read(info.name),
                count: info.count,
                has_singleton: tsr_world_singleton_get(self.world, id, &mut ptr::null_mut())
                    == TSR_OK,
                is_packed: info.layout == TSR_LAYOUT_PACKED,
                is_empty: info.flags & TSR_TYPE_EMPTY != 0,
                fields: fields.iter().map(|field| read(field.name)).collect(),
            })
        };
        (1..).map_while(describe).collect()
    }

    pub fn json(&self) -> Result<String> {
        unsafe extern "C" fn append(
            bytes: *const c_void,
            size: usize,
            all: *mut c_void,
        ) -> tsr_status {
            // SAFETY: the library's bytes, and the list that is given below.
            unsafe {
                (*all.cast::<Vec<u8>>())
                    .extend(std::slice::from_raw_parts(bytes.cast::<u8>(), size))
            };
            TSR_OK
        }

        let mut bytes = Vec::new();
        // SAFETY: its own world, and what the callback expects.
        explained(|error| unsafe {
            tsr_world_save_json(self.world, Some(append), (&raw mut bytes).cast(), error)
        })?;
        String::from_utf8(bytes).map_err(|error| error.to_string())
    }

    /// Calls `visit` with each difference, until it returns false.
    pub fn diff<F: FnMut(Difference) -> bool>(&self, after: &Self, mut visit: F) -> Result<()> {
        unsafe extern "C" fn tell<F: FnMut(Difference) -> bool>(
            it: *const tsr_difference,
            visit: *mut c_void,
        ) -> tsr_status {
            // SAFETY: the library's description, and the closure that is given below.
            let goes_on = unsafe {
                let [type_name, field, before, after] =
                    [(*it).type_name, (*it).field, (*it).before, (*it).after]
                        .map(|text| read(text));
                (*visit.cast::<F>())(Difference {
                    entity: (*it).entity,
                    type_name,
                    field,
                    before,
                    after,
                })
            };
            if goes_on { TSR_OK } else { TSR_DONE }
        }

        // SAFETY: their own worlds, and what the callback expects.
        explained(|error| unsafe {
            tsr_world_diff(self.world, after.world, Some(tell::<F>), (&raw mut visit).cast(), error)
        })
    }
}
