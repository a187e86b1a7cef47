//! Runs a build command only if it, or a file that it read, has changed since it last ran.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

use crate::{Result, read, write};

/// Larger inputs are objects and archives, which are judged by their date and not read.
const LARGEST_HASHED_FILE: u64 = 256 * 1024;

pub fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn execute(command: &mut Command) -> Result<Output> {
    command.output().map_err(|error| format!("cannot run {}: {error}", line_of(command)))
}

/// The standard output of a command that has to succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = execute(command)?;
    if !output.status.success() {
        return Err(format!("{}\n{}", line_of(command), String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Calls `make` unless `product` is up to date. `inputs` is asked again afterwards, because a
/// compiler only then knows which headers it read.
pub fn refresh(
    product: &Path,
    mut command: Command,
    inputs: impl Fn() -> Vec<PathBuf>,
    make: impl FnOnce(&mut Command) -> Result<()>,
) -> Result<()> {
    let stamp = product.with_added_extension("stamp");
    let recipe = line_of(&command);
    if product.exists() && read(&stamp).is_ok_and(|old| old == fingerprint(&recipe, &inputs())) {
        return Ok(());
    }
    write(&stamp, "")?;
    let started = SystemTime::now();
    make(&mut command)?;
    let inputs = inputs();
    let edited_meanwhile = inputs.iter().any(|input| modified(input) > Some(started));
    if edited_meanwhile { Ok(()) } else { write(&stamp, &fingerprint(&recipe, &inputs)) }
}

/// The prerequisites in a file written by the compiler's `-MMD`; none before the first compile.
pub fn dependencies(depfile: &Path) -> Vec<PathBuf> {
    let rule = read(depfile).unwrap_or_default().replace("\\\n", " ").replace("\\ ", "\0");
    let unescape = |word: &str| word.replace('\0', " ").replace("\\#", "#").replace("$$", "$");
    rule.split_whitespace().skip(1).map(|word| unescape(word).into()).collect()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn fingerprint(recipe: &str, inputs: &[PathBuf]) -> String {
    let state = |path: &PathBuf| match path.metadata() {
        Ok(metadata) if metadata.len() > LARGEST_HASHED_FILE => hash(&modified(path)),
        _ => hash(&std::fs::read(path).ok()),
    };
    hash(&(recipe, inputs.iter().map(state).collect::<Vec<_>>())).to_string()
}

/// A command without its environment, which is long, may be private, and changes between runs.
fn line_of(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| format!("{word:?}")).collect::<Vec<_>>().join(" ")
}
