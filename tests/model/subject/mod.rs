//! A real world under random calls, which are recorded together with their callbacks.

mod callbacks;
mod calls;
mod choose;
mod loops;
mod reads;

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::c_void;
use std::rc::Rc;

pub use callbacks::sort_key;
use tessera::ffi::*;

use crate::catalog::Ledger;
use crate::script::{Call, Callback, Record, Reply, Term};
use crate::support::{Host, Random, poison, unpoison};
use crate::validate::validate;

#[derive(Clone, Copy, PartialEq)]
pub enum Shortage {
    Never,
    /// Now and then an allocation fails, and the run goes on to other calls.
    Sometimes,
    /// Each allocation of each call fails in turn, and then the call is made for good.
    Sweep,
}

#[derive(Clone, Copy)]
pub struct Profile {
    pub steps: usize,
    pub types: u32,
    /// Roughly the most entities at once.
    pub population: usize,
    /// The world starts with this many bare entities made one by one, and as many made at once.
    pub settlers: usize,
    /// The chance in a hundred that a callback or a visit makes calls of its own.
    pub meddling: usize,
    pub first_generation: u32,
    pub shortage: Shortage,
    /// Whether other calls may come between a reservation and its commit.
    pub long_reservations: bool,
    /// Makes rare what keeps a world off its shortcuts, and uses the system's allocator.
    pub calm: bool,
    /// Whether the world reports its unused bytes, as to a sanitizer.
    pub poisons: bool,
}

/// A call in progress.
#[derive(Default)]
struct Frame {
    callbacks: Vec<Callback>,
    /// The calls made by its running callback.
    calls: Vec<Record>,
    /// Set for a spawn, whose callbacks run before it gives its entity.
    spawning: bool,
    newborn: Option<tsr_entity>,
    nested_requests: usize,
}

/// The handles and open reservations that later calls may use.
#[derive(Default)]
struct Holdings {
    issued: Vec<tsr_entity>,
    known: HashSet<tsr_entity>,
    type_count: u32,
    slots: HashMap<(tsr_entity, tsr_type), *mut c_void>,
    /// An entity, its reserved types, and whether a spawn reserved them.
    reservations: Vec<(tsr_entity, Vec<tsr_type>, bool)>,
    pins: Vec<tsr_type>,
    observers: Vec<tsr_observer>,
    references: Vec<(*mut tsr_reference, tsr_type)>,
    queries: BTreeMap<Vec<Term>, *mut tsr_query>,
    /// Sets of types that are used again and again.
    favourites: Vec<Vec<tsr_type>>,
    bindings: Vec<Rc<callbacks::Binding>>,
}

pub struct Subject {
    world: Cell<*mut tsr_world>,
    profile: Profile,
    random: Random,
    /// Apart from `random`, so that shortages do not change which calls are chosen.
    luck: Random,
    host: Host,
    ledger: Ledger,
    holdings: RefCell<Holdings>,
    /// The first frame stands for the test itself.
    frames: RefCell<Vec<Frame>>,
    /// A panic must not unwind through the library, so it waits here.
    panic: Cell<Option<Box<dyn Any + Send>>>,
    reached: RefCell<BTreeSet<String>>,
}

/// Runs one seed, and hands each outermost call to `check`. Returns the situations that arose.
pub fn run(profile: Profile, seed: u64, mut check: impl FnMut(&Record)) -> BTreeSet<String> {
    let subject = Subject {
        world: Cell::default(),
        profile,
        random: Random::new(seed),
        luck: Random::new(!seed),
        host: Host::default(),
        ledger: Ledger::default(),
        holdings: RefCell::default(),
        frames: RefCell::new(vec![Frame::default()]),
        panic: Cell::new(None),
        reached: RefCell::default(),
    };
    let mut flush = || subject.frames.borrow_mut()[0].calls.drain(..).for_each(|it| check(&it));
    subject.open();
    for step in 1..=profile.steps {
        subject.act();
        if step % 10 == 0 {
            validate(subject.world.get());
        }
        if step % (profile.steps / 4) == 0 {
            subject.audit();
        }
        flush();
    }
    subject.close();
    flush();
    subject.reached.take()
}

