"""Makes C programs with random loop nests. Each runs its nest twice, with and without directives, and
exits with 0 only if the two agree.

All arithmetic is unsigned, so any order of a reduction gives the same bits. A nest under `parallel` is free
of races by construction. One under `kernels` has arbitrary dependences, which the compiler must respect.
"""

import random
from dataclasses import dataclass, field, replace

LEVELS = ("gang", "worker", "vector")
SLOTS = 40000  # Elements of each output array; no nest has more iterations.
SIDE = 24  # Rows and columns of the arrays under `kernels`.

REDUCTIONS = {
    "+": "{v} += {e};",
    "*": "{v} *= ({e}) | 1;",
    "^": "{v} ^= {e};",
    "|": "{v} |= 1u << ({e}) % 29;",
    "&": "{v} &= ~(1u << ({e}) % 29);",
    "max": "{{ unsigned x = {e}; if (x > {v}) {v} = x; }}",
    "min": "{{ unsigned x = {e}; {v} = x < {v} ? x : {v}; }}",
}

ROUTINES = """\
#pragma acc routine seq
unsigned mixed(unsigned x) { if (x % 3 == 0) return x * 2654435761u; return x ^ x >> 7; }

#pragma acc routine seq
unsigned nested(unsigned x, int depth) { return depth ? nested(x * 3 + 1, depth - 1) + x : x; }

#pragma acc routine vector
unsigned vector_sum(const unsigned *from, unsigned count) {
  unsigned sum = count;
  if (count == 5) return 77;
#pragma acc loop vector reduction(+:sum)
  for (unsigned k = 0; k < count; k++) sum += from[k] * (k + 1);
  return sum;
}

#pragma acc routine worker
unsigned worker_sum(const unsigned *from, unsigned count) {
  unsigned sum = 1;
#pragma acc loop reduction(^:sum)
  for (unsigned k = 0; k < count; k++) sum ^= vector_sum(from + k, k * 7 % 50);
  return sum;
}
"""


@dataclass(frozen=True)
class Place:
    """What the code at one point of a nest can use."""

    slot: str = "0"  # A number that differs in each iteration of the loops around it,
    slots: int = 1  # and is below this.
    values: tuple[str, ...] = ("seed",)
    free: tuple[str, ...] = LEVELS
    accumulators: tuple[tuple[str, str], ...] = ()
    depth: int = 0


@dataclass
class Writer:
    rng: random.Random
    lines: list[str] = field(default_factory=list)
    names: int = 0
    outputs: int = 0

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def header(self, trips: int) -> tuple[str, str]:
        """A loop of some shape with that many iterations, and the number of the one that runs."""
        index, rng = self.name("i"), self.rng
        kind = rng.choice(["int", "int", "long", "unsigned", "size_t"])
        step = rng.choice([1, 1, 1, 2, 3])
        low = rng.choice([0, 0, 1, 5] if kind[0] in "us" else [0, 0, 1, -7]) + (step if kind[0] in "us" else 0)
        high = low + trips * step
        zero = rng.choice(["", " + zero"])  # Hides the bound from the compiler.
        if self.chance(0.25):
            return (f"for ({kind} {index} = {high}{zero}; {index} > {low}; {index} -= {step})",
                    f"(unsigned)(({high} - {index}) / {step})")
        test = f"< {high}{zero}" if self.chance(0.7) else f"<= {high - 1}{zero}"
        return (f"for ({kind} {index} = {low}; {index} {test}; {index} += {step})",
                f"(unsigned)(({index} - {low}) / {step})" if step > 1 else f"(unsigned)({index} - {low})")


