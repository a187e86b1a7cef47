//! Scenes as JSON. `docs/scene-format.md` specifies the format.

mod document;
mod handles;
mod margins;
mod printer;
mod read_value;
mod scene;
mod template;
mod tokens;
mod write;
mod write_value;

pub(super) use document::Document;
pub(super) use scene::Scene;
pub(super) use write::save;

const VERSION: u32 = 1;

/// The most bytes of a scene, as UTF-8.
const MAX_SIZE: usize = 1 << 30;

/// Of arrays and objects. It is above what the deepest value that can be written takes.
const MAX_NESTING: usize = 200;
