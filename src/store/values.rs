//! Building, moving and destroying the values of a store in use, whose callbacks may change it.

use super::column::Cause;
use super::{Claim, Entity, Flags, Reach, Store, StoreAccess, TypeId};
use crate::base::{
    Bytes, Callback, CloneFn, Error, HookFn, Move, PAGE, Result, ValueDesc, ValueOps,
};
use crate::base::{callback_result, require};

/// A value of the caller's, to be copied. It is null, or built and of the type that it comes with.
/// Only the C boundary makes one, from the caller's pointer.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Original(*const u8);

impl Original {
    /// # Safety
    /// As above, until the call that it is given to returns or a callback removes the value.
    pub(crate) unsafe fn new(value: *const std::ffi::c_void) -> Self {
        Self(value.cast())
    }

    pub(crate) fn address(self) -> *const u8 {
        self.0
    }
}

/// Room for one value of a type, out of everyone else's reach. Building in it uses it up.
pub(crate) struct Site {
    id: TypeId,
    room: *mut u8,
}

/// Shows that a `Site` has been given its value.
pub(crate) struct Built(());

impl Site {
    /// # Safety
    /// `room` is as above, and stays so until the site is used.
    pub(crate) unsafe fn new(id: TypeId, room: *mut u8) -> Self {
        Self { id, room }
    }

    pub(super) fn type_id(&self) -> TypeId {
        self.id
    }

    /// # Safety
    /// `build` builds a value of the site's type at the address, or fails and leaves none.
    pub(crate) unsafe fn build_with(self, build: impl FnOnce(*mut u8) -> Result) -> Result<Built> {
        build(self.room).map(|()| Built(()))
    }
}

/// A live component that is claimed while its remove hooks run. It keeps its slot and its value even
/// if its entity is destroyed meanwhile.
#[must_use]
pub(crate) struct Held {
    id: TypeId,
    index: usize,
}

impl Store {
    #[inline(always)]
    pub(crate) fn hold(&mut self, id: TypeId, index: usize) -> Held {
        let mut slot = self.slot(id, index);
        assert!(slot.is_live() && !slot.is_claimed());
        slot.claim(Claim::Held);
        Held { id, index }
    }

    /// Lets a component that is still live stay.
    #[inline(always)]
    pub(crate) fn let_go(&mut self, Held { id, index }: Held) {
        let mut slot = self.slot(id, index);
        assert!(slot.is_live());
        slot.unclaim(Claim::Held);
    }

    /// Does all that can fail in adding to a packed array, and moves nothing.
    #[cold]
    pub(crate) fn prepare_append(&mut self, id: TypeId) -> Result {
        let column = self.column_mut(id);
        require(!column.is_order_pinned(), Error::Busy)?;
        if column.packed.is_full() { column.packed.prepare_growth() } else { Ok(()) }
    }

    /// Frees what that allocated, if there is such a type.
    pub(crate) fn cancel_append(&mut self, id: TypeId) {
        if self.find_column(id).is_some_and(|column| column.is_packed()) {
            self.column_mut(id).packed.cancel_growth();
        }
    }

    /// Keeps a packed array's order as it is, for a loop that follows it.
    pub(crate) fn pin_order(&mut self, id: TypeId) -> Result {
        require(self.packed_column(id)?.pins.all < (1 << 31) - 1, Error::Limit)?;
        self.pin(id);
        self.column_mut(id).pins.of_order += 1;
        Ok(())
    }

    /// Until `unpin`, removals of a packed type move nothing, and its memory stays allocated.
    #[inline(always)]
    pub(crate) fn pin(&mut self, id: TypeId) {
        let column = self.column_mut(id);
        if column.is_packed() {
            column.pins.all += 1;
        }
    }
}

