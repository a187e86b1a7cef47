//! What may happen to a world without changing its trace.

use tessera::ffi::*;

use super::types::is_transient;
use super::{Scenario, with};
use crate::rows::matches;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Disturbance {
    /// A snapshot, other steps, and a restore.
    Rollback { first_use: bool },
    /// A save, other steps, and a load.
    Reload,
    /// A shrink between steps, or before a call at any depth.
    Shrinks,
    /// Allocations are refused one after another, and the call is made again until it has all.
    Refusals,
    /// Allocations are refused at random, in any call. This one does change the trace.
    Shortage,
}

impl Scenario {
    pub(super) fn suffers(&self, disturbance: Disturbance) -> bool {
        self.plan.disturbed && self.plan.disturbance == Some(disturbance)
    }

    pub(super) fn disturb_before_call(&self) {
        self.risk_shrink(3);
        self.risk_shortage();
    }

    fn risk_shrink(&self, chance: usize) {
        if self.suffers(Disturbance::Shrinks) && self.luck.percent(chance) {
            self.reach("extra_shrink", c!(tsr_world_shrink(self.world)));
        }
    }

    pub(super) fn risk_shortage(&self) {
        if self.suffers(Disturbance::Shortage) && self.luck.percent(40) {
            let most = if self.luck.percent(70) { 3 } else { 200 };
            self.host.refuse_after(Some(self.luck.below(most)));
        }
    }

    /// Traces a call that a lack of memory must undo completely.
    pub(super) fn call(
        &self,
        name: &'static str,
        detail: String,
        mut call: impl FnMut() -> i32,
    ) -> i32 {
        if !self.suffers(Disturbance::Refusals) {
            return self.call_once(name, detail, call);
        }
        // A checksum for each call of a bulk step would take too long. The twin covers those.
        let state = || (self.depth.get() == 0).then(|| self.checksum());
        let (before, random, mut granted) = (state(), self.random.clone(), 0);
        loop {
            let start = self.trace.borrow().lines.len();
            let bytes = self.host.bytes.get();
            self.host.refuse_after(Some(granted));
            let status = self.call_once(name, detail.clone(), &mut call);
            if status != TSR_ERR_OUT_OF_MEMORY {
                return status;
            }
            assert_eq!(state(), before, "a refused {name} changed the world");
            let kept = self.host.bytes.get().saturating_sub(bytes);
            // Only the spare room of a table that grew may stay.
            assert!(kept <= 4096 + bytes / 8, "a refused {name} kept {kept} bytes beside {bytes}");
            self.trace.borrow_mut().set_aside(start);
            self.random.continue_as(&random);
            granted += 1 + self.luck.below(granted / 4 + 1);
        }
    }

    pub(super) fn disturb_between_steps(&self) {
        let first_use = match self.plan.disturbance {
            Some(Disturbance::Rollback { first_use }) => Some(first_use),
            Some(Disturbance::Reload) => None,
            _ => return self.risk_shrink(30),
        };
        if !self.random.percent(5 + self.plan.shape.bulk / 2) {
            return;
        }
        // Both twins give up what the way back is documented to drop.
        self.remove_transient_components();
        if first_use.is_none() {
            self.free_references();
        }
        if self.plan.disturbed {
            let start = self.trace.borrow().lines.len();
            match first_use {
                Some(first_use) => self.roll_back_after(|| self.mispredict(first_use)),
                None => self.reload_after(|| self.mispredict(false)),
            }
            self.trace.borrow_mut().set_aside(start);
        }
        self.note_state();
    }

    pub(super) fn free_references(&self) {
        let references = std::mem::take(&mut self.holdings.borrow_mut().references);
        references.iter().for_each(|it| ok!(tsr_reference_free(it.0)));
    }

    fn remove_transient_components(&self) {
        for number in (1..=self.plan.shape.types).filter(|&number| is_transient(number)) {
            let term = tsr_term { type_id: self.id(number), flags: TSR_TERM_INCLUDE_DISABLED };
            for entity in matches(self.world, &[term]) {
                with(&self.muted, true, || ok!(tsr_world_remove(self.world, entity, term.type_id)));
            }
        }
    }

    /// Takes steps that the twin never does. No restore takes back an observer or a system that
    /// the program added itself, so these steps have holdings of their own.
    fn mispredict(&self, first_use: bool) {
        let (held, used) = (self.holdings.take(), self.used.borrow().clone());
        let random = self.random.clone();
        self.random.continue_as(&super::generator(self.luck.below(1 << 30)));
        with(&self.mispredicting, true, || {
            with(&self.no_first_use, !first_use, || {
                if first_use {
                    self.spawn(&[self.use_type(self.any_number())]);
                }
                (0..self.luck.below(12)).for_each(|_| self.take_step());
            });
        });
        self.give_back_holdings();
        self.holdings.replace(held);
        self.used.replace(used);
        self.random.continue_as(&random);
    }
}
