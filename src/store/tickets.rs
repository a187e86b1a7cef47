//! Slots that never move, named by tickets: 0, 1, 2..., the last freed first.

use std::hint::cold_path;
use std::ptr;

use super::RegistryView;
use super::validate::{Validity, invariant};
use crate::base::{Buf, Bytes, Error, Heap, Result, Shape, require};

/// Chunks hold 4, 8, 16... slots, so the first n hold `(4 << n) - 4`.
const FIRST_CHUNK: usize = 4;
const MAX_TICKETS: usize = (1 << 31) - FIRST_CHUNK;

/// The view comes first, so that a pointer to the tickets is one to their view.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Tickets {
    view: RegistryView,
    shape: Shape,
    sanitized: bool,
    capacity: usize,
    chunks: Buf<Bytes>,
    /// Each chunk's address, less its first ticket's offset.
    origins: Buf<*mut u8>,
    live: Buf<u64>,
    /// Has room for every ticket, so that releasing one never allocates.
    freed: Buf<u32>,
}

#[inline(always)]
fn chunk_of(ticket: usize) -> usize {
    ((ticket as u32 as u64 + FIRST_CHUNK as u64).ilog2() - FIRST_CHUNK.ilog2()) as usize
}

fn first_ticket_of(chunk: usize) -> usize {
    (FIRST_CHUNK << chunk) - FIRST_CHUNK
}

