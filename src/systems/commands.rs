//! Recording changes to make later. Nothing here touches a world.

use std::cell::{Cell, RefCell, RefMut};
use std::ffi::c_void;

use crate::entity::{Entity, TypeId};
use crate::error::{Error, Result, require};
use crate::memory::{Buf, Bytes, HASH_FACTOR, Heap, array_layout};
use crate::value::{Shape, ValueOps};
use crate::world::{LINKS, State};

const MAX_COMMANDS: usize = 1 << 30;
/// Marks a stand-in entity's index, and a type id that is a position in `kinds`.
const LOCAL: u32 = 1 << 31;
const FIRST_CHUNK: usize = 1 << 10;
const CHUNK_DOUBLINGS: usize = 10;

/// World, result, user data.
pub(crate) type FindTypeFn = unsafe extern "C" fn(*mut c_void, *mut TypeId, *mut c_void) -> i32;

/// A type as one buffer knows it.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    /// `LINKS` until `find` has been asked.
    pub(crate) type_id: TypeId,
    pub(crate) ops: ValueOps,
    pub(crate) find: Option<FindTypeFn>,
    /// A move that may fail, and leaves its source to be destroyed: world, to, from, user data.
    pub(crate) try_move:
        Option<unsafe extern "C" fn(*mut c_void, *mut c_void, *mut c_void, *mut c_void) -> i32>,
    pub(crate) module: usize,
}

impl Kind {
    pub(crate) fn of(state: &State, type_id: TypeId) -> Result<Self> {
        let info = state.checked_type(type_id)?;
        let module = info.providers.first().map_or(0, |provider| provider.module);
        Ok(Self { type_id, ops: info.ops, find: None, try_move: None, module })
    }

    /// A declared kind's `copy` builds values from anything, and says nothing about moving them.
    pub(super) fn is_movable(&self) -> bool {
        self.ops.is_movable() || self.find.is_some() && self.ops.destroy.is_none()
    }

    fn identity(&self) -> (TypeId, Option<usize>, *mut c_void) {
        (self.type_id, self.find.map(|find| find as usize), self.ops.user)
    }
}

/// `kind` is a position in `kinds`, and `first` one in `values`.
#[derive(Clone, Copy)]
pub(crate) enum Command {
    Spawn { first: u32, count: u32, made: Entity },
    Add { entity: Entity, first: u32 },
    Destroy(Entity),
    Remove { entity: Entity, kind: u32 },
    SetEnabled { entity: Entity, kind: u32, enabled: bool },
    SetParent { child: Entity, parent: Entity },
}

pub(super) struct Value {
    pub(super) kind: u32,
    /// Whether the buffer still has to destroy it.
    pub(super) owned: bool,
    pub(super) at: *mut u8,
}

/// Memory for values. It never moves them, and is used again after a reset.
struct Arena {
    chunks: Buf<Bytes>,
    current: usize,
    used: usize,
}

impl Arena {
    fn take(&mut self, shape: Shape) -> Option<*mut u8> {
        loop {
            let chunk = self.chunks.get(self.current)?;
            let base = chunk.as_ptr().addr();
            let start = (base + self.used).next_multiple_of(shape.align) - base;
            if start + shape.size <= chunk.len() {
                self.used = start + shape.size;
                return Some(chunk.as_ptr().wrapping_add(start));
            }
            (self.current, self.used) = (self.current + 1, 0);
        }
    }

    fn grow(&mut self, shape: Shape) -> Result {
        let size = (FIRST_CHUNK << self.chunks.len().min(CHUNK_DOUBLINGS)).max(shape.size);
        self.chunks.push(Bytes::new(self.chunks.heap(), array_layout(size, shape.align, 1)?)?)
    }
}

pub(super) struct Log {
    pub(super) commands: Buf<Command>,
    pub(super) kinds: Buf<Kind>,
    pub(super) values: Buf<Value>,
    arena: Arena,
    /// The number of the first command. It differs between buffers and between rounds, so that a
    /// stand-in that strays is not taken for another.
    first_number: u32,
}

