//! Replacing all that a world holds with an image, in a step that cannot fail.

use std::mem::swap;

use super::image::destroy_all;
use super::{Hooks, Image, LINKS, Settings, State, TypeInfo, World};
use crate::entity::TypeId;
use crate::error::Result;
use crate::memory::Heap;
use crate::storage::Contents;

impl State {
    /// An empty world with the same type ids, and no hooks.
    pub(crate) fn empty_twin(&self, heap: &Heap, first_generation: u32) -> Result<Self> {
        let mut twin = Self::new(heap, Settings { first_generation, counting: false })?;
        for id in LINKS + 1..self.types.len() as TypeId {
            let info = TypeInfo::new(heap, self.info(id).ops, Hooks::default());
            twin.push_type(info, self.storage(id).layout)?;
        }
        Ok(twin)
    }

    /// Does all that a switch to `image` could fail at. `vacant` never has an entity.
    pub(crate) fn prepare_switch(&mut self, image: &mut Image, vacant: &mut Contents) -> Result {
        image.contents.cover_types_of(&self.contents)?;
        vacant.cover_types_of(&self.contents)?;
        self.singletons.reserve(image.singletons.len())?;
        self.watches.reserve(image.watches.len().saturating_sub(self.watches.len()))
    }

    fn exchange_contents(&mut self, other: &mut Contents) {
        other.expected_blocks = self.contents.expected_blocks;
        for (new, old) in other.storages.iter_mut().zip(self.contents.storages.iter()) {
            new.packed.change_id = old.packed.change_id + u64::from(old.is_packed());
        }
        swap(&mut self.contents, other);
        self.touch_all();
        self.publish();
    }
}

impl World<'_> {
    /// Runs the remove hooks of every component, which may read the world but not change it.
    /// This leaves the world fit only for a switch that has been prepared.
    pub(crate) fn announce_switch(&mut self) -> Result {
        let has_hooks = |id| self.storage(id).len() != 0 && self.info(id).has_remove_hooks();
        if !self.type_ids().any(has_hooks) {
            return Ok(());
        }
        self.gate().while_frozen(|| self.clear())
    }

    /// Makes the image's values the world's, and leaves it the old memory, with no values.
    /// The old values' destructors see a frozen world without entities; singletons go last.
    pub(crate) fn switch_to(&mut self, image: &mut Image, vacant: &mut Contents) {
        self.epoch += 1;
        self.end_all_watches();
        self.exchange_contents(vacant);
        self.while_frozen(|state| {
            for id in state.type_ids() {
                // SAFETY: the settled world's values, which nothing can reach any more.
                unsafe { destroy_all(vacant.storage(id), state.info(id).ops) };
            }
        });
        self.end_lasting_singletons();
        self.exchange_contents(&mut image.contents);
        swap(&mut image.contents, vacant);
        self.adopt_singletons(image.singletons.iter().map(|&(id, _)| id), &mut image.rooms);
        while let Some(watch) = image.watches.pop() {
            self.revive_watch(watch);
        }
        image.forget_values();
    }
}
