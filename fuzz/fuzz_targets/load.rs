//! Wraps its input in valid frames, so that the loader gets past the checksum, and loads or merges
//! it into a world that is in use. A refusal must change nothing, and a success must leave a world
//! that can be saved, rolled back and played on.

#![no_main]

mod frames;
mod world;

use frames::framed;
use libfuzzer_sys::fuzz_target;
use tessera::ffi::*;
use world::World;

const REFUSALS: [tsr_status; 5] =
    [TSR_ERR_CORRUPT, TSR_ERR_LIMIT, TSR_ERR_MISMATCH, TSR_ERR_UNKNOWN_TYPE, TSR_ERR_UNKNOWN_NAME];

fuzz_target!(|input: &[u8]| {
    let Some((&settings, contents)) = input.split_first() else { return };
    let flags = u32::from(settings) & (TSR_LOAD_SKIP_UNKNOWN | TSR_LOAD_MERGE);
    let mut world = World::new(settings & 4 != 0);
    world.play();
    let before = world.save();

    let file = framed(1, contents, if settings & 8 == 0 { 1 << 16 } else { 37 });
    let status = world.load(if settings == u8::MAX { contents } else { &file }, flags, false);
    if status != TSR_OK {
        assert!(REFUSALS.contains(&status), "status {status}");
        assert!(world.save() == before, "a refused load changed the world");
        return;
    }

    let loaded = world.save();
    let mut twin = World::new(settings & 4 != 0);
    assert_eq!(twin.load(&loaded, 0, true), TSR_OK);
    assert!(twin.save() == loaded, "a save did not come back as it was");
    twin.play_and_roll_back();
    assert_eq!(world.play(), twin.play(), "equal worlds gave different handles");
    assert_eq!(world.checksum(), twin.checksum());
    world.clear();
});
