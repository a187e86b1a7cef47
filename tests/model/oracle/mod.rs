//! A world made of plain maps and sets. It replays each recorded call, and says what that call
//! should have returned and which callbacks it should have run. Only the choice of handles and the
//! order of packed arrays are taken from the record.

mod adding;
mod reading;
mod removing;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::slice::Iter;

use tessera::ffi::{tsr_entity as Entity, tsr_type as Type, *};

use crate::catalog::{Value, kind};
use crate::script::{Call, Callback, Event, Record, Seen};

type Outcome<T = ()> = Result<T, tsr_status>;

fn require(condition: bool, otherwise: tsr_status) -> Outcome {
    if condition { Ok(()) } else { Err(otherwise) }
}

struct Component {
    value: Value,
    enabled: bool,
    added_at: u64,
    /// Where it was first seen.
    address: Option<usize>,
}

#[derive(Default)]
struct Living {
    handle: Entity,
    born_at: u64,
    dying: bool,
    components: BTreeMap<Type, Component>,
    parent: Entity,
    children: Vec<Entity>,
}

struct Observer {
    id: Type,
    attached: bool,
    running: usize,
}

#[derive(Default)]
pub struct Oracle {
    /// By index.
    living: BTreeMap<u32, Living>,
    issued: HashSet<Entity>,
    /// Slots whose value is being built or removed, and the last value of each.
    held: BTreeMap<(Entity, Type), Value>,
    /// Oldest first.
    singletons: Vec<(Type, Component)>,
    held_singletons: BTreeSet<Type>,
    observers: Vec<Observer>,
    /// An entity, a type, and when the reference was made.
    references: Vec<(Entity, Type, u64)>,
    pins: Vec<Type>,
    clock: u64,
    clears_begun: u64,
    clearing: usize,
    callback_depth: usize,
    /// Each kind of call, with each status that it has returned.
    pub outcomes: BTreeSet<(String, tsr_status)>,
    named: HashSet<(std::mem::Discriminant<Call>, tsr_status)>,
}

/// A call that is being replayed.
struct Replay<'a> {
    record: &'a Record,
    callbacks: Iter<'a, Callback>,
}

/// Says which calls a failure happened in.
impl Drop for Replay<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("  in {:.300}", format!("{:?}", self.record.call));
        }
    }
}

impl Oracle {
    pub fn check(&mut self, record: &Record) {
        let mut replay = Replay { record, callbacks: record.callbacks.iter() };
        // A commit has been given a value, which it destroys if it fails.
        let commits = matches!(record.call, Call::Commit(..) | Call::SpawnCommit(..));
        if record.status != TSR_ERR_OUT_OF_MEMORY || commits || !record.callbacks.is_empty() {
            let expected = self.apply(&mut replay).err().unwrap_or(TSR_OK);
            assert_eq!(record.status, expected, "the status");
        }
        assert_eq!(replay.callbacks.next().map(|it| it.event), None, "a callback too many");
        record.aftermath.iter().for_each(|read| self.check(read));
        if self.named.insert((std::mem::discriminant(&record.call), record.status)) {
            let name = format!("{:?}", record.call).split('(').next().unwrap().to_owned();
            self.outcomes.insert((name, record.status));
        }
    }

