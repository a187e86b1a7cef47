//! What a world knows about each component type.

use super::State;
use super::hierarchy::Links;
use super::hooks::{Hooks, Observer};
use super::singleton::Singleton;
use crate::entity::TypeId;
use crate::error::{Error, Result, require};
use crate::memory::{Buf, Heap};
use crate::storage::{ANY_BLOCK, Layout, Storage, filter_bit};
use crate::value::{Shape, ValueOps};

/// Parent and child links are stored as a component that users never see.
pub(crate) const LINKS: TypeId = 0;

pub(crate) const MAX_TYPES: usize = u16::MAX as usize;

/// One module's registration of a type. The first of a type's providers supplies its callbacks.
#[derive(Clone, Copy)]
pub(crate) struct Provider {
    pub(crate) key: usize,
    pub(crate) module: usize,
    pub(crate) ops: ValueOps,
    pub(crate) hooks: Hooks,
}

/// Says that `len` entities lead the arrays of `type_count` packed types, in index order. It
/// holds while the storage's `changed_at` is `at`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Arrangement {
    pub(crate) at: u64,
    pub(crate) len: usize,
    pub(crate) type_count: usize,
}

pub(crate) struct TypeInfo {
    /// An add needs no more than a slot: nothing is to be called or moved.
    pub(super) instant_add: bool,
    /// Nor does a removal need more than giving the slot back.
    pub(super) instant_remove: bool,
    /// Its module was detached. The id is never used again.
    pub(super) retired: bool,
    pub(crate) transient: bool,
    pub(super) persistent: bool,
    pub(crate) ops: ValueOps,
    pub(crate) hooks: Hooks,
    /// Each ends in a zero byte, or is empty.
    pub(super) name: Buf<u8>,
    pub(super) spelling: Buf<u8>,
    /// Whether the spelling could be another type's too, and so identifies nothing.
    pub(super) local: bool,
    pub(crate) providers: Buf<Provider>,
    pub(super) observers: Buf<Observer>,
    /// While there are any, removals from a packed array leave holes.
    pub(super) pins: u32,
    /// The pins of loops that follow the array's order. They refuse adds too.
    pub(super) order_pins: u32,
    pub(super) watch_count: usize,
    pub(super) singleton: Option<Singleton>,
    pub(crate) arrangement: Arrangement,
}

fn without_terminator(text: &[u8]) -> &[u8] {
    text.split_last().map_or(&[], |(_, text)| text)
}

impl TypeInfo {
    pub(super) fn new(heap: &Heap, ops: ValueOps, hooks: Hooks) -> Self {
        Self {
            instant_add: false,
            instant_remove: false,
            retired: false,
            transient: false,
            persistent: false,
            ops,
            hooks,
            name: Buf::new(heap),
            spelling: Buf::new(heap),
            local: false,
            providers: Buf::new(heap),
            observers: Buf::new(heap),
            pins: 0,
            order_pins: 0,
            watch_count: 0,
            singleton: None,
            arrangement: Arrangement::default(),
        }
    }

    /// The declared name, or nothing.
    pub(crate) fn name(&self) -> &[u8] {
        without_terminator(&self.name)
    }

    /// The compiler's name, or nothing.
    pub(crate) fn spelling(&self) -> &[u8] {
        without_terminator(&self.spelling)
    }

    /// The best name there is for a message.
    pub(crate) fn label(&self) -> &[u8] {
        [self.name(), self.spelling()].into_iter().find(|it| !it.is_empty()).unwrap_or(b"(unnamed)")
    }

    /// The name and the spelling, each with its zero byte, or empty.
    pub(crate) fn terminated_names(&self) -> (&[u8], &[u8]) {
        (&self.name, &self.spelling)
    }

    pub(crate) fn is_provided_by(&self, module: usize) -> bool {
        self.providers.iter().any(|provider| provider.module == module)
    }

    pub(crate) fn is_persistent(&self) -> bool {
        self.persistent
    }

    pub(crate) fn is_order_pinned(&self) -> bool {
        self.order_pins != 0
    }

