//! The registry, the manager and the pool against their models. Each allocation fails once first.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

use tessera::ffi::*;

use crate::catalog::{Kind, Ledger, Temporary, Value, owning};
use crate::support::{Host, Random, seeds};

const KIND: Kind = owning(64, 64, TSR_LAYOUT_AUTO);

const PLAIN: Kind = Kind { owning: false, ..KIND };

#[derive(Default)]
struct Bench {
    host: Host,
    ledger: Ledger,
}

fn ledger<'a>(user: *mut c_void) -> &'a Ledger {
    c!(&*user.cast::<Ledger>())
}

extern "C" fn destroy(values: *mut c_void, count: usize, user: *mut c_void) {
    (0..count).for_each(|at| _ = ledger(user).end(KIND, values.wrapping_byte_add(at * KIND.size)));
}

extern "C" fn copy(to: *mut c_void, from: *const c_void, count: usize, user: *mut c_void) -> i32 {
    for offset in (0..count).map(|at| at * KIND.size) {
        let value = KIND.read(from.wrapping_byte_add(offset));
        ledger(user).build(KIND, to.wrapping_byte_add(offset), value);
    }
    TSR_OK
}

extern "C" fn relocate(to: *mut c_void, from: *mut c_void, count: usize, user: *mut c_void) {
    ledger(user).relocate(KIND, to, from, count);
}

fn describe_plain() -> tsr_type_desc {
    sized!(tsr_type_desc { size: KIND.size, alignment: KIND.alignment })
}

impl Bench {
    fn describe(&self) -> tsr_type_desc {
        sized!(tsr_type_desc {
            size: KIND.size,
            alignment: KIND.alignment,
            destroy: Some(destroy),
            copy: Some(copy),
            relocate: Some(relocate),
            user_data: std::ptr::from_ref(&self.ledger).cast_mut().cast(),
        })
    }

    fn options(&self) -> tsr_container_options {
        let (struct_size, memory) = (size_of::<tsr_container_options>(), self.host.memory());
        tsr_container_options { struct_size, memory }
    }

    /// Makes a call after failing each of its allocations.
    fn persist<T>(&self, call: impl FnMut() -> (tsr_status, T)) -> (tsr_status, T) {
        let values = self.ledger.len();
        self.host.refuse_each(call, |(status, _)| {
            assert_eq!((status, self.ledger.len()), (TSR_ERR_OUT_OF_MEMORY, values));
        })
    }

    fn make<T>(&self, make: impl Fn(&mut *mut T) -> tsr_status) -> *mut T {
        let mut made = null_mut();
        assert_eq!(self.persist(|| (make(&mut made), ())).0, TSR_OK);
        made
    }

    fn without_allocating<R>(&self, call: impl FnOnce() -> R) -> R {
        let requests = self.host.requests.get();
        let result = call();
        assert_eq!(self.host.requests.get(), requests, "the call allocated");
        result
    }

    fn read(
        &self,
        kind: Kind,
        (status, place): (tsr_status, *mut c_void),
    ) -> Result<Value, tsr_status> {
        if status == TSR_OK { Ok(self.ledger.read(kind, place)) } else { Err(status) }
    }
}

/// Numbers 0, 1, 2..., the last freed first, each with an item.
#[derive(Default)]
struct Numbered<T> {
    items: BTreeMap<usize, T>,
    freed: Vec<usize>,
}

impl<T> Numbered<T> {
    fn insert(&mut self, item: T) -> usize {
        let number = self.freed.pop().unwrap_or(self.items.len());
        self.items.insert(number, item);
        number
    }

    fn remove(&mut self, number: usize) -> Option<T> {
        self.items.remove(&number).inspect(|_| self.freed.push(number))
    }

    /// A number that is in use, more often than not.
    fn any(&self, random: &Random) -> usize {
        random.below(self.items.len() + self.freed.len() + 2)
    }

    fn next(&self, start: usize) -> (tsr_status, usize) {
        self.items.range(start..).next().map_or((TSR_DONE, 0), |(&number, _)| (TSR_OK, number))
    }
}

