//! The one insertion. Every add, spawn, clone, command and merge claims its slots, has its values
//! built and attaches them here, and a failure at any step is undone here.

#![allow(unsafe_code, reason = "this is where raw slots become components")]

use super::{Editor, State};
use crate::base::{Error, Result, require};
use crate::store::{Built, Claim, Entity, Flags, Original, Reach, Site, TypeId};

pub(crate) const MAX_SPAWN_TYPES: usize = 256;

/// Who gets the components.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Target {
    Existing(Entity),
    /// An entity that is made for them, among others of its kind.
    New,
}

/// A list that repeats a type is refused for that, whatever else is in the way.
#[cold]
fn unless_repeated(types: &[TypeId], error: Error) -> Error {
    let repeats = (0..types.len()).any(|at| types[..at].contains(&types[at]));
    if repeats { Error::AlreadyPresent } else { error }
}

/// How the slots of an insertion come by their values.
#[derive(Clone, Copy)]
enum Filling {
    /// The caller writes their bytes after the call, which is too late for a hook.
    Unset,
    /// Their bytes are copied in before anything else happens.
    Copied,
    /// They stay unseen while they are built.
    Claimed(Claim),
}

impl Filling {
    #[inline(always)]
    fn claim(self) -> Option<Claim> {
        if let Self::Claimed(claim) = self { Some(claim) } else { None }
    }

    /// The flags for which the insertion is refused, or must prepare the column.
    #[inline(always)]
    fn unusual(self) -> Flags {
        Flags::RETIRED
            | match self {
                Self::Unset => Flags::NEEDS_COMMIT,
                Self::Copied => Flags::NEEDS_COMMIT - Flags::ADD_HOOKS,
                Self::Claimed(_) => Flags::PACKED,
            }
    }
}

impl State {
    #[inline(always)]
    fn is_usual(&self, id: TypeId, filling: Filling) -> bool {
        self.find_column(id).is_some_and(|it| !it.flags().intersects(filling.unusual()))
    }

    /// Checks that the target can be given a component of this type now.
    #[inline(always)]
    fn check_insertion(&mut self, target: Target, id: TypeId, filling: Filling) -> Result {
        let column = self.find_column(id).ok_or(Error::UnknownType)?;
        let is_unusual = column.flags().intersects(filling.unusual());
        if is_unusual {
            require(!column.flags().contains(Flags::RETIRED), Error::UnknownType)?;
            require(filling.claim().is_some(), Error::NeedsCommit)?;
        }
        if let Target::Existing(entity) = target {
            self.entities().check(entity)?;
            require(!column.is_live(entity.index()), Error::AlreadyPresent)?;
            if !self.is_idle() {
                self.check_not_busy(entity, id)?;
            }
        }
        if is_unusual { self.prepare_column(id) } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn check_not_busy(&self, entity: Entity, id: TypeId) -> Result {
        self.check_changeable(entity)?;
        self.check_not_clearing()?;
        require(self.column(id).claim(entity.index()).is_none(), Error::Busy)
    }

    #[cold]
    #[inline(never)]
    fn prepare_column(&mut self, id: TypeId) -> Result {
        if self.column(id).is_packed() { self.store.prepare_append(id) } else { Ok(()) }
    }

    /// Gives the target a slot for each of `types`, which `found` is told of with its position, or changes
    /// nothing. Without a claim they are components at once.
    ///
    /// # Safety
    /// Without a claim, each value is written before the next call on the world.
    #[inline(always)]
    unsafe fn occupy_all(
        &mut self,
        target: Target,
        types: &[TypeId],
        filling: Filling,
        found: impl FnMut(&Self, usize, *mut u8),
    ) -> Result<Entity> {
        // SAFETY: the caller's promise.
        unsafe { self.prepare_and_occupy(target, types, filling, found) }
            .map_err(|error| self.cancel_growth(types, error))
    }

    /// As `occupy_all`, but a failure may leave a packed type's larger array behind.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    unsafe fn prepare_and_occupy(
        &mut self,
        target: Target,
        types: &[TypeId],
        filling: Filling,
        mut found: impl FnMut(&Self, usize, *mut u8),
    ) -> Result<Entity> {
        if target != Target::New || !types.iter().all(|&id| self.is_usual(id, filling)) {
            // A loop, since an adapter's closure is left out of line, at twice the cost.
            for &id in types {
                self.check_insertion(target, id, filling)?;
            }
        }
        let (index, vacancy) = match target {
            Target::Existing(entity) => (entity.index(), None),
            Target::New => {
                require(types.len() <= MAX_SPAWN_TYPES, Error::Limit)?;
                self.check_not_clearing().map_err(|error| unless_repeated(types, error))?;
                self.store.find_vacancy(types).map(|vacancy| (vacancy.index(), Some(vacancy)))?
            }
        };
        let expected = vacancy.is_some_and(|vacancy| vacancy.is_among_its_kind());
        for (done, &id) in types.iter().enumerate() {
            // SAFETY: the caller's promise, and without a claim only a bytewise type gets here.
            match unsafe { self.store.occupy(id, index, expected, filling.claim()) } {
                Ok(value) => found(self, done, value),
                Err(error) => return Err(self.give_up_all(index, &types[..done], error)),
            }
        }
        Ok(match (target, vacancy) {
            (Target::Existing(entity), _) => entity,
            (Target::New, vacancy) => self.store.create_at(vacancy.expect("one was found")),
        })
    }

