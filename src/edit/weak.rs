//! Weak references: shared records that say whether one very component or entity still exists.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::State;
use crate::base::{Buf, Error, Heap, Result, Shared, Table};
use crate::store::{Entity, Flags, TypeId, Validity, invariant};

pub(crate) struct WeakTarget {
    /// The world's handle, or null once the target is gone.
    world: AtomicPtr<c_void>,
    entity: Entity,
    /// Without one, the target is the entity itself.
    component: Option<TypeId>,
}

impl WeakTarget {
    pub(crate) fn world(&self) -> Result<*mut c_void> {
        Some(self.world.load(Ordering::Acquire)).filter(|it| !it.is_null()).ok_or(Error::Stale)
    }

    pub(crate) fn entity(&self) -> Entity {
        self.entity
    }

    /// Where the component is now, in the target's own world.
    pub(crate) fn value(&self, state: &State) -> Result<*mut u8> {
        state.get(self.entity, self.component.ok_or(Error::UnknownType)?)
    }

    fn end(&self) {
        self.world.store(ptr::null_mut(), Ordering::Release);
    }
}

/// The targets that were good at some moment.
pub(crate) type WeakList = Buf<Shared<WeakTarget>>;

fn key(component: Option<TypeId>, index: usize) -> u64 {
    1 << 63 | u64::from(component.unwrap_or(0)) << 32 | index as u64
}

pub(super) struct WeakReferences {
    targets: Table<Option<Shared<WeakTarget>>>,
    /// By type id. It never shrinks, so that a restore need not grow it.
    counts: Buf<u32>,
}

impl WeakReferences {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { targets: Table::new(heap), counts: Buf::new(heap) }
    }
}

impl Drop for WeakReferences {
    fn drop(&mut self) {
        self.targets.values().flatten().for_each(|target| target.end());
    }
}

impl State {
    pub(crate) fn weak_reference(
        &mut self,
        entity: Entity,
        component: Option<TypeId>,
    ) -> Result<Shared<WeakTarget>> {
        component.map_or(self.entities().check(entity), |id| self.get(entity, id).map(drop))?;
        if let Some(Some(existing)) = self.weak.targets.get(key(component, entity.index())) {
            return Ok(existing.clone());
        }
        let target = Shared::new(
            self.heap(),
            WeakTarget { world: AtomicPtr::default(), entity, component },
        )?;
        self.weak.targets.reserve(1)?;
        self.weak.counts.grow_to(component.map_or(0, |id| id as usize + 1), || 0)?;
        self.begin_weak_references(target.clone());
        Ok(target)
    }

    /// Makes the references to a target good. There is room for it.
    pub(super) fn begin_weak_references(&mut self, target: Shared<WeakTarget>) {
        let (component, index) = (target.component, target.entity.index());
        target.world.store(self.handle(), Ordering::Release);
        self.weak.targets.insert_reserved(key(component, index), Some(target));
        self.store.mark_for_cleanup(index);
        if let Some(id) = component {
            self.weak.counts[id as usize] += 1;
            self.store.set_flag(id, Flags::WEAK_REFERENCES, true);
        }
    }

    #[inline(always)]
    pub(super) fn has_weak_references(&self) -> bool {
        self.weak.targets.len() != 0
    }

    #[inline(never)]
    pub(super) fn end_weak_references(&mut self, component: Option<TypeId>, index: usize) {
        let Some(Some(target)) = self.weak.targets.remove(key(component, index)) else { return };
        target.end();
        if let Some(id) = component {
            self.weak.counts[id as usize] -= 1;
            self.store.set_flag(id, Flags::WEAK_REFERENCES, self.weak.counts[id as usize] != 0);
        }
    }

    /// Ends the chosen targets, whose entities may be gone.
    pub(super) fn end_weak_references_if(&mut self, chosen: impl Fn(&Shared<WeakTarget>) -> bool) {
        let Self { store, weak: WeakReferences { targets, counts }, .. } = self;
        targets.retain(|_, target| {
            let Some(target) = target.as_ref().filter(|target| chosen(target)) else { return true };
            target.end();
            if let Some(id) = target.component {
                counts[id as usize] -= 1;
                store.set_flag(id, Flags::WEAK_REFERENCES, counts[id as usize] != 0);
            }
            false
        });
    }

    pub(super) fn shrink_weak_references(&mut self) {
        self.end_weak_references_if(Shared::is_unique);
        self.weak.targets.shrink();
    }

    /// Lists the world's targets that someone refers to, or else those of `earlier`, other than
    /// transient components.
    pub(crate) fn list_weak_targets(
        &self,
        earlier: Option<&WeakList>,
        list: &mut WeakList,
    ) -> Result {
        list.clear();
        let is_kept =
            |it: &&Shared<WeakTarget>| it.component.is_none_or(|id| !self.info(id).is_transient());
        let add = |target: &Shared<WeakTarget>| list.push(target.clone());
        match earlier {
            Some(earlier) => earlier.iter().filter(is_kept).try_for_each(add),
            None => self
                .weak
                .targets
                .values()
                .flatten()
                .filter(|it| !it.is_unique())
                .filter(is_kept)
                .try_for_each(add),
        }
    }

    /// Makes room for `count` targets in place of the present ones.
    pub(super) fn reserve_weak_targets(&mut self, count: usize) -> Result {
        self.weak.targets.reserve(count.saturating_sub(self.weak.targets.len()))
    }

    pub(super) fn validate_weak_references(&self) -> Validity {
        let targets = || self.weak.targets.values().flatten();
        for target in targets() {
            let exists = target.component.is_none() || target.value(self).is_ok();
            invariant(exists && self.entities().is_alive(target.entity), "a weak target exists")?;
            invariant(self.needs_cleanup(target.entity.index()), "its entity needs cleanup")?;
        }
        let counted: u32 = self.weak.counts.iter().sum();
        let knows = |id: TypeId| {
            let has_any = self.weak.counts.get(id as usize).is_some_and(|&count| count != 0);
            self.column(id).flags().contains(Flags::WEAK_REFERENCES) == has_any
        };
        let is_counted = counted as usize == targets().filter(|it| it.component.is_some()).count();
        invariant(is_counted && self.type_ids().all(knows), "weak references are counted")
    }
}
