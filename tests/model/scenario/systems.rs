//! Systems and command buffers.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use tessera::ffi::*;

use super::callbacks::{copy, destroy, guarded, released, relocate};
use super::types::{Number, user_data};
use super::{Scenario, with};
use crate::catalog::{Temporary, kind};
use crate::rows::span_rows;

const INTERVALS: [f32; 4] = [0.0, 0.0, 0.3, 1.0];

impl Scenario {
    pub(super) fn run_slices_in_order(&self) {
        let executor = sized!(tsr_executor_desc { run: Some(execute) });
        ok!(tsr_world_set_executor(self.world, &executor));
    }

    /// Many share a phase, so that the order of first use decides theirs.
    pub(super) fn add_default_system(&self, number: Number) {
        let term = tsr_term { type_id: self.id(number), flags: 0 };
        let desc = sized!(tsr_system_desc {
            phase: if kind(number).is_packed() { TSR_PHASE_RENDER } else { TSR_PHASE_UPDATE },
            flags: if kind(number).is_packed() { TSR_SYSTEM_IN_ORDER } else { 0 },
            interval: INTERVALS[number as usize % INTERVALS.len()],
            terms: &term,
            term_count: 1,
            run: Some(run_system),
        });
        self.insist("default_system", || c!(tsr_world_add_system(self.world, &desc, null_mut())));
    }

    fn systems(&self) -> Vec<(CString, f64, bool)> {
        let describe = |position| {
            let mut info = sized!(tsr_system_info {});
            ok!(tsr_world_system_at(self.world, position, &mut info));
            (c!(CStr::from_ptr(info.name)).into(), info.elapsed, info.paused)
        };
        (0..get!(tsr_world_system_count(self.world))).map(describe).collect()
    }

    pub(super) fn note_timers(&self) {
        self.note(format!("timers {:?}", self.systems()));
    }

    pub(super) fn change_schedule(&self) {
        let world = self.world;
        if self.random.percent(35) {
            let Some((name, ..)) = self.random.pick(&self.systems()) else { return };
            let paused = self.random.percent(40);
            call!(self, tsr_world_pause_system(world, name.as_ptr(), paused), name, paused);
        } else if self.holdings.borrow().systems.len() > 1 + self.random.below(5) {
            let name = self.random.take(&mut self.holdings.borrow_mut().systems).unwrap();
            if call!(self, tsr_world_remove_system(world, name.as_ptr()), name) != TSR_OK {
                self.holdings.borrow_mut().systems.push(name);
            }
        } else {
            self.add_system();
        }
    }

    fn add_system(&self) {
        let (tag, mut terms) = (self.random.below(1 << 16) as u32, self.any_terms());
        let name = CString::new(format!("system {tag:x}")).unwrap();
        let flags = match self.random.below(10) {
            0..7 if self.can_lead(&terms[0]) => TSR_SYSTEM_IN_ORDER,
            0..3 => TSR_SYSTEM_PARALLEL,
            _ => 0,
        };
        terms.retain(|_| flags != 0 || self.random.percent(90));
        let desc = sized!(tsr_system_desc {
            name: name.as_ptr(),
            order: self.random.pick(&[-1, 0, 0, 1]).unwrap(),
            interval: self.random.pick(&INTERVALS).unwrap(),
            flags,
            terms: terms.as_ptr(),
            term_count: terms.len(),
            run: Some(if flags == TSR_SYSTEM_PARALLEL { run_slice } else { run_system }),
            release: Some(released),
            user_data: user_data(tag),
        });
        let terms = self.show_terms(&terms);
        let status =
            call!(self, tsr_world_add_system(self.world, &desc, null_mut()), name, flags, terms);
        if status == TSR_OK {
            self.holdings.borrow_mut().systems.push(name);
        }
    }

    /// Several in a row, since a system keeps its matches only once they have settled.
    pub(super) fn update(&self) {
        for _ in 0..=self.random.below(3) {
            let time = self.random.pick(&[0.0, 0.125, 0.25, 0.25, 1.5]).unwrap();
            call_once!(self, tsr_world_update(self.world, time, null_mut()), time);
        }
    }

    /// Goes through a pass with a visit, or as the C++ layer does: spans, a cursor, then children.
    fn go_through(&self, pass: &tsr_pass, by_visit: bool) {
        let valued = match pass.term_count {
            0 => return self.record(pass.commands, self.any_entity()),
            count => self.valued(c!(std::slice::from_raw_parts(pass.terms, count))),
        };
        let body = |entity| {
            if self.random.below(20 + self.entity_count()) < 2 {
                self.record(pass.commands, entity);
            }
        };
        if !by_visit {
            let resume_after = match pass.spans.is_null() {
                true => Some(TSR_NULL_ENTITY),
                false => {
                    let spans = c!(std::slice::from_raw_parts(pass.spans, pass.span_count));
                    self.visit_rows(span_rows(spans, &valued), &valued, pass.changes, &body)
                }
            };
            if let Some(last) = resume_after {
                let mut cursor = c!(std::mem::zeroed());
                ok!(tsr_pass_begin(&mut cursor, pass, last));
                self.visit_all(&mut cursor, true, &valued, &body);
            }
        }
        if by_visit || pass.has_children {
            let mut room = MaybeUninit::<tsr_visit>::zeroed();
            let visit = room.as_mut_ptr();
            ok!(tsr_visit_begin(visit, pass, if by_visit { 0 } else { TSR_VISIT_CHILDREN_ONLY }));
            while c!(tsr_visit_next(visit)) == TSR_OK {
                let (entity, values) = c!(((*visit).entity, (*visit).values));
                self.visit(entity, &valued, &values);
                body(entity);
                if !by_visit {
                    self.reach("child_visit", TSR_OK);
                }
            }
        }
    }

