//! Moving packed values: growing the array, closing its holes, and pinning it against both.

use super::{State, World};
use crate::entity::TypeId;
use crate::error::{Error, Result, require};
use crate::memory::Bytes;
use crate::storage::Storage;
use crate::value::Move;

impl State {
    pub(crate) fn packed_storage(&self, id: TypeId) -> Result<&Storage> {
        self.checked_type(id)?;
        Some(self.storage(id)).filter(|storage| storage.is_packed()).ok_or(Error::WrongLayout)
    }

    /// Does all that can fail in adding to a packed array, and moves nothing.
    #[inline]
    pub(super) fn prepare_add(&mut self, id: TypeId) -> Result {
        require(!self.info(id).is_order_pinned(), Error::Busy)?;
        self.storage_mut(id).prepare_growth()
    }

    /// Keeps the array's order as it is, for a loop that follows it.
    pub(crate) fn pin_order(&mut self, id: TypeId) -> Result {
        self.packed_storage(id)?;
        let info = self.info_mut(id);
        info.pins = info.pins.checked_add(1).filter(|&pins| pins < 1 << 31).ok_or(Error::Limit)?;
        info.order_pins += 1;
        Ok(())
    }
}

impl World<'_> {
    pub(crate) fn unpin_order(&mut self, id: TypeId) -> Result {
        self.packed_storage(id)?;
        require(self.info(id).is_order_pinned(), Error::InvalidArgument)?;
        self.info_mut(id).order_pins -= 1;
        self.unpin(id);
        Ok(())
    }

    /// Runs `work` while removals of this type move nothing, and its memory stays allocated.
    #[inline]
    pub(super) fn while_pinned<R>(&mut self, id: TypeId, work: impl FnOnce(&mut Self) -> R) -> R {
        self.info_mut(id).pins += 1;
        let result = work(self);
        self.unpin(id);
        result
    }

    /// As `while_pinned`, for several types.
    pub(super) fn while_all_pinned<R>(
        &mut self,
        types: &[TypeId],
        work: impl FnOnce(&mut Self) -> R,
    ) -> R {
        types.iter().for_each(|&id| self.info_mut(id).pins += 1);
        let result = work(self);
        types.iter().for_each(|&id| self.unpin(id));
        result
    }

    #[inline]
    fn unpin(&mut self, id: TypeId) {
        self.info_mut(id).pins -= 1;
        if self.info(id).pins == 0 && self.storage(id).is_packed() {
            self.close_holes(id);
        }
    }

    fn close_holes(&mut self, id: TypeId) {
        let packed = &mut self.storage_mut(id).packed;
        packed.free_outgrown();
        if !packed.has_holes() {
            return;
        }
        let old_len = packed.entities().len();
        while let Some((entity, position, moved)) = self.storage_mut(id).packed.fill_hole() {
            self.storage_mut(id).set_position(entity, position);
            self.relocate(id, moved);
        }
        self.storage(id).packed.poison_tail(old_len);
        self.touch(id);
    }

    /// Carries out a move that this type's storage, or the caller's scratch memory, calls for.
    pub(super) fn relocate(&mut self, id: TypeId, moved: Move) {
        let ops = self.info(id).ops;
        // SAFETY: packed types were checked to be movable, `replace` checks the others, and the
        // world is frozen so that neither place changes under a callback.
        let carry_out = || unsafe { ops.relocate(moved) };
        if ops.relocate.is_some() { self.call_out_frozen(carry_out) } else { carry_out() }
    }

    /// Makes sure that one more value fits, after `prepare_add`.
    pub(super) fn make_room(&mut self, id: TypeId) {
        if self.storage(id).must_grow() {
            let old = self.storage_mut(id).packed.grow();
            self.move_values_from(id, old);
        }
    }

    pub(super) fn move_values_from(&mut self, id: TypeId, old: Bytes) {
        self.touch(id);
        self.storage_mut(id).publish();
        let mut position = 0;
        while let Some((moved, end)) =
            self.storage(id).packed.next_move_from(old.as_ptr(), position)
        {
            self.relocate(id, moved);
            position = end;
        }
        if self.info(id).pins != 0 {
            self.storage_mut(id).packed.keep_outgrown(old);
        }
    }

    pub(super) fn shrink_packed(&mut self, id: TypeId) {
        let packed = &self.storage(id).packed;
        if self.info(id).pins == 0 && !packed.is_full() {
            let len = packed.entities().len();
            // Without memory for the smaller array, the larger one serves as well.
            if let Ok(old) = self.storage_mut(id).packed.replace_array(len) {
                self.move_values_from(id, old);
            }
        }
    }
}
