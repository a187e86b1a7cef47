//! Writing a world: to a save, or only through the checksum.

use super::encode::{Encoder, Purpose};
use super::format::{
    BY_INDEX, LISTED, LISTED_AND_SORTED, NO_OWNER, ONLY_NAMED, ONLY_SPELLED, VERSION,
};
use super::frames::{Put, Sink};
use super::{Output, check_at_rest, extensions, lasting_types};
use crate::base::{Buf, PAGE, Result, Table, Why, sort_by_key};
use crate::edit::State;
use crate::schedule::{Simulation, SystemFlags};
use crate::store::{Entities, KindId, SavedName, Section, TypeId};

struct Entry<'a> {
    /// A type of the world's, or one that its kinds await.
    id: TypeId,
    name: SavedName<'a>,
    /// There if the type has values to save.
    encoder: Option<Encoder<'a>>,
}

/// A save's types and kinds, chosen before a byte is written.
struct Index<'a> {
    state: &'a State,
    /// In the order of their names, which is the same whatever the order of registration.
    entries: Buf<Entry<'a>>,
    /// A type's position in the save's table, by id.
    positions: Table<u32>,
    /// Those in use, rising.
    kinds: Buf<KindId>,
}

impl<'a> Index<'a> {
    fn new(state: &'a State, why: &mut Why) -> Result<Self> {
        let (heap, entities) = (state.heap(), state.entities());
        let mut index = Self {
            state,
            entries: Buf::new(heap),
            positions: Table::new(heap),
            kinds: Buf::new(heap),
        };
        for id in lasting_types(state) {
            let encoder = Encoder::new((state.schema(), state), id, Purpose::Save, why)?;
            encoder.check_loadable(why)?;
            index.list(id, Some(encoder))?;
        }
        for kind in (0..entities.kind_count()).filter(|&kind| entities.is_kind_in_use(kind)) {
            index.kinds.push(kind)?;
            spawnable_types(state, kind).iter().try_for_each(|&id| index.list(id, None))?;
        }
        sort_by_key(&mut index.entries, |entry| entry.name);
        Ok(index)
    }

    fn list(&mut self, id: TypeId, encoder: Option<Encoder<'a>>) -> Result {
        if self.positions.get(id.into()).is_none() {
            let name = self
                .state
                .entities()
                .awaited(id)
                .unwrap_or_else(|| self.state.schema().saved_as(id));
            self.positions.insert(id.into(), 0)?;
            self.entries.push(Entry { id, name, encoder })?;
        }
        Ok(())
    }

    fn position(&self, id: TypeId) -> u32 {
        *self.positions.get(id.into()).expect("the type is listed")
    }

    /// How often an entry is written. A type without a name is known by the number of entries with
    /// its label before it, so it also stands for those of them that are not in use.
    fn repeats(&self, at: usize) -> usize {
        let name = self.entries[at].name;
        let before =
            self.entries[..at].last().map(|it| it.name).filter(|it| it.label == name.label);
        name.ordinal.map_or(1, |ordinal| {
            ordinal + 1 - before.and_then(|it| it.ordinal).map_or(0, |it| it + 1)
        })
    }

    fn put_types(&mut self, sink: &mut Sink) -> Result {
        sink.put_number((0..self.entries.len()).map(|at| self.repeats(at)).sum())?;
        let mut written = 0;
        for (at, Entry { id, name, encoder }) in self.entries.iter().enumerate() {
            for _ in 0..self.repeats(at) {
                sink.put_sized(name.label)?;
                match encoder {
                    Some(encoder) => encoder.put_schema(sink),
                    None => sink.put_byte(if name.ordinal.is_some() {
                        ONLY_SPELLED
                    } else {
                        ONLY_NAMED
                    }),
                }?;
                *self.positions.get_mut((*id).into()).expect("the type is listed") = written;
                written += 1;
            }
        }
        Ok(())
    }

