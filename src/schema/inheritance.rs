//! Which types contain which as a base.

use super::Schema;
use crate::base::{Buf, Error, Heap, Quoted, Result, Why};
use crate::store::{Entity, Store, TypeId};

const MAX_ANCESTORS: usize = 64;

/// A type, one of its ancestors or descendants, and where the ancestor lies in the descendant.
#[derive(Clone, Copy)]
pub(crate) struct Relative {
    from: TypeId,
    pub(crate) to: TypeId,
    pub(crate) offset: u32,
}

/// Sorted by `from`, then by `to`.
struct Relatives(Buf<Relative>);

impl Relatives {
    #[inline]
    fn position(&self, from: TypeId, to: TypeId) -> usize {
        self.0.partition_point(|relative| (relative.from, relative.to) < (from, to))
    }

    #[inline]
    fn of(&self, from: TypeId) -> impl Iterator<Item = Relative> + Clone {
        self.0[self.position(from, 0)..].iter().copied().take_while(move |it| it.from == from)
    }

    /// The type itself, then its relatives.
    fn family(&self, from: TypeId) -> impl Iterator<Item = Relative> + Clone {
        std::iter::once(Relative { from, to: from, offset: 0 }).chain(self.of(from))
    }

    fn offset(&self, from: TypeId, to: TypeId) -> Option<u32> {
        self.0
            .get(self.position(from, to))
            .filter(|it| (it.from, it.to) == (from, to))
            .map(|relative| relative.offset)
    }

    fn insert_reserved(&mut self, relative: Relative) {
        let position = self.position(relative.from, relative.to);
        self.0.insert_reserved(position, relative);
    }
}

pub(crate) struct Inheritance {
    descendants: Relatives,
    ancestors: Relatives,
}

impl Inheritance {
    pub(super) fn new(heap: &Heap) -> Self {
        Self { descendants: Relatives(Buf::new(heap)), ancestors: Relatives(Buf::new(heap)) }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.descendants.0.is_empty()
    }

    /// The number of pairs of a type and one of its descendants.
    pub(crate) fn len(&self) -> usize {
        self.descendants.0.len()
    }

    #[inline]
    pub(crate) fn descendants(&self, base: TypeId) -> impl Iterator<Item = Relative> {
        self.descendants.of(base)
    }

    /// Those whose ids are above `after`, rising.
    pub(crate) fn descendants_after(
        &self,
        base: TypeId,
        after: TypeId,
    ) -> impl Iterator<Item = Relative> {
        let later = &self.descendants.0[self.descendants.position(base, after + 1)..];
        later.iter().copied().take_while(move |it| it.from == base)
    }

    /// The type itself, then its ancestors.
    pub(crate) fn with_ancestors(&self, child: TypeId) -> impl Iterator<Item = Relative> {
        self.ancestors.family(child)
    }

    pub(crate) fn descends_from(&self, child: TypeId, base: TypeId) -> bool {
        self.descendants.offset(base, child).is_some()
    }

    pub(super) fn forget_types(&mut self, retired: impl Fn(TypeId) -> bool) {
        for relatives in [&mut self.descendants, &mut self.ancestors] {
            relatives.0.retain(|relative| !retired(relative.from) && !retired(relative.to));
        }
    }

    /// The entity's `base`: its component of that type, or else that part of a descendant.
    pub(crate) fn get_as(&self, store: &Store, entity: Entity, base: TypeId) -> Result<*mut u8> {
        let rank = |relative: &Relative| (relative.to != base, store.column(relative.to).rank());
        self.parts_of(store, entity, base)?
            .min_by_key(|(relative, _)| rank(relative))
            .map(|(_, part)| part)
            .ok_or(Error::Absent)
    }

