//! Two worlds that copy from each other in every way, against what each call should leave.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_void;
use std::ptr::null_mut;

use tessera::ffi::*;

use super::generate::{random_kinds, usual_kinds};
use super::paths::Fields;
use super::shapes::{BUILT, Value};
use super::stage::{Contents, Index, Outcome, Stage, Thing, explained};
use crate::support::{Random, seeds};

type Made = BTreeMap<tsr_entity, tsr_entity>;

/// Says whether a handle has become null. An entry goes if that happens in its key.
fn remap(value: &mut Value, map: &dyn Fn(tsr_entity) -> tsr_entity) -> bool {
    match value {
        Value::Bits(_) | Value::Text(_) => false,
        Value::Handle(handle) => std::mem::replace(handle, map(*handle)) != 0 && *handle == 0,
        Value::Parts(parts) => parts.iter_mut().fold(false, |lost, it| remap(it, map) | lost),
        Value::Choice(_, held) => remap(held, map),
        Value::Entries(entries) => {
            let mut lost = false;
            for (mut key, mut value) in std::mem::take(entries) {
                if remap(&mut key, map) {
                    lost = true;
                } else {
                    lost |= remap(&mut value, map);
                    entries.insert(key, value);
                }
            }
            lost
        }
    }
}

impl Contents {
    /// Parents first.
    fn subtree(&self, root: tsr_entity) -> Vec<tsr_entity> {
        let below = self.things[&root].children.iter().flat_map(|&it| self.subtree(it));
        [root].into_iter().chain(below).collect()
    }

    /// Adds the copies that `made` names. A handle to any other entity is kept, or else is null.
    fn add_copies(&mut self, source: &Self, made: &Made, keeps_others: bool) {
        let map = |it| made.get(&it).copied().unwrap_or(if keeps_others { it } else { 0 });
        for (original, &copy) in made {
            let mut thing = source.things[original].clone();
            thing.parent = made.get(&thing.parent).copied().unwrap_or(0);
            thing.children.iter_mut().for_each(|it| *it = made[it]);
            thing.components.values_mut().for_each(|it| _ = remap(&mut it.0, &map));
            assert!(self.things.insert(copy, thing).is_none(), "a living entity was made again");
        }
    }
}

struct Run {
    random: Random,
    /// The calls go to the first.
    stages: [Stage; 2],
    reached: BTreeSet<String>,
}

impl Run {
    fn index_for(&self, contents: &Contents) -> Index {
        let names = |(&entity, thing): (&tsr_entity, &Thing)| {
            let name = |&kind: &usize| (entity, self.stages[0].kinds[kind].name.clone());
            thing.components.keys().map(name).collect::<Vec<_>>()
        };
        contents.things.iter().flat_map(names).collect()
    }

    /// Makes a call that must succeed. Sometimes it is first refused memory, which changes nothing.
    fn attempt<R>(&mut self, name: &str, call: impl Fn(&[Stage; 2]) -> Outcome<R>) -> R {
        let stage = &self.stages[0];
        self.reached.insert(name.into());
        let before = stage.save(false);
        let granted = self.random.below(1 << self.random.below(9));
        stage.host.refuse_after(self.random.percent(50).then_some(granted));
        let outcome = call(&self.stages);
        stage.host.refuse_after(None);
        outcome.unwrap_or_else(|(status, message)| {
            assert_eq!(status, TSR_ERR_OUT_OF_MEMORY, "{name}: {message}");
            stage.validate();
            assert!(stage.save(false) == before, "a refused {name} changed the world");
            self.reached.insert(format!("{name}_refused"));
            call(&self.stages).unwrap()
        })
    }

    fn instantiate(&mut self, mut expected: Contents, side: usize) -> Contents {
        let source = self.stages[side].contents();
        let roots: Vec<_> = source.things.keys().copied().collect();
        let size = |&it: &tsr_entity| source.subtree(it).len() % 12;
        let Some(root) = (0..3).filter_map(|_| self.random.pick(&roots)).max_by_key(size) else {
            return expected;
        };
        let parent = self.random.pick(&self.stages[0].living());
        let parent = parent.filter(|_| self.random.percent(50)).unwrap_or(0);
        let copy = self.attempt(["instantiate", "instantiate_across"][side], |stages| {
            let (world, from, mut copy) = (stages[0].world, stages[side].world, 0);
            explained(|it| c!(tsr_world_instantiate(world, from, root, parent, &mut copy, it)))
                .map(|()| copy)
        });
        let copies = self.stages[0].contents().subtree(copy);
        let made: Made = source.subtree(root).into_iter().zip(copies).collect();
        expected.add_copies(&source, &made, side == 0);
        expected.things.get_mut(&copy).unwrap().parent = parent;
        expected.things.entry(parent).and_modify(|it| it.children.push(copy));
        self.stages[0].handles.extend(made.values());
        expected
    }

