//! Change detection, activity, chosen handles and fixed steps under random calls.

/// Makes a call with each of its allocations refused in turn, and then with none.
macro_rules! swept {
    ($run:ident, $($call:tt)*) => { $run.sweep(|| c!($($call)*)) };
}

mod edits;
mod loops;
mod model;
mod values;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use model::{Contents, Event, Model, Number};
use tessera::ffi::*;
use values::{OWNING_VALUES, Type, number_at};

use crate::support::{Host, Random, seeds};

const TYPES: usize = 4;

#[derive(Clone, Copy)]
struct Shape {
    steps: usize,
    population: usize,
    short_of_memory: bool,
}

/// What the run has made from the world. Readers go by their key in the model.
#[derive(Default)]
struct Holdings {
    queries: BTreeMap<usize, *mut tsr_query>,
    systems: Vec<usize>,
    removals: BTreeMap<usize, *mut tsr_removals>,
    snapshot: Option<(*mut tsr_snapshot, Model, u64)>,
    save: Option<(Vec<u8>, Contents, u64)>,
}

struct Run {
    shape: Shape,
    host: Box<Host>,
    world: *mut tsr_world,
    random: Random,
    types: Vec<Type>,
    /// Without observers, the fast paths run.
    is_observed: bool,
    heard: RefCell<Vec<Event>>,
    model: RefCell<Model>,
    holdings: RefCell<Holdings>,
    step: Cell<usize>,
    turn: RefCell<loops::Turn>,
    visits: Cell<usize>,
}

fn run_at<'a>(user: *mut c_void) -> &'a Run {
    c!(&*user.cast::<Run>())
}

type Hook = extern "C" fn(*mut tsr_world, tsr_entity, *mut c_void, *mut c_void) -> tsr_status;

macro_rules! hook {
    ($event:expr) => {{
        extern "C" fn hear(_: *mut tsr_world, it: u64, _: *mut c_void, run: *mut c_void) -> i32 {
            run_at(run).heard.borrow_mut().push($event(it));
            TSR_OK
        }
        Some(hear as Hook as _)
    }};
}

extern "C" fn append(bytes: *const c_void, size: usize, save: *mut c_void) -> tsr_status {
    c!((*save.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(bytes.cast::<u8>(), size)));
    TSR_OK
}

extern "C" fn note_merged(saved: tsr_entity, made: tsr_entity, map: *mut c_void) -> tsr_status {
    c!((*map.cast::<BTreeMap<tsr_entity, tsr_entity>>()).insert(saved, made));
    TSR_OK
}

impl Run {
    fn user(&self) -> *mut c_void {
        from_ref(self).cast_mut().cast()
    }

    fn sweep(&self, call: impl Fn() -> tsr_status) -> tsr_status {
        let mut status = TSR_ERR_OUT_OF_MEMORY;
        // Some calls can do without the memory, and must not be made again.
        for granted in (0..64).take_while(|_| self.shape.short_of_memory).map(Some).chain([None]) {
            if status == TSR_ERR_OUT_OF_MEMORY {
                self.host.refuse_after(granted);
                status = call();
            }
        }
        self.host.refuse_after(None);
        status
    }

    /// Only the first type has an observer of its updates.
    fn observe(&self) {
        let (world, user_data) = (self.world, self.user());
        let on_update = hook!(|it| Event::Updated(it, 0));
        let (on_destroy, on_reparent) = (hook!(Event::Destroyed), hook!(Event::Reparented));
        for (id, desc) in [
            (self.types[0].id, sized!(tsr_observer_desc { on_update, user_data })),
            (TSR_NO_TYPE, sized!(tsr_observer_desc { on_destroy, on_reparent, user_data })),
        ] {
            let _: tsr_observer = get!(tsr_world_observe(world, id, &desc));
        }
    }

    fn checksum(&self) -> u64 {
        let mut checksum = 0;
        ok!(tsr_world_checksum(self.world, &mut checksum, null_mut()));
        checksum
    }

