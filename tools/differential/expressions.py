"""The grammar of expressions. None has a side effect, so the order of evaluation does not matter."""

from collections.abc import Callable
from dataclasses import replace

from . import functions, values
from .scope import ADDEND, ADDITIONS, ENDS_OF_N, Accumulator, Holds, Place, Scope, Subscript
from .tree import fixed, optional
from .values import BOOL, COMMON_TYPES, DOUBLE, FLOAT, INT, SMALL, UCHAR, UINT, Value

DEEPEST_CALL = 4


def subscript(scope: Scope, extent: str) -> str:
    dice, known = scope.dice, scope.subscripts_of(extent)
    if known and not dice.chance(0.1 * dice.taste(subscript)):
        return dice.recent(known)
    if extent.isdigit() and dice.chance(0.3):
        return str(dice.randrange(int(extent)))
    source = values.integer(load(scope) or counter(scope) if dice.chance(0.5) else counter(scope))
    if extent == "256":
        return f"(unsigned char)({source.operand}{dice.maybe(0.7 * source.within(-9999, 9999), ' + 200')})"
    return f"{'(unsigned)' * (source.low < 0)}{source.operand} % {extent}"


def element(scope: Scope, place: Place) -> Place:
    while place.extents:
        place = place.bind(0, subscript(scope, place.extents[0]))
    return place


def literal(scope: Scope) -> Value:
    dice = scope.dice
    small, large = values.constant(dice.randint(-3, 9)), values.constant(dice.randint(0, 200), dice.choice([UINT, INT]))
    return dice.choice([*[small] * 4, large, Value("0.5", DOUBLE, 0, 1, 1), Value("1.25f", FLOAT, 1, 2, 2)])


def counter(scope: Scope) -> Value:
    return scope.dice.recent(scope.counters)


def load(scope: Scope) -> Value | None:
    place = scope.choose()
    return element(scope, place).value if place else None


def byte(scope: Scope) -> Value:
    place = scope.choose(lambda place: place.addressable and not place.type.floating)
    whole = element(scope, place).value if place and scope.dice.chance(0.8) else counter(scope)
    position = scope.dice.randrange(2 if whole.type.bits > 8 else 1)
    return Value(f"((const unsigned char *)&{whole.text})[{position}]", UCHAR, 0, UCHAR.high)


def guard(scope: Scope) -> tuple[str, Scope]:
    """A test, and the scope where it holds, which has a subscript that is out of bounds elsewhere."""
    dice = scope.dice
    indices = [each for each in scope.subscripts if each.text.isidentifier()]
    if not indices:
        return "n > 0", scope.adding(*ENDS_OF_N)
    index = dice.recent(indices)
    i, extent, other = index.text, index.extent, dice.choice(["n", "m", "8"])
    k = dice.choice([each.text for each in scope.counters if each.high <= 2 * SMALL])
    test, safe = dice.choice([
        (f"{i} > 0", Subscript(f"{i} - 1", extent)), (f"{i} != 0", Subscript(f"{i} - 1", extent)),
        (f"{i} + 1 < {extent}", Subscript(f"{i} + 1", extent)), (f"{k} <= {i}", Subscript(f"{i} - {k}", extent)),
        (f"{i} + {k} < {extent}", Subscript(f"{i} + {k}", extent)), (f"2 * {i} < {extent}", Subscript(f"2 * {i}", extent)),
        (f"{i} < {other}", Subscript(i, other))])
    return test, scope.adding(safe, safe)


def condition(scope: Scope, size: int = 1) -> str:
    dice = scope.dice
    kind = dice.randrange(10 if size else 7)
    if kind < 4:
        left, comparison = expression(scope, size), dice.choice(["<", ">", "<=", ">=", "!="])
        return f"{left.operand} {comparison} {expression(scope, 0).operand}"
    if kind < 6:
        return f"{values.remainder(expression(scope, 0), dice.choice([2, 3, 7])).text} == {dice.randrange(2)}"
    if kind == 6:
        return f"{counter(scope).text} == {dice.choice(['0', '1', '5', 'n - 1', 'n / 2'])}"
    if kind == 7:
        return f"({condition(scope, 0)} {dice.choice(['&&', '||'])} {condition(scope, 0)})"
    test, guarded = guard(scope)
    return f"({dice.choice([f'{test} &&', f'!({test}) ||'])} {condition(guarded, 0)})"


def pure_call(scope: Scope) -> Value | None:
    if scope.depth >= DEEPEST_CALL:
        return None
    type = scope.dice.choice([INT, DOUBLE])

    def body(inner: Scope) -> str:
        early, late = (values.narrowed(expression(inner, 1)).text for _ in range(2))
        return optional(f"if ({condition(inner)}) return {early};\n") + f"return {late};\n"

    text = functions.call(replace(scope.writing_only([]), accumulators=()), type.name, body)
    return Value(text, type, -SMALL - 1, SMALL, values.STORED_FRACTION * type.floating)


