"""The variables of a region: how each is declared, given its first values and added to the checksum.

Arrays have no slack, so that an access which was wrongly moved out of its guard is a fault.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from .scope import Dice, Holds, Place, Region, Storage
from .tree import if_used
from .values import BOOL, COMMON_TYPES, DOUBLE, FLOAT, INT, UCHAR, UINT, USHORT, Type


@dataclass
class Frame:
    """The code before and after the work of a function."""

    before: str = ""
    after: str = ""


@dataclass
class Data:
    """Variables live in the function that has the region, or in its caller, which passes pointers to them."""

    dice: Dice
    region: Region
    may_be_empty: bool
    places: list[Place] = field(default_factory=list)
    caller: Frame = field(default_factory=Frame)
    callee: Frame = field(default_factory=Frame)
    parameters: str = ""
    arguments: str = ""

    def element(self, template: str, storage: Storage, *extents: str, type: Type | None = None) -> Place:
        return Place(template, type or self.dice.choice(COMMON_TYPES), storage, extents,
                     self.dice.choice([Holds.SMALL, Holds.SUMS, Holds.SUMS]))

    def first_value(self, place: Place, position: str) -> str:
        dice = self.dice
        if place.holds == Holds.NAN:
            period, special = dice.choice([2, 7, 50]), dice.choice(["NAN", "NAN", "INFINITY", "-INFINITY"])
            return f"({position}) % {period} == {dice.randrange(2)} ? {special} : ({position}) * 5 % 19 - 4"
        text = f"({position}) * {dice.randrange(1, 40)} % {dice.choice([3, 11, 23, 101, 199])} - {dice.choice([0, 0, 1, 9])}"
        return f"({text}) * 0.25" if place.type.floating else text

    def define(self, frame: Frame, declaration: str, places: Sequence[Place], release: str = "") -> None:
        """The places have to cover the storage."""
        checksum = ""
        for place in places:
            indices = "xy"[:len(place.extents)]
            loops = "".join(f"for (int {x} = 0; {x} < {extent}; {x}++) " for x, extent in zip(indices, place.extents))
            position = " + ".join([*(["x", "3 * y"][:len(indices)]), "lag", str(self.dice.randrange(9))])
            element = place.template.format(*indices)
            declaration += f"{loops}{element} = {self.first_value(place, position)};\n"
            checksum += f"{loops}{'mix_real' if place.type.floating else 'mix'}({element});\n"
        frame.before += if_used(places[0].storage.name, declaration)
        frame.after += if_used(places[0].storage.name, checksum + release)

    def pass_on(self, name: str, declaration: str, argument: str) -> None:
        self.parameters += if_used(name, f", {declaration}")
        self.arguments += if_used(name, f", {argument}")

    def allocate(self, declaration: str, count: str, places: Sequence[Place]) -> None:
        name = places[0].storage.name
        self.define(self.caller, f"{declaration} = malloc(({count}) * sizeof *{name});\n", places, f"free({name});\n")
        self.pass_on(name, declaration, name)

    def declare(self, declaration: str, places: Sequence[Place]) -> None:
        """As a local or a global."""
        if is_global := self.dice.chance(0.3):
            self.region.definitions.append(if_used(places[0].storage.name, f"static {declaration};\n"))
        self.define(self.callee, "" if is_global else f"{declaration};\n", places)
        self.places += [replace(place, is_global=is_global) for place in places]

    def record(self, keyword: str, members: str) -> str:
        tag = self.dice.name("tag")
        self.region.definitions.append(if_used(tag, f"{keyword} {tag} {{ {members} }};\n"))
        return f"{keyword} {tag}"

    def point_to(self, place: Place) -> None:
        name = self.dice.name("p")
        self.callee.before += if_used(name, f"{place.pointer_type}{name} = {place.address};\n")
        self.places.append(place.through(self.dice.choice([f"(*{name})", f"{name}[0]", f"{name}[lag / 4]"])))

    def scalar(self) -> None:
        name = self.dice.name("s")
        place = self.element(name, Storage(name, name, scalar=True), type=self.dice.choice([*COMMON_TYPES, INT, BOOL]))
        self.declare(f"{place.type.name} {name}", [replace(place, variable=name)])
        if self.dice.chance(0.25):
            self.point_to(place)

    def vector(self, like: Place | None = None) -> Place:
        name = self.dice.name("a")
        storage = Storage(name, f"{name}[0:n]")
        place = replace(like, template=name + "[{}]", storage=storage) if like else self.element(name + "[{}]", storage, "n")
        self.allocate(f"{place.type.name} *{name}", "n", [place])
        self.places.append(place)
        return place

    def table(self) -> None:
        name, extent = self.dice.name("t"), self.dice.choice(["4", "8", "8", "256"])
        place = self.element(name + "[{}]", Storage(name, name), extent)
        variable = "" if extent == "256" else f"{name}[0:{extent}]"
        self.declare(f"{place.type.name} {name}[{extent}]", [replace(place, variable=variable)])
        if self.dice.chance(0.2):
            self.point_to(place.bind(0, "2"))

    def overlapping(self) -> None:
        """Arguments that point into one allocation, at distances that change from launch to launch."""
        name = self.dice.name("pool")
        pool = self.element(name + "[{}]", Storage(name, f"{name}[0:n + left + right]"), "n + left + right")
        self.allocate(f"{pool.type.name} *{name}", pool.extents[0], [pool])
        views = [(pool.type, f"{name} + left"), (pool.type, f"{name} + right")]
        if pool.type.wraps:
            views.append((UCHAR, f"(unsigned char *){name} + right"))
        for type, argument in views:
            view = self.dice.name("a")
            self.pass_on(view, f"{type.name} *{view}", argument)
            self.places.append(replace(pool, template=view + "[{}]", type=type, extents=("n",)))
        if not self.may_be_empty and self.dice.chance(0.5):
            self.point_to(pool.bind(0, "n / 2"))

    def matrix(self) -> None:
        name = self.dice.name("g")
        rows, columns = self.dice.choice([("n", "m"), ("n", "m"), ("m", "n"), ("n", "4")])
        if columns == "n" or self.dice.chance(0.5):
            storage = Storage(name, f"{name}[0:{rows} * {columns}]")
            place = self.element(f"{name}[{{}} * {columns} + {{}}]", storage, rows, columns)
            self.allocate(f"{place.type.name} *{name}", f"{rows} * {columns}", [place])
        else:
            place = self.element(name + "[{}][{}]", Storage(name, f"{name}[0:n]"), rows, columns)
            self.allocate(f"{place.type.name} (*{name})[{columns}]", rows, [place])
        self.places.append(place)

    def rows(self) -> None:
        name = self.dice.name("r")
        count, length = ("n", "m") if self.region.largest("n") < 100 else ("m", "n")
        shared = self.dice.chance(0.25)
        storage = Storage(name, "" if shared else f"{name}[0:{count}][0:{length}]", has_rows=True)
        place = replace(self.element(name + "[{}][{}]", storage, count, length), distinct=not shared)
        each, declaration = f"for (int x = 0; x < {count}; x++)", f"{place.type.name} **{name}"
        row = f"malloc({length} * sizeof **{name})"
        self.define(self.caller, f"{declaration} = malloc({count} * sizeof *{name});\n"
                    f"{each} {name}[x] = {f'x % 2 ? {name}[x - 1] : ' * shared}{row};\n", [place],
                    f"{each} {'if (x % 2 == 0) ' * shared}free({name}[x]);\nfree({name});\n")
        self.pass_on(name, declaration, name)
        self.places.append(place)

    def structs(self) -> None:
        """One struct, or an array of them."""
        name, is_array = self.dice.name("o"), self.dice.chance(0.6)
        storage = Storage(name, f"{name}[0:n]" if is_array else name)
        prefix, extents = (name + "[{}]", ["n"]) if is_array else (name, [])
        x, y = (self.element(f"{prefix}.{member}", storage, *extents) for member in "xy")
        flags = replace(self.element(f"{prefix}.flags", storage, *extents, type=UCHAR), addressable=False)
        members = [replace(place, contiguous=False) for place in (x, y, flags)]
        members.append(self.element(prefix + ".v[{}]", storage, *extents, "4"))
        type = self.record("struct", f"{x.type.name} x; {y.type.name} y; unsigned flags : 5; {members[-1].type.name} v[4];")
        if is_array:
            self.allocate(f"{type} *{name}", "n", members)
            self.places += members
        else:
            self.declare(f"{type} {name}", members)
            if self.dice.chance(0.3):
                self.point_to(x)

    def union(self) -> None:
        name = self.dice.name("u")
        storage = Storage(name, name)
        type = self.record("union", "unsigned word; unsigned short half[2]; unsigned char byte[4];")
        self.declare(f"{type} {name}", [Place(f"{name}.word", UINT, storage),
                                        Place(name + ".half[{}]", USHORT, storage, ("2",)),
                                        Place(name + ".byte[{}]", UCHAR, storage, ("4",))])

    def view(self) -> None:
        """An array behind a member of a struct."""
        name, by_pointer = self.dice.name("v"), self.dice.chance(0.5)
        member = f"{name}->cells" if by_pointer else f"{name}.cells"
        place = self.element(member + "[{}]", Storage(name, f"{member}[0:n]", f"{name}[0:1]" if by_pointer else name), "n")
        type = self.record("struct", f"int count; {place.type.name} *cells;")
        declaration = f"{type} {'*' * by_pointer}{name}"
        first = f"({type}){{n, malloc(n * sizeof({place.type.name}))}}"
        self.define(self.caller, f"{declaration} = {'&' * by_pointer}{first};\n", [place], f"free({member});\n")
        self.pass_on(name, declaration, name)
        self.places.append(place)

    def not_numbers(self) -> None:
        """An array with NaNs or infinities, and a scalar for its maximum or minimum."""
        name, type = self.dice.name("peak"), self.dice.choice([FLOAT, DOUBLE])
        peak = Place(name, type, Storage(name, name, scalar=True), holds=Holds.NAN)
        self.declare(f"{type.name} {name}", [peak])
        self.vector(like=replace(peak, extents=("n",)))

    def add_variables(self) -> None:
        kinds: list[Callable[[], object]] = [
            self.vector, self.table, self.table, self.overlapping, self.overlapping, self.matrix, self.matrix,
            self.rows, self.structs, self.structs, self.union, self.view, self.not_numbers]
        for kind in [*self.dice.sample(kinds, self.dice.randint(2, 3)), *[self.scalar] * self.dice.randint(2, 3)]:
            kind()
