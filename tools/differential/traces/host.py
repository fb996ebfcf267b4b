"""What the host does to the arrays: it makes, maps, reads and changes them."""

from ..tree import if_used, optional
from .cells import Value
from .launches import Launches
from .world import Family, World


def family_definitions(family: Family) -> str:
    name = family.name
    members = " ".join(f"{kind} {member[1:]};" for member, kind in family.members.items())
    cell = family.members.get("") or f"struct {{ {members} }}"
    fills = "".join(f"cells[e]{member} = {Value('draw()').stored_as(kind)};\n" for member, kind in family.members.items())
    terms = "".join(f"sum = sum * 1000003 + {Value(f'cells[e]{member}', kind).whole()};\n" for member, kind in family.members.items())
    walk = f"Cell_{name} *cells = start;\nfor (int e = 0; e < rows * {family.cells // family.extents[0]}; e++)"
    return (if_used(f"Cell_{name}", f"typedef {cell} Cell_{name};\n")
            + if_used(f"Row_{name}", f"typedef Cell_{name} Row_{name}{''.join(f'[{extent}]' for extent in family.extents[1:])};\n")
            + if_used(f"fill_{name}", f"static void fill_{name}(void *start, int rows) {{\n{walk} {{\n{fills}}}\n}}\n")
            + if_used(f"show_{name}", f"static void show_{name}(const char *name, void *start, int rows) {{\nunsigned long sum = 0;\n"
                                      f'{walk} {{\n{terms}}}\nprintf("%s %lx\\n", name, sum);\n}}\n'))


class Host:
    def __init__(self, world: World, launches: Launches) -> None:
        self.world = world
        self.launches = launches
        self.arrays = [(family, array) for family in world.families for array in family.arrays]

    def definitions(self) -> str:
        world = self.world
        text = f"#define LONGEST {max(axis.length for axis in world.axes)}\n" + "".join(map(family_definitions, world.families))
        if world.sizes == "constants":
            text += "".join(f"#define n{axis.counter} {axis.length}\n" for axis in world.axes)
        if world.in_struct:
            members = "".join(if_used(array, f"Row_{family.name} *{array};\n") for family, array in self.arrays)
            sizes = ", ".join(f"n{axis.counter}" for axis in world.axes) if world.sizes == "members" else "spare"
            text += f"typedef struct {{\nint {sizes};\n{members}}} State;\n"
        return text + "".join(if_used(array, f"static Row_{family.name} {array}[{family.extents[0]}];\n")
                              for family, array in self.arrays if family.storage == "static")

    def allocations(self) -> str:
        world = self.world
        text = "State state = {0}, *g = &state;\n" * world.in_struct
        if world.sizes != "constants":
            text += "".join(f"{'int ' * (world.sizes == 'variables')}{axis.size} = {axis.length};\n" for axis in world.axes)
        text += if_used("row", "unsigned *row = malloc(LONGEST * sizeof *row);\nfor (int e = 0; e < LONGEST; e++) row[e] = draw();\n")
        for family in world.families:
            name, cell, spacing = family.name, f"Cell_{family.name}", family.offset + family.cells
            text += if_used(f"pool_{name}", f"{cell} *pool_{name} = calloc({family.pool_cells}, sizeof({cell}));\n")
            for k, array in enumerate(family.arrays):
                start = f"pool_{name} + {k * spacing}" if family.storage == "pool" else f"({cell} *)calloc({spacing}, sizeof({cell}))"
                pointer = f"{f'Row_{name} *' * (not world.in_struct)}@{array} = (Row_{name} *)({start} + {family.offset});\n"
                text += if_used(array, pointer * (family.storage != "static") + f"fill_{name}(@{array}, {family.extents[0]});\n")
        return text

    def frees(self) -> str:
        starts = {array: f"(Cell_{family.name} *)@{array} - {family.offset}" for family, array in self.arrays if family.storage == "heap"}
        starts |= {name: name for name in ("row", *(f"pool_{family.name}" for family in self.world.families))}
        return "".join(if_used(name, f"free({start});\n") for name, start in starts.items())

    def mapped(self, body: str) -> str:
        """The body, with the arrays on the device if the program keeps them there."""
        world, launches = self.world, self.launches

        def clauses(name: str) -> str:
            sections = {array: f"@{array}[0:{family.extents[0]}]" for family, array in self.arrays if family.storage != "pool"}
            sections |= {f"pool_{family.name}": f"pool_{family.name}[0:{family.pool_cells}]" for family in world.families}
            sections["row"] = "row[0:LONGEST]"
            return launches.clause(name, "kept") + "".join(if_used(each, launches.clause(name, text)) for each, text in sections.items())

        if world.data == "none":
            return body
        holder = launches.clause("copyin", "g[0:1]") * world.in_struct
        if world.data == "region":
            return f"{launches.directive('data', 'data')}{holder}{clauses('copy')}\n{{\n{body}{launches.wait()}}}\n"
        return (f"{launches.directive('enter data', 'enter data')}{holder}{clauses('copyin')}\n{body}{launches.wait()}"
                f"{launches.directive('exit data', 'exit data')}{clauses('copyout')}\n")

    def show_all(self, updates: bool) -> str:
        def show(family: Family, array: str) -> str:
            rows = family.extents[0]
            return self.launches.update(f"@{array}[0:{rows}]") * updates + f'show_{family.name}("{array}", @{array}, {rows});\n'

        return ("".join(if_used(array, show(family, array)) for family, array in self.arrays)
                + self.launches.update("kept") * updates + 'printf("kept %u\\n", kept);\n')

    def visit(self) -> str:
        """Reads all arrays, or reads or writes some of one."""
        world = self.world
        if world.chance(0.35):
            return self.show_all(updates=True)
        family, array = world.pick(*self.arrays)
        first = world.pick(0, world.random.randrange(family.extents[0]))
        rows = world.pick(1, family.extents[0] - first, world.random.randint(1, family.extents[0] - first))
        section, part = f"@{array}[{first}:{rows}]", f"@{array} + {first}, {rows}"
        if world.chance(0.6):
            return f'{self.launches.update(section)}show_{family.name}("part of {array}", {part});\n'
        return f"{self.launches.wait()}fill_{family.name}({part});\n{self.launches.update(section, to_device=True)}"

    def resize(self) -> str:
        """Changes some bounds, or a size."""
        world = self.world
        axis = world.pick(*world.axes)
        if world.sizes == "constants" or not axis.can_shrink or world.chance(0.4):
            return optional("cut = 1;\n")
        return optional(f"{self.launches.wait()}{axis.size} = {axis.length - 1};\n"
                        + self.launches.update(axis.size, to_device=True) * (world.sizes == "members"))