    fn merge(&self, bytes: &[u8], saved: &Contents) {
        let mut made = BTreeMap::<tsr_entity, tsr_entity>::new();
        let user_data = (&raw mut made).cast();
        let options = sized!(tsr_load_options {
            flags: TSR_LOAD_MERGE,
            on_merged: Some(note_merged),
            user_data
        });
        let (world, start, size) = (self.world, bytes.as_ptr().cast(), bytes.len());
        assert_eq!(
            swept!(self, tsr_world_load_memory(world, start, size, &options, null_mut())),
            TSR_OK
        );
        let model = &mut *self.model.borrow_mut();
        for record in saved.living.values() {
            let entity = made[&record.handle];
            model.create_anew(entity);
            model.contents.at(entity).deactivated = record.deactivated;
            record.components.iter().for_each(|(&number, &it)| model.add(entity, number, it));
            if record.parent != 0 {
                model.contents.at(entity).parent = made[&record.parent];
                model.events.push(Event::Reparented(entity));
            }
        }
    }

    fn save_or_go_back(&self) {
        let (world, held) = (self.world, &mut *self.holdings.borrow_mut());
        match self.random.below(6) {
            0 => {
                let old = held.snapshot.take().map(|it| it.0);
                let snapshot = old.unwrap_or_else(|| get!(tsr_snapshot_new(world)));
                assert_eq!(swept!(self, tsr_world_snapshot(world, snapshot, null_mut())), TSR_OK);
                held.snapshot = Some((snapshot, self.model.borrow().clone(), self.checksum()));
            }
            1 => {
                let mut bytes = Vec::new();
                ok!(tsr_world_save(world, Some(append), (&raw mut bytes).cast(), null_mut()));
                held.save = Some((bytes, self.model.borrow().contents.clone(), self.checksum()));
            }
            2 => {
                let Some((bytes, contents, checksum)) = &held.save else { return };
                let (start, size) = (bytes.as_ptr().cast(), bytes.len());
                let status =
                    swept!(self, tsr_world_load_memory(world, start, size, null_mut(), null_mut()));
                assert_eq!((status, self.checksum()), (TSR_OK, *checksum));
                let model = &mut *self.model.borrow_mut();
                let old = model.contents.living.values().map(|it| Event::Destroyed(it.handle));
                let linked = contents.living.values().filter(|it| it.parent != 0);
                model.events.extend(old.chain(linked.map(|it| Event::Reparented(it.handle))));
                model.replace(contents, None);
            }
            3 => {
                let Some((bytes, contents, _)) = &held.save else { return };
                if self.model.borrow().contents.living.len() <= self.shape.population {
                    self.merge(bytes, contents);
                }
            }
            _ => {
                let Some((snapshot, past, checksum)) = &held.snapshot else { return };
                assert_eq!(swept!(self, tsr_world_restore(world, *snapshot, null_mut())), TSR_OK);
                assert_eq!(self.checksum(), *checksum);
                self.model.borrow_mut().replace(&past.contents, Some(past));
            }
        }
    }

    /// Compares what the last call told observers and readers of removals with the model.
    fn check_reports(&self) {
        let model = &mut *self.model.borrow_mut();
        let (mut heard, mut due) = (self.heard.take(), std::mem::take(&mut model.events));
        due.retain(|it| self.is_observed && !matches!(it, Event::Updated(_, 1..)));
        heard.sort();
        due.sort();
        assert_eq!(heard, due, "what observers heard");
        for (key, reader) in &mut model.removals {
            let (handle, mut count, mut lost) = (self.holdings.borrow().removals[key], 0, 0);
            let room = (reader.backlog + reader.peak).saturating_sub(reader.unread.len());
            let kept = reader.recent.len().min(room);
            reader.lost += (reader.recent.len() - kept) as u64;
            ok!(tsr_removals_count(handle, &mut count, &mut lost));
            assert_eq!((count, lost), (reader.unread.len() + kept, reader.lost), "removals");
            for position in reader.unread.len()..count {
                let entity = get!(tsr_removals_at(handle, position));
                let found = reader.recent.iter().position(|&it| it == entity);
                reader.unread.push_back(reader.recent.swap_remove(found.expect("a false removal")));
            }
            reader.recent.clear();
        }
        (0..TYPES).for_each(|number| model.note_peak(number));
    }

