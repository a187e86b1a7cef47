//! A world's command buffers, and carrying out what they have recorded.

use std::ptr;

use super::commands::Log;
use super::{Command, Commands, Kind, Stage};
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
}

impl Buffers {
    pub(super) fn new(heap: &Heap) -> Self {
        let total = Tally::default();
        Self { hosts: Buf::new(heap), systems: None, made: 0, total }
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
        let Kind { mut type_id, ops, find, .. } = self.log.kinds[kind as usize];
        if let Some(find) = find.filter(|_| type_id == LINKS) {
            let handle = self.world.handle;
            // SAFETY: the callback that was declared, with its own data.
            let status = self.world.call_out(|| unsafe { find(handle, &mut type_id, ops.user) });
            let fits = |world: &World| {
                let own = world.checked_type(type_id)?.ops;
                let plain = ops.destroy.is_none() && ops.relocate.is_none();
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