    pub(crate) fn has_add_hooks(&self) -> bool {
        self.hooks.on_add.is_some() || self.observers.iter().any(Observer::observes_adds)
    }

    pub(super) fn has_remove_hooks(&self) -> bool {
        self.hooks.on_remove.is_some() || self.observers.iter().any(Observer::observes_removals)
    }
}

impl State {
    /// The type's record, for an id that came from a user.
    #[inline]
    pub(crate) fn checked_type(&self, id: TypeId) -> Result<&TypeInfo> {
        let known = self.types.get(id as usize).filter(|info| id != LINKS && !info.retired);
        known.ok_or(Error::UnknownType)
    }

    #[inline(always)]
    pub(crate) fn info(&self, id: TypeId) -> &TypeInfo {
        &self.types[id as usize]
    }

    #[inline(always)]
    pub(super) fn info_mut(&mut self, id: TypeId) -> &mut TypeInfo {
        &mut self.types[id as usize]
    }

    /// The types that users registered, in rising order.
    pub(crate) fn type_ids(&self) -> impl Iterator<Item = TypeId> {
        (0..self.types.len() as TypeId).filter(|&id| self.checked_type(id).is_ok())
    }

    pub(super) fn add_links_type(&mut self) -> Result {
        let ops = ValueOps::bytewise(Shape::of::<Links>());
        self.push_type(TypeInfo::new(self.heap(), ops, Hooks::default()), Layout::Auto).map(drop)
    }

    pub(super) fn push_type(&mut self, info: TypeInfo, layout: Layout) -> Result<TypeId> {
        require(self.types.len() <= MAX_TYPES, Error::Limit)?;
        let mut storage = Storage::new(self.heap(), info.ops.shape, layout)?;
        storage.publish();
        self.types.reserve(1)?;
        let moves_storages = self.contents.storages.len() == self.contents.storages.capacity();
        self.contents.storages.push(storage)?;
        self.types.push_reserved(info);
        if moves_storages {
            self.publish();
        }
        let id = self.types.len() as TypeId - 1;
        self.choose_paths(id);
        Ok(id)
    }

    /// Decides again which shortcuts a type may take.
    #[inline(never)]
    pub(super) fn choose_paths(&mut self, id: TypeId) {
        let was_quick = self.storage(id).quick_remove;
        self.careful_types |= self.choose_own_paths(id);
        if id == LINKS || self.storage(id).quick_remove && !was_quick {
            // Other types may share its filter bit, and those are 63 apart.
            let sharing = (id % 63..self.types.len() as TypeId).step_by(63);
            let still = sharing.fold(0, |bits, other| bits | self.careful_bits(other));
            let own = filter_bit(id) | if id == LINKS { ANY_BLOCK } else { 0 };
            self.careful_types = self.careful_types & !own | still;
        }
    }

    #[inline(never)]
    pub(super) fn choose_all_paths(&mut self) {
        let all = 0..self.types.len() as TypeId;
        self.careful_types = all.fold(0, |bits, id| bits | self.choose_own_paths(id));
    }

    /// Returns the type's `careful_bits`.
    fn choose_own_paths(&mut self, id: TypeId) -> u64 {
        let ordinary = self.checked_type(id).is_ok() && !self.storage(id).is_packed();
        let unguarded = !self.heap().has_sanitizer();
        let (info, storage) = (&mut self.types[id as usize], self.contents.storage_mut(id));
        info.instant_add = ordinary && info.ops.is_bytewise() && !info.has_add_hooks();
        info.instant_remove = ordinary
            && info.ops.destroy.is_none()
            && !info.has_remove_hooks()
            && info.watch_count == 0;
        storage.quick_add = info.instant_add && unguarded;
        storage.quick_remove = info.instant_remove && unguarded && !storage.has_disabled();
        self.careful_bits(id)
    }

    fn careful_bits(&self, id: TypeId) -> u64 {
        let entities_watched = id == LINKS && self.info(id).watch_count != 0;
        let own = if self.storage(id).quick_remove { 0 } else { filter_bit(id) };
        own | if entities_watched { ANY_BLOCK } else { 0 }
    }
}
