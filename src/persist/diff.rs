//! What differs between two worlds, in all that the checksum covers.

mod values;

use std::fmt::Display;

use super::encode::{Encoder, Purpose};
use super::{Snapshot, check_at_rest};
use crate::base::{Buf, Mask, PAGE, Result, Why, sort_by_key};
use crate::edit::State;
use crate::schema::{Scalar, Schema};
use crate::store::{Column, Entity, Store, TypeId};

/// Each text ends in a zero byte.
pub(crate) struct Difference {
    /// Null for a singleton, and for what concerns a type or the world as a whole.
    pub(crate) entity: Entity,
    pub(crate) type_name: Buf<u8>,
    pub(crate) field: Buf<u8>,
    pub(crate) before: Buf<u8>,
    pub(crate) after: Buf<u8>,
}

type Visit<'a> = &'a mut dyn FnMut(&Difference) -> Result;

/// A world's types, with its data or a snapshot's.
type Side<'a> = (&'a Schema, &'a Store);

/// Both worlds are frozen. A type that the checksum refuses is refused before anything is told.
pub(crate) fn diff(worlds: [&State; 2], visit: Visit, why: &mut Why) -> Result {
    worlds.iter().try_for_each(|state| check_at_rest(state, why))?;
    Differ::run(worlds.map(|state| (state.schema(), &**state)), visit, why)
}

/// The same for two snapshots of a world. One that is missing stands for the world as it is.
pub(crate) fn diff_snapshots(
    state: &State,
    snapshots: [Option<&Snapshot>; 2],
    visit: Visit,
    why: &mut Why,
) -> Result {
    check_at_rest(state, why)?;
    let [before, after] = snapshots.map(|it| it.map(|it| it.store(state, why)).transpose());
    let stores = [before?, after?];
    Differ::run(
        [0, 1].map(|at| (state.schema(), stores[at].as_deref().unwrap_or(state))),
        visit,
        why,
    )
}

/// A type that has values on one side.
struct Typed<'a> {
    id: TypeId,
    side: Side<'a>,
    encoder: Encoder<'a>,
}

impl<'a> Typed<'a> {
    /// By label.
    fn all(side @ (schema, store): Side<'a>, why: &mut Why) -> Result<Buf<Self>> {
        let mut all = Buf::new(store.heap());
        for &id in store.by_rank() {
            if (store.column(id).len() != 0 || store.singleton(id).is_ok())
                && !schema.info(id).is_transient()
            {
                let encoder = Encoder::new(side, id, Purpose::Checksum, why)?;
                encoder
                    .check_skips_padding(why)
                    .and_then(|()| all.push(Self { id, side, encoder }))?;
            }
        }
        // Types that share a label are told apart by their keys, which are the same in both worlds.
        sort_by_key(&mut all, |it| {
            (it.label(), schema.info(it.id).provider().map(|it| it.key), it.id)
        });
        Ok(all)
    }

    fn label(&self) -> &'a [u8] {
        self.side.0.info(self.id).label()
    }

    fn column(&self) -> &'a Column {
        self.side.1.column(self.id)
    }

    /// The component at an index, or else the singleton.
    fn value(&self, index: Option<usize>) -> Option<*mut u8> {
        match index {
            Some(index) => self.column().is_live(index).then(|| self.column().value(index)),
            None => self.side.1.singleton(self.id).ok(),
        }
    }
}

struct Differ<'a> {
    stores: [&'a Store; 2],
    /// The one that is being put together.
    next: Difference,
    told: u64,
    /// What the checksum would read of the values at hand.
    bytes: [Buf<u8>; 2],
    visit: Visit<'a>,
    why: &'a mut Why,
}

