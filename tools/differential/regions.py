"""Compute constructs and their data, and the program around them.

A region is a function with variables of its own, which `main` launches several times with other sizes and overlaps.
Its checksum is one line of the output. The clauses are right whether or not the device shares the host's memory.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from . import directives, statements, tree
from .data import Data
from .scope import ENDS_OF_N, Dice, Region, Scope, Storage
from .tree import if_used, optional
from .values import INT, Value

PRELUDE = """#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static unsigned long checksum;
static void mix(unsigned long x) { checksum = (checksum ^ x) * 1099511628211u + (checksum >> 40) + 1; }
""" + if_used("mix_real", "static void mix_real(double x) { mix(x != x ? -99 : (long)(fmax(fmin(x, 1e9), -1e9) * 4)); }\n")

OPENMP_SPELLINGS = {"copy": "map(tofrom: ", "copyin": "map(to: ", "copyout": "map(from: ", "delete": "map(release: ",
                    "present": "map(alloc: ", "self": "from(", "device": "to("}


@dataclass(frozen=True)
class Host:
    """The host's code between constructs."""

    scope: Scope
    openmp: bool
    present: tuple[Storage, ...] = ()  # In a data region, those that only the device has the current values of.
    queued: bool = False  # Whether each construct is asynchronous, and waited for at once.

    def clause(self, kind: str, storage: Storage, holder_kind: str = "copyin") -> str:
        def spelled(kind: str, item: str) -> str:
            return f" {OPENMP_SPELLINGS[kind] if self.openmp else kind + '('}{item})" if kind and item else ""

        return if_used(storage.name, spelled(holder_kind, storage.holder) + spelled(kind, storage.section))

    def device_scope(self, context: str) -> Scope:
        """OpenMP cannot map rows behind pointers."""
        hidden = [storage for storage in self.scope.storages() if storage.has_rows and self.openmp]
        return replace(self.scope.without(hidden), context=context)

    def data_clauses(self, directive: str, written: set[Storage], reduced: set[Storage]) -> str:
        dice, scope, text = self.scope.dice, self.device_scope(""), ""
        explicit = self.openmp or dice.chance(0.4)
        for storage in scope.storages():
            is_aliased = sum(place.storage == storage for place in scope.places) > 1
            # With no clause a scalar is firstprivate, unless it is reduced or the construct is `kernels`.
            is_lost = storage in written and storage not in reduced and "kernels" not in directive
            if storage in self.present:
                if storage.scalar or explicit:
                    text += self.clause(dice.choice(["present", "copy"]), storage)
            elif (is_lost or is_aliased and explicit) if storage.scalar else explicit:
                text += self.clause("copy" if storage in written else "copyin", storage)
        if not self.present and dice.chance(0.08):
            text += optional(f" if({'target: ' * self.openmp}n > 5)")
        return text + optional(" async(1)") * self.queued

    def construct(self, directive: str, written: Sequence[Storage], body: str) -> str:
        clauses = directives.size_clauses(self.scope.dice, directive) + self.data_clauses(directive, set(written), set())
        return f"#pragma {directive}{clauses}\n{{\n{body}}}\n"

    def sequential_block(self, directive: str, context: str) -> str:
        """A construct whose code runs once, in order."""
        dice, scope = self.scope.dice, self.device_scope(context)
        written = [storage for storage in scope.storages() if dice.chance(0.85)]
        scope = scope.writing_only(written)
        if context == "acc gang":  # There a reduction into a shared variable need not be complete before the construct ends.
            scope = replace(scope, places=tuple(replace(place, variable="") for place in scope.places))
        body = statements.sequential_loop(scope) if dice.chance(0.35) else None
        return self.construct(directive, written, body or statements.block(scope))

    def redundant_block(self, directive: str, context: str) -> str:
        """A construct whose code every gang runs. No barrier parts its loops, so none uses what another writes."""
        dice, scope = self.scope.dice, self.device_scope(context)
        writers = {storage: dice.randrange(3) for storage in scope.storages()}
        written = [storage for storage, writer in writers.items() if writer]
        body, common = statements.local_variable(scope.without(written))
        scope = scope.adding(common.places[-1])
        for loop in (1, 2):
            own = [storage for storage in written if writers[storage] == loop]
            inner = scope.without(set(written) - set(own)).writing_only(own)
            body += optional(directives.parallel_loop(inner, statements.block) or "")
        return self.construct(directive, written, body)

    def combined_loop(self, context: str) -> str | None:
        return directives.parallel_loop(self.device_scope(context), statements.block, self.data_clauses)

    def host_code(self, context: str) -> str:
        """In a data region, it fetches what it uses, and sends it back."""
        fetched = [storage for storage in self.present if self.scope.dice.chance(0.7)]
        scope = replace(self.scope.without(set(self.present) - set(fetched)), context=context)
        directive = "#pragma omp target update" if self.openmp else "#pragma acc update"
        before, after = ("".join(if_used(each.name, f"{directive}{self.clause(kind, each, '')}\n") for each in fetched)
                         for kind in ("self", "device"))
        return f"{before}{{\n{statements.block(scope)}}}\n{after}"

    def step(self) -> str:
        kinds: list[tuple[int, Callable[[], str | None]]] = [
            (4, lambda: self.combined_loop("omp offload")),
            (2, lambda: self.sequential_block("omp target", "omp target")),
            (1, lambda: self.redundant_block("omp target teams", "omp teams")),
            (4, lambda: self.host_code("omp host")),
        ] if self.openmp else [
            (12, lambda: self.sequential_block("acc kernels", "acc kernels")),
            (5, lambda: self.combined_loop("acc host")),
            (1, lambda: self.sequential_block("acc serial", "acc gang")),
            (1, lambda: self.sequential_block("acc parallel num_gangs(1)", "acc gang")),
            (1, lambda: self.redundant_block("acc parallel", "acc gangs")),
            (2, lambda: self.host_code("plain")),
        ]
        [(_, kind)] = self.scope.dice.choices(kinds, [weight for weight, _ in kinds])
        return optional((kind() or "") + "#pragma acc wait(1)\n" * self.queued)

    def steps(self, twins: Sequence[Storage]) -> str:
        """Some steps, at times in a loop that swaps two arrays."""
        dice = self.scope.dice
        repeated = dice.chance(0.2) and self.scope.region.largest("n") < 1000
        name = dice.name("step")
        host = replace(self, scope=replace(self.scope, runs=3).adding(Value(name, INT, 0, 2))) if repeated else self
        text = "".join(host.step() for _ in range(dice.choice([1, 2, 2] if self.present else [1, 1, 1, 2])))
        if not repeated:
            return text
        first, second = (storage.name for storage in twins)
        swap = optional(f"void *held = {first};\n{first} = {second};\n{second} = held;\n")
        return f"for (int {name} = 0; {name} < {optional('3', '1')}; {name}++) {{\n{text}{swap}}}\n"

    def data_region(self, twins: Sequence[Storage]) -> str:
        dice = self.scope.dice
        present = [storage for storage in self.device_scope("").storages()
                   if storage in twins or storage.section and dice.chance(0.3 if storage.scalar else 0.8)]
        body = replace(self, present=tuple(present), queued=not self.openmp and dice.chance(0.25)).steps(twins)
        prefix = "#pragma omp target" if self.openmp else "#pragma acc"
        if dice.chance(0.6):
            # A directive needs a clause, even when the reducer has left no use of the others.
            always = self.clause("copyin", Storage("lag", "lag"))
            return f"{prefix} data{always}{''.join(self.clause('copy', each) for each in present)}\n{{\n{body}}}\n"
        enter = "".join(if_used(each.name, f"{prefix} enter data{self.clause('copyin', each)}\n") for each in present)
        leave = ""
        for each in present:
            leave += if_used(each.name, f"{prefix} exit data{self.clause('copyout', each, '')}\n")
            if each.holder:
                leave += if_used(each.name, f"{prefix} exit data{self.clause('', each, 'delete')}\n")
        return enter + body + leave


