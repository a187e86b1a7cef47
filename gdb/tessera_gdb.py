"""GDB pretty-printers for Tessera. Load them with `source tessera_gdb.py`.

They call nothing in the program, so they work on core dumps. They read the `tsr_view_` structs in
the way that include/tessera/detail/view.hpp does.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import gdb
import gdb.printing

PAGE_SIZE = 256
THIN_SLOTS = 32
WORD_BITS = 64
# In a manager's row: the least first word of a valid id, and the first number that is no ticket.
VALID_ID = 2**32 - 2
TICKET_END = 2**31
NO_VIEW = "contents hidden: built with TESSERA_NO_VIEW, or for another version of the library"

Children: TypeAlias = Iterator[tuple[str, "gdb.Value | str"]]


def set_bits(words: gdb.Value, end: int) -> Iterator[int]:
    for first in range(0, end, WORD_BITS):
        word = int(words[first // WORD_BITS])
        while word:
            yield first + (word & -word).bit_length() - 1
            word &= word - 1


def has_bit(words: gdb.Value, bit: int) -> bool:
    return bool(int(words[bit // WORD_BITS]) >> bit % WORD_BITS & 1)


def pooled_address(chunks: gdb.Value, ticket: int, size: int) -> int:
    # A chunk's entry is its address less its first ticket's offset, which may have wrapped.
    doublings = (ticket + 8).bit_length() - 4
    base = chunks[8 * doublings + (ticket + 8 >> doublings) - 8]
    return (int(base) + ticket * size) % (1 << 8 * base.type.sizeof)


def value_at(address: int, value_type: gdb.Type) -> gdb.Value:
    return gdb.Value(address).cast(value_type.pointer()).dereference()


def counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"


def bases(value: gdb.Value, prefix: str) -> Iterator[gdb.Value]:
    """The parts of an object, at any depth of inheritance, whose type's name starts so."""
    value_type = value.type.strip_typedefs()
    if (value_type.tag or "").startswith(prefix):
        yield value
        return
    for field in value_type.fields():
        if field.is_base_class:
            yield from bases(value[field], prefix)


@dataclass
class Column:
    """One component type's storage."""

    name: str
    storage: gdb.Value
    size: int
    value_type: gdb.Type | None

    def find(self, index: int) -> gdb.Value | str | None:
        number, offset = divmod(index, PAGE_SIZE)
        if number >= int(self.storage["page_count"]):
            return None
        entries = self.storage["entries"]
        start = int(entries) + int(entries[number]["offset"])
        page = value_at(start, gdb.lookup_type("tsr_view_page"))
        if not has_bit(page["live"], offset):
            return None
        address = self.address_in(page, offset)
        if self.value_type is None:
            return f"<{counted(self.size, 'byte', 'bytes')} at {address:#x}>"
        return value_at(address, self.value_type)

    def address_in(self, page: gdb.Value, offset: int) -> int:
        if int(page["values"]):
            return int(page["values"]) + offset * self.size
        if page["thin"]:
            offsets = gdb.selected_inferior().read_memory(int(page["slots"]), THIN_SLOTS)
            offset = THIN_SLOTS // page["slots"].type.target().sizeof + bytes(offsets).index(offset)
        slot = int(page["slots"][offset])
        if int(self.storage["packed"]):
            return int(self.storage["packed"]) + slot * self.size
        return pooled_address(self.storage["chunks"], slot, self.size)


@dataclass
class ManagedColumn:
    """One of a manager's types."""

    name: str
    value_type: gdb.Type
    chunks: gdb.Value
    # Its word of the first row.
    cells: gdb.Value
    row_width: int

    def find(self, index: int) -> gdb.Value | None:
        ticket = int(self.cells[index * self.row_width])
        if ticket >= TICKET_END:
            return None
        address = pooled_address(self.chunks, ticket, self.value_type.sizeof)
        return value_at(address, self.value_type)


@functools.cache
def is_ambiguous(name: str) -> bool:
    """Whether several files define it. The search is slow in a large program."""
    pattern = re.sub(r"[.*[]", r"\\\g<0>", name)
    listing = gdb.execute(f"info types -q ^{pattern}$", to_string=True)
    return listing.count("\nFile ") > 1


def find_type(name: str) -> gdb.Type | None:
    """The type of that name, unless the debug information has none, or several."""
    if name.endswith("*"):
        target = find_type(name[:-1].strip())
        return None if target is None else target.pointer()
    if "(anonymous namespace)" in name and is_ambiguous(name):
        return None
    try:
        return gdb.lookup_type(name)
    except gdb.error:
        return None


def keyed_column(key: int, storage: gdb.Value) -> Column | None:
    """None for a key that is not a C++ type's tag."""
    # The symbol spells the type as the debug information does, with its default arguments.
    symbol = gdb.execute(f"with print demangle on -- info symbol {key:#x}", to_string=True)
    match = re.match(r"tessera::detail::typeTag<(.*?) ?>(?:\s*\[[^]]*\]|\.\S+)* in section", symbol)
    if match is None:
        return None
    size = int(value_at(key, gdb.lookup_type("tsr_type_desc"))["size"])
    value_type = find_type(match[1])
    if value_type is not None and value_type.sizeof != size:
        value_type = None
    return Column(match[1].replace("(anonymous namespace)::", ""), storage, size, value_type)


