//! Parallel sections: those that the library runs on an executor, and those that the host opens.

#![allow(unsafe_code, reason = "work crosses threads, and a section keeps the world frozen")]

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Commands, Pass, PassFn, Scheduler, Simulation, Tally};
#[cfg(feature = "threads")]
use crate::base::ThreadPool;
use crate::base::{Buf, Callback, Error, FloatMode, Heap, ReentrancyCell, Release, Result, Shared};
use crate::base::{callback_result, require};
use crate::query::Term;

/// The most slices of a loop that the library runs.
pub(crate) const MAX_SLICES: usize = 64;
/// The most slices of a section that the host opens.
const MAX_SECTION_SLICES: usize = 1 << 16;
const MAX_THREADS: usize = 1024;
/// Slices start at multiples of this many indices.
const GRAIN: usize = 64;

/// Task data, task number.
type TaskFn = unsafe extern "C" fn(*mut c_void, usize);
/// Task, task data, count, user data.
type ExecuteFn = unsafe extern "C" fn(Option<TaskFn>, *mut c_void, usize, *mut c_void) -> i32;

pub(crate) struct Executor {
    pub(crate) run: Callback<ExecuteFn>,
    pub(crate) release: Release,
    pub(crate) module: usize,
}

/// A section that the host has open.
#[derive(Clone, Copy)]
struct Section {
    id: u64,
    slice_count: usize,
}

pub(super) struct Threads {
    executor: Option<Executor>,
    /// With the calling thread. Zero is one for each core.
    thread_count: usize,
    #[cfg(feature = "threads")]
    pool: Option<ThreadPool>,
    /// One for each slice. They are taken out while they are applied, since a hook may need some.
    slice_buffers: Buf<Shared<Commands>>,
    section: Option<Section>,
    last_section: u64,
}

impl Threads {
    pub(super) fn new(heap: &Heap) -> Self {
        Self {
            executor: None,
            thread_count: 0,
            #[cfg(feature = "threads")]
            pool: None,
            slice_buffers: Buf::new(heap),
            section: None,
            last_section: 0,
        }
    }

    /// The world is not frozen, so no section is open.
    pub(super) fn shrink(&mut self) {
        self.slice_buffers.take();
    }

    fn open_section(&self, id: u64) -> Result<Section> {
        self.section.filter(|section| section.id == id).ok_or(Error::Stale)
    }

    /// Takes the pool out, making it if it is wanted and was not yet.
    #[cfg(feature = "threads")]
    fn take_pool(&mut self) -> Option<ThreadPool> {
        let count = Some(self.thread_count).filter(|&count| count != 0);
        let make = || ThreadPool::new(self.slice_buffers.heap(), count, MAX_SLICES);
        self.pool.take().or_else(|| (count != Some(1)).then(make))
    }

    fn join_pool(&mut self) {
        #[cfg(feature = "threads")]
        drop(self.pool.take());
    }
}

/// The slices of one loop, each of which runs once whatever the executor does.
struct Job<'a> {
    whole: Pass,
    buffers: &'a [Shared<Commands>],
    run: Callback<PassFn>,
    /// That of the thread that started the loop.
    float_mode: FloatMode,
    claimed: [AtomicBool; MAX_SLICES],
    failed: AtomicBool,
}

// SAFETY: the world is frozen while a job runs, each buffer goes to the one thread that claims its
// slice, and the callback was given for use on several threads.
unsafe impl Sync for Job<'_> {}

impl Job<'_> {
    fn run_slice(&self, slice: usize) {
        let Some(commands) = self.buffers.get(slice) else { return };
        if self.claimed[slice].swap(true, Ordering::Relaxed) {
            return;
        }
        let pass = self.whole.slice(slice, self.buffers.len(), &raw const **commands);
        let run = |pass| self.float_mode.apply(|| self.run.call(&pass));
        if pass.map(run).and_then(callback_result).is_err() {
            self.failed.store(true, Ordering::Relaxed);
        }
    }

    /// Runs here whatever has not been run.
    fn finish(&self) -> Result {
        (0..self.buffers.len()).for_each(|slice| self.run_slice(slice));
        require(!self.failed.load(Ordering::Relaxed), Error::Callback)
    }

    fn hand_to(&self, executor: Callback<ExecuteFn>) -> Result {
        unsafe extern "C" fn task(job: *mut c_void, slice: usize) {
            // SAFETY: the executor passes on the job, which lives until it returns.
            if let Some(job) = unsafe { job.cast::<Job>().as_ref() } {
                job.run_slice(slice);
            }
        }
        let job = std::ptr::from_ref(self).cast_mut().cast();
        let (run, user) = executor.parts();
        // SAFETY: the host's callback, with its own data.
        callback_result(unsafe { run(Some(task), job, self.buffers.len(), user) })
    }
}

impl Simulation {
    /// One slice of the matches of `terms`, in the section that is open.
    pub(crate) fn section_slice(&self, section: u64, slice: usize, terms: &[Term]) -> Result<Pass> {
        let (whole, count) =
            (self.pass_over(terms)?, self.threads.open_section(section)?.slice_count);
        require(slice < count, Error::OutOfRange)?;
        whole.slice(slice, count, &raw const *self.threads.slice_buffers[slice])
    }
}

