//! Writing a world, or a subtree, as a scene.

use super::printer::Printer;
use super::template::{COMPONENT_DEPTH, Templates};
use super::write_value::ValuePrinter;
use super::{VERSION, handles};
use crate::base::{Buf, Error, Result, Table, Why, sort_by_key};
use crate::edit::State;
use crate::persist::encode::{Encoder, Purpose, write_failed};
use crate::persist::{Output, lasting_types};
use crate::store::{Entity, Layout, TypeId};

struct Writer<'a> {
    state: &'a State,
    values: ValuePrinter<'a>,
    /// Those that are written, by name.
    types: Buf<TypeId>,
    /// By type id: its position there, or `None` if it is left out.
    positions: Buf<Option<u32>>,
    /// In the order of `types`.
    templates: Templates,
    /// Whether any of them has disabled components.
    has_disabled: bool,
    why: &'a mut Why,
}

pub(in crate::persist) fn save(
    state: &State,
    root: Option<Entity>,
    output: Output,
    why: &mut Why,
) -> Result {
    let heap = state.heap();
    let (mut subtree, mut types, mut positions) =
        (Table::new(heap), Buf::new(heap), Buf::new(heap));
    positions.grow_to(state.type_count() + 1, || None)?;
    let mut list =
        |id: TypeId| match positions[id as usize].is_none() && !state.info(id).is_transient() {
            true => types.push(id).map(|()| positions[id as usize] = Some(0)),
            false => Ok(()),
        };
    match root {
        Some(root) => state.subtree(root).try_for_each(|it| {
            subtree
                .insert(it.0, ())
                .and_then(|()| state.types_at(it.index()).try_for_each(&mut list))
        }),
        None => lasting_types(state).try_for_each(list),
    }?;
    sort_by_key(&mut types, |&id| state.schema().saved_as(id));
    for (position, &id) in types.iter().enumerate() {
        check_type(state, id, why)?;
        positions[id as usize] = Some(position as u32);
    }
    let templates = Templates::new(state, &types)?;
    let has_disabled = types.iter().any(|&id| state.has_disabled(id));
    let values = ValuePrinter {
        out: Printer::new(heap, output)?,
        entities: state.entities(),
        subtree: root.map(|_| &subtree),
    };
    let mut writer = Writer { state, values, types, positions, templates, has_disabled, why };
    writer.scene(root).map_err(|error| match writer.values.out.is_too_large() {
        true => writer.why.because(error, format_args!("the scene is above the limit of 1 GiB")),
        false => error,
    })
}

fn check_type(state: &State, id: TypeId, why: &mut Why) -> Result {
    let (column, description) = (state.column(id), state.schema().description(id));
    let (tree, is_text) = (&description.tree, |name| str::from_utf8(name).is_ok());
    let mut names = tree.nodes.iter().flat_map(|node| tree.members(node)).map(|it| tree.name(it));
    let problem = if description.definition.is_none() && description.serialize.is_some() {
        "has a serializer, which JSON cannot use"
    } else if description.definition.is_none()
        && description.fields.is_empty()
        && column.layout() != Layout::Tag
    {
        "lists no fields, which JSON needs"
    } else if state.info(id).name().is_empty() {
        "has no registered name"
    } else if !description.can_build(*column.ops()) {
        "has no default constructor to load it with"
    } else if !is_text(state.info(id).name()) || !names.all(is_text) {
        "has a name that is not UTF-8"
    } else if tree.is_ambiguous {
        "has two fields with the same name"
    } else {
        return Ok(());
    };
    Err(why.because(
        Error::NotSavable,
        format_args!("type {} is not transient, but {problem}", state.label(id)),
    ))
}

/// Each root by index, followed by its descendants. So siblings are in their order.
fn in_file_order(state: &State) -> impl Iterator<Item = Entity> {
    let entities = state.entities();
    let living =
        (0..entities.block_count()).flat_map(|block| entities.alive_in(block).indices(block));
    let roots =
        living.filter_map(|index| entities.at(index)).filter(|&it| state.parent_of(it).is_none());
    roots.flat_map(|root| state.subtree(root))
}

