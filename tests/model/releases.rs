//! The same seeds give the same trace: on every run, and on each past release.

use tessera::ffi::*;

use crate::kept;
use crate::library::with_shared;
use crate::properties::{Reached, plans};
use crate::scenario::{Plan, run};
use crate::support::seeds;

/// Everything that the comparison with a release leaves out. Besides the settings below:
///
/// - Memory figures, which now count all that the allocator has handed out. No trace has them.
/// - Which allocation a refusing allocator fails, and how long runs and batches are. Both follow
///   from the layout, which may change. Nothing is refused here, and a trace has single visits.
/// - The order of copies and destructors within a snapshot, a restore, a load or the end of a
///   world, and the calls of moves and comparators, for the same reason.
/// - The corrections of lost data. No type here has padding, an unlisted handle, a field that
///   changes its kind or a serializer that overruns, and no load meets an unknown type.
fn without_corrected_faults(plan: Plan) -> Plan {
    Plan {
        // 1af2da0 raised an empty block's generations, and so changed handles and the checksum.
        shrinks: false,
        // 1af2da0 kept the order of hooks, destructors, child types and default systems, and the
        // timers, that a type's first use after the snapshot had set up.
        undoes_first_use: false,
        // 1af2da0 lost track of nameless types in spawn kinds at a load, which changed handles.
        nameless_types: false,
        // 1af2da0 forgot at a load whether a packed type without components was sorted, which the
        // checksum shows if the type has a singleton.
        packed_singletons: false,
        ..plan
    }
}

/// Compares with the shared library that `TESSERA_RELEASE` names, as `.ci/checks/25-model-releases`
/// has it do; or else with a second run of this one.
#[test]
fn the_same_seeds_give_the_same_trace() {
    let (release, mut reached) = (std::env::var("TESSERA_RELEASE").ok(), Reached::default());
    let reference = release.as_deref().unwrap_or("a second run");
    for plan in plans(12).map(without_corrected_faults) {
        let trace = run(plan);
        let expected =
            release.as_ref().map_or_else(|| run(plan), |it| with_shared(it, || run(plan)));
        trace.assert_same_as(&expected, &format!("TESSERA_SEED={} against {reference}", plan.seed));
        reached.0.extend(trace.reached);
    }
    reached.expect(
        TSR_OK,
        "create create_many spawn spawn_unset spawn_commit spawn_cancel add add_or_get add_unset
         commit cancel replace clone set_enabled remove destroy destroy_many set_parent
         reference_new observe unobserve singleton_add singleton_commit singleton_remove
         reserve_entities pin query_refresh sort arrange add_system remove_system pause_system
         default_system update slice child_visit commands_spawn commands_add commands_remove
         commands_set_enabled commands_set_parent commands_destroy commands_declare_type apply
         snapshot restore save load merge clear three_blocks 65_types_in_a_block",
    );
    reached.expect(TSR_ERR_BUSY, "spawn add remove destroy update snapshot");
    reached.expect(TSR_ERR_CALLBACK, "spawn add destroy");
    reached.expect(TSR_ERR_VETOED, "remove");
    println!("same as {reference}");
}

/// A release has only the plain cursor, which is what loops over kept matches must agree with.
#[test]
fn kept_matches_give_the_visits_of_a_release() {
    let Ok(release) = std::env::var("TESSERA_RELEASE") else { return };
    let plan = kept::Plan { disturbed: false, ..kept::SEVERAL_BLOCKS };
    for seed in seeds(4).take(16) {
        let visits = kept::run(plan, seed).0;
        let expected = with_shared(&release, || kept::run(plan, seed).0);
        let difference = visits.iter().zip(&expected).find(|(found, wanted)| found != wanted);
        assert_eq!(difference, None, "TESSERA_SEED={seed} against {release}");
        assert_eq!(visits.len(), expected.len(), "TESSERA_SEED={seed} against {release}");
    }
}
