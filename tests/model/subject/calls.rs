//! Carrying out each kind of call through the C interface.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use tessera::ffi::*;

use super::Subject;
use crate::catalog::{Temporary, Value, kind};
use crate::library::is_linked;
use crate::script::{Call, Reply, Source};

fn types_of(values: &[(tsr_type, Value)]) -> Vec<tsr_type> {
    values.iter().map(|&(id, _)| id).collect()
}

fn parts_of(slot: tsr_slot) -> (tsr_status, *mut c_void) {
    (slot.status as tsr_status, slot.value)
}

impl Subject {
    /// Whether to use the form of a call that returns its result. No release has those.
    fn takes_short_form(&self) -> bool {
        is_linked() && self.holdings.borrow().known.len() % 2 == 1
    }

    pub(super) fn note_births(&self, entities: &[tsr_entity]) {
        let mut holdings = self.holdings.borrow_mut();
        for &entity in entities {
            if holdings.known.insert(entity) {
                holdings.issued.push(entity);
            }
        }
    }

    fn born(&self, (status, entity): (tsr_status, tsr_entity), reply: &mut Reply) -> tsr_status {
        reply.entities.extend(Some(entity).filter(|&entity| entity != TSR_NULL_ENTITY));
        self.note_births(&reply.entities);
        status
    }

    fn found(&self, id: tsr_type, result: (tsr_status, *mut c_void), reply: &mut Reply) -> i32 {
        reply.seen.extend((!result.1.is_null()).then(|| self.see(id, result.1)));
        result.0
    }

    fn with_source<R>(&self, id: u32, source: Source, call: impl FnOnce(*const c_void) -> R) -> R {
        match source {
            Source(_, Some(owner)) => call(get!(tsr_world_get(self.world.get(), owner, id))),
            Source(value, None) => call(Temporary::new(kind(id), value).as_ptr()),
        }
    }

    fn take_slot(&self, entity: tsr_entity, id: tsr_type) -> *mut c_void {
        self.holdings.borrow_mut().slots.remove(&(entity, id)).unwrap()
    }

