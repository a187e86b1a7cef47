//! Values of one type that never move, named by tickets.

#![allow(unsafe_code, reason = "it keeps raw values")]

use crate::base::{Access, BitSet, Error, Heap, Result, ValueOps, require};
use crate::store::Tickets;

/// The tickets come first, so that a pointer to the registry is one to their view.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Registry {
    pub(super) tickets: Tickets,
    /// Whether the type is bytewise, no memory checker watches, and it is not closing.
    is_plain: bool,
    ops: ValueOps,
    reserved: BitSet,
    closing: bool,
}

impl Registry {
    pub(crate) fn new(heap: &Heap, ops: ValueOps) -> Self {
        Self {
            tickets: Tickets::new(heap, ops.shape),
            is_plain: ops.is_bytewise() && !heap.has_sanitizer(),
            ops,
            reserved: BitSet::new(heap),
            closing: false,
        }
    }

    #[inline(always)]
    pub(crate) fn tickets(&self) -> &Tickets {
        &self.tickets
    }

    pub(crate) fn ops(&self) -> ValueOps {
        self.ops
    }

    pub(super) fn is_bytewise(&self) -> bool {
        self.ops.is_bytewise()
    }

    #[inline(always)]
    pub(super) fn has_destructor(&self) -> bool {
        self.ops.destroy.is_some()
    }

    /// Refuses new values from now on.
    pub(super) fn close(&mut self) {
        (self.closing, self.is_plain) = (true, false);
    }

    pub(crate) fn reserve(&mut self, capacity: usize) -> Result {
        self.tickets.reserve(capacity)
    }

    #[inline(always)]
    pub(super) fn acquire(&mut self) -> Result<(usize, *mut u8)> {
        require(!self.closing, Error::Busy)?;
        self.tickets.acquire()
    }

    /// Stores a value whose bytes the caller will write.
    ///
    /// # Safety
    /// It does so before its next call on the registry.
    #[inline(always)]
    pub(crate) unsafe fn store_unset(&mut self) -> Result<(usize, *mut u8)> {
        require(self.ops.destroy.is_none(), Error::NeedsCommit)?;
        let (ticket, slot) = self.acquire()?;
        self.tickets.show(ticket);
        Ok((ticket, slot))
    }

    /// As `store_unset`, if that takes no call. It cannot panic.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub(crate) unsafe fn store_as_leaf(&mut self) -> Option<(usize, *mut u8)> {
        if self.is_plain { self.tickets.issue() } else { None }
    }

    /// As `remove`, if that takes no call. Says whether it did. It cannot panic.
    #[inline(always)]
    pub(crate) fn remove_as_leaf(&mut self, ticket: usize) -> bool {
        self.is_plain && self.tickets.revoke(ticket)
    }

    #[inline]
    pub(crate) fn begin_store(&mut self) -> Result<(usize, *mut u8)> {
        // The next ticket is no higher than this.
        self.reserved.cover(self.tickets.end() + 1)?;
        self.acquire().inspect(|&(ticket, _)| self.reserved.insert(ticket))
    }

    /// # Safety
    /// `built` says whether the slot has a value, if the ticket is reserved.
    #[inline]
    pub(crate) unsafe fn end_store(&mut self, ticket: usize, built: bool) -> Result {
        require(self.reserved.has(ticket), Error::InvalidArgument)?;
        self.reserved.remove(ticket);
        if built {
            self.tickets.show(ticket)
        } else {
            self.tickets.release(ticket)
        }
        Ok(())
    }

    /// Gives a new registry the tickets of `source`, and a copy of each value or of none.
    ///
    /// # Safety
    /// `ops` copies and destroys the type of both, and cannot change `source`.
    pub(crate) unsafe fn copy_from(&mut self, source: &Self, ops: ValueOps) -> Result {
        require(!source.tickets.has_hidden(), Error::Busy)?;
        self.tickets.copy_from(&source.tickets)?;
        // SAFETY: the caller's promise; live values and the same slots here, then the copies made.
        source.runs().enumerate().try_for_each(|(done, (first, count))| unsafe {
            let copied = ops.copy(self.tickets.slot(first), source.tickets.slot(first), count);
            copied.inspect_err(|_| self.destroy_runs(done))
        })
    }

    /// The live tickets whose slots are neighbours: the first, and how many.
    fn runs(&self) -> impl Iterator<Item = (usize, usize)> {
        let next = |&(first, count): &(usize, usize)| self.tickets.next_live_run(first + count);
        std::iter::successors(self.tickets.next_live_run(0), next)
    }

    /// Destroys the values of the first `count` runs, in a copy that no callback can reach.
    ///
    /// # Safety
    /// Those are built, and the registry is dropped next.
    pub(super) unsafe fn destroy_runs(&self, count: usize) {
        for (first, count) in self.runs().take(count) {
            // SAFETY: the caller's promise.
            unsafe { self.ops.destroy(self.tickets.slot(first), count) };
        }
    }
}

impl Access<'_, Registry> {
    /// # Safety
    /// `source` is null or a built value of the type.
    pub(crate) unsafe fn store(&mut self, source: *const u8) -> Result<usize> {
        let ops = self.ops;
        ops.check_copy_of(source)?;
        let (ticket, slot) = self.acquire()?;
        // SAFETY: the caller's promise, and a slot that nobody else can see yet.
        let copied = self.call_out(|| unsafe { ops.copy(slot, source, 1) });
        if copied.is_ok() {
            self.tickets.show(ticket)
        } else {
            self.tickets.release(ticket)
        }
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
        self.close();
        let mut start = 0;
        while self.has_destructor()
            && let Some(ticket) = self.tickets.next_live(start)
        {
            self.remove(ticket)?;
            start = ticket + 1;
        }
        Ok(())
    }
}
