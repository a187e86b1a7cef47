//! Keeps the C tests of bad input complete as the header grows.

use std::path::Path;

/// A part of those tests, and the parameters that oblige a function to be called there.
const DUTIES: [(&str, &[&str]); 7] = [
    (
        "void pass_bad_handles(",
        &[
            "tsr_world *w",
            "tsr_manager *m",
            "tsr_registry *r",
            "tsr_pool *p",
            "tsr_query *q",
            "tsr_reference *r",
            "tsr_cursor *c",
        ],
    ),
    (
        "TEST(a_null_argument_is_refused)",
        &["**", "bool *", "size_t *", "tsr_entity *", "tsr_type *"],
    ),
    ("void pass_a_stale_entity(", &["tsr_entity "]),
    ("void pass_a_stale_id_and_ticket(", &["size_t id", "size_t ticket"]),
    ("void pass_an_unknown_type(", &["tsr_type type_id", "size_t type_index"]),
    ("void pass_a_misaligned_value(", &["const void *source"]),
    ("void pass_an_overflowing_count(", &["size_t count", "size_t capacity", "size_t term_count"]),
];

/// Their only out-parameter may be null.
const OPTIONAL_RESULTS: [&str; 1] = ["tsr_world_commit"];

/// Saves, scenes and systems have tests of their own. Their functions have one of these in their names.
const TESTED_ELSEWHERE: &str = "tsr_value_ _save _load _checksum _snapshot _restore _type_fields
    _command _apply _child_type _get_as _cast _pass _visit _executor _thread_count _parallel
    tsr_world_slice _system _profiling tsr_world_update _is_updating _activity _destroy_owned
    _field _add_default _instantiate tsr_world_copy_from _diff _define_types _paused _after_update";

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

#[test]
fn every_function_is_given_each_kind_of_bad_input_that_it_takes() {
    let header = read("include/tessera.h");
    let tests = read("c_tests/c/bad_pointers.c") + &read("c_tests/c/bad_values.c");
    let (mut missing, mut checked) = (Vec::new(), 0);
    for declaration in header.split("\nTSR_API").skip(1) {
        let (start, parameters) = declaration.split(';').next().unwrap().split_once('(').unwrap();
        let Some(name) = start.trim().strip_prefix("tsr_status ") else { continue };
        if TESTED_ELSEWHERE.split_whitespace().any(|part| name.contains(part)) {
            continue;
        }
        let (call, by_value) = (format!("{name}("), parameters.replace("tsr_entity *", ""));
        missing.extend((!tests.contains(&call)).then_some((name, "anywhere")));
        for (part, kinds) in DUTIES {
            let text = tests.split_once(part).unwrap().1.split("\n}").next().unwrap();
            let parameters = if part.contains("stale") { &by_value } else { parameters };
            let excused = part.contains("null") && OPTIONAL_RESULTS.contains(&name);
            if kinds.iter().any(|kind| parameters.contains(kind)) && !excused {
                checked += 1;
                missing.extend((!text.contains(&call)).then_some((name, part)));
            }
        }
    }
    assert!(checked > 250, "the header was not understood");
    assert_eq!(missing, [], "add these calls to c_tests/c/bad_pointers.c or bad_values.c");
}