class ParallelNest(Writer):
    def value(self, place: Place) -> str:
        a, b = self.rng.choice(place.values), self.rng.choice(place.values[-3:])
        return self.rng.choice([f"{a} * 31 + {b}", f"in[({a} + {b}) % 512]", f"mixed({a} + {b})", f"({a} ^ {b}) + 3",
                                f"in[{place.slot} % 512] + {b}", f"nested({a}, {b} % 3)"])

    def trips(self, place: Place) -> int:
        sizes = [size for size in (0, 1, 2, 3, 5, 7, 31, 32, 33, 67, 130, 301, 1031) if size * place.slots <= SLOTS]
        return self.rng.choice(sizes[:9] if place.depth == 0 and self.chance(0.6) else sizes)

    def store(self, place: Place) -> Place:
        """Adds to an element, so that a statement that runs twice shows, and reads it back."""
        element = f"out[{self.outputs % 6 * SLOTS} + {place.slot}]"
        if self.outputs >= 6:
            self.lines += ["#pragma acc atomic update", f"tally[({self.value(place)}) % 16] += 1;"]
            return place
        self.outputs += 1
        before, after = self.name("t"), self.name("t")
        self.lines += [f"unsigned {before} = {element};", f"{element} += {self.value(place)};",
                       f"unsigned {after} = {element} - {before};"]
        return replace(place, values=(*place.values, after))

    def scratch(self, place: Place) -> Place:
        """An array that one inner loop fills and later code reads."""
        array, size = self.name("line"), self.rng.choice([3, 40, 100])
        index, result = self.name("k"), self.name("t")
        self.lines.append(f"unsigned {array}[{size}{self.rng.choice(['', ' + zero'])}];")
        self.lines += [f"#pragma acc loop {'vector' if place.free else 'seq'}",
                       f"for (int {index} = 0; {index} < {size}; {index}++) {array}[{index}] = {index} + {self.value(place)};",
                       f"{array}[1] += {array}[{size - 1}];",
                       f"unsigned {result} = {array}[1] + {array}[({self.value(place)}) % {size}];"]
        return replace(place, values=(*place.values, result))

    def statement(self, place: Place) -> Place:
        rng = self.rng
        kind = rng.choice(["store", "store", "add", "add", "loop", "loop", "loop", "branch", "call", "scratch", "skip"])
        if kind == "add" and place.accumulators:
            op, variable = rng.choice(place.accumulators)
            self.lines.append(REDUCTIONS[op].format(v=variable, e=self.value(place)))
        elif kind == "loop" and place.depth < 4:
            return self.loop(place)
        elif kind == "branch" and place.depth < 4:
            self.lines.append(f"if (({self.value(place)}) % 3) {{")
            self.block(replace(place, depth=place.depth + 1))
            self.lines.append("}")
        elif kind == "call" and place.free and place.slots < 3000:
            routine = "worker_sum" if "worker" in place.free and self.chance(0.5) else "vector_sum"
            result = self.name("t")
            self.lines.append(f"unsigned {result} = {routine}(in, ({self.value(place)}) % {9 if routine[0] == 'w' else 70});")
            return replace(place, values=(*place.values, result))
        elif kind == "scratch" and place.slots < 3000:
            return self.scratch(place)
        elif kind == "skip":
            self.lines.append(f"if (({self.value(place)}) % 5 == 0) continue;")
        else:
            return self.store(place)
        return place

    def block(self, place: Place) -> None:
        for _ in range(self.rng.randint(1, 3)):
            place = self.statement(place)
        self.store(place)

    def levels(self, place: Place) -> tuple[str, tuple[str, ...]]:
        """The clauses of a loop, and the levels that it leaves."""
        if not place.free or (place.depth > 0 and self.chance(0.2)):
            return "seq", place.free
        taken = ["gang"] if place.depth == 0 else [self.rng.choice(place.free)]
        taken += [level for level in LEVELS[LEVELS.index(taken[0]) + 1:] if self.chance(0.3)]
        return " ".join(taken), LEVELS[LEVELS.index(taken[-1]) + 1:]

    def loop(self, place: Place) -> Place:
        rng = self.rng
        clauses, free = self.levels(place)
        own = [(rng.choice(list(REDUCTIONS)), self.name("r")) for _ in range(rng.choice([0, 1, 1, 2]))]
        self.lines += [f"unsigned {variable} = {self.value(place)};" for _, variable in own]
        array = self.name("bins") if self.chance(0.15) and place.slots < 100 else ""
        if array:
            self.lines.append(f"unsigned {array}[5] = {{1, 2, 3, 4, 5}};")
            clauses += f" reduction(+:{array})"
        accumulators = (*place.accumulators, *own)
        clauses += "".join(f" reduction({op}:{variable})" for op, variable in accumulators)
        collapse = rng.choice([1, 1, 1, 2, 3])
        clauses += f" collapse({collapse})" if collapse > 1 else ""
        if place.depth == 0:
            sizes = [f"{name}({rng.choice(counts)})" for name, counts in
                     (("num_gangs", (1, 3, 40)), ("num_workers", (1, 2, 5, 32)), ("vector_length", (1, 32, 48, 128)))
                     if self.chance(0.25)]
            self.lines.append(f"#pragma acc parallel loop {clauses} {' '.join(sizes)} "
                              f"copyin(in[0:512]) copy(out[0:{6 * SLOTS}], tally[0:16])")
        else:
            self.lines.append(f"#pragma acc loop {clauses}")

        inner = replace(place, free=free, accumulators=accumulators, depth=place.depth + 1)
        for _ in range(collapse):
            trips = self.trips(inner)
            header, ordinal = self.header(trips)
            self.lines.append(header)
            inner = replace(inner, slot=f"({inner.slot} * {trips} + {ordinal})", slots=inner.slots * max(trips, 1),
                            values=(*inner.values, ordinal))
        self.lines.append("{")
        if array:
            self.lines.append(f"{array}[({self.value(inner)}) % 5] += {self.value(inner)};")
        self.block(inner)
        self.lines.append("}")
        results = [variable for _, variable in own] + ([f"({array}[0] + 3 * {array}[4])"] if array else [])
        return replace(place, values=(*place.values, *results))

    def body(self) -> list[str]:
        after = self.loop(Place())
        return [*self.lines, f"return {' + '.join(f'{k + 1} * {v}' for k, v in enumerate(after.values))};"]


