//! Reads a C or C++ file's `// test-…:` settings and the cases that it declares.

use std::path::{Path, PathBuf};

use crate::{Result, read};

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    C,
    Cpp,
}

impl Language {
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "c" => Some(Self::C),
            "cpp" => Some(Self::Cpp),
            _ => None,
        }
    }
}

/// What a case has to do to pass.
#[derive(Clone)]
pub enum Expectation {
    Succeeds,
    AbortsWith(String),
    RejectedWith(String),
}

#[derive(Clone)]
pub struct Case {
    pub name: String,
    pub expectation: Expectation,
}

/// One more build of the same sources, with more flags. The plain build has an empty name.
#[derive(Clone, Default)]
pub struct Variant {
    pub name: String,
    pub flags: Vec<String>,
}

impl Variant {
    pub fn label(&self, base: &str) -> String {
        if self.name.is_empty() { base.to_owned() } else { format!("{base}-{}", self.name) }
    }
}

/// How a program gets the library.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Linkage {
    #[default]
    Shared,
    Static,
    PluginsOnly,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub standard: Option<String>,
    pub flags: Vec<String>,
    pub gcc_flags: Vec<String>,
    pub clang_flags: Vec<String>,
    pub link_flags: Vec<String>,
    pub arguments: Vec<String>,
    pub linkage: Linkage,
    pub refuses_sanitizers: bool,
    pub variants: Vec<Variant>,
}

impl Settings {
    fn apply(&mut self, line: &str) -> Result<()> {
        let (key, value) = line.split_once(':').unwrap_or((line, ""));
        let words: Vec<_> = value.split_whitespace().map(str::to_owned).collect();
        match (key, words.as_slice()) {
            ("std", [standard]) => self.standard = Some(standard.clone()),
            ("flags", _) => self.flags.extend(words),
            ("gcc-flags", _) => self.gcc_flags.extend(words),
            ("clang-flags", _) => self.clang_flags.extend(words),
            ("link-flags", _) => self.link_flags.extend(words),
            ("args", _) => self.arguments.extend(words),
            ("link", [kind]) if kind == "static" => self.linkage = Linkage::Static,
            ("link", [kind]) if kind == "plugins-only" => self.linkage = Linkage::PluginsOnly,
            ("sanitize", [answer]) if answer == "no" => self.refuses_sanitizers = true,
            ("variant", [name, flags @ ..]) => {
                self.variants.push(Variant { name: name.clone(), flags: flags.to_vec() });
            }
            _ => return Err(format!("`// test-{line}` is not a setting: see c_tests/README.md")),
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Source {
    pub path: PathBuf,
    pub language: Language,
    pub settings: Settings,
    pub cases: Vec<Case>,
}

impl Source {
    pub fn read(path: &Path, language: Language) -> Result<Self> {
        let text = read(path)?;
        let settings = Settings { variants: vec![Variant::default()], ..Settings::default() };
        let mut source = Self { path: path.to_owned(), language, settings, cases: Vec::new() };
        let mut rest = text.as_str();
        for (index, line) in text.split_inclusive('\n').enumerate() {
            source
                .read_line(line.trim_end(), rest)
                .map_err(|error| format!("{}:{}: {error}", path.display(), index + 1))?;
            rest = &rest[line.len()..];
        }
        Ok(source)
    }

    /// `rest` starts with `line`: the formatter may wrap a macro's arguments onto later lines.
    fn read_line(&mut self, line: &str, rest: &str) -> Result<()> {
        let (name, expectation) = if let Some(setting) = line.strip_prefix("// test-") {
            return self.settings.apply(setting);
        } else if let Some(tail) = rest.strip_prefix("TEST(") {
            (identifier(tail).0, Expectation::Succeeds)
        } else if let Some(tail) = rest.strip_prefix("DEATH_TEST(") {
            let (name, tail) = identifier(tail);
            (name, Expectation::AbortsWith(message(tail, ",")?))
        } else if let Some(tail) = line.strip_prefix("#ifdef REJECT_") {
            let (name, tail) = identifier(tail);
            (name, Expectation::RejectedWith(message(tail, "//")?))
        } else {
            return Ok(());
        };
        self.cases.push(Case { name: name.to_owned(), expectation });
        Ok(())
    }

    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn stem(&self) -> String {
        self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// Splits off the identifier that `text` starts with.
pub fn identifier(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    text.split_at(text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()))
}

/// The string literal that follows `separator`.
fn message(text: &str, separator: &str) -> Result<String> {
    let missing = || format!("expected `{separator} \"a message\"` after the case's name");
    let literal = text.trim_start().strip_prefix(separator).ok_or_else(missing)?;
    let mut characters = literal.trim_start().strip_prefix('"').ok_or_else(missing)?.chars();
    let mut message = String::new();
    loop {
        match characters.next().ok_or_else(missing)? {
            '"' if message.is_empty() => return Err(missing()),
            '"' => return Ok(message),
            '\\' => message.extend(characters.next()),
            other => message.push(other),
        }
    }
}
