//! Components without their types at hand: default values, and fields by path.
#![allow(unsafe_code, reason = "it builds values, and hands them to the walk over their fields")]

use std::ffi::c_char;

use super::{Editor, State, Target};
use crate::base::{Buf, Error, Quoted, Result, Why, require};
use crate::schema::{FieldKind, Found, Place, Route, Scalar, Value, build_default, put_step};
use crate::store::{Entity, TypeId};

/// Stands for the world, as the owner of its singletons. No entity has generation zero.
pub(crate) const SINGLETON: Entity = Entity(1);

#[derive(Clone, Copy)]
pub(crate) struct FieldPath<'a> {
    pub(crate) entity: Entity,
    pub(crate) id: TypeId,
    pub(crate) path: &'a [u8],
}

/// A value that the caller gives or gets. Text is valid for reads, and may lie in a component.
#[derive(Clone, Copy)]
pub(crate) enum Given {
    Scalar(Scalar),
    Text(*const [u8]),
}

/// One part of a value. Each text ends in a zero byte.
pub(crate) struct FieldInfo {
    pub(crate) name: Buf<u8>,
    pub(crate) path: Buf<u8>,
    pub(crate) text: Buf<u8>,
    pub(crate) kind: FieldKind,
    pub(crate) length: usize,
    pub(crate) is_key: bool,
    pub(crate) choices: Buf<*const c_char>,
}

fn refuse(at: FieldPath, value: Value, error: Error, problem: &str, why: &mut Why) -> Error {
    why.because(error, format_args!("the {} {} {problem}", value.kind().name(), Quoted(at.path)))
}

/// The number of its parts, to a caller.
fn length_of(value: Value) -> usize {
    if value.kind() == FieldKind::Variant { 1 } else { value.length() }
}

/// An array of chars ends at its first zero, to a caller.
fn text_of(value: Value<'_>) -> Result<Option<&[u8]>> {
    Ok(match value.kind() {
        FieldKind::Text => Some(value.text()?),
        _ if value.is_text() => value.text()?.split(|&byte| byte == 0).next(),
        _ => value.choice_name(),
    })
}

/// These run the callbacks of strings and containers, so the world is frozen.
impl State {
    fn route<'p>(&self, at: FieldPath<'p>, why: &mut Why) -> Result<Route<'_, 'p>> {
        let value = if at.entity == SINGLETON {
            self.singleton(at.id)
        } else {
            self.get(at.entity, at.id)
        }?;
        // SAFETY: a live value of the type, in a frozen world.
        let root = unsafe { self.schema.description(at.id).value(value) };
        let root = root.ok_or_else(|| {
            why.because(
                Error::Unsupported,
                format_args!("type {} lists no fields", self.label(at.id)),
            )
        })?;
        Ok(Route::new(root, at.path))
    }

    fn find(&self, at: FieldPath, why: &mut Why) -> Result<Found<'_>> {
        let mut route = self.route(at, why)?;
        route.follow(why).map(|()| route.found)
    }

    pub(crate) fn field(&self, at: FieldPath, kind: FieldKind, why: &mut Why) -> Result<Given> {
        let value = self.find(at, why)?.value;
        let (stored, mut refuse) =
            (value.node().stored, |error, problem| refuse(at, value, error, problem, why));
        match kind {
            FieldKind::Text => text_of(value)?
                .map(|text| Given::Text(text))
                .ok_or_else(|| refuse(Error::Mismatch, "has no text")),
            _ if kind == stored => Ok(Given::Scalar(value.scalar())),
            _ if kind.is_number() && stored.is_number() => {
                let bits = value.scalar().number().to_nearest_bits(kind);
                bits.map(|bits| Given::Scalar(Scalar { kind, bits })).ok_or_else(|| {
                    refuse(Error::OutOfRange, "has a value that this kind cannot hold")
                })
            }
            _ => Err(refuse(Error::Mismatch, "is of another kind")),
        }
    }

    pub(crate) fn field_length(&self, at: FieldPath, why: &mut Why) -> Result<usize> {
        self.find(at, why).map(|found| length_of(found.value))
    }

    /// Visits the parts of a field from the `first` on, and at most `count` of them.
    pub(crate) fn each_field(
        &self,
        at: FieldPath,
        (first, count): (usize, usize),
        mut visit: impl FnMut(&FieldInfo) -> Result,
        why: &mut Why,
    ) -> Result {
        let Found { value: whole, is_key, .. } = self.find(at, why)?;
        let ([name, path, text], choices) =
            (std::array::from_fn(|_| Buf::new(self.heap())), Buf::new(self.heap()));
        let (parts, is_key) = (whole.parts()?, is_key || whole.kind() == FieldKind::Set);
        let mut info =
            FieldInfo { name, path, text, kind: FieldKind::Bool, length: 0, is_key, choices };
        for position in (first..parts.len()).take(count) {
            let (value, FieldInfo { name, path, text, choices, .. }) =
                (parts.get(position), &mut info);
            path.assign(at.path).and_then(|()| put_step(whole, &parts, position, path))?;
            let step = &path[at.path.len()..];
            name.assign(parts.name(position).unwrap_or(step.strip_prefix(b".").unwrap_or(step)))?;
            text.clear();
            match text_of(value)? {
                Some(own) => text.extend(own),
                None if value.kind().has_parts() => Ok(()),
                None => text.print(format_args!("{}", value.scalar())),
            }?;
            [name, path, text].into_iter().try_for_each(|it| it.push(0))?;
            choices.clear();
            if matches!(value.kind(), FieldKind::Enum | FieldKind::Variant) {
                let mut members = value.tree().members(value.node()).iter();
                members.try_for_each(|it| {
                    choices.push(value.tree().terminated_name(it).as_ptr().cast())
                })?;
            }
            (info.kind, info.length) = if value.is_text() {
                (FieldKind::Text, 0)
            } else {
                (value.kind(), length_of(value))
            };
            visit(&info)?;
        }
        Ok(())
    }
}

