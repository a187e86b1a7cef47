//! The lab's entities: ids, and for each a ticket into the registry of each of a fixed list of types.

#![allow(unsafe_code, reason = "it keeps raw values")]

use super::Registry;
use super::rows::{Cell, Life, Rows};
use crate::base::{Access, Buf, Error, Heap, Result, ValueOps, require};
use crate::store::Tickets;

/// The rows come first, so that a pointer to the manager is one to their view.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Manager {
    rows: Rows,
    registries: Buf<Registry>,
    has_destructors: bool,
    closing: bool,
}

impl Manager {
    pub(crate) fn new(heap: &Heap, types: impl Iterator<Item = Result<ValueOps>>) -> Result<Self> {
        let mut registries = Buf::new(heap);
        registries.reserve_total(types.size_hint().0)?;
        for ops in types {
            registries.push(Registry::new(heap, ops?))?;
        }
        let has_destructors = registries.iter().any(Registry::has_destructor);
        Ok(Self {
            rows: Rows::new(heap, registries.len()),
            registries,
            has_destructors,
            closing: false,
        })
    }

    pub(crate) fn heap(&self) -> &Heap {
        self.registries.heap()
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = ValueOps> {
        self.registries.iter().map(Registry::ops)
    }

    #[inline(always)]
    fn registry(&self, of: usize) -> Result<&Registry> {
        self.registries.get(of).ok_or(Error::UnknownType)
    }

    pub(crate) fn tickets(&self, of: usize) -> Result<&Tickets> {
        self.registry(of).map(Registry::tickets)
    }

    /// Where those are. Unlike a reference, it stays usable after later writes.
    pub(crate) fn registry_address(&self, of: usize) -> Result<*const Registry> {
        self.registry(of).map(|_| self.registries.start().wrapping_add(of))
    }

    #[inline(always)]
    pub(crate) fn is_valid(&self, id: usize) -> bool {
        matches!(self.rows.life(id), Life::Alive | Life::Dying)
    }

    /// What a living entity has of a type.
    #[inline(always)]
    fn find(&self, id: usize, of: usize) -> Result<Cell> {
        self.registry(of)?;
        require(self.is_valid(id), Error::Stale).map(|()| self.rows.cell(id, of))
    }

    #[inline(always)]
    pub(crate) fn ticket(&self, id: usize, of: usize) -> Result<usize> {
        if let Cell::Live(ticket) = self.find(id, of)? { Ok(ticket) } else { Err(Error::Absent) }
    }

    pub(crate) fn has(&self, id: usize, of: usize) -> Result<bool> {
        self.find(id, of).map(|cell| matches!(cell, Cell::Live(_)))
    }

    pub(crate) fn get(&self, id: usize, of: usize) -> Result<*mut u8> {
        self.ticket(id, of).map(|ticket| self.registries[of].tickets().slot(ticket))
    }

    pub(crate) fn reserve(&mut self, capacity: usize) -> Result {
        self.rows.reserve(capacity)
    }

    pub(crate) fn create(&mut self) -> Result<usize> {
        require(!self.closing, Error::Busy)?;
        self.rows.make_room().map(|()| self.create_as_leaf().expect("room was made"))
    }

    /// As `create`, if that takes no call. It cannot panic.
    #[inline(always)]
    pub(crate) fn create_as_leaf(&mut self) -> Option<usize> {
        if self.closing { None } else { self.rows.take() }
    }

    /// Gives an entity the ticket that `take` gets from the type's registry, or changes nothing.
    #[inline(always)]
    fn occupy(
        &mut self,
        (id, of): (usize, usize),
        cell: impl FnOnce(usize) -> Cell,
        take: impl FnOnce(&mut Registry) -> Result<(usize, *mut u8)>,
    ) -> Result<*mut u8> {
        let found = self.find(id, of)?;
        require(!matches!(found, Cell::Live(_)), Error::AlreadyPresent)?;
        require(found == Cell::Free && self.rows.life(id) == Life::Alive, Error::Busy)?;
        let (ticket, slot) = take(&mut self.registries[of])?;
        self.rows.set_cell(id, of, cell(ticket));
        Ok(slot)
    }

    /// Adds a component whose bytes the caller will write.
    ///
    /// # Safety
    /// It does so before its next call on the manager.
    pub(crate) unsafe fn add_unset(&mut self, id: usize, of: usize) -> Result<*mut u8> {
        self.find(id, of)?;
        require(self.registries[of].is_bytewise(), Error::NeedsCommit)?;
        // SAFETY: the caller's promise.
        self.occupy((id, of), Cell::Live, |registry| unsafe { registry.store_unset() })
    }

    /// As `add_unset`, if that takes no call. It cannot panic.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub(crate) unsafe fn add_as_leaf(&mut self, id: usize, of: usize) -> Option<*mut u8> {
        let registry = self.registries.get_mut(of)?;
        // SAFETY: the type has a registry, and the caller's promise.
        unsafe { self.rows.fill_free(id, of, || registry.store_as_leaf()) }
    }

