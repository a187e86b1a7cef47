//! What reads, sorts and loops must find.

use super::*;
use crate::script::{Loop, Reply, Term};
use crate::subject::sort_key;

impl Living {
    fn finds(&self, (id, flags): Term) -> bool {
        let counts = |it: &Component| it.enabled || flags & TSR_TERM_INCLUDE_DISABLED != 0;
        self.components.get(&id).is_some_and(counts)
    }

    fn matches(&self, terms: &[Term]) -> bool {
        terms.iter().all(|&term| {
            term.1 & TSR_TERM_OPTIONAL != 0 || self.finds(term) == (term.1 & TSR_TERM_WITHOUT == 0)
        })
    }
}

impl Oracle {
    /// In index order.
    fn matching(&self, terms: &[Term]) -> Vec<Entity> {
        self.living.values().filter(|it| it.matches(terms)).map(|it| it.handle).collect()
    }

    fn owners(&self, types: &[Type]) -> Vec<Entity> {
        self.matching(&types.iter().map(|&id| (id, TSR_TERM_INCLUDE_DISABLED)).collect::<Vec<_>>())
    }

    pub(super) fn check_listing(&self, id: Type, listed: &[Entity]) -> Outcome {
        let mut listed = listed.to_vec();
        if kind(id).is_packed() {
            listed.sort_by_key(|&entity| entity as u32);
        }
        assert_eq!(listed, self.owners(&[id]), "the entities of type {id}");
        Ok(())
    }

    pub(super) fn inspect(&mut self, entity: Entity, reply: &Reply) -> Outcome {
        let mut types = self.types_of(entity)?;
        self.check_seen(entity, &types, &reply.seen);
        let living = self.entity(entity)?;
        types.retain(|id| !living.components[id].enabled);
        assert_eq!(reply.disabled, types, "the disabled types");
        assert_eq!(
            (reply.entities[0], &reply.entities[1..]),
            (living.parent, &living.children[..])
        );
        Ok(())
    }

    pub(super) fn subtree(&self, root: Entity) -> Vec<Entity> {
        let below = self.living[&(root as u32)].children.iter().flat_map(|&it| self.subtree(it));
        [root].into_iter().chain(below).collect()
    }

    pub(super) fn walk(&mut self, root: Entity, walked: &[Entity]) -> Outcome {
        let expected = if root == TSR_NULL_ENTITY {
            let is_root = |it: &&Living| it.parent == TSR_NULL_ENTITY && !it.children.is_empty();
            self.living.values().filter(is_root).flat_map(|it| self.subtree(it.handle)).collect()
        } else {
            self.entity(root)?;
            self.subtree(root)
        };
        assert_eq!(walked, expected);
        Ok(())
    }

    pub(super) fn follow(&mut self, call: &Replay, number: usize) -> Outcome {
        let (entity, id, made_at) = self.references[number];
        require(self.existing_since(entity, id).is_ok_and(|it| it <= made_at), TSR_ERR_STALE)?;
        assert_eq!(call.record.reply.entities, [entity]);
        let expected = (id != TSR_NO_TYPE).then_some(id);
        self.check_seen(entity, expected.as_slice(), &call.record.reply.seen);
        Ok(())
    }

    pub(super) fn get_singleton(&mut self, call: &Replay, id: Type) -> Outcome {
        let (_, singleton) =
            self.singletons.iter_mut().find(|it| it.0 == id).ok_or(TSR_ERR_ABSENT)?;
        singleton.check(&call.record.reply.seen[0], false);
        Ok(())
    }

    fn check_reorderable(&self, call: &Replay, types: &[Type]) -> Outcome {
        require(types.iter().all(|&id| kind(id).is_packed()), TSR_ERR_WRONG_LAYOUT)?;
        require(types.iter().all(|id| !self.pins.contains(id)), TSR_ERR_BUSY)?;
        self.unless_a_callback_objects(call)
    }

    pub(super) fn sort(&mut self, call: &Replay, id: Type) -> Outcome {
        self.check_reorderable(call, &[id])?;
        let mut expected = call.record.reply.earlier.clone();
        self.check_listing(id, &expected)?;
        expected.sort_by_cached_key(|&entity| sort_key(self.component(entity, id).unwrap().value));
        assert_eq!(call.record.reply.entities, expected);
        Ok(())
    }

    pub(super) fn arrange(&mut self, call: &Replay, types: &[Type]) -> Outcome {
        self.check_reorderable(call, types)?;
        let (shared, mut arrays) = (self.owners(types), &call.record.reply.entities[..]);
        for &id in types {
            let array = arrays.split_off(..self.owners(&[id]).len()).unwrap();
            assert_eq!(array[..shared.len()], shared);
            self.check_listing(id, array)?;
        }
        Ok(())
    }

    /// Each entity that is alive at the start has one turn, and is visited if it matches then.
    pub(super) fn run_loop(&mut self, call: &mut Replay, plan: &Loop) -> Outcome {
        let reply = &call.record.reply;
        assert_eq!(reply.count, self.matching(&plan.terms).len(), "the count");
        let turns = match plan.order {
            Some(id) => self.check_listing(id, &reply.earlier).map(|()| reply.earlier.clone())?,
            None => self.matching(&[]),
        };
        let (clears_begun, mut visits) = (self.clears_begun, 0);
        for entity in turns {
            if visits == plan.most_visits || self.clears_begun != clears_begun {
                break;
            }
            let Some(living) = self.entity(entity).ok().filter(|it| it.matches(&plan.terms)) else {
                continue;
            };
            let given = |&&term: &&Term| term.1 & TSR_TERM_NO_VALUE == 0 && living.finds(term);
            let types: Vec<_> = plan.terms.iter().filter(given).map(|term| term.0).collect();
            let visit = call.callbacks.next();
            assert_eq!(visit.map(|it| it.event), Some(Event::Visit(entity)), "the next visit");
            self.check_seen(entity, &types, &visit.unwrap().seen);
            visit.unwrap().calls.iter().for_each(|nested| self.check(nested));
            visits += 1;
        }
        Ok(())
    }
}
