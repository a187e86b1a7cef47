//! Finding the entities that have some components and lack others. Nothing here changes a world.

mod batch;
mod block_spans;
mod block_writer;
mod blocks;
mod cache;
mod fill;
mod kept;
mod keys;
mod late_rows;
mod matcher;
mod matches;
mod offsets;
mod progress;
mod rows;
mod runs;
mod since;
mod splice;
mod tree;
mod walk;

pub(crate) use batch::{Batch, SPAN_DENSE, SPAN_LIST, SPAN_ROWS, SPAN_RUN};
pub use batch::{Cell, Span};
pub(crate) use cache::{Cache, Keep};
pub(crate) use matcher::Matcher;
pub(crate) use matches::Loan;
pub use matches::MatchesView;
pub(crate) use progress::{Order, Progress};
pub(crate) use tree::Rows;
pub(crate) use walk::Walk;

pub use crate::store::Term;
pub(crate) use crate::store::{MAX_TERMS, Query, TermFlags};