/// # Safety
/// Nothing else uses the value, nor what it is a part of, while the place is in use.
unsafe fn writable<'a>(
    at: FieldPath,
    (value, is_key): (Value<'a>, bool),
    why: &mut Why,
) -> Result<Place<'a>> {
    if is_key {
        return Err(refuse(
            at,
            value,
            Error::Unsupported,
            "is in a key, which can only be erased and inserted",
            why,
        ));
    }
    // SAFETY: the caller's promise, and it is no key.
    Ok(unsafe { Place::of(value) })
}

fn assign(place: &mut Place, given: Given) -> Result {
    let (tree, node) = place.shape();
    let bits = match given {
        Given::Scalar(it) if it.kind == node.stored => it.bits,
        Given::Scalar(it) if it.kind.is_number() && node.stored.is_number() => {
            it.number().to_nearest_bits(node.stored).ok_or(Error::OutOfRange)?
        }
        Given::Text(text) if place.value().is_text() => {
            // C code expects a zero at the end of its array.
            require(node.kind == FieldKind::Text || text.len() < node.size, Error::OutOfRange)?;
            // SAFETY: what a `Given` is.
            return unsafe { place.set_raw_text(text) };
        }
        Given::Text(text) if node.kind == FieldKind::Variant => {
            // SAFETY: what a `Given` is. It is not read after the write.
            let position = tree.position_of(node, unsafe { &*text }).ok_or(Error::UnknownName)?;
            return if position == place.value().length() {
                Ok(())
            } else {
                place.resize(position)
            };
        }
        Given::Text(text) if !node.kind.has_parts() => {
            let error =
                if node.kind == FieldKind::Enum { Error::UnknownName } else { Error::OutOfRange };
            // SAFETY: as above.
            tree.parse_scalar(node, unsafe { &*text }.trim_ascii()).ok_or(error)?
        }
        _ => return Err(Error::Mismatch),
    };
    place.set_bits(bits);
    Ok(())
}

