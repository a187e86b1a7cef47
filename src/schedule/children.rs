//! Which child types stand in for a system's terms.

use crate::base::{Error, Result, Table, require};
use crate::edit::State;
use crate::query::Term;
use crate::schema::Relative;
use crate::store::TypeId;

/// The most combinations of types that one pass goes through.
const MAX_COMBINATIONS: usize = 1 << 16;

/// What a default system is listed under.
pub(super) fn default_key(id: TypeId, phase: u32) -> u64 {
    u64::from(id) << 8 | u64::from(phase)
}

#[derive(Clone, Copy)]
pub(super) struct Children<'a> {
    state: &'a State,
    /// The slot of each default system, by `default_key`.
    defaults: &'a Table<u32>,
}

impl<'a> Children<'a> {
    #[inline(always)]
    pub(super) fn new(state: &'a State, defaults: &'a Table<u32>) -> Self {
        Self { state, defaults }
    }

    /// Whether `child`, or a type between the two, has a default system in place of `base`'s.
    fn overrides(self, base: TypeId, child: TypeId, phase: u32) -> bool {
        let inheritance = self.state.schema().inheritance();
        inheritance.with_ancestors(child).any(|nearer| {
            self.defaults.get(default_key(nearer.to, phase)).is_some()
                && inheritance.descends_from(nearer.to, base)
        })
    }

    /// The descendants that have components and stand in for a term's type.
    #[inline]
    fn stand_ins(self, term: Term, phase: u32) -> impl Iterator<Item = Relative> {
        self.state
            .schema()
            .inheritance()
            .descendants(term.type_id)
            .filter(move |it| self.stands_in(it.to, term, phase))
    }

    #[inline]
    fn stands_in(self, child: TypeId, term: Term, phase: u32) -> bool {
        term.is_required()
            && self.state.column(child).len() != 0
            && (phase == 0 || !self.overrides(term.type_id, child, phase))
    }

    /// The stand-in that was registered next after `current`, which may be the term's own type.
    pub(super) fn next_stand_in(self, term: Term, phase: u32, current: TypeId) -> Option<Relative> {
        if self.state.ranks_follow_ids() {
            let after = if current == term.type_id { 0 } else { current };
            let mut later =
                self.state.schema().inheritance().descendants_after(term.type_id, after);
            return later.find(|it| self.stands_in(it.to, term, phase));
        }
        let rank = |id| (id != term.type_id).then(|| self.state.column(id).rank());
        self.stand_ins(term, phase)
            .filter(|it| rank(it.to) > rank(current))
            .min_by_key(|it| rank(it.to))
    }

    #[inline]
    pub(super) fn exist(self, terms: &[Term], phase: u32) -> bool {
        !self.state.schema().inheritance().is_empty()
            && terms.iter().any(|&term| self.stand_ins(term, phase).next().is_some())
    }

    /// Whether the term requires a type that no entity has in any form.
    #[inline]
    pub(super) fn lacks(self, term: Term, phase: u32) -> bool {
        term.is_required()
            && term.component().is_none_or(|id| self.state.column(id).len() == 0)
            && !self.exist(&[term], phase)
    }

    pub(super) fn check_combinations(self, terms: &[Term], phase: u32) -> Result {
        let choices = terms.iter().map(|&term| 1 + self.stand_ins(term, phase).count());
        require(choices.fold(1, usize::saturating_mul) <= MAX_COMBINATIONS, Error::Limit)
    }
}
