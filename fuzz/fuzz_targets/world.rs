//! A world with the types of the sample save, used through the C interface.
//!
//! Every pointer passed here is to a local, or is a handle that this module made and has not freed.

use std::ffi::{CStr, c_char, c_void};
use std::mem::{offset_of, zeroed};
use std::ptr::{self, null, null_mut};

use tessera::ffi::*;

const MEMORY_LIMIT: usize = 8 << 20;

/// Owns memory, so that the sanitizers see a value that is leaked or destroyed twice.
#[derive(Clone)]
struct Unit {
    name: Vec<u8>,
    health: i32,
    flying: bool,
    target: tsr_entity,
}

impl Default for Unit {
    fn default() -> Self {
        Self { name: b"nobody".to_vec(), health: 100, flying: false, target: 0 }
    }
}

/// Saved by its own functions, as its name alone.
type Journal = Unit;

unsafe extern "C" fn construct(value: *mut c_void, _: *mut c_void) -> tsr_status {
    // SAFETY: room for one.
    unsafe { value.cast::<Unit>().write(Unit::default()) };
    TSR_OK
}

unsafe extern "C" fn destroy(values: *mut c_void, count: usize, _: *mut c_void) {
    // SAFETY: so many built values.
    unsafe { ptr::slice_from_raw_parts_mut(values.cast::<Unit>(), count).drop_in_place() }
}

unsafe extern "C" fn copy(
    to: *mut c_void,
    from: *const c_void,
    count: usize,
    _: *mut c_void,
) -> tsr_status {
    for at in 0..count {
        // SAFETY: so many built values, and room for as many.
        unsafe { to.cast::<Unit>().add(at).write((*from.cast::<Unit>().add(at)).clone()) };
    }
    TSR_OK
}

unsafe extern "C" fn relocate(to: *mut c_void, from: *mut c_void, count: usize, _: *mut c_void) {
    // SAFETY: as in `copy`.
    unsafe { to.cast::<Unit>().copy_from_nonoverlapping(from.cast(), count) }
}

unsafe extern "C" fn get_string(
    string: *const c_void,
    len: *mut usize,
    _: *mut c_void,
) -> *const c_char {
    // SAFETY: a name, and a place for its length.
    unsafe {
        let name = &*string.cast::<Vec<u8>>();
        *len = name.len();
        name.as_ptr().cast()
    }
}

unsafe extern "C" fn set_string(
    string: *mut c_void,
    bytes: *const c_char,
    len: usize,
    _: *mut c_void,
) -> tsr_status {
    // SAFETY: a name, and so many bytes.
    unsafe { *string.cast::<Vec<u8>>() = std::slice::from_raw_parts(bytes.cast(), len).to_vec() };
    TSR_OK
}

unsafe extern "C" fn serialize(
    value: *const c_void,
    writer: *mut tsr_value_writer,
    _: *mut c_void,
) -> tsr_status {
    // SAFETY: a built value, and its writer.
    unsafe {
        let name = &(*value.cast::<Journal>()).name;
        tsr_value_write(writer, name.as_ptr().cast(), name.len())
    }
}

unsafe extern "C" fn deserialize(
    value: *mut c_void,
    reader: *mut tsr_value_reader,
    _: *mut c_void,
) -> tsr_status {
    let (mut bytes, mut len) = (null(), 0);
    // SAFETY: a built value, and its reader.
    unsafe {
        ok(tsr_value_peek(reader, &mut bytes, &mut len));
        let name = &mut (*value.cast::<Journal>()).name;
        // Some values are read wrongly.
        name.resize(if len == 3 { 2 } else { len.max(1) }, 0);
        tsr_value_read(reader, name.as_mut_ptr().cast(), name.len())
    }
}

fn field(name: &'static CStr, kind: u32, offset: usize, size: usize) -> tsr_field {
    let (get_string, set_string) = (Some(get_string as _), Some(set_string as _));
    let (name, fields) = (name.as_ptr(), null());
    tsr_field { name, kind, offset, count: 1, size, fields, field_count: 0, get_string, set_string }
}

#[track_caller]
fn ok(status: tsr_status) {
    assert_eq!(status, TSR_OK);
}

pub struct World {
    handle: *mut tsr_world,
    /// Position, Depth, Frozen, Unit and Journal.
    types: Vec<tsr_type>,
}

impl World {
    /// With `other_layouts`, no type is stored as it was in the sample.
    pub fn new(other_layouts: bool) -> Self {
        let mut world = Self { handle: null_mut(), types: Vec::new() };
        // SAFETY: see the module's description.
        ok(unsafe { tsr_world_new(null(), &mut world.handle) });
        let layout = |usual, other| if other_layouts { other } else { usual };
        world.register(c"Position", 8, layout(TSR_LAYOUT_AUTO, TSR_LAYOUT_PACKED));
        world.register(c"Depth", 4, layout(TSR_LAYOUT_PACKED, TSR_LAYOUT_POOLED));
        world.register(c"Frozen", 0, TSR_LAYOUT_AUTO);
        world.register(c"Unit", size_of::<Unit>(), layout(TSR_LAYOUT_AUTO, TSR_LAYOUT_PACKED));
        world.register(c"Journal", size_of::<Unit>(), layout(TSR_LAYOUT_AUTO, TSR_LAYOUT_INDEXED));
        world
    }

