//! Forgetting a module, so that its code can be unloaded.

use super::{Hooks, State, TypeInfo, World};
use crate::entity::TypeId;
use crate::error::Result;
use crate::memory::Buf;
use crate::value::ValueOps;

impl TypeInfo {
    /// Whether the type goes when `module` does: no other provides it, and it is not persistent.
    pub(crate) fn goes_with(&self, module: usize) -> bool {
        let own = self.providers.iter().filter(|provider| provider.module == module).count();
        own != 0 && own == self.providers.len() && !self.persistent
    }
}

impl State {
    /// Whether every value that goes with the module can be removed now.
    pub(crate) fn can_detach(&self, module: usize) -> bool {
        let pinned = |info: &TypeInfo| info.pins != 0 && info.goes_with(module);
        self.is_settled() && !self.types.iter().any(pinned)
    }

    /// Drops the module's registrations. A type that another module provides takes that one's
    /// callbacks, and a persistent one waits without any.
    #[cold]
    pub(crate) fn forget_providers(&mut self, module: usize) {
        for id in 0..self.types.len() as TypeId {
            let info = &mut self.types[id as usize];
            info.retired |= info.goes_with(module);
            if !info.is_provided_by(module) {
                continue;
            }
            for provider in info.providers.iter().filter(|provider| provider.module == module) {
                self.keys.remove(provider.key as u64);
                self.identities.remove(provider.key as u64);
            }
            info.providers.retain(|provider| provider.module != module);
            let bare = (ValueOps::bytewise(info.ops.shape), Hooks::default());
            (info.ops, info.hooks) =
                info.providers.first().map_or(bare, |next| (next.ops, next.hooks));
            if info.retired {
                (info.name, info.spelling) =
                    (Buf::new(info.name.heap()), Buf::new(info.name.heap()));
                self.storage_mut(id).shrink();
            }
        }
        self.touch_all();
        self.epoch += 1;
    }
}

impl World<'_> {
    /// Runs the module's code for the last time: removes its observers, then the components and
    /// singletons of the types that go with it. The world must be clearing.
    #[cold]
    pub(crate) fn remove_module_values(&mut self, module: usize) -> Result {
        self.detach_observers(|_, observer| observer.module == module);
        let mut outcome = Ok(());
        for id in 0..self.types.len() as TypeId {
            let mut start = 0;
            while self.info(id).goes_with(module)
                && let Some(index) = self.storage(id).next_live(start)
            {
                let entity = self.entities().at(index).expect("a component's entity is alive");
                outcome = outcome.and(self.remove_with_callbacks(entity, id, false));
                start = index + 1;
            }
        }
        self.remove_singletons(|info| info.goes_with(module));
        self.detach_observers(|info, _| info.goes_with(module));
        outcome
    }
}
