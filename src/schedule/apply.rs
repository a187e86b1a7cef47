//! A world's command buffers, and carrying out what they have recorded.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::commands::Log;
use super::{Command, Commands, Scheduler, Simulation};
use crate::base::{Error, Heap, Result, Shared, Tracked, require};
use crate::edit::{Editor, MAX_SPAWN_TYPES, State, Target};
use crate::store::{Entity, QueuedType, TypeId};

/// What became of some commands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) applied: u64,
    pub(crate) skipped: u64,
}

pub(super) struct Buffers {
    hosts: Tracked<Commands>,
    /// The one that systems on one thread share. It lives as long as the world.
    systems: Option<Shared<Commands>>,
    made: u64,
    /// Since the world was made.
    total: Tally,
    /// How many threads are recording a value through its type's copy callback.
    recording: AtomicUsize,
}

impl Buffers {
    pub(super) fn new(heap: &Heap) -> Self {
        let (total, recording) = Default::default();
        Self { hosts: Tracked::new(heap), systems: None, made: 0, total, recording }
    }

    pub(super) fn check_idle(&self) -> Result {
        self.hosts.all().iter().try_for_each(|buffer| buffer.len().map(drop))
    }

    #[inline(always)]
    pub(super) fn has_system_commands(&self) -> bool {
        self.systems.as_ref().is_some_and(|commands| commands.is_used() || !commands.is_blank())
    }

    pub(super) fn shrink(&mut self) {
        self.hosts.shrink();
        self.hosts.all().iter().chain(&self.systems).for_each(|buffer| buffer.shrink());
    }
}

/// Only a poisoned world has not let go of its buffers by now.
impl Drop for Buffers {
    fn drop(&mut self) {
        self.hosts.all().iter().for_each(|buffer| buffer.leave_world());
    }
}

/// Carries out a log that no buffer holds any more.
struct Replay<'a> {
    editor: Editor<'a>,
    log: &'a mut Log,
    /// The first failure of a callback other than a hook.
    outcome: Result,
    /// Whether a spawn has had its turn, so that values may hold stand-ins.
    has_spawned: bool,
}

/// Notes a callback's failure, and gives the error that skips the command.
fn skip_after(error: Error, outcome: &mut Result) -> Error {
    *outcome = outcome.and(Err(error));
    Error::Absent
}

impl Replay<'_> {
    #[inline(always)]
    fn type_id(&mut self, of_type: u32) -> Result<TypeId> {
        let found = self.log.values.find_type(&mut self.editor.store(), of_type);
        found.map_err(|error| skip_after(error, &mut self.outcome))?;
        self.log.values.type_id(of_type)
    }

    /// Finds a value's type, and puts the entities that have been spawned in place of their stand-ins.
    #[inline(always)]
    fn prepare_value(&mut self, position: usize) -> Result<TypeId> {
        let id = self.type_id(self.log.values.type_of_value(position))?;
        if self.has_spawned && self.editor.schema().description(id).has_entities() {
            self.resolve_stand_ins(position, id);
        }
        Ok(id)
    }

    #[allow(unsafe_code)]
    fn resolve_stand_ins(&mut self, position: usize, id: TypeId) {
        let log = &*self.log;
        let Some(value) =
            log.values.value(position).filter(|_| self.editor.column(id).data_size() != 0)
        else {
            return;
        };
        // A type whose handles cannot be found is still added: it may well hold no stand-in.
        let _ = self.editor.read_frozen(|state| {
            // SAFETY: a built value of that type, which only the log has.
            unsafe {
                state.schema().description(id).remap_entities(value, &|it| log.resolve_stored(it))
            }
        });
    }

    /// Gives an entity's component the value at `position`, or says `Done` if it has none.
    fn assign(&mut self, entity: Entity, position: usize) -> Result {
        let id = self.type_id(self.log.values.type_of_value(position))?;
        require(self.editor.column(id).get(entity).is_some(), Error::Done)?;
        self.prepare_value(position)?;
        let assigned = self.log.values.assign(&mut self.editor.store(), position, entity);
        let assigned = assigned.map_err(|error| skip_after(error, &mut self.outcome));
        let outcome = assigned.and_then(|()| self.editor.note_assignment(entity, id));
        self.editor.call_out(|| self.log.values.destroy(position..position + 1));
        outcome
    }

    /// Moves the values from `first` on into the world. `types` is room for their types.
    #[inline(always)]
    fn insert(&mut self, target: Target, first: usize, types: &mut [TypeId]) -> Result<Entity> {
        for (offset, id) in types.iter_mut().enumerate() {
            *id = self.prepare_value(first + offset)?;
        }
        let Self { editor, log, outcome, .. } = self;
        if editor.can_insert_bytes(types) {
            let inserted =
                editor.insert_bytes(target, types, |offset| log.values.original(first + offset));
            return inserted.map(|(entity, _)| entity);
        }
        let inserted = editor.insert(target, (types, false), |editor, offset, site| {
            let moved = log.values.move_into(&mut editor.store(), first + offset, site);
            moved.map_err(|error| skip_after(error, outcome))
        });
        inserted.map(|(entity, _)| entity)
    }

    fn carry_out(&mut self, position: usize, room: &mut [TypeId]) -> Result {
        let (first, types, inserted) = match self.log.commands[position] {
            Command::Spawn { first, count, .. } => {
                let types = &mut room[..count as usize];
                let inserted = self.insert(Target::New, first as usize, types);
                self.log.commands[position] =
                    Command::Spawn { first, count, made: inserted.unwrap_or_default() };
                self.has_spawned = true;
                (first as usize, types, inserted)
            }
            Command::Add { entity, first, replaces } => {
                let (entity, types) = (self.log.resolve(entity), &mut room[..1]);
                if replaces
                    && let outcome = self.assign(entity, first as usize)
                    && outcome != Err(Error::Done)
                {
                    return outcome;
                }
                let inserted = self.insert(Target::Existing(entity), first as usize, types);
                (first as usize, types, inserted)
            }
            Command::Destroy(entity) => return self.editor.destroy(self.log.resolve(entity)),
            Command::Remove { entity, of_type } => {
                let id = self.type_id(of_type)?;
                return self.editor.remove(self.log.resolve(entity), id, true);
            }
            Command::SetEnabled { entity, of_type, enabled } => {
                let id = self.type_id(of_type)?;
                return self.editor.store().set_enabled(self.log.resolve(entity), id, enabled);
            }
            Command::SetActive { entity, active } => {
                return self.editor.set_active(self.log.resolve(entity), active);
            }
            Command::SetParent { child, parent } => {
                let (child, parent) = (self.log.resolve(child), self.log.resolve(parent));
                return self.editor.set_parent(child, parent.optional(), None);
            }
        };
        let outcome = inserted.and_then(|entity| self.editor.announce_adds(entity, types));
        self.editor.call_out(|| self.log.values.destroy(first..first + types.len()));
        outcome
    }

    /// A refusal skips one command. So does a lack of memory, which is also reported.
    fn run(mut self) -> (Tally, Result) {
        let mut tally = Tally::default();
        let mut room = [0; MAX_SPAWN_TYPES];
        for position in 0..self.log.commands.len() {
            let outcome = self.carry_out(position, &mut room);
            match outcome {
                Ok(()) | Err(Error::Callback) => tally.applied += 1,
                Err(_) => tally.skipped += 1,
            }
            if let Err(Error::Callback | Error::OutOfMemory | Error::Limit) = outcome {
                self.outcome = self.outcome.and(outcome);
            }
        }
        (tally, self.outcome)
    }
}

