//! Reading a save into an image, with the world untouched. Nothing in the file is trusted.

use super::decode::{Decoder, Target};
use super::format::{BY_INDEX, LISTED_AND_SORTED, NO_OWNER};
use super::frames::Source;
use super::schema::{Encoding, Schema, read_schemas};
use super::skipped::terminated;
use super::table::{SavedType, match_types};
use super::{Catalog, Input, SavedSystem, SkipKind, SkipList};
use crate::entity::{Entities, Entity, MAX_ENTITIES};
use crate::error::{Error, Quoted, Result, Why};
use crate::memory::{Buf, Heap, Mask, PAGE};
use crate::storage::Contents;
use crate::systems::Timer;
use crate::world::{Image, MAX_SPAWN_TYPES, State, World};

#[derive(Clone, Copy)]
pub(crate) struct LoadSettings {
    pub(crate) skips_unknown: bool,
    /// Leaves the singletons out.
    pub(crate) merges: bool,
    pub(crate) lists_skipped: bool,
    pub(crate) memory_limit: usize,
}

impl LoadSettings {
    /// Adds the words to a refusal by the limited heap.
    pub(super) fn explain(self, error: Error, why: &mut Why) -> Error {
        if error != Error::Limit {
            return error;
        }
        let limit = self.memory_limit;
        why.because(error, format_args!("loading would take more than the limit of {limit} bytes"))
    }
}

/// All that a save holds. Its image's values must be moved on, or ended.
pub(crate) struct Staged {
    pub(crate) image: Image,
    /// Child and parent, in the order in which to link them.
    pub(super) links: Buf<(Entity, Entity)>,
    pub(crate) systems: Buf<SavedSystem>,
    pub(crate) skipped: SkipList,
    /// What is left of the limit.
    pub(crate) heap: Heap,
    pub(super) settings: LoadSettings,
}

/// A save that has been read to the end of its table of types.
pub(crate) struct OpenSave<'a> {
    source: Source<'a>,
    schemas: Buf<Schema>,
    settings: LoadSettings,
}

impl<'a> OpenSave<'a> {
    pub(crate) fn new(
        state: &State,
        input: Input<'a>,
        settings: LoadSettings,
        why: &'a mut Why,
    ) -> Result<Self> {
        let heap = state.heap().limited_to(settings.memory_limit)?;
        let mut source = Source::open(input, state.heap(), heap, why)?;
        let schemas = read_schemas(&mut source).map_err(|it| settings.explain(it, source.why))?;
        Ok(Self { source, schemas, settings })
    }

    /// Lets the host register each type that the save names and the world lacks. `register` is
    /// foreign code, and gets a name that ends in a zero byte. The world is not frozen.
    pub(crate) fn offer_types(
        &mut self,
        world: &mut World,
        mut register: impl FnMut(&[u8]) -> Result,
    ) -> Result {
        let Source { heap, why, .. } = &mut self.source;
        for Schema { name, encoding } in self.schemas.iter() {
            let is_needed = match encoding {
                Encoding::OnlySpelled => false,
                // It only decides which handles come next, and a merge makes its own.
                Encoding::OnlyNamed => !self.settings.merges,
                _ => true,
            };
            if is_needed && world.type_named(name).is_none() {
                let given = terminated(heap, name).map_err(|it| self.settings.explain(it, why))?;
                world.call_out(|| register(&given)).map_err(|error| {
                    why.because(error, format_args!("registering type {} failed", Quoted(name)))
                })?;
            }
        }
        if world.is_settled() {
            return Ok(());
        }
        Err(why.because(Error::Busy, format_args!("a component is being built")))
    }

    /// Reads the rest.
    pub(crate) fn stage(self, state: &State, catalog: &Catalog) -> Result<Staged> {
        let Self { mut source, schemas, settings } = self;
        let heap = source.heap.clone();
        let staged = Image::new(&heap).and_then(|image| {
            let (links, systems, scratch) = (Buf::new(&heap), Buf::new(&heap), Buf::new(&heap));
            let skipped = SkipList::new(&heap, settings.lists_skipped);
            let mut staged = Staged { image, links, systems, skipped, heap, settings };
            let types = match_types(&mut source, &schemas, state, catalog)?;
            let read =
                Loader { source: &mut source, staged: &mut staged, scratch }.read(state, &types);
            read.inspect_err(|_| staged.image.end_values()).map(|()| staged)
        });
        staged.map_err(|error| settings.explain(error, source.why))
    }
}

/// The components of one type in one block.
#[derive(Clone, Copy)]
struct SavedPage {
    block: usize,
    live: Mask,
    disabled: Mask,
}

/// Which entities have a type, and the order of their values.
struct Presence {
    pages: Buf<SavedPage>,
    count: usize,
    /// Entity indices; empty if the values are in the order of those.
    order: Buf<u32>,
    sorted: bool,
}

struct Loader<'a, 'b> {
    source: &'a mut Source<'b>,
    staged: &'a mut Staged,
    scratch: Buf<u8>,
}

