//! One run of a system or of a slice, and visiting its matches together with those of child types.

use std::ffi::c_void;
use std::ptr;

use super::{Commands, Simulation};
use crate::base::{Callback, Error, Result};
use crate::query::{MAX_TERMS, Matcher, Order, Progress, Span, Term};
use crate::store::{Entity, Store};

/// Pass, user data.
pub(crate) type PassFn = unsafe extern "C" fn(*const Pass, *mut c_void) -> i32;

impl Callback<PassFn> {
    /// Runs foreign code.
    #[allow(unsafe_code)]
    #[inline(always)]
    pub(super) fn call(self, pass: &Pass) -> i32 {
        let (run, user) = self.parts();
        // SAFETY: the promise made to `Callback::new`. A running system keeps what its pass points
        // at, and a slice's pass comes from one that is running.
        unsafe { run(pass, user) }
    }
}

/// The fields up to `span_count` are public, as `tsr_pass`.
/// cbindgen:ignore
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Pass {
    pub(crate) world: *mut c_void,
    pub(super) commands: *const Commands,
    pub(super) system: *const u8,
    pub(super) delta_time: f32,
    pub(crate) has_children: bool,
    pub(super) slice: u32,
    pub(super) slice_count: u32,
    pub(crate) changes: *const u64,
    pub(crate) terms: *const Term,
    pub(crate) term_count: usize,
    pub(crate) spans: *const Span,
    pub(crate) span_count: usize,
    /// The indices to cover, and the moment after which entities are too new.
    pub(super) start: Progress,
    /// The type is pinned while the pass runs.
    pub(super) order: Order,
    pub(super) phase: u32,
}

impl Pass {
    /// A pass over the whole world, on terms that have been checked.
    #[inline(always)]
    pub(crate) fn over(store: &Store, terms: &[Term]) -> Self {
        Self {
            world: store.handle(),
            commands: ptr::null(),
            system: ptr::null(),
            delta_time: 0.0,
            has_children: false,
            slice: 0,
            slice_count: 1,
            terms: terms.as_ptr(),
            term_count: terms.len(),
            spans: ptr::null(),
            span_count: 0,
            changes: store.changes_address(),
            start: Progress::by_index(store),
            order: None,
            phase: 0,
        }
    }

    /// One of `count` parts that do not overlap.
    pub(crate) fn slice(
        mut self,
        slice: usize,
        count: usize,
        commands: *const Commands,
    ) -> Result<Self> {
        self.start.slice(slice, count)?;
        (self.slice, self.slice_count, self.commands) = (slice as u32, count as u32, commands);
        (self.spans, self.span_count) = (ptr::null(), 0);
        Ok(self)
    }

    #[inline(always)]
    pub(crate) fn start(&self) -> &Progress {
        &self.start
    }

    /// The start of a loop over the terms' own types.
    pub(crate) fn own_progress(&self, store: &Store, terms: &[Term]) -> Result<Progress> {
        if self.order.is_none() || self.start.is_over(store) {
            return Ok(self.start);
        }
        Progress::begin(store, terms, self.order)
    }
}

impl Simulation {
    /// A pass like a system's, for a loop of the host's own.
    pub(crate) fn pass_over(&self, terms: &[Term]) -> Result<Pass> {
        Matcher::new(self, terms)?;
        Ok(Pass { has_children: self.children().exist(terms, 0), ..Pass::over(self, terms) })
    }
}

const AHEAD: usize = 32;

/// A loop over every combination of the terms' types and their stand-ins, one entity at a time.
/// All zeros is a valid one.
pub(crate) struct Visit {
    pub(crate) world: *mut c_void,
    start: Progress,
    progress: Progress,
    phase: u32,
    done: bool,
    /// Whether it consumes what it visits, and whether that is still to do for the present entity.
    consumes: bool,
    is_visiting: bool,
    seen: u64,
    term_count: usize,
    declared: [Term; MAX_TERMS],
    /// The present combination, and where each declared type lies in its stand-in.
    terms: [Term; MAX_TERMS],
    offsets: [u32; MAX_TERMS],
    /// The present run, of which `taken` entities have been handed out.
    entities: [Entity; AHEAD],
    len: usize,
    taken: usize,
    value_count: usize,
    values: [*mut u8; MAX_TERMS],
    strides: [u32; MAX_TERMS],
}

