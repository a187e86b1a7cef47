//! Finding the entities that have some components and lack others. Nothing here writes to a world.

mod batch;
mod cache;
mod fill;
mod matcher;
mod offsets;
mod runs;

pub(crate) use batch::{Batch, SPAN_DENSE, SPAN_LIST, SPAN_ROWS, SPAN_RUN};
pub use batch::{Cell, Span};
pub(crate) use cache::{Matches, Queries, Query};
pub use matcher::Term;
pub(crate) use matcher::{MAX_TERMS, Matcher, Order, Progress, TermFlags};
