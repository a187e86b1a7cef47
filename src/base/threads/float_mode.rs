//! A thread's floating-point settings: rounding, flushing to zero, precision and traps.

/// The settings of a thread that has called the library. There is no way to make up others, so
/// `apply` never runs the library in a mode that the host has not already run it in.
#[derive(Clone, Copy)]
pub(crate) struct FloatMode(registers::Mode);

impl FloatMode {
    pub(crate) fn current() -> Self {
        Self(registers::read())
    }

    /// Runs `work` in this mode. Then the thread has its own again, whatever `work` has set.
    pub(crate) fn apply<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(registers::Mode);
        impl Drop for Restore {
            fn drop(&mut self) {
                // SAFETY: the thread was in this mode before.
                unsafe { registers::write(self.0) }
            }
        }
        let _own = Restore(registers::read());
        // SAFETY: `current` read the mode.
        unsafe { registers::write(self.0) };
        work()
    }
}

#[cfg(target_arch = "x86_64")]
mod registers {
    use std::arch::asm;

    /// In MXCSR and the x87 status word, these bits record exceptions. In the x87 control word,
    /// they mask them.
    const EXCEPTIONS: u16 = 0x3f;

    #[derive(Clone, Copy)]
    pub(super) struct Mode {
        sse: u32,
        /// Governs `long double`.
        x87: u16,
    }

    pub(super) fn read() -> Mode {
        let (mut sse, mut x87) = (0, 0);
        // SAFETY: each instruction stores a register into a local of its size.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &raw mut sse, in(reg) &raw mut x87,
                 options(nostack, preserves_flags));
        }
        Mode { sse, x87 }
    }

    /// Writes only what differs, since that stalls the processor.
    ///
    /// # Safety
    /// `mode` came from `read`.
    pub(super) unsafe fn write(mode: Mode) {
        let (old, recorded) = (read(), u32::from(EXCEPTIONS));
        let sse = mode.sse & !recorded | old.sse & recorded;
        if sse != old.sse {
            // SAFETY: every bit was read from this register, so no reserved one is set.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const sse, options(nostack)) };
        }
        if mode.x87 != old.x87 {
            // SAFETY: this touches only the x87 status and control words, and the latter gets a
            // value that was read from it.
            unsafe {
                let status: u16;
                asm!("fnstsw ax", out("ax") status, options(nostack));
                // An exception recorded earlier would trap as soon as it is unmasked.
                if status & !(mode.x87 & old.x87) & EXCEPTIONS != 0 {
                    asm!("fnclex", options(nostack));
                }
                asm!("fldcw [{}]", in(reg) &raw const mode.x87, options(nostack));
            }
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod registers {
    use std::arch::asm;

    /// The FPCR register.
    pub(super) type Mode = u64;

    pub(super) fn read() -> Mode {
        let mode;
        // SAFETY: any program may read this register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    /// Writes only if it differs, since that stalls the processor.
    ///
    /// # Safety
    /// `mode` came from `read`.
    pub(super) unsafe fn write(mode: Mode) {
        if mode != read() {
            // SAFETY: any program may write this register, and the value was read from it.
            unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) };
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod registers {
    use std::ffi::c_int;

    /// Room for any C library's `fenv_t`.
    #[derive(Clone, Copy)]
    #[repr(C, align(16))]
    pub(super) struct Mode([u8; 128]);

    unsafe extern "C" {
        fn fegetenv(mode: *mut Mode) -> c_int;
        fn fesetenv(mode: *const Mode) -> c_int;
    }

    pub(super) fn read() -> Mode {
        let mut mode = Mode([0; _]);
        // SAFETY: there is room for the result.
        unsafe { fegetenv(&mut mode) };
        mode
    }

    /// # Safety
    /// `mode` came from `read`.
    pub(super) unsafe fn write(mode: Mode) {
        // SAFETY: the caller's promise.
        unsafe { fesetenv(&mode) };
    }
}
