//! The cases of a past release that no longer hold. Each is run all the same and has to fail, so
//! that the list cannot go stale.

use std::path::Path;

use libtest_mimic::Trial;

use crate::toolchain::variable;
use crate::{Result, read};

struct Entry {
    /// A test's name, or the start of several names and then `*`.
    pattern: String,
    reason: String,
}

impl Entry {
    fn parse(line: &str) -> Result<Self> {
        let (pattern, reason) = line
            .trim()
            .split_once(char::is_whitespace)
            .ok_or_else(|| format!("{line} is left out without a reason"))?;
        Ok(Self { pattern: pattern.to_owned(), reason: reason.trim().to_owned() })
    }

    fn matches(&self, name: &str) -> bool {
        self.pattern.strip_suffix('*').map_or(name == self.pattern, |start| name.starts_with(start))
    }
}

pub struct LeftOut(Vec<Entry>);

impl LeftOut {
    pub fn from_environment() -> Result<Self> {
        let text = variable("TESSERA_LEFT_OUT").map(|path| read(Path::new(&path))).transpose()?;
        text.unwrap_or_default().lines().map(Entry::parse).collect::<Result<_>>().map(Self)
    }

    pub fn trial(&self, name: &str, run: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
        let Some(entry) = self.0.iter().find(|entry| entry.matches(name)) else {
            return Trial::test(name, move || Ok(run()?));
        };
        let complaint = format!("it passes, so stop leaving it out ({})", entry.reason);
        Trial::test(name, move || if run().is_ok() { Err(complaint.into()) } else { Ok(()) })
            .with_kind("left out")
    }

    pub fn check_names(&self, trials: &[Trial]) -> Result<()> {
        let is_unused = |entry: &&Entry| !trials.iter().any(|trial| entry.matches(trial.name()));
        match self.0.iter().find(is_unused) {
            Some(entry) => Err(format!("{} is left out, but names no test", entry.pattern)),
            None => Ok(()),
        }
    }
}
