//! Describing a type, and where memory comes from.

use std::ffi::{c_char, c_void};
use std::mem::transmute;

use super::pointers::{name, options, sized};
use super::{tsr_entity, tsr_status, tsr_type, tsr_world};
use crate::base::{
    Allocator, Callback, CloneFn, Error, HookFn, LessFn, NewHeap, RegisterFn, Result,
};
use crate::base::{Comparison, Sanitizer, Shape, ValueDesc, ValueOps, Why, require};
use crate::schema::{Hooks, Provider, TypeSpec};
use crate::store::Layout;

/// Indexed or pooled, chosen page by page. Values never move.
pub const TSR_LAYOUT_AUTO: u32 = 0;
/// At the entity's index in pages of 256: for types that most entities have. Values never move.
pub const TSR_LAYOUT_INDEXED: u32 = 1;
/// In a pool, found through a map: for rare or large types. Values never move.
pub const TSR_LAYOUT_POOLED: u32 = 2;
/// In one array that can be sorted. Any add or removal of the type may move its values.
pub const TSR_LAYOUT_PACKED: u32 = 3;

/// The type must not be copied, although it has no callback that would say so.
pub const TSR_TYPE_NOT_COPYABLE: u32 = 1;
/// The type's bytes mean nothing, so unless it is packed it takes only a bit for each entity.
/// A type of size zero is always so.
pub const TSR_TYPE_EMPTY: u32 = 2;
/// Saves and snapshots leave the type out.
pub const TSR_TYPE_TRANSIENT: u32 = 4;
/// The type's values outlive its module. It must be trivially copyable.
pub const TSR_TYPE_PERSISTENT: u32 = 8;
/// The spelling is only for messages: other modules' types of that spelling are different ones.
pub const TSR_TYPE_LOCAL: u32 = 16;
/// Readers of the type's changes keep a copy of each value that they see, and so find any write. The type
/// must be copyable, and needs `equal` unless it is trivially so.
pub const TSR_TYPE_COMPARE_CHANGES: u32 = 32;

/// Destroys `count` values that lie side by side.
pub type tsr_destroy_fn =
    Option<unsafe extern "C" fn(values: *mut c_void, count: usize, user_data: *mut c_void)>;

