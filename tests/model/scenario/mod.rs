//! A seeded run of all features together, which leaves a trace of all that a program could see.
//!
//! The trace has no address, type id, memory figure or length of a run. Types go by their number
//! in the catalog. Each step draws from a generator of its own, and chooses by what the world
//! shows, so two runs make the same calls for as long as their worlds behave alike.

/// Makes a call through `Scenario::call`. What follows the call is shown in the trace.
macro_rules! call {
    ($scenario:ident, $($rest:tt)*) => { traced!($scenario.call, $($rest)*) };
}

/// The same, through `Scenario::call_once`.
macro_rules! call_once {
    ($scenario:ident, $($rest:tt)*) => { traced!($scenario.call_once, $($rest)*) };
}

macro_rules! traced {
    ($scenario:ident.$method:ident, $function:ident $arguments:tt $(, $shown:expr)*) => {{
        let name = stringify!($function).trim_start_matches("tsr_").trim_start_matches("world_");
        $scenario.$method(name, format!("{:x?}", ($(&$shown,)*)), || c!($function $arguments))
    }};
}

mod callbacks;
mod changes;
mod disturb;
mod loops;
mod saves;
mod systems;
mod trace;
mod types;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::CString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;

pub use disturb::Disturbance;
use tessera::ffi::*;
use trace::Line;
pub use trace::Trace;
use types::Number;

use crate::catalog::Ledger;
use crate::library;
use crate::support::{Host, Random};
use crate::validate::validate;

/// The size of a scenario.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub steps: usize,
    pub types: Number,
    /// How many of them are in use from the start.
    pub early_types: usize,
    /// The very first of those, which are spawned most. Others are drawn.
    pub favourites: &'static [Number],
    /// The chance in a hundred that a step changes many entities.
    pub bulk: usize,
    /// Roughly the most entities at once.
    pub population: usize,
    /// The chance in a hundred that a callback makes calls of its own.
    pub meddling: usize,
    /// Has mostly plain types, and few links, observers and references, as fast paths need.
    pub plain: bool,
    pub first_generation: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub shape: Shape,
    pub seed: u64,
    pub shrinks: bool,
    /// Whether a restore may go back to before a type's first use.
    pub undoes_first_use: bool,
    /// Whether transient types go without a name.
    pub nameless_types: bool,
    pub packed_singletons: bool,
    /// What the run gets ready for; and whether that then happens, or this is the calm twin.
    pub disturbance: Option<Disturbance>,
    pub disturbed: bool,
}

/// What the scenario has made from the world, and must give back.
#[derive(Default)]
struct Holdings {
    observers: Vec<tsr_observer>,
    references: Vec<(*mut tsr_reference, Option<Number>)>,
    queries: Vec<(*mut tsr_query, Vec<tsr_term>)>,
    systems: Vec<CString>,
    commands: Option<*mut tsr_commands>,
    /// Each with the types that were in use when it was taken.
    snapshots: Vec<(*mut tsr_snapshot, Vec<Number>)>,
    saves: Vec<Vec<u8>>,
}

struct Scenario {
    plan: Plan,
    world: *mut tsr_world,
    host: Box<Host>,
    ledger: Ledger,
    random: Random,
    /// For disturbances, which must not change what `random` chooses.
    luck: Random,
    trace: RefCell<Trace>,
    holdings: RefCell<Holdings>,
    /// By number, for every type that was ever registered.
    ids: RefCell<Vec<tsr_type>>,
    /// In order of first use. A restore takes this back, as it does a game's own state.
    used: RefCell<Vec<Number>>,
    step: Cell<usize>,
    depth: Cell<usize>,
    /// Callbacks do their duty, and nothing else.
    muted: Cell<bool>,
    /// The same for copies and destructors, while the layout decides their order.
    copying_world: Cell<bool>,
    no_first_use: Cell<bool>,
    mispredicting: Cell<bool>,
    /// A panic must not unwind through the library, so it waits here.
    panic: Cell<Option<Box<dyn Any + Send>>>,
}

/// Runs `work` with a setting changed.
fn with<T, R>(setting: &Cell<T>, value: T, work: impl FnOnce() -> R) -> R {
    let before = setting.replace(value);
    let result = work();
    setting.set(before);
    result
}

fn generator(seed: impl Hash) -> Random {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    Random::new(hasher.finish())
}

