//! Copies of a world's data in memory: snapshots to roll it back to, and another world's.

use std::cell::{Cell, Ref, RefCell, RefMut};
use std::ffi::c_void;
use std::ptr;

use super::load::Arrivals;
use super::transfer::type_in;
use super::{check_at_rest, check_replaceable, is_lasting, lasting_types};
use crate::base::{Boxed, Buf, Error, Heap, ReentrancyCell, Result, Shared, Tracked, Why, require};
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
    /// Boxed, so that a world which is never copied has no room for one.
    fn new(heap: &Heap) -> Result<Boxed<Self>> {
        let (weak, systems) = (Buf::new(heap), SystemStates::new(heap));
        Boxed::new(heap, Self { store: Store::empty(heap)?, weak, systems })
    }

    /// Copies the world, or else an `earlier` copy of it, less what is transient.
    fn copy(&mut self, state: &State, earlier: Option<&Self>) -> Result {
        let source = earlier.map_or(&**state, |earlier| &earlier.store);
        state.list_weak_targets(earlier.map(|earlier| &earlier.weak), &mut self.weak)?;
        self.store.copy_from(source, &|id| !state.info(id).is_transient())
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
    data: RefCell<Option<Boxed<WorldData>>>,
}

impl Snapshot {
    pub(crate) fn world(&self) -> *mut c_void {
        self.world.get()
    }

    fn data(&self) -> Result<RefMut<'_, Option<Boxed<WorldData>>>> {
        self.data.try_borrow_mut().map_err(|_| Error::Busy)
    }

    /// What it holds of this world.
    pub(super) fn store(&self, state: &State, why: &mut Why) -> Result<Ref<'_, Store>> {
        self.taken(state, why).map(|data| Ref::map(data, |data| &data.store))
    }

    fn taken(&self, state: &State, why: &mut Why) -> Result<Ref<'_, WorldData>> {
        self.check_owner(state, why)?;
        let held = self.data.try_borrow().map_err(|_| Error::Busy)?;
        Ref::filter_map(held, Option::as_deref).map_err(|_| {
            why.because(Error::InvalidArgument, format_args!("the snapshot has never been taken"))
        })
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
        Ok(self.data.try_borrow().map_err(|_| Error::Busy)?.as_deref().map_or(0, bytes))
    }
}

/// Every copy is built here first, so that a failure harms neither the world nor the snapshot.
#[derive(Default)]
pub(crate) struct Spare {
    /// Holds values only during a call.
    data: Option<Boxed<WorldData>>,
    /// What a world shows while the values that it had are destroyed.
    vacant: Option<Boxed<Store>>,
}

impl Spare {
    /// Runs `work` on its data, which it gives up after a failure.
    fn fill(
        &mut self,
        heap: &Heap,
        work: impl FnOnce(&mut WorldData) -> Result,
    ) -> Result<Boxed<WorldData>> {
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
        check_copyable(world, why)?;
        world.wake_systems();
        world.read_frozen(|world| {
            let new = self.fill(world.heap(), |data| {
                data.systems.capture(world).and_then(|()| data.copy(world, None))
            })?;
            self.data = held.replace(new);
            self.data.iter_mut().for_each(|data| data.destroy_values());
            Ok(())
        })
    }

    /// Makes a snapshot's data ready to take the world's place.
    pub(crate) fn copy_snapshot(
        &mut self,
        world: &mut Scheduler,
        snapshot: &Snapshot,
        why: &mut Why,
    ) -> Result<Replacement> {
        check_replaceable(world, why)?;
        let saved = snapshot.taken(world, why)?;
        let data = world.read_frozen(|world| {
            self.fill(world.heap(), |data| {
                data.systems.copy_from(&saved.systems).and_then(|()| data.copy(world, Some(&saved)))
            })
        })?;
        Ok(Replacement { data, is_own_past: true })
    }

