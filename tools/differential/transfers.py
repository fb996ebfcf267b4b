"""Programs whose kernels and host code take turns on a few arrays, with no lasting data region: for `residency`.

A program may count on what a device with its own memory does: zeros where no clause fills, writes that `copyin`
drops, old values on the host inside a data region. Where memory is shared, as under gcc, it does the same by hand.
"""

import random
from dataclasses import dataclass

from . import tree
from .tree import optional

PRELUDE = """#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _OPENACC
#include <openacc.h>
#endif
typedef unsigned word;
struct Grid { int n; word *u, *v; };
struct Whole { int steps; word u[N], v[N]; } whole;
word first[N], second[N], saved[N], digest;
int is_shared = 1;
void mix(word value) { digest = digest * 31 + value; }
void mix_all(const word *values, int count) {
for (int i = 0; i < count; i++) mix(values[i]);
}
int by_value(const void *a, const void *b) { return (*(word *)a > *(word *)b) - (*(word *)a < *(word *)b); }
#pragma acc routine seq
void put(word *to, int at, word value) { to[at] = value; }
int main(void) {
#ifdef _OPENACC
#pragma acc data create(is_shared)
is_shared = acc_deviceptr(&is_shared) == &is_shared;
#endif
word local[N], *pool = calloc(2 * N, sizeof(word)), *p = calloc(N, sizeof(word)), *q = calloc(N, sizeof(word));
word *low = pool, *high = pool + N, *swap, **rows = malloc(R * sizeof *rows), **other = malloc(R * sizeof *rows), **turn;
struct Grid grid = {N, calloc(N, sizeof(word)), calloc(N, sizeof(word))}, *g = &grid;
for (int i = 0; i < R; i++) rows[i] = calloc(C, sizeof(word)), other[i] = calloc(C, sizeof(word));
for (int i = 0; i < N; i++) local[i] = first[i] = p[i] = i, whole.u[i] = low[i] = g->u[i] = 3 * i;
"""

# The arrays of a pair may meet in one kernel, whatever their clauses.
PAIRS = [("first", "second"), ("p", "q"), ("p", "local"), ("g->u", "g->v"), ("whole.u", "whole.v"), ("low", "high"),
         ("grid.u", "q")]


@dataclass(frozen=True)
class Span:
    start: int
    count: int

    def of(self, array: str) -> str:
        return f"{array}[{self.start}:{self.count}]"

    def loop(self) -> str:
        return f"for (int i = {self.start}; i < {self.start + self.count}; i++)"

    def bytes_of(self, array: str) -> str:
        return f"{array} + {self.start}"

    @property
    def size(self) -> str:
        return f"{self.count} * sizeof(word)"