    /// Frees the larger arrays that were made ready for packed types, and hands `error` back.
    #[cold]
    #[inline(never)]
    fn cancel_growth(&mut self, types: &[TypeId], error: Error) -> Error {
        types.iter().for_each(|&id| self.store.cancel_append(id));
        error
    }

    /// Frees slots in which nothing is built, and hands `error` back.
    #[cold]
    #[inline(never)]
    fn give_up_all(&mut self, index: usize, types: &[TypeId], error: Error) -> Error {
        for &id in types {
            if self.column(id).claim(index) == Some(Claim::Reserved) {
                self.store.pass_claim(id, index, Claim::Reserved, Claim::Held);
            }
            self.store.give_up(id, index);
            if error == Error::OutOfMemory {
                self.store.trim_column(id);
            }
        }
        self.cancel_growth(types, error)
    }

    /// Adds components whose bytes the caller will write.
    ///
    /// # Safety
    /// It does so before its next call on the world.
    #[inline(always)]
    pub(crate) unsafe fn insert_unset(
        &mut self,
        target: Target,
        types: &[TypeId],
        mut found: impl FnMut(*mut u8),
    ) -> Result<Entity> {
        // SAFETY: the caller's promise.
        unsafe { self.occupy_all(target, types, Filling::Unset, |_, _, value| found(value)) }
    }

    /// Whether a copy of each type can neither fail nor look at the world, nor move another value.
    #[inline(always)]
    pub(crate) fn can_insert_bytes(&self, types: &[TypeId]) -> bool {
        types.iter().all(|&id| self.is_usual(id, Filling::Copied))
    }

    /// As `Editor::insert`, for types of which that holds. `original` gives the value for a position.
    #[inline(always)]
    pub(crate) fn insert_bytes(
        &mut self,
        target: Target,
        types: &[TypeId],
        original: impl Fn(usize) -> Original,
    ) -> Result<(Entity, *mut u8)> {
        let mut last = std::ptr::null_mut();
        // SAFETY: each value is written at once, from an original of its type, which is bytewise. Taking
        // slots moves no value, and gives none that is in use.
        let entity = unsafe {
            self.occupy_all(target, types, Filling::Copied, |state, position, value| {
                let (source, size) =
                    (original(position).address(), state.column(types[position]).data_size());
                assert!(size == 0 || !source.is_null());
                value.copy_from_nonoverlapping(source, size);
                last = value;
            })
        }?;
        Ok((entity, last))
    }

    /// Sets slots aside, unseen, for the caller to build values in.
    #[inline(always)]
    pub(crate) fn reserve(
        &mut self,
        target: Target,
        types: &[TypeId],
        mut found: impl FnMut(*mut u8),
    ) -> Result<Entity> {
        let filling = Filling::Claimed(Claim::Reserved);
        // SAFETY: there is a claim.
        unsafe { self.occupy_all(target, types, filling, |_, _, value| found(value)) }
    }

