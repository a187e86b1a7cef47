//! What a save holds and a load leaves out.

use crate::base::{Buf, Heap, Result};

/// The discriminants are the C interface's.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(crate) enum SkipKind {
    Components = 1,
    Singleton,
    Field,
    System,
}

/// Both names end in a zero byte.
pub(crate) struct Skipped {
    pub(crate) kind: SkipKind,
    pub(crate) name: Buf<u8>,
    pub(crate) field: Buf<u8>,
    pub(crate) count: usize,
}

/// Stays empty, and takes no memory, unless the caller asked for it.
pub(super) struct SkipList {
    wanted: bool,
    pub(super) items: Buf<Skipped>,
}

impl SkipList {
    pub(super) fn new(heap: &Heap, wanted: bool) -> Self {
        Self { wanted, items: Buf::new(heap) }
    }

    pub(super) fn add(
        &mut self,
        kind: SkipKind,
        name: &[u8],
        field: &[u8],
        count: usize,
    ) -> Result {
        if !self.wanted || count == 0 {
            return Ok(());
        }
        let heap = self.items.heap();
        let (name, field) = (Buf::terminated(heap, name)?, Buf::terminated(heap, field)?);
        self.items.push(Skipped { kind, name, field, count })
    }
}
