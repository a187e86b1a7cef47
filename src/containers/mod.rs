//! Containers that stand without a world.

mod manager;
mod pool;
mod registry;
mod rows;

pub(crate) use manager::Manager;
pub(crate) use pool::Pool;
pub(crate) use registry::Registry;
