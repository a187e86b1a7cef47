//! Loading a save: in place of a world's data, or beside it.

use bitflags::bitflags;

use super::frames::Source;
#[cfg(feature = "json")]
use super::json::{Document, Scene};
use super::merge::merge;
use super::read::Staged;
use super::type_table::{Encoding, TableEntry, read_table};
use super::{Format, Input, SkipKind, Skipped, check_replaceable};
use crate::base::{Buf, Error, Quoted, Result, Why, sort_by_key};
use crate::edit::{Editor, State};
use crate::schedule::{Scheduler, SystemFlags};
use crate::store::{Entity, Flags, Store, TypeId};

bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct LoadFlags: u32 {
        const SKIP_UNKNOWN = 1;
        const MERGE = 2;
    }
}

#[derive(Clone, Copy)]
pub(crate) struct LoadSettings {
    pub(crate) format: Format,
    pub(crate) flags: LoadFlags,
    pub(crate) lists_skipped: bool,
    pub(crate) memory_limit: usize,
}

impl LoadSettings {
    pub(super) fn merges(self) -> bool {
        self.flags.contains(LoadFlags::MERGE)
    }

    pub(super) fn skips_unknown(self) -> bool {
        self.flags.contains(LoadFlags::SKIP_UNKNOWN)
    }
}

/// The caller's part in a load. Each method is foreign code, and each name ends in a zero byte.
pub(crate) trait LoadHost {
    fn register_type(&self, name: &[u8]) -> Result;
    fn knows_system(&self, name: &[u8]) -> bool;
    fn add_system(&self, name: &[u8]) -> Result;
    fn on_skipped(&self, skipped: &Skipped) -> Result;
    fn on_merged(&self, saved: Entity, created: Entity) -> Result;
    fn on_named(&self, name: &[u8], entity: Entity) -> Result;
}

/// The add hooks that a load owes. They are listed beforehand, so that components which hooks add
/// are not announced twice.
pub(super) struct Arrivals(Buf<(Entity, TypeId)>);

impl Arrivals {
    /// `columns` has each type's id in `store`, and then in the world.
    pub(super) fn new(
        state: &State,
        store: &Store,
        columns: impl Iterator<Item = (TypeId, TypeId)>,
    ) -> Result<Self> {
        let mut hooks = Buf::new(state.heap());
        for (column, id) in
            columns.filter(|it| state.column(it.1).flags().contains(Flags::ADD_HOOKS))
        {
            let mut entities =
                store.column(column).live_indices().filter_map(|it| store.entities().at(it));
            entities.try_for_each(|entity| hooks.push((entity, id)))?;
        }
        Ok(Self(hooks))
    }

    /// Runs every add hook, and then tells of every link, whatever the others say. `in_world` maps the
    /// save's entities.
    pub(super) fn announce(
        mut self,
        editor: &mut Editor,
        children: impl Iterator<Item = Entity>,
        in_world: impl Fn(Entity) -> Entity,
    ) -> Result {
        sort_by_key(&mut self.0, |&(entity, id)| (entity.index(), editor.column(id).rank()));
        let announce =
            |&(entity, id): &(Entity, TypeId)| editor.announce_adds(in_world(entity), &[id]);
        let added = self.0.iter().map(announce).fold(Ok(()), Result::and);
        children.map(|child| editor.announce_reparent(in_world(child))).fold(added, Result::and)
    }
}

/// The registered systems that a load will remove and add. Each name ends in a zero byte.
struct SystemChanges {
    removed: Buf<Buf<u8>>,
    added: Buf<Buf<u8>>,
}

struct Load<'a, 'w> {
    world: &'a mut Scheduler<'w>,
    host: &'a dyn LoadHost,
    settings: LoadSettings,
}

