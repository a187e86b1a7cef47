//! Types, values and worlds from a seed.

use tessera::ffi::*;

use super::shapes::{NOTHING, Shape, Temporary, Value, array, basic, container, named, record};
use super::stage::{Kind, Stage};
use crate::support::Random;

const TEXTS: [&[u8]; 12] = [
    b"",
    b"bob",
    b"a \"b\" \\ c",
    b"\0\n\t\x7f",
    b"\xff",
    b"caf\xc3",
    "é\u{2028}😀".as_bytes(),
    b"\xed\xa0\x80",
    b"null",
    b"3v1",
    b" ]},:. ",
    b"\xef\xbb\xbf",
];
const NAMES: [&str; 6] = ["a", "b c", "é", "\"", "value", "7"];
const FLOATS: [u32; 9] =
    [0, 1 << 31, 1, 0x7f7f_ffff, 0xff80_0000, 0x7fc0_0000, 0xff80_0001, 0x3dcc_cccd, 0x15ae_43fd];
const DOUBLES: [u64; 7] =
    [0, 1 << 63, 1, (0x7ff << 52) - 1, 0x7ff << 52, 0x7ff8 << 48, (0xfff << 52) + 5];
const INTEGERS: [u64; 7] = [0, 1, 5, u64::MAX, (1 << 53) + 1, 1 << 63, u64::MAX >> 1];

fn holder(kind: u32, parts: &[&'static Shape]) -> &'static Shape {
    container(kind, false).holding(&parts.iter().map(|&it| ("", it)).collect::<Vec<_>>())
}

/// Types with every layout and every kind of field.
pub fn usual_kinds() -> Vec<&'static Kind> {
    let [flag, int, float, handle, text] =
        [TSR_FIELD_BOOL, TSR_FIELD_INT32, TSR_FIELD_FLOAT, TSR_FIELD_ENTITY, TSR_FIELD_STRING]
            .map(basic);
    let team = named(TSR_FIELD_INT8, &[("Red", 0), ("Blue", 5), ("None", -1)]);
    let point = record(&[("x", float), ("y", basic(TSR_FIELD_DOUBLE))]);
    let (replies, knots) = (container(TSR_FIELD_LIST, true), container(TSR_FIELD_SET, false));
    let talk = record(&[("line", text), ("replies", replies)]);
    let knot = record(&[("size", basic(TSR_FIELD_UINT8)), ("inner", knots)]);
    replies.holding(&[("", talk)]);
    knots.holding(&[("", knot)]);
    let order = container(TSR_FIELD_VARIANT, false).holding(&[
        ("idle", record(&[])),
        ("wait", int),
        ("go", point),
        ("follow", holder(TSR_FIELD_LIST, &[handle])),
    ]);
    let hero = record(&[
        ("team", team),
        ("tag", array(basic(TSR_FIELD_CHAR), 4)),
        ("target", holder(TSR_FIELD_OPTIONAL, &[handle])),
        ("maybe", holder(TSR_FIELD_OPTIONAL, &[holder(TSR_FIELD_OPTIONAL, &[flag])])),
        ("order", order),
    ]);
    let cell = record(&[("owner", handle), ("at", basic(TSR_FIELD_INT64))]);
    let book = record(&[
        ("scores", holder(TSR_FIELD_MAP, &[text, basic(TSR_FIELD_UINT64)])),
        ("cells", holder(TSR_FIELD_MAP, &[cell, team])),
        ("marks", holder(TSR_FIELD_MAP, &[team, holder(TSR_FIELD_SET, &[handle])])),
    ]);
    let unit = record(&[("name", text), ("flags", array(flag, 2)), ("path", array(point, 2))]);
    vec![
        Kind::new("Point", point, TSR_LAYOUT_AUTO),
        Kind::new("Depth", record(&[("z", int), ("above", handle)]), TSR_LAYOUT_PACKED),
        Kind::new("Frozen", record(&[]), TSR_LAYOUT_AUTO),
        Kind::new("Unit", unit, TSR_LAYOUT_INDEXED),
        Kind::new("Hero", hero, TSR_LAYOUT_PACKED),
        Kind::new("Book", book, TSR_LAYOUT_POOLED),
        Kind::new("Talk", talk, TSR_LAYOUT_AUTO),
        Kind::new("Knot", knot, TSR_LAYOUT_AUTO),
    ]
}

/// The usual types, and four that the seed makes up.
pub fn random_kinds(random: &Random) -> Vec<&'static Kind> {
    let layouts = [TSR_LAYOUT_AUTO, TSR_LAYOUT_INDEXED, TSR_LAYOUT_POOLED, TSR_LAYOUT_PACKED];
    let made = |layout| Kind::new(&format!("made \"{layout}\""), random_record(random, 3), layout);
    usual_kinds().into_iter().chain(layouts.map(made)).collect()
}

fn random_parts(random: &Random, depth: usize) -> Vec<(&'static str, &'static Shape)> {
    let mut names = NAMES.to_vec();
    let part = |_| (random.take(&mut names).unwrap(), random_shape(random, depth));
    (0..1 + random.below(3)).map(part).collect()
}

fn random_record(random: &Random, depth: usize) -> &'static Shape {
    record(&random_parts(random, depth))
}