def launch_sizes(dice: Dice) -> list[tuple[int, int]]:
    """Values of `n` and `m`. Some are large enough for several gangs, and some leave a loop empty."""
    if dice.chance(0.2):
        sizes = [(dice.choice([1024, 2500, 4096, 4999]), dice.randint(1, 4))]
    else:
        sizes = [(dice.choice([9, 17, 32, 33, 64, 100, 130, 300]), dice.choice([3, 4, 7, 20, 36]))]
    sizes += [(dice.choice([0, 0, 1, 1, 2, 5, 8, 9]), dice.randint(1, sizes[0][1])) for _ in range(dice.randint(1, 2))]
    sizes += [sizes[0]] * (sizes[0][0] < 200)
    dice.shuffle(sizes)
    return sizes


def region(dice: Dice, number: int) -> tuple[str, str]:
    """Its definitions, and the statements of `main` that launch it."""
    dice.tastes.clear()
    sizes = launch_sizes(dice)
    shared = Region({"n": max(n for n, _ in sizes), "m": max(m for _, m in sizes)})
    data = Data(dice, shared, may_be_empty=any(n == 0 for n, _ in sizes))
    first = data.vector()
    twins = [first.storage, data.vector(like=first).storage]
    data.add_variables()
    counters = (Value("lag", INT, 0, 3), Value("m", INT, 1, shared.largest("m")), Value("n", INT, 0, shared.largest("n")))
    scope = Scope(dice, shared, tuple(data.places), counters=counters, subscripts=() if data.may_be_empty else ENDS_OF_N)
    host = Host(scope, openmp=dice.chance(0.25))
    work = host.data_region(twins) if dice.chance(0.25) else host.steps(twins)

    names = ["n", "m", "lag", "left", "right"]
    parameters, launches = ", ".join(f"int {name}" for name in names), ""
    for n, m in sizes:
        left, right = dice.choice([(0, 0), (0, 1), (1, 0), (0, 3), (n // 2, 0), (0, n), (n, 0), (0, n)])
        launches += optional(f"launch{number}({n}, {m}, {dice.randrange(4)}, {left}, {right});\n")
    definitions = (f"{''.join(shared.definitions)}static void region{number}({parameters}{data.parameters}) {{\n"
                   f"{data.callee.before}{work}{data.callee.after}}}\n"
                   f"static void launch{number}({parameters}) {{\n"
                   f"{data.caller.before}region{number}({', '.join(names)}{data.arguments});\n{data.caller.after}}}\n")
    report = f'printf("region{number} %016lx\\n", checksum), checksum = 0;\n'
    return if_used(f"launch{number}", "\n" + definitions), optional(launches + report)


def program(seed: int) -> tree.Node:
    dice = Dice(seed)
    definitions, launches = zip(*(region(dice, number) for number in range(1, dice.choice([2, 3, 3, 4]) + 1)))
    return tree.parse(f"// Seed {seed} of tools/differential_check.py.\n{PRELUDE}{''.join(definitions)}\n"
                      f"int main(void) {{\n{''.join(launches)}}}\n")