impl Loader<'_, '_> {
    fn read(&mut self, state: &State, types: &[SavedType]) -> Result {
        let first_generation = self.source.number()? as u32;
        self.source.ensure(first_generation != 0, "the first generation is zero")?;
        let mut twin = state.empty_twin(&self.staged.heap, first_generation)?;
        self.read_entities(&mut twin.contents.entities, types)?;
        self.read_links(&mut twin)?;
        std::mem::swap(&mut self.staged.image.contents, &mut twin.contents);
        drop(twin);
        self.read_singletons(types)?;
        for saved in types.iter() {
            if let Some(decoder) = &saved.decoder {
                self.read_components(saved, decoder)?;
                self.list_dropped_fields(decoder)?;
            }
        }
        self.read_systems()?;
        self.source.finish()
    }

    fn list_dropped_fields(&mut self, decoder: &Decoder) -> Result {
        let Staged { image, skipped, .. } = &mut *self.staged;
        let is_loaded = |target: Target| image.types().any(|id| id == target.id);
        if decoder.dropped.is_empty() || !decoder.target.is_some_and(is_loaded) {
            return Ok(());
        }
        let mut dropped = decoder.dropped.iter();
        dropped.try_for_each(|&(field, count)| {
            skipped.add(SkipKind::Field, decoder.name, field, count)
        })
    }

    fn read_systems(&mut self) -> Result {
        let source = &mut *self.source;
        for _ in 0..source.number()? {
            let (name, registered, paused) = (source.name()?, source.flag()?, source.flag()?);
            let timer = Timer { elapsed: source.real()?, progress: source.real()? };
            source.ensure(timer.is_valid(), "a system's time is negative or not finite")?;
            if self.staged.settings.merges {
                self.staged.skipped.add(SkipKind::System, &name, b"", 1)?;
            }
            self.staged.systems.push(SavedSystem { name, registered, paused, timer })?;
        }
        Ok(())
    }

    /// Gives words to a `Corrupt` that has none.
    fn checked(&mut self, outcome: Result, problem: &str) -> Result {
        self.source.ensure(outcome != Err(Error::Corrupt), problem).and(outcome)
    }

    fn read_entities(&mut self, entities: &mut Entities, types: &[SavedType]) -> Result {
        let mut ids = Buf::new(&self.staged.heap);
        for _ in 0..self.source.number()? {
            let count = self.source.below(MAX_SPAWN_TYPES + 1, "the size of a kind")?;
            ids.clear();
            for _ in 0..count {
                let position = self.source.below(types.len(), "a kind's type")?;
                types[position].id.into_iter().try_for_each(|id| ids.push(id))?;
            }
            entities.append_kind(if ids.len() == count { &ids } else { &[] })?;
        }
        let mut generations = [0; PAGE];
        for _ in 0..self.source.below(MAX_ENTITIES / PAGE + 1, "the number of blocks")? {
            let owner = Some(self.source.number()?).filter(|&owner| owner != NO_OWNER as usize);
            let (adoptable, alive) = (self.source.flag()?, self.source.mask()?);
            if self.source.flag()? {
                self.source.numbers(&mut generations)?;
            } else {
                generations.fill(self.source.number()? as u32);
            }
            let appended = entities.append_block(alive, &generations, owner, adoptable);
            self.checked(appended, "a block of entities contradicts itself")?;
        }
        for kind in 1..entities.kind_count() {
            for _ in 0..self.source.number()? {
                let appended = entities.append_stray(kind, self.source.number()?);
                self.checked(appended, "a kind's strays are dead, repeated or too many")?;
            }
        }
        Ok(())
    }

    fn read_links(&mut self, twin: &mut State) -> Result {
        for _ in 0..self.source.number()? {
            let ends = [self.source.number()?, self.source.number()?];
            let [Some(child), Some(parent)] = ends.map(|index| twin.entities().at(index)) else {
                return Err(self.source.damaged("a link has a dead entity"));
            };
            // Parents come first, so a child is new to the forest, which rules out cycles.
            let is_new = twin.parent_of(child).or(twin.first_child_of(child)).is_none();
            self.source.ensure(is_new && child != parent, "the links do not form a forest")?;
            twin.set_parent(child, parent, Entity::NULL)?;
            self.staged.links.push((child, parent))?;
        }
        Ok(())
    }

    /// Skips values that have no target, unless their type is unknown and that is an error.
    fn pass_over(&mut self, saved: &SavedType, decoder: &Decoder, count: usize) -> Result {
        if count != 0 && saved.id.is_none() && !self.staged.settings.skips_unknown {
            let name = Quoted(decoder.name);
            let explanation = format_args!("the save has type {name}, which is not registered");
            return Err(self.source.why.because(Error::UnknownType, explanation));
        }
        decoder.skip_values(self.source, count)
    }

