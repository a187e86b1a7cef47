//! Worlds under random calls.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use tessera::ffi::*;

use crate::oracle::Oracle;
use crate::subject::{self, Profile, Shortage};
use crate::support::seeds;

const SMALL: Profile = Profile {
    steps: 600,
    types: 18,
    population: 30,
    settlers: 0,
    meddling: 25,
    first_generation: 1,
    shortage: Shortage::Never,
    long_reservations: true,
    calm: false,
    poisons: false,
};

const LARGE: Profile = Profile { steps: 400, types: 12, population: 1200, meddling: 2, ..SMALL };

const CROWDED: Profile = Profile { types: 84, population: 300, meddling: 5, ..SMALL };

/// What some runs came across, so that a test can tell that it was not idle.
#[derive(Default)]
struct Coverage {
    outcomes: BTreeSet<(String, tsr_status)>,
    situations: BTreeSet<String>,
}

impl Coverage {
    fn of(profile: Profile, usual_seeds: u64) -> Self {
        let mut coverage = Self::default();
        seeds(usual_seeds).for_each(|seed| _ = coverage.run(profile, seed));
        coverage
    }

    /// Checks one run against the model, and gives a hash of all that its calls did, apart from
    /// those that were refused memory.
    fn run(&mut self, profile: Profile, seed: u64) -> u64 {
        println!("seed {seed}");
        let (mut oracle, mut hasher) = (Oracle::default(), DefaultHasher::new());
        self.situations.extend(subject::run(profile, seed, |record| {
            oracle.check(record);
            if record.status != TSR_ERR_OUT_OF_MEMORY {
                record.hash(&mut hasher);
            }
        }));
        self.outcomes.extend(oracle.outcomes);
        hasher.finish()
    }

    fn expect(&self, status: tsr_status, calls: &str) {
        for call in calls.split_whitespace() {
            assert!(self.outcomes.contains(&(call.into(), status)), "no {call} returned {status}");
        }
    }
}

#[test]
fn a_small_world_agrees_with_the_model_while_callbacks_change_it() {
    let coverage = Coverage::of(SMALL, 16);
    coverage.expect(
        TSR_OK,
        "Register ReserveEntities Create CreateMany Spawn SpawnUnset SpawnReserve SpawnCommit
         SpawnCancel Add AddOrGet AddUnset Reserve Commit Cancel Replace Clone SetEnabled Remove
         Destroy DestroyMany DestroyListed Clear Free Shrink SetParent Observe Unobserve Refer
         Follow AddSingleton BuildSingleton GetSingleton RemoveSingleton Pin Unpin Sort Arrange
         Loop Inspect List Walk Count",
    );
    coverage.expect(TSR_ERR_BUSY, "Create Spawn Add Remove Destroy Shrink SetParent Sort");
    coverage.expect(TSR_ERR_STALE, "Add Commit SpawnCommit Follow Unobserve");
    coverage.expect(TSR_ERR_CALLBACK, "Spawn Add Clone Remove Destroy");
    coverage.expect(TSR_ERR_VETOED, "Remove");
    coverage.expect(TSR_ERR_CYCLE, "SetParent");
}

#[test]
fn a_world_of_several_blocks_agrees_with_the_model_in_every_kind_of_loop() {
    let situations = Coverage::of(LARGE, 4).situations;
    let shapes = [TSR_SPAN_RUN, TSR_SPAN_DENSE, TSR_SPAN_LIST, TSR_SPAN_ROWS];
    let others = ["a kept batch", "a rewind, ordered: false", "a rewind, ordered: true"];
    let shapes = shapes.map(|shape| format!("span shape {shape}"));
    assert_eq!(situations, shapes.into_iter().chain(others.map(String::from)).collect());
}

#[test]
fn a_world_of_plain_types_agrees_with_the_model_on_its_shortcuts() {
    let profile = Profile { calm: true, long_reservations: false, population: 700, ..LARGE };
    Coverage::of(profile, 5).expect(TSR_OK, "Create SpawnUnset AddUnset Remove Destroy");
}

#[test]
fn no_value_in_use_is_reported_to_a_sanitizer() {
    let profile = Profile { poisons: true, shortage: Shortage::Sometimes, ..SMALL };
    Coverage::of(profile, 4).expect(TSR_OK, "Add Remove Destroy Shrink Sort");
}

#[test]
fn a_world_of_many_types_agrees_with_the_model() {
    Coverage::of(CROWDED, 4).expect(TSR_OK, "Register Spawn Clone Destroy");
}

#[test]
fn a_world_whose_generations_run_out_agrees_with_the_model() {
    let profile = Profile { first_generation: u32::MAX - 1, population: 500, steps: 300, ..LARGE };
    Coverage::of(profile, 3).expect(TSR_OK, "CreateMany DestroyMany Shrink");
}

#[test]
fn a_world_short_of_memory_agrees_with_the_model() {
    let profile = Profile { shortage: Shortage::Sometimes, types: 24, population: 60, ..SMALL };
    Coverage::of(profile, 8).expect(TSR_ERR_OUT_OF_MEMORY, "Spawn Add Clone Reserve Loop");
}

#[test]
fn the_same_calls_give_the_same_handles_and_order() {
    let (profile, mut coverage) =
        (Profile { population: 400, steps: 300, ..CROWDED }, Coverage::default());
    for seed in seeds(2) {
        assert_eq!(coverage.run(profile, seed), coverage.run(profile, seed));
    }
}

/// Every refused call must change nothing: the run then equals one that always had memory.
fn sweep(profile: Profile, usual_seeds: u64) -> Coverage {
    let (mut coverage, profile) = (Coverage::default(), Profile { meddling: 0, ..profile });
    let plenty = Profile { long_reservations: false, ..profile };
    for seed in seeds(usual_seeds) {
        let swept = coverage.run(Profile { shortage: Shortage::Sweep, ..plenty }, seed);
        assert_eq!(swept, coverage.run(plenty, seed), "a refusal left a trace");
    }
    coverage
}

#[test]
fn failing_each_allocation_in_turn_changes_nothing() {
    sweep(Profile { steps: 400, population: 20, ..SMALL }, 5).expect(
        TSR_ERR_OUT_OF_MEMORY,
        "Register Spawn SpawnUnset SpawnReserve Add AddOrGet AddUnset Reserve Replace Clone
         SetEnabled SetParent Observe Refer AddSingleton BuildSingleton Sort Arrange",
    );
}

#[test]
fn failing_each_allocation_in_turn_changes_nothing_in_large_and_crowded_worlds() {
    sweep(Profile { steps: 300, settlers: 300, ..LARGE }, 2)
        .expect(TSR_ERR_OUT_OF_MEMORY, "Create CreateMany ReserveEntities Spawn");
    sweep(Profile { steps: 300, ..CROWDED }, 1).expect(TSR_ERR_OUT_OF_MEMORY, "Spawn Add Clone");
}
