//! Which types contain which as a base, and so stand in for it in systems.

use super::insert_reserved;
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Quoted, Result, Why, require};
use crate::memory::{Buf, Heap};
use crate::query::Term;
use crate::storage::Layout;
use crate::world::{LINKS, State};

const MAX_ANCESTORS: usize = 64;
/// The most combinations of types that one pass goes through.
const MAX_COMBINATIONS: usize = 1 << 16;

/// A type, one of its ancestors or descendants, and where the ancestor lies in the descendant.
#[derive(Clone, Copy)]
pub(super) struct Link {
    from: TypeId,
    pub(super) to: TypeId,
    pub(super) offset: u32,
}

/// Sorted by `from`, then by `to`.
struct Links(Buf<Link>);

impl Links {
    #[inline]
    fn position(&self, from: TypeId, to: TypeId) -> usize {
        self.0.partition_point(|link| (link.from, link.to) < (from, to))
    }

    /// The links of `from` to types from `first` up.
    #[inline]
    fn starting_at(&self, from: TypeId, first: TypeId) -> impl Iterator<Item = Link> + Clone {
        self.0[self.position(from, first)..].iter().copied().take_while(move |it| it.from == from)
    }

    /// The type itself, then its links.
    fn family(&self, from: TypeId) -> impl Iterator<Item = Link> + Clone {
        std::iter::once(Link { from, to: from, offset: 0 }).chain(self.starting_at(from, 0))
    }

    fn offset(&self, from: TypeId, to: TypeId) -> Option<u32> {
        self.starting_at(from, to).next().filter(|link| link.to == to).map(|link| link.offset)
    }

    fn insert_reserved(&mut self, link: Link) {
        let position = self.position(link.from, link.to);
        insert_reserved(&mut self.0, position, link);
    }
}

pub(crate) struct Lineage {
    descendants: Links,
    ancestors: Links,
    /// The slot of each default system, sorted by type and phase.
    defaults: Buf<((TypeId, u32), u32)>,
    /// Goes up when any of those changes, or a system is removed.
    pub(super) changes: u64,
}

impl Lineage {
    pub(super) fn new(heap: &Heap) -> Self {
        let (descendants, ancestors) = (Links(Buf::new(heap)), Links(Buf::new(heap)));
        Self { descendants, ancestors, defaults: Buf::new(heap), changes: 0 }
    }

    fn check_link(&self, state: &State, link: Link, why: &mut Why) -> Result {
        let (base, child) = (state.checked_type(link.from)?, state.checked_type(link.to)?);
        let (inner, outer, offset) = (base.ops.shape, child.ops.shape, link.offset as usize);
        let inner_bytes =
            if state.storage(link.from).layout == Layout::Tag { 0 } else { inner.size };
        let aligned = offset.is_multiple_of(inner.align) && outer.align >= inner.align;
        let (error, problem) = if self.descendants.family(link.to).any(|it| it.to == link.from) {
            (Error::Cycle, "a type cannot be its own ancestor")
        } else if offset.saturating_add(inner_bytes) > outer.size {
            (Error::InvalidArgument, "the base does not fit at that offset")
        } else if inner.size != 0 && !aligned {
            (Error::InvalidArgument, "the base would not be aligned")
        } else if self.descendants.offset(link.from, link.to).is_some_and(|it| it != link.offset) {
            (Error::Conflict, "it is registered with another offset")
        } else {
            return Ok(());
        };
        let (base, child) = (Quoted(base.label()), Quoted(child.label()));
        Err(why.because(error, format_args!("{child} as a child of {base}: {problem}")))
    }

    /// Where two paths lead to one ancestor, the first to be complete stands.
    pub(crate) fn link(
        &mut self,
        state: &State,
        (base, child): (TypeId, TypeId),
        offset: usize,
        why: &mut Why,
    ) -> Result {
        let offset = u32::try_from(offset).unwrap_or(u32::MAX);
        self.check_link(state, Link { from: base, to: child, offset }, why)?;
        let mut added = Buf::new(state.heap());
        for below in self.descendants.family(child) {
            let before = added.len();
            for above in self.ancestors.family(base) {
                if self.descendants.offset(above.to, below.to).is_none() {
                    let offset = below.offset + offset + above.offset;
                    added.push(Link { from: above.to, to: below.to, offset })?;
                }
            }
            if self.ancestors.starting_at(below.to, 0).count() + added.len() - before
                > MAX_ANCESTORS
            {
                let problem = format_args!("a type has at most {MAX_ANCESTORS} ancestors");
                return Err(why.because(Error::Limit, problem));
            }
        }
        self.descendants.0.reserve(added.len())?;
        self.ancestors.0.reserve(added.len())?;
        for &link in added.iter() {
            self.descendants.insert_reserved(link);
            self.ancestors.insert_reserved(Link { from: link.to, to: link.from, ..link });
        }
        self.changes += 1;
        Ok(())
    }

