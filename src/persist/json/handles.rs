//! A scene's ids, and its record of the slots that no entity has.

use super::document::{Document, Sort, Token};
use super::printer::Printer;
use crate::base::{Buf, Error, Mask, PAGE, Quoted, Result, Table, Why, hash_bytes, sort_by_key};
use crate::edit::State;
use crate::persist::read::Staged;
use crate::schema::{FieldKind, Scalar};
use crate::store::Entity;

/// Writes what the ids do not imply, if there is any.
pub(super) fn write(out: &mut Printer, state: &State) -> Result {
    let entities = state.entities();
    let (heap, first, blocks) = (state.heap(), entities.first_generation(), entities.block_count());
    let (mut free, mut reserved, mut next) =
        (Buf::<[usize; 3]>::new(heap), Buf::new(heap), Buf::new(heap));
    for block in (0..blocks).filter(|&block| entities.generations_in(block) != [first]) {
        let generations = entities.generations_in(block);
        for index in (!entities.alive_in(block)).indices(block) {
            match (free.last_mut(), generations[index % generations.len()] as usize) {
                (_, generation) if generation == first as usize => {}
                (Some([start, count, same]), generation)
                    if *start + *count == index && *same == generation =>
                {
                    *count += 1
                }
                (_, generation) => free.push([index, 1, generation])?,
            }
        }
    }
    entities
        .reserved_ranges()
        .iter()
        .try_for_each(|&(start, end)| reserved.push([start as usize, (end - start) as usize]))?;
    entities
        .next_generations()
        .try_for_each(|(index, generation)| next.push([index as usize, generation as usize]))?;
    sort_by_key(&mut next, |&pair| pair);
    let ends_in_entities = blocks == 0 || !entities.alive_in(blocks - 1).is_empty();
    if first == 1 && ends_in_entities && free.len() + reserved.len() + next.len() == 0 {
        return Ok(());
    }
    out.key(b"handles");
    out.open(b'{');
    for (name, number) in [("firstGeneration", first as usize), ("slots", blocks * PAGE)] {
        out.key(name.as_bytes());
        out.integer(number as i64);
    }
    for (name, rows, width) in [
        ("free", free.as_flattened(), 3),
        ("reserved", reserved.as_flattened(), 2),
        ("next", next.as_flattened(), 2),
    ] {
        if !rows.is_empty() {
            out.key(name.as_bytes());
            out.open(b'[');
            for row in rows.chunks(width) {
                out.item();
                out.row(row);
            }
            out.close(b']');
        }
    }
    out.close(b'}');
    Ok(())
}

enum Id<'a> {
    Handle(Entity),
    Name(&'a [u8]),
}

fn read_id<'a>(
    document: &'a Document,
    token: Token,
    scratch: &'a mut Buf<u8>,
    why: &mut Why,
) -> Result<Id<'a>> {
    match document.sort(token) {
        Sort::Number => Ok(Id::Handle(Entity::new(number(document, token, why)?, 1))),
        Sort::String => {
            let text = document.string(token, scratch, why)?;
            let handle =
                str::from_utf8(text).ok().and_then(|it| Scalar::parse(FieldKind::Entity, it));
            Ok(handle
                .map(|it| Entity(it.bits))
                .filter(|it| it.generation() != 0)
                .map_or(Id::Name(text), Id::Handle))
        }
        _ => Err(document.unexpected(token, "an id", why)),
    }
}

pub(super) fn number(document: &Document, token: Token, why: &mut Why) -> Result<usize> {
    document.expect(token, Sort::Number, why)?;
    let number = Scalar::parse(FieldKind::U32, document.raw(token)).map(|it| it.bits as usize);
    number.ok_or_else(|| {
        document.fail(
            token,
            Error::Mismatch,
            why,
            format_args!("expected a whole number from 0 to {}", u32::MAX),
        )
    })
}

