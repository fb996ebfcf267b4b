"""What a save does to the file that was there, to links and to devices; and the examples of docs/data.md."""

import os
import re
import resource
import signal
import subprocess
import sys
import unittest

from command import ACCSH, FAULT, ROOT, CommandTest

SAVES = ["accsh_save_npy", "accsh_save_csv", "accsh_plot", "accsh_save_image"]


def saving(function: str, path: str) -> str:
    return f'int a[40][40]; for (int i = 0; i < 1600; i++) a[0][i] = rand(); {function}("{path}", a);'


def fill_the_disk_early() -> None:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


class Saving(CommandTest):
    def test_a_failure_leaves_the_old_file_and_nothing_else(self) -> None:
        self.write("old", "precious")
        for function in SAVES:
            result = subprocess.run([ACCSH, "--device", "interp", "-e", saving(function, "old")], cwd=self.folder,
                                    capture_output=True, text=True, preexec_fn=fill_the_disk_early)
            self.assertEqual(result.returncode, FAULT)
            self.assertIn("cannot save 'old': File too large", result.stderr)
            self.assertEqual([(path.name, path.read_text()) for path in self.folder.iterdir()], [("old", "precious")])

    def test_a_process_that_is_killed_leaves_no_draft(self) -> None:
        try:
            os.close(os.open(self.folder, os.O_TMPFILE | os.O_WRONLY))
        except OSError:
            self.skipTest("this file system has no nameless files")

        def end_at_large_file() -> None:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        result = subprocess.run([ACCSH, "--device", "interp", "-e", saving(SAVES[0], "new")], cwd=self.folder,
                                preexec_fn=end_at_large_file)
        self.assertEqual((result.returncode, list(self.folder.iterdir())), (-signal.SIGXFSZ, []))

    def test_links_and_permissions_stay(self) -> None:
        self.write("deep/real.csv", "old")
        (self.folder / "deep/real.csv").chmod(0o640)
        (self.folder / "deep/near.csv").symlink_to("real.csv")
        (self.folder / "far.csv").symlink_to("deep/near.csv")
        (self.folder / "loose.csv").symlink_to("deep/new.csv")
        self.accsh("-e", 'int a[] = {7}; accsh_save_csv("far.csv", a); accsh_save_csv("loose.csv", a);')
        self.assertEqual([(self.folder / "deep" / name).read_text() for name in ("real.csv", "new.csv")], ["7\n"] * 2)
        self.assertEqual((self.folder / "deep/real.csv").stat().st_mode & 0o777, 0o640)
        self.assertTrue(all((self.folder / name).is_symlink() for name in ("far.csv", "loose.csv", "deep/near.csv")))

    def test_standard_output_keeps_its_order_in_a_file(self) -> None:
        code = 'float a[] = {1, 0.1}; puts("before"); accsh_save_csv("/dev/stdout", a, "column=a,b"); puts("after");'
        with open(self.folder / "log", "w") as log:
            subprocess.run([ACCSH, "-e", code], stdout=log, check=True)
        self.assertEqual((self.folder / "log").read_text(), 'before\n"a,b"\n1.0\n0.1\nafter\n')

    def test_a_named_pipe_is_written_to(self) -> None:
        os.mkfifo(self.folder / "pipe")
        reader = os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.accsh("-e", 'int a[] = {7}; accsh_save_csv("pipe", a);')
        self.assertEqual(os.read(reader, 100), b"7\n")

    def test_places_that_cannot_be_written(self) -> None:
        (self.folder / "loop").symlink_to("loop")
        for path, cause in ("absent/a", "No such file"), (".", "Is a directory"), ("loop", "Too many levels"):
            result = self.accsh("-e", saving(SAVES[0], path), status=FAULT)
            self.assertIn(f"cannot save '{path}': {cause}", result.stderr)

    def test_the_examples_of_the_docs(self) -> None:
        examples = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "data.md").read_text(encoding="utf-8"), re.DOTALL)
        self.assertNotEqual(examples, [])
        for index, example in enumerate(examples):
            self.write(f"{index}.acc", example)
        subprocess.run([sys.executable, "-B", ROOT / "tools" / "run_scripts.py", ACCSH, self.folder, "--device", "cpu",
                        "--jobs", "1"], check=True)


if __name__ == "__main__":
    unittest.main()
