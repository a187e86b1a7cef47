//! Why a call was refused, from the table in `status_table.rs`.

use std::ffi::CStr;

macro_rules! statuses {
    ($(#[doc = $doc:literal] $number:literal $error:ident $constant:ident $message:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        #[allow(dead_code, reason = "one status is made only at the C boundary")]
        pub(crate) enum Error {
            $($error = $number,)*
        }

        /// The statuses under their C names.
        pub mod constants {
            $(#[doc = $doc] pub const $constant: i32 = $number;)*
        }

        pub(crate) fn message_of(status: i32) -> &'static CStr {
            match status {
                0 => c"success",
                $($number => $message,)*
                _ => c"unknown status",
            }
        }
    };
}

include!("status_table.rs");
