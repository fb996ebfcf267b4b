"""A kernel's loops, the neighbours of its cell, and exact arithmetic on their values.

Integers wrap, as each sum is unsigned. A floating field holds quarters from 0 to 256.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..tree import optional
from .launches import Loop
from .world import EDGES, FLOATING, Axis, Field, World

Shift = tuple[int, ...]

HELPERS = {
    "table": "static const unsigned table[8] = {3, 1, 4, 1, 5, 9, 2, 6};\n",
    "blend": "static unsigned blend(unsigned x, unsigned y) { return x % 4 == 1 ? x + y : 3 * x - y; }\n",
    "clamp": "static int clamp(int x, int n) { return x < 0 ? 0 : x >= n ? n - 1 : x; }\n",
}


@dataclass(frozen=True)
class Value:
    text: str
    type: str = "unsigned"

    def whole(self) -> str:
        return f"(unsigned)(4 * {self.text})" if self.type in FLOATING else self.text

    def stored_as(self, kind: str) -> str:
        if kind == self.type or kind not in FLOATING:
            return self.text if kind == self.type else self.whole()
        return f"(unsigned)({self.whole()}) % 1021 * {quarter(kind)}"


def quarter(kind: str) -> str:
    return "0.25f" if kind == "float" else "0.25"


def plus(text: str, number: int) -> str:
    return f"{text} {'+' if number > 0 else '-'} {abs(number)}" if number else text


class Cells:
    """The iterations of one kernel, each of which has a cell. Ask for `loops` when all neighbours have been read."""

    def __init__(self, world: World, fields: Sequence[Field], needs_counters: bool = False) -> None:
        self.world = world
        self.edges = world.pick(*EDGES) if world.chance(0.15) else world.edges
        self.form = "nest"
        if len(world.axes) > 1 and world.chance(0.2):
            is_flat = all(field.family.is_flat and not field.family.padding for field in fields)
            self.form = "linear" if is_flat and not needs_counters and world.chance(0.6) else "divided"
        self.own = ["e"] if self.form == "linear" else [axis.counter for axis in world.axes]
        self.shifts: list[Shift] = [(0,) * len(world.axes)]  # Those that the loops have to keep inside the grid.

    def shift(self) -> Shift:
        world = self.world
        along = world.pick(*world.axes)
        is_diagonal = world.chance(0.25)
        return tuple(world.random.randint(1, min(world.radius, axis.length - 1)) * world.pick(-1, 1)
                     * (axis is along or is_diagonal) for axis in world.axes)

    def folded(self, axis: Axis, by: int) -> str:
        """An index that is brought back into the grid."""
        at, size, pick = plus(axis.counter, by), axis.size, self.world.pick
        if by == 0:
            return at
        outside = f"{at} < 0" if by < 0 else f"{at} >= {size}"
        if self.edges == "clamped":
            return pick(f"clamp({at}, {size})", f"{outside} ? {'0' if by < 0 else f'{size} - 1'} : {at}")
        if self.edges == "mirrored":
            return pick(f"abs({at})", f"{outside} ? -({at}) : {at}") if by < 0 else f"{outside} ? 2 * {size} - 2 - ({at}) : {at}"
        masked = [f"({at}) & ({size} - 1)"] * 2 * (axis.length.bit_count() == 1)
        return pick(f"({at}{f' + {size}' * (by < 0)}) % {size}", f"{outside} ? {at} {'+' if by < 0 else '-'} {size} : {at}", *masked)

    def distance(self, shift: Shift) -> str:
        """In a flat array."""
        sizes = [axis.size for axis in self.world.axes]
        return " + ".join(" * ".join([str(by), *sizes[k + 1:]]) for k, by in enumerate(shift) if by) or "0"

    def here(self, field: Field) -> Value:
        return Value(field.at(self.own), field.type)

    def neighbour(self, field: Field) -> Value:
        shift = self.shift()
        moves = list(zip(self.world.axes, shift))
        indices = [f"e + {self.distance(shift)}"] if self.form == "linear" else [plus(axis.counter, by) for axis, by in moves]
        if self.edges == "interior" or self.form == "linear":
            self.shifts.append(shift)
            return Value(field.at(indices), field.type)
        if self.edges != "guarded":
            return Value(field.at([self.folded(axis, by) for axis, by in moves]), field.type)
        inside = " && ".join(f"{axis.counter} > {-by - 1}" if by < 0 else f"{axis.counter} + {by} < {axis.size}"
                             for axis, by in moves if by)
        return Value(f"({inside} ? {field.at(indices)} : {self.world.pick('0', '7', field.at(self.own))})", field.type)

    def extra(self) -> Value:
        """A term that is not from a field."""
        pick, counter = self.world.pick, self.world.pick(*self.own)
        return pick(Value(counter), Value(pick("t", "t", "fed")), Value("weight", "float"), Value(f"table[{counter} & 7]"),
                    Value(f"row[{counter}]" if counter != "e" else "row[2]"), Value(str(pick(1, 7, 100))))

    def sum(self, values: Sequence[Value], kind: str) -> Value:
        """Its type is `kind`, if that is floating."""
        pick = self.world.pick
        if kind in FLOATING and all(value.type in FLOATING for value in values):
            first, *rest = (f"{pick(4, 12, 20)} * {value.text}" for value in values)
            return Value(f"((int)({first}{''.join(optional(f' + {term}') for term in rest)}) % 1021 * {quarter(kind)})", kind)
        first, *rest = (f"{pick(1, 3, 5, 11)}u * {value.whole()}" for value in values)
        total = Value(f"({first}{''.join(optional(pick(' + ', ' + ', ' - ', ' ^ ') + term) for term in rest)})")
        if self.world.chance(0.1):
            total = Value(f"blend({total.text}, {values[0].whole()})")
        return Value(f"({total.stored_as(kind)})", kind) if kind in FLOATING else total

    def loops(self) -> tuple[list[Loop], str]:
        """With the lines that begin their body."""
        world, axes = self.world, self.world.axes
        cells = " * ".join(axis.size for axis in axes)
        before = [-min(by) for by in zip(*self.shifts)]
        after = [max(by) for by in zip(*self.shifts)]
        if self.form == "linear":
            end = f"{cells} - ({self.distance(tuple(after))})" if any(after) else cells
            return [Loop("e", self.distance(tuple(before)), end, world.chance(0.08))], ""
        if world.chance(0.5 if len(self.shifts) > 1 else 0.15):
            before = after = [max(1, *before, *after)] * len(axes)
        bounds = [(axis.counter, str(low), plus(axis.size, -high) + " - cut" * world.chance(0.06))
                  for axis, low, high in zip(axes, before, after)]
        start = ""
        if self.form == "divided" or world.chance(0.15):
            tests = [f"{counter} < {low}" for counter, low, _ in bounds if low != "0"]
            tests += [f"{counter} >= {high}" for (counter, _, high), axis in zip(bounds, axes) if high != axis.size]
            start = f"if ({' || '.join(tests)}) continue;\n" * bool(tests)
            bounds = [(axis.counter, "0", axis.size) for axis in axes]
        if self.form == "divided":
            indices = ["e / @ni", "e % @ni"] if len(axes) == 2 else [world.pick("e / (@nj * @ni)", "e / @ni / @nj"), "e / @ni % @nj", "e % @ni"]
            counters = ", ".join(f"{counter} = {index}" for counter, index in zip(self.own, indices))
            return [Loop("e", "0", cells)], f"int {counters};\n{start}"
        loops = [Loop(*each, descends=world.chance(0.06), step=1 + world.chance(0.01)) for each in bounds]
        if world.chance(0.08):
            world.random.shuffle(loops)
        return loops, start