/// The entities of a scene that is being read.
pub(super) struct Ids<'a> {
    document: &'a Document,
    /// The generation of each slot, and who lives there.
    generations: Buf<u32>,
    alive: Buf<Mask>,
    first_generation: u32,
    /// Each ends in a zero byte.
    pub(super) names: Buf<(Buf<u8>, Entity)>,
    by_name: Table<usize>,
    /// In the order of the file.
    pub(super) entities: Buf<Entity>,
}

impl<'a> Ids<'a> {
    /// Gives the staged store an entity for each of `ids`. One that is no handle takes the lowest
    /// free index.
    pub(super) fn read(
        document: &'a Document,
        (ids, section): (impl Iterator<Item = Option<Token>> + Clone, Option<Token>),
        (state, staged): (&State, &mut Staged),
        why: &mut Why,
    ) -> Result<Self> {
        let heap = state.heap();
        let (generations, alive, names, by_name, entities) =
            (Buf::new(heap), Buf::new(heap), Buf::new(heap), Table::new(heap), Buf::new(heap));
        let mut this =
            Self { document, generations, alive, first_generation: 1, names, by_name, entities };
        let keys = ["firstGeneration", "slots", "free", "reserved", "next"];
        let [first, slots, free, reserved, next] =
            section.map_or(Ok([None; 5]), |it| document.members(it, keys, why))?;
        if let Some(token) = first {
            this.first_generation = number(document, token, why)? as u32;
            this.ensure(this.first_generation != 0, token, "a generation starts at 1", why)?;
        }
        slots
            .map_or(Ok(()), |token| this.cover(state, number(document, token, why)?, token, why))?;
        for &[start, count, generation] in this.ranges(state, free, why)?.iter() {
            this.generations[start..start + count].fill(generation as u32);
        }
        let reserved = this.ranges::<2>(state, reserved, why)?;
        ids.clone().try_for_each(|id| this.add_handle(state, id, why))?;
        if this.entities.contains(&Entity::NULL) {
            this.add_others(ids, &reserved, why)?;
        }

        let store = &mut staged.store;
        store.entities_mut().set_first_generation(this.first_generation);
        store.set_index_limit(this.generations.len())?;
        for (&alive, generations) in this.alive.iter().zip(this.generations.as_chunks().0) {
            store.entities_mut().append_block(
                alive,
                generations,
                (!alive.is_empty()).then_some(0),
                false,
            )?;
        }
        reserved.iter().try_for_each(|&[start, count]| store.reserve_indices(start, count))?;
        for token in next.map(|it| document.items(it, why)).transpose()?.into_iter().flatten() {
            let [index, generation] = this.row(token, why)?;
            // It is only about an entity, which may have been taken out by hand.
            match store.entities_mut().set_next_generation(index, generation as u32) {
                Err(Error::Corrupt) => {}
                outcome => outcome?,
            }
        }
        Ok(this)
    }

    fn ensure(&self, condition: bool, token: Token, problem: &str, why: &mut Why) -> Result {
        if condition {
            Ok(())
        } else {
            Err(self.document.fail(token, Error::Mismatch, why, format_args!("{problem}")))
        }
    }

    fn row<const N: usize>(&self, token: Token, why: &mut Why) -> Result<[usize; N]> {
        let (items, mut row) = (self.document.items(token, why)?, [0; N]);
        self.ensure(items.clone().count() == N, token, "this row has the wrong length", why)?;
        items.zip(&mut row).try_for_each(|(item, it)| {
            number(self.document, item, why).map(|number| *it = number)
        })?;
        Ok(row)
    }

    /// Rows that start with an index and a count. They rise, which keeps the work linear.
    fn ranges<const N: usize>(
        &mut self,
        state: &State,
        list: Option<Token>,
        why: &mut Why,
    ) -> Result<Buf<[usize; N]>> {
        let (mut rows, mut end) = (Buf::new(state.heap()), 0);
        for token in list.map(|it| self.document.items(it, why)).transpose()?.into_iter().flatten()
        {
            let row: [usize; N] = self.row(token, why)?;
            self.ensure(row[0] >= end, token, "this range is out of order", why)?;
            end = row[0].saturating_add(row[1]);
            self.cover(state, end, token, why).and_then(|()| rows.push(row))?;
        }
        Ok(rows)
    }

