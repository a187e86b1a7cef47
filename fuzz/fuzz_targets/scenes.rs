//! The model test's worlds, and what must hold of one that has been given any file.

#[path = "../../tests/model/scenes/generate.rs"]
mod generate;
#[path = "../../tests/model/scenes/shapes.rs"]
mod shapes;
#[path = "../../tests/model/scenes/stage.rs"]
mod stage;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use tessera::ffi::*;

use crate::support::Random;
use stage::Kind;
pub use stage::Stage;

pub const MEMORY_LIMIT: usize = 1 << 20;

thread_local! {
    static KINDS: &'static [&'static Kind] = generate::usual_kinds().leak();
    /// A world that has only refused loads, and its save. Making one takes longer than a refusal.
    static UNCHANGED: Cell<Option<ManuallyDrop<(Stage, Vec<u8>)>>> = const { Cell::new(None) };
}

/// A world with every type, after so many random changes.
pub fn world(seed: u64, changes: usize) -> Stage {
    let (mut stage, random) = (KINDS.with(|kinds| Stage::ready(kinds)), Random::new(seed));
    (0..changes).for_each(|_| stage.change(&random));
    if seed % 5 == 4 {
        ok!(tsr_world_set_fixed_step(stage.world, 0.25, 4, null_mut()));
    }
    stage
}

/// Writes inputs to start from, if `TESSERA_FUZZ_CORPUS` names a directory for them.
pub fn write_seeds(inputs: impl Iterator<Item = Vec<u8>>) {
    let Ok(directory) = std::env::var("TESSERA_FUZZ_CORPUS") else { return };
    for (number, input) in inputs.enumerate() {
        std::fs::write(format!("{directory}/seed-{number}"), input).unwrap();
    }
}

/// A refusal must say why and change nothing. A success must leave a world that comes back from both
/// formats, and that can be copied.
pub fn check_load(file: &[u8], flags: u32, refusals: &[tsr_status]) {
    let (stage, before) = UNCHANGED.take().map(ManuallyDrop::into_inner).unwrap_or_else(|| {
        let stage = world(3, 12);
        let before = stage.save(false);
        (stage, before)
    });
    let outcome = stage.load(file, flags, MEMORY_LIMIT);
    stage.validate();
    if let Err((status, message)) = outcome {
        assert!(refusals.contains(&status), "status {status}: {message}");
        let is_placed = message.starts_with("line ") || status == TSR_ERR_LIMIT;
        assert!(is_placed || flags & TSR_LOAD_JSON == 0, "no place is given: {message}");
        assert!(stage.save(false) == before, "a refused load changed the world");
        return UNCHANGED.set(Some(ManuallyDrop::new((stage, before))));
    }
    let twin = world(0, 0);
    for (is_json, flags) in [(false, 0), (true, TSR_LOAD_JSON)] {
        twin.load(&stage.save(is_json), flags, 0).unwrap();
        // A scene does not keep a claim to be sorted that the comparator denies.
        let found = twin.diff(&stage);
        assert!(found.iter().all(|it| is_json && *it.1[1] == *c"(sorted)"), "{found:?}");
    }
    ok!(tsr_world_copy_from(twin.world, stage.world, TSR_REPLACE_RUN_HOOKS, null_mut()));
    twin.assert_same_as(&stage);
    if let Some(&root) = stage.living().first() {
        ok!(tsr_world_instantiate(twin.world, stage.world, root, 0, null_mut(), null_mut()));
        assert!(!twin.agrees_with(&stage));
    }
    twin.validate();
    drop((stage, twin));
    assert_eq!(shapes::BUILT.get(), 0, "values were leaked, or destroyed twice");
}
