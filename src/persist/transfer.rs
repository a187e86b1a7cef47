//! Bringing a type of one world into another, for the values that are copied there.
#![allow(unsafe_code, reason = "it calls the host, and vouches for callbacks that it copies")]

use crate::base::{Error, Result, Why, callback_result};
use crate::edit::Editor;
use crate::schedule::Simulation;
use crate::store::{Column, Flags, TypeId};

/// The id in this world of a type of `source`. If the world lacks it, it is registered together
/// with its base types, which runs foreign code.
pub(super) fn type_in(
    editor: &mut Editor,
    source: &Simulation,
    id: TypeId,
    why: &mut Why,
) -> Result<TypeId> {
    let types_before = editor.type_count();
    let own = find_or_register(editor, source, id, why)?;
    let inheritance = source.schema().inheritance();
    for child in inheritance.with_ancestors(id).filter(|_| own as usize > types_before) {
        for base in inheritance.with_ancestors(child.to).filter(|base| base.to != child.to) {
            let pair = (
                find_or_register(editor, source, base.to, why)?,
                find_or_register(editor, source, child.to, why)?,
            );
            if !editor.schema().inheritance().descends_from(pair.1, pair.0) {
                editor.add_child_type(pair, base.offset as usize, why)?;
            }
        }
    }
    Ok(own)
}

fn find_or_register(
    editor: &mut Editor,
    source: &Simulation,
    id: TypeId,
    why: &mut Why,
) -> Result<TypeId> {
    let spec = source.schema().spec_of(source, id);
    let is_ready = |&own: &TypeId| {
        (spec.name.is_empty() || editor.info(own).name() == spec.name)
            && !editor.column(own).flags().contains(Flags::DORMANT)
    };
    let known = match spec.provider.key {
        0 => editor.schema().type_named(spec.name),
        key => editor.type_of_key(key),
    };
    let own = match (known.filter(is_ready), spec.provider.register_in) {
        (Some(own), _) => own,
        (None, Some(register)) => {
            let ((register, user), handle, mut own) = (register.parts(), editor.handle(), 0);
            let (name, _) = source.info(id).terminated_names();
            let name = if name.is_empty() { std::ptr::null() } else { name.as_ptr().cast() };
            // SAFETY: the callback was registered for this, and the name ends in a zero byte.
            let status = editor.call_out(|| unsafe { register(handle, name, &mut own, user) });
            let label = source.label(id);
            callback_result(status).map_err(|error| match status {
                _ if status == Error::OutOfMemory as i32 => Error::OutOfMemory,
                _ if status == Error::Conflict as i32 => why.because(
                    Error::Conflict,
                    format_args!("type {label} clashes with one of this world's"),
                ),
                _ => why.because(error, format_args!("registering type {label} failed")),
            })?;
            own
        }
        (None, None) => match editor.schema().find_type(editor, &spec, why)? {
            Some(own) => own,
            None => register_copy(editor, source, id, why)?,
        },
    };
    let (theirs, ours) = (source.column(id), editor.checked_column(own)?);
    let form = |it: &Column| (it.ops().shape, it.layout(), it.ops().is_bytewise());
    if form(theirs) != form(ours) {
        let explanation =
            format_args!("type {} has another size or layout in this world", source.label(id));
        return Err(why.because(Error::Conflict, explanation));
    }
    editor.store().wake(own);
    Ok(own)
}

/// Registers a type as the source has it, if nothing in that ties it to the source.
fn register_copy(
    editor: &mut Editor,
    source: &Simulation,
    id: TypeId,
    why: &mut Why,
) -> Result<TypeId> {
    let (spec, description) =
        (source.schema().spec_of(source, id), source.schema().description(id));
    let users = description
        .tree
        .containers
        .iter()
        .map(|it| it.user)
        .chain([description.user, spec.provider.ops.user]);
    let problem = if spec.name.is_empty()
        && spec.provider.key == 0
        && (spec.local || spec.spelling.is_empty())
    {
        Some("has no name or key that another world could know it by")
    } else if description.definition.is_some()
        || users.into_iter().any(|user| user == source.handle())
    {
        Some("belongs to its world: register it in this one first, or give it register_in")
    } else {
        let has_systems = source.schedule().systems().any(|it| it.default_of() == Some(id));
        has_systems.then_some(
            "has default systems: register it in this world first, or give it register_in",
        )
    };
    if let Some(problem) = problem {
        return Err(
            why.because(Error::Unsupported, format_args!("type {} {problem}", source.label(id)))
        );
    }
    let description = description.copy(editor.heap(), source.info(id).label(), why)?;
    // SAFETY: it is the same type, and none of its callbacks is tied to the source.
    unsafe { editor.register_described(&spec, description, why) }
}
