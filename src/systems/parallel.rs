//! Parallel sections: those that the library runs on an executor, and those that the host opens.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};

use super::apply::Buffers;
use super::{Commands, Pass, PassFn, Stage, Systems, Tally};
use crate::error::{Error, Result, callback_result, require};
use crate::gate::Gate;
use crate::memory::{Buf, Heap, Shared};
use crate::threads::FloatMode;
#[cfg(feature = "threads")]
use crate::threads::Pool;
use crate::world::{LINKS, ReleaseFn, State};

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

#[derive(Clone, Copy)]
pub(crate) struct Executor {
    pub(crate) run: ExecuteFn,
    pub(crate) release: Option<ReleaseFn>,
    pub(crate) user: *mut c_void,
    pub(crate) module: usize,
}

/// A section that the host has open.
#[derive(Clone, Copy)]
struct Section {
    id: u64,
    slice_count: usize,
}

pub(crate) struct Threads {
    executor: Option<Executor>,
    /// With the calling thread. Zero is one for each core.
    thread_count: usize,
    #[cfg(feature = "threads")]
    pool: Option<Pool>,
    /// One for each slice. They are taken out while they are applied, since a hook may need some.
    slice_buffers: Buf<Shared<Commands>>,
    section: Option<Section>,
    last_section: u64,
    pub(super) buffers: Buffers,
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
            buffers: Buffers::new(heap),
        }
    }

    pub(crate) fn command_total(&self) -> Tally {
        self.buffers.total
    }

    fn open_section(&self, id: u64) -> Result<Section> {
        self.section.filter(|section| section.id == id).ok_or(Error::Stale)
    }

    /// One slice of `whole`, in the section that is open.
    pub(crate) fn slice(&self, section: u64, slice: usize, whole: Pass) -> Result<Pass> {
        let count = self.open_section(section)?.slice_count;
        require(slice < count, Error::OutOfRange)?;
        whole.slice(slice, count, &raw const *self.slice_buffers[slice])
    }

    /// Takes the pool out, making it if it is wanted and was not yet.
    #[cfg(feature = "threads")]
    fn take_pool(&mut self) -> Option<Pool> {
        let count = Some(self.thread_count).filter(|&count| count != 0);
        let make = || Pool::new(self.slice_buffers.heap(), count, MAX_SLICES);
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
    run: PassFn,
    user: *mut c_void,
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
        // SAFETY: the caller's callback and data, and the pass outlives the call.
        let run = |pass| self.float_mode.apply(|| unsafe { (self.run)(&pass, self.user) });
        if pass.map(run).and_then(callback_result).is_err() {
            self.failed.store(true, Ordering::Relaxed);
        }
    }

    /// Runs here whatever has not been run.
    fn finish(&self) -> Result {
        (0..self.buffers.len()).for_each(|slice| self.run_slice(slice));
        require(!self.failed.load(Ordering::Relaxed), Error::Callback)
    }

    fn hand_to(&self, executor: Executor) -> Result {
        unsafe extern "C" fn task(job: *mut c_void, slice: usize) {
            // SAFETY: the executor passes on the job, which lives until it returns.
            if let Some(job) = unsafe { job.cast::<Job>().as_ref() } {
                job.run_slice(slice);
            }
        }
        let job = std::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: the host's callback, with its own data.
        callback_result(unsafe {
            (executor.run)(Some(task), job, self.buffers.len(), executor.user)
        })
    }
}

