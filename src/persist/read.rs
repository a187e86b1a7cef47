//! Reading a save into a store of its own, with the world untouched. Nothing in the file is trusted.

#![allow(unsafe_code, reason = "it builds values in raw slots")]

use super::decode::{Decoder, Target};
use super::format::{BY_INDEX, LISTED_AND_SORTED, NO_OWNER};
use super::frames::Source;
use super::matching::{SavedType, match_types};
use super::skipped::SkipList;
use super::type_table::TableEntry;
use super::{LoadSettings, SkipKind, extensions};
use crate::base::{Buf, Error, Mask, PAGE, Quoted, Result};
use crate::edit::{MAX_SPAWN_TYPES, State};
use crate::schedule::{FixedClock, Timer};
use crate::store::{Entity, MAX_ENTITIES, Store, TypeId};

/// A system that the saved world ran.
pub(super) struct SavedSystem {
    pub(super) name: Buf<u8>,
    /// Whether the host can add it, given its name.
    pub(super) registered: bool,
    pub(super) paused: bool,
    pub(super) timer: Timer,
}

/// All that a save holds. Its values must be moved on, or destroyed.
pub(super) struct Staged {
    /// For a merge it has only the save's types, so that the world's others cost nothing.
    pub(super) store: Store,
    /// The types that have components, each with its id in `store` and then in the world.
    pub(super) columns: Buf<(TypeId, TypeId)>,
    /// Child and parent, in the order in which to link them.
    pub(super) links: Buf<(Entity, Entity)>,
    /// Nothing for a scene, which leaves the world's alone.
    pub(super) systems: Option<Buf<SavedSystem>>,
    /// A scene's ids that are names. Each ends in a zero byte.
    pub(super) names: Buf<(Buf<u8>, Entity)>,
    pub(super) clock: Option<FixedClock>,
    pub(super) skipped: SkipList,
    /// The skipped types whose values have an order of their own.
    pub(super) listed: Buf<Buf<u8>>,
}

impl Staged {
    pub(super) fn new(state: &State, settings: LoadSettings) -> Result<Self> {
        let (heap, mut store) = (state.heap(), Store::empty(state.heap())?);
        if !settings.merges() {
            store.take_types_of(state)?;
        }
        let (columns, links, names, listed) =
            (Buf::new(heap), Buf::new(heap), Buf::new(heap), Buf::new(heap));
        let skipped = SkipList::new(heap, settings.lists_skipped);
        Ok(Self { store, columns, links, systems: None, names, clock: None, skipped, listed })
    }

    /// Gives one of the world's types its id in `store`. It is called once for each.
    pub(super) fn column_for(
        &mut self,
        state: &State,
        id: TypeId,
        settings: LoadSettings,
    ) -> Result<TypeId> {
        let column = state.column(id);
        if settings.merges() { self.store.add_type(*column.ops(), column.layout()) } else { Ok(id) }
    }

    /// Reads all that follows the table of types.
    pub(super) fn read(
        source: &mut Source,
        table: &[TableEntry],
        state: &State,
        settings: LoadSettings,
    ) -> Result<Self> {
        let (heap, mut staged) = (state.heap(), Self::new(state, settings)?);
        let types = match_types(source, table, state, |id| staged.column_for(state, id, settings))?;
        let read =
            Loader { source, staged: &mut staged, settings, scratch: Buf::new(heap) }.read(&types);
        // SAFETY: the store is then dropped.
        read.inspect_err(|_| unsafe { staged.store.destroy_values() }).map(|()| staged)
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
    is_listed: bool,
    sorted: bool,
}

struct Loader<'a, 'b> {
    source: &'a mut Source<'b>,
    staged: &'a mut Staged,
    settings: LoadSettings,
    scratch: Buf<u8>,
}

impl Loader<'_, '_> {
    fn read(&mut self, types: &[SavedType]) -> Result {
        self.read_entities(types)?;
        self.read_links()?;
        self.read_singletons(types)?;
        for saved in types.iter() {
            if let Some(decoder) = &saved.decoder {
                self.read_components(saved, decoder)?;
                self.list_dropped_fields(decoder)?;
            }
        }
        self.read_systems()?;
        if self.source.version > 1 {
            extensions::read(self.source, self.staged)?;
        }
        self.source.finish()
    }

