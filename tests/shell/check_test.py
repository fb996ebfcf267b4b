"""--check as a command, and its silence on the project's own valid programs."""

import sys
import unittest

from command import FAULT, ROOT, USAGE_ERROR, CommandTest
from mpirun import mpi_environment

sys.path.append(str(ROOT / "tools"))
import nest_generator

TWO_MISTAKES = """int a[8], b[8], sum = 0;
#pragma acc parallel loop copyin(a, b)
for (int i = 0; i < 8; i++) a[i] = b[i] = i + 1;
for (int i = 0; i < 8; i++) sum += a[i] * b[i] + b[7 - i];
printf("%d\\n", a[0]);
"""


class Check(CommandTest):
    def test_each_mistake_is_reported_once_and_the_run_goes_on(self) -> None:
        result = self.accsh("--check", "-e", TWO_MISTAKES, status=FAULT)
        self.assertEqual(result.stdout, "0\n")
        self.assertEqual(result.stderr.count("[stale-host]"), 2)
        self.assertTrue(result.stderr.endswith("accsh: --check found 2 mistakes and 0 warnings\n"), result.stderr)

    def test_the_summary_follows_a_fault_too(self) -> None:
        result = self.accsh("--check", "-e", TWO_MISTAKES + "a[sum + 8] = 0;", status=FAULT)
        self.assertRegex(result.stderr, r"(?s)\[bounds\].*found 2 mistakes")

    def test_a_fault_in_a_team_ends_the_run(self) -> None:
        code = "int a[2];\n#pragma omp parallel\n{\na[omp_get_thread_num()] = 1;\n#pragma omp barrier\n}"
        self.assertIn("[bounds]", self.accsh("--check", "-e", code, status=FAULT).stderr)

    def test_a_thread_that_never_ends_lets_the_program_end(self) -> None:
        code = "void *work(void *p) { for (;;) {} } pthread_t id; pthread_create(&id, NULL, work, NULL); usleep(9999);"
        self.assertEqual(self.accsh("--check", "-e", code + "usleep(1);").stderr, "")

    def test_a_thread_that_a_team_starts_is_refused(self) -> None:
        code = "void *work(void *p) { return p; }\n#pragma omp parallel\n{ pthread_t id; pthread_create(&id, 0, work, 0); }"
        self.assertIn("--check cannot follow", self.accsh("--check", "-e", code, status=FAULT).stderr)

    def test_a_valid_program_keeps_its_status(self) -> None:
        self.assertEqual(self.accsh("--check", "-e", "exit(3);", status=3).stderr, "")

    def test_the_repl_is_checked(self) -> None:
        self.assertIn("[stale-host]", self.accsh("--check", stdin=TWO_MISTAKES, status=FAULT).stderr)

    def test_what_it_cannot_go_with_is_refused(self) -> None:
        for options in [["--device", "gpu"], ["--device", "cpu"], ["--unchecked"], ["--emit", "ptx"]]:
            self.assertIn("--check", self.accsh("--check", *options, "-e", ";", status=USAGE_ERROR).stderr)

    def test_the_samples_have_no_finding(self) -> None:
        arguments = {"conjugate_gradient": ["8"], "monte_carlo": ["200"]}
        arguments["mpi_jacobi"] = ["12", "3"]
        self.environment |= mpi_environment(self)
        needs_gpu = ROOT / "samples" / "cublas.acc"
        for sample in sorted(set((ROOT / "samples").glob("*.acc")) - {needs_gpu}):
            with self.subTest(sample.name):
                result = self.accsh("--check", "-DCHUNK=100", "-DROWS=20", "-DCOLUMNS=70", "-DSTEPS=2000",
                                    "-DSWEEPS=2", "-DWIDTH=20", sample, *arguments.get(sample.stem, []))
                self.assertNotIn("--check found", result.stderr)

    def test_random_nests_have_no_finding(self) -> None:
        for seed in range(20):
            with self.subTest(seed):
                result = self.accsh("--check", self.write("nest.c", nest_generator.program(seed)))
                self.assertNotIn("--check found", result.stderr)


if __name__ == "__main__":
    unittest.main()
