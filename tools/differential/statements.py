"""The grammar of statements. It is sequential C, in which the scope may allow parallel loops."""

from collections.abc import Callable
from dataclasses import replace

from . import directives, expressions, functions, loops, values
from .expressions import condition, element, expression, storable
from .scope import Accumulator, Holds, Place, Scope, Storage, Subscript
from .sharing import Rules, share
from .tree import if_used, optional
from .values import BOOL, COMMON_TYPES, INT, SMALL, Value

# The levels of the routines that each context may call, and the contexts of their bodies.
ROUTINES = {"acc kernels": [("vector", "acc worker")], "acc worker": [("vector", "acc worker")],
            "acc gang": [("vector", "acc worker"), ("worker", "acc gang")]}


def writable_element(scope: Scope, wanted: Callable[[Place], bool] = lambda _: True) -> Place | None:
    place = scope.choose(lambda place: place.writable and wanted(place))
    return element(scope, place) if place else None


def assign(scope: Scope) -> str | None:
    target = writable_element(scope)
    return expressions.assignment(scope, target) if target else None


def modify(scope: Scope) -> str | None:
    place = scope.choose(lambda place: place.writable, nan=scope.dice.chance(0.1))
    if not place:
        return None
    operator = scope.dice.choice(expressions.operators_for(place, unordered=False))
    return expressions.update(scope, Accumulator(place, operator))


def accumulate(scope: Scope) -> str | None:
    reachable = [each for each in scope.accumulators if scope.reaches(each.place)]
    return expressions.update(scope, scope.dice.choice(reachable)) if reachable else None


def copy_bytes(scope: Scope) -> str | None:
    """Changing the lowest byte keeps a small integer small."""
    target = writable_element(scope, lambda place: place.addressable and not place.type.floating and place.type != BOOL
                              and (place.type.wraps or place.holds == Holds.SMALL))
    if not target:
        return None
    bits = target.type.bits
    source = scope.choose(lambda place: place.addressable and not place.type.floating and place.type.bits >= bits)
    if source and target.type.wraps:
        copy = "memmove" if source.storage == target.storage else "memcpy"
        return f"{copy}({target.address}, {element(scope, source).address}, sizeof({target.type.name}));\n"
    return f"*(unsigned char *){target.address} = {values.integer(expression(scope, 1)).text};\n"


def jump(scope: Scope) -> str | None:
    return f"if ({condition(scope)}) {scope.dice.recent(scope.jumps)}\n" if scope.jumps else None


def branch(scope: Scope) -> str:
    test, inner = expressions.guard(scope) if scope.dice.chance(0.5) else (condition(scope), scope)
    text = f"if ({test}) {{\n{block(inner.deeper())}"
    return text + (optional(f"}} else {{\n{block(scope.deeper())}") if scope.dice.chance(0.3) else "") + "}\n"


def switch(scope: Scope) -> str:
    dice, inner = scope.dice, scope.deeper()
    labels = dice.sample(["case 0", "case 1", "case 2", "case 3", "default"], dice.randint(2, 3))
    cases = "".join(optional(f"{label}: {{\n{statement(inner)}" + dice.maybe(0.8, "break;\n") + "}\n")
                    for label in labels)
    return f"switch ({values.remainder(expression(scope, 0), 5).text}) {{\n{cases}}}\n"


def skippable(scope: Scope) -> str:
    label = scope.dice.name("done")
    inner = replace(scope.deeper(), jumps=(*scope.jumps, f"goto {label};"))
    return f"{{\n{statement(inner)}{optional(jump(inner) or '')}{block(inner)}}}\n" + if_used(label, f"{label}:;\n")


def loop_body(scope: Scope, loop: loops.Loop) -> str:
    """Most loops are independent, or miss that by one statement: code at random would never be run in parallel."""
    dice = scope.dice
    if not loop.own or dice.chance(0.2):
        return block(loop.inner)
    sharing = share(loop.inner, [loop.own], Rules())
    parts = [block(sharing.inner if dice.chance(0.2) else replace(sharing.inner, jumps=loop.jumps[1:]))]
    if sharing.inner.accumulators and dice.chance(0.5):
        parts.append(optional(accumulate(sharing.inner) or ""))
    if dice.chance(0.2):
        parts.insert(dice.randrange(2), statement(loop.inner.deeper()))
    return optional(sharing.prologue) + "".join(parts)


def sequential_loop(scope: Scope) -> str | None:
    extent = loops.choose_extent(scope)
    if not extent:
        return None
    loop, pragma = loops.any_loop(scope, extent), ""
    far_jumps = [each for each in scope.jumps if each not in ("break;", "continue;")]
    inner = replace(loop.inner, jumps=(*far_jumps, *loop.jumps))
    if loop.is_entered and scope.context.startswith("acc") and scope.dice.chance(0.15):
        pragma = optional(f"#pragma acc loop {scope.dice.choice(['seq', 'auto'])}\n")
        # A reduction that spans several directives would have to be named on each.
        accumulators = tuple(each for each in inner.accumulators if each.pragma or not each.unordered)
        inner = replace(inner, jumps=("continue;",), accumulators=accumulators)
    return f"{pragma}{loop.head}{loop_body(scope, replace(loop, inner=inner))}{loop.tail}"


