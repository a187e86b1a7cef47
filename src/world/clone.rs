//! Copying one entity's components to another.

use super::{LINKS, World};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Quoted, Result, Why, callback_result};
use crate::memory::Buf;

impl World<'_> {
    /// Gives `target` a copy of each component of `source` whose type it lacks, or of none.
    pub(crate) fn clone_components(
        &mut self,
        source: Entity,
        target: Entity,
        why: &mut Why,
    ) -> Result {
        self.entities().check(source)?;
        self.check_changeable(target)?;
        let (mut types, mut disabled) = (Buf::new(self.heap()), Buf::new(self.heap()));
        for id in self.contents.types_at(source.index()) {
            let (storage, info) = (self.storage(id), self.info(id));
            if id == LINKS || !storage.is_live(source.index()) || storage.is_live(target.index()) {
                continue;
            }
            if !info.ops.is_copyable() {
                let name = Quoted(info.label());
                let explanation = format_args!("component {name} cannot be copied");
                return Err(why.because(Error::NotCopyable, explanation));
            }
            types.push(id)?;
            if storage.is_disabled(source.index()) {
                disabled.push(id)?;
            }
        }
        disabled.iter().try_for_each(|&id| self.storage_mut(id).prepare_disable(target.index()))?;
        for (done, &id) in types.iter().enumerate() {
            if let Err(error) = self.reserve(target, id) {
                self.cancel(target, &types[..done])?;
                return Err(error);
            }
        }
        self.end_building(target, &types)?;
        self.build_each(target, &types, |world, position, site| {
            world.build_clone(source, types[position], site)
        })?;
        self.install(target, &types)?;
        for &id in disabled.iter() {
            self.storage_mut(id).set_disabled(target.index(), true);
            self.choose_paths(id);
        }
        self.announce_adds(target, &types)
    }

    /// Each callback may have removed or moved the original, so it is looked up for each.
    fn build_clone(&mut self, source: Entity, id: TypeId, site: *mut u8) -> Result {
        let original = self.get(source, id)?;
        // SAFETY: a live value of this type, and the slot reserved for its copy.
        unsafe { self.copy_value(id, site, original) }?;
        let Some(on_clone) = self.info(id).hooks.on_clone else { return Ok(()) };
        let (handle, ops) = (self.handle, self.info(id).ops);
        let outcome = self.get(source, id).and_then(|original| {
            // SAFETY: the hook was registered for this type, and both values are built.
            let call = || unsafe { on_clone(handle, site.cast(), original.cast(), ops.user) };
            callback_result(self.while_pinned(id, |world| world.call_out(call)))
        });
        // SAFETY: the copy is built, and a failure gives up its slot.
        outcome.inspect_err(|_| self.call_out(|| unsafe { ops.destroy(site, 1) }))
    }
}
