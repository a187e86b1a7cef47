//! The compilers and the library under test, as the environment chooses them.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::discover::Program;
use crate::source::Language;
use crate::{Result, cache, repository};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Sanitizer {
    None,
    Address,
    Thread,
}

pub struct Compiler {
    tool: cc::Tool,
    version: String,
}

impl Compiler {
    fn find(language: Language) -> Result<Self> {
        let tool = cc::Build::new()
            .cpp(language == Language::Cpp)
            .target(env!("TESSERA_TARGET"))
            .host(env!("TESSERA_TARGET"))
            .opt_level(0)
            .debug(false)
            // `false` would pass -w, which silences every warning that is asked for later.
            .warnings(true)
            .no_default_flags(true)
            .cargo_metadata(false)
            .out_dir(env!("CARGO_TARGET_TMPDIR"))
            .try_get_compiler()
            .map_err(|error| format!("no C or C++ compiler (set CC and CXX): {error}"))?;
        let version = cache::output_of(tool.to_command().arg("--version"))?;
        Ok(Self { tool, version })
    }

    pub fn is_clang(&self) -> bool {
        self.tool.is_like_clang()
    }
}

pub struct Toolchain {
    c: Compiler,
    cpp: Compiler,
    sanitizer: Sanitizer,
    without_view: bool,
    pub library_dir: PathBuf,
    pub include_dir: PathBuf,
    /// The checkout whose tests and examples are run.
    pub tree: PathBuf,
}

impl Toolchain {
    pub fn from_environment() -> Result<Self> {
        let sanitizer = match variable("TESSERA_SANITIZE").as_deref() {
            None => Sanitizer::None,
            Some("address") => Sanitizer::Address,
            Some("thread") => Sanitizer::Thread,
            Some(other) => {
                return Err(format!("TESSERA_SANITIZE is `address` or `thread`, not `{other}`"));
            }
        };
        // Cargo leaves the libraries beside this executable.
        let runner = std::env::current_exe().map_err(|error| format!("the runner: {error}"))?;
        Ok(Self {
            c: Compiler::find(Language::C)?,
            cpp: Compiler::find(Language::Cpp)?,
            sanitizer,
            without_view: variable("TESSERA_NO_VIEW").is_some_and(|value| value != "0"),
            library_dir: folder("TESSERA_LIBRARY_DIR", &runner.with_file_name(""))?,
            include_dir: folder("TESSERA_INCLUDE_DIR", &repository().join("include"))?,
            tree: folder("TESSERA_TESTS_FROM", repository())?,
        })
    }

    /// Whether this configuration can show something about the program that the plain one cannot.
    pub fn concerns(&self, program: &Program) -> bool {
        (self.sanitizer != Sanitizer::Thread || program.uses_threads())
            && (self.sanitizer == Sanitizer::None || !program.main.settings.refuses_sanitizers)
            && (!self.without_view || (program.has_cpp() && !program.is_compile_only()))
    }

    pub fn support_dir(&self) -> PathBuf {
        self.tree.join("c_tests/support")
    }

    pub fn compiler(&self, language: Language) -> &Compiler {
        match language {
            Language::C => &self.c,
            Language::Cpp => &self.cpp,
        }
    }

    /// The compiler with this configuration's flags, for compiling and for linking.
    pub fn command(&self, language: Language) -> Command {
        let mut command = self.compiler(language).tool.to_command();
        command.args(match self.sanitizer {
            Sanitizer::None => &[][..],
            Sanitizer::Address => &["-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
            Sanitizer::Thread => &["-fsanitize=thread"],
        });
        if self.without_view {
            command.arg("-DTESSERA_NO_VIEW");
        }
        command
    }

    /// Each configuration has a folder of its own, so that switching between them rebuilds nothing.
    pub fn build_dir(&self) -> PathBuf {
        let family = if self.cpp.is_clang() { "clang" } else { "gcc" };
        let folders = (&self.library_dir, &self.include_dir, &self.tree);
        let key = (&self.c.version, &self.cpp.version, self.without_view, folders);
        let name = format!("{family}-{:?}-{:016x}", self.sanitizer, cache::hash(&key));
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name.to_lowercase())
    }
}

fn folder(name: &str, default: &Path) -> Result<PathBuf> {
    let Some(chosen) = variable(name) else { return Ok(default.to_owned()) };
    std::fs::canonicalize(&chosen).map_err(|error| format!("{name}={chosen}: {error}"))
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
