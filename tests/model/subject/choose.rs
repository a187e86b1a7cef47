//! Choosing calls at random: mostly ones that can succeed, and some that cannot.

use tessera::ffi::*;

use super::Subject;
use crate::catalog::{INSTANT_TYPES, Value, kind};
use crate::script::{Call, Loop, Source, Term};

/// The entity and the type that a running callback is about.
type Focus = (Option<tsr_entity>, Option<tsr_type>);

impl Subject {
    fn any_entity(&self) -> tsr_entity {
        let holdings = self.holdings.borrow();
        let issued = &holdings.issued;
        let some = self.random.pick(issued).unwrap_or_default();
        match self.random.below(40) {
            0 => TSR_NULL_ENTITY,
            1 => some ^ 1 << self.random.below(64),
            2 => some,
            3..16 => {
                self.random.pick(&issued[issued.len().saturating_sub(6)..]).unwrap_or_default()
            }
            _ => (0..30)
                .filter_map(|_| self.random.pick(issued))
                .map(|old| try_get!(tsr_world_handle(self.world.get(), old as u32)).1)
                .find(|&entity| entity != TSR_NULL_ENTITY)
                .unwrap_or(some),
        }
    }

    fn any_type(&self) -> tsr_type {
        if self.profile.calm && self.random.percent(85) {
            return self.random.pick(&INSTANT_TYPES).unwrap();
        }
        let count = self.type_count() as usize;
        1 + self.random.below(if self.random.percent(30) { count.min(5) } else { count }) as u32
    }

    fn packed_type(&self) -> tsr_type {
        std::iter::repeat_with(|| self.any_type()).find(|&id| kind(id).is_packed()).unwrap()
    }

    fn value(&self, id: tsr_type) -> Value {
        kind(id).fit(self.random.below(1 << 31) as Value)
    }

    fn values(&self, types: &[tsr_type]) -> Vec<(tsr_type, Value)> {
        types.iter().map(|&id| (id, self.value(id))).collect()
    }

    fn source(&self, id: tsr_type) -> Source {
        let owner = self.any_entity();
        match try_get!(tsr_world_get(self.world.get(), owner, id)) {
            (TSR_OK, value) => Source(kind(id).read(value), Some(owner)),
            _ => Source(self.value(id), None),
        }
    }

    fn distinct(&self, most: usize, choose: fn(&Self) -> tsr_type) -> Vec<tsr_type> {
        let mut types = Vec::new();
        for id in (0..=self.random.below(most)).map(|_| choose(self)) {
            if !types.contains(&id) {
                types.push(id);
            }
        }
        types
    }

    fn type_set(&self) -> Vec<tsr_type> {
        if self.random.percent(15) {
            return self.distinct(if self.random.percent(20) { 24 } else { 5 }, Self::any_type);
        }
        if self.holdings.borrow().favourites.len() < 6 {
            let favourite = self.distinct(4, Self::any_type);
            self.holdings.borrow_mut().favourites.push(favourite);
        }
        self.random.pick(&self.holdings.borrow().favourites).unwrap()
    }

    pub(super) fn act(&self) {
        match self.random.below(100) {
            0..4 => self.act_in_bulk(),
            4..9 => self.change_under_a_query(),
            _ => self.act_near((None, None)),
        }
    }

    /// One change, after which a query must not use the matches that it kept.
    fn change_under_a_query(&self) {
        let entity = self.any_entity();
        let types = self.types_of(entity);
        let Some(owned) = self.random.pick(&types) else { return };
        let id = if self.random.percent(50) { owned } else { self.any_type() };
        let role = self.random.pick(&[0, TSR_TERM_OPTIONAL, TSR_TERM_WITHOUT]).unwrap();
        let terms = vec![(owned, 0), (id, role)];
        let plan = Loop {
            terms,
            order: None,
            cached: true,
            batches: true,
            slices: 1,
            most_visits: usize::MAX,
            quiet: true,
        };
        for _ in 0..2 {
            self.call(Call::Loop(Loop { most_visits: 0, ..plan.clone() }));
        }
        self.call_if_it_suits(match self.random.below(8) {
            0..3 => Call::Destroy(entity),
            3 => Call::Spawn(self.values(&types)),
            4 => Call::SetEnabled(entity, id, false),
            _ if types.contains(&id) => Call::Remove(entity, id),
            _ => Call::Add(entity, id, self.source(id)),
        });
        self.call(Call::Loop(plan));
    }

