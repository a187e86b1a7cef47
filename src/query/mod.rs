//! Finding the entities that have some components and lack others. Nothing here changes a world.

mod batch;
mod cache;
mod fill;
mod kept;
mod matcher;
mod offsets;
mod queries;
mod runs;
mod tree;
mod walk;

pub(crate) use batch::{Batch, SPAN_DENSE, SPAN_LIST, SPAN_ROWS, SPAN_RUN};
pub use batch::{Cell, Span};
pub(crate) use cache::{Cache, Keep, Loan};
pub use matcher::Term;
pub(crate) use matcher::{MAX_TERMS, Matcher, Order, Progress, TermFlags};
pub(crate) use queries::{Queries, Query};
pub(crate) use tree::Rows;
pub(crate) use walk::Walk;
