//! What a world and its readers should hold, in maps and sets.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;

use tessera::ffi::{tsr_entity as Entity, *};

/// A type's place among those of a run.
pub type Number = usize;

pub fn index(entity: Entity) -> u32 {
    entity as u32
}

#[derive(Clone, Copy)]
pub struct Component {
    pub value: u64,
    pub enabled: bool,
}

#[derive(Clone, Default)]
pub struct Record {
    pub handle: Entity,
    pub parent: Entity,
    pub deactivated: bool,
    pub components: BTreeMap<Number, Component>,
}

/// All that a save holds.
#[derive(Clone, Default)]
pub struct Contents {
    pub living: BTreeMap<u32, Record>,
    pub ever_made: BTreeSet<Entity>,
    pub reserved: Vec<Range<u32>>,
    /// In quarters of a step.
    pub time: u32,
}

/// One term of a query or a system, with what it has yet to see if it asks for changes.
#[derive(Clone, Default)]
pub struct Term {
    pub number: Number,
    pub flags: u32,
    pub unread: BTreeSet<Entity>,
    /// The values that it has seen, if it compares.
    pub copies: Option<BTreeMap<Entity, u64>>,
    /// By the system or the section that is running.
    pub visited: BTreeSet<Entity>,
}

impl Term {
    pub fn reads(&self) -> bool {
        self.flags & (TSR_TERM_CHANGED | TSR_TERM_ADDED) != 0
    }

    pub fn start_anew(&mut self, contents: &Contents) {
        self.copies.iter_mut().for_each(BTreeMap::clear);
        self.unread = contents.owners(self.number).collect();
    }
}

#[derive(Clone, Default)]
pub struct Reader {
    pub terms: Vec<Term>,
    /// Whether a system has consumed a change of it.
    pub is_simulated: bool,
}

#[derive(Clone, Default)]
pub struct Removals {
    pub number: Number,
    pub backlog: usize,
    pub peak: usize,
    pub unread: VecDeque<Entity>,
    /// Those of the last call, whose order is the library's to choose.
    pub recent: Vec<Entity>,
    pub lost: u64,
    pub is_simulated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Updated(Entity, Number),
    Destroyed(Entity),
    Reparented(Entity),
}

/// Readers go by the step in which they were made.
#[derive(Clone, Default)]
pub struct Model {
    pub contents: Contents,
    pub readers: BTreeMap<usize, Reader>,
    pub removals: BTreeMap<usize, Removals>,
    /// What observers would have heard since they were last asked.
    pub events: Vec<Event>,
    /// For each handle, the count of creates when it was last made.
    pub births: BTreeMap<Entity, usize>,
    pub birth_count: usize,
}

impl Contents {
    pub fn get(&self, entity: Entity) -> Option<&Record> {
        self.living.get(&index(entity)).filter(|it| it.handle == entity)
    }

    pub fn at(&mut self, entity: Entity) -> &mut Record {
        self.living.get_mut(&index(entity)).unwrap()
    }

    pub fn component(&self, entity: Entity, number: Number) -> Option<Component> {
        self.get(entity)?.components.get(&number).copied()
    }

    pub fn owners(&self, number: Number) -> impl Iterator<Item = Entity> {
        let has = move |it: &&Record| it.components.contains_key(&number);
        self.living.values().filter(has).map(|it| it.handle)
    }

    pub fn ancestry(&self, entity: Entity) -> impl Iterator<Item = &Record> {
        std::iter::successors(self.get(entity), |it| self.get(it.parent))
    }

    pub fn is_active(&self, entity: Entity) -> bool {
        self.ancestry(entity).all(|it| !it.deactivated)
    }

    /// Whether an entity matches, whatever has changed.
    pub fn fits(&self, terms: &[Term], entity: Entity) -> bool {
        let fits = |term: &Term| {
            let counts = |it: Component| it.enabled || term.flags & TSR_TERM_INCLUDE_DISABLED != 0;
            self.component(entity, term.number).is_some_and(counts)
                == (term.flags & TSR_TERM_WITHOUT == 0)
        };
        let takes_inactive = terms.iter().any(|it| it.flags & TSR_TERM_INCLUDE_INACTIVE != 0);
        self.get(entity).is_some()
            && terms.iter().all(fits)
            && (takes_inactive || self.is_active(entity))
    }
}

impl Model {
    fn terms_on(&mut self, number: Number) -> impl Iterator<Item = &mut Term> {
        let all = self.readers.values_mut().flat_map(|it| &mut it.terms);
        all.filter(move |term| term.number == number && term.reads())
    }

    pub fn create(&mut self, handle: Entity) {
        let old =
            self.contents.living.insert(index(handle), Record { handle, ..Record::default() });
        assert!(old.is_none(), "an index is in use twice");
        self.contents.ever_made.insert(handle);
        self.birth_count += 1;
        self.births.insert(handle, self.birth_count);
    }