    /// Queues a few commands. Stand-ins are not traced: they depend on how many buffers there were.
    fn record(&self, commands: *mut tsr_commands, mut entity: tsr_entity) {
        self.note(format!("commands for {entity:x}"));
        for _ in 0..=self.random.below(3) {
            let (number, other) = (self.used_type(), self.any_entity());
            let (id, value, on) = (self.id(number), self.value(number), self.random.percent(40));
            match self.random.below(9) {
                0 | 1 => {
                    let numbers = with(&self.no_first_use, true, || self.type_set());
                    let values: Vec<_> = numbers.iter().map(|&it| self.value(it)).collect();
                    let sources: Vec<_> = values.iter().map(Temporary::as_ptr).collect();
                    let ids = self.ids(&numbers);
                    call!(
                        self,
                        tsr_commands_spawn(
                            commands,
                            ids.as_ptr(),
                            sources.as_ptr(),
                            ids.len(),
                            &mut entity
                        ),
                        numbers
                    )
                }
                2 => call!(self, tsr_commands_add(commands, entity, id, value.as_ptr()), number),
                3 => self.queue_declared(commands, entity),
                4 => call!(self, tsr_commands_remove(commands, entity, id), number),
                5 => call!(self, tsr_commands_set_enabled(commands, entity, id, on), number, on),
                6 => call!(self, tsr_commands_set_parent(commands, entity, other), other),
                _ => call!(self, tsr_commands_destroy(commands, entity)),
            };
        }
    }

    /// Queues the add of a type that may be first used when the commands are applied.
    fn queue_declared(&self, commands: *mut tsr_commands, entity: tsr_entity) -> tsr_status {
        let is_new = self.random.percent(20) && !self.no_first_use.get();
        let number = if is_new { self.any_number() } else { self.used_type() };
        let (kind, value, mut id) = (kind(number), self.value(number), TSR_NO_TYPE);
        let desc = sized!(tsr_command_type_desc {
            size: kind.size,
            alignment: kind.alignment,
            build: kind.owning.then_some(copy as _),
            relocate: kind.owning.then_some(relocate as _),
            destroy: kind.owning.then_some(destroy as _),
            find: Some(find_type),
            user_data: user_data(number),
        });
        match call!(self, tsr_commands_declare_type(commands, &desc, &mut id), number) {
            TSR_OK => call!(self, tsr_commands_add(commands, entity, id, value.as_ptr())),
            refused => refused,
        }
    }

    /// Commands may wait in this buffer over many steps, restores and loads among them.
    pub(super) fn use_own_commands(&self, entity: tsr_entity) {
        let mut commands = self.holdings.borrow().commands.unwrap_or_default();
        if commands.is_null() {
            if call!(self, tsr_commands_new(self.world, &mut commands)) != TSR_OK {
                return;
            }
            self.holdings.borrow_mut().commands = Some(commands);
        }
        self.record(commands, entity);
        let mut report = tsr_command_report { applied: 0, skipped: 0 };
        match self.random.below(10) {
            0 => call!(self, tsr_commands_clear(commands)),
            1..6 => call_once!(self, tsr_world_apply(self.world, commands, &mut report)),
            _ => return,
        };
        self.note(format!("applied {}, skipped {}", report.applied, report.skipped));
    }
}

extern "C" fn run_system(pass: *const tsr_pass, user: *mut c_void) -> tsr_status {
    guarded(user, |scenario, _| {
        let pass = c!(&*pass);
        scenario.host.refuse_after(None);
        scenario.note(format!("run {:?} {}", c!(CStr::from_ptr(pass.system)), pass.delta_time));
        scenario.go_through(pass, scenario.random.percent(30));
        scenario.risk_shortage();
        if scenario.random.below(200) == 0 { TSR_ERR_IO } else { TSR_OK }
    })
}

/// It traces and draws only for each visit, so where the slices are cut does not show.
extern "C" fn run_slice(pass: *const tsr_pass, user: *mut c_void) -> tsr_status {
    guarded(user, |scenario, tag| {
        scenario.host.refuse_after(None);
        scenario.reach("slice", TSR_OK);
        with(&scenario.no_first_use, true, || scenario.go_through(c!(&*pass), tag % 2 == 0));
        TSR_OK
    })
}

extern "C" fn execute(task: tsr_task_fn, data: *mut c_void, count: usize, _: *mut c_void) -> i32 {
    (0..count).for_each(|number| c!(task.unwrap()(data, number)));
    TSR_OK
}

extern "C" fn find_type(_: *mut tsr_world, id: *mut tsr_type, user: *mut c_void) -> tsr_status {
    guarded(user, |scenario, number| {
        scenario.host.refuse_after(None);
        let found = scenario.id(scenario.use_type(number));
        c!(id.write(found));
        TSR_OK
    })
}