/// A failure leaves the world as it was, unless it is a hook's.
pub(crate) fn load(
    world: &mut Scheduler,
    input: Input,
    (host, settings): (&dyn LoadHost, LoadSettings),
    why: &mut Why,
) -> Result {
    check_replaceable(world, why)?;
    let outcome = Load { world, host, settings }.run(input, why);
    // Every step that changes the world has lifted the limit, so it is still set if it was met.
    if world.heap().set_budget(None).is_some()
        && outcome == Err(Error::Limit)
        && why.text().is_empty()
    {
        let limit = settings.memory_limit;
        why.because(
            Error::Limit,
            format_args!("loading would take more than the limit of {limit} bytes"),
        );
    }
    outcome
}

impl Load<'_, '_> {
    #[cfg(not(feature = "json"))]
    fn stage_scene(&mut self, _: Input, why: &mut Why) -> Result<Staged> {
        Err(super::lacks_json(why))
    }

    #[cfg(feature = "json")]
    fn stage_scene(&mut self, input: Input, why: &mut Why) -> Result<Staged> {
        let (heap, settings) = (self.world.heap().clone(), self.settings);
        heap.set_budget(Some(settings.memory_limit));
        let document = self.world.call_out_frozen(|| Document::read(input, &heap, why))?;
        let scene = Scene::outline(&document, why)?;
        scene.type_names().try_for_each(|name| self.offer_type(name, why))?;
        check_replaceable(self.world, why)?;
        self.world.read_frozen(|state| scene.stage(state, settings, why))
    }

    fn stage_save(&mut self, input: Input, why: &mut Why) -> Result<Staged> {
        let (heap, settings) = (self.world.heap().clone(), self.settings);
        let (mut source, table) = self.world.call_out_frozen(|| {
            let mut source = Source::open(input, heap.clone(), why)?;
            heap.set_budget(Some(settings.memory_limit));
            read_table(&mut source).map(|table| (source, table))
        })?;
        self.offer_types(&table, source.why)?;
        self.world.read_frozen(|state| Staged::read(&mut source, &table, state, settings))
    }

    fn run(&mut self, input: Input, why: &mut Why) -> Result {
        let mut staged = match self.settings.format {
            Format::Binary => self.stage_save(input, why),
            Format::Json => self.stage_scene(input, why),
        }?;
        let outcome = match self.settings.merges() {
            true => self
                .tell_skipped(&staged, why)
                .and_then(|()| merge(&mut self.world.editor(), &mut staged, self.host, why)),
            false => self.replace(&mut staged, why),
        };
        // What has not been moved into the world.
        #[allow(unsafe_code)]
        // SAFETY: the store is then dropped.
        self.world.call_out_frozen(|| unsafe { staged.store.destroy_values() });
        outcome
    }

    /// Lets the host register each type that the save names and the world lacks.
    fn offer_types(&mut self, table: &[TableEntry], why: &mut Why) -> Result {
        for TableEntry { name, encoding } in table {
            let is_needed = match encoding {
                Encoding::OnlySpelled => false,
                // It only decides which handles come next, and a merge makes its own.
                Encoding::OnlyNamed => !self.settings.merges(),
                _ => true,
            };
            if is_needed {
                self.offer_type(name, why)?;
            }
        }
        check_replaceable(self.world, why)
    }

    fn offer_type(&mut self, name: &[u8], why: &mut Why) -> Result {
        // The host's types come back to life in the order in which it would register them.
        let is_awake = |id| !self.world.column(id).flags().contains(Flags::DORMANT);
        if self.world.schema().type_named(name).is_some_and(is_awake) {
            return Ok(());
        }
        let given = Buf::terminated(self.world.heap(), name)?;
        let budget = self.world.heap().set_budget(None);
        let registered = self.world.call_out(|| self.host.register_type(&given));
        self.world.heap().set_budget(budget);
        registered.map_err(|error| {
            why.because(error, format_args!("registering type {} failed", Quoted(name)))
        })
    }

    fn tell_skipped(&mut self, staged: &Staged, why: &mut Why) -> Result {
        staged.skipped.items.iter().try_for_each(|item| {
            self.world.call_out_frozen(|| self.host.on_skipped(item)).map_err(|error| {
                why.because(
                    error,
                    format_args!(
                        "the callback refused to skip data of {}",
                        Quoted(item.name.text())
                    ),
                )
            })
        })
    }