    /// Fills and thins out whole blocks.
    fn act_in_bulk(&self) {
        let (share, id) = (self.random.pick(&[5, 50, 80, 100]).unwrap(), self.any_type());
        let chosen = || self.living().into_iter().filter(|_| self.random.percent(share));
        let room = self.profile.population.saturating_sub(self.entity_count());
        let count = self.random.below(room.min(400) + 1);
        let calls: Vec<_> = match self.random.below(10) {
            0..4 => {
                let types = self.type_set();
                let unset =
                    self.random.percent(50) && types.iter().all(|&id| kind(id).is_instant());
                let spawn = if unset { Call::SpawnUnset } else { Call::Spawn };
                (0..count).map(|_| spawn(self.values(&types))).collect()
            }
            4 if share < 80 => vec![Call::CreateMany(count)],
            4 => vec![Call::Create; count],
            5 if kind(id).is_instant() => {
                chosen().map(|it| Call::AddUnset(it, id, self.value(id))).collect()
            }
            5 | 6 => chosen().map(|it| Call::Add(it, id, Source(self.value(id), None))).collect(),
            7 => chosen().map(|entity| Call::Remove(entity, id)).collect(),
            8 => chosen().map(Call::Destroy).collect(),
            _ => vec![Call::DestroyMany(chosen().collect())],
        };
        for call in calls {
            self.call(call);
        }
    }

    pub(super) fn act_near(&self, focus: Focus) {
        let near = || self.random.percent(50);
        let entity = focus.0.filter(|_| near()).unwrap_or_else(|| self.any_entity());
        let id = focus.1.filter(|_| near()).unwrap_or_else(|| self.any_type());
        let owned = self.random.pick(&self.types_of(entity)).filter(|_| self.random.percent(85));
        let owned = owned.unwrap_or(id);
        let call = match self.random.below(100) {
            0..3 => Call::Create,
            3..10 => Call::Spawn(self.values(&self.type_set())),
            10..13 => Call::SpawnUnset(self.values(&self.type_set())),
            13..16 => return self.reserve(Call::SpawnReserve(self.type_set())),
            16..21 => return self.reserve(Call::Reserve(entity, id)),
            21..26 if self.settle_reservation() => return,
            21..33 => Call::Add(entity, id, self.source(id)),
            33..35 => Call::AddOrGet(entity, id, self.source(id)),
            35..38 => Call::AddUnset(entity, id, self.value(id)),
            38..41 => Call::Replace(entity, owned, self.source(owned)),
            41..44 => Call::Clone(self.any_entity(), entity),
            44..48 => Call::SetEnabled(entity, owned, self.random.percent(40)),
            48..57 => Call::Remove(entity, owned),
            57..66 => Call::Destroy(entity),
            66..72 => {
                let parent = self.any_entity();
                let sibling = self.random.pick(&self.children(parent)).filter(|_| near());
                let before = if self.random.percent(5) { Some(self.any_entity()) } else { sibling };
                Call::SetParent(entity, parent, before.unwrap_or_default())
            }
            72..78 => Call::Inspect(entity),
            78..83 if self.depth() < 2 => return self.loop_at_random(),
            _ => return self.act_rarely(entity, id, owned),
        };
        self.call_if_it_suits(call);
    }

    fn act_rarely(&self, entity: tsr_entity, id: tsr_type, owned: tsr_type) {
        let (observers, references) = {
            let holdings = self.holdings.borrow();
            (holdings.observers.len(), holdings.references.len())
        };
        let recent = |count: usize| count - 1 - self.random.below(count.min(4));
        let call = match self.random.below(100) {
            0..5 if self.type_count() < self.profile.types => Call::Register,
            5..7 => Call::ReserveEntities(self.random.below(2 * self.profile.population)),
            7..10 => Call::CreateMany(self.random.below(5)),
            10 if self.random.percent(30) => Call::Clear,
            11..17 => Call::Shrink,
            17..21 => Call::Observe(id),
            21..29 if observers != 0 => Call::Unobserve(recent(observers)),
            29..35 => {
                Call::Refer(entity, if self.random.percent(20) { TSR_NO_TYPE } else { owned })
            }
            35..47 if references != 0 => Call::Follow(self.random.below(references)),
            47..50 => Call::AddSingleton(id, self.value(id)),
            50..52 => Call::BuildSingleton(id, self.value(id)),
            52..55 => Call::GetSingleton(id),
            55..59 => Call::RemoveSingleton(id),
            59..61 => {
                let id = self.packed_type();
                self.holdings.borrow_mut().pins.push(id);
                Call::Pin(id)
            }
            61..73 => match self.random.take(&mut self.holdings.borrow_mut().pins) {
                Some(id) => Call::Unpin(id),
                None => Call::Count,
            },
            73..79 => Call::Sort(if self.random.percent(80) { self.packed_type() } else { id }),
            79..85 if self.depth() < 2 => {
                let types = self.distinct(3, Self::packed_type);
                self.call(Call::Arrange(types.clone()));
                return self.loop_over(types.into_iter().map(|id| (id, 0)).collect());
            }
            85..87 => {
                let id = self.packed_type();
                let Some(arrays) = self.packed_arrays(id) else { return };
                let count = self.random.below(arrays.count.min(20) + 1);
                Call::DestroyListed(id, self.owners(id)[..count].to_vec())
            }
            87..89 => Call::Spawn(self.values(&[id, id])),
            89..95 => Call::List(id),
            _ => Call::Walk(entity),
        };
        self.call_if_it_suits(call);
    }