    /// Makes the slots below an `end` that the token has chosen.
    fn cover(&mut self, state: &State, end: usize, token: Token, why: &mut Why) -> Result {
        state.check_index_limit(end).map_err(|error| {
            self.document.fail(
                token,
                error,
                why,
                format_args!("this is past the world's limit on chosen indices"),
            )
        })?;
        self.grow(end)
    }

    #[inline]
    fn grow(&mut self, end: usize) -> Result {
        if end > self.generations.len() {
            self.alive.grow_to(end.div_ceil(PAGE), || Mask::EMPTY)?;
            self.generations.grow_to(self.alive.len() * PAGE, || self.first_generation)?;
        }
        Ok(())
    }

    fn is_taken(&self, index: usize) -> bool {
        self.alive.get(index / PAGE).is_some_and(|mask| mask.has(index))
    }

    pub(super) fn is_alive(&self, entity: Entity) -> bool {
        self.is_taken(entity.index()) && self.generations[entity.index()] == entity.generation()
    }

    fn add_handle(&mut self, state: &State, id: Option<Token>, why: &mut Why) -> Result {
        let mut scratch = Buf::new(state.heap());
        let read = id.map(|token| read_id(self.document, token, &mut scratch, why)).transpose()?;
        let (Some(token), Some(Id::Handle(entity))) = (id, read) else {
            return self.entities.push(Entity::NULL);
        };
        self.cover(state, entity.index().saturating_add(1), token, why)?;
        self.ensure(!self.is_taken(entity.index()), token, "this id is repeated", why)?;
        self.alive[entity.block()].set(entity.index());
        self.generations[entity.index()] = entity.generation();
        self.entities.push(entity)
    }

    fn add_others(
        &mut self,
        ids: impl Iterator<Item = Option<Token>>,
        mut reserved: &[[usize; 2]],
        why: &mut Why,
    ) -> Result {
        let (mut index, mut scratch) = (0, Buf::new(self.document.heap()));
        for (position, id) in ids.enumerate() {
            if self.entities[position] != Entity::NULL {
                continue;
            }
            loop {
                match reserved {
                    [[start, count], rest @ ..] if *start <= index => {
                        (index, reserved) = (index.max(start + count), rest)
                    }
                    _ if self.is_taken(index) || self.generations.get(index) == Some(&0) => {
                        index += 1
                    }
                    _ => break,
                }
            }
            self.grow(index + 1)?;
            self.alive[index / PAGE].set(index);
            self.entities[position] = Entity::new(index, self.generations[index]);
            if let Some(token) = id {
                let name = self.document.string(token, &mut scratch, why)?;
                self.ensure(!name.contains(&0), token, "a name cannot hold a zero byte", why)?;
                self.ensure(self.named(name).is_none(), token, "this id is repeated", why)?;
                self.by_name.insert(hash_bytes(name), self.names.len())?;
                self.names.push((
                    Buf::terminated(self.document.heap(), name)?,
                    self.entities[position],
                ))?;
            }
        }
        Ok(())
    }

    fn named(&self, name: &[u8]) -> Option<Entity> {
        self.by_name
            .find(hash_bytes(name), |&it| self.names[it].0.text() == name)
            .map(|&it| self.names[it].1)
    }

    pub(super) fn find(&self, token: Token, why: &mut Why) -> Result<Option<Entity>> {
        Ok(match read_id(self.document, token, &mut Buf::new(self.document.heap()), why)? {
            Id::Handle(entity) => self.is_alive(entity).then_some(entity),
            Id::Name(name) => self.named(name),
        })
    }

    /// A living entity, or null.
    pub(super) fn resolve(&self, token: Token, why: &mut Why) -> Result<Entity> {
        if self.document.sort(token) == Sort::Null {
            return Ok(Entity::NULL);
        }
        self.find(token, why)?.ok_or_else(|| {
            let id = Quoted(self.document.raw(token).trim_matches('"').as_bytes());
            self.document.fail(
                token,
                Error::Mismatch,
                why,
                format_args!("no entity of the scene has the id {id}"),
            )
        })
    }
}
