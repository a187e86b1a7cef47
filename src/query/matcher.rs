//! The word-wise matching that every kind of loop shares.

use std::ptr;

use super::{MAX_TERMS, Progress, Term, TermFlags};
use crate::base::{Error, Mask, PAGE, Result, require};
use crate::store::{Column, Entity, Reader, Store};

/// Terms that have been checked against a world.
#[derive(Clone, Copy)]
pub(crate) struct Matcher<'a> {
    pub(super) store: &'a Store,
    pub(super) terms: &'a [Term],
    pub(super) value_count: usize,
    /// Whether a term asks for changes.
    pub(crate) reads_changes: bool,
    /// Whether the world has inactive entities, and no term includes them.
    skips_inactive: bool,
}

impl<'a> Matcher<'a> {
    #[inline]
    pub(crate) fn new(store: &'a Store, terms: &'a [Term]) -> Result<Self> {
        require(terms.len() <= MAX_TERMS, Error::Limit)?;
        for &term in terms {
            term.check(store)?;
            let has_reader = || store.reader_for(term.reader(), term.type_id).is_some();
            require(term.interest().is_none() || has_reader(), Error::NeedsReader)?;
        }
        Ok(Self::of_checked(store, terms))
    }

    /// For terms that `new` would take.
    #[inline(always)]
    pub(super) fn of_checked(store: &'a Store, terms: &'a [Term]) -> Self {
        let (mut all, mut value_count) = (TermFlags::empty(), 0);
        for term in terms {
            (all, value_count) = (all | term.flags(), value_count + usize::from(term.has_value()));
        }
        Self {
            store,
            terms,
            value_count,
            reads_changes: all.intersects(TermFlags::CHANGED | TermFlags::ADDED),
            skips_inactive: store.has_inactive() && !all.contains(TermFlags::INCLUDE_INACTIVE),
        }
    }

    /// Without a required type any entity could matter, and with an unknown one none does.
    pub(super) fn can_be_kept(&self) -> bool {
        let mut required = self.terms.iter().filter(|term| term.is_required()).peekable();
        !self.reads_changes
            && required.peek().is_some()
            && required.all(|term| term.component().is_some())
    }

    #[inline(always)]
    pub(super) fn reader_of(&self, term: Term) -> Option<&'a Reader> {
        Some(self.store.reader_for(term.reader(), term.type_id)?.1)
    }

    /// Those of the terms that ask for changes.
    #[inline(always)]
    fn readers(&self) -> impl Iterator<Item = &'a Reader> {
        let terms = if self.reads_changes { self.terms } else { &[] };
        terms.iter().filter_map(|&term| self.reader_of(term))
    }

    /// Those of some indices of a block whose entities are not skipped as inactive.
    #[inline(always)]
    pub(super) fn active_among(&self, block: usize, mask: Mask) -> Mask {
        if self.skips_inactive { mask & !self.store.inactive_in(block) } else { mask }
    }

    /// Those of some matches of a block that every reader has yet to see.
    #[inline(always)]
    fn unread_among(&self, block: usize, mask: Mask) -> Mask {
        self.readers().fold(mask, |mask, reader| reader.unread_among(self.store, block, mask))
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
    pub(super) fn skips_some(&self, term: Term) -> bool {
        self.store.has_disabled(term.type_id) && !term.counts_disabled()
    }

    /// The component that the term finds at an index, or null.
    #[inline(always)]
    pub(super) fn value_at(&self, term: Term, index: usize) -> *mut u8 {
        self.values_of(term)(index)
    }

    /// The same, with all that it needs at hand for a loop.
    #[inline(always)]
    pub(super) fn values_of(&self, term: Term) -> impl Fn(usize) -> *mut u8 {
        let (column, store) = (self.column(term), self.store);
        let skips_some = column.is_some() && self.skips_some(term);
        #[inline(always)]
        move |index| {
            let Some(column) = column else { return ptr::null_mut() };
            let is_skipped = || store.disabled_in(term.type_id, index / PAGE).has(index);
            match column.page(index / PAGE) {
                Some(page) if page.is_live(index) && !(skips_some && is_skipped()) => {
                    column.value_in(page, index)
                }
                _ => ptr::null_mut(),
            }
        }
    }

    /// Whether any handle, such as a hole in a packed array, is an entity that matches.
    #[inline]
    pub(crate) fn matches(&self, entity: Entity) -> bool {
        self.store.entities().is_alive(entity)
            && !(self.skips_inactive && self.store.is_inactive(entity.index()))
            && self.terms.iter().all(|&term| {
                term.is_optional()
                    || self.value_at(term, entity.index()).is_null() != term.is_required()
            })
            && (!self.reads_changes || self.is_unread(entity))
    }

    #[inline(never)]
    fn is_unread(&self, entity: Entity) -> bool {
        !self.unread_among(entity.block(), Mask::of(entity.index())).is_empty()
    }

    #[inline(always)]
    pub(super) fn end_of(&self, progress: &Progress) -> usize {
        progress.end.min(self.store.entities().block_count() * PAGE)
    }

    /// Of 64 blocks, those in which every required type has a page, and every reader may have a change.
    #[inline(always)]
    pub(super) fn candidates(&self, word: usize) -> u64 {
        let required = self.terms.iter().filter(|term| term.is_required());
        let unread = self.readers().fold(u64::MAX, |all, reader| all & reader.candidates(word));
        required.fold(unread, |all, &term| {
            all & self.column(term).map_or(0, |it| it.used_pages().word(word))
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
        self.unread_among(block, self.active_among(block, mask))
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
    #[inline(always)]
    pub(super) fn leading_entries(&self, progress: &Progress) -> Option<&'a [Entity]> {
        let first = self.column(*self.terms.first()?).filter(|column| column.is_packed())?;
        self.leading_entries_of(first, progress)
    }

    #[inline(never)]
    fn leading_entries_of(&self, first: &'a Column, progress: &Progress) -> Option<&'a [Entity]> {
        if self.reads_changes || self.skips_inactive {
            return None;
        }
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

    /// The match with the lowest index.
    pub(crate) fn first(&self) -> Option<Entity> {
        let (block, mask) = self.next_block(&Progress::by_index(self.store))?;
        self.store.entities().at(block * PAGE + mask.first()?)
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
