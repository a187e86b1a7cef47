//! Finding the entities that have some components and lack others. Nothing here changes a world.

mod batch;
mod cache;
mod fill;
mod kept;
mod matcher;
mod offsets;
mod progress;
mod queries;
mod runs;
mod since;
mod splice;
mod term;
mod tree;
mod walk;

pub(crate) use batch::{Batch, SPAN_DENSE, SPAN_LIST, SPAN_ROWS, SPAN_RUN};
pub use batch::{Cell, Span};
pub(crate) use cache::{Cache, Keep, Loan};
pub(crate) use matcher::Matcher;
pub(crate) use progress::{Order, Progress};
pub(crate) use queries::{Queries, Query};
pub use term::Term;
pub(crate) use term::{MAX_TERMS, TermFlags};
pub(crate) use tree::Rows;
pub(crate) use walk::Walk;
