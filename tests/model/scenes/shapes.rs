//! Types that are made up at run time, with strings and containers of the test's own.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_void};
use std::ptr::{self, null};

use tessera::ffi::*;

/// What a value holds, whatever its layout.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Bits(u64),
    Handle(tsr_entity),
    Text(Vec<u8>),
    /// Of a struct, an array, a list or an optional.
    Parts(Vec<Value>),
    Choice(usize, Box<Value>),
    /// A set's values are `NOTHING`.
    Entries(BTreeMap<Value, Value>),
}

pub const NOTHING: Value = Value::Parts(Vec::new());

pub struct Part {
    pub name: CString,
    offset: usize,
    pub shape: &'static Shape,
}

#[derive(Default)]
pub struct Shape {
    pub kind: u32,
    pub size: usize,
    /// An array's number of elements.
    pub count: usize,
    /// The kind of a number, or of the integer behind an enum.
    pub number: u32,
    pub enumerators: Vec<(CString, i64)>,
    /// Whether a list is described by `addresses`.
    pub is_scattered: bool,
    parts: OnceCell<Vec<Part>>,
    fields: OnceCell<Vec<tsr_field>>,
    desc: OnceCell<(Box<Cell<tsr_field_desc>>, Vec<tsr_enumerator>)>,
}

/// Any container. Its elements lie side by side, and a variant's `len` is its alternative.
struct Bag {
    words: Vec<u64>,
    len: usize,
}

thread_local! {
    /// The strings and containers that are built and not destroyed.
    pub static BUILT: Cell<isize> = const { Cell::new(0) };
}

fn leak(shape: Shape) -> &'static Shape {
    Box::leak(Box::new(shape))
}

fn size_of_kind(kind: u32) -> usize {
    match kind {
        TSR_FIELD_BOOL | TSR_FIELD_INT8 | TSR_FIELD_UINT8 | TSR_FIELD_CHAR => 1,
        TSR_FIELD_INT16 | TSR_FIELD_UINT16 => 2,
        TSR_FIELD_INT32 | TSR_FIELD_UINT32 | TSR_FIELD_FLOAT => 4,
        TSR_FIELD_STRING => size_of::<Vec<u8>>(),
        _ => 8,
    }
}

pub fn basic(kind: u32) -> &'static Shape {
    leak(Shape { kind, size: size_of_kind(kind), number: kind, ..Shape::default() })
}

pub fn named(number: u32, names: &[(&str, i64)]) -> &'static Shape {
    let enumerators = names.iter().map(|it| (CString::new(it.0).unwrap(), it.1)).collect();
    let size = size_of_kind(number);
    leak(Shape { kind: TSR_FIELD_ENUM, size, number, enumerators, ..Shape::default() })
}

