//! Replacing all that a world holds with another store's data, in a step that cannot fail.

use super::{Editor, WeakList};
use crate::base::Result;
use crate::store::{Flags, Store};

impl Editor<'_> {
    /// Does all that `replace_data` could fail at. `vacant` never has an entity. `continues` says that
    /// `new` is of this world's own past.
    pub(crate) fn prepare_replacement(
        &mut self,
        new: &mut Store,
        vacant: &mut Store,
        (weak, continues): (&WeakList, bool),
    ) -> Result {
        self.store().sweep_readers();
        self.store().prepare_replacement(new, vacant)?;
        self.read_frozen(|state| new.take_readers_of(state, continues))?;
        self.reserve_weak_targets(weak.len())
    }

    /// Runs the remove hooks of every component, which may read the world but not change it.
    /// This leaves the world fit only for a replacement that has been prepared.
    pub(crate) fn announce_replacement(&mut self) -> Result {
        let has_hooks =
            self.has_components_with(Flags::REMOVE_HOOKS) || self.observes_destruction();
        if has_hooks { self.cell().while_frozen(|| self.clear()) } else { Ok(()) }
    }

    /// Makes the values of `new` the world's, and `weak` its good references. Transient singletons
    /// stay. `new` is left with the old memory, and no values.
    pub(crate) fn replace_data(
        &mut self,
        new: &mut Store,
        vacant: &mut Store,
        weak: &mut WeakList,
    ) {
        self.end_weak_references_if(|_| true);
        self.store().replace_components(vacant);
        for position in (0..self.singleton_types().len()).rev() {
            if !self.info(self.singleton_types()[position]).is_transient() {
                self.store().vacate_singleton(position);
            }
        }
        self.store.adopt(new, vacant);
        let state = &mut **self;
        state.schema.offer_ordinals(&state.store);
        state.schema.resolve_awaited(&mut state.store);
        std::iter::from_fn(|| weak.pop()).for_each(|target| state.begin_weak_references(target));
    }
}
