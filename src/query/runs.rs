//! Matching one run at a time: entities whose values are neighbours in every term.

#![allow(unsafe_code, reason = "batches hold raw pointers to values")]

use super::{Matcher, Progress, SPAN_DENSE, SPAN_RUN, Span};
use crate::base::{Error, PAGE, Result};
use crate::store::Entity;

/// While the world keeps changing, longer runs would be matched only to be thrown away.
const SHORT_RUN: usize = 16;
const SHORT_BATCHES: u32 = 3;

/// The entities of a run.
pub(crate) enum Run<'a> {
    Indices { first: usize, count: usize, generations: *const u32 },
    Listed(&'a [Entity]),
}

impl Run<'_> {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Indices { count, .. } => *count,
            Self::Listed(entities) => entities.len(),
        }
    }

    /// As a span, without its cells.
    #[inline(always)]
    pub(super) fn span(&self) -> Span {
        match *self {
            Self::Indices { first, count, generations } => {
                Span { generations, ..Span::new(SPAN_RUN, first, count) }
            }
            Self::Listed(entities) => Span {
                entities: entities.as_ptr().cast(),
                ..Span::new(SPAN_DENSE, 0, entities.len())
            },
        }
    }

    #[inline]
    pub(crate) fn entity(&self, offset: usize) -> Entity {
        match *self {
            Self::Indices { first, count, generations } => {
                assert!(offset < count);
                // SAFETY: the run lies in one block, and this points at its first generation.
                Entity::new(first + offset, unsafe { *generations.add(offset) })
            }
            Self::Listed(entities) => entities[offset],
        }
    }
}

impl<'a> Matcher<'a> {
    /// The next run of at most `longest` entities.
    pub(crate) fn next_run(&self, progress: &mut Progress, longest: usize) -> Result<Run<'a>> {
        if progress.is_over(self.store) {
            return Err(Error::Done);
        }
        let longest =
            if progress.batches_since_change < SHORT_BATCHES { SHORT_RUN } else { longest };
        progress.batches_since_change = progress.batches_since_change.saturating_add(1);
        let followed = progress.follows_array().then(|| self.followed(progress)).transpose()?;
        let run = match (self.leading_entries(progress), followed) {
            (Some(leading), _) => Self::run_of_leading(leading, progress, longest),
            (None, Some(followed)) => self.run_in_array(followed, progress, longest),
            (None, None) => self.run_of_indices(progress, longest),
        };
        run.ok_or_else(|| {
            progress.position = progress.end;
            Error::Done
        })
    }

    /// The first value of each term that has one, for a run or a row that starts with the match at `index`.
    #[inline(always)]
    pub(crate) fn values_at(&self, index: usize) -> impl Iterator<Item = *mut u8> {
        self.value_terms().map(
            #[inline(always)]
            move |term| match term.is_required() {
                true => self.store.column(term.type_id).value(index),
                false => self.value_at(term, index),
            },
        )
    }

    fn run_of_leading(
        leading: &'a [Entity],
        progress: &mut Progress,
        longest: usize,
    ) -> Option<Run<'a>> {
        let locate = |bound: usize| match progress.follows_array() {
            true => bound.min(leading.len()),
            false => leading.partition_point(|entity| entity.index() < bound),
        };
        let (start, end) = (locate(progress.position), locate(progress.end));
        let run = &leading[start..][..(end - start).min(longest)];
        let last = run.last()?;
        progress.position =
            if progress.follows_array() { start + run.len() } else { last.index() + 1 };
        Some(Run::Listed(run))
    }

    /// Whether each value at `index` lies `steps` after that at `first`, or both are absent.
    fn continues(&self, first: usize, index: usize, steps: usize) -> bool {
        self.value_terms().all(|term| {
            let (start, value) = (self.value_at(term, first), self.value_at(term, index));
            let size = self.column(term).map_or(0, |column| column.size());
            if start.is_null() {
                value.is_null()
            } else {
                value == start.wrapping_add(steps * size)
            }
        })
    }

    fn run_in_array(
        &self,
        followed: &'a [Entity],
        progress: &mut Progress,
        longest: usize,
    ) -> Option<Run<'a>> {
        let start = (progress.position..followed.len()).find(|&at| self.matches(followed[at]))?;
        let ahead = &followed[start..];
        let joins = |&step: &usize| {
            self.matches(ahead[step]) && self.continues(ahead[0].index(), ahead[step].index(), step)
        };
        let count = 1 + (1..ahead.len().min(longest)).take_while(joins).count();
        progress.position = start + count;
        Some(Run::Listed(&ahead[..count]))
    }

    fn run_of_indices(&self, progress: &mut Progress, longest: usize) -> Option<Run<'a>> {
        let began_at = progress.began_at;
        let is_old = |index: usize| !self.store.spawn_ticks().is_newer(index, began_at);
        loop {
            let (block, mask) = self.next_block(progress)?;
            progress.position = (block + 1) * PAGE;
            let Some(offset) = mask.offsets().find(|offset| is_old(block * PAGE + offset)) else {
                continue;
            };
            let first = block * PAGE + offset;
            let mut count = (mask.run_end(offset) - offset).min(longest);
            if !self.is_arrayed(block, mask) || self.store.spawn_ticks().now() != began_at {
                let joins = |&step: &usize| {
                    is_old(first + step) && self.continues(first, first + step, step)
                };
                count = 1 + (1..count).take_while(joins).count();
            }
            progress.position = first + count;
            let generations = self.store.entities().generations_address(block).wrapping_add(offset);
            return Some(Run::Indices { first, count, generations });
        }
    }
}