impl Editor<'_> {
    /// Adds the value that a load would start from, and runs its hooks. `value` gets where it is
    /// then, if it still is.
    pub(crate) fn add_default(
        &mut self,
        entity: Entity,
        id: TypeId,
        value: &mut *mut u8,
        why: &mut Why,
    ) -> Result {
        let (ops, description) = (*self.checked_column(id)?.ops(), self.schema.description(id));
        let (size, construct, user) =
            (self.column(id).data_size(), description.construct, description.user);
        if size != 0 && (description.lacks_default || !description.can_build(ops)) {
            let explanation = format_args!(
                "type {} has no default value: give it a default constructor, and list its fields",
                self.label(id)
            );
            return Err(why.because(Error::Unsupported, explanation));
        }
        *value = self
            .insert(Target::Existing(entity), (&[id], false), |editor, _, site| {
                // SAFETY: it builds a value of this type, as a load does, or else fails.
                unsafe {
                    site.build_with(|room| {
                        editor.call_out(|| {
                            build_default(construct.filter(|_| size != 0), user, room, size)
                        })
                    })
                }
            })?
            .1;
        self.announce_add(entity, id, value)
    }

    /// Runs a change of a value's fields, which counts as an update unless it fails.
    fn edit(
        &mut self,
        at: FieldPath,
        why: &mut Why,
        change: impl FnOnce(Route, &mut Why) -> Result,
    ) -> Result {
        self.read_frozen(|state| change(state.route(at, why)?, why))?;
        if at.entity == SINGLETON { Ok(()) } else { self.note_update(at.entity, at.id, false) }
    }

    pub(crate) fn set_field(&mut self, at: FieldPath, given: Given, why: &mut Why) -> Result {
        self.edit(at, why, |mut route, why| {
            route.follow(why)?;
            // SAFETY: the editor has the world to itself, and the route is not used again.
            let mut place = unsafe { writable(at, (route.found.value, route.found.is_key), why) }?;
            assign(&mut place, given).map_err(|error| {
                let problem = match error {
                    Error::OutOfRange => "cannot hold that value",
                    Error::UnknownName => "has no such name",
                    Error::Mismatch if place.value().kind() == FieldKind::Optional => {
                        "is written by resizing it, and through its \"value\""
                    }
                    Error::Mismatch => "is of another kind",
                    _ => "failed to take the value",
                };
                refuse(at, place.value(), error, problem, why)
            })
        })
    }

    pub(crate) fn resize_field(&mut self, at: FieldPath, length: usize, why: &mut Why) -> Result {
        self.edit(at, why, |mut route, why| {
            route.follow(why)?;
            let Found { value, is_key, .. } = route.found;
            if !value.kind().is_container() || value.kind() == FieldKind::Variant {
                return Err(refuse(at, value, Error::Mismatch, "has no length to change", why));
            }
            require(length == 0 || !value.is_too_deep(), Error::Limit)?;
            // SAFETY: as in `set_field`.
            let mut place = unsafe { writable(at, (value, is_key), why) }?;
            place
                .resize(length)
                .map_err(|error| refuse(at, place.value(), error, "cannot take that length", why))
        })
    }

    /// The path names the entry of a set or a map that is to be added.
    pub(crate) fn insert_field(&mut self, at: FieldPath, why: &mut Why) -> Result {
        self.edit(at, why, |mut route, why| {
            let followed = route.follow(why);
            let Found { value, is_key, .. } = route.found;
            match followed {
                Ok(()) => {
                    return Err(refuse(at, value, Error::AlreadyPresent, "is there already", why));
                }
                Err(Error::Absent) if value.kind().has_keys() => {}
                Err(error) => return Err(error),
            }
            // SAFETY: as in `set_field`. The route only reads the rest of its path.
            let inserted = route.insert_rest(&mut unsafe { writable(at, (value, is_key), why) }?);
            inserted.inspect(|()| *why = Why::new())
        })
    }

    /// The path names an element of a list, or an entry of a set or a map.
    pub(crate) fn erase_field(&mut self, at: FieldPath, why: &mut Why) -> Result {
        self.edit(at, why, |mut route, why| {
            route.follow(why)?;
            let Found { value, whole, is_whole_key, .. } = route.found;
            let whole = whole.filter(|it| it.0.kind() == FieldKind::List || it.0.kind().has_keys());
            let (whole, position) = whole.ok_or_else(|| {
                refuse(at, value, Error::Mismatch, "is in no list, set or map", why)
            })?;
            // SAFETY: as in `set_field`.
            unsafe { writable(at, (whole, is_whole_key), why) }?.erase(position)
        })
    }
}