    fn read_singletons(&mut self, types: &[SavedType]) -> Result {
        let mut seen = Buf::new(&self.staged.heap);
        seen.grow_to(types.len(), || false)?;
        for _ in 0..self.source.number()? {
            let position = self.source.below(types.len(), "a singleton's type")?;
            let repeated = std::mem::replace(&mut seen[position], true);
            let Some(decoder) = types[position].decoder.as_ref().filter(|_| !repeated) else {
                return Err(self.source.damaged("a singleton is repeated, or has no encoding"));
            };
            if self.staged.settings.merges || decoder.target.is_none() {
                self.staged.skipped.add(SkipKind::Singleton, decoder.name, b"", 1)?;
            }
            match decoder.target {
                _ if self.staged.settings.merges => decoder.skip_values(self.source, 1),
                Some(target) => self.read_singleton(decoder, target),
                None => self.pass_over(&types[position], decoder, 1),
            }?;
        }
        Ok(())
    }

    fn read_singleton(&mut self, decoder: &Decoder, target: Target) -> Result {
        let site = self.staged.image.room(target.id, target.ops)?;
        // SAFETY: the room is for this type and is empty, since no singleton is repeated.
        unsafe {
            target.build(site).map_err(|error| decoder.failed(self.source, error))?;
            self.staged.image.own_singleton(target.id, target.ops);
            decoder.take_values(self.source, site, 1, &mut self.scratch)
        }
    }

    fn read_presence(&mut self) -> Result<Presence> {
        let (source, entities) = (&mut *self.source, &self.staged.image.contents.entities);
        let (mut pages, mut count) = (Buf::<SavedPage>::new(&source.heap), 0);
        for _ in 0..source.number()? {
            let block = source.below(entities.block_count(), "a page's block")?;
            source.ensure(
                pages.last().is_none_or(|last| last.block < block),
                "pages are out of order",
            )?;
            let live = source.mask()?;
            let disabled = if source.flag()? { source.mask()? } else { Mask::EMPTY };
            let strange = live & !entities.alive_in(block) | disabled & !live;
            source.ensure(
                !live.is_empty() && strange.is_empty(),
                "a page does not fit its entities",
            )?;
            pages.push(SavedPage { block, live, disabled })?;
            count += live.count();
        }
        let (mut order, ordering) = (Buf::new(&source.heap), source.byte()?);
        source.ensure(ordering <= LISTED_AND_SORTED, "values have an unknown order")?;
        if ordering != BY_INDEX {
            let mut unlisted = Buf::from_slice(&source.heap, &pages)?;
            for _ in 0..count {
                let index = source.number()?;
                let page = unlisted.binary_search_by_key(&(index / PAGE), |page| page.block);
                match page.map(|page| &mut unlisted[page].live) {
                    Ok(live) if live.has(index) => live.unset(index),
                    _ => return Err(source.damaged("an order repeats or invents a component")),
                }
                order.push(index as u32)?;
            }
        }
        Ok(Presence { pages, count, order, sorted: ordering == LISTED_AND_SORTED })
    }

    fn read_components(&mut self, saved: &SavedType, decoder: &Decoder) -> Result {
        let presence = self.read_presence()?;
        let Some(target) = decoder.target else {
            self.staged.skipped.add(SkipKind::Components, decoder.name, b"", presence.count)?;
            return self.pass_over(saved, decoder, presence.count);
        };
        if presence.count == 0 {
            return Ok(());
        }
        let Self { source, staged: Staged { image, .. }, scratch } = self;
        presence.make_slots(&mut image.contents, target)?;
        // SAFETY: the slots were just made, in the storage of this type, which no other entry has.
        unsafe {
            image.build_type(target.id, target.ops, |storage| {
                target.build_all(storage).map_err(|error| decoder.failed(source, error))
            })
        }?;
        let storage = image.contents.storage(target.id);
        // SAFETY: only runs of the values just built are passed.
        let mut take =
            |values, count| unsafe { decoder.take_values(source, values, count, scratch) };
        if storage.is_packed() || presence.order.is_empty() {
            storage.each_ordered_run(take)
        } else {
            presence.order.iter().try_for_each(|&index| take(storage.value(index as usize), 1))
        }
    }
}

impl Presence {
    fn make_slots(&self, contents: &mut Contents, Target { id, .. }: Target) -> Result {
        let indices = |block: usize, mask: Mask| mask.offsets().map(move |it| block * PAGE + it);
        if contents.storage(id).is_packed() {
            contents.storage_mut(id).packed.replace_array(self.count)?;
            contents.storage_mut(id).publish();
            let by_index = self.pages.iter().flat_map(|page| indices(page.block, page.live));
            let listed = self.order.iter().map(|&index| index as usize);
            for index in listed.chain(by_index).take(self.count) {
                let entity = contents.entities.at(index).expect("the page fits its entities");
                contents.append_packed(id, entity)?;
            }
            contents.storage_mut(id).packed.sorted = self.sorted;
        } else {
            self.pages.iter().try_for_each(|page| contents.fill_page(id, page.block, page.live))?;
        }
        let storage = contents.storage_mut(id);
        for index in self.pages.iter().flat_map(|page| indices(page.block, page.disabled)) {
            storage.prepare_disable(index)?;
            storage.set_disabled(index, true);
        }
        Ok(())
    }
}