fn random_shape(random: &Random, depth: usize) -> &'static Shape {
    let inner = || random_shape(random, depth - 1);
    match if depth == 0 { random.below(5) } else { random.below(14) } {
        0 | 1 => basic(1 + random.below(TSR_FIELD_STRING as usize) as u32),
        2 => basic(TSR_FIELD_ENTITY),
        3 => named(1 + random.below(9) as u32, &[("Off", 0), ("0", 1), ("Also off", 0)]),
        4 => random.pick(&[basic(TSR_FIELD_CHAR), array(basic(TSR_FIELD_CHAR), 3)]).unwrap(),
        5 | 6 => random_record(random, depth - 1),
        7 => Some(inner())
            .map(|it| if it.kind == TSR_FIELD_ARRAY { it } else { array(it, 2) })
            .unwrap(),
        8 => container(TSR_FIELD_LIST, random.percent(50)).holding(&[("", inner())]),
        9 => holder(TSR_FIELD_OPTIONAL, &[inner()]),
        10 => container(TSR_FIELD_VARIANT, false).holding(&random_parts(random, depth - 1)),
        11 => holder(TSR_FIELD_SET, &[inner()]),
        _ => holder(TSR_FIELD_MAP, &[inner(), inner()]),
    }
}

/// Its handles are null or among `handles`. Containers get shorter as `room` falls.
pub fn random_value(random: &Random, shape: &Shape, handles: &[tsr_entity], room: usize) -> Value {
    let inner = |shape| random_value(random, shape, handles, room.saturating_sub(1));
    let (some, any) = (0..random.below(room.min(3) + 1), || random.below(1 << 32) as u64);
    match shape.kind {
        TSR_FIELD_ENTITY => {
            Value::Handle(random.pick(handles).filter(|_| random.percent(85)).unwrap_or(0))
        }
        TSR_FIELD_STRING => Value::Text(random.pick(&TEXTS).unwrap().to_vec()),
        TSR_FIELD_STRUCT => Value::Parts(shape.parts().iter().map(|it| inner(it.shape)).collect()),
        TSR_FIELD_ARRAY => Value::Parts((0..shape.count).map(|_| inner(shape.part(0))).collect()),
        TSR_FIELD_LIST => Value::Parts(some.map(|_| inner(shape.part(0))).collect()),
        TSR_FIELD_OPTIONAL => Value::Parts(some.take(1).map(|_| inner(shape.part(0))).collect()),
        TSR_FIELD_VARIANT => {
            let choice = random.below(shape.parts().len());
            Value::Choice(choice, inner(shape.part(choice)).into())
        }
        TSR_FIELD_SET => Value::Entries(some.map(|_| (inner(shape.key()), NOTHING)).collect()),
        TSR_FIELD_MAP => {
            Value::Entries(some.map(|_| (inner(shape.key()), inner(shape.part(0)))).collect())
        }
        _ => {
            let bits = match shape.number {
                TSR_FIELD_BOOL => random.below(2) as u64,
                _ if random.percent(30) => any() << 32 | any(),
                TSR_FIELD_FLOAT => random.pick(&FLOATS).unwrap().into(),
                TSR_FIELD_DOUBLE => random.pick(&DOUBLES).unwrap(),
                _ => random.pick(&INTEGERS).unwrap(),
            };
            Value::Bits(bits & (u64::MAX >> (64 - 8 * shape.size)))
        }
    }
}

impl Stage {
    /// Makes one random change through the everyday calls, which may refuse it.
    pub fn change(&mut self, random: &Random) {
        let (world, kind) = (self.world, random.pick(&self.kinds).unwrap());
        let (id, mut value) = (self.id(kind), self.random_temporary(random, kind));
        let recent = &self.handles[self.handles.len().saturating_sub(12)..];
        let [entity, other] = [0; 2].map(|_| random.pick(recent).unwrap_or(0));
        let (source, nowhere) = (value.place().cast_const(), std::ptr::null_mut());
        let status = match random.below(100) {
            0..15 => {
                self.handles.push(get!(tsr_world_spawn(world, &id, &source, 1)));
                TSR_OK
            }
            15..50 => {
                // A new value does not do that by itself, and a scene drops a false claim to be sorted.
                _ = c!(tsr_world_mark_dirty(world, id));
                c!(tsr_world_set(world, entity, id, source, nowhere))
            }
            50..66 => c!(tsr_world_set_parent(world, entity, other, 0)),
            66..72 => c!(tsr_world_destroy(world, entity)),
            72..75 => c!(tsr_world_remove(world, entity, id)),
            75..84 => c!(tsr_world_set_enabled(world, entity, id, random.percent(20))),
            84..89 => c!(tsr_world_set_active(world, entity, random.percent(30))),
            89..92 => try_get!(tsr_world_singleton_add(world, id, source)).0,
            92 => c!(tsr_world_singleton_remove(world, id)),
            93..96 => c!(tsr_world_sort(world, self.id(self.kinds[1]), None, nowhere.cast())),
            96 | 97 => c!(tsr_world_create_at(world, entity)),
            _ => c!(tsr_world_reserve_indices(world, random.below(600), random.below(9))),
        };
        assert!(
            ![TSR_ERR_NULL_POINTER, TSR_ERR_BUSY, TSR_ERR_CALLBACK, TSR_ERR_OUT_OF_MEMORY]
                .contains(&status)
        );
    }

    /// Spawns many of one type and destroys most of them, so that blocks fill and empty.
    pub fn churn(&mut self, random: &Random) {
        let kind = self.kinds[random.below(3)];
        let (id, mut value) = (self.id(kind), self.random_temporary(random, kind));
        let spawn = |_| get!(tsr_world_spawn(self.world, &id, &value.place().cast_const(), 1));
        let made: Vec<_> = (0..random.below(600)).map(spawn).collect();
        for &entity in made.iter().filter(|_| random.percent(96)) {
            ok!(tsr_world_destroy(self.world, entity));
        }
        self.handles.extend(made.last());
    }

    fn random_temporary(&self, random: &Random, kind: &Kind) -> Temporary {
        let recent = &self.handles[self.handles.len().saturating_sub(12)..];
        Temporary::new(kind.shape, &random_value(random, kind.shape, recent, 5))
    }
}