def operation(scope: Scope, size: int) -> Value:
    dice = scope.dice

    def operand(where: Scope = scope) -> Value:
        return expression(where, dice.randrange(size))

    def guarded(_: Scope) -> Value:
        test, inner = guard(scope)
        return values.either(test + " ? {0} : {1}", operand(inner), operand())

    def quotient(_: Scope) -> Value:
        dividend, divisor = (values.cast(values.narrowed(operand()), INT).operand for _ in range(2))
        return Value(f"{fixed(divisor)} ? {dividend} / {fixed(divisor)} : 0", INT, -SMALL - 1, SMALL + 1, compound=True)

    def extreme(_: Scope) -> Value:
        first, second = (values.cast(operand(), DOUBLE) for _ in range(2))
        return replace(values.either(dice.choice(["fmax", "fmin"]) + "({0}, {1})", first, second), compound=False)

    rules: list[tuple[float, Callable[[Scope], Value | None]]] = [
        (10, lambda _: values.arithmetic(operand(), dice.choice("++-*"), operand())),
        (2, lambda _: values.bitwise(operand(), dice.choice("&|^"), operand())),
        (1, lambda _: values.scaled_down(operand(), dice.choice(["/", ">>"]), dice.choice([2, 4]))),
        (1, lambda _: values.cast(operand(), dice.choice(COMMON_TYPES))),
        (1, lambda _: values.either(condition(scope, 0) + " ? {0} : {1}", operand(), operand())),
        (0.5, lambda _: Value(condition(scope), INT, 0, 1, compound=True)),
        (2, guarded), (0.5, quotient), (0.5, extreme), (1, pure_call)]
    result = dice.produce(rules, scope)
    simplest = values.constant(min(max(result.low, 1), result.high), result.type)
    return replace(result, text=optional(result.text, simplest.operand))


def expression(scope: Scope, size: int = 2) -> Value:
    if size and scope.dice.chance(0.25 + min(scope.dice.taste(operation), 1) / 2):
        return operation(scope, size)
    rules: list[tuple[float, Callable[[Scope], Value | None]]] = [(30, load), (4, counter), (3, literal), (0.4, byte)]
    return scope.dice.produce(rules, scope)


def storable(place: Place, value: Value) -> Value:
    if place.type.wraps:
        return values.integer(value)
    return values.narrowed(value)


def assignment(scope: Scope, target: Place) -> str:
    return f"{target.template} = {storable(target, expression(scope)).text};\n"


def operators_for(place: Place, unordered: bool) -> list[str]:
    """The updates that keep a place within its range, and that commute if they have to."""
    if place.holds == Holds.NAN:
        return [] if unordered else ["max", "min"]
    if place.type == BOOL:
        return ["&&", "||"]
    operators = ["max", "min"] if unordered else ["max", "min", "max", "min", "=", "=", "&&", "||"]
    if place.type.wraps or place.holds == Holds.SUMS:
        operators += ["+"] * 8
    if place.type.wraps or (place.holds == Holds.SMALL and not place.type.floating):
        operators += ["&", "|", "^"]
    return operators + ["*"] * (place.type.wraps and place.type.bits >= 32)


def extremum(scope: Scope, accumulator: Accumulator, target: Place) -> str:
    dice, best = scope.dice, target.template
    source = scope.choose(lambda place: bool(place.extents), nan=True) if target.holds == Holds.NAN else None
    value = element(scope, source).value if source else storable(target, expression(scope, 1))
    new = fixed((values.cast(value, target.type) if accumulator.unordered else value).operand)
    beats = (">" if accumulator.operator == "max" else "<") + dice.maybe(0.2, "=")
    forms = [f"if ({new} {beats} {best}) {best} = {new};\n"]
    if target.type.floating or not accumulator.unordered:
        forms += [f"{best} = {new} {beats} {best} ? {new} : {best};\n", f"{best} = {best} {beats} {new} ? {best} : {new};\n"]
    if target.type.floating:
        forms.append(f"{best} = f{accumulator.operator}({best}, {new});\n")
    where = [each.place for each in scope.accumulators if each.operator == "=" and not each.place.extents]
    if where and not accumulator.unordered:
        position = storable(where[0], counter(scope)).text
        forms.append(f"if ({new} {beats} {best}) {best} = {new}, {where[0].template} = {position};\n")
    return dice.choice(forms)


def update(scope: Scope, accumulator: Accumulator) -> str | None:
    """The statement that applies an accumulator's operator once, unless a sum could grow too large."""
    dice, operator, target = scope.dice, accumulator.operator, element(scope, accumulator.place)
    name = target.template
    if operator == "=":
        return f"if ({condition(scope)}) {assignment(scope, target)}"
    if operator in ("max", "min"):
        return accumulator.pragma + extremum(scope, accumulator, target)
    if operator in ("&&", "||"):
        return f"{accumulator.pragma}{name} = {name} {operator} ({condition(scope)});\n"
    grows = operator == "+" and not target.type.wraps
    if grows:
        if scope.region.additions + scope.runs > ADDITIONS:
            return None
        scope.region.additions += scope.runs
    value = values.narrowed(expression(scope), ADDEND if grows else SMALL)
    # Fractions that are added to an integer are cut off one by one, which only a loop that keeps its order may do.
    if not target.type.floating and (accumulator.unordered or not grows):
        value = values.integer(value)
    if operator == "*":
        value = values.bitwise(value, "|", values.constant(1))
    forms = [f"{name} {operator}= {value.text}"] * 3 + [f"{name} = {name} {operator} {value.operand}"]
    if operator == "+":
        forms += [f"{name} -= {value.text}", f"{name}++"]
    return f"{accumulator.pragma}{dice.choice(forms)};\n"
