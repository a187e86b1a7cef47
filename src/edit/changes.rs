//! Updates of values, and the readers that see them.

use super::observers::Event;
use super::{Editor, State};
use crate::base::{Buf, Error, Result};
use crate::query::{Progress, Term};
use crate::store::{Entity, Flags, Interest, Original, Reach, Subscription, TypeId};

/// The terms of a query or a system, and what keeps their readers open if they have any.
pub(crate) type BoundTerms = (Buf<Term>, Option<Subscription>);

impl State {
    /// Whether anyone is to hear of an update of a component.
    #[inline(always)]
    fn is_tracked(&self, entity: Entity, id: TypeId) -> Result<bool> {
        self.get(entity, id).map(|_| self.column(id).flags().contains(Flags::TRACKED))
    }

    /// As `Editor::note_update`, in a frozen world. Observers hear of it when that is settled.
    pub(crate) fn defer_update(&self, entity: Entity, id: TypeId, forced: bool) -> Result {
        self.is_tracked(entity, id).map(|_| self.defer_mark(id, entity.index(), forced))
    }

    /// As `Editor::consume`, in a frozen world.
    pub(crate) fn defer_consume(&self, terms: &[Term], index: usize) {
        terms.iter().for_each(|term| self.defer_visit(term.reader(), term.type_id, index));
    }

    /// The fast path of `Editor::consume`, which must follow if this says no. `term` is the only one
    /// with a reader. It cannot panic.
    #[inline(always)]
    pub(crate) fn consume_at_once(
        &mut self,
        term: Term,
        progress: &Progress,
        index: usize,
    ) -> bool {
        progress.may_have_visited(self, index)
            && self.store.consume_at_once(term.reader(), term.type_id, index)
    }

    fn add_readers(&mut self, terms: &mut [Term]) -> Result<Option<Subscription>> {
        let mut owner = None;
        for term in terms {
            let Some(interest) = term.interest() else { continue };
            let (id, owner) = (
                term.type_id,
                match &mut owner {
                    Some(owner) => owner,
                    None => owner.insert(self.subscribe()?),
                },
            );
            *term = term.with_reader(self.store.add_reader(owner, id, interest, 0)?);
            let mut children = self.schema.inheritance().descendants(id);
            children.try_for_each(|child| self.store.extend_readers(id, child.to))?;
        }
        Ok(owner)
    }

    /// Has the readers of `base` and of its bases follow `child` and its descendants too.
    pub(super) fn extend_readers(&mut self, base: TypeId, child: TypeId) -> Result {
        let inheritance = self.schema.inheritance();
        inheritance.with_ancestors(base).try_for_each(|above| {
            let mut family = inheritance.descendants(child).map(|it| it.to).chain([child]);
            family.try_for_each(|below| self.store.extend_readers(above.to, below))
        })
    }
}

impl Editor<'_> {
    /// Checks terms, and gives a copy in which each that asks for changes has a reader of its own.
    pub(crate) fn bind_terms(&mut self, terms: &[Term]) -> Result<BoundTerms> {
        terms.iter().try_for_each(|term| term.check(self))?;
        let mut bound = Buf::from_slice(self.heap(), terms)?;
        let subscription = self.add_readers(&mut bound);
        subscription.inspect_err(|_| self.store().sweep_readers()).map(|it| (bound, it))
    }

    /// Makes a reader of a type's removals, which its only term names.
    pub(crate) fn bind_removals(&mut self, id: TypeId, backlog: usize) -> Result<BoundTerms> {
        let (mut terms, owner) =
            (Buf::from_slice(self.heap(), &[Term { type_id: id, flags: 0 }])?, self.subscribe()?);
        terms[0] =
            terms[0].with_reader(self.store.add_reader(&owner, id, Interest::Removals, backlog)?);
        Ok((terms, Some(owner)))
    }

    /// Says that a component has been written. Readers that compare decide for themselves whether that
    /// is a change, unless it is `forced`.
    #[inline(always)]
    pub(crate) fn note_update(&mut self, entity: Entity, id: TypeId, forced: bool) -> Result {
        if self.store.mark_at_once(entity, id, forced, Reach::Usual) {
            Ok(())
        } else {
            self.reborrow().check_and_mark(entity, id, forced)
        }
    }

    #[inline(never)]
    fn check_and_mark(mut self, entity: Entity, id: TypeId, forced: bool) -> Result {
        if !self.is_tracked(entity, id)? {
            return Ok(());
        }
        self.store().mark(id, entity.index(), forced);
        if self.observers.hear(id, Event::Update) {
            self.reborrow().announce_update(entity, id)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn announce_update(mut self, entity: Entity, id: TypeId) -> Result {
        self.tell_observers(entity, id, Event::Update, |state| {
            state.column(id).get(entity).is_some()
        })
    }

    /// Tells observers of the updates that were made while the world was frozen, by type and index.
    pub(crate) fn announce_deferred_updates(&mut self) -> Result {
        let (mut next, mut outcome) = (0, Ok(()));
        while let Some((id, _)) = self.observers.next_deferred(next) {
            let mut start = 0;
            // An observer may detach the last one, and so end the reader.
            while let Some((_, reader)) = self.observers.next_deferred(id).filter(|it| it.0 == id)
                && let Some(entity) = self.store.take_deferred_update(reader, start)
            {
                outcome = outcome.and(self.reborrow().announce_update(entity, id));
                start = entity.index() + 1;
            }
            next = id + 1;
        }
        outcome
    }

    /// Gives a component a copy of `original` as its value.
    pub(crate) fn replace(&mut self, entity: Entity, id: TypeId, original: Original) -> Result {
        self.store().replace(entity, id, original)?;
        self.note_assignment(entity, id)
    }

    /// As `note_update`, for a component that the end of its old value may have removed.
    pub(crate) fn note_assignment(&mut self, entity: Entity, id: TypeId) -> Result {
        let column = self.column(id);
        if column.flags().contains(Flags::TRACKED) && column.get(entity).is_some() {
            self.note_update(entity, id, false)
        } else {
            Ok(())
        }
    }

    /// Adds or replaces. `value` gets where the component is then, if it still is.
    pub(crate) fn set(
        &mut self,
        entity: Entity,
        id: TypeId,
        original: Original,
        value: &mut *mut u8,
    ) -> Result {
        if self.get(entity, id) == Err(Error::Absent) {
            return self.add(entity, id, original, value);
        }
        self.store().replace(entity, id, original)?;
        let outcome = self.note_assignment(entity, id);
        *value = self.column(id).get(entity).unwrap_or_default();
        outcome
    }

    /// Ends a loop's visit of the entity at an index: the readers of its terms have seen it.
    #[inline(always)]
    pub(crate) fn consume(&mut self, terms: &[Term], progress: &Progress, index: usize) -> Result {
        if self.consume_at_once(Term::only_reader(terms), progress, index) {
            Ok(())
        } else {
            self.reborrow().consume_each(terms, progress, index)
        }
    }

    #[inline(never)]
    fn consume_each(mut self, terms: &[Term], progress: &Progress, index: usize) -> Result {
        let terms = if progress.may_have_visited(&self, index) { terms } else { &[] };
        let consume = |term: &Term| self.store().consume(term.reader(), term.type_id, index);
        terms.iter().map(consume).fold(Ok(()), Result::and)
    }
}
