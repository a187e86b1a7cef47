//! The host's queries: terms that have been checked, and that know when their world has gone.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::Term;
use crate::base::{Buf, Error, Heap, Result, Shared, Tracked};
use crate::store::{QueryView, ReaderId, Store, Subscription};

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

/// A world's queries.
pub(crate) struct Queries(Tracked<Query>);

impl Queries {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self(Tracked::new(heap))
    }

    pub(crate) fn add(
        &mut self,
        store: &Store,
        terms: Buf<Term>,
        subscription: Option<Subscription>,
    ) -> Result<Shared<Query>> {
        self.0.add(Query {
            view: store.query_view(terms.iter().map(|term| term.type_id)).into(),
            world: store.handle().into(),
            terms,
            subscription,
        })
    }

    pub(crate) fn shrink(&mut self) {
        self.0.shrink();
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
