//! Files whose checksums are right and whose contents are not; and what modules leave behind.

use std::ffi::{CStr, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut, without_provenance};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::ffi::*;

const MODULE: usize = 64;
const NO_OWNER: u32 = u32::MAX;

/// Has the type `T`, of one byte, from `MODULE`.
struct Fixture(*mut tsr_world, tsr_type);

impl Fixture {
    fn new() -> Self {
        let mut this = Self(null_mut(), TSR_NO_TYPE);
        // SAFETY: all zeros is a valid description, and the pointers are to locals.
        unsafe {
            let (struct_size, name) = (size_of::<tsr_type_desc>(), c"T".as_ptr());
            let module = without_provenance(MODULE);
            let desc =
                tsr_type_desc { struct_size, size: 1, alignment: 1, name, module, ..zeroed() };
            assert_eq!(tsr_world_new(null(), &mut this.0), TSR_OK);
            assert_eq!(tsr_world_register_type(this.0, &desc, &mut this.1, null_mut()), TSR_OK);
        }
        this
    }

    /// Describes `T` as one `bool` of that name.
    fn describe(&self, name: &CStr, module: usize) {
        // SAFETY: all zeros is a valid description, and the pointers are to locals.
        unsafe {
            let field = tsr_field { name: name.as_ptr(), kind: TSR_FIELD_BOOL, ..zeroed() };
            let (struct_size, module) = (size_of::<tsr_save_desc>(), without_provenance(module));
            let desc =
                tsr_save_desc { struct_size, fields: &field, field_count: 1, module, ..zeroed() };
            assert_eq!(tsr_world_describe_saves(self.0, self.1, &desc, null_mut()), TSR_OK);
        }
    }

    fn load(&self, sections: &Sections) -> String {
        let Sections { types, kinds, blocks, sharers, links, singletons, pages, values, systems } =
            sections;
        let first_generation = &numbers(&[1]);
        let parts = [
            types,
            first_generation,
            kinds,
            blocks,
            sharers,
            links,
            singletons,
            pages,
            values,
            systems,
        ];
        let contents = parts.map(|part| &part[..]).concat();
        let frame = [numbers(&[contents.len() as u32 | 1 << 31]), contents].concat();
        let checksum = xxh3_64_with_seed(&frame, 0).to_le_bytes();
        let file = [&b"\x89TSR\r\n\x1a\n"[..], &numbers(&[1, !1]), &frame, &checksum].concat();
        // SAFETY: the pointers are to locals, and the call ends the message with a zero byte.
        unsafe {
            let mut error: tsr_error = zeroed();
            tsr_world_load_memory(self.0, file.as_ptr().cast(), file.len(), null(), &mut error);
            CStr::from_ptr(error.message.as_ptr()).to_string_lossy().into_owned()
        }
    }

    fn detach(&self, module: usize) -> tsr_status {
        // SAFETY: the world lives as long as the fixture.
        unsafe { tsr_world_detach_module(self.0, without_provenance(module), null_mut()) }
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        // SAFETY: made in `new`, and not used again.
        assert_eq!(unsafe { tsr_world_free(self.0) }, TSR_OK);
    }
}

