//! Detaching a module, and keeping the systems' state.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::{mem, ptr};

use crate::ffi::*;

/// Stands for a module: its address is the module's, and it counts its callbacks.
#[derive(Default)]
struct Module {
    runs: Cell<u32>,
    releases: Cell<u32>,
}

unsafe extern "C" fn run(_: *const tsr_pass, module: *mut c_void) -> tsr_status {
    // SAFETY: each test's modules outlive its world.
    unsafe { &*module.cast::<Module>() }.runs.update(|runs| runs + 1);
    TSR_OK
}

unsafe extern "C" fn release(module: *mut c_void) {
    // SAFETY: as in `run`.
    unsafe { &*module.cast::<Module>() }.releases.update(|releases| releases + 1);
}

/// A world with one entity, which has the one type, from a module.
struct Fixture(*mut tsr_world, tsr_type);

impl Fixture {
    fn new(module: &Module) -> Self {
        let (mut world, mut id, mut entity) = (ptr::null_mut(), 0, 0);
        // SAFETY: every pointer is a live local or the world just made, and zeros are defaults.
        unsafe {
            let desc = tsr_type_desc {
                struct_size: size_of::<tsr_type_desc>(),
                alignment: 1,
                module: ptr::from_ref(module).cast(),
                ..mem::zeroed()
            };
            assert_eq!(tsr_world_new(ptr::null(), &mut world), TSR_OK);
            assert_eq!(tsr_world_register_type(world, &desc, &mut id, ptr::null_mut()), TSR_OK);
            assert_eq!(tsr_world_spawn(world, &id, &ptr::null(), 1, &mut entity), TSR_OK);
        }
        Self(world, id)
    }

    fn add(&self, name: &CStr, module: &Module, phase: u32, interval: f32) {
        let user_data = ptr::from_ref(module).cast_mut().cast();
        let desc = tsr_system_desc {
            struct_size: size_of::<tsr_system_desc>(),
            name: name.as_ptr(),
            order: 0,
            interval,
            flags: 0,
            phase,
            terms: &tsr_term { type_id: self.1, flags: 0 },
            term_count: 1,
            run: Some(run),
            initialize: None,
            release: Some(release),
            user_data,
            key: ptr::null(),
            module: user_data,
        };
        // SAFETY: the world is live, and so is all that `desc` points at.
        assert_eq!(unsafe { tsr_world_add_system(self.0, &desc, ptr::null_mut()) }, TSR_OK);
    }

    fn update(&self, delta_time: f32) {
        // SAFETY: the world is live.
        assert_eq!(unsafe { tsr_world_update(self.0, delta_time, ptr::null_mut()) }, TSR_OK);
    }

    fn detach(&self, module: &Module) {
        let module = ptr::from_ref(module).cast();
        // SAFETY: the world is live.
        assert_eq!(unsafe { tsr_world_detach_module(self.0, module, ptr::null_mut()) }, TSR_OK);
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        // SAFETY: the fixture owns the world.
        assert_eq!(unsafe { tsr_world_free(self.0) }, TSR_OK);
    }
}

#[test]
fn a_default_system_passes_to_another_module_that_has_its_type() {
    let (plugin, host) = (Module::default(), Module::default());
    let fixture = Fixture::new(&host);
    fixture.add(c"own", &plugin, 0, 0.0);
    fixture.add(c"", &plugin, TSR_PHASE_UPDATE, 0.0);
    fixture.add(c"", &host, TSR_PHASE_UPDATE, 0.0);
    fixture.update(1.0);
    fixture.detach(&plugin);
    fixture.update(1.0);
    assert_eq!((plugin.runs.get(), plugin.releases.get()), (2, 2));
    assert_eq!((host.runs.get(), host.releases.get()), (1, 0));
}

#[test]
fn whatever_mentions_a_retired_type_goes() {
    let (plugin, host) = (Module::default(), Module::default());
    let fixture = Fixture::new(&plugin);
    let (mut commands, mut report) = (ptr::null_mut(), tsr_command_report::default());
    fixture.add(c"over the plugin's type", &host, 0, 0.0);
    // SAFETY: every pointer is a live local, the world or the buffer just made.
    unsafe {
        assert_eq!(tsr_commands_new(fixture.0, &mut commands), TSR_OK);
        assert_eq!(
            tsr_commands_spawn(commands, &fixture.1, &ptr::null(), 1, ptr::null_mut()),
            TSR_OK
        );
        fixture.detach(&plugin);
        assert_eq!(tsr_world_apply(fixture.0, commands, &mut report), TSR_OK);
        assert_eq!(tsr_commands_free(commands), TSR_OK);
    }
    assert_eq!((host.releases.get(), report.applied, report.skipped), (1, 0, 1));
}

#[test]
fn timers_and_pauses_are_put_back_by_name() {
    let (slow, other) = (Module::default(), Module::default());
    let (fixture, mut snapshot) = (Fixture::new(&other), ptr::null_mut());
    fixture.add(c"gone", &other, 0, 0.0);
    fixture.add(c"slow", &other, 0, 1.0);
    fixture.update(0.75);
    // SAFETY: the world is live, and the snapshot is freed last.
    unsafe {
        assert_eq!(tsr_snapshot_new(fixture.0, &mut snapshot), TSR_OK);
        assert_eq!(tsr_world_snapshot(fixture.0, snapshot, ptr::null_mut()), TSR_OK);
        assert_eq!(tsr_world_remove_system(fixture.0, c"gone".as_ptr()), TSR_OK);
        assert_eq!(tsr_world_remove_system(fixture.0, c"slow".as_ptr()), TSR_OK);
        fixture.add(c"slow", &slow, 0, 1.0);
        assert_eq!(tsr_world_pause_system(fixture.0, c"slow".as_ptr(), true), TSR_OK);
        assert_eq!(tsr_world_restore(fixture.0, snapshot, ptr::null_mut()), TSR_OK);
        assert_eq!(tsr_snapshot_free(snapshot), TSR_OK);
    }
    fixture.update(0.25);
    assert_eq!(slow.runs.get(), 1);
}
