//! Types of every layout: plain and owning, marked and compared.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use tessera::ffi::*;

/// A number, and then padding, or the value's own address if it is owning.
pub type Value = [u64; 2];

#[derive(Clone, Copy, Debug)]
pub struct Type {
    pub id: tsr_type,
    pub is_compared: bool,
}

thread_local! {
    pub static OWNING_VALUES: Cell<isize> = const { Cell::new(0) };
}

fn build(place: *mut Value, number: u64) {
    c!(place.write([number, place.addr() as u64]));
    OWNING_VALUES.set(OWNING_VALUES.get() + 1);
}

fn end(place: *mut Value) -> u64 {
    let [number, address] = c!(place.replace([0; 2]));
    assert_eq!(address, place.addr() as u64, "it was not built, or was moved as bytes");
    OWNING_VALUES.set(OWNING_VALUES.get() - 1);
    number
}

pub fn number_at(value: *const c_void) -> u64 {
    c!(*value.cast::<u64>())
}

extern "C" fn construct(value: *mut c_void, _: *mut c_void) -> tsr_status {
    build(value.cast(), 0);
    TSR_OK
}

extern "C" fn copy(to: *mut c_void, from: *const c_void, count: usize, _: *mut c_void) -> i32 {
    for at in 0..count {
        let source = from.cast::<Value>().wrapping_add(at);
        build(to.cast::<Value>().wrapping_add(at), number_at(source.cast()));
    }
    TSR_OK
}

extern "C" fn relocate(to: *mut c_void, from: *mut c_void, count: usize, _: *mut c_void) {
    for at in 0..count {
        build(to.cast::<Value>().wrapping_add(at), end(from.cast::<Value>().wrapping_add(at)));
    }
}

extern "C" fn destroy(values: *mut c_void, count: usize, _: *mut c_void) {
    (0..count).for_each(|at| _ = end(values.cast::<Value>().wrapping_add(at)));
}

extern "C" fn equal(left: *const c_void, right: *const c_void, _: *mut c_void) -> bool {
    number_at(left) == number_at(right)
}

extern "C" fn find_padding(bytes: *mut c_void, _: *mut c_void) -> bool {
    c!((*bytes.cast::<Value>())[1] = 0);
    true
}

/// The bits of `variety`, which is below 16, choose among the types.
pub fn register(world: *mut tsr_world, variety: u32) -> Type {
    let (is_owning, is_compared) = (variety & 4 != 0, variety & 8 != 0);
    let name = CString::new(format!("type {variety}")).unwrap();
    let mut desc = sized!(tsr_type_desc { size: 16, alignment: 8, layout: variety % 4 });
    (desc.name, desc.flags) = (name.as_ptr(), TSR_TYPE_COMPARE_CHANGES * u32::from(is_compared));
    let mut saves = sized!(tsr_save_desc {});
    let mut field: tsr_field = c!(std::mem::zeroed());
    (field.name, field.kind, field.count) = (c"number".as_ptr(), TSR_FIELD_UINT64, 1);
    if is_owning {
        desc.copy = Some(copy);
        desc.relocate = Some(relocate);
        desc.destroy = Some(destroy);
        desc.equal = is_compared.then_some(equal);
        (saves.fields, saves.field_count) = (&field, 1);
        saves.construct = Some(construct);
    } else {
        desc.find_padding = is_compared.then_some(find_padding);
        saves.find_padding = Some(find_padding);
    }
    let mut id = TSR_NO_TYPE;
    ok!(tsr_world_register_type(world, &desc, &mut id, null_mut()));
    ok!(tsr_world_describe_saves(world, id, &saves, null_mut()));
    Type { id, is_compared }
}
