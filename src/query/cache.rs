//! Matches that are kept while their components stay unchanged, and the queries that keep them.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use super::{Batch, Matcher, Progress, Span, Term};
use crate::base::{Boxed, Buf, Error, Heap, Result, Shared, Tracked};
use crate::store::Store;

struct KeptBatch {
    batch: Boxed<MaybeUninit<Batch>>,
    span_count: usize,
    /// The loop's position after this batch.
    end: usize,
}

pub(crate) struct Matches {
    terms: Buf<Term>,
    /// Those from `kept_count` up are spare.
    kept: Buf<KeptBatch>,
    kept_count: usize,
    /// The `last_change` for which the kept batches hold.
    kept_at: Option<u64>,
    seen_at: Option<u64>,
}

impl Matches {
    pub(crate) fn new(store: &Store, terms: &[Term]) -> Result<Self> {
        Matcher::new(store, terms)?;
        let (terms, kept) = (Buf::from_slice(store.heap(), terms)?, Buf::new(store.heap()));
        Ok(Self { terms, kept, kept_count: 0, kept_at: None, seen_at: None })
    }

    pub(crate) fn terms(&self) -> &[Term] {
        &self.terms
    }

    /// When a type of the query last changed. Without a required term, any entity could matter.
    fn last_change(&self, store: &Store) -> Option<u64> {
        let typed = self.terms.iter().filter_map(|term| term.component());
        let latest = typed.map(|id| store.column(id).changed_at()).max();
        latest.filter(|_| self.terms.iter().any(|term| term.is_required()))
    }

    /// Keeps the matches if they are the same as at the previous call. In a world that changes
    /// every frame, keeping them would only cost.
    pub(crate) fn refresh(&mut self, store: &Store) {
        let now = self.last_change(store);
        if now.is_some() && now != self.kept_at && now == self.seen_at {
            // Without the memory, loops match as they go.
            self.kept_at = self.match_all(store).ok().and(now);
        }
        self.seen_at = now;
    }

    fn match_all(&mut self, store: &Store) -> Result {
        let matcher = Matcher::new(store, &self.terms)?;
        let mut progress = Progress::by_index(store);
        self.kept_count = 0;
        while !progress.is_over(store) {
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

    pub(crate) fn has_current_matches(&self, store: &Store) -> bool {
        self.kept_at.is_some() && self.kept_at == self.last_change(store)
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

    /// Lists the spans of all the kept batches.
    pub(crate) fn list_spans(&self, spans: &mut Buf<Span>) -> Result {
        spans.clear();
        self.kept[..self.kept_count].iter().try_for_each(|kept| {
            let start = Batch::spans(kept.batch.as_ptr().cast());
            // SAFETY: a kept batch has that many spans.
            spans.extend(unsafe { std::slice::from_raw_parts(start, kept.span_count) })
        })
    }

    /// Frees the batches. No loop reads them again, once it has seen that the world has changed.
    pub(crate) fn shrink(&mut self) {
        self.kept.take();
        (self.kept_count, self.kept_at) = (0, None);
    }
}

/// The host's query. It may outlive its world.
pub(crate) struct Query {
    /// Null once the world has gone.
    world: AtomicPtr<c_void>,
    matches: UnsafeCell<Matches>,
    /// The host may free it on one thread while its world shrinks on another.
    is_shrinking: AtomicBool,
}

impl Query {
    pub(crate) fn world(&self) -> Result<*mut c_void> {
        Some(self.world.load(Ordering::Acquire)).filter(|it| !it.is_null()).ok_or(Error::Stale)
    }

    /// Callers that have the world to read may read this, and one that has the query to itself too
    /// may change it.
    pub(crate) fn matches(&self) -> *mut Matches {
        self.matches.get()
    }

    /// # Safety
    /// The caller has the query or its world to itself.
    pub(crate) unsafe fn shrink(&self) {
        if !self.is_shrinking.swap(true, Ordering::Acquire) {
            // SAFETY: the caller's promise rules out every other use but this one.
            unsafe { (*self.matches()).shrink() };
            self.is_shrinking.store(false, Ordering::Release);
        }
    }
}

/// A world's queries.
pub(crate) struct Queries(Tracked<Query>);

impl Queries {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self(Tracked::new(heap))
    }

    pub(crate) fn add(&mut self, store: &Store, terms: &[Term]) -> Result<Shared<Query>> {
        let (world, matches) = (store.handle().into(), Matches::new(store, terms)?.into());
        self.0.add(Query { world, matches, is_shrinking: false.into() })
    }

    pub(crate) fn shrink(&mut self) {
        self.0.shrink();
        // SAFETY: this is part of the world, and exclusive.
        self.0.all().iter().for_each(|query| unsafe { query.shrink() });
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        self.0.all().iter().for_each(|it| it.world.store(std::ptr::null_mut(), Ordering::Release));
    }
}
