"""What the code at one point of a program may do. Whatever keeps to its scope is in bounds and free of races."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeVar

from .values import SMALL, STORED_FRACTION, Type, Value

Item = TypeVar("Item")

# All additions of one launch together stay below GROWN, where a float still holds every quarter.
ADDEND, ADDITIONS, GROWN = 31, 60_000, 1 << 21
# How often one launch may run a statement. It keeps the programs quick on the interpreter and the emulator.
MOST_RUNS = 20_000


class Dice(random.Random):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.names = 0
        self.tastes: dict[object, float] = {}

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def maybe(self, probability: float, text: str) -> str:
        return text if self.chance(probability) else ""

    def recent(self, items: Sequence[Item]) -> Item:
        """Favours the last items, which are those of the innermost loop, guard or declaration."""
        return items[-1 - int(self.expovariate(0.7)) % len(items)]

    def name(self, prefix: str) -> str:
        """A name that nothing else in the program has."""
        self.names += 1
        return f"{prefix}{self.names}"

    def taste(self, feature: object) -> float:
        """A factor for how often the current region uses a feature. With the same mix everywhere nearly every loop
        would have something that keeps it sequential, and a rare feature would seldom meet another."""
        if feature not in self.tastes:
            self.tastes[feature] = self.choice([0.02, 0.02, 1, 1, 3])
        return self.tastes[feature]

    def produce(self, rules: Sequence[tuple[float, Callable[["Scope"], Item | None]]], scope: "Scope") -> Item:
        """Tries weighted rules of a grammar until one applies. One of them always has to."""
        weights = [weight * self.taste(rule.__code__) for weight, rule in rules]
        while True:
            made = self.choices(rules, weights)[0][1](scope)
            if made is not None:
                return made


class Holds(Enum):
    """The values that a variable may have, unless its type wraps."""

    SMALL = auto()
    SUMS = auto()
    NAN = auto()  # Infinities too. Only maxima and minima touch it.


@dataclass(frozen=True)
class Storage:
    """Memory that overlaps no other storage."""

    name: str
    section: str = ""  # How a data clause names it, if one can.
    holder: str = ""  # The struct that points to it, which is mapped with it.
    scalar: bool = False
    has_rows: bool = False


@dataclass(frozen=True)
class Place:
    """An lvalue, with `{}` for each subscript that is still open. An extent is `n`, `m` or a number."""

    template: str
    type: Type
    storage: Storage
    extents: tuple[str, ...] = ()
    holds: Holds = Holds.SMALL
    writable: bool = True
    contiguous: bool = True  # In its last subscript.
    addressable: bool = True
    distinct: bool = True  # Whether other subscripts always give another element.
    is_global: bool = False
    variable: str = ""  # How a reduction clause names it, if one can.

    def bind(self, dimension: int, subscript: str) -> "Place":
        slots = ["{}"] * len(self.extents)
        is_factor = self.template.split("{}")[dimension + 1].startswith(" *")
        slots[dimension] = f"({subscript})" if is_factor and " " in subscript else subscript
        return replace(self, template=self.template.format(*slots), variable="",
                       extents=self.extents[:dimension] + self.extents[dimension + 1:],
                       contiguous=self.contiguous and dimension + 1 < len(slots))

    def through(self, template: str) -> "Place":
        """The same elements under another spelling."""
        return replace(self, template=template, is_global=False, variable="")

    @property
    def is_vector(self) -> bool:
        return len(self.extents) == 1 and self.contiguous

    @property
    def address(self) -> str:
        """Of a single element, or of the first one of a vector."""
        return self.template.removesuffix("[{}]") if self.template.endswith("[{}]") else "&" + self.template.format(0)

    @property
    def pointer_type(self) -> str:
        return f"{'' if self.writable else 'const '}{self.type.name} *"

    @property
    def value(self) -> Value:
        if self.type.wraps:
            return Value(self.template, self.type, self.type.low, self.type.high)
        limit = GROWN if self.holds == Holds.SUMS else SMALL
        return Value(self.template, self.type, -limit - 1, limit, STORED_FRACTION * self.type.floating)


@dataclass(frozen=True)
class Accumulator:
    """A place that a loop does nothing with but update it by one operator."""

    place: Place
    operator: str
    unordered: bool = False  # Whether a directive lets the updates run in any order.
    pragma: str = ""  # What protects each update, if no reduction clause does.


@dataclass(frozen=True)
class Subscript:
    """An expression of counters that is known to lie within an extent."""

    text: str
    extent: str


@dataclass
class Region:
    """What all the scopes of one region share."""

    sizes: dict[str, int]  # The largest values of `n` and `m`.
    definitions: list[str] = field(default_factory=list)  # What has to stand at file scope before it.
    additions: int = 0

    def largest(self, extent: str) -> int:
        return int(extent) if extent.isdigit() else self.sizes[extent]


@dataclass(frozen=True)
class Scope:
    dice: Dice
    region: Region
    places: tuple[Place, ...] = ()
    accumulators: tuple[Accumulator, ...] = ()
    counters: tuple[Value, ...] = ()  # Named integers that are never negative, and that the code leaves alone.
    subscripts: tuple[Subscript, ...] = ()
    jumps: tuple[str, ...] = ()
    context: str = "plain"  # Says which directives may stand here; see `directives.LOOP_FORMS`.
    runs: int = 1
    depth: int = 0

    def adding(self, *items: Place | Value | Subscript) -> "Scope":
        return replace(self, places=self.places + tuple(item for item in items if isinstance(item, Place)),
                       counters=self.counters + tuple(item for item in items if isinstance(item, Value)),
                       subscripts=self.subscripts + tuple(item for item in items if isinstance(item, Subscript)))

    def without(self, storages: Iterable[Storage]) -> "Scope":
        hidden = set(storages)
        return replace(self, places=tuple(place for place in self.places if place.storage not in hidden))

    def writing_only(self, storages: Iterable[Storage]) -> "Scope":
        kept = set(storages)
        return replace(self, places=tuple(place if place.storage in kept else replace(place, writable=False)
                                          for place in self.places))

    def deeper(self, trips: int = 1) -> "Scope":
        return replace(self, depth=self.depth + 1, runs=self.runs * max(trips, 1))

    def affords(self, trips: int) -> bool:
        return self.runs * trips <= MOST_RUNS

    def storages(self) -> list[Storage]:
        return list(dict.fromkeys(place.storage for place in self.places))

    def subscripts_of(self, extent: str) -> list[str]:
        return [subscript.text for subscript in self.subscripts if subscript.extent == extent]

    def reaches(self, place: Place) -> bool:
        """Whether the place is known to have an element. Only `n` can be zero."""
        return "n" not in place.extents or bool(self.subscripts_of("n"))

    def choose(self, wanted: Callable[[Place], bool] = lambda _: True, nan: bool = False) -> Place | None:
        found = [place for place in self.places
                 if (place.holds == Holds.NAN) == nan and self.reaches(place) and wanted(place)]
        if not found:
            return None
        return self.dice.recent(found) if self.dice.chance(0.3) else self.dice.choice(found)


Body = Callable[[Scope], str]
ENDS_OF_N = (Subscript("n / 2", "n"), Subscript("n - 1", "n"), Subscript("0", "n"))
