// Every way in which a call can fail: its number, which never changes, its names in Rust and in C,
// and its message. `status.rs` and `build.rs` each include this.
statuses! {
    /// A pointer that must not be null was null.
    1 NullPointer TSR_ERR_NULL_POINTER c"a required pointer is null"
    /// An argument makes no sense: a bad alignment, flag, struct size or reservation.
    2 InvalidArgument TSR_ERR_INVALID_ARGUMENT c"an argument is not valid"
    /// The allocator gave no memory, or memory that is not aligned.
    3 OutOfMemory TSR_ERR_OUT_OF_MEMORY c"out of memory"
    /// A size or a count is above the library's limit.
    4 Limit TSR_ERR_LIMIT c"a size or count is above its limit"
    /// The entity, ticket, reference or other handle is null, made up or gone.
    5 Stale TSR_ERR_STALE c"the handle is null, made up or gone"
    /// There is no such component type.
    6 UnknownType TSR_ERR_UNKNOWN_TYPE c"no such component type"
    /// The component is there already. The first value stands.
    7 AlreadyPresent TSR_ERR_ALREADY_PRESENT c"the component is already present"
    /// The component is not there.
    8 Absent TSR_ERR_ABSENT c"the component is absent"
    /// Not now: a callback, a reservation, a pin or a parallel section is in the way.
    9 Busy TSR_ERR_BUSY c"refused while another operation is in progress"
    /// The component's remove hook refused.
    10 Vetoed TSR_ERR_VETOED c"the component vetoed its removal"
    /// A callback failed. A failed copy undoes the call; a failed add or remove hook does not.
    11 Callback TSR_ERR_CALLBACK c"a callback failed"
    /// The type cannot be copied.
    12 NotCopyable TSR_ERR_NOT_COPYABLE c"the type cannot be copied"
    /// The call is for packed types only.
    13 WrongLayout TSR_ERR_WRONG_LAYOUT c"the type is not packed"
    /// A type's description clashes with one that is registered.
    14 Conflict TSR_ERR_CONFLICT c"the type conflicts with a registered one"
    /// The link would make an entity its own ancestor.
    15 Cycle TSR_ERR_CYCLE c"an entity cannot be its own ancestor"
    /// The pool is full.
    16 Full TSR_ERR_FULL c"the pool is full"
    /// An index or a position is past the end, or a buffer is too short.
    17 OutOfRange TSR_ERR_OUT_OF_RANGE c"out of range"
    /// This type cannot be added unset: reserve, build and commit instead.
    18 NeedsCommit TSR_ERR_NEEDS_COMMIT c"the type needs a reserve and a commit"
    /// This library, or this type, cannot do that.
    19 Unsupported TSR_ERR_UNSUPPORTED c"not supported"
    /// The library found one of its own invariants broken, and has poisoned the handle.
    20 Panic TSR_ERR_PANIC c"internal error"
    /// An earlier call returned `TSR_ERR_PANIC`. The handle can only be freed.
    21 Poisoned TSR_ERR_POISONED c"the handle is poisoned by an internal error"
    /// Not an error: the loop has nothing more.
    22 Done TSR_DONE c"the loop has ended"
    /// The name is in use.
    23 DuplicateName TSR_ERR_DUPLICATE_NAME c"the name is in use"
    /// Nothing has that name.
    24 UnknownName TSR_ERR_UNKNOWN_NAME c"nothing has that name"
    /// Reading or writing failed.
    25 Io TSR_ERR_IO c"reading or writing failed"
    /// The data is not a save, or is damaged.
    26 Corrupt TSR_ERR_CORRUPT c"the data is not a save, or is damaged"
    /// The save is of a newer format than this library reads.
    27 NewerVersion TSR_ERR_NEWER_VERSION c"the save is of a newer format"
    /// A type has no name or no way to be saved, and is not transient.
    28 NotSavable TSR_ERR_NOT_SAVABLE c"a type cannot be saved"
    /// Saved data does not fit the type, or the world, that it is meant for.
    29 Mismatch TSR_ERR_MISMATCH c"the data does not fit its destination"
    /// A term that asks for changes is in a loop that could not remember what it has seen.
    30 NeedsReader TSR_ERR_NEEDS_READER c"a changed or added term works only in a query or a system"
}
