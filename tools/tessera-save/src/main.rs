//! Checks, prints and compares save files, without the game that wrote them.

mod save;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use save::{Difference, Save, escaped};

/// As diff(1) has them.
const DIFFERENT: u8 = 1;
const TROUBLE: u8 = 2;

fn command() -> Command {
    let file =
        |name: &'static str| Arg::new(name).required(true).value_parser(value_parser!(PathBuf));
    let limit = Arg::new("memory-limit")
        .long("memory-limit")
        .value_name("MIB")
        .global(true)
        .default_value("2048")
        .value_parser(value_parser!(u32).range(1..))
        .help("The most that a file, and its contents in memory, may take");
    let brief = Arg::new("brief")
        .short('q')
        .long("brief")
        .action(ArgAction::SetTrue)
        .help("Say only whether they differ");
    Command::new(env!("CARGO_PKG_NAME"))
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .after_help(
            "The exit status is 0 for success, 1 if `diff` finds a difference, and 2 for trouble.",
        )
        .subcommand_required(true)
        .arg_required_else_help(true)
        .arg(limit)
        .subcommand(
            Command::new("info")
                .about("Print a save's format, checksum, types and systems")
                .arg(file("FILE")),
        )
        .subcommand(
            Command::new("check")
                .about("Read all of each save, and say whether it is whole")
                .arg(file("FILE").num_args(1..)),
        )
        .subcommand(Command::new("dump").about("Print a save as a scene in JSON").arg(file("FILE")))
        .subcommand(
            Command::new("diff")
                .about("List what differs, in all that the checksum covers")
                .args([brief, file("BEFORE"), file("AFTER")]),
        )
}

fn shown(path: &Path) -> String {
    escaped(path.as_os_str().as_encoded_bytes())
}

fn blame(path: &Path, problem: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("{}: {problem}", shown(path)))
}

fn open(path: &Path, arguments: &ArgMatches) -> io::Result<Save> {
    let mebibytes: u32 = *arguments.get_one("memory-limit").expect("it has a default");
    let (limit, mut bytes) = (u64::from(mebibytes) << 20, Vec::new());
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| blame(path, error))?;
    if bytes.len() as u64 > limit {
        return Err(blame(path, format_args!("the file is above --memory-limit {mebibytes}")));
    }
    Save::load(&bytes, limit.try_into().unwrap_or(usize::MAX))
        .map_err(|problem| blame(path, problem))
}

/// Says what the file does not let the tool show.
fn note_gaps(path: &Path, save: &Save) {
    let note = |text: &str| eprintln!("tessera-save: {}: note: {text}", shown(path));
    if save.version == 1 {
        note(
            "format 1 has no names for enumerators and does not mark text, so enums and char arrays are shown as numbers",
        );
    }
    let opaque: Vec<_> = save
        .types()
        .into_iter()
        .filter(|it| it.fields.is_empty() && !it.is_empty)
        .map(|it| it.name)
        .collect();
    if !opaque.is_empty() {
        note(&format!(
            "these types were saved without fields, and are shown as bytes: {}",
            opaque.join(", ")
        ));
    }
}

fn info(path: &Path, save: &Save, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "format    {}", save.version)?;
    writeln!(out, "entities  {}", save.entity_count())?;
    writeln!(out, "checksum  {:016x}", save.checksum().map_err(|problem| blame(path, problem))?)?;
    for it in save.types() {
        let traits = [(it.has_singleton, ", a singleton"), (it.is_packed, ", packed")];
        let traits: String = traits.iter().filter(|it| it.0).map(|it| it.1).collect();
        let contents = match it.fields.join(", ") {
            _ if it.is_empty => "empty".to_owned(),
            fields if fields.is_empty() => "no fields".to_owned(),
            fields => fields,
        };
        writeln!(out, "type      {}: {}{traits} ({contents})", it.name, it.count)?;
    }
    save.systems.iter().try_for_each(|name| writeln!(out, "system    {name}"))
}

/// JSON lets some control characters stand in a string, and a terminal would obey them.
fn dump(path: &Path, save: &Save, out: &mut impl Write) -> io::Result<()> {
    let text = save.json().map_err(|problem| blame(path, problem))?;
    let mut start = 0;
    for (at, letter) in text.char_indices().filter(|it| it.1.is_control() && it.1 != '\n') {
        write!(out, "{}\\u{:04x}", &text[start..at], u32::from(letter))?;
        start = at + letter.len_utf8();
    }
    out.write_all(&text.as_bytes()[start..])
}

fn write_difference(it: &Difference, out: &mut impl Write) -> io::Result<()> {
    let owner = match it.entity {
        0 => "world".to_owned(),
        entity => format!("{}v{}", entity as u32, entity >> 32),
    };
    let place: Vec<&str> = [&owner, &it.type_name, &it.field]
        .into_iter()
        .filter(|it| !it.is_empty())
        .map(String::as_str)
        .collect();
    writeln!(out, "{}: {} -> {}", place.join(" "), it.before, it.after)
}

fn diff(paths: [&Path; 2], arguments: &ArgMatches, out: &mut impl Write) -> io::Result<u8> {
    let (saves, is_brief) =
        ([open(paths[0], arguments)?, open(paths[1], arguments)?], arguments.get_flag("brief"));
    let (mut differs, mut written) = (false, Ok(()));
    let compared = saves[0].diff(&saves[1], |it| {
        differs = true;
        written = if is_brief {
            writeln!(out, "{} and {} differ", shown(paths[0]), shown(paths[1]))
        } else {
            write_difference(&it, out)
        };
        written.is_ok() && !is_brief
    });
    written.and(compared.map_err(io::Error::other))?;
    if differs && !is_brief {
        out.flush()?;
        paths.iter().zip(&saves).for_each(|(path, save)| note_gaps(path, save));
    }
    Ok(if differs { DIFFERENT } else { 0 })
}

fn complain(error: io::Error) -> u8 {
    // The reader has gone, as `head` does.
    if error.kind() != io::ErrorKind::BrokenPipe {
        eprintln!("tessera-save: {error}");
    }
    TROUBLE
}

fn run(name: &str, arguments: &ArgMatches, out: &mut impl Write) -> io::Result<u8> {
    let paths =
        |name| arguments.get_many::<PathBuf>(name).expect("it is required").map(PathBuf::as_path);
    let path = |name| paths(name).next().expect("it is required");
    match name {
        "diff" => diff([path("BEFORE"), path("AFTER")], arguments, out),
        "check" => paths("FILE").try_fold(0, |status, path| match open(path, arguments) {
            Ok(_) => {
                writeln!(out, "{}: ok", shown(path)).and_then(|()| out.flush()).map(|()| status)
            }
            Err(error) => Ok(complain(error)),
        }),
        _ => {
            let (path, save) = (path("FILE"), open(path("FILE"), arguments)?);
            if name == "info" { info(path, &save, out) } else { dump(path, &save, out) }?;
            out.flush()?;
            note_gaps(path, &save);
            Ok(0)
        }
    }
}

fn main() -> ExitCode {
    let (matches, mut out) = (command().get_matches(), BufWriter::new(io::stdout().lock()));
    let (name, arguments) = matches.subcommand().expect("one is required");
    run(name, arguments, &mut out)
        .and_then(|status| out.flush().map(|()| status))
        .unwrap_or_else(complain)
        .into()
}