class KernelsNest(Writer):
    """Rectangular and triangular nests over a matrix, a flat array, row pointers and pointers that overlap."""

    def subscript(self, indices: list[str]) -> str:
        index = self.rng.choice(indices)
        return self.rng.choice([index] * 5 + [f"{index} - 1", f"{index} + 1", f"{SIDE - 1} - {index}", "3"])

    def element(self, indices: list[str], habit: tuple[str, str]) -> str:
        row, column = habit if self.chance(0.7) else (self.subscript(indices), self.subscript(indices))
        return self.rng.choice([f"grid[{row}][{column}]", f"out[({row}) * side + {column}]", f"rows[{row}][{column}]",
                                f"other[({row}) * side + {column}]", f"line[{column}]", f"in[{row} + {column}]"])

    def statement(self, indices: list[str], habit: tuple[str, str]) -> None:
        value = f"{self.element(indices, habit)} * 3 + {self.element(indices, habit)} + {indices[-1]}"
        target = self.element(indices, habit).replace("in[", "line[")
        self.lines.append(self.rng.choice([
            f"{target} = {value};", f"{target} = {value};", f"{target} += {value};", f"sum += {value};",
            f"{{ last = {value}; {target} = last * last; }}", f"if (({value}) % 4 == 0) found = {indices[0]};",
            f"{{ unsigned x = {value}; if (x > most) most = x; }}", f"{target} = mixed({value}) + most;"]))

    def loop(self, indices: list[str]) -> None:
        rng = self.rng
        index = "ijk"[len(indices)]
        low, high = rng.choice(["1", "1", "2", *indices]), rng.choice(["side - 1", str(SIDE - 1), "side - 5", *indices])
        declaration = rng.choice(["int ", ""])
        if self.chance(0.2):
            self.lines.append("#pragma acc loop")
        self.lines.append(rng.choice([f"for ({declaration}{index} = {low}; {index} < {high}; {index}++) {{"] * 3 +
                                     [f"for ({declaration}{index} = {high} - 1; {index} >= {low}; {index}--) {{",
                                      f"for ({declaration}{index} = {low}; {index} < {high}; {index} += 2) {{"]))
        indices = [*indices, index]
        habit = (indices[max(len(indices) - 2, 0)], index)
        for _ in range(rng.choice([1, 1, 1, 2])):
            if len(indices) < 3 and self.chance(0.7 / len(indices)):
                self.loop(indices)
            else:
                self.statement(indices, habit[::-1] if self.chance(0.2) else habit)
        self.lines.append("}")

    def body(self) -> list[str]:
        rng, cells = self.rng, SIDE * SIDE
        start = [f"int side = {SIDE} + zero, i = 0, j = 0, k = 0;",
                 "unsigned sum = seed, most = 0, last = 0, found = 0;",
                 f"unsigned grid[{rng.choice([SIDE, 'side'])}][{rng.choice([SIDE, 'side'])}], line[{2 * SIDE}], *rows[{SIDE}];",
                 f"unsigned *other = out + {rng.choice([0, 1, SIDE, cells, cells, cells])};",
                 f"for (int r = 0; r < {SIDE}; r++) rows[r] = out + {3 * cells} + r * {rng.choice([SIDE, SIDE, SIDE, 5])};",
                 f"for (int c = 0; c < {cells}; c++) grid[c / side][c % side] = line[c % {2 * SIDE}] = c * 7;",
                 "#pragma acc kernels", "{"]
        for _ in range(rng.randint(1, 3)):
            self.loop([])
            if self.chance(0.3):
                self.lines.append(rng.choice(["line[3] += sum;", "sum += line[5];", "if (line[2] % 2) most /= 2;"]))
        kept = rng.sample(["last", "found", "i", "j"], rng.randint(0, 2))
        return [*start, *self.lines, "}",
                f"for (int c = 0; c < {cells}; c++) sum = sum * 3 + grid[c / side][c % side] + line[c % {2 * SIDE}];",
                f"return {' + '.join(['sum', 'most', *kept])};"]


