//! Snapshots and restores; saves, loads and merges.

use std::ffi::c_void;
use std::ptr::null_mut;

use tessera::ffi::*;

use super::callbacks::guarded;
use super::{Scenario, with};

impl Scenario {
    pub(super) fn save_or_go_back(&self) {
        with(&self.copying_world, true, || match self.random.below(10) {
            0..3 => self.take_snapshot(),
            3..5 => self.restore(),
            5..7 => {
                if let Some(save) = self.save() {
                    let saves = &mut self.holdings.borrow_mut().saves;
                    saves.insert(0, save);
                    saves.truncate(3);
                }
            }
            choice => {
                let save = self.random.pick(&self.holdings.borrow().saves);
                let merges = choice != 7 && self.entity_count() < self.plan.shape.population;
                save.map(|save| with(&self.no_first_use, true, || self.load(&save, merges)));
            }
        });
    }

    fn take_snapshot(&self) {
        let (world, position) = (self.world, self.random.below(2));
        let mut snapshot = null_mut();
        if self.holdings.borrow().snapshots.len() <= position {
            if call!(self, tsr_snapshot_new(world, &mut snapshot)) != TSR_OK {
                return;
            }
            self.holdings.borrow_mut().snapshots.push((snapshot, Vec::new()));
        }
        let position = position.min(self.holdings.borrow().snapshots.len() - 1);
        snapshot = self.holdings.borrow().snapshots[position].0;
        if call!(self, tsr_world_snapshot(world, snapshot, null_mut()), position) == TSR_OK {
            self.holdings.borrow_mut().snapshots[position].1 = self.used.borrow().clone();
        }
    }

    fn restore(&self) {
        let position = self.random.below(2);
        let held = self.holdings.borrow().snapshots.get(position).cloned();
        let allowed = |it: &(_, _)| self.plan.undoes_first_use || it.1 == *self.used.borrow();
        let Some((snapshot, used)) = held.filter(allowed) else { return };
        if call!(self, tsr_world_restore(self.world, snapshot, null_mut()), position) == TSR_OK {
            self.used.replace(used);
            // A later reference stays good if an earlier one had its target, which a load forgets.
            if self.plan.disturbance == Some(super::Disturbance::Reload) {
                self.free_references();
            }
        }
    }

    /// The bytes are not traced, since the format may grow.
    fn save(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::<u8>::new();
        let status = self.call("save", String::new(), || {
            bytes.clear();
            c!(tsr_world_save(self.world, Some(append), (&raw mut bytes).cast(), null_mut()))
        });
        (status == TSR_OK).then_some(bytes)
    }

    fn load(&self, save: &[u8], merges: bool) -> tsr_status {
        let flags = if merges { TSR_LOAD_MERGE } else { 0 };
        let options = sized!(tsr_load_options { flags, on_merged: Some(merged) });
        let (start, size) = (save.as_ptr().cast(), save.len());
        let load = || c!(tsr_world_load_memory(self.world, start, size, &options, null_mut()));
        match merges {
            // A merge that runs out of memory is documented to use up handles.
            true => self.call_once("merge", String::new(), load),
            false => self.call("load", String::new(), load),
        }
    }

    pub(super) fn roll_back_after(&self, detour: impl FnOnce()) {
        let (world, snapshot) = (self.world, get!(tsr_snapshot_new(self.world)));
        with(&self.muted, true, || ok!(tsr_world_snapshot(world, snapshot, null_mut())));
        detour();
        with(&self.muted, true, || {
            let status = call!(self, tsr_world_restore(world, snapshot, null_mut()));
            assert_eq!(status, TSR_OK);
            ok!(tsr_snapshot_free(snapshot));
        });
    }

    pub(super) fn reload_after(&self, detour: impl FnOnce()) {
        let save = self.save().expect("a world at rest can be saved");
        detour();
        assert_eq!(with(&self.muted, true, || self.load(&save, false)), TSR_OK);
    }
}

extern "C" fn append(bytes: *const c_void, size: usize, to: *mut c_void) -> tsr_status {
    c!((*to.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes.cast(), size)));
    TSR_OK
}

extern "C" fn merged(saved: tsr_entity, created: tsr_entity, user: *mut c_void) -> tsr_status {
    guarded(user, |scenario, _| {
        scenario.note(format!("merged {saved:x} as {created:x}"));
        TSR_OK
    })
}