impl<'a> Writer<'a> {
    fn out(&mut self) -> &mut Printer<'a> {
        &mut self.values.out
    }

    fn scene(&mut self, root: Option<Entity>) -> Result {
        let (state, mut positions) = (self.state, Buf::new(self.state.heap()));
        self.out().open(b'{');
        self.out().key(b"tessera");
        self.out().integer(VERSION.into());
        if root.is_none() {
            self.singletons()?;
        }
        self.out().key(b"entities");
        self.out().open(b'[');
        match root {
            Some(root) => {
                state.subtree(root).try_for_each(|it| self.entity(it, it != root, &mut positions))
            }
            None => in_file_order(state).try_for_each(|it| self.entity(it, true, &mut positions)),
        }?;
        self.out().close(b']');
        if root.is_none() {
            self.orders();
            handles::write(self.out(), state)?;
        }
        self.out().close(b'}');
        self.out().raw(b"\n");
        self.out().send()
    }

    /// Oldest first, which decides the order of their ends.
    fn singletons(&mut self) -> Result {
        let state = self.state;
        let mut singletons =
            state.singletons().filter(|it| !state.info(it.0).is_transient()).peekable();
        if singletons.peek().is_some() {
            self.out().key(b"singletons");
            self.out().open(b'{');
            singletons.try_for_each(|(id, value)| self.member(id, value, None))?;
            self.out().close(b'}');
        }
        Ok(())
    }

    /// `positions` is room for those of its types.
    fn entity(&mut self, entity: Entity, has_parent: bool, positions: &mut Buf<u32>) -> Result {
        let (state, index) = (self.state, entity.index());
        positions.clear();
        state
            .types_at(index)
            .filter_map(|id| self.positions[id as usize])
            .try_for_each(|it| positions.push(it))?;
        sort_by_key(positions, |&position| position);
        self.out().item();
        self.out().raw(b"{\n      \"id\": ");
        self.out().continue_at(COMPONENT_DEPTH - 1);
        self.values.id(entity);
        if let Some(parent) = state.parent_of(entity).filter(|_| has_parent) {
            self.out().key(b"parent");
            self.values.id(parent);
        }
        if state.is_deactivated(index) {
            self.out().key(b"active");
            self.out().raw(b"false");
        }
        let ids = positions.iter().map(|&position| self.types[position as usize]);
        let mut disabled =
            ids.filter(|&id| state.disabled_in(id, entity.block()).has(index)).peekable();
        if self.has_disabled && disabled.peek().is_some() {
            let out = &mut self.values.out;
            out.key(b"disabled");
            out.open(b'[');
            for id in disabled {
                out.item();
                out.name(state.info(id).name());
            }
            out.close(b']');
        }
        self.out().raw(b",\n      \"components\": ");
        self.out().open(b'{');
        for (done, &position) in positions.iter().enumerate() {
            self.component(position as usize, index, done == 0)?;
        }
        self.out().close(b'}');
        self.out().close(b'}');
        self.out().outcome
    }

    /// The entity at `index` has the type at `position`.
    #[allow(unsafe_code)]
    #[inline]
    fn component(&mut self, position: usize, index: usize, is_first: bool) -> Result {
        let (state, id) = (self.state, self.types[position]);
        let value = state.column(id).value(index);
        // SAFETY: a live value of the type, in a frozen world.
        let Some(whole) = (unsafe { state.schema().description(id).value(value) }) else {
            return self.member(id, value, Some(index));
        };
        let mut comma = usize::from(is_first);
        for gap in self.templates.gaps(position) {
            let start = gap.text.0 + std::mem::take(&mut comma);
            self.values.out.start_of(&self.templates.text[start..], gap.text.1 - start);
            self.values.out.continue_at(COMPONENT_DEPTH + gap.depth);
            if gap.depth != 0 {
                // SAFETY: the template has this field of the type there.
                let field = unsafe { whole.inner_at(gap.node, gap.offset, gap.depth) };
                if let Err(error) = self.values.field(field) {
                    return Err(self.failed(id, error));
                }
            }
        }
        Ok(())
    }

    #[cold]
    fn failed(&mut self, id: TypeId, error: Error) -> Error {
        let outcome = self.values.out.outcome;
        outcome.err().unwrap_or_else(|| write_failed(self.state.info(id), error, self.why))
    }

    /// `value` is the type's component at `index`, or else its singleton.
    #[allow(unsafe_code)]
    fn member(&mut self, id: TypeId, value: *const u8, index: Option<usize>) -> Result {
        let state = self.state;
        self.out().key(state.info(id).name());
        // SAFETY: a live value of the type, in a frozen world.
        match unsafe { state.schema().description(id).value(value) } {
            Some(value) => self.values.value(value).map_err(|error| self.failed(id, error)),
            None if state.column(id).layout() == Layout::Tag => {
                self.out().raw(b"{}");
                Ok(())
            }
            None => self.opaque(id, index),
        }
    }

    /// For a type that is known only from a save, which had no fields for it.
    fn opaque(&mut self, id: TypeId, index: Option<usize>) -> Result {
        let mut encoder =
            Encoder::new((self.state.schema(), self.state), id, Purpose::Save, self.why)?;
        let mut bytes = Buf::new(self.state.heap());
        encoder.put_one(&mut bytes, index, self.why)?;
        self.out().raw(b"{\"bytes\": \"");
        for byte in encoder.payload(&bytes) {
            self.out()
                .raw(&[byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
        }
        self.out().raw(b"\"}");
        Ok(())
    }

    /// The packed types that a load would not otherwise give the same order, or take for sorted.
    fn orders(&mut self) {
        let (state, values) = (self.state, &mut self.values);
        let is_plain = |id: TypeId| {
            let (column, packed) = (state.column(id), state.column(id).packed());
            let by_file = in_file_order(state).filter(|it| column.is_live(it.index()));
            !column.is_packed()
                || column.len() == 0
                || !packed.sort_state().0 && by_file.eq(packed.entities().iter().copied())
        };
        let mut listed = self.types.iter().copied().filter(|&id| !is_plain(id)).peekable();
        if listed.peek().is_none() {
            return;
        }
        values.out.key(b"order");
        values.out.open(b'{');
        for id in listed {
            let packed = state.column(id).packed();
            values.out.key(state.info(id).name());
            values.out.open(b'{');
            values.out.key(b"sorted");
            values.out.raw(if packed.sort_state().0 { b"true" } else { b"false" });
            values.out.key(b"entities");
            values.out.open(b'[');
            for &entity in packed.entities().iter() {
                values.out.item();
                values.id(entity);
            }
            values.out.close(b']');
            values.out.close(b'}');
        }
        values.out.close(b'}');
    }
}
