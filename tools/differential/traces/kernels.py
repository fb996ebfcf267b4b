"""The kernels of a trace. None reads, away from its own cell, what another of its iterations may write."""

from collections.abc import Sequence
from dataclasses import replace

from ..tree import optional
from .cells import Cells, Value, plus
from .launches import Kernel, Loop
from .world import FLOATING, Family, Field, World

FAULT_MARK = "// This goes out of bounds."


def kernel_of(cells: Cells, body: str) -> Kernel:
    loops, start = cells.loops()
    return Kernel(loops, start + body)


def assignment(cells: Cells, target: Field, values: Sequence[Value]) -> str:
    """It may go through a private array, and may be conditional."""
    world, place = cells.world, target.at(cells.own)
    lines = ""
    if world.chance(0.08):
        count = len(values)
        lines = (f"unsigned own[{count}] = {{{', '.join(value.whole() for value in values)}}}, sum = 0;\n"
                 f"for (int q = 0; q < {count}; q++) sum += table[q & 7] * own[{count - 1} - q];\n")
        values = [Value("sum"), Value(f"own[{world.pick('0', f'sum % {count}')}]")]
    value = cells.sum(values, target.type).stored_as(target.type)
    if world.chance(0.18):
        counter = world.pick(*cells.own)
        test = world.pick(f"{values[-1].whole()} % 3 != 0", f"{cells.here(target).whole()} & 2", f"{counter} % 3 != 1",
                          f"{counter} > {world.random.randint(0, 9)}", "t % 4 != 2", f"{cells.own[0]} <= {cells.own[-1]}")
        store = world.pick(f"if ({test}) {place} = {value};", f"if ({test}) {place} = {value};\nelse {place} = 9;",
                           f"{place} = {test} ? {value} : {place};")
    elif target.type not in FLOATING and world.chance(0.1):
        store = f"{place} {world.pick('+=', '^=')} {value};"
    else:
        store = f"{place} = {value};"
    return f"{{\n{lines}{store}\n}}" if lines else store


def compute(world: World, target: Field, source: Field, is_stencil: bool, *also: Field, extra: Value | None = None) -> Kernel:
    """The fields in `also` are read at the cell itself."""
    second = world.other_field(target, source) if world.chance(0.12) else None
    far = world.other_field(target, second or target) if is_stencil and world.chance(0.2) else None
    cells = Cells(world, [target, source, *also, *filter(None, (second, far))])
    values = [cells.neighbour(source) for _ in range(world.random.randint(1, 2 + 2 * len(world.axes)) * is_stencil)]
    values += [cells.here(source)] * (not values or world.chance(0.6)) + [cells.here(field) for field in also]
    values += [cells.neighbour(far)] if far else []
    values += [cells.here(target)] * world.chance(0.12) + [cells.extra()] * world.chance(0.5) + ([extra] if extra else [])
    body = assignment(cells, target, values)
    if second:
        body += optional("\n" + assignment(cells, second, [cells.here(world.pick(target, second)), values[0]]))
    return kernel_of(cells, body)


def copy(world: World, target: Field, source: Field) -> Kernel:
    """Of whole structs, where it can."""
    cells = Cells(world, [target, source])
    if target.family is source.family and target.array != source.array and world.chance(0.6):
        return kernel_of(cells, f"{target.cell(cells.own)} = {source.cell(cells.own)};")
    return kernel_of(cells, f"{target.at(cells.own)} = {cells.here(source).stored_as(target.type)};")


def aliased(world: World, family: Family) -> Kernel:
    """It writes through a pointer that is, always or mostly, one that it reads through."""
    x, y = (world.pick(*world.fields_of(family, array)) for array in (family.arrays[0], family.arrays[-1]))
    cells = Cells(world, [x])
    kernel = kernel_of(cells, assignment(cells, replace(x, array="z"), [cells.here(x), cells.here(y), cells.extra()]))
    kernel.alias = family, world.pick(x.array, f"t % 5 == 4 ? {y.array} : {x.array}")
    return kernel


def red_black(world: World, field: Field, colour: int) -> Kernel:
    cells = Cells(world, [field], needs_counters=True)
    values = [cells.here(field), cells.extra()]
    for along in range(len(world.axes)):
        for by in (-1, 1):
            cells.shifts.append(shift := tuple(by * (k == along) for k in range(len(world.axes))))
            values.append(Value(field.at(list(map(plus, cells.own, shift))), field.type))
    store = f"{field.at(cells.own)} = {cells.sum(values, field.type).stored_as(field.type)};"
    if world.chance(0.9):
        return kernel_of(cells, f"if (({' + '.join(cells.own)}) % 2 == {colour}) {store}")
    outer = [Loop(axis.counter, "1", f"{axis.size} - 1") for axis in world.axes[:-1]]
    first = " + ".join([*cells.own[:-1], str(colour)])
    return Kernel([*outer, Loop("h", "0", "@ni / 2")], f"int i = 1 + 2 * h + ({first}) % 2;\nif (i < @ni - 1) {store}")


