//! A manager's table: a row for each id, with its entity's state and then a cell for each type.

#![allow(unsafe_code, reason = "the commonest calls skip the bounds checks")]

use std::ptr;

use crate::base::{Buf, Error, Heap, Result, require};
use crate::store::{MAX_ENTITIES, ManagerView};

/// Rows are filled this many words ahead, so that a new id has nothing to write.
const WORDS_AHEAD: usize = 1024;

// A row's first word is one of these, or else the next free id.
const ALIVE: u32 = u32::MAX;
const DYING: u32 = ALIVE - 1;
const ORPHANED: u32 = ALIVE - 2;
const NO_ID: u32 = ALIVE - 3;

// A cell is one of these, or a ticket, which may have the bit `RESERVED`.
const FREE: u32 = ALIVE;
const HELD: u32 = FREE - 1;
const RESERVED: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Alive,
    /// Still valid, while its destructors run.
    Dying,
    /// Destroyed. Its id waits for a cell that is reserved or held.
    Orphaned,
    Free,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cell {
    Free,
    Live(usize),
    /// The caller is building the value, and will commit or cancel.
    Reserved(usize),
    /// A call in progress is building or destroying it.
    Held,
}

/// The view comes first, so that a pointer to the rows is one to their view.
///
/// Invariant: `words` has `filled` rows, and each id below `id_end` or in the free list has one.
/// cbindgen:ignore
#[repr(C)]
pub(super) struct Rows {
    view: ManagerView,
    words: Buf<u32>,
    width: usize,
    filled: usize,
    /// The last id to have been freed.
    first_free: u32,
    /// The ids below `id_end` that are not valid.
    invalid: usize,
}

impl Rows {
    pub(super) fn new(heap: &Heap, type_count: usize) -> Self {
        let (view, words) = (ManagerView { rows: ptr::null(), id_end: 0 }, Buf::new(heap));
        Self { view, words, width: 1 + type_count, filled: 0, first_free: NO_ID, invalid: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.view.id_end - self.invalid
    }

    pub(super) fn id_end(&self) -> usize {
        self.view.id_end
    }

    /// Takes any number.
    #[inline(always)]
    pub(super) fn life(&self, id: usize) -> Life {
        // SAFETY: the invariant.
        match (id < self.view.id_end).then(|| unsafe { *self.words.get_unchecked(id * self.width) })
        {
            Some(ALIVE) => Life::Alive,
            Some(DYING) => Life::Dying,
            Some(ORPHANED) => Life::Orphaned,
            _ => Life::Free,
        }
    }

    pub(super) fn has_dying(&self) -> bool {
        (0..self.view.id_end).any(|id| self.life(id) == Life::Dying)
    }

    #[inline(always)]
    pub(super) fn cell(&self, id: usize, of: usize) -> Cell {
        match self.words[id * self.width + 1 + of] {
            ticket @ ..RESERVED => Cell::Live(ticket as usize),
            FREE => Cell::Free,
            HELD => Cell::Held,
            reserved => Cell::Reserved((reserved - RESERVED) as usize),
        }
    }

    #[inline(always)]
    pub(super) fn set_cell(&mut self, id: usize, of: usize, cell: Cell) {
        self.words[id * self.width + 1 + of] = match cell {
            Cell::Live(ticket) => ticket as u32,
            Cell::Free => FREE,
            Cell::Held => HELD,
            Cell::Reserved(ticket) => RESERVED + ticket as u32,
        };
    }

    /// Gives a free cell of an entity that is alive the live ticket that `store` gets, if it gets one.
    ///
    /// # Safety
    /// There is such a type.
    #[inline(always)]
    pub(super) unsafe fn fill_free<T>(
        &mut self,
        id: usize,
        of: usize,
        store: impl FnOnce() -> Option<(usize, T)>,
    ) -> Option<T> {
        if self.life(id) != Life::Alive {
            return None;
        }
        // SAFETY: the caller's promise, and the invariant.
        let cell = unsafe { self.words.get_unchecked_mut(id * self.width + 1 + of) };
        let (ticket, stored) = if *cell == FREE { store() } else { None }?;
        *cell = ticket as u32;
        Some(stored)
    }

    /// Makes room for `capacity` rows in all.
    pub(super) fn reserve(&mut self, capacity: usize) -> Result {
        let words = capacity.checked_mul(self.width).filter(|_| capacity <= MAX_ENTITIES);
        self.words.reserve_total(words.ok_or(Error::Limit)?)?;
        self.view.rows = self.words.start();
        Ok(())
    }

    /// After this, `take` has an id.
    pub(super) fn make_room(&mut self) -> Result {
        if self.first_free == NO_ID && self.view.id_end == self.filled {
            require(self.filled < MAX_ENTITIES, Error::Limit)?;
            self.words.reserve(self.width)?;
            let room = (self.words.capacity() / self.width).min(MAX_ENTITIES);
            self.filled = room.min(self.filled + WORDS_AHEAD.div_ceil(self.width));
            self.words.grow_to(self.filled * self.width, || FREE).expect("there is room");
            self.view.rows = self.words.start();
        }
        Ok(())
    }

    /// Brings the last id that was freed to life, or else a new one, if it has a row.
    #[inline(always)]
    pub(super) fn take(&mut self) -> Option<usize> {
        if self.first_free == NO_ID {
            let id = Some(self.view.id_end).filter(|&id| id < self.filled)?;
            self.view.id_end += 1;
            return Some(id);
        }
        let id = self.first_free as usize;
        self.first_free = std::mem::replace(self.words.get_mut(id * self.width)?, ALIVE);
        self.invalid -= 1;
        Some(id)
    }

    pub(super) fn begin_dying(&mut self, id: usize) {
        self.words[id * self.width] = DYING;
    }

    /// Ends an entity, and has `release` free the ticket of each type that it still has. Its id is free
    /// once no cell is reserved or held.
    #[inline(always)]
    pub(super) fn end(&mut self, id: usize, mut release: impl FnMut(usize, usize)) {
        let row = &mut self.words[id * self.width..][..self.width];
        let (state, cells) = row.split_first_mut().expect("a row has a state");
        let mut is_claimed = false;
        for (of, cell) in cells.iter_mut().enumerate() {
            match *cell {
                ..RESERVED => release(of, std::mem::replace(cell, FREE) as usize),
                other => is_claimed |= other != FREE,
            }
        }
        self.invalid += usize::from(*state != ORPHANED);
        *state =
            if is_claimed { ORPHANED } else { std::mem::replace(&mut self.first_free, id as u32) };
    }

    /// For a new table of the same width.
    pub(super) fn copy_from(&mut self, source: &Self) -> Result {
        assert!(self.width == source.width);
        self.words.assign(&source.words)?;
        self.view = ManagerView { rows: self.words.start(), ..source.view };
        (self.filled, self.first_free, self.invalid) =
            (source.filled, source.first_free, source.invalid);
        Ok(())
    }
}
