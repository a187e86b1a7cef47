//! Compiles and links one program, with its plugins.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};

use crate::discover::Program;
use crate::source::{Language, Linkage, Source, Variant};
use crate::toolchain::Toolchain;
use crate::{Result, cache, read, repository, write};

const WARNINGS: [&str; 6] =
    ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"];

pub struct Build {
    pub program: Program,
    /// Holds the executable and its plugins, and is the working directory of its tests.
    pub dir: PathBuf,
    toolchain: Arc<Toolchain>,
    outcome: OnceLock<Result<()>>,
}

impl Build {
    pub fn new(program: Program, toolchain: Arc<Toolchain>) -> Self {
        let dir = toolchain.build_dir().join(program.name.replace("::", "."));
        Self { program, dir, toolchain, outcome: OnceLock::new() }
    }

    pub fn executable(&self) -> PathBuf {
        self.dir.join("program")
    }

    /// Brings the program up to date, once per run.
    pub fn finish(&self) -> Result<()> {
        self.outcome.get_or_init(|| self.make()).clone()
    }

    /// What the compiler says when it refuses the main source with `REJECT_<case>` defined.
    pub fn rejection(&self, case: &str) -> Result<String> {
        self.finish()?;
        let log = self.dir.join(format!("{case}.log"));
        let mut command = self.compile_command(&self.program.main);
        command.args(["-fsyntax-only", &format!("-DREJECT_{case}")]).env("LC_ALL", "C");
        let depfile = self.dir.join(self.program.main.file_name()).with_added_extension("d");
        let compile = |command: &mut Command| {
            let output = cache::execute(command)?;
            if output.status.success() {
                return Err("it compiled, and must not".to_owned());
            }
            write(&log, &String::from_utf8_lossy(&output.stderr))
        };
        cache::refresh(&log, command, || cache::dependencies(&depfile), compile)?;
        read(&log)
    }

    fn make(&self) -> Result<()> {
        // Runners that start a process per test would otherwise build in one folder at once.
        let _lock = std::fs::create_dir_all(&self.dir)
            .and_then(|()| File::create(self.dir.join("lock")))
            .and_then(|file| file.lock().map(|()| file))
            .map_err(|error| format!("{}: {error}", self.dir.display()))?;

        let mut objects = Vec::new();
        for unit in self.program.units() {
            objects.push(self.compile(self.compile_command(unit), &unit.file_name())?);
        }
        if self.program.is_compile_only() {
            return Ok(());
        }
        if self.program.cases().next().is_some() {
            let mut command = self.toolchain.command(Language::C);
            command.args(WARNINGS).arg(self.toolchain.support_dir().join("check.c"));
            objects.push(self.compile(command, "check-main")?);
        }
        for plugin in &self.program.plugins {
            for variant in &plugin.settings.variants {
                self.make_plugin(plugin, variant)?;
            }
        }
        // Plugins find the functions behind CHECK in the executable.
        let flags = if self.program.plugins.is_empty() { &[][..] } else { &["-rdynamic"] };
        self.link(objects, flags, &self.executable())
    }

    fn make_plugin(&self, plugin: &Source, variant: &Variant) -> Result<()> {
        let name = variant.label(&plugin.stem());
        let mut command = self.compile_command(plugin);
        command.args(&variant.flags);
        let object = self.compile(command, &format!("plugin-{name}"))?;
        self.link(vec![object], &["-shared"], &self.dir.join(format!("{name}.so")))
    }

    /// The main source's settings hold for the whole program, and a file's own are added to them.
    fn compile_command(&self, unit: &Source) -> Command {
        let main = &self.program.main;
        let inherited = main.settings.standard.as_ref().filter(|_| main.language == unit.language);
        let oldest = if unit.language == Language::C { "c99" } else { "c++17" };
        let standard = unit.settings.standard.as_ref().or(inherited).map_or(oldest, String::as_str);

        let mut command = self.toolchain.command(unit.language);
        command.args([&format!("-std={standard}"), "-g1"]).args(WARNINGS);
        let headers = &self.toolchain.include_dir;
        for folder in [headers, &headers.join("lab"), &self.toolchain.support_dir()] {
            command.arg("-I").arg(folder);
        }
        if !self.program.plugins.is_empty() {
            command.args(["-fPIC", "-fvisibility=hidden"]);
        }
        let is_clang = self.toolchain.compiler(unit.language).is_clang();
        let own = (unit.path != main.path).then_some(&unit.settings);
        for settings in std::iter::once(&main.settings).chain(own) {
            command.args(&settings.flags);
            command.args(if is_clang { &settings.clang_flags } else { &settings.gcc_flags });
        }
        command.args(&self.program.variant.flags).arg(&unit.path);
        command
    }

    fn compile(&self, mut command: Command, name: &str) -> Result<PathBuf> {
        let object = self.dir.join(format!("{name}.o"));
        let depfile = object.with_extension("d");
        command.args(["-c", "-MMD", "-MF"]).arg(&depfile).arg("-o").arg(&object);
        cache::refresh(&object, command, || cache::dependencies(&depfile), run_tool)?;
        Ok(object)
    }

    fn link(&self, mut inputs: Vec<PathBuf>, flags: &[&str], product: &Path) -> Result<()> {
        let language = if self.program.has_cpp() { Language::Cpp } else { Language::C };
        let libraries = &self.toolchain.library_dir;
        let mut command = self.toolchain.command(language);
        command.args(flags).arg("-o").arg(product).args(&inputs);
        let linkage = self.program.main.settings.linkage;
        if linkage == Linkage::Static {
            let archive = libraries.join("libtessera.a");
            command.arg(&archive);
            inputs.push(archive);
        } else if linkage == Linkage::Shared || product != self.executable() {
            // Not an input: the loader finds the current one.
            command.arg("-L").arg(libraries).arg("-ltessera");
            command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(libraries);
        }
        command.args(&self.program.main.settings.link_flags).args(["-pthread", "-ldl", "-lm"]);
        cache::refresh(product, command, || inputs.clone(), run_tool)
    }
}

fn run_tool(command: &mut Command) -> Result<()> {
    cache::output_of(command).map(drop)
}

/// The `compile_commands.json` that clang-tidy and editors read, without the variants.
pub fn compile_commands(builds: &[Arc<Build>]) -> String {
    let mut entries = Vec::new();
    for build in builds.iter().filter(|build| build.program.variant.name.is_empty()) {
        for unit in build.program.units().chain(&build.program.plugins) {
            let command = build.compile_command(unit);
            let words: Vec<_> =
                std::iter::once(command.get_program()).chain(command.get_args()).collect();
            let (root, file) = (repository(), &unit.path);
            entries.push(format!(
                r#"{{"directory": {root:?}, "file": {file:?}, "arguments": {words:?}}}"#
            ));
        }
    }
    format!("[\n{}\n]\n", entries.join(",\n"))
}
