//! The callbacks of types and observers. Their user data is a number.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tessera::ffi::*;

use super::{Disturbance, Scenario};
use crate::catalog::{Value, kind};
use crate::subject::sort_key;

const DEEPEST_MEDDLING: usize = 5;

thread_local! {
    /// The one that is running.
    pub static SCENARIO: Cell<*const Scenario> = const { Cell::new(std::ptr::null()) };
}

pub fn guarded(user: *mut c_void, work: impl FnOnce(&Scenario, u32) -> tsr_status) -> tsr_status {
    // SAFETY: a world calls back only during `run`, which keeps its scenario in place.
    let scenario = unsafe { &*SCENARIO.get() };
    let outcome = match scenario.panic.take() {
        Some(earlier) => Err(earlier),
        None => catch_unwind(AssertUnwindSafe(|| work(scenario, user.addr() as u32))),
    };
    outcome.unwrap_or_else(|panic| {
        scenario.panic.set(Some(panic));
        TSR_ERR_CALLBACK
    })
}

impl Scenario {
    /// Perhaps makes a few calls, which tend to be about `focus`.
    pub(super) fn meddle(&self, chance: usize, focus: Option<tsr_entity>) {
        if self.depth.get() <= DEEPEST_MEDDLING && self.random.percent(chance) {
            // No refusal of the outer call could undo these.
            self.host.refuse_after(None);
            self.nested(|| (0..=self.random.below(3)).for_each(|_| self.act(focus)));
        }
    }

    /// Traces a callback, and lets it change the world and fail.
    fn hear(&self, event: String, focus: Option<tsr_entity>) -> tsr_status {
        if self.muted.get() {
            return TSR_OK;
        }
        self.note(event);
        self.meddle(self.plan.shape.meddling, focus);
        if self.random.below(100) == 0 { TSR_ERR_IO } else { TSR_OK }
    }

    fn hear_of_value(&self, event: &str, number: u32, value: Value) -> tsr_status {
        // A destructor that undoes a refused call must not change what the twin keeps.
        let undoing = self.suffers(Disturbance::Refusals) && self.host.has_refused();
        match self.copying_world.get() || undoing {
            true => TSR_OK,
            false => self.hear(format!("{event} {number:x} {value:x}"), None),
        }
    }

    fn hear_hook(&self, event: &str, entity: u64, number: u32, value: *mut c_void) -> tsr_status {
        let value = self.read(number, value);
        self.hear(format!("{event} {entity:x} {number:x} {value:x}"), Some(entity))
    }
}

fn offsets(number: u32, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |position| position * kind(number).size)
}

pub extern "C" fn destroy(values: *mut c_void, count: usize, user: *mut c_void) {
    guarded(user, |scenario, number| {
        for value in offsets(number, count).map(|offset| values.wrapping_byte_add(offset)) {
            // The value is ended last, to see that the calls in between leave it alone.
            scenario.hear_of_value("destructor", number, scenario.ledger.read(kind(number), value));
            scenario.ledger.end(kind(number), value);
        }
        TSR_OK
    });
}

pub extern "C" fn copy(
    to: *mut c_void,
    from: *const c_void,
    count: usize,
    user: *mut c_void,
) -> i32 {
    guarded(user, |scenario, number| {
        let (kind, ledger) = (kind(number), &scenario.ledger);
        for (done, offset) in offsets(number, count).enumerate() {
            let value = kind.read(from.wrapping_byte_add(offset));
            ledger.build(kind, to.wrapping_byte_add(offset), value);
            if scenario.hear_of_value("copy", number, value) != TSR_OK {
                offsets(number, done + 1)
                    .for_each(|it| _ = ledger.end(kind, to.wrapping_byte_add(it)));
                return TSR_ERR_IO;
            }
        }
        TSR_OK
    })
}

pub extern "C" fn relocate(to: *mut c_void, from: *mut c_void, count: usize, user: *mut c_void) {
    guarded(user, |scenario, number| {
        scenario.ledger.relocate(kind(number), to, from, count);
        TSR_OK
    });
}

pub extern "C" fn added(_: *mut tsr_world, to: u64, value: *mut c_void, user: *mut c_void) -> i32 {
    guarded(user, |scenario, number| scenario.hear_hook("add hook", to, number, value))
}

pub extern "C" fn removing(
    _: *mut tsr_world,
    of: u64,
    value: *mut c_void,
    user: *mut c_void,
) -> i32 {
    guarded(user, |scenario, number| match scenario.hear_hook("remove hook", of, number, value) {
        TSR_OK if !scenario.muted.get() && scenario.random.percent(15) => TSR_ERR_VETOED,
        status => status,
    })
}

/// An observer's number is a tag of its own above its type's, which takes the low byte.
pub extern "C" fn saw_add(
    _: *mut tsr_world,
    to: u64,
    value: *mut c_void,
    user: *mut c_void,
) -> i32 {
    guarded(user, |it, tag| it.hear_hook(&format!("{tag:x} sees add"), to, tag % 256, value))
}

pub extern "C" fn saw_removal(
    _: *mut tsr_world,
    of: u64,
    at: *mut c_void,
    user: *mut c_void,
) -> i32 {
    guarded(user, |it, tag| it.hear_hook(&format!("{tag:x} sees removal"), of, tag % 256, at))
}

pub extern "C" fn released(user: *mut c_void) {
    guarded(user, |scenario, tag| scenario.hear(format!("release {tag:x}"), None));
}

pub extern "C" fn cloned(
    _: *mut tsr_world,
    value: *mut c_void,
    source: *const c_void,
    user: *mut c_void,
) -> tsr_status {
    guarded(user, |scenario, number| {
        let values = (scenario.read(number, value), scenario.read(number, source));
        scenario.hear(format!("clone hook {number:x} {values:x?}"), None)
    })
}

/// It is not traced: how a sort compares is its own affair.
pub extern "C" fn less(
    _: *mut tsr_world,
    left: *const c_void,
    right: *const c_void,
    is_less: *mut bool,
    user: *mut c_void,
) -> tsr_status {
    guarded(user, |scenario, number| {
        let key = |value| sort_key(scenario.read(number, value) as Value);
        let answer = key(left) < key(right);
        c!(is_less.write(answer));
        TSR_OK
    })
}

pub extern "C" fn construct(value: *mut c_void, user: *mut c_void) -> tsr_status {
    guarded(user, |scenario, number| {
        scenario.ledger.build(kind(number), value, 0);
        TSR_OK
    })
}

pub extern "C" fn serialize(
    value: *const c_void,
    to: *mut tsr_value_writer,
    user: *mut c_void,
) -> i32 {
    guarded(user, |scenario, number| {
        let bytes = scenario.ledger.read(kind(number), value).to_le_bytes();
        c!(tsr_value_write(to, bytes.as_ptr().cast(), bytes.len()))
    })
}

pub extern "C" fn deserialize(
    value: *mut c_void,
    from: *mut tsr_value_reader,
    user: *mut c_void,
) -> i32 {
    guarded(user, |scenario, number| {
        let mut bytes = [0; size_of::<Value>()];
        let status = c!(tsr_value_read(from, bytes.as_mut_ptr().cast(), bytes.len()));
        scenario.ledger.end(kind(number), value);
        scenario.ledger.build(kind(number), value, Value::from_le_bytes(bytes));
        status
    })
}
