//! Reading a scene into a store of its own, with the world untouched.
#![allow(unsafe_code, reason = "it builds values in raw slots")]

use super::VERSION;
use super::document::{Document, Token, is_same};
use super::handles::{Ids, number};
use super::read_value::ValueReader;
use crate::base::{
    Buf, Error, Quoted, Result, Table, Why, callback_result, hash_bytes, sort_by_key,
};
use crate::edit::State;
use crate::persist::decode::Target;
use crate::persist::read::Staged;
use crate::persist::subtree::pages;
use crate::persist::{LoadSettings, SkipKind};
use crate::schema::{MAX_NAME_LEN, Place};
use crate::store::{Column, Entity, Layout, MAX_TYPES, Store};

/// The members of an entity's object, other than its components.
#[derive(Clone, Copy)]
struct Record {
    id: Option<Token>,
    parent: Option<Token>,
    active: Option<Token>,
    disabled: Option<Token>,
}

struct SceneType {
    name: Buf<u8>,
    /// Where it is first named.
    key: Token,
    has_singleton: bool,
    /// The position of each entity that has it, and the value.
    values: Buf<(u32, Token)>,
    order: Option<Token>,
}

/// What a scene holds, and where, whatever the world knows of its types.
pub(in crate::persist) struct Scene<'a> {
    document: &'a Document,
    records: Buf<Record>,
    types: Buf<SceneType>,
    by_name: Table<usize>,
    /// The position of each one's type, and the value.
    singletons: Buf<(usize, Token)>,
    handles: Option<Token>,
    /// The types that were named last, by their first byte plus their length. It saves most searches.
    recent: [usize; 32],
}

impl<'a> Scene<'a> {
    pub(in crate::persist) fn outline(document: &'a Document, why: &mut Why) -> Result<Self> {
        let (heap, scratch) = (document.heap(), &mut Buf::new(document.heap()));
        // The version comes first, since a newer scene may have other keys.
        if let Some(key) = document.keys(0, why)?.find(|&key| document.raw(key) == "\"tessera\"") {
            let version = number(document, key + 1, why)?;
            if version != VERSION as usize {
                let error = if version == 0 { Error::Mismatch } else { Error::NewerVersion };
                return Err(document.fail(
                    key + 1,
                    error,
                    why,
                    format_args!("the scene has format {version}; this library reads {VERSION}"),
                ));
            }
        }
        let [_, singletons, entities, order, handles] =
            document.members(0, ["tessera", "singletons", "entities", "order", "handles"], why)?;
        let entities = entities.ok_or_else(|| {
            document.fail(0, Error::Mismatch, why, format_args!("a scene needs \"entities\""))
        })?;
        let mut scene = Self {
            document,
            records: Buf::new(heap),
            types: Buf::new(heap),
            by_name: Table::new(heap),
            singletons: Buf::new(heap),
            handles,
            recent: [0; 32],
        };
        let keys = |token: Option<Token>, why: &mut Why| {
            token.map(|it| document.keys(it, why)).transpose().map(|it| it.into_iter().flatten())
        };
        for key in keys(singletons, why)? {
            let position = scene.add_type(key, scratch, why)?;
            if std::mem::replace(&mut scene.types[position].has_singleton, true) {
                return Err(document.repeated(key, why));
            }
            scene.singletons.push((position, key + 1))?;
        }
        for (owner, token) in (0..).zip(document.items(entities, why)?) {
            let [id, components, parent, active, disabled] = document.members(
                token,
                ["id", "components", "parent", "active", "disabled"],
                why,
            )?;
            scene.records.push(Record { id, parent, active, disabled })?;
            for key in keys(components, why)? {
                let position = scene.add_type(key, scratch, why)?;
                let values = &mut scene.types[position].values;
                if values.last().is_some_and(|last| last.0 == owner) {
                    return Err(document.repeated(key, why));
                }
                values.push((owner, key + 1))?;
            }
        }
        for key in keys(order, why)? {
            let position = scene.add_type(key, scratch, why)?;
            if scene.types[position].order.replace(key + 1).is_some() {
                return Err(document.repeated(key, why));
            }
        }
        Ok(scene)
    }