def edges(world: World, field: Field) -> list[Kernel]:
    """Sets the ends of some axes: to given values, from their neighbours, or from the opposite ends."""
    kernels = []
    style = world.pick("given", "near", "near", "opposite", "other")
    source = world.other_field(field) if style == "other" else field
    for axis in world.random.sample(world.axes, world.random.randint(1, len(world.axes))):
        margin = world.pick(0, 0, 1)
        loops = [Loop(each.counter, str(margin), plus(each.size, -margin)) for each in world.axes if each is not axis]

        def at(index: str) -> list[str]:
            return [index if each is axis else each.counter for each in world.axes]

        ends, inner = ("0", f"{axis.size} - 1"), ("1", f"{axis.size} - 2")
        stores = []
        for end, start in zip(ends, ends if style == "other" else inner[::-1] if style == "opposite" else inner):
            given = Value(f"(t + {loops[0].counter if loops else 3})", "int")
            value = given if style == "given" else Value(source.at(at(start)), source.type)
            stores.append(f"{field.at(at(end))} = {value.stored_as(field.type)};")
        loops = loops or [Loop("e", "0", "1")] * world.chance(0.7)
        kernels += [Kernel(loops, body) for body in world.pick(["\n".join(stores)], ["\n".join(stores)], stores, stores[:1], stores[1:])]
    return kernels


def reduction(world: World, source: Field, results: Sequence[str]) -> Kernel:
    """`real` is a double, and the other results are unsigned. It may store to a field too."""
    target = world.other_field(source)
    cells = Cells(world, [source, target])
    lines, operators = [], {}
    if world.chance(0.5):
        lines.append(optional(assignment(cells, target, [cells.neighbour(source), cells.here(source)])))
    for result in results:
        values = [cells.here(source), world.pick(cells.here(target), cells.neighbour(source), cells.extra())]
        value = cells.sum(values, "double").text if result == "real" else f"(unsigned){cells.sum(values, 'unsigned').text}"
        operator = operators[result] = world.pick("+", "+", "max", "min") if result != "kept" else "+"
        if operator == "+":
            lines.append(f"{result} += {value};")
        elif result == "real":
            lines.append(f"real = f{operator}(real, {value});")
        else:
            lines.append(f"if ({value} {'>' if operator == 'max' else '<'} {result}) {result} = {value};")
    if len(results) == 1 and world.chance(0.15):
        lines[-1] = f"if ({cells.here(source).whole()} % 4 != 0) {lines[-1]}"
    return replace(kernel_of(cells, "\n".join(lines)), reductions=operators)


def obstacle(world: World, target: Field, source: Field) -> Kernel:
    """One that should not be fused: it has an indirect index or an atomic, is serial, or has a recurrence."""
    cells = Cells(world, [target, source], needs_counters=True)
    outer, here = cells.own[:-1], cells.here(source)
    scattered = [*outer, f"(unsigned){here.whole()} % @ni"]
    corner = ["1"] * len(world.axes)
    style = world.pick("gather", "atomic", "serial", "recurrence")
    if style == "atomic" and target.type in ("unsigned", "unsigned long"):
        return kernel_of(cells, f"#pragma {'omp' if world.is_openmp else 'acc'} atomic\n{target.at(scattered)} += {here.whole()};")
    if style == "serial":
        return Kernel([], f"{target.at(corner)} = {Value(source.at(corner), source.type).stored_as(target.type)};")
    if style == "recurrence":
        value = cells.sum([Value(target.at([*outer, "i - 1"]), target.type), here], target.type)
        return Kernel([Loop(axis.counter, "0", axis.size) for axis in world.axes[:-1]],
                      f"for (int i = 1; i < {'@ni' if outer else '3'}; i++) {target.at(cells.own)} = {value.stored_as(target.type)};")
    return kernel_of(cells, assignment(cells, target, [Value(source.at(scattered), source.type)]))


def faulting(world: World, target: Field, source: Field) -> Kernel:
    """It is valid while `stray` is 0."""
    loops = [Loop(axis.counter, "0", axis.size) for axis in world.axes]
    own = [axis.counter for axis in world.axes]
    read = list(own)
    if world.chance(0.5):
        loops[0] = replace(loops[0], high=f"{loops[0].high} + stray")
    else:
        read[0] += world.pick(" + stray", " - stray")
    return Kernel(loops, f"{target.at(own)} = {Value(source.at(read), source.type).stored_as(target.type)}; {FAULT_MARK}")
