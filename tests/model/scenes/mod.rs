//! Scenes: generated types and worlds through copies, both formats, fields by path and `diff`.
//!
//! The fuzzers use `shapes`, `stage` and `generate` too.

mod copies;
mod generate;
mod paths;
mod shapes;
mod stage;

use tessera::ffi::*;

use crate::support::{Random, seeds};
use generate::{random_kinds, usual_kinds};
use paths::Fields;
use shapes::{NOTHING, Temporary, Value, array, basic, container, named, record};
use stage::{Kind, Stage};

fn generated_worlds(usual_seeds: u64) -> impl Iterator<Item = (Random, Stage)> {
    seeds(usual_seeds).map(|seed| {
        println!("seed {seed}");
        let random = Random::new(seed);
        let first_generation = [1, 1, 7, u32::MAX - 1][seed as usize % 4];
        let mut stage = Stage::new(&random_kinds(&random), first_generation);
        for _ in 0..random.below(200) {
            stage.change(&random);
            if random.below(150) == 0 {
                stage.churn(&random);
            }
        }
        (random, stage)
    })
}

#[test]
fn a_generated_world_comes_back_from_both_formats() {
    for (_, stage) in generated_worlds(60) {
        for (is_json, flags) in [(false, 0), (true, TSR_LOAD_JSON)] {
            let (file, loaded) = (stage.save(is_json), Stage::ready(&stage.kinds));
            loaded.load(&file, flags, 0).unwrap();
            loaded.validate();
            loaded.assert_same_as(&stage);
            assert_eq!(loaded.contents(), stage.contents());
            assert!(loaded.save(is_json) == file, "it was written otherwise the second time");
            loaded.load(&file, flags | TSR_LOAD_MERGE, 0).unwrap();
            assert_eq!(loaded.living().len(), 2 * stage.living().len());
            assert_eq!(loaded.contents().singletons, stage.contents().singletons);
        }
    }
}

#[test]
fn a_merge_passes_over_a_singleton_whose_fields_have_changed() {
    let stage_with = |number, angry| {
        let moods = named(TSR_FIELD_UINT8, &[("Calm", 0), ("Angry", angry)]);
        let list = container(TSR_FIELD_LIST, false).holding(&[("", basic(number))]);
        let shape = record(&[("sizes", array(basic(number), 2)), ("mood", moods), ("more", list)]);
        Stage::ready(&[Kind::new("Rules", shape, TSR_LAYOUT_AUTO)])
    };
    let (old, new) = (stage_with(TSR_FIELD_INT16, 1), stage_with(TSR_FIELD_INT64, 2));
    let pair = Value::Parts(vec![Value::Bits(3), Value::Bits(4)]);
    let rules = |mood| Value::Parts(vec![pair.clone(), Value::Bits(mood), pair.clone()]);
    let (id, mut value) = (old.id(old.kinds[0]), Temporary::new(old.kinds[0].shape, &rules(1)));
    let _: *mut _ = get!(tsr_world_singleton_add(old.world, id, value.place()));
    let entity = get!(tsr_world_spawn(old.world, &id, &value.place().cast_const(), 1));
    let made = new.load(&old.save(false), TSR_LOAD_MERGE, 0).unwrap();
    assert_eq!(new.contents().things[&made[&entity]].components[&0].0, rules(2));
    assert!(new.contents().singletons.is_empty());
}

#[test]
fn a_loaded_subtree_never_gives_out_a_handle_that_its_world_has_had() {
    let (stage, loaded) = (Stage::new(&[], 1), Stage::new(&[], 1));
    let root = get!(tsr_world_create(stage.world));
    let dead = [0; 3].map(|_| {
        let entity = get!(tsr_world_create(stage.world));
        ok!(tsr_world_destroy(stage.world, entity));
        entity
    });
    ok!(tsr_world_create_at(stage.world, dead[0]));
    loaded.load(&stage.try_save(Some(root), false).unwrap(), 0, 0).unwrap();
    let next = get!(tsr_world_create(loaded.world));
    assert_eq!(next as u32, dead[0] as u32);
    assert!(!dead.contains(&next));
}

