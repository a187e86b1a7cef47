//! Generates `tessera.h` into `OUT_DIR`, where a test compares it with the committed one.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // The test runner needs it to find the C compiler, and only a build script is told.
    let target = std::env::var("TARGET").expect("cargo sets TARGET");
    println!("cargo::rustc-env=TESSERA_TARGET={target}");
    #[cfg(feature = "generate-header")]
    generate_header();
}

/// cbindgen expands no macros, so it is given the table of statuses written out.
macro_rules! statuses {
    ($(#[doc = $doc:literal] $number:literal $error:ident $constant:ident $message:literal)*) => {
        #[cfg(feature = "generate-header")]
        const STATUS_CONSTANTS: &str = concat!($(
            "///", $doc, "\npub const ", stringify!($constant), ": tsr_status = ", $number, ";\n",
        )*);
    };
}
include!("src/base/status_table.rs");

#[cfg(feature = "generate-header")]
fn generate_header() {
    println!("cargo::rerun-if-changed=cbindgen.toml");
    println!("cargo::rerun-if-changed=src");
    let out_dir = std::env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    let config = cbindgen::Config::from_file("cbindgen.toml").expect("cbindgen.toml is valid");
    let statuses = format!("{out_dir}/statuses.rs");
    std::fs::write(&statuses, STATUS_CONSTANTS).expect("OUT_DIR is writable");
    let builder = cbindgen::Builder::new().with_config(config);
    match builder.with_src(statuses).with_src("src/lib.rs").generate() {
        Ok(bindings) => {
            bindings.write_to_file(format!("{out_dir}/tessera.h"));
        }
        // rustc explains a syntax error far better, and fails the build itself.
        Err(cbindgen::Error::ParseSyntaxError { .. }) => {}
        Err(error) => panic!("cbindgen failed: {error}"),
    }
}
