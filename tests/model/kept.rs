//! Loops over kept matches, each in step with a plain cursor that rewinds after every change.
//!
//! The same few lists of terms come again and again, so their matches are updated block by block.
//! A past release runs the plain cursor alone, and must leave the same trace.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::ffi::{CString, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use tessera::ffi::*;

use crate::catalog::{Temporary, Value, kind};
use crate::library::is_linked;
use crate::rows::{Row, listed, matches, next_run, span_rows};
use crate::support::{Host, Random, seeds};

const BLOCK: usize = 256;
const TYPE_COUNT: tsr_type = 7;
const PACKED: [tsr_type; 2] = [3, 7];

/// Ids are the catalog's numbers. No list has type 6.
const TERM_LISTS: [&[(tsr_type, u32)]; 10] = [
    &[(1, 0)],
    &[(2, 0), (1, 0)],
    &[(2, 0), (5, TSR_TERM_OPTIONAL), (4, TSR_TERM_WITHOUT)],
    &[(3, 0), (7, 0)],
    &[(5, TSR_TERM_INCLUDE_DISABLED), (1, TSR_TERM_NO_VALUE)],
    &[(1, 0), (2, 0), (3, 0)],
    &[(7, 0), (2, TSR_TERM_OPTIONAL)],
    &[(5, 0)],
    &[(2, 0), (4, TSR_TERM_WITHOUT), (5, TSR_TERM_NO_VALUE), (1, 0)],
    &[(1, TSR_TERM_OPTIONAL), (2, TSR_TERM_WITHOUT)],
];

#[derive(Clone, Copy)]
pub struct Plan {
    pub steps: usize,
    pub blocks: usize,
    /// How many entities of a block start with components.
    pub settled: usize,
    /// Whether it shrinks and is refused memory, which a release may answer differently.
    pub disturbed: bool,
}

pub const SEVERAL_BLOCKS: Plan = Plan { steps: 120, blocks: 4, settled: 130, disturbed: true };
const MANY_BLOCKS: Plan = Plan { steps: 60, blocks: 70, settled: 6, ..SEVERAL_BLOCKS };

/// Each visit, with its values.
pub type Visits = Vec<(tsr_entity, Vec<Option<Value>>)>;

/// `tsr_view_matches`, whose fields are public only in C.
#[repr(C)]
struct Published {
    _before: [u64; 7],
    spans: *const tsr_span,
    span_count: usize,
}

struct Run<'a> {
    plan: Plan,
    world: *mut tsr_world,
    host: &'a Host,
    random: Random,
    /// For all that a release does not do, which must not change what `random` chooses.
    luck: Random,
    lists: Vec<(Vec<tsr_term>, *mut tsr_query)>,
    snapshot: *mut tsr_snapshot,
    visits: RefCell<Visits>,
    reached: RefCell<BTreeSet<&'static str>>,
    depth: Cell<usize>,
}

/// Gives the trace, and the situations that arose.
pub fn run(plan: Plan, seed: u64) -> (Visits, BTreeSet<&'static str>) {
    println!("seed {seed}");
    let host = Host::default();
    let world = new_world(&host);
    let list = |list: &[_]| {
        let terms = terms_of(list);
        let query = get!(tsr_query_new(world, terms.as_ptr(), terms.len()));
        (terms, query)
    };
    let run = Run {
        plan,
        world,
        host: &host,
        random: Random::new(seed),
        luck: Random::new(!seed),
        lists: TERM_LISTS.map(list).into(),
        snapshot: get!(tsr_snapshot_new(world)),
        visits: RefCell::default(),
        reached: RefCell::default(),
        depth: Cell::new(0),
    };
    run.settle();
    for step in 0..plan.steps {
        (0..run.random.below(4)).for_each(|_| run.change(run.any_entity()));
        // Neighbouring steps share a few lists, so that little changes between two uses of one.
        run.any_loop((step / 8 + run.random.below(2) + seed as usize) % TERM_LISTS.len());
    }
    run.lists.iter().for_each(|list| ok!(tsr_query_free(list.1)));
    ok!(tsr_snapshot_free(run.snapshot));
    ok!(tsr_world_free(world));
    (run.visits.take(), run.reached.take())
}

