//! Matches in parents-first order, each with its parent's value of the first term.
//!
//! A loop holds a share of its rows, so their order stays whatever it changes.

#![allow(unsafe_code, reason = "rows are made of unions")]

use super::{Cell, Matcher, Progress, Term};
use crate::base::{Buf, Error, Heap, PAGE, Result, Shared, require};
use crate::store::{Entity, Store};

/// The most lists of terms whose rows are kept.
const MAX_KEPT: usize = 16;

/// For each match: the entity, its parent's value or null, and its own values.
pub(crate) type Rows = Shared<Buf<Cell>>;

/// An entity that has a link, and its parent's index.
#[derive(Clone, Copy)]
struct Link {
    index: u32,
    parent: Option<u32>,
}

struct KeptRows {
    terms: Buf<Term>,
    rows: Rows,
    matched_at: u64,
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
            store.forest().try_for_each(|entity| {
                let parent = store.parent_of(entity).map(|parent| parent.index() as u32);
                self.order.push(Link { index: entity.index() as u32, parent })
            })?;
        }
        self.links_version = Some(store.links_version());
        Ok(())
    }

    /// The rows, which it keeps for the next call.
    pub(super) fn rows(&mut self, matcher: &Matcher) -> Result<Rows> {
        let (Matcher { store, terms, .. }, heap) = (*matcher, matcher.store.heap());
        let found = self.kept.iter().position(|it| Term::are_same(&it.terms, terms));
        let mut last = found.map(|position| self.kept.remove(position));
        let is_current = |it: &mut KeptRows| {
            it.links_version == store.links_version() && matcher.is_unchanged_since(it.matched_at)
        };
        let kept = match last.take_if(is_current) {
            Some(kept) => kept,
            None => {
                self.update_order(store)?;
                let mut cells = Buf::new(heap);
                cells.reserve_total(last.map_or(0, |it| it.rows.len()))?;
                matcher.write_tree(&self.order, &mut cells)?;
                let (terms, rows) = (Buf::from_slice(heap, terms)?, Shared::new(heap, cells)?);
                KeptRows {
                    terms,
                    rows,
                    matched_at: store.changes(),
                    links_version: store.links_version(),
                }
            }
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

    /// Gives `put` each cell of a matching entity's row.
    #[inline(always)]
    fn tree_row(&self, entity: Entity, parent: Option<usize>, mut put: impl FnMut(Cell)) {
        put(Cell { entity: entity.0 });
        put(Cell {
            value: parent
                .map_or(std::ptr::null_mut(), |parent| self.value_at(self.terms[0], parent))
                .cast(),
        });
        self.values_at(entity.index()).for_each(|value| put(Cell { value: value.cast() }));
    }

    fn write_tree(&self, order: &[Link], cells: &mut Buf<Cell>) -> Result {
        let (entities, mut progress) = (self.store.entities(), Progress::by_index(self.store));
        let mut add = |entity: Entity, parent| {
            cells
                .reserve(self.tree_width())
                .map(|()| self.tree_row(entity, parent, |cell| cells.push_reserved(cell)))
        };
        while let Some((block, mask)) = self.next_block(&progress) {
            let unlinked = (mask & !self.store.linked_in(block)).indices(block);
            unlinked
                .filter_map(|index| entities.at(index))
                .try_for_each(|entity| add(entity, None))?;
            progress.position = (block + 1) * PAGE;
        }
        order.iter().try_for_each(|&Link { index, parent }| match entities.at(index as usize) {
            Some(entity) if self.matches(entity) => {
                add(entity, parent.map(|parent| parent as usize))
            }
            _ => Ok(()),
        })
    }

    /// Gives `put` each cell of one of `rows` as it is now, unless its entity no longer matches.
    pub(crate) fn tree_row_now(&self, rows: &[Cell], row: usize, put: impl FnMut(Cell)) -> Result {
        let first = rows.get(row.saturating_mul(self.tree_width())).ok_or(Error::OutOfRange)?;
        // SAFETY: every bit pattern is a handle, and a row starts with one.
        let entity = Entity(unsafe { first.entity });
        require(self.matches(entity), Error::Absent)?;
        self.tree_row(entity, self.store.parent_of(entity).map(Entity::index), put);
        Ok(())
    }
}
