"""Makes C programs whose nests have the shapes that the plan tunes: streams, stencils, convolutions, products,
reduced rows and tallies. Each runs its nest with and without directives, for several sizes and alignments, and
exits with 0 only if the two always agree.

All values are small whole numbers, so any order of a sum gives the same bits. Arrays have no slack, so a range
test that is wrong at an edge shows as a fault.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

INPUTS = ("float", "double", "unsigned", "unsigned char", "short", "long")
OUTPUTS = ("float", "double", "int", "long")


@dataclass
class Pattern:
    """A nest over `a` and `b` that writes `out` and adds to `total`. Its sizes are `l`, `m` and `n`."""

    code: list[str]
    lengths: tuple[str, str, str]  # Of `a`, `b` and `out`.
    sizes: Callable[[], tuple[int, int, int]]
    output: str = ""


class Patterns:
    def __init__(self, rng: random.Random, cells: int) -> None:
        self.rng, self.cells = rng, cells

    def near(self, size: float) -> int:
        """Mostly a size that keeps rows aligned."""
        whole = max(int(size * self.rng.uniform(0.8, 1.3)), 4)
        return self.rng.choice([whole, -(-whole // 4) * 4, -(-whole // 32) * 32, -(-whole // 32) * 32])

    def finish(self, target: str, value: str) -> list[str]:
        return [f"{target} {self.rng.choice(['=', '=', '+='])} {value};",
                *([f"total += (long){target} % 64;"] if self.rng.random() < 0.3 else [])]

    def nest(self, headers: list[str], body: list[str]) -> list[str]:
        clauses = " reduction(+:total)" if any("total" in line for line in body) else ""
        clauses += f" collapse({len(headers)})" if len(headers) > 1 else ""
        clauses += self.rng.choice([""] * 9 + [" vector_length(64)", " num_gangs(7)"])
        return [f"#pragma acc parallel loop{clauses}", *headers, "{", *body, "}"]

    def stream(self) -> Pattern:
        rng = self.rng
        low, shift = rng.choice([0, 0, 1, 3, 4, 37]), rng.choice([0, 0, 0, 1, 4])
        value = rng.choice([f"a[i + {shift}] * 2 + b[i]", f"twice(a[i + {shift}]) + b[(int)a[i]]",
                            f"a[i + {shift}] + (i + 1 < n ? b[i + 1] : 9)", f"a[i + {shift}] + b[n - 1 - i]",
                            f"64 * (4.0 / (1 << (int)a[i + {shift}]) + 1.0f / sqrtf(1 << 2 * ((int)b[i] % 4)))"])
        return Pattern(self.nest([f"for (int i = {low}; i < n; i++)"], self.finish("out[i]", value)),
                       (f"n + {shift}", "n", "n"), lambda: (1, 1, self.near(self.cells)))

    def window(self) -> Pattern:
        index = self.rng.choice(["i + k", "i + m - 1 - k"])
        taps = self.rng.choice([3, 8, 13, 150])
        body = ["double sum = 0;", f"for (int k = 0; k < m; k++) sum += b[k] * a[{index}];", *self.finish("out[i]", "sum")]
        return Pattern(self.nest(["for (int i = 0; i < n; i++)"], body), ("n + m - 1", "m", "n"),
                       lambda: (1, taps, self.near(self.cells / 2)))

    def stencil(self) -> Pattern:
        rng = self.rng
        axes = rng.choice([[("j", "m", "n"), ("i", "n", "1")], [("k", "l", "m * n"), ("j", "m", "n"), ("i", "n", "1")]])
        radius, is_guarded = rng.choice([1, 1, 2]), rng.random() < 0.4
        margin = 0 if is_guarded else radius
        body = [f"int at = {' + '.join(f'{index} * {stride}' for index, _, stride in axes)};", "double sum = b[at];"]
        for index, size, stride in axes:
            for step in rng.sample([-radius, radius, -1, 1], rng.randint(1, 3)):
                guard = f"if ({index} + {step} >= 0 && {index} + {step} < {size}) " if is_guarded else ""
                body.append(f"{guard}sum += {rng.randint(1, 5)} * a[at + {step} * {stride}];")
        headers = [f"for (int {index} = {margin}; {index} < {size} - {margin}; {index}++)" for index, size, _ in axes]
        side = self.cells ** (1 / len(axes))
        return Pattern(self.nest(headers, body + self.finish("out[at]", "sum")), ("l * m * n",) * 3,
                       lambda: (self.near(side) if len(axes) == 3 else 1, self.near(side), self.near(side)))

    def convolution(self) -> Pattern:
        radius, is_guarded = self.rng.choice([1, 2]), self.rng.random() < 0.4
        margin = "0" if is_guarded else "l"
        guard = "if (j + y >= 0 && j + y < m && i + x >= 0 && i + x < n) " if is_guarded else ""
        body = ["float sum = 0;", "for (int y = -l; y <= l; y++)", "for (int x = -l; x <= l; x++)",
                f"{guard}sum += b[(y + l) * (2 * l + 1) + x + l] * a[(j + y) * n + i + x];",
                *self.finish("out[j * n + i]", "sum")]
        headers = [f"for (int {index} = {margin}; {index} < {size} - {margin}; {index}++)" for index, size in (("j", "m"), ("i", "n"))]
        side = math.sqrt(self.cells)
        return Pattern(self.nest(headers, body), ("m * n", "(2 * l + 1) * (2 * l + 1)", "m * n"),
                       lambda: (radius, self.near(side), self.near(side)))

    def product(self) -> Pattern:
        rng = self.rng
        term = f"{rng.choice(['a[j * l + k]', 'a[k * m + j]'])} * {rng.choice(['b[k * n + i]', 'b[i * l + k]'])}"
        body = rng.choice([[f"for (int k = 0; k < l; k++) out[j * n + i] += {term};"],
                           ["float sum = 1;", f"for (int k = 0; k < l; k++) sum += {term};",
                            *self.finish("out[j * n + i]", "sum")]])
        side = math.sqrt(self.cells)
        return Pattern(self.nest(["for (int j = 0; j < m; j++)", "for (int i = 0; i < n; i++)"], body),
                       ("m * l", "l * n", "m * n"), lambda: (rng.choice([3, 20, 23]), self.near(side), self.near(side)))

    def reduced_rows(self) -> Pattern:
        rng = self.rng
        term, count = rng.choice([("a[j * n + i] * b[i]", "n"), ("a[i * m + j]", "n"), ("a[i * m + j] + b[i]", "n"),
                                  ("b[i] * a[j] + i % 3", "n"), ("a[j * n + i] * b[(int)a[j + i] % n]", "j * 7 % (n + 1)")])
        body = ["long sum = j; double most = -1;", "#pragma acc loop reduction(+:sum) reduction(max:most)",
                f"for (int i = 0; i < {count}; i++) {{", f"int term = {term};", "sum += term;",
                "most = fmax(most, term * 3 + (i + j) % 101);", "}", *self.finish("out[j]", "sum * 512 + most")]

        def sizes() -> tuple[int, int, int]:
            rows = rng.choice([1, 3, 40, self.near(math.sqrt(self.cells)), self.near(self.cells / 30)])
            return 1, rows, self.near(2 * self.cells / rows)

        return Pattern(self.nest(["for (int j = 0; j < m; j++)"], body), ("m * n", "n", "m"), sizes, "long")

    def tally(self) -> Pattern:
        bins = self.rng.choice([7, 256, 300, 20000])
        body = ["#pragma acc atomic update", f"out[((int)a[i] * 37 + i % 1009) % m] += {self.rng.choice(['1', 'b[i]'])};"]
        return Pattern(self.nest(["for (int i = 0; i < n; i++)"], body), ("n", "n", "m"),
                       lambda: (1, bins, self.near(self.cells)), self.rng.choice(["int", "long", "double"]))


COMPARE = """
int differs(int l, int m, int n, int skip) {{
  long lengths[] = {{{lengths}}}, outputs = lengths[2] + skip;
  input *a = malloc((lengths[0] + skip) * sizeof *a), *b = malloc(lengths[1] * sizeof *b);
  output *out = malloc(outputs * sizeof *out), *expected = malloc(outputs * sizeof *out);
  for (unsigned k = 0; k < lengths[0] + skip; k++) a[k] = k * 2654435761u >> 29;
  for (unsigned k = 0; k < lengths[1]; k++) b[k] = k * 2246822519u >> 29;
  for (long k = 0; k < outputs; k++) out[k] = expected[k] = k % 13;
  int is_wrong = with_directives(out + skip, a + skip, b, l, m, n) != in_order(expected + skip, a + skip, b, l, m, n);
  is_wrong |= memcmp(out, expected, outputs * sizeof *out) != 0;
  if (is_wrong) fprintf(stderr, "error: the results differ for the sizes %d, %d and %d\\n", l, m, n);
  free(a), free(b), free(out), free(expected);
  return is_wrong;
}}
"""


def program(seed: int, cells: int) -> str:
    """A program whose arrays have about `cells` elements."""
    rng = random.Random(seed)
    maker = Patterns(rng, cells)
    kinds = [maker.stream, maker.stencil, maker.reduced_rows, maker.convolution, maker.product, maker.reduced_rows,
             maker.stencil, maker.window, maker.tally]
    pattern = kinds[seed % len(kinds)]()
    head = "(output *out, const input *a, const input *b, int l, int m, int n) {\nlong total = 0;"
    calls = [f"differs({', '.join(map(str, pattern.sizes()))}, {skip})" for skip in (0, rng.choice([0, 1]))]
    return "\n".join([f"// A random loop nest, from the seed {seed}.",
                      *(f"#include <{name}.h>" for name in ("math", "stdio", "stdlib", "string")),
                      f"typedef {rng.choice(INPUTS)} input;", f"typedef {pattern.output or rng.choice(OUTPUTS)} output;",
                      "static int twice(int x) { return 2 * x; }",
                      f"long with_directives{head}", *pattern.code, "return total;\n}",
                      f"long in_order{head}", *(line for line in pattern.code if line[0] != "#"), "return total;\n}",
                      COMPARE.format(lengths=", ".join(pattern.lengths)),
                      f"int main(void) {{ return {' || '.join(calls)}; }}\n"])
