//! A world: the owner of the store, the schedule and persistence, and what concerns them all.

use crate::base::{Access, Error, Heap, Result, Shared, Why, layer};
use crate::edit::{BoundTerms, State};
use crate::persist::{Replacement, Snapshot, Snapshots, Spare};
use crate::query::{Query, Term};
use crate::schedule::{Scheduler, Simulation};
use crate::store::{Store, TypeId};

pub(crate) type WorldAccess<'a> = Access<'a, World>;

/// cbindgen:ignore
#[repr(C)]
pub(crate) struct World {
    simulation: Simulation,
    snapshots: Snapshots,
}

layer!(World, simulation: Simulation);

impl World {
    pub(crate) fn new(heap: &Heap, first_generation: u32, capacity: usize) -> Result<Self> {
        let mut store = Store::new(heap, first_generation)?;
        store.hint_capacity(capacity)?;
        let simulation = Simulation::new(State::new(store));
        Ok(Self { simulation, snapshots: Snapshots::new(heap) })
    }

    pub(crate) fn new_snapshot(&mut self) -> Result<Shared<Snapshot>> {
        self.snapshots.add(self.simulation.handle())
    }

    /// Checks every invariant of the world.
    pub(crate) fn validate(&self, why: &mut Why) -> Result {
        let state: &State = self;
        state.validate().and_then(|()| self.schedule().validate()).map_err(|statement| {
            why.because(Error::Corrupt, format_args!("this does not hold: {statement}"))
        })
    }
}

impl WorldAccess<'_> {
    #[inline(always)]
    pub(crate) fn scheduler(&mut self) -> Scheduler<'_> {
        self.below()
    }

    pub(crate) fn new_query(&mut self, terms: &[Term]) -> Result<Shared<Query>> {
        terms.iter().try_for_each(|term| term.check(self))?;
        if let Some(query) = self.reuse_query(terms) {
            return Ok(query);
        }
        let bound = self.scheduler().editor().bind_terms(terms)?;
        self.add_query(bound)
    }

    pub(crate) fn new_removals(&mut self, id: TypeId, backlog: usize) -> Result<Shared<Query>> {
        let bound = self.scheduler().editor().bind_removals(id, backlog)?;
        self.add_query(bound)
    }

    fn add_query(&mut self, (terms, subscription): BoundTerms) -> Result<Shared<Query>> {
        let added = self.scheduler().editor().store().add_query(terms, subscription);
        added.inspect_err(|_| self.scheduler().editor().store().sweep_readers())
    }

    pub(crate) fn take_snapshot(&mut self, snapshot: &Shared<Snapshot>, why: &mut Why) -> Result {
        let handle = self.handle();
        self.snapshots.adopt(snapshot, handle)?;
        self.with_spare(|spare, world| spare.take(world, snapshot, why))
    }

    /// Runs `work` with the memory that the last copy left.
    fn with_spare<R>(&mut self, work: impl FnOnce(&mut Spare, &mut Scheduler) -> R) -> R {
        let mut spare = self.snapshots.take_spare();
        let result = work(&mut spare, &mut self.scheduler());
        self.snapshots.keep_spare(spare);
        result
    }

    pub(crate) fn restore(
        &mut self,
        snapshot: &Snapshot,
        runs_hooks: bool,
        why: &mut Why,
    ) -> Result {
        let new = self.with_spare(|spare, world| spare.copy_snapshot(world, snapshot, why))?;
        self.replace(new, runs_hooks, why)
    }

    /// The first half of becoming equal to another world, which is frozen meanwhile.
    pub(crate) fn copy_world(&mut self, source: &World, why: &mut Why) -> Result<Replacement> {
        self.with_spare(|spare, world| spare.copy_world(world, source, why))
    }

    pub(crate) fn replace(&mut self, new: Replacement, runs_hooks: bool, why: &mut Why) -> Result {
        self.with_spare(|spare, world| spare.replace(world, new, runs_hooks, why))
    }

    /// Gives back the memory that is not in use. Only packed values move.
    pub(crate) fn shrink(&mut self) -> Result {
        self.scheduler().editor().shrink()?;
        self.simulation.shrink_systems();
        self.snapshots.shrink();
        Ok(())
    }

    /// Leaves the world with no pointer into a module, so that it can be unloaded.
    #[cold]
    pub(crate) fn detach_module(&mut self, module: usize, why: &mut Why) -> Result {
        let goes = |id: &TypeId| self.info(*id).goes_with(module);
        let is_pinned = self.type_ids().filter(goes).any(|id| self.column(id).is_pinned());
        let problem = if is_pinned
            || !self.is_idle()
            || self.cell().is_in_callback()
            || self.schedule().is_updating()
            || self.schedule().has_calls_after_update()
        {
            "a callback, an update, a reservation or a pin is in progress"
        } else if self.snapshots.hold(|id| self.info(id).is_provided_by(module)) {
            "a snapshot holds values of the module's types: free it first"
        } else {
            return self.remove_module(module);
        };
        Err(why.because(Error::Busy, format_args!("{problem}")))
    }

    fn remove_module(&mut self, module: usize) -> Result {
        let (mut scheduler, mut outcome) = (self.scheduler(), Ok(()));
        // The module's code runs from here on, and must leave nothing new behind.
        scheduler.editor().set_clearing(true);
        let removed = scheduler.remove_module_systems(module).and_then(|()| {
            outcome = scheduler.editor().remove_module_values(module);
            // The destructors and hooks just run may have added systems.
            scheduler.remove_module_systems(module)
        });
        scheduler.editor().set_clearing(false);
        removed?;
        scheduler.editor().forget_module(module);
        outcome
    }

    /// Runs every callback that the world still owes. Only freeing its memory is left after this.
    pub(crate) fn tear_down(&mut self) -> Result {
        self.scheduler().tear_down()?;
        // Before the singletons go, which the destructors of their values may need.
        while let Some(snapshot) = self.snapshots.all().last().cloned() {
            let cell = self.cell().below();
            self.call_out(|| snapshot.close(Some(cell)))?;
            // Another world may take it in from now on.
            self.snapshots.forget_last();
        }
        self.scheduler().editor().tear_down();
        Ok(())
    }
}