    fn position_of(&self, name: &[u8]) -> Option<usize> {
        self.by_name.find(hash_bytes(name), |&it| is_same(&self.types[it].name, name)).copied()
    }

    fn add_type(&mut self, key: Token, scratch: &mut Buf<u8>, why: &mut Why) -> Result<usize> {
        let (name, heap) = (self.document.string(key, scratch, why)?, self.document.heap());
        let slot = name.first().map_or(0, |&it| usize::from(it) + name.len()) % self.recent.len();
        if self.types.get(self.recent[slot]).is_some_and(|it| is_same(&it.name, name)) {
            return Ok(self.recent[slot]);
        }
        if let Some(position) = self.position_of(name) {
            self.recent[slot] = position;
            return Ok(position);
        }
        if name.is_empty() || name.len() > MAX_NAME_LEN || name.contains(&0) {
            return Err(self.document.fail(
                key,
                Error::Mismatch,
                why,
                format_args!("no type can have this name"),
            ));
        }
        if self.types.len() == MAX_TYPES {
            return Err(self.document.fail(
                key,
                Error::Limit,
                why,
                format_args!("this type is past the limit of 65,535"),
            ));
        }
        self.types.push(SceneType {
            name: Buf::from_slice(heap, name)?,
            key,
            has_singleton: false,
            values: Buf::new(heap),
            order: None,
        })?;
        self.by_name.insert(hash_bytes(name), self.types.len() - 1).map(|()| self.types.len() - 1)
    }

    pub(in crate::persist) fn type_names(&self) -> impl Iterator<Item = &[u8]> {
        self.types.iter().map(|it| &it.name[..])
    }

    pub(in crate::persist) fn stage(
        &self,
        state: &State,
        settings: LoadSettings,
        why: &mut Why,
    ) -> Result<Staged> {
        let mut staged = Staged::new(state, settings)?;
        // SAFETY: the store is then dropped.
        self.fill(state, &mut staged, settings, why)
            .inspect_err(|_| unsafe { staged.store.destroy_values() })
            .map(|()| staged)
    }

    fn fill(
        &self,
        state: &State,
        staged: &mut Staged,
        settings: LoadSettings,
        why: &mut Why,
    ) -> Result {
        let (document, heap, mut targets) = (self.document, state.heap(), Buf::new(state.heap()));
        self.types
            .iter()
            .try_for_each(|it| targets.push(self.target(it, (state, staged), settings, why)?))?;
        let id_at = |position: usize| {
            document.read_ahead(|steps| self.records.get(position + steps)?.id);
            self.records[position].id
        };
        let mut ids = Ids::read(
            document,
            ((0..self.records.len()).map(id_at), self.handles),
            (state, staged),
            why,
        )?;
        self.link(&ids, staged, why)?;
        let Staged { store, columns, skipped, .. } = staged;
        let mut reader = ValueReader {
            document,
            ids: &ids,
            name: b"",
            skips_unknown: settings.skips_unknown(),
            skipped,
            unknown: Table::new(heap),
            seen: Buf::new(heap),
            scratch: Buf::new(heap),
            why,
        };
        for &(position, token) in self.singletons.iter() {
            reader.start_type(&self.types[position].name);
            let Some(target) = targets[position].filter(|_| !settings.merges()) else {
                reader.skipped.add(SkipKind::Singleton, reader.name, b"", 1)?;
                continue;
            };
            // SAFETY: the target builds values of this type, and the site then has one.
            unsafe {
                let site = store.build_singleton(target.column, |site| target.build(site));
                let site = site.map_err(|error| reader.build_failed(token, error))?;
                reader.read_whole(token, target, site)?;
            }
        }
        for (saved, target) in
            self.types.iter().zip(targets.iter()).filter(|it| !it.0.values.is_empty())
        {
            reader.start_type(&saved.name);
            match *target {
                Some(target) => {
                    columns.push((target.column, target.id))?;
                    read_components(saved, target, (state, store), &mut reader)
                }
                None => {
                    reader.skipped.add(SkipKind::Components, &saved.name, b"", saved.values.len())
                }
            }?;
        }
        self.read_flags(&ids, &targets, store, why)?;
        staged.names = ids.names.take();
        Ok(())
    }

