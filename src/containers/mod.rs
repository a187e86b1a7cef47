//! Containers that stand without a world, or put another face on one.

mod manager;
mod pool;
mod registry;

pub(crate) use manager::{manager_entity, manager_type, new_manager};
pub(crate) use pool::Pool;
pub(crate) use registry::Registry;
