//! The lab's face of a world: entities named by index, and a fixed list of pooled types.

use std::ffi::c_void;

use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, Why, require};
use crate::memory::Heap;
use crate::storage::Layout;
use crate::value::{CopyFn, ValueOps};
use crate::world::{CopyPlan, Hooks, LINKS, Provider, Settings, State, TypeSpec};

pub(crate) fn new_manager(
    heap: &Heap,
    types: impl Iterator<Item = Result<ValueOps>>,
) -> Result<State> {
    let mut state = State::new(heap, Settings { counting: true, ..Settings::default() })?;
    for ops in types {
        let provider = Provider { key: 0, module: 0, ops: ops?, hooks: Hooks::default() };
        let spec = TypeSpec {
            name: &[],
            spelling: &[],
            local: false,
            layout: Layout::Ticketed,
            transient: false,
            persistent: false,
            provider,
        };
        state.register_type(&spec, &mut Why::new())?;
    }
    Ok(state)
}

#[inline(always)]
pub(crate) fn manager_entity(state: &State, id: usize) -> Result<Entity> {
    state.entities().at(id).ok_or(Error::Stale)
}

/// The id of the type at a position in the manager's list.
#[inline(always)]
pub(crate) fn manager_type(state: &State, position: usize) -> Result<TypeId> {
    require(position < state.contents.storages.len() - 1, Error::UnknownType)?;
    Ok(LINKS + 1 + position as TypeId)
}

/// A manager with the same ids and tickets, and the plan that fills it with copies. `copy_at` may
/// give a stand-in for the callback of the type at a position.
///
/// # Safety
/// Each stand-in copies its type. Neither manager changes until the plan has been carried out.
pub(crate) unsafe fn duplicate_manager(
    source: &State,
    copy_at: impl Fn(usize) -> Option<CopyFn>,
    user: *mut c_void,
) -> Result<(State, CopyPlan)> {
    require(source.is_settled(), Error::Busy)?;
    let mut twin = new_manager(source.heap(), source.type_ids().map(|id| Ok(source.info(id).ops)))?;
    twin.contents.mirror(&source.contents)?;
    twin.publish();
    let mut plan = CopyPlan::new(source.heap());
    for (position, id) in source.type_ids().enumerate() {
        let ops = source.info(id).ops.copying_with(copy_at(position), user);
        // SAFETY: just mirrored; the rest is the caller's promise.
        unsafe { plan.add_type(&twin.contents, &source.contents, id, ops) }?;
    }
    Ok((twin, plan))
}