MAIN = f"""
int main(void) {{
  static unsigned in[512], out[2][{6 * SLOTS}], tally[2][16];
  for (unsigned k = 0; k < 512; k++) in[k] = mixed(k * k + 1);
  for (unsigned k = 0; k < 3000; k++) out[0][k] = out[1][k] = k;
  unsigned *mine = malloc(sizeof out[0]);
  memcpy(mine, out[0], sizeof out[0]);
  unsigned got = with_directives(in, mine, tally[0], 12345, 0);
  unsigned expected = in_order(in, out[1], tally[1], 12345, 0);
  if (got != expected) fprintf(stderr, "error: the result is %u, not %u\\n", got, expected);
  int differs = memcmp(mine, out[1], sizeof out[1]) || memcmp(tally[0], tally[1], sizeof tally[1]);
  if (differs) fprintf(stderr, "error: the arrays differ\\n");
  return got != expected || differs;
}}
"""


def program(seed: int) -> str:
    rng = random.Random(seed)
    body = KernelsNest(rng).body() if seed % 3 == 0 else ParallelNest(rng).body()
    parameters = "(const unsigned *in, unsigned *out, unsigned *tally, unsigned seed, int zero) {"
    return "\n".join([f"// A random loop nest, from the seed {seed}.",
                      "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n", ROUTINES,
                      f"unsigned with_directives{parameters}", *body, "}\n",
                      f"unsigned in_order{parameters}", *(line for line in body if not line.startswith("#")), "}",
                      MAIN])
