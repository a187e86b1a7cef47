//! What the tests share: calling the C interface, random numbers and a strict host allocator.

use std::alloc::{self, Layout};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::ffi::c_void;
use std::ptr;

use tessera::ffi::*;

macro_rules! inferred {
    ($argument:expr) => {
        _
    };
}

/// Evaluates a call of the C interface, or a read of what one handed out. A call that stands alone
/// goes to the library that is in use: see `library`.
macro_rules! c {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let linked: unsafe extern "C" fn($(inferred!($argument)),*) -> _ = $function;
        let function = crate::library::choose(linked, concat!(stringify!($function), "\0"));
        c!((function)($($argument),*))
    }};
    ($call:expr) => {
        // SAFETY: the tests keep the header's conventions: live handles, pointers to locals of the
        // right type, and results that are read before the next change.
        unsafe { $call }
    };
}

/// Makes a call that must succeed.
macro_rules! ok {
    ($($call:tt)*) => {{
        let status = c!($($call)*);
        assert_eq!(status, tessera::ffi::TSR_OK, "{}", stringify!($($call)*));
    }};
}

/// Makes a call whose last argument is its result, which is left out. Gives the status too.
macro_rules! try_get {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        (c!($function($($argument,)* &mut result)), result)
    }};
}

/// As `try_get`, for a call that must succeed.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let (status, result) = try_get!($function($($argument),*));
        assert_eq!(status, tessera::ffi::TSR_OK, "{}", stringify!($function));
        result
    }};
}

/// A struct of the C interface with every default.
macro_rules! sized {
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {
        $name { struct_size: size_of::<$name>(), $($field $(: $value)?,)* ..c!(std::mem::zeroed()) }
    };
}

/// The seeds of a property test. `TESSERA_SEEDS=first..end` asks for others, and
/// `TESSERA_SEED=number` for one.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    if let Ok(seed) = std::env::var("TESSERA_SEED") {
        let seed = seed.parse().expect("TESSERA_SEED is a number");
        return seed..seed + 1;
    }
    let Ok(range) = std::env::var("TESSERA_SEEDS") else { return 0..usual };
    let parse = |(first, end): (&str, &str)| Some(first.parse().ok()?..end.parse().ok()?);
    range.split_once("..").and_then(parse).expect("TESSERA_SEEDS is first..end")
}

#[derive(Clone)]
pub struct Random(Cell<u64>);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Cell::new(seed.wrapping_mul(0xD134_2543_DE82_EF95) | 1))
    }

    pub fn continue_as(&self, other: &Self) {
        self.0.set(other.0.get());
    }

    pub fn below(&self, bound: usize) -> usize {
        self.0.set(self.0.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        (((self.0.get() >> 32) * bound as u64) >> 32) as usize
    }

    pub fn percent(&self, chance: usize) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> Option<T> {
        items.get(self.below(items.len())).cloned()
    }

    pub fn take<T>(&self, items: &mut Vec<T>) -> Option<T> {
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }
}

/// An allocator that can refuse, and that checks what it gets back. Dropping it checks for leaks.
#[derive(Default)]
pub struct Host {
    blocks: RefCell<HashMap<usize, Layout>>,
    pub bytes: Cell<usize>,
    pub requests: Cell<usize>,
    pub refusals: Cell<usize>,
    refused_request: Cell<Option<usize>>,
    bad_returns: Cell<usize>,
}

impl Host {
    /// The host must stay in place while the result is in use.
    pub fn memory(&self) -> tsr_memory {
        tsr_memory {
            allocate: Some(allocate),
            deallocate: Some(deallocate),
            user_data: ptr::from_ref(self).cast_mut().cast(),
            poison: None,
            unpoison: None,
        }
    }

    /// Refuses one request, after granting `granted`.
    pub fn refuse_after(&self, granted: Option<usize>) {
        self.refused_request.set(granted.map(|granted| self.requests.get() + granted));
    }

    /// Whether the request that `refuse_after` last chose has come.
    pub fn has_refused(&self) -> bool {
        self.refused_request.get().is_some_and(|refused| refused < self.requests.get())
    }

    /// Repeats `attempt` with each of its allocations refused in turn, until none is left.
    pub fn refuse_each<R>(&self, mut attempt: impl FnMut() -> R, mut refused: impl FnMut(R)) -> R {
        let (mut granted, mut most_bytes) = (0, self.bytes.get());
        loop {
            let refusals = self.refusals.get();
            self.refuse_after(Some(granted));
            let result = attempt();
            self.refuse_after(None);
            if self.refusals.get() == refusals {
                return result;
            }
            refused(result);
            // Spare room that the attempt kept is not asked for again, so the count starts anew.
            granted = if self.bytes.get() > most_bytes { 0 } else { granted + 1 };
            most_bytes = most_bytes.max(self.bytes.get());
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.bad_returns.get(), 0, "memory came back twice, poisoned or resized");
            assert_eq!(self.bytes.get(), 0, "bytes leaked");
        }
    }
}

extern "C" fn allocate(size: usize, alignment: usize, host: *mut c_void) -> *mut c_void {
    let host = c!(&*host.cast::<Host>());
    if host.refused_request.get() == Some(host.requests.replace(host.requests.get() + 1)) {
        host.refusals.set(host.refusals.get() + 1);
        return ptr::null_mut();
    }
    assert_ne!(size, 0);
    let layout = Layout::from_size_align(size, alignment).unwrap();
    // SAFETY: the size is not zero.
    let memory = unsafe { alloc::alloc(layout) };
    host.blocks.borrow_mut().insert(memory.addr(), layout);
    host.bytes.set(host.bytes.get() + size);
    memory.cast()
}

extern "C" fn deallocate(memory: *mut c_void, size: usize, alignment: usize, host: *mut c_void) {
    let host = c!(&*host.cast::<Host>());
    match host.blocks.borrow_mut().remove(&memory.addr()) {
        Some(layout)
            if (layout.size(), layout.align()) == (size, alignment)
                && !is_poisoned(memory, size) =>
        {
            host.bytes.set(host.bytes.get() - size);
            // SAFETY: allocated above with this layout. The scribble shows up a later read.
            unsafe {
                memory.write_bytes(0xDD, size);
                alloc::dealloc(std::hint::black_box(memory).cast(), layout);
            }
        }
        _ => host.bad_returns.set(host.bad_returns.get() + 1),
    }
}

thread_local! {
    /// The bytes that the library has said hold no value.
    static POISONED: RefCell<BTreeSet<usize>> = RefCell::default();
}

pub extern "C" fn poison(start: *const c_void, size: usize) {
    POISONED.with_borrow_mut(|bytes| bytes.extend(start.addr()..start.addr() + size));
}

pub extern "C" fn unpoison(start: *const c_void, size: usize) {
    let range = start.addr()..start.addr() + size;
    POISONED.with_borrow_mut(|bytes| bytes.extract_if(range, |_| true).for_each(drop));
}

pub fn is_poisoned(start: *const c_void, size: usize) -> bool {
    POISONED.with_borrow(|bytes| bytes.range(start.addr()..start.addr() + size).next().is_some())
}