    pub(super) fn forget_types(&mut self, retired: impl Fn(TypeId) -> bool) {
        for links in [&mut self.descendants, &mut self.ancestors] {
            links.0.retain(|link| !retired(link.from) && !retired(link.to));
        }
        self.changes += 1;
    }

    fn default_position(&self, id: TypeId, phase: u32) -> std::result::Result<usize, usize> {
        self.defaults.binary_search_by_key(&(id, phase), |entry| entry.0)
    }

    pub(super) fn default_system(&self, id: TypeId, phase: u32) -> Option<u32> {
        self.default_position(id, phase).ok().map(|position| self.defaults[position].1)
    }

    pub(super) fn reserve_default(&mut self) -> Result {
        self.defaults.reserve(1)
    }

    pub(super) fn add_default(&mut self, id: TypeId, phase: u32, slot: u32) {
        let position = self.default_position(id, phase).expect_err("the type has none yet");
        insert_reserved(&mut self.defaults, position, ((id, phase), slot));
        self.changes += 1;
    }

    pub(super) fn remove_default(&mut self, id: TypeId, phase: u32) {
        let position = self.default_position(id, phase).expect("the type has one");
        self.defaults.remove(position);
        self.changes += 1;
    }

    /// Whether `child`, or a type between the two, has a default system in place of `base`'s.
    fn overrides(&self, base: TypeId, child: TypeId, phase: u32) -> bool {
        self.ancestors.family(child).any(|nearer| {
            self.default_system(nearer.to, phase).is_some()
                && self.descendants.offset(base, nearer.to).is_some()
        })
    }

    /// The descendants from `first` up that have components and stand in for a term's type.
    #[inline]
    pub(super) fn stand_ins(
        &self,
        state: &State,
        term: Term,
        phase: u32,
        first: TypeId,
    ) -> impl Iterator<Item = Link> {
        let base = if term.is_required() { term.type_id } else { LINKS };
        self.descendants.starting_at(base, first).filter(move |link| {
            state.storage(link.to).len() != 0
                && (phase == 0 || !self.overrides(base, link.to, phase))
        })
    }

    #[inline]
    pub(crate) fn has_children(&self, state: &State, terms: &[Term], phase: u32) -> bool {
        !self.descendants.0.is_empty()
            && terms.iter().any(|&term| self.stand_ins(state, term, phase, 0).next().is_some())
    }

    /// Whether the term requires a type that no entity has in any form.
    #[inline]
    pub(super) fn lacks(&self, state: &State, term: Term, phase: u32) -> bool {
        term.is_required()
            && (term.type_id == LINKS || state.storage(term.type_id).len() == 0)
            && !self.has_children(state, &[term], phase)
    }

    pub(super) fn check_combinations(&self, state: &State, terms: &[Term], phase: u32) -> Result {
        let choices = terms.iter().map(|&term| 1 + self.stand_ins(state, term, phase, 0).count());
        require(choices.fold(1, usize::saturating_mul) <= MAX_COMBINATIONS, Error::Limit)
    }

    /// The entity's `base`: its component of that type, or else that part of a descendant.
    pub(crate) fn get_as(&self, state: &State, entity: Entity, base: TypeId) -> Result<*mut u8> {
        self.parts_of(state, entity, base)?.next().map(|(_, part)| part).ok_or(Error::Absent)
    }

    /// Given the `from` part of one of the entity's components, finds its `to` part.
    pub(crate) fn cast(
        &self,
        state: &State,
        entity: Entity,
        (value, from): (*const u8, TypeId),
        to: TypeId,
    ) -> Result<*mut u8> {
        state.checked_type(to)?;
        let owners =
            self.parts_of(state, entity, from)?.filter(|(_, part)| part.cast_const() == value);
        let mut found = Err(Error::Absent);
        // Empty types have no address of their own, so several may seem to be the owner.
        for (owner, part) in owners {
            let whole = part.wrapping_sub(owner.offset as usize);
            let target = self.ancestors.family(owner.to).find(|link| link.to == to);
            found = found
                .or(target.map(|it| whole.wrapping_add(it.offset as usize)).ok_or(Error::Mismatch));
        }
        found
    }

    fn parts_of(
        &self,
        state: &State,
        entity: Entity,
        base: TypeId,
    ) -> Result<impl Iterator<Item = (Link, *mut u8)>> {
        state.checked_type(base)?;
        state.entities().check(entity)?;
        Ok(self.descendants.family(base).filter_map(move |link| {
            Some((link, state.get(entity, link.to).ok()?.wrapping_add(link.offset as usize)))
        }))
    }
}
