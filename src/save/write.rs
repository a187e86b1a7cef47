//! Writing a world: to a save, or only through the checksum.

use super::encode::{Encoder, Purpose};
use super::format::{BY_INDEX, LISTED, LISTED_AND_SORTED, NO_OWNER, ONLY_NAMED, ONLY_SPELLED};
use super::frames::Sink;
use super::{Catalog, Output, SavedSystem};
use crate::entity::{BARE, Entities, KindId, TypeId};
use crate::error::{Error, Result, Why};
use crate::memory::{Buf, PAGE, sort_by_key};
use crate::storage::Storage;
use crate::world::State;

struct Entry<'a> {
    id: TypeId,
    /// There if the type has values to save.
    encoder: Option<Encoder<'a>>,
}

/// A save's types and kinds, settled before a byte is written.
struct Plan<'a> {
    state: &'a State,
    /// In the order of their names, which is the same whatever the order of registration.
    entries: Buf<Entry<'a>>,
    /// A type's position in `entries`, by id.
    positions: Buf<u32>,
    /// Those in use, rising, from `BARE`.
    kinds: Buf<KindId>,
}

impl<'a> Plan<'a> {
    fn new(state: &'a State, catalog: &'a Catalog, why: &mut Why) -> Result<Self> {
        let (heap, entities) = (state.heap(), state.entities());
        let (mut entries, mut positions, mut kinds) =
            (Buf::new(heap), Buf::new(heap), Buf::new(heap));
        let mut listed = Buf::new(heap);
        listed.grow_to(state.contents.storages.len(), || false)?;
        for id in state.lasting_types() {
            let encoder = Encoder::new(state, id, catalog.of(id), Purpose::Save, why)?;
            encoder.check_loadable(why)?;
            entries.push(Entry { id, encoder: Some(encoder) })?;
            listed[id as usize] = true;
        }
        for kind in
            (0..entities.kind_count()).filter(|&it| it == BARE || entities.is_kind_in_use(it))
        {
            kinds.push(kind)?;
            for &id in spawnable_types(state, kind) {
                if !std::mem::replace(&mut listed[id as usize], true) {
                    entries.push(Entry { id, encoder: None })?;
                }
            }
        }
        sort_by_key(&mut entries, |entry| (state.info(entry.id).label(), entry.id));
        positions.grow_to(listed.len(), || 0)?;
        (0..).zip(entries.iter()).for_each(|(position, it)| positions[it.id as usize] = position);
        Ok(Self { state, entries, positions, kinds })
    }

    fn put_types(&self, sink: &mut Sink) -> Result {
        sink.put_number(self.entries.len())?;
        self.entries.iter().try_for_each(|entry| {
            let info = self.state.info(entry.id);
            sink.put_sized(info.label())?;
            match &entry.encoder {
                Some(encoder) => encoder.put_schema(sink),
                None => {
                    sink.put_byte(if info.name().is_empty() { ONLY_SPELLED } else { ONLY_NAMED })
                }
            }
        })
    }

    fn put_entities(&self, sink: &mut Sink) -> Result {
        let (entities, kinds) = (self.state.entities(), &self.kinds[1..]);
        sink.put_numbers(&[entities.first_generation()])?;
        sink.put_number(kinds.len())?;
        let mut types = Buf::new(self.state.heap());
        for &kind in kinds {
            types.assign(spawnable_types(self.state, kind))?;
            types.iter_mut().for_each(|it| *it = self.positions[*it as usize]);
            sort_by_key(&mut types, |&item| item);
            sink.put_number(types.len())?;
            sink.put_numbers(&types)?;
        }
        sink.put_number(entities.block_count())?;
        for block in 0..entities.block_count() {
            let position = |kind| self.kinds.partition_point(|&other| other < kind) as u32;
            sink.put_numbers(&[entities.owner_of(block).map_or(NO_OWNER, position)])?;
            sink.put_byte(entities.is_adoptable(block).into())?;
            put_slots(sink, entities, block)?;
        }
        kinds.iter().try_for_each(|&kind| {
            sink.put_number(entities.strays_of(kind).count())?;
            entities.strays_of(kind).try_for_each(|stray| sink.put_number(stray.index()))
        })
    }