    /// For a handle that the world has chosen.
    pub fn create_anew(&mut self, handle: Entity) {
        assert!(!self.contents.ever_made.contains(&handle), "a handle was repeated");
        assert!(!self.contents.reserved.iter().any(|it| it.contains(&index(handle))), "reserved");
        self.create(handle);
    }

    pub fn add(&mut self, entity: Entity, number: Number, component: Component) {
        self.contents.at(entity).components.insert(number, component);
        self.terms_on(number).for_each(|term| _ = term.unread.insert(entity));
        self.note_peak(number);
    }

    pub fn note_peak(&mut self, number: Number) {
        for reader in self.removals.values_mut().filter(|it| it.number == number) {
            reader.peak = reader.peak.max(self.contents.owners(number).count());
        }
    }

    pub fn write(&mut self, entity: Entity, number: Number, value: u64) {
        self.contents.at(entity).components.get_mut(&number).unwrap().value = value;
    }

    /// A command does not wake the readers that have just visited its entity.
    pub fn mark(&mut self, entity: Entity, number: Number, forced: bool, by_command: bool) {
        let value = self.contents.component(entity, number).unwrap().value;
        for term in self.terms_on(number).filter(|it| it.flags & TSR_TERM_CHANGED != 0) {
            if by_command && term.visited.contains(&entity) {
                term.copies.iter_mut().for_each(|it| _ = it.insert(entity, value));
            } else if forced || term.copies.is_none() {
                term.unread.insert(entity);
            }
        }
        self.events.push(Event::Updated(entity, number));
    }

    pub fn remove(&mut self, entity: Entity, number: Number) {
        self.contents.at(entity).components.remove(&number);
        for term in self.terms_on(number) {
            term.unread.remove(&entity);
            term.visited.remove(&entity);
            term.copies.iter_mut().for_each(|it| _ = it.remove(&entity));
        }
        let readers = self.removals.values_mut().filter(|it| it.number == number);
        readers.for_each(|it| it.recent.push(entity));
    }

    pub fn destroy(&mut self, entity: Entity) {
        let children = self.contents.living.values().filter(|it| it.parent == entity);
        children
            .map(|it| it.handle)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|it| self.destroy(it));
        for number in self.contents.at(entity).components.clone().into_keys() {
            self.remove(entity, number);
        }
        self.contents.living.remove(&index(entity));
        self.events.push(Event::Destroyed(entity));
    }

    pub fn matches(&self, reader: usize, entity: Entity) -> bool {
        let terms = &self.readers[&reader].terms;
        let is_unread = |term: &Term| {
            let value = self.contents.component(entity, term.number).unwrap().value;
            term.unread.contains(&entity)
                || term.copies.as_ref().is_some_and(|it| it.get(&entity) != Some(&value))
        };
        self.contents.fits(terms, entity) && terms.iter().filter(|it| it.reads()).all(is_unread)
    }

    pub fn all_matches(&self, reader: usize) -> Vec<Entity> {
        let living = self.contents.living.values().map(|it| it.handle);
        living.filter(|&it| self.matches(reader, it)).collect()
    }

    pub fn consume(&mut self, reader: usize, entity: Entity, in_system: bool) {
        let Reader { terms, is_simulated } = self.readers.get_mut(&reader).unwrap();
        for term in terms.iter_mut().filter(|it| it.reads()) {
            if let Some(Component { value, .. }) = self.contents.component(entity, term.number) {
                term.unread.remove(&entity);
                term.copies.iter_mut().for_each(|it| _ = it.insert(entity, value));
                term.visited.insert(entity);
                *is_simulated |= in_system;
            }
        }
    }

    pub fn forget_visits(&mut self) {
        self.readers.values_mut().flat_map(|it| &mut it.terms).for_each(|it| it.visited.clear());
    }

    /// A restore has the `past` of the readers, and a load has none.
    pub fn replace(&mut self, contents: &Contents, past: Option<&Model>) {
        for (key, reader) in &mut self.readers {
            match past.and_then(|it| it.readers.get(key)).filter(|_| reader.is_simulated) {
                Some(then) => reader.terms = then.terms.clone(),
                None => reader.terms.iter_mut().for_each(|it| it.start_anew(contents)),
            }
        }
        for (key, reader) in &mut self.removals {
            let number = reader.number;
            match past.and_then(|it| it.removals.get(key)).filter(|_| reader.is_simulated) {
                Some(then) => *reader = Removals { is_simulated: true, ..then.clone() },
                None => {
                    let stays = |it| past.is_some() && contents.component(it, number).is_some();
                    reader.recent.extend(self.contents.owners(number).filter(|&it| !stays(it)));
                }
            }
        }
        self.contents = contents.clone();
    }
}
