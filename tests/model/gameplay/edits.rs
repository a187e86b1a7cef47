//! The calls that change a world, each made on it and on the model.

use std::ptr::null_mut;

use tessera::ffi::{tsr_entity as Entity, *};

use super::Run;
use super::model::{Component, Event, Number, index};
use super::values::Value;

impl Run {
    /// Mostly a living entity, and else one that may be dead.
    pub(super) fn any_entity(&self) -> Entity {
        let contents = &self.model.borrow().contents;
        let living = contents.living.values().nth(self.random.below(contents.living.len()));
        let old = || contents.ever_made.iter().nth(self.random.below(contents.ever_made.len()));
        living
            .filter(|_| self.random.percent(95))
            .map(|it| &it.handle)
            .or_else(old)
            .map_or(1, |it| *it)
    }

    /// Few numbers, so that one is often written again. The padding differs.
    pub(super) fn any_value(&self) -> Value {
        [self.random.below(3) as u64, self.random.below(1000) as u64]
    }

    /// What a call on a component that must be there answers.
    pub(super) fn status_of(&self, entity: Entity, number: Number) -> tsr_status {
        match self.model.borrow().contents.get(entity) {
            None => TSR_ERR_STALE,
            Some(it) if it.components.contains_key(&number) => TSR_OK,
            Some(_) => TSR_ERR_ABSENT,
        }
    }

    fn without_allocating(&self, call: impl FnOnce() -> tsr_status) -> tsr_status {
        let requests = self.host.requests.get();
        let status = call();
        assert_eq!(self.host.requests.get(), requests, "it allocated");
        status
    }

    fn spawn(&self) {
        let numbers = &[self.any_number(), 0][..];
        let numbers = &numbers[..1 + usize::from(numbers[0] != 0 && self.random.percent(70))];
        let (value, mut entity) = (self.any_value(), 0);
        let ids: Vec<_> = numbers.iter().map(|&it| self.types[it].id).collect();
        let (sources, out) = ([value.as_ptr().cast(); 2], &raw mut entity);
        let status = swept!(
            self,
            tsr_world_spawn(self.world, ids.as_ptr(), sources.as_ptr(), ids.len(), out)
        );
        assert_eq!(status, TSR_OK);
        let model = &mut *self.model.borrow_mut();
        model.create_anew(entity);
        for &number in numbers {
            model.add(entity, number, Component { value: value[0], enabled: true });
        }
    }

    fn create_many(&self) {
        let mut made = vec![0; self.random.below(self.shape.population / 4)];
        let (start, count) = (made.as_mut_ptr(), made.len());
        assert_eq!(swept!(self, tsr_world_create_many(self.world, start, count)), TSR_OK);
        made.into_iter().for_each(|it| self.model.borrow_mut().create_anew(it));
    }

    fn create_at(&self) {
        let old: Vec<_> = self.model.borrow().contents.ever_made.iter().copied().collect();
        let made_up = (1 + self.random.below(4) as u64) << 32 | self.random.below(900) as u64;
        let handle = self.random.pick(&old).filter(|_| self.random.percent(70)).unwrap_or(made_up);
        let is_taken = self.model.borrow().contents.living.contains_key(&index(handle));
        let status = swept!(self, tsr_world_create_at(self.world, handle));
        assert_eq!(status, if is_taken { TSR_ERR_ALREADY_PRESENT } else { TSR_OK });
        if !is_taken {
            self.model.borrow_mut().create(handle);
        }
    }

    fn reserve_indices(&self) {
        let (first, count) = (self.random.below(600), self.random.below(300));
        assert_eq!(swept!(self, tsr_world_reserve_indices(self.world, first, count)), TSR_OK);
        self.model.borrow_mut().contents.reserved.push(first as u32..(first + count) as u32);
    }

    /// Tells the model of a `set` that has been made.
    pub(super) fn note_set(&self, entity: Entity, number: Number, value: u64, by_command: bool) {
        let (status, model) = (self.status_of(entity, number), &mut *self.model.borrow_mut());
        if status == TSR_OK {
            model.write(entity, number, value);
            model.mark(entity, number, false, by_command);
        } else if status == TSR_ERR_ABSENT {
            model.add(entity, number, Component { value, enabled: true });
        }
    }

    fn set(&self, entity: Entity, number: Number) {
        let (id, value, found) =
            (self.types[number].id, self.any_value(), self.status_of(entity, number));
        let (world, source) = (self.world, value.as_ptr().cast());
        if self.random.percent(20) {
            assert_eq!(swept!(self, tsr_world_replace(world, entity, id, source)), found);
            if found != TSR_OK {
                return;
            }
        } else {
            let status = swept!(self, tsr_world_set(world, entity, id, source, null_mut()));
            assert_eq!(status, if found == TSR_ERR_STALE { found } else { TSR_OK });
        }
        self.note_set(entity, number, value[0], false);
    }

    /// Writes through a pointer, and tells nobody.
    pub(super) fn write(&self, entity: Entity, number: Number) {
        let (id, value) = (self.types[number].id, self.any_value()[0]);
        let place: *mut std::ffi::c_void = get!(tsr_world_get(self.world, entity, id));
        c!(place.cast::<u64>().write(value));
        self.model.borrow_mut().write(entity, number, value);
    }

