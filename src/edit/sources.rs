//! Insertions whose values are copies: of the caller's, or of another entity's.

use super::{Editor, Target};
use crate::base::{Buf, Error, Result, Why};
use crate::store::{Entity, Original, TypeId};

impl Editor<'_> {
    /// Adds a copy of each original, and runs no hook. Returns the entity, and the last value.
    #[inline(always)]
    pub(crate) fn insert_copies(
        &mut self,
        target: Target,
        types: &[TypeId],
        originals: &[Original],
    ) -> Result<(Entity, *mut u8)> {
        for (&id, original) in types.iter().zip(originals) {
            self.checked_column(id)?.ops().check_copy_of(original.address())?;
        }
        if self.can_insert_bytes(types) {
            self.insert_bytes(target, types, |position| originals[position])
        } else {
            self.reborrow().insert_by_callbacks(target, types, originals)
        }
    }

    #[inline(never)]
    fn insert_by_callbacks(
        mut self,
        target: Target,
        types: &[TypeId],
        originals: &[Original],
    ) -> Result<(Entity, *mut u8)> {
        // One type's copy callback must not move another's original by removing its neighbour.
        self.insert(target, (types, types.len() > 1), |editor, position, site| {
            editor.store().copy_into(site, originals[position])
        })
    }

    /// Adds a copy and runs its hooks. `value` gets where it is then, if it still is.
    pub(crate) fn add(
        &mut self,
        entity: Entity,
        id: TypeId,
        original: Original,
        value: &mut *mut u8,
    ) -> Result {
        *value = self.insert_copies(Target::Existing(entity), &[id], &[original])?.1;
        self.announce_add(entity, id, value)
    }

    /// As `add`, but an entity that has the component keeps it.
    pub(crate) fn add_or_get(
        &mut self,
        entity: Entity,
        id: TypeId,
        original: Original,
        value: &mut *mut u8,
    ) -> Result {
        match self.get(entity, id) {
            Err(Error::Absent) => self.add(entity, id, original, value),
            found => found.map(|found| *value = found),
        }
    }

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
        for id in
            self.types_at(source.index()).filter(|&id| !self.column(id).is_live(target.index()))
        {
            if !self.column(id).ops().is_copyable() {
                let explanation = format_args!("component {} cannot be copied", self.label(id));
                return Err(why.because(Error::NotCopyable, explanation));
            }
            types.push(id)?;
            if !self.is_enabled(source, id)? {
                disabled.push(id)?;
            }
        }
        let deactivates = self.is_deactivated(source.index());
        if deactivates {
            self.store.prepare_deactivation()?;
        }
        self.insert(Target::Existing(target), (&types, false), |editor, position, site| {
            // All that may run out of memory comes before the first copy.
            if position == 0 {
                disabled.iter().try_for_each(|&id| editor.store().disable(id, target.index()))?;
            }
            let hooks = editor.info(types[position]).hooks();
            editor.store().clone_into(site, source, hooks.on_clone)
        })?;
        // It fails only if a callback has used up the room, and then memory has run out.
        let deactivated =
            if deactivates { self.store.set_active(target.index(), false) } else { Ok(()) };
        deactivated.and(self.announce_adds(target, &types))
    }
}
