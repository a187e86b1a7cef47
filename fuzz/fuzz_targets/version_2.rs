//! Reads a save of version 2: as a program whose types have containers, or as a tool that has none.
//! An input is a byte of settings, and then a save without its header, length and checksum.

#![no_main]
#![allow(dead_code, unused_macros, reason = "it uses only a part of the model test's support")]

#[macro_use]
#[path = "../../tests/model/support.rs"]
mod support;
#[path = "../../tests/model/library.rs"]
mod library;

mod frames;
mod scenes;

use libfuzzer_sys::fuzz_target;
use scenes::{MEMORY_LIMIT, Stage};
use tessera::ffi::*;

const AS_TOOL: u8 = 4;
const REFUSALS: [tsr_status; 5] =
    [TSR_ERR_CORRUPT, TSR_ERR_LIMIT, TSR_ERR_MISMATCH, TSR_ERR_UNKNOWN_TYPE, TSR_ERR_UNKNOWN_NAME];

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let files = (0..80).map(|seed| scenes::world(seed, 4 + seed as usize / 2).save(false));
    files.filter(|file| file[8] == 2).flat_map(|file| {
        [1, 2, AS_TOOL].map(|settings| [&[settings], &file[20..file.len() - 8]].concat())
    })
}

fn tool_with(file: &[u8], limit: usize) -> Result<Stage, (tsr_status, String)> {
    let tool = Stage::new(&[], 1);
    tool.define_types(file, limit)?;
    tool.load(file, TSR_LOAD_SKIP_UNKNOWN, limit).map(|_| tool)
}

fn check_tool(file: &[u8]) {
    let tool = match tool_with(file, MEMORY_LIMIT) {
        Ok(tool) => tool,
        Err((status, message)) => {
            return assert!(REFUSALS.contains(&status), "{status}: {message}");
        }
    };
    tool.validate();
    match tool.try_save(None, true) {
        Ok(text) => assert!(str::from_utf8(&text).is_ok()),
        Err((status, message)) => assert_eq!(status, TSR_ERR_NOT_SAVABLE, "{message}"),
    }
    tool_with(&tool.save(false), 0).unwrap().assert_same_as(&tool);
    // Its types share their names with these, and may differ from them in any way.
    tool.agrees_with(&scenes::world(7, 30));
}

fuzz_target!(init: scenes::write_seeds(seeds()), |input: &[u8]| {
    let Some((&settings, contents)) = input.split_first() else { return };
    let file = frames::framed(2, contents, if settings & 8 == 0 { 1 << 16 } else { 37 });
    let flags = u32::from(settings) & (TSR_LOAD_SKIP_UNKNOWN | TSR_LOAD_MERGE);
    match settings & AS_TOOL {
        0 => scenes::check_load(&file, flags, &REFUSALS),
        _ => check_tool(&file),
    }
});
