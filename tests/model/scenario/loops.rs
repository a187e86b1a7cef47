//! Loops whose bodies change the world, and the order of packed types.

use std::ffi::c_void;
use std::ptr::null_mut;

use tessera::ffi::*;

use super::Scenario;
use super::callbacks::less;
use super::types::{Number, user_data};
use crate::catalog::kind;
use crate::rows::{Row, next_batch, next_run};

impl Scenario {
    pub(super) fn any_terms(&self) -> Vec<tsr_term> {
        let flag = |flag, chance| if self.random.percent(chance) { flag } else { 0 };
        let term = |position| {
            let roles = [0, 0, TSR_TERM_OPTIONAL, TSR_TERM_WITHOUT];
            let role =
                flag(self.random.pick(&roles).unwrap(), if position == 0 { 10 } else { 100 });
            let flags = role | flag(TSR_TERM_NO_VALUE, 10) | flag(TSR_TERM_INCLUDE_DISABLED, 20);
            tsr_term { type_id: self.id(self.used_type()), flags }
        };
        (0..=self.random.below(3)).map(term).collect()
    }

    pub(super) fn show_terms(&self, terms: &[tsr_term]) -> Vec<(Number, u32)> {
        terms.iter().map(|term| (self.number_of(term.type_id), term.flags)).collect()
    }

    pub(super) fn valued(&self, terms: &[tsr_term]) -> Vec<Number> {
        let has_value = |term: &&tsr_term| term.flags & (TSR_TERM_WITHOUT | TSR_TERM_NO_VALUE) == 0;
        terms.iter().filter(has_value).map(|term| self.number_of(term.type_id)).collect()
    }

    pub(super) fn can_lead(&self, term: &tsr_term) -> bool {
        let required = term.flags & (TSR_TERM_WITHOUT | TSR_TERM_OPTIONAL) == 0;
        required && kind(self.number_of(term.type_id)).is_packed()
    }

    /// Traces a visit. A long loop meddles a few times only, so that long batches occur as well.
    pub(super) fn visit(&self, entity: tsr_entity, valued: &[Number], values: &[*mut c_void]) {
        let read =
            |(&number, &at): (_, &*mut c_void)| (!at.is_null()).then(|| self.read(number, at));
        let seen: Vec<_> = valued.iter().zip(values).map(read).collect();
        self.note(format!("visit {entity:x} {seen:x?}"));
        self.meddle(
            self.plan.shape.meddling.min(1 + 300 / (1 + self.entity_count())),
            Some(entity),
        );
    }

    /// Visits rows until the world changes, and then gives the last entity visited.
    pub(super) fn visit_rows(
        &self,
        rows: Vec<Row>,
        valued: &[Number],
        changes: *const tsr_changes,
        body: &impl Fn(tsr_entity),
    ) -> Option<tsr_entity> {
        let seen = c!((*changes).count);
        let changed = |(entity, values): &Row| {
            for (&number, &value) in valued.iter().zip(values).filter(|it| !it.1.is_null()) {
                assert_eq!(value, get!(tsr_world_get(self.world, *entity, self.id(number))));
            }
            self.visit(*entity, valued, values);
            body(*entity);
            c!((*changes).count) != seen
        };
        rows.into_iter().find(changed).map(|row| row.0)
    }

    pub(super) fn visit_all(
        &self,
        cursor: &mut tsr_cursor,
        batches: bool,
        valued: &[Number],
        body: &impl Fn(u64),
    ) {
        while let Some(rows) = match batches {
            true => next_batch(cursor, valued, |_, _| ()),
            false => next_run(cursor, valued),
        } {
            if let Some(last) = self.visit_rows(rows, valued, cursor.changes, body) {
                ok!(tsr_cursor_rewind(cursor, last));
            }
        }
    }

    pub(super) fn run_loop(&self) {
        match self.random.percent(50) {
            true => self.loop_over(&self.any_terms()),
            false => self.loop_over_a_query(),
        }
    }

    fn loop_over(&self, terms: &[tsr_term]) {
        let (world, mut cursor) = (self.world, c!(std::mem::zeroed()));
        let lead = terms.iter().find(|term| self.can_lead(term) && self.random.percent(60));
        let order = lead.map_or(TSR_NO_TYPE, |term| term.type_id);
        if lead.is_some() && call!(self, tsr_world_pin(world, order)) != TSR_OK {
            return;
        }
        self.note(format!("loop {:x?}", self.show_terms(terms)));
        ok!(tsr_cursor_begin_ordered(&mut cursor, world, terms.as_ptr(), terms.len(), order));
        self.nested(|| {
            self.visit_all(&mut cursor, self.random.percent(70), &self.valued(terms), &|_| ())
        });
        if lead.is_some() {
            assert_eq!(call!(self, tsr_world_unpin(world, order)), TSR_OK);
        }
    }

    fn loop_over_a_query(&self) {
        if self.holdings.borrow().queries.len() < 4 {
            let (terms, mut made) = (self.any_terms(), null_mut());
            let status =
                call!(self, tsr_query_new(self.world, terms.as_ptr(), terms.len(), &mut made));
            if status != TSR_OK {
                return;
            }
            self.holdings.borrow_mut().queries.push((made, terms));
        }
        let (query, terms) = self.random.pick(&self.holdings.borrow().queries).unwrap();
        // A query keeps its matches once it has found them unchanged. The second loop shows
        // whether it notices the change in between.
        for refreshes in [1 + self.random.below(3), 1] {
            for _ in 0..refreshes {
                call!(self, tsr_query_refresh(query));
            }
            let (count, mut cursor): (usize, _) =
                (get!(tsr_query_count(query)), c!(std::mem::zeroed()));
            self.note(format!("query {:x?} has {count}", self.show_terms(&terms)));
            ok!(tsr_query_begin(query, &mut cursor));
            let last = std::cell::Cell::new(None);
            self.nested(|| {
                self.visit_all(&mut cursor, self.random.percent(70), &self.valued(&terms), &|it| {
                    last.set(Some(it))
                })
            });
            self.meddle(80, last.get());
        }
    }

    pub(super) fn reorder(&self) {
        let mut numbers = self.used.borrow().clone();
        numbers.retain(|&number| kind(number).is_packed() && self.random.percent(60));
        numbers.truncate(3);
        let (world, ids) = (self.world, self.ids(&numbers));
        let (Some(&number), Some(&id)) = (numbers.first(), ids.first()) else { return };
        match self.random.below(5) {
            0 => call!(self, tsr_world_mark_dirty(world, id), number),
            1 | 2 => call!(self, tsr_world_sort(world, id, Some(less), user_data(number)), number),
            _ => call!(self, tsr_world_arrange(world, ids.as_ptr(), ids.len()), numbers),
        };
        if self.depth.get() < 3 {
            let term = |&type_id| tsr_term { type_id, flags: 0 };
            self.loop_over(&ids.iter().map(term).collect::<Vec<_>>());
        }
    }
}
