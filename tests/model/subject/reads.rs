//! Reading the world. Where it offers two ways to learn a thing, they must agree.

use std::ffi::c_void;
use std::ptr::null_mut;

use tessera::ffi::*;

use super::Subject;
use crate::catalog::kind;
use crate::script::{Reply, Seen};

impl Subject {
    pub(super) fn see(&self, id: tsr_type, place: *mut c_void) -> Seen {
        Seen { id, value: self.ledger.read(kind(id), place), address: place.addr() }
    }

    pub(super) fn entity_count(&self) -> usize {
        get!(tsr_world_entity_count(self.world.get()))
    }

    pub(super) fn is_valid(&self, entity: tsr_entity) -> bool {
        get!(tsr_world_is_valid(self.world.get(), entity))
    }

    /// Fills `items` from a call that takes an array, its capacity and a count.
    pub(super) fn listing<T: Clone + Default>(
        &self,
        items: &mut Vec<T>,
        list: impl Fn(*mut T, usize, *mut usize) -> tsr_status,
    ) -> tsr_status {
        let mut count = 0;
        list(null_mut(), 0, &mut count);
        items.resize(count, T::default());
        list(items.as_mut_ptr(), count, &mut count)
    }

    pub(super) fn types_of(&self, entity: tsr_entity) -> Vec<tsr_type> {
        let mut types = Vec::new();
        self.listing(&mut types, |out, room, count| {
            c!(tsr_world_component_types(self.world.get(), entity, out, room, count))
        });
        types
    }

    pub(super) fn children(&self, entity: tsr_entity) -> Vec<tsr_entity> {
        let mut children = Vec::new();
        self.listing(&mut children, |out, room, count| {
            c!(tsr_world_children(self.world.get(), entity, out, room, count))
        });
        children
    }

    /// Nothing, if the type is not packed or has holes.
    pub(super) fn packed_arrays(&self, id: tsr_type) -> Option<tsr_packed_arrays> {
        let (status, arrays) = try_get!(tsr_world_packed_arrays(self.world.get(), id));
        (status == TSR_OK).then_some(arrays)
    }

    /// The entities that have a type, in its own order.
    pub(super) fn owners(&self, id: tsr_type) -> Vec<tsr_entity> {
        let (world, mut seek) = (self.world.get(), tsr_seek { state: [0; 4] });
        let count = get!(tsr_world_component_count(world, id));
        let at = |position| get!(tsr_world_entity_at(world, id, position, &mut seek));
        let owners: Vec<tsr_entity> = (0..count).map(at).collect();
        if let Some(arrays) = self.packed_arrays(id) {
            assert_eq!(c!(std::slice::from_raw_parts(arrays.entities, arrays.count)), owners);
            for (position, &entity) in owners.iter().enumerate() {
                let value = arrays.values.wrapping_byte_add(position * kind(id).size);
                assert_eq!(get!(tsr_world_get(world, entity, id)), value);
            }
        }
        owners
    }

    /// Replies with the entity's components, and with its parent followed by its children.
    pub(super) fn inspect(&self, entity: tsr_entity, reply: &mut Reply) -> tsr_status {
        let (world, types) = (self.world.get(), self.types_of(entity));
        let valid = self.is_valid(entity);
        let by_index = try_get!(tsr_world_handle(world, entity as u32));
        assert_eq!(by_index == (TSR_OK, entity), valid);
        let probe = 1 + (entity % u64::from(self.type_count())) as u32;
        let (has, got) = match (valid, types.contains(&probe)) {
            (false, _) => ((TSR_ERR_STALE, false), TSR_ERR_STALE),
            (true, false) => ((TSR_OK, false), TSR_ERR_ABSENT),
            (true, true) => ((TSR_OK, true), TSR_OK),
        };
        assert_eq!(try_get!(tsr_world_has(world, entity, probe)), has);
        assert_eq!(try_get!(tsr_world_get(world, entity, probe)).0, got);
        for id in types {
            reply.seen.push(self.see(id, get!(tsr_world_get(world, entity, id))));
            let enabled: bool = get!(tsr_world_is_enabled(world, entity, id));
            reply.disabled.extend((!enabled).then_some(id));
        }
        let (status, parent) = try_get!(tsr_world_parent(world, entity));
        reply.entities.push(parent);
        let mut next = try_get!(tsr_world_first_child(world, entity)).1;
        for child in self.children(entity) {
            assert_eq!(child, next);
            reply.entities.push(child);
            next = get!(tsr_world_next_sibling(world, child));
        }
        assert_eq!(next, TSR_NULL_ENTITY);
        status
    }
}