    /// The same for another world, which is frozen. Its types arrive, and stay after a failure.
    #[allow(unsafe_code)]
    pub(crate) fn copy_world(
        &mut self,
        world: &mut Scheduler,
        source: &Simulation,
        why: &mut Why,
    ) -> Result<Replacement> {
        check_replaceable(world, why)?;
        check_at_rest(source, why).and_then(|()| check_copyable(source, why))?;
        let keeps = |id| is_lasting(source, id);
        let (mut ids, mut taken) = (Buf::new(world.heap()), Buf::new(world.heap()));
        ids.grow_to(source.type_count() + 1, || 0)?;
        for &id in source.by_rank().iter().filter(|&&id| source.checked_column(id).is_ok()) {
            // A type without values only decides which handles come next, which its name can too.
            ids[id as usize] = match type_in(&mut world.editor(), source, id, why) {
                Err(Error::Conflict | Error::Unsupported) if !keeps(id) => {
                    *why = Why::new();
                    continue;
                }
                own => own?,
            };
            taken.grow_to(world.type_count() + 1, || false)?;
            if std::mem::replace(&mut taken[ids[id as usize] as usize], true) {
                let explanation = format_args!(
                    "type {} and another are one type in this world",
                    source.label(id)
                );
                return Err(why.because(Error::Conflict, explanation));
            }
        }
        check_replaceable(world, why)?;
        let name_of = |id| source.checked_column(id).ok().map(|_| source.schema().saved_as(id));
        let data = world.read_frozen(|world| {
            let keeps = |id| keeps(id) && !world.info(ids[id as usize]).is_transient();
            self.fill(world.heap(), |data| {
                data.weak.clear();
                data.systems.capture(source)?;
                // SAFETY: `type_in` has paired the types and woken them, and no id was taken twice.
                unsafe { data.store.copy_across(source, (world, &ids), &keeps, &name_of) }
            })
        })?;
        Ok(Replacement { data, is_own_past: false })
    }

    /// Puts the data in the world's place. A failure, other than a hook's, changes nothing.
    pub(crate) fn replace(
        &mut self,
        world: &mut Scheduler,
        Replacement { data: mut new, is_own_past }: Replacement,
        runs_hooks: bool,
        why: &mut Why,
    ) -> Result {
        let mut editor = world.editor();
        let mut prepare = || {
            let empty = || Boxed::new(editor.heap(), Store::empty(editor.heap())?);
            let (mut vacant, new) = (self.vacant.take().map_or_else(empty, Ok)?, &mut *new);
            editor.prepare_replacement(&mut new.store, &mut vacant, (&new.weak, is_own_past))?;
            let (store, mut children) = (&new.store, Buf::new(editor.heap()));
            if runs_hooks && editor.may_observe_reparenting() {
                store
                    .forest()
                    .filter(|&it| store.parent_of(it).is_some())
                    .try_for_each(|it| children.push(it))?;
            }
            let columns = store.by_rank().iter().filter(|_| runs_hooks).map(|&id| (id, id));
            Ok((vacant, Arrivals::new(&editor, store, columns)?, children))
        };
        let (mut vacant, arrivals, children) =
            prepare().inspect_err(|_| editor.call_out_frozen(|| new.destroy_values()))?;
        let removed = if runs_hooks { editor.announce_replacement() } else { Ok(()) };
        let WorldData { store, weak, .. } = &mut *new;
        editor.replace_data(store, &mut vacant, weak);
        if is_own_past {
            world.restore_systems(&new.systems)
        } else {
            world.follow_systems(&new.systems)
        }
        *self = Self { data: Some(new), vacant: Some(vacant) };
        let added =
            arrivals.announce(&mut world.editor(), children.iter().copied(), |entity| entity);
        removed.and(added).map_err(|error| {
            why.because(error, format_args!("the world was replaced, but a hook failed"))
        })
    }
}

/// Data that is ready to take a world's place. It must be given to `Spare::replace`.
#[must_use]
pub(crate) struct Replacement {
    data: Boxed<WorldData>,
    is_own_past: bool,
}

fn check_copyable(world: &State, why: &mut Why) -> Result {
    match lasting_types(world).find(|&id| !world.column(id).ops().is_copyable()) {
        Some(id) => Err(why.because(
            Error::NotCopyable,
            format_args!("type {} cannot be copied, and is not transient", world.label(id)),
        )),
        None => Ok(()),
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
            .any(|it| it.data.try_borrow().map_or(true, |data| data.as_deref().is_some_and(holds)))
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
