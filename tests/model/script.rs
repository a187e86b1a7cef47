//! Calls on a world, and the record of what each one did.

use std::hash::{Hash, Hasher};

use tessera::ffi::{tsr_entity as Entity, tsr_status, tsr_type as Type};

use crate::catalog::Value;

/// A type and its `TSR_TERM_` flags.
pub type Term = (Type, u32);

#[derive(Clone, Debug, Hash)]
pub struct Loop {
    pub terms: Vec<Term>,
    /// The packed type whose order is followed.
    pub order: Option<Type>,
    /// Whether to go through the query that is kept for these terms.
    pub cached: bool,
    pub batches: bool,
    pub slices: usize,
    pub most_visits: usize,
    pub quiet: bool,
}

/// A value to copy, and the entity whose component it is, if it is not a temporary.
#[derive(Clone, Copy, Debug, Hash)]
pub struct Source(pub Value, pub Option<Entity>);

/// Observers and references go by the order in which they were made.
#[derive(Clone, Debug, Hash)]
pub enum Call {
    Register,
    ReserveEntities(usize),
    Create,
    CreateMany(usize),
    Spawn(Vec<(Type, Value)>),
    SpawnUnset(Vec<(Type, Value)>),
    SpawnReserve(Vec<Type>),
    SpawnCommit(Entity, Vec<(Type, Value)>),
    SpawnCancel(Entity, Vec<Type>),
    Add(Entity, Type, Source),
    AddOrGet(Entity, Type, Source),
    AddUnset(Entity, Type, Value),
    Reserve(Entity, Type),
    Commit(Entity, Type, Value),
    Cancel(Entity, Type),
    Replace(Entity, Type, Source),
    Clone(Entity, Entity),
    SetEnabled(Entity, Type, bool),
    Remove(Entity, Type),
    Destroy(Entity),
    DestroyMany(Vec<Entity>),
    /// Destroys entities through a packed type's own list, which holds these.
    DestroyListed(Type, Vec<Entity>),
    Clear,
    Free,
    Shrink,
    SetParent(Entity, Entity, Entity),
    Observe(Type),
    Unobserve(usize),
    Refer(Entity, Type),
    Follow(usize),
    AddSingleton(Type, Value),
    BuildSingleton(Type, Value),
    GetSingleton(Type),
    RemoveSingleton(Type),
    Pin(Type),
    Unpin(Type),
    Sort(Type),
    Arrange(Vec<Type>),
    Loop(Loop),
    Inspect(Entity),
    /// Lists the entities that have a type.
    List(Type),
    /// Lists a subtree, or with the null entity every tree.
    Walk(Entity),
    Count,
}

impl Call {
    pub fn may_allocate(&self) -> bool {
        use Call::*;
        let removes = matches!(self, Remove(..) | RemoveSingleton(_) | Clear | Free | Unobserve(_));
        let destroys = matches!(self, Destroy(_) | DestroyMany(_) | DestroyListed(..));
        let gives_up = matches!(self, Cancel(..) | SpawnCancel(..) | Unpin(_));
        let reads = matches!(self, Inspect(_) | List(_) | Walk(_) | Count | Follow(_));
        !(removes || destroys || gives_up || reads)
    }
}

/// A component that was handed out.
#[derive(Clone, Copy, Debug)]
pub struct Seen {
    pub id: Type,
    pub value: Value,
    pub address: usize,
}

/// Addresses differ from run to run.
impl Hash for Seen {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.id, self.value).hash(hasher);
    }
}

#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub enum Event {
    Copy(Type, Value),
    Destroy(Type, Value),
    Cloned(Type, Value),
    /// Told to an observer, or else to the type's own hook.
    Added(Entity, Type, Value, Option<usize>),
    Removing(Entity, Type, Value, Option<usize>),
    Released(usize),
    Visit(Entity),
}

#[derive(Debug, Hash)]
pub struct Callback {
    pub event: Event,
    /// What a visit was given.
    pub seen: Vec<Seen>,
    pub calls: Vec<Record>,
    pub status: tsr_status,
}

/// What a call gave back. Each uses the fields that it needs.
#[derive(Debug, Default, Hash)]
pub struct Reply {
    pub entities: Vec<Entity>,
    /// The order of a packed type before the call.
    pub earlier: Vec<Entity>,
    pub seen: Vec<Seen>,
    pub disabled: Vec<Type>,
    pub count: usize,
}

#[derive(Debug, Hash)]
pub struct Record {
    pub call: Call,
    pub callbacks: Vec<Callback>,
    pub status: tsr_status,
    pub reply: Reply,
    /// Reads made after a refusal, to see that it changed nothing.
    pub aftermath: Vec<Record>,
}
