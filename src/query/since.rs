//! The blocks in which some terms' matches may have changed.
//!
//! An entity that matches has every required type, so its creation and its destruction show in each.
//! The rarest is asked about those, and the others only if they have had edits.

use super::Matcher;
use crate::base::{PAGE, ones};
use crate::store::{Column, Store};

/// When matches were taken.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    changes: u64,
    /// The index of the newest entity, which may not have had all its components yet.
    newest: usize,
    block_count: usize,
}

impl Moment {
    pub(super) fn now(store: &Store) -> Self {
        let (latest, block_count) = (store.latest_changes(), store.entities().block_count());
        Self { changes: latest.count(), newest: latest.newest(), block_count }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Since {
    changes: u64,
    /// With a bit for each term, those whose type is to be asked.
    asked: u64,
    /// The block of an entity that may have had the rarest type then, and got the others since.
    unfinished: Option<usize>,
    /// The first 64 blocks that have a change: their number, and a bit for each that has.
    pub(super) first: (usize, u64),
}

impl Since {
    /// Nothing if the matches are as they were.
    #[inline(always)]
    pub(super) fn new(matcher: &Matcher, then: Moment) -> Option<Self> {
        let (mut changed, mut edited, mut rarest) = (0, 0, None);
        for (position, &term) in matcher.terms.iter().enumerate() {
            let Some(column) = matcher.column(term) else { continue };
            changed |= u64::from(column.changed_at() > then.changes) << position;
            edited |= u64::from(column.edited_at() > then.changes) << position;
            let is_rarer = |(_, other): (usize, &Column)| column.len() < other.len();
            if term.is_required() && rarest.is_none_or(is_rarer) {
                rarest = Some((position, column));
            }
        }
        // While anything is pending, an entity may be half destroyed.
        let rarest = rarest.filter(|_| matcher.store.is_idle());
        let asked = rarest.map_or(changed, |(position, _)| edited | changed & 1 << position);
        let unfinished =
            rarest.filter(|(_, it)| it.is_live(then.newest)).map(|_| then.newest / PAGE);
        if asked == 0 && unfinished.is_none() {
            return None;
        }
        let this = Self { changes: then.changes, asked, unfinished, first: (0, 0) };
        // A restore or a load may have left fewer blocks than there were.
        let blocks = then.block_count.max(matcher.store.entities().block_count());
        let only_index = || matcher.store.latest_changes().only_index(then.changes);
        // Where only one block can have changed, no stamp need be read.
        if let Some(block) = if blocks == 1 { Some(0) } else { only_index().map(|it| it / PAGE) } {
            let first = (block / 64, 1 << (block % 64));
            return Some(Self { asked: 0, unfinished: None, first, ..this });
        }
        let mut all = (0..blocks.div_ceil(64)).map(|word| (word, this.read_stamps(matcher, word)));
        all.find(|&(_, bits)| bits != 0).map(|first| Self { first, ..this })
    }

    /// Whether at least half of the matcher's candidates have changed. To keep a small update cheap, it says
    /// no as soon as that is untrue of those seen so far, or if the first change is alone among its 64 blocks.
    #[inline(always)]
    pub(super) fn covers_half(&self, matcher: &Matcher) -> bool {
        if self.first.1.is_power_of_two() {
            return false;
        }
        let (mut all, mut changed) = (0, 0);
        for word in 0..matcher.store.entities().block_count().div_ceil(64) {
            let candidates = matcher.candidates(word);
            all += candidates.count_ones();
            changed += (candidates & self.changed_blocks(matcher, word)).count_ones();
            if 2 * changed < all {
                return false;
            }
        }
        true
    }

    /// Of 64 blocks.
    #[inline(always)]
    pub(super) fn changed_blocks(&self, matcher: &Matcher, word: usize) -> u64 {
        if word == self.first.0 { self.first.1 } else { self.read_stamps(matcher, word) }
    }

    #[inline(never)]
    fn read_stamps(&self, matcher: &Matcher, word: usize) -> u64 {
        let Matcher { store, terms, .. } = *matcher;
        let unfinished = self.unfinished.filter(|block| block / 64 == word);
        ones(self.asked).fold(unfinished.map_or(0, |block| 1 << (block % 64)), |bits, position| {
            let column = store.column(terms[position].type_id);
            bits | column.changed_blocks(word, self.changes, store.changes())
        })
    }
}
