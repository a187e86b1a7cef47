//! Values of one type that never move, named by tickets.

use std::ffi::c_void;

use crate::error::{Error, Result, require};
use crate::gate::Access;
use crate::memory::{Heap, Table};
use crate::storage::Tickets;
use crate::value::{CopyFn, Move, ValueOps};
use crate::world::CopyPlan;

pub(crate) struct Registry {
    pub(crate) tickets: Tickets,
    pub(crate) ops: ValueOps,
    /// Reserved tickets, plus one.
    building: Table<()>,
    closing: bool,
}

impl Registry {
    pub(crate) fn new(heap: &Heap, ops: ValueOps) -> Self {
        let (tickets, building) = (Tickets::new(heap, ops.shape), Table::new(heap));
        Self { tickets, ops, building, closing: false }
    }

    #[inline(always)]
    fn acquire(&mut self) -> Result<(usize, *mut u8)> {
        require(!self.closing, Error::Busy)?;
        self.tickets.acquire()
    }

    /// Stores a value whose bytes the caller will write before its next call.
    #[inline(always)]
    pub(crate) fn store_unset(&mut self) -> Result<(usize, *mut u8)> {
        require(self.ops.destroy.is_none(), Error::NeedsCommit)?;
        let (ticket, slot) = self.acquire()?;
        self.tickets.show(ticket);
        Ok((ticket, slot))
    }

    #[inline]
    pub(crate) fn begin_store(&mut self) -> Result<(usize, *mut u8)> {
        self.building.reserve(1)?;
        let (ticket, slot) = self.acquire()?;
        self.building.insert_reserved(ticket as u64 + 1, ());
        Ok((ticket, slot))
    }

    #[inline]
    pub(crate) fn end_store(&mut self, ticket: usize, built: bool) -> Result {
        self.building.remove((ticket as u64).wrapping_add(1)).ok_or(Error::InvalidArgument)?;
        self.settle(ticket, built);
        Ok(())
    }

    fn settle(&mut self, ticket: usize, built: bool) {
        if built { self.tickets.show(ticket) } else { self.tickets.release(ticket) }
    }

    /// A registry with the same tickets, and the plan that fills it with copies. `copy` stands in
    /// for the type's own callback.
    ///
    /// # Safety
    /// `copy` copies this type. Neither registry changes until the plan has been carried out.
    pub(crate) unsafe fn duplicate(
        &self,
        copy: Option<CopyFn>,
        user: *mut c_void,
    ) -> Result<(Self, CopyPlan)> {
        require(!self.tickets.has_hidden(), Error::Busy)?;
        let (heap, ops) = (self.tickets.heap(), self.ops.copying_with(copy, user));
        let (mut twin, mut plan) = (Self::new(heap, self.ops), CopyPlan::new(heap));
        twin.tickets.mirror(&self.tickets)?;
        let mut start = 0;
        while let Some((first, count)) = self.tickets.next_live_run(start) {
            let run = Move { from: self.tickets.slot(first), to: twin.tickets.slot(first), count };
            // SAFETY: live values, and the same slots of the mirror.
            unsafe { plan.add(ops, run) }?;
            start = first + count;
        }
        Ok((twin, plan))
    }
}

impl Access<'_, Registry> {
    /// # Safety
    /// `source` is null or a built value of the type.
    pub(crate) unsafe fn store(&mut self, source: *const u8) -> Result<usize> {
        let ops = self.ops;
        ops.shape.check_source(source)?;
        require(ops.is_copyable(), Error::NotCopyable)?;
        let (ticket, slot) = self.acquire()?;
        // SAFETY: the caller's promise, and a slot that nobody else can see yet.
        let copied = self.call_out(|| unsafe { ops.copy(slot, source, 1) });
        self.settle(ticket, copied.is_ok());
        copied.map(|()| ticket)
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, ticket: usize) -> Result {
        require(self.tickets.is_live(ticket), Error::Stale)?;
        self.tickets.hide(ticket);
        if self.ops.destroy.is_some() {
            let (ops, slot) = (self.ops, self.tickets.slot(ticket));
            // SAFETY: the value is built and hidden, and its ticket is not free yet.
            self.call_out(|| unsafe { ops.destroy(slot, 1) });
        }
        self.tickets.release(ticket);
        Ok(())
    }

    /// Destroys every value, and refuses new ones.
    pub(crate) fn tear_down(&mut self) -> Result {
        self.closing = true;
        let mut start = 0;
        while self.ops.destroy.is_some()
            && let Some(ticket) = self.tickets.next_live(start)
        {
            self.remove(ticket)?;
            start = ticket + 1;
        }
        Ok(())
    }
}
