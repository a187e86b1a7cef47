//! Finds the programs: each source file is one, and so is each folder that has a `main` source.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::source::{Case, Expectation, Language, Source, Variant};

pub struct Program {
    /// The start of its tests' names, such as `lab::registry`.
    pub name: String,
    pub main: Source,
    pub other_units: Vec<Source>,
    pub plugins: Vec<Source>,
    pub variant: Variant,
}

impl Program {
    pub fn units(&self) -> impl Iterator<Item = &Source> {
        std::iter::once(&self.main).chain(&self.other_units)
    }

    pub fn cases(&self) -> impl Iterator<Item = &Case> {
        self.units().flat_map(|unit| &unit.cases)
    }

    /// A file of cases that must not compile is never linked or run.
    pub fn is_compile_only(&self) -> bool {
        self.cases().any(|case| matches!(case.expectation, Expectation::RejectedWith(_)))
    }

    pub fn has_cpp(&self) -> bool {
        self.units().chain(&self.plugins).any(|unit| unit.language == Language::Cpp)
    }

    pub fn uses_threads(&self) -> bool {
        self.main.settings.flags.iter().any(|flag| flag == "-pthread")
    }
}

pub fn programs(tree: &Path) -> Result<Vec<Program>> {
    let mut found = Vec::new();
    for folder in entries(&tree.join("c_tests"))? {
        if folder.is_dir() && !folder.ends_with("support") {
            search(&folder, &folder_name(&folder), &mut found)?;
        }
    }
    for name in ["cpp_example", "examples"] {
        search(&tree.join(name), name, &mut found)?;
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    match found.windows(2).find(|pair| pair[0].name == pair[1].name) {
        Some(pair) => Err(format!("two programs are named {}: rename one", pair[0].name)),
        None => Ok(found),
    }
}

fn search(folder: &Path, name: &str, found: &mut Vec<Program>) -> Result<()> {
    let mut files = sources(folder)?;
    if let Some(position) = files.iter().position(|file| file.stem() == "main") {
        let main = files.remove(position);
        found.extend(variants(name, &main, &files, &sources(&folder.join("plugins"))?));
        return Ok(());
    }
    for file in &files {
        found.extend(variants(&format!("{name}::{}", file.stem()), file, &[], &[]));
    }
    for child in entries(folder)?.iter().filter(|entry| entry.is_dir()) {
        search(child, &format!("{name}::{}", folder_name(child)), found)?;
    }
    Ok(())
}

fn variants(name: &str, main: &Source, others: &[Source], plugins: &[Source]) -> Vec<Program> {
    let program = |variant: &Variant| Program {
        name: variant.label(name),
        main: main.clone(),
        other_units: others.to_vec(),
        plugins: plugins.to_vec(),
        variant: variant.clone(),
    };
    main.settings.variants.iter().map(program).collect()
}

fn sources(folder: &Path) -> Result<Vec<Source>> {
    let read = |path: &PathBuf| Some(Source::read(path, Language::of(path)?));
    entries(folder)?.iter().filter_map(read).collect()
}

/// A folder's entries in order of name; none if there is no such folder.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut paths: Vec<_> = std::fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(|error| format!("{}: {error}", folder.display()))?;
    paths.sort();
    Ok(paths)
}

fn folder_name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
