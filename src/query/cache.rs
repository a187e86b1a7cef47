//! A reusable query, which keeps its matches while its components stay unchanged.

use std::mem::MaybeUninit;

use super::{Batch, Matcher, Progress, Span, Term};
use crate::error::{Error, Result};
use crate::memory::{Boxed, Buf, Shared};
use crate::world::{LINKS, State, Watch};

struct KeptBatch {
    batch: Boxed<MaybeUninit<Batch>>,
    span_count: usize,
    /// The loop's position after this batch.
    end: usize,
}

pub(crate) struct Query {
    pub(crate) world: Shared<Watch>,
    terms: Buf<Term>,
    /// Those from `kept_count` up are spare.
    kept: Buf<KeptBatch>,
    kept_count: usize,
    /// The `last_change` for which the kept batches hold.
    kept_at: Option<u64>,
    seen_at: Option<u64>,
}

impl Query {
    pub(crate) fn new(state: &mut State, terms: &[Term]) -> Result<Self> {
        Matcher::new(state, terms)?;
        let (terms, kept) = (Buf::from_slice(state.heap(), terms)?, Buf::new(state.heap()));
        let world = state.watch_world()?;
        Ok(Self { world, terms, kept, kept_count: 0, kept_at: None, seen_at: None })
    }

    pub(crate) fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// When a type of the query last changed. Without a required term, any entity could matter.
    fn last_change(&self, state: &State) -> Option<u64> {
        let typed = self.terms.iter().filter(|term| term.type_id != LINKS);
        let latest = typed.map(|term| state.storage(term.type_id).changed_at).max();
        latest.filter(|_| self.terms.iter().any(|term| term.is_required()))
    }

    /// Keeps the matches if they are the same as at the previous call. In a world that changes
    /// every frame, keeping them would only cost.
    pub(crate) fn refresh(&mut self, state: &State) {
        let now = self.last_change(state);
        if now.is_some() && now != self.kept_at && now == self.seen_at {
            // Without the memory, loops match as they go.
            self.kept_at = self.match_all(state).ok().and(now);
        }
        self.seen_at = now;
    }

    fn match_all(&mut self, state: &State) -> Result {
        let matcher = Matcher::new(state, &self.terms)?;
        let mut progress = Progress::begin(state, &self.terms, LINKS)?;
        self.kept_count = 0;
        while !progress.is_over(state) {
            if self.kept_count == self.kept.len() {
                let batch = Boxed::new(self.kept.heap(), MaybeUninit::uninit())?;
                self.kept.push(KeptBatch { batch, span_count: 0, end: 0 })?;
            }
            let kept = &mut self.kept[self.kept_count];
            // SAFETY: the box is room for a batch, and stays where it is.
            match unsafe { matcher.next_batch(&mut progress, kept.batch.as_ptr().cast()) } {
                Ok(span_count) => (kept.span_count, kept.end) = (span_count, progress.position),
                Err(Error::Done) => break,
                Err(error) => return Err(error),
            }
            self.kept_count += 1;
        }
        self.kept.truncate(self.kept_count + 1);
        Ok(())
    }

    pub(crate) fn has_current_matches(&self, state: &State) -> bool {
        self.kept_at.is_some() && self.kept_at == self.last_change(state)
    }

    /// The spans of the `number`th kept batch, for a loop that has had all those before it and
    /// has seen no change.
    pub(crate) fn kept_batch(
        &self,
        number: usize,
        progress: &mut Progress,
    ) -> Result<(*const Span, usize)> {
        let kept = self.kept[..self.kept_count].get(number);
        progress.position = kept.map_or(progress.end, |kept| kept.end);
        kept.map(|kept| (Batch::spans(kept.batch.as_ptr().cast()), kept.span_count))
            .ok_or(Error::Done)
    }
}