fn new_world(host: &Host) -> *mut tsr_world {
    let options = sized!(tsr_world_options { memory: host.memory() });
    let world = get!(tsr_world_new(&options));
    for number in 1..=TYPE_COUNT {
        let (kind, name, mut id) = (kind(number), CString::new(format!("t{number}")).unwrap(), 0);
        let (size, alignment, layout) = (kind.size, kind.alignment, kind.layout);
        let desc = sized!(tsr_type_desc { name: name.as_ptr(), size, alignment, layout });
        ok!(tsr_world_register_type(world, &desc, &mut id, null_mut()));
        assert_eq!(id, number);
    }
    world
}

fn add(world: *mut tsr_world, entity: tsr_entity, id: tsr_type, value: Value) -> tsr_status {
    let source = Temporary::new(kind(id), value);
    try_get!(tsr_world_add(world, entity, id, source.as_ptr())).0
}

fn terms_of(list: &[(tsr_type, u32)]) -> Vec<tsr_term> {
    list.iter().map(|&(type_id, flags)| tsr_term { type_id, flags }).collect()
}

fn valued(terms: &[tsr_term]) -> Vec<tsr_type> {
    let has_value = |term: &&tsr_term| term.flags & (TSR_TERM_WITHOUT | TSR_TERM_NO_VALUE) == 0;
    terms.iter().filter(has_value).map(|term| term.type_id).collect()
}

fn copy_of(spans: *const tsr_span, count: usize) -> Vec<tsr_span> {
    (0..count).map(|at| c!(*spans.add(at))).collect()
}

/// A loop that goes a run at a time, which never uses kept matches.
struct Plain {
    cursor: tsr_cursor,
    valued: Vec<tsr_type>,
    rows: VecDeque<Row>,
    last: tsr_entity,
}

impl Plain {
    fn new(world: *mut tsr_world, terms: &[tsr_term]) -> Self {
        let mut cursor = c!(std::mem::zeroed());
        ok!(tsr_cursor_begin(&mut cursor, world, terms.as_ptr(), terms.len()));
        Self { cursor, valued: valued(terms), rows: VecDeque::new(), last: TSR_NULL_ENTITY }
    }

    fn next(&mut self) -> Option<Row> {
        if c!((*self.cursor.changes).count) != self.cursor.seen {
            ok!(tsr_cursor_rewind(&mut self.cursor, self.last));
            self.rows.clear();
        }
        if self.rows.is_empty() {
            self.rows = next_run(&mut self.cursor, &self.valued)?.into();
        }
        self.rows.pop_front().inspect(|row| self.last = row.0)
    }
}

