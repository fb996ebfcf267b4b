"""Traces of launches, fused and not, on the device that the environment variable ACCSH_DEVICE names."""

import os
import re
import subprocess
import sys
import unittest

from command import ACCSH, FAULT, USAGE_ERROR, CommandTest, Result

DEVICE = os.environ.get("ACCSH_DEVICE", "cpu")
SKIPPED = 77

# Small whole numbers, so that no sum rounds.
PRELUDE = """enum { NY = 19, NX = 70, N = NY * NX };
double a[NY][NX], b[NY][NX], t[NY][NX];
void show(const double *x, int n) { double s = 0; for (int k = 0; k < n; k++) s += x[k] * (k % 97 + 1); printf("%.0f\\n", s); }
void show_all(void) { show(a[0], N); show(b[0], N); show(t[0], N); }
#define EACH for (int i = 0; i < NY; i++) for (int j = 0; j < NX; j++)
#define INNER for (int i = 1; i < NY - 1; i++) for (int j = 1; j < NX - 1; j++)
#define KERNEL _Pragma("acc parallel loop collapse(2)")
void blur(double (*to)[NX], double (*from)[NX]) {
  KERNEL INNER to[i][j] = (int)(from[i - 1][j] + from[i + 1][j] + 2 * from[i][j - 1] + from[i][j + 1]) % 1009;
}
EACH a[i][j] = i * j % 13, b[i][j] = i + j, t[i][j] = 7;
"""
STEPS = """double (*u)[NX] = a, (*v)[NX] = b;
#pragma acc data copy(a, b, t)
for (int step = 0; step < 41; step++) {
  blur(v, u);
  %s
  double (*old)[NX] = u; u = v; v = old;
}
show_all();"""