    fn register(&mut self, name: &CStr, size: usize, layout: u32) {
        let fields = [
            field(c"name", TSR_FIELD_STRING, offset_of!(Unit, name), size_of::<Vec<u8>>()),
            field(c"health", TSR_FIELD_INT32, offset_of!(Unit, health), 0),
            field(c"flying", TSR_FIELD_BOOL, offset_of!(Unit, flying), 0),
            field(c"target", TSR_FIELD_ENTITY, offset_of!(Unit, target), 0),
        ];
        // SAFETY: all zeros is the default of both.
        let (mut desc, mut saving): (tsr_type_desc, tsr_save_desc) = unsafe { zeroed() };
        (desc.struct_size, saving.struct_size) = (size_of_val(&desc), size_of_val(&saving));
        (desc.name, desc.size, desc.alignment) = (name.as_ptr(), size, size.clamp(1, 8));
        (desc.layout, saving.flags) = (layout, TSR_SAVE_NO_PADDING);
        if size == size_of::<Unit>() {
            desc.destroy = Some(destroy);
            desc.copy = Some(copy);
            desc.relocate = Some(relocate);
            saving.construct = Some(construct);
        }
        if name == c"Unit" {
            (saving.fields, saving.field_count) = (fields.as_ptr(), fields.len());
        } else if name == c"Journal" {
            saving.serialize = Some(serialize);
            saving.deserialize = Some(deserialize);
        }
        let mut id = TSR_NO_TYPE;
        // SAFETY: see the module's description.
        unsafe {
            ok(tsr_world_register_type(self.handle, &desc, &mut id, null_mut()));
            ok(tsr_world_describe_saves(self.handle, id, &saving, null_mut()));
        }
        self.types.push(id);
    }

    /// Spawns, links and destroys, and returns the handles that it got.
    pub fn play(&mut self) -> Vec<tsr_entity> {
        let (plain, unit) = (7u64, Unit::default());
        let (plain, unit) = ((&raw const plain).cast(), (&raw const unit).cast());
        let values = [plain, plain, plain, unit, unit];
        let mut made = Vec::new();
        for (step, kind) in [0b00001, 0b01011, 0, 0b10110, 0b00001, 0b11111].into_iter().enumerate()
        {
            let chosen = (0..values.len()).filter(|position| kind >> position & 1 != 0);
            let (types, values): (Vec<_>, Vec<*const c_void>) =
                chosen.map(|position| (self.types[position], values[position])).unzip();
            let (mut entity, mut old) = (0, 0);
            // SAFETY: see the module's description; each value is of its type.
            unsafe {
                ok(tsr_world_spawn(
                    self.handle,
                    types.as_ptr(),
                    values.as_ptr(),
                    types.len(),
                    &mut entity,
                ));
                if tsr_world_handle(self.handle, step as u32, &mut old) == TSR_OK && old != entity {
                    ok(match step % 3 {
                        0 => tsr_world_destroy(self.handle, old),
                        _ => tsr_world_set_parent(self.handle, entity, old, 0),
                    });
                }
            }
            made.push(entity);
        }
        made
    }

    pub fn play_and_roll_back(&mut self) {
        let mut snapshot = null_mut();
        // SAFETY: see the module's description.
        unsafe {
            ok(tsr_snapshot_new(self.handle, &mut snapshot));
            ok(tsr_world_snapshot(self.handle, snapshot, null_mut()));
            self.play();
            ok(tsr_world_restore(self.handle, snapshot, null_mut()));
            ok(tsr_snapshot_free(snapshot));
        }
    }

    pub fn save(&self) -> Vec<u8> {
        unsafe extern "C" fn append(
            bytes: *const c_void,
            len: usize,
            file: *mut c_void,
        ) -> tsr_status {
            // SAFETY: so many bytes, and the vector below.
            unsafe {
                (*file.cast::<Vec<u8>>())
                    .extend(std::slice::from_raw_parts(bytes.cast::<u8>(), len))
            };
            TSR_OK
        }
        let mut file = Vec::new();
        // SAFETY: see the module's description.
        ok(unsafe {
            tsr_world_save(self.handle, Some(append), (&raw mut file).cast(), null_mut())
        });
        file
    }

    /// Only a file that is not trusted gets a low limit.
    pub fn load(&mut self, file: &[u8], flags: u32, is_trusted: bool) -> tsr_status {
        // SAFETY: all zeros is the default.
        let mut options: tsr_load_options = unsafe { zeroed() };
        (options.struct_size, options.flags) = (size_of_val(&options), flags);
        options.memory_limit = if is_trusted { 0 } else { MEMORY_LIMIT };
        // SAFETY: see the module's description.
        unsafe {
            tsr_world_load_memory(
                self.handle,
                file.as_ptr().cast(),
                file.len(),
                &options,
                null_mut(),
            )
        }
    }

    pub fn checksum(&self) -> u64 {
        let mut checksum = 0;
        // SAFETY: see the module's description.
        ok(unsafe { tsr_world_checksum(self.handle, &mut checksum, null_mut()) });
        checksum
    }

    pub fn clear(&mut self) {
        // SAFETY: see the module's description.
        unsafe {
            ok(tsr_world_clear(self.handle));
            ok(tsr_world_shrink(self.handle));
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // SAFETY: see the module's description.
        ok(unsafe { tsr_world_free(self.handle) });
    }
}