impl StoreAccess<'_> {
    #[inline(always)]
    pub(crate) fn unpin(&mut self, id: TypeId) {
        if self.column(id).is_packed() {
            self.reborrow().unpin_packed(id);
        }
    }

    pub(crate) fn unpin_order(&mut self, id: TypeId) -> Result {
        require(self.packed_column(id)?.is_order_pinned(), Error::InvalidArgument)?;
        self.column_mut(id).pins.of_order -= 1;
        self.unpin(id);
        Ok(())
    }

    /// The last pin to go closes the holes.
    #[inline(never)]
    fn unpin_packed(mut self, id: TypeId) {
        let column = self.column_mut(id);
        column.pins.all -= 1;
        if column.is_pinned() {
            return;
        }
        column.packed.free_outgrown();
        if column.packed.has_holes() {
            let old_len = column.packed.entities().len();
            self.touch(id);
            while let Some((entity, position, moved)) = self.column_mut(id).packed.fill_hole() {
                self.column_mut(id).set_position(entity, position);
                // SAFETY: the last value, and a hole.
                unsafe { self.relocate(id, moved) };
            }
            self.column(id).packed.poison_tail(old_len);
        }
    }

    /// Runs foreign code on values of a type, which must not move under it.
    #[inline(always)]
    fn call_out_pinned<R>(&mut self, id: TypeId, foreign: impl FnOnce() -> R) -> R {
        let is_packed = self.column(id).is_packed();
        self.pin(id);
        let result = self.call_out(foreign);
        if is_packed {
            self.reborrow().unpin_packed(id);
        }
        result
    }

    /// # Safety
    /// As for `ValueOps::relocate`, for this type.
    pub(super) unsafe fn relocate(&mut self, id: TypeId, moved: Move) {
        // SAFETY: the caller's promise.
        unsafe { self.relocate_with(self.column(id).ops, moved) }
    }

    /// # Safety
    /// As for `ValueOps::relocate`.
    pub(super) unsafe fn relocate_with(&mut self, ops: ValueOps, moved: Move) {
        // SAFETY: the caller's promise. Neither place changes while the store is frozen.
        let carry_out = || unsafe { ops.relocate(moved) };
        if ops.relocate.is_some() { self.call_out_frozen(carry_out) } else { carry_out() }
    }

    /// Moves a packed type's values out of the array that it has just left.
    ///
    /// # Safety
    /// `old` is that array.
    unsafe fn move_values_from(&mut self, id: TypeId, old: Bytes) {
        self.touch(id);
        self.column_mut(id).publish();
        let mut position = 0;
        while let Some((moved, end)) = self.column(id).packed.next_move_from(old.as_ptr(), position)
        {
            // SAFETY: the caller's promise; the same positions of the new array are free.
            unsafe { self.relocate(id, moved) };
            position = end;
        }
        if self.column(id).is_pinned() {
            self.column_mut(id).packed.keep_outgrown(old);
        }
    }

    fn resize_packed(&mut self, id: TypeId, capacity: usize) -> Result {
        if self.column(id).is_pinned() {
            self.column_mut(id).packed.prepare_to_keep_outgrown()?;
        }
        let old = self.column_mut(id).packed.replace_array(capacity)?;
        // SAFETY: the array that was just replaced.
        unsafe { self.move_values_from(id, old) };
        Ok(())
    }

    /// Makes sure that `extra` more values can be attached with no allocation.
    pub(crate) fn reserve_packed(&mut self, id: TypeId, extra: usize) -> Result {
        let column = self.column(id);
        let (needed, capacity) = (column.packed.entities().len() + extra, column.packed.capacity());
        let is_short = column.is_packed() && needed > capacity;
        if is_short { self.resize_packed(id, needed.max(capacity * 2)) } else { Ok(()) }
    }

    pub(super) fn shrink_packed(&mut self, id: TypeId) {
        let column = self.column(id);
        if !column.is_pinned() && !column.packed.is_full() {
            // Without memory for the smaller array, the larger one serves as well.
            let _ = self.resize_packed(id, column.len());
        }
    }

    pub(crate) fn copy_into(&mut self, site: Site, original: Original) -> Result<Built> {
        let (id, ops) = (site.id, self.column(site.id).ops);
        ops.check_copy_of(original.0)?;
        // SAFETY: what an `Original` and a `Site` are. The pin keeps a packed original in place.
        let copy = || unsafe { ops.copy(site.room, original.0, 1) };
        if ops.copy.is_some() { self.call_out_pinned(id, copy) } else { copy() }.map(|()| Built(()))
    }

    /// Copies another entity's component. Each callback may have removed or moved that, so it is
    /// looked up for each.
    pub(crate) fn clone_into(
        &mut self,
        site: Site,
        source: Entity,
        on_clone: Option<Callback<CloneFn>>,
    ) -> Result<Built> {
        let (Site { id, room }, handle) = (site, self.handle);
        let built = self.copy_into(Site { id, room }, Original(self.get(source, id)?))?;
        let Some((on_clone, user)) = on_clone.map(Callback::parts) else { return Ok(built) };
        let outcome = self.get(source, id).and_then(|original| {
            // SAFETY: the hook was registered for this type, and both values are built.
            let call = || unsafe { on_clone(handle, room.cast(), original.cast(), user) };
            callback_result(self.call_out_pinned(id, call))
        });
        let ops = self.column(id).ops;
        // SAFETY: the copy is built, and a failure gives up its site.
        outcome.map(|()| built).inspect_err(|_| self.call_out(|| unsafe { ops.destroy(room, 1) }))
    }

    /// Makes the value in a held slot a component, and returns where it is.
    ///
    /// # Safety
    /// The value is built, and `prepare_append` has just succeeded if its type is packed.
    #[inline(always)]
    pub(crate) unsafe fn attach_built(&mut self, id: TypeId, entity: Entity) -> *mut u8 {
        let mut slot = self.slot(id, entity.index());
        if !slot.rule_out(Flags::UNUSUAL) {
            // SAFETY: the caller's promise.
            return unsafe { self.reborrow().attach_unusual(id, entity) };
        }
        slot.unclaim(Claim::Held);
        slot.attach();
        slot.value()
    }

    /// # Safety
    /// As for `attach_built`.
    #[inline(never)]
    unsafe fn attach_unusual(mut self, id: TypeId, entity: Entity) -> *mut u8 {
        if self.column(id).is_packed() {
            // SAFETY: the caller's promise.
            unsafe { self.append_packed(id, entity) };
        }
        self.attach_held(id, entity.index());
        self.column(id).value(entity.index())
    }

    /// # Safety
    /// As for `attach_built`.
    #[inline(always)]
    unsafe fn append_packed(&mut self, id: TypeId, entity: Entity) {
        // SAFETY: the caller's promise; the value moves from its ticket to the end of the array.
        unsafe {
            if self.column(id).packed.is_full() {
                let old = self.column_mut(id).packed.grow();
                self.move_values_from(id, old);
            } else if self.has_readers() {
                // A loop over changes sees more marks if it matches again, which spare room must not decide.
                self.changes.note();
            }
            let (moved, ticket) = self.column_mut(id).append_packed(entity);
            self.relocate(id, moved);
            self.column_mut(id).tickets.release(ticket);
        }
    }

    /// Destroys the value in a held slot, which was never attached, and gives the slot up.
    ///
    /// # Safety
    /// The value is built.
    pub(crate) unsafe fn destroy_built(&mut self, id: TypeId, index: usize) {
        let (ops, value) = (self.column(id).ops, self.column(id).building_site(index));
        // SAFETY: the caller's promise, and a held slot is out of everyone else's reach.
        self.call_out(|| unsafe { ops.destroy(value, 1) });
        self.give_up(id, index);
    }

    /// Destroys an entity's component if that is all there is to it: nothing is pending, and the type
    /// is of the usual sort, without remove hooks or weak references. For a leaf it has no destructor,
    /// and its page stays in use. Says whether it did.
    #[inline(always)]
    pub(crate) fn erase_at_once(&mut self, entity: Entity, id: TypeId, reach: Reach) -> bool {
        let (index, is_idle) = (entity.index(), self.is_idle());
        let found = self.slot_within((id, index), reach, (Flags::SPECIAL_ERASE, Flags::DESTRUCTOR));
        let Some(mut slot) = found.filter(|_| is_idle) else { return false };
        if reach == Reach::Leaf && slot.page().occupied <= 1 || !slot.holds(entity) {
            return false;
        }
        if slot.flags.contains(Flags::DESTRUCTOR) {
            let value = slot.hold_unseen(Cause::Edit);
            // SAFETY: it was live until just now.
            unsafe { self.destroy_held(id, index, value, Flags::PACKED | Flags::SANITIZED) };
            return true;
        }
        if slot.remove(Cause::Edit) && reach == Reach::Usual {
            self.park_or_close_page(id, index / PAGE);
        }
        true
    }

    /// Destroys a live component that nobody holds.
    pub(crate) fn erase(&mut self, id: TypeId, index: usize) {
        if self.column(id).flags.intersects(Flags::DESTRUCTOR | Flags::PACKED) {
            let held = self.hold(id, index);
            self.erase_held(held);
        } else {
            assert!(self.column(id).is_live(index));
            self.remove_plain(id, index, true);
        }
    }

    /// Makes a component unseen that someone holds, unless it is already.
    #[inline(always)]
    pub(crate) fn detach_held(&mut self, id: TypeId, index: usize) {
        assert!(self.column(id).claim(index) == Some(Claim::Held));
        if self.column(id).is_live(index) {
            let cause = self.cause_of_removal(index);
            self.slot(id, index).detach(cause);
            self.detach_side_data(id, index, true);
        }
    }

    /// Destroys a component that is held.
    #[inline(never)]
    pub(crate) fn erase_held(&mut self, Held { id, index }: Held) {
        let column = self.column(id);
        if !column.flags.intersects(Flags::DESTRUCTOR | Flags::PACKED) && column.is_live(index) {
            self.let_go(Held { id, index });
            return self.remove_plain(id, index, true);
        }
        self.detach_held(id, index);
        if self.column(id).flags.contains(Flags::TRACKED | Flags::DESTRUCTOR) {
            self.destroy_copies(id, index);
        }
        let column = self.column_mut(id);
        let value = column.value(index);
        if column.is_packed() {
            column.packed.punch_hole(column.slot(index));
        }
        self.pin(id);
        // SAFETY: it was live when it was held, and only this ends the hold.
        unsafe { self.destroy_held(id, index, value, Flags::empty()) };
        self.unpin(id);
    }

    /// # Safety
    /// The slot is held and detached, and has this value. A packed type is pinned.
    #[inline(always)]
    unsafe fn destroy_held(&mut self, id: TypeId, index: usize, value: *mut u8, ruled_out: Flags) {
        let (ValueDesc { destroy, user, .. }, changes) = (*self.column(id).ops, self.changes());
        if let Some(destroy) = destroy {
            // SAFETY: the caller's promise. The hold keeps its slot, and the pin a packed one's memory.
            self.call_out(|| unsafe { destroy(value.cast(), 1, user) });
        }
        self.free_held(id, index, ruled_out);
        // Its entity may have died in a hook, or in the destructor.
        if ruled_out.is_empty() || self.changes() != changes {
            self.release_if_orphaned(index);
        }
    }

    /// Calls a hook on a component that is live, or held for its remove hooks.
    #[inline(always)]
    pub(crate) fn call_hook(&mut self, hook: Callback<HookFn>, entity: Entity, id: TypeId) -> i32 {
        let (column, index) = (self.column(id), entity.index());
        assert!(column.is_live(index) || column.claim(index) == Some(Claim::Held));
        let (handle, value, (hook, user)) = (self.handle, column.value(index), hook.parts());
        // SAFETY: the hook was registered for this type, and the value is built.
        self.call_out_pinned(id, || unsafe { hook(handle, entity.0, value.cast(), user) })
    }

    pub(crate) fn call_entity_hook(&mut self, hook: Callback<HookFn>, entity: Entity) -> i32 {
        let (handle, (hook, user)) = (self.handle, hook.parts());
        // SAFETY: the hook was registered for entities, and so expects no value.
        self.call_out(|| unsafe { hook(handle, entity.0, std::ptr::null_mut(), user) })
    }

    /// Runs foreign code on a component, which stays in place meanwhile unless that removes it.
    pub(super) fn call_on<R>(
        &mut self,
        entity: Entity,
        id: TypeId,
        foreign: impl FnOnce(*mut u8) -> R,
    ) -> Result<R> {
        self.get(entity, id).map(|value| self.call_out_pinned(id, || foreign(value)))
    }

    /// Gives a component a copy of `original` as its value, at the same address. No hook runs.
    pub(crate) fn replace(&mut self, entity: Entity, id: TypeId, original: Original) -> Result {
        let column = self.checked_column(id)?;
        column.ops.check_copy_of(original.0)?;
        let value = self.get(entity, id)?;
        if column.flags.contains(Flags::NOT_BYTEWISE) {
            return self.reborrow().replace_by_moves(entity, id, original);
        }
        // SAFETY: both are values of this bytewise type, and may be the same one.
        unsafe { value.copy_from(original.0, column.size()) };
        Ok(())
    }

    #[inline(never)]
    fn replace_by_moves(mut self, entity: Entity, id: TypeId, original: Original) -> Result {
        let ops = self.column(id).ops;
        require(ops.is_movable(), Error::Unsupported)?;
        let scratch = ops.shape.allocate(self.heap(), 2)?;
        let (new, old) = (scratch.as_ptr(), scratch.as_ptr().wrapping_add(ops.shape.size));
        self.copy_into(Site { id, room: new }, original)?;
        // The copy callback may have removed or moved the component.
        let found = self.get(entity, id);
        // SAFETY: each move is of a built value to free room, and one value is left over.
        unsafe {
            if let Ok(value) = found {
                self.relocate(id, Move::one(value, old));
                self.relocate(id, Move::one(new, value));
            }
            self.call_out(|| ops.destroy(if found.is_ok() { old } else { new }, 1));
        }
        found.map(drop)
    }
}
