//! Parents and children.

use super::boundary::{change, inspect, inspect_into};
use super::pointers::{put, put_all};
use super::{TSR_NULL_ENTITY, tsr_entity, tsr_status, tsr_world};
use crate::edit::State;
use crate::store::{Entity, Store};

/// Makes `child` a child of `parent`, ahead of its child `before`, or last if `before` is null.
/// A null `parent` leaves `child` without one. Destroying a parent destroys its children.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_parent(
    world: *mut tsr_world,
    child: tsr_entity,
    parent: tsr_entity,
    before: tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        change(world, |world| {
            world.set_parent(Entity(child), Entity(parent).optional(), Entity(before).optional())
        })
    }
}

/// # Safety
/// As for `inspect_into`.
unsafe fn follow(
    world: *const tsr_world,
    entity: tsr_entity,
    out: *mut tsr_entity,
    link: fn(&Store, Entity) -> Option<Entity>,
) -> tsr_status {
    let find = |state: &State| {
        state.entities().check(Entity(entity))?;
        Ok(link(state, Entity(entity)).unwrap_or_default().0)
    };
    // SAFETY: the caller's promise.
    unsafe { inspect_into(world, out, find) }
}

/// Gets an entity's parent, or the null entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_parent(
    world: *const tsr_world,
    entity: tsr_entity,
    parent: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { follow(world, entity, parent, Store::parent_of) }
}

/// Gets an entity's first child, or the null entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_first_child(
    world: *const tsr_world,
    entity: tsr_entity,
    child: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { follow(world, entity, child, Store::first_child_of) }
}

/// Gets the next child of an entity's parent, or the null entity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_next_sibling(
    world: *const tsr_world,
    entity: tsr_entity,
    sibling: *mut tsr_entity,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { follow(world, entity, sibling, Store::next_sibling_of) }
}

/// Lists an entity's children in order: writes the first `capacity`, and counts them all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_children(
    world: *const tsr_world,
    entity: tsr_entity,
    children: *mut tsr_entity,
    capacity: usize,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(count, 0);
        inspect(world, |state| {
            state.entities().check(Entity(entity))?;
            let first = state.first_child_of(Entity(entity));
            put_all(
                std::iter::successors(first, |&child| state.next_sibling_of(child)),
                children.cast(),
                capacity,
                count,
            )
        })
    }
}

/// Lists `root` and its descendants in the same way, depth first and each before its children.
/// A null `root` lists every entity that has a parent or a child, tree by tree.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_parents_first(
    world: *const tsr_world,
    root: tsr_entity,
    entities: *mut tsr_entity,
    capacity: usize,
    count: *mut usize,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe {
        put(count, 0);
        inspect(world, |state| {
            if root == TSR_NULL_ENTITY {
                return put_all(state.forest(), entities.cast(), capacity, count);
            }
            state.entities().check(Entity(root))?;
            put_all(state.subtree(Entity(root)), entities.cast(), capacity, count)
        })
    }
}

/// Activates or deactivates an entity. Loops skip one that is deactivated, and its descendants.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_set_active(
    world: *mut tsr_world,
    entity: tsr_entity,
    active: bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { change(world, |world| world.set_active(Entity(entity), active)) }
}

/// # Safety
/// As for `inspect_into`.
unsafe fn lacks(
    world: *const tsr_world,
    entity: Entity,
    out: *mut bool,
    flag: fn(&Store, usize) -> bool,
) -> tsr_status {
    // SAFETY: the caller's promise.
    unsafe {
        inspect_into(world, out, |state| {
            state.entities().check(entity).map(|()| !flag(state, entity.index()))
        })
    }
}

/// Says whether neither the entity nor any of its ancestors is deactivated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_is_active(
    world: *const tsr_world,
    entity: tsr_entity,
    active: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { lacks(world, Entity(entity), active, Store::is_inactive) }
}

/// Says whether the entity itself is not deactivated, whatever its ancestors are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tsr_world_is_active_self(
    world: *const tsr_world,
    entity: tsr_entity,
    active: *mut bool,
) -> tsr_status {
    // SAFETY: the caller keeps the header's conventions.
    unsafe { lacks(world, Entity(entity), active, Store::is_deactivated) }
}
