//! Recording changes to make later. Nothing here changes a world.

use std::cell::{Cell, RefCell, RefMut};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::base::{Buf, Error, HASH_FACTOR, Heap, Result, note_acquire, note_release, require};
use crate::edit::State;
use crate::store::{Entity, Original, QueuedType, TypeId, ValueQueue};

const MAX_COMMANDS: usize = 1 << 30;
/// Marks a stand-in entity's index, and a type id that is a position in the queue's types.
const LOCAL: u32 = 1 << 31;

/// `of_type` is a position among the queue's types, and `first` one among its values.
#[derive(Clone, Copy)]
pub(crate) enum Command {
    Spawn { first: u32, count: u32, made: Entity },
    Add { entity: Entity, first: u32, replaces: bool },
    Destroy(Entity),
    Remove { entity: Entity, of_type: u32 },
    SetEnabled { entity: Entity, of_type: u32, enabled: bool },
    SetActive { entity: Entity, active: bool },
    SetParent { child: Entity, parent: Entity },
}

pub(super) struct Log {
    pub(super) commands: Buf<Command>,
    pub(super) values: ValueQueue,
    /// The number of the first command. It differs between buffers and between rounds, so that a
    /// stand-in that strays is not taken for another.
    first_number: u32,
}

impl Log {
    fn new(heap: &Heap, first_number: u32) -> Self {
        Self { commands: Buf::new(heap), values: ValueQueue::new(heap), first_number }
    }

    fn is_blank(&self) -> bool {
        self.commands.is_empty() && !self.values.has_types()
    }

    fn next_number(&self) -> u32 {
        self.first_number.wrapping_add(self.commands.len() as u32)
    }

    /// For one of its stand-ins, the entity that the spawn made, which is null if that was skipped.
    fn spawned(&self, entity: Entity) -> Option<Entity> {
        let is_stand_in = entity.generation() == 0 && entity.index() as u32 & LOCAL != 0;
        let position = (entity.index() as u32).wrapping_sub(self.first_number) & !LOCAL;
        match self.commands.get(position as usize) {
            Some(&Command::Spawn { made, .. }) if is_stand_in => Some(made),
            _ => None,
        }
    }

    /// The entity that a command means. A stand-in whose spawn was skipped stays stale.
    pub(super) fn resolve(&self, entity: Entity) -> Entity {
        self.spawned(entity).and_then(Entity::optional).unwrap_or(entity)
    }

    /// The entity that a handle in a value means.
    pub(super) fn resolve_stored(&self, entity: Entity) -> Entity {
        self.spawned(entity).unwrap_or(entity)
    }

    /// Runs foreign code: the destructors of the values that are left.
    pub(super) fn reset(&mut self) {
        self.values.clear();
        self.first_number = self.next_number();
        self.commands.clear();
    }

    fn make_room(&mut self, values: usize) -> Result {
        require(
            self.commands.len() < MAX_COMMANDS && self.values.len() + values <= MAX_COMMANDS,
            Error::Limit,
        )?;
        self.commands.reserve(if self.commands.is_empty() { 8 } else { 1 })
    }
}

/// A command buffer. One thread uses it at a time.
pub(crate) struct Commands {
    /// Null once the world has gone.
    world: Cell<*mut c_void>,
    /// Whether the host made it, and so frees it.
    is_hosts: bool,
    /// Borrowed while a value's callback runs, which thus cannot use the buffer.
    log: RefCell<Log>,
    /// Set by every use. It is faster to look at than the log.
    used: Cell<bool>,
    /// The host may empty or free it on one thread while its world shrinks on another.
    emptier: AtomicU8,
}

const NOBODY: u8 = 0;
const THE_WORLD: u8 = 1;
const THE_HOST: u8 = 2;

impl Commands {
    pub(super) fn new(state: &State, serial: u64, is_hosts: bool) -> Self {
        let log = Log::new(state.heap(), (serial.wrapping_mul(HASH_FACTOR) >> 33) as u32);
        Self {
            world: Cell::new(state.handle()),
            is_hosts,
            log: RefCell::new(log),
            used: Cell::new(false),
            emptier: NOBODY.into(),
        }
    }

    #[inline(always)]
    pub(crate) fn world(&self) -> Result<*mut c_void> {
        Some(self.world.get()).filter(|world| !world.is_null()).ok_or(Error::Stale)
    }

    pub(super) fn leave_world(&self) {
        self.world.set(std::ptr::null_mut());
    }

