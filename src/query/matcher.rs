//! Terms, a loop's progress, and the word-wise matching that every kind of loop shares.

use std::num::NonZeroU32;
use std::ptr;

use bitflags::bitflags;

use crate::base::{Error, Mask, PAGE, Result, require};
use crate::store::{Column, Entity, Store, TypeId};

pub(crate) const MAX_TERMS: usize = 32;

bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct TermFlags: u32 {
        const WITHOUT = 1;
        const OPTIONAL = 2;
        const NO_VALUE = 4;
        const INCLUDE_DISABLED = 8;
    }
}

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
    /// Nothing for the type that no entity has.
    #[inline(always)]
    pub(crate) fn component(self) -> Option<TypeId> {
        (self.type_id != 0).then_some(self.type_id)
    }

    /// Whether two lists are equal. It reads field by field, as the caller has just written them: a
    /// wider read would wait for those writes.
    #[inline(always)]
    pub(super) fn are_same(a: &[Self], b: &[Self]) -> bool {
        a.len() == b.len()
            && a.iter().zip(b).all(|(a, b)| (a.type_id ^ b.type_id) | (a.flags ^ b.flags) == 0)
    }

    #[inline(always)]
    pub(super) fn flags(self) -> TermFlags {
        TermFlags::from_bits_retain(self.flags)
    }

    #[inline(always)]
    pub(crate) fn is_required(self) -> bool {
        !self.flags().intersects(TermFlags::WITHOUT | TermFlags::OPTIONAL)
    }

    #[inline(always)]
    fn is_optional(self) -> bool {
        self.flags().contains(TermFlags::OPTIONAL)
    }

    #[inline(always)]
    pub(crate) fn has_value(self) -> bool {
        !self.flags().intersects(TermFlags::WITHOUT | TermFlags::NO_VALUE)
    }

    #[inline(always)]
    fn counts_disabled(self) -> bool {
        self.flags().contains(TermFlags::INCLUDE_DISABLED)
    }
}

/// The packed type whose array a loop follows. Without one, it goes by entity index.
pub(crate) type Order = Option<NonZeroU32>;

/// How far a loop has come. It belongs to the caller, and any bit pattern is safe to use.
#[derive(Clone, Copy)]
pub(crate) struct Progress {
    /// Entity indices, or positions in the array that the loop follows.
    pub(super) position: usize,
    pub(super) end: usize,
    pub(super) began_at: u64,
    epoch: u64,
    order: Order,
    /// Batches since the world last changed. They start small, in case it changes again.
    pub(super) batches_since_change: u32,
}

impl Progress {
    /// The start of a loop in index order, on terms that need no checking.
    #[inline(always)]
    pub(crate) fn by_index(store: &Store) -> Self {
        let (end, began_at) = (store.entities().block_count() * PAGE, store.spawn_ticks().now());
        Self {
            position: 0,
            end,
            began_at,
            epoch: store.epoch(),
            order: None,
            batches_since_change: u32::MAX,
        }
    }

    #[inline(always)]
    pub(crate) fn begin(store: &Store, terms: &[Term], order: Order) -> Result<Self> {
        Matcher::new(store, terms)?;
        let Some(id) = order.map(NonZeroU32::get) else { return Ok(Self::by_index(store)) };
        let followed = terms.iter().any(|term| term.type_id == id && term.is_required());
        let column = store.packed_column(id)?;
        require(followed && column.is_order_pinned(), Error::InvalidArgument)?;
        Ok(Self { end: column.packed().entities().len(), order, ..Self::by_index(store) })
    }

    /// Has a loop in index order go on after an entity, in a world that has just changed.
    pub(crate) fn resume_after(&mut self, last: Entity) {
        (self.position, self.batches_since_change) = (last.index() + 1, 0);
    }

    /// The number of indices or positions that the loop has yet to cover.
    pub(crate) fn remaining(&self) -> usize {
        self.end.saturating_sub(self.position)
    }

