//! Slots that never move, named by tickets: 0, 1, 2..., the last freed first.

use std::hint::cold_path;
use std::ops::Range;
use std::ptr;

use super::RegistryView;
use super::validate::{Validity, invariant};
use crate::base::{Buf, Bytes, Error, Heap, Result, Shape, require};

/// Tickets come in steps: eight of 1, eight of 2, eight of 4... A pool thus grows by an eighth.
const STEP_BITS: u32 = 3;
const STEPS: usize = 1 << STEP_BITS;
/// Steps of one size share a chunk, up to this many bytes.
const SHARED_BYTES: usize = 32 * 1024;
const MAX_TICKETS: usize = (1 << 31) - 4;

/// The view comes first, so that a pointer to the tickets is one to their view.
/// cbindgen:ignore
#[repr(C)]
pub(crate) struct Tickets {
    view: RegistryView,
    shape: Shape,
    sanitized: bool,
    capacity: usize,
    chunks: Buf<Bytes>,
    /// For each step, its chunk's address less the offset of that chunk's first ticket.
    origins: Buf<*mut u8>,
    live: Buf<u64>,
    /// Has room for every ticket, so that releasing one never allocates.
    freed: Buf<u32>,
}

/// The exponent and the first digits of a float, which is quicker than counting zeros.
#[inline(always)]
fn step_of(ticket: usize) -> usize {
    let leading = |number: i64| (number as f64).to_bits() >> (f64::MANTISSA_DIGITS - 1 - STEP_BITS);
    (leading(i64::from(ticket as u32) + STEPS as i64) - leading(STEPS as i64)) as usize
}

fn first_ticket_of(step: usize) -> usize {
    let first = (((STEPS + step % STEPS) as u64) << (step / STEPS)) - STEPS as u64;
    first.min(MAX_TICKETS as u64) as usize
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
        self.slots()(ticket)
    }

    /// The same, with all that it needs at hand for a loop.
    #[inline(always)]
    pub(super) fn slots(&self) -> impl Fn(usize) -> *mut u8 + Copy {
        let (origins, size) = (&*self.origins, self.shape.size);
        #[inline(always)]
        move |ticket| origins[step_of(ticket)].wrapping_add(ticket * size)
    }

    /// The steps of the chunk that has a ticket. They depend on the size of a value alone.
    fn chunk_of(&self, ticket: usize) -> Range<usize> {
        let step = step_of(ticket);
        let fitting = (SHARED_BYTES >> (step / STEPS)) / self.shape.size.max(1);
        let count = 1 << fitting.clamp(1, STEPS).ilog2();
        step / count * count..(step / count + 1) * count
    }

    /// The first ticket after those of that chunk.
    fn chunk_end(&self, ticket: usize) -> usize {
        first_ticket_of(self.chunk_of(ticket).end)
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
        Some((first, (first..self.chunk_end(first)).take_while(|&it| self.is_live(it)).count()))
    }

    /// The tickets that have ever been out, chunk by chunk: the first, and how many.
    pub(super) fn used_chunks(&self) -> impl Iterator<Item = (usize, usize)> {
        let end = self.view.ticket_end;
        let firsts = std::iter::successors(Some(0), |&first| Some(self.chunk_end(first)));
        firsts
            .take_while(move |&first| first < end)
            .map(move |first| (first, self.chunk_end(first).min(end) - first))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn reserve(&mut self, capacity: usize) -> Result {
        require(capacity <= MAX_TICKETS, Error::Limit)?;
        let before = self.capacity;
        let mut grown = Ok(());
        while self.capacity < capacity && grown.is_ok() {
            grown = self.add_chunk();
        }
        grown = grown.and_then(|()| self.freed.reserve_total(self.capacity));
        // Last, since it is the only part that is written to: a hopeless request touches nothing.
        grown = grown.and_then(|()| self.live.grow_to(self.capacity.div_ceil(64), || 0));
        if grown.is_err() {
            self.keep_chunks(before);
        }
        self.publish();
        grown
    }

    fn add_chunk(&mut self) -> Result {
        let (steps, end) = (self.chunk_of(self.capacity), self.chunk_end(self.capacity));
        self.chunks.reserve(1)?;
        let chunk = self.shape.allocate(self.heap(), end - self.capacity)?;
        let origin = chunk.as_ptr().wrapping_sub(self.capacity * self.shape.size);
        self.origins.grow_to(steps.end, || origin)?;
        self.chunks.push_reserved(chunk);
        self.capacity = end;
        Ok(())
    }

    /// Frees the chunks from that of a ticket up.
    fn keep_chunks(&mut self, capacity: usize) {
        while self.capacity > capacity {
            let first = self.chunk_of(self.capacity - 1).start;
            self.chunks.pop();
            self.origins.truncate(first);
            self.capacity = first_ticket_of(first);
        }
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

    /// Takes a ticket that is live at once, if there is room. It tells no memory checker, takes no call
    /// and cannot panic.
    #[inline(always)]
    pub(crate) fn issue(&mut self) -> Option<(usize, *mut u8)> {
        let ticket = self.has_room().then(|| self.take())?;
        // SAFETY: each ticket below the capacity has a step and a bit.
        let (origin, word) = unsafe {
            (*self.origins.get_unchecked(step_of(ticket)), self.live.get_unchecked_mut(ticket / 64))
        };
        *word |= 1 << (ticket % 64);
        self.view.count += 1;
        Some((ticket, origin.wrapping_add(ticket * self.shape.size)))
    }

    /// Undoes that for any ticket, if it is live. Says whether it was.
    #[inline(always)]
    pub(crate) fn revoke(&mut self, ticket: usize) -> bool {
        // There is always room, and asking leaves no way to panic.
        let is_due = self.is_live(ticket) && self.freed.len() < self.freed.capacity();
        if is_due {
            self.hide(ticket);
            self.give_back(ticket);
        }
        is_due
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
        self.keep_chunks(self.chunk_end(highest));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ticket_up_to_the_limit_has_its_step() {
        let last = step_of(MAX_TICKETS - 1);
        for step in 0..=last {
            assert_eq!(step_of(first_ticket_of(step)), step);
            assert_eq!(step_of(first_ticket_of(step + 1) - 1), step);
        }
        assert_eq!((first_ticket_of(0), first_ticket_of(last + 1)), (0, MAX_TICKETS));
    }

    #[test]
    fn a_pool_wastes_an_eighth_at_most_and_gives_chunks_back() {
        for size in [1, 12, 200, 5000, 40_000] {
            let shape = Shape { size, align: 1 };
            let mut tickets = Tickets::new(&Heap::default(), shape);
            for count in 1..3000 {
                let (ticket, _) = tickets.acquire().unwrap();
                tickets.show(ticket);
                assert!(
                    (tickets.capacity - count) * size <= SHARED_BYTES.max(count * size / 8 + size)
                );
            }
            for ticket in (1..2999).rev() {
                tickets.hide(ticket);
                tickets.release(ticket);
                if ticket % 97 == 1 {
                    tickets.shrink();
                    let bytes: usize = tickets.chunks.iter().map(Bytes::len).sum();
                    assert_eq!(bytes, tickets.chunk_end(ticket - 1) * size);
                }
            }
        }
    }
}
