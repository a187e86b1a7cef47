//! Tests that the committed C header agrees with the Rust source and with the shared library.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::source::identifier;
use crate::{Result, cache, read, repository, write};

const HEADER: &str = "include/tessera.h";

pub fn trials(library_dir: &Path) -> Vec<Trial> {
    let library = library_dir.join("libtessera.so");
    vec![
        Trial::test("header::is_the_generated_one", || Ok(is_the_generated_one()?))
            .with_ignored_flag(!cfg!(feature = "generate-header")),
        Trial::test("header::declares_exactly_the_exports", move || {
            Ok(declares_exactly_the_exports(&library)?)
        }),
    ]
}

fn is_the_generated_one() -> Result<()> {
    let generated = read(&Path::new(env!("OUT_DIR")).join("tessera.h"))?;
    let committed = repository().join(HEADER);
    if read(&committed).is_ok_and(|text| text == generated) {
        Ok(())
    } else if std::env::var_os("TESSERA_UPDATE_HEADER").is_some() {
        write(&committed, &generated)
    } else {
        Err(format!("{HEADER} is out of date: run scripts/update-header"))
    }
}

/// cbindgen says nothing about an export that it cannot see, such as one made by a macro.
fn declares_exactly_the_exports(library: &Path) -> Result<()> {
    let symbols = cache::output_of(Command::new("nm").args(["-D", "--defined-only"]).arg(library))?;
    let exported: BTreeSet<_> = symbols.lines().filter_map(|line| line.split(' ').nth(2)).collect();
    let header = read(&repository().join(HEADER))?;
    let declared: BTreeSet<_> = header.split("\nTSR_API").skip(1).map(function_name).collect();
    if exported == declared && !exported.is_empty() {
        return Ok(());
    }
    let (undeclared, missing) = (&exported - &declared, &declared - &exported);
    Err(format!("exported but not declared: {undeclared:?}\ndeclared but missing: {missing:?}"))
}

fn function_name(declaration: &str) -> &str {
    let before_parameters = declaration.split('(').next().unwrap_or_default();
    identifier(before_parameters.rsplit([' ', '*', '\n']).next().unwrap_or_default()).0
}