fn status_if(done: bool, otherwise: tsr_status) -> tsr_status {
    if done { TSR_OK } else { otherwise }
}

/// By either of the two calls.
fn store_unset(
    registry: *mut tsr_registry,
    in_registers: bool,
) -> (tsr_status, (usize, *mut c_void)) {
    if in_registers {
        let slot = c!(tsr_registry_store_unset_slot(registry));
        return (slot.status, (slot.ticket as usize, slot.value));
    }
    let mut ticket = 0;
    let (status, slot) = try_get!(tsr_registry_store_unset(registry, &mut ticket));
    (status, (ticket, slot))
}

#[test]
fn a_registry_agrees_with_its_model() {
    for (seed, kind) in seeds(3).flat_map(|seed| [(seed, KIND), (seed, PLAIN)]) {
        let (bench, random, mut model) = (Bench::default(), Random::new(seed), Numbered::default());
        let desc = if kind.owning { bench.describe() } else { describe_plain() };
        let options = bench.options();
        let mut registry = bench.make(|out| c!(tsr_registry_new(&desc, &options, out, null_mut())));
        for value in 0..3000 {
            let ticket = model.any(&random);
            match random.below(200) {
                action @ 0..30 => {
                    let (status, (ticket, slot)) =
                        bench.persist(|| store_unset(registry, action % 2 == 0));
                    if kind.owning {
                        assert_eq!((status, ticket, slot), (TSR_ERR_NEEDS_COMMIT, 0, null_mut()));
                    } else {
                        assert_eq!((status, ticket), (TSR_OK, model.insert(value)));
                        kind.write(slot, value);
                    }
                }
                30..60 => {
                    let source = Temporary::new(KIND, value);
                    let stored =
                        bench.persist(|| try_get!(tsr_registry_store(registry, source.as_ptr())));
                    assert_eq!(stored, (TSR_OK, model.insert(value)));
                }
                action @ 60..100 => {
                    let mut ticket = 0;
                    let (_, slot) = bench
                        .persist(|| try_get!(tsr_registry_store_reserve(registry, &mut ticket)));
                    assert_eq!(ticket, model.insert(value));
                    assert_eq!(try_get!(tsr_registry_is_valid(registry, ticket)), (TSR_OK, false));
                    if action < 90 {
                        bench.ledger.build(kind, slot, value);
                        ok!(tsr_registry_store_commit(registry, ticket));
                    } else {
                        model.remove(ticket);
                        ok!(tsr_registry_store_cancel(registry, ticket));
                    }
                }
                100..196 => {
                    let status =
                        bench.without_allocating(|| c!(tsr_registry_remove(registry, ticket)));
                    assert_eq!(status, status_if(model.remove(ticket).is_some(), TSR_ERR_STALE));
                }
                196..199 => {
                    let reserve = || (c!(tsr_registry_reserve(registry, 3 * ticket)), ());
                    assert_eq!(bench.persist(reserve).0, TSR_OK);
                }
                _ => {
                    let clone =
                        bench.make(|out| c!(tsr_registry_clone(registry, None, null_mut(), out)));
                    ok!(tsr_registry_free(std::mem::replace(&mut registry, clone)));
                }
            }
            let expected = model.items.get(&ticket).copied().ok_or(TSR_ERR_STALE);
            assert_eq!(bench.read(kind, try_get!(tsr_registry_get(registry, ticket))), expected);
            assert_eq!(try_get!(tsr_registry_next(registry, ticket)), model.next(ticket));
            assert_eq!(try_get!(tsr_registry_size(registry)), (TSR_OK, model.items.len()));
            assert_eq!(bench.ledger.len(), if kind.owning { model.items.len() } else { 0 });
        }
        bench.without_allocating(|| ok!(tsr_registry_free(registry)));
        assert_eq!(bench.ledger.len(), 0);
    }
}

/// Each entity's tickets by type, and each type's values by ticket.
#[derive(Default)]
struct Manager {
    entities: Numbered<BTreeMap<usize, usize>>,
    registries: [Numbered<Value>; 20],
}

