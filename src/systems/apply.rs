//! A world's command buffers, and carrying out what they have recorded.

use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::commands::Log;
use super::{Command, Commands, Kind, Stage, Threads};
use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, callback_result, require};
use crate::memory::{Buf, Heap, Shared};
use crate::value::Move;
use crate::world::{LINKS, MAX_SPAWN_TYPES, World};

/// What became of some commands.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) applied: u64,
    pub(crate) skipped: u64,
}

pub(super) struct Buffers {
    /// Those that the host made, and perhaps has freed since.
    hosts: Buf<Shared<Commands>>,
    systems: Option<Shared<Commands>>,
    made: u64,
    /// Since the world was made.
    pub(super) total: Tally,
    /// How many threads are recording a value through its type's copy callback.
    recording: AtomicUsize,
    owned: Owned,
}

impl Buffers {
    pub(super) fn new(heap: &Heap) -> Self {
        let total = Tally::default();
        let (recording, owned) = (AtomicUsize::new(0), Owned::new(heap));
        Self { hosts: Buf::new(heap), systems: None, made: 0, total, recording, owned }
    }
}

impl Threads {
    /// Relaxed order is enough: a thread needs to see only its own change.
    pub(crate) fn set_recording(&self, recording: bool) {
        match recording {
            true => self.buffers.recording.fetch_add(1, Ordering::Relaxed),
            false => self.buffers.recording.fetch_sub(1, Ordering::Relaxed),
        };
    }

    pub(crate) fn is_recording(&self) -> bool {
        self.buffers.recording.load(Ordering::Relaxed) != 0
    }
}

/// How deep calls of `destroy_owned` nest.
const MAX_OWNER_DEPTH: usize = 128;

/// The calls of `destroy_owned` in progress, and a stack of the entities that they have put off.
struct Owned {
    depth: usize,
    /// The bottom of the stack, which spares most chains any allocation.
    first: [Entity; 32],
    first_len: usize,
    rest: Buf<Entity>,
}

impl Owned {
    fn new(heap: &Heap) -> Self {
        Self { depth: 0, first: [Entity::NULL; _], first_len: 0, rest: Buf::new(heap) }
    }

    fn push(&mut self, entity: Entity) -> Result {
        let Some(free) = self.first.get_mut(self.first_len) else { return self.rest.push(entity) };
        *free = entity;
        self.first_len += 1;
        Ok(())
    }

    fn pop(&mut self) -> Option<Entity> {
        self.rest.pop().or_else(|| {
            self.first_len = self.first_len.checked_sub(1)?;
            Some(self.first[self.first_len])
        })
    }
}

/// Room for the types and slots of one spawn.
struct Scratch {
    types: [TypeId; MAX_SPAWN_TYPES],
    sites: [*mut u8; MAX_SPAWN_TYPES],
}

/// Carries out a log that no buffer holds any more.
struct Replay<'a, 'w> {
    world: &'a mut World<'w>,
    log: &'a mut Log,
    /// The first failure of a callback other than a hook.
    outcome: Result,
}

impl Replay<'_, '_> {
    /// Notes a callback's failure, and gives the error that skips the command.
    fn give_up(&mut self, error: Error) -> Error {
        self.outcome = self.outcome.and(Err(error));
        Error::Absent
    }

    fn type_of(&mut self, kind: u32) -> Result<TypeId> {
        let Kind { mut type_id, ops, find, try_move, .. } = self.log.kinds[kind as usize];
        if let Some(find) = find.filter(|_| type_id == LINKS) {
            let handle = self.world.handle;
            // SAFETY: the callback that was declared, with its own data.
            let status = self.world.call_out(|| unsafe { find(handle, &mut type_id, ops.user) });
            let fits = |world: &World| {
                let own = world.checked_type(type_id)?.ops;
                let plain = ops.destroy.is_none() && ops.relocate.is_none() && try_move.is_none();
                let same = own.shape == ops.shape && (plain || !own.is_bytewise());
                require(same || plain && own.shape.size == 0, Error::Mismatch)
            };
            callback_result(status)
                .and_then(|()| fits(self.world))
                .map_err(|it| self.give_up(it))?;
            self.log.kinds[kind as usize].type_id = type_id;
        }
        self.world.checked_type(type_id).map(|_| type_id)
    }

