//! The cost of the C interface's everyday calls. Throughput is in entities, or values, a second.

use std::ffi::c_void;
use std::hint::black_box;
use std::mem::{MaybeUninit, zeroed};
use std::ptr::{null, null_mut};

use criterion::{BatchSize, BenchmarkGroup, Criterion, Throughput, measurement::WallTime};
use tessera::ffi::*;

const COUNT: usize = 10_000;
const LAYOUTS: [(&str, u32); 4] = [
    ("auto", TSR_LAYOUT_AUTO),
    ("indexed", TSR_LAYOUT_INDEXED),
    ("pooled", TSR_LAYOUT_POOLED),
    ("packed", TSR_LAYOUT_PACKED),
];

type Vector = [f32; 2];
static ONES: Vector = [1.0; 2];

macro_rules! c {
    ($call:expr) => {
        // SAFETY: the benchmarks keep the header's conventions: live handles, pointers to values
        // of the registered type, and results that are used before the next change.
        unsafe { $call }
    };
}

#[track_caller]
fn check(status: tsr_status) {
    assert_eq!(status, TSR_OK);
}

fn ones() -> *const c_void {
    ONES.as_ptr().cast()
}

fn vector_type(layout: u32) -> tsr_type_desc {
    let (size, alignment) = (size_of::<Vector>(), align_of::<Vector>());
    tsr_type_desc {
        struct_size: size_of::<tsr_type_desc>(),
        size,
        alignment,
        layout,
        ..c!(zeroed())
    }
}

struct World {
    handle: *mut tsr_world,
    /// Position, velocity, and one that no entity has at first.
    types: [tsr_type; 3],
    entities: Vec<tsr_entity>,
}

impl World {
    fn empty(layout: u32) -> Self {
        let (mut handle, mut types, desc) = (null_mut(), [0; 3], vector_type(layout));
        check(c!(tsr_world_new(null(), &mut handle)));
        for id in &mut types {
            check(c!(tsr_world_register_type(handle, &desc, id, null_mut())));
        }
        Self { handle, types, entities: vec![TSR_NULL_ENTITY; COUNT] }
    }

    fn full(layout: u32) -> Self {
        let mut world = Self::empty(layout);
        world.spawn_all();
        world
    }

    fn spawn_all(&mut self) {
        let (types, values) = (self.types.as_ptr(), [ones(); 2]);
        for entity in &mut self.entities {
            check(c!(tsr_world_spawn(self.handle, types, values.as_ptr(), 2, entity)));
        }
    }

    /// Takes the velocity from about half of the entities, in no pattern that a loop could use.
    fn scattered(self) -> Self {
        let chosen = |entity: &&u64| {
            entity.wrapping_mul(**entity).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 63 == 0
        };
        for &entity in self.entities.iter().filter(chosen) {
            check(c!(tsr_world_remove(self.handle, entity, self.types[1])));
        }
        self
    }

    fn terms(&self) -> [tsr_term; 2] {
        [0, 1].map(|position| tsr_term { type_id: self.types[position], flags: 0 })
    }
}

impl Drop for World {
    fn drop(&mut self) {
        check(c!(tsr_world_free(self.handle)));
    }
}

fn group<'a>(criterion: &'a mut Criterion, name: &str) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(COUNT as u64));
    group
}

/// Times `work` on a new world each time, in every layout.
fn on_new_worlds(
    criterion: &mut Criterion,
    name: &str,
    make: fn(u32) -> World,
    work: fn(&mut World),
) {
    let mut group = group(criterion, name);
    for (name, layout) in LAYOUTS {
        group.bench_function(name, |timer| {
            timer.iter_batched_ref(|| make(layout), work, BatchSize::PerIteration);
        });
    }
}

/// Times `work`, which leaves the world's structure as it was, in every layout.
fn on_one_world(criterion: &mut Criterion, name: &str, make: fn(u32) -> World, work: fn(&World)) {
    let mut group = group(criterion, name);
    for (name, layout) in LAYOUTS {
        let world = make(layout);
        group.bench_function(name, |timer| timer.iter(|| work(&world)));
    }
}

fn create(criterion: &mut Criterion) {
    let mut group = group(criterion, "create");
    let mut time = |name: &str, work: fn(&mut World)| {
        let make = || World::empty(TSR_LAYOUT_AUTO);
        group.bench_function(name, |timer| {
            timer.iter_batched_ref(make, work, BatchSize::PerIteration)
        });
    };
    time("one by one", |world| {
        world.entities.iter_mut().for_each(|it| check(c!(tsr_world_create(world.handle, it))));
    });
    time("many", |world| {
        check(c!(tsr_world_create_many(world.handle, world.entities.as_mut_ptr(), COUNT)));
    });
}

