//! Which systems a save lists, and bringing a world's into line with them.

use std::ffi::c_char;

use super::super::systems::{SystemState, SystemStates, has_system, set_system_state};
use super::super::{TSR_OK, tsr_world, tsr_world_remove_system};
use super::tsr_load_options;
use crate::error::{Error, Quoted, Result, Why, require};
use crate::memory::{Buf, sort_by_key};
use crate::save::{SavedSystem, SkipKind, Staged};
use crate::world::World;

pub(super) fn saved_systems(world: &tsr_world) -> Result<Buf<SavedSystem>> {
    let (mut states, mut systems) = (SystemStates::new(&world.heap), Buf::new(&world.heap));
    states.capture(world)?;
    for (name, SystemState { paused, registered, timer }) in states.iter() {
        let name = Buf::from_slice(&world.heap, name)?;
        systems.push(SavedSystem { name, registered, paused, timer })?;
    }
    Ok(systems)
}

/// The registered systems that a load will remove and add. Each name ends in a zero byte.
pub(super) struct Changes {
    removed: Buf<Buf<u8>>,
    added: Buf<Buf<u8>>,
}

fn c_name(name: &Buf<u8>) -> *const c_char {
    name.as_ptr().cast()
}

impl Changes {
    /// # Safety
    /// The callbacks of `options` are as described.
    pub(super) unsafe fn plan(
        world: &tsr_world,
        access: &mut World,
        staged: &mut Staged,
        options: &tsr_load_options,
        why: &mut Why,
    ) -> Result<Self> {
        let heap = &staged.heap;
        let terminated = |name: &[u8]| {
            Buf::from_slice(heap, name).and_then(|mut name| name.push(0).map(|()| name))
        };
        let (mut removed, mut added, mut saved_names) =
            (Buf::new(heap), Buf::new(heap), Buf::new(heap));
        for system in staged.systems.iter() {
            saved_names.push(&system.name[..])?;
            if has_system(world, &system.name) {
                continue;
            }
            let name = terminated(&system.name)?;
            // SAFETY: the caller's promise.
            let ask = |knows: unsafe extern "C" fn(_, _) -> bool| unsafe {
                knows(c_name(&name), options.user_data)
            };
            if system.registered && access.call_out_frozen(|| options.knows_system.is_some_and(ask))
            {
                added.push(name)?;
            } else if !system.registered || options.skips_unknown() {
                staged.skipped.add(SkipKind::System, &system.name, b"", 1)?;
            } else {
                let name = Quoted(&system.name);
                let explanation =
                    format_args!("the save runs system {name}, which is not registered");
                return Err(why.because(Error::UnknownName, explanation));
            }
        }
        sort_by_key(&mut saved_names, |&item| item);
        for present in saved_systems(world)?.iter().filter(|system| system.registered) {
            if saved_names.binary_search(&&present.name[..]).is_err() {
                removed.push(terminated(&present.name)?)?;
            }
        }
        Ok(Self { removed, added })
    }

    pub(super) fn remove(&self, access: &mut World) {
        let handle = access.handle.cast();
        for name in self.removed.iter() {
            // SAFETY: the world's own handle, and a name. If a callback removed it first, no matter.
            access.call_out(|| unsafe { tsr_world_remove_system(handle, c_name(name)) });
        }
    }

    /// Adds the new systems, and then gives each saved one that the world has its state.
    ///
    /// # Safety
    /// The callbacks of `options` are as described.
    pub(super) unsafe fn add(
        &self,
        world: &tsr_world,
        access: &mut World,
        staged: &Staged,
        options: &tsr_load_options,
        why: &mut Why,
    ) -> Result {
        let (handle, mut outcome) = (access.handle.cast(), Ok(()));
        for name in self.added.iter() {
            let bare = &name[..name.len() - 1];
            let Some(add) = options.add_system.filter(|_| !has_system(world, bare)) else {
                continue;
            };
            // SAFETY: the caller's promise.
            let status =
                access.call_out(|| unsafe { add(handle, c_name(name), options.user_data) });
            outcome = outcome.and(require(status == TSR_OK, Error::Callback).map_err(|error| {
                let name = Quoted(bare);
                why.because(
                    error,
                    format_args!("the save was loaded, but adding system {name} failed"),
                )
            }));
        }
        for &SavedSystem { ref name, registered, paused, timer } in staged.systems.iter() {
            // One that the world lacks has no state to set.
            let _ = set_system_state(world, name, SystemState { paused, registered, timer });
        }
        outcome
    }
}
