//! Loads or merges a scene into a world that is in use. An input is a byte of settings, and the text.

#![no_main]
#![allow(dead_code, unused_macros, reason = "it uses only a part of the model test's support")]

#[macro_use]
#[path = "../../tests/model/support.rs"]
mod support;
#[path = "../../tests/model/library.rs"]
mod library;

mod scenes;

use libfuzzer_sys::fuzz_target;
use tessera::ffi::*;

const REFUSALS: [tsr_status; 6] = [
    TSR_ERR_CORRUPT,
    TSR_ERR_CYCLE,
    TSR_ERR_LIMIT,
    TSR_ERR_MISMATCH,
    TSR_ERR_NEWER_VERSION,
    TSR_ERR_UNKNOWN_TYPE,
];

/// What people write, and the library does not.
const BY_HAND: &str = r#"{"entities": [
{"id": "ship", "parent": 2, "components": {"Gone": [1], "Depth": {"z": 1e1, "above": "ship"}}},
{"components": {"Unit": {"name": "\ud83d\ude00\n", "path": [{"x": "NaN", "w": 0}]}}},
{"id": 2, "active": true, "components": {"Book": {"scores": [["a", "7"]], "marks": {"5": []}}}}],
"order": {"Depth": {"sorted": true, "entities": ["ship", 9]}},
"handles": {"slots": 300, "free": [[3, 2, 0]], "reserved": [[0, 1]], "next": [[2, 4]]}}"#;

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let written = (0..60).map(|seed| {
        let text =
            String::from_utf8(scenes::world(seed, 4 + seed as usize / 2).save(true)).unwrap();
        text.lines().map(str::trim).collect::<String>().into_bytes()
    });
    let wide = format!("\u{feff}{BY_HAND}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = written.chain([BY_HAND.into(), wide]);
    texts.flat_map(|text| [1, 2].map(|settings| [&[settings][..], &text].concat()))
}

fuzz_target!(init: scenes::write_seeds(seeds()), |input: &[u8]| {
    let Some((&settings, text)) = input.split_first() else { return };
    let flags = u32::from(settings) & (TSR_LOAD_SKIP_UNKNOWN | TSR_LOAD_MERGE);
    scenes::check_load(text, flags | TSR_LOAD_JSON, &REFUSALS);
});