impl Visit {
    /// Starts a zeroed visit.
    pub(crate) fn begin(
        &mut self,
        world: &Simulation,
        (pass, terms): (&Pass, &[Term]),
        (children_only, peeks): (bool, bool),
    ) -> Result {
        self.consumes = Matcher::new(world, terms)?.reads_changes && !peeks;
        world.children().check_combinations(terms, pass.phase)?;
        self.progress = pass.own_progress(world, terms)?;
        (self.world, self.start, self.phase) = (pass.world, pass.start, pass.phase);
        self.term_count = terms.len();
        self.declared[..terms.len()].copy_from_slice(terms);
        self.terms = self.declared;
        self.done = children_only && !self.next_combination(world);
        Ok(())
    }

    /// Ends the visit of the present entity. If that is to be consumed, it gives the terms, the loop's
    /// start and the entity.
    #[inline(always)]
    pub(crate) fn leave(&mut self) -> Option<(&[Term], &Progress, Entity)> {
        let is_due = std::mem::take(&mut self.is_visiting);
        is_due.then(|| (&self.terms[..self.term_count], &self.start, self.entities[self.taken - 1]))
    }

    /// Counts like an odometer, each of whose wheels starts at the declared type.
    fn next_combination(&mut self, world: &Simulation) -> bool {
        self.progress = self.start;
        for at in 0..self.term_count {
            let (declared, current) = (self.declared[at], self.terms[at].type_id);
            if let Some(child) = world.children().next_stand_in(declared, self.phase, current) {
                (self.terms[at].type_id, self.offsets[at]) = (child.to, child.offset);
                return true;
            }
            (self.terms[at], self.offsets[at]) = (declared, 0);
        }
        false
    }

    fn next_run(&mut self, world: &Simulation) -> Result {
        let terms = &self.terms[..self.term_count];
        let matcher = Matcher::new(world, terms)?;
        let run = matcher.next_run(&mut self.progress, AHEAD)?;
        self.len = run.len();
        (0..self.len).for_each(|at| self.entities[at] = run.entity(at));
        let valued = terms.iter().zip(self.offsets).filter(|(term, _)| term.has_value());
        self.value_count = 0;
        for ((term, offset), value) in valued.zip(matcher.values_at(self.entities[0].index())) {
            let size = if value.is_null() { 0 } else { world.column(term.type_id).size() };
            self.values[self.value_count] = value.wrapping_add(offset as usize);
            self.strides[self.value_count] = size as u32;
            self.value_count += 1;
        }
        Ok(())
    }

    /// Writes the next entity's values, each as its declared type.
    #[inline]
    pub(crate) fn next(
        &mut self,
        world: &Simulation,
        values: &mut [*mut c_void; MAX_TERMS],
    ) -> Result<Entity> {
        if std::mem::replace(&mut self.seen, world.changes()) != world.changes() && self.taken != 0
        {
            self.progress.rewind(world, self.entities[self.taken - 1])?;
            self.len = self.taken;
        }
        while self.taken == self.len {
            (self.taken, self.len) = (0, 0);
            if self.done {
                return Err(Error::Done);
            }
            match self.next_run(world) {
                Err(Error::Done) => self.done = !self.next_combination(world),
                outcome => outcome?,
            }
        }
        let firsts = self.values.iter().zip(&self.strides).take(self.value_count);
        for (value, (first, &stride)) in values.iter_mut().zip(firsts) {
            *value = first.wrapping_add(self.taken * stride as usize).cast();
        }
        (self.taken, self.is_visiting) = (self.taken + 1, self.consumes);
        Ok(self.entities[self.taken - 1])
    }
}