    /// Sets a slot aside, unseen, for the caller to build a value in.
    pub(crate) fn reserve_slot(&mut self, id: usize, of: usize) -> Result<*mut u8> {
        self.occupy((id, of), Cell::Reserved, Registry::acquire)
    }

    /// Takes the caller's reservation over, and gives its ticket.
    fn end_reservation(&mut self, id: usize, of: usize) -> Result<usize> {
        self.registry(of)?;
        require(self.rows.life(id) != Life::Free, Error::InvalidArgument)?;
        let Cell::Reserved(ticket) = self.rows.cell(id, of) else {
            return Err(Error::InvalidArgument);
        };
        self.rows.set_cell(id, of, Cell::Held);
        Ok(ticket)
    }

    pub(crate) fn cancel(&mut self, id: usize, of: usize) -> Result {
        self.end_reservation(id, of).map(|ticket| self.give_up(id, of, ticket))
    }

    /// Frees a ticket that is not live and has no value, and an id that only waited for that.
    #[inline(always)]
    fn give_up(&mut self, id: usize, of: usize, ticket: usize) {
        self.registries[of].tickets.release(ticket);
        self.rows.set_cell(id, of, Cell::Free);
        if self.rows.life(id) == Life::Orphaned {
            self.rows.end(id, |_, _| unreachable!("it has no components"));
        }
    }

    /// Gives a new manager of the same types the ids and tickets of `source`, and a copy of each
    /// value or of none.
    ///
    /// # Safety
    /// `ops_of` gives a way to copy and destroy each type, which cannot change `source`.
    pub(crate) unsafe fn copy_from(
        &mut self,
        source: &Self,
        ops_of: impl Fn(usize, ValueOps) -> ValueOps,
    ) -> Result {
        let has_hidden = source.registries.iter().any(|it| it.tickets().has_hidden());
        require(!has_hidden && !source.closing && !source.rows.has_dying(), Error::Busy)?;
        self.rows.copy_from(&source.rows)?;
        for (of, original) in source.registries.iter().enumerate() {
            // SAFETY: the caller's promise. After a failure, nobody has seen the copies.
            unsafe {
                let copied = self.registries[of].copy_from(original, ops_of(of, original.ops()));
                copied.inspect_err(|_| {
                    self.registries[..of].iter().for_each(|it| it.destroy_runs(usize::MAX))
                })?;
            }
        }
        Ok(())
    }
}

