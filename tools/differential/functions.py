"""Moves code into a function of its own, which gets pointers to what its caller may use."""

from dataclasses import replace

from .scope import Body, Place, Scope
from .tree import if_used, names_in


def call(scope: Scope, result: str, body: Body, pragma: str = "", context: str = "plain") -> str:
    """Defines a function for one call, and gives that call. Counters keep their names, so subscripts stay valid."""
    dice = scope.dice
    parameters = {counter.text: (f"{counter.type.name} {counter.text}", counter.text)
                  for counter in scope.counters if counter.text != "n"}

    def passed(place: Place) -> Place:
        while place.extents and not (place.is_vector and dice.chance(0.8)):
            place = place.bind(0, dice.recent(scope.subscripts_of(place.extents[0]) or ["0"]))
        name = dice.name("p")
        parameters[name] = (place.pointer_type + name, place.address)
        return place.through(name + "[{}]" if place.extents else f"(*{name})")

    def can_pass(place: Place) -> bool:
        return place.addressable and scope.reaches(place)

    candidates = list(filter(can_pass, scope.places))
    places = [passed(place) for place in dice.choices(candidates, k=3)] if candidates else []
    # Under OpenMP a global may have a private copy, or none on the device, and a callee would not see the caller's.
    sees_globals = not scope.context.startswith("omp")
    places += [replace(place, variable="") for place in scope.places if place.is_global and sees_globals]
    accumulators = [replace(each, place=passed(each.place)) for each in scope.accumulators if can_pass(each.place)]
    text = body(replace(scope.deeper(), places=tuple(places), accumulators=tuple(accumulators), jumps=(),
                        context=context if sees_globals else "omp callee"))

    name, used = dice.name("f"), names_in(text)
    declarations, arguments = ("".join(if_used(key, f", {pair[side]}") for key, pair in parameters.items() if key in used)
                               for side in (0, 1))
    scope.region.definitions.append(if_used(name, f"{pragma}static {result} {name}(int n{declarations}) {{\n{text}}}\n"))
    return f"{name}(n{arguments})"
