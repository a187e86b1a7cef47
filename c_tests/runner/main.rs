//! Compiles the C and C++ tests and examples, and runs each case as a named cargo test.
//! `c_tests/README.md` says how to add one.

mod build;
mod cache;
mod discover;
mod header;
mod left_out;
mod run;
mod source;
mod toolchain;

use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use libtest_mimic::{Arguments, Trial};

use build::Build;
use left_out::LeftOut;
use toolchain::Toolchain;

/// A failure is a text for the person who runs the tests.
type Result<T> = std::result::Result<T, String>;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))
}

fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))
}

fn main() -> ExitCode {
    run_tests(&Arguments::from_args()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run_tests(arguments: &Arguments) -> Result<ExitCode> {
    let toolchain = Arc::new(Toolchain::from_environment()?);
    let builds: Vec<_> = discover::programs(&toolchain.tree)?
        .into_iter()
        .filter(|program| toolchain.concerns(program))
        .map(|program| Arc::new(Build::new(program, toolchain.clone())))
        .collect();
    if builds.is_empty() {
        return Err(format!("there are no tests in {}", toolchain.tree.display()));
    }
    if let Some(path) = std::env::var_os("TESSERA_COMPILE_COMMANDS") {
        write(Path::new(&path), &build::compile_commands(&builds))?;
    }

    let left_out = LeftOut::from_environment()?;
    let mut trials = header::trials(&toolchain.library_dir);
    let mut selected = Vec::new();
    for build in &builds {
        let own = run::trials(build, &left_out);
        if own.iter().any(|trial: &Trial| !arguments.is_filtered_out(trial)) {
            selected.push(build.as_ref());
        }
        trials.extend(own);
    }
    left_out.check_names(&trials)?;
    if !arguments.list {
        build_in_parallel(selected, arguments.test_threads);
    }
    Ok(libtest_mimic::run(arguments, trials).exit_code())
}

/// Left to the tests, every thread would wait for the same program: its cases are neighbours.
fn build_in_parallel(builds: Vec<&Build>, threads: Option<usize>) {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let queue = Mutex::new(builds.into_iter());
    let next = || queue.lock().expect("no thread panics while it holds the queue").next();
    std::thread::scope(|scope| {
        for _ in 0..threads.unwrap_or_else(cores) {
            scope.spawn(|| {
                while let Some(build) = next() {
                    // The result is kept, and each of the program's tests reports it.
                    let _ = build.finish();
                }
            });
        }
    });
}
