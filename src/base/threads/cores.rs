//! The cores that workers may use on Linux, where a new thread inherits its creator's affinity.

use std::mem;
use std::sync::OnceLock;

use libc::cpu_set_t;

use super::system::Thread;
use super::{ThreadMain, quota};

const THIS_THREAD: libc::pid_t = 0;

#[derive(Clone, Copy)]
pub(super) struct Cores {
    /// `None` if the system does not say.
    set: Option<cpu_set_t>,
}

impl Cores {
    /// Several cores are a limit on the program, as from `taskset`, and workers keep to it. A single
    /// core is where an engine has pinned one thread, and workers would be of no use there.
    pub(super) fn find() -> Self {
        let of_main_thread = || affinity(std::process::id().cast_signed());
        let several = |set: &cpu_set_t| size(set) > 1;
        let own = affinity(THIS_THREAD);
        let set = own.and_then(|own| {
            let wider = || of_main_thread().filter(several).or_else(all_permitted);
            Some(own).filter(several).or_else(wider)
        });
        Self { set: set.or(own) }
    }

    /// How many threads can run at once.
    pub(super) fn count(&self) -> usize {
        // SAFETY: it takes no pointer.
        let online = || usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) });
        let cores = self.set.as_ref().map_or_else(|| online().unwrap_or(1), size);
        cores.min(quota::cores().unwrap_or(usize::MAX)).max(1)
    }

    /// Lets the calling thread run on all of them.
    pub(super) fn admit_this_thread(&self) {
        // Sandboxes may forbid setting an affinity, so that is done only where it changes something.
        if let Some(set) = &self.set
            && affinity(THIS_THREAD).is_some_and(|own| size(&own) < size(set))
        {
            set_affinity(set);
        }
    }
}

fn size(set: &cpu_set_t) -> usize {
    // SAFETY: it only reads the set.
    unsafe { libc::CPU_COUNT(set) as usize }
}

fn affinity(thread: libc::pid_t) -> Option<cpu_set_t> {
    // SAFETY: a set is plain bits, and the call is given its size.
    unsafe {
        let mut set = mem::zeroed();
        (libc::sched_getaffinity(thread, size_of::<cpu_set_t>(), &mut set) == 0).then_some(set)
    }
}

/// A refusal leaves the thread where it was, which is slower but correct.
fn set_affinity(set: &cpu_set_t) {
    // SAFETY: the call is given the set's size.
    unsafe { libc::sched_setaffinity(THIS_THREAD, size_of::<cpu_set_t>(), set) };
}

/// The cores of the process's container. The kernel tells by trimming a request for every core. A
/// thread of its own asks, so that the host's stays pinned throughout.
fn all_permitted() -> Option<cpu_set_t> {
    struct Probe(OnceLock<Option<cpu_set_t>>);
    impl ThreadMain for Probe {
        fn run(&self) {
            // SAFETY: a set is plain bits.
            set_affinity(&unsafe {
                mem::transmute::<[u8; size_of::<cpu_set_t>()], cpu_set_t>([!0; _])
            });
            self.0.get_or_init(|| affinity(THIS_THREAD));
        }
    }
    let probe = Probe(OnceLock::new());
    // SAFETY: the thread is joined at once, while `probe` lives.
    unsafe { Thread::start(&probe).ok()?.join() };
    probe.0.into_inner()?
}
