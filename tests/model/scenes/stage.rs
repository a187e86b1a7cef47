//! A world with made-up types, and all that the everyday calls can read of it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, null_mut};

use tessera::ffi::*;

use super::shapes::{Shape, Value};
use crate::support::Host;

pub struct Kind {
    pub name: CString,
    pub shape: &'static Shape,
    layout: u32,
}

impl Kind {
    pub fn new(name: &str, shape: &'static Shape, layout: u32) -> &'static Self {
        Box::leak(Box::new(Self { name: CString::new(name).unwrap(), shape, layout }))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thing {
    pub parent: tsr_entity,
    pub children: Vec<tsr_entity>,
    pub is_active: bool,
    /// By position among the kinds, each with whether it is enabled.
    pub components: BTreeMap<usize, (Value, bool)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contents {
    pub things: BTreeMap<tsr_entity, Thing>,
    pub singletons: BTreeMap<usize, Value>,
}

/// The components that a world's hooks have been told of.
pub type Index = BTreeSet<(tsr_entity, CString)>;

pub struct Stage {
    pub world: *mut tsr_world,
    /// Each is registered at its first use, unless a copy brings it first.
    pub kinds: Vec<&'static Kind>,
    /// Of entities that it has had, living or not.
    pub handles: Vec<tsr_entity>,
    pub index: Box<RefCell<Index>>,
    pub host: Box<Host>,
}

/// Calls with room for a message, and gives that of a failure.
pub fn explained(call: impl FnOnce(*mut tsr_error) -> tsr_status) -> Outcome {
    let mut error: tsr_error = c!(std::mem::zeroed());
    match call(&mut error) {
        TSR_OK => Ok(()),
        status => {
            let message = c!(CStr::from_ptr(error.message.as_ptr()));
            Err((status, message.to_str().expect("a message is UTF-8").into()))
        }
    }
}

pub type Outcome<T = ()> = Result<T, (tsr_status, String)>;

impl Stage {
    pub fn new(kinds: &[&'static Kind], first_generation: u32) -> Self {
        let (host, index) = (Box::<Host>::default(), Box::<RefCell<Index>>::default());
        let options = sized!(tsr_world_options { memory: host.memory(), first_generation });
        let world = get!(tsr_world_new(&options));
        ok!(tsr_world_set_user_data(world, ptr::from_ref(&*index).cast_mut().cast()));
        Self { world, kinds: kinds.to_vec(), handles: Vec::new(), index, host }
    }

    /// With all its types, registered from the last to the first.
    pub fn ready(kinds: &[&'static Kind]) -> Self {
        let stage = Self::new(kinds, 1);
        kinds.iter().rev().for_each(|kind| _ = stage.id(kind));
        stage
    }

    fn known_id(&self, kind: &Kind) -> Option<tsr_type> {
        Some(try_get!(tsr_world_type_named(self.world, kind.name.as_ptr())).1).filter(|&it| it != 0)
    }

    pub fn id(&self, kind: &'static Kind) -> tsr_type {
        if let Some(id) = self.known_id(kind) {
            return id;
        }
        let (shape, mut id) = (kind.shape, 0);
        let (user_data, owns) = (ptr::from_ref(kind).cast_mut().cast(), shape.owns_memory());
        let desc = sized!(tsr_type_desc {
            name: kind.name.as_ptr(),
            size: shape.size,
            alignment: if shape.size == 0 { 1 } else { 1 << shape.size.trailing_zeros().min(3) },
            layout: kind.layout,
            destroy: owns.then_some(destroy),
            copy: owns.then_some(copy),
            relocate: owns.then_some(relocate),
            on_add: Some(on_add),
            on_remove: Some(on_remove),
            less: (*kind.name == *c"Depth").then_some(less),
            user_data,
        });
        let saving = sized!(tsr_save_desc {
            fields: shape.fields().as_ptr(),
            field_count: shape.fields().len(),
            construct: owns.then_some(construct),
            user_data,
        });
        explained(|error| c!(tsr_world_register_type(self.world, &desc, &mut id, error))).unwrap();
        explained(|error| c!(tsr_world_describe_saves(self.world, id, &saving, error))).unwrap();
        id
    }

    pub fn validate(&self) {
        explained(|error| c!(tsr_world_validate(self.world, error))).unwrap();
    }

    pub fn living(&self) -> Vec<tsr_entity> {
        let handles = (0..).map(|index| try_get!(tsr_world_handle(self.world, index)));
        let count = get!(tsr_world_entity_count(self.world));
        handles.filter(|it| it.0 == TSR_OK && it.1 != 0).map(|it| it.1).take(count).collect()
    }

    pub fn contents(&self) -> Contents {
        let (world, mut contents) = (self.world, Contents::default());
        for entity in self.living() {
            let first = get!(tsr_world_first_child(world, entity));
            let next = |&it: &_| (it != 0).then(|| get!(tsr_world_next_sibling(world, it)));
            let thing = Thing {
                parent: get!(tsr_world_parent(world, entity)),
                children: std::iter::successors(Some(first), next).filter(|&it| it != 0).collect(),
                is_active: get!(tsr_world_is_active_self(world, entity)),
                components: BTreeMap::new(),
            };
            contents.things.insert(entity, thing);
        }
        for (position, kind) in self.kinds.iter().enumerate() {
            let Some(id) = self.known_id(kind) else { continue };
            if let (TSR_OK, value) = try_get!(tsr_world_singleton_get(world, id)) {
                contents.singletons.insert(position, kind.shape.read(value));
            }
            for (&entity, thing) in &mut contents.things {
                if let (TSR_OK, value) = try_get!(tsr_world_get(world, entity, id)) {
                    let is_enabled = get!(tsr_world_is_enabled(world, entity, id));
                    thing.components.insert(position, (kind.shape.read(value), is_enabled));
                }
            }
        }
        contents
    }

    /// The whole world, unless a root is given.
    pub fn try_save(&self, root: Option<tsr_entity>, is_json: bool) -> Outcome<Vec<u8>> {
        extern "C" fn append(bytes: *const c_void, len: usize, file: *mut c_void) -> tsr_status {
            c!((*file.cast::<Vec<u8>>())
                .extend(std::slice::from_raw_parts(bytes.cast::<u8>(), len)));
            TSR_OK
        }
        let (world, write, mut file) = (self.world, Some(append as _), Vec::new());
        let to = (&raw mut file).cast();
        explained(|error| match (root, is_json) {
            (None, false) => c!(tsr_world_save(world, write, to, error)),
            (None, true) => c!(tsr_world_save_json(world, write, to, error)),
            (Some(root), false) => c!(tsr_world_save_subtree(world, root, write, to, error)),
            (Some(root), true) => c!(tsr_world_save_subtree_json(world, root, write, to, error)),
        })
        .map(|()| file)
    }

    pub fn save(&self, is_json: bool) -> Vec<u8> {
        self.try_save(None, is_json).unwrap()
    }

    /// Gives the entity that a merge has made for each of the file's.
    pub fn load(&self, file: &[u8], flags: u32, limit: usize) -> Outcome<BTreeMap<u64, u64>> {
        extern "C" fn on_merged(saved: u64, made: u64, map: *mut c_void) -> tsr_status {
            c!((*map.cast::<BTreeMap<u64, u64>>()).insert(saved, made));
            TSR_OK
        }
        let (mut made, start) = (BTreeMap::new(), file.as_ptr().cast());
        let options = sized!(tsr_load_options {
            flags,
            memory_limit: limit,
            on_merged: Some(on_merged),
            user_data: (&raw mut made).cast(),
        });
        explained(|error| c!(tsr_world_load_memory(self.world, start, file.len(), &options, error)))
            .map(|()| made)
    }

    pub fn define_types(&self, file: &[u8], limit: usize) -> Outcome {
        let (start, len) = (file.as_ptr().cast(), file.len());
        explained(|it| c!(tsr_world_define_types(self.world, start, len, limit, null_mut(), it)))
    }

    pub fn checksum(&self) -> u64 {
        let mut checksum = 0;
        explained(|error| c!(tsr_world_checksum(self.world, &mut checksum, error))).unwrap();
        checksum
    }

    /// Each as its entity, type, field, and two values.
    pub fn diff(&self, other: &Self) -> Vec<(tsr_entity, [CString; 4])> {
        extern "C" fn visit(it: *const tsr_difference, found: *mut c_void) -> tsr_status {
            let it = c!(&*it);
            let texts = [it.type_name, it.field, it.before, it.after];
            let texts = texts.map(|text| c!(CStr::from_ptr(text)).to_owned());
            c!((*found.cast::<Vec<(tsr_entity, [CString; 4])>>()).push((it.entity, texts)));
            TSR_OK
        }
        let mut found = Vec::new();
        let to = (&raw mut found).cast();
        explained(|it| c!(tsr_world_diff(self.world, other.world, Some(visit), to, it))).unwrap();
        found
    }

    /// Whether the checksums agree, which must be exactly if `diff` finds nothing.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let found = self.diff(other);
        assert_eq!(self.checksum() == other.checksum(), found.is_empty(), "{found:?}");
        found.is_empty()
    }

    #[track_caller]
    pub fn assert_same_as(&self, other: &Self) {
        assert!(self.agrees_with(other), "{:?}", self.diff(other));
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        self.host.refuse_after(None);
        ok!(tsr_world_free(self.world));
    }
}

fn shape_of(kind: *mut c_void) -> &'static Shape {
    c!(&*kind.cast::<Kind>()).shape
}

extern "C" fn construct(value: *mut c_void, kind: *mut c_void) -> tsr_status {
    shape_of(kind).build(value, &shape_of(kind).default_value());
    TSR_OK
}

extern "C" fn destroy(values: *mut c_void, count: usize, kind: *mut c_void) {
    let shape = shape_of(kind);
    (0..count).for_each(|at| shape.destroy(values.wrapping_byte_add(at * shape.size)));
}

extern "C" fn copy(
    to: *mut c_void,
    from: *const c_void,
    count: usize,
    kind: *mut c_void,
) -> tsr_status {
    let shape = shape_of(kind);
    for offset in (0..count).map(|at| at * shape.size) {
        shape.build(to.wrapping_byte_add(offset), &shape.read(from.wrapping_byte_add(offset)));
    }
    TSR_OK
}

extern "C" fn relocate(to: *mut c_void, from: *mut c_void, count: usize, kind: *mut c_void) {
    c!(to.cast::<u8>().copy_from_nonoverlapping(from.cast(), count * shape_of(kind).size));
}

extern "C" fn less(
    _: *mut tsr_world,
    left: *const c_void,
    right: *const c_void,
    is_less: *mut bool,
    _: *mut c_void,
) -> tsr_status {
    c!(*is_less = *left.cast::<i32>() < *right.cast::<i32>());
    TSR_OK
}

fn index_of(world: *mut tsr_world) -> &'static RefCell<Index> {
    let index: *mut c_void = get!(tsr_world_user_data(world));
    c!(&*index.cast())
}

extern "C" fn on_add(
    world: *mut tsr_world,
    entity: tsr_entity,
    _: *mut c_void,
    kind: *mut c_void,
) -> tsr_status {
    let entry = (entity, c!(&*kind.cast::<Kind>()).name.clone());
    assert!(index_of(world).borrow_mut().insert(entry), "a component was announced twice");
    TSR_OK
}

extern "C" fn on_remove(
    world: *mut tsr_world,
    entity: tsr_entity,
    _: *mut c_void,
    kind: *mut c_void,
) -> tsr_status {
    let entry = (entity, c!(&*kind.cast::<Kind>()).name.clone());
    assert!(index_of(world).borrow_mut().remove(&entry), "a component was never announced");
    TSR_OK
}
