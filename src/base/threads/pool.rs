//! A set of threads that share numbered tasks with their caller.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::cores::Cores;
use super::worker::Worker;
use crate::base::Result;
use crate::base::{Buf, Heap};

/// Dropping it joins its threads.
pub(crate) struct ThreadPool {
    workers: Buf<Worker>,
    worker_count: usize,
    cores: Cores,
}

impl ThreadPool {
    /// A pool of `thread_count` threads, or else of one for each core, but of at most `limit`. The
    /// caller of `run` counts as one, and the others start then.
    #[cold]
    pub(crate) fn new(heap: &Heap, thread_count: Option<usize>, limit: usize) -> Self {
        let cores = Cores::find();
        let thread_count = thread_count.unwrap_or_else(|| cores.count()).min(limit);
        Self { workers: Buf::new(heap), worker_count: thread_count.saturating_sub(1), cores }
    }

    #[cold]
    fn start_workers(&mut self) -> Result {
        self.workers.reserve_total(self.worker_count)?;
        for number in self.workers.len()..self.worker_count {
            let worker = Worker::start(self.workers.heap(), number, self.cores)?;
            self.workers.push_reserved(worker);
        }
        Ok(())
    }

    /// Calls `task` once with each number below `count`, and returns when all calls have. A thread
    /// finishes one task before it takes another, even if that one runs a pool of its own.
    pub(crate) fn run(&mut self, count: usize, task: &(impl Fn(usize) + Sync)) {
        if self.workers.first().is_some_and(Worker::is_lost) {
            self.workers.clear();
        }
        if self.workers.len() < self.worker_count {
            // Without memory or threads, those that there are do the work. The next run asks again.
            let _ = self.start_workers();
        }
        let next = AtomicUsize::new(0);
        let drain = || {
            let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            claimed.take_while(|&number| number < count).for_each(task);
        };
        let mut offered = 0;
        for worker in self.workers.iter().take(count.saturating_sub(1)) {
            if next.load(Ordering::Relaxed) >= count {
                break;
            }
            // SAFETY: the offer is withdrawn below, and no panic gets past that.
            unsafe { worker.offer(&drain) };
            offered += 1;
        }
        let mut panic = catch_unwind(AssertUnwindSafe(&drain)).err();
        // The last to be asked are the likeliest not to have begun.
        for worker in self.workers[..offered].iter().rev() {
            panic = worker.withdraw().or(panic);
        }
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;

    #[test]
    fn each_task_runs_once_in_every_run() {
        let mut pool = ThreadPool::new(&Heap::default(), Some(5), 64);
        for count in (0..70).cycle().take(5000) {
            let calls = [const { AtomicUsize::new(0) }; 70];
            pool.run(count, &|number| _ = calls[number].fetch_add(1, Ordering::Relaxed));
            for (number, calls) in calls.into_iter().enumerate() {
                assert_eq!(calls.into_inner(), usize::from(number < count));
            }
        }
    }

    #[test]
    fn a_panic_on_any_thread_reaches_the_caller_after_the_other_tasks() {
        let mut pool = ThreadPool::new(&Heap::default(), Some(9), 3);
        let caller = thread::current().id();
        for on_caller in [false, true] {
            let (all_began, finished) = (Barrier::new(3), AtomicUsize::new(0));
            let task = |_| {
                all_began.wait();
                assert!((thread::current().id() == caller) != on_caller, "expected");
                finished.fetch_add(1, Ordering::Relaxed);
            };
            assert!(catch_unwind(AssertUnwindSafe(|| pool.run(3, &task))).is_err());
            assert_eq!(finished.into_inner(), if on_caller { 2 } else { 1 });
            assert_eq!(pool.workers.len(), 2);
        }
    }
}
