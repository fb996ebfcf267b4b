"""Programs of the shapes that have a GPU transformation of their own, which the general grammar seldom reaches.

Every value is a small whole number, so no floating operation rounds. Each function's arrays and sizes are either
its parameters or the members of a struct.
"""

import random
from collections.abc import Callable
from dataclasses import dataclass, field

from . import tree

PRELUDE = """#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static unsigned state = 1;
static int draw(int below) { return (int)((state = state * 1103515245u + 12345u) >> 8) % below; }
"""


@dataclass
class Array:
    type: str
    count: str
    members: tuple[str, ...] = ("",)  # Each number in an element, as a suffix.
    value: str = "draw(7) - 3"        # Of element `e`.


@dataclass
class Case:
    """`@name` in the body stands for a size or an array."""

    sizes: dict[str, int]
    arrays: dict[str, Array]
    body: str
    types: str = ""
    setup: str = ""  # Runs on the host when the arrays are filled.
    result: str = "0"
    locals: list[str] = field(default_factory=list)


class Shapes:
    def __init__(self, seed: int, is_large: bool) -> None:
        self.random = random.Random(seed)
        self.is_large = is_large
        self.name = ""

    def pick(self, *choices: str) -> str:
        return self.random.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def size(self, low: int, high: int, growth: int = 1) -> int:
        """Now and then a multiple of 16, or next to nothing."""
        if self.chance(0.04):
            return self.random.randint(0, 2)
        size = self.random.randint(low, high) * (growth if self.is_large else 1) + self.random.randint(0, 3)
        return max(size // 16 * 16, 16) if self.chance(0.3) else size

    def stated_sizes(self) -> str:
        if not self.chance(0.25):
            return ""
        return (f" num_gangs({self.random.choice((1, 3, 40, 100))}) num_workers({self.random.choice((1, 4, 8))})"
                f" vector_length({self.random.choice((32, 128))})")

    def product(self) -> Case:
        kind = self.pick("double", "double", "float", "int")
        batched = self.chance(0.25)
        batch = "(h * @m * @k)" if batched and self.chance(0.7) else "0"
        a = self.pick(f"@a[{batch} + i * @k + l]", f"@a[{batch} + l * @m + i]", f"@a[{batch} + i * @k + (@k - 1 - l)]")
        b = self.pick("@b[l * @n + j]", "@b[j * @k + l]", "@b[l * @n + j]", "@b[abs((int)@d[l]) % @k * @n + j]",
                      "b_rows[l][j]", "b_matrix[l][j]")
        c = "@c[(h * @m + i) * @n + j]" if batched else self.pick("@c[i * @n + j]", "@c[j * @m + i]")
        in_memory = self.chance(0.3)
        s = c if in_memory else "s"
        step = self.pick(f"{s} += {a} * {b};", f"{s} += {a} * {b};", f"{s} = {b} * {a} + {s};", f"{s} -= 2 * {a} * {b};",
                         f"{s} += {a} * @d[l] * {b};", f"{{ {kind} x = {a} - {b}; {s} += x * x; }}",
                         f"{{ {kind} x = {a} + {b}; if (x < {s}) {s} = x; }}")
        if in_memory:
            before, after = self.pick("", f"{c} = 0;", f"{c} *= 2;"), ""
        else:
            before = f"{kind} s = {self.pick('0', '0', c, 'i - j')};"
            after = self.pick(f"{c} = s;", f"{c} = 2 * {c} + s;", f"if (i >= j) {c} = s;", f"{c} = s; total += s;")
        reduces = not in_memory and "+=" in step and self.chance(0.4)
        body = (f"#pragma acc parallel loop collapse({2 + batched}) reduction(+:total){self.stated_sizes()}\n"
                f"{'for (int h = 0; h < @batch; h++)' * batched}\n"
                f"for (int i = 0; i < @m; i++)\nfor (int j = 0; j < @n; j++) {{\n{before}\n"
                f"{'#pragma acc loop reduction(+:s)' * reduces}\nfor (int l = 0; l < @k; l++) {step}\n{after}\n}}")
        sizes = {"batch": self.random.randint(1, 3) if batched else 1, "m": self.size(28, 270, 7),
                 "n": self.size(28, 270, 7), "k": self.size(14, 36)}
        arrays = {"a": Array(kind, "batch * m * k"), "b": Array(kind, "k * n"), "c": Array(kind, "batch * m * n"),
                  "d": Array(kind, "k")}
        views = [f"{kind} (*b_matrix)[@n + !@n] = (void *)@b;" * ("b_matrix" in b),
                 f"{kind} *b_rows[64] = {{0}};\nfor (int l = 0; l < @k; l++) b_rows[l] = @b + l * @n;" * ("b_rows" in b)]
        return Case(sizes, arrays, body, result="total", locals=["double total = 0;", *views])

    def structs(self) -> Case:
        kinds = [self.pick("double", "double", "float", "int", "short") for _ in range(self.random.randint(1, 4))]
        length = self.random.randint(2, 9)
        cell = f"Cell_{self.name}"
        types = (f"typedef struct {{ {' '.join(f'{kind} m{k};' for k, kind in enumerate(kinds))} "
                 f"{self.pick('double', 'float')} f[{length}]; }} {cell};")
        members = tuple(f".m{k}" for k in range(len(kinds))) + tuple(f".f[{k}]" for k in range(length))
        tiled = self.chance(0.3)
        at = "y * @n + x" if tiled else "x"

        def member() -> str:
            return self.random.choice(members)

        statements: list[Callable[[], str]] = [
            lambda: f"@p[{at}]{member()} += @q[{at}]{member()};",
            lambda: f"@p[{at}]{member()} = @p[{at}]{member()} - @q[{at} + 1]{member()};",
            lambda: f"for (int e = 0; e < {length}; e++) @p[{at}].f[e] += @q[{at}].f[{length - 1} - e];",
            lambda: f"for (int e = 1; e < {length}; e++) @p[{at}].f[e] -= @p[{at}].f[e - 1];",
            lambda: f"if (@w[{at}] > 0) @p[{at}] = @q[{at}];",
            lambda: f"if (@w[{at}] < 0) @p[{at}]{member()} = 5; else @p[{at}]{member()} = @q[{at}]{member()};",
            lambda: f"{{ {cell} own = @p[{at}]; own{member()} += 1; @p[{at}] = own; }}",
            lambda: f"@w[{at}] += @{self.pick('p', 'q')}[{at}].f[abs(@w[{at}]) % {length}];",
            lambda: f"if (x > 0) @w[{at}] += @q[{at} - 1]{member()};",
            lambda: f"total += @p[{at}]{member()};",
        ]
        work = "\n".join(tree.optional(self.random.choice(statements)()) for _ in range(self.random.randint(2, 7)))
        body = (f"#pragma acc parallel loop{' collapse(2)' * tiled} reduction(+:total){self.stated_sizes()}\n"
                f"{'for (int y = 0; y < @m; y++)' * tiled}\nfor (int x = 0; x < @n; x++) {{\n{work}\n}}")
        sizes = {"m": self.size(2, 9, 8) if tiled else 1, "n": self.size(20, 300, 20)}
        arrays = {"p": Array(cell, "m * n", members), "q": Array(cell, "m * n + 1", members), "w": Array("int", "m * n")}
        return Case(sizes, arrays, body, types, result="total", locals=["double total = 0;"])

    def rows(self) -> Case:
        kind = self.pick("double", "float", "int", "short")
        planes = self.chance(0.3)
        row = "(h * @n + i) * @m" if planes else "i * @m"
        sweeps = [
            f"for (int j = 1; j < @m; j++) @a[{row} + j] = @b[{row} + j] - @a[{row} + j - 1] * (j % 2);",
            f"for (int j = @m - 2; j >= 0; j--) @a[{row} + j] = (int)(@a[{row} + j + 1] + @a[{row} + j]) % 5;",
            f"for (int j = 0; j < @m; j++) {{ s = (int)(s + @b[{row} + j]) % 9; @a[{row} + j] = s; }}",
            f"for (int j = 0; j < @m; j++) if (@b[{row} + j] > s) @a[{row} + j] = s = (int)(s + 1) % 3;",
            f"for (int j = 0; j + 1 < @m; j += 2) s = (int)(2 * s + @a[{row} + j] - @a[{row} + j + 1]) % 7;",
            f"if (@m > 0) @a[{row}] += s;",
        ]
        work = "\n".join(tree.optional(self.random.choice(sweeps)) for _ in range(self.random.randint(1, 3)))
        loops = self.pick("for (int h = 0; h < @planes; h++)\nfor (int i = 0; i < @n; i++) {",
                          "for (int i = 0; i < @n; i++) {\nfor (int h = 0; h < @planes; h++)") if planes else \
            "for (int i = 0; i < @n; i++) {"
        body = (f"#pragma acc parallel loop{' collapse(2)' * loops.startswith('for (int h')}{self.stated_sizes()}\n"
                f"{loops} {{\n{kind} s = 1;\n{work}\n@last[{'h * @n + i' if planes else 'i'}] = s;\n}}\n}}")
        sizes = {"planes": self.random.randint(1, 3) if planes else 1, "n": self.size(20, 200, 20), "m": self.size(5, 90)}
        arrays = {"a": Array(kind, "planes * n * m"), "b": Array(kind, "planes * n * m"), "last": Array(kind, "planes * n")}
        return Case(sizes, arrays, body)

    def sparse(self) -> Case:
        kind = self.pick("double", "float", "long")
        entries = self.size(6000, 20000, 40)
        # Rows that overlap can have more pieces than the list has room for.
        start, end = ("@first[i]", "@first[i + 1]") if self.chance(0.8) else ("0", "@first[@n - i]")
        term = self.pick("@value[k] * @x[@column[k]]", "@x[@column[k]]", "(k % 3)")
        loop = f"for (int k = {start}; k < {end}; k++)"
        work = self.pick(
            f"{kind} s = 1;\n#pragma acc loop reduction(+:s)\n{loop} s += {term};\n@y[i] += s;",
            f"{kind} s = 0;\n#pragma acc loop reduction(+:s)\n{loop} s += {term};\n@y[i] = s;\ntotal += s;",
            f"{kind} s = 0;\nint most = -9;\n#pragma acc loop reduction(+:s) reduction(max:most)\n{loop} {{\n"
            f"s += {term};\nif (@column[k] > most) most = @column[k];\n}}\nif (s > 0) @y[i] = s - most;",
            f"{kind} own = @x[i];\n#pragma acc loop\n{loop} {{\n#pragma acc atomic\n@y[@column[k]] += own;\n}}",
            f"{kind} s = 0;\n{loop} s += {term};\n@y[i] -= s;",
            f"if (i % 9 == 4) continue;\nint most = 0;\n#pragma acc loop reduction(max:most)\n"
            f"{loop} if (@column[k] > most) most = @column[k];\nif (most % 2) continue;\n@y[i] = most;",
            *[f"{kind} own = @x[i];\n#pragma acc loop\n{loop} @value[k] += own;\n@y[i] += 1;",
              f"int most = 0;\n{loop} {{\n@value[k] += @x[@column[k]];\nif (@column[k] > most) most = @column[k];\n}}\n"
              "@y[i] = most;",
              f"int s = 0;\n#pragma acc loop reduction(+:s)\n{loop} s += @column[k] % 5;\n"
              f"#pragma acc loop\n{loop} @value[k] += s % 7;\n@y[i] += s;"] * (start != "0"))
        levels = self.pick("", "", " gang", " gang worker")
        body = f"#pragma acc parallel loop{levels} reduction(+:total)\nfor (int i = 0; i < @n; i++) {{\n{work}\n}}"
        rows = self.size(20, 60) if start == "0" else self.size(200, 900, 40)
        setup = ("first[0] = 0;\nfor (int i = 0; i < n; i++) {\n"
                 f"int length = draw({self.pick('8', '40', '400')}) ? draw(9) : draw({self.pick('200', 'entries / 2 + 1')});\n"
                 "first[i + 1] = first[i] + length < entries ? first[i] + length : entries;\n}")
        arrays = {"first": Array("int", "n + 1"), "column": Array("int", "entries", value="draw(n + 1)"),
                  "value": Array(kind, "entries"), "x": Array(kind, "n + 1"), "y": Array(kind, "n + 1")}
        return Case({"n": rows, "entries": entries}, arrays, body, setup=setup, result="total", locals=["double total = 0;"])

    def private_array(self) -> Case:
        kind = self.pick("double", "int", "short")
        length = self.pick("@m + 1", "1100")
        use = self.pick("own[abs(@a[i]) % (@m + 1)]", "*(own + @m)", "own[@m / 2] + (int)sizeof own[0]")
        body = (f"#pragma acc parallel loop\nfor (int i = 0; i < @n; i++) {{\n{kind} own[{length}];\nown[0] = @a[i];\n"
                "for (int j = 1; j <= @m; j++) own[j] = (int)(own[j - 1] + i + j) % 11;\n"
                f"{tree.optional('for (int j = @m; j > 0; j--) own[j - 1] -= (int)own[j] % 3;')}\n@a[i] = {use};\n}}")
        return Case({"n": self.size(20, 300, 20), "m": self.size(3, 40)}, {"a": Array("int", "n")}, body)

    def functions(self, name: str) -> str:
        """A kernel's function, and one that calls it twice and prints checksums."""
        self.name = name
        case = self.random.choice((self.product, self.structs, self.rows, self.sparse, self.private_array))()
        fields = [f"int {size}" for size in case.sizes] + [f"{array.type} *{each}" for each, array in case.arrays.items()]
        names = ", ".join([*case.sizes, *case.arrays])
        in_struct = self.chance(0.4)
        holder = f"State_{name}"
        sections = ", ".join(f"{'s.' * in_struct}{each}[0:{array.count}]" for each, array in case.arrays.items())
        lines = [case.types, f"typedef struct {{ {'; '.join(fields)}; }} {holder};" * in_struct,
                 f"static double kernel_{name}({f'{holder} *g' if in_struct else ', '.join(fields)}) {{",
                 *(text.replace("@", "g->" * in_struct) for text in (*case.locals, case.body)), f"return {case.result};", "}",
                 f"static void run_{name}(void) {{", *(f"int {size} = {value};" for size, value in case.sizes.items())]
        for each, array in case.arrays.items():
            lines += [f"{array.type} *{each} = calloc({array.count} + 1, sizeof *{each});",
                      f"for (int e = 0; e < {array.count}; e++) {{",
                      *(f"{each}[e]{member} = {array.value};" for member in array.members), "}"]
        lines += [case.setup, f"{holder} s = {{{names}}};" * in_struct,
                  f"#pragma acc data {'copyin(s) ' * in_struct}copy({sections})", "for (int round = 0; round < 2; round++) {"]
        # The host's copy of the struct is then no guide to the device's.
        if in_struct and self.chance(0.3):
            size = self.random.choice(list(case.sizes))
            lines += ["#ifdef _OPENACC", f"if (round == 1 && has_own_memory(&s)) s.{size} /= 2;", "#endif"]
        lines += [f'printf("{name} %.1f\\n", kernel_{name}({"&s" if in_struct else names}));', "}"]
        for each, array in case.arrays.items():
            lines += ["{", "double sum = 0;", f"for (int e = 0; e < {array.count}; e++) {{",
                      *(f"sum += (double){each}[e]{member} * ((e + {k}) % 13 + 1);" for k, member in enumerate(array.members)),
                      "}", f'printf("{each} %.1f\\n", sum);', f"free({each});", "}"]
        return "\n".join(filter(None, [*lines, "}"])) + "\n"


OWN_MEMORY = """#ifdef _OPENACC
#include <openacc.h>
static int has_own_memory(void *mapped) {
return acc_deviceptr(mapped) != mapped;
}
#endif
"""


def program(seed: int, is_large: bool = False) -> tree.Node:
    """A large one has the sizes at which a real GPU chooses what the emulator does for a small one."""
    shapes = Shapes(seed, is_large)
    names = ["one", "two", "three"]
    functions = "".join(tree.if_used(f"run_{name}", shapes.functions(name)) for name in names)
    calls = "".join(tree.optional(f"run_{name}();\n") for name in names)
    return tree.parse(f"{PRELUDE}{tree.if_used('has_own_memory', OWN_MEMORY)}{functions}int main(void) {{\n{calls}}}\n")