    fn check_contents(&self) {
        crate::validate::validate(self.world);
        assert_eq!(self.host.bytes.get(), get!(tsr_world_memory_use(self.world)));
        let (world, contents) = (self.world, &self.model.borrow().contents);
        assert_eq!(contents.living.len(), get!(tsr_world_entity_count(world)));
        for record in contents.living.values() {
            let entity = record.handle;
            assert_eq!(record.parent, get!(tsr_world_parent(world, entity)));
            assert_eq!(contents.is_active(entity), get!(tsr_world_is_active(world, entity)));
            assert_eq!(!record.deactivated, get!(tsr_world_is_active_self(world, entity)));
            for (number, Type { id, .. }) in self.types.iter().enumerate() {
                let (status, value): (_, *mut c_void) = try_get!(tsr_world_get(world, entity, *id));
                let expected = record.components.get(&number).map(|it| it.value);
                assert_eq!((status == TSR_OK).then(|| number_at(value)), expected);
            }
        }
    }

    fn any_number(&self) -> Number {
        self.random.below(TYPES)
    }

    fn take_step(&self) {
        match self.random.below(100) {
            0..55 => self.edit(0),
            55..58 => self.edit_many(),
            58..64 => self.change_readers(),
            64..78 => self.run_query(),
            78..82 => self.run_section(),
            82..86 => self.read_removals(false),
            86..93 => self.update(),
            93..99 => self.save_or_go_back(),
            _ => ok!(tsr_world_shrink(self.world)),
        }
        self.check_reports();
    }

    /// Counts the visits that were checked.
    fn play(shape: Shape, seed: u64) -> usize {
        println!("TESSERA_SEED={seed}");
        let (host, random) = (Box::<Host>::default(), Random::new(seed));
        let options = sized!(tsr_world_options { memory: host.memory() });
        let world = get!(tsr_world_new(&options));
        ok!(tsr_world_set_thread_count(world, 1));
        ok!(tsr_world_set_fixed_step(world, 1.0, loops::MOST_STEPS, null_mut()));
        let mut varieties: Vec<u32> = (0..16).collect();
        let register = |_| values::register(world, random.take(&mut varieties).unwrap());
        let run = Run {
            shape,
            host,
            world,
            types: (0..TYPES).map(register).collect(),
            random,
            is_observed: seed.is_multiple_of(2),
            heard: RefCell::default(),
            model: RefCell::default(),
            holdings: RefCell::default(),
            step: Cell::new(0),
            turn: RefCell::default(),
            visits: Cell::new(0),
        };
        if run.is_observed {
            run.observe();
        }
        run.add_step_counter();
        for step in 1..=shape.steps {
            run.step.set(step);
            run.take_step();
            if step % (1 + shape.population / 40) == 0 {
                run.check_contents();
            }
        }
        ok!(tsr_world_free(world));
        assert_eq!(run.heard.take(), [], "observers do not hear of a world's end");
        let held = run.holdings.take();
        held.queries.values().for_each(|&it| ok!(tsr_query_free(it)));
        held.removals.values().for_each(|&it| ok!(tsr_removals_free(it)));
        held.snapshot.iter().for_each(|it| ok!(tsr_snapshot_free(it.0)));
        assert_eq!(OWNING_VALUES.get(), 0, "values outlive their world");
        run.visits.get()
    }
}

fn play(shape: Shape, usual_seeds: u64) {
    assert_ne!(seeds(usual_seeds).map(|seed| Run::play(shape, seed)).sum::<usize>(), 0);
}

#[test]
fn readers_of_a_small_world_agree_with_the_model() {
    play(Shape { steps: 600, population: 20, short_of_memory: false }, 16);
}

#[test]
fn readers_of_several_blocks_agree_with_the_model() {
    play(Shape { steps: 300, population: 600, short_of_memory: false }, 3);
}

#[test]
fn a_call_that_is_refused_memory_leaves_readers_as_they_were() {
    play(Shape { steps: 400, population: 40, short_of_memory: true }, 8);
}
