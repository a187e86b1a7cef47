//! Moving a save's entities into a world that is in use, as new ones.

#![allow(unsafe_code, reason = "it rewrites and moves the raw values of a save")]

use super::LoadHost;
use super::load::{Arrivals, hook_failed};
use super::read::Staged;
use crate::base::{Buf, Error, PAGE, Result, ValueOps, Why, require, sort_by_key};
use crate::edit::{Editor, MAX_SPAWN_TYPES, State, Target};
use crate::store::{Entities, Entity, Layout, Receipt, TypeId};

/// The world's entities for a save's, with slots held for their components.
struct Placement {
    /// By index in the save.
    made: Buf<Entity>,
    /// In the order of creation.
    receipts: Buf<(Entity, Receipt)>,
}

/// A failure, other than a hook's or the host's, leaves the world as it was.
pub(super) fn merge(
    editor: &mut Editor,
    staged: &mut Staged,
    host: &dyn LoadHost,
    why: &mut Why,
) -> Result {
    for &(_, id) in staged.columns.iter() {
        if !mover(editor, id).is_movable() {
            let explanation =
                format_args!("type {} cannot be moved, which a merge needs", editor.label(id));
            return Err(why.because(Error::Unsupported, explanation));
        }
        require(!editor.column(id).is_order_pinned(), Error::Busy)?;
    }
    let (arrivals, saved) = (Arrivals::new(editor, staged)?, staged.store.entities());
    let mut placement =
        Placement { made: Buf::new(editor.heap()), receipts: Buf::new(editor.heap()) };
    placement.made.grow_to(saved.block_count() * PAGE, || Entity::NULL)?;
    placement.receipts.reserve_total(saved.len())?;
    editor.heap().set_budget(None);
    let placed = placement.fill(editor, staged);
    let map = EntityMap { saved, made: &placement.made };
    let remapped =
        placed.and_then(|()| editor.read_frozen(|state| remap(state, staged, &map, why)));
    remapped.inspect_err(|_| placement.undo(editor, staged))?;

    let made = &placement.made;
    for &(column, id) in staged.columns.iter() {
        let mover = mover(editor, id);
        // SAFETY: the column is of that type, and its slots and room were just made.
        unsafe {
            editor
                .store()
                .move_column_in(id, (&mut staged.store, column), mover, |index| made[index])
        };
    }
    let announced = arrivals
        .announce(editor, &staged.links, |saved| made[saved.index()])
        .map_err(|it| hook_failed(it, why));
    let mut saved = (0..made.len()).filter_map(|index| staged.store.entities().at(index));
    let told =
        editor.call_out(|| saved.try_for_each(|saved| host.on_merged(saved, made[saved.index()])));
    let explanation = format_args!("the save was merged, but the callback failed");
    announced.and(told.map_err(|error| why.because(error, explanation)))
}

fn mover(state: &State, id: TypeId) -> ValueOps {
    // SAFETY: both are the same type's.
    unsafe { state.schema().description(id).mover(*state.column(id).ops()) }
}

impl Placement {
    fn fill(&mut self, editor: &mut Editor, staged: &Staged) -> Result {
        let Staged { store, columns, links, .. } = staged;
        let (mut ids, mut types) = (Buf::new(editor.heap()), Buf::new(editor.heap()));
        ids.grow_to(store.type_count() + 1, || 0)?;
        types.reserve_total(columns.len())?;
        for &(column, id) in columns.iter() {
            ids[column as usize] = id;
            editor.store().wake(id);
        }
        for index in (0..self.made.len()).filter(|&index| store.entities().at(index).is_some()) {
            types.clear();
            store.types_at(index).for_each(|column| types.push_reserved(ids[column as usize]));
            if types.len() > MAX_SPAWN_TYPES {
                sort_by_key(&mut types, |&id| editor.column(id).rank());
            }
            let (kind, rest) = types.split_at(types.len().min(MAX_SPAWN_TYPES));
            let vacancy = editor.store().find_vacancy(kind)?;
            let receipt = editor.entities().receipt_for(vacancy);
            let entity = editor.hold(Target::New, kind)?;
            self.made[index] = entity;
            self.receipts.push_reserved((entity, receipt));
            editor.hold(Target::Existing(entity), rest)?;
        }
        for &(column, id) in columns.iter() {
            editor.store().reserve_packed(id, store.column(column).len())?;
            let pages = store.column(column).live_pages().filter(|_| store.has_disabled(column));
            let mut disabled =
                pages.flat_map(|(block, _)| store.disabled_in(column, block).indices(block));
            disabled.try_for_each(|index| editor.store().disable(id, self.made[index].index()))?;
        }
        store
            .deactivated()
            .try_for_each(|index| editor.store().set_active(self.made[index].index(), false))?;
        links.iter().try_for_each(|(child, parent)| {
            editor.store().link(self.made[child.index()], self.made[parent.index()], None)
        })
    }

    /// Gives back the handles, which will come again, and the memory.
    #[cold]
    fn undo(&self, editor: &mut Editor, staged: &Staged) {
        let mut store = editor.store();
        for &(entity, _) in self.receipts.iter() {
            store.unlink(entity);
            store.set_active(entity.index(), true).expect("that takes no memory");
        }
        self.receipts.iter().rev().for_each(|&(entity, receipt)| store.take_back(entity, receipt));
        staged.columns.iter().for_each(|&(_, id)| store.trim_column(id));
        store.trim_entities();
    }
}

/// A merged save's entities, and the new ones by their index in the save.
struct EntityMap<'a> {
    saved: &'a Entities,
    made: &'a [Entity],
}

impl EntityMap<'_> {
    fn get(&self, saved: Entity) -> Entity {
        if self.saved.is_alive(saved) { self.made[saved.index()] } else { Entity::NULL }
    }
}

/// Points each described reference at the new entity, or at nothing if the save lacks its own.
fn remap(state: &State, staged: &Staged, map: &EntityMap, why: &mut Why) -> Result {
    for &(column, id) in staged.columns.iter() {
        let (column, description) = (staged.store.column(column), state.schema().description(id));
        if description.has_entities() && column.layout() != Layout::Tag {
            // SAFETY: built values of the type, which only this call can reach.
            let remap = |index| unsafe {
                description.remap_entities(column.value(index), &|it| map.get(it))
            };
            column.live_indices().try_for_each(remap).map_err(|error| {
                let label = state.label(id);
                why.because(
                    error,
                    format_args!("type {label} failed to remap its entities: describe its fields"),
                )
            })?;
        }
    }
    Ok(())
}