impl Log {
    fn new(heap: &Heap, first_number: u32) -> Self {
        let arena = Arena { chunks: Buf::new(heap), current: 0, used: 0 };
        let (commands, kinds, values) = (Buf::new(heap), Buf::new(heap), Buf::new(heap));
        Self { commands, kinds, values, arena, first_number }
    }

    fn next_number(&self) -> u32 {
        self.first_number.wrapping_add(self.commands.len() as u32)
    }

    /// The entity that a stand-in's spawn made. Anything else stays as it is.
    pub(super) fn resolve(&self, entity: Entity) -> Entity {
        if entity.generation() != 0 || entity == Entity::NULL {
            return entity;
        }
        let position = (entity.index() as u32).wrapping_sub(self.first_number) & !LOCAL;
        match self.commands.get(position as usize) {
            Some(&Command::Spawn { made, .. }) if made != Entity::NULL => made,
            _ => entity,
        }
    }

    /// Runs foreign code: the destructors of those of these values that the buffer still owns.
    pub(super) fn destroy_values(
        &mut self,
        values: std::ops::Range<usize>,
        chosen: impl Fn(&Kind) -> bool,
    ) {
        for value in &mut self.values[values] {
            let kind = &self.kinds[value.kind as usize];
            if value.owned && chosen(kind) {
                value.owned = false;
                // SAFETY: the value is built, and no longer marked as such.
                unsafe { kind.ops.destroy(value.at, 1) };
            }
        }
    }

    /// Runs foreign code, as `destroy_values`.
    pub(super) fn reset(&mut self) {
        self.destroy_values(0..self.values.len(), |_| true);
        self.first_number = self.next_number();
        self.commands.clear();
        self.kinds.clear();
        self.values.clear();
        (self.arena.current, self.arena.used) = (0, 0);
    }
}

/// A command buffer. One thread uses it at a time.
pub(crate) struct Commands {
    /// Null once the world has gone.
    pub(crate) world: Cell<*mut c_void>,
    /// Whether the host made it, and so frees it.
    pub(crate) hosts: bool,
    /// Borrowed while a value's callback runs, which thus cannot use the buffer.
    log: RefCell<Log>,
    /// Set by every use. It is quicker to look at than the log.
    pub(super) used: Cell<bool>,
}

impl Commands {
    pub(super) fn new(state: &State, serial: u64, hosts: bool) -> Self {
        let log = Log::new(state.heap(), (serial.wrapping_mul(HASH_FACTOR) >> 33) as u32);
        Self {
            world: Cell::new(state.handle),
            hosts,
            log: RefCell::new(log),
            used: Cell::new(false),
        }
    }