    fn list_dropped_fields(&mut self, decoder: &Decoder) -> Result {
        let Staged { store, skipped, .. } = &mut *self.staged;
        let is_loaded =
            |it: Target| store.column(it.column).len() != 0 || store.singleton(it.column).is_ok();
        if decoder.dropped.is_empty() || !decoder.target.is_some_and(is_loaded) {
            return Ok(());
        }
        let mut dropped = decoder.dropped.iter();
        dropped.try_for_each(|&(ref field, count)| {
            skipped.add(SkipKind::Field, decoder.name, field, count)
        })
    }

    fn read_systems(&mut self) -> Result {
        let source = &mut *self.source;
        let systems = self.staged.systems.insert(Buf::new(&source.heap));
        for _ in 0..source.number()? {
            let (name, registered, paused) = (source.name()?, source.flag()?, source.flag()?);
            let timer = Timer { elapsed: source.real()?, progress: source.real()? };
            source.ensure(timer.is_valid(), "a system's time is negative or not finite")?;
            if self.settings.merges() {
                self.staged.skipped.add(SkipKind::System, &name, b"", 1)?;
            }
            systems.push(SavedSystem { name, registered, paused, timer })?;
        }
        Ok(())
    }

    /// Gives words to a `Corrupt` that has none.
    fn checked(&mut self, outcome: Result, problem: &str) -> Result {
        self.source.ensure(outcome != Err(Error::Corrupt), problem).and(outcome)
    }

    /// Returns how many there are. A merge makes kinds of its own.
    fn read_kinds(&mut self, types: &[SavedType]) -> Result<usize> {
        let (entities, heap) = (self.staged.store.entities_mut(), &self.source.heap);
        let (mut ids, mut kind) = (Buf::new(heap), Buf::new(heap));
        types.iter().try_for_each(|saved| ids.push(saved.id))?;
        for _ in 0..self.source.number()? {
            kind.clear();
            for _ in 0..self.source.below(MAX_SPAWN_TYPES + 1, "the size of a kind")? {
                let position = self.source.below(types.len(), "a kind's type")?;
                match ids[position] {
                    _ if self.settings.merges() => {}
                    Some(id) => kind.push(id)?,
                    None => kind.push(
                        *ids[position].insert(entities.append_awaited(types[position].name)?),
                    )?,
                }
            }
            entities.append_kind(&kind)?;
        }
        Ok(entities.kind_count())
    }

    fn read_entities(&mut self, types: &[SavedType]) -> Result {
        let first_generation = self.source.number()? as u32;
        self.source.ensure(first_generation != 0, "the first generation is zero")?;
        self.staged.store.entities_mut().set_first_generation(first_generation);
        let kind_count = self.read_kinds(types)?;
        let mut generations = [0; PAGE];
        for _ in 0..self.source.below(MAX_ENTITIES / PAGE + 1, "the number of blocks")? {
            let owner = Some(self.source.number()?).filter(|&owner| owner != NO_OWNER as usize);
            let (adoptable, alive) = (self.source.flag()?, self.source.mask()?);
            if self.source.flag()? {
                self.source.numbers(&mut generations)?;
            } else {
                generations.fill(self.source.number()? as u32);
            }
            let appended = self.staged.store.entities_mut().append_block(
                alive,
                &generations,
                owner,
                adoptable,
            );
            self.checked(appended, "a block of entities contradicts itself")?;
        }
        for kind in 1..kind_count {
            for _ in 0..self.source.number()? {
                let index = self.source.number()?;
                let appended = self.staged.store.entities_mut().append_in_shared_block(kind, index);
                self.checked(
                    appended,
                    "a kind's entities in shared blocks are dead, repeated or too many",
                )?;
            }
        }
        Ok(())
    }

    fn read_links(&mut self) -> Result {
        let store = &mut self.staged.store;
        for _ in 0..self.source.number()? {
            let ends = [self.source.number()?, self.source.number()?];
            let [Some(child), Some(parent)] = ends.map(|index| store.entities().at(index)) else {
                return Err(self.source.damaged("a link has a dead entity"));
            };
            // Parents come first, so a child is new to the forest, which rules out cycles.
            let is_new = store.parent_of(child).or(store.first_child_of(child)).is_none();
            self.source.ensure(is_new && child != parent, "the links do not form a forest")?;
            store.link(child, parent, None)?;
            self.staged.links.push((child, parent))?;
        }
        Ok(())
    }

