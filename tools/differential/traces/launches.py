"""Turns a kernel into a launch: its directives, in OpenACC or OpenMP, and perhaps a function of its own."""

from dataclasses import dataclass, field

from ..tree import if_used, names_in
from .world import Family, World

# What the time loop has for its kernels to read, by type.
SCALARS = {"t": "int", "now": "int", "cut": "int", "stray": "int", "fed": "unsigned", "weight": "float"}


@dataclass(frozen=True)
class Loop:
    counter: str
    low: str
    high: str
    descends: bool = False
    step: int = 1

    def head(self) -> str:
        counter = self.counter
        if self.descends:
            return f"for (int {counter} = {self.high} - 1; {counter} >= {self.low}; {counter} -= {self.step})"
        return f"for (int {counter} = {self.low}; {counter} < {self.high}; {counter} += {self.step})"


@dataclass
class Kernel:
    loops: list[Loop]  # With none, it is serial.
    body: str
    reductions: dict[str, str] = field(default_factory=dict)  # The operator of each variable.
    alias: tuple[Family, str] | None = None                   # What the pointer `z` is.


class Launches:
    def __init__(self, world: World) -> None:
        self.world = world
        self.functions: list[str] = []

    def directive(self, openacc: str, openmp: str) -> str:
        return f"#pragma omp target {openmp}" if self.world.is_openmp else f"#pragma acc {openacc}"

    def clause(self, name: str, what: str) -> str:
        if not self.world.is_openmp:
            return f" {name}({what})"
        return f" map({dict(copy='tofrom', copyin='to', copyout='from', delete='release')[name]}: {what})"

    def wait(self) -> str:
        return "#pragma acc wait\n" * bool(self.world.queues)

    def update(self, what: str, to_device: bool = False) -> str:
        if self.world.data == "none":
            return ""
        openacc, openmp = ("device", "to") if to_device else ("self", "from")
        return f"{self.wait()}{self.directive(f'update {openacc}({what})', f'update {openmp}({what})')}\n"

    def data_clauses(self, kernel: Kernel) -> str:
        world, names = self.world, names_in(kernel.body)
        clauses = self.clause("copy", "kept") * ("kept" in names)
        if world.data != "none":
            return clauses
        clauses += self.clause("copyin", "g[0:1]") * world.in_struct
        clauses += self.clause("copyin", "row[0:LONGEST]") * ("row" in names)
        for family in world.families:
            arrays = [f"@{array}" for array in family.arrays if array in names]
            arrays += ["z"] * (kernel.alias is not None and kernel.alias[0] is family)
            clauses += "".join(self.clause("copy", f"{array}[0:{family.extents[0]}]") for array in arrays)
        return clauses

    def construct(self, kernel: Kernel) -> str:
        world = self.world
        reductions = "".join(f" reduction({operator}:{name})" for name, operator in kernel.reductions.items())
        clauses = self.data_clauses(kernel)
        if world.queues:
            queue = world.random.randint(1, world.queues)
            clauses += f" async({queue})" + f" wait({3 - queue})" * (world.queues == 2)
        heads = [loop.head() for loop in kernel.loops]
        if not heads:
            lines = [self.directive("serial", "") + clauses, ""]
        elif len(heads) > 1 and world.chance(0.25):
            inner = "#pragma omp parallel for" if world.is_openmp else f"#pragma acc loop{world.pick('', ' vector')}"
            lines = [self.directive("parallel loop gang", "teams distribute") + reductions + clauses, heads[0],
                     inner + " collapse(2)" * (len(heads) == 3) + reductions, *heads[1:]]
        else:
            openacc = "kernels loop independent" if world.chance(0.08) else "parallel loop"
            lines = [self.directive(openacc, "teams distribute parallel for") + f" collapse({len(heads)})" * (len(heads) > 1)
                     + reductions + clauses, *heads]
        needs_result = any(name != "kept" for name in kernel.reductions)
        return "\n".join(lines) + f" {{\n{kernel.body}\n}}\n{self.wait() * needs_result}"

    def launch(self, kernel: Kernel) -> str:
        world, text = self.world, self.construct(kernel)
        alias = {f"Row_{kernel.alias[0].name} *z": kernel.alias[1]} if kernel.alias else {}
        if not world.has_functions or world.chance(0.15):
            return "".join(f"{{\n{name} = {value};\n" for name, value in alias.items()) + text + "}\n" * len(alias)
        types = {name: f"{kind} " for name, kind in SCALARS.items()} | {"row": "const unsigned *", "g": "State *"}
        if world.sizes == "variables":
            types |= {f"n{axis.counter}": "int " for axis in world.axes}
        if not world.in_struct:
            types |= {array: f"Row_{family.name} *" for family in world.families for array in family.arrays}
        names = names_in(world.resolve(text))
        arguments = {kind + name: name for name, kind in types.items() if name in names} | alias
        function = f"kernel{len(self.functions)}"
        self.functions.append(if_used(function, f"static void {function}({', '.join(arguments) or 'void'}) {{\n{text}}}\n"))
        return f"{function}({', '.join(arguments.values())});\n"