    #[inline(always)]
    pub(super) fn log(&self) -> Result<RefMut<'_, Log>> {
        self.used.set(true);
        self.log.try_borrow_mut().map_err(|_| Error::Busy)
    }

    fn make_room<T>(items: &mut Buf<T>, extra: usize) -> Result {
        require(items.len() + extra <= MAX_COMMANDS, Error::Limit)?;
        if items.capacity() - items.len() >= extra {
            return Ok(());
        }
        items.reserve(extra.max(8))
    }

    pub(crate) fn len(&self) -> Result<usize> {
        Ok(self.log()?.commands.len())
    }

    /// Whether there is nothing to apply or to forget.
    #[inline(always)]
    pub(super) fn is_blank(&self) -> bool {
        self.log.try_borrow().is_ok_and(|log| log.commands.is_empty() && log.kinds.is_empty())
    }

    fn intern(&self, kind: Kind) -> Result<u32> {
        let kinds = &mut self.log()?.kinds;
        if let Some(known) = kinds.iter().rposition(|it| it.identity() == kind.identity()) {
            return Ok(known as u32);
        }
        Self::make_room(kinds, 1)?;
        kinds.push_reserved(kind);
        Ok(kinds.len() as u32 - 1)
    }

    /// Gives a type that the world may not have yet an id in this buffer.
    pub(crate) fn declare(&self, kind: Kind) -> Result<TypeId> {
        require(kind.is_movable() || kind.try_move.is_some(), Error::InvalidArgument)?;
        self.intern(kind).map(|position| position | LOCAL)
    }

    /// The position in `kinds` of a world's type or a declared one.
    pub(crate) fn kind(&self, state: &State, type_id: TypeId) -> Result<u32> {
        if type_id & LOCAL == 0 {
            return self.intern(Kind::of(state, type_id)?);
        }
        let position = type_id & !LOCAL;
        let declared = self.log()?.kinds.get(position as usize).is_some_and(|it| it.find.is_some());
        require(declared, Error::UnknownType).map(|()| position)
    }

    pub(crate) fn record(&self, command: Command) -> Result {
        let commands = &mut self.log()?.commands;
        Self::make_room(commands, 1).map(|()| commands.push_reserved(command))
    }

    /// Records a command that has a copy of each source, or nothing, and gives its stand-in.
    /// `command` is told where the values start.
    ///
    /// # Safety
    /// Each source is null, or what its kind's copy takes.
    pub(crate) unsafe fn record_values(
        &self,
        kinds: &[u32],
        sources: &[*const u8],
        command: impl FnOnce(u32) -> Command,
    ) -> Result<Entity> {
        let log = &mut *self.log()?;
        Self::make_room(&mut log.commands, 1)?;
        Self::make_room(&mut log.values, kinds.len())?;
        let first = log.values.len();
        for (&kind, &source) in kinds.iter().zip(sources) {
            // SAFETY: the caller's promise.
            if let Err(error) = unsafe { Self::build(log, kind, source) } {
                log.destroy_values(first..log.values.len(), |_| true);
                log.values.truncate(first);
                return Err(error);
            }
        }
        let stand_in = Entity::new((log.next_number() | LOCAL) as usize, 0);
        log.commands.push_reserved(command(first as u32));
        Ok(stand_in)
    }

    /// # Safety
    /// As for `record_values`.
    unsafe fn build(log: &mut Log, kind: u32, source: *const u8) -> Result {
        let Kind { ops, find, .. } = log.kinds[kind as usize];
        if find.is_none() || ops.copy.is_none() {
            ops.shape.check_source(source)?;
        }
        let at = loop {
            match log.arena.take(ops.shape) {
                Some(at) => break at,
                None => log.arena.grow(ops.shape)?,
            }
        };
        if ops.shape.size != 0 {
            // SAFETY: the caller's promise, and `at` is fresh room for one value.
            unsafe { ops.copy(at, source, 1) }?;
        }
        log.values.push_reserved(Value { kind, owned: true, at });
        Ok(())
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
            && log.commands.is_empty()
            && log.kinds.is_empty()
        {
            spent.first_number = log.first_number;
            std::mem::swap(&mut *log, &mut spent);
        }
    }

    /// Runs foreign code: the values' destructors.
    pub(crate) fn clear(&self) -> Result {
        self.log().map(|mut log| log.reset())
    }

    /// As `clear`, and gives back the memory.
    pub(crate) fn clear_and_shrink(&self) -> Result {
        self.clear()?;
        self.take().map(drop)
    }

    /// Destroys the values of the chosen kinds, whose commands will be skipped.
    pub(super) fn drop_kinds(&self, chosen: impl Fn(&Kind) -> bool) -> Result {
        let log = &mut *self.log()?;
        log.destroy_values(0..log.values.len(), &chosen);
        for kind in log.kinds.iter_mut().filter(|kind| chosen(kind)) {
            let ops = ValueOps::bytewise(kind.ops.shape);
            *kind = Kind { type_id: LINKS, ops, find: None, try_move: None, module: 0 };
        }
        Ok(())
    }
}