    pub(crate) fn is_over(&self, store: &Store) -> bool {
        self.position >= self.end || self.epoch != store.epoch()
    }

    pub(super) fn follows_array(&self) -> bool {
        self.order.is_some()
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
        let words = self.remaining().div_ceil(64) as u128;
        let edge = |part: usize| {
            let offset = (words * part as u128 / count as u128) as usize;
            self.position.saturating_add(offset.saturating_mul(64)).min(self.end)
        };
        (self.position, self.end) = (edge(part), edge(part + 1));
        Ok(())
    }

    /// Takes back whatever was handed out after `last`, so that it is matched again.
    pub(crate) fn rewind(&mut self, store: &Store, last: Entity) -> Result {
        self.batches_since_change = 0;
        if self.epoch != store.epoch() {
            return Ok(());
        }
        let position = if let Some(order) = self.order {
            // The array is pinned, and a hole keeps its index.
            let column = store.packed_column(order.get())?;
            let entities = column.packed().entities();
            let handed_out = entities.get(..self.position).unwrap_or_default();
            match column.get(last) {
                Some(_) => Some(column.slot(last.index())),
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
    pub(super) store: &'a Store,
    pub(super) terms: &'a [Term],
    pub(super) value_count: usize,
}

impl<'a> Matcher<'a> {
    #[inline]
    pub(crate) fn new(store: &'a Store, terms: &'a [Term]) -> Result<Self> {
        require(terms.len() <= MAX_TERMS, Error::Limit)?;
        for term in terms {
            let known = TermFlags::all().contains(term.flags());
            let both = term.flags().contains(TermFlags::WITHOUT | TermFlags::OPTIONAL);
            require(known && !both, Error::InvalidArgument)?;
            term.component().map(|id| store.checked_column(id)).transpose()?;
        }
        Ok(Self { store, terms, value_count: terms.iter().filter(|it| it.has_value()).count() })
    }

    #[inline(always)]
    pub(super) fn column(&self, term: Term) -> Option<&'a Column> {
        term.component().map(|id| self.store.column(id))
    }

    #[inline(always)]
    pub(super) fn value_terms(&self) -> impl Iterator<Item = Term> + use<'a> {
        self.terms.iter().copied().filter(|term| term.has_value())
    }

    /// The indices of a block at which the term finds a component.
    #[inline(always)]
    pub(super) fn found_in(&self, term: Term, block: usize) -> Mask {
        let Some(column) = self.column(term) else { return Mask::EMPTY };
        if self.skips_some(term) {
            column.live_in(block) & !self.store.disabled_in(term.type_id, block)
        } else {
            column.live_in(block)
        }
    }

    /// Whether the term's type, which exists, has components that are absent to it.
    #[inline(always)]
    fn skips_some(&self, term: Term) -> bool {
        self.store.has_disabled(term.type_id) && !term.counts_disabled()
    }

    /// The component that the term finds at an index, or null.
    #[inline(always)]
    pub(super) fn value_at(&self, term: Term, index: usize) -> *mut u8 {
        let Some(column) = self.column(term) else { return ptr::null_mut() };
        match column.page(index / PAGE) {
            Some(page)
                if page.is_live(index)
                    && !(self.skips_some(term)
                        && self.store.disabled_in(term.type_id, index / PAGE).has(index)) =>
            {
                column.value_in(page, index)
            }
            _ => ptr::null_mut(),
        }
    }

    /// Whether an entry of a packed array, which may be a hole, is an entity that matches.
    #[inline]
    pub(super) fn matches(&self, entity: Entity) -> bool {
        self.store.entities().is_alive(entity)
            && self.terms.iter().all(|&term| {
                term.is_optional()
                    || self.value_at(term, entity.index()).is_null() != term.is_required()
            })
    }

    #[inline(always)]
    pub(super) fn end_of(&self, progress: &Progress) -> usize {
        progress.end.min(self.store.entities().block_count() * PAGE)
    }

    /// Of 64 blocks, those in which every required type has a page.
    #[inline(always)]
    pub(super) fn candidates(&self, word: usize) -> u64 {
        let required = self.terms.iter().filter(|term| term.is_required());
        required.fold(u64::MAX, |all, &term| {
            all & self.column(term).map_or(0, |it| it.open_pages().word(word))
        })
    }

    /// A block's matches that the loop has yet to cover. Entities created during it are among them.
    #[inline(always)]
    pub(super) fn matches_in(&self, block: usize, progress: &Progress) -> Mask {
        let mut mask = progress.clip(block, self.store.entities().alive_in(block));
        for &term in self.terms.iter().filter(|term| !term.is_optional()) {
            let found = self.found_in(term, block);
            mask = mask & if term.is_required() { found } else { !found };
        }
        mask
    }

    /// The next block from the loop's position on that has matches, and which they are.
    #[inline(always)]
    pub(super) fn next_block(&self, progress: &Progress) -> Option<(usize, Mask)> {
        let end = self.end_of(progress);
        let mut block = progress.position / PAGE;
        while block * PAGE < end {
            let candidates = self.candidates(block / 64) & u64::MAX << (block % 64);
            if candidates == 0 {
                block = (block / 64 + 1) * 64;
                continue;
            }
            block = block / 64 * 64 + candidates.trailing_zeros() as usize;
            let mask = self.matches_in(block, progress);
            if !mask.is_empty() {
                return Some((block, mask));
            }
            block += 1;
        }
        None
    }

    /// The array that an ordered loop follows, which must still be pinned.
    pub(super) fn followed(&self, progress: &Progress) -> Result<&'a [Entity]> {
        let column = self.store.packed_column(progress.order.ok_or(Error::UnknownType)?.get())?;
        require(column.is_order_pinned(), Error::InvalidArgument)?;
        let entities = column.packed().entities();
        Ok(&entities[..progress.end.min(entities.len())])
    }

