//! Snapshots: copies of a world's data in memory, for rolling it back.

use std::cell::{Cell, RefCell, RefMut};
use std::ffi::c_void;
use std::ptr;

use super::{check_at_rest, check_replaceable, lasting_types};
use crate::base::{Buf, Error, Heap, ReentrancyCell, Result, Shared, Tracked, Why, require};
use crate::edit::{State, WeakList};
use crate::schedule::{Scheduler, Simulation, SystemStates};
use crate::store::{Store, TypeId};

/// All that a snapshot keeps of a world. Dropping it frees memory only.
struct WorldData {
    store: Store,
    weak: WeakList,
    systems: SystemStates,
}

impl WorldData {
    fn new(heap: &Heap) -> Result<Self> {
        Ok(Self {
            store: Store::empty(heap)?,
            weak: Buf::new(heap),
            systems: SystemStates::new(heap),
        })
    }

    /// Copies the world, or else an `earlier` copy of it, less what is transient.
    fn copy(&mut self, state: &State, earlier: Option<&Self>) -> Result {
        let source = earlier.map_or(&**state, |earlier| &earlier.store);
        state.list_weak_targets(earlier.map(|earlier| &earlier.weak), &mut self.weak)?;
        self.store.copy_from(source, |id| !state.info(id).is_transient())
    }

    /// Runs foreign code, and keeps the memory.
    #[allow(unsafe_code)]
    fn destroy_values(&mut self) {
        // SAFETY: it is then dropped or made the spare, which is only ever copied into.
        unsafe { self.store.destroy_values() };
        self.weak.clear();
    }
}

pub(crate) struct Snapshot {
    /// Null once the world is gone.
    world: Cell<*mut c_void>,
    /// Borrowed while callbacks run, which refuses them its use. Nothing until it is first taken.
    data: RefCell<Option<WorldData>>,
}

impl Snapshot {
    pub(crate) fn world(&self) -> *mut c_void {
        self.world.get()
    }

    fn data(&self) -> Result<RefMut<'_, Option<WorldData>>> {
        self.data.try_borrow_mut().map_err(|_| Error::Busy)
    }

    fn check_owner(&self, state: &State, why: &mut Why) -> Result {
        require(self.world() == state.handle(), Error::Mismatch)
            .map_err(|error| why.because(error, format_args!("the snapshot is of another world")))
    }

    /// Empties it, and leaves its world, whose cell is given if it still exists. The values'
    /// destructors cannot change that world. Those of a poisoned world are never run, like its own.
    pub(crate) fn close(&self, world: Option<&ReentrancyCell<Simulation>>) -> Result {
        let mut data = self.data()?;
        if let (Some(mut data), Some(world)) = (data.take(), world) {
            world.while_frozen(|| data.destroy_values());
        }
        self.world.set(ptr::null_mut());
        Ok(())
    }

    pub(crate) fn allocated_bytes(&self) -> Result<usize> {
        let bytes = |it: &WorldData| {
            it.store.allocated_bytes() + it.weak.allocated_bytes() + it.systems.allocated_bytes()
        };
        Ok(self.data.try_borrow().map_err(|_| Error::Busy)?.as_ref().map_or(0, bytes))
    }
}

/// Every copy is built here first, so that a failure harms neither the world nor the snapshot.
#[derive(Default)]
pub(crate) struct Spare {
    /// Holds values only during a call.
    data: Option<WorldData>,
    /// What a world shows while the values that it had are destroyed.
    vacant: Option<Store>,
}

impl Spare {
    /// Runs `work` on its data, which it gives up after a failure.
    fn fill(
        &mut self,
        heap: &Heap,
        work: impl FnOnce(&mut WorldData) -> Result,
    ) -> Result<WorldData> {
        let mut data = self.data.take().map_or_else(|| WorldData::new(heap), Ok)?;
        work(&mut data).map(|()| data)
    }

