//! Queries, systems and sections that read changes, checked visit by visit.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, c_void};
use std::ptr::{null, null_mut};

use tessera::ffi::{tsr_entity as Entity, *};

use super::model::{Number, Reader, Removals, Term, index};
use super::{Run, run_at};
use crate::rows::{next_batch, next_run};

pub const MOST_STEPS: u32 = 2;

/// What the system or the section that is running has put off.
#[derive(Default)]
pub struct Turn {
    sets: Vec<(Entity, Number, u64)>,
    /// With whether each is forced.
    marks: BTreeMap<(Entity, Number), bool>,
    fixed_steps: u32,
}

/// One loop, as far as it has come.
struct Progress {
    reader: usize,
    /// The entities ahead that have matched throughout, by index.
    owed: BTreeMap<u32, Entity>,
    /// Those that have matched at some time. A write may undo a change that has been found.
    allowed: BTreeSet<Entity>,
    last: Option<u32>,
    birth_count: usize,
}

extern "C" fn run_system(pass: *const tsr_pass, run: *mut c_void) -> tsr_status {
    let key = c!(CStr::from_ptr((*pass).system)).to_str().unwrap().parse().unwrap();
    run_at(run).visit_pass(key, c!(&*pass));
    TSR_OK
}

/// It has no terms, and runs after each of the others, whose commands have been applied by then.
extern "C" fn settle_system(_: *const tsr_pass, run: *mut c_void) -> tsr_status {
    run_at(run).settle();
    TSR_OK
}

extern "C" fn count_step(pass: *const tsr_pass, run: *mut c_void) -> tsr_status {
    assert_eq!(c!((*pass).delta_time), 1.0);
    run_at(run).turn.borrow_mut().fixed_steps += 1;
    run_at(run).read_removals(true);
    TSR_OK
}

impl Run {
    /// Draws terms, and gives the model a reader of them under this step's key.
    fn new_terms(&self) -> Vec<tsr_term> {
        let mut terms = Vec::new();
        for position in 0..1 + self.random.below(2) {
            let roles = [TSR_TERM_CHANGED, TSR_TERM_CHANGED, TSR_TERM_ADDED, 0, TSR_TERM_WITHOUT];
            let role = self.random.pick(&roles[..4 + position]).unwrap();
            let extras = [0, 0, 0, TSR_TERM_INCLUDE_DISABLED, TSR_TERM_INCLUDE_INACTIVE];
            let (number, flags) = (self.any_number(), role | self.random.pick(&extras).unwrap());
            let compares = role == TSR_TERM_CHANGED && self.types[number].is_compared;
            let copies = compares.then(BTreeMap::new);
            terms.push(Term { number, flags, copies, ..Term::default() });
        }
        let model = &mut *self.model.borrow_mut();
        terms.iter_mut().for_each(|it| it.start_anew(&model.contents));
        let plain = |it: &Term| tsr_term { type_id: self.types[it.number].id, flags: it.flags };
        let plain = terms.iter().map(plain).collect();
        model.readers.insert(self.step.get(), Reader { terms, is_simulated: false });
        plain
    }

    fn add_system(&self, name: &str, mut desc: tsr_system_desc) {
        let name = CString::new(name).unwrap();
        (desc.name, desc.user_data) = (name.as_ptr(), self.user());
        assert_eq!(swept!(self, tsr_world_add_system(self.world, &desc, null_mut())), TSR_OK);
    }

    pub(super) fn add_step_counter(&self) {
        let desc = sized!(tsr_system_desc { flags: TSR_SYSTEM_FIXED, run: Some(count_step) });
        self.add_system("steps", desc);
    }

    pub(super) fn change_readers(&self) {
        let (world, key, held) = (self.world, self.step.get(), &mut *self.holdings.borrow_mut());
        match self.random.below(3) {
            0 if held.queries.len() < 4 => {
                let (terms, mut query) = (self.new_terms(), null_mut());
                let out = &raw mut query;
                let status = swept!(self, tsr_query_new(world, terms.as_ptr(), terms.len(), out));
                assert_eq!(status, TSR_OK);
                held.queries.insert(key, query);
            }
            0 => {
                let (key, query) = held.queries.pop_first().unwrap();
                ok!(tsr_query_free(query));
                self.model.borrow_mut().readers.remove(&key);
            }
            1 if held.systems.len() < 3 => {
                let (terms, flags) =
                    (self.new_terms(), TSR_SYSTEM_FIXED * self.random.below(2) as u32);
                let mut desc = sized!(tsr_system_desc { flags, run: Some(run_system) });
                (desc.terms, desc.term_count) = (terms.as_ptr(), terms.len());
                self.add_system(&key.to_string(), desc);
                let desc = sized!(tsr_system_desc { flags, run: Some(settle_system) });
                self.add_system(&format!("after {key}"), desc);
                held.systems.push(key);
            }
            1 => {
                let key = self.random.take(&mut held.systems).unwrap();
                for name in [key.to_string(), format!("after {key}")] {
                    ok!(tsr_world_remove_system(world, CString::new(name).unwrap().as_ptr()));
                }
                self.model.borrow_mut().readers.remove(&key);
            }
            _ if held.removals.len() < 3 => {
                let (number, backlog) = (self.any_number(), 1 + self.random.below(8));
                let (id, mut reader) = (self.types[number].id, null_mut());
                let out = &raw mut reader;
                assert_eq!(swept!(self, tsr_removals_new(world, id, backlog, out)), TSR_OK);
                held.removals.insert(key, reader);
                let model = &mut *self.model.borrow_mut();
                model.removals.insert(key, Removals { number, backlog, ..Removals::default() });
                model.note_peak(number);
            }
            _ => {
                let (key, reader) = held.removals.pop_first().unwrap();
                ok!(tsr_removals_free(reader));
                self.model.borrow_mut().removals.remove(&key);
            }
        }
    }