impl Simulation {
    pub(super) fn make_buffer(&mut self, is_hosts: bool) -> Result<Shared<Commands>> {
        let made = Shared::new(self.heap(), Commands::new(self, self.buffers.made + 1, is_hosts))?;
        self.buffers.made += 1;
        Ok(made)
    }

    /// A buffer for the host, which the world keeps track of for as long as both exist.
    pub(crate) fn new_commands(&mut self) -> Result<Shared<Commands>> {
        require(!self.schedule.closed, Error::Busy)?;
        let made = self.make_buffer(true)?;
        self.buffers.hosts.track(made.clone()).map(|()| made)
    }

    pub(super) fn system_commands(&mut self) -> Result<Shared<Commands>> {
        if self.buffers.systems.is_none() {
            self.buffers.systems = Some(self.make_buffer(false)?);
        }
        Ok(self.buffers.systems.clone().expect("it was just made"))
    }

    pub(crate) fn command_total(&self) -> Tally {
        self.buffers.total
    }

    /// Whether recording values of these types runs one of the world's copy callbacks.
    pub(crate) fn copies_by_callback(&self, types: &[TypeId]) -> bool {
        types.iter().any(|&id| self.checked_column(id).is_ok_and(|it| it.ops().copy.is_some()))
    }

    /// Relaxed order is enough: a thread needs to see only its own change.
    pub(crate) fn set_recording(&self, recording: bool) {
        let step = if recording { 1 } else { usize::MAX };
        self.buffers.recording.fetch_add(step, Ordering::Relaxed);
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.buffers.recording.load(Ordering::Relaxed) != 0
    }
}

impl Scheduler<'_> {
    pub(crate) fn apply(&mut self, commands: &Commands, tally: &mut Tally) -> Result {
        require(commands.world()? == self.handle(), Error::Mismatch)?;
        let mut log = commands.take()?;
        let (done, outcome) =
            Replay { editor: self.editor(), log: &mut log, outcome: Ok(()), has_spawned: false }
                .run();
        for sum in [tally, &mut self.buffers.total] {
            sum.applied += done.applied;
            sum.skipped += done.skipped;
        }
        self.call_out(|| log.reset());
        commands.give_back(log);
        outcome
    }

    /// Empties one of the library's buffers: into the world if the code that filled it succeeded.
    #[inline(never)]
    pub(super) fn settle(
        &mut self,
        commands: &Commands,
        filled: Result,
        tally: &mut Tally,
    ) -> Result {
        let (mut outcome, outer) = (filled, self.editor().store().set_in_commands(true));
        // Hooks may record more.
        while !commands.is_blank() {
            if let Err(busy) = commands.len() {
                outcome = Err(busy);
                break;
            }
            outcome = outcome.and(match filled {
                Ok(()) => self.apply(commands, tally),
                Err(_) => self.call_out(|| commands.clear()),
            });
        }
        self.editor().store().set_in_commands(outer);
        outcome
    }

    /// Destroys a buffer's values of the chosen types, whose commands will be skipped.
    pub(super) fn drop_queued(
        &mut self,
        commands: &Commands,
        chosen: impl Fn(&State, &QueuedType) -> bool,
    ) -> Result {
        commands.log()?.values.mark_types(|queued| chosen(self, queued));
        self.call_out(|| commands.log().map(|mut log| log.values.forget_marked_types()))
    }

    /// `work` runs destructors, which may make and free buffers.
    pub(super) fn for_each_hosts_buffer(&mut self, work: impl Fn(&mut Self, &Commands) -> Result) {
        for position in (0..self.buffers.hosts.all().len()).rev() {
            if let Some(buffer) = self.buffers.hosts.all().get(position).cloned() {
                work(self, &buffer).expect("the buffers were idle");
            }
        }
    }
}
