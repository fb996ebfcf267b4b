"""Programs in which the results of reductions pass through the host's arithmetic into later kernels: for `futures`.

The vectors hold small whole numbers, so that no sum rounds. The host's arithmetic does round, and must do so alike
wherever it is done.
"""

import random
from collections.abc import Callable

from . import tree
from .tree import optional

PRELUDE = """#include <math.h>
#include <stdio.h>
double p[N], q[N], r[N], kept[4], global = 2;
float single[N];
#define EACH for (int i = 0; i < N; i++)
#define WHOLE(x) (fabs(x) < 1e9 ? (long)(fabs(x) * 4096) : 5)
void show(double x) { fabs(x) < INFINITY ? printf("%a\\n", x + 0.0) : puts("wild"); }
double halved(double x) { return x / 2; }
double dot(const double *x, const double *y) {
double sum = 0;
#pragma acc parallel loop reduction(+:sum) present(x[0:N], y[0:N])
EACH sum += x[i] * y[i];
return sum;
}
float largest(const double *x, float least) {
#pragma acc parallel loop reduction(max:least) present(x[0:N])
EACH least = fmaxf(least, x[i] - i % 7);
return least;
}
void stir(double *z, const double *x, double by) {
#pragma acc parallel loop present(z[0:N], x[0:N])
EACH z[i] = ((long)x[i] * 3 + WHOLE(by) + i) % 31;
}
void shift(double *z, const double *x, float by, double more) {
#pragma acc parallel loop present(z[0:N], x[0:N])
for (int i = 1; i < N - 1; i++) z[i] = ((long)(x[i - 1] + 2 * x[i + 1]) + WHOLE(by) + WHOLE(more)) % 29;
}
double twice(double *z, double by, int depth) {
stir(z, z, by / 3);
if (depth == 0) return by;
for (int k = 0; k < depth; k++) {
if (k == 2) return -by;
}
return sqrt(fabs(twice(z, by - dot(z, z), depth - 1)));
}
void through_memory(double *z, double by) {
double *at = &by;
stir(z, z, *at);
}
int main(void) {
double a = 1, b = 2, c = 0.3, (*indirect)(const double *, const double *) = dot;
float f = 0.7f, g = 3;
EACH p[i] = i % 13, q[i] = i % 5, r[i] = 1;
#pragma acc data copy(p, q, r, single)
"""
DOUBLES, FLOATS, VECTORS = ["a", "b", "c"], ["f", "g"], ["p", "q", "r"]


class Solver:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.labels = 0

    def scalar(self) -> str:
        return self.dice.choice(DOUBLES + FLOATS)

    def value(self, depth: int = 2) -> str:
        if depth == 0 or self.dice.random() < 0.25:
            return self.scalar() if self.dice.random() < 0.8 else self.dice.choice(["0.1", "3.0f", "step", "global", "kept[1]"])
        x, y = self.value(depth - 1), self.value(depth - 1)
        return self.dice.choice([
            f"({x} + {y})", f"({x} - {y})", f"({x} * 0.37 + {y})", f"({x} / (fabs({y}) + 1))", f"({x} * {y} / 1e6)",
            f"(- {x})", f"sqrt(fabs({x}))", f"sqrtf(fabsf({x}))", f"fmin({x}, {y})", f"fmaxf({x}, {y})", f"((float){x})",
            self.dice.choice([f"halved({x})", f"({x} < {y} ? {x} : 1.5)", f"floor({x})"]),
        ])

    def reduction(self) -> str:
        x, y, z = (self.dice.choice(VECTORS) for _ in range(3))
        target, (one, other) = self.scalar(), self.dice.sample(DOUBLES, 2)
        return self.dice.choice([
            f"{target} = dot({x}, {y});\n",
            f"{target} = dot({x}, {y}) / (dot({y}, {z}) + 1);\n",
            f"{target} += 1 / (1 + dot({x}, {y}));\n",
            f"{target} = largest({x}, fmin(fabs({self.value(1)}), 20));\n",
            f"{target} = twice({x}, {self.value(1)}, {self.dice.randrange(4)});\n",
            f"{target} = indirect({x}, {y});\n",
            f"dot({x}, {y});\n",
            f"{one} = 0, {other} = -1;\n#pragma acc parallel loop reduction(+:{one}) reduction(max:{other})\n"
            f"EACH {one} += {x}[i], {other} = fmax({other}, {y}[i]);\n",
            f"{one} = 0;\n#pragma acc kernels loop independent reduction(+:{one})\n"
            f"EACH {x}[i] = ((long){y}[i] + WHOLE({other})) % 23, {one} += {x}[i];\n",
            f"{{\nint count = 0;\n{one} = 1;\n#pragma acc parallel loop reduction(+:{one}, count)\n"
            f"EACH {one} += {x}[i], count += {y}[i] > 9;\n{other} = count;\n}}\n",
        ])

    def use(self) -> str:
        z, x = self.dice.sample(VECTORS, 2)
        return self.dice.choice([
            f"stir({z}, {x}, {self.value()});\n",
            f"stir({z}, {z}, {self.scalar()});\n",
            f"shift({z}, {x}, {self.value()}, {self.value(1)});\n",
            f"through_memory({z}, {self.value(1)});\n",
            f"#pragma acc parallel loop\nEACH {z}[i] = ((long){x}[i] + WHOLE({self.scalar()}) + WHOLE({self.scalar()})) % 19;\n",
            f"#pragma acc parallel loop\nEACH single[i] = {self.scalar()};\n",
            f"#pragma acc parallel loop async\nEACH {z}[i] = ((long){x}[i] + WHOLE({self.scalar()})) % 17;\n#pragma acc wait\n",
        ])

    def host(self) -> str:
        self.labels += 1
        label = f"past{self.labels}"
        return self.dice.choice([
            f"show({self.value()});\n",
            f"{self.dice.choice(['global', 'kept[1]'])} = {self.value(1)};\n",
            f"if ({self.value(1)} > {self.value(1)}) {{\n{self.use()}}}\n",
            f"if (step % 3 == 1) {{\n{self.reduction()}}}\n",
            f"for (int k = 0; k < step % 3; k++) {self.scalar()} += {self.scalar()} / 7;\n",
            f"if (step % 4 == 2) goto {label};\n{self.reduction()}{label}:;\n",
            f"if (step % 5 == 3 && {self.scalar()} > 1) continue;\n",
            "#pragma acc update self(single[7:1])\nshow(single[7]);\n",
        ])

    def text(self) -> str:
        kinds: list[Callable[[], str]] = [self.reduction, self.use, self.host,
                                          lambda: f"{self.scalar()} = {self.value()};\n"]
        weights = [4, 5, self.dice.choice([0, 1, 3]), 3]
        steps = [make() for make in self.dice.choices(kinds, weights, k=self.dice.randint(4, 12))]
        return (f"#define N {self.dice.choice([3000, 4099, 6000])}\n{PRELUDE}"
                f"for (int step = 0; step < {self.dice.choice([7, 14, 30])}; step++) {{\n{''.join(map(optional, steps))}}}\n"
                + "".join(optional(f"show({scalar});\n") for scalar in DOUBLES + FLOATS)
                + "long sum = 0;\nEACH sum += (long)(p[i] + 3 * q[i] + 5 * r[i]) * (i % 97);\n"
                + 'printf("%ld\\n", sum), show(single[9]);\n}\n')


def program(seed: int) -> tree.Node:
    return tree.parse(Solver(seed).text())
