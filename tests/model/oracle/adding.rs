//! The rules for creating entities, and for adding and linking.

use super::*;

/// Stands for the entity of a spawn that failed before anybody saw its handle.
const UNSEEN: Entity = Entity::MAX;

impl Oracle {
    pub(super) fn create(&mut self, handles: &[Entity], count: usize) -> Outcome {
        require(self.clearing == 0, TSR_ERR_BUSY)?;
        assert_eq!(handles.len(), count);
        for &handle in handles {
            assert!(handle == UNSEEN || self.issued.insert(handle), "{handle} was used before");
            assert_ne!(handle >> 32, 0);
            let index = handle as u32;
            assert!(self.held.keys().all(|held| held.0 as u32 != index), "the index is held");
            self.clock += 1;
            let newborn = Living { handle, born_at: self.clock, ..Living::default() };
            assert!(self.living.insert(index, newborn).is_none(), "the index is in use");
        }
        Ok(())
    }

    pub(super) fn check_unset(&self, id: Type) -> Outcome {
        let observed = self.observers.iter().any(|it| it.id == id && it.attached);
        require(kind(id).is_instant() && !observed, TSR_ERR_NEEDS_COMMIT)
    }

    pub(super) fn reserve(&mut self, entity: Entity, types: &[Type]) -> Outcome {
        for &id in types {
            require(!self.entity(entity)?.components.contains_key(&id), TSR_ERR_ALREADY_PRESENT)?;
            self.check_changeable(entity)?;
            let in_the_way = self.held.contains_key(&(entity, id)) || self.pins.contains(&id);
            require(self.clearing == 0 && !in_the_way, TSR_ERR_BUSY)?;
        }
        self.held.extend(types.iter().map(|&id| ((entity, id), 0)));
        Ok(())
    }

    pub(super) fn cancel(&mut self, entity: Entity, types: impl IntoIterator<Item = Type>) {
        types.into_iter().for_each(|id| assert!(self.held.remove(&(entity, id)).is_some()));
    }

    fn copy(&mut self, call: &mut Replay, id: Type, value: Value) -> Outcome {
        if kind(id).owning { self.callback(call, Event::Copy(id, value)) } else { Ok(()) }
    }

    fn destroy_built(&mut self, call: &mut Replay, entity: Entity, values: &[(Type, Value)]) {
        for &(id, value) in values.iter().rev() {
            self.end_value(call, id, value);
            self.cancel(entity, [id]);
        }
    }

    /// Builds a value in each reserved slot, or gives them all up.
    fn build(
        &mut self,
        call: &mut Replay,
        entity: Entity,
        types: &[Type],
        mut build_one: impl FnMut(&mut Self, &mut Replay, usize) -> Outcome<Value>,
    ) -> Outcome<Vec<(Type, Value)>> {
        let mut built = Vec::new();
        for (position, &id) in types.iter().enumerate() {
            let value = build_one(self, call, position).inspect_err(|_| {
                self.destroy_built(call, entity, &built);
                self.cancel(entity, types[position..].iter().copied());
            })?;
            built.push((id, value));
        }
        Ok(built)
    }

    fn install(&mut self, call: &mut Replay, entity: Entity, values: &[(Type, Value)]) -> Outcome {
        require(self.check_changeable(entity).is_ok(), TSR_ERR_STALE)
            .and(require(call.record.status != TSR_ERR_OUT_OF_MEMORY, TSR_ERR_OUT_OF_MEMORY))
            .and(require(values.iter().all(|(id, _)| !self.pins.contains(id)), TSR_ERR_BUSY))
            .inspect_err(|_| self.destroy_built(call, entity, values))?;
        for &(id, value) in values {
            self.cancel(entity, [id]);
            let component = self.new_component(value);
            self.entity(entity)?.components.insert(id, component);
        }
        Ok(())
    }

    fn announce(&mut self, call: &mut Replay, entity: Entity, values: &[(Type, Value)]) -> Outcome {
        let mut outcome = Ok(());
        for &(id, _) in values {
            let added = |this: &mut Self, observer| {
                Some(Event::Added(entity, id, this.component(entity, id).ok()?.value, observer))
            };
            if let Some(event) = added(self, None).filter(|_| kind(id).hooked) {
                outcome = outcome.and(self.callback(call, event));
            }
            outcome = outcome.and(self.tell_observers(call, id, added));
        }
        outcome
    }

    /// Checks the address that an add gave.
    pub(super) fn handing_out(
        &mut self,
        call: &Replay,
        entity: Entity,
        id: Type,
        outcome: Outcome,
    ) -> Outcome {
        let given = matches!(outcome, Ok(()) | Err(TSR_ERR_CALLBACK));
        let expected = (given && self.component(entity, id).is_ok()).then_some(id);
        self.check_seen(entity, expected.as_slice(), &call.record.reply.seen);
        outcome
    }

    pub(super) fn add(&mut self, call: &mut Replay, to: Entity, id: Type, value: Value) -> Outcome {
        require(kind(id).copyable, TSR_ERR_NOT_COPYABLE)?;
        self.reserve(to, &[id])?;
        self.copy(call, id, value).inspect_err(|_| self.cancel(to, [id]))?;
        self.commit(call, to, id, value)
    }