pub fn array(element: &'static Shape, count: usize) -> &'static Shape {
    leak(Shape { kind: TSR_FIELD_ARRAY, size: element.size * count, count, ..Shape::default() })
        .holding(&[("", element)])
}

pub fn record(fields: &[(&str, &'static Shape)]) -> &'static Shape {
    let (mut parts, mut end, mut widest) = (Vec::new(), 0usize, 1);
    for &(name, shape) in fields {
        let alignment = 1 << shape.size.trailing_zeros().min(3);
        let offset = end.next_multiple_of(alignment);
        parts.push(Part { name: CString::new(name).unwrap(), offset, shape });
        (end, widest) = (offset + shape.size, widest.max(alignment));
    }
    let size = end.next_multiple_of(widest);
    leak(Shape { kind: TSR_FIELD_STRUCT, size, parts: parts.into(), ..Shape::default() })
}

/// It gets its parts from `holding`, so that those can lead back to it.
pub fn container(kind: u32, is_scattered: bool) -> &'static Shape {
    leak(Shape { kind, size: size_of::<Bag>(), is_scattered, ..Shape::default() })
}

impl Shape {
    pub fn holding(&'static self, parts: &[(&str, &'static Shape)]) -> &'static Self {
        let value_offset = parts[0].1.size.next_multiple_of(8);
        let parts = parts.iter().enumerate().map(|(position, &(name, shape))| Part {
            name: CString::new(name).unwrap(),
            offset: if self.kind == TSR_FIELD_MAP { position * value_offset } else { 0 },
            shape,
        });
        assert!(self.parts.set(parts.collect()).is_ok());
        self
    }

    pub fn parts(&self) -> &[Part] {
        self.parts.get().map_or(&[], |it| it)
    }

    /// The shape of the part at a position, or of a map's value.
    pub fn part(&self, position: usize) -> &'static Shape {
        match self.kind {
            TSR_FIELD_STRUCT | TSR_FIELD_VARIANT => self.parts()[position].shape,
            _ => self.parts().last().unwrap().shape,
        }
    }

    pub fn key(&self) -> &'static Shape {
        self.parts()[0].shape
    }

    pub fn is_container(&self) -> bool {
        (TSR_FIELD_LIST..=TSR_FIELD_MAP).contains(&self.kind)
    }

    pub fn has_keys(&self) -> bool {
        matches!(self.kind, TSR_FIELD_SET | TSR_FIELD_MAP)
    }

    pub fn is_chars(&self) -> bool {
        self.kind == TSR_FIELD_ARRAY && self.part(0).kind == TSR_FIELD_CHAR
    }

    pub fn owns_memory(&self) -> bool {
        self.kind == TSR_FIELD_STRING
            || self.is_container()
            || self.parts().iter().any(|it| it.shape.owns_memory())
    }

    fn stride(&self) -> usize {
        let end = self.parts().iter().map(|it| it.offset + it.shape.size).max().unwrap();
        if self.kind == TSR_FIELD_MAP { end.next_multiple_of(8) } else { end }
    }

    pub fn default_value(&self) -> Value {
        match self.kind {
            TSR_FIELD_ENTITY => Value::Handle(0),
            TSR_FIELD_STRING => Value::Text(Vec::new()),
            TSR_FIELD_STRUCT => {
                Value::Parts(self.parts().iter().map(|it| it.shape.default_value()).collect())
            }
            TSR_FIELD_ARRAY => Value::Parts(vec![self.part(0).default_value(); self.count]),
            TSR_FIELD_LIST | TSR_FIELD_OPTIONAL => NOTHING,
            TSR_FIELD_VARIANT => Value::Choice(0, self.part(0).default_value().into()),
            TSR_FIELD_SET | TSR_FIELD_MAP => Value::Entries(BTreeMap::new()),
            _ => Value::Bits(0),
        }
    }

    /// Where each part is. A map has a key, and then its value.
    fn places(&self, place: *mut u8) -> Vec<(&'static Shape, *mut u8)> {
        let (start, count) = match self.kind {
            _ if self.is_container() => {
                let bag = c!(&*place.cast::<Bag>());
                (bag.words.as_ptr().cast_mut().cast(), bag.len)
            }
            TSR_FIELD_ARRAY => (place, self.count),
            _ => (place, 1),
        };
        if self.kind == TSR_FIELD_VARIANT {
            return vec![(self.part(count), start)];
        }
        let entry = |at| {
            let place = move |it: &Part| start.wrapping_add(at * self.stride() + it.offset);
            self.parts().iter().map(move |it| (it.shape, place(it)))
        };
        (0..count).flat_map(entry).collect()
    }

    pub fn read(&self, place: *const c_void) -> Value {
        let places = self.places(place.cast_mut().cast());
        let mut parts = places.into_iter().map(|(shape, place)| shape.read(place.cast()));
        match self.kind {
            TSR_FIELD_ENTITY => Value::Handle(c!(*place.cast())),
            TSR_FIELD_STRING => Value::Text(c!(&*place.cast::<Vec<u8>>()).clone()),
            TSR_FIELD_VARIANT => {
                Value::Choice(c!(&*place.cast::<Bag>()).len, parts.next().unwrap().into())
            }
            TSR_FIELD_SET => Value::Entries(parts.map(|key| (key, NOTHING)).collect()),
            TSR_FIELD_MAP => {
                Value::Entries(std::iter::from_fn(|| parts.next().zip(parts.next())).collect())
            }
            _ if self.number == 0 => Value::Parts(parts.collect()),
            _ => {
                let mut bytes = [0; 8];
                c!(place.cast::<u8>().copy_to(bytes.as_mut_ptr(), self.size));
                assert!(self.number != TSR_FIELD_BOOL || bytes[0] <= 1, "a bool is damaged");
                Value::Bits(u64::from_le_bytes(bytes))
            }
        }
    }

    /// Entries are stored from the highest key down, so that the library must sort them.
    pub fn build(&self, place: *mut c_void, value: &Value) {
        let (parts, len): (Vec<&Value>, _) = match value {
            Value::Bits(bits) | Value::Handle(bits) => {
                return c!(place.cast::<u8>().copy_from(bits.to_le_bytes().as_ptr(), self.size));
            }
            Value::Text(text) => {
                BUILT.set(BUILT.get() + 1);
                return c!(place.cast::<Vec<u8>>().write(text.clone()));
            }
            Value::Parts(parts) => (parts.iter().collect(), parts.len()),
            Value::Choice(choice, held) => (vec![held], *choice),
            Value::Entries(entries) => {
                let halves = |(key, value)| [key, value].into_iter().take(self.parts().len());
                (entries.iter().rev().flat_map(halves).collect(), entries.len())
            }
        };
        if self.is_container() {
            BUILT.set(BUILT.get() + 1);
            let words = vec![u64::MAX; (parts.len() * self.stride()).div_ceil(8)];
            c!(place.cast::<Bag>().write(Bag { words, len }));
        }
        let places = self.places(place.cast()).into_iter().zip(parts);
        places.for_each(|((shape, place), part)| shape.build(place.cast(), part));
    }

    pub fn destroy(&self, place: *mut c_void) {
        self.places(place.cast()).into_iter().for_each(|(shape, at)| shape.destroy(at.cast()));
        match self.kind {
            TSR_FIELD_STRING => c!(place.cast::<Vec<u8>>().drop_in_place()),
            _ if self.is_container() => c!(place.cast::<Bag>().drop_in_place()),
            _ => return,
        }
        BUILT.set(BUILT.get() - 1);
    }

    fn replace(&self, place: *mut c_void, value: &Value) -> tsr_status {
        self.destroy(place);
        self.build(place, value);
        TSR_OK
    }

    /// The description of a struct's fields, or of a variant's alternatives.
    pub fn fields(&'static self) -> &'static [tsr_field] {
        if self.fields.get().is_none() {
            let fields = self.parts().iter().map(Part::field).collect();
            // A part that leads back here has set them first.
            self.fields.get_or_init(|| fields);
        }
        self.fields.get().unwrap()
    }

    fn field(&'static self) -> tsr_field {
        let (mut field, kind) = (c!(std::mem::zeroed::<tsr_field>()), self.kind);
        (field.kind, field.size) = (kind, self.size);
        match kind {
            TSR_FIELD_ARRAY => field = tsr_field { count: self.count, ..self.part(0).field() },
            TSR_FIELD_STRUCT => {
                (field.fields, field.field_count) = (self.fields().as_ptr(), self.parts().len())
            }
            TSR_FIELD_STRING => {
                (field.get_string, field.set_string) =
                    (Some(get_string as _), Some(set_string as _))
            }
            _ if kind == TSR_FIELD_ENUM || self.is_container() => field.fields = self.desc().cast(),
            _ => {}
        }
        field
    }

    fn desc(&'static self) -> *const tsr_field_desc {
        if let Some((desc, _)) = self.desc.get() {
            return desc.as_ptr();
        }
        let export =
            |(name, value): &(CString, i64)| tsr_enumerator { name: name.as_ptr(), value: *value };
        let (desc, enumerators) = self.desc.get_or_init(|| {
            (Box::new(c!(std::mem::zeroed())), self.enumerators.iter().map(export).collect())
        });
        let mut element = c!(std::mem::zeroed::<tsr_field>());
        match self.kind {
            TSR_FIELD_ENUM => element.kind = self.number,
            TSR_FIELD_VARIANT => {
                (element.fields, element.field_count) = (self.fields().as_ptr(), self.parts().len())
            }
            _ => element = self.part(0).field(),
        }
        let key = if self.has_keys() { self.key().field() } else { c!(std::mem::zeroed()) };
        desc.set(sized!(tsr_field_desc {
            element,
            key,
            enumerators: if enumerators.is_empty() { null() } else { enumerators.as_ptr() },
            enumerator_count: enumerators.len(),
            length: Some(length),
            data: (!self.is_scattered).then_some(data),
            addresses: Some(addresses),
            resize: Some(resize),
            erase: Some(erase),
            construct_key: Some(construct_key),
            destroy_key: Some(destroy_key),
            insert: Some(insert),
            rekey: Some(rekey),
            user_data: ptr::from_ref(self).cast_mut().cast(),
        }));
        desc.as_ptr()
    }
}