    /// Skips values that have no target, unless their type is unknown and that is an error.
    fn pass_over(&mut self, saved: &SavedType, decoder: &Decoder, count: usize) -> Result {
        if count != 0 && saved.id.is_none() && !self.settings.skips_unknown() {
            let name = Quoted(decoder.name);
            let explanation = format_args!("the save has type {name}, which is not registered");
            return Err(self.source.why.because(Error::UnknownType, explanation));
        }
        decoder.skip_values(self.source, count)
    }

    fn read_singletons(&mut self, types: &[SavedType]) -> Result {
        let mut seen = Buf::new(&self.source.heap);
        seen.grow_to(types.len(), || false)?;
        for _ in 0..self.source.number()? {
            let position = self.source.below(types.len(), "a singleton's type")?;
            let repeated = std::mem::replace(&mut seen[position], true);
            let Some(decoder) = types[position].decoder.as_ref().filter(|_| !repeated) else {
                return Err(self.source.damaged("a singleton is repeated, or has no encoding"));
            };
            if self.settings.merges() || decoder.target.is_none() {
                self.staged.skipped.add(SkipKind::Singleton, decoder.name, b"", 1)?;
            }
            match decoder.target {
                _ if self.settings.merges() => decoder.skip_values(self.source, 1),
                Some(target) => self.read_singleton(decoder, target),
                None => self.pass_over(&types[position], decoder, 1),
            }?;
        }
        Ok(())
    }

    fn read_singleton(&mut self, decoder: &Decoder, target: Target) -> Result {
        // SAFETY: the target builds values of this type, and the site then has one.
        unsafe {
            let build =
                |site| target.build(site).map_err(|error| decoder.failed(self.source, error));
            let site = self.staged.store.build_singleton(target.column, build)?;
            decoder.take_values(self.source, site, 1, &mut self.scratch)
        }
    }

    fn read_presence(&mut self) -> Result<Presence> {
        let (source, entities) = (&mut *self.source, self.staged.store.entities());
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
        let (is_listed, sorted) = (ordering != BY_INDEX, ordering == LISTED_AND_SORTED);
        Ok(Presence { pages, count, order, is_listed, sorted })
    }

    fn read_components(&mut self, saved: &SavedType, decoder: &Decoder) -> Result {
        let presence = self.read_presence()?;
        if presence.is_listed && decoder.target.is_none() {
            self.staged.listed.push(Buf::from_slice(&self.source.heap, decoder.name)?)?;
        }
        let Some(target) = decoder.target else {
            self.staged.skipped.add(SkipKind::Components, decoder.name, b"", presence.count)?;
            return self.pass_over(saved, decoder, presence.count);
        };
        if presence.count == 0 {
            return Ok(());
        }
        let (Self { source, staged: Staged { store, columns, .. }, scratch, .. }, id) =
            (self, target.column);
        columns.push((id, target.id))?;
        let pages = || presence.pages.iter().map(|page| (page.block, page.live));
        let listed = presence.order.iter().map(|&index| index as usize);
        let order = listed.chain(pages().flat_map(|(block, live)| live.indices(block)));
        // SAFETY: the target builds every value of this type's column, or none.
        unsafe {
            store.fill_column(id, pages(), (order, presence.count, presence.sorted), |column| {
                target.build_all(column).map_err(|error| decoder.failed(source, error))
            })
        }?;
        let mut disabled = presence.pages.iter().flat_map(|page| page.disabled.indices(page.block));
        disabled.try_for_each(|index| store.disable(id, index))?;
        let column = store.column(id);
        // SAFETY: only runs of the values just built are passed.
        let mut take =
            |values, count| unsafe { decoder.take_values(source, values, count, scratch) };
        if column.is_packed() || presence.order.is_empty() {
            column.each_run(take)
        } else {
            presence.order.iter().try_for_each(|&index| take(column.value(index as usize), 1))
        }
    }
}