class Story:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.rows = self.dice.choice([8, 70, 70])
        self.columns = self.dice.choices([3, 21, 600, 9000 * 70 // self.rows], [4, 6, 4, 1])[0]
        self.length = self.rows * self.columns
        self.pairs = self.dice.sample(PAIRS, self.dice.randint(1, 2))
        self.uses_rows = self.dice.random() < 0.4

    def number(self) -> int:
        return self.dice.randrange(1, 100)

    def span(self) -> Span:
        start = self.dice.randrange(self.length)
        return self.dice.choices([Span(0, self.length), Span(1, self.length - 2),
                                  Span(start, self.dice.randint(1, self.length - start))], [6, 1, 1])[0]

    def pair(self) -> tuple[str, str]:
        one, two = self.dice.choice(self.pairs)
        return (one, two) if self.dice.random() < 0.5 else (two, one)

    def holders(self, *arrays: str) -> str:
        names = {"g->": "g[0:1]", "grid.": "grid"}
        return "".join({f" copyin({clause})" for prefix, clause in names.items() if any(prefix in a for a in arrays)})

    def fill(self, target: str, source: str, span: Span) -> tuple[str, bool]:
        """A loop that stores to `target` without reading it, and whether it leaves out no element."""
        value, end, shift = f"{source}[i] * {self.number()} + step", span.start + span.count, span.start
        width = self.dice.choice([w for w in (1, 2, 3, 7) if span.count % w == 0])
        stride, count = self.dice.choice([width, width, width + 1]), span.count // (width + 1) + 1
        count = span.count // width if stride == width else count - 1
        nest = (f"for (int r = 0; r < {count}; r++)\nfor (int c = 0; c < {width}; c++) {{\n"
                f"int i = {shift} + r * {stride} + c;\n{target}[i] = {value};\n}}")
        return self.dice.choice([
            (f"{span.loop()} {target}[i] = {value};", True),
            (f"{span.loop()} put({target}, i, {value});", True),
            (f"{span.loop()} {target}[{end - 1 + shift} - i] = {value};", True),
            (f"{span.loop()} if ({source}[i] & 1) {target}[i] = {value}; else {target}[i] = i;", True),
            (f"{span.loop()} if ({source}[i] & 2) {target}[i] = {value};", False),
            (f"{span.loop()} {{\nif (i % 5 == 0) continue;\n{target}[i] = {value};\n}}", False),
            (f"for (int i = {shift + 1}; i < {end - 1}; i++) {target}[i] = {value};", False),
            (f"for (int i = {shift}; i < {end}; i += 2) {target}[i] = {value};", False),
            (nest, stride == width),
        ])

    def kernel(self) -> str:
        (target, source), span = self.pair(), self.span()
        directive = f"#pragma acc {self.dice.choice(['parallel loop', 'parallel loop', 'kernels loop independent'])}"
        update = f"{span.loop()} {target}[i] += {source}[i] ^ {self.number()};\n"
        held, reads = self.holders(target, source), f" copyin({span.of(source)})"
        loop, is_whole = self.fill(target, source, span)
        zeros = "" if is_whole else f"if (is_shared) memset({span.bytes_of(target)}, 0, {span.size});\n"
        return self.dice.choice([
            f"{directive}\n{update}",
            f"{directive}\n{loop}\n",
            f"{directive}{held} copy({span.of(target)}){reads}\n{update}",
            f"{directive}{held} copy({span.of(target)}, {span.of(source)})\n{loop}\n",
            f"{zeros}{directive}{held} copyout(zero: {span.of(target)}){reads}\n{loop}\n",
            f"{zeros}{directive}{held} copyout(zero: {span.of(target)}){reads}\n{loop}\n",
            f"if (is_shared) memset({span.bytes_of(target)}, 0, {span.size});\n"
            f"{directive}{held} copyout(zero: {span.of(target)}){reads}\n{update}",
            f"if (is_shared) memcpy(saved, {target}, sizeof saved);\n"
            f"{directive}{held} copyin({span.of(target)}){reads}\n{update}"
            f"if (is_shared) memcpy({target}, saved, sizeof saved);\n",
            f"{{\nword sum = 0;\n{directive} reduction(+:sum)\n{span.loop()} sum += {source}[i] * i;\nmix(sum);\n}}\n",
            f"swap = {target};\n{directive}{held} copyout({span.of(target)}) copyin({span.of('swap')})\n"
            f"{span.loop()} {target}[i] = swap[i] + 1;\n",
            f"{directive}{held} copy({span.of(target)}){reads} async\n{update}#pragma acc wait\n",
        ])

    def region(self) -> str:
        """Its host code reads the values from before it, unless it has asked for the new ones."""
        (target, source), span = self.pair(), self.span()
        at, held = span.start + self.dice.randrange(span.count), self.holders(target, source)
        loop, is_whole = self.fill(target, source, span)
        clause = self.dice.choice(["copy", "copy", "copyin", "copyout" if is_whole else "copy"])
        # Of two sections of one allocation, a kernel must name the one that it means.
        directive = "#pragma acc parallel loop" + f" present({span.of(target)}, {span.of(source)})" * ("low" in (target, source))
        kernels = f"{directive}\n{loop}\n" + optional(
            f"{directive}\n{span.loop()} {target}[i] ^= i + {self.number()};\n")
        look = self.dice.choice(["", "", f"mix(is_shared ? saved[{at}] : {target}[{at}]);\n",
                                 f"#pragma acc update self({target}[{at}:1])\nmix(saved[{at}] = {target}[{at}]);\n",
                                 f"{target}[{at}] = saved[{at}] = 7;\n#pragma acc update device({target}[{at}:1])\n"])
        before = f"if (is_shared) memcpy(saved, {target}, sizeof saved);\n"
        after = f"if (is_shared) memcpy({target}, saved, sizeof saved);\n" if clause == "copyin" else ""
        if self.dice.random() < 0.7:
            return (f"{before}#pragma acc data{held} {clause}({span.of(target)}) copyin({span.of(source)})\n"
                    f"{{\n{kernels}{look}}}\n{after}")
        enters, exits = "create" if clause == "copyout" else "copyin", "delete" if clause == "copyin" else "copyout"
        return (f"{before}#pragma acc enter data{held} {enters}({span.of(target)}) copyin({span.of(source)})\n"
                f"{kernels}{look}#pragma acc exit data {exits}({span.of(target)}) delete({span.of(source)})"
                f"{held.replace('copyin', 'delete')}\n{after}")

    def host(self) -> str:
        (target, source), span, at = self.pair(), self.span(), self.dice.randrange(self.length)
        few = Span(at, min(self.dice.randint(1, 300), self.length - at))
        return self.dice.choice([
            f"mix({source}[{at}]);\n",
            f"{target}[{at}] += {self.number()};\n",
            f"for (int i = {at} % 9; i < N; i += N / 9 + 1) mix({source}[i]);\n",
            f"for (int i = 0; i < 40; i++) {target}[(i * i * 977 + {at}) % N] ^= i;\n",
            f"mix_all({span.bytes_of(source)}, {span.count});\n",
            f"{few.loop()} {target}[i] = {source}[i] + 1;\n",
            f"memcpy({span.bytes_of(target)}, {span.bytes_of(source)}, {span.size});\n",
            f"memset({few.bytes_of(target)}, {self.number()}, {few.size});\n",
            f"mix(memcmp({target}, {source}, {span.size}) == 0);\n",
            f"qsort({few.bytes_of(target)}, {few.count}, sizeof(word), by_value);\n",
            f'snprintf((char *)({target} + {at}), sizeof(word), "%d", {self.number()});\n',
            f"#pragma omp parallel for\n{span.loop()} {target}[i] += {source}[i];\n",
            f"swap = {source} - 100000;\nmix(swap[100000 + {at}]);\n",
            "swap = p, p = q, q = swap;\n",
            "swap = g->u, g->u = g->v, g->v = swap;\n",
            "p = realloc(p, N * sizeof(word));\n",
            "free(q), q = calloc(N, sizeof(word));\n",
            "whole.steps++;\n",
        ])

    def row_step(self) -> str:
        target, source = self.dice.sample(["rows", "other"], 2)
        row, column = self.dice.randrange(self.rows), self.dice.randrange(self.columns)
        nest = "#pragma acc parallel loop collapse(2){}\nfor (int i = 0; i < R; i++)\nfor (int j = 0; j < C; j++) "
        update, whole = f"{target}[i][j] += {source}[i][j] * {self.number()} + i;\n", "[0:R][0:C]"
        return self.dice.choice([
            nest.format("") + update,
            nest.format(f" copy({target}{whole}) copyin({source}{whole})") + update,
            nest.format(f" copyout({target}{whole}) copyin({source}{whole})") + f"{target}[i][j] = {source}[i][j] + j;\n",
            f"turn = {target};\n" + nest.format(f" copyout({target}{whole}) copyin(turn{whole})")
            + f"{target}[i][j] = turn[i][j] + j;\n",
            "".join([f"for (int i = 0; is_shared && i < R; i++) memset({target}[i], 0, C * sizeof(word));\n",
                     nest.format(f" copyout(zero: {target}{whole}) copyin({source}{whole})"), "if (j % 2) ", update]),
            f"#pragma acc data copy({target}{whole}) copyin({source}{whole})\n{{\nword old = {target}[{row}][0];\n"
            + nest.format("") + update + f"mix(is_shared ? old : {target}[{row}][0]);\n}}\n",
            f"#pragma acc data copy({target}{whole}) copyin({source}{whole})\n{{\n" + nest.format("") + update + "}\n",
            f"swap = {target}[{row}];\n#pragma acc parallel loop\nfor (int j = 0; j < C; j++) swap[j] += j;\n",
            f"mix({source}[{row}][{column}]);\n",
            f"{target}[{row}][{column}] += {self.number()};\n",
            "turn = rows, rows = other, other = turn;\n",
            f"swap = rows[{row}], rows[{row}] = other[0], other[0] = swap;\n",
            f"free({target}[{row}]), {target}[{row}] = calloc(C, sizeof(word));\n",
        ])

    def text(self) -> str:
        kinds = [self.kernel, self.region, self.host, self.row_step]
        steps = [make() for make in self.dice.choices(kinds, [5, 2, 3, 8 * self.uses_rows], k=self.dice.randint(4, 12))]
        arrays = ["first", "second", "p", "q", "local", "g->u", "g->v", "whole.u", "whole.v", "low", "high"]
        return (f"#define R {self.rows}\n#define C {self.columns}\n#define N (R * C)\n{PRELUDE}"
                "for (int step = 0; step < 3; step++) {\n" + "".join(map(optional, steps)) + 'printf("%u\\n", digest);\n}\n'
                + "".join(optional(f"mix_all({array}, N);\n") for array in arrays)
                + optional("for (int i = 0; i < R; i++) mix_all(rows[i], C), mix_all(other[i], C);\n")
                + 'printf("%u\\n", digest);\n}\n')


def program(seed: int) -> tree.Node:
    return tree.parse(Story(seed).text())