fn numbers(numbers: &[u32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

fn mask(low_bits: u32) -> Vec<u8> {
    numbers(&[low_bits, 0, 0, 0, 0, 0, 0, 0])
}

fn block(owner: u32, adoptable: u8, alive: u32, generation: u32) -> Vec<u8> {
    [numbers(&[1, owner]), vec![adoptable], mask(alive), vec![0], numbers(&[generation])].concat()
}

fn page(block: u32, live: u32, disabled: u32) -> Vec<u8> {
    [numbers(&[block]), mask(live), vec![1], mask(disabled)].concat()
}

fn list(items: &[&[u8]]) -> Vec<u8> {
    [numbers(&[items.len() as u32]), items.concat()].concat()
}

const FIELD: &[u8] = b"\x01\0\0\0f\x01\x01\0\0\0";

fn type_with(fields: &[&[u8]]) -> Vec<u8> {
    [b"\x01\0\0\0T\x03".to_vec(), list(fields)].concat()
}

struct Sections {
    types: Vec<u8>,
    kinds: Vec<u8>,
    blocks: Vec<u8>,
    sharers: Vec<u8>,
    links: Vec<u8>,
    singletons: Vec<u8>,
    pages: Vec<u8>,
    values: Vec<u8>,
    systems: Vec<u8>,
}

/// Three entities in a chain, of which the first two have `T`. It follows the format's description.
fn good() -> Sections {
    Sections {
        types: list(&[&type_with(&[FIELD])]),
        kinds: numbers(&[1, 1, 0]),
        blocks: block(0, 0, 0b111, 1),
        sharers: numbers(&[2, 0, 1]),
        links: numbers(&[2, 1, 0, 2, 1]),
        singletons: numbers(&[0]),
        pages: list(&[&page(0, 0b11, 0b10)]),
        values: vec![0, 1, 0],
        systems: numbers(&[0]),
    }
}

#[test]
fn impossible_contents_are_refused_with_the_reason() {
    let system =
        |time: f64| list(&[&[&b"\x01\0\0\0s\0\0"[..], &time.to_le_bytes(), &[0; 8]].concat()]);
    let listed = |order| [vec![1], numbers(order), vec![1, 0]].concat();
    let (one_type, one_page) = (type_with(&[FIELD]), page(0, 1, 0));
    let cases = [
        (Sections { types: numbers(&[u32::MAX]), ..good() }, "the number of types"),
        (Sections { types: list(&[&one_type, &one_type]), ..good() }, "type is listed twice"),
        (
            Sections { types: list(&[&type_with(&[FIELD, FIELD])]), ..good() },
            "field is listed twice",
        ),
        (Sections { types: list(&[b"\x01\0\0\0T\x09"]), ..good() }, "unknown encoding"),
        (Sections { types: list(&[b"\x01\0\0\0\0\x00"]), ..good() }, "zero byte"),
        (Sections { kinds: numbers(&[1, 1, 1]), ..good() }, "a kind's type"),
        (Sections { kinds: numbers(&[1, 257]), ..good() }, "the size of a kind"),
        (Sections { blocks: numbers(&[u32::MAX]), ..good() }, "the number of blocks"),
        (Sections { blocks: block(2, 0, 0b111, 1), ..good() }, "contradicts itself"),
        (Sections { blocks: block(NO_OWNER, 0, 0b111, 1), ..good() }, "contradicts itself"),
        (Sections { blocks: block(0, 0, 0, 1), ..good() }, "contradicts itself"),
        (Sections { blocks: block(NO_OWNER, 1, 0, 1), ..good() }, "contradicts itself"),
        (Sections { blocks: block(0, 0, 0b111, 0), ..good() }, "contradicts itself"),
        (Sections { sharers: numbers(&[1, 3]), ..good() }, "in shared blocks"),
        (Sections { sharers: numbers(&[2, 1, 1]), ..good() }, "in shared blocks"),
        (Sections { links: numbers(&[1, 1, 1]), ..good() }, "forest"),
        (Sections { links: numbers(&[3, 1, 0, 2, 1, 0, 2]), ..good() }, "forest"),
        (Sections { links: numbers(&[2, 1, 0, 1, 2]), ..good() }, "forest"),
        (Sections { links: numbers(&[1, 1, u32::MAX]), ..good() }, "dead entity"),
        (Sections { singletons: list(&[&[0; 5], &[0; 5]]), ..good() }, "singleton is repeated"),
        (Sections { pages: list(&[&page(1, 1, 0)]), ..good() }, "a page's block"),
        (Sections { pages: list(&[&one_page, &one_page]), ..good() }, "out of order"),
        (Sections { pages: list(&[&page(0, 0b1001, 0)]), ..good() }, "does not fit"),
        (Sections { pages: list(&[&page(0, 0b11, 0b100)]), ..good() }, "does not fit"),
        (Sections { values: listed(&[1, 1]), ..good() }, "repeats or invents"),
        (Sections { values: listed(&[1, 2]), ..good() }, "repeats or invents"),
        (Sections { values: vec![0, 1, 2], ..good() }, "neither 0 nor 1"),
        (Sections { systems: system(f64::NAN), ..good() }, "a system's time"),
        (Sections { systems: numbers(&[u32::MAX]), ..good() }, "end too soon"),
        (Sections { systems: numbers(&[0, 0]), ..good() }, "more follows"),
    ];
    let fixture = Fixture::new();
    fixture.describe(c"f", MODULE);
    assert_eq!(fixture.load(&good()), "");
    assert_eq!(
        fixture.load(&Sections { values: listed(&[1, 0]), systems: system(1.0), ..good() }),
        ""
    );
    for (sections, reason) in cases {
        let message = fixture.load(&sections);
        assert!(
            message.contains("damaged near byte") && message.contains(reason),
            "{reason}: {message}"
        );
    }
}

#[test]
fn a_snapshot_holds_a_module_while_it_has_values_of_its_types() {
    let (fixture, mut snapshot) = (Fixture::new(), null_mut());
    fixture.describe(c"f", MODULE);
    // SAFETY: the world is the fixture's, and the snapshot is freed last.
    unsafe {
        assert_eq!(tsr_snapshot_new(fixture.0, &mut snapshot), TSR_OK);
        assert_eq!(fixture.load(&good()), "");
        assert_eq!(tsr_world_snapshot(fixture.0, snapshot, null_mut()), TSR_OK);
        assert_eq!(fixture.detach(MODULE), TSR_ERR_BUSY);
        assert_eq!(fixture.detach(MODULE + 1), TSR_OK);
        assert_eq!(tsr_world_clear(fixture.0), TSR_OK);
        assert_eq!(tsr_world_snapshot(fixture.0, snapshot, null_mut()), TSR_OK);
        assert_eq!(fixture.detach(MODULE), TSR_OK);
        assert_eq!(tsr_snapshot_free(snapshot), TSR_OK);
    }
}

#[test]
fn the_next_description_takes_over_when_a_module_goes() {
    let fixture = Fixture::new();
    let first_value = || {
        assert_eq!(fixture.load(&good()), "");
        let mut value: *mut c_void = null_mut();
        // SAFETY: the world is the fixture's, and the value is a byte.
        unsafe {
            assert_eq!(tsr_world_get(fixture.0, 1 << 32, fixture.1, &mut value), TSR_OK);
            *value.cast::<u8>()
        }
    };
    fixture.describe(c"f", MODULE + 1);
    fixture.describe(c"other", MODULE + 2);
    assert_eq!(first_value(), 1);
    assert_eq!(fixture.detach(MODULE + 1), TSR_OK);
    assert_eq!(first_value(), 0);
    assert_eq!(fixture.detach(MODULE + 2), TSR_OK);
    assert!(fixture.load(&good()).contains("describes none"));
}
