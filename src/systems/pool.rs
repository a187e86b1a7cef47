//! The built-in threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// What a main thread usually has, since the same code runs on both.
const STACK_SIZE: usize = 8 << 20;

pub(super) struct Pool {
    pool: Option<ThreadPool>,
    workers: Vec<JoinHandle<()>>,
}

impl Pool {
    /// If the system refuses the threads, the pool works without any.
    #[cold]
    pub(super) fn start(worker_count: usize) -> Self {
        let mut workers = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(worker_count).spawn_handler(|worker| {
            let name = format!("tessera-{}", worker.index());
            let builder = thread::Builder::new().name(name).stack_size(STACK_SIZE);
            builder.spawn(|| worker.run()).map(|started| workers.push(started))
        });
        Self { pool: builder.build().ok(), workers }
    }

    /// Shares the tasks between the workers and the calling thread.
    pub(super) fn run(&self, count: usize, task: &(impl Fn(usize) + Sync)) {
        let next = AtomicUsize::new(0);
        let drain = || {
            let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            claimed.take_while(|&number| number < count).for_each(task);
        };
        let Some(pool) = &self.pool else { return drain() };
        pool.in_place_scope(|scope| {
            (1..count).take(self.workers.len()).for_each(|_| scope.spawn(|_| drain()));
            drain();
        });
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // This only tells the workers to stop.
        self.pool = None;
        for worker in self.workers.drain(..) {
            // A worker that panicked has ended too.
            let _ = worker.join();
        }
    }
}
