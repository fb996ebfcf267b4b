"""The results of reductions that stay on a GPU."""

import re
import subprocess
import sys
import unittest

from command import ACCSH, FAULT, USAGE_ERROR, CommandTest, Result

SKIPPED = 77

PRELUDE = """enum { N = 5000 };
double x[N], y[N], z[N];
double dot(const double *a, const double *b) {
  double sum = 0;
  #pragma acc parallel loop reduction(+:sum)
  for (int i = 0; i < N; i++) sum += a[i] * b[i];
  return sum;
}
void scale(double *to, const double *from, double by) {
  #pragma acc parallel loop
  for (int i = 0; i < N; i++) to[i] = by * from[i];
}
"""
MAIN = """int main(void) {
  for (int i = 0; i < N; i++) x[i] = i %% 7, y[i] = 1.0 / (1 + i);
  #pragma acc data copy(x, y, z)
  { %s }
  printf("%%a %%a %%a\\n", x[3], y[4], z[5]);
}
"""


class Futures(CommandTest):
    def run_main(self, body: str, *options: str, status: int = 0) -> Result:
        return self.accsh("--device", "gpu", "--verify-ir", *options, self.write("s.c", PRELUDE + MAIN % body), status=status)

    def assert_same_bits(self, body: str) -> None:
        self.assertEqual(self.run_main(body).stdout, self.run_main(body, "--disable-pass", "futures").stdout)

    def test_two_reductions_become_one_kernel(self) -> None:
        body = "for (int k = 0; k < 20; k++) scale(x, x, sqrt(dot(y, y) / dot(x, x)));"
        self.assert_same_bits(body)
        self.assertIn("3 launches are fused, of lines 5, 10", self.run_main(body, "--fuse-always", "--info").stderr)
        self.assertNotIn("3 launches", self.run_main(body, "--fuse-always", "--info", "--disable-pass", "futures").stderr)

    def test_a_late_reader_is_fused_with_what_feeds_it(self) -> None:
        body = """for (int k = 0; k < 30; k++) {
          double by = 1 / sqrt(dot(x, x));
          scale(z, x, 2);
          #pragma acc parallel loop
          for (int i = 0; i < N; i++) x[i] = by * z[i] + y[i];
        }"""
        self.assert_same_bits(body)
        self.assertRegex(self.run_main(body, "--fuse-always", "--info").stderr, r"launches are fused.*stored only if read")

    def test_a_result_outlasts_many_later_ones(self) -> None:
        self.assert_same_bits("double first = dot(x, y); for (int k = 0; k < 300; k++) dot(x, x); scale(z, x, first);")

    def test_a_recurrence_has_ever_new_formulas(self) -> None:
        self.assert_same_bits("double t = 0; for (int k = 0; k < 40; k++) t = t / 3 + 1 / dot(x, x), scale(x, x, 1 + t);")

    def test_a_thread_that_starts_meanwhile(self) -> None:
        self.assert_same_bits("""double s = dot(x, y);
          #pragma omp parallel num_threads(2)
          if (omp_get_thread_num() == 1) scale(z, x, s / dot(y, y));""")

    def test_a_region_on_the_host_gets_the_number(self) -> None:
        self.assert_same_bits("""double s = 1 / dot(x, y), own[N];
          #pragma acc parallel loop if(0)
          for (int i = 0; i < N; i++) own[i] = s;
          scale(z, x, own[9]);""")

    def test_another_way_of_rounding(self) -> None:
        self.assert_same_bits("fesetround(FE_UPWARD); scale(z, x, 1 / dot(x, x)); scale(y, x, -1 / dot(x, x));")

    def test_a_fault_comes_before_the_result_is_shown(self) -> None:
        result = self.run_main('printf("%g\\n", dot(x, y)); printf("%g\\n", 1 / dot(x + 1, y));', status=FAULT)
        self.assertEqual(len(result.stdout.splitlines()), 1)
        self.assertRegex(result.stderr, r"(?s)s.c:6:\d+: error: .*\[bounds\].*s.c:16:\d+: note: in this call of 'dot'")

    def test_a_profile_counts_each_form_of_a_kernel_at_its_line(self) -> None:
        report = self.run_main("scale(z, x, 2); scale(z, x, dot(x, y)); scale(z, x, -dot(x, y));", "--profile").stderr
        self.assertEqual(re.findall(r"(\d+): kernel launched (\d+) times", report), [("5", "2"), ("10", "3")])

    def test_definitions_at_the_prompt(self) -> None:
        entries = PRELUDE + """for (int i = 0; i < N; i++) x[i] = 2;
double turn(void) { scale(y, x, 1 / dot(x, x)); return dot(x, y); }
printf("%g\\n", turn());
void scale(double *to, const double *from, double by) { for (int i = 0; i < N; i++) to[i] = 3 * by * from[i]; }
printf("%g\\n", turn());
"""
        self.assertEqual(self.accsh("--device", "gpu", stdin=entries).stdout.split(), ["1", "3"])


if __name__ == "__main__":
    if subprocess.run([ACCSH, "--device", "gpu", "-e", ";"]).returncode == USAGE_ERROR:
        sys.exit(SKIPPED)
    unittest.main()