impl Manager {
    fn ticket(&self, id: usize, of: usize) -> Result<usize, tsr_status> {
        self.entities.items.get(&id).ok_or(TSR_ERR_STALE)?.get(&of).copied().ok_or(TSR_ERR_ABSENT)
    }

    fn add(&mut self, id: usize, of: usize, value: Value) -> tsr_status {
        if self.ticket(id, of) != Err(TSR_ERR_ABSENT) {
            return self.ticket(id, of).err().unwrap_or(TSR_ERR_ALREADY_PRESENT);
        }
        self.entities.items.get_mut(&id).unwrap().insert(of, self.registries[of].insert(value));
        TSR_OK
    }

    fn remove(&mut self, id: usize, of: usize) -> tsr_status {
        let removed = self.ticket(id, of).map(|ticket| {
            self.registries[of].remove(ticket);
            self.entities.items.get_mut(&id).unwrap().remove(&of);
        });
        removed.err().unwrap_or(TSR_OK)
    }

    fn destroy(&mut self, id: usize) -> tsr_status {
        (0..self.registries.len()).for_each(|of| _ = self.remove(id, of));
        status_if(self.entities.remove(id).is_some(), TSR_ERR_STALE)
    }
}

#[test]
fn a_manager_agrees_with_its_model() {
    for seed in seeds(2) {
        let (bench, random, mut model) = (Bench::default(), Random::new(seed), Manager::default());
        // Every other type is plain.
        let (types, options) =
            ([(); 10].map(|()| [bench.describe(), describe_plain()]), bench.options());
        let types = types.as_flattened();
        let mut manager =
            bench.make(|out| c!(tsr_manager_new(types.as_ptr(), 20, &options, out, null_mut())));
        let type_count = [20, 4][seed as usize % 2];
        for value in 0..4000 {
            let (id, of) =
                (model.entities.any(&random), random.below(1 + random.below(type_count)));
            let kind = [KIND, PLAIN][of % 2];
            match random.below(100) {
                _ if value % 1300 == 1299 => {
                    let clone =
                        bench.make(|out| c!(tsr_manager_clone(manager, null(), null_mut(), out)));
                    ok!(tsr_manager_free(std::mem::replace(&mut manager, clone)));
                }
                0..20 => {
                    let created = bench.persist(|| try_get!(tsr_manager_create(manager)));
                    assert_eq!(created, (TSR_OK, model.entities.insert(BTreeMap::new())));
                }
                20..40 if !kind.owning => {
                    let (status, slot) =
                        bench.persist(|| try_get!(tsr_manager_add_unset(manager, id, of)));
                    assert_eq!(status, model.add(id, of, value));
                    (status == TSR_OK).then(|| kind.write(slot, value));
                }
                20..50 => {
                    let source = Temporary::new(KIND, value);
                    let add = || (c!(tsr_manager_add(manager, id, of, source.as_ptr())), ());
                    assert_eq!(bench.persist(add).0, model.add(id, of, value));
                }
                action @ 50..70 => {
                    let (status, slot) =
                        bench.persist(|| try_get!(tsr_manager_add_reserve(manager, id, of)));
                    assert_eq!(status, model.add(id, of, value));
                    if status == TSR_OK && action < 66 {
                        bench.ledger.build(kind, slot, value);
                        ok!(tsr_manager_add_commit(manager, id, of));
                    } else if status == TSR_OK {
                        assert_eq!(
                            c!(tsr_manager_add_cancel(manager, id, of)),
                            model.remove(id, of)
                        );
                    }
                }
                70..89 => {
                    let status =
                        bench.without_allocating(|| c!(tsr_manager_remove(manager, id, of)));
                    assert_eq!(status, model.remove(id, of));
                }
                89..99 => {
                    let status = bench.without_allocating(|| c!(tsr_manager_destroy(manager, id)));
                    assert_eq!(status, model.destroy(id));
                }
                _ => assert_eq!(
                    bench.persist(|| (c!(tsr_manager_reserve(manager, 3 * id)), ())).0,
                    TSR_OK
                ),
            }
            let (ticket, values) = (model.ticket(id, of), &model.registries[of]);
            let expected = ticket.map(|ticket| values.items[&ticket]);
            assert_eq!(bench.read(kind, try_get!(tsr_manager_get(manager, id, of))), expected);
            let found = try_get!(tsr_manager_ticket(manager, id, of));
            assert_eq!(found, ticket.map_or_else(|status| (status, 0), |ticket| (TSR_OK, ticket)));
            assert_eq!(
                try_get!(tsr_manager_registry_next(manager, of, id / 8)),
                values.next(id / 8)
            );
            assert_eq!(
                try_get!(tsr_manager_entity_count(manager)),
                (TSR_OK, model.entities.items.len())
            );
            assert_eq!(
                bench.ledger.len(),
                model.registries.iter().step_by(2).map(|it| it.items.len()).sum::<usize>()
            );
        }
        assert!(model.entities.items.len() > 256, "the run filled a block");
        bench.without_allocating(|| ok!(tsr_manager_free(manager)));
        assert_eq!(bench.ledger.len(), 0);
    }
}

