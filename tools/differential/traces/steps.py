"""The time loop, made of steps that each have a few launches, and the whole program."""

from dataclasses import replace

from .. import tree
from ..tree import if_used, optional
from . import kernels
from .cells import HELPERS, Value
from .host import Host
from .launches import Kernel, Launches
from .world import World

PRELUDE = """#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned seed = 1, kept;
static unsigned draw(void) { return (seed = seed * 1103515245u + 12345u) >> 8; }
"""
RESULTS = if_used("total", "unsigned total;\n") + if_used("other", "unsigned other;\n") + if_used("real", "double real;\n")


class Steps:
    def __init__(self, world: World) -> None:
        self.world = world
        self.launches = Launches(world)
        self.host = Host(world, self.launches)
        self.turns = world.random.randint(11, 16) if world.is_large else world.random.randint(14, 27)
        self.state = world.pick(*world.fields_of(world.families[0], "a0"))  # What most steps work on.

    def launch(self, *each: Kernel) -> str:
        return "".join(optional(self.launches.launch(kernel)) for kernel in each)

    def now_and_then(self, text: str) -> str:
        world = self.world
        period = world.random.randint(4, 9)
        test = world.pick(f"t == {world.random.randrange(self.turns // 2, self.turns)}", f"t % {period} == {period - 1}")
        return optional(f"if ({test}) {{\n{text}}}\n")

    def chain(self) -> str:
        """From the state, through temporaries, and mostly back."""
        world, path = self.world, [self.state]
        for _ in range(world.pick(1, 1, 2, 3)):
            path.append(world.other_field(*path))
        path += [self.state] * world.chance(0.85)
        text = "".join(self.launch(kernels.compute(world, target, source, world.chance(0.5), *path[:k][:world.pick(0, 0, 2)]))
                       for k, (source, target) in enumerate(zip(path, path[1:])))
        if world.chance(0.25):
            text += self.now_and_then(self.launch(kernels.compute(world, self.state, path[1], world.chance(0.5), self.state)))
        return text

    def advance(self) -> str:
        """A stencil whose result becomes the state: by a swap, a rotation, a change of plane or a copy."""
        world, old = self.world, self.state
        new, oldest = replace(old, array="@a1"), replace(old, array="@a2")
        can_swap = old.family.storage != "static" and not world.in_struct
        also, after = [], ""
        if "now" in old.plane:
            new, after = replace(old, plane="1 - now" if old.plane == "now" else "now"), "now = 1 - now;\n"
        elif can_swap and world.chance(0.55):
            after = "{\nRow_a *swap = a0;\na0 = a1, a1 = swap;\n}\n"
        elif can_swap and world.chance(0.4):
            also, after = [oldest], "{\nRow_a *swap = a2;\na2 = a0, a0 = a1, a1 = swap;\n}\n"
        each = [kernels.compute(world, new, old, True, *also)]
        each += kernels.edges(world, new) if world.chance(0.3) else []
        return self.launch(*each) + (optional(after) if after else self.launch(kernels.copy(world, old, new)))

    def reduce(self) -> str:
        world = self.world
        results = world.random.sample(("total", "other", "real", "kept"), world.pick(1, 1, 2))
        source = world.pick(self.state, self.state, world.other_field())
        kernel = kernels.reduction(world, source, results)
        before, after = "", ""
        for result, operator in kernel.reductions.items():
            if result == "kept":
                before += self.launch(Kernel([], "kept = 1;")) * world.chance(0.3)
                feeds = kernels.compute(world, self.state, world.other_field(self.state), False, self.state, extra=Value("kept"))
                after += self.launch(feeds) * world.chance(0.6)
                continue
            whole = "(unsigned long)(4 * real)" if result == "real" else result
            before += f"{result} = {'4000000000u' if operator == 'min' else world.pick('0', 't')};\n"
            after += f"fed = 3 * fed + {whole};\n"
            after += optional(f'printf("{result} %lu\\n", (unsigned long){whole});\n') * world.chance(0.4)
        if results != ["kept"] and world.chance(0.5):
            # The field that it reads may be one whose store is still owed.
            uses = self.launch(kernels.compute(world, self.state, world.other_field(self.state), world.chance(0.4), self.state,
                                               extra=Value("fed")))
            after += world.pick(uses, f"if (fed / 4 % 5 == 0) {{\n{uses}}}\n")
        return optional(before + self.launch(kernel) + after)

    def red_black(self) -> str:
        return self.launch(*(kernels.red_black(self.world, self.state, colour) for colour in (0, 1)))

    def edges(self) -> str:
        return self.launch(*kernels.edges(self.world, self.state))

    def in_place(self) -> str:
        return self.launch(kernels.compute(self.world, self.state, self.world.other_field(), False, self.state))

    def aliased(self) -> str:
        return self.launch(kernels.aliased(self.world, self.world.pick(*self.world.families)))

    def obstacle(self) -> str:
        target = self.world.other_field()
        text = self.launch(kernels.obstacle(self.world, target, self.world.other_field(target)))
        return self.world.pick(text, self.now_and_then(text))

    def fault(self) -> str:
        """Under gcc, the program ends where accsh has to stop it."""
        world, last = self.world, self.turns - self.world.random.randint(1, 3)
        kernel = kernels.faulting(world, world.other_field(self.state), self.state)
        return optional(f"#ifndef _OPENACC\nif (t == {last}) exit(0);\n#endif\n"
                        f"stray = t == {last} ? {16 * world.axes[0].length + 100} : 0;\n{self.launches.launch(kernel)}")

    def time_loop(self) -> str:
        world = self.world
        steps = [world.pick(self.chain, self.chain, self.advance, self.advance, self.advance, self.red_black)()]
        steps += [world.pick(self.chain, self.advance, self.reduce, self.reduce, self.reduce, self.edges, self.in_place,
                             self.aliased, self.obstacle)() for _ in range(world.pick(0, 1, 1, 2, 3))]
        if world.chance(0.15):
            steps[0] = f"for (int inner = 0; inner < {world.random.randint(2, 5)}; inner++) {{\n{steps[0]}}}\n"
        events = [self.now_and_then(self.host.visit()) for _ in range(world.pick(0, 1, 1, 2))]
        events += [self.now_and_then(self.host.resize())] * world.chance(0.25)
        if world.chance(0.06) and not world.queues and not world.is_large:
            events += [self.fault(), optional('printf("turn %d\\n", t);\n') * world.chance(0.5)]
        for event in events:
            steps.insert(world.random.randint(0, len(steps)), event)
        weight = if_used("weight", "float weight = t % 7 * 0.25f;\n")
        return f"for (int t = 0; t < {self.turns}; t++) {{\n{weight}{''.join(steps)}}}\n"


def program(seed: int, is_large: bool = False) -> tree.Node:
    """A large one has 0.3 to 4 million cells."""
    world = World(seed, is_large)
    steps = Steps(world)
    host, loop = steps.host, steps.time_loop()
    declare = "#pragma omp declare target\n{}#pragma omp end declare target\n" if world.is_openmp else "#pragma acc routine seq\n{}"
    helpers = "".join(if_used(name, text if name == "table" else declare.format(text)) for name, text in HELPERS.items())
    scalars = "".join(if_used(name, f"int {name} = 0;\n") for name in ("now", "cut", "stray")) + "unsigned fed = 1;\n"
    return tree.parse(world.resolve(
        f"{PRELUDE}{helpers}{host.definitions()}{RESULTS * world.has_functions}{''.join(steps.launches.functions)}"
        f"int main(void) {{\n{RESULTS * (not world.has_functions)}{scalars}{host.allocations()}{host.mapped(loop)}"
        f'{host.show_all(updates=False)}{host.frees()}printf("fed %u\\n", fed);\n}}\n'))
