//! The rules for removing and destroying, and for the observers that hear of it.

use super::*;

fn ignoring_veto(outcome: Outcome) -> Outcome {
    outcome.or_else(|status| require(status == TSR_ERR_VETOED, status))
}

impl Oracle {
    pub(super) fn end_value(&mut self, call: &mut Replay, id: Type, value: Value) {
        if kind(id).owning {
            self.callback(call, Event::Destroy(id, value)).unwrap();
        }
    }

    /// Tells the observers that are attached by now, for as long as `event` gives one.
    pub(super) fn tell_observers(
        &mut self,
        call: &mut Replay,
        id: Type,
        event: impl Fn(&mut Self, Option<usize>) -> Option<Event>,
    ) -> Outcome {
        let mut outcome = Ok(());
        for number in 0..self.observers.len() {
            if self.observers[number].id == id && self.observers[number].attached {
                let Some(event) = event(self, Some(number)) else { break };
                self.observers[number].running += 1;
                outcome = outcome.and(self.callback(call, event));
                self.observers[number].running -= 1;
                self.release_if_idle(call, number);
            }
        }
        outcome
    }

    fn release_if_idle(&mut self, call: &mut Replay, number: usize) {
        if !self.observers[number].attached && self.observers[number].running == 0 {
            self.callback(call, Event::Released(number)).unwrap();
        }
    }

    pub(super) fn unobserve(&mut self, call: &mut Replay, number: usize) -> Outcome {
        require(std::mem::take(&mut self.observers[number].attached), TSR_ERR_STALE)?;
        self.release_if_idle(call, number);
        Ok(())
    }

    fn removing(&mut self, entity: Entity, id: Type, observer: Option<usize>) -> Option<Event> {
        let visible = self.component(entity, id).map(|it| it.value);
        let value = visible.unwrap_or_else(|_| self.held[&(entity, id)]);
        Some(Event::Removing(entity, id, value, observer))
    }

    fn ask_hook(&mut self, call: &mut Replay, entity: Entity, id: Type) -> Outcome {
        let event = self.removing(entity, id, None).filter(|_| kind(id).hooked);
        event.map_or(Ok(()), |event| self.callback(call, event))
    }

    fn tell_of_removal(&mut self, call: &mut Replay, entity: Entity, id: Type) -> Outcome {
        self.tell_observers(call, id, |this, observer| this.removing(entity, id, observer))
    }

    fn hide(&mut self, entity: Entity, id: Type) {
        if let Some(hidden) = self.entity(entity).ok().and_then(|it| it.components.remove(&id)) {
            self.held.insert((entity, id), hidden.value);
        }
    }

    fn discard(&mut self, call: &mut Replay, entity: Entity, id: Type) {
        self.hide(entity, id);
        self.end_value(call, id, self.held[&(entity, id)]);
        self.cancel(entity, [id]);
    }

    pub(super) fn remove(&mut self, call: &mut Replay, entity: Entity, id: Type) -> Outcome {
        let value = self.component(entity, id)?.value;
        self.check_changeable(entity)?;
        require(!self.held.contains_key(&(entity, id)), TSR_ERR_BUSY)?;
        self.held.insert((entity, id), value);
        let answer = self.ask_hook(call, entity, id);
        if answer.is_err() && self.component(entity, id).is_ok() {
            self.cancel(entity, [id]);
            return answer;
        }
        let outcome = ignoring_veto(answer).and(self.tell_of_removal(call, entity, id));
        self.discard(call, entity, id);
        outcome
    }

    pub(super) fn unlink(&mut self, child: Entity) {
        let parent = std::mem::take(&mut self.entity(child).unwrap().parent);
        if let Ok(parent) = self.entity(parent) {
            parent.children.retain(|&other| other != child);
        }
    }

    pub(super) fn destroy(&mut self, call: &mut Replay, entity: Entity) -> Outcome {
        self.check_changeable(entity)?;
        self.entity(entity)?.dying = true;
        let mut outcome = Ok(());
        while let Some(&child) = self.entity(entity)?.children.first() {
            match self.entity(child)?.dying {
                true => self.unlink(child),
                false => outcome = outcome.and(self.destroy(call, child)),
            }
        }
        // A component that is held is being removed by an outer call, which finishes the job.
        let mut types = self.types_of(entity)?;
        for &id in &types {
            if !self.held.contains_key(&(entity, id)) {
                outcome = outcome.and(ignoring_veto(self.ask_hook(call, entity, id)));
                outcome = outcome.and(self.tell_of_removal(call, entity, id));
            }
        }
        types.sort_by_key(|&id| !kind(id).owning && !self.held.contains_key(&(entity, id)));
        for id in types {
            match self.held.contains_key(&(entity, id)) {
                true => self.hide(entity, id),
                false => self.discard(call, entity, id),
            }
        }
        self.unlink(entity);
        self.living.remove(&(entity as u32));
        outcome
    }

    pub(super) fn destroy_many(&mut self, call: &mut Replay, entities: &[Entity]) -> Outcome {
        let (mut outcome, mut count) = (Ok(()), 0);
        for &entity in entities {
            if self.check_changeable(entity).is_ok() {
                outcome = outcome.and(self.destroy(call, entity));
                count += 1;
            }
        }
        assert_eq!(call.record.reply.count, count, "the number destroyed");
        outcome
    }

    pub(super) fn clear(&mut self, call: &mut Replay) -> Outcome {
        self.clears_begun += 1;
        self.clearing += 1;
        let mut outcome = Ok(());
        for entity in self.living.values().map(|it| it.handle).collect::<Vec<_>>() {
            if self.check_changeable(entity).is_ok() {
                outcome = outcome.and(self.destroy(call, entity));
            }
        }
        self.clearing -= 1;
        outcome
    }

    pub(super) fn remove_singleton(&mut self, call: &mut Replay, id: Type) -> Outcome {
        let position = self.singletons.iter().position(|it| it.0 == id).ok_or(TSR_ERR_ABSENT)?;
        let value = self.singletons.remove(position).1.value;
        self.held_singletons.insert(id);
        self.end_value(call, id, value);
        self.held_singletons.remove(&id);
        Ok(())
    }

    pub(super) fn free(&mut self, call: &mut Replay) -> Outcome {
        self.clearing += 1;
        let mut observers: Vec<_> = (0..self.observers.len()).collect();
        observers.sort_by_key(|&number| self.observers[number].id);
        observers.into_iter().for_each(|number| _ = self.unobserve(call, number));
        let _ = self.clear(call);
        while let Some(&(newest, _)) = self.singletons.last() {
            self.remove_singleton(call, newest)?;
        }
        Ok(())
    }
}