class Fusion(CommandTest):
    def run_script(self, body: str, *options: str, status: int = 0) -> Result:
        script = self.write("trace.acc", PRELUDE + body + "\n")
        return self.accsh("--device", DEVICE, "--verify-ir", *options, script, status=status)

    def remarks(self, body: str) -> str:
        """Those about fusion, of a run that must print what an unfused one does."""
        fused = self.run_script(body, "--fuse-always", "--info")
        self.assertEqual(fused.stdout, self.run_script(body, "--disable-pass", "fusion").stdout)
        self.assertNotEqual(fused.stdout, "")
        return "\n".join(re.findall(r"info: (.*fused.*)", fused.stderr))

    def test_time_steps_with_a_swap(self) -> None:
        self.assertRegex(self.remarks(STEPS % ""), "6 launches are fused, of line 9; 1 of their arrays is stored only")

    def test_loops_over_edges_join_in(self) -> None:
        edges = """
          #pragma acc parallel loop
          for (int i = 0; i < NY; i++) v[i][0] = v[i][NX - 2], v[i][NX - 1] = v[i][1];"""
        self.assertRegex(self.remarks(STEPS % edges), "6 launches are fused, of lines 9, 17")

    def test_the_host_reads_and_writes_in_the_midst(self) -> None:
        look = """if (step % 9 == 8) {
            #pragma acc update self(a, b)
            printf("%.0f\\n", u[3][4] + v[5][6]++);
            #pragma acc update device(a, b)
          }"""
        self.assertIn("launches are fused", self.remarks(STEPS % look))

    def test_a_flat_loop_under_kernels(self) -> None:
        flat = """
          #pragma acc kernels loop independent
          for (int e = 0; e < N; e++) {
            int i = e / NX, j = e % NX;
            if (i == 0 || j == 0) continue;
            t[i][j] = v[i][j - 1] + u[i - 1][j];
          }"""
        self.assertRegex(self.remarks(STEPS % flat), "launches are fused, of lines 9, 1[78]")

    def test_sizes_in_a_struct(self) -> None:
        remarks = self.remarks("""struct { int ny, nx; double *from, *to; } grid = {NY, NX, a[0], b[0]}, *g = &grid;
          #pragma acc data copy(g[0:1], g->from[0:N], g->to[0:N])
          for (int step = 0; step < 20; step++) {
            KERNEL for (int i = 0; i < g->ny; i++) for (int j = 0; j < g->nx; j++)
              g->to[i * g->nx + j] = i + 1 < g->ny ? g->from[(i + 1) * g->nx + j] : step;
            #pragma acc parallel loop
            for (int i = 0; i < g->ny; i++) g->to[i * g->nx] = step + i;
          }
          show_all();""")
        self.assertIn("launches are fused", remarks)

    def test_a_temporary_that_is_owed_across_a_reduction(self) -> None:
        remarks = self.remarks("""
          #pragma acc data copy(a, b, t)
          for (int step = 0; step < 30; step++) {
            double most = 0;
            blur(t, a);
            #pragma acc parallel loop collapse(2) reduction(max:most)
            INNER { a[i][j] = t[i][j] + t[i - 1][j]; most = fmax(most, a[i][j]); }
            if (step % 7 == 6 && most > 0) { KERNEL EACH b[i][j] += t[i][j] + most; }
          }
          show_all();""")
        self.assertRegex(remarks, "2 launches are fused.*stored only if read later")

    def test_a_producer_with_a_reduction_is_repeated(self) -> None:
        remarks = self.remarks("""
          #pragma acc data copy(a, b, t)
          for (int step = 0; step < 30; step++) {
            double most = 0;
            #pragma acc parallel loop collapse(2) reduction(max:most)
            EACH { b[i][j] = 3 * a[i][j] + 1; most = fmax(most, b[i][j]); }
            blur(t, b);
            KERNEL INNER a[i][j] = (int)(t[i][j] + t[i][j - 1] + most) % 101;
          }
          show_all();""")
        self.assertRegex(remarks, "3 launches are fused.*2 of their arrays are stored only")

    def test_periodic_structs_in_three_dimensions(self) -> None:
        remarks = self.remarks("""typedef struct { int f[5], kept; } Cell;
          static const int dx[5] = {0, 1, -1, 0, 0}, dy[5] = {0, 0, 0, 1, -1};
          static Cell p[11][20][33], q[11][20][33];
          for (int k = 0; k < 11 * 20 * 33 * 6; k++) ((int *)p)[k] = k % 251;
          #pragma acc data copy(p, q)
          for (int step = 0; step < 12; step++) {
            #pragma acc parallel loop collapse(3)
            for (int z = 0; z < 11; z++) for (int y = 0; y < 20; y++) for (int x = 0; x < 33; x++)
              for (int d = 0; d < 5; d++)
                q[z][y][x].f[d] = p[(z + 1) % 11][(y + dy[d] + 20) % 20][(x + dx[d] + 33) % 33].f[4 - d] + d;
            #pragma acc parallel loop collapse(3)
            for (int z = 0; z < 11; z++) for (int y = 0; y < 20; y++) for (int x = 0; x < 33; x++)
              for (int d = 0; d < 5; d++) p[z][y][x].f[d] = q[z][y][x].f[d];
          }
          long sum = 0;
          for (int k = 0; k < 11 * 20 * 33 * 6; k++) sum += (((int *)p)[k] + 3 * ((int *)q)[k]) * (k % 89);
          printf("%ld\\n", sum);""")
        self.assertIn("launches are fused", remarks)

    def test_frames_of_one_block(self) -> None:
        remarks = self.remarks("""static double movie[30 * N];
          for (int k = 0; k < 30 * N; k++) movie[k] = k % 17;
          #pragma acc data copy(a, b, t, movie)
          for (int f = 0; f < 30; f++) {
            const double *frame = movie + f * N;
            KERNEL EACH t[i][j] = frame[i * NX + j] + a[i][j];
            blur(a, t);
          }
          show_all();""")
        self.assertRegex(remarks, "launches are fused, of lines 9, 17")

    def test_an_obstacle_is_named(self) -> None:
        for loop, reason in [("KERNEL EACH t[i][j] = v[NY - 1 - i][j];", "at places that are not near its own"),
                             ("KERNEL EACH t[i][j] = a[0][(int)b[i][j] % 3 * (int)u[0][0]];", "not known to be in bounds")]:
            with self.subTest(reason):
                self.assertRegex(self.remarks(STEPS % loop), f"not fused with the next launch, of line 16: .*{reason}")

    def test_a_fault_names_its_line_after_all_earlier_output(self) -> None:
        late = """if (step == 33) puts("before");
          if (step == 37) { KERNEL EACH t[i][j + 1] = v[i][j]; }"""
        result = self.run_script(STEPS % late, "--fuse-always", status=FAULT)
        self.assertEqual(result.stdout, "before\n")
        self.assertRegex(result.stderr, r"trace.acc:17:\d+: error: .*'t'.*\[bounds\]")

    def test_a_profile_counts_each_launch_at_its_line(self) -> None:
        report = self.run_script(STEPS % "KERNEL EACH t[i][j] += v[i][j];", "--fuse-always", "--profile").stderr
        self.assertEqual(re.findall(r"(\d+): kernel launched (\d+) times", report), [("9", "41"), ("16", "41")])

    def test_a_short_program_is_left_alone(self) -> None:
        self.assertNotIn("fused", self.run_script(STEPS % "", "--info").stderr)

    @unittest.skipUnless(DEVICE == "cpu", "only there does the host share the arrays")
    def test_the_host_sees_each_step_however_it_looks(self) -> None:
        for look in ['printf("%.0f\\n", v[9][9]);', "t[0][0] += v[9][9];", "u[4][4] += 1;", "show(v[0], N);",
                     "if (v[8][8] > 500) t[1][1]++;", "memcpy(t[2], v[2], 80);", "EACH t[i][j] += v[i][j];",
                     "void (*call)(const double *, int) = show; call(v[0], 200);",
                     "double **indirect = (double *[]){v[3]}; t[3][3] += indirect[0][7];"]:
            with self.subTest(look):
                self.assertIn("launches are fused", self.remarks(STEPS % f"if (step % 7 == 6) {{ {look} }}"))

    @unittest.skipUnless(DEVICE == "cpu", "a GPU has no such flags")
    def test_halos_raise_no_floating_point_flag(self) -> None:
        flags = 'KERNEL INNER t[i][j] = (v[i][j] + 1) / (v[i][j] + 1); if (step == 40) printf("%d\\n", fetestexcept(FE_INVALID));'
        self.assertEqual(self.remarks(STEPS % flags), "")


if __name__ == "__main__":
    if subprocess.run([ACCSH, "--device", DEVICE, "-e", ";"]).returncode == USAGE_ERROR and DEVICE == "gpu":
        sys.exit(SKIPPED)
    unittest.main()