    /// Builds a value of the log's in the world's slot for it.
    fn transfer(&mut self, position: usize, site: *mut u8) -> Result {
        let value = &mut self.log.values[position];
        let (kind, from) = (self.log.kinds[value.kind as usize], value.at);
        if self.world.info(kind.type_id).ops.shape.size == 0 {
            value.owned = false;
            return Ok(());
        }
        if let Some(try_move) = kind.try_move {
            let handle = self.world.handle;
            // SAFETY: the declared callback, a built value, and a reserved slot of its type.
            let call = || unsafe { try_move(handle, site.cast(), from.cast(), kind.ops.user) };
            return callback_result(self.world.call_out_frozen(call));
        }
        if !kind.is_movable() {
            // SAFETY: a built value, and a reserved slot of its type.
            return self.world.call_out(|| unsafe { kind.ops.copy(site, from, 1) });
        }
        value.owned = false;
        // SAFETY: as above, and the log has given the value up.
        let carry_out = || unsafe { kind.ops.relocate(Move { from, to: site, count: 1 }) };
        if kind.ops.relocate.is_some() {
            self.world.call_out_frozen(carry_out)
        } else {
            carry_out()
        }
        Ok(())
    }

    /// Fills every site, or none.
    fn transfer_all(&mut self, first: usize, types: &[TypeId], sites: &[*mut u8]) -> Result {
        for (done, &site) in sites.iter().enumerate() {
            if let Err(error) = self.transfer(first + done, site) {
                for (&id, &built) in types.iter().zip(&sites[..done]).rev() {
                    let ops = self.world.info(id).ops;
                    // SAFETY: just built, in a slot that is reserved and unseen.
                    self.world.call_out(|| unsafe { ops.destroy(built, 1) });
                }
                return Err(self.give_up(error));
            }
        }
        Ok(())
    }

    fn add(&mut self, entity: Entity, first: usize) -> Result {
        let id = self.type_of(self.log.values[first].kind)?;
        match self.world.add_unset(entity, id) {
            Err(Error::NeedsCommit) => {}
            site => return self.transfer(first, site?),
        }
        let site = self.world.reserve(entity, id)?;
        if let Err(error) = self.transfer_all(first, &[id], &[site]) {
            return self.world.cancel(entity, &[id]).and(Err(error));
        }
        self.world.commit(entity, &[id])
    }