    fn merge(&mut self, mut expected: Contents, side: usize) -> Contents {
        let (source, is_json) = (self.stages[side].contents(), self.random.percent(50));
        let Some(root) = self.random.pick(&self.stages[side].living()) else { return expected };
        let file = self.stages[side].try_save(Some(root), is_json).unwrap();
        let flags = TSR_LOAD_MERGE | if is_json { TSR_LOAD_JSON } else { 0 };
        self.register_all();
        let name = if is_json { "merge_json" } else { "merge_subtree" };
        let made = self.attempt(name, |stages| stages[0].load(&file, flags, 0));
        assert!(made.keys().eq(BTreeSet::from_iter(&source.subtree(root))));
        expected.add_copies(&source, &made, false);
        self.stages[0].handles.extend(made.values());
        expected
    }

    fn register_all(&self) {
        self.stages[0].kinds.iter().for_each(|kind| _ = self.stages[0].id(kind));
    }

    /// Without hooks, the index must stay as it was, and is then put right.
    fn replace(
        &mut self,
        name: &str,
        expected: &Contents,
        call: impl Fn(&[Stage; 2], u32, *mut tsr_error) -> tsr_status,
    ) {
        let (before, flags) = (self.stages[0].index.borrow().clone(), self.random.below(2) as u32);
        let name = format!("{name}{}", if flags == 0 { "" } else { "_with_hooks" });
        self.attempt(&name, |stages| explained(|error| call(stages, flags, error)));
        if flags == 0 {
            assert_eq!(self.stages[0].index.replace(self.index_for(expected)), before);
        }
    }

    fn copy_from(&mut self) -> Contents {
        self.replace("copy_from", &self.stages[1].contents(), |[to, from], flags, error| {
            c!(tsr_world_copy_from(to.world, from.world, flags, error))
        });
        self.stages[0].assert_same_as(&self.stages[1]);
        assert!(self.stages[0].save(false) == self.stages[1].save(false), "a copy saves otherwise");
        // The same calls give both the same handles.
        self.stages[0].handles = self.stages[1].handles.clone();
        let twin = self.random.clone();
        for (stage, random) in self.stages.iter_mut().zip([&self.random, &twin]) {
            (0..20).for_each(|_| stage.change(random));
        }
        assert_eq!(self.stages[0].handles, self.stages[1].handles);
        self.stages[0].assert_same_as(&self.stages[1]);
        self.stages[1].contents()
    }

    fn roll_back(&mut self, expected: Contents) -> Contents {
        let (world, handles) = (self.stages[0].world, self.stages[0].handles.clone());
        let (snapshot, checksum) = (get!(tsr_snapshot_new(world)), self.stages[0].checksum());
        ok!(tsr_world_snapshot(world, snapshot, null_mut()));
        for _ in 0..3 {
            self.step(false);
        }
        self.replace("restore", &expected, |_, flags, error| {
            c!(tsr_world_restore_with(world, snapshot, flags, error))
        });
        ok!(tsr_snapshot_free(snapshot));
        assert_eq!(self.stages[0].checksum(), checksum);
        self.stages[0].handles = handles;
        expected
    }

    fn load_json(&mut self) -> Contents {
        let text = self.stages[1].save(true);
        self.register_all();
        self.attempt("load_json", |stages| stages[0].load(&text, TSR_LOAD_JSON, 0));
        self.stages[0].assert_same_as(&self.stages[1]);
        self.stages[0].handles = self.stages[1].handles.clone();
        self.stages[1].contents()
    }