fn components(criterion: &mut Criterion) {
    on_new_worlds(criterion, "spawn", World::empty, World::spawn_all);
    on_new_worlds(criterion, "destroy", World::full, |world| {
        world.entities.iter().for_each(|&it| check(c!(tsr_world_destroy(world.handle, it))));
    });
    on_one_world(criterion, "get", World::full, |world| {
        let mut value = null_mut();
        for &entity in &world.entities {
            check(c!(tsr_world_get(world.handle, entity, world.types[0], &mut value)));
            black_box(c!(*value.cast::<Vector>()));
        }
    });
    on_one_world(criterion, "add and remove", World::full, |world| {
        for &entity in &world.entities {
            check(c!(tsr_world_add(world.handle, entity, world.types[2], ones(), null_mut())));
        }
        for &entity in &world.entities {
            check(c!(tsr_world_remove(world.handle, entity, world.types[2])));
        }
    });
}

/// Adds `count` velocities to as many positions, starting `offset` into both arrays.
#[inline(always)]
fn advance(positions: *mut c_void, velocities: *mut c_void, offset: usize, count: usize) {
    let array = |start: *mut c_void| {
        c!(std::slice::from_raw_parts_mut(start.cast::<Vector>().add(offset), count))
    };
    for (position, velocity) in array(positions).iter_mut().zip(array(velocities)) {
        *position = [position[0] + velocity[0], position[1] + velocity[1]];
    }
}

fn begin(world: &World, terms: &[tsr_term]) -> tsr_cursor {
    let mut cursor = c!(zeroed());
    check(c!(tsr_cursor_begin(&mut cursor, world.handle, terms.as_ptr(), terms.len())));
    cursor
}

fn loop_over_runs(world: &World) {
    let (terms, mut room) = (world.terms(), MaybeUninit::<tsr_run>::uninit());
    let (mut cursor, run) = (begin(world, &terms), room.as_mut_ptr());
    while c!(tsr_cursor_next_run(&mut cursor, run)) == TSR_OK {
        c!(advance((*run).values[0], (*run).values[1], 0, (*run).count));
    }
}

fn loop_over_batches(world: &World) {
    let (terms, mut room) = (world.terms(), MaybeUninit::<tsr_batch>::uninit());
    let (mut cursor, batch) = (begin(world, &terms), room.as_mut_ptr());
    while c!(tsr_cursor_next_batch(&mut cursor, batch)) == TSR_OK {
        for span in c!(std::slice::from_raw_parts((*batch).spans, (*batch).span_count)) {
            let cell = |number: usize| c!((*span.cells.add(number)).value);
            match span.shape {
                TSR_SPAN_RUN | TSR_SPAN_DENSE => advance(cell(0), cell(1), 0, span.count),
                TSR_SPAN_LIST => {
                    let offsets = c!(std::slice::from_raw_parts(span.offsets, span.count));
                    offsets.iter().for_each(|&offset| advance(cell(0), cell(1), offset.into(), 1));
                }
                _ => (0..span.count)
                    .for_each(|row| advance(cell(row * 3 + 1), cell(row * 3 + 2), 0, 1)),
            }
        }
    }
}

fn loops(criterion: &mut Criterion) {
    let (mut positions, mut velocities) = (vec![ONES; COUNT], vec![ONES; COUNT]);
    let (positions, velocities) = (positions.as_mut_ptr().cast(), velocities.as_mut_ptr().cast());
    group(criterion, "loop, all match").bench_function("plain arrays", |timer| {
        timer.iter(|| advance(black_box(positions), black_box(velocities), 0, COUNT));
    });
    let scattered = |layout| World::full(layout).scattered();
    on_one_world(criterion, "loop over runs, all match", World::full, loop_over_runs);
    on_one_world(criterion, "loop over batches, all match", World::full, loop_over_batches);
    on_one_world(criterion, "loop over runs, half match", scattered, loop_over_runs);
    on_one_world(criterion, "loop over batches, half match", scattered, loop_over_batches);
}

fn registry(criterion: &mut Criterion) {
    let (mut group, mut registry) = (group(criterion, "registry"), null_mut());
    check(c!(tsr_registry_new(&vector_type(TSR_LAYOUT_AUTO), null(), &mut registry, null_mut())));
    let store_all =
        || (0..COUNT).for_each(|_| check(c!(tsr_registry_store(registry, ones(), &mut 0))));
    group.bench_function("store and remove", |timer| {
        timer.iter(|| {
            store_all();
            (0..COUNT).for_each(|ticket| check(c!(tsr_registry_remove(registry, ticket))));
        });
    });
    store_all();
    group.bench_function("get", |timer| {
        let mut value = null_mut();
        timer.iter(|| {
            for ticket in 0..COUNT {
                check(c!(tsr_registry_get(registry, ticket, &mut value)));
                black_box(c!(*value.cast::<Vector>()));
            }
        });
    });
    check(c!(tsr_registry_free(registry)));
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    for benchmarks in [create, components, loops, registry] {
        benchmarks(&mut criterion);
    }
    criterion.final_summary();
}
