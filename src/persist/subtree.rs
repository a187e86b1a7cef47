//! Writing a subtree as the save of a world that has nothing else. Its entities keep their handles.

use super::Output;
use super::encode::{Encoder, Purpose};
use super::format::{BY_INDEX, DEACTIVATED, END, LISTED, NO_OWNER, VERSION};
use super::frames::{Put, Sink};
use crate::base::{Buf, Mask, PAGE, Result, Why, sort_by_key};
use crate::edit::State;
use crate::store::{Entities, Entity, TypeId};

/// The indices of some entities, rising.
type Indices = [u32];

pub(super) fn pages(indices: &Indices) -> impl Iterator<Item = (usize, Mask)> {
    indices.chunk_by(|a, b| *a as usize / PAGE == *b as usize / PAGE).map(|page| {
        (
            page[0] as usize / PAGE,
            page.iter().fold(Mask::EMPTY, |mask, &it| mask | Mask::of(it as usize)),
        )
    })
}

/// The types that a subtree's components have, by name, each with the entities that have it.
fn columns(state: &State, indices: &Indices) -> Result<Buf<(TypeId, Buf<u32>)>> {
    let (mut pairs, mut columns) = (Buf::new(state.heap()), Buf::new(state.heap()));
    for &index in indices {
        let mut types = state.types_at(index as usize).filter(|&id| !state.info(id).is_transient());
        types.try_for_each(|id| pairs.push((id, index)))?;
    }
    sort_by_key(&mut pairs, |&pair| pair);
    for column in pairs.chunk_by(|a, b| a.0 == b.0) {
        let mut owners = Buf::new(state.heap());
        column.iter().try_for_each(|pair| owners.push(pair.1))?;
        columns.push((column[0].0, owners))?;
    }
    sort_by_key(&mut columns, |it| state.schema().saved_as(it.0));
    Ok(columns)
}

pub(super) fn save(state: &State, root: Entity, output: Output, why: &mut Why) -> Result {
    let (mut indices, mut encoders) = (Buf::new(state.heap()), Buf::new(state.heap()));
    state.subtree(root).try_for_each(|it| indices.push(it.index() as u32))?;
    sort_by_key(&mut indices, |&index| index);
    let mut columns = columns(state, &indices)?;
    for &(id, _) in columns.iter() {
        let encoder = Encoder::new((state.schema(), state), id, Purpose::Save, why)?;
        encoder.check_loadable(why).and_then(|()| encoders.push(encoder))?;
    }
    let mut deactivated = Buf::from_slice(state.heap(), &indices)?;
    deactivated.retain(|&index| state.is_deactivated(index as usize));
    let is_extended = !deactivated.is_empty() || encoders.iter().any(Encoder::needs_version_2);

    let sink = &mut Sink::new(state.heap(), output)?;
    sink.begin_file(if is_extended { VERSION } else { 1 }, why)?;
    sink.put_number(columns.len())?;
    for ((id, _), encoder) in columns.iter().zip(encoders.iter()) {
        sink.put_sized(state.info(*id).name()).and_then(|()| encoder.put_schema(sink))?;
    }
    put_entities(sink, state.entities(), &indices)?;
    sink.put_number(indices.len() - 1)?;
    for child in state.subtree(root).skip(1) {
        let parent = state.parent_of(child).expect("it is a descendant");
        sink.put_numbers(&[child, parent].map(|it| it.index() as u32))?;
    }
    // No singletons, and after the components no systems.
    sink.put_number(0)?;
    for ((id, owners), encoder) in columns.iter_mut().zip(encoders.iter_mut()) {
        put_presence(sink, state, *id, owners)?;
        encoder.put_some(sink, owners.iter().map(|&index| index as usize), why)?;
    }
    sink.put_number(0)?;
    if !deactivated.is_empty() {
        sink.put_byte(DEACTIVATED)?;
        sink.put_number(deactivated.len()).and_then(|()| sink.put_numbers(&deactivated))?;
    }
    if is_extended {
        sink.put_byte(END)?;
    }
    sink.finish().map(drop)
}

fn put_entities(sink: &mut Sink, entities: &Entities, indices: &Indices) -> Result {
    // Free slots start above every handle of this world, so that after a load a reference to an
    // entity that was left out never comes to name a new one.
    let newest =
        (0..entities.block_count()).filter_map(|it| entities.generations_in(it).iter().max()).max();
    // An old handle that has been brought back hides newer ones.
    let hidden = entities.next_generations().map(|(_, next)| next);
    let unused = hidden.fold(newest.map_or(1, |newest| newest.saturating_add(1)), u32::max);
    sink.put_numbers(&[unused, 0])?;
    let (mut pages, blocks) =
        (pages(indices).peekable(), indices[indices.len() - 1] as usize / PAGE + 1);
    sink.put_number(blocks)?;
    for block in 0..blocks {
        let alive = pages.next_if(|page| page.0 == block).map_or(Mask::EMPTY, |page| page.1);
        sink.put_numbers(&[if alive.is_empty() { NO_OWNER } else { 0 }])?;
        sink.put_byte(0).and_then(|()| sink.put_mask(alive))?;
        let generation = |slot| {
            entities
                .at(block * PAGE + slot)
                .filter(|_| alive.has(slot))
                .map_or(unused, Entity::generation)
        };
        match alive {
            Mask::EMPTY => sink.put_byte(0).and_then(|()| sink.put_numbers(&[unused])),
            _ => sink
                .put_byte(1)
                .and_then(|()| sink.put_numbers(&std::array::from_fn::<_, PAGE, _>(generation))),
        }?;
    }
    Ok(())
}

/// Leaves `owners` in the order in which their values follow.
fn put_presence(sink: &mut Sink, state: &State, id: TypeId, owners: &mut Indices) -> Result {
    sink.put_number(pages(owners).count())?;
    for (block, live) in pages(owners) {
        sink.put_number(block).and_then(|()| sink.put_mask(live))?;
        match state.disabled_in(id, block) & live {
            Mask::EMPTY => sink.put_byte(0),
            disabled => sink.put_byte(1).and_then(|()| sink.put_mask(disabled)),
        }?;
    }
    if !state.column(id).is_packed() {
        return sink.put_byte(BY_INDEX);
    }
    sort_by_key(owners, |&index| state.column(id).value(index as usize));
    sink.put_byte(LISTED).and_then(|()| sink.put_numbers(owners))
}
