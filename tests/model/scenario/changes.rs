//! Choosing what to do next, and the calls that change entities and components.

use std::ffi::c_void;
use std::ptr::null_mut;

use tessera::ffi::*;

use super::Scenario;
use super::callbacks::{released, saw_add, saw_removal};
use super::types::{Number, is_transient, user_data};
use crate::catalog::{Temporary, kind};
use crate::rows::{listed, matches};

impl Scenario {
    /// Mostly a living entity; else a null, stale or future one.
    pub(super) fn any_entity(&self) -> tsr_entity {
        // Low indices are favoured, so that features meet on the same entities.
        let reach = self.random.pick(&[12, 12, 300, 300, 1500]).unwrap();
        let at = |_| try_get!(tsr_world_handle(self.world, self.random.below(reach) as u32)).1;
        let found = (0..20).map(at).find(|&entity| entity != TSR_NULL_ENTITY);
        let found = found.or_else(|| self.random.pick(&matches(self.world, &[])));
        let generations = if self.random.percent(4) { 1 << 32 } else { 0 };
        found.unwrap_or_default() ^ generations
    }

    /// Distinct types. A few sets come again and again, and so get blocks of their own.
    pub(super) fn type_set(&self) -> Vec<Number> {
        let mut numbers = match self.random.below(20) {
            draw if !self.plan.shape.plain && draw <= self.used.borrow().len() / 24 => {
                let share = self.random.pick(&[30, 100]).unwrap();
                let copyable = |&it: &_| kind(it).copyable && self.random.percent(share);
                self.used.borrow().iter().copied().filter(copyable).collect()
            }
            0..10 => (0..=self.random.below(3)).map(|_| self.type_to_add()).collect(),
            favourite => self.used.borrow()[favourite % 3..][..1 + favourite % 2].to_vec(),
        };
        let mut seen = std::collections::HashSet::new();
        numbers.retain(|&number| seen.insert(number));
        numbers
    }

    pub(super) fn act(&self, focus: Option<tsr_entity>) {
        let entity = focus.filter(|_| self.random.percent(50)).unwrap_or_else(|| self.any_entity());
        let owned = self.random.pick(&self.types_of(entity)).filter(|_| self.random.percent(90));
        let owned = owned.unwrap_or_else(|| self.used_type());
        let (world, id, depth) = (self.world, self.id(owned), self.depth.get());
        let lasting = !self.plan.shape.plain || self.random.percent(10);
        match self.random.below(100) {
            _ if depth == 0 && self.random.percent(self.plan.shape.bulk) => {
                self.nested(|| self.act_in_bulk());
            }
            4..12 if depth < 3 => self.run_loop(),
            12..19 if depth == 0 || self.random.percent(5) => self.update(),
            19..26 if depth == 0 || self.random.percent(15) => self.save_or_go_back(),
            26..29 => self.change_schedule(),
            29..33 => self.use_own_commands(entity),
            33..35 => self.create(1 + self.random.below(3)),
            35..46 => self.spawn(&self.type_set()),
            46..58 => self.add(entity, self.type_to_add()),
            58..60 => {
                let value = self.value(owned);
                call!(self, tsr_world_replace(world, entity, id, value.as_ptr()), entity, owned);
            }
            60..64 => {
                let source = self.any_entity();
                call!(self, tsr_world_clone(world, source, entity, null_mut()), source, entity);
            }
            64..68 if lasting => {
                let on = self.random.percent(35);
                call!(self, tsr_world_set_enabled(world, entity, id, on), entity, owned, on);
            }
            68..74 if lasting => self.link(entity),
            74..77 if lasting => {
                self.refer(entity, Some(owned).filter(|_| self.random.percent(80)))
            }
            77..80 if lasting => self.change_observers(owned),
            80..83 => self.change_singleton(),
            83..86 => self.reorder(),
            86..89 => self.manage_memory(),
            89 if self.random.below(20 + self.plan.shape.population) < 25 => {
                call!(self, tsr_world_clear(world));
            }
            89..95 => self.remove(entity, owned),
            95.. => self.destroy(entity),
            _ => self.inspect(entity),
        }
    }