    /// A system reads only the readers with an even key, so that others stay outside.
    pub(super) fn read_removals(&self, in_system: bool) {
        let model = &mut *self.model.borrow_mut();
        for (key, reader) in &mut model.removals {
            if self.random.percent(70) || in_system && key % 2 == 1 {
                continue;
            }
            let handle = self.holdings.borrow().removals[key];
            for _ in 0..self.random.below(2 * reader.unread.len() + 3) {
                reader.is_simulated |= in_system;
                let expected = match reader.unread.pop_front() {
                    Some(entity) => {
                        if reader.unread.is_empty() {
                            reader.peak = model.contents.owners(reader.number).count();
                        }
                        (TSR_OK, entity)
                    }
                    None if std::mem::take(&mut reader.lost) != 0 => (TSR_ERR_FULL, 0),
                    None => (TSR_DONE, 0),
                };
                assert_eq!(try_get!(tsr_removals_next(handle)), expected);
            }
        }
    }

    fn begin(&self, reader: usize) -> Progress {
        let matches = self.model.borrow().all_matches(reader);
        let owed = matches.iter().map(|&it| (index(it), it)).collect();
        let (allowed, birth_count) =
            (matches.into_iter().collect(), self.model.borrow().birth_count);
        Progress { reader, owed, allowed, last: None, birth_count }
    }

    fn check_visit(&self, progress: &mut Progress, entity: Entity) {
        let model = self.model.borrow();
        assert!(progress.last.replace(index(entity)) < Some(index(entity)), "out of order");
        let terms = &model.readers[&progress.reader].terms;
        let compares = terms.iter().any(|it| it.copies.is_some());
        let was_found = compares && progress.allowed.contains(&entity);
        let is_new = model.births.get(&entity).is_some_and(|&it| it > progress.birth_count);
        assert!(!is_new, "{entity:x} is newer than the loop");
        assert!(model.contents.fits(terms, entity), "{entity:x} does not match");
        assert!(was_found || model.matches(progress.reader, entity), "{entity:x} has no change");
        progress.owed.remove(&index(entity));
        assert_eq!(progress.owed.range(..index(entity)).next(), None, "a match was skipped");
        self.visits.set(self.visits.get() + 1);
    }

    fn meddle(&self, progress: &mut Progress, entity: Entity) {
        while self.random.percent(400 / (self.shape.population.min(400) / 2)) {
            self.edit(entity);
            let model = self.model.borrow();
            progress.owed.retain(|_, it| model.matches(progress.reader, *it));
            progress.allowed.extend(model.all_matches(progress.reader));
        }
    }

    /// An entity that was made anew with the visited one's handle has not been seen.
    fn consume(&self, progress: &Progress, entity: Entity, in_system: bool) {
        let model = &mut *self.model.borrow_mut();
        if model.births.get(&entity).is_none_or(|&it| it <= progress.birth_count) {
            model.consume(progress.reader, entity, in_system);
        }
    }

    fn any_query(&self) -> Option<(usize, *mut tsr_query)> {
        self.random.pick(&self.holdings.borrow().queries.clone().into_iter().collect::<Vec<_>>())
    }

    pub(super) fn run_query(&self) {
        let Some((key, query)) = self.any_query() else { return };
        let (matches, other) = (self.model.borrow().all_matches(key), self.any_entity());
        assert_eq!(matches.len(), get!(tsr_query_count(query)));
        assert_eq!(matches.first().copied().unwrap_or(0), get!(tsr_query_first(query)));
        assert_eq!(matches.contains(&other), try_get!(tsr_query_contains(query, other)).1);
        ok!(tsr_query_refresh(query));
        let (mut cursor, mut progress) = (c!(std::mem::zeroed()), self.begin(key));
        ok!(tsr_query_begin(query, &mut cursor));
        let (by_runs, peeks) = (self.random.percent(50), self.random.percent(20));
        let mut left = self.random.below(4 * matches.len() + 1) + 1;
        // The catalog's sizes are not those of these types, so the values are not read.
        let valued = vec![1; self.value_count(key)];
        while let Some(rows) = match by_runs {
            true => next_run(&mut cursor, &valued),
            false => next_batch(&mut cursor, &valued, |_, _| {}),
        } {
            for (entity, _) in rows {
                self.check_visit(&mut progress, entity);
                self.meddle(&mut progress, entity);
                if !peeks {
                    ok!(tsr_cursor_consume(&cursor, entity));
                    self.consume(&progress, entity, false);
                    self.model.borrow_mut().forget_visits();
                }
                left -= 1;
                if left == 0 {
                    return;
                }
                if c!((*cursor.changes).count) != cursor.seen
                    && c!(tsr_cursor_resume(&mut cursor, entity)) != TSR_OK
                {
                    ok!(tsr_cursor_rewind(&mut cursor, entity));
                    break;
                }
            }
        }
        assert_eq!(progress.owed.first_key_value(), None, "a match was skipped");
    }