pub fn run(plan: Plan) -> Trace {
    let host = Box::<Host>::default();
    let first_generation = plan.shape.first_generation;
    let options = sized!(tsr_world_options { memory: host.memory(), first_generation });
    let scenario = Scenario {
        plan,
        world: get!(tsr_world_new(&options)),
        host,
        ledger: Ledger::default(),
        random: generator(plan.seed),
        luck: generator(!plan.seed),
        trace: RefCell::default(),
        holdings: RefCell::default(),
        ids: RefCell::new(vec![TSR_NO_TYPE; plan.shape.types as usize + 1]),
        used: RefCell::default(),
        step: Cell::new(0),
        depth: Cell::new(0),
        muted: Cell::new(false),
        copying_world: Cell::new(false),
        no_first_use: Cell::new(false),
        mispredicting: Cell::new(false),
        panic: Cell::new(None),
    };
    callbacks::SCENARIO.set(&raw const scenario);
    let outcome = catch_unwind(AssertUnwindSafe(|| scenario.play()));
    let trace = scenario.trace.take();
    if let Err(panic) = outcome {
        let (step, lines) = (scenario.step.get(), trace.before(trace.lines.len()));
        println!("TESSERA_SEED={} fails in step {step} of {plan:?}:\n{lines}", plan.seed);
        resume_unwind(panic);
    }
    trace
}

impl Scenario {
    fn play(&self) {
        self.run_slices_in_order();
        self.plan.shape.favourites.iter().for_each(|&number| _ = self.use_type(number));
        while self.used.borrow().len() < self.plan.shape.early_types {
            self.use_type(self.any_number());
        }
        for step in 1..=self.plan.shape.steps {
            self.step.set(step);
            self.random.continue_as(&generator((self.plan.seed, step)));
            self.take_step();
            self.disturb_between_steps();
        }
        // Half the worlds go before what was made from them.
        if self.random.percent(50) {
            self.give_back_holdings();
        }
        with(&self.copying_world, true, || with(&self.no_first_use, true, || self.free_world()));
        assert_eq!(self.ledger.len(), 0, "values outlive their world");
        assert_eq!(self.host.bytes.get(), 0, "memory outlives its world");
        self.note("the end".into());
    }

    fn take_step(&self) {
        self.act(None);
        self.note_state();
        if library::is_linked() {
            validate(self.world);
            self.check_memory();
        }
    }

    fn check_memory(&self) {
        let reported: usize = get!(tsr_world_memory_use(self.world));
        assert_eq!(reported, self.host.bytes.get(), "memory reported, and handed out");
    }

    fn checksum(&self) -> (tsr_status, u64) {
        let mut checksum = 0;
        (c!(tsr_world_checksum(self.world, &mut checksum, null_mut())), checksum)
    }

    fn entity_count(&self) -> usize {
        get!(tsr_world_entity_count(self.world))
    }

    fn note_state(&self) {
        let ((status, checksum), count) = (self.checksum(), self.entity_count());
        assert_eq!(status, TSR_OK, "no checksum");
        self.note(format!("{count} entities, checksum {checksum:x}"));
        self.note_timers();
        self.note_references();
    }

    fn give_back_holdings(&self) {
        let held = self.holdings.take();
        with(&self.muted, true, || {
            held.observers.iter().for_each(|&it| ok!(tsr_world_unobserve(self.world, it)));
            for name in &held.systems {
                ok!(tsr_world_remove_system(self.world, name.as_ptr()));
            }
            held.free();
        });
    }

    fn free_world(&self) {
        // Callbacks may make more while the world goes, and must not use these.
        let held = self.holdings.take();
        assert_eq!(call_once!(self, tsr_world_free(self.world)), TSR_OK);
        held.free();
        self.holdings.take().free();
    }

    /// Adds a line to the trace, and gives its position.
    fn note(&self, text: String) -> usize {
        let lines = &mut self.trace.borrow_mut().lines;
        lines.push(Line { step: self.step.get(), depth: self.depth.get(), text, aside: false });
        lines.len() - 1
    }

    fn reach(&self, situation: &'static str, status: tsr_status) {
        self.trace.borrow_mut().reached.insert((situation, status));
    }

    /// Runs `work` one level deeper in the trace.
    fn nested<R>(&self, work: impl FnOnce() -> R) -> R {
        let result = with(&self.depth, self.depth.get() + 1, work);
        if let Some(panic) = self.panic.take() {
            resume_unwind(panic);
        }
        result
    }

    /// Traces a call, its callbacks and its status. Use `call` if a refusal undoes all of it.
    fn call_once(&self, name: &'static str, detail: String, call: impl FnOnce() -> i32) -> i32 {
        self.note(format!("{name} {detail}"));
        self.disturb_before_call();
        let status = self.nested(call);
        self.host.refuse_after(None);
        assert!(![TSR_ERR_PANIC, TSR_ERR_POISONED].contains(&status), "{name} panicked");
        self.note(format!("= {status}"));
        self.reach(name, status);
        status
    }
}

impl Holdings {
    /// Frees what may outlive its world.
    fn free(self) {
        self.references.iter().for_each(|it| ok!(tsr_reference_free(it.0)));
        self.queries.iter().for_each(|it| ok!(tsr_query_free(it.0)));
        self.commands.iter().for_each(|&it| ok!(tsr_commands_free(it)));
        self.snapshots.iter().for_each(|it| ok!(tsr_snapshot_free(it.0)));
    }
}
