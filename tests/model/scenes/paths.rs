//! Fields by path, against the same edits on a `Value`.

use std::ffi::{CStr, CString, c_void};

use tessera::ffi::*;

use super::generate::random_value;
use super::shapes::{NOTHING, Shape, Value};
use super::stage::{Outcome, Stage, explained};
use crate::support::Random;

fn quoted(text: &[u8]) -> String {
    format!("\"{}\"", text.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>())
}

/// A value as a path spells a key.
fn spelled(shape: &Shape, value: &Value) -> String {
    let braced = |parts: Vec<String>| format!("{{{}}}", parts.join(", "));
    match value {
        Value::Handle(0) => "null".into(),
        Value::Handle(handle) => format!("{}v{}", *handle as u32, handle >> 32),
        Value::Text(text) => quoted(text),
        &Value::Bits(bits) => {
            let (float, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
            let unused = 64 - 8 * shape.size;
            match shape.number {
                _ if shape.kind == TSR_FIELD_ENUM => {
                    let name = shape.enumerators.iter().find(|it| it.1 as u64 == bits);
                    let number = || spelled(super::shapes::basic(shape.number), value);
                    name.map_or_else(number, |it| quoted(it.0.as_bytes()))
                }
                TSR_FIELD_FLOAT if float.is_nan() => format!("NaN({bits:#x})"),
                TSR_FIELD_DOUBLE if double.is_nan() => format!("NaN({bits:#x})"),
                TSR_FIELD_FLOAT => format!("{float:e}").replace("inf", "Infinity"),
                TSR_FIELD_DOUBLE => format!("{double:e}").replace("inf", "Infinity"),
                TSR_FIELD_INT8 | TSR_FIELD_INT16 | TSR_FIELD_INT32 | TSR_FIELD_INT64 => {
                    ((bits << unused) as i64 >> unused).to_string()
                }
                _ => bits.to_string(),
            }
        }
        Value::Parts(parts) if shape.is_chars() => {
            let byte = |it: &Value| if let Value::Bits(bits) = it { *bits as u8 } else { 0 };
            quoted(&parts.iter().map(byte).collect::<Vec<_>>())
        }
        Value::Parts(parts) => {
            braced(parts.iter().enumerate().map(|(at, it)| spelled(shape.part(at), it)).collect())
        }
        Value::Choice(choice, held) => {
            let name = quoted(shape.parts()[*choice].name.as_bytes());
            format!("{{{name}: {}}}", spelled(shape.part(*choice), held))
        }
        Value::Entries(entries) => {
            let entry = |(key, value)| match shape.kind {
                TSR_FIELD_SET => spelled(shape.key(), key),
                _ => format!("{}: {}", spelled(shape.key(), key), spelled(shape.part(0), value)),
            };
            braced(entries.iter().map(entry).collect())
        }
    }
}

/// A component, or a singleton.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub stage: &'a Stage,
    pub entity: tsr_entity,
    pub id: tsr_type,
}

