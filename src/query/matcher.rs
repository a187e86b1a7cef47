//! Terms, a loop's progress, and the word-wise matching that every kind of loop shares.

use std::ptr;

use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, require};
use crate::memory::{Mask, PAGE};
use crate::storage::Storage;
use crate::world::{LINKS, State};

pub(crate) const MAX_TERMS: usize = 32;

pub(crate) const WITHOUT: u32 = 1;
pub(crate) const OPTIONAL: u32 = 2;
pub(crate) const NO_VALUE: u32 = 4;
pub(crate) const INCLUDE_DISABLED: u32 = 8;

/// One condition of a loop. With no flags it asks for an enabled component, and its value.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Term {
    /// The component type. `TSR_NO_TYPE` stands for one that no entity has.
    pub type_id: u32,
    /// A combination of the `TSR_TERM_` flags.
    pub flags: u32,
}

impl Term {
    #[inline(always)]
    pub(crate) fn is_required(self) -> bool {
        self.flags & (WITHOUT | OPTIONAL) == 0
    }

    #[inline(always)]
    pub(crate) fn has_value(self) -> bool {
        self.flags & (WITHOUT | NO_VALUE) == 0
    }

    #[inline(always)]
    fn counts_disabled(self) -> bool {
        self.flags & INCLUDE_DISABLED != 0
    }
}

/// How far a loop has come. It belongs to the caller, and any bit pattern is safe to use.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    /// Entity indices, or positions in the array that the loop follows.
    pub(crate) position: usize,
    pub(crate) end: usize,
    pub(super) began_at: u64,
    epoch: u64,
    /// The packed type whose order is followed, or `LINKS` for index order.
    pub(super) order: TypeId,
    /// Batches since the world last changed. They start small, in case it changes again.
    pub(crate) calm: u32,
}

impl Progress {
    #[inline(always)]
    pub(crate) fn begin(state: &State, terms: &[Term], order: TypeId) -> Result<Self> {
        Matcher::new(state, terms)?;
        let end = if order == LINKS {
            state.entities().block_count() * PAGE
        } else {
            let followed = terms.iter().any(|term| term.type_id == order && term.is_required());
            let len = state.packed_storage(order)?.packed.entities().len();
            require(followed && state.info(order).is_order_pinned(), Error::InvalidArgument)?;
            len
        };
        let (began_at, epoch) = (state.births.now(), state.epoch);
        Ok(Self { position: 0, end, began_at, epoch, order, calm: u32::MAX })
    }

    pub(crate) fn is_over(&self, state: &State) -> bool {
        self.position >= self.end || self.epoch != state.epoch
    }

    pub(super) fn follows_array(&self) -> bool {
        self.order != LINKS
    }

    /// The part of a block's `mask` that the loop has yet to cover.
    #[inline(always)]
    pub(super) fn clip(&self, block: usize, mut mask: Mask) -> Mask {
        let start = block * PAGE;
        if start < self.position {
            mask = mask & Mask::starting_at(self.position - start);
        }
        if start + PAGE > self.end {
            mask = mask & !Mask::starting_at(self.end.saturating_sub(start));
        }
        mask
    }

    /// Moves on to an offset of a block, and says whether that is the block's end.
    #[inline(always)]
    pub(super) fn advance(&mut self, block: usize, offset: usize) -> bool {
        self.position = self.position.max(block * PAGE + offset);
        offset == PAGE
    }

    /// Narrows what is left of the loop to one of `count` parts that do not overlap.
    pub(crate) fn slice(&mut self, part: usize, count: usize) -> Result {
        require(part < count, Error::InvalidArgument)?;
        let words = self.end.saturating_sub(self.position).div_ceil(64) as u128;
        let edge = |part: usize| {
            let offset = (words * part as u128 / count as u128) as usize;
            self.position.saturating_add(offset.saturating_mul(64)).min(self.end)
        };
        (self.position, self.end) = (edge(part), edge(part + 1));
        Ok(())
    }

    /// Takes back whatever was handed out after `last`, so that it is matched again.
    pub(crate) fn rewind(&mut self, state: &State, last: Entity) -> Result {
        self.calm = 0;
        if self.epoch != state.epoch {
            return Ok(());
        }
        let position = if self.follows_array() {
            // The array is pinned, and a hole keeps its index.
            let storage = state.packed_storage(self.order)?;
            let entities = storage.packed.entities();
            let handed_out = entities.get(..self.position).unwrap_or_default();
            match storage.get(last) {
                Some(_) => Some(storage.slot(last.index())),
                None => handed_out.iter().rposition(|entity| entity.index() == last.index()),
            }
        } else {
            Some(last.index())
        };
        let position = position.filter(|&position| position < self.position);
        self.position = position.ok_or(Error::InvalidArgument)? + 1;
        Ok(())
    }
}

/// Terms that have been checked against a world.
#[derive(Clone, Copy)]
pub(crate) struct Matcher<'a> {
    pub(super) state: &'a State,
    pub(super) terms: &'a [Term],
    pub(super) value_count: usize,
}

impl<'a> Matcher<'a> {
    #[inline]
    pub(crate) fn new(state: &'a State, terms: &'a [Term]) -> Result<Self> {
        require(terms.len() <= MAX_TERMS, Error::Limit)?;
        for term in terms {
            let known = term.flags <= WITHOUT | OPTIONAL | NO_VALUE | INCLUDE_DISABLED;
            let both = term.flags & (WITHOUT | OPTIONAL) == WITHOUT | OPTIONAL;
            require(known && !both, Error::InvalidArgument)?;
            if term.type_id != LINKS {
                state.checked_type(term.type_id)?;
            }
        }
        Ok(Self { state, terms, value_count: terms.iter().filter(|it| it.has_value()).count() })
    }