def world_columns(world: gdb.Value) -> list[Column]:
    view = world["view_"]
    by_id: dict[int, Column] = {}
    keys, storages = view["keys"], view["storages"]
    for position in range(int(view["key_mask"]) // keys.dereference().type.sizeof + 1):
        slot = keys[position]
        type_id = int(slot["bound"]["id"])
        # A type has a key for each module that uses it, and some may lack debug information.
        if int(slot["key"]) and (type_id not in by_id or by_id[type_id].value_type is None):
            storage = gdb.Value(int(storages) + int(slot["bound"]["offset"])).cast(storages.type)
            column = keyed_column(int(slot["key"]), storage)
            if column is not None:
                by_id[type_id] = column
    return [by_id[type_id] for type_id in sorted(by_id)]


def manager_columns(manager: gdb.Value) -> list[ManagedColumn]:
    def registries(part: gdb.Value) -> Iterator[gdb.Value]:
        # Finds a tuple's elements without knowing how the standard library lays it out.
        if (part.type.strip_typedefs().tag or "").startswith("tessera::ManagedRegistry<"):
            yield part
        elif part.type.strip_typedefs().code == gdb.TYPE_CODE_STRUCT:
            for field in part.type.strip_typedefs().fields():
                if hasattr(field, "bitpos"):
                    yield from registries(part[field])

    columns: list[ManagedColumn] = []
    found = list(registries(manager["registries_"]))
    for registry in sorted(found, key=lambda one: int(one["source_"]["typeIndex"])):
        value_type = registry.type.strip_typedefs().template_argument(0)
        chunks, cells = registry["view_"]["chunks"], manager["view_"]["rows"] + 1 + len(columns)
        columns.append(ManagedColumn(str(value_type), value_type, chunks, cells, 1 + len(found)))
    return columns


class Summary:
    def __init__(self, summary: str) -> None:
        self.summary = summary

    def to_string(self) -> str:
        return self.summary


class Components:
    """One entity's components.

    A printer's child has to be a `gdb.Value`, so `row` makes one that no program has: two
    pointers to an owner's view, of which the second is really the entity's index.
    """

    # By the address of a view. They are read again whenever its owner is printed.
    columns: ClassVar[dict[int, Sequence[Column | ManagedColumn]]] = {}

    def __init__(self, row: gdb.Value) -> None:
        self.view, self.index = int(row[0]), int(row[1])

    @staticmethod
    def row(view: gdb.Value, index: int) -> gdb.Value:
        big_endian = "big" in gdb.execute("show endian", to_string=True)
        words = (
            word.to_bytes(view.type.sizeof, "big" if big_endian else "little")
            for word in (int(view), index)
        )
        return gdb.Value(b"".join(words), view.type.array(1))

    @staticmethod
    def is_row(value_type: gdb.Type) -> bool:
        if value_type.code != gdb.TYPE_CODE_ARRAY:
            return False
        element = value_type.target()
        views = ("tsr_view_world", "tsr_view_manager")
        return element.code == gdb.TYPE_CODE_PTR and element.target().strip_typedefs().tag in views

    def to_string(self) -> str | None:
        return None if any(self.children()) else "{}"

    def children(self) -> Children:
        for column in self.columns.get(self.view, []):
            value = column.find(self.index)
            if value is not None:
                yield column.name, value


class Entities:
    """A world."""

    def __init__(self, name: str, view: gdb.Value, columns: list[Column]) -> None:
        self.name, self.view = name, view
        Components.columns[int(view)] = columns

    def blocks(self) -> Iterator[gdb.Value]:
        return (self.view["blocks"][number] for number in range(int(self.view["block_count"])))

    def to_string(self) -> str:
        words = range(PAGE_SIZE // WORD_BITS)
        count = sum(int(block["alive"][at]).bit_count() for block in self.blocks() for at in words)
        return f"{self.name} with {counted(count, 'entity', 'entities')}"

    def children(self) -> Children:
        for number, block in enumerate(self.blocks()):
            for offset in set_bits(block["alive"], PAGE_SIZE):
                index = number * PAGE_SIZE + offset
                label = f"[{index}v{int(block['generations'][offset])}]"
                yield label, Components.row(self.view, index)


class Ids:
    """A manager."""

    def __init__(self, view: gdb.Value, columns: list[ManagedColumn]) -> None:
        self.view, self.row_width = view, 1 + len(columns)
        Components.columns[int(view)] = columns

    def valid(self) -> Iterator[int]:
        rows, end = self.view["rows"], int(self.view["id_end"])
        return (index for index in range(end) if int(rows[index * self.row_width]) >= VALID_ID)

    def to_string(self) -> str:
        return f"EntityManager with {counted(sum(1 for _ in self.valid()), 'entity', 'entities')}"

    def children(self) -> Children:
        return ((f"[{index}]", Components.row(self.view, index)) for index in self.valid())


class Tickets:
    """A registry."""

    def __init__(self, name: str, view: gdb.Value, value_type: gdb.Type) -> None:
        self.name, self.view, self.value_type = name, view, value_type

    def to_string(self) -> str:
        return f"{self.name} with {counted(int(self.view['count']), 'value', 'values')}"

    def children(self) -> Children:
        for ticket in set_bits(self.view["live"], int(self.view["ticket_end"])):
            address = pooled_address(self.view["chunks"], ticket, self.value_type.sizeof)
            yield f"[{ticket}]", value_at(address, self.value_type)


AnyPrinter: TypeAlias = "Summary | Components | Entities | Ids | Tickets"


def split_entity(bits: int) -> tuple[int, int]:
    return bits & 0xFFFFFFFF, bits >> 32


def print_entity(entity: gdb.Value) -> AnyPrinter:
    bits = int(entity["bits_"])
    index, generation = split_entity(bits)
    return Summary(f"Entity {index}v{generation}" if bits else "Entity null")


def print_world(world: gdb.Value) -> AnyPrinter:
    name = "tessera::World"
    if not int(world["handle_"]):
        return Summary(f"{name} (moved from, or not constructed)")
    # A world points at itself, which a variable that is not yet constructed hardly will.
    if world.address is not None and int(world["binding_"]["world"]) != int(world.address):
        return Summary(f"{name} (not constructed)")
    if not world["viewed_"]:
        return Summary(f"{name} ({NO_VIEW})")
    return Entities(name, world["view_"], world_columns(world))


def print_manager(manager: gdb.Value) -> AnyPrinter | None:
    # The name is global, so it may be somebody else's class.
    if not {"registries_", "viewed_"} <= {field.name for field in manager.type.fields()}:
        return None
    if int(manager["handle_"]) and not manager["viewed_"]:
        return Summary(f"EntityManager ({NO_VIEW})")
    return Ids(manager["view_"], manager_columns(manager))


def print_registry(registry: gdb.Value) -> AnyPrinter | None:
    access = next(bases(registry, "tessera::detail::TicketAccess<"), None)
    if access is None:
        return None
    name = str(registry.type.tag)
    source = access["source_"]
    handle = source[source.type.strip_typedefs().fields()[0]]
    if int(handle) and not access["viewed_"]:
        return Summary(f"{name} ({NO_VIEW})")
    return Tickets(name, access["view_"], registry.type.template_argument(0))


PRINTERS: dict[str, Callable[[gdb.Value], AnyPrinter | None]] = {
    "tessera::Entity": print_entity,
    "tessera::World": print_world,
    "tessera::ManagedRegistry": print_registry,
    "Registry": print_registry,
    "EntityManager": print_manager,
}


def plain(value: gdb.Value) -> gdb.Value:
    """Without references, typedefs or qualifiers."""
    if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        value = value.referenced_value()
    return value.cast(value.type.strip_typedefs().unqualified())


class Lookup:
    name = "tessera"
    enabled = True

    def __call__(self, value: gdb.Value) -> AnyPrinter | None:
        value_type = value.type.strip_typedefs()
        if Components.is_row(value_type):
            return Components(value)
        if value_type.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            value_type = value_type.target().strip_typedefs()
        printer = PRINTERS.get(re.sub(r"<.*>$", "", value_type.tag or ""))
        try:
            return None if printer is None else printer(plain(value))
        except gdb.error:
            # Optimised out, or unreadable: GDB shows what it can of the members.
            return None


class ComponentsFunction(gdb.Function):
    """$tessera_components(WORLD, ENTITY): the components of one entity of a tessera::World."""

    def invoke(self, *args: gdb.Value) -> gdb.Value:
        values = [plain(arg) for arg in args]
        if [value.type.tag for value in values] != ["tessera::World", "tessera::Entity"]:
            raise gdb.GdbError("$tessera_components takes a tessera::World and a tessera::Entity")
        world = print_world(values[0])
        if not isinstance(world, Entities):
            raise gdb.GdbError(world.to_string())
        index, generation = split_entity(int(values[1]["bits_"]))
        number, offset = divmod(index, PAGE_SIZE)
        if number < int(world.view["block_count"]):
            block = world.view["blocks"][number]
            if has_bit(block["alive"], offset) and int(block["generations"][offset]) == generation:
                return Components.row(world.view, index)
        raise gdb.GdbError(f"{print_entity(values[1]).to_string()} is not alive in this world")


# GDB lets `to_string` return None, which the type stubs do not.
gdb.printing.register_pretty_printer(None, Lookup(), replace=True)  # type: ignore[arg-type]
ComponentsFunction("tessera_components")
gdb.events.new_objfile.connect(lambda _event: is_ambiguous.cache_clear())