    fn edit_fields(&mut self, mut expected: Contents) -> Contents {
        let (stage, random) = (&self.stages[0], &self.random);
        let components = expected.things.iter_mut().flat_map(|(&entity, thing)| {
            thing.components.iter_mut().map(move |(&kind, it)| (entity, kind, &mut it.0))
        });
        let singletons = expected.singletons.iter_mut().map(|it| (TSR_SINGLETON, *it.0, it.1));
        let mut values: Vec<_> = components.chain(singletons).filter(|it| it.1 > 2).collect();
        for (entity, kind, value) in (0..4).filter_map(|_| random.take(&mut values)) {
            let (kind, id) = (stage.kinds[kind], stage.id(stage.kinds[kind]));
            let fields = Fields { stage, entity, id };
            for _ in 0..4 {
                self.reached.insert(fields.edit(random, "", kind.shape, value).replace(' ', "_"));
            }
            let paths: Vec<_> = fields.list(c"").into_iter().map(|it| it.0).collect();
            assert_eq!(BTreeSet::from_iter(&paths).len(), paths.len(), "two parts share a path");
        }
        expected
    }

    fn step(&mut self, may_roll_back: bool) {
        (0..10).for_each(|_| self.stages[0].change(&self.random));
        if self.random.percent(2) {
            self.stages[0].churn(&self.random);
        }
        let (before, side) = (self.stages[0].contents(), self.random.below(2));
        let expected = match self.random.below(12) {
            0..3 => self.instantiate(before, side),
            3..5 => self.merge(before, side),
            5 | 6 => self.copy_from(),
            7 => self.load_json(),
            8 | 9 if may_roll_back => self.roll_back(before),
            _ => self.edit_fields(before),
        };
        let [stage, other] = &self.stages;
        stage.validate();
        let found = stage.contents();
        for (entity, thing) in &expected.things {
            assert_eq!(found.things.get(entity), Some(thing), "entity {entity:#x}");
        }
        assert_eq!(found, expected);
        assert_eq!(*stage.index.borrow(), self.index_for(&expected), "the hooks were not told");
        assert!(!stage.agrees_with(other) || found == other.contents());
    }
}

#[test]
fn an_instance_from_another_world_is_announced_in_this_worlds_order_of_types() {
    thread_local!(static TOLD: RefCell<Vec<usize>> = RefCell::default());
    extern "C" fn tell(_: *mut tsr_world, _: u64, _: *mut c_void, id: *mut c_void) -> tsr_status {
        TOLD.with_borrow_mut(|told| told.push(id.addr()));
        TSR_OK
    }
    let kinds = &usual_kinds()[..3];
    let (library, stage) = (Stage::new(kinds, 1), Stage::ready(kinds));
    let prefab = get!(tsr_world_create(library.world));
    for kind in kinds {
        ok!(tsr_world_add_default(library.world, prefab, library.id(kind), null_mut(), null_mut()));
        let user_data = std::ptr::without_provenance_mut(stage.id(kind) as usize);
        let observer = sized!(tsr_observer_desc { on_add: Some(tell), user_data });
        let _: tsr_observer = get!(tsr_world_observe(stage.world, stage.id(kind), &observer));
    }
    ok!(tsr_world_instantiate(stage.world, library.world, prefab, 0, null_mut(), null_mut()));
    assert_eq!(TOLD.take(), [1, 2, 3]);
}

#[test]
fn copies_subtrees_rollbacks_and_fields_agree_with_the_model() {
    let mut reached = BTreeSet::new();
    for seed in seeds(12) {
        println!("seed {seed}");
        let random = Random::new(seed);
        let kinds = random_kinds(&random);
        let stages = [Stage::new(&kinds, 1), Stage::new(&kinds, 1 + seed as u32 % 3)];
        let mut run = Run { random, stages, reached };
        for _ in 0..30 {
            match run.random.below(12) {
                // What was copied from it must outlive it.
                0 => run.stages[1] = Stage::new(&kinds, 1),
                1..6 => run.stages.swap(0, 1),
                _ => {}
            }
            run.step(true);
        }
        drop(run.stages);
        assert_eq!(BUILT.get(), 0, "values were leaked, or destroyed twice");
        reached = run.reached;
    }
    let wanted = "instantiate instantiate_across merge_subtree merge_json copy_from load_json restore
        copy_from_with_hooks restore_with_hooks instantiate_refused instantiate_across_refused
        merge_json_refused load_json_refused copy_from_refused set_a_number set_a_string choose resize
        insert erase_an_element erase_an_entry";
    let missing: Vec<_> = wanted.split_whitespace().filter(|&it| !reached.contains(it)).collect();
    // A replay of one seed cannot reach everything.
    assert!(missing.is_empty() || seeds(2).count() == 1, "never reached {missing:?}");
}