    /// As `occupy_all`, for one component of a living entity.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub(crate) unsafe fn occupy(
        &mut self,
        entity: Entity,
        id: TypeId,
        claim: Option<Claim>,
    ) -> Result<*mut u8> {
        // SAFETY: the caller's promise.
        unsafe {
            match self.store.occupy_at_once(entity, id, claim, Reach::Usual) {
                Some(value) => Ok(value),
                None => self.check_and_occupy(entity, id, claim),
            }
        }
    }

    /// # Safety
    /// As for `occupy_all`.
    #[inline(never)]
    unsafe fn check_and_occupy(
        &mut self,
        entity: Entity,
        id: TypeId,
        claim: Option<Claim>,
    ) -> Result<*mut u8> {
        let (mut value, filling) =
            (std::ptr::null_mut(), claim.map_or(Filling::Unset, Filling::Claimed));
        // SAFETY: the caller's promise.
        unsafe { self.occupy_all(Target::Existing(entity), &[id], filling, |_, _, it| value = it) }
            .map(|_| value)
    }

    /// As `reserve`, for a call that builds the values itself.
    #[inline(always)]
    pub(crate) fn hold(&mut self, target: Target, types: &[TypeId]) -> Result<Entity> {
        // SAFETY: there is a claim.
        unsafe { self.occupy_all(target, types, Filling::Claimed(Claim::Held), |_, _, _| ()) }
    }

    pub(crate) fn create(&mut self) -> Result<Entity> {
        self.hold(Target::New, &[])
    }

    /// Creates an entity with this very handle.
    pub(crate) fn create_at(&mut self, entity: Entity) -> Result {
        self.check_not_clearing()?;
        self.store.create_chosen(entity)
    }

    /// Creates `count` entities, or none.
    pub(crate) fn create_many(&mut self, count: usize, mut made: impl FnMut(Entity)) -> Result {
        self.check_not_clearing()?;
        self.store.reserve_entities(count)?;
        for _ in 0..count {
            made(
                self.store
                    .create_as_leaf()
                    .unwrap_or_else(|| self.create().expect("room was reserved")),
            );
        }
        Ok(())
    }

    /// Takes the caller's reservations of `types` over, or none if one of them is not open.
    #[inline(always)]
    fn end_reservations(&mut self, entity: Entity, types: &[TypeId]) -> Result {
        let index = entity.index();
        for (done, &id) in types.iter().enumerate() {
            if !self.store.take_reservation(id, entity) {
                let reopen = |&id| self.store.pass_claim(id, index, Claim::Held, Claim::Reserved);
                types[..done].iter().for_each(reopen);
                return self.checked_column(id).and(Err(Error::InvalidArgument));
            }
        }
        Ok(())
    }
}

