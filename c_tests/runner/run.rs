//! Turns a program's cases into tests, and judges what they did.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Output};
use std::sync::Arc;

use libtest_mimic::Trial;

use crate::build::Build;
use crate::left_out::LeftOut;
use crate::source::{Case, Expectation};
use crate::{Result, cache, read};

/// Only there to end a program that hangs.
const TIME_LIMIT_SECONDS: u32 = 300;

pub fn trials(build: &Arc<Build>, left_out: &LeftOut) -> Vec<Trial> {
    let program = &build.program;
    if program.cases().next().is_none() {
        let build = build.clone();
        return vec![left_out.trial(&program.name, move || run_whole_program(&build))];
    }
    let trial = |case: &Case| {
        let name = format!("{}::{}", program.name, case.name);
        let (build, case) = (build.clone(), case.clone());
        left_out.trial(&name, move || run_case(&build, &case))
    };
    program.cases().map(trial).collect()
}

fn run_whole_program(build: &Build) -> Result<()> {
    let main = &build.program.main;
    let output = start(build, &main.settings.arguments)?;
    require(output.status.success(), "it failed", &output)?;
    let expected = main.path.with_extension("expected");
    let matches = !expected.exists() || read(&expected)?.as_bytes() == output.stdout;
    require(matches, &format!("its output is not that of {}", expected.display()), &output)
}

fn run_case(build: &Build, case: &Case) -> Result<()> {
    // With the count, the program notices a case that the preprocessor made and no test runs.
    let arguments = [case.name.clone(), build.program.cases().count().to_string()];
    match &case.expectation {
        Expectation::Succeeds => {
            let output = start(build, &arguments)?;
            require(output.status.success(), "it failed", &output)
        }
        Expectation::AbortsWith(message) => {
            let output = start(build, &arguments)?;
            require(output.status.signal() == Some(libc::SIGABRT), "it did not abort", &output)?;
            let said_it = mentions(&String::from_utf8_lossy(&output.stderr), message);
            require(said_it, &format!("it aborted without saying {message:?}"), &output)
        }
        Expectation::RejectedWith(message) => {
            let diagnostics = build.rejection(&case.name)?;
            if mentions(&diagnostics, message) {
                return Ok(());
            }
            Err(format!("it was rejected without {message:?}:\n{diagnostics}"))
        }
    }
}

/// Whether `text` contains `pattern`, in which `...` stands for anything.
fn mentions(text: &str, pattern: &str) -> bool {
    pattern.split("...").try_fold(text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

fn start(build: &Build, arguments: &[String]) -> Result<Output> {
    build.finish()?;
    let mut command = Command::new(build.executable());
    // Cargo's search path can hold a library from an earlier build, and it would beat the rpath.
    command.args(arguments).current_dir(&build.dir).env_remove("LD_LIBRARY_PATH");
    // SAFETY: between fork and exec the closure only makes two system calls, with valid arguments.
    unsafe {
        command.pre_exec(|| {
            libc::alarm(TIME_LIMIT_SECONDS);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            Ok(())
        });
    }
    cache::execute(&mut command)
}

fn require(condition: bool, complaint: &str, output: &Output) -> Result<()> {
    if condition {
        return Ok(());
    }
    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(format!("{complaint} ({})\n{stdout}{stderr}", output.status))
}