impl Access<'_, Manager> {
    /// # Safety
    /// `source` is null or a built value of the type.
    pub(crate) unsafe fn add(&mut self, id: usize, of: usize, source: *const u8) -> Result {
        let ops = self.find(id, of).map(|_| self.registries[of].ops())?;
        ops.check_copy_of(source)?;
        let mut held = 0;
        let hold = |ticket| {
            held = ticket;
            Cell::Held
        };
        let slot = self.occupy((id, of), hold, Registry::acquire)?;
        // SAFETY: the caller's promise, and a slot that nobody else can see yet.
        let copied = self.call_out(|| unsafe { ops.copy(slot, source, 1) });
        copied.inspect_err(|_| self.give_up(id, of, held))?;
        // SAFETY: it has just been built.
        unsafe { self.attach(id, of, held) }
    }

    /// # Safety
    /// If the slot is reserved, its value is built.
    pub(crate) unsafe fn commit(&mut self, id: usize, of: usize) -> Result {
        // SAFETY: the caller's promise.
        self.end_reservation(id, of).and_then(|ticket| unsafe { self.attach(id, of, ticket) })
    }

    /// Makes a value a component, or destroys it if its entity has been destroyed meanwhile.
    ///
    /// # Safety
    /// The ticket is held, and its value built.
    #[inline(always)]
    unsafe fn attach(&mut self, id: usize, of: usize, ticket: usize) -> Result {
        if self.rows.life(id) != Life::Alive {
            // SAFETY: the caller's promise.
            unsafe { self.destroy_held(id, of, ticket) };
            return Err(Error::Stale);
        }
        self.registries[of].tickets.show(ticket);
        self.rows.set_cell(id, of, Cell::Live(ticket));
        Ok(())
    }

    /// # Safety
    /// The ticket is not live, and its value is built.
    #[inline(always)]
    unsafe fn destroy_held(&mut self, id: usize, of: usize, ticket: usize) {
        let registry = &self.registries[of];
        if registry.has_destructor() {
            let (ops, value) = (registry.ops(), registry.tickets().slot(ticket));
            self.rows.set_cell(id, of, Cell::Held);
            // SAFETY: the caller's promise, and the hold keeps the slot and the id.
            self.call_out(|| unsafe { ops.destroy(value, 1) });
        }
        self.give_up(id, of, ticket);
    }

    /// Ends a component, if the entity has it.
    #[inline(always)]
    fn erase(&mut self, id: usize, of: usize) {
        if let Cell::Live(ticket) = self.rows.cell(id, of) {
            self.registries[of].tickets.hide(ticket);
            // SAFETY: it was live until just now.
            unsafe { self.destroy_held(id, of, ticket) };
        }
    }

    pub(crate) fn remove(&mut self, id: usize, of: usize) -> Result {
        self.ticket(id, of)?;
        require(self.rows.life(id) == Life::Alive, Error::Busy).map(|()| self.erase(id, of))
    }

    /// Destructors still see the components that have none.
    #[inline(always)]
    pub(crate) fn destroy(&mut self, id: usize) -> Result {
        require(self.is_valid(id), Error::Stale)?;
        require(self.rows.life(id) == Life::Alive, Error::Busy)?;
        if self.has_destructors {
            self.reborrow().run_destructors(id);
        }
        let Manager { rows, registries, .. } = &mut **self;
        rows.end(id, |of, ticket| {
            let tickets = &mut registries[of].tickets;
            tickets.hide(ticket);
            tickets.release(ticket);
        });
        Ok(())
    }

    #[inline(never)]
    fn run_destructors(mut self, id: usize) {
        self.rows.begin_dying(id);
        for of in 0..self.registries.len() {
            if self.registries[of].has_destructor() {
                self.erase(id, of);
            }
        }
    }

    /// Destroys every entity if any has a destructor to run, and refuses new ones and adds.
    pub(crate) fn tear_down(&mut self) {
        self.closing = true;
        self.registries.iter_mut().for_each(Registry::close);
        if self.registries.iter().any(|it| it.has_destructor() && it.tickets().len() != 0) {
            // A destructor may have destroyed it.
            (0..self.rows.id_end()).for_each(|id| _ = self.destroy(id));
        }
    }
}
