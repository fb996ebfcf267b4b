"""Loops with a directive that lets their iterations run at once, and teams of threads."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from . import expressions, loops
from .scope import Body, Dice, Place, Scope, Storage
from .sharing import Rules, share
from .tree import if_used, optional
from .values import COMMON_TYPES, INT


@dataclass(frozen=True)
class LoopForm:
    directive: str
    inner: str  # The context of its body.
    has_scratch: bool = False  # Whether an iteration may write a firstprivate variable.

    def has(self, *words: str) -> bool:
        return any(word in self.directive.split() for word in words)

    def rules(self) -> Rules:
        if self.has("acc"):
            return Rules(True, last_values=False, pragmas=("#pragma acc atomic\n", "#pragma acc atomic update\n"))
        pragmas = ["#pragma omp atomic\n", *["#pragma omp critical\n"] * (self.inner == "omp thread")]
        alone = self.directive.startswith("omp distribute")
        return Rules(True, reductions=not alone, last_values=not (alone or self.has("loop")),
                     pragmas=() if self.has("simd", "loop") else tuple(pragmas))


# The loops that each context may hold. A context that is not listed holds none.
LOOP_FORMS = {
    "acc host": [*[LoopForm("acc parallel loop", "acc unlevelled")] * 4,
                 LoopForm("acc parallel loop gang", "acc gang", True),
                 LoopForm("acc parallel loop gang", "acc gang"), LoopForm("acc parallel loop gang worker", "acc worker"),
                 LoopForm("acc parallel loop gang vector", "acc vector"), LoopForm("acc serial loop", "acc unlevelled"),
                 LoopForm("acc kernels loop independent", "acc unlevelled")],
    "acc kernels": [LoopForm("acc loop independent", "acc unlevelled"), LoopForm("acc loop independent gang", "acc gang"),
                    LoopForm("acc loop independent gang vector", "acc vector")],
    "acc gangs": [LoopForm("acc loop gang", "acc gang"), LoopForm("acc loop gang vector", "acc vector")],
    "acc unlevelled": [LoopForm("acc loop", "acc vector"), LoopForm("acc loop vector", "acc vector")],
    "acc gang": [LoopForm("acc loop worker", "acc worker"), LoopForm("acc loop vector", "acc vector"),
                 LoopForm("acc loop worker vector", "acc vector"), LoopForm("acc loop", "acc vector")],
    "acc worker": [LoopForm("acc loop vector", "acc vector")],
    "omp host": [*[LoopForm("omp parallel for", "omp thread", True)] * 3, LoopForm("omp parallel for simd", "omp lane"),
                 LoopForm("omp parallel loop", "omp lane"), LoopForm("omp simd", "omp lane")],
    "omp host team": [LoopForm("omp for", "omp thread"), LoopForm("omp for simd", "omp lane")],
    "omp thread": [LoopForm("omp simd", "omp lane")],
    "omp offload": [*[LoopForm("omp target teams distribute parallel for", "omp device thread", True)] * 2,
                    *[LoopForm("omp target teams distribute", "omp target")] * 2,
                    LoopForm("omp target teams distribute parallel for simd", "omp lane"),
                    LoopForm("omp target teams loop", "omp lane"),
                    LoopForm("omp target parallel for", "omp device thread", True)],
    "omp teams": [LoopForm("omp distribute", "omp target"), LoopForm("omp distribute parallel for", "omp device thread")],
    "omp target": [*[LoopForm("omp parallel for", "omp device thread")] * 2, LoopForm("omp parallel for simd", "omp lane"),
                   LoopForm("omp simd", "omp lane")],
    "omp target team": [LoopForm("omp for", "omp device thread")],
    "omp device thread": [LoopForm("omp simd", "omp lane")],
}

# Gives the data clauses of a construct from its directive, the storages that it writes, and those that it reduces.
DataClauses = Callable[[str, set[Storage], set[Storage]], str]


def size_clauses(dice: Dice, directive: str) -> str:
    """Clauses that change how the work is shared out, and not its result."""
    clauses = []
    if directive.startswith(("acc parallel", "acc kernels")):
        clauses += [f"num_gangs({dice.choice([1, 2, 3, 7])})"] * ("num_gangs" not in directive)
        clauses += [f"num_workers({dice.choice([2, 4])})", f"vector_length({dice.choice([32, 64, 128])})"]
    if "teams" in directive:
        clauses += [f"num_teams({dice.choice([1, 2, 5])})", f"thread_limit({dice.choice([1, 32, 64])})"]
    if "distribute" in directive:
        clauses.append(f"dist_schedule(static{dice.maybe(0.5, ', 16')})")
    if directive.startswith("omp") and "parallel" in directive:
        clauses.append(f"num_threads({dice.randint(1, 4)})")
    if "for" in directive.split():
        clauses.append(f"schedule({dice.choice(['static', 'static, 3', 'dynamic', 'dynamic, 16', 'guided'])})")
    if "simd" in directive:
        clauses.append("simdlen(4)")
    return "".join(dice.maybe(0.15, optional(f" {clause}")) for clause in clauses)


def private_variable(scope: Scope, form: LoopForm) -> tuple[str, str, str, list[Place]]:
    """A new variable for a loop: its declaration, its clause, what sets it in each iteration, and its places."""
    dice, name = scope.dice, scope.dice.name("w")
    place, clause = Place(name, dice.choice(COMMON_TYPES), Storage(name)), "private"
    if form.has_scratch and dice.chance(0.5):
        places = [place.through(f"{name}.set"), Place(f"{name}.kept", INT, Storage(f"{name}.kept"), writable=False)]
        declaration, clause = f"struct {{ {place.type.name} set; int kept; }} {name} = {{0, lag + 2}};\n", "firstprivate"
        setting = expressions.assignment(scope, places[0])
    elif dice.chance(0.4):
        places = [replace(place, template=name + "[{}]", extents=("2",))]
        declaration = f"{place.type.name} {name}[2];\n"
        setting = "".join(expressions.assignment(scope, places[0].bind(0, position)) for position in "01")
    else:
        places, declaration = [replace(place, variable=name)], f"{place.type.name} {name};\n"
        setting = expressions.assignment(scope, place)
    return if_used(name, declaration), if_used(name, f" {clause}({name})"), if_used(name, setting), places


def parallel_loop(scope: Scope, body: Body, data_clauses: DataClauses | None = None, last_clause: str = "") -> str | None:
    dice, extent = scope.dice, loops.choose_extent(scope)
    if scope.context not in LOOP_FORMS or not extent:
        return None
    form, nest = dice.choice(LOOP_FORMS[scope.context]), [loops.counted(scope, extent)]
    clauses = size_clauses(dice, form.directive) + last_clause
    shapes = [place.extents for place in scope.places if len(place.extents) == 2 and extent in place.extents]
    second = [shape[1 - shape.index(extent)] for shape in shapes]
    if second and nest[0].inner.affords(scope.region.largest(second[0])) and second[0] != extent and dice.chance(0.35):
        nest.append(loops.counted(nest[0].inner, second[0], rectangular=True))
        clauses += " tile(4, 2)" if form.directive == "acc parallel loop" and dice.chance(0.3) else " collapse(2)"

    innermost = replace(nest[-1].inner, context=form.inner, jumps=("continue;",))
    sharing = share(innermost, [loop.own for loop in nest], form.rules())
    inner, prologue, before = sharing.inner, sharing.prologue, ""
    reductions = [each for each in inner.accumulators if not each.pragma]
    clauses += "".join(if_used(each.place.storage.name, f" reduction({each.operator}:{each.place.variable})")
                       for each in reductions)
    clauses += "".join(f" lastprivate({place.variable})" for place in sharing.last_values)
    if data_clauses:
        written = {place.storage for place in inner.places if place.writable}
        written |= {each.place.storage for each in inner.accumulators}
        clauses += data_clauses(form.directive, written, {each.place.storage for each in reductions})
    if dice.chance(0.3):
        before, clause, setting, places = private_variable(inner, form)
        inner, clauses, prologue = inner.adding(*places), clauses + clause, prologue + setting

    heads, tails = "".join(loop.head for loop in nest), "".join(loop.tail for loop in nest)
    text = f"#pragma {form.directive}{clauses}\n{heads}{prologue}{body(inner)}{tails}"
    if sharing.last_values:  # OpenMP does not say what a loop of no iterations leaves in them.
        text = f"if ({' && '.join(loop.is_entered for loop in nest)}) {{\n{text}}}\n"
    return before + text


def team(scope: Scope, body: Body) -> str | None:
    """An OpenMP `parallel` block. A barrier ends each of its parts, so each may use what the earlier ones wrote."""
    if scope.context not in ("omp host", "omp target"):
        return None
    dice, parts = scope.dice, ""
    shared = replace(scope.deeper(), context=scope.context + " team", accumulators=(), jumps=())
    alone = replace(shared, context=LOOP_FORMS[shared.context][0].inner)
    for remaining in reversed(range(dice.randint(1, 3))):
        nowait = dice.maybe(0.5 * (not remaining), " nowait")
        loop = parallel_loop(shared, body, last_clause=nowait) if dice.chance(0.7) else None
        directive, barrier = dice.choice([("single", ""), ("master", "#pragma omp barrier\n")])
        parts += optional(loop or f"#pragma omp {directive}\n{{\n{body(alone)}}}\n{barrier}")
    return f"#pragma omp parallel{size_clauses(dice, 'omp parallel')}\n{{\n{parts}}}\n"