/// Builds `count` copies in raw memory. If it fails, it leaves none of them built.
pub type tsr_copy_fn = Option<
    unsafe extern "C" fn(
        to: *mut c_void,
        from: *const c_void,
        count: usize,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// Moves `count` values into raw memory, and ends the originals. It must not use the container.
pub type tsr_move_fn = Option<
    unsafe extern "C" fn(to: *mut c_void, from: *mut c_void, count: usize, user_data: *mut c_void),
>;

/// Is told of a component that has just been added, or is about to be removed.
pub type tsr_hook_fn = Option<
    unsafe extern "C" fn(
        world: *mut tsr_world,
        entity: tsr_entity,
        value: *mut c_void,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// Adjusts a copy that `tsr_world_clone` has made, before it is added. A failure undoes the clone.
pub type tsr_clone_fn = Option<
    unsafe extern "C" fn(
        world: *mut tsr_world,
        value: *mut c_void,
        source: *const c_void,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// Says whether `left` goes before `right`. It may read the world, but not change it.
pub type tsr_less_fn = Option<
    unsafe extern "C" fn(
        world: *mut tsr_world,
        left: *const c_void,
        right: *const c_void,
        is_less: *mut bool,
        user_data: *mut c_void,
    ) -> tsr_status,
>;

/// A component type. One without value callbacks is trivially copyable. A registry, a manager and
/// a pool use only the fields up to `user_data`.
#[repr(C)]
pub struct tsr_type_desc {
    /// `sizeof(tsr_type_desc)`.
    pub struct_size: usize,
    /// A multiple of the alignment, up to 256 MiB.
    pub size: usize,
    /// A power of two, up to 64 KiB.
    pub alignment: usize,
    /// A combination of the `TSR_TYPE_` flags.
    pub flags: u32,
    /// One of the `TSR_LAYOUT_` values.
    pub layout: u32,
    /// Null if there is nothing to do.
    pub destroy: tsr_destroy_fn,
    /// Without it, a type that has another value callback cannot be copied.
    pub copy: tsr_copy_fn,
    /// Needed to pack or replace values that are not trivially copyable.
    pub relocate: tsr_move_fn,
    /// Passed to every callback.
    pub user_data: *mut c_void,
    /// The name under which modules share the type and saves store it, up to 65,535 bytes.
    pub name: *const c_char,
    /// What the compiler calls the type. Modules share a type that has the same spelling, size
    /// and alignment, unless they give it different names.
    pub spelling: *const c_char,
    /// An address that stands for this type within its module. Two keys of one module are never
    /// the same type.
    pub key: *const c_void,
    /// An address that stands for the executable or shared library that holds the callbacks.
    pub module: *const c_void,
    /// Runs when a component has been added, with all the others of the same call.
    pub on_add: tsr_hook_fn,
    /// Runs before a component is removed. Returning `TSR_ERR_VETOED`, or failing, stops
    /// `tsr_world_remove`; nothing stops the destruction of an entity.
    pub on_remove: tsr_hook_fn,
    /// Runs on each copy made by `tsr_world_clone`.
    pub on_clone: tsr_clone_fn,
    /// The order that a packed type is kept in.
    pub less: tsr_less_fn,
    /// The type's name for the linker, or any other text that only this type has. Where two modules
    /// both give one of up to 65,535 bytes, it is compared in place of the spelling. It is not saved.
    pub mangled_name: *const c_char,
    /// For `TSR_TYPE_COMPARE_CHANGES`. It must not call the library, and several threads may call it at
    /// once. Without it, bytes are compared.
    pub equal: Option<
        unsafe extern "C" fn(
            left: *const c_void,
            right: *const c_void,
            user_data: *mut c_void,
        ) -> bool,
    >,
    /// As in `tsr_save_desc`: it finds the bits that a comparison of bytes leaves out.
    pub find_padding:
        Option<unsafe extern "C" fn(bytes: *mut c_void, user_data: *mut c_void) -> bool>,
    /// Registers the type, under `name` if that is not null, in a world that its values are about to
    /// be copied to, with its description and its default systems. Without it, that world gets a copy
    /// of both descriptors: which is refused if the type has default systems, or a `user_data` is this
    /// world.
    pub register_in: Option<
        unsafe extern "C" fn(
            world: *mut tsr_world,
            name: *const c_char,
            type_id: *mut tsr_type,
            register_data: *mut c_void,
        ) -> tsr_status,
    >,
    /// Passed to that.
    pub register_data: *mut c_void,
}

/// Where memory comes from. All zeros means the system's allocator.
#[repr(C)]
pub struct tsr_memory {
    /// Returns null when there is no memory. `size` is never zero. It is used until everything
    /// made from the handle is freed, and from whichever threads make or free such things. One
    /// handle and what is made from it call these two functions one at a time.
    pub allocate: Option<
        unsafe extern "C" fn(size: usize, alignment: usize, user_data: *mut c_void) -> *mut c_void,
    >,
    /// Gets the size and alignment that were asked for. Give both functions or neither.
    pub deallocate: Option<
        unsafe extern "C" fn(
            memory: *mut c_void,
            size: usize,
            alignment: usize,
            user_data: *mut c_void,
        ),
    >,
    /// Passed to both.
    pub user_data: *mut c_void,
    /// Is told of the bytes of a removed value: give it `__asan_poison_memory_region`.
    pub poison: Option<unsafe extern "C" fn(start: *const c_void, size: usize)>,
    /// Its opposite. Give both functions or neither.
    pub unpoison: Option<unsafe extern "C" fn(start: *const c_void, size: usize)>,
}

/// Options for a registry, a manager or a pool.
#[repr(C)]
pub struct tsr_container_options {
    /// `sizeof(tsr_container_options)`.
    pub struct_size: usize,
    /// Where its memory comes from.
    pub memory: tsr_memory,
}

impl tsr_memory {
    /// # Safety
    /// The callbacks are as described.
    pub(crate) unsafe fn heap(&self, counted: bool) -> Result<NewHeap> {
        let paired = self.allocate.is_some() == self.deallocate.is_some()
            && self.poison.is_some() == self.unpoison.is_some();
        require(paired, Error::NullPointer)?;
        let (user, allocator) = (self.user_data, self.allocate.zip(self.deallocate));
        let allocator =
            allocator.map(|(allocate, deallocate)| Allocator { allocate, deallocate, user });
        let sanitizer = self.poison.zip(self.unpoison);
        // SAFETY: the caller's promise.
        unsafe {
            NewHeap::new(
                allocator,
                sanitizer.map(|(poison, unpoison)| Sanitizer { poison, unpoison }),
                counted,
            )
        }
    }
}

/// # Safety
/// `container` is null or as described.
pub(crate) unsafe fn container_heap(container: *const tsr_container_options) -> Result<NewHeap> {
    // SAFETY: the caller's promise.
    unsafe { options(container)?.memory.heap(false) }
}

/// The core does not know the handle's type, and passes it on as it got it.
///
/// # Safety
/// As for `Callback::new`.
pub(super) unsafe fn hook(hook: tsr_hook_fn, user: *mut c_void) -> Option<Callback<HookFn>> {
    // SAFETY: the caller's promise, and the signatures differ only in what a pointer points at.
    unsafe { Callback::new(transmute::<tsr_hook_fn, Option<HookFn>>(hook), user) }
}

/// # Safety
/// As for `Callback::new`.
pub(super) unsafe fn comparator(less: tsr_less_fn, user: *mut c_void) -> Option<Callback<LessFn>> {
    // SAFETY: as in `hook`.
    unsafe { Callback::new(transmute::<tsr_less_fn, Option<LessFn>>(less), user) }
}

impl tsr_type_desc {
    /// # Safety
    /// The callbacks are as described.
    unsafe fn ops(&self, why: &mut Why) -> Result<ValueOps> {
        if self.flags >= TSR_TYPE_COMPARE_CHANGES * 2 || self.layout > TSR_LAYOUT_PACKED {
            let explanation =
                format_args!("unknown flags {} or layout {}", self.flags, self.layout);
            return Err(why.because(Error::InvalidArgument, explanation));
        }
        let desc = ValueDesc {
            shape: Shape::new(self.size, self.alignment, why)?,
            destroy: self.destroy,
            copy: self.copy,
            relocate: self.relocate,
            forbids_copy: self.flags & TSR_TYPE_NOT_COPYABLE != 0,
            user: self.user_data,
            copy_user: self.user_data,
            comparison: (self.flags & TSR_TYPE_COMPARE_CHANGES != 0)
                .then(|| self.equal.map_or(Comparison::Bytes(self.find_padding), Comparison::With)),
        };
        // SAFETY: the caller's promise.
        Ok(unsafe { ValueOps::new(desc) })
    }
}

/// # Safety
/// `desc` is null or as described.
pub(crate) unsafe fn value_ops(desc: *const tsr_type_desc, why: &mut Why) -> Result<ValueOps> {
    // SAFETY: the caller's promise.
    unsafe { sized(desc)?.ops(why) }
}

/// # Safety
/// `desc` is null or as described, and its names are unchanged for `'a`.
pub(crate) unsafe fn type_spec<'a>(
    desc: *const tsr_type_desc,
    why: &mut Why,
) -> Result<TypeSpec<'a>> {
    // SAFETY: the caller's promise.
    let desc = unsafe { sized(desc) }?;
    let has = |flag: u32| desc.flags & flag != 0;
    let user = desc.user_data;
    // SAFETY: the caller's promise, and as in `hook`.
    let hooks = unsafe {
        Hooks {
            on_add: hook(desc.on_add, user),
            on_remove: hook(desc.on_remove, user),
            on_clone: Callback::new(
                transmute::<tsr_clone_fn, Option<CloneFn>>(desc.on_clone),
                user,
            ),
            less: comparator(desc.less, user),
        }
    };
    // SAFETY: the caller's promise, and as in `hook`.
    let register_in = unsafe {
        Callback::new(
            desc.register_in
                .map(|it| transmute::<unsafe extern "C" fn(_, _, _, _) -> _, RegisterFn>(it)),
            desc.register_data,
        )
    };
    let (key, module) = (desc.key.addr(), desc.module.addr());
    Ok(TypeSpec {
        // SAFETY: the caller's promise.
        provider: Provider { key, module, ops: unsafe { desc.ops(why) }?, hooks, register_in },
        // SAFETY: the caller's promise.
        name: unsafe { name(desc.name) }?,
        // SAFETY: the caller's promise.
        spelling: unsafe { name(desc.spelling) }?,
        // SAFETY: the caller's promise. A name that is too long leaves the spelling to decide.
        mangled: unsafe { name(desc.mangled_name) }.unwrap_or_default(),
        local: has(TSR_TYPE_LOCAL),
        transient: has(TSR_TYPE_TRANSIENT),
        persistent: has(TSR_TYPE_PERSISTENT),
        layout: match desc.layout {
            TSR_LAYOUT_PACKED => Layout::Packed,
            _ if desc.size == 0 || has(TSR_TYPE_EMPTY) => Layout::Tag,
            TSR_LAYOUT_INDEXED => Layout::Indexed,
            TSR_LAYOUT_POOLED => Layout::Pooled,
            _ => Layout::Auto,
        },
    })
}