    #[inline(always)]
    pub(super) fn storage(&self, term: Term) -> Option<&'a Storage> {
        (term.type_id != LINKS).then(|| self.state.storage(term.type_id))
    }

    #[inline(always)]
    pub(super) fn value_terms(&self) -> impl Iterator<Item = Term> + use<'a> {
        self.terms.iter().copied().filter(|term| term.has_value())
    }

    /// The indices of a block at which the term finds a component.
    #[inline(always)]
    pub(super) fn found_in(&self, term: Term, block: usize) -> Mask {
        let Some(storage) = self.storage(term) else { return Mask::EMPTY };
        if storage.has_disabled() && !term.counts_disabled() {
            storage.live_in(block) & !storage.disabled_in(block)
        } else {
            storage.live_in(block)
        }
    }

    /// The component that the term finds at an index, or null.
    #[inline(always)]
    pub(super) fn value_at(&self, term: Term, index: usize) -> *mut u8 {
        let Some(storage) = self.storage(term) else { return ptr::null_mut() };
        match storage.page(index / PAGE) {
            Some(page)
                if page.is_live(index)
                    && (term.counts_disabled() || !storage.is_disabled(index)) =>
            {
                storage.value_in(page, index)
            }
            _ => ptr::null_mut(),
        }
    }

    /// Whether an entry of a packed array, which may be a hole, is an entity that matches.
    #[inline]
    pub(super) fn matches(&self, entity: Entity) -> bool {
        self.state.entities().is_alive(entity)
            && self.terms.iter().all(|&term| {
                term.flags & OPTIONAL != 0
                    || self.value_at(term, entity.index()).is_null() != term.is_required()
            })
    }

    #[inline(always)]
    pub(super) fn end_of(&self, progress: &Progress) -> usize {
        progress.end.min(self.state.entities().block_count() * PAGE)
    }

    /// The next block from the loop's position on that has matches, and which they are. Entities
    /// born during the loop are still among them.
    #[inline(always)]
    pub(super) fn next_block(&self, progress: &Progress) -> Option<(usize, Mask)> {
        let end = self.end_of(progress);
        let mut block = progress.position / PAGE;
        while block * PAGE < end {
            let mut candidates = u64::MAX << (block % 64);
            for &term in self.terms.iter().filter(|term| term.is_required()) {
                candidates &= self.storage(term)?.open_pages().word(block / 64);
            }
            if candidates == 0 {
                block = (block / 64 + 1) * 64;
                continue;
            }
            block = block / 64 * 64 + candidates.trailing_zeros() as usize;
            let mut mask = progress.clip(block, self.state.entities().alive_in(block));
            for &term in self.terms.iter().filter(|term| term.flags & OPTIONAL == 0) {
                let found = self.found_in(term, block);
                mask = mask & if term.is_required() { found } else { !found };
            }
            if !mask.is_empty() {
                return Some((block, mask));
            }
            block += 1;
        }
        None
    }

    /// The array that an ordered loop follows, which must still be pinned.
    pub(super) fn followed(&self, progress: &Progress) -> Result<&'a [Entity]> {
        let entities = self.state.packed_storage(progress.order)?.packed.entities();
        require(self.state.info(progress.order).is_order_pinned(), Error::InvalidArgument)?;
        Ok(&entities[..progress.end.min(entities.len())])
    }

    /// The matches, if they are simply the first entries of every term's packed array.
    #[inline]
    pub(super) fn leading_entries(&self, progress: &Progress) -> Option<&'a [Entity]> {
        let first = self.storage(*self.terms.first()?).filter(|storage| storage.is_packed())?;
        let arrangement = self.state.info(self.terms[0].type_id).arrangement;
        let whole_array = progress.follows_array() && self.terms.len() == 1;
        let takes_part = |(position, &term): (usize, &Term)| {
            let Some(storage) = self.storage(term) else { return false };
            let arranged = || {
                self.state.info(term.type_id).arrangement == arrangement
                    && (storage.changed_at, self.terms.len())
                        == (arrangement.at, arrangement.type_count)
                    && self.terms[..position].iter().all(|other| other.type_id != term.type_id)
                    && self.state.births.now() == progress.began_at
            };
            term.is_required()
                && (term.counts_disabled() || !storage.has_disabled())
                && storage.packed.entities().len() == storage.len()
                && (whole_array || arranged())
        };
        let len = if whole_array { first.len() } else { arrangement.len };
        self.terms.iter().enumerate().all(takes_part).then(|| &first.packed.entities()[..len])
    }

    /// Counts what is left of the loop.
    pub(crate) fn count(&self, mut progress: Progress) -> Result<usize> {
        if progress.is_over(self.state) {
            return Ok(0);
        }
        if progress.follows_array() {
            let ahead = self.followed(&progress)?.iter().skip(progress.position);
            return Ok(ahead.filter(|&&entity| self.matches(entity)).count());
        }
        let mut count = 0;
        while let Some((block, mask)) = self.next_block(&progress) {
            count += self.state.births.without_newer(block, mask, progress.began_at).count();
            progress.position = (block + 1) * PAGE;
        }
        Ok(count)
    }
}