impl Fields<'_> {
    fn call(
        &self,
        path: &str,
        call: impl FnOnce(*const std::ffi::c_char, *mut tsr_error) -> tsr_status,
    ) -> Outcome {
        let path = CString::new(path).unwrap();
        explained(|error| call(path.as_ptr(), error))
    }

    fn set(&self, path: &str, kind: u32, value: *const c_void) {
        let (world, Self { entity, id, .. }) = (self.stage.world, *self);
        self.call(path, |path, it| {
            c!(tsr_world_set_field(world, entity, id, path, kind, value, it))
        })
        .unwrap();
    }

    fn set_text(&self, path: &str, text: &[u8]) {
        let text = tsr_text { bytes: text.as_ptr().cast(), length: text.len() };
        self.set(path, TSR_FIELD_STRING, (&raw const text).cast());
    }

    fn get(&self, path: &str, kind: u32, out: *mut c_void) {
        let (world, Self { entity, id, .. }) = (self.stage.world, *self);
        self.call(path, |path, it| c!(tsr_world_get_field(world, entity, id, path, kind, out, it)))
            .unwrap();
    }

    /// The path and the text of every part below a path. The library must take each path back.
    pub fn list(&self, path: &CStr) -> Vec<(CString, Vec<u8>)> {
        extern "C" fn visit(it: *const tsr_field_info, found: *mut c_void) -> tsr_status {
            let it = c!(&*it);
            let text = c!(std::slice::from_raw_parts(it.text.bytes.cast::<u8>(), it.text.length));
            let entry = (c!(CStr::from_ptr(it.path)).to_owned(), text.to_vec());
            c!((*found.cast::<Vec<(CString, Vec<u8>)>>()).push(entry));
            TSR_OK
        }
        let (world, mut found) = (self.stage.world, Vec::<(CString, Vec<u8>)>::new());
        let (Self { entity, id, .. }, to, all) = (*self, (&raw mut found).cast(), usize::MAX);
        explained(|it| {
            c!(tsr_world_each_field(world, entity, id, path.as_ptr(), 0, all, Some(visit), to, it))
        })
        .unwrap_or_else(|error| panic!("{path:?}: {error:?}"));
        found.into_iter().flat_map(|it| self.list(&it.0).into_iter().chain([it])).collect()
    }

    /// Makes one change at or below `path`, in the world and in `value`. Gives its name.
    pub fn edit(
        &self,
        random: &Random,
        path: &str,
        shape: &Shape,
        value: &mut Value,
    ) -> &'static str {
        let (world, Self { entity, id, .. }) = (self.stage.world, *self);
        let member = |at: usize| {
            let dot = if path.is_empty() { "" } else { "." };
            format!("{path}{dot}{}", quoted(shape.parts()[at].name.as_bytes()))
        };
        let keyed = |key: &Value| format!("{path}[{}]", spelled(shape.key(), key));
        let erase = |path: &str| {
            self.call(path, |path, it| c!(tsr_world_erase_field(world, entity, id, path, it)))
        };
        let (fresh, descends) =
            (|shape| random_value(random, shape, &self.stage.handles, 2), random.percent(60));
        match value {
            Value::Bits(bits) | Value::Handle(bits) => {
                let kind =
                    if shape.kind == TSR_FIELD_CHAR { TSR_FIELD_UINT8 } else { shape.number };
                let mut read = 0u64;
                self.get(path, kind, (&raw mut read).cast());
                assert_eq!(read, *bits, "{path}");
                *value = fresh(shape);
                let (Value::Bits(bits) | Value::Handle(bits)) = value else { unreachable!() };
                self.set(path, kind, std::ptr::from_ref(bits).cast());
                "set a number"
            }
            Value::Text(text) => {
                let mut read = tsr_text { bytes: std::ptr::null(), length: 0 };
                self.get(path, TSR_FIELD_STRING, (&raw mut read).cast());
                assert_eq!(
                    c!(std::slice::from_raw_parts(read.bytes.cast::<u8>(), read.length)),
                    text
                );
                *value = fresh(shape);
                let Value::Text(text) = value else { unreachable!() };
                self.set_text(path, text);
                "set a string"
            }
            Value::Choice(choice, held) if descends => {
                self.edit(random, &member(*choice), shape.part(*choice), held)
            }
            Value::Choice(old, _) => {
                let choice = random.below(shape.parts().len());
                self.set_text(path, shape.parts()[choice].name.as_bytes());
                if choice != *old {
                    *value = Value::Choice(choice, shape.part(choice).default_value().into());
                }
                "choose"
            }
            Value::Parts(parts) if !parts.is_empty() && (descends || !shape.is_container()) => {
                let at = random.below(parts.len());
                let path = match shape.kind {
                    TSR_FIELD_STRUCT => member(at),
                    TSR_FIELD_OPTIONAL => format!("{path}.value"),
                    _ => format!("{path}[{at}]"),
                };
                self.edit(random, &path, shape.part(at), &mut parts[at])
            }
            Value::Parts(_) if !shape.is_container() => "nothing",
            Value::Parts(parts) if shape.kind == TSR_FIELD_LIST && random.percent(40) => {
                let at = random.below(parts.len() + 1);
                let expected = if at < parts.len() { Ok(()) } else { Err(TSR_ERR_ABSENT) };
                assert_eq!(erase(&format!("{path}[{at}]")).map_err(|it| it.0), expected);
                expected.map_or("nothing", |()| (parts.remove(at), "erase an element").1)
            }
            Value::Parts(parts) => {
                let len = random.below(if shape.kind == TSR_FIELD_LIST { 4 } else { 2 });
                self.call(path, |path, it| {
                    c!(tsr_world_resize_field(world, entity, id, path, len, it))
                })
                .unwrap();
                parts.resize(len, shape.part(0).default_value());
                "resize"
            }
            Value::Entries(entries) => match entries.keys().nth(random.below(4)).cloned() {
                Some(key) if descends && shape.kind == TSR_FIELD_MAP => {
                    self.edit(random, &keyed(&key), shape.part(0), entries.get_mut(&key).unwrap())
                }
                Some(key) => {
                    erase(&keyed(&key)).unwrap();
                    entries.remove(&key);
                    "erase an entry"
                }
                None => {
                    let key = fresh(shape.key());
                    let outcome = self.call(&keyed(&key), |path, error| {
                        c!(tsr_world_insert_field(world, entity, id, path, error))
                    });
                    let expected = entries.contains_key(&key).then_some(TSR_ERR_ALREADY_PRESENT);
                    assert_eq!(outcome.as_ref().err().map(|it| it.0), expected, "{outcome:?}");
                    let is_map = shape.kind == TSR_FIELD_MAP;
                    entries.entry(key).or_insert(if is_map {
                        shape.part(0).default_value()
                    } else {
                        NOTHING
                    });
                    "insert"
                }
            },
        }
    }
}
