//! Setting types up at their first use, as the C++ layer does, and making and reading values.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut, without_provenance_mut};

use tessera::ffi::*;

use super::Scenario;
use super::callbacks::*;
use crate::catalog::{INSTANT_TYPES, Temporary, kind};
use crate::rows::listed;

/// A type's place in the catalog. Its id depends on the order of first use.
pub type Number = u32;

/// Starts with a handle, which a merge points at the new entity.
const POINTER: Number = 23;

/// Each child holds its base four bytes in. Values repeat every four bytes, so that reads well.
const BASES_AND_CHILDREN: [(Number, Number); 5] = [(1, 2), (1, 5), (2, 17), (1, 13), (11, 20)];

/// One kind that cannot be copied, and two plain ones.
pub fn is_transient(number: Number) -> bool {
    matches!(number % 18, 0 | 12 | 15)
}

pub fn user_data(number: u32) -> *mut c_void {
    without_provenance_mut(number as usize)
}

impl Scenario {
    pub(super) fn id(&self, number: Number) -> tsr_type {
        self.ids.borrow()[number as usize]
    }

    pub(super) fn ids(&self, numbers: &[Number]) -> Vec<tsr_type> {
        numbers.iter().map(|&number| self.id(number)).collect()
    }

    pub(super) fn number_of(&self, id: tsr_type) -> Number {
        self.ids.borrow().iter().position(|&known| known == id).unwrap() as Number
    }

    pub(super) fn types_of(&self, entity: tsr_entity) -> Vec<Number> {
        let ids =
            listed(|to, room, n| c!(tsr_world_component_types(self.world, entity, to, room, n)));
        let mut numbers: Vec<_> = ids.into_iter().map(|id| self.number_of(id)).collect();
        numbers.sort();
        numbers
    }

    pub(super) fn any_number(&self) -> Number {
        1 + self.random.below(self.plan.shape.types as usize) as Number
    }

    /// A type that is in use. The earliest are the most common.
    pub(super) fn used_type(&self) -> Number {
        let used = self.used.borrow();
        let plain = self.random.pick(&INSTANT_TYPES).filter(|it| used.contains(it));
        let among = if self.random.percent(40) { &used[..4] } else { &used };
        let plain = plain.filter(|_| self.plan.shape.plain && self.random.percent(90));
        plain.or(self.random.pick(among)).unwrap()
    }

    /// A type for a value that is about to be added, which is now and then its first use.
    pub(super) fn type_to_add(&self) -> Number {
        match self.random.percent(4) && !self.no_first_use.get() {
            true => self.use_type(self.any_number()),
            false => self.used_type(),
        }
    }

    /// Sets a type up unless its key is bound. Whether it had to is no part of the trace.
    pub(super) fn use_type(&self, number: Number) -> Number {
        let base = BASES_AND_CHILDREN.iter().find(|pair| pair.1 == number).map(|pair| pair.0);
        base.map(|base| self.use_type(base));
        if !self.used.borrow().contains(&number) {
            self.note(format!("first use of {number:x}"));
            self.used.borrow_mut().push(number);
        }
        if try_get!(tsr_world_type_of_key(self.world, user_data(number))).0 != TSR_OK {
            self.set_up(number, base);
        }
        number
    }

    fn set_up(&self, number: Number, base: Option<Number>) {
        let (world, kind, user_data) = (self.world, kind(number), user_data(number));
        let name = CString::new(format!("type {number:x}")).unwrap();
        let nameless = is_transient(number) && self.plan.nameless_types;
        let desc = sized!(tsr_type_desc {
            size: kind.size,
            alignment: kind.alignment,
            layout: kind.layout,
            flags: if is_transient(number) { TSR_TYPE_TRANSIENT } else { 0 },
            destroy: kind.owning.then_some(destroy as _),
            copy: (kind.owning && kind.copyable).then_some(copy as _),
            relocate: kind.owning.then_some(relocate as _),
            on_add: kind.hooked.then_some(added as _),
            on_remove: kind.hooked.then_some(removing as _),
            on_clone: kind.hooked.then_some(cloned as _),
            less: (kind.is_packed() && kind.size != 4).then_some(less as _),
            name: if nameless { null() } else { name.as_ptr() },
            key: user_data,
            user_data,
        });
        let field = |name: &std::ffi::CStr, kind, offset| tsr_field {
            name: name.as_ptr(),
            kind,
            offset,
            ..c!(std::mem::zeroed())
        };
        let fields = [field(c"target", TSR_FIELD_ENTITY, 0), field(c"rest", TSR_FIELD_UINT64, 8)];
        let saves = sized!(tsr_save_desc {
            fields: fields.as_ptr(),
            field_count: if number == POINTER { fields.len() } else { 0 },
            construct: kind.owning.then_some(construct as _),
            serialize: kind.owning.then_some(serialize as _),
            deserialize: kind.owning.then_some(deserialize as _),
            flags: TSR_SAVE_NO_PADDING,
            user_data,
        });
        let mut id = TSR_NO_TYPE;
        self.insist("register", || c!(tsr_world_register_type(world, &desc, &mut id, null_mut())));
        let earlier = std::mem::replace(&mut self.ids.borrow_mut()[number as usize], id);
        assert!(earlier == TSR_NO_TYPE || earlier == id, "a type's id has changed");
        self.insist("describe", || c!(tsr_world_describe_saves(world, id, &saves, null_mut())));
        if let Some(base) = base.map(|base| self.id(base)) {
            self.insist("inherit", || {
                c!(tsr_world_register_child_type(world, base, id, 4, null_mut()))
            });
        }
        if !is_transient(number) && (number % 3 == 1 || number == 2) {
            self.add_default_system(number);
        }
        self.insist("bind", || c!(tsr_world_bind_key(world, user_data)));
    }

    /// Makes a call that must succeed once it has the memory, and that the twin may not make.
    pub(super) fn insist(&self, name: &'static str, mut call: impl FnMut() -> tsr_status) {
        let start = self.trace.borrow().lines.len();
        let attempts = std::iter::repeat_with(|| self.call(name, String::new(), &mut call));
        let status = attempts.take(100).find(|&status| status != TSR_ERR_OUT_OF_MEMORY);
        assert_eq!(status, Some(TSR_OK), "{name}");
        self.trace.borrow_mut().set_aside(start);
    }

    /// The bytes of a new value, to copy from.
    pub(super) fn value(&self, number: Number) -> Temporary {
        let mut value = Temporary::new(kind(number), self.random.below(1 << 31) as u32);
        if number == POINTER {
            value.0[..8].copy_from_slice(&self.any_entity().to_le_bytes());
        }
        value
    }

    /// Builds a new value in a slot.
    pub(super) fn build(&self, number: Number, slot: *mut c_void) {
        let (kind, value) = (kind(number), self.value(number));
        match kind.owning {
            true => self.ledger.build(kind, slot, kind.read(value.as_ptr())),
            false => c!(slot.copy_from(value.as_ptr(), kind.size)),
        }
    }

    pub(super) fn read(&self, number: Number, value: *const c_void) -> u64 {
        match number {
            POINTER => c!(value.cast::<u64>().read()),
            _ => self.ledger.read(kind(number), value).into(),
        }
    }
}