    /// Nothing if its values are to be skipped.
    fn target<'s>(
        &self,
        saved: &SceneType,
        (state, staged): (&'s State, &mut Staged),
        settings: LoadSettings,
        why: &mut Why,
    ) -> Result<Option<Target<'s>>> {
        let mut refuse = |error, problem| {
            Err(self.document.fail(
                saved.key,
                error,
                why,
                format_args!("type {} {problem}", Quoted(&saved.name)),
            ))
        };
        let has_values = saved.has_singleton || !saved.values.is_empty();
        let id = match state.schema().type_named(&saved.name) {
            Some(id) if has_values && !state.info(id).is_transient() => id,
            None if has_values && !settings.skips_unknown() => {
                return refuse(Error::UnknownType, "is not registered");
            }
            _ => return Ok(None),
        };
        let (ops, description) = (*state.column(id).ops(), state.schema().description(id));
        if description.fields.is_empty() && state.column(id).layout() != Layout::Tag {
            refuse(Error::Mismatch, "lists no fields, which JSON needs")
        } else if description.tree.is_ambiguous {
            refuse(Error::Mismatch, "has two fields with the same name")
        } else if !description.can_build(ops) {
            refuse(Error::Mismatch, "has no default constructor to load it with")
        } else {
            Ok(Some(Target {
                id,
                column: staged.column_for(state, id, settings)?,
                ops,
                description,
                overwritten: false,
            }))
        }
    }

    /// Siblings are in the order of the file, in which a parent may come before or after them.
    fn link(&self, ids: &Ids, staged: &mut Staged, why: &mut Why) -> Result {
        // By entity index plus one. Each leads towards the root of its tree, and is shortened on the way.
        let mut above = Table::<u64>::new(self.document.heap());
        for (record, &child) in self.records.iter().zip(ids.entities.iter()) {
            let Some(token) = record.parent else { continue };
            let Some(parent) = ids.resolve(token, why)?.optional() else { continue };
            let (mut root, own) = (parent.index() as u64 + 1, child.index() as u64 + 1);
            while let Some(&next) = above.get(root) {
                let further = above.get(next).copied().unwrap_or(next);
                *above.get_mut(root).expect("it was just read") = further;
                root = further;
            }
            if root == own {
                return Err(self.document.fail(
                    token,
                    Error::Cycle,
                    why,
                    format_args!("this makes the entity its own ancestor"),
                ));
            }
            above.insert(own, root)?;
            staged.store.link(child, parent, None)?;
            staged.links.push((child, parent))?;
        }
        Ok(())
    }

    fn read_flags(
        &self,
        ids: &Ids,
        targets: &[Option<Target>],
        store: &mut Store,
        why: &mut Why,
    ) -> Result {
        let (document, mut scratch) = (self.document, Buf::new(self.document.heap()));
        for (owner, (record, entity)) in (0..).zip(self.records.iter().zip(ids.entities.iter())) {
            record.active.map_or(Ok(()), |token| {
                store.set_active(entity.index(), document.flag(token, why)?)
            })?;
            for token in
                record.disabled.map(|it| document.items(it, why)).transpose()?.into_iter().flatten()
            {
                let is_owned = |&it: &usize| {
                    self.types[it].values.binary_search_by_key(&owner, |value| value.0).is_ok()
                };
                let Some(position) =
                    self.position_of(document.string(token, &mut scratch, why)?).filter(is_owned)
                else {
                    return Err(document.fail(
                        token,
                        Error::Mismatch,
                        why,
                        format_args!("the entity has no such component"),
                    ));
                };
                targets[position]
                    .map_or(Ok(()), |target| store.disable(target.column, entity.index()))?;
            }
        }
        Ok(())
    }
}

impl<'a> ValueReader<'a> {
    fn start_type(&mut self, name: &'a [u8]) {
        self.name = name;
        self.unknown = Table::new(self.document.heap());
    }

