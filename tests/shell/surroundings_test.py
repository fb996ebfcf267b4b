"""A closed pipe, a full disk, Ctrl-C, other programs and `ulimit`. ACCSH must name a shell that has a GPU, such as accsh-simt."""

import resource
import signal
import subprocess
import unittest
from pathlib import Path

from command import ACCSH, FAULT, CommandTest

DEVICES = ("interp", "cpu", "gpu")
KERNEL = "int a[8];\n#pragma acc parallel loop\nfor (int i = 0; i < 8; i++) a[i] = i;\n"


class Surroundings(CommandTest):
    def start(self, *arguments: str) -> subprocess.Popen[str]:
        process = subprocess.Popen([ACCSH, *arguments], cwd=self.folder, env=self.environment, text=True,
                                   stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def test_a_closed_pipe_ends_it_quietly_as_it_does_a_c_program(self) -> None:
        for device in DEVICES:
            process = self.start("--device", device, "-e", KERNEL + 'for (;;) puts("more");')
            assert process.stdout and process.stderr
            self.assertEqual(process.stdout.readline(), "more\n")
            process.stdout.close()
            self.assertEqual((process.wait(60), process.stderr.read()), (-signal.SIGPIPE, ""))

    def test_ctrl_c_ends_an_endless_kernel(self) -> None:
        endless = 'puts("go"); fflush(stdout);\n#pragma acc parallel loop\nfor (int i = 0; i < 8; i++) while (a[i] >= 0);'
        for device in DEVICES:
            process = self.start("--device", device, "-e", KERNEL + endless)
            assert process.stdout
            self.assertEqual(process.stdout.readline(), "go\n")
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(60), -signal.SIGINT)

    def test_output_that_is_lost_on_a_full_disk_is_an_error(self) -> None:
        for arguments in (["-e", 'puts("result");'], ["--emit", "ptx", "-e", KERNEL]):
            with Path("/dev/full").open("w") as full:
                result = subprocess.run([ACCSH, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
            self.assertEqual(result.returncode, FAULT)
            self.assertRegex(result.stderr, "standard output.*disk full")

    def test_a_script_sees_a_full_disk_as_in_c(self) -> None:
        result = self.accsh("-e", 'FILE* f = fopen("/dev/full", "w"); fputs("x", f);\n'
                                  'int status = fclose(f); printf("%d %d", status, errno == ENOSPC);')
        self.assertEqual(result.stdout, "-1 1")

    def test_a_script_sees_that_its_standard_output_is_full(self) -> None:
        for call in 'puts("x"), fflush(stdout)', 'puts("x"), fflush(NULL)', 'puts("x"), fclose(stdout)', 'printf("%99999d", 1)':
            code = f'int status = ({call}); fprintf(stderr, "%d %d\\n", status, errno == ENOSPC);'
            with Path("/dev/full").open("w") as full:
                result = subprocess.run([ACCSH, "-e", code], stdout=full, stderr=subprocess.PIPE, text=True)
            self.assertEqual(result.stderr.splitlines()[0], "-1 1", call)

    def test_a_command_gets_the_environment_and_the_streams_of_the_script(self) -> None:
        self.environment |= {"KEPT": "k", "DROPPED": "d"}
        self.write("in", "line\n")
        result = self.accsh("-e", """setenv("ADDED", "a", 1); unsetenv("DROPPED"); setenv("TZ", "EAST-3", 1);
            freopen("in", "r", stdin); freopen("out", "w", stdout); time_t t = 0; printf("%d ", localtime(&t)->tm_hour);
            exit(system("read x; echo $x $KEPT$ADDED$DROPPED; exit 5") >> 8);""", status=5)
        self.assertEqual((result.stdout, (self.folder / "out").read_text()), ("", "3 line ka\n"))

    def test_a_native_function_takes_a_list_of_arguments(self) -> None:
        result = self.accsh("-lc", "-e", """int vdprintf(int, const char *, va_list);
            void say(const char *f, ...) { va_list l; va_start(l, f); vdprintf(1, f, l); }
            say("%d %Lg %s %g", 1, 2.5L, "three", 4.5);""")
        self.assertEqual(result.stdout, "1 2.5 three 4.5")

    def limited(self, kib: int, threads: int) -> subprocess.CompletedProcess[str]:
        code = KERNEL + 'int n;\n#pragma omp parallel\n{ free(malloc(99));\n#pragma omp master\nn = omp_get_num_threads(); }\n'
        return subprocess.run([ACCSH, "--device", "cpu", "--threads", str(threads), "-e",
                               code + 'printf("%d %d", n, malloc(100 << 20) != 0);'], capture_output=True, text=True,
                              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (kib << 10, kib << 10)))

    @unittest.skipIf(b":DEADLYSIGNAL" in ACCSH.read_bytes(), "a sanitizer takes terabytes of addresses")
    def test_threads_fit_in_a_limited_address_space(self) -> None:
        for threads in 8, 32:
            result = self.limited(2_000_000, threads)
            self.assertEqual((result.returncode, result.stdout, result.stderr), (0, f"{threads} 1", ""))
        self.assertRegex(self.limited(1_000_000, 1024).stderr, r"warning: the system grants only \d+ of 1024 threads")

    def test_a_cache_with_no_room_does_no_harm(self) -> None:
        def fill_disk() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        result = subprocess.run([ACCSH, "--device", "gpu", "-e", KERNEL + 'printf("%d", a[7]);'], preexec_fn=fill_disk,
                                env=self.environment | {"XDG_CACHE_HOME": str(self.folder)}, restore_signals=False,
                                capture_output=True, text=True)
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, "7", ""))
        self.assertEqual([path for path in self.folder.rglob("*") if path.is_file() and path.stat().st_size], [])


if __name__ == "__main__":
    unittest.main()
