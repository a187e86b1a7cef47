//! Entities that one call creates together, and takes back together if it fails.

use super::{Editor, MAX_SPAWN_TYPES, Target};
use crate::base::{Buf, Heap, Result, sort_by_key};
use crate::store::{Entity, Receipt, TypeId};

/// In the order of creation. Nothing else may change the world until they have their components.
pub(crate) struct Batch(Buf<(Entity, Receipt)>);

impl Batch {
    pub(crate) fn new(heap: &Heap, count: usize) -> Result<Self> {
        let mut receipts = Buf::new(heap);
        receipts.reserve_total(count).map(|()| Self(receipts))
    }

    /// Creates one of them, with a slot held for each of `types`, which it may reorder.
    pub(crate) fn hold(&mut self, editor: &mut Editor, types: &mut [TypeId]) -> Result<Entity> {
        if types.len() > MAX_SPAWN_TYPES {
            sort_by_key(types, |&id| editor.column(id).rank());
        }
        let (kind, rest) = types.split_at(types.len().min(MAX_SPAWN_TYPES));
        let vacancy = editor.store().find_vacancy(kind)?;
        let receipt = editor.entities().receipt_for(vacancy);
        let entity = editor.hold(Target::New, kind)?;
        self.0.push_reserved((entity, receipt));
        if rest.is_empty() { Ok(entity) } else { editor.hold(Target::Existing(entity), rest) }
    }

    /// Gives back the handles, which will come again, and the memory of those `types`. Nothing is
    /// built in the slots.
    #[cold]
    pub(crate) fn undo(&self, editor: &mut Editor, types: impl Iterator<Item = TypeId>) {
        let mut store = editor.store();
        for &(entity, _) in self.0.iter() {
            store.unlink(entity);
            store.set_active(entity.index(), true).expect("that takes no memory");
        }
        self.0.iter().rev().for_each(|&(entity, receipt)| store.take_back(entity, receipt));
        types.for_each(|id| store.trim_column(id));
        store.trim_entities();
    }
}