#[test]
fn a_tool_without_the_types_sees_the_same_world() {
    for (_, stage) in generated_worlds(40) {
        let (file, tool) = (stage.save(false), Stage::new(&[], 1));
        tool.define_types(&file, 0).unwrap();
        tool.load(&file, 0, 0).unwrap();
        tool.assert_same_as(&stage);
        let [from_save, from_scene] = [0; 2].map(|_| Stage::ready(&stage.kinds));
        from_save.load(&tool.save(false), 0, 0).unwrap();
        from_save.assert_same_as(&stage);
        from_scene.load(&tool.save(true), TSR_LOAD_JSON, 0).unwrap();
        from_scene.assert_same_as(&stage);
    }
}

#[test]
fn a_tool_sees_that_a_type_with_only_a_singleton_is_packed() {
    let (stage, tool) = (Stage::new(&usual_kinds(), 1), Stage::new(&[], 1));
    let (depth, value) = (stage.id(stage.kinds[1]), [0u64; 2]);
    let _: *mut _ = get!(tsr_world_singleton_add(stage.world, depth, value.as_ptr().cast()));
    tool.define_types(&stage.save(false), 0).unwrap();
    tool.load(&stage.save(false), 0, 0).unwrap();
    tool.assert_same_as(&stage);
}

/// Ranking each key twice would take 2^45 steps.
#[test]
fn sets_that_are_nested_deep_in_their_own_keys_can_be_written() {
    let knot = |size, inner: Vec<Value>| {
        let inner = inner.into_iter().map(|key| (key, NOTHING)).collect();
        Value::Parts(vec![Value::Bits(size), Value::Entries(inner)])
    };
    let value = (0..45).fold(knot(0, vec![]), |inner, _| knot(0, vec![inner, knot(1, vec![])]));
    let (stage, loaded) = (Stage::ready(&usual_kinds()), Stage::ready(&usual_kinds()));
    let kind = stage.kinds[7];
    let mut source = Temporary::new(kind.shape, &value);
    let _: tsr_entity =
        get!(tsr_world_spawn(stage.world, &stage.id(kind), &source.place().cast_const(), 1));
    loaded.load(&stage.save(true), TSR_LOAD_JSON, 0).unwrap();
    loaded.assert_same_as(&stage);
    assert_eq!(loaded.contents(), stage.contents());
}

/// Several threads may read at once, so a read must leave the world alone.
#[test]
fn a_tool_takes_no_memory_for_good_by_reading_fields() {
    let mut parts = 0;
    for (_, stage) in generated_worlds(10) {
        let (file, tool) = (stage.save(false), Stage::new(&stage.kinds, 1));
        tool.define_types(&file, 0).unwrap();
        tool.load(&file, 0, 0).unwrap();
        let bytes = tool.host.bytes.get();
        for (entity, thing) in stage.contents().things {
            for kind in thing.components.keys().map(|&it| stage.kinds[it]) {
                if kind.shape.size != 0 {
                    parts += Fields { stage: &tool, entity, id: tool.id(kind) }.list(c"").len();
                }
            }
        }
        assert_eq!(tool.host.bytes.get(), bytes);
    }
    assert!(parts > 0);
}

#[test]
fn diff_finds_nothing_exactly_when_the_checksums_agree() {
    let mut outcomes = [0; 2];
    for (random, stage) in generated_worlds(20) {
        let (file, mut other) = (stage.save(false), Stage::ready(&stage.kinds));
        for _ in 0..20 {
            other.load(&file, 0, 0).unwrap();
            other.handles = stage.handles.clone();
            other.change(&random);
            let agree = stage.agrees_with(&other);
            assert_eq!(other.agrees_with(&stage), agree);
            assert!(!agree || stage.contents() == other.contents());
            outcomes[usize::from(agree)] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}