impl Part {
    fn field(&self) -> tsr_field {
        tsr_field { name: self.name.as_ptr(), offset: self.offset, ..self.shape.field() }
    }
}

/// Room for a value, which is destroyed with it.
pub struct Temporary(&'static Shape, Vec<u64>);

impl Temporary {
    pub fn new(shape: &'static Shape, value: &Value) -> Self {
        let mut this = Self(shape, vec![0; shape.size / 8 + 1]);
        shape.build(this.place(), value);
        this
    }

    pub fn place(&mut self) -> *mut c_void {
        self.1.as_mut_ptr().cast()
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        self.0.destroy(self.1.as_mut_ptr().cast());
    }
}

fn shape_of(user: *mut c_void) -> &'static Shape {
    c!(&*user.cast::<Shape>())
}

extern "C" fn get_string(text: *const c_void, len: *mut usize, _: *mut c_void) -> *const c_char {
    let text = c!(&*text.cast::<Vec<u8>>());
    c!(*len = text.len());
    text.as_ptr().cast()
}

extern "C" fn set_string(
    text: *mut c_void,
    bytes: *const c_char,
    len: usize,
    _: *mut c_void,
) -> tsr_status {
    c!(*text.cast() = std::slice::from_raw_parts(bytes.cast::<u8>(), len).to_vec());
    TSR_OK
}

