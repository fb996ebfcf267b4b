"""The samples, at small sizes, on the device that the environment variable ACCSH_DEVICE names."""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

from command import ACCSH, COMPILE_ERROR, FAULT, ROOT, USAGE_ERROR, CommandTest, Result
from mpirun import mpirun
from png import read_png

DEVICE = os.environ.get("ACCSH_DEVICE", "interp")
SKIPPED = 77


class Samples(CommandTest):
    def sample(self, name: str, *options: str, status: int = 0) -> Result:
        return self.accsh("--device", DEVICE, *options, ROOT / "samples" / f"{name}.acc", status=status)

    def test_each_has_a_test(self) -> None:
        samples = [sample.stem for sample in (ROOT / "samples").glob("*.acc")]
        self.assertEqual([name for name in samples if not hasattr(self, f"test_{name}")], [])

    def test_heat(self) -> None:
        output = self.sample("heat", "-DSWEEPS=2").stdout
        self.assertEqual(output, "240 x 360 cells, 2 steps, hottest 300.0000; see heat.png\n")
        self.accsh("-e", 'int a[5][7] = {[2][3] = 100}; accsh_save_npy("spot.npy", a);')
        output = self.accsh("--device", DEVICE, "-DSWEEPS=2", ROOT / "samples" / "heat.acc", "spot.npy").stdout
        self.assertIn("hottest 65.0000", output)
        self.assertEqual(len(read_png(self.folder / "heat.png")), 420)

    def test_mandelbrot(self) -> None:
        area = float(re.findall(r"covers (\S+)", self.sample("mandelbrot", "-DWIDTH=60").stdout)[0])
        self.assertAlmostEqual(area, 1.5066, delta=0.05)
        rows = read_png(self.folder / "mandelbrot.png")
        self.assertEqual((len(rows), rows[24][44], rows), (48, (0, 0, 0), rows[::-1]))
        self.assertNotEqual(rows[0][0], (0, 0, 0))

    def test_routine_levels(self) -> None:
        result = self.sample("routine_levels")
        self.assertEqual(re.findall(r"= (\S+)", result.stdout), ["3.316625"] * 5)
        self.assertEqual(len(re.findall(r"warning: .*\[nesting\]", result.stderr)), 2)

    def test_kernels_and_reductions(self) -> None:
        result = self.sample("kernels_and_reductions")
        arithmetic = "  + 55  * 8  && 0  || 1"
        real = arithmetic + "  max 10  min 1"
        integer = real + "  & 64  | 15  ^ 11"
        table = {"char": integer, "wchar_t": integer, "int": integer, "float": real, "double": real,
                 "double _Complex": arithmetic}
        self.assertEqual(result.stdout.splitlines(), [
            "kernels: a[N-1] = 2 * 1023, b[2] = 0", "independent: b[N-3] = 2", "1 + 2 + ... + 100 = 5050", "",
            *(f"{name:15}{results}" for name, results in table.items())])
        self.assertEqual(result.stderr.count("warning:"), 1)

    def test_the_mistakes_of_kernels_and_reductions(self) -> None:
        self.assertRegex(self.sample("kernels_and_reductions", "-DFIRST=0", status=FAULT).stderr,
                         r"error: .*-1.*\[bounds\]")
        self.assertRegex(self.sample("kernels_and_reductions", "-DREMAINDER", status=COMPILE_ERROR).stderr,
                         r"error: .*'\^'")

    def test_async_overlap(self) -> None:
        output = self.sample("async_overlap", "-DCHUNK=500").stdout
        self.assertRegex(output, r"^Device: \S")
        errors = [float(error) for error in re.findall(r" ms, max error (\S+)", output)]
        self.assertEqual(len(errors), 3)
        self.assertLess(max(errors), 1e-6)

    def test_cublas(self) -> None:
        has_gpu = DEVICE == "gpu" and ACCSH.name != "accsh-simt"
        if not has_gpu or subprocess.run([ACCSH, "-lcublas", "-e", ";"]).returncode != 0:
            self.skipTest("it needs a GPU and cuBLAS")
        output = self.sample("cublas", "-lcublas").stdout
        self.assertEqual(re.findall(r": (\d+) of \d+ elements differ", output), ["0"] * 2)

    def test_rows_and_globals(self) -> None:
        size = ["-DROWS=20", "-DCOLUMNS=70"]
        result = self.sample("rows_and_globals", *size)
        self.assertEqual((result.stdout, result.stderr), ("last digits of the row means: 0369258147\n", ""))
        if DEVICE != "cpu":
            self.assertRegex(self.sample("rows_and_globals", *size, "-DFORGET_TO_MAP", status=FAULT).stderr,
                             r"error: .*'report'.*\[not-present\]")

    def test_monte_carlo(self) -> None:
        result = self.accsh("--device", DEVICE, ROOT / "samples" / "monte_carlo.acc", "4000")
        formula, european, error, asian, _ = map(float, re.findall(r"\d+\.\d+", result.stdout))
        self.assertLess(abs(european - formula), 2 * error)
        # The paths are the same on every device.
        self.assertEqual((formula, european, asian, result.stderr), (8.0214, 8.1182, 3.9370, ""))

    def test_conjugate_gradient(self) -> None:
        result = self.accsh("--device", DEVICE, ROOT / "samples" / "conjugate_gradient.acc", "12")
        unknowns, steps, error = re.findall(r"\d[\d.e-]*", result.stdout)
        self.assertEqual((unknowns, result.stderr), ("144", ""))
        self.assertLess(int(steps), 70)
        self.assertLess(float(error), 1e-10)

    def test_mpi_jacobi(self) -> None:
        command: list[str | Path] = [ACCSH, "--device", DEVICE, ROOT / "samples" / "mpi_jacobi.acc", "21", "10"]
        answers = [mpirun(self, ranks, *command).stdout.splitlines()[0] for ranks in (1, 2, 4)]
        self.assertEqual(answers, ["10 steps, last change 1.055980976757e-02, mean 0.526563513761228"] * 3)

    def test_openmp_pi(self) -> None:
        output = self.sample("openmp_pi", "-DSTEPS=20000").stdout
        self.assertEqual(re.findall(r"pi = (\S+)", output), ["3.141593"] * 4)


if __name__ == "__main__":
    if subprocess.run([ACCSH, "--device", DEVICE, "-e", ";"]).returncode == USAGE_ERROR and DEVICE == "gpu":
        sys.exit(SKIPPED)
    unittest.main()