impl Scheduler<'_> {
    pub(crate) fn set_executor(&mut self, executor: Option<Executor>) -> Result {
        require(!self.schedule.closed || executor.is_none(), Error::Busy)?;
        self.replace_executor(executor);
        Ok(())
    }

    fn replace_executor(&mut self, executor: Option<Executor>) {
        if executor.is_some() {
            self.threads.join_pool();
        }
        if let Some(old) = std::mem::replace(&mut self.threads.executor, executor) {
            self.release(old.release);
        }
    }

    pub(super) fn drop_executor_of(&mut self, module: usize) {
        if self.threads.executor.as_ref().is_some_and(|executor| executor.module == module) {
            self.replace_executor(None);
        }
    }

    pub(crate) fn set_thread_count(&mut self, count: usize) -> Result {
        require(count <= MAX_THREADS, Error::Limit)?;
        require(cfg!(feature = "threads") || count <= 1, Error::Unsupported)?;
        let threads = &mut self.threads;
        if std::mem::replace(&mut threads.thread_count, count) != count {
            threads.join_pool();
        }
        Ok(())
    }

    pub(super) fn stop_threads(&mut self) {
        self.replace_executor(None);
        self.threads.thread_count = 1;
        self.threads.join_pool();
    }

    fn prepare_slice_buffers(&mut self, count: usize) -> Result {
        while self.threads.slice_buffers.len() < count {
            let made = self.make_buffer(false)?;
            self.threads.slice_buffers.push(made)?;
        }
        Ok(())
    }

    /// Empties the buffers in the order of their slices.
    fn settle_slices(
        &mut self,
        (buffers, count): (Buf<Shared<Commands>>, usize),
        filled: Result,
        tally: &mut Tally,
    ) -> Result {
        let mut outcome = filled.and(self.editor().announce_deferred_updates());
        for commands in buffers[..count].iter().filter(|commands| !commands.is_blank()) {
            outcome = outcome.and(self.settle(commands, filled, tally));
        }
        self.threads.slice_buffers = buffers;
        self.editor().store().settle_marks();
        outcome
    }

    fn execute(&mut self, job: &Job) -> Result {
        let is_shared = job.buffers.len() > 1;
        if let Some(executor) =
            self.threads.executor.as_ref().map(|it| it.run).filter(|_| is_shared)
        {
            return self.call_out_frozen(|| job.hand_to(executor).and_then(|()| job.finish()));
        }
        #[cfg(feature = "threads")]
        if is_shared && let Some(mut pool) = self.threads.take_pool() {
            self.call_out_frozen(|| pool.run(job.buffers.len(), &|slice| job.run_slice(slice)));
            self.threads.pool = Some(pool);
        }
        self.call_out_frozen(|| job.finish())
    }

    /// Calls `run` for each slice of `whole`. The slices depend on the world alone, so the commands
    /// come out the same on any number of threads.
    pub(crate) fn run_parallel(
        &mut self,
        whole: &Pass,
        run: Callback<PassFn>,
        tally: &mut Tally,
    ) -> Result {
        let count = whole.start.remaining().div_ceil(GRAIN).clamp(1, MAX_SLICES);
        self.prepare_slice_buffers(count)?;
        let buffers = self.threads.slice_buffers.take();
        let whole = Pass { order: None, ..*whole };
        let (claimed, failed) = ([const { AtomicBool::new(false) }; _], AtomicBool::new(false));
        let float_mode = FloatMode::current();
        let job = Job { whole, buffers: &buffers[..count], run, float_mode, claimed, failed };
        self.editor().store().begin_section();
        let filled = self.execute(&job);
        let consumed = self.editor().store().end_section(filled.is_ok());
        self.settle_slices((buffers, count), filled, tally).and(consumed)
    }

    /// Freezes the world beyond this call. Of the callers further out that could hold an `Access`,
    /// only `update` checks for that, so no other callback may open a section.
    pub(crate) fn begin_section(mut self, slice_count: usize) -> Result<u64> {
        require(slice_count != 0, Error::InvalidArgument)?;
        require(slice_count <= MAX_SECTION_SLICES, Error::Limit)?;
        let cell = self.cell();
        require(cell.callback_depth() == u32::from(self.schedule.in_system), Error::Busy)?;
        self.prepare_slice_buffers(slice_count)?;
        self.editor().store().begin_section();
        let threads = &mut self.threads;
        threads.last_section += 1;
        let id = threads.last_section;
        threads.section = Some(Section { id, slice_count });
        cell.freeze();
        Ok(id)
    }

    /// Closes the host's section, and so undoes its freeze and no other.
    ///
    /// # Safety
    /// If `id` is open, no other thread uses the world any more.
    pub(crate) unsafe fn end_section(
        cell: &ReentrancyCell<Simulation>,
        id: u64,
        applies: bool,
        tally: &mut Tally,
    ) -> Result {
        // SAFETY: the caller's promise. The only freeze is then the section's.
        let (mut scheduler, count) = unsafe {
            let threads = &cell.read()?.threads;
            let count = threads.open_section(id)?.slice_count;
            require(cell.freezes() == 1, Error::Busy)?;
            threads.slice_buffers[..count]
                .iter()
                .try_for_each(|commands| commands.len().map(drop))?;
            cell.thaw();
            (cell.enter()?, count)
        };
        scheduler.threads.section = None;
        let buffers = scheduler.threads.slice_buffers.take();
        let consumed = scheduler.editor().store().end_section(applies);
        scheduler.finish_stranded();
        let outcome =
            scheduler.settle_slices((buffers, count), require(applies, Error::Done), tally);
        if applies { outcome.and(consumed) } else { Ok(()) }
    }
}
