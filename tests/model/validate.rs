//! What must hold of any world between two calls.

use std::collections::BTreeMap;

use tessera::ffi::*;

use crate::rows::{listed, matches};

const EVERYTHING: tsr_term =
    tsr_term { type_id: TSR_NO_TYPE, flags: TSR_TERM_WITHOUT | TSR_TERM_INCLUDE_INACTIVE };

/// Runs after every step of a scenario and every tenth of the oracle's runs, on the linked library
/// only. No callback is running, but in the oracle's runs reservations and pins may be open.
pub fn validate(world: *mut tsr_world) {
    let mut error: tsr_error = c!(std::mem::zeroed());
    let status = c!(tsr_world_validate(world, &mut error));
    assert_eq!(status, TSR_OK, "{:?}", c!(std::ffi::CStr::from_ptr(error.message.as_ptr())));
    let living = matches(world, &[EVERYTHING]);
    assert_eq!(living.len(), get!(tsr_world_entity_count(world)));
    assert!(living.is_sorted_by(|&a, &b| (a as u32) < b as u32), "not in order of index");
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for &entity in &living {
        assert_eq!(entity, get!(tsr_world_handle(world, entity as u32)));
        for id in listed(|to, room, n| c!(tsr_world_component_types(world, entity, to, room, n))) {
            owners.entry(id).or_default().push(entity);
        }
    }
    for id in listed(|to, room, count| c!(tsr_world_types(world, to, room, count))) {
        validate_type(world, id, &owners.remove(&id).unwrap_or_default());
    }
    assert!(owners.is_empty(), "components of types that the world does not list");
    validate_links(world, &living);
}

/// Every way of listing a type's components gives the entities that say they have it.
fn validate_type(world: *mut tsr_world, id: tsr_type, owners: &[tsr_entity]) {
    let term = |flags| [EVERYTHING, tsr_term { type_id: id, flags: flags | TSR_TERM_NO_VALUE }];
    assert_eq!(owners.len(), get!(tsr_world_component_count(world, id)), "type {id}");
    assert_eq!(owners, matches(world, &term(TSR_TERM_INCLUDE_DISABLED)), "type {id}");
    let is_enabled = |&entity: &_| get!(tsr_world_is_enabled(world, entity, id));
    let enabled: Vec<_> = owners.iter().copied().filter(is_enabled).collect();
    assert_eq!(enabled, matches(world, &term(0)), "type {id}");

    let mut info = sized!(tsr_type_info {});
    ok!(tsr_world_type_info(world, id, &mut info));
    assert_eq!(info.count, owners.len());
    let mut arrays: tsr_packed_arrays = c!(std::mem::zeroed());
    let status = c!(tsr_world_packed_arrays(world, id, &mut arrays));
    assert_eq!(status == TSR_ERR_WRONG_LAYOUT, info.layout != TSR_LAYOUT_PACKED);
    // A pin that keeps holes in the arrays makes it busy.
    if ![TSR_ERR_WRONG_LAYOUT, TSR_ERR_BUSY].contains(&status) {
        assert_eq!((status, arrays.count), (TSR_OK, owners.len()), "type {id}");
        for position in 0..arrays.count {
            let entity = c!(*arrays.entities.add(position));
            let value = arrays.values.wrapping_byte_add(position * info.size);
            assert_eq!(value, get!(tsr_world_get(world, entity, id)), "type {id}");
        }
    }
}

/// The links form trees of living entities, and read the same upwards as downwards.
fn validate_links(world: *mut tsr_world, living: &[tsr_entity]) {
    let parent = |entity| get!(tsr_world_parent(world, entity));
    let mut children_listed = 0;
    let none = TSR_NULL_ENTITY;
    for entity in listed(|to, room, n| c!(tsr_world_parents_first(world, none, to, room, n))) {
        let children = listed(|to, room, n| c!(tsr_world_children(world, entity, to, room, n)));
        assert!(!children.is_empty() || parent(entity) != none, "a lone entity is in a tree");
        let mut next = get!(tsr_world_first_child(world, entity));
        for &child in &children {
            assert_eq!((child, parent(child)), (next, entity));
            next = get!(tsr_world_next_sibling(world, child));
        }
        assert_eq!(next, none);
        children_listed += children.len();
    }
    assert_eq!(children_listed, living.iter().filter(|&&entity| parent(entity) != none).count());
}
