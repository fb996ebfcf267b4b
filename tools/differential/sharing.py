"""Narrows the scope of a loop's body so that its iterations are independent.

Each storage gets one role. It is only read; or each iteration owns a part of it; or it is an accumulator; or it is
a scalar that each iteration sets before it reads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from . import expressions
from .scope import Accumulator, Holds, Place, Scope, Subscript

Level = Sequence[Subscript]


@dataclass(frozen=True)
class Rules:
    """What a loop's directive allows. The defaults suit a loop that has none."""

    unordered: bool = False
    reductions: bool = True
    last_values: bool = True
    pragmas: tuple[str, ...] = ()  # Those that can protect an update.


@dataclass(frozen=True)
class Sharing:
    inner: Scope
    prologue: str  # Has to begin the body.
    last_values: list[Place]


def owned_parts(scope: Scope, aliases: list[Place], levels: Sequence[Level]) -> list[Place]:
    """Binds a subscript to each of the collapsed loops. Members of one element stay together; other aliases go."""
    dice = scope.dice
    parts = [place for place in aliases if place.writable and place.distinct]
    for level in levels:
        slots = [(place, dimension) for place in parts for dimension, extent in enumerate(place.extents)
                 if level and extent == level[0].extent]
        if not slots:
            return []
        chosen, dimension = dice.choice(slots)
        subscript, prefix = dice.recent(level).text, chosen.template.split("{}")[:dimension + 1]
        parts = [place.bind(dimension, subscript) for place in parts
                 if place.extents[:dimension + 1] == chosen.extents[:dimension + 1]
                 and place.template.split("{}")[:dimension + 1] == prefix]
    return parts


def accumulator_for(scope: Scope, place: Place, rules: Rules) -> Accumulator | None:
    dice, operators = scope.dice, expressions.operators_for(place, rules.unordered)
    pragma = ""
    if rules.unordered and not (place.variable and rules.reductions and dice.chance(0.8)):
        if not (rules.pragmas and place.addressable):
            return None
        pragma = dice.choice(rules.pragmas)
        if "atomic" in pragma:
            operators = [operator for operator in operators if operator in ("+", "*", "&", "|", "^")]
    return Accumulator(place, dice.choice(operators), rules.unordered, pragma) if operators else None


def survives(accumulator: Accumulator, rules: Rules) -> bool:
    """Whether an accumulator of an outer loop can be updated in this one too."""
    if not rules.unordered:
        return True
    if accumulator.pragma:
        return bool(rules.pragmas)
    return accumulator.unordered and rules.reductions and bool(accumulator.place.variable)


def share(scope: Scope, levels: Sequence[Level], rules: Rules) -> Sharing:
    dice = scope.dice
    read: list[Place] = []
    owned: list[Place] = []
    last_values: list[Place] = []
    accumulators = [each for each in scope.accumulators if survives(each, rules)]
    for storage in scope.storages():
        aliases = [place for place in scope.places if place.storage == storage]
        place = dice.choice(aliases)
        is_scalar = place.writable and place.variable.isidentifier() and place.holds != Holds.NAN
        if dice.chance(0.65) and (parts := owned_parts(scope, aliases, levels)):
            owned += parts
        elif is_scalar and rules.last_values and dice.chance(0.2):
            last_values.append(place)
        elif (place.writable and dice.chance(0.1 if "n" in place.extents else 0.45)
              and (accumulator := accumulator_for(scope, place, rules))):
            accumulators.append(accumulator)
        else:
            read += [replace(alias, writable=False) for alias in aliases]
            continue
        if not rules.unordered and dice.chance(0.3):
            read += [replace(alias, writable=False) for alias in aliases if alias != place]
    inner = replace(scope, places=(*read, *owned), accumulators=tuple(accumulators))
    prologue = "".join(expressions.assignment(inner, place) for place in last_values)
    return Sharing(inner.adding(*last_values), prologue, last_values)
