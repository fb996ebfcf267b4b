"""The disk cache of compiled code. ACCSH must name a shell that has a GPU, such as accsh-simt."""

import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from command import CommandTest

SUM = """\
int sum = 0;
#pragma acc parallel loop reduction(+:sum)
for (int i = 0; i < 100; i++) sum += i * FACTOR;
printf("%d\\n", sum);
"""


class Cache(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.environment["XDG_CACHE_HOME"] = str(self.folder / "cache")

    def run_sum(self, factor: int) -> None:
        result = self.accsh("--device", "gpu", f"-DFACTOR={factor}", "-e", SUM)
        self.assertEqual((result.stdout, result.stderr), (f"{4950 * factor}\n", ""))

    def entries(self) -> list[Path]:
        return sorted(self.folder.glob("cache/accsh/llvmcache-*"))

    def test_a_second_run_uses_the_entry_and_other_code_does_not(self) -> None:
        self.run_sum(2)
        [entry] = self.entries()
        written = entry.stat().st_ino
        self.run_sum(2)
        self.assertEqual([other.stat().st_ino for other in self.entries()], [written])
        self.run_sum(3)
        self.assertEqual(len(self.entries()), 2)

    def test_a_damaged_entry_is_replaced(self) -> None:
        self.run_sum(2)
        [entry] = self.entries()
        whole = entry.read_bytes()
        for damaged in [b"", whole[:len(whole) // 2], whole.replace(b"add", b"sub")]:
            entry.write_bytes(damaged)
            self.run_sum(2)
            self.assertEqual(entry.read_bytes(), whole)

    def test_sixteen_processes_share_it(self) -> None:
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(self.run_sum, [2, 3] * 8))
        self.assertEqual(len(self.entries()), 2)
        self.assertEqual([path for path in self.folder.glob("cache/accsh/*")
                          if path not in self.entries() and path.suffix != ".timestamp"], [])
        before = [entry.stat().st_ino for entry in self.entries()]
        self.run_sum(2)
        self.run_sum(3)
        self.assertEqual([entry.stat().st_ino for entry in self.entries()], before)

    def test_a_folder_that_cannot_be_made_is_no_error(self) -> None:
        self.write("cache", "")
        self.run_sum(2)

    def test_hot_host_code_is_kept_and_cold_code_is_not(self) -> None:
        code = 'double s = 0; for (int i = 0; i < TURNS; i++) s += 1.0 / (i + 1); printf("%a\\n", s);'
        self.accsh("--device", "cpu", "-DTURNS=100", "-e", code)
        self.assertEqual(self.entries(), [])
        first = self.accsh("--device", "cpu", "-DTURNS=5000000", "-e", code)
        written = [entry.stat().st_ino for entry in self.entries()]
        self.assertNotEqual(written, [])
        for host in ["auto", "interp"]:
            again = self.accsh("--device", "cpu", "--host", host, "-DTURNS=5000000", "-e", code)
            self.assertEqual((again.stdout, again.stderr), (first.stdout, ""))
        self.assertEqual([entry.stat().st_ino for entry in self.entries()], written)

    def test_a_folder_that_others_can_write_is_not_used(self) -> None:
        self.run_sum(2)
        [entry] = self.entries()
        entry.parent.chmod(0o777)
        self.run_sum(3)
        self.assertEqual(self.entries(), [entry])

    def test_the_folder_is_bounded(self) -> None:
        for number in range(2100):
            self.write(f"cache/accsh/llvmcache-{number}", "old")
        self.run_sum(2)
        self.assertEqual(len(self.entries()), 2048)


if __name__ == "__main__":
    unittest.main()