/// Where these take a target and an entity, the first says whether the second is new.
impl Editor<'_> {
    /// Adds a value of each of `types`, or none, and runs no hook. `build` is given each one's
    /// position and site. With `pins`, no packed value of these types moves while they are built.
    /// Returns the entity, and the last value.
    #[inline(always)]
    pub(crate) fn insert(
        &mut self,
        target: Target,
        (types, pins): (&[TypeId], bool),
        mut build: impl FnMut(&mut Self, usize, Site) -> Result<Built>,
    ) -> Result<(Entity, *mut u8)> {
        let entity = self.hold(target, types)?;
        let (index, pinned) = (entity.index(), if pins { types } else { &[] });
        pinned.iter().for_each(|&id| self.store().pin(id));
        let built = types.iter().enumerate().try_for_each(|(position, &id)| {
            // SAFETY: the slot is held for this call, and those before it are built.
            unsafe {
                let site = Site::new(id, self.column(id).building_site(index));
                build(self, position, site).map(drop).map_err(|error| {
                    self.destroy_built(index, &types[..position]);
                    self.give_up_all(index, &types[position..], error)
                })
            }
        });
        pinned.iter().for_each(|&id| self.store().unpin(id));
        // SAFETY: every value is built.
        let attached = built.and_then(|()| unsafe { self.attach_all(entity, types) });
        attached.map(|value| (entity, value)).map_err(|error| self.abandon(target, entity, error))
    }

    /// Adds the values in the caller's reserved slots, or destroys them, and runs no hook. Returns
    /// the last.
    ///
    /// # Safety
    /// If the slots are reserved, their values are built.
    #[inline(always)]
    pub(crate) unsafe fn commit(
        &mut self,
        target: Target,
        entity: Entity,
        types: &[TypeId],
    ) -> Result<*mut u8> {
        self.end_reservations(entity, types)?;
        // SAFETY: the caller's promise.
        unsafe { self.attach_all(entity, types) }
            .map_err(|error| self.abandon(target, entity, error))
    }

    /// As `commit` for one component, and then runs its hooks. Gives where it is then, if it still is.
    ///
    /// # Safety
    /// As for `commit`.
    #[inline(always)]
    pub(crate) unsafe fn commit_one(&mut self, entity: Entity, id: TypeId) -> (*mut u8, Result) {
        // SAFETY: the caller's promise.
        let committed = unsafe {
            match self.store.commit_at_once(entity, id, Reach::Usual) {
                Some(value) => Ok(value),
                None => self.reborrow().check_and_commit(entity, id),
            }
        };
        let mut value = committed.unwrap_or_default();
        let outcome = committed.and_then(|_| self.announce_add(entity, id, &mut value));
        (value, outcome)
    }

    /// # Safety
    /// As for `commit`.
    #[inline(never)]
    unsafe fn check_and_commit(mut self, entity: Entity, id: TypeId) -> Result<*mut u8> {
        // SAFETY: the caller's promise.
        unsafe { self.commit(Target::Existing(entity), entity, &[id]) }
    }

    /// Gives up the caller's reserved slots, in which nothing is built.
    pub(crate) fn cancel(&mut self, target: Target, entity: Entity, types: &[TypeId]) -> Result {
        self.end_reservations(entity, types)?;
        let error = self.give_up_all(entity.index(), types, Error::Callback);
        self.abandon(target, entity, error);
        Ok(())
    }

    /// Makes values components, all together, or destroys them if they cannot be added after all.
    ///
    /// # Safety
    /// The slots are held, and their values built.
    #[inline(always)]
    unsafe fn attach_all(&mut self, entity: Entity, types: &[TypeId]) -> Result<*mut u8> {
        let alive = self.check_changeable(entity).map_err(|_| Error::Stale);
        let prepare = |&id: &TypeId| match self.column(id).is_packed() {
            true => self.prepare_column(id),
            false => Ok(()),
        };
        if let Err(error) = alive.and_then(|()| types.iter().try_for_each(prepare)) {
            // SAFETY: the caller's promise.
            unsafe { self.destroy_built(entity.index(), types) };
            return Err(self.cancel_growth(types, error));
        }
        let mut last = std::ptr::null_mut();
        for &id in types {
            // SAFETY: the caller's promise, and each packed array has just been prepared.
            last = unsafe { self.store().attach_built(id, entity) };
        }
        Ok(last)
    }

    /// Destroys values that were never attached, the last first, and frees their slots.
    ///
    /// # Safety
    /// As for `attach_all`.
    #[cold]
    #[inline(never)]
    unsafe fn destroy_built(&mut self, index: usize, types: &[TypeId]) {
        // SAFETY: the caller's promise.
        types.iter().rev().for_each(|&id| unsafe { self.store().destroy_built(id, index) });
    }

    /// Destroys an entity that was made for components which it did not get.
    #[cold]
    #[inline(never)]
    fn abandon(&mut self, target: Target, entity: Entity, error: Error) -> Error {
        if target == Target::New {
            // A callback may have destroyed it already, and `error` matters more than a hook's.
            let outer = std::mem::replace(&mut self.observers.unannounced, entity);
            let _ = self.destroy(entity);
            self.observers.unannounced = outer;
        }
        error
    }
}