    pub(super) fn commit(
        &mut self,
        call: &mut Replay,
        to: Entity,
        id: Type,
        value: u32,
    ) -> Outcome {
        self.install(call, to, &[(id, value)])?;
        let outcome = self.announce(call, to, &[(id, value)]);
        self.handing_out(call, to, id, outcome)
    }

    pub(super) fn spawn_reserve(&mut self, call: &Replay, types: &[Type]) -> Outcome<Entity> {
        require(types.iter().all(|id| !self.pins.contains(id)), TSR_ERR_BUSY)?;
        require(BTreeSet::from_iter(types).len() == types.len(), TSR_ERR_ALREADY_PRESENT)?;
        let entity = call.record.reply.entities.first().copied().unwrap_or(UNSEEN);
        self.create(&[entity], 1)?;
        self.reserve(entity, types).map(|()| entity)
    }

    pub(super) fn spawn_commit(
        &mut self,
        call: &mut Replay,
        entity: Entity,
        values: &[(Type, Value)],
    ) -> Outcome {
        self.install(call, entity, values).inspect_err(|_| _ = self.destroy(call, entity))?;
        self.announce(call, entity, values)
    }

    pub(super) fn spawn(&mut self, call: &mut Replay, values: &[(Type, Value)]) -> Outcome {
        let types: Vec<_> = values.iter().map(|&(id, _)| id).collect();
        require(types.iter().all(|&id| kind(id).copyable), TSR_ERR_NOT_COPYABLE)?;
        let entity = self.spawn_reserve(call, &types)?;
        self.build(call, entity, &types, |this, call, position| {
            let (id, value) = values[position];
            this.copy(call, id, value).map(|()| value)
        })
        .inspect_err(|_| _ = self.destroy(call, entity))?;
        self.spawn_commit(call, entity, values)
    }

    pub(super) fn replace(&mut self, call: &mut Replay, of: Entity, id: Type, new: u32) -> Outcome {
        require(kind(id).copyable, TSR_ERR_NOT_COPYABLE)?;
        self.component(of, id)?;
        self.copy(call, id, new)?;
        let old = self.component(of, id).map(|it| std::mem::replace(&mut it.value, new));
        self.end_value(call, id, old.unwrap_or(new));
        old.map(drop)
    }

    pub(super) fn clone_onto(&mut self, call: &mut Replay, source: Entity, to: Entity) -> Outcome {
        let mut types = self.types_of(source)?;
        self.check_changeable(to)?;
        types.retain(|&id| self.component(to, id).is_err());
        require(types.iter().all(|&id| kind(id).copyable), TSR_ERR_NOT_COPYABLE)?;
        let mut disabled = types.clone();
        disabled.retain(|&id| self.component(source, id).is_ok_and(|it| !it.enabled));
        self.reserve(to, &types)?;
        let values = self.build(call, to, &types, |this, call, position| {
            let id = types[position];
            let value = this.component(source, id)?.value;
            this.copy(call, id, value)?;
            if kind(id).hooked {
                let still_there = this.component(source, id).map(drop);
                still_there
                    .and_then(|()| this.callback(call, Event::Cloned(id, value)))
                    .inspect_err(|_| this.end_value(call, id, value))?;
            }
            Ok(value)
        })?;
        self.install(call, to, &values)?;
        disabled.into_iter().for_each(|id| self.component(to, id).unwrap().enabled = false);
        self.announce(call, to, &values)
    }

    pub(super) fn add_singleton(
        &mut self,
        call: &mut Replay,
        id: Type,
        value: Value,
        copied: bool,
    ) -> Outcome {
        require(self.singletons.iter().all(|it| it.0 != id), TSR_ERR_ALREADY_PRESENT)?;
        require(self.clearing == 0 && self.held_singletons.insert(id), TSR_ERR_BUSY)?;
        let built = if copied { self.copy(call, id, value) } else { Ok(()) };
        self.held_singletons.remove(&id);
        built?;
        let singleton = self.new_component(value);
        self.singletons.push((id, singleton));
        self.get_singleton(call, id)
    }

    pub(super) fn set_parent(&mut self, child: Entity, parent: Entity, before: Entity) -> Outcome {
        self.check_changeable(child)?;
        if parent == TSR_NULL_ENTITY {
            require(before == TSR_NULL_ENTITY, TSR_ERR_INVALID_ARGUMENT)?;
            self.unlink(child);
            return Ok(());
        }
        self.check_changeable(parent)?;
        require(self.clearing == 0, TSR_ERR_BUSY)?;
        if before != TSR_NULL_ENTITY {
            let is_sibling = self.entity(before)?.parent == parent && before != child;
            require(is_sibling, TSR_ERR_INVALID_ARGUMENT)?;
        }
        require(!self.subtree(child).contains(&parent), TSR_ERR_CYCLE)?;
        self.unlink(child);
        self.entity(child)?.parent = parent;
        let children = &mut self.entity(parent)?.children;
        let position = children.iter().position(|&it| it == before).unwrap_or(children.len());
        children.insert(position, child);
        Ok(())
    }
}