impl Differ<'_> {
    fn run(sides: [Side; 2], visit: Visit, why: &mut Why) -> Result {
        let (mut before, mut after) = (Typed::all(sides[0], why)?, Typed::all(sides[1], why)?);
        let [type_name, field, old, new, a, b] =
            std::array::from_fn(|_| Buf::new(sides[0].1.heap()));
        let next = Difference { entity: Entity::NULL, type_name, field, before: old, after: new };
        let mut this =
            Differ { stores: sides.map(|side| side.1), next, told: 0, bytes: [a, b], visit, why };
        this.entities()?;
        let (mut before, mut after) = (before.iter_mut().peekable(), after.iter_mut().peekable());
        while let Some(label) =
            before.peek().into_iter().chain(after.peek()).map(|it| it.label()).min()
        {
            this.next.type_name.assign(label)?;
            this.components([
                before.next_if(|it| it.label() == label),
                after.next_if(|it| it.label() == label),
            ])?;
        }
        Ok(())
    }

    /// Tells of `next`, and leaves it without its two values.
    fn tell(&mut self) -> Result {
        let Difference { type_name, field, before, after, .. } = &mut self.next;
        [type_name, field, before, after].into_iter().try_for_each(|text| text.push(0))?;
        (self.visit)(&self.next)?;
        self.told += 1;
        self.next.type_name.pop();
        self.next.field.pop();
        self.next.before.clear();
        self.next.after.clear();
        Ok(())
    }

    /// For the entity at an index, as it was if it lived then.
    fn point_at(&mut self, index: Option<usize>) {
        let living =
            index.and_then(|index| self.stores.iter().find_map(|it| it.entities().at(index)));
        self.next.entity = living.unwrap_or_else(|| {
            Entity::new(index.unwrap_or(0), index.map_or(0, |it| self.generation(0, it)))
        });
    }

    fn generation(&self, side: usize, index: usize) -> u32 {
        let entities = self.stores[side].entities();
        let all = if index / PAGE < entities.block_count() {
            entities.generations_in(index / PAGE)
        } else {
            &[0]
        };
        all[index % all.len()]
    }

    /// Tells of a property unless it is the same on both sides.
    fn compare<T: PartialEq + Display>(
        &mut self,
        index: Option<usize>,
        field: &str,
        [old, new]: [T; 2],
    ) -> Result {
        if old == new {
            return Ok(());
        }
        self.point_at(index);
        self.next.field.assign(field.as_bytes())?;
        self.next.before.print(format_args!("{old}"))?;
        self.next.after.print(format_args!("{new}"))?;
        self.tell()
    }

    fn entities(&mut self) -> Result {
        let (stores, entities) = (self.stores, self.stores.map(Store::entities));
        let blocks = entities.map(|it| it.block_count());
        self.compare(None, "slots", blocks.map(|count| count * PAGE))?;
        for block in 0..blocks[0].max(blocks[1]) {
            let alive = entities.map(|it| it.alive_in(block));
            for index in differing(alive).indices(block) {
                self.compare(Some(index), "alive", alive.map(|it| it.has(index)))?;
            }
            if block < blocks[0].min(blocks[1])
                && entities[0].generations_in(block) != entities[1].generations_in(block)
            {
                for index in (!differing(alive)).indices(block) {
                    let field = if alive[0].has(index) { "generation" } else { "next generation" };
                    self.compare(
                        Some(index),
                        field,
                        [0, 1].map(|side| self.generation(side, index)),
                    )?;
                }
            }
            let both = alive[0] & alive[1];
            for index in
                (both & (stores[0].linked_in(block) | stores[1].linked_in(block))).indices(block)
            {
                let relative = |of: fn(&Store, Entity) -> Option<Entity>| {
                    stores.map(|it| {
                        Scalar::of_entity(of(it, Entity::new(index, 0)).unwrap_or_default())
                    })
                };
                self.compare(Some(index), "parent", relative(Store::parent_of))?;
                self.compare(Some(index), "next sibling", relative(Store::next_sibling_of))?;
            }
            for index in (both & (stores[0].inactive_in(block) | stores[1].inactive_in(block)))
                .indices(block)
            {
                self.compare(Some(index), "active", stores.map(|it| !it.is_deactivated(index)))?;
            }
        }
        Ok(())
    }

    fn components(&mut self, mut types: [Option<&mut Typed>; 2]) -> Result {
        self.value(&mut types, None)?;
        let columns = types.each_ref().map(|it| it.as_ref().map(|it| it.column()));
        let is_in_same_order = match columns {
            [Some(old), Some(new)] => self.orders([old, new])?,
            _ => false,
        };
        let live_in = |block| columns.map(|it| it.map_or(Mask::EMPTY, |it| it.live_in(block)));
        let old_blocks = columns[0].into_iter().flat_map(Column::live_pages).map(|page| page.0);
        let new_blocks = columns[1].into_iter().flat_map(Column::live_pages).map(|page| page.0);
        for block in old_blocks.chain(new_blocks.filter(|&block| live_in(block)[0].is_empty())) {
            let (live, mut suspects) = (live_in(block), differing(live_in(block)));
            if let [Some(old), Some(new)] = &mut types {
                let (both, mut pair) = (live[0] & live[1], [&mut **old, &mut **new]);
                let disabled = pair.each_ref().map(|it| it.side.1.disabled_in(it.id, block));
                for index in (both & differing(disabled)).indices(block) {
                    self.compare(Some(index), "(enabled)", disabled.map(|it| !it.has(index)))?;
                }
                if !is_in_same_order
                    && !self.encode(&mut pair, |encoder, out, why| {
                        encoder.put_page(out, (block, both), why)
                    })?
                {
                    suspects = suspects | both;
                }
            }
            suspects.indices(block).try_for_each(|index| self.value(&mut types, Some(index)))?;
        }
        // Packed arrays of the same entities are faster to read in their own order.
        let entities =
            columns[0].filter(|_| is_in_same_order).map_or(&[][..], |it| it.packed().entities());
        for (start, part) in (0..).step_by(PAGE).zip(entities.chunks(PAGE)) {
            let mut pair =
                types.each_mut().map(|it| it.as_deref_mut().expect("both have the type"));
            if !self.encode(&mut pair, |encoder, out, why| {
                encoder.put_slice(out, start..start + part.len(), why)
            })? {
                part.iter().try_for_each(|entity| self.value(&mut types, Some(entity.index())))?;
            }
        }
        Ok(())
    }

    /// Says whether both are packed, with the same entities in the same order.
    fn orders(&mut self, columns: [&Column; 2]) -> Result<bool> {
        self.compare(None, "(packed)", columns.map(Column::is_packed))?;
        if !columns.iter().all(|it| it.is_packed()) {
            return Ok(false);
        }
        self.compare(
            None,
            "(sorted)",
            columns.map(|it| it.len() == 0 || it.packed().sort_state().0),
        )?;
        let [old, new] = columns.map(|it| &it.packed().entities()[..]);
        if old == new {
            return Ok(true);
        }
        for (position, entity) in old.iter().enumerate().filter(|it| new.get(it.0) != Some(it.1)) {
            if columns[1].is_live(entity.index()) {
                self.compare(
                    Some(entity.index()),
                    "(position)",
                    [position, columns[1].slot(entity.index())],
                )?;
            }
        }
        Ok(false)
    }

    /// Fills `bytes` for both sides, and says whether they are the same.
    fn encode(
        &mut self,
        pair: &mut [&mut Typed; 2],
        put: impl Fn(&mut Encoder, &mut Buf<u8>, &mut Why) -> Result,
    ) -> Result<bool> {
        for (typed, bytes) in pair.iter_mut().zip(&mut self.bytes) {
            bytes.clear();
            put(&mut typed.encoder, bytes, self.why)?;
        }
        Ok(self.bytes[0][..] == self.bytes[1][..])
    }
}

fn differing([a, b]: [Mask; 2]) -> Mask {
    a & !b | b & !a
}