    fn value_count(&self, reader: usize) -> usize {
        let terms = &self.model.borrow().readers[&reader].terms;
        terms.iter().filter(|it| it.flags & TSR_TERM_WITHOUT == 0).count()
    }

    fn queue_set(&self, commands: *mut tsr_commands, near: Entity) {
        let entity = if self.random.percent(70) { near } else { self.any_entity() };
        let (number, value) = (self.any_number(), self.any_value());
        ok!(tsr_commands_set(commands, entity, self.types[number].id, value.as_ptr().cast()));
        self.turn.borrow_mut().sets.push((entity, number, value[0]));
    }

    /// Tells the model of the commands that have been applied.
    fn settle(&self) {
        let sets = std::mem::take(&mut self.turn.borrow_mut().sets);
        sets.into_iter().for_each(|(entity, number, to)| self.note_set(entity, number, to, true));
        self.model.borrow_mut().forget_visits();
        self.check_reports();
    }

    fn visit_pass(&self, key: usize, pass: &tsr_pass) {
        let (mut visit, mut progress) = (c!(std::mem::zeroed()), self.begin(key));
        ok!(tsr_visit_begin(&mut visit, pass, 0));
        while c!(tsr_visit_next(&mut visit)) == TSR_OK {
            self.check_visit(&mut progress, visit.entity);
            self.meddle(&mut progress, visit.entity);
            if self.random.percent(20) {
                self.queue_set(pass.commands, visit.entity);
            }
            self.consume(&progress, visit.entity, true);
        }
        assert_eq!(progress.owed.first_key_value(), None, "a match was skipped");
    }

    pub(super) fn update(&self) {
        let quarters = self.random.below(14) as u32;
        ok!(tsr_world_update(self.world, quarters as f32 / 4.0, null_mut()));
        let time = &mut self.model.borrow_mut().contents.time;
        let steps = std::mem::take(&mut self.turn.borrow_mut().fixed_steps);
        assert_eq!(steps, ((*time + quarters) / 4).min(MOST_STEPS));
        *time = (*time + quarters) % 4;
        let mut clock = sized!(tsr_fixed_clock {});
        ok!(tsr_world_fixed_clock(self.world, &mut clock));
        assert_eq!(clock.alpha, *time as f32 / 4.0);
    }

    /// Slices write to their own entities and mark any. Each sees what was unread at the start.
    pub(super) fn run_section(&self) {
        let Some((key, query)) = self.any_query() else { return };
        let (mut terms, mut count, mut visited) = (null(), 0, Vec::new());
        ok!(tsr_query_terms(query, &mut terms, &mut count));
        let (world, expected) = (self.world, self.model.borrow().all_matches(key));
        let section = get!(tsr_world_begin_parallel(world, 3));
        for slice in 0..3 {
            let (mut pass, mut visit) = (c!(std::mem::zeroed()), c!(std::mem::zeroed()));
            ok!(tsr_world_slice(world, section, slice, terms, count, &mut pass));
            ok!(tsr_visit_begin(&mut visit, &pass, 0));
            while c!(tsr_visit_next(&mut visit)) == TSR_OK {
                visited.push(visit.entity);
                let (number, forced) = (self.any_number(), self.random.percent(30));
                if self.status_of(visit.entity, number) == TSR_OK {
                    self.write(visit.entity, number);
                }
                let marked = if self.random.percent(50) { visit.entity } else { self.any_entity() };
                if self.call_mark(marked, number, forced) == TSR_OK {
                    *self.turn.borrow_mut().marks.entry((marked, number)).or_default() |= forced;
                }
                if self.random.percent(20) {
                    self.queue_set(pass.commands, visit.entity);
                }
            }
        }
        assert_eq!((&visited, &*self.heard.borrow()), (&expected, &Vec::new()));
        let applies = self.random.percent(75);
        ok!(tsr_world_end_parallel(world, section, applies, null_mut()));
        for ((entity, number), forced) in std::mem::take(&mut self.turn.borrow_mut().marks) {
            self.model.borrow_mut().mark(entity, number, forced, false);
        }
        if applies {
            visited.iter().for_each(|&it| self.model.borrow_mut().consume(key, it, false));
        } else {
            self.turn.borrow_mut().sets.clear();
        }
        self.settle();
    }
}