    fn replace(&mut self, staged: &mut Staged, why: &mut Why) -> Result {
        let systems = self.plan_systems(staged, why)?;
        self.tell_skipped(staged, why)?;
        let mut editor = self.world.editor();
        let (mut vacant, mut no_references) =
            (Store::empty(editor.heap())?, Buf::new(editor.heap()));
        editor.prepare_replacement(&mut staged.store, &mut vacant, (&no_references, false))?;
        let arrivals = Arrivals::new(&editor, &staged.store, staged.columns.iter().copied())?;
        editor.heap().set_budget(None);
        let removed = editor.announce_replacement();
        editor.replace_data(&mut staged.store, &mut vacant, &mut no_references);
        // The old memory goes before the hooks run.
        drop((std::mem::replace(&mut staged.store, vacant), no_references));
        self.world.wake_systems();
        self.world.restore_clock(staged.clock);
        for name in systems.removed.iter() {
            // If a callback removed it first, no matter.
            let _ = self.world.remove_system(name.text());
        }
        let announced = removed.and(arrivals.announce(
            &mut self.world.editor(),
            staged.links.iter().map(|link| link.0),
            |entity| entity,
        ));
        let announced = announced.map_err(|error| hook_failed(error, why));
        let added = self.add_systems(&systems.added, staged, why);
        let mut names = staged.names.iter();
        let told =
            self.world.call_out(|| names.try_for_each(|(name, it)| self.host.on_named(name, *it)));
        let explanation = format_args!("the scene was loaded, but the callback failed");
        announced.and(added).and(told.map_err(|error| why.because(error, explanation)))
    }

    fn plan_systems(&mut self, staged: &mut Staged, why: &mut Why) -> Result<SystemChanges> {
        let heap = &self.world.heap().clone();
        let (mut removed, mut added, mut saved_names) =
            (Buf::new(heap), Buf::new(heap), Buf::new(heap));
        let Some(systems) = &staged.systems else { return Ok(SystemChanges { removed, added }) };
        for system in systems.iter() {
            saved_names.push(&system.name[..])?;
            if self.world.schedule().find(&system.name).is_ok() {
                continue;
            }
            let name = Buf::terminated(heap, &system.name)?;
            if system.registered && self.world.call_out_frozen(|| self.host.knows_system(&name)) {
                added.push(name)?;
            } else if !system.registered || self.settings.skips_unknown() {
                staged.skipped.add(SkipKind::System, &system.name, b"", 1)?;
            } else {
                let explanation = format_args!(
                    "the save runs system {}, which is not registered",
                    Quoted(&system.name)
                );
                return Err(why.because(Error::UnknownName, explanation));
            }
        }
        sort_by_key(&mut saved_names, |&name| name);
        for present in
            self.world.schedule().systems().filter(|it| it.flags.contains(SystemFlags::REGISTERED))
        {
            if saved_names.binary_search(&present.name()).is_err() {
                removed.push(Buf::terminated(heap, present.name())?)?;
            }
        }
        Ok(SystemChanges { removed, added })
    }

    /// Adds the new systems, and then gives each saved one that the world has its state.
    fn add_systems(&mut self, added: &[Buf<u8>], staged: &Staged, why: &mut Why) -> Result {
        let mut outcome = Ok(());
        for name in added {
            if self.world.schedule().find(name.text()).is_err() {
                outcome = outcome.and(self.world.call_out(|| self.host.add_system(name)).map_err(
                    |error| {
                        why.because(
                            error,
                            format_args!(
                                "the save was loaded, but adding system {} failed",
                                Quoted(name.text())
                            ),
                        )
                    },
                ));
            }
        }
        staged
            .systems
            .iter()
            .flat_map(|all| all.iter())
            .for_each(|it| self.world.set_system_state(&it.name, it.paused, it.timer));
        outcome
    }
}

pub(super) fn hook_failed(error: Error, why: &mut Why) -> Error {
    why.because(error, format_args!("the save was loaded, but a hook failed"))
}
