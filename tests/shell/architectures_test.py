"""The PTX for each GPU that ptxas knows, and for one that nothing knows yet."""

import re
import shutil
import subprocess
import sys
import unittest

from command import CommandTest

PTXAS = shutil.which("ptxas") or shutil.which("/usr/local/cuda/bin/ptxas") or ""
SKIPPED = 77

# One kernel with what differs most between architectures: shuffles, barriers, atomics, a stack, math, polls.
PROGRAM = """\
int depth(int n) { int local[n + 1]; local[n] = n; return n < 2 ? n : depth(n - 1) + local[n] * depth(n - 2); }
void all(int n, double** rows, float* counts, short* small) {
  double total = 0;
  #pragma acc parallel loop gang reduction(+:total) copy(rows[0:n][0:n], counts[0:8], small[0:2])
  for (int i = 0; i < n; i++) {
    double most = 0;
    #pragma acc loop worker vector reduction(max:most)
    for (int j = 0; j < n; j++) {
      most = fmax(most, sin(rows[i][j]) + depth(j));
      #pragma acc atomic
      counts[j % 8] += 1;
      #pragma acc atomic
      small[j % 2] *= 3;
    }
    if (most > 9) printf("%d\\n", i);
    total += most;
  }
}
"""


class Architectures(CommandTest):
    def ptx_for(self, architecture: int) -> str:
        return self.accsh("--emit", "ptx", "--arch", f"sm_{architecture}", "-e", PROGRAM).stdout

    def assemble(self, ptx: str, architecture: int) -> None:
        result = subprocess.run([PTXAS, f"-arch=sm_{architecture}", "-O0", self.write("kernel.ptx", ptx)],
                                cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)

    def known(self) -> list[int]:
        text = subprocess.run([PTXAS, "--help"], capture_output=True, text=True).stdout
        return sorted({int(number) for number in re.findall(r"'sm_(\d+)'", text) if int(number) >= 75})

    def test_each_that_ptxas_knows(self) -> None:
        self.assertIn(90, self.known())
        for architecture in self.known():
            with self.subTest(architecture):
                self.assemble(self.ptx_for(architecture), architecture)

    def test_a_newer_gpu_gets_the_newest_target_that_later_ones_can_run(self) -> None:
        targets = [re.findall(r"^\.target sm_(\w+)", self.ptx_for(number), re.MULTILINE)
                   for number in (max(self.known()), 990)]
        [[newest], [future]] = targets
        self.assertTrue(future.isdigit(), "a target with a suffix runs on no later GPU")
        self.assertGreaterEqual(int(future), int(newest))


if __name__ == "__main__":
    if not PTXAS:
        sys.exit(SKIPPED)
    unittest.main()
