"""--trap-nan in the loops that `cpu` first runs with no traps, and in those that a team shares."""

import re
import unittest

from command import FAULT, CommandTest

ARRAYS = """\
int n = 100000, m = 300;
double *x = malloc(n * sizeof *x), *y = malloc(n * sizeof *y), s = 0;
for (int i = 0; i < n; i++) x[i] = i, y[i] = 3;
"""
LOOP = "#pragma acc parallel loop\nfor (int i = 0; i < n; i++) "
ROWS = "#pragma acc parallel loop\nfor (int i = 0; i < m; i++) "
PRODUCT = """\
#pragma acc parallel loop collapse(2)
for (int i = 0; i < m; i++)
  for (int j = 0; j < m; j++) {
    double t = 0;
    for (int k = 0; k < m; k++) t += x[i * m + k] * x[k * m + j];
    y[i * m + j] = %s;
  }
"""


class TrapNan(CommandTest):
    def trap(self, text: str, device: str = "cpu") -> str:
        errors = self.accsh("--trap-nan", "--verify-ir", "--device", device, self.write("s.acc", text),
                            status=FAULT).stderr
        return str(re.findall(r"error: (.*) \[nan\]", errors)[0])

    def test_the_first_operation_is_found_with_its_operands(self) -> None:
        for loop, message in {
            LOOP + "y[i] = 1 / (x[i] - 70001);": "1 / 0 gives an infinity at i=70001",
            LOOP + "y[i] = y[i] / (x[i] - 70001);": "3 / 0 gives an infinity at i=70001",
            LOOP + "{ y[i] += 1; y[i] = y[i] / (x[i] - 70001); }": "4 / 0 gives an infinity at i=70001",
            LOOP + "if (i % 2) y[i] = y[i] / (x[i] - 70001);": "3 / 0 gives an infinity at i=70001",
            LOOP + "{ if (i < 9) continue; y[i] /= x[i] * (i != 777); }": "3 / 0 gives an infinity at i=777",
            LOOP + "y[i] = 1 / (2 / (x[i] - 5));": "2 / 0 gives an infinity at i=5",
            LOOP + "y[i] = fmin(1, log(fabs(x[i] - 5)));": "log(0) gives an infinity at i=5",
            LOOP + "y[i] = i > 3 ? 1 / (2 / (x[i] * (i != 9))) : 0;": "2 / 0 gives an infinity at i=9",
            LOOP + "{ double t = 1 / (x[i] - 5); t = 2; y[i] = t * t; }": "1 / 0 gives an infinity at i=5",
            LOOP + "{ double t = 1 / (x[i] - 5); y[i] = i > 9 ? t * 2 : 0; }": "1 / 0 gives an infinity at i=5",
            LOOP + "y[i] = (float)(i == 8 ? 1e300 : x[i]) > 0;": "(float)(1e+300) gives an infinity at i=8",
            LOOP + "y[i] = x[(int)(1 / (x[i] - 5)) + 1];": "1 / 0 gives an infinity at i=5",
            LOOP.replace("loop", "loop reduction(+: s)") + "s += 1 / (x[i] - 5);": "1 / 0 gives an infinity at i=5",
            LOOP.replace("loop", "loop reduction(min: s)") + "s = fmin(s, 1 / fabs(x[i] - 5));":
                "1 / 0 gives an infinity at i=5",
            ROWS + "{ double t = 1; for (int j = 0; j < m; j++) t *= i == 7 ? 0x1p600 : 1; y[i] = 1 / t; }":
                "4.149515568880993e+180 * 4.149515568880993e+180 gives an infinity at i=7, j=1",
            ROWS + "for (int j = 0; j < m; j++) y[i * m + j] /= x[i * m + j] - 905;":
                "3 / 0 gives an infinity at i=3, j=5",
            PRODUCT % "y[i * m + j] / (t * (i != 13 || j != 290))": "3 / 0 gives an infinity at i=13, j=290",
            PRODUCT % "2 / (t * (i != 13 || j != 290))": "2 / 0 gives an infinity at i=13, j=290",
        }.items():
            for device in "cpu", "interp", "gpu":
                if device == "cpu" or "k < m" not in loop:
                    with self.subTest(loop, device=device):
                        self.assertEqual(self.trap(ARRAYS + loop, device), message)

    def test_a_loop_that_meets_an_old_infinity_takes_effect_once(self) -> None:
        ending = '\nfor (int i = 0; i < n; i++) if (isfinite(y[i])) s += y[i] * (i % 7);\nprintf("%a", s);'
        for loop in [LOOP + "y[i] += x[i];", LOOP + "if (i % 3) y[i] = 2 * y[i] + x[i];",
                     LOOP + "{ y[i] += 1; y[i] *= x[i]; }", LOOP + "{ y[i] = x[i] + 1; y[i] *= 2; }",
                     LOOP + "{ double t = y[i]; y[i] = t + x[i], x[i] = t; }",
                     LOOP.replace("loop", "loop reduction(+: m)") + "m += x[i] * 2 > 50;",
                     "#pragma acc serial\nfor (int i = 1; i < n; i++) y[i / 2] += y[i] + 1 / (1 + x[i] * 2);",
                     PRODUCT % "y[i * m + j] + t"]:
            with self.subTest(loop):
                script = self.write("s.acc", f"{ARRAYS}x[5] = x[777] = INFINITY;\n{loop}\ns = m;{ending}")
                self.assertEqual(self.accsh("--device", "cpu", "--trap-nan", "--verify-ir", script).stdout,
                                 self.accsh("--device", "cpu", script).stdout)

    def test_an_arithmetic_loop_still_fills_vectors(self) -> None:
        script = self.write("s.acc", ARRAYS + LOOP + "y[i] = y[i] * x[i] + 1 / (x[i] + 2);")
        code = self.accsh("--device", "cpu", "--trap-nan", "--emit", "ir=vectorize", script).stdout
        self.assertRegex(code, r"(?m)^ *simd for ")

    def test_a_maximum_is_not_read_within_its_loop(self) -> None:
        script = self.write("s.acc", ARRAYS + LOOP.replace("loop", "loop reduction(max: s)") + "s = fmax(s, x[i] - y[i]);")
        code = self.accsh("--device", "cpu", "--trap-nan", "--emit", "ir=vectorize", script).stdout
        self.assertIn("nan flag", code)
        self.assertNotRegex(code, r"nan flag.*\(s(%\d+)? \* 0")

    def test_code_for_a_gpu_has_its_traps_whatever_the_device(self) -> None:
        script = self.write("s.acc", ARRAYS + PRODUCT % "t")
        emit = ("--device", "cpu", "--emit", "ptx", script)
        reserves_a_record = r"atom\S*\.add"
        self.assertNotRegex(self.accsh(*emit).stdout, reserves_a_record)
        self.assertRegex(self.accsh("--trap-nan", *emit).stdout, reserves_a_record)

    def test_a_loop_that_a_team_shares_names_its_indices(self) -> None:
        nest = "\nfor (int i = 0; i < 8; i++) for (int j = 0; j < 8; j++) a[i][j] = 1. / (i * 8 + j - 43);"
        for directive in ["parallel for schedule(dynamic, 2)", "parallel for collapse(2) num_threads(3)",
                          "taskloop collapse(2)", "target parallel for collapse(2)"]:
            with self.subTest(directive):
                self.assertEqual(self.trap(f"double a[8][8];\n#pragma omp {directive}{nest}"),
                                 "1 / 0 gives an infinity at i=5, j=3")

    def test_a_long_double_is_shown_in_full(self) -> None:
        self.assertEqual(self.trap("long double x = 1e4000L;\nx *= x;"), "1e+4000 * 1e+4000 gives an infinity")


if __name__ == "__main__":
    unittest.main()