    fn spawn(
        &mut self,
        position: usize,
        first: usize,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result {
        let (types, sites) = (&mut scratch.types[..count], &mut scratch.sites[..count]);
        for (offset, id) in types.iter_mut().enumerate() {
            *id = self.type_of(self.log.values[first + offset].kind)?;
        }
        let mut free_sites = sites.iter_mut();
        let mut found = |site| *free_sites.next().expect("one for each type") = site;
        let (made, is_shown) = match count {
            0 => (self.world.create()?, true),
            _ => match self.world.spawn_unset(types, &mut found) {
                Err(Error::NeedsCommit) => (self.world.spawn_reserve(types, found)?, false),
                made => (made?, true),
            },
        };
        self.log.commands[position] =
            Command::Spawn { first: first as u32, count: count as u32, made };
        match self.transfer_all(first, types, sites) {
            filled if is_shown => filled,
            Ok(()) => self.world.spawn_commit(made, types),
            failed => self.world.spawn_cancel(made, types).and(failed),
        }
    }

    fn carry_out(&mut self, position: usize, scratch: &mut Scratch) -> Result {
        let (first, count, outcome) = match self.log.commands[position] {
            Command::Spawn { first, count, .. } => {
                (first, count, self.spawn(position, first as usize, count as usize, scratch))
            }
            Command::Add { entity, first } => {
                (first, 1, self.add(self.log.resolve(entity), first as usize))
            }
            Command::Destroy(entity) => return self.world.destroy(self.log.resolve(entity)),
            Command::Remove { entity, kind } => {
                let id = self.type_of(kind)?;
                return self.world.remove(self.log.resolve(entity), id);
            }
            Command::SetEnabled { entity, kind, enabled } => {
                let id = self.type_of(kind)?;
                return self.world.set_enabled(self.log.resolve(entity), id, enabled);
            }
            Command::SetParent { child, parent } => {
                let (child, parent) = (self.log.resolve(child), self.log.resolve(parent));
                return self.world.set_parent(child, parent, Entity::NULL);
            }
        };
        let values = first as usize..(first + count) as usize;
        self.world.call_out(|| self.log.destroy_values(values, |_| true));
        outcome
    }

    /// A refusal skips one command. So does a lack of memory, which is also reported.
    fn run(mut self) -> (Tally, Result) {
        let mut tally = Tally::default();
        let mut scratch = Scratch { types: [LINKS; _], sites: [ptr::null_mut(); _] };
        for position in 0..self.log.commands.len() {
            let outcome = self.carry_out(position, &mut scratch);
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

impl Stage<'_> {
    pub(super) fn make_buffer(&mut self, hosts: bool) -> Result<Shared<Commands>> {
        let heap = self.world.heap().clone();
        let buffers = &mut self.threads().buffers;
        buffers.made += 1;
        let serial = buffers.made;
        Shared::new(&heap, Commands::new(&self.world, serial, hosts))
    }

    /// A buffer for the host, which the world keeps track of for as long as both exist.
    pub(crate) fn new_commands(&mut self) -> Result<Shared<Commands>> {
        require(!self.schedule().closed, Error::Busy)?;
        let made = self.make_buffer(true)?;
        let hosts = &mut self.threads().buffers.hosts;
        if hosts.len() == hosts.capacity() {
            hosts.retain(|buffer| !buffer.is_unique());
            hosts.reserve(hosts.len())?;
        }
        hosts.push(made.clone()).map(|()| made)
    }

    /// The buffer that systems on one thread share. It lives as long as the world.
    pub(super) fn system_commands(&mut self) -> Result<*const Commands> {
        if let Some(commands) = &self.threads().buffers.systems {
            return Ok(&raw const **commands);
        }
        let made = self.make_buffer(false)?;
        Ok(&raw const **self.threads().buffers.systems.insert(made))
    }

    pub(crate) fn apply(&mut self, commands: &Commands, tally: &mut Tally) -> Result {
        let mut log = commands.take()?;
        let (done, outcome) =
            Replay { world: &mut self.world, log: &mut log, outcome: Ok(()) }.run();
        for sum in [tally, &mut self.threads().buffers.total] {
            sum.applied += done.applied;
            sum.skipped += done.skipped;
        }
        self.world.call_out(|| log.reset());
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
        let mut outcome = filled;
        // Hooks may record more.
        while !commands.is_blank() {
            commands.len()?;
            outcome = outcome.and(match filled {
                Ok(()) => self.apply(commands, tally),
                Err(_) => self.world.call_out(|| commands.clear()),
            });
        }
        outcome
    }

    /// As `destroy`, for the destructor of an entity's owner. So that a chain of owners takes a
    /// bounded stack, the deepest call destroys one after another what those inside it ask for.
    pub(crate) fn destroy_owned(&mut self, entity: Entity) -> Result {
        self.world.entities().check(entity)?;
        let owned = &mut self.threads().buffers.owned;
        // Without the memory to put it off, only recursion is left.
        if owned.depth >= MAX_OWNER_DEPTH && owned.push(entity).is_ok() {
            return Ok(());
        }
        owned.depth += 1;
        let is_deepest = owned.depth == MAX_OWNER_DEPTH;
        let mut outcome = self.world.destroy(entity);
        if is_deepest {
            while let Some(next) = self.threads().buffers.owned.pop() {
                match self.world.destroy(next) {
                    // Something else has destroyed it since, or is doing so.
                    Err(Error::Stale | Error::Busy) => {}
                    done => outcome = outcome.and(done),
                }
            }
            self.threads().buffers.owned.rest = Buf::new(self.world.heap());
        }
        self.threads().buffers.owned.depth -= 1;
        outcome
    }

    pub(super) fn check_buffers_idle(&mut self) -> Result {
        self.threads().buffers.hosts.iter().try_for_each(|buffer| buffer.len().map(drop))
    }

    /// `work` runs destructors, which may make and free buffers.
    fn for_each_hosts_buffer(&mut self, work: impl Fn(&Commands) -> Result) {
        let mut position = self.threads().buffers.hosts.len();
        while position != 0 {
            position -= 1;
            if let Some(buffer) = self.threads().buffers.hosts.get(position).cloned() {
                self.world.call_out(|| work(&buffer)).expect("the buffers were idle");
            }
        }
    }

    pub(super) fn drop_commands(&mut self, chosen: impl Fn(&Kind) -> bool) {
        self.for_each_hosts_buffer(|buffer| buffer.drop_kinds(&chosen));
    }

    pub(super) fn orphan_buffers(&mut self) {
        self.for_each_hosts_buffer(|buffer| {
            buffer.world.set(ptr::null_mut());
            buffer.clear()
        });
    }
}
