//! Telling a host's ThreadSanitizer of an order that atomics make. It sees the library's allocations,
//! but not its atomics.

type Annotation = Option<unsafe extern "C" fn(*const u8)>;

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod weak {
    // Stable Rust has no other way to refer to a symbol that may be missing.
    std::arch::global_asm!(
        ".weak __tsan_acquire, __tsan_release",
        ".pushsection .data.rel.ro.tessera_annotations, \"aw\"",
        ".balign 8",
        ".globl tessera_annotations",
        ".hidden tessera_annotations",
        "tessera_annotations: .quad __tsan_acquire, __tsan_release",
        ".popsection",
    );

    unsafe extern "C" {
        #[link_name = "tessera_annotations"]
        pub(super) safe static ANNOTATIONS: [super::Annotation; 2];
    }
}

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod weak {
    pub(super) static ANNOTATIONS: [super::Annotation; 2] = [None; 2];
}

#[inline(always)]
fn annotate<T>(annotation: Annotation, object: &T) {
    if let Some(annotate) = annotation {
        std::hint::cold_path();
        // SAFETY: the sanitizer's own function, which uses the address only as a name.
        unsafe { annotate(std::ptr::from_ref(object).cast()) };
    }
}

/// Whether there is anyone to tell.
#[inline(always)]
pub(crate) fn has_race_detector() -> bool {
    weak::ANNOTATIONS[0].is_some()
}

/// What follows comes after each earlier `note_release` of the object.
#[inline(always)]
pub(crate) fn note_acquire<T>(object: &T) {
    annotate(weak::ANNOTATIONS[0], object);
}

pub(crate) fn note_release<T>(object: &T) {
    annotate(weak::ANNOTATIONS[1], object);
}