extern "C" fn length(bag: *const c_void, _: *mut c_void) -> usize {
    c!(&*bag.cast::<Bag>()).len
}

extern "C" fn data(bag: *const c_void, _: *mut c_void) -> *mut c_void {
    c!(&*bag.cast::<Bag>()).words.as_ptr().cast_mut().cast()
}

extern "C" fn addresses(bag: *const c_void, out: *mut *mut c_void, user: *mut c_void) {
    for (position, part) in shape_of(user).places(bag.cast_mut().cast()).iter().enumerate() {
        c!(*out.add(position) = part.1.cast());
    }
}

extern "C" fn resize(bag: *mut c_void, len: usize, user: *mut c_void) -> tsr_status {
    let shape = shape_of(user);
    let value = match shape.read(bag) {
        Value::Choice(..) => Value::Choice(len, shape.part(len).default_value().into()),
        Value::Parts(mut parts) => {
            parts.resize(len, shape.part(0).default_value());
            Value::Parts(parts)
        }
        _ => shape.default_value(),
    };
    shape.replace(bag, &value)
}

extern "C" fn erase(bag: *mut c_void, position: usize, user: *mut c_void) -> tsr_status {
    let (shape, mut value) = (shape_of(user), shape_of(user).read(bag));
    match &mut value {
        Value::Parts(parts) => drop(parts.remove(position)),
        Value::Entries(entries) => {
            let key = entries.keys().rev().nth(position).unwrap().clone();
            entries.remove(&key);
        }
        _ => unreachable!("it has no elements"),
    }
    shape.replace(bag, &value)
}

extern "C" fn construct_key(key: *mut c_void, user: *mut c_void) -> tsr_status {
    shape_of(user).key().build(key, &shape_of(user).key().default_value());
    TSR_OK
}

extern "C" fn destroy_key(key: *mut c_void, user: *mut c_void) {
    shape_of(user).key().destroy(key);
}

extern "C" fn insert(
    bag: *mut c_void,
    key: *mut c_void,
    added: *mut *mut c_void,
    user: *mut c_void,
) -> tsr_status {
    let (shape, key) = (shape_of(user), shape_of(user).key().read(key));
    let Value::Entries(mut entries) = shape.read(bag) else { unreachable!("it has keys") };
    let value = if shape.kind == TSR_FIELD_MAP { shape.part(0).default_value() } else { NOTHING };
    let position = entries.range(&key..).count();
    if entries.insert(key, value).is_some() {
        return TSR_ERR_ALREADY_PRESENT;
    }
    shape.replace(bag, &Value::Entries(entries));
    c!(*added = shape.places(bag.cast())[(position + 1) * shape.parts().len() - 1].1.cast());
    TSR_OK
}

extern "C" fn rekey(
    bag: *mut c_void,
    change: Option<unsafe extern "C" fn(*mut c_void, *mut c_void) -> bool>,
    context: *mut c_void,
    user: *mut c_void,
) -> tsr_status {
    let shape = shape_of(user);
    let Value::Entries(entries) = shape.read(bag) else { unreachable!("it has keys") };
    let changed = entries.into_iter().filter_map(|(key, value)| {
        let mut key = Temporary::new(shape.key(), &key);
        c!((change.unwrap())(key.place(), context)).then(|| (shape.key().read(key.place()), value))
    });
    shape.replace(bag, &Value::Entries(changed.collect()))
}