    pub(super) fn perform(&self, call: &Call, reply: &mut Reply) -> tsr_status {
        let world = self.world.get();
        match *call {
            Call::Register => self.register(),
            Call::ReserveEntities(total) => c!(tsr_world_reserve_entities(world, total)),
            Call::Create => self.born(try_get!(tsr_world_create(world)), reply),
            Call::CreateMany(count) => {
                reply.entities = vec![TSR_NULL_ENTITY; count];
                let status = c!(tsr_world_create_many(world, reply.entities.as_mut_ptr(), count));
                reply.entities.retain(|&entity| entity != TSR_NULL_ENTITY);
                self.note_births(&reply.entities);
                status
            }
            Call::Spawn(ref values) => {
                let build = |&(id, value): &_| Temporary::new(kind(id), value);
                let temporaries: Vec<_> = values.iter().map(build).collect();
                let sources: Vec<_> = temporaries.iter().map(Temporary::as_ptr).collect();
                let (types, count) = (types_of(values), values.len());
                let made =
                    try_get!(tsr_world_spawn(world, types.as_ptr(), sources.as_ptr(), count));
                self.born(made, reply)
            }
            Call::SpawnUnset(ref values) => {
                let (types, count) = (types_of(values), values.len());
                let mut slots = vec![null_mut(); count];
                let made = try_get!(tsr_world_spawn_unset(
                    world,
                    types.as_ptr(),
                    slots.as_mut_ptr(),
                    count
                ));
                for (&(id, value), slot) in values.iter().zip(slots).filter(|_| made.0 == TSR_OK) {
                    kind(id).write(slot, value);
                }
                self.born(made, reply)
            }
            Call::SpawnReserve(ref types) => {
                let (mut slots, count) = (vec![null_mut(); types.len()], types.len());
                let out = slots.as_mut_ptr();
                let made = try_get!(tsr_world_spawn_reserve(world, types.as_ptr(), out, count));
                let keys = types.iter().map(|&id| (made.1, id)).filter(|_| made.0 == TSR_OK);
                self.holdings.borrow_mut().slots.extend(keys.zip(slots));
                self.born(made, reply)
            }
            Call::SpawnCommit(entity, ref values) => {
                for &(id, value) in values {
                    self.ledger.build(kind(id), self.take_slot(entity, id), value);
                }
                c!(tsr_world_spawn_commit(world, entity, types_of(values).as_ptr(), values.len()))
            }
            Call::SpawnCancel(entity, ref types) => {
                c!(tsr_world_spawn_cancel(world, entity, types.as_ptr(), types.len()))
            }
            Call::Add(entity, id, source) => {
                let add = |source| try_get!(tsr_world_add(world, entity, id, source));
                self.found(id, self.with_source(id, source, add), reply)
            }
            Call::AddOrGet(entity, id, source) => {
                let add = |source| try_get!(tsr_world_add_or_get(world, entity, id, source));
                self.found(id, self.with_source(id, source, add), reply)
            }
            Call::AddUnset(entity, id, value) => {
                let added = match self.takes_short_form() {
                    true => parts_of(c!(tsr_world_add_unset_slot(world, entity, id))),
                    false => try_get!(tsr_world_add_unset(world, entity, id)),
                };
                if added.0 == TSR_OK {
                    kind(id).write(added.1, value);
                }
                self.found(id, added, reply)
            }
            Call::Reserve(entity, id) => {
                let (status, slot) = match self.takes_short_form() {
                    true => parts_of(c!(tsr_world_reserve_slot(world, entity, id))),
                    false => try_get!(tsr_world_reserve(world, entity, id)),
                };
                if status == TSR_OK {
                    self.holdings.borrow_mut().slots.insert((entity, id), slot);
                }
                status
            }
            Call::Commit(entity, id, value) => {
                self.ledger.build(kind(id), self.take_slot(entity, id), value);
                self.found(id, try_get!(tsr_world_commit(world, entity, id)), reply)
            }
            Call::Cancel(entity, id) => c!(tsr_world_cancel(world, entity, id)),
            Call::Replace(entity, id, source) => {
                self.with_source(id, source, |it| c!(tsr_world_replace(world, entity, id, it)))
            }
            Call::Clone(source, target) => c!(tsr_world_clone(world, source, target, null_mut())),
            Call::SetEnabled(entity, id, on) => c!(tsr_world_set_enabled(world, entity, id, on)),
            Call::Remove(entity, id) => c!(tsr_world_remove(world, entity, id)),
            Call::Destroy(entity) => c!(tsr_world_destroy(world, entity)),
            Call::DestroyMany(ref list) => {
                c!(tsr_world_destroy_many(world, list.as_ptr(), list.len(), &mut reply.count))
            }
            Call::DestroyListed(id, ref list) => {
                let own_list = self.packed_arrays(id).unwrap().entities;
                c!(tsr_world_destroy_many(world, own_list, list.len(), &mut reply.count))
            }
            Call::Clear => c!(tsr_world_clear(world)),
            Call::Free => c!(tsr_world_free(world)),
            Call::Shrink => c!(tsr_world_shrink(world)),
            Call::SetParent(child, to, before) => {
                c!(tsr_world_set_parent(world, child, to, before))
            }
            Call::Observe(id) => {
                let desc = self.describe_observer(id);
                let (status, observer) = try_get!(tsr_world_observe(world, id, &desc));
                self.holdings.borrow_mut().observers.extend((status == TSR_OK).then_some(observer));
                status
            }
            Call::Unobserve(number) => {
                let observer = self.holdings.borrow().observers[number];
                c!(tsr_world_unobserve(world, observer))
            }
            Call::Refer(entity, id) => {
                let (status, made) = try_get!(tsr_reference_new(world, entity, id));
                let made = (status == TSR_OK).then_some((made, id));
                self.holdings.borrow_mut().references.extend(made);
                status
            }
            Call::Follow(number) => {
                let ((reference, id), mut home) =
                    (self.holdings.borrow().references[number], null_mut());
                let (status, owner) = try_get!(tsr_reference_owner(reference, &mut home));
                assert_eq!(home, if status == TSR_OK { world } else { null_mut() });
                reply.entities.push(owner);
                if id != TSR_NO_TYPE {
                    assert_eq!(
                        self.found(id, try_get!(tsr_reference_get(reference)), reply),
                        status
                    );
                }
                status
            }
            Call::AddSingleton(id, value) => {
                let add = |source| try_get!(tsr_world_singleton_add(world, id, source));
                self.found(id, self.with_source(id, Source(value, None), add), reply)
            }
            Call::BuildSingleton(id, value) => {
                match try_get!(tsr_world_singleton_reserve(world, id)) {
                    (TSR_OK, slot) => {
                        self.ledger.build(kind(id), slot, value);
                        self.found(id, (c!(tsr_world_singleton_commit(world, id)), slot), reply)
                    }
                    (refused, _) => refused,
                }
            }
            Call::GetSingleton(id) => {
                self.found(id, try_get!(tsr_world_singleton_get(world, id)), reply)
            }
            Call::RemoveSingleton(id) => c!(tsr_world_singleton_remove(world, id)),
            Call::Pin(id) => c!(tsr_world_pin(world, id)),
            Call::Unpin(id) => c!(tsr_world_unpin(world, id)),
            Call::Sort(id) => {
                self.reordering(&[id], reply, || c!(tsr_world_sort(world, id, None, null_mut())))
            }
            Call::Arrange(ref ids) => self
                .reordering(ids, reply, || c!(tsr_world_arrange(world, ids.as_ptr(), ids.len()))),
            Call::Loop(ref plan) => self.run_loop(plan, reply),
            Call::Inspect(entity) => self.inspect(entity, reply),
            Call::List(id) => {
                reply.entities = self.owners(id);
                TSR_OK
            }
            Call::Walk(root) => self.listing(&mut reply.entities, |out, room, count| {
                c!(tsr_world_parents_first(world, root, out, room, count))
            }),
            Call::Count => {
                reply.count = self.entity_count();
                TSR_OK
            }
        }
    }

    fn register(&self) -> tsr_status {
        let (expected, mut id) = (self.type_count() + 1, TSR_NO_TYPE);
        let name = std::ffi::CString::new(format!("type {expected}")).unwrap();
        let name = if expected % 2 == 0 { name.as_ptr() } else { null() };
        let desc = tsr_type_desc { name, spelling: name, ..self.describe(expected) };
        let status = c!(tsr_world_register_type(self.world.get(), &desc, &mut id, null_mut()));
        assert_eq!(id, if status == TSR_OK { expected } else { TSR_NO_TYPE });
        self.holdings.borrow_mut().type_count += u32::from(status == TSR_OK);
        status
    }

    /// Notes the arrays of `types`, one after another, before and after a call.
    fn reordering(&self, types: &[u32], reply: &mut Reply, call: impl FnOnce() -> i32) -> i32 {
        reply.earlier = types.iter().flat_map(|&id| self.owners(id)).collect();
        let status = call();
        reply.entities = types.iter().flat_map(|&id| self.owners(id)).collect();
        assert!(status == TSR_OK || reply.entities == reply.earlier, "a refusal changed the order");
        status
    }
}