    fn apply(&mut self, call: &mut Replay) -> Outcome {
        let reply = &call.record.reply;
        match call.record.call {
            Call::Register | Call::ReserveEntities(_) => Ok(()),
            Call::Create => self.create(&reply.entities, 1),
            Call::CreateMany(count) => self.create(&reply.entities, count),
            Call::Spawn(ref values) => self.spawn(call, values),
            Call::SpawnUnset(ref values) => {
                values.iter().try_for_each(|&(id, _)| self.check_unset(id))?;
                self.spawn(call, values)
            }
            Call::SpawnReserve(ref types) => self.spawn_reserve(call, types).map(drop),
            Call::SpawnCommit(entity, ref values) => self.spawn_commit(call, entity, values),
            Call::SpawnCancel(entity, ref types) => {
                self.cancel(entity, types.iter().copied());
                let _ = self.destroy(call, entity);
                Ok(())
            }
            Call::AddOrGet(entity, id, _) if self.component(entity, id).is_ok() => {
                self.handing_out(call, entity, id, Ok(()))
            }
            Call::AddOrGet(entity, id, source) => {
                self.entity(entity)?;
                self.add(call, entity, id, source.0)
            }
            Call::Add(entity, id, source) => self.add(call, entity, id, source.0),
            Call::AddUnset(entity, id, value) => {
                self.check_unset(id)?;
                self.add(call, entity, id, value)
            }
            Call::Reserve(entity, id) => self.reserve(entity, &[id]),
            Call::Commit(entity, id, value) => self.commit(call, entity, id, value),
            Call::Cancel(entity, id) => {
                self.cancel(entity, [id]);
                Ok(())
            }
            Call::Replace(entity, id, source) => self.replace(call, entity, id, source.0),
            Call::Clone(source, target) => self.clone_onto(call, source, target),
            Call::SetEnabled(entity, id, on) => {
                self.component(entity, id).map(|it| it.enabled = on)
            }
            Call::Remove(entity, id) => self.remove(call, entity, id),
            Call::Destroy(entity) => self.destroy(call, entity),
            Call::DestroyMany(ref list) => self.destroy_many(call, list),
            Call::DestroyListed(id, ref list) => {
                self.pins.extend((!list.is_empty()).then_some(id));
                let outcome = self.destroy_many(call, list);
                (!list.is_empty()).then(|| self.unpin(id));
                outcome
            }
            Call::Clear => self.clear(call),
            Call::Free => self.free(call),
            Call::Shrink => {
                require(self.held.is_empty() && self.held_singletons.is_empty(), TSR_ERR_BUSY)?;
                self.unless_a_callback_objects(call)
            }
            Call::SetParent(child, parent, before) => self.set_parent(child, parent, before),
            Call::Observe(id) => {
                require(self.clearing == 0, TSR_ERR_BUSY)?;
                self.observers.push(Observer { id, attached: true, running: 0 });
                Ok(())
            }
            Call::Unobserve(number) => self.unobserve(call, number),
            Call::Refer(entity, id) => {
                self.existing_since(entity, id)?;
                self.references.push((entity, id, self.clock));
                Ok(())
            }
            Call::Follow(number) => self.follow(call, number),
            Call::AddSingleton(id, value) => {
                require(kind(id).copyable, TSR_ERR_NOT_COPYABLE)?;
                self.add_singleton(call, id, value, true)
            }
            Call::BuildSingleton(id, value) => self.add_singleton(call, id, value, false),
            Call::GetSingleton(id) => self.get_singleton(call, id),
            Call::RemoveSingleton(id) => self.remove_singleton(call, id),
            Call::Pin(id) => {
                self.pins.push(id);
                Ok(())
            }
            Call::Unpin(id) => self.unpin(id),
            Call::Sort(id) => self.sort(call, id),
            Call::Arrange(ref types) => self.arrange(call, types),
            Call::Loop(ref plan) => self.run_loop(call, plan),
            Call::Inspect(entity) => self.inspect(entity, reply),
            Call::List(id) => self.check_listing(id, &reply.entities),
            Call::Walk(root) => self.walk(root, &reply.entities),
            Call::Count => {
                assert_eq!(reply.count, self.living.len());
                Ok(())
            }
        }
    }

    /// Expects a callback, replays the calls that it made, and gives its status.
    fn callback(&mut self, call: &mut Replay, event: Event) -> Outcome {
        let callback = call.callbacks.next();
        assert_eq!(callback.map(|it| it.event), Some(event), "the next callback");
        let callback = callback.unwrap();
        self.callback_depth += 1;
        callback.calls.iter().for_each(|nested| self.check(nested));
        self.callback_depth -= 1;
        let may_veto = matches!(event, Event::Removing(.., None));
        require(!may_veto || callback.status != TSR_ERR_VETOED, TSR_ERR_VETOED)?;
        require(callback.status == TSR_OK, TSR_ERR_CALLBACK)
    }

    /// A call that moves packed values may be refused while a callback is using one.
    fn unless_a_callback_objects(&self, call: &Replay) -> Outcome {
        require(self.callback_depth == 0 || call.record.status != TSR_ERR_BUSY, TSR_ERR_BUSY)
    }

    fn unpin(&mut self, id: Type) -> Outcome {
        let position = self.pins.iter().position(|&pinned| pinned == id);
        self.pins.remove(position.ok_or(TSR_ERR_INVALID_ARGUMENT)?);
        Ok(())
    }

    fn entity(&mut self, entity: Entity) -> Outcome<&mut Living> {
        self.living.get_mut(&(entity as u32)).filter(|it| it.handle == entity).ok_or(TSR_ERR_STALE)
    }

    fn check_changeable(&mut self, entity: Entity) -> Outcome {
        require(!self.entity(entity)?.dying, TSR_ERR_BUSY)
    }

    fn component(&mut self, entity: Entity, id: Type) -> Outcome<&mut Component> {
        self.entity(entity)?.components.get_mut(&id).ok_or(TSR_ERR_ABSENT)
    }

    fn types_of(&mut self, entity: Entity) -> Outcome<Vec<Type>> {
        Ok(self.entity(entity)?.components.keys().copied().collect())
    }

    /// When a component was added, or with `TSR_NO_TYPE` when the entity was created.
    fn existing_since(&mut self, entity: Entity, id: Type) -> Outcome<u64> {
        match id {
            TSR_NO_TYPE => Ok(self.entity(entity)?.born_at),
            _ => Ok(self.component(entity, id)?.added_at),
        }
    }

    fn new_component(&mut self, value: Value) -> Component {
        self.clock += 1;
        Component { value, enabled: true, added_at: self.clock, address: None }
    }

    /// Checks that exactly these components of an entity were handed out.
    fn check_seen(&mut self, entity: Entity, types: &[Type], seen: &[Seen]) {
        assert_eq!(seen.iter().map(|it| it.id).collect::<Vec<_>>(), types, "of {entity}");
        for seen in seen {
            self.component(entity, seen.id).unwrap().check(seen, kind(seen.id).is_packed());
        }
    }
}

impl Component {
    fn check(&mut self, seen: &Seen, may_move: bool) {
        assert_eq!(seen.value, self.value, "the value of type {}", seen.id);
        let first_address = *self.address.get_or_insert(seen.address);
        assert!(may_move || seen.address == first_address, "a value of type {} moved", seen.id);
    }
}