impl Run<'_> {
    fn reach(&self, situation: &'static str) {
        self.reached.borrow_mut().insert(situation);
    }

    /// Gives each block its own mix of types, so that spans of every shape occur.
    fn settle(&self) {
        let mut entities = vec![TSR_NULL_ENTITY; self.plan.blocks * BLOCK];
        ok!(tsr_world_create_many(self.world, entities.as_mut_ptr(), entities.len()));
        for (number, block) in entities.chunks(BLOCK).enumerate() {
            for id in 1..=TYPE_COUNT {
                let chance = self.random.pick(&[0, 5, 60, 100, 100]).unwrap();
                for &entity in &block[..self.plan.settled] {
                    if self.random.percent(chance) {
                        assert_eq!(add(self.world, entity, id, entity as Value), TSR_OK);
                    }
                }
            }
            // Bare entities would only make the run slow. The last of them keeps the block in use.
            let bare = &block[self.plan.settled + number % 2..BLOCK - 1];
            let _: usize = get!(tsr_world_destroy_many(self.world, bare.as_ptr(), bare.len()));
        }
        ok!(tsr_world_snapshot(self.world, self.snapshot, null_mut()));
    }

    /// The entity at an index, or the null entity.
    fn at(&self, index: usize) -> tsr_entity {
        try_get!(tsr_world_handle(self.world, index as u32)).1
    }

    fn any_entity(&self) -> tsr_entity {
        self.at(self.random.below(self.plan.blocks) * BLOCK + self.random.below(self.plan.settled))
    }

    /// Now and then refuses one of the allocations of `work`.
    fn short_of_memory<R>(&self, work: impl FnOnce() -> R) -> R {
        if self.plan.disturbed && self.luck.percent(10) {
            self.host.refuse_after(Some(self.luck.below(3)));
        }
        let result = work();
        if self.host.has_refused() {
            self.reach("a refusal");
        }
        self.host.refuse_after(None);
        result
    }

    /// Makes one change, mostly to `entity`. The call may well be turned down.
    fn change(&self, entity: tsr_entity) {
        let (world, id) = (self.world, 1 + self.random.below(TYPE_COUNT as usize) as tsr_type);
        let value = self.random.below(1 << 30) as Value;
        let status = self.short_of_memory(|| match self.random.below(100) {
            0..30 => add(world, entity, id, value),
            30..50 => c!(tsr_world_remove(world, entity, id)),
            50..60 => c!(tsr_world_set_enabled(world, entity, id, value.is_multiple_of(2))),
            60..65 => c!(tsr_world_destroy(world, entity)),
            // The newcomers may well take the index.
            65..67 => {
                c!(tsr_world_destroy(world, entity));
                let mut new = [TSR_NULL_ENTITY; 2];
                c!(tsr_world_create_many(world, new.as_mut_ptr(), new.len()))
            }
            67..77 => {
                let new = match is_linked() {
                    true => c!(tsr_world_create_or_null(world)),
                    false => try_get!(tsr_world_create(world)).1,
                };
                add(world, new, 1 + value % 3, value);
                add(world, new, id, value)
            }
            77..91 => c!(tsr_world_set_parent(world, entity, self.any_entity(), TSR_NULL_ENTITY)),
            91..95 => c!(tsr_world_arrange(world, PACKED.as_ptr(), PACKED.len())),
            95 | 96 => {
                let start = entity as u32 as usize / BLOCK * BLOCK;
                (start..start + BLOCK)
                    .for_each(|at| _ = c!(tsr_world_remove(world, self.at(at), id)));
                TSR_OK
            }
            97 if self.plan.disturbed => c!(tsr_world_shrink(world)),
            98 => c!(tsr_world_restore(world, self.snapshot, null_mut())),
            _ => TSR_OK,
        });
        assert!(![TSR_ERR_PANIC, TSR_ERR_POISONED].contains(&status));
    }

    /// What a loop over a list of terms does at each visit.
    fn body(&self, list: usize, (entity, values): &Row, meddling: usize) {
        let read = |(id, &at): (_, &*mut c_void)| (!at.is_null()).then(|| kind(id).read(at));
        let seen = valued(&self.lists[list].0).into_iter().zip(values).map(read).collect();
        self.visits.borrow_mut().push((*entity, seen));
        if !self.random.percent(meddling) {
            return;
        }
        let index = *entity as u32 as usize;
        for _ in 0..self.random.pick(&[1, 1, 1, 2, 4]).unwrap() {
            match self.random.below(10) {
                0..4 => self.change(*entity),
                4 => self.change(self.at(index.saturating_sub(1 + self.random.below(4)))),
                5 | 6 => self.change(self.at(index + 1 + self.random.below(4))),
                7 => self.change(self.any_entity()),
                _ if self.depth.get() < 2 => self.any_loop(list),
                _ => {}
            }
        }
    }

    fn any_loop(&self, list: usize) {
        let depth = self.depth.replace(self.depth.get() + 1);
        let meddling = self.random.pick(&[0, 1, 4, 30]).unwrap();
        // Loops that are nested or meddle much end early, to keep the run short.
        let most = if depth > 0 { 5 } else { 2000 / (1 + meddling * 2) };
        if is_linked() && self.luck.percent(10) {
            self.check_tree(list, |_| ());
        }
        if self.plan.disturbed && depth == 0 && self.random.percent(15) {
            self.check_tree(list, |row| self.body(list, row, meddling.min(4)));
        }
        let mut plain = Plain::new(self.world, &self.lists[list].0);
        if is_linked() {
            let mut left = most;
            let is_whole = self.walk(list, |row| {
                assert_eq!(Some(row), plain.next().as_ref(), "list {list}");
                self.body(list, row, meddling);
                left -= 1;
                left != 0
            });
            assert!(!is_whole || plain.next().is_none(), "list {list} ended early");
        } else {
            let rows = std::iter::from_fn(|| plain.next());
            rows.take(most).for_each(|row| self.body(list, &row, meddling));
        }
        self.depth.set(depth);
    }

    /// The matches that the address of some terms leads to, if it does.
    fn rows_by_key(&self, terms: &[tsr_term], keep: bool) -> Option<Vec<Row>> {
        let (world, key) = (self.world, terms.as_ptr().cast());
        let found = self.short_of_memory(|| get!(tsr_view_find_matches(world, key, keep)));
        let Published { spans, span_count, .. } = *c!(found.cast::<Published>().as_ref())?;
        Some(span_rows(&copy_of(spans, span_count), &valued(terms)))
    }

    /// Loops as the C++ headers do, until `visit` says to stop. Says whether it reached the end.
    fn walk(&self, list: usize, mut visit: impl FnMut(&Row) -> bool) -> bool {
        let (world, (terms, query)) = (self.world, &self.lists[list]);
        let (valued, keep) = (valued(terms), self.luck.percent(80));
        let mut room = MaybeUninit::<tsr_batch>::uninit();
        let (batch, mut cursor): (_, tsr_cursor) = (room.as_mut_ptr(), c!(std::mem::zeroed()));
        let (mut span, mut cells): (tsr_span, [tsr_cell; 128]) = c!(std::mem::zeroed());
        let cell_count = terms.len() + 1 + [0, 7, 100][self.luck.below(3)];
        let (start, count, way) = (terms.as_ptr(), terms.len(), self.luck.below(3));
        let by_span = way == 2;
        let by_key = (way == 0 && self.luck.percent(50)).then(|| self.rows_by_key(terms, keep));
        let status = self.short_of_memory(|| match way {
            0 => c!(tsr_cursor_first_batch(&mut cursor, world, start, count, keep, batch)),
            1 => c!(tsr_query_first_batch(*query, &mut cursor, keep, batch)),
            _ => {
                ok!(tsr_query_refresh(*query));
                c!(tsr_query_begin(*query, &mut cursor))
            }
        });
        assert!([TSR_OK, TSR_DONE].contains(&status));
        let of_batch = || c!(((*batch).spans, (*batch).span_count));
        let (mut spans, mut span_count) = if by_span { (std::ptr::null(), 0) } else { of_batch() };
        if let Some(Some(rows)) = by_key {
            self.reach("a key");
            assert_eq!((status, rows), (TSR_DONE, span_rows(&copy_of(spans, span_count), &valued)));
        } else if way == 0 && status == TSR_DONE {
            ok!(tsr_view_bind_matches(world, start.cast(), start, count));
        }
        let mut is_kept =
            span_count != 0 && spans.addr().wrapping_sub(batch.addr()) > size_of::<tsr_batch>();
        let mut has_more = status == TSR_OK;
        loop {
            'spans: for number in 0..span_count {
                // Rows are read anew after each resume, to show a buffer that was written meanwhile.
                let rows_now = || span_rows(&[c!(*spans.add(number))], &valued);
                let (mut rows, mut at) = (rows_now(), 0);
                if is_kept {
                    let shapes = ["a kept run", "a kept dense span", "a kept list", "kept rows"];
                    let span = c!(*spans.add(number));
                    self.reach(shapes[span.shape as usize]);
                    if span.shape == TSR_SPAN_ROWS && span.first != 0 {
                        self.reach("kept rows of one block");
                    }
                }
                while let Some(row) = rows.get(at) {
                    let last = row.0;
                    if !visit(row) {
                        return false;
                    }
                    at += 1;
                    if c!((*cursor.changes).count) == cursor.seen {
                        continue;
                    }
                    let status = c!(tsr_cursor_resume(&mut cursor, last));
                    if status != TSR_OK {
                        assert_eq!(status, TSR_ERR_STALE);
                        self.reach(if is_kept { "no to kept spans" } else { "no to others" });
                        if self.luck.percent(70) {
                            ok!(tsr_view_release_matches(&mut cursor));
                        }
                        ok!(tsr_cursor_rewind(&mut cursor, last));
                        has_more = true;
                        break 'spans;
                    }
                    self.reach(if is_kept { "yes to kept spans" } else { "yes to others" });
                    if at < rows.len() {
                        rows = rows_now();
                    }
                }
            }
            if self.luck.percent(if by_span { 10 } else { 70 }) {
                ok!(tsr_view_release_matches(&mut cursor));
            }
            let status = match (has_more, by_span) {
                (false, _) => TSR_DONE,
                (_, true) => {
                    c!(tsr_cursor_next_span(&mut cursor, &mut span, cells.as_mut_ptr(), cell_count))
                }
                (_, false) => c!(tsr_cursor_next_batch(&mut cursor, batch)),
            };
            if status == TSR_DONE {
                return true;
            }
            assert_eq!(status, TSR_OK);
            (spans, span_count) = if by_span { (&raw const span, 1) } else { of_batch() };
            is_kept = by_span && !(cells.as_ptr()..=cells.as_ptr_range().end).contains(&span.cells);
            if by_span && !is_kept && span.shape == TSR_SPAN_LIST {
                self.reach("a list in the caller's cells");
            }
        }
    }

    /// The component that a term finds, or null.
    fn found(&self, entity: tsr_entity, term: &tsr_term) -> *mut c_void {
        let counts = term.flags & TSR_TERM_INCLUDE_DISABLED != 0
            || try_get!(tsr_world_is_enabled(self.world, entity, term.type_id)).1;
        if counts {
            try_get!(tsr_world_get(self.world, entity, term.type_id)).1
        } else {
            null_mut()
        }
    }

    /// The row that a tree loop should have for an entity, with the parent's value first.
    fn tree_row(&self, entity: tsr_entity, terms: &[tsr_term]) -> Option<Row> {
        let (TSR_OK, parent) = try_get!(tsr_world_parent(self.world, entity)) else { return None };
        let mut values = vec![self.found(parent, &terms[0])];
        for term in terms {
            let value = self.found(entity, term);
            let is_excluded = term.flags & TSR_TERM_WITHOUT != 0;
            if term.flags & TSR_TERM_OPTIONAL == 0 && value.is_null() != is_excluded {
                return None;
            }
            values.extend((!is_excluded && term.flags & TSR_TERM_NO_VALUE == 0).then_some(value));
        }
        Some((entity, values))
    }

    fn check_tree(&self, list: usize, visit: impl Fn(&Row)) {
        let (world, terms, none) = (self.world, &self.lists[list].0, TSR_NULL_ENTITY);
        let (mut tree, keep): (tsr_tree_loop, _) = (c!(std::mem::zeroed()), self.luck.percent(80));
        let status = self.short_of_memory(|| {
            c!(tsr_tree_loop_begin(&mut tree, world, terms.as_ptr(), terms.len(), keep))
        });
        if terms[0].flags & TSR_TERM_OPTIONAL != 0 {
            return assert_eq!((status, tree.count), (TSR_ERR_INVALID_ARGUMENT, 0));
        } else if status != TSR_OK {
            return assert_eq!((status, tree.count), (TSR_ERR_OUT_OF_MEMORY, 0));
        }
        let linked = listed(|to, room, n| c!(tsr_world_parents_first(world, none, to, room, n)));
        let (mut order, matching) =
            (matches(world, terms), BTreeSet::from_iter(matches(world, terms)));
        order.retain(|entity| !linked.contains(entity));
        order.extend(linked.iter().filter(|entity| matching.contains(entity)));
        assert_eq!(tree.count, order.len(), "list {list}");
        let width = 2 + valued(terms).len();
        let read = |cells: *const tsr_cell| -> Row {
            (c!((*cells).entity), (1..width).map(|at| c!((*cells.add(at)).value)).collect())
        };
        for (number, &entity) in order.iter().enumerate() {
            let mut cells: [tsr_cell; 5] = c!(std::mem::zeroed());
            let row = if c!((*tree.changes).count) == tree.seen {
                Some(read(tree.rows.wrapping_add(number * width)))
            } else {
                match c!(tsr_tree_loop_row(&tree, number, cells.as_mut_ptr())) {
                    TSR_OK => Some(read(cells.as_ptr())).inspect(|_| self.reach("a row anew")),
                    TSR_DONE => break,
                    status => {
                        assert_eq!(status, TSR_ERR_ABSENT);
                        self.reach("a row gone");
                        None
                    }
                }
            };
            assert_eq!(row, self.tree_row(entity, terms), "list {list}");
            if let Some((entity, values)) = row {
                if !values[0].is_null() {
                    self.reach("a parent's value");
                }
                visit(&(entity, values[1..].to_vec()));
            }
        }
        ok!(tsr_tree_loop_end(&mut tree));
    }
}

fn expect(plan: Plan, usual_seeds: u64, situations: &[&str]) {
    let reached: BTreeSet<_> = seeds(usual_seeds).flat_map(|seed| run(plan, seed).1).collect();
    let answers = ["yes to kept spans", "no to kept spans", "yes to others", "no to others"];
    for situation in answers.iter().chain(situations) {
        assert!(reached.contains(situation), "never reached: {situation}");
    }
}

#[test]
fn loops_over_several_blocks_visit_what_a_plain_cursor_does() {
    let spans =
        ["a kept run", "a kept dense span", "a kept list", "kept rows", "kept rows of one block"];
    let others = [
        "a key",
        "a refusal",
        "a row anew",
        "a row gone",
        "a parent's value",
        "a list in the caller's cells",
    ];
    expect(SEVERAL_BLOCKS, 24, &[&spans[..], &others].concat());
}

#[test]
fn loops_over_more_than_64_blocks_visit_what_a_plain_cursor_does() {
    expect(MANY_BLOCKS, 6, &["a kept run", "kept rows"]);
}