    pub(super) fn call_mark(&self, entity: Entity, number: Number, forced: bool) -> tsr_status {
        let mark = if forced { tsr_world_mark_changed } else { tsr_world_mark_written };
        self.without_allocating(|| c!((mark)(self.world, entity, self.types[number].id)))
    }

    fn mark(&self, entity: Entity, number: Number) {
        let (found, forced) = (self.status_of(entity, number), self.random.percent(30));
        assert_eq!(self.call_mark(entity, number, forced), found);
        if found == TSR_OK {
            self.model.borrow_mut().mark(entity, number, forced, false);
        }
    }

    fn set_parent(&self, child: Entity) {
        let parent = if self.random.percent(25) { 0 } else { self.any_entity() };
        let status = swept!(self, tsr_world_set_parent(self.world, child, parent, 0));
        let model = &mut *self.model.borrow_mut();
        let contents = &mut model.contents;
        if parent != 0 && contents.get(parent).is_none() {
            assert_eq!(status, TSR_ERR_STALE);
        } else if contents.ancestry(parent).any(|it| it.handle == child) {
            assert_eq!(status, TSR_ERR_CYCLE);
        } else {
            assert_eq!(status, TSR_OK);
            if std::mem::replace(&mut contents.at(child).parent, parent) != parent {
                model.events.push(Event::Reparented(child));
            }
        }
    }

    fn clone_into(&self, target: Entity) {
        let source = self.any_entity();
        let Some(original) = self.model.borrow().contents.get(source).cloned() else { return };
        assert_eq!(swept!(self, tsr_world_clone(self.world, source, target, null_mut())), TSR_OK);
        let model = &mut *self.model.borrow_mut();
        model.contents.at(target).deactivated |= original.deactivated;
        for (number, component) in original.components {
            if model.contents.component(target, number).is_none() {
                model.add(target, number, component);
            }
        }
    }

    fn destroy(&self, entity: Entity) {
        assert_eq!(self.without_allocating(|| c!(tsr_world_destroy(self.world, entity))), TSR_OK);
        self.model.borrow_mut().destroy(entity);
    }

    /// Makes one call, mostly on `near` if that is not null.
    pub(super) fn edit(&self, near: Entity) {
        let entity = if near != 0 && self.random.percent(60) { near } else { self.any_entity() };
        let (world, number) = (self.world, self.any_number());
        let (id, found) = (self.types[number].id, self.status_of(entity, number));
        let is_crowded = self.model.borrow().contents.living.len() > self.shape.population;
        match self.random.below(100) {
            0..12 if !is_crowded => self.spawn(),
            12..17 if !is_crowded => self.create_at(),
            17 if self.random.percent(30) => self.reserve_indices(),
            18..40 => self.set(entity, number),
            40..52 => self.mark(entity, number),
            52..60 => {
                let status = self.without_allocating(|| c!(tsr_world_remove(world, entity, id)));
                assert_eq!(status, found);
                if found == TSR_OK {
                    self.model.borrow_mut().remove(entity, number);
                }
            }
            _ if found == TSR_ERR_STALE => {
                assert_eq!(c!(tsr_world_set_active(world, entity, false)), found);
            }
            60..72 if found == TSR_OK => self.write(entity, number),
            72..76 if found == TSR_OK => {
                let enabled = self.random.percent(60);
                assert_eq!(swept!(self, tsr_world_set_enabled(world, entity, id, enabled)), TSR_OK);
                let contents = &mut self.model.borrow_mut().contents;
                contents.at(entity).components.get_mut(&number).unwrap().enabled = enabled;
            }
            76..83 => {
                let active = self.random.percent(60);
                assert_eq!(swept!(self, tsr_world_set_active(world, entity, active)), TSR_OK);
                self.model.borrow_mut().contents.at(entity).deactivated = !active;
            }
            83..91 => self.set_parent(entity),
            91..94 => self.clone_into(entity),
            94.. | 0..17 => self.destroy(entity),
            _ => {}
        }
        self.check_reports();
    }

    pub(super) fn edit_many(&self) {
        let (world, number) = (self.world, self.any_number());
        let contents = self.model.borrow().contents.clone();
        match self.random.below(10) {
            0 => {
                assert_eq!(self.without_allocating(|| c!(tsr_world_clear(world))), TSR_OK);
                let roots = contents.living.values().filter(|it| it.parent == 0);
                roots.for_each(|it| self.model.borrow_mut().destroy(it.handle));
            }
            1 | 2 => {
                let id = self.types[number].id;
                assert_eq!(self.without_allocating(|| c!(tsr_world_remove_all(world, id))), TSR_OK);
                contents.owners(number).for_each(|it| self.model.borrow_mut().remove(it, number));
            }
            6 if contents.living.len() < self.shape.population => self.create_many(),
            3..6 => contents.living.values().for_each(|it| self.set(it.handle, number)),
            _ => (contents.living.len()..self.shape.population).for_each(|_| self.spawn()),
        }
    }
}
