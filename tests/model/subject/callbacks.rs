//! The callbacks that the world is given. Each is recorded, and may make random calls.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use tessera::ffi::*;

use super::Subject;
use crate::catalog::kind;
use crate::script::{Callback, Event, Seen};

const DEEPEST_MEDDLING: usize = 3;

/// A callback's user data.
pub struct Binding {
    subject: *const Subject,
    id: tsr_type,
    observer: Option<usize>,
}

impl Subject {
    fn bind(&self, id: tsr_type, observer: Option<usize>) -> *mut c_void {
        let binding = Rc::new(Binding { subject: self, id, observer });
        self.holdings.borrow_mut().bindings.push(binding.clone());
        Rc::as_ptr(&binding).cast_mut().cast()
    }

    pub(super) fn describe(&self, id: tsr_type) -> tsr_type_desc {
        let kind = kind(id);
        sized!(tsr_type_desc {
            size: kind.size,
            alignment: kind.alignment,
            layout: kind.layout,
            destroy: kind.owning.then_some(destroy as _),
            copy: (kind.owning && kind.copyable).then_some(copy as _),
            relocate: kind.owning.then_some(relocate as _),
            on_add: kind.hooked.then_some(added as _),
            on_remove: kind.hooked.then_some(removing as _),
            on_clone: kind.hooked.then_some(cloned as _),
            less: kind.is_packed().then_some(less as _),
            user_data: self.bind(id, None),
        })
    }

    pub(super) fn describe_observer(&self, id: tsr_type) -> tsr_observer_desc {
        let number = self.holdings.borrow().observers.len();
        sized!(tsr_observer_desc {
            on_add: Some(added),
            on_remove: Some(removing),
            release: Some(released),
            user_data: self.bind(id, Some(number)),
        })
    }

    /// Records a callback, after making its calls and choosing its status.
    pub(super) fn react(&self, event: Event, seen: Vec<Seen>, meddling: usize) -> tsr_status {
        if self.depth() <= DEEPEST_MEDDLING && self.random.percent(meddling) {
            if self.in_frame(|frame| frame.spawning && frame.newborn.is_none()) {
                let unknown = |entity: &_| !self.holdings.borrow().known.contains(entity);
                let newborn = self.living().into_iter().find(unknown).unwrap();
                self.in_frame(|frame| frame.newborn = Some(newborn));
                self.note_births(&[newborn]);
            }
            let focus = match event {
                Event::Added(entity, id, ..) | Event::Removing(entity, id, ..) => {
                    (Some(entity), Some(id))
                }
                Event::Copy(id, _) | Event::Destroy(id, _) | Event::Cloned(id, _) => {
                    (None, Some(id))
                }
                Event::Visit(entity) => (Some(entity), seen.first().map(|seen| seen.id)),
                Event::Released(_) => (None, None),
            };
            (0..=self.random.below(3)).for_each(|_| self.act_near(focus));
        }
        let status = match event {
            Event::Destroy(..) | Event::Released(_) | Event::Visit(_) => TSR_OK,
            Event::Removing(.., None) if self.random.percent(15) => TSR_ERR_VETOED,
            _ if self.random.percent(2) => TSR_ERR_IO,
            _ => TSR_OK,
        };
        self.in_frame(|frame| {
            let calls = std::mem::take(&mut frame.calls);
            frame.callbacks.push(Callback { event, seen, calls, status });
        });
        status
    }

    fn hear(&self, event: Event) -> tsr_status {
        self.react(event, Vec::new(), self.profile.meddling)
    }
}

fn guarded(user: *mut c_void, work: impl FnOnce(&Subject, &Binding) -> tsr_status) -> tsr_status {
    let binding = c!(&*user.cast::<Binding>());
    let subject = c!(&*binding.subject);
    let outcome = match subject.panic.take() {
        Some(earlier) => Err(earlier),
        None => catch_unwind(AssertUnwindSafe(|| work(subject, binding))),
    };
    outcome.unwrap_or_else(|panic| {
        subject.panic.set(Some(panic));
        TSR_ERR_CALLBACK
    })
}

extern "C" fn destroy(value: *mut c_void, count: usize, user: *mut c_void) {
    guarded(user, |subject, &Binding { id, .. }| {
        assert_eq!(count, 1);
        // The value is ended last, to see that the calls in between leave it alone.
        subject.hear(Event::Destroy(id, subject.ledger.read(kind(id), value)));
        subject.ledger.end(kind(id), value);
        TSR_OK
    });
}

extern "C" fn copy(to: *mut c_void, from: *const c_void, count: usize, user: *mut c_void) -> i32 {
    guarded(user, |subject, &Binding { id, .. }| {
        assert_eq!(count, 1);
        let value = kind(id).read(from);
        subject.ledger.build(kind(id), to, value);
        let status = subject.hear(Event::Copy(id, value));
        if status != TSR_OK {
            subject.ledger.end(kind(id), to);
        }
        status
    })
}

extern "C" fn relocate(to: *mut c_void, from: *mut c_void, count: usize, user: *mut c_void) {
    guarded(user, |subject, binding| {
        subject.ledger.relocate(kind(binding.id), to, from, count);
        TSR_OK
    });
}

extern "C" fn added(_: *mut tsr_world, entity: u64, value: *mut c_void, user: *mut c_void) -> i32 {
    guarded(user, |subject, &Binding { id, observer, .. }| {
        subject.hear(Event::Added(entity, id, subject.ledger.read(kind(id), value), observer))
    })
}

extern "C" fn removing(_: *mut tsr_world, of: u64, value: *mut c_void, user: *mut c_void) -> i32 {
    guarded(user, |subject, &Binding { id, observer, .. }| {
        subject.hear(Event::Removing(of, id, subject.ledger.read(kind(id), value), observer))
    })
}

extern "C" fn cloned(
    _: *mut tsr_world,
    value: *mut c_void,
    source: *const c_void,
    user: *mut c_void,
) -> tsr_status {
    guarded(user, |subject, &Binding { id, .. }| {
        subject.ledger.read(kind(id), source);
        subject.hear(Event::Cloned(id, subject.ledger.read(kind(id), value)))
    })
}

/// Many values tie, so that a sort's stability shows.
pub fn sort_key(value: u32) -> u32 {
    value % 16
}

extern "C" fn less(
    _: *mut tsr_world,
    left: *const c_void,
    right: *const c_void,
    is_less: *mut bool,
    user: *mut c_void,
) -> tsr_status {
    guarded(user, |subject, binding| {
        let key = |value| sort_key(subject.ledger.read(kind(binding.id), value));
        let answer = key(left) < key(right);
        c!(is_less.write(answer));
        TSR_OK
    })
}

extern "C" fn released(user: *mut c_void) {
    guarded(user, |subject, binding| subject.hear(Event::Released(binding.observer.unwrap())));
}
