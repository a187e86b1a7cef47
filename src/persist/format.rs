//! The numbers of the save format, which never change.

/// The last four bytes show whether line ends were translated.
pub(super) const MAGIC: [u8; 8] = *b"\x89TSR\r\n\x1a\n";
/// The newest. A world that version 1 can hold is written as that.
pub(super) const VERSION: u32 = 2;

pub(super) const MAX_FRAME: usize = 1 << 16;
pub(super) const LAST_FRAME: u32 = 1 << 31;

// How a type's values are written. The first two have none: they only help to name a kind.
pub(super) const ONLY_NAMED: u8 = 0;
pub(super) const ONLY_SPELLED: u8 = 1;
pub(super) const AS_BYTES: u8 = 2;
pub(super) const AS_FIELDS: u8 = 3;
pub(super) const AS_CUSTOM: u8 = 4;
/// From version 2 on.
pub(super) const AS_TREE: u8 = 5;

pub(super) const NO_OWNER: u32 = u32::MAX;

// The order of a type's values.
pub(super) const BY_INDEX: u8 = 0;
pub(super) const LISTED: u8 = 1;
pub(super) const LISTED_AND_SORTED: u8 = 2;

// The tags of version 2's extensions, which follow the other sections in this order.
pub(super) const END: u8 = 0;
pub(super) const DEACTIVATED: u8 = 1;
pub(super) const RESERVED_INDICES: u8 = 2;
pub(super) const NEXT_GENERATIONS: u8 = 3;
pub(super) const FIXED_CLOCK: u8 = 4;
