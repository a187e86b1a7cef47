//! Copying a subtree into a world, from that world or another.
#![allow(unsafe_code, reason = "it builds values in held slots")]

use super::merge::remap_failed;
use super::transfer::type_in;
use crate::base::{Buf, Error, Result, Table, Why, callback_result, require, sort_by_key};
use crate::edit::{Batch, Editor, State};
use crate::schedule::Simulation;
use crate::store::{Entity, TypeId};

struct Copied {
    original: Entity,
    /// Null until it is created.
    made: Entity,
    /// The position of its parent, unless it is the root.
    parent: Option<u32>,
    is_active: bool,
    /// Where its components end.
    end: usize,
}

#[derive(Clone, Copy)]
struct Component {
    /// The position of its entity.
    owner: u32,
    /// Its type in the source, and then in the world.
    from: TypeId,
    id: TypeId,
    is_enabled: bool,
}

/// A subtree's copy, parents first and siblings in order.
pub(crate) struct Instance {
    entities: Buf<Copied>,
    components: Buf<Component>,
    /// By the handle of an original.
    positions: Table<u32>,
    parent: Option<Entity>,
}

impl Instance {
    /// Copies `root` and its descendants under `parent`, or changes nothing but the world's types.
    /// They are of `source`, which is frozen, or else of this world. No hook has run yet.
    pub(crate) fn new(
        editor: &mut Editor,
        source: Option<&Simulation>,
        (root, parent): (Entity, Option<Entity>),
        why: &mut Why,
    ) -> Result<Self> {
        let heap = editor.heap();
        let mut this = Self {
            entities: Buf::new(heap),
            components: Buf::new(heap),
            positions: Table::new(heap),
            parent,
        };
        this.list(source.map_or(&**editor, |it| it), root)?;
        if let Some(source) = source {
            for component in this.components.iter_mut() {
                component.id = type_in(editor, source, component.from, why)?;
            }
            // Hooks run in this world's order of types.
            for own in this.components.chunk_by_mut(|a, b| a.owner == b.owner) {
                sort_by_key(own, |it| editor.column(it.id).rank());
            }
        }
        for &Component { id, .. } in this.components.iter() {
            if !editor.checked_column(id)?.ops().is_copyable() {
                let explanation = format_args!(
                    "type {} cannot be copied, and is not transient",
                    editor.label(id)
                );
                return Err(why.because(Error::NotCopyable, explanation));
            }
        }
        parent.map_or(Ok(()), |parent| editor.check_changeable(parent))?;
        let mut batch = Batch::new(editor.heap(), this.entities.len())?;
        let placed = this.place(editor, &mut batch);
        let built = placed.and_then(|()| {
            editor.read_frozen(|state| this.build(state, source.map(|it| &**it), why))
        });
        built.inspect_err(|_| batch.undo(editor, this.components.iter().map(|it| it.id)))?;
        for component in this.components.iter() {
            // SAFETY: the value is built in its held slot, and a packed array has room for all.
            unsafe { editor.store().attach_built(component.id, this.owner(component).made) };
        }
        Ok(this)
    }

    pub(crate) fn root(&self) -> Entity {
        self.entities[0].made
    }

    fn owner(&self, component: &Component) -> &Copied {
        &self.entities[component.owner as usize]
    }

    /// The list is complete before anything is created, so a copy may go inside its original.
    fn list(&mut self, source: &State, root: Entity) -> Result {
        source.entities().check(root)?;
        for original in source.subtree(root) {
            let (owner, index) = (self.entities.len() as u32, original.index());
            for from in source.types_at(index).filter(|&id| !source.info(id).is_transient()) {
                let is_enabled = !source.disabled_in(from, original.block()).has(index);
                self.components.push(Component { owner, from, id: from, is_enabled })?;
            }
            let parent =
                source.parent_of(original).and_then(|it| self.positions.get(it.0)).copied();
            let (is_active, end) = (!source.is_deactivated(index), self.components.len());
            self.entities.push(Copied { original, made: Entity::NULL, parent, is_active, end })?;
            self.positions.insert(original.0, owner)?;
        }
        Ok(())
    }