impl Subject {
    fn open(&self) {
        let (mut memory, first_generation) = (self.host.memory(), self.profile.first_generation);
        if self.profile.poisons {
            memory = tsr_memory { poison: Some(poison), unpoison: Some(unpoison), ..memory };
        }
        let options = sized!(tsr_world_options { memory, first_generation, capacity: 10 });
        let refused = |made: (_, *mut tsr_world)| {
            assert_eq!(made, (TSR_ERR_OUT_OF_MEMORY, std::ptr::null_mut()));
            assert_eq!(self.host.bytes.get(), 0);
        };
        let options = if self.profile.calm { std::ptr::null() } else { &raw const options };
        self.world.set(self.host.refuse_each(|| try_get!(tsr_world_new(options)), refused).1);
        while self.holdings.borrow().type_count < self.profile.types * 3 / 4 {
            self.call(Call::Register);
        }
        (0..self.profile.settlers).for_each(|_| _ = self.call(Call::Create));
        self.call(Call::CreateMany(self.profile.settlers));
        self.call(Call::ReserveEntities(3 * self.profile.settlers));
    }

    fn close(&self) {
        while self.settle_reservation() {}
        self.call(Call::Free);
        assert_eq!(self.ledger.len(), 0, "values outlive their world");
        let holdings = self.holdings.take();
        for (reference, _) in holdings.references {
            assert_eq!(try_get!(tsr_reference_get(reference)).0, TSR_ERR_STALE);
            ok!(tsr_reference_free(reference));
        }
        for query in holdings.queries.into_values() {
            assert_eq!(try_get!(tsr_query_count(query)).0, TSR_ERR_STALE);
            ok!(tsr_query_free(query));
        }
    }

    /// Reads the whole world back.
    fn audit(&self) {
        self.call(Call::Count);
        self.call(Call::Walk(TSR_NULL_ENTITY));
        for entity in self.living() {
            self.call(Call::Inspect(entity));
        }
        for id in 1..=self.type_count() {
            self.call(Call::List(id));
        }
    }

    fn type_count(&self) -> u32 {
        self.holdings.borrow().type_count
    }

    fn depth(&self) -> usize {
        self.frames.borrow().len() - 1
    }

    fn in_frame<R>(&self, work: impl FnOnce(&mut Frame) -> R) -> R {
        work(self.frames.borrow_mut().last_mut().unwrap())
    }

    fn reach(&self, situation: String) {
        self.reached.borrow_mut().insert(situation);
    }

    /// Makes a call under the profile's shortage, and returns its status and its first entity.
    fn call(&self, call: Call) -> (tsr_status, tsr_entity) {
        // These carry on without the memory, so a second attempt would be a second call.
        let copes = matches!(call, Call::Shrink | Call::Loop(_));
        match self.profile.shortage {
            Shortage::Sweep if !copes && call.may_allocate() => {
                let refused = |(status, _)| {
                    assert_eq!(status, TSR_ERR_OUT_OF_MEMORY, "{call:?}");
                    if self.entity_count() < 40 {
                        self.audit_unseen();
                    }
                };
                self.host.refuse_each(|| self.record(call.clone()), refused)
            }
            Shortage::Sweep | Shortage::Sometimes if self.depth() == 0 && self.luck.percent(50) => {
                self.host.refuse_after(Some(self.luck.below(4)));
                let result = self.record(call);
                self.host.refuse_after(None);
                result
            }
            _ => self.record(call),
        }
    }

    /// An audit after a refusal. It is filed under the refused call, to be left out with it.
    fn audit_unseen(&self) {
        let start = self.in_frame(|frame| frame.calls.len());
        self.audit();
        self.in_frame(|frame| {
            let calls = frame.calls.split_off(start);
            frame.calls[start - 1].aftermath = calls;
        });
    }

    fn record(&self, call: Call) -> (tsr_status, tsr_entity) {
        let spawning = matches!(call, Call::Spawn(_));
        self.frames.borrow_mut().push(Frame { spawning, ..Frame::default() });
        let (mut reply, requests) = (Reply::default(), self.host.requests.get());
        let status = self.perform(&call, &mut reply);
        if let Some(panic) = self.panic.take() {
            std::panic::resume_unwind(panic);
        }
        let frame = self.frames.borrow_mut().pop().unwrap();
        let requests = self.host.requests.get() - requests;
        assert!(call.may_allocate() || requests == frame.nested_requests, "{call:?} allocated");
        if let Some(newborn) = frame.newborn {
            assert!(reply.entities.iter().all(|&entity| entity == newborn));
            reply.entities = vec![newborn];
        }
        let first = reply.entities.first().copied().unwrap_or_default();
        self.in_frame(|outer| {
            outer.nested_requests += requests;
            let (callbacks, aftermath) = (frame.callbacks, Vec::new());
            outer.calls.push(Record { call, callbacks, status, reply, aftermath });
        });
        (status, first)
    }
}
