//! Running a loop the way that the header says: step, visit, and rewind after a change.

use tessera::ffi::*;

use super::Subject;
use crate::rows::{Row, matches, next_batch, next_run};
use crate::script::{Event, Loop, Reply};

impl Subject {
    pub(super) fn living(&self) -> Vec<tsr_entity> {
        matches(self.world.get(), &[])
    }

    fn next_batch(&self, cursor: &mut tsr_cursor, valued: &[tsr_type]) -> Option<Vec<Row>> {
        next_batch(cursor, valued, |spans, kept| {
            if kept {
                self.reach("a kept batch".into());
            }
            spans.iter().for_each(|span| self.reach(format!("span shape {}", span.shape)));
        })
    }

    fn begin(&self, plan: &Loop, terms: &[tsr_term], cursor: &mut tsr_cursor) -> tsr_status {
        let (world, start, count) = (self.world.get(), terms.as_ptr(), terms.len());
        if !plan.cached {
            let order = plan.order.unwrap_or(TSR_NO_TYPE);
            return c!(tsr_cursor_begin_ordered(cursor, world, start, count, order));
        }
        let mut holdings = self.holdings.borrow_mut();
        if !holdings.queries.contains_key(&plan.terms) {
            let make = || try_get!(tsr_query_new(world, start, count));
            let made = match self.profile.shortage {
                super::Shortage::Sweep => {
                    self.host.refuse_each(make, |made| assert_eq!(made.0, TSR_ERR_OUT_OF_MEMORY))
                }
                _ => make(),
            };
            let (TSR_OK, query) = made else { return made.0 };
            holdings.queries.insert(plan.terms.clone(), query);
        }
        let query = holdings.queries[&plan.terms];
        ok!(tsr_query_refresh(query));
        ok!(tsr_query_begin(query, cursor));
        assert_eq!(try_get!(tsr_query_count(query)), try_get!(tsr_cursor_count(cursor)));
        TSR_OK
    }

    pub(super) fn run_loop(&self, plan: &Loop, reply: &mut Reply) -> tsr_status {
        let term = |&(type_id, flags): &_| tsr_term { type_id, flags };
        let terms: Vec<_> = plan.terms.iter().map(term).collect();
        let mut whole = c!(std::mem::zeroed());
        let status = self.begin(plan, &terms, &mut whole);
        if status != TSR_OK {
            return status;
        }
        reply.count = get!(tsr_cursor_count(&whole));
        reply.earlier = plan.order.map(|id| self.owners(id)).unwrap_or_default();
        let mut visits_left = plan.most_visits;
        // A long loop meddles a few times only, so that long batches occur as well.
        let meddling = self.profile.meddling.min(1 + 500 / (1 + reply.count));
        let meddling = if plan.quiet { 0 } else { meddling };
        for part in 0..plan.slices {
            let mut cursor = tsr_cursor { ..whole };
            if plan.slices > 1 {
                ok!(tsr_cursor_slice(&mut cursor, part, plan.slices));
            }
            self.visit_all(plan, &mut cursor, meddling, &mut visits_left);
        }
        TSR_OK
    }

    fn visit_all(&self, plan: &Loop, cursor: &mut tsr_cursor, meddling: usize, left: &mut usize) {
        let has_value = |term: &&(_, u32)| term.1 & (TSR_TERM_WITHOUT | TSR_TERM_NO_VALUE) == 0;
        let valued: Vec<_> = plan.terms.iter().filter(has_value).map(|term| term.0).collect();
        loop {
            let rows = match plan.batches {
                true => self.next_batch(cursor, &valued),
                false => next_run(cursor, &valued),
            };
            let Some(rows) = rows else { return };
            assert!(!rows.is_empty());
            for (entity, values) in rows {
                let Some(fewer) = left.checked_sub(1) else { return };
                *left = fewer;
                let found = valued.iter().zip(values).filter(|(_, value)| !value.is_null());
                let see = |(&id, value)| {
                    assert_eq!(try_get!(tsr_world_get(self.world.get(), entity, id)), (0, value));
                    self.see(id, value)
                };
                self.react(Event::Visit(entity), found.map(see).collect(), meddling);
                if c!((*cursor.changes).count) != cursor.seen {
                    self.reach(format!("a rewind, ordered: {}", plan.order.is_some()));
                    ok!(tsr_cursor_rewind(cursor, entity));
                    break;
                }
            }
        }
    }
}