    fn build_failed(&mut self, token: Token, error: Error) -> Error {
        match error {
            Error::Callback => self.document.fail(
                token,
                error,
                self.why,
                format_args!("type {} failed to build a value", Quoted(self.name)),
            ),
            _ => error,
        }
    }

    /// # Safety
    /// `value` is one that the target has built, and that nothing else uses.
    unsafe fn read_whole(&mut self, token: Token, target: Target, value: *mut u8) -> Result {
        // SAFETY: the caller's promise.
        match unsafe { target.description.value(value).map(|it| Place::of(it)) } {
            Some(mut place) => self.read(token, &mut place),
            None => self.document.keys(token, self.why)?.try_for_each(|key| self.pass_over(key)),
        }
    }
}

fn read_components(
    saved: &SceneType,
    target: Target,
    (state, store): (&State, &mut Store),
    reader: &mut ValueReader,
) -> Result {
    let (ids, mut order) = (reader.ids, Buf::new(state.heap()));
    let index_of = |value: &(u32, Token)| ids.entities[value.0 as usize].index();
    saved.values.iter().try_for_each(|value| order.push(index_of(value) as u32))?;
    let mut rising = Buf::from_slice(state.heap(), &order)?;
    sort_by_key(&mut rising, |&index| index);
    let listed = saved.order.filter(|_| store.column(target.column).is_packed());
    let sorted =
        listed.map_or(Ok(false), |token| read_order(token, (&rising, &mut order), reader))?;
    let listed = (order.iter().map(|&index| index as usize), order.len(), sorted);
    // SAFETY: the target builds every value of this type's column, or none.
    unsafe {
        store.fill_column(target.column, pages(&rising), listed, |column| target.build_all(column))
    }
    .map_err(|error| reader.build_failed(saved.key, error))?;
    let column = store.column(target.column);
    for (position, value) in saved.values.iter().enumerate() {
        reader.document.read_ahead(|steps| saved.values.get(position + steps).map(|it| it.1));
        // SAFETY: one of the values that were just built.
        unsafe { reader.read_whole(value.1, target, column.value(index_of(value))) }?;
    }
    if sorted && !is_in_own_order(state, target, column)? {
        store.mark_dirty(target.column)?;
    }
    Ok(())
}

/// Puts the entities that are listed first, and passes over those that an edit has taken out. Says
/// whether that leaves the order a sorted one.
fn read_order(
    token: Token,
    (rising, order): (&[u32], &mut Buf<u32>),
    reader: &mut ValueReader,
) -> Result<bool> {
    let (document, by_file, mut is_placed) =
        (reader.document, order.take(), Buf::new(reader.document.heap()));
    let [sorted, entities] = document.members(token, ["sorted", "entities"], reader.why)?;
    is_placed.grow_to(rising.len(), || false)?;
    let mut place = |index: u32, order: &mut Buf<u32>| match rising.binary_search(&index) {
        Ok(position) if !std::mem::replace(&mut is_placed[position], true) => order.push(index),
        _ => Ok(()),
    };
    for item in entities.map(|it| document.items(it, reader.why)).transpose()?.into_iter().flatten()
    {
        reader
            .ids
            .find(item, reader.why)?
            .map_or(Ok(()), |it: Entity| place(it.index() as u32, order))?;
    }
    let is_complete = order.len() == rising.len();
    by_file.iter().try_for_each(|&index| place(index, order))?;
    Ok(sorted.map_or(Ok(false), |it| document.flag(it, reader.why))? && is_complete)
}

/// An edit may have changed a value that a sorted type's order depends on.
fn is_in_own_order(state: &State, target: Target, column: &Column) -> Result<bool> {
    let Some((less, user)) = state.info(target.id).hooks().less.map(|it| it.parts()) else {
        return Ok(true);
    };
    let (packed, mut is_less) = (column.packed(), false);
    for position in 1..column.len() {
        let (later, earlier) = (packed.slot(position).cast(), packed.slot(position - 1).cast());
        // SAFETY: the type's own comparator and two built values, in a frozen world.
        callback_result(unsafe { less(state.handle(), later, earlier, &mut is_less, user) })?;
        if is_less {
            return Ok(false);
        }
    }
    Ok(true)
}
