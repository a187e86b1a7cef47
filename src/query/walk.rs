//! A loop in progress: over kept matches while they hold, and else matching as it goes.

#![allow(unsafe_code, reason = "spans hold raw pointers to their cells")]

use std::mem::MaybeUninit;

use super::batch::{LIST_CELLS, Writer};
use super::{Batch, Cell, Loan, Matcher, Progress, Span, Term};
use super::{SPAN_DENSE, SPAN_LIST, SPAN_RUN};
use crate::base::{Error, Result, require};
use crate::store::{Column, Entity, Store};

/// It belongs to the caller. All zeros is a valid one. Every step is given the same terms.
#[derive(Clone, Copy)]
pub(crate) struct Walk {
    progress: Progress,
    /// Its spans are those that have yet to be handed out.
    loan: Loan,
    /// `Term::only_reader` of its terms, once it has matched any for itself.
    pub(crate) only_reader: Term,
}

impl Walk {
    /// One that matches as it goes.
    #[inline(always)]
    pub(crate) fn new(progress: Progress) -> Self {
        Self { progress, loan: Loan::NONE, only_reader: Term::default() }
    }

    /// The start of a loop in index order.
    #[inline(always)]
    pub(crate) fn begin(store: &Store, loan: Loan) -> Self {
        Self { loan, ..Self::new(Progress::by_index(store)) }
    }

    /// One that has handed out all of a loan, as `Progress::handed_out` says.
    pub(crate) fn handed_out(store: &Store, loan: Loan, began_at: u64, changes: u64) -> Self {
        Self { loan, ..Self::new(Progress::handed_out(store, began_at, changes)) }
    }

    /// For any use but to go on with its kept matches.
    #[inline(always)]
    pub(crate) fn progress(&mut self) -> &mut Progress {
        self.loan = Loan::NONE;
        &mut self.progress
    }

    #[inline(always)]
    pub(crate) fn peek_progress(&self) -> &Progress {
        &self.progress
    }

    #[inline(always)]
    pub(crate) fn is_over(&self, store: &Store) -> bool {
        self.progress.is_over(store)
    }

    /// Whether all that was handed out after `last`, and has yet to be, still holds after the changes
    /// since the count was `seen`. If so, it stays in place until the next change.
    #[inline(always)]
    pub(crate) fn outlasts<'a>(
        &mut self,
        store: &Store,
        terms: impl Fn() -> &'a [Term],
        seen: u64,
        last: Entity,
    ) -> bool {
        let changes = store.latest_changes();
        let is_behind = |index: usize| {
            index == last.index()
                || index < last.index() && !self.progress.follows_array()
                || store.spawn_ticks().is_newer(index, self.progress.began_at)
        };
        let is_as_seen = |column: &Column| column.changed_at() <= seen;
        let is_unchanged = |term: &Term| store.find_column(term.type_id).is_none_or(is_as_seen);
        // An entity that has lacked a required type all along was no match, and is none now.
        let is_ruled_out = |index: usize| {
            let lacks = |it: &Column| is_as_seen(it) && !it.is_live(index);
            terms()
                .iter()
                .any(|it| it.is_required() && store.find_column(it.type_id).is_some_and(lacks))
        };
        let lacks_a_type = || terms().iter().any(|term| term.component().is_none());
        changes.are_specific(seen)
            && !(changes.may_have_new_types(seen) && lacks_a_type())
            && (changes.only_index(seen).is_some_and(|it| is_behind(it) || is_ruled_out(it))
                || terms().iter().all(is_unchanged) && terms().iter().any(|term| term.is_required()))
            // SAFETY: a shrink is not a specific change.
            && unsafe { self.loan.pin() }
    }

    /// Gives up its kept matches, which held when the count was `seen`, and matches as it goes from here.
    ///
    /// # Safety
    /// No copy of the walk is used again, nor are the spans that it has handed out.
    pub(crate) unsafe fn release(&mut self, store: &Store, seen: u64) {
        let loan = std::mem::replace(&mut self.loan, Loan::NONE);
        if store.latest_changes().are_specific(seen) {
            // SAFETY: the caller's promise, and a shrink is not a specific change.
            unsafe { loan.release() }
        }
    }

    /// All that is left of the kept spans, if it has those.
    #[inline(always)]
    pub(crate) fn take_kept(&mut self) -> Option<(*const Span, usize)> {
        self.loan.is_some().then(|| {
            self.progress.position = self.progress.end;
            (self.loan.spans, std::mem::take(&mut self.loan.span_count))
        })
    }

    /// The next spans, of which there may be none.
    ///
    /// # Safety
    /// `scratch` is valid for writes, and the world has not changed since the last step.
    #[inline(always)]
    pub(crate) unsafe fn next_batch(
        &mut self,
        store: &Store,
        terms: &[Term],
        scratch: *mut Batch,
    ) -> Result<(*const Span, usize)> {
        if let Some(spans) = self.take_kept() {
            return Ok(spans);
        }
        // SAFETY: the caller's promise.
        let out = &mut unsafe { Writer::new(scratch) };
        match self.fill(store, terms, out) {
            Ok(()) | Err(Error::Done) => Ok((Batch::spans(scratch), out.span_count)),
            Err(error) => Err(error),
        }
    }

    #[inline(never)]
    fn fill(&mut self, store: &Store, terms: &[Term], out: &mut Writer) -> Result {
        self.only_reader = Term::only_reader(terms);
        Matcher::new(store, terms)?.fill(&mut self.progress, out)
    }

    /// The next span. If that is not a kept one, it lies at the start of `cells`.
    ///
    /// # Safety
    /// The world has not changed since the last step.
    pub(crate) unsafe fn next_span(
        &mut self,
        store: &Store,
        terms: &[Term],
        cells: &mut [MaybeUninit<Cell>],
    ) -> Result<Span> {
        require(cells.len() > terms.len(), Error::InvalidArgument)?;
        if !self.loan.is_some() {
            let mut span = [MaybeUninit::uninit()];
            // SAFETY: both outlive the writer, and the span is written if it has any.
            unsafe {
                let mut out = Writer::over(&raw mut span, cells);
                // Rows can be cut to fit, and a list cannot.
                if cells.len() < LIST_CELLS + terms.len() {
                    out.whole_from = usize::MAX;
                }
                return self.fill(store, terms, &mut out).map(|()| span[0].assume_init());
            }
        }
        require(self.loan.span_count != 0, Error::Done)?;
        let width = 1 + terms.iter().filter(|term| term.has_value()).count();
        // SAFETY: the caller's promise, so the loan's spans are in place and as their shapes say.
        unsafe {
            let span = self.loan.spans.read();
            (self.loan.spans, self.loan.span_count) =
                (self.loan.spans.add(1), self.loan.span_count - 1);
            let last = span.count - 1;
            self.progress.position = 1 + match span.shape {
                SPAN_RUN => span.first as usize + last,
                SPAN_LIST => span.first as usize + usize::from(*span.offsets.add(last)),
                SPAN_DENSE => Entity(*span.entities.add(last)).index(),
                _ => Entity((*span.cells.add(last * width)).entity).index(),
            };
            Ok(span)
        }
    }
}