    /// Fills and thins out whole blocks.
    fn act_in_bulk(&self) {
        let share = self.random.pick(&[10, 50, 85, 85, 100]).unwrap();
        let mut chosen = matches(self.world, &[]);
        let room = self.plan.shape.population.saturating_sub(chosen.len());
        let (count, mostly_empty) = (self.random.below(room.min(400) + 1), room > chosen.len());
        chosen.retain(|_| self.random.percent(share));
        let number = self.type_to_add();
        match self.random.below(if mostly_empty { 5 } else { 10 }) {
            0..3 => {
                let mut numbers = self.type_set();
                numbers.truncate(4);
                (0..count).for_each(|_| self.spawn(&numbers));
            }
            3 => self.create(count),
            4 | 5 => chosen.iter().for_each(|&entity| self.add(entity, number)),
            6 => chosen.iter().for_each(|&entity| self.remove(entity, number)),
            7 | 8 => chosen.iter().for_each(|&entity| self.destroy(entity)),
            _ => {
                let (list, count, mut done) = (chosen.as_ptr(), chosen.len(), 0);
                call!(self, tsr_world_destroy_many(self.world, list, count, &mut done), count);
                self.note(format!("destroyed {done}"));
            }
        }
        if self.entity_count() > 512 {
            self.reach("three_blocks", TSR_OK);
        }
    }

    fn create(&self, count: usize) {
        let mut made = vec![TSR_NULL_ENTITY; count];
        match count {
            1 => call!(self, tsr_world_create(self.world, &mut made[0])),
            _ => call!(self, tsr_world_create_many(self.world, made.as_mut_ptr(), count), count),
        };
        self.note(format!("made {made:x?}"));
    }

    pub(super) fn spawn(&self, numbers: &[Number]) {
        let (world, ids, count) = (self.world, self.ids(numbers), numbers.len());
        let (types, mut slots, mut made) = (ids.as_ptr(), vec![null_mut(); count], TSR_NULL_ENTITY);
        let build =
            |slots: &[_]| numbers.iter().zip(slots).for_each(|(&it, &at)| self.build(it, at));
        let unset_may_work = numbers.iter().all(|&it| kind(it).is_instant());
        match self.random.below(10) {
            0..4 if unset_may_work || self.random.percent(5) => {
                let status = call!(
                    self,
                    tsr_world_spawn_unset(world, types, slots.as_mut_ptr(), count, &mut made),
                    numbers
                );
                if status == TSR_OK {
                    build(&slots);
                }
            }
            4..7 => {
                let status = call!(
                    self,
                    tsr_world_spawn_reserve(world, types, slots.as_mut_ptr(), count, &mut made),
                    numbers
                );
                if status == TSR_OK {
                    self.meddle(self.plan.shape.meddling, Some(made));
                    if self.random.percent(10) {
                        call!(self, tsr_world_spawn_cancel(world, made, types, count));
                    } else {
                        build(&slots);
                        call_once!(self, tsr_world_spawn_commit(world, made, types, count));
                    }
                }
            }
            _ => {
                let values: Vec<_> = numbers.iter().map(|&number| self.value(number)).collect();
                let sources: Vec<_> = values.iter().map(Temporary::as_ptr).collect();
                call!(
                    self,
                    tsr_world_spawn(world, types, sources.as_ptr(), count, &mut made),
                    numbers
                );
            }
        }
        self.note(format!("made {made:x}"));
        if count > 64 && made != TSR_NULL_ENTITY {
            self.reach("65_types_in_a_block", TSR_OK);
        }
    }

    fn add(&self, entity: tsr_entity, number: Number) {
        let (world, id, source) = (self.world, self.id(number), self.value(number));
        let (source, mut value) = (source.as_ptr(), null_mut::<c_void>());
        match self.random.below(10) {
            0..3 if kind(number).is_instant() || self.random.percent(10) => {
                let status =
                    call!(self, tsr_world_add_unset(world, entity, id, &mut value), entity, number);
                if status == TSR_OK {
                    self.build(number, value);
                }
            }
            3..6 => {
                let status =
                    call!(self, tsr_world_reserve(world, entity, id, &mut value), entity, number);
                if status == TSR_OK {
                    let slot = std::mem::take(&mut value);
                    self.meddle(self.plan.shape.meddling, Some(entity));
                    if self.random.percent(10) {
                        call!(self, tsr_world_cancel(world, entity, id));
                    } else {
                        self.build(number, slot);
                        call_once!(self, tsr_world_commit(world, entity, id, &mut value));
                    }
                }
            }
            6 => {
                _ = call!(
                    self,
                    tsr_world_add_or_get(world, entity, id, source, &mut value),
                    entity,
                    number
                )
            }
            _ => {
                _ = call!(
                    self,
                    tsr_world_add(world, entity, id, source, &mut value),
                    entity,
                    number
                )
            }
        }
        self.note_value(number, value);
    }

    fn note_value(&self, number: Number, value: *mut c_void) {
        self.note(format!("value {:x?}", (!value.is_null()).then(|| self.read(number, value))));
    }

    fn remove(&self, entity: tsr_entity, number: Number) {
        let id = self.id(number);
        call!(self, tsr_world_remove(self.world, entity, id), entity, number);
    }

    fn destroy(&self, entity: tsr_entity) {
        call!(self, tsr_world_destroy(self.world, entity), entity);
    }