    /// The matches, if they are simply the first entries of every term's packed array.
    #[inline]
    pub(super) fn leading_entries(&self, progress: &Progress) -> Option<&'a [Entity]> {
        let first = self.column(*self.terms.first()?).filter(|column| column.is_packed())?;
        let arrangement = self.store.column(self.terms[0].type_id).arrangement();
        let whole_array = progress.follows_array() && self.terms.len() == 1;
        let takes_part = |(position, &term): (usize, &Term)| {
            let Some(column) = self.column(term) else { return false };
            let arranged = || {
                self.store.column(term.type_id).arrangement() == arrangement
                    && (column.changed_at(), self.terms.len())
                        == (arrangement.at, arrangement.type_count)
                    && self.terms[..position].iter().all(|other| other.type_id != term.type_id)
                    && self.store.spawn_ticks().now() == progress.began_at
            };
            term.is_required()
                && !self.skips_some(term)
                && column.packed().entities().len() == column.len()
                && (whole_array || arranged())
        };
        let len = if whole_array { first.len() } else { arrangement.len };
        self.terms.iter().enumerate().all(takes_part).then(|| &first.packed().entities()[..len])
    }

    /// Counts what is left of the loop.
    pub(crate) fn count(&self, mut progress: Progress) -> Result<usize> {
        if progress.is_over(self.store) {
            return Ok(0);
        }
        if progress.follows_array() {
            let ahead = self.followed(&progress)?.iter().skip(progress.position);
            return Ok(ahead.filter(|&&entity| self.matches(entity)).count());
        }
        let mut count = 0;
        while let Some((block, mask)) = self.next_block(&progress) {
            count += self.store.spawn_ticks().without_newer(block, mask, progress.began_at).count();
            progress.position = (block + 1) * PAGE;
        }
        Ok(count)
    }
}
