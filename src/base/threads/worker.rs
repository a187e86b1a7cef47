//! One thread of the pool, and the mailbox through which it is given work.
//!
//! Work is handed over and back under the system's mutex, even where an atomic would do, because
//! that is what a host's ThreadSanitizer can see. Each worker has its own, so they never contend.

use std::any::Any;
use std::cell::Cell;
use std::ffi::CStr;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{hint, mem, process, thread};

use super::ThreadMain;
use super::cores::Cores;
use super::system::{self, Condition, Thread};
use crate::base::Result;
use crate::base::lock::{Lock, Locked};
use crate::base::{Boxed, Heap};

/// How often a worker looks for more work before it sleeps. Loops tend to come in bursts, and
/// waking a thread costs more than a small loop does.
const IDLE_POLLS: usize = 128;
/// How often the owner looks whether a worker has finished before it sleeps.
const FINISH_POLLS: usize = 1024;

pub(super) type Work<'a> = &'a (dyn Fn() + Sync);
pub(super) type Panic = Box<dyn Any + Send>;

#[derive(Clone, Copy)]
enum State {
    Idle,
    Offered(Work<'static>),
    Working,
    Stopped,
}

struct Mailbox {
    lock: Lock,
    changed: Condition,
    /// Used only under `lock`, as is `panic`.
    state: Cell<State>,
    panic: Cell<Option<Panic>>,
    /// These two mirror `state`, for polling without the lock.
    is_idle: AtomicBool,
    is_working: AtomicBool,
    number: usize,
    cores: Cores,
}

// SAFETY: the cells are used only under the lock, and what they hold may go to another thread. The
// condition variable is made to be shared.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    fn set(&self, _: &Locked, state: State) {
        self.state.set(state);
        self.is_idle.store(matches!(state, State::Idle), Ordering::Relaxed);
        self.is_working.store(matches!(state, State::Working), Ordering::Relaxed);
    }

    fn announce(&self, locked: Locked, state: State) {
        self.set(&locked, state);
        // Otherwise the thread that wakes would at once block on the lock.
        drop(locked);
        self.changed.wake_all();
    }

    /// Waits for an offer and accepts it. `None` means stop.
    fn accept(&self) -> Option<Work<'static>> {
        for _ in (0..IDLE_POLLS).take_while(|_| self.is_idle.load(Ordering::Relaxed)) {
            thread::yield_now();
        }
        let mut locked = self.lock.lock();
        loop {
            match self.state.get() {
                State::Offered(work) => {
                    self.set(&locked, State::Working);
                    return Some(work);
                }
                State::Stopped => return None,
                State::Idle | State::Working => self.changed.wait(&mut locked),
            }
        }
    }
}

impl ThreadMain for Mailbox {
    fn run(&self) {
        self.cores.admit_this_thread();
        let mut name = [0; 16];
        if write!(&mut name[..], "tessera-{}", self.number).is_ok()
            && let Ok(name) = CStr::from_bytes_until_nul(&name)
        {
            system::name_this_thread(name);
        }
        while let Some(work) = self.accept() {
            let panic = catch_unwind(AssertUnwindSafe(work)).err();
            let locked = self.lock.lock();
            self.panic.set(panic);
            self.announce(locked, State::Idle);
        }
    }
}

pub(super) struct Worker {
    /// In a forked child the lock and the condition variable are left alone, since they may count
    /// on a thread that the child does not have.
    mailbox: Boxed<ManuallyDrop<Mailbox>>,
    thread: ManuallyDrop<Thread>,
    process: u32,
}

impl Worker {
    #[cold]
    pub(super) fn start(heap: &Heap, number: usize, cores: Cores) -> Result<Self> {
        // SAFETY: both are first used in the box, where they stay, and only with each other. No
        // method locks twice.
        let (lock, changed) = unsafe { (Lock::new(), Condition::new()) };
        let mailbox = Mailbox {
            lock,
            changed,
            state: Cell::new(State::Idle),
            panic: Cell::new(None),
            is_idle: AtomicBool::new(true),
            is_working: AtomicBool::new(false),
            number,
            cores,
        };
        let mailbox = Boxed::new(heap, ManuallyDrop::new(mailbox))?;
        // SAFETY: `drop` joins the thread before the box is freed.
        let thread = ManuallyDrop::new(unsafe { Thread::start::<Mailbox>(&mailbox) }?);
        Ok(Self { mailbox, thread, process: process::id() })
    }

    /// Whether the thread was left behind by a `fork`. Then the worker can only be dropped.
    pub(super) fn is_lost(&self) -> bool {
        self.process != process::id()
    }

    /// Lets the thread call `work` once, if it gets to it before `withdraw`.
    ///
    /// # Safety
    /// `withdraw` is called before `work` ends its life, and before any other method or a drop.
    pub(super) unsafe fn offer(&self, work: Work) {
        // SAFETY: by the caller's promise, the thread has let go of it in time.
        let work = unsafe { mem::transmute::<Work, Work<'static>>(work) };
        self.mailbox.announce(self.mailbox.lock.lock(), State::Offered(work));
    }

    /// Takes the offer back, or waits for the work if it has begun. So a thread that is slow to
    /// wake holds nobody up.
    pub(super) fn withdraw(&self) -> Option<Panic> {
        let mailbox = &self.mailbox;
        for _ in (0..FINISH_POLLS).take_while(|_| mailbox.is_working.load(Ordering::Relaxed)) {
            hint::spin_loop();
        }
        let mut locked = mailbox.lock.lock();
        while matches!(mailbox.state.get(), State::Working) {
            mailbox.changed.wait(&mut locked);
        }
        mailbox.set(&locked, State::Idle);
        mailbox.panic.take()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.is_lost() {
            return;
        }
        self.mailbox.announce(self.mailbox.lock.lock(), State::Stopped);
        // SAFETY: this process started the thread, and once it has ended nothing else uses the
        // mailbox. Neither field is used again.
        unsafe {
            ManuallyDrop::take(&mut self.thread).join();
            ManuallyDrop::drop(&mut self.mailbox);
        }
    }
}
