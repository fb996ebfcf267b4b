"""The grid of a program, its arrays, and the habits that all of its kernels share.

In the text of a program, `@name` stands for a size or an array, which may be a member of a struct.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

Choice = TypeVar("Choice")

FLOATING = ("float", "double")
TYPES = ("unsigned", "unsigned", "int", "unsigned long", "unsigned short", "short", "unsigned char", *FLOATING, *FLOATING)
EDGES = ("interior", "interior", "interior", "guarded", "clamped", "mirrored", "periodic")


@dataclass(frozen=True)
class Axis:
    counter: str
    length: int  # At first. It may shrink by one.

    @property
    def size(self) -> str:
        return f"@n{self.counter}"

    @property
    def can_shrink(self) -> bool:
        return self.length > 5


@dataclass(frozen=True)
class Family:
    """Arrays of one type and layout, whose pointers may trade places."""

    name: str
    count: int
    members: dict[str, str]  # The type of each number in a cell, by its suffix.
    planes: tuple[str, ...]  # The subscripts of the grids in an array, if it has several.
    axes: tuple[Axis, ...]
    padding: int             # Of a row.
    is_flat: bool            # It has one subscript.
    storage: str             # "static", "heap", or "pool" for one allocation that holds them all.
    offset: int              # The cells of an allocation that come before an array.

    @property
    def arrays(self) -> list[str]:
        return [f"{self.name}{k}" for k in range(self.count)]

    @property
    def extents(self) -> list[int]:
        """Of an array, as C declares it."""
        extents = [len(self.planes)] * bool(self.planes) + [axis.length for axis in self.axes]
        extents[-1] += self.padding
        return [math.prod(extents)] if self.is_flat else extents

    @property
    def cells(self) -> int:
        return math.prod(self.extents)

    @property
    def pool_cells(self) -> int:
        return self.count * (self.offset + self.cells)


@dataclass(frozen=True)
class Field:
    """One number for each cell of the grid. No two fields overlap, unless one has an alias for its array."""

    family: Family
    array: str
    plane: str
    member: str

    @property
    def type(self) -> str:
        return self.family.members[self.member]

    def cell(self, indices: Sequence[str]) -> str:
        """A flat array may have one index for all axes."""
        if not self.family.is_flat:
            return self.array + "".join(f"[{index}]" for index in filter(None, (self.plane, *indices)))
        sizes = [axis.size for axis in self.family.axes]
        if self.family.padding:
            sizes[-1] = f"({sizes[-1]} + {self.family.padding})"
        at = indices[0]
        for size, index in zip(sizes[1:], indices[1:]):
            at = f"{grouped(at)} * {size} + {grouped(index)}"
        plane = f"{grouped(self.plane)} * {' * '.join(sizes)} + " * bool(self.plane)
        return f"{self.array}[{plane}{grouped(at) if plane else at}]"

    def at(self, indices: Sequence[str]) -> str:
        return self.cell(indices) + self.member


def grouped(text: str) -> str:
    return text if text.isalnum() else f"({text})"


class World:
    def __init__(self, seed: int, is_large: bool) -> None:
        self.random = random.Random(seed)
        self.is_large = is_large
        self.is_openmp = self.chance(0.15)
        self.data = self.pick(*["region"] * 12, *["enter"] * 6, "none")
        self.queues = self.pick(1, 1, 2) if self.chance(0.06) and not self.is_openmp and self.data != "none" else 0
        self.in_struct = self.chance(0.12)
        self.has_functions = self.chance(0.35)
        self.sizes = "members" if self.in_struct and self.chance(0.5) else self.pick("constants", "variables", "variables")
        self.edges = self.pick(*EDGES)
        self.radius = self.pick(1, 1, 1, 2, 2, 3)
        rank = self.pick(1, 2, 2, 2, 3)
        self.axes = tuple(map(Axis, "kji"[-rank:], self.lengths(rank)))
        self.type = self.pick(*TYPES)
        self.is_flat = self.chance(0.65)
        self.families = [self.family("a", 3, 0.15), *(self.family(name, self.pick(1, 2), 0.3) for name in "bc"[:self.pick(1, 2)])]
        self.fields = [field for family in self.families for array in family.arrays for field in self.fields_of(family, array)]

    def pick(self, *choices: Choice) -> Choice:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def lengths(self, rank: int) -> list[int]:
        between = self.random.randint
        if self.is_large:
            cells = between(300_000, self.pick(1_000_000, 4_000_000))
            side = round(cells ** (1 / rank))
            inner = [self.pick(between(side // 2, side * 2), 1 << side.bit_length() - 1) for _ in range(rank - 1)]
            return [cells // math.prod(inner) + 1, *inner]
        width = self.pick(between(3, 12), between(13, 150), between(13, 150), self.pick(16, 32, 64, 128),
                          self.pick(32, 64, 128) + between(-2, 4))
        if rank == 1:
            return [self.pick(width, between(150, 3000), 1024)]
        if rank == 2:
            return [self.pick(between(3, 12), between(8, 50), between(3, 150), 16), width]
        return [between(3, 10), between(3, 12 if width > 40 else 36), width]

    def family(self, name: str, count: int, oddness: float) -> Family:
        def kind() -> str:
            return self.pick(*TYPES) if self.chance(oddness) else self.type

        members = {"": kind()}
        planes: tuple[str, ...] = ()
        if self.chance(oddness * 0.7):
            is_mixed = self.chance(0.5)
            members = {f".m{k}": self.pick(*TYPES) if is_mixed else self.type for k in range(self.random.randint(2, 5))}
        elif self.chance(oddness):
            planes = self.pick(("0", "1"), ("0", "1", "2"), ("now", "1 - now"), ("now", "1 - now"))
        storage = "heap" if self.in_struct else self.pick("heap", "heap", "heap", "pool", "static")
        return Family(name, count, members, planes, self.axes, padding=self.pick(1, 1, 2, 5) * self.chance(oddness * 0.7),
                      is_flat=self.is_flat != self.chance(0.1), storage=storage,
                      offset=self.random.randint(1, 5) * (storage != "static" and self.chance(0.25)))

    def fields_of(self, family: Family, array: str) -> list[Field]:
        return [Field(family, f"@{array}", plane, member) for plane in family.planes or ("",) for member in family.members]

    def other_field(self, *taken: Field) -> Field:
        return self.random.choice([field for field in self.fields if field not in taken])

    def resolve(self, text: str) -> str:
        return text.replace("@n", "g->n" if self.sizes == "members" else "n").replace("@", "g->" * self.in_struct)
