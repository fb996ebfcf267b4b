"""The heads of loops: the counted ones that a directive can take, and the other kinds that people write."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from . import expressions, values
from .scope import Holds, Scope, Subscript
from .tree import optional
from .values import INT, LONG, SHORT, UCHAR, UINT, ULONG, USHORT, Type, Value


@dataclass(frozen=True)
class Loop:
    head: str
    inner: Scope
    own: tuple[Subscript, ...] = ()  # Those that differ between any two iterations.
    tail: str = "}\n"
    jumps: tuple[str, ...] = ("break;", "continue;")
    is_entered: str = ""  # Of a counted loop, the test that it has an iteration.


def choose_extent(scope: Scope) -> str | None:
    """Mostly one that an array has, and that no loop around walks already."""
    walked = {each.extent for each in scope.subscripts if each.text.startswith("i")}
    extents = [extent for place in scope.places for extent in place.extents if extent != "256"] + ["n", "n", "m"]
    extents = [extent for extent in extents if scope.affords(scope.region.largest(extent))]
    fresh = [extent for extent in extents if extent not in walked]
    return scope.dice.choice(fresh if fresh and scope.dice.chance(0.7) else extents) if extents else None


def over(scope: Scope, extent: str, index: str, type: Type, head: str, *shifted: str) -> Loop:
    """A loop whose index stays within an extent, as do the shifted forms of it."""
    trips = scope.region.largest(extent)
    own = tuple(Subscript(text, extent) for text in (f"{extent} - 1 - {index}", *shifted, index))
    return Loop(head, scope.deeper(trips).adding(Value(index, type, 0, trips), *own), own)


def counted(scope: Scope, extent: str, rectangular: bool = False) -> Loop:
    dice, i = scope.dice, scope.dice.name("i")
    type = dice.choice([INT] * 9 + [LONG, UINT, ULONG, SHORT, UCHAR if scope.region.largest(extent) < 200 else USHORT])
    start = dice.choice(["0"] * 6 + ["1", "1", "2", "lag"])
    gap = dice.choice([""] * 6 + ["1", "1", "lag"]) if type.signed else ""
    end, step = extent + f" - {gap}" * bool(gap), dice.choice([""] * 9 + ["2", "3", "m"])
    outer = [text for text in scope.subscripts_of(extent) if text.isidentifier()]
    if triangular := bool(outer) and not rectangular and dice.chance(0.5):
        start, end, gap = dice.choice([(outer[-1], extent, ""), ("0", outer[-1], "")])
    if type.signed and not triangular and dice.chance(0.15):
        control = f"{i} = {end} - 1; {i} >= {start}; {f'{i} -= {step}' if step else f'{i}--'}"
    else:
        test = f"{i} <= {end} - 1" if type.signed and not triangular and dice.chance(0.1) else f"{i} < {end}"
        control = f"{i} = {start}; {test}; {f'{i} += {step}' if step else f'{i}++'}"
    shifted = [f"{i} - {start}"] * (start != "0") + [f"{i} + {gap}"] * bool(gap)
    loop = over(scope, extent, i, type, f"for ({type.name} {control}) {{\n", *shifted)
    return replace(loop, is_entered=f"{start} < {end}")


def irregular(scope: Scope, extent: str) -> Loop:
    dice, i = scope.dice, scope.dice.name("i")
    type, head = dice.choice([
        (UINT, f"for (unsigned {i} = {extent}; {i}-- > 0;) {{\n"),
        (ULONG, f"for (unsigned long {i} = {extent} - 1; {i} < {extent}; {i}--) {{\n"),
        (INT, f"for (int {i} = 0; {i} != {extent}; ++{i}) {{\n"),
        (INT, f"for (int {i} = 1; {i} < {extent}; {i} *= 2) {{\n"),
        (INT, f"for (int {i} = 0; {i} < {extent}; {i} += 1 + 20 / {extent}) {{\n"),
        (INT, f"int {i} = -1;\nwhile (++{i} < {extent}) {{\n")])
    return over(scope, extent, i, type, head)


def stepped_in_body(scope: Scope, extent: str) -> Loop:
    i, label = scope.dice.name("i"), scope.dice.name("again")
    head, tail, jumps = scope.dice.choice([
        (f"while ({i} < {extent}) {{\n", f"{i}++;\n}}\n", ("break;",)),
        (f"if ({extent} > 0) do {{\n", f"}} while (++{i} < {extent});\n", ("break;", "continue;")),
        (f"for (;; {i}++) {{\nif ({i} >= {extent}) break;\n", "}\n", ("break;", "continue;")),
        (f"{label}: if ({i} < {extent}) {{\n", f"{i}++;\ngoto {label};\n}}\n", ())])
    return replace(over(scope, extent, i, INT, f"int {i} = 0;\n{head}"), tail=tail, jumps=jumps)


def steered_by_data(scope: Scope, extent: str) -> Loop:
    """What the body writes may change the bound or the step."""
    i = scope.dice.name("i")
    loop = over(scope, extent, i, INT, "")
    amount = values.masked(expressions.expression(scope, 0), 3).operand
    control = scope.dice.choice([f"{i} < {extent} - (int){amount}; {i}++", f"{i} < {extent}; {i} += 1 + {amount}",
                                 f"{i} < {extent} && {expressions.condition(loop.inner, 0)}; {i}++"])
    return replace(loop, head=f"for (int {i} = 0; {control}) {{\n")


def with_second_index(scope: Scope, extent: str) -> Loop:
    """The second one falls behind where a test fails, as in packing an array."""
    i, k = scope.dice.name("i"), scope.dice.name("k")
    loop = over(scope, extent, i, INT, f"int {k} = 0;\nfor (int {i} = 0; {i} < {extent}; {i}++) {{\n")
    test = f"if ({expressions.condition(loop.inner, 0)}) " if scope.dice.chance(0.5) else ""
    inner = loop.inner.adding(Value(k, INT, 0, scope.region.largest(extent)), Subscript(k, extent))
    return replace(loop, inner=inner, own=(*loop.own, Subscript(k, extent)), tail=optional(f"{test}{k}++;\n") + "}\n")


def with_lasting_index(scope: Scope, extent: str) -> Loop | None:
    """The index is a variable whose last value the program sees."""
    place = scope.choose(lambda place: place.writable and place.template.isidentifier() and place.holds == Holds.SUMS
                         and place.type in (INT, LONG, UINT))
    if not place:
        return None
    i, step = place.template, scope.dice.choice([1, 1, 3])
    return over(scope.without([place.storage]), extent, i, place.type, f"for ({i} = 0; {i} < {extent}; {i} += {step}) {{\n")


def by_pointer(scope: Scope, extent: str) -> Loop | None:
    place = scope.choose(lambda place: place.is_vector and place.extents == (extent,))
    if not place:
        return None
    p, first = scope.dice.name("p"), place.address
    head = f"for ({place.pointer_type}{p} = {first}; {p} {scope.dice.choice(['<', '!='])} {first} + {extent}; {p}++) {{\n"
    current = replace(place.through(f"(*{p})"), extents=())
    return Loop(head, scope.deeper(scope.region.largest(extent)).adding(current, current))


def wrapping(scope: Scope, extent: str) -> Loop | None:
    """An unsigned index that passes the end of its type before the loop ends."""
    dice, i = scope.dice, scope.dice.name("i")
    type = dice.choice([UCHAR, UCHAR, USHORT, UINT])
    size, most = type.high + 1, scope.region.largest(extent)
    if dice.chance(0.5):
        step, trips = dice.choice([1, 1, 3]), dice.randint(1, min(most, 40))
        start = size - dice.randint(1, trips * step)
        test = f"{i} != {(start + trips * step) % size}u"
    else:
        start, step, end = 0, size // 16 * dice.choice([3, 5, 6, 7]), size // 8 * 7
        test, trips = f"{i} < {end}u", next(trip for trip in range(17) if trip * step % size >= end)
    if not scope.affords(trips):
        return None
    own = (Subscript(i, "256"),) if type == UCHAR else ()
    return Loop(f"for ({type.name} {i} = {start}u; {test}; {i} += {step}u) {{\n",
                scope.deeper(trips).adding(Value(i, type, 0, type.high), *own), own)


def any_loop(scope: Scope, extent: str) -> Loop:
    kinds: list[Callable[[Scope, str], Loop | None]] = [
        *[counted] * 14, irregular, irregular, stepped_in_body, steered_by_data, with_second_index, with_lasting_index,
        with_lasting_index, by_pointer, wrapping]
    return scope.dice.choice(kinds)(scope, extent) or counted(scope, extent)