    #[inline(always)]
    pub(super) fn is_used(&self) -> bool {
        self.used.get()
    }

    pub(super) fn mark_unused(&self) {
        self.used.set(false);
    }

    #[inline(always)]
    pub(super) fn log(&self) -> Result<RefMut<'_, Log>> {
        self.used.set(true);
        self.log.try_borrow_mut().map_err(|_| Error::Busy)
    }

    pub(crate) fn len(&self) -> Result<usize> {
        Ok(self.log()?.commands.len())
    }

    /// Whether there is nothing to apply or to forget.
    #[inline(always)]
    pub(super) fn is_blank(&self) -> bool {
        self.log.try_borrow().is_ok_and(|log| log.is_blank())
    }

    /// Gives a type that the world may not have yet an id in this buffer.
    pub(crate) fn declare(&self, declared: QueuedType) -> Result<TypeId> {
        self.log()?.values.intern(declared).map(|position| position | LOCAL)
    }

    /// What commands call a world's type or a declared one.
    pub(crate) fn queued_type(&self, state: &State, id: TypeId) -> Result<u32> {
        if id & LOCAL == 0 {
            state.checked_column(id)?;
            return self.log()?.values.intern(QueuedType::of(state, id, state.info(id).module())?);
        }
        require(self.log()?.values.is_declared(id & !LOCAL), Error::UnknownType)
            .map(|()| id & !LOCAL)
    }

    pub(crate) fn record(&self, command: Command) -> Result {
        self.record_values(&[], &[], |_| command).map(drop)
    }

    /// Records a command that has a copy of each original, or nothing, and gives its stand-in.
    /// `command` is told where the values start. It runs foreign code: the copies.
    #[inline]
    pub(crate) fn record_values(
        &self,
        types: &[u32],
        originals: &[Original],
        command: impl FnOnce(u32) -> Command,
    ) -> Result<Entity> {
        let log = &mut *self.log()?;
        log.make_room(types.len())?;
        let first = log.values.len();
        log.values.push_all(types, originals)?;
        let stand_in = Entity::new((log.next_number() | LOCAL) as usize, 0);
        log.commands.push_reserved(command(first as u32));
        Ok(stand_in)
    }

    /// Takes the commands out, so that callbacks can record more while they are dealt with.
    pub(super) fn take(&self) -> Result<Log> {
        let log = &mut *self.log()?;
        let empty = Log::new(log.commands.heap(), log.next_number());
        Ok(std::mem::replace(log, empty))
    }

    /// Keeps the memory of a log that has been reset, unless more was recorded meanwhile.
    pub(super) fn give_back(&self, mut spent: Log) {
        if let Ok(mut log) = self.log()
            && log.is_blank()
        {
            spent.first_number = log.first_number;
            std::mem::swap(&mut *log, &mut spent);
        }
    }

    /// Runs `work` unless someone is emptying the buffer, and else says who.
    fn emptying<R>(&self, who: u8, work: impl FnOnce() -> R) -> std::result::Result<R, u8> {
        self.emptier.compare_exchange(NOBODY, who, Ordering::Acquire, Ordering::Relaxed)?;
        note_acquire(&self.emptier);
        let result = work();
        note_release(&self.emptier);
        self.emptier.store(NOBODY, Ordering::Release);
        Ok(result)
    }

    fn reset(&self, frees: bool) -> Result {
        loop {
            let reset = || {
                self.log().map(|mut log| log.reset()).inspect(|()| {
                    if frees {
                        self.free_if_blank()
                    }
                })
            };
            match self.emptying(THE_HOST, reset) {
                Ok(outcome) => return outcome,
                Err(THE_WORLD) => std::thread::yield_now(),
                Err(_) => return Err(Error::Busy),
            }
        }
    }

    fn free_if_blank(&self) {
        if self.is_blank() {
            drop(self.take());
        }
    }

    /// Runs foreign code: the values' destructors.
    pub(crate) fn clear(&self) -> Result {
        self.reset(false)
    }

    /// Gives back the memory of a buffer that is empty, unless the host is busy with it.
    pub(super) fn shrink(&self) {
        let _ = self.emptying(THE_WORLD, || self.free_if_blank());
    }

    /// Empties a buffer that the host is about to free.
    pub(crate) fn close(&self) -> Result {
        require(self.is_hosts, Error::InvalidArgument)?;
        self.reset(true)
    }
}