    fn children(&self, entity: tsr_entity) -> Vec<tsr_entity> {
        listed(|to, room, count| c!(tsr_world_children(self.world, entity, to, room, count)))
    }

    fn link(&self, child: tsr_entity) {
        let parent = if self.random.percent(10) { TSR_NULL_ENTITY } else { self.any_entity() };
        let before = self.random.pick(&self.children(parent)).filter(|_| self.random.percent(50));
        let before = before.unwrap_or_default();
        call!(self, tsr_world_set_parent(self.world, child, parent, before), child, parent, before);
    }

    fn inspect(&self, entity: tsr_entity) {
        let (world, children) = (self.world, self.children(entity));
        let component = |number| {
            let (id, mut part) = (self.id(number), null_mut());
            let enabled: bool = get!(tsr_world_is_enabled(world, entity, id));
            ok!(tsr_world_get_as(world, entity, id, &mut part));
            assert_eq!(part, get!(tsr_world_get(world, entity, id)));
            (number, enabled, self.read(number, part))
        };
        let components: Vec<_> = self.types_of(entity).into_iter().map(component).collect();
        self.note(format!("{entity:x} has {components:x?} and children {children:x?}"));
    }

    fn refer(&self, entity: tsr_entity, number: Option<Number>) {
        let (id, mut made) = (number.map_or(TSR_NO_TYPE, |it| self.id(it)), null_mut());
        let status =
            call!(self, tsr_reference_new(self.world, entity, id, &mut made), entity, number);
        if status == TSR_OK {
            let references = &mut self.holdings.borrow_mut().references;
            references.push((made, number));
            if references.len() > 8 {
                ok!(tsr_reference_free(self.random.take(references).unwrap().0));
            }
        }
    }

    pub(super) fn note_references(&self) {
        let follow = |&(reference, number): &(*mut tsr_reference, Option<Number>)| {
            let (status, owner) = try_get!(tsr_reference_owner(reference, &mut null_mut()));
            let read = |number| self.read(number, get!(tsr_reference_get(reference)));
            (status, owner, number.filter(|_| status == TSR_OK).map(read))
        };
        let found: Vec<_> = self.holdings.borrow().references.iter().map(follow).collect();
        self.note(format!("references {found:x?}"));
    }

    fn change_observers(&self, number: Number) {
        if self.holdings.borrow().observers.len() > self.random.below(8) {
            let observer = self.random.take(&mut self.holdings.borrow_mut().observers).unwrap();
            if call!(self, tsr_world_unobserve(self.world, observer)) != TSR_OK {
                self.holdings.borrow_mut().observers.push(observer);
            }
            return;
        }
        let (tag, hooks) = (number + 256 * self.random.below(256) as u32, self.random.below(4));
        let desc = sized!(tsr_observer_desc {
            on_add: (hooks != 0).then_some(saw_add as _),
            on_remove: (hooks != 1).then_some(saw_removal as _),
            release: Some(released),
            user_data: user_data(tag),
        });
        let (id, mut made) = (self.id(number), 0);
        if call!(self, tsr_world_observe(self.world, id, &desc, &mut made), tag) == TSR_OK {
            self.holdings.borrow_mut().observers.push(made);
        }
    }

    fn change_singleton(&self) {
        let (world, number) = (self.world, self.type_to_add());
        if self.mispredicting.get() && is_transient(number) {
            return; // No restore would undo it.
        }
        if kind(number).is_packed() && !self.plan.packed_singletons {
            return;
        }
        let (id, source, mut slot) = (self.id(number), self.value(number), null_mut());
        match self.random.below(3) {
            0 => _ = call!(self, tsr_world_singleton_remove(world, id), number),
            1 => {
                _ = call!(
                    self,
                    tsr_world_singleton_add(world, id, source.as_ptr(), &mut slot),
                    number
                )
            }
            _ => {
                let status = call!(self, tsr_world_singleton_reserve(world, id, &mut slot), number);
                if status == TSR_OK {
                    self.meddle(self.plan.shape.meddling, None);
                    if self.random.percent(20) {
                        call!(self, tsr_world_singleton_cancel(world, id));
                    } else {
                        self.build(number, slot);
                        call!(self, tsr_world_singleton_commit(world, id));
                    }
                }
            }
        }
        self.note_value(number, try_get!(tsr_world_singleton_get(world, id)).1);
    }

    fn manage_memory(&self) {
        let total = self.random.below(3 * self.plan.shape.population);
        if self.random.percent(60) && self.plan.shrinks {
            call!(self, tsr_world_shrink(self.world));
        } else {
            call!(self, tsr_world_reserve_entities(self.world, total), total);
        }
    }
}