def call(scope: Scope) -> str:
    dice, pragma, context = scope.dice, "", "plain"
    if scope.context in ROUTINES and dice.chance(0.4):
        level, context = dice.choice(ROUTINES[scope.context])
        pragma = f"#pragma acc routine {level}\n"
    elif scope.context.startswith("acc"):
        pragma = dice.maybe(0.5, "#pragma acc routine seq\n")

    def body(inner: Scope) -> str:
        inner = replace(inner, jumps=("return 1;",))
        loop = optional(directives.parallel_loop(inner, block) or "")
        return f"{loop}{block(inner)}return {condition(inner, 0)};\n"

    text = functions.call(scope, "int", body, pragma, context)
    if dice.chance(0.5):
        return f"{text};\n"
    return f"if ({text}) {dice.recent(scope.jumps)}\n" if scope.jumps else f"if ({text}) {{\n{statement(scope.deeper())}}}\n"


def statement(scope: Scope) -> str:
    nesting = 0.6 ** scope.depth * (scope.depth < 5)
    looping = nesting * (4 if scope.runs < 4 else 1)
    rules: list[tuple[float, Callable[[Scope], str | None]]] = [
        (7, assign), (3, modify), (8, accumulate), (0.4, copy_bytes), (0.7, jump), (0.002, lambda _: ""),
        (3 * nesting, branch), (1.2 * nesting, switch), (0.6 * nesting, skippable), (2.5 * nesting, call),
        (6 * looping, sequential_loop),
        ((1 if scope.context == "acc kernels" else 7) * looping, lambda _: directives.parallel_loop(scope, block)),
        (looping, lambda _: directives.team(scope, block))]
    return optional(scope.dice.produce(rules, scope))


def local_variable(scope: Scope) -> tuple[str, Scope]:
    dice, name = scope.dice, scope.dice.name("v")
    place = Place(name, dice.choice(COMMON_TYPES), Storage(name), variable=name,
                  holds=dice.choice([Holds.SMALL, Holds.SUMS]))
    first = storable(place, expression(scope) if dice.chance(0.7) else values.constant(0)).text
    if dice.chance(0.8):
        return if_used(name, f"{place.type.name} {name} = {first};\n"), scope.adding(place)
    array = replace(place, template=name + "[{}]", extents=("4",), variable="")
    return if_used(name, f"{place.type.name} {name}[4] = {{{first}, 2}};\n"), scope.adding(array)


def local_counter(scope: Scope) -> tuple[str, Scope]:
    name, mask = scope.dice.name("k"), scope.dice.choice([3, 7, SMALL])
    text = if_used(name, f"int {name} = {values.masked(expression(scope, 1), mask).text};\n")
    return text, scope.adding(Value(name, INT, 0, mask), Subscript(name, str(mask + 1)))


def local_pointer(scope: Scope) -> tuple[str, Scope] | None:
    place = scope.choose(lambda place: place.addressable)
    return pointer_into(scope, place) if place else None


def pointer_into(scope: Scope, place: Place) -> tuple[str, Scope]:
    """A pointer to an element or a row: taken directly, chosen by a test, or returned by a function."""
    dice = scope.dice
    name, is_row = dice.name("p"), bool(place.extents) and place.contiguous and dice.chance(0.5)

    def address(where: Scope, other: Place) -> str:
        while len(other.extents) > is_row:
            other = other.bind(0, expressions.subscript(where, other.extents[0]))
        return other.address

    def is_alike(other: Place) -> bool:
        same_row = other.contiguous and other.extents[-1:] == place.extents[-1:]
        return (other.addressable and (same_row or not is_row) and other.storage == place.storage
                and other.pointer_type == place.pointer_type and other.holds == place.holds)

    def choice(where: Scope) -> str:
        first, second = (address(where, where.choose(is_alike) or place) for _ in range(2))
        return f"{condition(where, 0)} ? {first} : {second}"

    if not is_row and dice.chance(0.4):
        alike = replace(scope, places=tuple(filter(is_alike, scope.places)), accumulators=())
        target = functions.call(alike, place.pointer_type, lambda inner: f"return {choice(inner)};\n")
    else:
        target = choice(scope) if dice.chance(0.3) else address(scope, place)
    alias = replace(place.through(name + "[{}]" if is_row else f"(*{name})"), extents=place.extents[-1:] * is_row)
    return if_used(name, f"{place.pointer_type}{name} = {target};\n"), scope.adding(alias)


def declaration(scope: Scope) -> tuple[str, Scope]:
    rules: list[tuple[float, Callable[[Scope], tuple[str, Scope] | None]]] = [
        (5, local_variable), (1, local_counter), (2.5, local_pointer)]
    return scope.dice.produce(rules, scope)


def block(scope: Scope) -> str:
    text = ""
    for _ in range(scope.dice.choice([1, 2, 2, 3] if scope.depth < 2 else [1, 1, 2])):
        if scope.dice.chance(0.25 * scope.dice.taste(declaration)):
            declared, scope = declaration(scope)
            text += declared
        text += statement(scope)
    return text
