//! Moving a save's entities into a world that is in use, as new ones.

#![allow(unsafe_code, reason = "it rewrites and moves the raw values of a save")]

use super::LoadHost;
use super::load::{Arrivals, hook_failed};
use super::read::Staged;
use crate::base::{Buf, Error, PAGE, Result, ValueOps, Why, require};
use crate::edit::{Batch, Editor, State};
use crate::store::{Entities, Entity, Layout, TypeId};

/// The world's entities for a save's. A block of the save that has none takes no room for them.
struct Made {
    /// Where each block starts in `entities`.
    starts: Buf<u32>,
    entities: Buf<Entity>,
}

impl Made {
    fn new(editor: &Editor, saved: &Entities) -> Result<Self> {
        let (mut starts, mut entities, mut end) =
            (Buf::new(editor.heap()), Buf::new(editor.heap()), 0);
        for block in 0..saved.block_count() {
            starts.push(end as u32)?;
            end += if saved.alive_in(block).is_empty() { 0 } else { PAGE };
        }
        entities.grow_to(end, || Entity::NULL).map(|()| Self { starts, entities })
    }

    fn position(&self, index: usize) -> usize {
        self.starts[index / PAGE] as usize + index % PAGE
    }

    /// For the living entity of the save at that index.
    fn at(&self, index: usize) -> Entity {
        self.entities[self.position(index)]
    }
}

fn living(saved: &Entities) -> impl Iterator<Item = Entity> {
    let indices = (0..saved.block_count()).flat_map(|block| saved.alive_in(block).indices(block));
    indices.filter_map(|index| saved.at(index))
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
    let arrivals = Arrivals::new(editor, &staged.store, staged.columns.iter().copied())?;
    let saved = staged.store.entities();
    let (mut made, mut batch) =
        (Made::new(editor, saved)?, Batch::new(editor.heap(), saved.len())?);
    editor.heap().set_budget(None);
    let placed = place(editor, staged, &mut batch, &mut made);
    let map = |it: Entity| if saved.is_alive(it) { made.at(it.index()) } else { Entity::NULL };
    let remapped =
        placed.and_then(|()| editor.read_frozen(|state| remap(state, staged, &map, why)));
    remapped.inspect_err(|_| batch.undo(editor, staged.columns.iter().map(|it| it.1)))?;

    for &(column, id) in staged.columns.iter() {
        let mover = mover(editor, id);
        // SAFETY: the column is of that type, and its slots and room were just made.
        unsafe {
            editor
                .store()
                .move_column_in(id, (&mut staged.store, column), mover, |index| made.at(index))
        };
    }
    let in_world = |saved: Entity| made.at(saved.index());
    let announced = arrivals
        .announce(editor, staged.links.iter().map(|link| link.0), in_world)
        .map_err(|it| hook_failed(it, why));
    let told = editor.call_out(|| {
        living(staged.store.entities())
            .try_for_each(|saved| host.on_merged(saved, in_world(saved)))?;
        staged.names.iter().try_for_each(|(name, saved)| host.on_named(name, in_world(*saved)))
    });
    let explanation = format_args!("the save was merged, but the callback failed");
    announced.and(told.map_err(|error| why.because(error, explanation)))
}

fn mover(state: &State, id: TypeId) -> ValueOps {
    // SAFETY: both are the same type's.
    unsafe { state.schema().description(id).mover(*state.column(id).ops()) }
}

/// Creates the entities, with slots held for their components.
fn place(editor: &mut Editor, staged: &Staged, batch: &mut Batch, made: &mut Made) -> Result {
    let Staged { store, columns, links, .. } = staged;
    let (mut ids, mut types) = (Buf::new(editor.heap()), Buf::new(editor.heap()));
    ids.grow_to(store.type_count() + 1, || 0)?;
    types.reserve_total(columns.len())?;
    for &(column, id) in columns.iter() {
        ids[column as usize] = id;
        editor.store().wake(id);
    }
    for index in living(store.entities()).map(Entity::index) {
        types.clear();
        store.types_at(index).for_each(|column| types.push_reserved(ids[column as usize]));
        let position = made.position(index);
        made.entities[position] = batch.hold(editor, &mut types)?;
    }
    for &(column, id) in columns.iter() {
        editor.store().reserve_packed(id, store.column(column).len())?;
        let pages = store.column(column).live_pages().filter(|_| store.has_disabled(column));
        let mut disabled =
            pages.flat_map(|(block, _)| store.disabled_in(column, block).indices(block));
        disabled.try_for_each(|index| editor.store().disable(id, made.at(index).index()))?;
    }
    store
        .deactivated()
        .try_for_each(|index| editor.store().set_active(made.at(index).index(), false))?;
    links.iter().try_for_each(|(child, parent)| {
        editor.store().link(made.at(child.index()), made.at(parent.index()), None)
    })
}

/// Points each described reference at the new entity, or at nothing if the save lacks its own.
fn remap(state: &State, staged: &Staged, map: &impl Fn(Entity) -> Entity, why: &mut Why) -> Result {
    for &(column, id) in staged.columns.iter() {
        let (column, description) = (staged.store.column(column), state.schema().description(id));
        if description.has_entities() && column.layout() != Layout::Tag {
            // SAFETY: built values of the type, which only this call can reach.
            let remap = |index| unsafe { description.remap_entities(column.value(index), map) };
            column
                .live_indices()
                .try_for_each(remap)
                .map_err(|error| remap_failed(state, id, error, why))?;
        }
    }
    Ok(())
}

pub(super) fn remap_failed(state: &State, id: TypeId, error: Error, why: &mut Why) -> Error {
    let (label, has_fields) = (state.label(id), !state.schema().description(id).fields.is_empty());
    let advice = if has_fields { "" } else { ": describe its fields" };
    why.because(error, format_args!("type {label} failed to remap its entities{advice}"))
}
