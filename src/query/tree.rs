//! Matches in parents-first order, each with its parent's value of the first term.
//!
//! A loop holds a share of its rows, so their order stays whatever it changes.

#![allow(unsafe_code, reason = "rows are made of unions")]

use std::mem::MaybeUninit;

use super::offsets::{OffsetRoom, expand};
use super::{Cell, Matcher, Progress, Term};
use crate::base::{Buf, Error, Heap, Mask, PAGE, Result, Shared, require};
use crate::store::{Entity, Store};

/// The most lists of terms whose rows are kept.
const MAX_KEPT: usize = 16;
/// The rows of linked entities that are written together, a column at a time.
const CHUNK: usize = 128;

/// For each match: the entity, its parent's value or null, and its own values. All are written.
pub(crate) type Rows = Shared<Buf<MaybeUninit<Cell>>>;

/// An entity that has a link, and its parent's index, which for a root is past every block.
#[derive(Clone, Copy, Default)]
struct Link {
    index: u32,
    parent: u32,
}

struct KeptRows {
    terms: Buf<Term>,
    rows: Rows,
    /// The last so many are of linked entities.
    linked: usize,
    matched_at: u64,
    /// Whether the newest entity had a link then. What it has got since counts as no edit.
    was_newest_linked: bool,
    links_version: (u64, u64),
}

pub(super) struct Trees {
    /// Every linked entity, parents first, as of this version of the links.
    order: Buf<Link>,
    links_version: Option<(u64, u64)>,
    /// The last used is last.
    kept: Buf<KeptRows>,
}

impl Trees {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { order: Buf::new(heap), links_version: None, kept: Buf::new(heap) }
    }

    pub(super) fn allocated_bytes(&self) -> usize {
        let bytes = |it: &KeptRows| {
            it.rows.allocated_bytes()
                + it.terms.allocated_bytes()
                + size_of::<(Buf<Cell>, usize, Heap)>()
        };
        self.order.allocated_bytes()
            + self.kept.allocated_bytes()
            + self.kept.iter().map(bytes).sum::<usize>()
    }

    fn update_order(&mut self, store: &Store) -> Result {
        if self.links_version.take() != Some(store.links_version()) {
            self.order.clear();
            self.order.reserve(store.linked_count())?;
            store.each_link(|index, parent| self.order.push_reserved(Link { index, parent }));
        }
        self.links_version = Some(store.links_version());
        Ok(())
    }

    /// The rows, which it keeps for the next call.
    pub(super) fn rows(&mut self, matcher: &Matcher) -> Result<Rows> {
        let (Matcher { store, terms, .. }, heap) = (*matcher, matcher.store.heap());
        let found = self.kept.iter().position(|it| Term::are_same(&it.terms, terms));
        let is_current = |it: &KeptRows| {
            it.links_version == store.links_version() && matcher.is_unchanged_since(it.matched_at)
        };
        if let Some(position) = found.filter(|&position| is_current(&self.kept[position])) {
            let rows = self.kept[position].rows.clone();
            self.kept[position..].rotate_left(1);
            return Ok(rows);
        }
        let last = found.map(|position| self.kept.remove(position));
        self.update_order(store)?;
        let last = last.filter(|it| it.rows.is_unique());
        let holds = |it: &&KeptRows| {
            it.links_version == store.links_version()
                && !it.was_newest_linked
                && matcher.is_unedited_since(it.matched_at)
        };
        let holding = last.as_ref().filter(holds).map(|it| it.linked);
        let (terms, mut rows) = match last {
            Some(last) => (last.terms, last.rows),
            None => (Buf::from_slice(heap, terms)?, Shared::new(heap, Buf::new(heap))?),
        };
        let cells = rows.get_mut().expect("no loop has these");
        let linked = matcher.write_tree(&self.order, cells, holding)?;
        let newest = store.latest_changes().newest();
        let kept = KeptRows {
            terms,
            rows,
            linked,
            matched_at: store.changes(),
            was_newest_linked: store.linked_in(newest / PAGE).has(newest),
            links_version: store.links_version(),
        };
        if self.kept.len() == MAX_KEPT {
            self.kept.remove(0);
        }
        let rows = kept.rows.clone();
        // Without the memory, they are only not kept.
        let _ = self.kept.push(kept);
        Ok(rows)
    }
}

