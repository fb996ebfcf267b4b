"""MPI. `Devices` runs on the one that the environment variable ACCSH_DEVICE names."""

import os
import subprocess
import sys
import unittest
from pathlib import Path

from command import ACCSH, COMPILE_ERROR, FAULT, ROOT, USAGE_ERROR, CommandTest, Result
from mpirun import mpi_environment, mpirun

DEVICE = os.environ.get("ACCSH_DEVICE", "interp")
SCRIPTS = ROOT / "tests" / "mpi"
SKIPPED = 77

# The code of a test is line 3.
PROGRAM = """#include <mpi.h>
int rank, a[4] = {{0}}, b[4] = {{0}}; MPI_Request r; MPI_Comm W = MPI_COMM_WORLD; MPI_Init(0, 0); MPI_Comm_rank(W, &rank);
{}
MPI_Finalize();
"""


class Scripts(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment |= mpi_environment(self)

    def passes(self, *command: str | Path, ranks: int = 3) -> None:
        result = mpirun(self, ranks, *command)
        self.assertEqual(sorted(result.stdout.splitlines()), [f"rank {rank} passed" for rank in range(ranks)])
        self.assertNotRegex(result.stderr, "warning:|error:")

    def job(self, code: str, *options: str, ranks: int = 2, status: int = 0) -> Result:
        script = self.write("job.acc", PROGRAM.format(code))
        if ranks == 1:
            return self.accsh(*options, script, status=status)
        return mpirun(self, ranks, ACCSH, *options, script, status=status)

    def faults(self, code: str, pattern: str, *options: str, ranks: int = 1) -> None:
        with self.subTest(code):
            self.assertRegex(self.job(code, *options, ranks=ranks, status=FAULT).stderr, rf"job.acc:3:\d+: error: {pattern}")


class Devices(Scripts):
    def test_device_buffers(self) -> None:
        self.passes(ACCSH, "--device", DEVICE, SCRIPTS / "device.acc")

    def test_host_buffers_that_kernels_use_with_no_data_region(self) -> None:
        result = self.job("""
static int x[4000];
for (int step = 0; step < 4; step++) {
  if (step % 2) MPI_Irecv(x, 1000, MPI_INT, !rank, 0, W, &r);
  #pragma acc parallel loop copy(x[1000:3000])
  for (int i = 1000; i < 4000; i++) x[i] += rank + 1;
  if (step % 2) MPI_Send(x + 3000, 1000, MPI_INT, !rank, 0, W), MPI_Wait(&r, MPI_STATUS_IGNORE);
  else MPI_Sendrecv(x + 3000, 1000, MPI_INT, !rank, 0, x, 1000, MPI_INT, !rank, 0, W, MPI_STATUS_IGNORE);
  #pragma acc parallel loop
  for (int i = 0; i < 1000; i++) x[1000 + i] += x[i];
}
printf("%d\\n", x[1000]);""", "--device", DEVICE)
        self.assertEqual(sorted(result.stdout.split()), ["18", "24"])

    @unittest.skipUnless(ACCSH.name == "accsh-simt", "any MPI can reach the emulator's memory")
    def test_device_buffers_that_go_direct(self) -> None:
        self.environment["ACCSH_MPI_BUFFERS"] = "direct"
        self.passes(ACCSH, "--device", DEVICE, SCRIPTS / "device.acc")

    @unittest.skipIf(DEVICE == "cpu", "it has no memory of its own")
    def test_mistakes_with_device_buffers(self) -> None:
        on_device = '_Pragma("acc data copy(a[0:2])") _Pragma("acc host_data use_device(a)")'
        self.faults(f"{on_device} MPI_Bcast(a, 3, MPI_INT, 0, W);", r".*section on the device has 8 bytes.*\[bounds\]",
                    "--device", DEVICE)
        self.faults(f"{on_device} MPI_Irecv(a, 2, MPI_INT, 0, 0, W, &r);"
                    '_Pragma("acc enter data copyin(b[0:2])") MPI_Send(b, 2, MPI_INT, 0, 0, W); MPI_Wait(&r, 0);',
                    r".*has left the device.*\[use-after-free\]", "--device", DEVICE)

    def test_each_rank_takes_the_next_device(self) -> None:
        code = 'printf("%d %d %d\\n", rank, acc_get_device_num(acc_device_default), acc_get_num_devices(acc_device_default));'
        for line in self.job(code, "--device", DEVICE, ranks=3).stdout.splitlines():
            rank, device, devices = map(int, line.split())
            self.assertEqual(device, rank % devices)


class Calls(Scripts):
    def test_messages(self) -> None:
        self.passes(ACCSH, "--device", "cpu", SCRIPTS / "messages.acc")

    def test_a_launcher_that_open_mpi_cannot_speak_to(self) -> None:
        plain = self.environment
        for variables in {"PMI_SIZE": "4", "PMI_RANK": "0"}, {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}:
            self.environment = plain | variables
            result = self.job('puts("ran");', ranks=1, status=FAULT)
            self.assertRegex(result.stderr, r"job.acc:2:\d+: error: .*alone, though its launcher started 4")
            self.assertEqual(result.stdout, "")

    def test_collectives(self) -> None:
        self.passes(ACCSH, "--device", "cpu", SCRIPTS / "collectives.acc")

    def test_integers_are_reduced_as_c_does_it(self) -> None:
        types = {"unsigned char": "UNSIGNED_CHAR", "short": "SHORT", "unsigned": "UNSIGNED", "long": "LONG",
                 "unsigned long": "UNSIGNED_LONG", "MPI_Offset": "OFFSET", "MPI_Aint": "AINT", "MPI_Count": "COUNT"}
        self.job("".join(f"{{ {type} x = {first}, y = 100, in[64], out[64]; for (int i = 0; i < 64; i++) in[i] = x, out[i] = y;"
                         f"MPI_Reduce_local(in, out, 64, MPI_{name}, MPI_{op}); assert(out[0] == ({type})({result})); }}"
                         for type, name in types.items()
                         for op, first, result in (("MAX", -56, "x > y ? x : y"), ("SUM", 32767, "x + y"))), ranks=1)

    def test_a_pending_reduction_outlasts_its_handles(self) -> None:
        self.job("MPI_Datatype named, t; MPI_Op op; MPI_Comm c;"
                 "void add(void *x, void *y, int *n, MPI_Datatype *type) { assert(*type == named); *(int *)y += *(int *)x; }"
                 "MPI_Op_create(add, 1, &op); MPI_Type_dup(MPI_INT, &named); MPI_Reduce_local(a, b, 1, named, op);"
                 "MPI_Type_contiguous(1, MPI_INT, &t); MPI_Type_commit(&t); named = t; MPI_Comm_dup(W, &c); a[0] = 2;"
                 "MPI_Iallreduce(a, b, 1, t, op, c, &r); MPI_Type_free(&t); MPI_Op_free(&op); MPI_Comm_free(&c);"
                 "MPI_Wait(&r, 0); assert(b[0] == 4);")

    def test_the_buffer_of_a_freed_receive_can_be_used_and_freed(self) -> None:
        self.job("int *p = malloc(4); MPI_Irecv(p, 1, MPI_INT, 0, 0, W, &r); MPI_Request_free(&r);"
                 "a[0] = 7; MPI_Ssend(a, 1, MPI_INT, 0, 0, W); assert(*p == 7); free(p);"
                 "MPI_Isend(a, 1, MPI_INT, MPI_PROC_NULL, 0, W, &r); MPI_Request_free(&r);", "--check", ranks=1)

    def test_errors_that_are_returned(self) -> None:
        self.job("MPI_Comm c; MPI_Request q[2]; MPI_Comm_dup(W, &c); MPI_Comm_set_errhandler(c, MPI_ERRORS_RETURN);"
                 "MPI_Irecv(b + 1, 1, MPI_INT, !rank, 0, W, q + 1); MPI_Irecv(b, 1, MPI_INT, !rank, 0, c, q);"
                 "MPI_Ssend(a, 1, MPI_INT, !rank, 0, W); MPI_Barrier(W); MPI_Send(a, 2, MPI_INT, !rank, 0, c);"
                 "assert(MPI_Waitall(2, q, 0) == MPI_ERR_IN_STATUS); MPI_Comm_set_errhandler(W, MPI_ERRORS_RETURN);"
                 "void *p; assert(MPI_Buffer_detach(&p, a) == MPI_ERR_BUFFER);"
                 "MPI_Buffer_attach(b, 16); assert(MPI_Buffer_attach(a, 16) == MPI_ERR_BUFFER);"
                 "MPI_Pack_size(1 << 29, MPI_DOUBLE, W, a); assert(a[0] == MPI_UNDEFINED);")

    def test_threads(self) -> None:
        self.passes(ACCSH, "--device", "cpu", SCRIPTS / "threads.acc", ranks=2)

    def test_check_finds_nothing_in_them(self) -> None:
        for name in "messages", "collectives", "device":
            with self.subTest(name):
                self.passes(ACCSH, "--check", SCRIPTS / f"{name}.acc", ranks=2)

    def test_they_pass_when_mpicc_builds_them(self) -> None:
        for script in SCRIPTS.glob("*.acc"):
            with self.subTest(script.name):
                subprocess.run(["mpicc", "-fopenmp", "-x", "c", script, "-o", self.folder / "built"], check=True)
                self.passes(self.folder / "built")


class Mistakes(Scripts):
    def test_buffers(self) -> None:
        bounds = r"in 'MPI_\w+': {} of {} bytes at offset {} of 'argument {}' .*\[bounds\]".format
        self.faults("MPI_Send(a, 3, MPI_DOUBLE, 0, 0, W);", bounds("read", 24, 0, 1))
        self.faults("MPI_Irecv(a + 1, 4, MPI_INT, 0, 0, W, &r);", bounds("write", 16, 4, 1))
        self.faults("MPI_Gatherv(a, 2, MPI_INT, b, (int[]){2}, (int[]){3}, MPI_INT, 0, W);", bounds("write", 8, 12, 4))
        self.faults("MPI_Datatype t; MPI_Type_vector(2, 1, -1, MPI_INT, &t); MPI_Type_commit(&t); MPI_Bcast(a, 1, t, 0, W);",
                    bounds("read", 8, -4, 1))
        self.faults("MPI_Datatype t; MPI_Type_create_struct(1, (int[]){5}, (MPI_Aint[]){0}, (MPI_Datatype[]){MPI_INT}, &t);"
                    "MPI_Type_commit(&t); MPI_Bcast(a, 1, t, 0, W);", bounds("read", 20, 0, 1))
        self.faults("MPI_Datatype t; MPI_Type_create_hvector(5, 1, 1L << 62, MPI_INT, &t);", ".*no object can hold")
        self.faults('MPI_Recv("text", 1, MPI_CHAR, 0, 0, W, 0);', r".*\[read-only\]")

    def test_the_buffer_of_a_pending_receive_is_not_reused(self) -> None:
        self.faults("void post(void) { int gone; MPI_Irecv(&gone, 1, MPI_INT, 0, 0, W, &r); }"
                    "void send(void) { int kept = 1; a[0] = 2; MPI_Ssend(a, 1, MPI_INT, 0, 0, W); assert(*&kept == 1); }"
                    "post(); send(); MPI_Wait(&r, 0);", r"'MPI_Wait' .*local variable.*\[use-after-free\]")
        self.faults("int *p = malloc(4); MPI_Irecv(p, 1, MPI_INT, 0, 0, W, &r); free(p); MPI_Send(a, 1, MPI_INT, 0, 0, W);"
                    "MPI_Wait(&r, 0);", r"'MPI_Wait' .*has been freed.*\[use-after-free\]")

    def test_a_long_message_stops_at_the_end_of_a_short_buffer(self) -> None:
        self.job("static int out[50000], in[50000]; memset(out, 1, sizeof out); MPI_Comm_set_errhandler(W, MPI_ERRORS_RETURN);"
                 "for (int to = 0; to < 2; to++) { MPI_Isend(out, 50000, MPI_INT, to ^ rank, 0, W, &r);"
                 "assert(MPI_Recv(in, 20000, MPI_INT, to ^ rank, 0, W, 0) == MPI_ERR_TRUNCATE && in[20000] == 0); MPI_Wait(&r, 0); }")

    def test_arguments(self) -> None:
        self.faults("MPI_Send(a, 1, MPI_INT, 1, 0, W);", r"'MPI_Send' is given the destination 1, .* ranks 0 to 0 \[bad-call\]")
        self.faults("MPI_Irecv(b, 1, MPI_INT, !rank, 0, W, &r); MPI_Barrier(W); MPI_Send(a, 2, MPI_INT, !rank, 0, W);"
                    "MPI_Waitall(1, &r, 0);", r".*MPI_ERR_TRUNCATE.*\[bounds\]", ranks=2)
        self.faults("MPI_Allreduce(a, b, 1, MPI_DOUBLE, MPI_BAND, W);", "'MPI_Allreduce' fails with MPI_ERR_OP")
        self.faults("MPI_Barrier((MPI_Comm)MPI_INT);", ".*a datatype where it needs a communicator")
        self.faults("MPI_Comm c, d; MPI_Comm_dup(W, &c); d = c; MPI_Comm_free(&c); MPI_Comm_dup(W, &c); MPI_Barrier(d);",
                    r".*\[use-after-free\]")
        self.faults("MPI_Ibarrier(W, &r); MPI_Waitall(2, (MPI_Request[]){r, r}, 0);", ".*a request twice")
        self.faults("MPI_Finalize(); MPI_Barrier(W);", "'MPI_Barrier' is called after 'MPI_Finalize'")
        self.faults("void add(void *x, void *y, int *n, MPI_Datatype *t) { ((int *)y)[*n] = 0; }"
                    "MPI_Op op; MPI_Op_create(add, 1, &op); MPI_Reduce_local(a, b, 2, MPI_INT, op);", r".*\[bounds\]")

    def test_arguments_that_the_library_would_take_without_a_word(self) -> None:
        group = "MPI_Group g, h; MPI_Comm c; MPI_Comm_group(W, &g);"
        self.faults(group + "MPI_Group_excl(g, 2, a, &h);", ".*the rank 0 twice", ranks=2)
        self.faults(group + "MPI_Comm_create(MPI_COMM_SELF, g, &c);", ".*members outside the communicator", ranks=2)
        self.faults("int all[6]; MPI_Gather(a, 1, MPI_INT, all, 2, MPI_INT, 0, W);",
                    r".*shares of 4 bytes, but receives shares of 8.*\[bad-call\]", ranks=3)
        self.faults("MPI_Datatype t; MPI_Type_vector(4, 1, -1, MPI_CHAR, &t);", r".*stride of -1 byte.*\[unsupported\]")
        self.faults("MPI_Allreduce(a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, W);", ".*MPI_IN_PLACE for a buffer")
        self.faults("int PMPI_Barrier(MPI_Comm); PMPI_Barrier(W);", r".*a handle of MPI.*\[unsupported\]", "-l:libmpi.so.40")

    def test_check_sees_what_is_sent_and_received(self) -> None:
        self.faults('_Pragma("acc data copy(a)") { _Pragma("acc serial") a[0] = 1; MPI_Bcast(a, 1, MPI_INT, 0, W); }',
                    r".*\[stale-host\]", "--check")
        self.faults('int *c = malloc(8); MPI_Sendrecv(a, 1, MPI_INT, 0, 0, c, 2, MPI_INT, 0, 0, W, 0); printf("%d", c[1]);',
                    r".*\[uninitialized\]", "--check")
        self.faults('_Pragma("acc data copy(a)") { _Pragma("acc serial async") a[0] = 1;'
                    '_Pragma("acc host_data use_device(a)") MPI_Bcast(a, 1, MPI_INT, 0, W); }', r".*\[missing-wait\]", "--check")

    def test_what_does_not_compile(self) -> None:
        for code, pattern in (("#include <mpi.h>\nMPI_Win window = MPI_WIN_NULL; MPI_File file; MPI_Win_free(&window);",
                               r"'MPI_Win_free' is not supported.*\[unsupported\]"),
                              ("MPI_Init(0, 0);", "#include <mpi.h>"),
                              ("#include <mpi.h>\n#pragma acc serial\nMPI_Barrier(MPI_COMM_WORLD);", r"\[no-device-code\]")):
            with self.subTest(code):
                self.assertRegex(self.accsh("-e", code, status=COMPILE_ERROR).stderr, pattern)

    def test_a_library_that_cannot_be_loaded(self) -> None:
        self.write("libmpi.so.40", "")
        self.environment["LD_LIBRARY_PATH"] = str(self.folder)
        self.assertRegex(self.job("", ranks=1, status=FAULT).stderr, "job.acc:2:.*'MPI_Init' needs Open MPI.*libmpi.so.40")


class Jobs(Scripts):
    def test_a_fault_names_its_rank_and_ends_the_job(self) -> None:
        result = self.job('if (rank == 0) puts("before"); MPI_Barrier(W); a[4 * rank] = 1; MPI_Barrier(W);', status=FAULT)
        self.assertRegex(result.stderr, r"job.acc:3:\d+: error: on rank 1: .*\[bounds\]")
        self.assertEqual(result.stdout, "before\n")

    def test_a_rank_that_leaves_ends_the_job(self) -> None:
        leaving = "if (rank == 1) {}; MPI_Barrier(W);".format
        self.assertRegex(self.job(leaving("exit(0)"), status=FAULT).stderr, "on rank 1: .*call 'MPI_Finalize'")
        self.job(leaving("exit(3)"), status=3)
        self.job(leaving("MPI_Abort(W, 5)"), status=5)

    def test_one_rank_reports_what_compiling_finds(self) -> None:
        self.assertEqual(self.job("unknown = 1;", ranks=3, status=COMPILE_ERROR).stderr.count("error:"), 1)
        self.assertEqual(self.job("f(); int f(void) { return 0; }", ranks=3).stderr.count("warning:"), 1)

    def test_each_rank_has_a_trace_of_its_own(self) -> None:
        self.job("", "--trace", "run.json")
        self.assertEqual(sorted(file.name for file in self.folder.glob("*.json")), ["run.1.json", "run.json"])

    def test_ranks_share_the_cores(self) -> None:
        cores = int(self.accsh("-e", 'printf("%d", omp_get_max_threads());').stdout)
        script = self.write("threads.acc", 'printf("%d\\n", omp_get_max_threads());')
        self.assertEqual(mpirun(self, 2, "--bind-to", "none", ACCSH, script).stdout.split(), [str(max(cores // 2, 1))] * 2)

    def test_a_chosen_device_wins_over_the_rank(self) -> None:
        ask = ["--device", "interp", "-e", 'printf("%d", acc_get_device_num(acc_device_default));']
        self.environment |= {"SLURM_STEP_NUM_TASKS": "4", "SLURM_LOCALID": "3"}
        self.assertEqual(self.accsh(*ask).stdout, "1")
        self.environment["ACC_DEVICE_NUM"] = "0"
        self.assertEqual(self.accsh(*ask).stdout, "0")


if __name__ == "__main__":
    if DEVICE == "gpu" and subprocess.run([ACCSH, "--device", DEVICE, "-e", ";"]).returncode == USAGE_ERROR:
        sys.exit(SKIPPED)
    unittest.main()
