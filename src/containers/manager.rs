//! The lab's face of a world: entities named by index, and a fixed list of pooled types.

use crate::base::{Error, Heap, Result, ValueOps, Why, require};
use crate::edit::State;
use crate::schema::{Hooks, Provider, TypeSpec};
use crate::store::{Entity, Layout, Store, TypeId};

pub(crate) fn new_manager(
    heap: &Heap,
    types: impl Iterator<Item = Result<ValueOps>>,
) -> Result<State> {
    let mut state = State::new(Store::new(heap, 1, true)?);
    for ops in types {
        let provider =
            Provider { register_in: None, key: 0, module: 0, ops: ops?, hooks: Hooks::default() };
        let spec = TypeSpec {
            name: &[],
            spelling: &[],
            mangled: &[],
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
    // Narrowed first, so that a later check of the entity is seen to be this one.
    u32::try_from(id).ok().and_then(|index| state.entities().at(index as usize)).ok_or(Error::Stale)
}

/// The id of the type at a position in the manager's list.
#[inline(always)]
pub(crate) fn manager_type(state: &State, position: usize) -> Result<TypeId> {
    require(position < state.type_count(), Error::UnknownType)?;
    Ok(1 + position as TypeId)
}