    /// Given the `from` part of one of the entity's components, finds its `to` part.
    pub(crate) fn cast(
        &self,
        store: &Store,
        entity: Entity,
        (value, from): (*const u8, TypeId),
        to: TypeId,
    ) -> Result<*mut u8> {
        store.checked_column(to)?;
        let owners =
            self.parts_of(store, entity, from)?.filter(|(_, part)| part.cast_const() == value);
        let mut found = Err(Error::Absent);
        // Empty types have no address of their own, so several may seem to be the owner.
        for (owner, part) in owners {
            let whole = part.wrapping_sub(owner.offset as usize);
            let target = self.ancestors.family(owner.to).find(|relative| relative.to == to);
            found = found
                .or(target.map(|it| whole.wrapping_add(it.offset as usize)).ok_or(Error::Mismatch));
        }
        found
    }

    fn parts_of(
        &self,
        store: &Store,
        entity: Entity,
        base: TypeId,
    ) -> Result<impl Iterator<Item = (Relative, *mut u8)>> {
        store.checked_column(base)?;
        store.entities().check(entity)?;
        Ok(self.descendants.family(base).filter_map(move |relative| {
            Some((
                relative,
                store.get(entity, relative.to).ok()?.wrapping_add(relative.offset as usize),
            ))
        }))
    }
}

impl Schema {
    pub(crate) fn check_child_type(
        &self,
        store: &Store,
        (from, to): (TypeId, TypeId),
        offset: usize,
        why: &mut Why,
    ) -> Result {
        let relative = Relative { from, to, offset: u32::try_from(offset).unwrap_or(u32::MAX) };
        let (base, child) =
            (store.checked_column(relative.from)?, store.checked_column(relative.to)?);
        let (inner, outer, offset) =
            (base.ops().shape, child.ops().shape, relative.offset as usize);
        let aligned = offset.is_multiple_of(inner.align) && outer.align >= inner.align;
        let (error, problem) =
            if self.inheritance.descendants.family(relative.to).any(|it| it.to == relative.from) {
                (Error::Cycle, "a type cannot be its own ancestor")
            } else if offset.saturating_add(base.data_size()) > outer.size {
                (Error::InvalidArgument, "the base does not fit at that offset")
            } else if inner.size != 0 && !aligned {
                (Error::InvalidArgument, "the base would not be aligned")
            } else if self
                .inheritance
                .descendants
                .offset(relative.from, relative.to)
                .is_some_and(|it| it != relative.offset)
            {
                (Error::Conflict, "it is registered with another offset")
            } else {
                return Ok(());
            };
        let (base, child) =
            (Quoted(self.info(relative.from).label()), Quoted(self.info(relative.to).label()));
        Err(why.because(error, format_args!("{child} as a child of {base}: {problem}")))
    }

    /// The link has been checked. Where two paths lead to one ancestor, the first to be complete stands.
    pub(crate) fn add_child_type(
        &mut self,
        store: &Store,
        (base, child): (TypeId, TypeId),
        offset: usize,
        why: &mut Why,
    ) -> Result {
        let (offset, mut added) = (offset as u32, Buf::new(store.heap()));
        for below in self.inheritance.descendants.family(child) {
            let before = added.len();
            for above in self.inheritance.ancestors.family(base) {
                if self.inheritance.descendants.offset(above.to, below.to).is_none() {
                    let offset = below.offset + offset + above.offset;
                    added.push(Relative { from: above.to, to: below.to, offset })?;
                }
            }
            if self.inheritance.ancestors.of(below.to).count() + added.len() - before
                > MAX_ANCESTORS
            {
                let problem = format_args!("a type has at most {MAX_ANCESTORS} ancestors");
                return Err(why.because(Error::Limit, problem));
            }
        }
        self.inheritance.descendants.0.reserve(added.len())?;
        self.inheritance.ancestors.0.reserve(added.len())?;
        for &relative in added.iter() {
            self.inheritance.descendants.insert_reserved(relative);
            self.inheritance.ancestors.insert_reserved(Relative {
                from: relative.to,
                to: relative.from,
                ..relative
            });
        }
        Ok(())
    }
}
