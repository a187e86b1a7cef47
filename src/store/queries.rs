//! The host's queries: terms that have been checked, with a view that the store keeps up to date.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{QueryView, ReaderId, Store, Subscription, Term, Validity, invariant};
use crate::base::{Buf, Error, Heap, Result, Shared, Tracked};

/// So many queries that the host has freed may wait to be reused.
const REUSED: usize = 16;

/// A reader of removals is one too, whose only term names it.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Query {
    view: Cell<QueryView>,
    /// Null once the world has gone.
    world: AtomicPtr<c_void>,
    terms: Buf<Term>,
    /// There if it has readers.
    subscription: Option<Subscription>,
}

impl Query {
    #[inline(always)]
    pub(crate) fn world(&self) -> Result<*mut c_void> {
        Some(self.world.load(Ordering::Acquire)).filter(|it| !it.is_null()).ok_or(Error::Stale)
    }

    #[inline(always)]
    pub(crate) fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub(crate) fn reader_of_removals(&self) -> ReaderId {
        self.terms.first().map_or(0, |term| term.reader())
    }

    /// Lets its readers go, and says whether it had any.
    pub(crate) fn close(&self) -> bool {
        self.subscription.as_ref().inspect(|it| it.close()).is_some()
    }
}

pub(super) struct Queries(Tracked<Query>);

impl Queries {
    pub(super) fn new(heap: &Heap) -> Self {
        Self(Tracked::new(heap))
    }

    pub(super) fn shrink(&mut self) {
        self.0.shrink();
    }
}

impl Store {
    pub(crate) fn add_query(
        &mut self,
        terms: Buf<Term>,
        subscription: Option<Subscription>,
    ) -> Result<Shared<Query>> {
        let (view, world) = (self.query_view(&terms).into(), self.handle.into());
        self.queries.0.make_room_for(REUSED)?;
        self.queries.0.add(Query { view, world, terms, subscription })
    }

    /// A query on these terms, which have been checked, that the host has freed of late. So one that is
    /// made for a single loop seldom allocates.
    #[inline]
    pub(crate) fn reuse_query(&self, terms: &[Term]) -> Option<Shared<Query>> {
        let fits = |it: &&Shared<Query>| {
            Term::are_same(&it.terms, terms) && it.subscription.is_none() && it.is_unique()
        };
        self.queries.0.all().iter().rev().take(REUSED).find(fits).cloned()
    }

    /// Renews the views of the chosen queries. What they point at grows by a part of its size, and
    /// so seldom moves.
    pub(super) fn publish_queries(&mut self, is_chosen: impl Fn(&[Term]) -> bool) {
        for query in self.queries.0.all().iter().filter(|it| is_chosen(&it.terms)) {
            query.view.set(self.query_view(&query.terms));
        }
    }

    pub(super) fn validate_queries(&self) -> Validity {
        let is_current = |query: &Shared<Query>| query.view.get() == self.query_view(&query.terms);
        invariant(self.queries.0.all().iter().all(is_current), "a query's view is current")
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        for query in self.0.all() {
            query.view.set(QueryView::GONE);
            query.world.store(std::ptr::null_mut(), Ordering::Release);
        }
    }
}