    fn put_entities(&self, sink: &mut Sink) -> Result {
        let (entities, kinds) = (self.state.entities(), &self.kinds[1..]);
        sink.put_numbers(&[entities.first_generation()])?;
        sink.put_number(kinds.len())?;
        let mut types = Buf::new(self.state.heap());
        for &kind in kinds {
            types.assign(spawnable_types(self.state, kind))?;
            types.iter_mut().for_each(|it| *it = self.position(*it));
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
            sink.put_number(entities.in_shared_blocks(kind).count())?;
            entities.in_shared_blocks(kind).try_for_each(|entity| sink.put_number(entity.index()))
        })
    }

    fn put_all(&mut self, sink: &mut Sink, world: &Simulation, why: &mut Why) -> Result {
        let mut encoders = self.entries.iter().filter_map(|entry| entry.encoder.as_ref());
        let is_extended =
            extensions::tags(world).next().is_some() || encoders.any(Encoder::needs_version_2);
        sink.begin_file(if is_extended { VERSION } else { 1 }, why)?;
        self.put_types(sink)?;
        self.put_entities(sink)?;
        world.save_side_tables(Section::Entities, &mut |bytes| sink.put(bytes))?;
        let singletons =
            || world.singletons().map(|(id, _)| id).filter(|&id| !world.info(id).is_transient());
        sink.put_number(singletons().count())?;
        for id in singletons() {
            sink.put_numbers(&[self.position(id)])?;
            let name = world.schema().saved_as(id);
            let at = self.entries.partition_point(|entry| entry.name < name);
            self.entries[at]
                .encoder
                .as_mut()
                .expect("the type has a value")
                .put_singleton(sink, why)?;
        }
        for Entry { id, encoder, .. } in self.entries.iter_mut() {
            encoder
                .iter_mut()
                .try_for_each(|encoder| put_components(sink, world, *id, encoder, why))?;
        }
        sink.put_number(world.system_count())?;
        for system in world.awake_systems() {
            sink.put_sized(system.name())?;
            sink.put(&[
                system.flags.contains(SystemFlags::REGISTERED).into(),
                system.paused.into(),
            ])?;
            sink.put(&system.timer.elapsed.to_le_bytes())?;
            sink.put(&system.timer.progress.to_le_bytes())?;
        }
        if is_extended {
            extensions::put(sink, world)?;
        }
        sink.finish().map(drop)
    }
}

/// None if one of them is retired, since its name may be another type's by now.
fn spawnable_types(state: &State, kind: KindId) -> &[TypeId] {
    let types = state.entities().types_of_kind(kind);
    let is_retired =
        |&id: &TypeId| state.find_column(id).is_some() && state.checked_column(id).is_err();
    if types.iter().any(is_retired) { &[] } else { types }
}

fn put_slots(sink: &mut Sink, entities: &Entities, block: usize) -> Result {
    let generations = entities.generations_in(block);
    sink.put_mask(entities.alive_in(block))?;
    sink.put_byte((generations.len() == PAGE).into())?;
    sink.put_numbers(generations)
}

fn put_components(
    sink: &mut Sink,
    state: &State,
    id: TypeId,
    encoder: &mut Encoder,
    why: &mut Why,
) -> Result {
    let column = state.column(id);
    sink.put_number(column.live_pages().count())?;
    for (block, live) in column.live_pages() {
        sink.put_number(block)?;
        sink.put_mask(live)?;
        state.save_side_tables(Section::Page(id, block), &mut |bytes| sink.put(bytes))?;
    }
    if column.is_packed() {
        // A load cannot know how an empty array was left, so that must not count.
        let is_sorted = column.len() == 0 || column.packed().sort_state().0;
        sink.put_byte(if is_sorted { LISTED_AND_SORTED } else { LISTED })?;
        column.packed().entities().iter().try_for_each(|entity| sink.put_number(entity.index()))?;
    } else {
        sink.put_byte(BY_INDEX)?;
    }
    encoder.put_components(sink, why)
}

pub(super) fn save(world: &Simulation, output: Output, why: &mut Why) -> Result {
    Index::new(world, why)?.put_all(&mut Sink::new(world.heap(), output)?, world, why)
}

/// Covers entities, links, deactivation, components and singletons. Each type is hashed alone and the hashes are
/// added, so that neither type ids nor the order of registration matter.
pub(crate) fn checksum(state: &State, why: &mut Why) -> Result<u64> {
    check_at_rest(state, why)?;
    let mut discard = |_: &[u8]| Ok(());
    let sink = &mut Sink::new(state.heap(), &mut discard)?;
    let entities = state.entities();
    sink.put_number(entities.block_count())?;
    (0..entities.block_count()).try_for_each(|block| put_slots(sink, entities, block))?;
    state.save_side_tables(Section::Entities, &mut |bytes| sink.put(bytes))?;
    if state.has_inactive() {
        state.save_side_tables(Section::Deactivated, &mut |bytes| sink.put(bytes))?;
    }
    let mut sum = sink.finish()?;
    for id in lasting_types(state) {
        let mut encoder = Encoder::new((state.schema(), state), id, Purpose::Checksum, why)?;
        encoder.check_skips_padding(why)?;
        sink.put_sized(state.info(id).label())?;
        put_components(sink, state, id, &mut encoder, why)?;
        if state.singleton(id).is_ok() {
            sink.put_byte(1)?;
            encoder.put_singleton(sink, why)?;
        }
        sum = sum.wrapping_add(sink.finish()?);
    }
    Ok(sum)
}