    fn call_if_it_suits(&self, call: Call) {
        let lasts = matches!(
            call,
            Call::SetParent(..) | Call::Refer(..) | Call::Observe(_) | Call::SetEnabled(..)
        );
        if !(self.profile.calm && lasts) || self.random.percent(4) {
            self.call(call);
        }
    }

    fn reserve(&self, call: Call) {
        let reservation = match (self.call(call.clone()), call) {
            ((TSR_OK, entity), Call::SpawnReserve(types)) => (entity, types, true),
            ((TSR_OK, _), Call::Reserve(entity, id)) => (entity, vec![id], false),
            _ => return,
        };
        self.holdings.borrow_mut().reservations.push(reservation);
        if !self.profile.long_reservations || self.random.percent(60) {
            self.settle_reservation();
        }
    }

    /// Commits or cancels an open reservation, if there is one.
    pub(super) fn settle_reservation(&self) -> bool {
        let open = self.random.take(&mut self.holdings.borrow_mut().reservations);
        let Some((entity, types, spawned)) = open else { return false };
        self.call(match (spawned, self.random.percent(85)) {
            (true, true) => Call::SpawnCommit(entity, self.values(&types)),
            (true, false) => Call::SpawnCancel(entity, types),
            (false, true) => Call::Commit(entity, types[0], self.value(types[0])),
            (false, false) => Call::Cancel(entity, types[0]),
        });
        true
    }

    fn loop_at_random(&self) {
        let known: Vec<_> = self.holdings.borrow().queries.keys().cloned().collect();
        if let Some(terms) = self.random.pick(&known).filter(|_| self.random.percent(25)) {
            return self.loop_over(terms);
        }
        let mut types = self.type_set();
        types.truncate(self.random.below(4));
        let flag = |flag, chance| if self.random.percent(chance) { flag } else { 0 };
        let flags = || flag(TSR_TERM_NO_VALUE, 10) | flag(TSR_TERM_INCLUDE_DISABLED, 25);
        let mut terms: Vec<Term> = types.into_iter().map(|id| (id, flags())).collect();
        for _ in 0..self.random.below(3) {
            let id = if self.random.percent(4) { TSR_NO_TYPE } else { self.any_type() };
            let role =
                self.random.pick(&[TSR_TERM_WITHOUT, TSR_TERM_OPTIONAL, TSR_TERM_OPTIONAL, 0]);
            terms.insert(self.random.below(terms.len() + 1), (id, role.unwrap() | flags()));
        }
        self.loop_over(terms);
    }

    fn loop_over(&self, terms: Vec<Term>) {
        let can_lead = |&&(id, flags): &&Term| {
            let required = flags & (TSR_TERM_WITHOUT | TSR_TERM_OPTIONAL) == 0;
            required && id != TSR_NO_TYPE && kind(id).is_packed()
        };
        let order = terms.iter().find(can_lead).map(|it| it.0).filter(|_| self.random.percent(50));
        let plan = Loop {
            order,
            cached: order.is_none() && self.random.percent(40),
            batches: self.random.percent(70),
            slices: if self.random.percent(20) { 2 + self.random.below(6) } else { 1 },
            most_visits: if self.random.percent(15) { self.random.below(30) } else { usize::MAX },
            quiet: self.random.percent(25),
            terms,
        };
        if plan.cached && self.random.percent(70) {
            // A query keeps its matches only once it has found them unchanged.
            self.call(Call::Loop(Loop { most_visits: 0, ..plan.clone() }));
        }
        order.map(|id| self.call(Call::Pin(id)));
        self.call(Call::Loop(plan));
        order.map(|id| self.call(Call::Unpin(id)));
    }
}