impl Matcher<'_> {
    /// Checks that the first term is one whose value a parent can give, and that none asks for changes.
    pub(crate) fn check_for_tree(&self) -> Result {
        require(
            self.terms.first().is_some_and(|term| term.is_required() && term.has_value())
                && !self.reads_changes,
            Error::InvalidArgument,
        )
    }

    pub(crate) fn tree_width(&self) -> usize {
        2 + self.value_count
    }

    fn is_unchanged_since(&self, count: u64) -> bool {
        self.terms
            .iter()
            .filter_map(|&term| self.column(term))
            .all(|column| column.changed_at() <= count)
    }

    /// Whether entities have only come and gone, none of them halfway.
    fn is_unedited_since(&self, count: u64) -> bool {
        let mut columns = self.terms.iter().filter_map(|&term| self.column(term));
        self.store.is_idle() && columns.all(|column| column.edited_at() <= count)
    }

    /// Gives the number of rows that are of linked entities. With `holding`, the cells end in those.
    fn write_tree(
        &self,
        order: &[Link],
        cells: &mut Buf<MaybeUninit<Cell>>,
        holding: Option<usize>,
    ) -> Result<usize> {
        let (mut progress, width) = (Progress::by_index(self.store), self.tree_width());
        let (mut masks, mut count, mut linked) = (Buf::new(self.store.heap()), 0, 0);
        while let Some((block, mask)) = self.next_block(&progress) {
            masks.grow_to(block + 1, Mask::default)?;
            (masks[block], progress.position) = (mask, (block + 1) * PAGE);
            count += mask.count();
            linked += (mask & self.store.linked_in(block)).count();
        }
        let (old_len, len) = (cells.len(), count * width);
        if len > cells.capacity() {
            // Room to spare, so that a few more entities do not move it again.
            cells.reserve_total(len + old_len / 16)?;
        }
        cells.grow_to(len, MaybeUninit::uninit)?;
        let held = holding.map_or(0, |rows| rows * width);
        assert!(holding.is_none_or(|rows| rows == linked), "the same linked entities match");
        if old_len != len {
            cells.copy_within(old_len - held..old_len, len - held);
        }
        cells.truncate(len);
        let mut rest = &mut cells[..len - held];
        let mut take = |rows: usize| rest.split_off_mut(..rows * width).expect("they were counted");
        for (block, &mask) in masks.iter().enumerate() {
            let unlinked = mask & !self.store.linked_in(block);
            if !unlinked.is_empty() {
                self.write_unlinked(block, unlinked, take(unlinked.count()));
            }
        }
        for links in order.chunks(CHUNK).take_while(|_| holding.is_none()) {
            let (mut chosen, mut len) = ([Link::default(); CHUNK], 0);
            for &link in links {
                let index = link.index as usize;
                chosen[len % CHUNK] = link;
                len += usize::from(masks.get(index / PAGE).is_some_and(|mask| mask.has(index)));
            }
            self.write_linked(&chosen[..len], take(len));
        }
        assert!(rest.is_empty(), "each match is linked or not");
        Ok(linked)
    }

    fn write_unlinked(&self, block: usize, mask: Mask, rows: &mut [MaybeUninit<Cell>]) {
        let room: &mut OffsetRoom = &mut [MaybeUninit::uninit(); _];
        let entities = self.store.entities();
        let (offsets, generations) =
            (expand(mask, room, self.store.processor()), entities.generations_address(block));
        for (row, offset) in rows.chunks_exact_mut(self.tree_width()).zip(offsets) {
            // SAFETY: the block has matches.
            row[0].write(unsafe {
                Cell::of_entity(block * PAGE + usize::from(*offset), generations)
            });
            row[1].write(Cell { value: std::ptr::null_mut() });
        }
        self.write_value_columns(block, offsets, (rows, 2));
    }

    fn write_linked(&self, links: &[Link], rows: &mut [MaybeUninit<Cell>]) {
        let width = self.tree_width();
        for (row, link) in rows.chunks_exact_mut(width).zip(links) {
            let entity = self.store.entities().at(link.index as usize).expect("a match is alive");
            row[0].write(Cell { entity: entity.0 });
        }
        for (position, term) in
            (1..width).zip([self.terms[0]].into_iter().chain(self.value_terms()))
        {
            let value_at = self.values_of(term);
            for (row, link) in rows.chunks_exact_mut(width).zip(links) {
                let index = if position == 1 { link.parent } else { link.index };
                row[position].write(Cell { value: value_at(index as usize).cast() });
            }
        }
    }

    /// Gives `put` each cell of one of `rows` as it is now, unless its entity no longer matches.
    pub(crate) fn tree_row_now(
        &self,
        rows: &Rows,
        row: usize,
        mut put: impl FnMut(Cell),
    ) -> Result {
        let first = rows.get(row.saturating_mul(self.tree_width())).ok_or(Error::OutOfRange)?;
        // SAFETY: the rows are written, and each starts with its entity.
        let entity = Entity(unsafe { first.assume_init().entity });
        require(self.matches(entity), Error::Absent)?;
        let parent =
            self.store.parent_of(entity).map(|it| self.value_at(self.terms[0], it.index()));
        put(Cell { entity: entity.0 });
        put(Cell { value: parent.unwrap_or_default().cast() });
        self.values_at(entity.index()).for_each(|value| put(Cell { value: value.cast() }));
        Ok(())
    }
}
