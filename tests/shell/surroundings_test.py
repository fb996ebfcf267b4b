"""A closed pipe, a full disk and Ctrl-C. ACCSH must name a shell that has a GPU, such as accsh-simt."""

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