    fn place(&mut self, editor: &mut Editor, batch: &mut Batch) -> Result {
        let (mut types, mut packed, mut start) =
            (Buf::new(editor.heap()), Table::new(editor.heap()), 0);
        for position in 0..self.entities.len() {
            let Copied { parent, is_active, end, .. } = self.entities[position];
            let components = &self.components[std::mem::replace(&mut start, end)..end];
            types.clear();
            components.iter().try_for_each(|it| types.push(it.id))?;
            let made = batch.hold(editor, &mut types)?;
            self.entities[position].made = made;
            for &Component { id, is_enabled, .. } in components {
                if !is_enabled {
                    editor.store().disable(id, made.index())?;
                }
                if editor.column(id).is_packed() {
                    let count = packed.remove(id.into()).unwrap_or(0usize);
                    packed.insert(id.into(), count + 1)?;
                }
            }
            editor.store().set_active(made.index(), is_active)?;
            if let Some(parent) = parent.map(|it| self.entities[it as usize].made).or(self.parent) {
                editor.store().link(made, parent, None)?;
            }
        }
        packed
            .entries()
            .try_for_each(|(id, &count)| editor.store().reserve_packed(id as TypeId, count))
    }

    /// Builds every value in its slot, or none.
    fn build(&self, state: &State, source: Option<&State>, why: &mut Why) -> Result {
        let map = |entity: Entity| match self.positions.get(entity.0) {
            Some(&position) => self.entities[position as usize].made,
            None if source.is_some() => Entity::NULL,
            None => entity,
        };
        let site = |it: &Component| state.column(it.id).building_site(self.owner(it).made.index());
        let mut built = 0;
        let outcome = self.components.iter().try_for_each(|component| {
            let (id, room) = (component.id, site(component));
            let (column, description) = (state.column(id), state.schema().description(id));
            let original =
                source.unwrap_or(state).get(self.owner(component).original, component.from)?;
            let mut failed = |error| {
                why.because(
                    error,
                    format_args!("copying a value of type {} failed", state.label(id)),
                )
            };
            // SAFETY: a live value of the type, and the slot that is held for its copy. Both worlds
            // are frozen, and the callbacks are the type's.
            unsafe {
                if column.data_size() != 0 {
                    column.ops().copy(room, original, 1).map_err(&mut failed)?;
                }
                built += 1;
                if let Some((on_clone, user)) = state.info(id).hooks().on_clone.map(|it| it.parts())
                {
                    // It comes before the remapping, so that it sees the handles that its source has.
                    callback_result(on_clone(state.handle(), room.cast(), original.cast(), user))
                        .map_err(failed)?;
                }
                if description.has_entities() && column.data_size() != 0 {
                    description
                        .remap_entities(room, &map)
                        .map_err(|error| remap_failed(state, id, error, why))?;
                }
            }
            Ok(())
        });
        for component in self.components[..built].iter().rev().filter(|_| outcome.is_err()) {
            // SAFETY: it was built above, and nobody has seen it.
            unsafe { state.column(component.id).ops().destroy(site(component), 1) };
        }
        outcome
    }

    /// Runs every add hook, and then tells of every link, whatever the others say.
    pub(crate) fn announce(&self, editor: &mut Editor, why: &mut Why) -> Result {
        let added = self
            .components
            .iter()
            .map(|it| editor.announce_adds(self.owner(it).made, &[it.id]))
            .fold(Ok(()), Result::and);
        let children =
            self.entities.iter().filter(|it| it.parent.is_some() || self.parent.is_some());
        let told = children.map(|it| editor.announce_reparent(it.made)).fold(added, Result::and);
        require(told.is_ok(), Error::Callback).map_err(|error| {
            why.because(error, format_args!("the copy was made, but a hook failed"))
        })
    }
}