impl Tickets {
    pub(crate) fn new(heap: &Heap, shape: Shape) -> Self {
        Self {
            view: RegistryView { live: ptr::null(), ticket_end: 0, chunks: ptr::null(), count: 0 },
            shape,
            sanitized: heap.has_sanitizer(),
            capacity: 0,
            chunks: Buf::new(heap),
            origins: Buf::new(heap),
            live: Buf::new(heap),
            freed: Buf::new(heap),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.view.count
    }

    /// No ticket from here up is out.
    pub(crate) fn end(&self) -> usize {
        self.view.ticket_end
    }

    #[inline(always)]
    pub(super) fn chunk_origins(&self) -> *const usize {
        self.view.chunks
    }

    pub(crate) fn heap(&self) -> &Heap {
        self.chunks.heap()
    }

    #[inline(always)]
    pub(crate) fn is_live(&self, ticket: usize) -> bool {
        self.live.get(ticket / 64).is_some_and(|word| word >> (ticket % 64) & 1 != 0)
    }

    /// The slot of a ticket that has been acquired.
    #[inline(always)]
    pub(crate) fn slot(&self, ticket: usize) -> *mut u8 {
        self.origins[chunk_of(ticket)].wrapping_add(ticket * self.shape.size)
    }

    #[inline]
    pub(crate) fn get(&self, ticket: usize) -> Result<*mut u8> {
        if self.is_live(ticket) { Ok(self.slot(ticket)) } else { Err(Error::Stale) }
    }

    /// The lowest live ticket that is at least `start`.
    pub(crate) fn next_live(&self, start: usize) -> Option<usize> {
        let words = self.live.get(start / 64..)?.iter().enumerate();
        words.into_iter().find_map(|(step, &word)| {
            let ahead = if step == 0 { word & u64::MAX << (start % 64) } else { word };
            (ahead != 0).then(|| (start / 64 + step) * 64 + ahead.trailing_zeros() as usize)
        })
    }

    /// The next live tickets whose slots are neighbours: the first, and how many.
    pub(crate) fn next_live_run(&self, start: usize) -> Option<(usize, usize)> {
        let first = self.next_live(start)?;
        let chunk_end = first_ticket_of(chunk_of(first) + 1);
        Some((first, (first..chunk_end).take_while(|&ticket| self.is_live(ticket)).count()))
    }

    /// The tickets that have ever been out, chunk by chunk: the first, and how many.
    pub(super) fn used_chunks(&self) -> impl Iterator<Item = (usize, usize)> {
        let end = self.view.ticket_end;
        let firsts = (0..).map(first_ticket_of).take_while(move |&first| first < end);
        firsts.map(move |first| (first, (first + FIRST_CHUNK).min(end - first)))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn reserve(&mut self, capacity: usize) -> Result {
        require(capacity <= MAX_TICKETS, Error::Limit)?;
        let chunks_before = self.chunks.len();
        let mut grown = Ok(());
        while self.capacity < capacity && grown.is_ok() {
            grown = self.add_chunk();
        }
        // Last, since it is the only part that is written to: a hopeless request touches nothing.
        grown = grown.and_then(|()| self.live.grow_to(self.capacity.div_ceil(64), || 0));
        if grown.is_err() {
            self.keep_chunks(chunks_before);
        }
        self.publish();
        grown
    }

    fn add_chunk(&mut self) -> Result {
        let slots = FIRST_CHUNK << self.chunks.len();
        self.chunks.reserve(1)?;
        self.origins.reserve(1)?;
        self.freed.reserve_total(self.capacity + slots)?;
        let chunk = self.shape.allocate(self.heap(), slots)?;
        self.origins.push_reserved(chunk.as_ptr().wrapping_sub(self.capacity * self.shape.size));
        self.chunks.push_reserved(chunk);
        self.capacity += slots;
        Ok(())
    }

    fn keep_chunks(&mut self, count: usize) {
        self.chunks.truncate(count);
        self.origins.truncate(count);
        self.capacity = first_ticket_of(count);
        self.freed.shrink_to(self.capacity);
    }

    fn publish(&mut self) {
        self.view.live = self.live.start();
        self.view.chunks = self.origins.start().cast();
    }

    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        !self.freed.is_empty() || self.view.ticket_end != self.capacity
    }

    #[inline(always)]
    pub(super) fn make_room(&mut self) -> Result {
        if self.has_room() { Ok(()) } else { self.reserve(self.capacity + 1) }
    }

    /// Takes a ticket, for which there is room. It is not yet live.
    #[inline(always)]
    pub(super) fn take(&mut self) -> usize {
        debug_assert!(self.has_room());
        self.freed.pop().map(|ticket| ticket as usize).unwrap_or_else(|| {
            self.view.ticket_end += 1;
            self.view.ticket_end - 1
        })
    }

    /// As `acquire` and `show`, if that takes no call. It cannot panic.
    #[inline(always)]
    pub(crate) fn acquire_as_leaf(&mut self) -> Option<(usize, *mut u8)> {
        let ticket = self.freed.last().map_or(self.view.ticket_end, |&ticket| ticket as usize);
        // Past the capacity, there is no chunk.
        let origin = *self.origins.get(chunk_of(ticket)).filter(|_| !self.sanitized)?;
        *self.live.get_mut(ticket / 64)? |= 1 << (ticket % 64);
        self.view.count += 1;
        self.take();
        Some((ticket, origin.wrapping_add(ticket * self.shape.size)))
    }

    /// As `take`, but makes the room, tells the memory checker, and gives the slot too.
    #[inline(always)]
    pub(crate) fn acquire(&mut self) -> Result<(usize, *mut u8)> {
        self.make_room()?;
        let ticket = self.take();
        let slot = self.slot(ticket);
        if self.sanitized {
            cold_path();
            self.heap().unpoison(slot, self.shape.size);
        }
        Ok((ticket, slot))
    }

    #[inline(always)]
    pub(crate) fn show(&mut self, ticket: usize) {
        self.live[ticket / 64] |= 1 << (ticket % 64);
        self.view.count += 1;
    }

    #[inline(always)]
    pub(crate) fn hide(&mut self, ticket: usize) {
        self.live[ticket / 64] &= !(1 << (ticket % 64));
        self.view.count -= 1;
    }

    /// Frees a ticket that is not live.
    #[inline(always)]
    pub(super) fn give_back(&mut self, ticket: usize) {
        debug_assert!(ticket < self.view.ticket_end && !self.is_live(ticket));
        self.freed.push_reserved(ticket as u32);
    }

    /// As `give_back`, and tells the memory checker.
    #[inline(always)]
    pub(crate) fn release(&mut self, ticket: usize) {
        if self.sanitized {
            cold_path();
            self.heap().poison(self.slot(ticket), self.shape.size);
        }
        self.give_back(ticket);
    }

    /// Whether a ticket is out that is being built or destroyed.
    pub(crate) fn has_hidden(&self) -> bool {
        self.view.count + self.freed.len() != self.view.ticket_end
    }

    /// Frees the chunks above the highest live ticket. This changes the order of reuse.
    pub(crate) fn shrink(&mut self) {
        if self.has_hidden() {
            return;
        }
        let Some(last) = self.live.iter().rposition(|&word| word != 0) else {
            *self = Self::new(self.heap(), self.shape);
            return;
        };
        let highest = last * 64 + self.live[last].ilog2() as usize;
        self.view.ticket_end = highest + 1;
        self.freed.retain(|&ticket| (ticket as usize) < highest);
        self.keep_chunks(chunk_of(highest) + 1);
        self.live.truncate(self.capacity.div_ceil(64));
        self.live.shrink();
        self.publish();
    }

    /// Takes back every ticket, and keeps the memory.
    pub(super) fn clear(&mut self) {
        self.live[..self.view.ticket_end.div_ceil(64)].fill(0);
        self.freed.clear();
        (self.view.ticket_end, self.view.count) = (0, 0);
    }

    /// Takes the tickets of `source`, which has none hidden, with nothing built in their slots.
    pub(crate) fn copy_from(&mut self, source: &Self) -> Result {
        assert!(self.view.ticket_end == 0 && !source.has_hidden());
        self.reserve(source.view.ticket_end)?;
        self.freed.assign(&source.freed)?;
        let words = source.view.ticket_end.div_ceil(64);
        self.live[..words].copy_from_slice(&source.live[..words]);
        (self.view.ticket_end, self.view.count) = (source.view.ticket_end, source.view.count);
        self.chunks.iter().for_each(|chunk| self.heap().unpoison(chunk.as_ptr(), chunk.len()));
        Ok(())
    }

    pub(crate) fn allocated_bytes(&self) -> usize {
        self.chunks.iter().map(Bytes::len).sum::<usize>()
            + self.chunks.allocated_bytes()
            + self.origins.allocated_bytes()
            + self.live.allocated_bytes()
            + self.freed.allocated_bytes()
    }

    /// `hidden` tickets are out, and not live.
    pub(super) fn validate(&self, hidden: usize) -> Validity {
        let live: usize = self.live.iter().map(|word| word.count_ones() as usize).sum();
        invariant(live == self.len(), "the count of tickets is that of their bits")?;
        invariant(live + hidden + self.freed.len() == self.end(), "no ticket is lost")?;
        invariant(
            !self.freed.iter().any(|&it| self.is_live(it as usize)),
            "a free ticket is dead",
        )?;
        invariant(self.freed.capacity() >= self.capacity, "every ticket can be freed")
    }
}
