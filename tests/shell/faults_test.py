"""What a fault shows beside its message: the values of its statement, and the calls that led to it."""

import re
import unittest

from command import FAULT, CommandTest

HOSTS = [["--device", "interp", "--host", "interp"], ["--device", "cpu", "--host", "native"]]
DEVICES = [["--device", "interp"], ["--device", "cpu"], ["--device", "gpu"], ["--device", "cpu", "--host", "native"]]


class FaultTest(CommandTest):
    def notes(self, text: str, options: list[str]) -> list[str]:
        """Those about values, and each call as its line and its function."""
        errors = self.accsh(*options, self.write("s.acc", text), status=FAULT).stderr
        values = re.findall(r"(?m)^note: (?:in this statement, |the GPU )(.*?)(?:; .*)?$", errors)
        calls = re.findall(r"(?m)^s.acc:(\d+):\d+: note: in this call of '(\w+)'", errors)
        return values + [f"{line} {name}" for line, name in calls]

    def expect(self, text: str, notes: list[str], runs: list[list[str]]) -> None:
        for options in runs:
            with self.subTest(" ".join(options)):
                self.assertEqual(self.notes(text, options), notes)


class Values(FaultTest):
    def test_each_kind_of_number_wherever_it_lies(self) -> None:
        self.expect("""\
unsigned long huge = -1;
void set(double *a, signed char back, float scale) {
  int kept = 7, *alias = &kept;
  for (short i = 0; i < 20; i++) a[i - back] = scale * *alias + kept + huge;
}
set(calloc(10, 8), -3, 0.1f);
""", ["i = 7, back = -3, scale = 0.1, kept = 7, huge = 18446744073709551615", "6 set"], HOSTS)

    def test_a_loop_that_is_compiled_as_it_runs(self) -> None:
        self.expect("""\
int main(void) {
  int n = 3000, *a = calloc(n * n - 5, sizeof *a);
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i * n + j] = 1;
}
""", ["i = 2999, n = 3000, j = 2995"], [["--device", "cpu"], *HOSTS])

    def test_a_division_a_condition_and_an_assertion(self) -> None:
        for statement, values in {"return n / (n - m);": "n = 4, m = 4", "while (a[n + 1] < m) n++;": "n = 4, m = 4",
                                  "assert(n < m);": "n = 4, m = 4"}.items():
            self.expect(f"int a[2];\nint f(int n, int m) {{ {statement} return 0; }}\nf(4, 4);\n", [values, "3 f"], HOSTS)

    def test_the_variables_of_the_library_are_not_shown(self) -> None:
        self.expect("char *text = malloc(3);\nmemset(text, 'x', 3);\nprintf(\"%zu\", strlen(text));\n", [], HOSTS)

    def test_a_kernel_whose_range_test_fails(self) -> None:
        self.expect("""\
void fill(double *a, int n, int m, double x) {
  #pragma acc parallel loop collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) a[i * m + j] = x;
}
fill(calloc(30 * 20 - 1, 8), 30, 20, 2.5);
""", ["i = 29, m = 20, j = 19, x = 2.5", "6 fill"], DEVICES)

    def test_a_large_gather_names_its_index(self) -> None:
        for loop in ["for (int i = 0; i < n; i++) y[i] = x[at[i]];", "for (int i = 0; i < n; i++) sum += x[at[i]];"]:
            self.expect(f"""\
int n = 3000000, *at = calloc(n, sizeof *at);
double *x = calloc(n, 8), *y = calloc(n, 8), sum = 0;
at[2000001] = -1;
#pragma acc parallel loop reduction(+: sum)
{loop}
""", ["i = 2000001"], DEVICES[:2])

    def test_a_gpu_tells_a_subscript_from_its_address(self) -> None:
        text = """\
int from[100], to[100], shift = 2;
from[40] = -120;
#pragma acc parallel loop
for (int i = 0; i < 100; i++) {
  int k = from[i];
  to[i] = from[shift - k + 1];
}
"""
        self.expect(text, ["i = 40, shift = 2, k = -120"], DEVICES[:2])
        self.expect(text, ["shift = 2, k = -120", "did not keep 'i'"], [["--device", "gpu"]])

    def test_a_gpu_shows_no_argument_that_pending_launches_differ_in(self) -> None:
        self.expect("""\
int from[8] = {0}, to[8], one = 1;
#pragma acc data copyin(from) copyout(to)
for (int step = 0; step < 12; step++) {
  #pragma acc parallel loop
  for (int i = 0; i < 8; i++) if (i == 0) to[from[0] + step] = one;
}
""", ["one = 1", "did not keep 'step'"], [["--device", "gpu"]])


class Calls(FaultTest):
    KERNEL = """\
int a[50], b[50];
%s
#pragma acc parallel loop
for (int i = 0; i < 50; i++) {
  b[i] = outer(a, 0);
  b[i] += outer(a, i);
}
"""

    def test_those_that_the_plan_has_inlined(self) -> None:
        functions = "int inner(int *p, int k) { return p[k + 1]; }\nint outer(int *p, int j) { return inner(p, j); }"
        self.expect(self.KERNEL % functions, ["k = 49", "3 inner", "7 outer"], DEVICES)

    def test_those_that_it_has_left(self) -> None:
        functions = ("int inner(int *p, int k) { if (k < 0) return 0; return p[k + 1]; }\n"
                     "int middle(int *p, int k) { return inner(p, -1) +\n inner(p, k); }\n"
                     "int outer(int *p, int j) { if (j < 0) return 0; return middle(p, j); }")
        calls = ["4 inner", "5 middle", "9 outer"]
        self.expect(self.KERNEL % functions, ["k = 49", *calls], DEVICES[:2])
        self.expect(self.KERNEL % functions, ["did not keep 'k'", *calls], [["--device", "gpu"]])

    def test_a_gpu_leaves_out_the_calls_within_a_recursion(self) -> None:
        functions = ("int inner(int *p, int k) { if (k < 0) return 0; return p[k + 1]; }\n"
                     "int outer(int *p, int j);\n"
                     "int other(int *p, int j) { return j > 99 ? outer(p, 0) : inner(p, j); }\n"
                     "int outer(int *p, int j) { return other(p, j); }")
        self.expect(self.KERNEL % functions, ["k = 49", "4 inner", "5 other", "9 outer"], DEVICES[:2])
        self.expect(self.KERNEL % functions, ["did not keep 'k'", "4 inner", "9 outer"], [["--device", "gpu"]])

    def test_an_assertion_in_a_kernel(self) -> None:
        functions = "int outer(int *p, int j) { if (j < 0) return 0; assert(j < 49); return 1; }"
        self.expect(self.KERNEL % functions, ["j = 49", "6 outer"], DEVICES[:2])
        self.expect(self.KERNEL % functions, ["did not keep 'j'", "6 outer"], [["--device", "gpu"]])


if __name__ == "__main__":
    unittest.main()