    fn put_all(&mut self, sink: &mut Sink, systems: &[SavedSystem], why: &mut Why) -> Result {
        let state = self.state;
        sink.begin_file(why)?;
        self.put_types(sink)?;
        self.put_entities(sink)?;
        put_links(sink, state)?;
        sink.put_number(state.lasting_singletons().count())?;
        for (id, value) in state.lasting_singletons() {
            let position = self.positions[id as usize] as usize;
            let encoder = self.entries[position].encoder.as_mut().expect("the type has a value");
            sink.put_number(position)?;
            // SAFETY: a live singleton of the encoder's type.
            unsafe { encoder.put_values(sink, value, 1, why) }?;
        }
        for Entry { id, encoder } in self.entries.iter_mut() {
            if let Some(encoder) = encoder {
                put_components(sink, state.storage(*id), encoder, why)?;
            }
        }
        sink.put_number(systems.len())?;
        for system in systems {
            sink.put_sized(&system.name)?;
            sink.put(&[system.registered.into(), system.paused.into()])?;
            sink.put(&system.timer.elapsed.to_le_bytes())?;
            sink.put(&system.timer.progress.to_le_bytes())?;
        }
        sink.finish().map(drop)
    }
}

/// None if one of them is retired, since its name may be another type's by now.
fn spawnable_types(state: &State, kind: KindId) -> &[TypeId] {
    let types = state.entities().types_of_kind(kind);
    if types.iter().all(|&id| state.checked_type(id).is_ok()) { types } else { &[] }
}

fn put_slots(sink: &mut Sink, entities: &Entities, block: usize) -> Result {
    let generations = entities.generations_in(block);
    sink.put_mask(entities.alive_in(block))?;
    sink.put_byte((generations.len() == PAGE).into())?;
    sink.put_numbers(generations)
}

fn put_links(sink: &mut Sink, state: &State) -> Result {
    let links = || state.forest().filter_map(|child| Some([child, state.parent_of(child)?]));
    sink.put_number(links().count())?;
    links().try_for_each(|link| sink.put_numbers(&link.map(|entity| entity.index() as u32)))
}

fn put_components(
    sink: &mut Sink,
    storage: &Storage,
    encoder: &mut Encoder,
    why: &mut Why,
) -> Result {
    sink.put_number(storage.live_pages().count())?;
    for (block, live) in storage.live_pages() {
        let disabled = storage.disabled_in(block);
        sink.put_number(block)?;
        sink.put_mask(live)?;
        sink.put_byte((!disabled.is_empty()).into())?;
        if !disabled.is_empty() {
            sink.put_mask(disabled)?;
        }
    }
    if storage.is_packed() {
        sink.put_byte(if storage.packed.sorted { LISTED_AND_SORTED } else { LISTED })?;
        storage.packed.entities().iter().try_for_each(|entity| sink.put_number(entity.index()))?;
    } else {
        sink.put_byte(BY_INDEX)?;
    }
    // SAFETY: runs of live values of the encoder's type.
    storage
        .each_ordered_run(|values, count| unsafe { encoder.put_values(sink, values, count, why) })
}

/// A type that cannot be saved is refused before anything is written.
pub(crate) fn save(
    state: &State,
    catalog: &Catalog,
    systems: &[SavedSystem],
    output: Output,
    why: &mut Why,
) -> Result {
    state.check_at_rest(why)?;
    let mut plan = Plan::new(state, catalog, why)?;
    let mut sink = Sink::new(state.heap(), output)?;
    plan.put_all(&mut sink, systems, why).map_err(|error| match error {
        Error::Io => {
            why.because(error, format_args!("writing failed after {} bytes", sink.written))
        }
        _ => error,
    })
}

/// Covers entities, links, components and singletons. Each type is hashed alone and the hashes are
/// added, so that neither type ids nor the order of registration matter.
pub(crate) fn checksum(state: &State, catalog: &Catalog, why: &mut Why) -> Result<u64> {
    state.check_at_rest(why)?;
    let mut discard = |_: &[u8]| Ok(());
    let sink = &mut Sink::new(state.heap(), &mut discard)?;
    let entities = state.entities();
    sink.put_number(entities.block_count())?;
    (0..entities.block_count()).try_for_each(|block| put_slots(sink, entities, block))?;
    put_links(sink, state)?;
    let mut sum = sink.finish()?;
    for id in state.lasting_types() {
        let mut encoder = Encoder::new(state, id, catalog.of(id), Purpose::Checksum, why)?;
        encoder.check_skips_padding(why)?;
        sink.put_sized(state.info(id).label())?;
        put_components(sink, state.storage(id), &mut encoder, why)?;
        if let Ok(value) = state.singleton(id) {
            sink.put_byte(1)?;
            // SAFETY: a live singleton of the encoder's type.
            unsafe { encoder.put_values(sink, value, 1, why) }?;
        }
        sum = sum.wrapping_add(sink.finish()?);
    }
    Ok(sum)
}
