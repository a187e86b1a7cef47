//! The library's version.

/// The major version of this header.
pub const TSR_VERSION_MAJOR: u32 = 0;
/// The minor version of this header.
pub const TSR_VERSION_MINOR: u32 = 1;
/// The patch version of this header.
pub const TSR_VERSION_PATCH: u32 = 0;
/// The version of this header as one number, comparable with `tsr_version()`.
pub const TSR_VERSION: u32 =
    TSR_VERSION_MAJOR * 1_000_000 + TSR_VERSION_MINOR * 1_000 + TSR_VERSION_PATCH;

/// The version of the linked library: major * 1,000,000 + minor * 1,000 + patch.
#[unsafe(no_mangle)]
pub extern "C" fn tsr_version() -> u32 {
    TSR_VERSION
}

/// Whether the linked library has everything that a header of this version declares: call it with
/// `TSR_VERSION`. A newer library serves every older header.
#[unsafe(no_mangle)]
pub extern "C" fn tsr_version_supports(header_version: u32) -> bool {
    header_version / 1_000 <= TSR_VERSION / 1_000
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_constants_are_the_package_version() {
        let version = format!("{TSR_VERSION_MAJOR}.{TSR_VERSION_MINOR}.{TSR_VERSION_PATCH}");
        assert_eq!(version, env!("CARGO_PKG_VERSION"));
    }

    #[test]
    fn a_newer_header_is_not_supported() {
        assert!(tsr_version_supports(TSR_VERSION));
        assert!(tsr_version_supports(TSR_VERSION + 1));
        assert!(!tsr_version_supports(TSR_VERSION + 1_000));
    }
}