#[test]
fn a_pool_agrees_with_its_model_and_never_allocates() {
    const CAPACITY: usize = 20;
    const INDICES: u32 = 28;
    for seed in seeds(3) {
        let (bench, random) = (Bench::default(), Random::new(seed));
        let (desc, options, indices) = (bench.describe(), bench.options(), INDICES as usize);
        let pool =
            bench.make(|out| c!(tsr_pool_new(&desc, CAPACITY, indices, &options, out, null_mut())));
        let (mut model, requests) = (Vec::<(tsr_entity, Value)>::new(), bench.host.requests.get());
        for value in 0..2000 {
            let entity = (1 + random.below(2) as u64) << 32 | random.below(indices + 2) as u64;
            let absent =
                if (entity as u32) < INDICES { TSR_ERR_ABSENT } else { TSR_ERR_OUT_OF_RANGE };
            if random.percent(50) {
                let position = model.iter().position(|it| it.0 == entity);
                let removed = position.map(|position| model.swap_remove(position)).is_some();
                assert_eq!(c!(tsr_pool_remove(pool, entity)), status_if(removed, absent));
            } else {
                let inserted = if random.percent(50) {
                    try_get!(tsr_pool_insert(pool, entity, Temporary::new(KIND, value).as_ptr()))
                } else {
                    match try_get!(tsr_pool_insert_reserve(pool, entity)) {
                        (TSR_OK, _) if random.percent(20) => {
                            ok!(tsr_pool_insert_cancel(pool));
                            continue;
                        }
                        (TSR_OK, slot) => {
                            bench.ledger.build(KIND, slot, value);
                            try_get!(tsr_pool_insert_commit(pool))
                        }
                        refused => refused,
                    }
                };
                let expected = match model.iter().position(|it| it.0 as u32 == entity as u32) {
                    _ if absent == TSR_ERR_OUT_OF_RANGE => Err(absent),
                    None if model.len() == CAPACITY => Err(TSR_ERR_FULL),
                    occupant => {
                        model.push((entity, value));
                        occupant.map(|position| model.swap_remove(position));
                        Ok(value)
                    }
                };
                assert_eq!(bench.read(KIND, inserted), expected);
            }
            let arrays: tsr_packed_arrays = get!(tsr_pool_arrays(pool));
            assert_eq!((arrays.count, bench.ledger.len()), (model.len(), model.len()));
            for (position, &(entity, value)) in model.iter().enumerate() {
                let place = (TSR_OK, arrays.values.wrapping_byte_add(position * KIND.size));
                assert_eq!(try_get!(tsr_pool_get(pool, entity)), place);
                assert_eq!(
                    (c!(*arrays.entities.add(position)), bench.read(KIND, place)),
                    (entity, Ok(value))
                );
                assert_eq!(try_get!(tsr_pool_get(pool, entity ^ 3 << 32)).0, TSR_ERR_ABSENT);
            }
        }
        ok!(tsr_pool_free(pool));
        assert_eq!((bench.ledger.len(), bench.host.requests.get()), (0, requests));
    }
}