impl Stage<'_> {
    pub(crate) fn set_executor(&mut self, executor: Option<Executor>) -> Result {
        require(!self.schedule().closed || executor.is_none(), Error::Busy)?;
        self.replace_executor(executor);
        Ok(())
    }

    fn replace_executor(&mut self, executor: Option<Executor>) {
        if executor.is_some() {
            self.threads().join_pool();
        }
        if let Some(old) = std::mem::replace(&mut self.threads().executor, executor) {
            self.release(old.release, old.user);
        }
    }

    pub(super) fn drop_executor_of(&mut self, module: usize) {
        if self.threads().executor.is_some_and(|executor| executor.module == module) {
            self.replace_executor(None);
        }
    }

    pub(crate) fn set_thread_count(&mut self, count: usize) -> Result {
        require(count <= MAX_THREADS, Error::Limit)?;
        require(cfg!(feature = "threads") || count <= 1, Error::Unsupported)?;
        let threads = self.threads();
        if std::mem::replace(&mut threads.thread_count, count) != count {
            threads.join_pool();
        }
        Ok(())
    }

    pub(super) fn stop_threads(&mut self) {
        self.replace_executor(None);
        self.threads().thread_count = 1;
        self.threads().join_pool();
    }

    fn prepare_slice_buffers(&mut self, count: usize) -> Result {
        while self.threads().slice_buffers.len() < count {
            let made = self.make_buffer(false)?;
            self.threads().slice_buffers.push(made)?;
        }
        Ok(())
    }

    fn take_slice_buffers(&mut self) -> Buf<Shared<Commands>> {
        let empty = Buf::new(self.world.heap());
        std::mem::replace(&mut self.threads().slice_buffers, empty)
    }

    /// Empties the buffers in the order of their slices.
    fn settle_slices(
        &mut self,
        (buffers, count): (Buf<Shared<Commands>>, usize),
        filled: Result,
        tally: &mut Tally,
    ) -> Result {
        let mut outcome = filled;
        for commands in buffers[..count].iter().filter(|commands| !commands.is_blank()) {
            outcome = outcome.and(self.settle(commands, filled, tally));
        }
        self.threads().slice_buffers = buffers;
        outcome
    }

    fn execute(&mut self, job: &Job) -> Result {
        let is_shared = job.buffers.len() > 1;
        if let Some(executor) = self.threads().executor.filter(|_| is_shared) {
            return self
                .world
                .call_out_frozen(|| job.hand_to(executor).and_then(|()| job.finish()));
        }
        #[cfg(feature = "threads")]
        if is_shared && let Some(mut pool) = self.threads().take_pool() {
            self.world
                .call_out_frozen(|| pool.run(job.buffers.len(), &|slice| job.run_slice(slice)));
            self.threads().pool = Some(pool);
        }
        self.world.call_out_frozen(|| job.finish())
    }

    /// Calls `run` for each slice of `whole`. The slices depend on the world alone, so the commands
    /// come out the same on any number of threads.
    pub(crate) fn run_parallel(
        &mut self,
        whole: &Pass,
        run: PassFn,
        user: *mut c_void,
        tally: &mut Tally,
    ) -> Result {
        let indices = whole.start.end.saturating_sub(whole.start.position);
        let count = indices.div_ceil(GRAIN).clamp(1, MAX_SLICES);
        self.prepare_slice_buffers(count)?;
        let buffers = self.take_slice_buffers();
        let whole = Pass { order: LINKS, ..*whole };
        let (claimed, failed) = ([const { AtomicBool::new(false) }; _], AtomicBool::new(false));
        let float_mode = FloatMode::current();
        let job = Job { whole, buffers: &buffers[..count], run, user, float_mode, claimed, failed };
        let filled = self.execute(&job);
        self.settle_slices((buffers, count), filled, tally)
    }

    /// Freezes the world beyond this call. Of the callers further out that could hold an `Access`,
    /// only `update` checks for that, so no other callback may open a section.
    pub(crate) fn begin_section(mut self, slice_count: usize) -> Result<u64> {
        require(slice_count != 0, Error::InvalidArgument)?;
        require(slice_count <= MAX_SECTION_SLICES, Error::Limit)?;
        let gate = self.world.gate();
        require(gate.callback_depth() == u32::from(self.schedule().in_system), Error::Busy)?;
        self.prepare_slice_buffers(slice_count)?;
        let threads = self.threads();
        threads.last_section += 1;
        let id = threads.last_section;
        threads.section = Some(Section { id, slice_count });
        gate.freeze();
        Ok(id)
    }

    /// Closes the host's section, and so undoes its freeze and no other.
    ///
    /// # Safety
    /// `systems` are the gate's world's, and if `id` is open, no other thread uses that any more.
    pub(crate) unsafe fn end_section(
        (gate, systems): (&Gate<State>, &Systems),
        id: u64,
        applies: bool,
        tally: &mut Tally,
    ) -> Result {
        // SAFETY: the caller's promise.
        let count = unsafe { systems.threads() }.open_section(id)?.slice_count;
        require(gate.freezes() == 1, Error::Busy)?;
        // SAFETY: as above.
        let buffers = &unsafe { systems.threads() }.slice_buffers[..count];
        buffers.iter().try_for_each(|commands| commands.len().map(drop))?;
        gate.thaw();
        // SAFETY: as above.
        let mut stage = unsafe { Stage::new(gate.enter()?, systems) };
        stage.threads().section = None;
        let buffers = stage.take_slice_buffers();
        stage.finish_stranded();
        let outcome = stage.settle_slices((buffers, count), require(applies, Error::Done), tally);
        if applies { outcome } else { Ok(()) }
    }
}
