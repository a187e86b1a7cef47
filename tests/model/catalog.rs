//! The component types under test, and their values.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::c_void;

use tessera::ffi::*;

use crate::support::is_poisoned;

/// Every four bytes of a value repeat this number.
pub type Value = u32;

#[derive(Clone, Copy)]
pub struct Kind {
    pub size: usize,
    pub alignment: usize,
    pub layout: u32,
    /// Has destroy and move callbacks.
    pub owning: bool,
    pub copyable: bool,
    /// Has add, remove and clone hooks.
    pub hooked: bool,
}

const fn plain(size: usize, alignment: usize, layout: u32) -> Kind {
    Kind { size, alignment, layout, owning: false, copyable: true, hooked: false }
}

pub const fn owning(size: usize, alignment: usize, layout: u32) -> Kind {
    Kind { owning: true, ..plain(size, alignment, layout) }
}

const KINDS: [Kind; 18] = [
    plain(8, 4, TSR_LAYOUT_AUTO),
    plain(12, 4, TSR_LAYOUT_INDEXED),
    plain(4, 4, TSR_LAYOUT_PACKED),
    plain(0, 1, TSR_LAYOUT_AUTO),
    plain(16, 8, TSR_LAYOUT_POOLED),
    owning(24, 8, TSR_LAYOUT_AUTO),
    owning(8, 8, TSR_LAYOUT_PACKED),
    plain(1, 1, TSR_LAYOUT_AUTO),
    Kind { hooked: true, ..owning(16, 8, TSR_LAYOUT_POOLED) },
    Kind { hooked: true, ..owning(64, 64, TSR_LAYOUT_PACKED) },
    Kind { hooked: true, ..plain(4, 4, TSR_LAYOUT_AUTO) },
    plain(64, 64, TSR_LAYOUT_AUTO),
    plain(256, 256, TSR_LAYOUT_AUTO),
    Kind { hooked: true, ..owning(128, 128, TSR_LAYOUT_INDEXED) },
    Kind { copyable: false, ..owning(8, 4, TSR_LAYOUT_AUTO) },
    Kind { hooked: true, ..plain(0, 1, TSR_LAYOUT_AUTO) },
    Kind { hooked: true, ..plain(20, 4, TSR_LAYOUT_PACKED) },
    plain(2, 2, TSR_LAYOUT_POOLED),
];

/// One type of each layout for which `is_instant` holds.
pub const INSTANT_TYPES: [tsr_type; 5] = [1, 2, 4, 5, 8];

/// Types are registered in order, so an id says which kind it is.
pub fn kind(id: tsr_type) -> Kind {
    KINDS[(id as usize - 1) % KINDS.len()]
}

impl Kind {
    pub fn is_packed(self) -> bool {
        self.layout == TSR_LAYOUT_PACKED
    }

    /// Whether it can be added unset.
    pub fn is_instant(self) -> bool {
        !(self.owning || self.hooked || self.is_packed())
    }

    /// As much of `value` as the type has room for.
    pub fn fit(self, value: Value) -> Value {
        (u64::from(value) & ((1 << (8 * self.size.min(4))) - 1)) as Value
    }

    fn check_place(self, place: *const c_void) {
        assert!(!place.is_null() && place.addr().is_multiple_of(self.alignment));
        assert!(!is_poisoned(place, self.size), "a value's bytes are poisoned");
    }

    pub fn write(self, place: *mut c_void, value: Value) {
        self.check_place(place);
        let bytes = value.to_le_bytes().repeat(self.size.div_ceil(4));
        c!(place.copy_from(bytes.as_ptr().cast(), self.size));
    }

    pub fn read(self, place: *const c_void) -> Value {
        self.check_place(place);
        let bytes = c!(std::slice::from_raw_parts(place.cast::<u8>(), self.size));
        let (mut first, len) = ([0; 4], self.size.min(4));
        first[..len].copy_from_slice(&bytes[..len]);
        assert_eq!(bytes[len..], bytes[..self.size - len], "a value is damaged");
        Value::from_le_bytes(first)
    }
}

/// Room for a value of any kind.
#[repr(align(256))]
pub struct Temporary(pub [u8; 256]);

impl Temporary {
    pub fn new(kind: Kind, value: Value) -> Self {
        let mut temporary = Self([0; 256]);
        kind.write(temporary.0.as_mut_ptr().cast(), value);
        temporary
    }

    pub fn as_ptr(&self) -> *const c_void {
        self.0.as_ptr().cast()
    }
}

/// Where each owning value is. One that is built over, moved bytewise or ended twice fails here.
#[derive(Default)]
pub struct Ledger(RefCell<HashMap<usize, Value>>);

impl Ledger {
    pub fn build(&self, kind: Kind, place: *mut c_void, value: Value) {
        kind.write(place, value);
        if kind.owning {
            assert_eq!(self.0.borrow_mut().insert(place.addr(), value), None, "built over");
        }
    }

    pub fn read(&self, kind: Kind, place: *const c_void) -> Value {
        let value = kind.read(place);
        if kind.owning {
            assert_eq!(self.0.borrow().get(&place.addr()), Some(&value), "no such value is there");
        }
        value
    }

    pub fn end(&self, kind: Kind, place: *mut c_void) -> Value {
        let value = self.read(kind, place);
        self.0.borrow_mut().remove(&place.addr());
        kind.write(place, 0xDEAD_DEAD);
        value
    }

    pub fn relocate(&self, kind: Kind, to: *mut c_void, from: *mut c_void, count: usize) {
        for offset in (0..count).map(|position| position * kind.size) {
            let value = self.end(kind, from.wrapping_byte_add(offset));
            self.build(kind, to.wrapping_byte_add(offset), value);
        }
    }

    pub fn len(&self) -> usize {
        self.0.borrow().len()
    }
}
