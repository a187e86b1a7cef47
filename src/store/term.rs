//! One condition of a loop.

use bitflags::bitflags;

use super::{Interest, ReaderId, Store, TypeId};
use crate::base::{Error, Result, require};

pub(crate) const MAX_TERMS: usize = 32;

/// The bits of a term's flags from here up name its reader, once a query or a system has given it one.
const READER_SHIFT: u32 = 16;

bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct TermFlags: u32 {
        const WITHOUT = 1;
        const OPTIONAL = 2;
        const NO_VALUE = 4;
        const INCLUDE_DISABLED = 8;
        const CHANGED = 16;
        const ADDED = 32;
        const INCLUDE_INACTIVE = 64;
    }
}

/// One condition of a loop. With no flags it asks for an enabled component, and its value.
#[derive(Clone, Copy, Default)]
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
    pub(crate) fn are_same(a: &[Self], b: &[Self]) -> bool {
        let is_same = |(a, b): (&Self, &Self)| (a.type_id ^ b.type_id) | (a.flags ^ b.flags) == 0;
        a.len() == b.len() && a.iter().zip(b).rev().all(is_same)
    }

    #[inline(always)]
    pub(crate) fn flags(self) -> TermFlags {
        TermFlags::from_bits_retain(self.flags)
    }

    /// What it asks to have happened to its component, if anything.
    #[inline(always)]
    pub(crate) fn interest(self) -> Option<Interest> {
        let flags = self.flags();
        let interest =
            if flags.contains(TermFlags::ADDED) { Interest::Adds } else { Interest::Changes };
        flags.intersects(TermFlags::CHANGED | TermFlags::ADDED).then_some(interest)
    }

    /// Zero if it has none.
    #[inline(always)]
    pub(crate) fn reader(self) -> ReaderId {
        (self.flags >> READER_SHIFT) as ReaderId
    }

    /// The term that has a reader, if just one has. Else it gives one without.
    #[inline(always)]
    pub(crate) fn only_reader(terms: &[Self]) -> Self {
        let mut readers = terms.iter().filter(|term| term.reader() != 0);
        readers.next().copied().filter(|_| readers.next().is_none()).unwrap_or_default()
    }

    pub(crate) fn with_reader(self, reader: ReaderId) -> Self {
        let flags = self.flags % (1 << READER_SHIFT);
        Self { flags: flags | (u32::from(reader) << READER_SHIFT), ..self }
    }

    /// Checks all but its reader.
    #[inline(always)]
    pub(crate) fn check(self, store: &Store) -> Result {
        let flags = if self.interest().is_some() { self.with_reader(0) } else { self }.flags();
        let roles = flags
            & (TermFlags::WITHOUT | TermFlags::OPTIONAL | TermFlags::CHANGED | TermFlags::ADDED);
        let has_one_role = roles.bits() & roles.bits().wrapping_sub(1) == 0;
        require(TermFlags::all().contains(flags) && has_one_role, Error::InvalidArgument)?;
        self.component().map_or(Ok(()), |id| store.checked_column(id).map(drop))
    }

    #[inline(always)]
    pub(crate) fn is_required(self) -> bool {
        !self.flags().intersects(TermFlags::WITHOUT | TermFlags::OPTIONAL)
    }

    #[inline(always)]
    pub(crate) fn is_optional(self) -> bool {
        self.flags().contains(TermFlags::OPTIONAL)
    }

    #[inline(always)]
    pub(crate) fn has_value(self) -> bool {
        !self.flags().intersects(TermFlags::WITHOUT | TermFlags::NO_VALUE)
    }

    #[inline(always)]
    pub(crate) fn counts_disabled(self) -> bool {
        self.flags().contains(TermFlags::INCLUDE_DISABLED)
    }
}