    pub(crate) fn take(
        &mut self,
        world: &mut Scheduler,
        snapshot: &Snapshot,
        why: &mut Why,
    ) -> Result {
        snapshot.check_owner(world, why)?;
        let mut held = snapshot.data()?;
        check_at_rest(world, why)?;
        if let Some(id) = lasting_types(world).find(|&id| !world.column(id).ops().is_copyable()) {
            let explanation =
                format_args!("type {} cannot be copied, and is not transient", world.label(id));
            return Err(why.because(Error::NotCopyable, explanation));
        }
        world.wake_systems();
        world.read_frozen(|world| {
            let new = self.fill(world.heap(), |data| {
                data.systems.capture(world).and_then(|()| data.copy(world, None))
            })?;
            self.data = held.replace(new);
            self.data.iter_mut().for_each(WorldData::destroy_values);
            Ok(())
        })
    }

    pub(crate) fn restore(
        &mut self,
        world: &mut Scheduler,
        snapshot: &Snapshot,
        why: &mut Why,
    ) -> Result {
        check_replaceable(world, why)?;
        snapshot.check_owner(world, why)?;
        let held = snapshot.data.try_borrow().map_err(|_| Error::Busy)?;
        let Some(saved) = held.as_ref() else {
            return Err(why.because(
                Error::InvalidArgument,
                format_args!("the snapshot has never been taken"),
            ));
        };
        let mut vacant = self.vacant.take().map_or_else(|| Store::empty(world.heap()), Ok)?;
        let mut new = world.read_frozen(|world| {
            self.fill(world.heap(), |data| {
                data.systems.copy_from(&saved.systems).and_then(|()| data.copy(world, Some(saved)))
            })
        })?;
        // From here on, an old value's destructor may free the snapshot.
        drop(held);
        let mut editor = world.editor();
        let prepared = editor.prepare_replacement(&mut new.store, &mut vacant, (&new.weak, true));
        prepared.inspect_err(|_| editor.call_out_frozen(|| new.destroy_values()))?;
        editor.replace_data(&mut new.store, &mut vacant, &mut new.weak);
        world.restore_systems(&new.systems);
        *self = Self { data: Some(new), vacant: Some(vacant) };
        Ok(())
    }
}

/// A world's snapshots.
pub(crate) struct Snapshots {
    all: Tracked<Snapshot>,
    spare: Spare,
}

impl Snapshots {
    pub(crate) fn new(heap: &Heap) -> Self {
        Self { all: Tracked::new(heap), spare: Spare::default() }
    }

    pub(crate) fn add(&mut self, world: *mut c_void) -> Result<Shared<Snapshot>> {
        self.all.add(Snapshot { world: Cell::new(world), data: None.into() })
    }

    /// Takes in a snapshot that has outlived its world.
    pub(crate) fn adopt(&mut self, snapshot: &Shared<Snapshot>, world: *mut c_void) -> Result {
        if snapshot.world().is_null() && snapshot.data().is_ok_and(|data| data.is_none()) {
            self.all.track(snapshot.clone())?;
            snapshot.world.set(world);
        }
        Ok(())
    }

    /// For a call, which gives it back.
    pub(crate) fn take_spare(&mut self) -> Spare {
        std::mem::take(&mut self.spare)
    }

    pub(crate) fn keep_spare(&mut self, spare: Spare) {
        self.spare = spare;
    }

    pub(crate) fn all(&self) -> &[Shared<Snapshot>] {
        self.all.all()
    }

    /// Whether any holds values of a chosen type.
    pub(crate) fn hold(&self, chosen: impl Fn(TypeId) -> bool) -> bool {
        let holds = |data: &WorldData| data.store.types_with_values().any(&chosen);
        self.all()
            .iter()
            .any(|it| it.data.try_borrow().map_or(true, |data| data.as_ref().is_some_and(holds)))
    }

    pub(crate) fn forget_last(&mut self) {
        self.all.forget_last();
    }

    pub(crate) fn shrink(&mut self) {
        self.spare = Spare::default();
        self.all.shrink();
    }
}

impl Drop for Snapshots {
    fn drop(&mut self) {
        self.all().iter().for_each(|snapshot| snapshot.world.set(ptr::null_mut()));
    }
}
