//! What must hold of all features combined. Every run also validates its world after each step.

use std::collections::BTreeSet;

use tessera::ffi::*;

use crate::scenario::{Disturbance, Plan, Shape, run};
use crate::support::seeds;

const SMALL: Shape = Shape {
    steps: 300,
    types: 24,
    early_types: 6,
    favourites: &[],
    bulk: 5,
    population: 40,
    meddling: 12,
    plain: false,
    first_generation: 1,
};
const LARGE: Shape = Shape { steps: 80, bulk: 15, population: 900, meddling: 1, ..SMALL };
const PLAIN: Shape = Shape { early_types: 18, plain: true, ..LARGE };
/// Blocks fill, empty and change hands, among kinds with transient types.
const CHURNING: Shape =
    Shape { favourites: &[12, 18, 1], bulk: 50, population: 700, steps: 60, ..PLAIN };
/// Packed types, with and without comparators, that often have no components.
const PACKED: Shape = Shape { favourites: &[3, 7, 21], population: 12, ..SMALL };
const CROWDED: Shape = Shape { steps: 100, types: 90, early_types: 76, meddling: 3, ..SMALL };
const RETIRING: Shape =
    Shape { steps: 150, population: 300, meddling: 3, first_generation: u32::MAX - 2, ..SMALL };

/// A seed chooses its shape, so that it is all that a replay needs.
const SHAPES: [Shape; 8] = [SMALL, LARGE, CROWDED, PACKED, PLAIN, SMALL, RETIRING, CHURNING];

pub fn plans(usual_seeds: u64) -> impl Iterator<Item = Plan> {
    seeds(usual_seeds).inspect(|seed| println!("seed {seed}")).map(|seed| Plan {
        shape: SHAPES[seed as usize % SHAPES.len()],
        seed,
        shrinks: true,
        undoes_first_use: true,
        nameless_types: true,
        packed_singletons: true,
        disturbance: None,
        disturbed: false,
    })
}

/// What some runs came across, so that a test can tell that it was not idle.
#[derive(Default)]
pub struct Reached(pub BTreeSet<(&'static str, tsr_status)>);

impl Reached {
    pub fn expect(&self, status: tsr_status, names: &'static str) {
        let missing: Vec<_> =
            names.split_whitespace().filter(|&it| !self.0.contains(&(it, status))).collect();
        // A replay of one seed cannot reach everything.
        assert!(missing.is_empty() || seeds(2).count() == 1, "{missing:?} never gave {status}");
    }
}

fn changes_nothing(disturbance: Disturbance, plans: impl Iterator<Item = Plan>) -> Reached {
    let mut reached = Reached::default();
    for plan in plans {
        let calm = Plan { disturbance: Some(disturbance), ..plan };
        let trace = run(Plan { disturbed: true, ..calm });
        trace.assert_same_as(
            &run(calm),
            &format!("TESSERA_SEED={} with {disturbance:?}", plan.seed),
        );
        reached.0.extend(trace.reached);
    }
    reached
}

#[test]
fn a_world_that_rolled_back_goes_on_as_one_that_never_mispredicted() {
    changes_nothing(Disturbance::Rollback { first_use: true }, plans(8))
        .expect(TSR_OK, "restore shrink update");
}

#[test]
fn a_save_and_a_load_change_nothing_that_comes_later() {
    changes_nothing(Disturbance::Reload, plans(8)).expect(TSR_OK, "load update");
}

#[test]
fn a_shrink_changes_nothing_that_comes_later() {
    let plans = plans(8).map(|plan| Plan { shrinks: false, ..plan });
    changes_nothing(Disturbance::Shrinks, plans).expect(TSR_OK, "extra_shrink update");
}

#[test]
fn a_call_that_is_refused_memory_changes_nothing() {
    changes_nothing(Disturbance::Refusals, plans(8)).expect(
        TSR_ERR_OUT_OF_MEMORY,
        "register describe inherit default_system create_many spawn spawn_unset spawn_reserve add
         add_unset reserve replace clone set_enabled set_parent reference_new observe
         singleton_add sort arrange query_new add_system commands_new commands_spawn commands_add
         commands_declare_type snapshot restore save load reserve_entities",
    );
}

#[test]
fn a_world_that_keeps_running_out_of_memory_stays_valid_and_leaks_nothing() {
    let short = |plan| Plan { disturbance: Some(Disturbance::Shortage), disturbed: true, ..plan };
    let reached = Reached(plans(24).flat_map(|plan| run(short(plan)).reached).collect());
    reached.expect(TSR_ERR_OUT_OF_MEMORY, "update apply merge");
}
